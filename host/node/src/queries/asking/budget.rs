//! Bounds the memory that the results of all queries take together.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

pub(super) struct Budget {
    limit: usize,
    /// In result logs.
    used: AtomicUsize,
    /// When `used` is above this, logs are trimmed. It is above the limit while clients hold rows.
    due_at: AtomicUsize,
    /// In copies of updating results, which may take half as much again.
    tables: AtomicUsize,
    /// In the results since each query's last milestone, which may take another half.
    journals: AtomicUsize,
}

impl Budget {
    pub fn new(limit: usize) -> Self {
        Self { limit, used: 0.into(), due_at: limit.into(), tables: 0.into(), journals: 0.into() }
    }

    pub fn take(&self, bytes: usize) {
        self.used.fetch_add(bytes, Relaxed);
    }

    pub fn give_back(&self, bytes: usize) {
        self.used.fetch_sub(bytes, Relaxed);
    }

    pub fn is_spent(&self) -> bool {
        self.used.load(Relaxed) > self.limit
    }

    /// Notes that a table has changed in size, and says whether all of them still fit.
    pub fn resize_table(&self, before: usize, after: usize) -> bool {
        let change = after.wrapping_sub(before);
        self.tables.fetch_add(change, Relaxed).wrapping_add(change) <= self.limit / 2
    }

    /// Notes that a journal has changed in size, and gives the share of their room that all take.
    pub fn resize_journal(&self, before: usize, after: usize) -> f64 {
        let change = after.wrapping_sub(before);
        2.0 * self.journals.fetch_add(change, Relaxed).wrapping_add(change) as f64
            / self.limit as f64
    }

    /// If it is due, has the largest logs trimmed to one size, at which a quarter is free again.
    pub fn relieve<L>(
        &self,
        logs: impl FnOnce() -> Vec<L>,
        size: impl Fn(&L) -> usize,
        trim: impl Fn(&L, usize),
    ) {
        let due_at = self.due_at.load(Relaxed);
        if self.used.load(Relaxed) <= due_at
            || self.due_at.compare_exchange(due_at, usize::MAX, Relaxed, Relaxed).is_err()
        {
            return;
        }
        let logs = logs();
        let level = level(logs.iter().map(&size).collect(), self.limit / 4 * 3);
        logs.iter().filter(|log| size(log) > level).for_each(|log| trim(log, level));
        self.due_at.store(self.limit.max(self.used.load(Relaxed) + self.limit / 4), Relaxed);
    }
}

/// The highest cap on each size at which they fit the room together.
pub(super) fn level(mut sizes: Vec<usize>, mut room: usize) -> usize {
    sizes.sort_unstable();
    for (index, size) in sizes.iter().enumerate() {
        let share = room / (sizes.len() - index);
        if *size > share {
            return share;
        }
        room -= size;
    }
    usize::MAX
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_largest_logs_give_way_first() {
        assert_eq!(level(vec![500, 10, 90, 300], 400), 150);
        assert_eq!(level(vec![10, 90], 400), usize::MAX);
    }
}
