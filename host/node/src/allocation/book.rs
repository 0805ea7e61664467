//! The load and footprint of each query that this entity runs, and their sums. A query's coming or
//! going takes constant time; all else is left to a sweep.

use super::demand::{Demand, Gauge};
use crate::lock;
use crate::node::Node;
use anyhow::Result;
use freshet_allocation::footprint::{Flows, Footprint};
use freshet_allocation::protocol::{Group, MOST_CORES};
use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;
use tokio::sync::Notify;
use tokio::task::block_in_place;
use tokio::time::{Instant, sleep, timeout_at};

/// Between measurements, and at least between sweeps.
const MEASURE: Duration = Duration::from_secs(2);
const BREATH: Duration = Duration::from_millis(20);
/// Among so few, the union is made anew as soon as a query goes.
const FEW: usize = 64;
/// A change of the load by this factor calls for a round.
const NOTABLE: f64 = 2.0;
/// How long a query stays after a failure to move it.
const STUCK: Duration = Duration::from_secs(120);

struct Entry {
    demand: Arc<Demand>,
    footprint: Footprint,
    /// Of the samples that the footprint was made from.
    edition: u64,
    gauge: Gauge,
    load: f64,
    stuck_until: Option<Instant>,
}

#[derive(Default)]
pub(super) struct Pages {
    entries: HashMap<u64, Entry>,
    issued: u64,
    pub capacity: f64,
    pub load: f64,
    pub measured: f64,
    pub footprint: Footprint,
    pub revision: u64,
    /// The load when the revision was last raised for it.
    revised_load: f64,
}

impl Pages {
    pub fn queries(&self) -> u32 {
        self.entries.len() as u32
    }

    fn sum_up(&mut self) {
        self.measured =
            self.entries.values().filter_map(|it| it.gauge.measured()).fold(0.0, |a, b| a + b);
        self.load = self.entries.values().fold(0.0, |sum, it| sum + it.load).min(MOST_CORES);
        self.footprint = self.entries.values().map(|it| &it.footprint).collect();
        if self.load.max(self.revised_load) > NOTABLE * self.load.min(self.revised_load) {
            (self.revision, self.revised_load) = (self.revision + 1, self.load);
        }
    }
}

#[derive(Default)]
pub(super) struct Book {
    pub pages: Mutex<Pages>,
    /// Says that the sums have changed, or that the core is due sooner than it was.
    pub changed: Notify,
}

/// A query's place in its host's load, until it is dropped.
pub(crate) struct Ticket {
    book: Arc<Book>,
    number: u64,
}

impl Book {
    pub fn enter(self: &Arc<Self>, demand: Demand) -> Ticket {
        let (edition, footprint) = (demand.edition(), demand.footprint());
        let (load, mut pages) = (demand.estimate(&footprint), lock(&self.pages));
        pages.footprint.add(&footprint);
        pages.load += load;
        pages.revision += 1;
        pages.issued += 1;
        let (number, demand, gauge) = (pages.issued, demand.into(), Gauge::default());
        pages
            .entries
            .insert(number, Entry { demand, footprint, edition, gauge, load, stuck_until: None });
        Ticket { book: self.clone(), number }
    }

    /// Makes each footprint that is out of date anew, without holding up those who come and go.
    fn reprice(&self) {
        let is_stale = |it: &(&u64, &Entry)| it.1.edition != it.1.demand.edition();
        let stale = Vec::from_iter(
            lock(&self.pages)
                .entries
                .iter()
                .filter(is_stale)
                .map(|(&at, it)| (at, it.demand.clone())),
        );
        for (number, demand) in stale {
            let (edition, footprint) = (demand.edition(), demand.footprint());
            if let Some(entry) = lock(&self.pages).entries.get_mut(&number) {
                (entry.edition, entry.footprint) = (edition, footprint);
            }
        }
        let mut pages = lock(&self.pages);
        let busy = pages.measured / pages.capacity;
        for entry in pages.entries.values_mut() {
            entry.load = entry.gauge.load(entry.demand.estimate(&entry.footprint), busy);
        }
        pages.sum_up();
        self.changed.notify_one();
    }
}

impl Ticket {
    fn with<T>(&self, act: impl FnOnce(&mut Entry) -> T) -> T {
        act(lock(&self.book.pages).entries.get_mut(&self.number).expect("kept until dropped"))
    }

    /// The query as a round sees it, and the flows of its streams.
    pub(super) fn group(&self) -> (Group, Flows) {
        self.with(|it| {
            let (load, footprint, needs) = (it.load, it.footprint.clone(), it.demand.needs);
            let allowed =
                it.stuck_until.filter(|&until| Instant::now() < until).map(|_| Vec::new());
            (
                Group { queries: 1, load, footprint, needs, allowed, move_cost: 0.0 },
                it.demand.flows(),
            )
        })
    }

    /// Keeps it out of the next rounds.
    pub(super) fn stick(&self) {
        self.with(|it| it.stuck_until = Some(Instant::now() + STUCK));
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        let mut pages = lock(&self.book.pages);
        let Some(entry) = pages.entries.remove(&self.number) else { return };
        pages.load = (pages.load - entry.load).max(0.0);
        pages.measured = (pages.measured - entry.gauge.measured().unwrap_or(0.0)).max(0.0);
        pages.revision += 1;
        if pages.entries.len() <= FEW {
            pages.sum_up();
        }
        self.book.changed.notify_one();
    }
}

/// Keeps the book up with the samples and with what the queries use.
pub(super) async fn keep(node: Arc<Node>) -> Result<()> {
    let state = &node.head()?.allocation;
    let mut measure_at = Instant::now() + MEASURE;
    loop {
        drop(timeout_at(measure_at, state.resampled.notified()).await);
        let began = Instant::now();
        if measure_at <= began {
            measure_at = began + MEASURE;
            block_in_place(|| measure(&node))?;
        }
        block_in_place(|| state.book.reprice());
        // With many queries, sweeps take at most a tenth of a core.
        sleep(BREATH.max(9 * began.elapsed())).await;
    }
}

fn measure(node: &Node) -> Result<()> {
    let head = node.head()?;
    for query in head.hosted.running() {
        let used = query.handle.usage().execution_time;
        query.ticket.with(|it| it.gauge.read(used, head.allocation.now()));
    }
    let capacity = capacity(node);
    lock(&head.allocation.book.pages).capacity = capacity;
    Ok(())
}

/// What was declared, or else the threads of the processors that take work.
pub(super) fn capacity(node: &Node) -> f64 {
    node.options.allocation.capacity.unwrap_or_else(|| match node.head() {
        Ok(head) if node.processors().len() > 1 => {
            let processors = head.entity.manager().overview().processors;
            let working = processors.iter().filter(|it| it.up && !it.drained);
            working.map(|it| it.threads).sum::<usize>().max(1) as f64
        }
        _ => node.options.entity.threads as f64,
    })
}
