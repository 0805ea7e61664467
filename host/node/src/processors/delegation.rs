//! The head's part in delegation: measures each stream's rate, keeps the roster, and tells it to
//! the processors, who answer with their traffic.

use super::brief_all;
use super::spread::{self, Candidate, Flow};
use crate::lock;
use crate::node::Node;
use anyhow::Result;
use freshet_federation::internal::{Tally, Traffic};
use freshet_federation::{Stream, StreamId};
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use tokio::sync::Notify;
use tokio::time::{Instant, timeout_at};

const PERIOD: Duration = Duration::from_secs(1);
/// For how many periods in a row an imbalance must last.
const LASTING: u32 = 5;
/// The weight of the latest period in a stream's rate.
const SMOOTHING: f64 = 0.5;

pub(crate) struct Delegation {
    pub(super) marks: Mutex<Marks>,
    /// The latest from each processor.
    pub(super) tallies: Mutex<HashMap<String, Tally>>,
    /// For each stream, its rows so far and its rate.
    rates: Mutex<HashMap<StreamId, (u64, f64)>>,
    poked: Notify,
    /// The revision of the holds that every processor has answered. Locked while they are asked.
    pub(super) holds_known: tokio::sync::Mutex<u64>,
}

/// The processors that are to get no work.
pub(super) struct Marks {
    /// As in the head's folder.
    pub drained: BTreeSet<String>,
    pub leaving: BTreeSet<String>,
}

impl Delegation {
    pub fn new(drained: BTreeSet<String>) -> Self {
        let marks = Mutex::new(Marks { drained, leaving: BTreeSet::new() });
        let (tallies, rates, poked, holds_known) = Default::default();
        Self { marks, tallies, rates, poked, holds_known }
    }

    pub fn is_drained(&self, processor: &str) -> bool {
        let marks = lock(&self.marks);
        marks.drained.contains(processor) || marks.leaving.contains(processor)
    }

    pub fn is_leaving(&self, processor: &str) -> bool {
        lock(&self.marks).leaving.contains(processor)
    }
    /// Of the whole entity, for each stream that it has sent or received.
    pub fn traffic(&self, node: &Node) -> BTreeMap<StreamId, Traffic> {
        let tallies = lock(&self.tallies);
        let mut all = node.streams.traffic();
        for (name, tally) in &*tallies {
            for (stream, traffic) in &tally.streams {
                let sum = all.entry(*stream).or_default();
                sum.add_counts(traffic);
                sum.children.extend(traffic.children.iter().filter(|_| node.mesh.is_linked(name)));
            }
        }
        all
    }

    /// What a processor counted before it restarted goes to the head's account.
    pub(super) fn note(&self, node: &Node, processor: &str, tally: Tally) {
        node.gates.note(&tally.passed);
        let (run, mut tallies) = (tally.run, lock(&self.tallies));
        let ended = tallies.insert(processor.to_owned(), tally).filter(|it| it.run != run);
        for (stream, traffic) in ended.into_iter().flat_map(|it| it.streams) {
            node.streams.count(stream, |own| own.add_counts(&traffic));
        }
    }

    /// The streams that the entity owns or receives, and how many rows each has had.
    fn rows(&self, node: &Node) -> Vec<(StreamId, String, u64)> {
        let (traffic, directory) = (self.traffic(node), node.directory());
        let rows = |Stream { id, table }: &Stream| {
            let stored = node.streams.owned(*id).map(|owned| owned.extent().offsets.end);
            Some((*id, table.name.clone(), stored.or(traffic.get(id).map(|it| it.rows_in))?))
        };
        directory.streams().iter().filter_map(rows).collect()
    }

    fn measure(&self, node: &Node, seconds: f64) {
        for (stream, _, rows) in self.rows(node) {
            let mut rates = lock(&self.rates);
            let (before, rate) = rates.entry(stream).or_insert((rows, 0.0));
            *rate += SMOOTHING * (rows.saturating_sub(*before) as f64 / seconds - *rate);
            *before = rows;
        }
    }
}

/// Has the roster looked at, since a processor has come or gone.
pub(super) fn poke(node: &Node) {
    node.head().inspect(|head| head.delegation.poked.notify_one()).ok();
}

/// Runs for as long as the head does.
pub(super) async fn keep(node: Arc<Node>) -> Result<()> {
    let delegation = &node.head()?.delegation;
    let (mut measured, mut uneven_periods) = (Instant::now(), 0);
    loop {
        if timeout_at(measured + PERIOD, delegation.poked.notified()).await.is_ok() {
            revise(&node, false)?;
        } else {
            delegation.measure(&node, measured.elapsed().as_secs_f64());
            measured = Instant::now();
            node.gates.sweep();
            let is_due = uneven_periods >= LASTING;
            let is_uneven = revise(&node, is_due)?.is_uneven;
            uneven_periods = if is_uneven && !is_due { uneven_periods + 1 } else { 0 };
        }
        // Not waited for, so that a frozen processor does not delay a handover.
        let node = node.clone();
        tokio::spawn(async move { brief_all(&node).await });
    }
}

/// Returns once every stream has a fit delegate, and the processors have been told of any change.
pub(crate) async fn review(node: &Node) -> Result<()> {
    if revise(node, false)?.changed {
        brief_all(node).await;
    }
    Ok(())
}

/// The same, unless this stream has a delegate already, which is then kept fit.
pub(crate) async fn ensure_delegate(node: &Node, stream: StreamId) -> Result<()> {
    let has_one = node.streams.roster.borrow().delegates.contains_key(&stream);
    if has_one { Ok(()) } else { review(node).await }
}

struct Revision {
    changed: bool,
    is_uneven: bool,
}

fn revise(node: &Node, may_relieve: bool) -> Result<Revision> {
    let head = node.head()?;
    let (delegation, mut is_uneven) = (&head.delegation, false);
    // All is read under the roster's lock, so that an older view cannot overwrite a newer.
    let changed = node.streams.roster.send_if_modified(|roster| {
        let (names, streams) = (node.processors(), delegation.rows(node));
        let candidate = |name: &String| Candidate {
            up: *name == node.name || node.mesh.is_linked(name),
            drained: delegation.is_drained(name),
        };
        let flow = |(stream, ..): &(StreamId, String, u64)| Flow {
            rate: lock(&delegation.rates).get(stream).map_or(0.0, |it| it.1),
            delegate: names.iter().position(|name| roster.delegates.get(stream) == Some(name)),
        };
        let candidates: Vec<_> = names.iter().map(candidate).collect();
        let mut flows: Vec<_> = streams.iter().map(flow).collect();
        spread::assign(&mut flows, &candidates);
        let relief = spread::relief(&flows, &candidates);
        is_uneven = relief.is_some();
        if let Some((stream, to)) = relief.filter(|_| may_relieve) {
            flows[stream].delegate = Some(to);
        }
        let before = roster.revision;
        for ((stream, name, _), flow) in streams.iter().zip(flows) {
            let delegate = flow.delegate.and_then(|at| names.get(at)).unwrap_or(&node.name);
            let earlier = roster.delegates.insert(*stream, delegate.clone());
            if earlier.as_ref() != Some(delegate) {
                (roster.run, roster.revision) = (node.run, roster.revision + 1);
                head.entity.manager().set_delegate(name, delegate);
                earlier
                    .inspect(|it| tracing::info!("`{it}` hands stream `{name}` to `{delegate}`"));
            }
        }
        roster.revision != before
    });
    Ok(Revision { changed, is_uneven })
}
