//! The JSON bodies of a node's HTTP API. `http/openapi.json` describes the routes.

mod results;

pub use freshet_connectors::{Health, State};
pub use results::*;

use crate::Start;
use freshet_model::{Field, Table};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

pub use crate::allocation::api::*;
pub use crate::coordinator::CoordinatorStatus;
pub use crate::ledger::api::*;
pub use crate::trees::TreeStatus;
pub use freshet_entity::{FragmentOverview, MoveOverview, ProcessorOverview};

/// The body of every answer that is not a success.
#[derive(Debug, Serialize, Deserialize)]
pub struct Problem {
    pub error: String,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct NewInvitation {
    pub valid_for_ms: u64,
    #[serde(default)]
    pub administrator: bool,
    /// Whether it is for a processor of this entity, and not for an entity.
    #[serde(default)]
    pub processor: bool,
    /// The same for a client.
    #[serde(default)]
    pub client: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MemberRole {
    Founder,
    Administrator,
    Entity,
    Processor,
    Client,
}

/// An entity of the federation, or a processor or client of this one.
#[derive(Debug, Serialize, Deserialize)]
pub struct MemberEntry {
    pub name: String,
    pub role: MemberRole,
    /// The start of the public key on its links; of an entity, its head's.
    pub key: Option<String>,
    /// Not known of a client.
    pub up: Option<bool>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Token {
    pub token: String,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct NewStream {
    pub table: Table,
    #[serde(default)]
    pub if_not_exists: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct NewColumns {
    pub columns: Vec<Field>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StreamEntry {
    pub owner: String,
    pub table: Table,
    /// Of one of this entity's private tables, whose options are left out.
    #[serde(default)]
    pub connector: Option<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Secret {
    pub value: String,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct NewBackup {
    /// A new folder on the machine of the entity's first node.
    pub to: std::path::PathBuf,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Appended {
    pub rows: u64,
    /// How many of them lay more than a day ahead of the node's clock.
    pub future_rows: u64,
    /// Those that it had under the same key already. They are not among `rows`.
    pub repeated_rows: u64,
    /// How many it has under that key now, which a publisher need not send again.
    pub key_rows: u64,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct NewQuery {
    pub name: Option<String>,
    pub sql: String,
    /// The text of the plan's JSON form.
    pub plan: String,
    pub on: Option<String>,
    /// The only entities that may run it, with commas between them. The node's own
    /// `queries.run-on` holds as well.
    #[serde(default)]
    pub run_on: Option<String>,
    pub from: Start,
    /// Whether it runs on with no client. Otherwise it lasts as long as the request.
    #[serde(default)]
    pub detach: bool,
    /// The stream or table that its results go to. Such a query is always detached.
    #[serde(default)]
    pub into: Option<String>,
}

impl NewQuery {
    /// With a name and a host chosen for it, from the next row on.
    pub fn of(freshet_sql::Query { sql, plan }: freshet_sql::Query) -> Self {
        let (name, on, run_on, detach, into) = Default::default();
        Self { name, sql, plan: plan.to_json(), on, run_on, from: Start::Now, detach, into }
    }
}

/// A query to run once, over what its streams hold now.
#[derive(Debug, Serialize, Deserialize)]
pub struct NewSnapshot {
    pub sql: String,
    /// The text of the plan's JSON form.
    pub plan: String,
}

/// The answer for a detached query, and the first frame of any query's results.
#[derive(Debug, Serialize, Deserialize)]
pub struct QueryStarted {
    pub name: String,
    /// By which a client that has lost its connection finds the same query again.
    pub id: u64,
    /// Whether it outlives its connection for a while, unless it is cancelled.
    pub lingers: bool,
    pub entity: String,
    pub plan: String,
    /// How many results came before the first that follows.
    pub before: u64,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Move {
    /// An entity, or a processor of this one.
    pub to: String,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Cpu {
    /// The new value of `processor.cpu`.
    pub cpu: f64,
}

/// A query that is only to be placed on paper.
#[derive(Debug, Serialize, Deserialize)]
pub struct Draft {
    /// The text of the plan's JSON form.
    pub plan: String,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Status {
    pub entity: String,
    /// The processor that was asked, and where it listens.
    pub node: String,
    /// The one that is the entity's head.
    pub head: String,
    /// What needs an administrator, such as a full disk.
    pub troubles: Vec<String>,
    pub addresses: Vec<String>,
    pub members: Vec<MemberStatus>,
    /// Whether the whole entity is drained, and so takes no queries.
    pub drained: bool,
    /// The value of `placement.policy`.
    pub policy: String,
    pub processors: Vec<ProcessorOverview>,
    pub coordinator: CoordinatorStatus,
    pub allocation: AllocationStatus,
    /// Every stream of the federation.
    pub catalog: Vec<CatalogStatus>,
    /// This entity's tables that have connectors.
    pub connectors: Vec<ConnectorStatus>,
    /// For each stream of this entity whose name went to another's, what happened.
    pub clashes: Vec<String>,
    /// The streams that this entity owns or has received.
    pub streams: Vec<StreamStatus>,
    /// The dissemination trees of those streams.
    pub trees: Vec<TreeStatus>,
    /// The queries that this entity runs or asked for.
    pub queries: Vec<QueryStatus>,
    /// The latest, between processors and between entities, oldest first.
    pub moves: Vec<MoveOverview>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct MemberStatus {
    pub name: String,
    pub up: bool,
    pub administrator: bool,
    /// The one that it last started with.
    pub engine: Option<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct CatalogStatus {
    pub name: String,
    pub owner: String,
    /// Each as `name TYPE`.
    pub columns: Vec<String>,
    /// Whether only those with a grant may read it.
    pub restricted: bool,
    /// Each as in `SELECT (price) TO b`.
    pub grants: Vec<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct ConnectorStatus {
    pub table: String,
    pub connector: String,
    /// Each as `name TYPE`.
    pub columns: Vec<String>,
    /// `None` if it cannot be read. Its sinks are with their queries.
    pub source: Option<Health>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SinkStatus {
    /// A table or a stream.
    pub table: String,
    /// The number of the last result that is written.
    pub written: u64,
    #[serde(flatten)]
    pub health: Health,
}

/// Rows and bytes are those that crossed links between entities since the head started.
#[derive(Debug, Serialize, Deserialize)]
pub struct StreamStatus {
    pub name: String,
    /// The entity that it comes from; `None` at its owner.
    pub parent: Option<String>,
    pub children: Vec<String>,
    pub delegate: String,
    pub rows_in: u64,
    pub bytes_in: u64,
    pub rows_out: u64,
    pub bytes_out: u64,
    /// Only at its owner.
    pub log: Option<LogStatus>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct LogStatus {
    pub oldest_offset: u64,
    pub next_offset: u64,
    pub watermark: Option<String>,
    pub closed: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct QueryStatus {
    pub name: String,
    /// Where it runs.
    pub entity: String,
    pub asked_by: String,
    /// `running`, `finished`, `failed` or `cancelled`; `recovering`, from the loss of its run until
    /// it has another; `waiting`; `arriving`, at an entity that it is being moved to; or `writing`,
    /// when only its sink has yet to finish.
    pub state: String,
    /// What it waits for: a stream whose owner is down, a source or sink, or room on the disk.
    pub waiting_for: Option<String>,
    /// Its latest, at the entity that runs it.
    pub checkpoint: Option<CheckpointStatus>,
    pub engine: String,
    /// Why it is on that entity.
    pub why: Option<String>,
    /// Why repartitioning does not move it to another entity.
    pub pinned_because: Option<String>,
    /// The performance ratio: delay over evaluation time. This and what follows, to `fragments`,
    /// are known only to the entity that runs it.
    pub pr: Option<f64>,
    /// The 95th percentile.
    pub delay_ms: Option<f64>,
    pub evaluation_ms: Option<f64>,
    /// Whether `move` put it on its processor.
    pub pinned: bool,
    /// Over all edges between its fragments, the pairs of processors that rows cross.
    pub connections: usize,
    /// Its commuting filters, in the order in which they run.
    pub filter_order: Vec<String>,
    /// It runs inside an engine's adapter, as one fragment whose operator is the engine.
    pub opaque: bool,
    /// Those that it reads.
    pub streams: Vec<String>,
    pub fragments: Vec<FragmentOverview>,
    /// This and the rest are known only to the node that was asked.
    pub results: Option<u64>,
    pub late_rows: Option<u64>,
    /// For each stream that it reads, the offset below which the results are complete.
    pub offsets: Option<Vec<u64>>,
    /// The version of each user's function that it calls, by name.
    pub functions: BTreeMap<String, u32>,
    pub sink: Option<SinkStatus>,
    pub error: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct CheckpointStatus {
    /// From 1 in each run, or 0 if none has succeeded.
    pub round: u32,
    /// When it was stored, in microseconds since 1970.
    pub at: i64,
    /// What it added to the earlier ones.
    pub bytes: u64,
    /// Processors, or the URL of an object store.
    pub kept_on: Vec<String>,
    /// Why a later one has failed.
    pub error: Option<String>,
}
