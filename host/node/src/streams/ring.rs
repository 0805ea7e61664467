//! The latest segments of a stream, in memory.

use super::audience::Matches;
use freshet_model::{Batch, Segment};
use std::collections::VecDeque;
use std::sync::Arc;

/// A reader that is catching up gets small segments joined into ones of about this size.
const JOINED_ROWS: usize = 4096;
const JOINED_BYTES: usize = 256 << 10;
/// What a segment costs besides its values.
const SEGMENT_OVERHEAD: u64 = 1 << 10;

pub(super) struct Kept {
    pub segment: Segment,
    pub matches: Matches,
    arrived: i64,
    /// The bytes of all segments ever pushed before it.
    bytes_before: u64,
}

pub(super) struct Ring {
    kept: VecDeque<Arc<Kept>>,
    end: u64,
    bytes_pushed: u64,
}

/// Segments that follow each other, the first of which holds `from`.
pub(super) struct Stretch {
    from: u64,
    first: Arc<Kept>,
    rest: Vec<Arc<Kept>>,
}

impl Ring {
    pub fn at(offset: u64) -> Self {
        Self { kept: VecDeque::new(), end: offset, bytes_pushed: 0 }
    }

    pub fn end(&self) -> u64 {
        self.end
    }

    /// Adds the next segment, and drops the oldest down to `limit` bytes. The newest always stays.
    pub fn push(&mut self, segment: Segment, arrived: i64, limit: u64) {
        let bytes_before = self.bytes_pushed;
        self.bytes_pushed += weight(&segment.batch) as u64 + SEGMENT_OVERHEAD;
        self.end = segment.offsets.end;
        while self.kept.pop_front_if(|it| self.bytes_pushed - it.bytes_before > limit).is_some() {}
        let matches = Matches::default();
        self.kept.push_back(Arc::new(Kept { segment, matches, arrived, bytes_before }));
    }

    fn index_of(&self, offset: u64) -> Option<usize> {
        let index = self.kept.partition_point(|it| it.segment.offsets.end <= offset);
        self.kept.get(index)?.segment.offsets.contains(&offset).then_some(index)
    }

    /// How many bytes a reader at `offset` is behind; `None` if it cannot go on from here.
    pub fn lag(&self, offset: u64) -> Option<u64> {
        let kept = self.index_of(offset).map(|at| self.bytes_pushed - self.kept[at].bytes_before);
        kept.or((offset == self.end).then_some(0))
    }

    /// The size of a row in what it keeps, or 0.
    pub fn row_bytes(&self) -> u64 {
        let latest = self.kept.iter().rev().take(16).map(|it| &it.segment.batch);
        let (bytes, rows) =
            latest.fold((0, 0), |(bytes, rows), it| (bytes + it.byte_size(), rows + it.rows));
        bytes.checked_div(rows).unwrap_or(0) as u64
    }

    /// When the segment that holds an offset came.
    pub fn arrival(&self, offset: u64) -> Option<i64> {
        self.index_of(offset).map(|at| self.kept[at].arrived)
    }

    /// What comes next for a reader at `offset`. Copies no rows.
    pub fn read(&self, offset: u64) -> Option<Stretch> {
        let index = self.index_of(offset)?;
        let first = self.kept[index].clone();
        let (mut rows, mut bytes) = (first.segment.batch.rows, first.segment.batch.byte_size());
        let rest = self.kept.range(index + 1..).take_while(|next| {
            (rows, bytes) =
                (rows + next.segment.batch.rows, bytes + next.segment.batch.byte_size());
            rows <= JOINED_ROWS && bytes <= JOINED_BYTES
        });
        Some(Stretch { from: offset, rest: rest.cloned().collect(), first })
    }
}

impl Stretch {
    /// One segment of what `pick` keeps, from exactly the reader's offset, and when its first row
    /// reached this node.
    pub fn joined(self, pick: impl Fn(&Kept) -> Segment) -> (Segment, i64) {
        let (mut segment, mut arrived) =
            (from_offset(pick(&self.first), self.from), self.first.arrived);
        for next in &self.rest {
            if segment.batch.rows == 0 {
                arrived = next.arrived;
            }
            join(&mut segment, pick(next));
        }
        (segment, arrived)
    }
}

fn weight(batch: &Batch) -> usize {
    batch.byte_size() + batch.positions.as_ref().map_or(0, |positions| size_of_val(&positions[..]))
}

/// Whether it has a row for each offset.
fn is_whole(Segment { offsets, batch, .. }: &Segment) -> bool {
    batch.positions.is_none() && batch.rows as u64 == offsets.end - offsets.start
}

fn take_positions(Segment { offsets, batch, .. }: &mut Segment) -> Vec<u64> {
    batch.positions.take().unwrap_or_else(|| offsets.clone().take(batch.rows).collect())
}

pub(super) fn is_small(batch: &Batch) -> bool {
    batch.rows < JOINED_ROWS && batch.byte_size() < JOINED_BYTES
}

pub(super) fn join(segment: &mut Segment, mut next: Segment) {
    if !(is_whole(segment) && is_whole(&next)) {
        segment.batch.positions = Some(take_positions(segment));
        next.batch.positions = Some(take_positions(&mut next));
    }
    if segment.batch.rows == 0 {
        segment.batch = next.batch;
    } else if next.batch.rows > 0 {
        segment.batch.append(&next.batch);
    }
    segment.offsets.end = next.offsets.end;
    segment.watermark = segment.watermark.max(next.watermark);
}

/// The columns at some places of a segment, in all its rows or only in some, which ascend.
pub(super) fn part(segment: &Segment, places: &[usize], rows: Option<&[u32]>) -> Segment {
    let Segment { offsets, batch, watermark } = segment;
    let columns = places.iter().map(|&place| &batch.columns[place]);
    let batch = match rows.filter(|rows| rows.len() < batch.rows) {
        None => Batch { columns: columns.cloned().collect(), ..batch.clone() },
        Some(rows) => {
            let position = |&row: &u32| match &batch.positions {
                Some(positions) => positions[row as usize],
                None => offsets.start + u64::from(row),
            };
            let has_late = rows.iter().any(|&row| batch.late_at(row as usize).is_some());
            let met = batch.met.as_ref().filter(|_| has_late);
            Batch {
                positions: Some(rows.iter().map(position).collect()),
                met: met.map(|met| rows.iter().map(|&row| met[row as usize]).collect()),
                ..Batch::new(rows.len(), columns.map(|column| column.take(rows)).collect())
            }
        }
    };
    Segment { offsets: offsets.clone(), batch, watermark: *watermark }
}

/// The part of a segment from one of its offsets on.
pub(super) fn from_offset(mut segment: Segment, offset: u64) -> Segment {
    let passed = match &segment.batch.positions {
        Some(positions) => positions.partition_point(|&at| at < offset),
        None => ((offset - segment.offsets.start) as usize).min(segment.batch.rows),
    };
    if passed > 0 {
        segment.batch = segment.batch.slice(passed..segment.batch.rows);
    }
    segment.offsets.start = offset;
    segment
}

/// A segment for a reader that has come to an offset, and wants no row between there and it.
pub(super) fn starting_at(mut segment: Segment, offset: u64) -> Segment {
    if offset >= segment.offsets.start {
        return from_offset(segment, offset);
    }
    segment.batch.positions = Some(take_positions(&mut segment));
    segment.offsets.start = offset;
    segment
}

#[cfg(test)]
pub(super) mod tests {
    use super::*;
    use freshet_model::Values;
    use std::ops::Range;

    /// Its columns hold each row's offset, and that negated.
    pub fn segment(offsets: Range<u64>) -> Segment {
        let column = |sign| Values::Int(offsets.clone().map(|n| sign * n as i64).collect()).into();
        let batch = Batch::new(offsets.clone().count(), vec![column(1), column(-1)]);
        Segment { watermark: offsets.end as i64, offsets, batch }
    }

    #[test]
    fn a_reader_starts_inside_a_segment_and_gets_small_ones_joined() {
        let mut ring = Ring::at(10);
        [10..13, 13..15, 15..9000].into_iter().for_each(|it| ring.push(segment(it), 0, 1 << 20));
        let read =
            |at, places| ring.read(at).unwrap().joined(|it| part(&it.segment, places, None)).0;
        let joined = read(11, &[1]);
        assert_eq!((joined.offsets, joined.watermark), (11..15, 15));
        assert_eq!(joined.batch.columns[0].ints(), [-11, -12, -13, -14]);
        assert_eq!(read(15, &[0, 1]), segment(15..9000));
        assert!(ring.read(9).is_none() && ring.read(9000).is_none());
    }

    #[test]
    fn rows_keep_their_offsets_through_filters_and_joins() {
        let mut joined = part(&segment(0..3), &[0], Some(&[]));
        join(&mut joined, part(&segment(3..5), &[0], None));
        join(&mut joined, part(&segment(5..9), &[0], Some(&[1, 3])));
        join(&mut joined, part(&segment(9..12), &[0], Some(&[])));
        let rest = from_offset(part(&joined, &[0], Some(&[0, 1, 3])), 4);
        assert_eq!((rest.offsets, rest.watermark), (4..12, 12));
        assert_eq!(rest.batch.columns[0].ints(), [4, 8]);
        assert_eq!(rest.batch.positions, Some(vec![4, 8]));
    }

    #[test]
    fn the_oldest_go_at_the_limit_but_never_the_newest() {
        let mut ring = Ring::at(0);
        (0..10).for_each(|n| ring.push(segment(n..n + 1), 0, 4 * SEGMENT_OVERHEAD));
        assert_eq!([6, 7, 10, 11].map(|at| ring.lag(at).is_some()), [false, true, true, false]);
        ring.push(segment(10..5000), 0, 4 * SEGMENT_OVERHEAD);
        assert_eq!([9, 10].map(|at| ring.lag(at).is_some()), [false, true]);
    }
}
