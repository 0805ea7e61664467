//! At a stream's owner, finds where a replay must begin to get every row from some event time on.
//!
//! The watermarks in the log will not do, since a row from the future does not move them.

use crate::lock;
use crate::node::Node;
use crate::streams::OwnedStream;
use anyhow::{Result, ensure};
use freshet_entity::{Entity, Stamper};
use freshet_federation::StreamId;
use freshet_federation::frames::Located;
use freshet_model::clock::SourceClock;
use freshet_model::{NO_WATERMARK, Zone};
use std::collections::{HashMap, VecDeque};
use std::ops::Range;
use std::sync::{Arc, Mutex};
use tokio::task::block_in_place;

/// Appends are taken together until they have this many rows.
const BLOCK_ROWS: u64 = 256;

#[derive(Default)]
pub(crate) struct TimeIndexes {
    /// Built on demand and kept, so that a log is read once however many queries move.
    built: Mutex<HashMap<StreamId, Arc<Mutex<Option<TimeIndex>>>>>,
    /// Offsets that include each row from the future, which no index can tell once it has expired.
    future: Mutex<HashMap<StreamId, Range<u64>>>,
}

impl TimeIndexes {
    /// Rows from the future have been stored among these offsets.
    pub fn note_future(&self, stream: StreamId, offsets: Range<u64>) {
        let mut all = lock(&self.future);
        let known = all.entry(stream).or_insert(offsets.clone());
        *known = known.start.min(offsets.start)..known.end.max(offsets.end);
    }

    fn may_have_future(&self, stream: StreamId, offsets: Range<u64>) -> bool {
        lock(&self.future)
            .get(&stream)
            .is_some_and(|it| it.start < offsets.end && offsets.start < it.end)
    }
}

struct TimeIndex {
    /// It has no delay, so its watermark is the highest event time that it has seen.
    stamper: Stamper,
    blocks: VecDeque<Block>,
}

struct Block {
    offsets: Range<u64>,
    /// None of its rows is later.
    latest: i64,
}

/// An offset from `from` on, before which no row from there on has an event time of `time` or later.
pub(super) fn locate(node: &Node, id: StreamId, from: u64, time: i64) -> Result<Located> {
    let (head, stream) = (node.head()?, crate::streams::log_of(node, id)?);
    let (kept, table) = (stream.extent().offsets, &stream.table);
    let event_time = table.event_time.as_ref().filter(|_| time > i64::MIN);
    let expired_are_earlier = |delay: i64| -> Result<bool> {
        if kept.is_empty() {
            return Ok(false);
        }
        let first = block_in_place(|| stream.reader(&[], kept.start).read())?.segment;
        let is_earlier =
            first.watermark != NO_WATERMARK && first.watermark.saturating_add(delay) < time;
        Ok(is_earlier && !head.hosted.times.may_have_future(id, from..kept.start))
    };
    ensure!(
        from >= kept.start || event_time.map_or(Ok(false), |it| expired_are_earlier(it.delay))?,
        "the query would have to read rows of `{}` again that have expired, below offset {}\n  \
         fix: cancel it and ask again; a higher `log.retention` keeps queries movable for longer",
        table.name,
        kept.start
    );
    if event_time.is_none() {
        return Ok(Located { offset: from, warning: None });
    }
    let index = {
        let mut all = lock(&head.hosted.times.built);
        all.retain(|&id, _| node.streams.owned(id).is_some());
        all.entry(id).or_default().clone()
    };
    let offset = block_in_place(|| {
        let mut slot = lock(&index);
        // After an error it is out of step with the log, and stays out of its slot.
        let mut index = slot.take().map_or_else(|| TimeIndex::new(&head.entity, &stream), Ok)?;
        let offset = index.search(&stream, from, time)?;
        *slot = Some(index);
        anyhow::Ok(offset)
    })?;
    Ok(Located { offset, warning: None })
}

impl TimeIndex {
    fn new(entity: &Entity, stream: &OwnedStream) -> Result<Self> {
        let (table, clock) = (&stream.table, Some(SourceClock::new(0)));
        let stamper =
            entity.stamper(table, &table.event_time_columns(), clock, &Zone::default())?;
        Ok(Self { stamper, blocks: VecDeque::new() })
    }

    fn search(&mut self, stream: &OwnedStream, from: u64, time: i64) -> Result<u64> {
        let kept = stream.extent().offsets;
        let from = from.max(kept.start);
        while self.blocks.pop_front_if(|block| block.offsets.end <= kept.start).is_some() {}
        let is_needed = |block: &&Block| block.offsets.end > from && block.latest >= time;
        let mut found = self.blocks.iter().find(is_needed).map(|block| block.offsets.start);
        let indexed = self.blocks.back().map_or(kept.start, |block| block.offsets.end);
        let mut log = stream.reader(&stream.table.event_time_columns(), indexed);
        while found.is_none() && log.next_offset() < kept.end {
            let (segment, future_rows) = (log.read()?.segment, self.stamper.clock().future_rows);
            let highest = self.stamper.stamp(segment.batch)?.watermark;
            let has_future = self.stamper.clock().future_rows > future_rows;
            let latest = if has_future { i64::MAX } else { highest };
            let mut block = Block { offsets: segment.offsets, latest };
            let is_short = |last: &mut Block| last.offsets.end - last.offsets.start < BLOCK_ROWS;
            if let Some(last) = self.blocks.pop_back_if(is_short) {
                (block.offsets.start, block.latest) = (last.offsets.start, latest.max(last.latest));
            }
            found = is_needed(&&block).then_some(block.offsets.start);
            self.blocks.push_back(block);
        }
        Ok(found.unwrap_or(kept.end).max(from))
    }
}
