//! The bodies of the routes that run SQL, give rows as JSON, or explain a query.

use super::QueryStatus;
use freshet_connectors::Health;
use freshet_model::{Field, Plan};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

#[derive(Debug, Serialize, Deserialize)]
pub struct ColumnEntry {
    pub name: String,
    /// As SQL spells it.
    #[serde(rename = "type")]
    pub data_type: String,
}

impl ColumnEntry {
    pub fn all(schema: &[Field]) -> Vec<Self> {
        schema
            .iter()
            .map(|it| Self { name: it.name.clone(), data_type: it.data_type.to_string() })
            .collect()
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct QueryDescription {
    pub id: u64,
    pub sql: String,
    pub columns: Vec<ColumnEntry>,
    /// The same, as a plan has them.
    pub schema: Vec<Field>,
    pub updating: bool,
    /// In which its table is shown.
    pub order: Vec<freshet_model::plan::SortKey>,
    /// The path of its results as server-sent events.
    pub events: String,
    #[serde(flatten)]
    pub status: QueryStatus,
}

#[derive(Debug, Default, Serialize)]
pub struct TableBody {
    pub columns: Vec<ColumnEntry>,
    /// Each an object.
    pub rows: Vec<Box<RawValue>>,
    /// Of a running query's table, the number of the last result that it includes.
    pub position: Option<u64>,
    pub warnings: Vec<String>,
    #[serde(skip)]
    pub(crate) bytes: usize,
}

impl TableBody {
    pub(crate) fn of(plan: &Plan) -> Self {
        Self { columns: ColumnEntry::all(&plan.output().schema), ..Self::default() }
    }
}

/// Of a statement that has something to show.
#[derive(Debug, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Text(String),
    Query(Box<QueryDescription>),
    Table(TableBody),
}

#[derive(Debug, Serialize)]
pub struct Outcomes {
    pub results: Vec<Outcome>,
}

#[derive(Debug, Serialize)]
pub struct SqlProblem {
    pub error: String,
    pub place: Option<Place>,
    /// Of the statements before the one that failed, which have had their effect.
    pub results: Vec<Outcome>,
}

/// In characters, from 1.
#[derive(Debug, Serialize)]
pub struct Place {
    pub line: usize,
    pub column: usize,
    pub width: usize,
    /// The problem and its fix.
    pub message: String,
}

/// Why a query gives what it gives.
#[derive(Debug, Serialize, Deserialize)]
pub struct Diagnosis {
    pub query: QueryStatus,
    pub inputs: Vec<InputStatus>,
    /// How long ago its last result came, if that was since the node started.
    pub silent_for_seconds: Option<f64>,
    /// A word for programs, such as `no_match`.
    pub verdict: String,
    /// The likely cause, with its fix.
    pub cause: String,
}

/// What its owner or its host did not tell in time is `None`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct InputStatus {
    pub stream: String,
    pub owner: String,
    /// Since the query began.
    pub rows_published: Option<u64>,
    /// Those that the results do not reflect yet.
    pub lag_rows: Option<u64>,
    /// Those that passed the filters at the source, since the query last moved or recovered.
    pub rows_matched: Option<u64>,
    /// Those of them that were below the watermark.
    pub rows_late: Option<u64>,
    pub has_event_time: bool,
    pub watermark: Option<String>,
    pub quiet_for_seconds: Option<f64>,
    pub closed: bool,
    /// Of the connector that fills it, at the entity that has that.
    pub source: Option<Health>,
    /// Why its owner did not answer.
    pub error: Option<String>,
}
