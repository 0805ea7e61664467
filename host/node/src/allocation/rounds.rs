//! An entity's side of a round of repartitioning: its stock, the decision, and the moves.

use super::sampler::LEAST_RATE;
use super::{SATURATED, abilities, drive, is_alone};
use crate::lock;
use crate::node::Node;
use crate::queries::{self, HostedQuery};
use anyhow::Result;
use freshet_allocation::footprint::Flows;
use freshet_allocation::partition::QUERY_MOVE_BYTES;
use freshet_allocation::protocol::{Group, Motive, Order, Round, RoundId, Stock};
use futures::{StreamExt, stream};
use std::sync::{Arc, Weak};

/// How many of its queries an entity hands over at a time.
const AT_ONCE: usize = 16;
/// What it costs to move a query whose streams are idle, or have not begun. It disturbs nobody then,
/// and there is no better time to bring similar queries together.
const IDLE_MOVE_BYTES: f64 = 500.0;

#[derive(Default)]
pub(super) struct Stocks {
    pub given: u64,
    /// The queries of each group in the latest.
    latest: Option<(RoundId, Vec<Vec<Weak<HostedQuery>>>)>,
}

/// It blocks.
pub(super) fn take_stock(node: &Arc<Node>, round: RoundId) -> Result<()> {
    let head = node.head()?;
    let takes_part = !is_alone(node) && queries::unwilling(node).is_none();
    let stock = takes_part.then(|| {
        let (running, mut flows) = (head.hosted.running(), Flows::default());
        let mut queries =
            Vec::from_iter(running.iter().map(|query| describe(node, query, &mut flows)));
        let capacity = lock(&head.allocation.book.pages).capacity;
        if head.entity.load() >= SATURATED {
            queries.push(filler(capacity, &queries));
        }
        let (stock, groups) = Stock::of(capacity, abilities(node, head), flows, &queries);
        let members =
            |group: Vec<usize>| group.iter().map(|&it| Arc::downgrade(&running[it])).collect();
        let mut stocks = lock(&head.allocation.stocks);
        stocks.latest = Some((round, groups.into_iter().map(members).collect()));
        stocks.given += 1;
        stock
    });
    drive(node, |core, now| core.give_stock(now, round, stock));
    Ok(())
}

/// Whatever else fills an engine that says it is full, so that a round sends it nothing. It is
/// pinned, and so in no group that may be ordered to move.
fn filler(capacity: f64, queries: &[Group]) -> Group {
    let load = (capacity - queries.iter().map(|it| it.load).sum::<f64>()).max(0.0);
    Group { queries: 1, load, allowed: Some(Vec::new()), ..Group::default() }
}

/// Adds the flows of its streams to `all`.
fn describe(node: &Node, query: &HostedQuery, all: &mut Flows) -> Group {
    let ((mut group, flows), mobility) = (query.ticket.group(), query.mobility(&node.directory()));
    let rows: f64 = flows.iter().map(|it| it.1.rows_per_second).sum();
    let row_bytes = flows.traffic(&group.footprint, None) / rows.max(1.0);
    let is_idle = flows.iter().all(|it| it.1.rows_per_second <= LEAST_RATE);
    let charge = if is_idle { IDLE_MOVE_BYTES } else { QUERY_MOVE_BYTES };
    group.move_cost = charge + mobility.replay_rows as f64 * row_bytes;
    group.allowed = group.allowed.or(mobility.pinned.map(|_| Vec::new())).or(mobility.allowed);
    all.extend(flows.iter().map(|(&stream, flow)| (stream, flow.clone())));
    group
}

/// It blocks.
pub(super) fn decide(node: &Arc<Node>, round: &Round) {
    let orders = round.decide();
    let (entities, groups) = (round.stocks.len(), orders.len());
    if groups > 0 {
        tracing::info!(
            "repartitioning {entities} entities: {groups} group(s) of queries are to move"
        );
    }
    drive(node, |core, now| core.give_orders(now, round.number, &orders));
}

pub(super) async fn obey(node: Arc<Node>, round: RoundId, orders: Vec<Order>) -> Result<()> {
    let latest = lock(&node.head()?.allocation.stocks).latest.take_if(|it| it.0 == round);
    let (mut groups, mut moves) = (latest.map(|it| it.1).unwrap_or_default(), Vec::new());
    for order in orders.into_iter().filter(|it| it.to != node.id) {
        let members = groups.get_mut(order.group as usize).map(std::mem::take).unwrap_or_default();
        moves.extend(members.into_iter().map(|query| (query, order)));
    }
    let coordinator = node.name_of(round.coordinator);
    let hand_over = |(query, order)| hand_over(&node, query, order, &coordinator);
    stream::iter(moves).for_each_concurrent(AT_ONCE, hand_over).await;
    drive(&node, |core, _| core.finish_moves(round));
    Ok(())
}

async fn hand_over(node: &Node, query: Weak<HostedQuery>, order: Order, coordinator: &str) {
    // It may have ended, or been put in its place by hand, since the stock was taken.
    let Some(query) = query.upgrade().filter(|it| it.mobility(&node.directory()).pinned.is_none())
    else {
        return;
    };
    let motive = match order.motive {
        Motive::Balance => "to balance the load",
        Motive::Traffic => "to send less data twice",
    };
    let why = format!("coordinator `{coordinator}` repartitioned, {motive}");
    if let Err(cause) = queries::propose_move(node, &query, order.to, why).await {
        let (name, to) = (&query.name, node.name_of(order.to));
        tracing::info!("query `{name}` stays, and does not move to `{to}`: {cause:#}");
        query.ticket.stick();
    }
}
