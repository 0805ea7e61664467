//! The watermark of a source with partitions: the least over those that are not idle.

use freshet_model::calendar::DAY;
use freshet_model::clock::SourceClock;
use freshet_model::{Batch, NO_WATERMARK, Segment};
use std::collections::BTreeMap;

#[derive(Default)]
pub struct Partitions {
    all: Vec<Partition>,
    /// The highest times from before a restart, of those that have yet to be added again.
    earlier: BTreeMap<String, i64>,
}

struct Partition {
    name: String,
    highest: i64,
    is_idle: bool,
}

impl Partitions {
    pub(super) fn resume(earlier: BTreeMap<String, i64>) -> Self {
        Self { all: Vec::new(), earlier }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    /// Gives its number. From now on it holds the watermark back. With no name, its time is not stored.
    pub fn add(&mut self, name: String) -> usize {
        let highest = self.earlier.remove(&name).unwrap_or(NO_WATERMARK);
        self.all.push(Partition { name, highest, is_idle: false });
        self.all.len() - 1
    }

    pub fn set_idle(&mut self, number: usize, is_idle: bool) {
        self.all[number].is_idle = is_idle;
    }

    /// The one that is furthest behind, if another is ahead of it.
    pub fn laggard(&self) -> Option<(usize, &str)> {
        let active = self.all.iter().enumerate().filter(|(_, it)| !it.is_idle);
        let (number, last) = active.min_by_key(|(_, it)| it.highest)?;
        self.all.iter().any(|it| it.highest > last.highest).then_some((number, &last.name))
    }

    pub(super) fn times(&self) -> BTreeMap<String, i64> {
        let seen = self.all.iter().filter(|it| it.highest != NO_WATERMARK && !it.name.is_empty());
        seen.map(|it| (it.name.clone(), it.highest)).collect()
    }

    /// When all are idle, none holds back the furthest.
    fn time(&self) -> i64 {
        let least = self.all.iter().filter(|it| !it.is_idle).map(|it| it.highest).min();
        least.or_else(|| self.all.iter().map(|it| it.highest).max()).unwrap_or(NO_WATERMARK)
    }

    /// As [`SourceClock::stamp`], given each row's event time and partition.
    pub(super) fn stamp(
        &mut self,
        clock: &mut SourceClock,
        mut batch: Batch,
        rows: impl Iterator<Item = (i64, u32)>,
        delay: i64,
    ) -> Segment {
        let (horizon, mut least) = (freshet_entity::now().saturating_add(DAY), self.time());
        clock.watermark = clock.watermark.max(least.saturating_sub(delay));
        for (row, (time, number)) in rows.enumerate() {
            if time < clock.watermark {
                batch.met.get_or_insert_with(|| vec![NO_WATERMARK; batch.rows])[row] =
                    clock.watermark;
            }
            let highest = &mut self.all[number as usize].highest;
            if time > horizon {
                clock.future_rows += 1;
            } else if time > *highest && std::mem::replace(highest, time) <= least {
                least = self.time();
                clock.watermark = clock.watermark.max(least.saturating_sub(delay));
            }
        }
        let offsets = clock.next_offset..clock.next_offset + batch.rows as u64;
        clock.next_offset = offsets.end;
        Segment { offsets, batch, watermark: clock.watermark }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn stamp(partitions: &mut Partitions, clock: &mut SourceClock, rows: &[(i64, u32)]) -> Segment {
        partitions.stamp(clock, Batch::new(rows.len(), Vec::new()), rows.iter().copied(), 2)
    }

    #[test]
    fn partitions_that_are_each_in_order_give_no_late_row_however_they_interleave() {
        for seed in 0..200 {
            let (mut random, mut clock) = (fastrand::Rng::with_seed(seed), SourceClock::new(2));
            let (mut partitions, mut times) = (Partitions::default(), vec![0; random.usize(1..9)]);
            (0..times.len()).for_each(|number| _ = partitions.add(number.to_string()));
            for _ in 0..60 {
                let number = random.usize(..times.len());
                let rows = (0..random.usize(1..30)).map(|_| {
                    times[number] += random.i64(1..10);
                    (times[number], number as u32)
                });
                let segment = stamp(&mut partitions, &mut clock, &Vec::from_iter(rows));
                let least =
                    times.iter().min().filter(|&&it| it > 0).map_or(NO_WATERMARK, |it| it - 2);
                assert_eq!((segment.batch.met, segment.watermark), (None, least), "seed {seed}");
            }
        }
    }

    #[test]
    fn an_idle_partition_holds_nothing_back_and_its_old_rows_are_late() {
        let (mut partitions, mut clock) =
            (Partitions::resume([("b".into(), 10)].into()), SourceClock::new(2));
        let [_, b] = ["a", "b"].map(|name| partitions.add(name.into()));
        assert_eq!(stamp(&mut partitions, &mut clock, &[(50, 0)]).watermark, 8);
        assert_eq!(partitions.laggard(), Some((b, "b")));
        partitions.set_idle(b, true);
        assert_eq!(stamp(&mut partitions, &mut clock, &[]).watermark, 48);
        partitions.set_idle(b, false);
        assert_eq!(
            stamp(&mut partitions, &mut clock, &[(20, 1), (49, 1)]).batch.met,
            Some(vec![48, NO_WATERMARK])
        );
    }
}
