//! How fast each stream flows, and so what a footprint costs in bytes a second.

use super::marks::share;
use super::{COLUMNS, Footprint, Patch};
use freshet_federation::{EntityId, StreamId};
use freshet_model::Batch;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// A stream that is idle, or whose rate is unknown, counts as this slow. Overlap then still decides
/// between choices that are otherwise equal, and is never worth a move.
const LEAST_RATE: f64 = 1.0;
/// Above any real rate or width. It keeps a peer's figures from making a sum infinite.
const MOST: f64 = 1e12;
const UNKNOWN_WIDTH: f64 = 8.0;
/// What a row costs with no columns.
const ROW_BYTES: f64 = 1.0;

/// The default is a stream of which nothing is known.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Flow {
    pub rows_per_second: f64,
    /// The mean bytes of a value in each stored column. Empty if they are unknown.
    pub widths: Vec<f32>,
}

static UNKNOWN: Flow = Flow { rows_per_second: 0.0, widths: Vec::new() };

impl Flow {
    pub fn new(rows_per_second: f64, sample: &Batch) -> Self {
        let mut widths = vec![0.0; sample.columns.len().min(COLUMNS)];
        for (number, column) in sample.columns.iter().enumerate() {
            widths[number % COLUMNS] += match sample.rows {
                0 => UNKNOWN_WIDTH as f32,
                rows => column.byte_size() as f32 / rows as f32,
            };
        }
        Self { rows_per_second, widths }
    }

    /// The rows a second that a patch of this stream wants.
    pub fn rows(&self, patch: &Patch) -> f64 {
        bounded(self.rows_per_second, LEAST_RATE) * patch.rows.share()
    }

    /// The bytes a second of these columns of every row.
    #[inline]
    pub(crate) fn of_columns(&self, mut columns: u64) -> f64 {
        let mut width = ROW_BYTES;
        if self.widths.is_empty() {
            width += UNKNOWN_WIDTH * f64::from(columns.count_ones());
        }
        while let Some(&bytes) = self.widths.get(columns.trailing_zeros() as usize)
            && columns != 0
        {
            width += bounded(bytes.into(), 0.0);
            columns &= columns - 1;
        }
        bounded(self.rows_per_second, LEAST_RATE) * width
    }

    /// The bytes a second of so many marks.
    #[inline]
    pub(crate) fn price(&self, marks: u32, columns: u64) -> f64 {
        share(marks) * self.of_columns(columns)
    }

    fn added(&self, have: Option<&Patch>, want: &Patch) -> f64 {
        let Some(have) = have else { return self.price(want.rows.count(), want.columns) };
        let had = have.rows.count();
        let union = had + want.rows.count() - have.rows.common(&want.rows);
        self.price(union, have.columns | want.columns) - self.price(had, have.columns)
    }
}

/// NaN becomes `least`.
#[inline]
fn bounded(value: f64, least: f64) -> f64 {
    if value > least { value.min(MOST) } else { least }
}

/// All traffic is in bytes a second. Where a function takes `at`, that entity pays nothing for the
/// streams that it owns.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Flows(BTreeMap<StreamId, Flow>);

impl Flows {
    pub fn get(&self, stream: &StreamId) -> &Flow {
        self.0.get(stream).unwrap_or(&UNKNOWN)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&StreamId, &Flow)> {
        self.0.iter()
    }

    /// What must be sent to satisfy a footprint.
    pub fn traffic(&self, footprint: &Footprint, at: Option<EntityId>) -> f64 {
        self.added(&Footprint::default(), footprint, at)
    }

    /// How much more must be sent for `want` to one who receives `have`.
    pub fn added(&self, have: &Footprint, want: &Footprint, at: Option<EntityId>) -> f64 {
        let remote = want.patches().iter().filter(|patch| Some(patch.stream.owner) != at);
        remote.fold(0.0, |sum, it| sum + self.get(&it.stream).added(have.patch(&it.stream), it))
    }

    /// What both want: the weight of their edge in the query graph.
    pub fn shared(&self, a: &Footprint, b: &Footprint) -> f64 {
        let pairs = a.patches().iter().filter_map(|a| Some((a, b.patch(&a.stream)?)));
        pairs.fold(0.0, |sum, (a, b)| {
            sum + self.get(&a.stream).price(a.rows.common(&b.rows), a.columns & b.columns)
        })
    }
}

impl Extend<(StreamId, Flow)> for Flows {
    fn extend<I: IntoIterator<Item = (StreamId, Flow)>>(&mut self, flows: I) {
        self.0.extend(flows);
    }
}

impl FromIterator<(StreamId, Flow)> for Flows {
    fn from_iter<I: IntoIterator<Item = (StreamId, Flow)>>(flows: I) -> Self {
        Self(flows.into_iter().collect())
    }
}
