//! The table that one run of an updating query has built so far.
//!
//! Two runs that are held at one cut have the same table, up to the order of floating-point sums
//! and of arrival from several streams. Where they differ the client is sent the difference, so
//! that every later retraction names a row that it has.

use super::bag::{Bag, each_change, rows_in};
use super::budget::Budget;
use anyhow::{Result, ensure};
use freshet_federation::journal::TableCopy;
use freshet_model::bins::hash_bytes;
use freshet_model::{Batch, Bitmap, DataType, Plan, Schema};
use freshet_store::wire;
use std::sync::Arc;

/// What is kept of a table that no run can build differently. A run that has read nothing may
/// have yet to give its first row.
const EXACT_BYTES: usize = 4 << 10;

pub(super) struct Table {
    schema: Schema,
    /// The sum of its rows' hashes.
    digest: u64,
    /// Given up once they take more than `limit` bytes.
    rows: Option<Bag>,
    /// As the budget knows them.
    bytes: usize,
    limit: usize,
    budget: Arc<Budget>,
}

fn weight(row: &[u8], times: i64) -> u64 {
    hash_bytes(0, row).wrapping_mul(times as u64)
}

impl Table {
    /// `None` for an append-only result. That of a detached query may be asked for at any time.
    pub fn of(plan: &Plan, is_detached: bool, limit: usize, budget: &Arc<Budget>) -> Option<Self> {
        let mut fields = plan.nodes.iter().flat_map(|node| &node.schema);
        let may_differ = plan.sources.len() > 1
            || plan.nodes.iter().any(|node| node.inputs.len() > 1)
            || fields.any(|it| matches!(it.data_type, DataType::Float | DataType::Double));
        let limit = if may_differ || is_detached { limit } else { EXACT_BYTES };
        plan.output().updating.then(|| Self::new(plan.output().schema.clone(), limit, budget))
    }

    fn new(schema: Schema, limit: usize, budget: &Arc<Budget>) -> Self {
        let (rows, budget) = (Some(Bag::default()), budget.clone());
        Self { schema, digest: 0, rows, bytes: 0, limit, budget }
    }

    /// Applies an encoded batch of changes.
    pub fn apply(&mut self, changes: &[u8]) -> Result<()> {
        each_change(&wire::batch(changes, &self.schema)?, |row, sign| self.add(row, sign));
        self.keep_within_bounds();
        Ok(())
    }

    /// Takes back the changes in a frame of rows.
    pub fn undo(&mut self, frame: &[u8]) -> Result<()> {
        each_change(&rows_in(frame, &self.schema)?, |row, sign| self.add(row, -sign));
        self.keep_within_bounds();
        Ok(())
    }
    pub fn add_all<'a>(&mut self, rows: impl Iterator<Item = (&'a [u8], i64)>) {
        rows.for_each(|(row, times)| self.add(row, times));
        self.keep_within_bounds();
    }

    fn add(&mut self, row: &[u8], times: i64) {
        self.digest = self.digest.wrapping_add(weight(row, times));
        self.rows.iter_mut().for_each(|rows| rows.add(row, times));
    }

    fn keep_within_bounds(&mut self) {
        let before = std::mem::replace(&mut self.bytes, self.rows.as_ref().map_or(0, Bag::bytes));
        let all_fit = self.budget.resize_table(before, self.bytes);
        if self.bytes > self.limit || (!all_fit && self.bytes > EXACT_BYTES) {
            self.budget.resize_table(std::mem::take(&mut self.bytes), 0);
            self.rows = None;
        }
    }

    /// What this table has more than the other. Where either is too large to keep, that can only
    /// be what was `expected`, and the digests tell whether it is.
    pub fn excess_over(&self, other: &Self, expected: impl FnOnce() -> Result<Bag>) -> Result<Bag> {
        if let (Some(own), Some(others)) = (&self.rows, &other.rows) {
            let mut excess = own.clone();
            others.iter().for_each(|(row, times)| excess.add(row, -times));
            return Ok(excess);
        }
        let expected = expected()?;
        let weights = expected.iter().map(|(row, times)| weight(row, times));
        ensure!(
            self.digest == weights.fold(other.digest, u64::wrapping_add),
            "its result came out differently there, as sums of doubles may, and is too large \
             for the difference to be found\n  \
             fix: raise `results.retention` and `results.memory`, or use DECIMAL"
        );
        Ok(expected)
    }

    /// The changes that turn this table into the other.
    pub fn changes_to(&self, other: &Self) -> Result<Vec<Batch>> {
        Ok(self.excess_over(other, || Ok(Bag::default()))?.undoing(&self.schema))
    }

    /// Its rows with some `more`, unless it has given them up.
    pub fn rows_with(&self, more: Option<&Bag>) -> Option<Vec<Batch>> {
        let mut rows = self.rows.clone()?;
        more.into_iter().flat_map(Bag::iter).for_each(|(row, times)| rows.add(row, times));
        let inserts = |batch: Batch| {
            let is_there = Bitmap::from_fn(batch.rows, |row| batch.change(row).retracts());
            Batch { changes: None, ..batch.filter(&is_there) }
        };
        Some(rows.undoing(&self.schema).into_iter().map(inserts).collect())
    }

    pub fn copy(&self) -> TableCopy {
        let rows = |rows: &Bag| rows.iter().map(|(row, times)| (row.to_vec(), times)).collect();
        TableCopy { digest: self.digest, rows: self.rows.as_ref().map(rows) }
    }

    /// Fills a new table.
    pub fn restore(&mut self, TableCopy { digest, rows }: TableCopy) {
        match rows {
            Some(rows) => self.add_all(rows.iter().map(|(row, times)| (&row[..], *times))),
            None => (self.digest, self.rows) = (digest, None),
        }
    }
}

impl Drop for Table {
    fn drop(&mut self) {
        self.budget.resize_table(self.bytes, 0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use freshet_model::{Change, Field, Values};

    /// A negative number retracts.
    fn table(limit: usize, changes: &[f64]) -> Table {
        let budget = Arc::new(Budget::new(1 << 20));
        let mut table = Table::new(vec![Field::new("sum", DataType::Double)], limit, &budget);
        let values = Values::Float(changes.iter().map(|it| it.abs()).collect());
        let sign = |it: &f64| if *it < 0.0 { Change::UpdateBefore } else { Change::UpdateAfter };
        let (mut bytes, rows) = (Vec::new(), Batch::new(changes.len(), vec![values.into()]));
        let changes = Some(changes.iter().map(sign).collect());
        wire::put_batch(&mut bytes, &Batch { changes, ..rows });
        table.apply(&bytes).unwrap();
        table
    }

    #[test]
    fn only_the_rows_that_differ_are_sent() {
        let old = table(1000, &[1.0, 2.0, -1.0, 0.1 + 0.2, 2.0]);
        let changes = old.changes_to(&table(1000, &[2.0, 0.3, 2.0])).unwrap();
        assert_eq!(changes[0].changes, Some(vec![Change::Delete, Change::Insert]));
        assert_eq!(changes[0].columns[0].floats(), [0.1 + 0.2, 0.3]);
    }

    #[test]
    fn a_table_too_large_to_keep_must_come_out_the_same() {
        let old = table(10, &[1.0, 2.0, -1.0, 3.0]);
        assert_eq!(old.changes_to(&table(10, &[3.0, 2.0])).unwrap(), []);
        assert!(old.changes_to(&table(10, &[3.0, 2.5])).is_err());
    }
}
