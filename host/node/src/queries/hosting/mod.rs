//! The host's side: runs queries on this entity's engine, for the entities that asked.

mod checkpoints;
mod intake;
mod line;
mod milestones;
mod recall;
mod registry;
mod run;
mod session;
mod snapshot;

pub(crate) use snapshot::{QUERY_TABLE, Snapshot};

pub(crate) use registry::{HostedQueries, HostedQuery, refusal, unwilling};
pub(crate) use session::serve;
