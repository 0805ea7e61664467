//! Finds the cuts from which a run's asker could have it replayed.
//!
//! An engine that has caught up with its gates stands at one, which costs nothing. One that is
//! always behind, or that reads on other processors, is held for a moment now and then.

use super::intake::{Sluice, compare};
use freshet_federation::queries::{Cut, Milestone};
use std::cmp::Ordering;
use std::time::Duration;
use tokio::time::{Instant, timeout};

/// A run that advances is held once it has passed none for this long, and so much longer for each
/// place that it has among the entity's queries, so that they take turns.
const PERIOD: Duration = Duration::from_secs(10);
const PERIOD_PER_PLACE: Duration = Duration::from_millis(20);
/// A hold is given up if the processors take longer to answer, or the engine is silent for longer.
const TIME_TO_HOLD: Duration = Duration::from_millis(500);
const TIME_TO_ARRIVE: Duration = Duration::from_secs(2);
/// The wait after that. It doubles with each failure in a row, up to so many.
const REST: Duration = Duration::from_secs(1);
const MOST_DOUBLINGS: u32 = 7;

pub(super) struct Milestones {
    /// What the run has sent so far.
    pub results: u64,
    pub late_rows: u64,
    /// Whether the asker waits for one.
    pub is_wanted: bool,
    has_advanced: bool,
    held_at: Option<Cut>,
    /// When the last was passed, or given up.
    last: Instant,
    failures: u32,
}

impl Milestones {
    pub fn new() -> Self {
        let (results, late_rows, is_wanted, has_advanced, held_at, failures) = Default::default();
        Self {
            results,
            late_rows,
            is_wanted,
            has_advanced,
            held_at,
            last: Instant::now(),
            failures,
        }
    }

    pub fn note_progress(&mut self) {
        self.has_advanced = true;
    }

    pub fn is_holding(&self) -> bool {
        self.held_at.is_some()
    }
    /// The asker has held or released the gates.
    pub fn forget_hold(&mut self) {
        self.held_at = None;
    }

    fn rest(&self) -> Duration {
        REST * (2_u32.pow(self.failures.min(MOST_DOUBLINGS)) - 1)
    }

    /// How long the engine may be silent, before [`Self::on_silence`].
    pub fn patience(&self) -> Option<Duration> {
        match self.held_at {
            Some(_) => Some(TIME_TO_ARRIVE),
            None => self.is_wanted.then(|| self.rest().saturating_sub(self.last.elapsed())),
        }
    }

    pub fn on_silence(&mut self, sluice: &Sluice) {
        if self.held_at.is_some() {
            self.give_up(sluice);
        }
    }

    fn give_up(&mut self, sluice: &Sluice) {
        sluice.release_soon();
        (self.held_at, self.last, self.failures) = (None, Instant::now(), self.failures + 1);
    }

    /// Gives the milestone at which the engine stands, if it does. Otherwise it may begin a hold.
    pub async fn seek(
        &mut self,
        sluice: &Sluice,
        offsets: &[u64],
        place: impl FnOnce() -> u32,
    ) -> Option<Milestone> {
        if self.held_at.is_none() {
            if !(std::mem::take(&mut self.has_advanced) || self.is_wanted) {
                return None;
            } else if let Some(cut) = sluice.standstill(offsets) {
                return Some(self.pass(cut));
            }
            let waited = self.last.elapsed().checked_sub(self.rest())?;
            if !self.is_wanted && (waited < PERIOD || waited < PERIOD + PERIOD_PER_PLACE * place())
            {
                return None;
            }
            let held = Box::pin(timeout(TIME_TO_HOLD, sluice.hold(None))).await;
            self.held_at = held.ok().and_then(Result::ok);
        }
        match self.held_at.as_ref().and_then(|cut| compare(offsets, cut)) {
            Some(Ordering::Less) => return None,
            Some(Ordering::Equal) => sluice.release_soon(),
            Some(Ordering::Greater) | None => self.give_up(sluice),
        }
        self.held_at.take().map(|cut| self.pass(cut))
    }

    fn pass(&mut self, cut: Cut) -> Milestone {
        (self.is_wanted, self.has_advanced) = (false, false);
        (self.last, self.failures) = (Instant::now(), 0);
        Milestone { cut, results: self.results, late_rows: self.late_rows, checkpoint: None }
    }
}
