//! An updating `GROUP BY`: gives one change for each group whose result a batch altered.

#[cfg(test)]
mod tests;

use crate::accumulate::{Accumulators, Cells, Leaving};
use crate::state::{Changed, Idle, KeyColumns, KeyTable, decode_bin, encode_bin};
use crate::store::unknown_retraction;
use freshet_model::calendar::SECOND;
use freshet_model::plan::{AggregateCall, OperatorConfig};
use freshet_model::{Batch, Bitmap, Change, Column, Field, Values};
use freshet_sdk::{Context, Operator, Result};
use serde::{Deserialize, Serialize};
use std::sync::Arc;

/// A total may overflow, or a scalar subquery have two rows, only until the next row arrives, and
/// whether that shows depends on where a batch ends. So a group with no value just leaves the
/// result. It fails the query if it still has none after this long, or when the input ends.
const GRACE: i64 = 5 * SECOND;

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Group {
    rows: u64,
    /// Whether the result holds a row for it.
    shown: bool,
    /// Whether the batch in hand has listed it.
    #[serde(skip)]
    touched: bool,
}

/// A group for which a call has no value.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Failure {
    call: usize,
    fatal_at: i64,
}

/// Among changes, one with no accumulators says that its key is gone.
#[derive(Default, Serialize, Deserialize)]
struct SavedGroup {
    key: Vec<u8>,
    group: Group,
    failure: Option<Failure>,
    used_at: i64,
    accumulators: Vec<u8>,
}

/// Changes that have yet to be given.
#[derive(Default)]
struct Output {
    /// The calls for each touched group before the batch, and then for each after it.
    values: Vec<Column>,
    touched: Vec<u32>,
    /// Rows of `values`, and what each does.
    rows: Vec<u32>,
    changes: Vec<Change>,
    given: usize,
}

pub struct Aggregate {
    retracts: bool,
    key: KeyColumns,
    keys: KeyTable,
    groups: Vec<Group>,
    accumulators: Accumulators,
    /// By slot, ascending.
    failures: Vec<(u32, Failure)>,
    idle: Idle,
    changed: Changed,
    output: Output,
}

impl Aggregate {
    pub fn new(
        keys: &[usize],
        calls: &[AggregateCall],
        config: &OperatorConfig,
        input: &[Field],
    ) -> Result<Self> {
        let retracts = config.updating_inputs[0];
        let leaving = if retracts { Leaving::AnyOrder } else { Leaving::Never };
        Ok(Self {
            retracts,
            key: KeyColumns::new(keys, config, input),
            keys: KeyTable::default(),
            groups: Vec::new(),
            accumulators: Accumulators::new(calls, input, leaving)?,
            failures: Vec::new(),
            idle: Idle::new(config.settings.state_ttl),
            changed: Changed::default(),
            output: Output::default(),
        })
    }

    fn slots_of(&mut self, batch: &Batch) -> Vec<u32> {
        let slots = self.key.intern(batch, None, &mut self.keys);
        self.groups.resize(self.keys.capacity(), Group::default());
        self.accumulators.grow(self.keys.capacity());
        slots
    }

    /// The groups that some rows go to, each once.
    fn touch(&mut self, slots: &[u32]) -> Vec<u32> {
        let (mut touched, mut count) = (vec![0; slots.len()], 0);
        // With no branch, which would be mispredicted for every new group.
        for &slot in slots {
            touched[count] = slot;
            count += usize::from(!std::mem::replace(&mut self.groups[slot as usize].touched, true));
        }
        touched.truncate(count);
        touched
    }

    /// Counts the rows in and out. Returns those that retract from a group that has none, as
    /// happens once it has expired.
    fn count(&mut self, batch: &Batch, slots: &[u32]) -> Vec<usize> {
        let mut orphans = Vec::new();
        for (row, &slot) in slots.iter().enumerate() {
            let group = &mut self.groups[slot as usize];
            match batch.change(row).retracts() {
                false => group.rows += 1,
                true if group.rows > 0 => group.rows -= 1,
                true => orphans.push(row),
            }
        }
        orphans
    }

    /// Applies a batch, and works out how the `touched` groups changed.
    fn apply(&mut self, batch: &Batch, slots: &[u32], touched: Vec<u32>, now: i64) {
        let mut results = self.accumulators.results(2 * touched.len());
        self.accumulators.evaluate(&touched, &mut results);
        self.accumulators.update(batch, slots);
        self.accumulators.evaluate(&touched, &mut results);
        let after = |(row, call): (u32, usize)| {
            Some((touched[(row as usize).checked_sub(touched.len())?], call))
        };
        self.note_failures(results.failures().filter_map(after).collect(), now);

        let values: Vec<Column> = results.into_columns().collect();
        let same = unchanged(&values, touched.len());
        let most = 2 * touched.len();
        let (mut rows, mut changes) = (Vec::with_capacity(most), Vec::with_capacity(most));
        for (before, &slot) in (0..).zip(&touched) {
            let (after, failed) = (before + touched.len() as u32, self.failure(slot).is_some());
            let group = &mut self.groups[slot as usize];
            let shown = !failed && (group.rows > 0 || self.key.is_empty());
            let mut give = |row, change| {
                rows.push(row);
                changes.push(change);
            };
            match (group.shown, shown) {
                (false, true) => give(after, Change::Insert),
                (true, false) => give(before, Change::Delete),
                (true, true) if !same.get(before as usize) => {
                    give(before, Change::UpdateBefore);
                    give(after, Change::UpdateAfter);
                }
                _ => {}
            }
            (group.shown, group.touched) = (shown, false);
        }
        self.output = Output { values, touched, rows, changes, given: 0 };
    }

    fn failure(&self, slot: u32) -> Option<Failure> {
        let place = self.failures.binary_search_by_key(&slot, |&(slot, _)| slot);
        place.ok().map(|place| self.failures[place].1)
    }

    /// Replaces the failures of the touched groups with those of the given slots and calls.
    fn note_failures(&mut self, failed: Vec<(u32, usize)>, now: i64) {
        let deadline = |slot| self.failure(slot).map_or(now.saturating_add(GRACE), |f| f.fatal_at);
        let failure = |(slot, call)| (slot, Failure { call, fatal_at: deadline(slot) });
        let current: Vec<_> = failed.into_iter().map(failure).collect();
        self.failures.retain(|&(slot, _)| !self.groups[slot as usize].touched);
        current.into_iter().for_each(|(slot, failure)| self.add_failure(slot, failure));
    }

    fn add_failure(&mut self, slot: u32, failure: Failure) {
        if let Err(place) = self.failures.binary_search_by_key(&slot, |&(slot, _)| slot) {
            self.failures.insert(place, (slot, failure));
        }
    }

    fn check_failures(&self, now: i64) -> Result<()> {
        let fatal = self.failures.iter().find(|(_, failure)| failure.fatal_at <= now);
        fatal.map_or(Ok(()), |(_, failure)| Err(self.accumulators.error(failure.call)))
    }

    fn forget(&mut self, slots: &[u32]) {
        self.accumulators.clear(slots);
        for &slot in slots {
            self.changed.remove(slot, &self.keys);
            self.keys.remove(slot);
            self.groups[slot as usize] = Group::default();
        }
        self.failures.retain(|&(slot, _)| self.keys.bin(slot).is_some());
    }

    fn save(&self, mut saved: Vec<SavedGroup>, slots: Vec<u32>) -> Result<Vec<u8>> {
        for slot in slots {
            saved.push(SavedGroup {
                key: self.keys.key(slot).to_vec(),
                group: self.groups[slot as usize],
                failure: self.failure(slot),
                used_at: self.idle.used_at(slot),
                accumulators: self.accumulators.save(slot)?,
            });
        }
        encode_bin(&saved)
    }

    fn load(&mut self, bin: u8, saved: SavedGroup) -> Result<()> {
        let slot = self.keys.intern(&saved.key, bin);
        self.groups.resize(self.keys.capacity(), Group::default());
        self.groups[slot as usize] = saved.group;
        saved.failure.into_iter().for_each(|failure| self.add_failure(slot, failure));
        self.idle.touch(&[slot], saved.used_at);
        self.accumulators.load(slot, &saved.accumulators)
    }
}

/// For each of the first `half` rows, whether it is the same as the one `half` further on.
fn unchanged(columns: &[Column], half: usize) -> Bitmap {
    let mut rows: Vec<usize> = (0..half).collect();
    for column in columns {
        match (&column.values, &column.validity) {
            _ if rows.is_empty() => break,
            (Values::Int(values), None) => rows.retain(|&row| values[row] == values[row + half]),
            _ => {
                let cells = Cells::of(column);
                let cell = |row| column.is_valid(row).then(|| cells.get(row));
                rows.retain(|&row| cell(row) == cell(row + half));
            }
        }
    }
    let mut same = Bitmap::filled(half, false);
    rows.into_iter().for_each(|row| same.set(row, true));
    same
}

impl Operator for Aggregate {
    fn push(&mut self, _input: usize, mut batch: Batch, cx: &mut Context) -> Result<()> {
        let mut slots = self.slots_of(&batch);
        let touched = self.touch(&slots);
        // Where rows never leave, it matters only that a group has some.
        let orphans = self.count(&batch, if self.retracts { &slots } else { &touched });
        if !orphans.is_empty() {
            if !self.idle.is_on() {
                return Err(unknown_retraction("GROUP BY"));
            }
            let keep = Bitmap::from_fn(batch.rows, |row| orphans.binary_search(&row).is_err());
            slots = keep.ones().iter().map(|&row| slots[row as usize]).collect();
            batch = batch.filter(&keep);
        }
        self.idle.touch(&touched, cx.now);
        self.changed.touch(&touched, &self.keys);
        self.apply(&batch, &slots, touched, cx.now);
        Ok(())
    }

    fn pull(&mut self, cx: &mut Context) -> Result<Option<Batch>> {
        let Output { values, touched, rows, changes, given } = &mut self.output;
        if *given == rows.len() {
            // Only now are the keys of the emptied groups no longer needed.
            let mut emptied = std::mem::take(&mut self.output).touched;
            emptied.retain(|&slot| self.groups[slot as usize].rows == 0 && !self.key.is_empty());
            self.forget(&emptied);
            return Ok(None);
        }
        let mut end = rows.len().min(*given + cx.max_rows);
        if end - *given > 1 && changes[end - 1] == Change::UpdateBefore {
            end -= 1;
        }
        let piece = std::mem::replace(given, end)..end;
        let (rows, changes) = (&rows[piece.clone()], &changes[piece]);
        let slot = |row: usize| touched[row.checked_sub(touched.len()).unwrap_or(row)];
        let mut batch = self.key.decode(rows.iter().map(|&row| self.keys.key(slot(row as usize))));
        batch.columns.extend(values.iter().map(|column| Arc::new(column.take(rows))));
        batch.changes = changes.iter().any(|&c| c != Change::Insert).then(|| changes.to_vec());
        Ok(Some(batch))
    }

    fn wake_at(&self) -> Option<i64> {
        self.failures.iter().map(|(_, failure)| failure.fatal_at).chain(self.idle.wake_at()).min()
    }

    fn tick(&mut self, cx: &mut Context) -> Result<()> {
        self.check_failures(cx.now)?;
        let mut expired = self.idle.expired(&self.keys, cx.now);
        // The one row of a keyless result must not be given twice, nor a failure be lost.
        expired.retain(|&slot| !self.key.is_empty() && self.failure(slot).is_none());
        self.forget(&expired);
        Ok(())
    }

    fn finish(&mut self, _cx: &mut Context) -> Result<()> {
        if self.key.is_empty() && self.keys.is_empty() {
            let touched = self.slots_of(&Batch::new(1, Vec::new()));
            self.groups[touched[0] as usize].shown = true;
            let values = self.accumulators.final_values(&touched)?;
            self.output =
                Output { values, touched, rows: vec![0], changes: vec![Change::Insert], given: 0 };
        }
        self.check_failures(i64::MAX)
    }

    fn copy_bin(&self, bin: u8) -> Result<Vec<u8>> {
        self.save(Vec::new(), self.keys.slots_in_bin(bin))
    }

    fn load_bin(&mut self, bin: u8, state: &[u8]) -> Result<()> {
        decode_bin(state)?.into_iter().try_for_each(|saved| self.load(bin, saved))
    }

    fn copy_changes(&mut self, bin: u8) -> Result<Option<Vec<u8>>> {
        let Some(changes) = self.changed.take(bin, &self.keys) else { return Ok(None) };
        let gone = |key| SavedGroup { key, ..SavedGroup::default() };
        self.save(changes.removed.into_iter().map(gone).collect(), changes.slots).map(Some)
    }

    fn load_changes(&mut self, bin: u8, changes: &[u8]) -> Result<()> {
        for saved in decode_bin::<SavedGroup>(changes)? {
            self.forget(self.keys.find(&saved.key).as_slice());
            if !saved.accumulators.is_empty() {
                self.load(bin, saved)?;
            }
        }
        Ok(())
    }

    fn drop_bin(&mut self, bin: u8) {
        self.forget(&self.keys.slots_in_bin(bin));
    }

    fn state_bytes(&self) -> usize {
        let groups = self.keys.len();
        self.keys.byte_size() + groups * size_of::<Group>() + self.accumulators.byte_size(groups)
    }
}
