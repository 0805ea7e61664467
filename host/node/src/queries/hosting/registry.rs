//! The queries that this entity runs, and whether it takes more.

use super::recall::TimeIndexes;
use super::session::Session;
use crate::allocation::Ticket;
use crate::api::CheckpointStatus;
use crate::node::Node;
use crate::queries::moving::{Past, Travelled};
use crate::{access, ledger, lock};
use anyhow::{Result, bail};
use freshet_entity::QueryHandle;
use freshet_federation::queries::Standing;
use freshet_federation::{Directory, EntityId, StreamId};
use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex};
use tokio::sync::Semaphore;

/// How many queries the engine is starting at once. Each takes a thread meanwhile.
const STARTED_AT_ONCE: usize = 16;
/// Further ones wait for their turn.
const SNAPSHOTS_AT_ONCE: usize = 32;

pub(crate) struct HostedQuery {
    /// No other has it, since the node started.
    pub serial: u64,
    pub name: String,
    pub asked_by: EntityId,
    /// The node at which it was asked.
    pub client: String,
    pub handle: QueryHandle,
    pub ticket: Ticket,
    /// The microseconds of its execution time that the ledger has taken.
    pub charged: AtomicU64,
    pub past: Past,
    /// Its streams, each with the stored columns that it reads.
    pub reads: Vec<(StreamId, Vec<usize>)>,
    pub checkpoint: Mutex<Option<CheckpointStatus>>,
    /// The gate of each source.
    pub gates: Vec<u64>,
    /// Whether some of its results wait for a watermark.
    pub awaits_time: bool,
    pub(super) allowed: Option<Vec<EntityId>>,
    /// `None` while it is a replay, which has yet to take over from the query's present host.
    pub(super) standing: Mutex<Option<Standing>>,
    pub(super) travelled: Mutex<Travelled>,
    /// Whether its engine has given results and never a progress mark, so that no hold would end.
    pub(super) is_unmarked: AtomicBool,
    pub(in crate::queries) session: Arc<Session>,
}

/// What repartitioning must know of a query.
pub(crate) struct Mobility {
    /// Why it is to stay.
    pub pinned: Option<String>,
    pub allowed: Option<Vec<EntityId>>,
    /// About how many rows another entity would have to read again.
    pub replay_rows: u64,
}

impl HostedQuery {
    pub fn standing(&self) -> Option<Standing> {
        lock(&self.standing).clone()
    }

    pub fn progress(&self) -> freshet_model::results::Progress {
        lock(&self.travelled).mark()
    }

    pub fn mobility(&self, directory: &Directory) -> Mobility {
        let pinned = match &*lock(&self.standing) {
            None => Some("it is still arriving from another entity".to_owned()),
            Some(standing) => self.past.pinned_because(standing),
        };
        let unmarked = || "its engine reports no progress for it".to_owned();
        let pinned = pinned.or_else(|| self.is_unmarked.load(Relaxed).then(unmarked));
        let replay_rows = self.past.replay_rows(&lock(&self.travelled));
        Mobility {
            pinned,
            allowed: access::readers(directory, &self.reads, self.allowed.clone()),
            replay_rows,
        }
    }
}

pub(crate) struct HostedQueries {
    list: Mutex<List>,
    pub(super) starts: Semaphore,
    pub(super) snapshots: Arc<Semaphore>,
    pub times: TimeIndexes,
}

#[derive(Default)]
struct List {
    running: BTreeMap<u64, Arc<HostedQuery>>,
    /// For those, and for those that are starting.
    seats: usize,
    last_serial: u64,
    /// Between processors, of the queries that it no longer runs.
    past_moves: u64,
    is_drained: bool,
    is_leaving: bool,
}

impl HostedQueries {
    pub fn new(is_drained: bool) -> Self {
        let list = Mutex::new(List { is_drained, ..List::default() });
        Self {
            list,
            starts: Semaphore::new(STARTED_AT_ONCE),
            snapshots: Semaphore::new(SNAPSHOTS_AT_ONCE).into(),
            times: TimeIndexes::default(),
        }
    }

    /// Oldest first.
    pub fn running(&self) -> Vec<Arc<HostedQuery>> {
        lock(&self.list).running.values().cloned().collect()
    }

    /// For the query with this serial, a number below that of all, which few others share.
    pub(super) fn place_of(&self, serial: u64) -> u32 {
        (serial % lock(&self.list).seats.max(1) as u64) as u32
    }

    /// With those that are starting.
    pub(super) fn count(&self) -> usize {
        lock(&self.list).seats
    }
    /// Between processors, since the node started.
    pub fn moves_made(&self) -> u64 {
        let list = lock(&self.list);
        list.past_moves + list.running.values().map(|it| it.handle.moves()).sum::<u64>()
    }

    pub fn is_drained(&self) -> bool {
        lock(&self.list).is_drained
    }

    pub(in crate::queries) fn is_any_starting(&self) -> bool {
        let list = lock(&self.list);
        list.seats > list.running.len()
    }

    pub(in crate::queries) fn set_drained(&self, is_drained: bool) {
        lock(&self.list).is_drained = is_drained;
    }

    pub(in crate::queries) fn set_leaving(&self) {
        lock(&self.list).is_leaving = true;
    }

    pub(in crate::queries) fn is_leaving(&self) -> bool {
        lock(&self.list).is_leaving
    }
}

impl List {
    /// A reason, and its fix.
    fn objection(&self, node: &Node, is_own: bool) -> Option<(String, &'static str)> {
        let max = node.options.queries.max;
        Some(if self.is_leaving {
            ("it is stopping".to_owned(), "choose another entity")
        } else if self.is_drained {
            ("it is drained".to_owned(), "choose another entity, or have it run `freshet undrain`")
        } else if !is_own && !node.options.queries.share {
            let reason = "it runs only its own queries (`share.queries` is false)";
            (reason.to_owned(), "choose another entity")
        } else if self.seats >= max {
            let fix = "cancel one, choose another entity, or raise `queries.max` there";
            (format!("it runs {max} queries, and takes no more"), fix)
        } else {
            return None;
        })
    }
}

/// Why this entity takes no other entity's query now.
pub(crate) fn unwilling(node: &Node) -> Option<String> {
    Some(lock(&node.head().ok()?.hosted.list).objection(node, false)?.0)
}

/// Why it takes no query of this asker now.
pub(crate) fn refusal(node: &Node, asker: EntityId) -> Option<String> {
    Some(lock(&node.head().ok()?.hosted.list).objection(node, asker == node.id)?.0)
}

/// Room for one query. Dropping it stops the query.
pub(super) struct Seat {
    node: Arc<Node>,
    pub serial: u64,
    query: Option<Arc<HostedQuery>>,
}

impl Seat {
    pub fn take(node: &Arc<Node>, asker: EntityId) -> Result<Self> {
        let mut list = lock(&node.head()?.hosted.list);
        if let Some((reason, fix)) = list.objection(node, asker == node.id) {
            bail!("{reason}\n  fix: {fix}");
        }
        (list.seats, list.last_serial) = (list.seats + 1, list.last_serial + 1);
        Ok(Self { node: node.clone(), serial: list.last_serial, query: None })
    }

    pub fn fill(&mut self, query: &Arc<HostedQuery>) -> Result<()> {
        lock(&self.node.head()?.hosted.list).running.insert(self.serial, query.clone());
        self.query = Some(query.clone());
        Ok(())
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        if let Some(query) = &self.query {
            ledger::query_ended(&self.node, query);
            query.handle.cancel();
        }
        if let Ok(head) = self.node.head() {
            let mut list = lock(&head.hosted.list);
            list.past_moves += list.running.remove(&self.serial).map_or(0, |it| it.handle.moves());
            list.seats -= 1;
        }
    }
}
