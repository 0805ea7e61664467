//! Follows the files of a path as they grow, appear, and are renamed or truncated.

use super::place::{Place, bytes_at};
use crate::source::{Intake, MAX_MESSAGE_BYTES};
use crate::worker::Fatal;
use anyhow::{Context, Result, ensure};
use freshet_formats::{BadText, Input, MessageDecoder};
use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};
use std::fs::{File, Metadata};
use std::os::unix::fs::{DirEntryExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

const MAX_FILES: usize = 4096;

/// What the format and the header are found in.
const HEAD_BYTES: u64 = 64 << 10;
/// Of a table with one column. With more it is less, so that even rows of NULLs fit one write.
const CHUNK_BYTES: u64 = 512 << 10;
/// A file that cannot be read piece by piece is taken to be complete once it is unchanged for so long.
const TIME_TO_SETTLE: Duration = Duration::from_secs(2);
/// A program may go on writing to a file that has been renamed.
const TIME_TO_LET_GO: Duration = Duration::from_secs(5);

/// A file that comes back within so long is not read again.
const TIME_TO_FORGET: Duration = Duration::from_secs(600);

#[derive(Default)]
struct Follower {
    places: Vec<Place>,
    /// By inode. `None` for a file that is read whole.
    decoders: HashMap<u64, Option<MessageDecoder>>,
    /// Since when each file that the path no longer names has not grown.
    departed: HashMap<u64, Instant>,
    /// The inode and size of the latest file that was said to end within a row.
    unfinished: Option<(u64, u64)>,
    /// In one pass over the files, each that has new rows is a partition, so that none makes another late.
    partitions: HashMap<u64, usize>,
    /// The partitions whose last rows of this pass are yet to be stored.
    spent: Vec<usize>,
}

pub async fn follow(path: &str, interval: Duration, intake: &mut Intake<'_>) -> Result<()> {
    let mut follower =
        Follower { places: intake.place()?.unwrap_or_default(), ..Follower::default() };
    for pass in 0_u64.. {
        let listed = Input::files_of(path)?;
        let is_there =
            !listed.is_empty() || Path::new(path).exists() || path.contains(['*', '?', '[']);
        // In a rotation there is for a moment no file.
        ensure!(
            is_there || !follower.places.is_empty(),
            "{path}: no file was found\n  fix: check the path"
        );
        intake.monitor.running();
        let named = follower.take_in(listed, intake)?;
        if pass == 0 {
            follower.tell_of_gaps(&named, intake);
        }
        let outcome = follower.read_all(&named, intake).await;
        outcome.and(follower.commit(intake))?;
        if follower.partitions.len() > 1 {
            // Now that all are spent, the watermark goes on to the furthest.
            follower.commit(intake)?;
        }
        tokio::time::sleep(interval).await;
    }
    Ok(())
}

impl Follower {
    fn commit(&mut self, intake: &mut Intake<'_>) -> Result<()> {
        intake.commit(&self.places)?;
        self.spent.drain(..).for_each(|it| intake.partitions.set_idle(it, true));
        Ok(())
    }

    fn partition(&mut self, inode: u64, intake: &mut Intake<'_>) -> usize {
        *self.partitions.entry(inode).or_insert_with(|| intake.partitions.add(String::new()))
    }

    /// A file that was made and renamed while nothing followed the path has never had its name here.
    fn tell_of_gaps(&self, named: &HashSet<u64>, intake: &Intake<'_>) {
        let renamed = self.places.iter().filter(|it| !named.contains(&it.inode));
        let is_new = |inode| self.places.iter().all(|it| it.inode != inode);
        for missed in renamed.flat_map(Place::successors).filter(|it| is_new(it.ino())) {
            let fix = "if its rows are new, follow a pattern that has it, such as `log*`";
            let path = missed.path();
            intake.note_lapses(
                0,
                format!(
                    "{} came while the path was not followed, and is not read\n  fix: {fix}",
                    path.display()
                ),
            );
        }
    }

    async fn read_all(&mut self, named: &HashSet<u64>, intake: &mut Intake<'_>) -> Result<()> {
        let mut index = 0;
        while let Some(Place { path, inode, .. }) = self.places.get(index).cloned() {
            let outcome = self.read(index, named.contains(&inode), intake).await;
            let in_place = |why: anyhow::Error| {
                if why.is::<Fatal>() { why } else { why.context(path.display().to_string()) }
            };
            if outcome.map_err(in_place)? {
                index += 1;
            } else {
                self.places.remove(index);
                drop((self.decoders.remove(&inode), self.departed.remove(&inode)));
            }
            self.spent.extend(self.partitions.get(&inode));
        }
        Ok(())
    }
    /// Adds the new files, oldest first, and gives the inodes of all.
    fn take_in(
        &mut self,
        mut listed: Vec<(PathBuf, Metadata)>,
        intake: &mut Intake<'_>,
    ) -> Result<HashSet<u64>> {
        ensure!(
            listed.len() <= MAX_FILES,
            "the path has more than {MAX_FILES} files\n  fix: move away those that were read"
        );
        listed.sort_by_key(|(_, metadata)| metadata.modified().ok());
        let named = listed.iter().map(|(_, metadata)| metadata.ino()).collect();
        let mut known = HashMap::<_, _>::from_iter(
            self.places.iter().enumerate().map(|(at, it)| (it.inode, at)),
        );
        (self.partitions, intake.partitions) = Default::default();
        for (path, metadata) in listed {
            let at = *known.entry(metadata.ino()).or_insert_with(|| {
                self.places.push(Place::new(metadata.ino()));
                self.places.len() - 1
            });
            self.places[at].path = path;
            self.departed.remove(&metadata.ino());
            if self.places[at].bytes != metadata.len() {
                self.partition(metadata.ino(), intake);
            }
        }
        Ok(named)
    }

    /// Takes what is new in a file, and says whether it is still to be followed.
    async fn read(
        &mut self,
        index: usize,
        is_named: bool,
        intake: &mut Intake<'_>,
    ) -> Result<bool> {
        let may_remember = self.places.len() < 2 * MAX_FILES;
        let (inode, place) = (self.places[index].inode, &mut self.places[index]);
        let Some((file, metadata)) = place.find()? else {
            let since = self.departed.entry(inode).or_insert_with(Instant::now);
            return Ok(may_remember && since.elapsed() < TIME_TO_FORGET);
        };
        let (size, is_same) = (metadata.len(), place.is_in(&file, &metadata)?);
        if !is_same && !is_named {
            return Ok(false);
        } else if !is_same {
            place.start_over();
            self.decoders.remove(&inode);
        }
        place.recognise(&file, &metadata)?;
        let is_last = !is_named
            && self.departed.entry(inode).or_insert_with(Instant::now).elapsed() > TIME_TO_LET_GO;
        if size == place.bytes {
            return Ok(!is_last);
        }
        let is_settled = metadata.modified()?.elapsed().is_ok_and(|age| age > TIME_TO_SETTLE);
        if let Entry::Vacant(unopened) = self.decoders.entry(inode) {
            let head = bytes_at(&file, 0, size.min(HEAD_BYTES))?;
            let whole_lines = memchr::memrchr(b'\n', &head).map(|end| &head[..=end]);
            let Some(head) = whole_lines.or((is_settled || is_last).then_some(&head)) else {
                return Ok(true);
            };
            let opened = MessageDecoder::of_file(
                &place.path.to_string_lossy(),
                head,
                &intake.table,
                &intake.endpoint.zone,
            );
            let (decoder, start) = opened.map_err(Fatal)?.unzip();
            if let Some(start) = start.filter(|_| place.bytes == 0) {
                (place.bytes, place.lines) = (start as u64, count_lines(&head[..start]));
            }
            unopened.insert(decoder);
        }
        if self.decoders[&inode].is_some() {
            let before = place.bytes;
            self.read_text(index, (&file, size), is_last, intake).await?;
            if self.places[index].bytes > before && !is_last {
                self.departed.remove(&inode);
            }
            let Place { path, bytes, lines, .. } = &self.places[index];
            if is_settled
                && *bytes < size
                && self.unfinished.replace((inode, size)) != Some((inode, size))
            {
                let place = format!("{}:{}", path.display(), lines + 1);
                intake.note_lapses(0, format!("{place}: this row has no end yet, so it waits\n  fix: end it with a line break"));
            }
        } else if is_settled && is_named {
            self.read_whole(index, size, intake).await?;
        }
        Ok(!is_last)
    }

    async fn read_text(
        &mut self,
        index: usize,
        (file, size): (&File, u64),
        is_last: bool,
        intake: &mut Intake<'_>,
    ) -> Result<()> {
        let usual = (CHUNK_BYTES / intake.table.columns.len() as u64).max(1024);
        let (mut most, partition) = (usual, self.partition(self.places[index].inode, intake));
        loop {
            let place = &mut self.places[index];
            let decoder = self
                .decoders
                .get_mut(&place.inode)
                .and_then(Option::as_mut)
                .context("it is not text")?;
            let text = bytes_at(file, place.bytes, most.min(size - place.bytes))?;
            let (is_all, mut used, mut outcome) =
                (place.bytes + text.len() as u64 == size, 0, Ok(()));
            loop {
                let rest = &text[used..];
                let (good, bad) = decoder.push_text(rest, is_last && is_all);
                (used, place.lines) = (used + good, place.lines + count_lines(&rest[..good]));
                let Some(BadText { line, problem }) = bad else { break };
                let at = format!("{}:{}", place.path.display(), place.lines + 1);
                outcome = intake.reject(at, problem, rest[line.clone()].trim_ascii_end());
                if outcome.is_err() {
                    break;
                }
                (used, place.lines) = (used + line.len(), place.lines + count_lines(&rest[line]));
            }
            place.bytes += used as u64;
            let too_long = format!(
                "{}:{}: a row is above {} MiB\n  fix: look for a quote or bracket left open",
                place.path.display(),
                place.lines + 1,
                MAX_MESSAGE_BYTES >> 20
            );
            decoder
                .take_lapses()
                .into_iter()
                .for_each(|(count, example)| intake.note_lapses(count, example));
            let is_due = intake.rows(decoder.finish(), partition);
            outcome?;
            if is_due {
                self.commit(intake)?;
                tokio::task::yield_now().await;
            }
            if is_all {
                return Ok(());
            }
            ensure!(used > 0 || most < MAX_MESSAGE_BYTES as u64, Fatal(too_long));
            most = if used > 0 { usual } else { 2 * most };
        }
    }

    async fn read_whole(&mut self, index: usize, size: u64, intake: &mut Intake<'_>) -> Result<()> {
        let Place { path, inode, lines: done, .. } = self.places[index].clone();
        let (input, partition) =
            (Input::open(&path.to_string_lossy())?, self.partition(inode, intake));
        let take = |intake: &mut Intake<'_>, batch, rows| {
            self.places[index].lines = rows;
            if intake.rows(batch, partition) { self.commit(intake) } else { Ok(()) }
        };
        super::read_whole(input, done, intake, take).await?;
        self.places[index].bytes = size;
        Ok(())
    }
}

fn count_lines(text: &[u8]) -> u64 {
    memchr::memchr_iter(b'\n', text).count() as u64
}
