//! Stops a source that no query has read for a while. The next query starts it where it was.

use super::{reading, stream_of};
use crate::lock;
use crate::node::Node;
use anyhow::Result;
use freshet_federation::StreamId;
use freshet_model::Table;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use tokio::task::block_in_place;

const LONGEST_PERIOD: Duration = Duration::from_secs(5);

/// By the table's name.
#[derive(Default)]
pub(super) struct Demand(Mutex<BTreeMap<String, Want>>);

struct Want {
    claims: Arc<()>,
    latest: Instant,
}

impl Demand {
    /// The table counts as read until this is dropped.
    pub fn claim(&self, table: &str) -> Arc<()> {
        let (mut all, latest) = (lock(&self.0), Instant::now());
        let want = all.entry(table.to_owned()).or_insert(Want { claims: Arc::default(), latest });
        want.latest = latest;
        want.claims.clone()
    }

    /// Forgets the tables that have not been claimed for so long, and gives the others.
    fn wanted(&self, linger: Duration) -> BTreeSet<String> {
        let mut all = lock(&self.0);
        all.retain(|_, it| Arc::strong_count(&it.claims) > 1 || it.latest.elapsed() < linger);
        all.keys().cloned().collect()
    }
}

/// Goes on with the sources that are needed after a restart, and looks after them from then on.
pub(crate) fn resume(node: &Arc<Node>) -> Result<()> {
    needed(node)?.iter().try_for_each(|table| reading::start(node, table))?;
    let (period, node) = (LONGEST_PERIOD.min(node.options.linger), Arc::downgrade(node));
    tokio::spawn(async move {
        loop {
            tokio::time::sleep(period).await;
            let Some(node) = node.upgrade() else { return };
            if let Err(why) = stop_unread(&node).await {
                return tracing::warn!("sources that no query reads will go on: {why:#}");
            }
        }
    });
    Ok(())
}

/// The tables that running queries read, and those that end by themselves.
fn needed(node: &Node) -> Result<Vec<Table>> {
    let (mut tables, mut read) = (super::all(node), BTreeSet::<StreamId>::new());
    if !tables.is_empty() {
        for query in node.head()?.asked.all().iter().filter(|it| it.is_running()) {
            read.extend(query.request.origins.iter().map(|it| it.stream));
        }
    }
    let is_read = |table: &Table| stream_of(node, &table.name).is_some_and(|it| read.contains(&it));
    tables.retain(|it| is_read(it) || freshet_connectors::is_bounded(it));
    Ok(tables)
}

async fn stop_unread(node: &Node) -> Result<()> {
    let tables = &node.head()?.tables;
    let _changing = tables.changing.lock().await;
    // In this order, so that a query that is just beginning is seen by one or the other.
    let mut wanted = tables.demand.wanted(node.options.linger);
    for table in needed(node)? {
        drop(tables.demand.claim(&table.name));
        wanted.insert(table.name);
    }
    let running = Vec::from_iter(lock(&tables.sources).iter().flat_map(|all| all.keys().cloned()));
    let unread = running.iter().filter(|name| !wanted.contains(*name));
    block_in_place(|| unread.for_each(|name| tables.stop_source(name)));
    Ok(())
}
