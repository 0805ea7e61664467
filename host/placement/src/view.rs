//! What a manager knows when it decides. Rates are per second, smoothed over about a second.

use serde::{Deserialize, Serialize};

/// A processor's name, which is unique in its entity.
pub type Name = String;
pub type QueryId = u64;

/// The processors that are up, and the queries that run on them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct View {
    pub processors: Vec<Processor>,
    pub queries: Vec<Query>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Processor {
    pub name: Name,
    /// Each group has a manager of its own. Most entities have only the group with no name.
    pub group: String,
    pub threads: usize,
    /// The CPU time that one thread gets in a second of work: below 1 on a shared machine.
    pub speed: f64,
    /// The share of its threads' time that is taken, from 0 to 1.
    pub load: f64,
    /// Messages that wait for its fragments.
    pub backlog: u64,
    /// Rows that its fragments give.
    pub rows_out: f64,
    /// How much more state it may hold.
    pub free_bytes: u64,
    /// It is to be given no work.
    pub drained: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Query {
    pub id: QueryId,
    /// Each comes after its inputs, and the last gives the result.
    pub operators: Vec<Operator>,
    pub filter_sets: Vec<FilterSet>,
    pub arrangement: Arrangement,
    /// The processor from which its results leave the entity.
    pub home: Name,
    /// An administrator chose its place.
    pub pinned: bool,
    /// It may not move now.
    pub moving: bool,
    /// Seconds for which it has had statistics since it started or last moved.
    pub measured_for: f64,
    /// The batches that its sources take in.
    pub batches: f64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Operator {
    pub kind: Kind,
    /// With commuting filters in their written order; see [`Query::inputs`].
    pub inputs: Vec<usize>,
    /// CPU seconds a second, over all its lanes, with its share of its fragment's routing.
    pub cost: f64,
    pub rows_out: f64,
    pub bytes_out: f64,
    pub state_bytes: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Kind {
    /// A stream's rows, which enter the entity at its delegate. It is not placed: it is read where
    /// the first lane of its first reader is.
    Source { delegate: Name },
    /// It has no state. Where it has one input, which has no other reader and is on the same
    /// processors, it joins that input's fragment. Otherwise it begins a fragment, which has
    /// several lanes only if it reads a source.
    Stateless,
    /// Its state is kept by key. It begins a fragment, whose lanes each own a range of bins.
    Keyed,
    /// Its state has no key. It begins a fragment of one lane.
    Single,
}

/// Filters of one source that may run in any order.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FilterSet {
    /// At most eight operators, in their written order. Each reads the one before it.
    pub filters: Vec<usize>,
    pub profile: Option<Profile>,
}

/// What a recent sample of a source's rows met, each row being put to all the filters of a set.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Profile {
    /// How many rows had each outcome. Bit `i` of an outcome is set if `filters[i]` dropped the row.
    pub outcomes: Vec<(u8, u32)>,
    /// CPU seconds for one row, for each filter.
    pub costs: Vec<f64>,
}

/// Where a query's operators run, and in which order its commuting filters do.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Arrangement {
    /// For each operator, the processor of each of its instances; nothing for a source. Lanes share
    /// the work equally: of `n`, lane `i` owns the bins from `256 i / n`. Large state moves with no
    /// pause only if each new lane's bins were all in one old lane, so `n` is a power of two, and
    /// does not fall while the state is large. A lane that stays as it was is left running.
    pub lanes: Vec<Vec<Name>>,
    /// For each filter set, its operators in the order in which rows meet them.
    pub orders: Vec<Vec<usize>>,
}

impl Arrangement {
    /// The operator that stands where `operator` was written, given the sets' written orders.
    pub fn in_place_of<'a>(
        &self,
        operator: usize,
        written: impl IntoIterator<Item = &'a [usize]>,
    ) -> usize {
        let swapped = |(written, order): (&[usize], &Vec<usize>)| {
            Some(order[written.iter().position(|&filter| filter == operator)?])
        };
        written.into_iter().zip(&self.orders).find_map(swapped).unwrap_or(operator)
    }
}

impl Query {
    /// Each operator's inputs, with the filters in the order of `arrangement`.
    pub fn inputs(&self, arrangement: &Arrangement) -> Vec<Vec<usize>> {
        let written = || self.filter_sets.iter().map(|set| &set.filters[..]);
        let standing = |place: usize| arrangement.in_place_of(place, written());
        let mut inputs = vec![Vec::new(); self.operators.len()];
        for (place, operator) in self.operators.iter().enumerate() {
            inputs[standing(place)] = operator.inputs.iter().map(|&at| standing(at)).collect();
        }
        inputs
    }
}

/// A move that a manager wants.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Proposal {
    pub query: QueryId,
    pub arrangement: Arrangement,
    /// One word for `status`, such as `balance`, `degradation`, `split`, `gather` or `reorder`.
    pub why: String,
}
