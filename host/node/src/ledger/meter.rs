//! Turns the running totals of queries and feeds into work that is yet to be recorded.

use crate::node::Node;
use crate::queries::HostedQuery;
use crate::{lock, processors};
use anyhow::Result;
use freshet_federation::{EntityId, StreamId};
use freshet_ledger::Work;
use std::collections::{BTreeMap, HashMap};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::time::Duration;
use tokio::task::block_in_place;
use tokio::time::sleep;

/// By then the processors have reported the work that a running query has done so far.
const TIME_TO_REPORT: Duration = Duration::from_millis(300);

#[derive(Default)]
pub(super) struct Meter {
    /// For each payer.
    outstanding: Mutex<BTreeMap<EntityId, BTreeMap<Work, u64>>>,
    /// The bytes sent to each child that have been taken into account.
    relayed: Mutex<HashMap<(StreamId, EntityId), u64>>,
}

impl Meter {
    pub fn payers(&self) -> Vec<EntityId> {
        lock(&self.outstanding).keys().copied().collect()
    }

    pub fn take(&self, payer: EntityId) -> BTreeMap<Work, u64> {
        lock(&self.outstanding).remove(&payer).unwrap_or_default()
    }

    pub fn add(&self, payer: EntityId, work: Work, quantity: u64) {
        let mut outstanding = lock(&self.outstanding);
        let sum = outstanding.entry(payer).or_default().entry(work).or_default();
        *sum = sum.saturating_add(quantity);
    }

    /// Takes a query's new execution time, if that is at least so many microseconds.
    pub fn read(&self, query: &HostedQuery, least: u64) {
        let total = query.handle.usage().execution_time;
        if total.saturating_sub(query.charged.load(Relaxed)) >= least {
            let new = total.saturating_sub(query.charged.fetch_max(total, Relaxed));
            self.add(query.asked_by, Work::execution(&query.name, &query.client), new);
        }
    }

    /// The same for the running queries of one payer or of all, and takes all bytes relayed.
    pub fn read_all(&self, node: &Node, payer: Option<EntityId>, least: u64) -> Result<()> {
        let head = node.head()?;
        block_in_place(|| running(node, payer).iter().for_each(|query| self.read(query, least)));
        let (directory, mut relayed) = (node.directory(), lock(&self.relayed));
        for (stream, traffic) in head.delegation.traffic(node) {
            for (child, total) in traffic.sent {
                // A processor's tallies may come out of order.
                let counted = relayed.entry((stream, child)).or_default();
                if total > *counted {
                    let work = Work::relay(&directory.name_of_stream(stream));
                    self.add(child, work, total - std::mem::replace(counted, total));
                }
            }
        }
        Ok(())
    }

    /// Takes all that has been done until now, on every processor.
    pub async fn read_to_date(&self, node: &Node, payer: Option<EntityId>) -> Result<()> {
        if !running(node, payer).is_empty() {
            sleep(TIME_TO_REPORT).await;
        }
        processors::brief_all(node).await;
        self.read_all(node, payer, 1)
    }
}

fn running(node: &Node, payer: Option<EntityId>) -> Vec<Arc<HostedQuery>> {
    let mut queries = node.head().map(|head| head.hosted.running()).unwrap_or_default();
    queries.retain(|query| payer.is_none_or(|payer| query.asked_by == payer));
    queries
}
