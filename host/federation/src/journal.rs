//! What an asker writes down about its queries, so that they outlast its process.
//!
//! An entry is a query's id and an [`Entry`], in postcard. A frame follows [`Entry::Frame`].

use crate::frames::Report;
use crate::queries::{CheckpointId, Cut, Origin, QueryRequest, Standing};
use crate::{ClientId, EntityId};
use freshet_model::results::LateRows;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Entry {
    /// A query's first entry. It replaces all earlier ones of the same id.
    Begin(Box<Opening>),
    /// A frame of [`Report`], with so many results.
    Frame(u64),
    Place(Place),
    Base(Base),
    Late(LateRows),
    /// The table that all results so far come to.
    Table(TableCopy),
    Ended(Report),
    Forgotten,
    /// Of no query: the entries that follow stand for all before it.
    Reset,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Opening {
    pub request: QueryRequest,
    pub is_detached: bool,
    /// The client that asked for it, unless an administrator of the entity did.
    pub client: Option<ClientId>,
    /// How many results came before the first frame.
    pub before: u64,
}

/// Where a query runs.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Place {
    pub host: EntityId,
    pub engine: String,
    pub standing: Standing,
}

/// The cut from which a query can go on.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Base {
    pub cut: Cut,
    /// Where the query began, as far as that is known there.
    pub origins: Vec<Origin>,
    /// How many results its client had been given there, and how many rows were late.
    pub results: u64,
    pub late_rows: u64,
    /// The entity that has its state at the cut, if one does.
    pub checkpoint: Option<(EntityId, CheckpointId)>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TableCopy {
    /// The sum of its rows' hashes.
    pub digest: u64,
    /// Each encoded row and how often it is there, unless they were too many to keep.
    pub rows: Option<Vec<(Vec<u8>, i64)>>,
}
