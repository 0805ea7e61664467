//! The results that a client has been given since the cut from which its query would be replayed.
//!
//! They are the frames as they came, so a query that is never lost pays for no decoding.

use super::archive::Saved;
use super::budget::Budget;
use bytes::Bytes;
use freshet_federation::frames::{self, Report};
use freshet_federation::journal::Base;
use freshet_store::wire;
use std::collections::VecDeque;
use std::sync::Arc;

/// With this much, a journal wants a milestone.
const LONG_BYTES: usize = 4 << 20;
/// So does one with this much, while all together have taken half of their room.
const CROWDED_BYTES: usize = 4 << 10;
/// One that is no longer than this is kept even when they have taken all of it.
const SHORT_BYTES: usize = 16 << 10;
/// What a frame costs besides its bytes.
const FRAME_OVERHEAD: usize = 96;

#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(super) enum Need {
    None,
    /// Worth a moment's hold, but not a checkpoint ahead of its time.
    Some,
    Urgent,
}
pub(super) struct Journal {
    /// `None` is the query's start.
    base: Option<Base>,
    /// Each with how many results the present run had sent, once it was delivered.
    frames: VecDeque<(u64, Bytes)>,
    /// How many results they hold.
    rows: u64,
    /// Whether they are all since the base.
    is_whole: bool,
    /// A milestone after fewer results than this cannot become the base.
    valid_from: u64,
    bytes: usize,
    budget: Arc<Budget>,
}

impl Journal {
    pub fn new(budget: Arc<Budget>) -> Self {
        let frames = VecDeque::new();
        Self { base: None, frames, rows: 0, is_whole: true, valid_from: 0, bytes: 0, budget }
    }

    /// Fills a new journal.
    pub fn restore(&mut self, saved: &Saved) {
        let (mut results, settled) = (saved.opening.before, saved.settled());
        (self.base, self.is_whole) = (saved.base.clone(), results <= settled);
        for (frame, rows) in &saved.frames {
            results += rows;
            if self.is_whole && *rows > 0 && results > settled {
                self.note(frame.clone(), 0);
            }
        }
    }

    pub fn base(&self) -> Option<&Base> {
        self.base.as_ref()
    }

    /// `None` if they were too many to keep.
    pub fn since_base(&self) -> Option<impl Iterator<Item = &Bytes>> {
        self.is_whole.then(|| self.frames.iter().map(|(_, frame)| frame))
    }

    /// Adds a frame, and says how soon it needs a milestone.
    pub fn note(&mut self, frame: Bytes, results: u64) -> Need {
        self.rows += rows_in(&frame);
        let crowding = self.resize(self.bytes + frame.len() + FRAME_OVERHEAD);
        self.frames.push_back((results, frame));
        if crowding > 1.0 && self.bytes > SHORT_BYTES {
            self.resize(0);
            (self.frames, self.rows) = (VecDeque::new(), 0);
            (self.is_whole, self.valid_from) = (false, results);
        }
        match self.bytes {
            bytes if !self.is_whole || crowding > 0.5 && bytes > CROWDED_BYTES => Need::Urgent,
            LONG_BYTES.. => Need::Some,
            _ => Need::None,
        }
    }

    fn resize(&mut self, bytes: usize) -> f64 {
        self.budget.resize_journal(std::mem::replace(&mut self.bytes, bytes), bytes)
    }

    /// Takes a cut at which the run had sent so many results as the base, if it may be.
    /// `base.results` is how many the client has had by now, and is put back to the cut.
    pub fn pass(&mut self, base: Base, results: u64) -> Option<&Base> {
        if results < self.valid_from {
            return None;
        }
        let mut bytes = self.bytes;
        while let Some((_, frame)) = self.frames.pop_front_if(|(sent, _)| *sent <= results) {
            bytes -= frame.len() + FRAME_OVERHEAD;
            self.rows -= rows_in(&frame);
        }
        self.resize(bytes);
        self.frames.shrink_to(4 * self.frames.len());
        self.is_whole = true;
        Some(self.base.insert(Base { results: base.results - self.rows, ..base }))
    }

    /// With so many of its results, the present run has given all that is in the journal.
    pub fn level_at(&mut self, results: u64) {
        self.frames.iter_mut().for_each(|(sent, _)| *sent = results);
        self.valid_from = results;
    }
}

fn rows_in(frame: &[u8]) -> u64 {
    let rows = frames::decode::<Report>(frame).ok().and_then(|it| wire::count_rows(it.1).ok());
    rows.unwrap_or(0) as u64
}
impl Drop for Journal {
    fn drop(&mut self) {
        self.resize(0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn base(late_rows: u64) -> Base {
        Base { cut: Vec::new(), origins: Vec::new(), results: 0, late_rows, checkpoint: None }
    }

    fn kept(journal: &Journal) -> Option<Vec<u8>> {
        Some(journal.since_base()?.map(|frame| frame[0]).collect())
    }

    #[test]
    fn a_milestone_that_comes_late_leaves_what_followed_it() {
        let mut journal = Journal::new(Arc::new(Budget::new(1 << 30)));
        (1..=3)
            .for_each(|n| assert!(journal.note(vec![n].into(), 10 * u64::from(n)) == Need::None));
        journal.pass(base(1), 20);
        assert_eq!((journal.base(), kept(&journal)), (Some(&base(1)), Some(vec![3])));
        assert!(journal.note(vec![4; LONG_BYTES].into(), 40) == Need::Some);
    }

    #[test]
    fn what_was_too_much_to_keep_is_missed_until_a_milestone_after_it() {
        let mut journal = Journal::new(Arc::new(Budget::new(SHORT_BYTES)));
        assert!(journal.note(vec![1; SHORT_BYTES].into(), 10) == Need::Urgent);
        journal.note(vec![2].into(), 20);
        journal.pass(base(1), 0);
        assert_eq!((journal.base(), kept(&journal)), (None, None));
        journal.pass(base(2), 10);
        assert_eq!((journal.base(), kept(&journal)), (Some(&base(2)), Some(vec![2])));
    }
}
