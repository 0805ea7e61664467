//! Takes one checkpoint of a query.
//!
//! No move begins while lanes gather. One may as soon as the cut is ordered, since its markers then
//! follow the barriers on every channel.

use super::Coordinator;
use crate::checkpoint::{Shelf, Taken};
use crate::cut::{TaskId, Work};
use crate::processor::protocol::{Cueing, Order, Share};
use crate::schedule::MILLISECOND;
use freshet_store::checkpoint::{Manifest, Position, Round};
use futures::channel::oneshot;
use std::collections::{BTreeMap, BTreeSet};

/// How long lanes may gather before a move that is wanted goes first.
const TIME_TO_YIELD: i64 = 250 * MILLISECOND;

pub type Waiter = oneshot::Sender<Result<Taken, String>>;

#[derive(Default)]
pub struct Rounds {
    latest: Round,
    succeeded: Round,
    /// Wanted, but a move is under way.
    wanted: Option<(Shelf, Waiter)>,
    open: Option<Box<Open>>,
}

struct Open {
    began: i64,
    /// The lanes that are still gathering, and the tasks that have yet to give their share.
    unready: BTreeSet<TaskId>,
    missing: BTreeSet<TaskId>,
    sources: BTreeMap<usize, Position>,
    taken: Taken,
    failure: Option<String>,
    waiter: Waiter,
}

impl Rounds {
    pub fn is_gathering(&self) -> bool {
        self.open.as_ref().is_some_and(|open| !open.unready.is_empty())
    }

    /// When to give way, if a move waits.
    pub fn yields_at(&self) -> Option<i64> {
        self.open.as_ref().filter(|_| self.is_gathering()).map(|open| open.began + TIME_TO_YIELD)
    }

    pub fn is_open(&self) -> bool {
        self.open.is_some()
    }
}

impl Coordinator {
    pub fn want_checkpoint(&mut self, shelf: Shelf, waiter: Waiter) {
        self.rounds.wanted = Some((shelf, waiter));
    }

    /// Begins the checkpoint that is wanted, if nothing is in its way.
    pub fn begin_round(&mut self) {
        let is_free = self.is_running() && self.moving.is_none() && !self.rounds.is_open();
        let Some((shelf, waiter)) = self.rounds.wanted.take_if(|_| is_free) else { return };
        let (mut unready, mut missing) = (BTreeSet::new(), BTreeSet::new());
        for fragment in &self.layout.fragments {
            let tasks = fragment.lanes.iter().map(|lane| lane.task);
            if fragment.keeper(&self.job.shape).is_some() {
                unready.extend(tasks);
            } else if !matches!(fragment.work, Work::Chain(_)) {
                missing.extend(tasks);
            }
        }
        missing.extend(&unready);
        self.rounds.latest += 1;
        let manifest = Manifest {
            round: self.rounds.latest,
            plan: [0; 32],
            component: self.job.component,
            sources: Vec::new(),
            lanes: Vec::new(),
        };
        let taken = Taken { manifest, results: 0, late_rows: 0, bytes: 0, copying: 0 };
        let (began, sources, after) =
            (self.host.clock.steady(), BTreeMap::new(), self.rounds.succeeded);
        self.cue(if unready.is_empty() { Cueing::Cut } else { Cueing::Gather { after, shelf } });
        let open = Open { began, unready, missing, sources, taken, failure: None, waiter };
        self.rounds.open = Some(Box::new(open));
    }

    fn cue(&self, cueing: Cueing) {
        self.order(self.layout.processors().iter(), &Order::Checkpoint(self.rounds.latest, cueing));
    }

    pub(super) fn abandon_round(&mut self, reason: &str) {
        if self.rounds.is_gathering() {
            self.cue(Cueing::Abandon);
        }
        if let Some(open) = self.rounds.open.take() {
            drop(open.waiter.send(Err(reason.into())));
        }
    }

    pub(super) fn note_share(&mut self, round: Round, task: TaskId, share: Share) {
        let Some(open) = self.rounds.open.as_mut().filter(|_| round == self.rounds.latest) else {
            return;
        };
        match share {
            Share::Ready if open.unready.remove(&task) && open.unready.is_empty() => {
                return self.cue(Cueing::Cut);
            }
            Share::Ready => return,
            Share::Source(index, position) => drop(open.sources.insert(index, position)),
            Share::Lane { entry, bytes, copying } => {
                open.taken.manifest.lanes.push(entry);
                open.taken.bytes += bytes;
                open.taken.copying = open.taken.copying.max(copying);
            }
            Share::Outlet { results, late_rows } => {
                (open.taken.results, open.taken.late_rows) = (results, late_rows);
            }
            Share::Failed(reason) => open.failure = Some(reason),
        }
        open.missing.remove(&task);
        let Some(open) = self.rounds.open.take_if(|open| open.missing.is_empty()) else { return };
        let Open { mut taken, sources, failure, waiter, .. } = *open;
        taken.manifest.sources = sources.into_values().collect();
        if failure.is_none() {
            self.rounds.succeeded = round;
        }
        drop(waiter.send(failure.map_or(Ok(taken), Err)));
    }
}
