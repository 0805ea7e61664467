//! The moves between entities that a head has lately seen, and the turns that they take.

use super::past::Horizons;
use crate::api::MoveOverview;
use crate::node::Node;
use crate::{lock, now};
use freshet_federation::EntityId;
use std::collections::VecDeque;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use tokio::sync::Semaphore;
use tokio::time::Instant;

/// The weight of an asker's queries that move at once. Each runs twice meanwhile.
const MOVED_AT_ONCE: usize = 256;

const MOVES_KEPT: usize = 256;

pub(crate) struct Moves {
    pub(super) turns: Semaphore,
    /// The same for those whose run was lost. A move may be waiting for one of them.
    pub(in crate::queries) recoveries: Arc<Semaphore>,
    latest: Mutex<VecDeque<MoveOverview>>,
    made: AtomicU64,
    pub(super) horizons: Horizons,
}

impl Default for Moves {
    fn default() -> Self {
        let (latest, made, horizons) = Default::default();
        let [turns, recoveries] = [MOVED_AT_ONCE; 2].map(Semaphore::new);
        Self { turns, recoveries: recoveries.into(), latest, made, horizons }
    }
}

impl Moves {
    /// Between entities: of this entity's queries, and those that it proposed. Oldest first.
    pub fn latest(&self) -> Vec<MoveOverview> {
        lock(&self.latest).iter().cloned().collect()
    }

    /// How many there have been, but for those that were rolled back.
    pub fn made(&self) -> u64 {
        self.made.load(Relaxed)
    }

    pub(in crate::queries) fn record(&self, entry: MoveOverview) {
        self.made.fetch_add(entry.error.is_none().into(), Relaxed);
        let mut latest = lock(&self.latest);
        latest.push_back(entry);
        if latest.len() > MOVES_KEPT {
            latest.pop_front();
        }
    }
}

pub(in crate::queries) fn entry(
    node: &Node,
    query: &str,
    [from, to]: [EntityId; 2],
    why: &str,
    began: Instant,
) -> MoveOverview {
    MoveOverview {
        query: query.to_owned(),
        from: node.name_of(from),
        to: node.name_of(to),
        why: why.to_owned(),
        seconds: began.elapsed().as_secs_f64(),
        at: now(),
        ..MoveOverview::default()
    }
}
