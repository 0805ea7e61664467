//! The asker's part in a move: whether the query may go, where to, and what its host is told.

use super::cutover::{Errand, Fault, Switched};
use super::entry;
use crate::api::MoveOverview;
use crate::lock;
use crate::node::Node;
use crate::queries::AskedQuery;
use crate::queries::asking::{Search, request};
use anyhow::{Error, Result, anyhow, bail, ensure};
use freshet_federation::EntityId;
use freshet_federation::queries::{Order, Standing};
use freshet_model::Plan;
use futures::future::OptionFuture;
use std::sync::Arc;
use tokio::sync::oneshot;
use tokio::time::{Instant, timeout};

/// Gives the entity that runs the query afterwards, or `None` if it has ended. `proposer` has a
/// say only while it is the host.
pub(super) async fn relocate(
    node: &Arc<Node>,
    query: &AskedQuery,
    proposer: Option<EntityId>,
    to: Option<EntityId>,
    standing: Standing,
) -> Result<Option<EntityId>> {
    let _alone = query.moving.lock().await;
    let present = query.whereabouts();
    if !query.is_running() {
        return Ok(None);
    } else if proposer.is_some_and(|proposer| proposer != present.entity) {
        return Ok(Some(present.entity));
    } else if to == Some(present.entity) {
        if standing.by_hand {
            settle(node, query, standing).await;
        }
        return Ok(to);
    }
    let is_repartitioning = to.is_some() && !standing.by_hand;
    ensure!(
        !(is_repartitioning && present.standing.by_hand),
        "it is pinned: {}",
        present.standing.why
    );
    if let Some(obstacle) = query.past.obstacle() {
        bail!("it is pinned: {obstacle}\n  fix: cancel it, and ask again where it is to run");
    }
    let _turn = node.head()?.moves.turns.acquire_many(query.past.weight()).await?;
    let outcome = match to {
        Some(to) => match attempt(node, query, to, standing).await {
            Ok(()) => Ok(to),
            Err(Fault::Target(error) | Fault::Query(error)) => Err(error),
        },
        None => attempt_anywhere(node, query, &standing.why).await,
    };
    match outcome {
        Err(_) if !query.is_running() => Ok(None),
        outcome => outcome.map(Some),
    }
}

async fn attempt_anywhere(node: &Arc<Node>, query: &AskedQuery, cause: &str) -> Result<EntityId> {
    let plan = Plan::from_json(&query.request.plan).map_err(Error::msg)?;
    let (mut search, from) =
        (Search::new(node, &query.request, &plan).await, query.whereabouts().entity);
    search.pass_over(from, &anyhow!("entity `{}`: the query is to leave it", node.name_of(from)));
    loop {
        let (to, why) = search.next(node).await?;
        let standing = Standing { why: format!("{cause}; {why}"), by_hand: false };
        match attempt(node, query, to, standing).await {
            Ok(()) => return Ok(to),
            Err(Fault::Target(reason)) => search.pass_over(to, &reason),
            Err(Fault::Query(error)) => return Err(error),
        }
    }
}

async fn attempt(
    node: &Arc<Node>,
    query: &AskedQuery,
    to: EntityId,
    standing: Standing,
) -> Result<(), Fault> {
    let (began, from, (outcome, switched)) =
        (Instant::now(), query.whereabouts().entity, oneshot::channel());
    drop(query.errands.send(Box::new(Errand { to, standing: standing.clone(), outcome })).await);
    let switched = switched.await.unwrap_or_else(|_| Err(anyhow!("it has ended").into()));
    let (moves, name) = (&node.head()?.moves, &query.request.name);
    let entry = entry(node, name, [from, to], &standing.why, began);
    match switched {
        Ok(Switched { old, pause }) => {
            moves.record(MoveOverview { pause_ms: pause.as_secs_f64() * 1e3, ..entry });
            let stop =
                OptionFuture::from(old.map(|old| timeout(node.options.patience, old.stop())));
            tokio::join!(stop, settle(node, query, standing));
            Ok(())
        }
        Err(fault) => {
            let (Fault::Target(error) | Fault::Query(error)) = &fault;
            moves.record(MoveOverview { error: Some(format!("{error:#}")), ..entry });
            Err(fault)
        }
    }
}

/// Tells the host how the query stands. If the host is lost, the next one is told.
async fn settle(node: &Arc<Node>, query: &AskedQuery, standing: Standing) {
    lock(&query.whereabouts).standing = standing;
    query.record_place();
    let present = query.whereabouts();
    let order = Order::Settle { run: present.line, standing: present.standing };
    drop(request(node, present.entity, &order).await);
}
