//! Follows the files of a path as they grow, appear, and are renamed or truncated.
//!
//! A file is known by its inode and its first bytes, so that it is found again under another name,
//! and one that has been written over is not taken for it.

use crate::source::{Intake, MAX_MESSAGE_BYTES};
use crate::worker::Fatal;
use anyhow::{Context, Result, ensure};
use freshet_formats::{BadText, Input, MessageDecoder};
use serde::{Deserialize, Serialize};
use std::collections::{HashMap, HashSet};
use std::fs::{self, File, Metadata};
use std::io::ErrorKind;
use std::os::unix::fs::{DirEntryExt, FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

const MAX_FILES: usize = 4096;
const FINGERPRINT_BYTES: u64 = 1024;
/// What the format and the header are found in.
const HEAD_BYTES: u64 = 64 << 10;
const CHUNK_BYTES: u64 = 1 << 20;
/// A file that cannot be read piece by piece is taken to be complete once it is unchanged for so long.
const TIME_TO_SETTLE: Duration = Duration::from_secs(2);
/// A program may go on writing to a file that has been renamed.
const TIME_TO_LET_GO: Duration = Duration::from_secs(5);

#[derive(Clone, Default, Serialize, Deserialize)]
struct Place {
    path: PathBuf,
    inode: u64,
    /// How many leading bytes, and their hash.
    fingerprint: (u64, u64),
    /// Bytes and lines that are done, or of a file that is read whole, its size once done and rows.
    bytes: u64,
    lines: u64,
}

#[derive(Default)]
struct Follower {
    places: Vec<Place>,
    /// By inode. `None` for a file that is read whole.
    decoders: HashMap<u64, Option<MessageDecoder>>,
    /// Since when each file that the path no longer names has not grown.
    departed: HashMap<u64, Instant>,
}

pub async fn follow(path: &str, interval: Duration, intake: &mut Intake<'_>) -> Result<()> {
    let mut follower =
        Follower { places: intake.place()?.unwrap_or_default(), ..Follower::default() };
    loop {
        let listed = match Input::open(path) {
            Ok(input) => input
                .paths()
                .filter_map(|it| Some((it.to_owned(), fs::metadata(it).ok()?)))
                .collect(),
            // A folder may be empty, and in a rotation there is for a moment no file.
            Err(_)
                if !follower.places.is_empty()
                    || Path::new(path).read_dir().is_ok_and(|mut it| it.next().is_none()) =>
            {
                Vec::new()
            }
            Err(why) => return Err(why.into()),
        };
        intake.monitor.running();
        let named = follower.take_in(listed)?;
        let mut index = 0;
        while index < follower.places.len() {
            let is_named = named.contains(&follower.places[index].inode);
            let shown = follower.places[index].path.display().to_string();
            if follower
                .read(index, is_named, intake)
                .await
                .map_err(|why| if why.is::<Fatal>() { why } else { why.context(shown) })?
            {
                index += 1;
            } else {
                let inode = follower.places.remove(index).inode;
                drop((follower.decoders.remove(&inode), follower.departed.remove(&inode)));
            }
        }
        tokio::time::sleep(interval).await;
    }
}

fn bytes_at(file: &File, offset: u64, length: u64) -> Result<Vec<u8>> {
    let mut bytes = vec![0; length as usize];
    file.read_exact_at(&mut bytes, offset)?;
    Ok(bytes)
}

fn fingerprint(file: &File, length: u64) -> Result<(u64, u64)> {
    let hash = blake3::hash(&bytes_at(file, 0, length)?);
    Ok((length, u64::from_le_bytes(*hash.as_bytes().first_chunk().context("a hash is longer")?)))
}

/// The file, under its name or another in the same folder.
fn find(place: &Place) -> Result<Option<(File, Metadata)>> {
    let folder = place.path.parent().filter(|it| *it != Path::new("")).unwrap_or(Path::new("."));
    let siblings = std::iter::once_with(|| folder.read_dir()).flatten().flatten().flatten();
    let renamed = siblings.filter(|entry| entry.ino() == place.inode).map(|entry| entry.path());
    for path in std::iter::once(place.path.clone()).chain(renamed) {
        let file = match File::open(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => continue,
            file => file?,
        };
        let metadata = file.metadata()?;
        if metadata.ino() == place.inode {
            return Ok(Some((file, metadata)));
        }
    }
    Ok(None)
}

impl Follower {
    /// Adds the new files, oldest first, and gives the inodes of all.
    fn take_in(&mut self, mut listed: Vec<(PathBuf, Metadata)>) -> Result<HashSet<u64>> {
        ensure!(
            listed.len() <= MAX_FILES,
            "the path has more than {MAX_FILES} files\n  fix: move away those that were read"
        );
        listed.sort_by_key(|(_, metadata)| metadata.modified().ok());
        let named = listed.iter().map(|(_, metadata)| metadata.ino()).collect();
        let mut known = HashMap::<_, _>::from_iter(
            self.places.iter().enumerate().map(|(at, it)| (it.inode, at)),
        );
        for (path, metadata) in listed {
            let at = *known.entry(metadata.ino()).or_insert_with(|| {
                self.places.push(Place { inode: metadata.ino(), ..Place::default() });
                self.places.len() - 1
            });
            self.places[at].path = path;
        }
        Ok(named)
    }

    /// Stores what is new in a file, and says whether it is still to be followed.
    async fn read(
        &mut self,
        index: usize,
        is_named: bool,
        intake: &mut Intake<'_>,
    ) -> Result<bool> {
        let place = &mut self.places[index];
        let Some((file, metadata)) = find(place)? else { return Ok(false) };
        let (size, inode) = (metadata.len(), place.inode);
        let is_same = size >= place.bytes.max(place.fingerprint.0)
            && (place.fingerprint.0 == 0
                || fingerprint(&file, place.fingerprint.0)? == place.fingerprint);
        if !is_same && !is_named {
            return Ok(false);
        } else if !is_same {
            (place.bytes, place.lines) = (0, 0);
            self.decoders.remove(&inode);
        }
        place.fingerprint = fingerprint(&file, size.min(FINGERPRINT_BYTES))?;
        let is_last = !is_named
            && self.departed.entry(inode).or_insert_with(Instant::now).elapsed() > TIME_TO_LET_GO;
        if size == place.bytes {
            return Ok(!is_last);
        }
        let is_settled = metadata.modified()?.elapsed().is_ok_and(|age| age > TIME_TO_SETTLE);
        if !self.decoders.contains_key(&inode) {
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
            self.decoders.insert(inode, decoder);
        }
        if self.decoders[&inode].is_some() {
            let before = place.bytes;
            self.read_text(index, (&file, size), is_last, intake).await?;
            if self.places[index].bytes > before && !is_last {
                self.departed.remove(&inode);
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
        let mut most = CHUNK_BYTES;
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
            intake.store(decoder.finish(), &self.places).and(outcome)?;
            if is_all {
                return Ok(());
            }
            ensure!(used > 0 || most < MAX_MESSAGE_BYTES as u64, Fatal(too_long));
            most = if used > 0 { CHUNK_BYTES } else { 2 * most };
            tokio::task::yield_now().await;
        }
    }

    async fn read_whole(&mut self, index: usize, size: u64, intake: &mut Intake<'_>) -> Result<()> {
        let Place { path, lines: done, .. } = self.places[index].clone();
        let places = &mut self.places;
        super::read_whole(
            Input::open(&path.to_string_lossy())?,
            done,
            intake,
            |intake, batch, rows| {
                places[index].lines = rows;
                intake.store(batch, places)
            },
        )
        .await?;
        self.places[index].bytes = size;
        intake.commit(&self.places)
    }
}

fn count_lines(text: &[u8]) -> u64 {
    memchr::memchr_iter(b'\n', text).count() as u64
}
