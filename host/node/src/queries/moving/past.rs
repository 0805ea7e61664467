//! What a query has read, and whether the logs would let another entity read it again.

use super::look_back::{LookBack, reads_clock};
use crate::lock;
use crate::node::Node;
use crate::queries::asking::locate;
use anyhow::Result;
use freshet_federation::StreamId;
use freshet_federation::frames::Start;
use freshet_federation::queries::{Order, Origin, Point, Standing};
use freshet_model::results::Progress;
use freshet_model::{NO_WATERMARK, Plan};
use futures::future::join_all;
use std::collections::HashMap;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::time::Duration;
use tokio::time::{sleep, timeout};

/// How often owners are asked where their logs begin, and how long they get to answer.
const HORIZON_PERIOD: Duration = Duration::from_secs(5);
const TIME_TO_ANSWER: Duration = Duration::from_secs(1);

/// Where a stream's log began when its owner was last asked.
struct Horizon {
    name: String,
    oldest: AtomicU64,
}

/// For each stream that some query would have to replay from its start.
#[derive(Default)]
pub(super) struct Horizons(Mutex<HashMap<StreamId, Arc<Horizon>>>);

pub(crate) struct Past {
    look_back: LookBack,
    reads_clock: bool,
    /// For each source, the query's first offset.
    first_offsets: Vec<u64>,
    /// The first offsets that the logs must keep for it to move.
    needed: Vec<(u64, Arc<Horizon>)>,
}

impl Past {
    pub(in crate::queries) fn new(node: &Node, plan: &Plan, origins: &[Origin]) -> Result<Self> {
        let (look_back, horizons) = (LookBack::of(plan), &node.head()?.moves.horizons);
        // Where a search by time ended is known only once the query has been held.
        let sources = plan.sources.iter().zip(origins);
        let exact =
            sources.filter(|(_, it)| look_back == LookBack::Everything && it.since.is_none());
        let needed = exact.map(|(source, origin)| {
            let new = || Arc::new(Horizon { name: source.table.name.clone(), oldest: 0.into() });
            (origin.offset, lock(&horizons.0).entry(origin.stream).or_insert_with(new).clone())
        });
        let first_offsets = origins.iter().map(|origin| origin.offset).collect();
        let reads_clock = plan.nodes.iter().any(|node| reads_clock(&node.operator));
        Ok(Self { look_back, reads_clock, first_offsets, needed: needed.collect() })
    }

    /// A move that replays nothing is mostly waiting, so many more of those may go on at once.
    pub(in crate::queries) fn weight(&self) -> u32 {
        match self.look_back {
            LookBack::Nothing => 1,
            LookBack::Time(_) => 4,
            LookBack::Everything | LookBack::Unrepeatable(_) => 16,
        }
    }

    /// Whether a replay can come to the same state.
    pub(in crate::queries) fn is_repeatable(&self) -> bool {
        !matches!(self.look_back, LookBack::Unrepeatable(_))
    }

    pub(in crate::queries) fn has_state(&self) -> bool {
        self.look_back != LookBack::Nothing
    }

    /// Whether a replay reads only the latest rows.
    pub(in crate::queries) fn is_bounded(&self) -> bool {
        matches!(self.look_back, LookBack::Nothing | LookBack::Time(_))
    }
    /// Whether its results depend on when their rows were read.
    pub(in crate::queries) fn reads_clock(&self) -> bool {
        self.reads_clock
    }

    /// Why it cannot move at all.
    pub(in crate::queries) fn obstacle(&self) -> Option<String> {
        if let LookBack::Unrepeatable(reason) = self.look_back {
            return Some(reason.to_owned());
        }
        let (first, horizon) = self.needed.iter().find(|it| it.1.oldest.load(Relaxed) > it.0)?;
        Some(format!(
            "its state needs every row of `{}` from offset {first} on, and some have expired",
            horizon.name
        ))
    }

    /// Why repartitioning leaves it where it is.
    pub fn pinned_because(&self, standing: &Standing) -> Option<String> {
        self.obstacle().or_else(|| standing.by_hand.then(|| standing.why.clone()))
    }

    /// An estimate, which takes rows to be spread evenly over event time.
    pub(in crate::queries) fn replay_rows(&self, run: &Travelled) -> u64 {
        let since = |first: &[u64]| -> u64 {
            let rows = run.offsets.iter().zip(first).map(|(at, first)| at.saturating_sub(*first));
            rows.fold(0, u64::saturating_add)
        };
        let all = since(&self.first_offsets);
        match (self.look_back, &run.first_timed) {
            (LookBack::Nothing, _) => 0,
            (LookBack::Time(reach), Some(first)) if run.watermark > first.watermark => {
                let elapsed = run.watermark.saturating_sub(first.watermark);
                all.min((since(&first.offsets) as f64 * reach as f64 / elapsed as f64) as u64)
            }
            _ => all,
        }
    }

    /// Where a run must begin in each stream to be, at `cut`, in the state of one that began at
    /// `origins`. It needs nothing of the entity that ran the query.
    pub(super) async fn replay_from(
        &self,
        node: &Arc<Node>,
        origins: &[Origin],
        cut: &[Point],
    ) -> Result<Vec<Origin>> {
        let (time, mut starts) = (self.look_back.earliest_time(cut), Vec::new());
        for (&origin, point) in origins.iter().zip(cut) {
            let Origin { stream, offset: from, since } = origin;
            let needed = match time.filter(|_| since.is_none()) {
                Some(time) => {
                    locate(node, stream.owner, &Order::Recall { stream, from, time }).await?.offset
                }
                None => point.offset,
            };
            // The cut's watermark comes with its last offset, so state needs that one again.
            let offset = needed.min(point.offset.saturating_sub(time.is_some().into())).max(from);
            starts.push(Origin { offset, ..origin });
        }
        Ok(starts)
    }
}

/// How far a run has come.
pub(in crate::queries) struct Travelled {
    offsets: Vec<u64>,
    watermark: i64,
    /// Where it was when it first had a watermark.
    first_timed: Option<Progress>,
}

impl From<Vec<u64>> for Travelled {
    fn from(offsets: Vec<u64>) -> Self {
        Self { offsets, watermark: NO_WATERMARK, first_timed: None }
    }
}

impl Travelled {
    /// An offset of `None` stays as it was.
    pub fn advance(&mut self, offsets: impl Iterator<Item = Option<u64>>, watermark: i64) {
        self.offsets.iter_mut().zip(offsets).for_each(|(at, new)| *at = new.unwrap_or(*at));
        self.watermark = watermark;
        if self.first_timed.is_none() && watermark != NO_WATERMARK {
            self.first_timed = Some(self.mark());
        }
    }

    pub fn mark(&self) -> Progress {
        Progress { offsets: self.offsets.clone(), watermark: self.watermark }
    }
}

/// Asks the owners where their logs begin now.
pub(crate) async fn refresh_horizons(node: &Arc<Node>) {
    let Ok(head) = node.head() else { return };
    let horizons = {
        let mut all = lock(&head.moves.horizons.0);
        all.retain(|_, horizon| Arc::strong_count(horizon) > 1);
        Vec::from_iter(all.iter().map(|(stream, horizon)| (*stream, horizon.clone())))
    };
    let refresh = async |(stream, horizon): (StreamId, Arc<Horizon>)| {
        let question = Order::Locate(stream, Start::Oldest);
        if node.liveness.is_up(stream.owner) != Some(false)
            && let Ok(Ok(located)) =
                timeout(TIME_TO_ANSWER, locate(node, stream.owner, &question)).await
        {
            horizon.oldest.fetch_max(located.offset, Relaxed);
        }
    };
    join_all(horizons.into_iter().map(refresh)).await;
}

pub(in crate::queries) async fn watch_horizons(node: Arc<Node>) {
    loop {
        sleep(HORIZON_PERIOD).await;
        refresh_horizons(&node).await;
    }
}
