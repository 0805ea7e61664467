//! The routes about queries.

use super::{Answer, Came, Here, Name, asked_at, client};
use crate::api::*;
use crate::http::{Failure, Forbidden, events, results};
use crate::node::Node;
use crate::queries::{self, AskedQuery, Snapshot, Tie};
use crate::streams::Absent;
use crate::{diagnosis, sinks, streams};
use anyhow::{bail, ensure};
use axum::extract::{Path, Query};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Extension, Json, Router};
use freshet_federation::frames::Report;
use freshet_model::Plan;
use serde::Deserialize;
use std::sync::Arc;
use tokio::task::block_in_place;

pub(super) fn routes() -> Router {
    Router::new()
        .route("/v1/queries", post(ask))
        .route("/v1/queries/{name}", get(describe).delete(cancel))
        .route("/v1/queries/{name}/results", get(attach))
        .route("/v1/queries/{name}/events", get(stream_events))
        .route("/v1/queries/{name}/table", get(table))
        .route("/v1/queries/{name}/diagnosis", get(diagnose))
        .route("/v1/queries/{name}/move", post(move_query))
        .route("/v1/snapshots", post(snapshot))
        .route("/v1/placements", post(preview))
}

fn started(node: &Node, query: &AskedQuery, before: u64, via: &Came) -> QueryStarted {
    QueryStarted {
        name: query.request.name.clone(),
        id: query.id,
        entity: node.name_of(query.whereabouts().entity),
        plan: query.request.plan.clone(),
        before,
        lingers: via.is_some() && !query.is_detached,
    }
}

async fn ask(
    Extension(node): Here,
    via: Came,
    Json(new): Json<NewQuery>,
) -> Result<Response, Failure> {
    let at = client(&via).map_or_else(|| asked_at(&node, &via), |it| it.name.clone());
    let (query, follower) =
        queries::ask(&node, at, client(&via).map(|it| it.invitation), new).await?;
    let started = started(&node, &query, 0, &via);
    Ok(match query.is_detached {
        true => Json(started).into_response(),
        false => results::body(&started, Tie::new(&node, &query, follower, via.is_some())),
    })
}

#[derive(Deserialize)]
struct Which {
    /// From a client that has had the query's results, and comes back. It goes before the name.
    id: Option<u64>,
    after: Option<u64>,
}

fn find_query(
    node: &Node,
    name: &str,
    id: Option<u64>,
    via: &Came,
) -> anyhow::Result<Arc<AskedQuery>> {
    let asked = &node.head()?.asked;
    let found = match id {
        Some(id) => asked.with_id(id).ok_or_else(|| streams::Unknown::gone(name)),
        None => asked.named(name),
    };
    let query = match found {
        Err(_) if !node.is_first() => bail!(Absent(node.first_name())),
        found => found?,
    };
    ensure!(
        client(via).is_none_or(|it| query.client == Some(it.invitation)),
        Forbidden(format!("query `{name}` is not this client's\n  fix: ask for one of your own"))
    );
    Ok(query)
}

/// A hold on a query's results, and how many came before the first that it gives.
fn tie(
    node: &Node,
    query: &Arc<AskedQuery>,
    Which { id, after }: Which,
    is_remote: bool,
) -> anyhow::Result<(Tie, u64)> {
    if id.is_some() && after > Some(query.log.results()) && !query.is_detached {
        query.cancel();
        bail!(
            "the node lost the latest results of query `{}` when its machine went down\n  \
             fix: ask again; a query that is detached outlasts that too",
            query.request.name
        );
    }
    let (follower, before) = query.log.follow(after)?;
    let is_own = query.is_detached || id.is_some();
    Ok((
        if is_own {
            Tie::new(node, query, follower, is_remote)
        } else {
            Tie::onlooker(query, follower)
        },
        before,
    ))
}

async fn attach(
    Extension(node): Here,
    via: Came,
    Path(name): Name,
    Query(which): Query<Which>,
) -> Result<Response, Failure> {
    let query = find_query(&node, &name, which.id, &via)?;
    let (tie, before) = tie(&node, &query, which, via.is_some())?;
    Ok(results::body(&started(&node, &query, before, &via), tie))
}

async fn stream_events(
    Extension(node): Here,
    via: Came,
    Path(name): Name,
    Query(which): Query<Which>,
) -> Result<Response, Failure> {
    let (query, after) = (find_query(&node, &name, which.id, &via)?, which.after);
    let summary = query.log.summary();
    // Any answer but 200 stops a reader that comes back by itself.
    let gone =
        |why: String| Ok(crate::http::problem(StatusCode::GONE, format!("query `{name}` {why}")));
    match summary.ending.filter(|_| after >= Some(summary.results)) {
        Some(Report::Failed(why)) => return gone(format!("has failed: {why}")),
        Some(Report::Cancelled) => return gone("was cancelled".into()),
        Some(_) => return Ok(StatusCode::NO_CONTENT.into_response()),
        None => {}
    }
    let (tie, before) = tie(&node, &query, which, true)?;
    Ok(events::body(&query, tie, before, after.unwrap_or(before))?)
}

pub(super) fn description(node: &Node, query: &AskedQuery) -> anyhow::Result<QueryDescription> {
    let plan = Plan::from_json(&query.request.plan).map_err(anyhow::Error::msg)?;
    Ok(QueryDescription {
        id: query.id,
        sql: query.request.sql.clone(),
        columns: ColumnEntry::all(&plan.output().schema),
        schema: plan.output().schema.clone(),
        updating: plan.output().updating,
        order: plan.order.clone(),
        events: format!("/v1/queries/{}/events?id={}", query.request.name, query.id),
        status: crate::status::asked(node, query),
    })
}

async fn describe(
    Extension(node): Here,
    via: Came,
    Path(name): Name,
    which: Query<Which>,
) -> Answer<QueryDescription> {
    Ok(Json(description(&node, &*find_query(&node, &name, which.id, &via)?)?))
}

async fn table(Extension(node): Here, via: Came, Path(name): Name) -> Answer<TableBody> {
    let table = queries::current_table(&*find_query(&node, &name, None, &via)?).await?;
    let mut body = TableBody { position: Some(table.position), ..TableBody::of(&table.plan) };
    body.warnings.extend(
        (table.dropped > 0)
            .then(|| format!("the first {} results are no longer kept", table.dropped)),
    );
    block_in_place(|| events::add_rows(&mut body, &table.rows, &table.plan))?;
    Ok(Json(body))
}

/// Also of a query that this entity only runs.
async fn diagnose(Extension(node): Here, via: Came, Path(name): Name) -> Answer<Diagnosis> {
    Ok(Json(match find_query(&node, &name, None, &via) {
        Ok(query) => diagnosis::of_asked(&node, &query).await?,
        Err(why) if client(&via).is_some() => Err(why)?,
        Err(_) => diagnosis::of_hosted(&node, &*queries::hosted_named(&node, &name)?).await?,
    }))
}

async fn snapshot(
    Extension(node): Here,
    Json(new): Json<NewSnapshot>,
) -> Result<Response, Failure> {
    let plan = Plan::from_json(&new.plan).map_err(anyhow::Error::msg)?;
    let (snapshot, entity) = (Snapshot::take(&node, new.sql, plan).await?, node.name_of(node.id));
    let started = QueryStarted {
        name: "snapshot".into(),
        id: 0,
        lingers: false,
        entity,
        plan: new.plan,
        before: 0,
    };
    Ok(results::of_snapshot(&started, snapshot))
}

async fn cancel(
    Extension(node): Here,
    via: Came,
    Path(name): Name,
    which: Query<Which>,
) -> Answer<()> {
    let found = find_query(&node, &name, which.id, &via);
    if found.as_ref().is_err_and(|why| !why.is::<Forbidden>())
        && let Some(query) = node.head()?.hosted.running().iter().find(|query| query.name == name)
    {
        let asker = node.name_of(query.asked_by);
        let problem = format!("query `{name}` belongs to entity `{asker}`\n  fix: cancel it there");
        return Err(anyhow::Error::msg(problem).into());
    }
    let query = found?;
    query.cancel();
    // On a full disk it is cancelled all the same, and that is written when there is room.
    drop(query.log.try_to_write().await);
    tokio::spawn(async move { sinks::wind_up(&node, query.id).await }).await??;
    Ok(Json(()))
}

/// This and a drain go on to their end even if the client leaves.
async fn move_query(Extension(node): Here, Path(name): Name, Json(to): Json<Move>) -> Answer<()> {
    let moving = tokio::spawn(async move { queries::move_query(&node, &name, &to.to).await });
    Ok(Json(moving.await??))
}

async fn preview(Extension(node): Here, Json(draft): Json<Draft>) -> Answer<Vec<FragmentOverview>> {
    let plan = Plan::from_json(&draft.plan).map_err(anyhow::Error::msg)?;
    plan.check().map_err(anyhow::Error::msg)?;
    Ok(Json(node.head()?.entity.preview(&plan)))
}
