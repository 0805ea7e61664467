//! What a checkpoint is made of. Each part is a state file, named by its round.
//!
//! In a round each lane that has state stores its bins, whole or as changes, and a script that says
//! how to put them together with the rows that came while they were copied. The manifest comes last.

use serde::{Deserialize, Serialize};

/// Rounds are numbered from 1 within a run of a query.
pub type Round = u32;

/// How far one source had come.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Position {
    /// The first offset that the query had not been given.
    pub offset: u64,
    pub watermark: i64,
    pub ended: bool,
    pub first_row: Option<u64>,
}

/// One of the lanes over which an operator's bins were spread.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LaneEntry {
    pub operator: usize,
    pub lane: usize,
    /// It needs the bins of each round from this one on. `None` if it had finished.
    pub since: Option<Round>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Manifest {
    pub round: Round,
    /// The hashes of the plan's JSON form, which names users' components, and of the operators.
    pub plan: [u8; 32],
    pub component: [u8; 32],
    pub sources: Vec<Position>,
    pub lanes: Vec<LaneEntry>,
}

impl Manifest {
    /// The first round whose bins it needs.
    pub fn oldest_round(&self) -> Round {
        self.lanes.iter().filter_map(|lane| lane.since).min().unwrap_or(self.round)
    }
}

/// A bin's state in the operator's own format. Bins that have not changed are left out of a round.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct BinCopy<'a> {
    pub bin: u8,
    /// Whether it is to be applied to the copies before it, and not to replace them.
    pub is_change: bool,
    #[serde(borrow, with = "as_bytes")]
    pub state: &'a [u8],
}

/// What a new lane is given, in order, to stand where the old one stood.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Cue<'a> {
    Load(u8),
    /// A batch, for the bins that have been loaded.
    Push {
        input: usize,
        #[serde(borrow, with = "as_bytes")]
        rows: &'a [u8],
        now: i64,
    },
    Watermark {
        input: usize,
        watermark: i64,
        now: i64,
    },
    Tick {
        now: i64,
    },
}

/// A file of a run's checkpoints.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Part {
    Manifest(Round),
    /// A list of [`BinCopy`].
    Bins {
        round: Round,
        operator: usize,
        lane: usize,
    },
    /// A list of [`Cue`].
    Script {
        round: Round,
        operator: usize,
        lane: usize,
    },
}

impl Part {
    pub fn name(&self) -> String {
        match self {
            Self::Manifest(round) => format!("{round}.manifest"),
            Self::Bins { round, operator, lane } => format!("{round}.{operator}.{lane}.bins"),
            Self::Script { round, operator, lane } => format!("{round}.{operator}.{lane}.script"),
        }
    }
}

/// Whether the file of this name is needed by no checkpoint from `round` on, of which none needs
/// bins from before `oldest`.
pub fn is_obsolete(name: &str, round: Round, oldest: Round) -> bool {
    let made_in = name.split('.').next().and_then(|number| number.parse::<Round>().ok());
    made_in.is_some_and(|made_in| made_in < if name.ends_with(".bins") { oldest } else { round })
}

/// serde would write a slice one byte at a time.
mod as_bytes {
    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(bytes: &[u8], to: S) -> Result<S::Ok, S::Error> {
        to.serialize_bytes(bytes)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<&'de [u8], D::Error> {
        Deserialize::deserialize(from)
    }
}
