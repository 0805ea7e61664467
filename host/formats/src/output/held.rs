//! An updating result, as the table that its changes so far have left.

use freshet_model::plan::SortKey;
use freshet_model::rows::{decode_rows, encode_rows};
use freshet_model::{Batch, Column, Field};
use std::cmp::Ordering;
use std::collections::HashMap;
use std::io;

/// How many copies there are of each encoded row. A retraction may overtake its row.
#[derive(Default)]
pub struct Held(HashMap<Box<[u8]>, i64>);

impl Held {
    pub fn distinct_rows(&self) -> usize {
        self.0.len()
    }
    pub fn apply(&mut self, batch: &Batch) {
        let columns: Vec<&Column> = batch.columns.iter().map(|column| &**column).collect();
        for (row, encoded) in encode_rows(&columns, batch.rows).iter().enumerate() {
            let change = if batch.change(row).retracts() { -1 } else { 1 };
            match self.0.get_mut(encoded) {
                Some(copies) if *copies + change == 0 => _ = self.0.remove(encoded),
                Some(copies) => *copies += change,
                None => _ = self.0.insert(encoded.into(), change),
            }
        }
    }

    /// The distinct rows, and the order to show them in, with each as often as it is there.
    /// Rows that `order` leaves tied go by their columns from the left.
    pub fn into_sorted(self, schema: &[Field], order: &[SortKey]) -> io::Result<(Batch, Vec<u32>)> {
        if self.0.values().any(|&copies| copies < 0) {
            return Err(io::Error::other("the query retracted a row that it never gave"));
        }
        let types = schema.iter().map(|field| &field.data_type);
        let columns = decode_rows(types, self.0.keys().map(|row| &**row).collect());
        let copies = self
            .0
            .values()
            .zip(0..)
            .map(|(&copies, row)| std::iter::repeat_n(row, copies as usize));
        let mut rows: Vec<u32> = copies.flatten().collect();
        let ties = (0..schema.len()).map(|column| SortKey {
            column,
            descending: false,
            nulls_first: true,
        });
        let keys: Vec<SortKey> = order.iter().copied().chain(ties).collect();
        rows.sort_unstable_by(|&a, &b| {
            let mut orders =
                keys.iter().map(|key| compare(key, &columns[key.column], a as usize, b as usize));
            orders.find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
        });
        Ok((Batch::new(self.0.len(), columns), rows))
    }
}

fn compare(key: &SortKey, column: &Column, a: usize, b: usize) -> Ordering {
    let order = column.compare(a, column, b);
    let reversed =
        if column.is_valid(a) && column.is_valid(b) { key.descending } else { !key.nulls_first };
    if reversed { order.reverse() } else { order }
}
