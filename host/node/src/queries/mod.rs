//! Queries: those that this entity was asked for, those that it runs, and their moves between
//! entities.
//!
//! The asker owns a query: its text, its numbered results and its moves. A host only runs it. The
//! two talk in one session, which for a query that runs where it was asked is a link in memory.

mod asking;
mod hosting;
mod moving;
mod options;
mod recovery;

pub(crate) use asking::{
    AskedQueries, AskedQuery, Busy, Follower, Tie, Unplaced, adopt, allowed, ask, current_table,
    hand_back, inspect, measure,
};
pub(crate) use hosting::{
    HostedQueries, HostedQuery, QUERY_TABLE, Snapshot, refusal, serve, unwilling,
};
pub(crate) use moving::{
    Moves, drain, hosted_named, move_query, propose_move, refresh_horizons, undrain,
};
pub(crate) use options::Options;

use crate::node::Node;
use anyhow::{Context, Result};
use std::sync::Arc;

/// Begins a head's chores.
pub(crate) fn start(node: &Arc<Node>) {
    tokio::spawn(moving::watch_horizons(node.clone()));
}

/// Takes up the queries that this node followed when it stopped or died.
pub(crate) fn resume(node: &Arc<Node>) -> Result<()> {
    asking::resume(node)
}

/// Before a head stops: keeps its own queries for its next start, and hands over those of others.
pub(crate) async fn leave(node: &Node) -> Result<()> {
    let Ok(head) = node.head() else { return Ok(()) };
    let ((), handed_over) = tokio::join!(head.asked.suspend(), moving::leave(node));
    handed_over.context("some queries are left to their askers to allocate again")
}
