//! How many rows the log has taken from each publisher, so that one which retries adds none twice.

use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, HashMap};

/// Beyond this many, the one that has been quiet for longest is forgotten.
pub const MOST_PUBLISHERS: usize = 16_384;

/// The hash of a publisher's key.
pub type PublisherId = [u8; 16];

/// A publisher, and how many of its rows are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Receipt {
    pub publisher: PublisherId,
    pub rows: u64,
}

#[derive(Default)]
pub struct Publishers {
    /// Each one's rows, and its place in `by_age`.
    known: HashMap<PublisherId, (u64, u64)>,
    by_age: BTreeMap<u64, PublisherId>,
}

impl Publishers {
    pub fn rows_of(&self, publisher: &PublisherId) -> u64 {
        self.known.get(publisher).map_or(0, |&(rows, _)| rows)
    }

    pub fn note(&mut self, Receipt { publisher, rows }: Receipt) {
        let place = self.by_age.last_key_value().map_or(0, |(last, _)| last + 1);
        let rows = rows.max(self.rows_of(&publisher));
        if let Some((_, earlier)) = self.known.insert(publisher, (rows, place)) {
            self.by_age.remove(&earlier);
        }
        self.by_age.insert(place, publisher);
        if self.known.len() > MOST_PUBLISHERS {
            self.by_age.pop_first().map(|(_, oldest)| self.known.remove(&oldest));
        }
    }

    /// Oldest first.
    pub fn receipts(&self) -> Vec<Receipt> {
        let receipt = |&publisher| Receipt { publisher, rows: self.rows_of(&publisher) };
        self.by_age.values().map(receipt).collect()
    }
}
