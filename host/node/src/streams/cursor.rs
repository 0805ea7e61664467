//! One reader's place in a log that this node holds.

use super::OwnedStream;
use super::audience::{Audience, Listener};
use super::owned::Stored;
use super::ring::{Kept, is_small, join, part};
use super::since::Since;
use crate::node::Node;
use anyhow::{Result, anyhow, ensure};
use freshet_federation::StreamId;
use freshet_federation::frames::{Located, Start};
use freshet_federation::interest::Interest;
use freshet_model::{Batch, Segment};
use freshet_store::log::LogReader;
use std::sync::Arc;
use tokio::sync::watch;
use tokio::task::block_in_place;

const SAMPLE_ROWS: u64 = 1000;
const SAMPLE_BYTES: usize = 4 << 20;
/// How many records of the log are read at most for one segment.
const RECORDS_AT_ONCE: usize = 256;

/// The offset at which a query begins.
pub(crate) fn locate(node: &Node, stream: StreamId, start: Start) -> Result<Located> {
    let stream = super::log_of(node, stream)?;
    let (table, extent) = (&stream.table, stream.extent());
    let (name, oldest) = (&table.name, extent.offsets.start);
    let expired = || format!("the first {oldest} row(s) of `{name}` have expired");
    let (offset, warning) = match start {
        Start::Now => {
            let closed = || format!("`{name}` is closed, so no row will come; use --from start");
            (extent.offsets.end, extent.closed.then(closed))
        }
        Start::Offset(offset) => (offset, None),
        Start::Oldest | Start::Time(_) if oldest == 0 => (0, None),
        Start::Oldest => (oldest, Some(expired())),
        Start::Time(_) if extent.offsets.is_empty() => (oldest, Some(expired())),
        Start::Time(time) => {
            let columns = Vec::from_iter(0..table.columns.len());
            let unwanted = block_in_place(|| {
                let mut since = Since::new(&node.head()?.entity, table, &columns, time)?;
                since.rows_before(&stream.reader(&columns, oldest).read()?)
            })?;
            (oldest, (unwanted == 0).then(expired))
        }
    };
    ensure!(offset <= extent.offsets.end, "`{name}` has not reached offset {offset}");
    Ok(Located { offset, warning })
}

/// The latest rows of a stream that this node owns, if it has any. It reads the log, and may block.
pub(crate) fn sample(node: &Node, stream: StreamId) -> Option<Batch> {
    let stream = node.streams.owned(stream)?;
    let (offsets, mut rows) = (stream.extent().offsets, Batch::empty(&stream.table.columns));
    let from = offsets.start.max(offsets.end.saturating_sub(SAMPLE_ROWS));
    let mut log = stream.reader(&Vec::from_iter(0..rows.columns.len()), from);
    while log.next_offset() < offsets.end && rows.byte_size() < SAMPLE_BYTES {
        rows.append(&log.read().ok()?.segment.batch);
    }
    (rows.rows > 0).then_some(rows)
}

pub(super) struct Cursor {
    stream: Arc<OwnedStream>,
    stored: watch::Receiver<Stored>,
    interest: Arc<Interest>,
    listener: Listener,
    /// The interest's stored columns.
    columns: Vec<usize>,
    /// Those read from the log, which a search needs the event time among.
    read: Vec<usize>,
    offset: u64,
    /// Only while it is behind what is in memory.
    log: Option<LogReader>,
    /// Until the first row that is wanted has been found.
    since: Option<Since>,
}

impl Cursor {
    /// `audience` is the log's readers.
    pub fn open(
        node: &Node,
        stream: Arc<OwnedStream>,
        audience: &Arc<Audience>,
        interest: Arc<Interest>,
        (offset, since): (u64, Option<i64>),
    ) -> Result<Self> {
        let (table, columns) = (&stream.table, interest.columns());
        interest.check(table).map_err(|why| anyhow!(why))?;
        ensure!(offset <= stream.extent().offsets.end, "it has not reached offset {offset}");
        let mut read = columns.clone();
        read.extend(since.iter().flat_map(|_| table.event_time_columns()));
        read.sort_unstable();
        read.dedup();
        let search = |time| block_in_place(|| Since::new(&node.head()?.entity, table, &read, time));
        let (since, stored) = (since.map(search).transpose()?, stream.watch());
        let listener = audience.admit(interest.clone());
        Ok(Self { stream, stored, interest, listener, columns, read, offset, log: None, since })
    }

    /// The next segment and when it was stored, or `None` at the end of the stream. Dropping the
    /// future loses no rows.
    pub async fn next(&mut self) -> Result<Option<(Segment, i64)>> {
        let offset = self.offset;
        let has_news = |it: &Stored| offset < it.extent.offsets.end || it.extent.closed;
        let (end, recent) = {
            let stored = self.stored.wait_for(has_news).await?;
            (stored.extent.offsets.end, stored.recent.read(offset))
        };
        let next = match recent.filter(|_| self.since.is_none()) {
            Some(recent) => {
                self.log = None;
                recent.joined(|kept: &Kept| {
                    let all = Vec::from_iter(0..kept.segment.batch.columns.len());
                    self.listener.pick(kept, &all, &self.columns)
                })
            }
            None if offset < end => block_in_place(|| self.read_log(end))?,
            None => return Ok(None),
        };
        self.offset = next.0.offsets.end;
        Ok(Some(next))
    }

    /// A segment from below `end`.
    fn read_log(&mut self, end: u64) -> Result<(Segment, i64)> {
        let (mut segment, stored_at, mut is_short) = self.read_record()?;
        for _ in 1..RECORDS_AT_ONCE {
            if !(is_short && segment.offsets.end < end && is_small(&segment.batch)) {
                break;
            }
            let next;
            (next, _, is_short) = self.read_record()?;
            join(&mut segment, next);
        }
        Ok((segment, stored_at))
    }

    /// What is wanted of the next record, when it was stored, and whether it was small.
    fn read_record(&mut self) -> Result<(Segment, i64, bool)> {
        let log = self.log.get_or_insert_with(|| self.stream.reader(&self.read, self.offset));
        let entry = log.read()?;
        let batch = &entry.segment.batch;
        let is_filtered = self.since.is_some() || !self.interest.wants_every_row();
        let mut rows = is_filtered.then(|| self.interest.select(batch, &self.read));
        if let (Some(since), Some(rows)) = (&mut self.since, &mut rows) {
            let first = since.rows_before(&entry)?;
            (0..first).for_each(|row| rows.set(row, false));
            if first < batch.rows {
                // Wanted or not, this row is how the reader knows that the search is over.
                rows.set(first, true);
                self.since = None;
            }
        }
        let place = |column: &usize| self.read.partition_point(|other| other < column);
        let (places, rows) =
            (Vec::from_iter(self.columns.iter().map(place)), rows.map(|it| it.ones()));
        Ok((part(&entry.segment, &places, rows.as_deref()), entry.stored_at, is_small(batch)))
    }
}
