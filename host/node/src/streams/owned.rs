//! A stream that this entity owns: stamps what is published, and stores it.

use super::commit::{Append, Numbering, next_group};
use super::ring::Ring;
use crate::api::Appended;
use crate::{lock, now};
use anyhow::{Context, Result};
use freshet_entity::{Entity, Stamper};
use freshet_federation::StreamId;
use freshet_federation::queries::Measure;
use freshet_model::clock::SourceClock;
use freshet_model::{Batch, Segment, Table, Zone};
use freshet_store::log::{Extent, LogReader, PublisherId, Receipt, Retention, StreamLog};
use freshet_store::wire;
use std::collections::VecDeque;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, mpsc};
use tokio::sync::watch;

/// How much of the latest appends stays in memory, so that live readers need not touch the disk.
const RECENT_BYTES: u64 = 2 << 20;

pub(crate) struct OwnedStream {
    pub table: Table,
    folder: PathBuf,
    /// Shared with the stream as it was before columns were added, which older readers still hold.
    writer: Arc<Mutex<Writer>>,
    /// Each has a thread that waits for the writer.
    waiting: Mutex<VecDeque<Append>>,
    /// Readers follow it, each at its own pace, so none can delay a publisher.
    stored: watch::Sender<Stored>,
}

/// What is on disk.
pub(super) struct Stored {
    pub extent: Extent,
    pub recent: Ring,
}

pub(super) struct Writer {
    pub log: StreamLog,
    /// With the latest columns.
    pub table: Table,
    pub is_dropped: bool,
    /// In step with the log. Absent until the first append, and after one that failed.
    pub stamper: Option<Stamper>,
    /// Why the last append failed.
    pub trouble: Option<String>,
}

impl OwnedStream {
    pub fn open(folder: PathBuf, table: Table, retention: Retention) -> Result<Self> {
        let log = StreamLog::open(&folder, retention)?;
        if log.repaired_bytes() > 0 {
            let (name, bytes) = (&table.name, log.repaired_bytes());
            tracing::warn!("repaired the log of `{name}`: cut off {bytes} bytes of a torn append");
        }
        let extent = log.extent().clone();
        let stored = watch::Sender::new(Stored { recent: Ring::at(extent.offsets.end), extent });
        let writer =
            Writer { log, table: table.clone(), is_dropped: false, stamper: None, trouble: None };
        Ok(Self {
            table,
            folder,
            writer: Arc::new(Mutex::new(writer)),
            waiting: Mutex::default(),
            stored,
        })
    }

    pub fn extent(&self) -> Extent {
        self.stored.borrow().extent.clone()
    }

    pub(super) fn watch(&self) -> watch::Receiver<Stored> {
        self.stored.subscribe()
    }

    pub fn reader(&self, columns: &[usize], from: u64) -> LogReader {
        LogReader::new(&self.folder, &self.table.columns, columns, from)
    }

    /// Blocks until the rows are on disk. All of them are stored, or none.
    pub fn append(
        &self,
        entity: &Entity,
        batch: Batch,
        numbering: Option<Numbering>,
    ) -> Result<Appended> {
        let (reply, outcome) = mpsc::channel();
        lock(&self.waiting).push_back(Append { batch, numbering, reply });
        loop {
            let mut writer = lock(&self.writer);
            match outcome.try_recv() {
                Err(mpsc::TryRecvError::Empty) => {}
                answered => return answered?,
            }
            let group = next_group(&mut lock(&self.waiting));
            writer.commit(entity, group, |writer, segment| self.show(writer, segment));
            if let Ok(answer) = outcome.try_recv() {
                return answer;
            }
        }
    }

    /// The same for any number of rows, in as many writes as they take.
    pub fn append_all(
        &self,
        entity: &Entity,
        batch: Batch,
        mut numbering: Option<Numbering>,
    ) -> Result<Appended> {
        let (mut all, is_empty) = (Appended::default(), batch.rows == 0);
        for piece in if is_empty { vec![batch] } else { wire::pieces(batch) } {
            let rows = piece.rows as u64;
            let one = self.append(entity, piece, numbering)?;
            numbering =
                numbering.map(|(publisher, before)| (publisher, before.saturating_add(rows)));
            all = Appended {
                rows: all.rows + one.rows,
                future_rows: all.future_rows + one.future_rows,
                repeated_rows: all.repeated_rows + one.repeated_rows,
                key_rows: one.key_rows,
            };
        }
        Ok(all)
    }

    pub fn remind(&self, publisher: PublisherId, rows: u64) {
        lock(&self.writer).log.remind(Receipt { publisher, rows });
    }

    /// Where the source that fills it is to go on: the clock, and its own position.
    pub fn standing(&self) -> (SourceClock, Vec<u8>) {
        let writer = lock(&self.writer);
        (writer.clock(), writer.log.position().to_vec())
    }

    /// Blocks until a source's rows and its position after them are on disk.
    pub fn take_in(&self, segment: Option<Segment>, position: &[u8]) -> Result<()> {
        let mut writer = lock(&self.writer);
        let Some(segment) = segment else { return Ok(writer.log.keep_position(position)?) };
        writer.log.append_from(&segment, position, now())?;
        self.show(&writer, segment);
        Ok(())
    }

    fn show(&self, writer: &Writer, segment: Segment) {
        self.stored.send_modify(|stored| {
            stored.extent = writer.log.extent().clone();
            stored.recent.push(segment, now(), RECENT_BYTES);
        });
    }

    pub fn measure(&self) -> Measure {
        let Stored { extent: Extent { offsets, watermark, closed }, recent } =
            &*self.stored.borrow();
        let stored_at = offsets.end.checked_sub(1).and_then(|last| recent.arrival(last));
        Measure {
            next_offset: offsets.end,
            watermark: *watermark,
            closed: *closed,
            row_bytes: recent.row_bytes(),
            stored_at,
        }
    }

    /// Why its last append failed.
    pub fn trouble(&self) -> Option<String> {
        self.writer.try_lock().ok()?.trouble.clone()
    }

    /// Drops what has grown too old. It blocks.
    pub(super) fn expire(&self) -> Result<()> {
        let mut writer = lock(&self.writer);
        let expired = if writer.is_dropped { Ok(()) } else { writer.log.expire(now()) };
        let extent = writer.log.extent();
        self.stored
            .send_if_modified(|it| std::mem::replace(&mut it.extent, extent.clone()) != *extent);
        Ok(expired?)
    }

    /// Ends the stream. Closing it again changes nothing.
    pub fn close(&self) -> Result<()> {
        let mut writer = lock(&self.writer);
        writer.log.close()?;
        self.stored.send_modify(|stored| stored.extent = writer.log.extent().clone());
        Ok(())
    }
}

impl Writer {
    /// At the end of the log.
    fn clock(&self) -> SourceClock {
        let mut clock = SourceClock::new(self.table.event_time.as_ref().map_or(0, |it| it.delay));
        let extent = self.log.extent();
        (clock.next_offset, clock.watermark) = (extent.offsets.end, extent.watermark);
        clock
    }

    /// A stamper that goes on from a clock, or else from the end of the log.
    pub fn stamper_at(&self, entity: &Entity, clock: Option<SourceClock>) -> Result<Stamper> {
        let clock = clock.unwrap_or_else(|| self.clock());
        let columns = Vec::from_iter(0..self.table.columns.len());
        Ok(entity.stamper(&self.table, &columns, Some(clock), &Zone::default())?)
    }
}

impl super::Streams {
    /// Gives an owned stream a table that has more columns.
    pub fn widen(&self, id: StreamId, table: Table) {
        let Some(old) = self.owned(id) else { return };
        let mut writer = lock(&old.writer);
        (writer.table, writer.stamper) = (table.clone(), None);
        // The log's reader supplies the columns that older rows lack, and the ring does not.
        old.stored.send_modify(|stored| stored.recent = Ring::at(stored.extent.offsets.end));
        let (folder, stored) = (old.folder.clone(), old.stored.clone());
        let widened = OwnedStream {
            table,
            folder,
            writer: old.writer.clone(),
            waiting: Mutex::default(),
            stored,
        };
        lock(&self.owned).insert(id, Arc::new(widened));
    }

    /// Removes the log of a stream that has been dropped.
    pub fn discard(&self, id: StreamId) -> Result<()> {
        let Some(stream) = lock(&self.owned).remove(&id) else { return Ok(()) };
        lock(&stream.writer).is_dropped = true;
        let folder = stream.folder.display();
        std::fs::remove_dir_all(&stream.folder)
            .with_context(|| format!("{folder}: the stream is dropped, but its log is still there"))
    }
}
