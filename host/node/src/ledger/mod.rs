//! The ledger at an entity's head: measures its work, records it, and shares the records.

pub mod api;
mod books;
mod meter;
mod options;
mod settle;

pub(crate) use options::Options;
pub(crate) use settle::serve;

use crate::http::Failure;
use crate::node::Node;
use crate::queries::HostedQuery;
use crate::streams::Unknown;
use crate::{Home, peers};
use anyhow::Result;
use api::{LedgerScope, Statement};
use axum::routing::post;
use axum::{Extension, Json, Router};
use freshet_federation::{Directory, EntityId};
use freshet_ledger::message::Opening;
use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;
use tokio::sync::Notify;
use tokio::task::block_in_place;
use tokio::time::{Instant, sleep, sleep_until, timeout};

/// The queries that end within this time share a record.
const GATHERING: Duration = Duration::from_secs(1);
/// A running query gets a line once it has taken this many microseconds, so idle ones cost none.
const WORTH_A_LINE: u64 = 100_000;
/// Once in this many periods it gets one for any time at all.
const PERIODS_TO_CARRY: u64 = 60;
const TIME_TO_STOP: Duration = Duration::from_secs(2);

#[derive(Default)]
pub(crate) struct State {
    meter: meter::Meter,
    books: books::Books,
    query_ended: Notify,
}

/// Publishes the entity's prices, and begins to record its work.
pub(crate) async fn start(node: &Arc<Node>) -> Result<()> {
    let books = &node.head()?.ledger.books;
    let partners = books.open_all(node);
    books.tariff(node)?;
    tokio::spawn(keep(node.clone(), partners));
    Ok(())
}

/// Runs for as long as the head does.
async fn keep(node: Arc<Node>, partners: Vec<EntityId>) -> Result<()> {
    let (State { meter, query_ended, .. }, period) =
        (&node.head()?.ledger, node.options.ledger.period);
    let (mut liveness, mut due, mut periods) = (node.liveness.watch(), Instant::now() + period, 0);
    share(&node, partners).await?;
    loop {
        tokio::select! {
            biased;
            () = sleep_until(due) => {
                (due, periods) = (Instant::now() + period, periods + 1);
                let least = if periods % PERIODS_TO_CARRY == 0 { 1 } else { WORTH_A_LINE };
                meter.read_all(&node, None, least)?;
            }
            () = query_ended.notified() => sleep(GATHERING).await,
            _ = liveness.changed() => sleep(GATHERING).await,
        }
        share(&node, Vec::new()).await?;
    }
}

/// Records what the meter has, and sends each payer that is up what it lacks.
async fn share(node: &Node, also_with: Vec<EntityId>) -> Result<()> {
    let State { meter, books, .. } = &node.head()?.ledger;
    let all = BTreeSet::from_iter([meter.payers(), books.payers_behind(node), also_with].concat());
    let opening = Opening { settle: false };
    for (entity, error) in settle::with_each(node, Vec::from_iter(all), opening).await {
        let is_down = node.liveness.is_up(entity) == Some(false);
        if !is_down || error.is::<freshet_ledger::Error>() {
            tracing::warn!("could not settle with `{}`: {error:#}", node.name_of(entity));
        }
    }
    Ok(())
}

/// Charges a query's last work. To be called before it is dropped or cancelled.
pub(crate) fn query_ended(node: &Node, query: &HostedQuery) {
    if let (Ok(head), Ok(_)) = (node.head(), node.key()) {
        // One that has had no line gets one even for no time, so that it is seen to have run.
        head.ledger.meter.read(query, query.charged.load(Relaxed).min(1));
        head.ledger.query_ended.notify_one();
    }
}

/// Records all that is outstanding, at the prices that it was done at.
pub(crate) async fn stop(node: &Arc<Node>) {
    let (Ok(head), Ok(_)) = (node.head(), node.key()) else { return };
    let meter = &head.ledger.meter;
    let settling = async {
        meter.read_to_date(node, None).await?;
        drop(timeout(TIME_TO_STOP, share(node, Vec::new())).await);
        meter.payers().into_iter().try_for_each(|payer| books::record(node, payer))
    };
    settling.await.unwrap_or_else(|error| tracing::error!("work went unrecorded: {error:#}"));
}

pub(crate) fn routes() -> Router {
    Router::new().route("/v1/ledger", post(settle_and_audit))
}

async fn settle_and_audit(
    Extension(node): Extension<Arc<Node>>,
    Json(scope): Json<LedgerScope>,
) -> Result<Json<Statement>, Failure> {
    let meter = &node.key().and(node.head())?.ledger.meter;
    // Also so that the tariffs of the records to come are known.
    peers::ask_around(&node, |_| None::<()>).await;
    let directory = node.directory();
    let only = entity_in(&scope, &directory)?;
    meter.read_to_date(&node, only).await?;
    let members = directory.members().iter().map(|member| member.id);
    let members = members.filter(|&member| only.is_none_or(|only| member == only)).collect();
    let unsettled = settle::with_each(&node, members, Opening { settle: true }).await;
    let mut statement = block_in_place(|| audit(&node.home, &node.directory(), node.id, &scope))?;
    statement.warnings.extend(unsettled.into_iter().map(|(entity, error)| {
        format!(
            "not settled with `{}`, so recent work may be missing: {error:#}",
            node.name_of(entity)
        )
    }));
    Ok(Json(statement))
}

fn entity_in(scope: &LedgerScope, directory: &Directory) -> Result<Option<EntityId>, Unknown> {
    let all = Vec::from_iter(directory.members_ever());
    let known = || all.iter().map(|member| member.name.as_str());
    let find = |name: &String| {
        let found = freshet_model::names::find(name, known());
        found.map(|at| all[at].id).map_err(|_| Unknown::among("entity", name, known()))
    };
    scope.entity.as_ref().map(find).transpose()
}

/// The statement of what is in a head's folder.
pub(crate) fn audit(
    home: &Home,
    directory: &Directory,
    me: EntityId,
    scope: &LedgerScope,
) -> Result<Statement> {
    let with = entity_in(scope, directory)?;
    Ok(freshet_ledger::audit(&books::folder(home), directory, me, with, scope.period)?)
}
