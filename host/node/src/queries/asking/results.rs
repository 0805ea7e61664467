//! The bounded log of a query's results, at the node that was asked.
//!
//! Rows are numbered from 1. At the bound the oldest are dropped, unless a client that is attached
//! has yet to get them: then the query waits. What is added is written to the archive as well, and
//! no client gets it before that is done.

use super::archive::{Archive, Saved, Ticket};
use super::budget::Budget;
use anyhow::{Result, ensure};
use bytes::Bytes;
use freshet_federation::frames::{self, Report};
use freshet_federation::journal;
use freshet_model::results::{LateRows, Progress};
use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use tokio::sync::watch;

/// What an entry costs besides its frame.
const ENTRY_OVERHEAD: usize = 96;

struct Entry {
    /// How many results there were before it, and with it.
    results: std::ops::Range<u64>,
    /// The cost of all entries before it.
    bytes_before: usize,
    frame: Bytes,
    ticket: Ticket,
}

/// Writes one query's entries.
#[derive(Clone)]
pub(super) struct Pen {
    pub archive: Arc<Archive>,
    pub query: u64,
}

impl Pen {
    pub fn write(&self, entry: &journal::Entry, frame: &[u8]) -> Ticket {
        self.archive.write(self.query, entry, frame)
    }
}

struct State {
    entries: VecDeque<Entry>,
    /// How many entries have been dropped, which makes it the index of the first.
    dropped: u64,
    bytes: usize,
    /// The cost of all entries so far.
    bytes_added: usize,
    limit: usize,
    /// Of the last thing written, and of the ending.
    tickets: (Ticket, Ticket),
    /// The index of each follower's next entry.
    followers: HashMap<u64, u64>,
    next_follower: u64,
    summary: Summary,
    budget: Arc<Budget>,
}

/// What holds for the log as a whole.
#[derive(Clone, Default)]
pub(crate) struct Summary {
    pub results: u64,
    /// When the latest came, if that was since the node started.
    pub result_at: Option<i64>,
    /// The latest mark; the results so far include all that it promises.
    pub progress: Option<Progress>,
    pub late: LateRows,
    /// The last report, once there is one.
    pub ending: Option<Report>,
}

impl State {
    /// The newest entry stays, however large it is.
    fn trim(&mut self) {
        self.trim_to(self.limit, 1);
    }

    fn add(&mut self, frame: Bytes, rows: u64, ticket: Ticket) {
        let (cost, bytes_before) = (frame.len() + ENTRY_OVERHEAD, self.bytes_added);
        let results = self.summary.results..self.summary.results + rows;
        self.budget.take(cost);
        (self.bytes, self.bytes_added) = (self.bytes + cost, bytes_before + cost);
        self.summary.results = results.end;
        self.entries.push_back(Entry { results, bytes_before, frame, ticket });
    }

    /// Half of the log stays for what followers have been sent, and may ask for again. While all
    /// logs together are full, they must have had everything.
    fn has_room(&self) -> bool {
        match self.unread_bytes() {
            0 => true,
            unread => unread <= self.limit / 2 && !self.budget.is_spent(),
        }
    }

    /// What the last follower has yet to get.
    fn unread_bytes(&self) -> usize {
        let first = self.entries.get((self.needed() - self.dropped) as usize);
        first.map_or(0, |first| self.bytes_added - first.bytes_before)
    }

    fn trim_to(&mut self, bytes: usize, least_entries: usize) {
        let needed = self.needed();
        while self.bytes > bytes && self.dropped < needed && self.entries.len() > least_entries {
            let freed = self.entries.pop_front().map_or(0, |it| it.frame.len() + ENTRY_OVERHEAD);
            self.budget.give_back(freed);
            (self.bytes, self.dropped) = (self.bytes - freed, self.dropped + 1);
        }
    }

    /// The index of the first entry that a follower has yet to get.
    fn needed(&self) -> u64 {
        self.followers.values().copied().min().unwrap_or(u64::MAX)
    }
}

impl Drop for State {
    fn drop(&mut self) {
        self.budget.give_back(self.bytes);
    }
}

#[derive(Clone)]
pub(crate) struct ResultLog {
    state: watch::Sender<State>,
    pen: Pen,
}

impl ResultLog {
    /// A log of `limit` bytes, and one entry more.
    pub(super) fn new(limit: usize, budget: Arc<Budget>, pen: Pen) -> Self {
        let state = State {
            entries: VecDeque::new(),
            dropped: 0,
            bytes: 0,
            bytes_added: 0,
            limit,
            tickets: (0, 0),
            followers: HashMap::new(),
            next_follower: 0,
            summary: Summary::default(),
            budget,
        };
        Self { state: watch::Sender::new(state), pen }
    }

    /// Writes down something other than results.
    pub(in crate::queries) fn record(&self, entry: &journal::Entry) {
        self.state.send_if_modified(|state| {
            state.tickets.0 = self.pen.write(entry, &[]);
            false
        });
    }

    /// Ready when all up to now is written.
    pub fn written(&self) -> impl Future<Output = ()> + use<> {
        let (archive, ticket) = (self.pen.archive.clone(), self.state.borrow().tickets.0);
        async move { archive.reach(ticket).await }
    }

    /// The same, but a disk that fails is an error.
    pub async fn try_to_write(&self) -> Result<(), String> {
        let ticket = self.state.borrow().tickets.0;
        self.pen.archive.try_to_reach(ticket).await
    }

    /// Why results that it has are not yet written, if the disk fails.
    pub fn trouble(&self) -> Option<String> {
        let ticket = self.state.borrow().tickets.0;
        self.pen.archive.trouble().filter(|_| !self.pen.archive.has_reached(ticket))
    }

    /// Lets go of all, once no client can come for it.
    pub(super) fn release(&self) {
        self.record(&journal::Entry::Forgotten);
        self.shrink_to(0);
    }

    pub fn summary(&self) -> Summary {
        self.state.borrow().summary.clone()
    }

    pub fn results(&self) -> u64 {
        self.state.borrow().summary.results
    }
    /// Changes the summary, unless the query has ended.
    pub fn update(&self, change: impl FnOnce(&mut Summary)) {
        self.state.send_modify(|state| {
            if state.summary.ending.is_none() {
                change(&mut state.summary);
            }
        });
    }

    pub fn has_ended(&self) -> bool {
        self.state.borrow().summary.ending.is_some()
    }

    /// Says whether this was the first ending, which is the one that counts.
    pub(super) fn end(&self, ending: Report) -> bool {
        self.state.send_if_modified(|state| {
            let is_first = state.summary.ending.is_none();
            if is_first {
                let ticket = self.pen.write(&journal::Entry::Ended(ending.clone()), &[]);
                (state.tickets, state.summary.ending) = ((ticket, ticket), Some(ending));
            }
            is_first
        })
    }

    /// A mark from a new host may date from its replay, and progress never goes back.
    pub(super) fn advance(&self, mut mark: Progress) {
        self.update(|summary| {
            if let Some(Progress { offsets, watermark }) = &summary.progress {
                mark.offsets.iter_mut().zip(offsets).for_each(|(new, old)| *new = *old.max(new));
                mark.watermark = mark.watermark.max(*watermark);
            }
            summary.progress = Some(mark);
        });
    }

    pub(super) fn bytes(&self) -> usize {
        self.state.borrow().bytes
    }

    /// Drops the oldest of what every follower has had.
    pub(super) fn shrink_to(&self, bytes: usize) {
        self.state.send_modify(|state| state.trim_to(bytes, 0));
    }

    pub fn has_room(&self) -> bool {
        self.state.borrow().has_room()
    }

    /// The frames of rows that it keeps, and how many results there were before and with them.
    pub(super) fn kept(&self) -> (Vec<Bytes>, std::ops::Range<u64>) {
        let State { entries, summary, .. } = &*self.state.borrow();
        let frames = entries.iter().filter(|it| !it.results.is_empty()).map(|it| it.frame.clone());
        (
            frames.collect(),
            entries.front().map_or(summary.results, |it| it.results.start)..summary.results,
        )
    }

    /// Waits until more may be added.
    pub(super) async fn room(&self) {
        if !self.has_room() {
            drop(self.state.subscribe().wait_for(State::has_room).await);
        }
        self.pen.archive.room().await;
    }

    /// Adds a frame that holds so many results.
    pub(super) fn push(&self, frame: Bytes, rows: u64) {
        self.state.send_modify(|state| {
            state.tickets.0 = self.pen.write(&journal::Entry::Frame(rows), &frame);
            state.add(frame, rows, state.tickets.0);
            if rows > 0 {
                state.summary.result_at = Some(freshet_entity::now());
            }
            state.trim();
        });
    }

    /// Fills a new log.
    pub(super) fn restore(&self, saved: &Saved) {
        let progress = saved.base.as_ref().map(|base| Progress {
            offsets: base.cut.iter().map(|point| point.offset).collect(),
            watermark: freshet_model::NO_WATERMARK,
        });
        let (results, late, ending) = (saved.opening.before, saved.late, saved.ending.clone());
        self.state.send_modify(|state| {
            state.summary = Summary { results, result_at: None, progress, late, ending };
            saved.frames.iter().for_each(|(frame, rows)| state.add(frame.clone(), *rows, 0));
            state.tickets.0 = self.pen.archive.last_ticket();
        });
    }

    /// Follows the log from the entry that holds the result after number `after`, or else from
    /// the oldest kept. Also gives the number of results before the first that it will deliver.
    pub fn follow(&self, after: Option<u64>) -> Result<(Follower, u64)> {
        let (mut id, mut before) = (0, 0);
        self.state.send_modify(|state| {
            let had = |entry: &Entry| {
                after.is_some_and(|n| entry.results.start < n && entry.results.end <= n)
            };
            let first = state.entries.partition_point(had);
            before = state.entries.get(first).map_or(state.summary.results, |it| it.results.start);
            id = state.next_follower;
            state.next_follower += 1;
            state.followers.insert(id, state.dropped + first as u64);
        });
        let changes = self.state.subscribe();
        let follower = Follower { log: self.clone(), changes, id, told: Summary::default() };
        let wanted = after.unwrap_or(before);
        ensure!(
            wanted >= before,
            "results {} to {before} are no longer kept\n  \
             fix: use --after {before} or more, or raise `results.retention`",
            wanted + 1
        );
        Ok((follower, before))
    }
}

/// An attached client's place in the log. Nothing from there on is dropped while it lives.
pub(crate) struct Follower {
    log: ResultLog,
    changes: watch::Receiver<State>,
    id: u64,
    told: Summary,
}

impl Follower {
    /// Another at the same place.
    pub fn twin(&self) -> Self {
        let mut id = 0;
        self.log.state.send_if_modified(|state| {
            id = state.next_follower;
            state.next_follower += 1;
            state.followers.insert(id, state.followers[&self.id]);
            false
        });
        Self { log: self.log.clone(), changes: self.changes.clone(), id, told: self.told.clone() }
    }
    /// The next report, as a frame, or `None` after the last. Dropping the future loses none.
    pub async fn next(&mut self) -> Option<Bytes> {
        while self.told.ending.is_none() {
            self.changes.mark_unchanged();
            let (archive, ticket) = (&self.log.pen.archive, self.next_ticket());
            if !archive.has_reached(ticket) {
                archive.reach(ticket).await;
                continue;
            }
            if let Some(frame) = self.poll() {
                return Some(frame);
            }
            self.changes.changed().await.ok()?;
        }
        None
    }

    /// What must be written before its next report.
    fn next_ticket(&self) -> Ticket {
        let state = self.changes.borrow();
        let entry = state.entries.get((state.followers[&self.id] - state.dropped) as usize);
        entry.map_or(state.tickets.1, |entry| entry.ticket)
    }

    fn poll(&mut self) -> Option<Bytes> {
        let (entry, now) = {
            let state = self.changes.borrow();
            let entry = state.entries.get((state.followers[&self.id] - state.dropped) as usize);
            // It has changed since the caller looked, which the caller is about to see.
            if !self.log.pen.archive.has_reached(entry.map_or(state.tickets.1, |it| it.ticket)) {
                return None;
            }
            (entry.map(|entry| entry.frame.clone()), state.summary.clone())
        };
        let report = if now.late != self.told.late {
            self.told.late = now.late;
            Report::Late(now.late)
        } else if entry.is_some() {
            self.log.state.send_modify(|state| {
                state.followers.entry(self.id).and_modify(|next| *next += 1);
                state.trim();
            });
            return entry;
        } else if now.progress != self.told.progress {
            self.told.progress.clone_from(&now.progress);
            Report::Progress(now.progress?)
        } else {
            self.told.ending.clone_from(&now.ending);
            now.ending?
        };
        Some(frames::encode(&report).into())
    }
}

impl Drop for Follower {
    fn drop(&mut self) {
        self.log.state.send_modify(|state| {
            state.followers.remove(&self.id);
            state.trim();
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::queries::asking::archive::Kind;
    use freshet_store::Folder;
    use futures::FutureExt;

    /// Adds ten results to a log with room for two entries, unless it has to wait.
    fn push(log: &ResultLog, mark: u8) -> bool {
        let pushed = log.room().now_or_never().map(|()| log.push(vec![mark; 4].into(), 10));
        futures::executor::block_on(log.written());
        pushed.is_some()
    }

    fn log(budget: usize) -> (ResultLog, tempfile::TempDir) {
        let folder = tempfile::tempdir().unwrap();
        let opened = Archive::open(&Folder::at(folder.path()), Kind::Attached, &Default::default());
        let pen = Pen { archive: opened.unwrap().0, query: 1 };
        (ResultLog::new(2 * (4 + ENTRY_OVERHEAD), Arc::new(Budget::new(budget)), pen), folder)
    }

    #[test]
    fn nothing_is_given_that_is_not_written() {
        let (log, _folder) = log(1000);
        let (mut follower, _) = log.follow(None).unwrap();
        assert!(push(&log, 1));
        log.pen.archive.close();
        log.push(vec![2; 4].into(), 10);
        log.end(Report::Finished);
        assert_eq!([(); 2].map(|()| next(&mut follower)), [Some(1), None]);
    }

    #[test]
    fn a_spent_budget_takes_only_what_has_been_read() {
        let (log, _folder) = log(1);
        let (mut follower, _) = log.follow(None).unwrap();
        assert_eq!([1, 2].map(|mark| push(&log, mark)), [true, false]);
        log.shrink_to(0);
        assert_eq!(next(&mut follower), Some(1));
        assert!(push(&log, 2));
        log.shrink_to(0);
        assert_eq!((log.bytes(), next(&mut follower)), (4 + ENTRY_OVERHEAD, Some(2)));
    }

    fn next(follower: &mut Follower) -> Option<u8> {
        follower.next().now_or_never().flatten().map(|frame| frame[0])
    }

    #[test]
    fn a_follower_holds_the_query_back_and_misses_nothing() {
        let (log, _folder) = log(1000);
        let (mut follower, _) = log.follow(None).unwrap();
        assert_eq!([1, 2, 3, 4].map(|mark| push(&log, mark)), [true, true, false, false]);
        assert_eq!(next(&mut follower), Some(1));
        assert!(push(&log, 3));
        assert_eq!([(); 3].map(|()| next(&mut follower)), [Some(2), Some(3), None]);
    }

    #[test]
    fn with_no_follower_the_oldest_results_go_and_are_not_skipped_in_silence() {
        let (log, _folder) = log(1000);
        assert!((1..=5).all(|mark| push(&log, mark)));
        for (after, before, mark) in [(None, 30, 4), (Some(39), 30, 4), (Some(40), 40, 5)] {
            let (mut follower, found) = log.follow(after).unwrap();
            assert_eq!((found, next(&mut follower)), (before, Some(mark)));
        }
        let refusal = log.follow(Some(25)).err().unwrap().to_string();
        assert!(refusal.starts_with("results 26 to 30 are no longer kept"), "{refusal}");
    }
}
