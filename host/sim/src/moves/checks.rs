//! The invariants. They know what a client sees and who owns which bins, and nothing of moves.

use anyhow::{Result, bail, ensure};
use freshet_entity::Owned;
use freshet_model::results::{Event, Progress};
use freshet_model::rows::encode_rows;
use std::collections::BTreeMap;
use std::ops::Range;

pub fn check_owners(mut owned: Vec<(Owned, Range<usize>)>) -> Result<()> {
    owned.sort_by_key(|(what, bins)| (*what, bins.start));
    match owned.windows(2).find(|pair| pair[0].0 == pair[1].0 && pair[1].1.start < pair[0].1.end) {
        Some(pair) => bail!("bin {} of {:?} has two owners", pair[1].1.start, pair[0].0),
        None => Ok(()),
    }
}

/// What a query's client has been told.
#[derive(Clone, Default)]
pub struct Client {
    /// How many copies of each row the result has.
    table: BTreeMap<Vec<u8>, usize>,
    pub late_rows: u64,
    progress: Option<Progress>,
    pub ending: Option<Result<(), String>>,
}

impl Client {
    pub fn take(&mut self, event: Event) -> Result<()> {
        match event {
            Event::Rows(batch) => {
                let columns = Vec::from_iter(batch.columns.iter().map(|column| &**column));
                for (row, bytes) in encode_rows(&columns, batch.rows).iter().enumerate() {
                    let copies = self.table.entry(bytes.to_vec()).or_default();
                    let change = if batch.change(row).retracts() { -1 } else { 1 };
                    let Some(changed) = copies.checked_add_signed(change) else {
                        bail!("a row was retracted that the result does not hold");
                    };
                    *copies = changed;
                }
                self.table.retain(|_, copies| *copies > 0);
            }
            Event::Progress(now) => {
                let before = self.progress.replace(now.clone()).unwrap_or_else(|| now.clone());
                let rose = before.offsets.iter().zip(&now.offsets).all(|(a, b)| a <= b);
                ensure!(
                    rose && before.watermark <= now.watermark,
                    "progress went from {before:?} to {now:?}"
                );
            }
            Event::Late(late) => self.late_rows = late.rows,
            Event::Warning(_) => {}
            Event::Failed(reason) => self.ending = Some(Err(reason)),
            Event::Finished => self.ending = Some(Ok(())),
        }
        Ok(())
    }

    /// How many of its rows the other's result lacks.
    fn beyond(&self, other: &Self) -> usize {
        let theirs = |row| other.table.get(row).copied().unwrap_or(0);
        self.table.iter().map(|(row, copies)| copies.saturating_sub(theirs(row))).sum()
    }

    /// `reference` is the client of the same query, on one processor with no move.
    pub fn check_against(&self, reference: &Self, updating: bool) -> Result<()> {
        let (wrong, lost) = (self.beyond(reference), reference.beyond(self));
        if self.ending == Some(Ok(())) {
            ensure!(wrong + lost == 0, "{lost} rows were lost, and {wrong} repeated or wrong");
            let (late, due) = (self.late_rows, reference.late_rows);
            ensure!(late == due, "{late} rows were counted as late, and not {due}");
        }
        ensure!(updating || wrong == 0, "{wrong} rows were repeated or wrong before it failed");
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use freshet_model::{Batch, Change, Values};

    fn rows(values: &[i64]) -> Batch {
        Batch::new(values.len(), vec![Values::Int(values.to_vec()).into()])
    }

    fn client(values: &[i64], last: Event) -> Client {
        let mut client = Client::default();
        [Event::Rows(rows(values)), last].into_iter().for_each(|it| client.take(it).unwrap());
        client
    }

    #[test]
    fn lost_and_repeated_rows_are_noticed() {
        let reference = client(&[1, 2], Event::Finished);
        let passes = |values, last| client(values, last).check_against(&reference, false).is_ok();
        let failure = || Event::Failed("lost".into());
        assert!(passes(&[2, 1], Event::Finished) && passes(&[2], failure()));
        assert!(!passes(&[1], Event::Finished) && !passes(&[1, 2, 2], Event::Finished));
        assert!(!passes(&[1, 1], failure()));
        let retraction = Batch { changes: Some(vec![Change::Delete]), ..rows(&[3]) };
        assert!(Client::default().take(Event::Rows(retraction)).is_err());
    }

    #[test]
    fn a_bin_with_two_owners_is_noticed() {
        let owners = |second| vec![(Owned::State(1), second), (Owned::State(1), 0..128)];
        assert!(check_owners(owners(128..256)).is_ok());
        assert!(check_owners(owners(127..256)).is_err());
    }
}
