//! What a batch of changes comes to for each primary key.

use freshet_model::rows::{encode_keys, encode_rows};
use freshet_model::{Batch, Table};
use std::collections::{HashMap, HashSet};

/// The stored columns of the primary key, or else the one that is not stored.
pub fn key_columns(table: &Table) -> Result<Vec<usize>, crate::Fatal> {
    let place = |name: &String| {
        let problem = || format!("the key `{name}` is a computed column\n  fix: use stored ones");
        table.columns.iter().position(|it| it.name == *name).ok_or_else(|| crate::Fatal(problem()))
    };
    table.primary_key.iter().map(place).collect()
}

/// Rows of the batch, ascending.
#[derive(Debug, PartialEq)]
pub struct Net {
    /// The latest of each key that has any left.
    pub written: Vec<u32>,
    /// Those that are retracted, of the other keys.
    pub removed: Vec<u32>,
}

/// A retraction may come after the row that replaces it, so the last change of a key is not enough.
pub fn net(batch: &Batch, key: &[usize]) -> Net {
    let all = Vec::from_iter(0..batch.columns.len());
    let (rows, keys) = (
        encode_rows(&batch.columns_at(&all), batch.rows),
        encode_keys(&batch.columns_at(key), batch.rows),
    );
    let mut copies = HashMap::<&[u8], i64>::new();
    for row in 0..batch.rows {
        *copies.entry(rows.get(row)).or_default() +=
            if batch.change(row).retracts() { -1 } else { 1 };
    }
    let (mut seen, latest_first) = (HashSet::new(), (0..batch.rows).rev());
    let written =
        latest_first.filter(|&row| copies[rows.get(row)] > 0 && seen.insert(keys.get(row)));
    let mut written = Vec::from_iter(written.map(|row| row as u32));
    written.reverse();
    let removed =
        (0..batch.rows).filter(|&row| copies[rows.get(row)] < 0 && !seen.contains(keys.get(row)));
    Net { written, removed: removed.map(|row| row as u32).collect() }
}

#[cfg(test)]
mod tests {
    use super::*;
    use freshet_model::Change::{Delete, Insert, UpdateAfter, UpdateBefore};
    use freshet_model::Values;

    #[test]
    fn each_key_ends_as_its_changes_leave_it_in_whatever_order_they_came() {
        let changes = [
            (Insert, 1, 10),
            (UpdateBefore, 1, 10),
            (UpdateAfter, 1, 11),
            (UpdateAfter, 2, 21),
            (UpdateBefore, 2, 20),
            (Insert, 3, 30),
            (Delete, 3, 30),
            (UpdateBefore, 4, 40),
            (UpdateAfter, 4, 41),
            (Delete, 4, 41),
        ];
        let columns = [changes.map(|it| it.1), changes.map(|it| it.2)]
            .map(|it| Values::Int(it.into()).into());
        let batch = Batch {
            changes: Some(changes.map(|it| it.0).into()),
            ..Batch::new(changes.len(), columns.into())
        };
        assert_eq!(net(&batch, &[0]), Net { written: vec![2, 3], removed: vec![7] });
    }
}
