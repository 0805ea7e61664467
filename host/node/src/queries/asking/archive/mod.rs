//! Writes down what an asker knows of its queries, so that they outlast its process.
//!
//! No client sees a result before it is written here. After a crash each query goes on as if its
//! run had been lost, so no number is ever given to two results.

mod files;
mod saved;

pub(in crate::queries) use saved::{Fold, Saved};

use crate::lock;
use crate::queries::Options;
use anyhow::Result;
use files::Files;
use freshet_federation::frames;
use freshet_federation::journal::Entry;
use freshet_store::Folder;
use freshet_store::tape::Group;
use std::collections::VecDeque;
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::thread::JoinHandle;
use std::time::Duration;
use tokio::sync::watch;

/// With this much unwritten, queries wait. It is also about the most that is written at once.
const BACKLOG_BYTES: usize = 8 << 20;
const TIME_TO_RETRY: Duration = Duration::from_millis(200);

/// Entries are numbered from 1, in the order in which they are written.
pub(super) type Ticket = u64;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    /// Synced, and waited for however long the disk fails.
    Detached,
    /// Their client says how far it had come, so it is enough that they outlast the process. If the
    /// disk fails they go on without it.
    Attached,
}

pub(super) struct Archive {
    queue: Mutex<Queue>,
    work: Condvar,
    written: watch::Sender<Written>,
    writer: Mutex<Option<JoinHandle<()>>>,
}

#[derive(Default)]
struct Queue {
    /// Each with the ticket of its last entry.
    groups: VecDeque<(Group, Ticket)>,
    last: Ticket,
    is_closed: bool,
}

#[derive(Default)]
struct Written {
    ticket: Ticket,
    /// Why the next group is not.
    trouble: Option<String>,
}

impl Archive {
    /// Also gives the queries that it holds.
    pub fn open(folder: &Folder, kind: Kind, options: &Options) -> Result<(Arc<Self>, Vec<Saved>)> {
        let (files, saved) = Files::open(folder, kind, options)?;
        let (queue, work, written, writer) = Default::default();
        let archive = Arc::new(Self { queue, work, written, writer });
        let (thread, writing) =
            (std::thread::Builder::new().name("archive".into()), archive.clone());
        *lock(&archive.writer) = Some(thread.spawn(move || writing.write_all(files, kind))?);
        Ok((archive, saved))
    }

    /// The queries in a folder that no archive is open on.
    pub fn read(folder: &Folder, options: &Options) -> Result<Vec<Saved>> {
        let both = [Kind::Detached, Kind::Attached].map(|kind| files::read(folder, kind, options));
        Ok(both.into_iter().collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
    }

    /// Never waits. Once the archive is closed, the ticket is never reached.
    pub fn write(&self, query: u64, entry: &Entry, frame: &[u8]) -> Ticket {
        let (entry, mut queue) = (frames::encode(&(query, entry)), lock(&self.queue));
        if queue.is_closed {
            return Ticket::MAX;
        }
        queue.last += 1;
        let open = queue.groups.pop_back_if(|(group, _)| group.bytes() < BACKLOG_BYTES);
        let (mut group, ticket) = (open.unwrap_or_default().0, queue.last);
        group.add(&[&entry, frame]);
        queue.groups.push_back((group, ticket));
        self.work.notify_one();
        ticket
    }

    pub fn last_ticket(&self) -> Ticket {
        lock(&self.queue).last
    }
    pub fn has_reached(&self, ticket: Ticket) -> bool {
        self.written.borrow().ticket >= ticket
    }

    pub async fn reach(&self, ticket: Ticket) {
        drop(self.written.subscribe().wait_for(|written| written.ticket >= ticket).await);
    }

    /// The same, but it does not wait for a disk that fails.
    pub async fn try_to_reach(&self, ticket: Ticket) -> Result<(), String> {
        let is_over = |it: &Written| it.ticket >= ticket || it.trouble.is_some();
        drop(self.written.subscribe().wait_for(is_over).await);
        self.trouble().filter(|_| !self.has_reached(ticket)).map_or(Ok(()), Err)
    }

    pub fn trouble(&self) -> Option<String> {
        self.written.borrow().trouble.clone()
    }

    /// Waits until the backlog is short.
    pub async fn room(&self) {
        let full = {
            let groups = &lock(&self.queue).groups;
            groups.len().checked_sub(2).map(|last_full| groups[last_full].1)
        };
        if let Some(ticket) = full {
            self.reach(ticket).await;
        }
    }

    /// Takes no more entries, and returns when those that it has are written, if they can be.
    pub fn close(&self) {
        lock(&self.queue).is_closed = true;
        self.work.notify_one();
        lock(&self.writer).take().map(JoinHandle::join);
    }

    fn write_all(&self, mut files: Files, kind: Kind) {
        while let Some((group, ticket)) = self.next_group() {
            while let Err(error) = files.append(&group) {
                if kind == Kind::Attached {
                    files.give_up(&error);
                    break;
                }
                if self.trouble().is_none() {
                    tracing::error!("detached queries wait for the disk: {error}");
                }
                self.written.send_modify(|written| written.trouble = Some(error.to_string()));
                if lock(&self.queue).is_closed {
                    return;
                }
                std::thread::sleep(TIME_TO_RETRY);
            }
            self.written.send_replace(Written { ticket, trouble: None });
        }
    }

    fn next_group(&self) -> Option<(Group, Ticket)> {
        let is_idle = |queue: &mut Queue| queue.groups.is_empty() && !queue.is_closed;
        let queue = self.work.wait_while(lock(&self.queue), is_idle);
        queue.unwrap_or_else(PoisonError::into_inner).groups.pop_front()
    }
}
