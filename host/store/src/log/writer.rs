//! Appends to a log, keeps it within its retention, and repairs it after a crash.

use super::publishers::Publishers;
use super::record::{self, LOG_FILE, Record, file_path};
use super::{Extent, PublisherId, Receipt, Retention};
use crate::error::At;
use crate::folder::{Preamble, sync_folder};
use crate::wire::Head;
use crate::{Error, Folder, frame};
use freshet_model::{NO_WATERMARK, Segment};
use serde::{Deserialize, Serialize};
use std::collections::VecDeque;
use std::fs::{self, File};
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::Path;

/// A file is full at this size, or at an eighth of the retention if that is less.
const MAX_FILE_BYTES: u64 = 16 << 20;
/// An empty file of this name says that the stream has ended.
pub(super) const CLOSED: &str = "closed";
pub(super) const SUMMARY: &str = "summary";
/// A source's position, and the offset that came next. Records from there on have later ones.
pub(super) const POSITION: &str = "position";

#[derive(Clone, Copy)]
struct LogFile {
    first_offset: u64,
    bytes: u64,
    /// When its first and last records were stored. An older file has only the second.
    begun_at: i64,
    written_at: i64,
}

/// What the files before the newest come to, so that they need not be read, and may expire.
#[derive(Serialize, Deserialize)]
struct Summary {
    end: u64,
    watermark: i64,
    receipts: Vec<Receipt>,
}

pub struct StreamLog {
    folder: Folder,
    retention: Retention,
    /// Oldest first. Each holds at least one record.
    files: VecDeque<LogFile>,
    /// Whether the newest file is of an earlier version, and so takes no more.
    is_dated: bool,
    extent: Extent,
    publishers: Publishers,
    position: Vec<u8>,
    repaired_bytes: u64,
}

impl StreamLog {
    /// Opens the log in a folder, or starts one there.
    pub fn open(path: &Path, retention: Retention) -> Result<Self, Error> {
        let folder = Folder::at(path);
        folder.create_durably()?;
        let mut files = VecDeque::new();
        for first_offset in record::list_files(path)? {
            let file = file_path(path, first_offset);
            let file = fs::metadata(&file).at(&file)?;
            let at = file.mtime().saturating_mul(1_000_000);
            files.push_back(LogFile {
                first_offset,
                bytes: file.len(),
                begun_at: at,
                written_at: at,
            });
        }
        let nothing = Summary { end: 0, watermark: NO_WATERMARK, receipts: Vec::new() };
        let Summary { end, watermark, receipts } = folder.load(SUMMARY)?.unwrap_or(nothing);
        let extent =
            Extent { offsets: end..end, watermark, closed: folder.read(CLOSED)?.is_some() };
        let mut publishers = Publishers::default();
        receipts.into_iter().for_each(|receipt| publishers.note(receipt));
        let (positioned, position) = folder.load(POSITION)?.unwrap_or_default();
        let mut log = Self {
            folder,
            retention,
            files,
            is_dated: false,
            extent,
            publishers,
            position,
            repaired_bytes: 0,
        };
        log.recover(positioned)?;
        Ok(log)
    }

    pub fn extent(&self) -> &Extent {
        &self.extent
    }

    /// How much of an unfinished append was cut off when the log was opened.
    pub fn repaired_bytes(&self) -> u64 {
        self.repaired_bytes
    }

    /// How many of a publisher's rows it has taken.
    pub fn rows_of(&self, publisher: &PublisherId) -> u64 {
        self.publishers.rows_of(publisher)
    }

    /// For a publisher that knows its rows to be stored, though the log may have forgotten it.
    pub fn remind(&mut self, receipt: Receipt) {
        self.publishers.note(receipt);
    }

    /// Where the connector that fills it is to go on, in its own terms. Empty at first.
    pub fn position(&self) -> &[u8] {
        &self.position
    }

    /// For a source that has come further with no rows to show for it.
    pub fn keep_position(&mut self, position: &[u8]) -> Result<(), Error> {
        self.folder.save(POSITION, &(self.extent.offsets.end, position))?;
        position.clone_into(&mut self.position);
        Ok(())
    }

    /// Adds the rows that come next, and the receipts for them, in one write. Returns once they are
    /// on disk. After an error the log is as it was.
    pub fn append(
        &mut self,
        segment: &Segment,
        receipts: &[Receipt],
        now: i64,
    ) -> Result<(), Error> {
        self.add(segment, receipts, &[], now)
    }

    /// The same for a source, whose position after the rows is in that one write.
    pub fn append_from(
        &mut self,
        segment: &Segment,
        position: &[u8],
        now: i64,
    ) -> Result<(), Error> {
        self.add(segment, &[], position, now)?;
        position.clone_into(&mut self.position);
        Ok(())
    }

    fn add(
        &mut self,
        segment: &Segment,
        receipts: &[Receipt],
        position: &[u8],
        now: i64,
    ) -> Result<(), Error> {
        assert!(!self.extent.closed && !segment.offsets.is_empty());
        assert_eq!(segment.offsets.start, self.extent.offsets.end);
        self.expire(now)?;
        let Retention { bytes, age } = self.retention;
        let has_room = |last: &LogFile| {
            let is_young = now.saturating_sub(last.begun_at) < age / 8;
            last.bytes < MAX_FILE_BYTES.min(bytes / 8) && is_young && !self.is_dated
        };
        let last = self.files.back().copied().filter(has_room);
        if last.is_none() && !self.files.is_empty() {
            self.summarise()?;
        }
        let first_offset = segment.offsets.start;
        let mut target =
            last.unwrap_or(LogFile { first_offset, bytes: 0, begun_at: now, written_at: now });
        let mut bytes = if last.is_some() { Vec::new() } else { LOG_FILE.bytes() };
        record::put(&mut bytes, segment, (receipts, position), now);
        if let Err(error) = self.write_after(target, &bytes) {
            // If this fails too, the next append overwrites the remains, or `open` repairs them.
            let _ = self.cut_back_to(target);
            return Err(error);
        }
        (target.bytes, target.written_at) = (target.bytes + bytes.len() as u64, now);
        self.files.pop_back_if(|file| file.first_offset == target.first_offset);
        self.files.push_back(target);
        self.is_dated = false;
        self.extent.offsets.end = segment.offsets.end;
        self.extent.watermark = segment.watermark;
        receipts.iter().for_each(|receipt| self.publishers.note(*receipt));
        Ok(())
    }

    /// Ends the stream for good.
    pub fn close(&mut self) -> Result<(), Error> {
        self.folder.write(CLOSED, &[])?;
        self.extent.closed = true;
        Ok(())
    }

    /// Drops the files that lie beyond the retention.
    pub fn expire(&mut self, now: i64) -> Result<(), Error> {
        let mut kept: u64 = self.files.iter().map(|file| file.bytes).sum();
        while let Some(&oldest) = self.files.front()
            && (kept - oldest.bytes >= self.retention.bytes
                || now.saturating_sub(oldest.written_at) > self.retention.age)
        {
            if self.files.len() == 1 {
                self.summarise()?;
            }
            self.cut_back_to(LogFile { bytes: 0, ..oldest })?;
            kept -= oldest.bytes;
            self.files.pop_front();
            let offsets = &mut self.extent.offsets;
            offsets.start = self.files.front().map_or(offsets.end, |file| file.first_offset);
        }
        Ok(())
    }

    fn summarise(&self) -> Result<(), Error> {
        let (end, watermark) = (self.extent.offsets.end, self.extent.watermark);
        if !self.position.is_empty() {
            self.folder.save(POSITION, &(end, &self.position))?;
        }
        self.folder.save(SUMMARY, &Summary { end, watermark, receipts: self.publishers.receipts() })
    }

    fn write_after(&self, end: LogFile, bytes: &[u8]) -> Result<(), Error> {
        let path = file_path(self.folder.path(), end.first_offset);
        let is_new = end.bytes == 0;
        let file =
            File::options().write(true).create(is_new).truncate(is_new).mode(0o600).open(&path);
        file.and_then(|file| file.write_all_at(bytes, end.bytes).and_then(|()| file.sync_data()))
            .at(&path)?;
        if is_new { sync_folder(self.folder.path()) } else { Ok(()) }
    }

    fn cut_back_to(&self, end: LogFile) -> Result<(), Error> {
        let path = file_path(self.folder.path(), end.first_offset);
        if end.bytes == 0 {
            return fs::remove_file(&path).at(&path);
        }
        let file = File::options().write(true).open(&path);
        file.and_then(|file| file.set_len(end.bytes).and_then(|()| file.sync_data())).at(&path)
    }

    /// Finds the last intact record, and cuts off whatever a crash left after it.
    fn recover(&mut self, positioned: u64) -> Result<(), Error> {
        let summarised = self.extent.offsets.end;
        while let Some(found) = self.files.pop_back() {
            let path = file_path(self.folder.path(), found.first_offset);
            let bytes = fs::read(&path).at(&path)?;
            let frames = frame::scan(&bytes, &LOG_FILE, &path)?;
            let mut intact = LogFile { bytes: frame::end_of(&frames), ..found };
            self.extent.offsets.end = found.first_offset;
            for (index, &(at, body)) in frames.iter().enumerate() {
                let damaged = || Error::damaged(&path, at, "a record is malformed");
                let record = Record::of(body, Preamble::version_of(&bytes)).ok_or_else(damaged)?;
                let head = Head::of(record.segment).map_err(|_| damaged())?;
                if head.offsets.start != self.extent.offsets.end || head.offsets.is_empty() {
                    return Err(damaged());
                }
                (self.extent.offsets.end, self.extent.watermark) =
                    (head.offsets.end, head.watermark);
                record.receipts().for_each(|receipt| self.publishers.note(receipt));
                if head.offsets.start >= positioned {
                    record.position.clone_into(&mut self.position);
                }
                intact.begun_at = if index == 0 { record.stored_at } else { intact.begun_at };
            }
            if self.extent.offsets.end < summarised {
                let problem =
                    format!("rows up to offset {summarised} were stored, and are missing");
                return Err(Error::damaged(&path, intact.bytes, problem));
            }
            if intact.bytes < found.bytes || frames.is_empty() {
                self.cut_back_to(intact)?;
                self.repaired_bytes += found.bytes - intact.bytes;
            }
            if !frames.is_empty() {
                self.is_dated = Preamble::version_of(&bytes) < LOG_FILE.version;
                self.files.push_back(intact);
                break;
            }
        }
        let offsets = &mut self.extent.offsets;
        offsets.start = self.files.front().map_or(offsets.end, |file| file.first_offset);
        Ok(())
    }
}
