//! A query's losses in a row, so that one which every run dies of is given up.

use freshet_federation::EntityId;
use freshet_federation::queries::{Cut, Kept};
use freshet_model::results::Progress;
use std::time::Duration;
use tokio::time::Instant;

/// A run that has had nothing left to read for this long is sound.
const PROVEN_AFTER: Duration = Duration::from_secs(60);

#[derive(Default)]
pub(in crate::queries) struct Streak {
    /// Where each run was lost.
    pub hosts: Vec<EntityId>,
    /// When the latest run took over, and what the logs held then.
    resumed: Option<(Instant, Vec<Kept>)>,
    /// The query's base at the latest loss.
    base: Option<Cut>,
}

impl Streak {
    pub fn resume(&mut self, now: Instant, logs: Vec<Kept>) {
        self.resumed = Some((now, logs));
    }

    /// Counts the loss of a run. One that had outlived all that the one before it can have died of
    /// begins a new streak. A streak that was made for a query with no run counts none.
    pub fn lose(&mut self, now: Instant, host: EntityId, progress: Option<&Progress>) {
        let Some((since, logs)) = self.resumed.take() else { return };
        let at = |source: usize| progress.and_then(|it| it.offsets.get(source)).copied();
        let ends = || logs.iter().enumerate().map(|(source, log)| (at(source), log.offsets.end));
        let is_proven = now - since > PROVEN_AFTER && !logs.iter().all(|log| log.closed);
        if ends().all(|(at, end)| at.is_none_or(|at| at >= end))
            && ((is_proven && progress.is_some()) || ends().any(|(at, end)| at > Some(end)))
        {
            self.hosts.clear();
        }
        self.hosts.push(host);
    }

    /// A run that dies of some row cannot keep moving the base on, so one that did is not counted.
    pub fn note_base(&mut self, base: Option<&Cut>) {
        if std::mem::replace(&mut self.base, base.cloned()).is_some_and(|it| Some(&it) != base) {
            self.hosts.drain(..self.hosts.len().saturating_sub(1));
        }
    }

    pub fn first(host: EntityId) -> Self {
        Self { hosts: vec![host], ..Self::default() }
    }
}

#[test]
fn a_streak_ends_only_with_a_run_that_got_past_the_logs() {
    let (host, start) = (freshet_federation::EntityKey::from_seed(&[1; 32]).id(), Instant::now());
    let after = |offset, seconds, closed| {
        let mut streak = Streak::first(host);
        streak.resume(start, vec![Kept { offsets: 0..100, closed }]);
        let progress = Progress { offsets: vec![offset], watermark: 0 };
        streak.lose(start + Duration::from_secs(seconds), host, Some(&progress));
        streak.hosts.len()
    };
    assert_eq!([after(101, 1, false), after(100, 600, false)], [1, 1]);
    assert_eq!([after(99, 600, false), after(100, 1, false), after(100, 600, true)], [2, 2, 2]);
}
