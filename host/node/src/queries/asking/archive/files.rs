//! An archive's files: numbered tapes, of which the older are folded into one while the newest grows.

use super::Kind;
use super::saved::{Fold, Saved};
use crate::queries::Options;
use anyhow::Result;
use freshet_store::tape::{self, Group, Tape};
use freshet_store::{Error, Folder};
use std::thread::JoinHandle;

/// The newest tape is folded once it is longer than this, and than the one before it.
const FULL_BYTES: u64 = 8 << 20;
const GROUP_BYTES: usize = 4 << 20;

pub(super) struct Files {
    series: Series,
    number: u64,
    /// Made with its first group.
    tape: Option<Tape>,
    /// Gives the length of what it has written.
    folding: Option<JoinHandle<u64>>,
    full_at: u64,
    has_given_up: bool,
}

#[derive(Clone)]
struct Series {
    folder: Folder,
    kind: Kind,
    options: Options,
}

pub(super) fn read(folder: &Folder, kind: Kind, options: &Options) -> Result<Vec<Saved>> {
    let series = Series { folder: folder.clone(), kind, options: options.clone() };
    match series.read(u64::MAX) {
        // These are not synced, so a loss of power may leave anything.
        Err(error) if kind == Kind::Attached => {
            tracing::warn!("attached queries do not resume: {error:#}");
            series.remove_below(u64::MAX).map(|()| Vec::new()).map_err(Into::into)
        }
        saved => saved,
    }
}

impl Files {
    pub fn open(folder: &Folder, kind: Kind, options: &Options) -> Result<(Self, Vec<Saved>)> {
        let (series, saved) = (
            Series { folder: folder.clone(), kind, options: options.clone() },
            read(folder, kind, options)?,
        );
        let numbers = series.numbers()?;
        let number = numbers.last().copied().unwrap_or(0);
        let mut files = Self {
            series,
            number,
            tape: None,
            folding: None,
            full_at: FULL_BYTES,
            has_given_up: false,
        };
        files.turn(numbers.len() > 1);
        Ok((files, saved))
    }

    pub fn append(&mut self, group: &Group) -> Result<(), Error> {
        if self.folding.as_ref().is_some_and(JoinHandle::is_finished) {
            self.await_folding();
        }
        let tape = match &mut self.tape {
            Some(tape) => tape,
            none => {
                self.series.folder.create_durably()?;
                none.insert(Tape::create(
                    self.series.folder.path().join(self.series.name(self.number)),
                )?)
            }
        };
        tape.append(group, self.series.kind == Kind::Detached)?;
        self.has_given_up = false;
        if tape.length() > self.full_at {
            self.turn(true);
        }
        Ok(())
    }

    /// Removes all, since a query with a gap among its entries must not resume.
    pub fn give_up(&mut self, why: &Error) {
        if !std::mem::replace(&mut self.has_given_up, true) {
            tracing::warn!("attached queries go on, but would not outlast a crash: {why}");
        }
        self.turn(false);
        drop(self.series.remove_below(u64::MAX));
    }

    /// Goes on to a new tape. It waits for the last folding, so that tapes cannot pile up.
    fn turn(&mut self, folds: bool) {
        self.await_folding();
        let (series, last) = (self.series.clone(), self.number);
        (self.tape, self.number) = (None, last + 1);
        let fold = move || {
            let folded = series.fold(last);
            folded
                .inspect_err(|why| tracing::warn!("cannot shorten a journal: {why:#}"))
                .unwrap_or(0)
        };
        let thread = std::thread::Builder::new().stack_size(crate::node::THREAD_STACK_BYTES);
        self.folding = folds.then(|| thread.spawn(fold).ok()).flatten();
    }

    fn await_folding(&mut self) {
        if let Some(Ok(length)) = self.folding.take().map(JoinHandle::join) {
            self.full_at = FULL_BYTES.max(2 * length);
        }
    }
}

impl Drop for Files {
    fn drop(&mut self) {
        self.await_folding();
    }
}

impl Series {
    fn word(&self) -> &'static str {
        if self.kind == Kind::Detached { "detached" } else { "attached" }
    }

    fn name(&self, number: u64) -> String {
        format!("{}-{number:012}.tape", self.word())
    }

    fn numbers(&self) -> Result<Vec<u64>, Error> {
        let number = |name: &String| {
            name.strip_prefix(self.word())?.strip_prefix('-')?.strip_suffix(".tape")?.parse().ok()
        };
        Ok(self.folder.list()?.iter().filter_map(number).collect())
    }

    fn remove_below(&self, end: u64) -> Result<(), Error> {
        // The oldest first, so that a crash leaves no query that lacks its latest entries.
        let mut below = self.numbers()?.into_iter().filter(|&number| number < end);
        below.try_for_each(|number| self.folder.remove(&self.name(number)))
    }

    fn read(&self, last: u64) -> Result<Vec<Saved>> {
        let mut fold = Fold::default();
        for number in self.numbers()?.into_iter().filter(|&number| number <= last) {
            tape::read(&self.folder.path().join(self.name(number)), |entry| fold.take(entry))?;
        }
        fold.finish(&self.options)
    }

    /// Replaces the tapes up to `last` with one that holds only what is still needed.
    fn fold(&self, last: u64) -> Result<u64> {
        let (draft, sync) = (format!("{}.new", self.word()), self.kind == Kind::Detached);
        let write = || {
            let (mut tape, mut group) =
                (Tape::create(self.folder.path().join(&draft))?, Fold::reset());
            for query in self.read(last)? {
                query.write(|parts| group.add(parts));
                if group.bytes() > GROUP_BYTES {
                    tape.append(&std::mem::take(&mut group), false)?;
                }
            }
            tape.append(&group, sync)?;
            let length = tape.length();
            tape.rename(&self.folder.path().join(self.name(last)))?;
            anyhow::Ok(length)
        };
        let length = write().inspect_err(|_| drop(self.folder.remove(&draft)))?;
        Ok(self.remove_below(last).map(|()| length)?)
    }
}
