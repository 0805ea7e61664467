//! Runs a script that comes as text, for callers that have no planner of their own.

use super::queries::description;
use super::{Came, Here, asked_at};
use crate::api::{NewQuery, Outcome, Outcomes, Place, SqlProblem, TableBody};
use crate::http::{Failure, events};
use crate::node::Node;
use crate::queries::{self, Snapshot, Tie};
use crate::{Client, NodeCatalog, Start};
use anyhow::{Result, bail};
use axum::extract::Query;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::{Extension, Json, Router};
use freshet_model::results::Event;
use freshet_sql::{Script, SqlError, Step};
use serde::Deserialize;
use std::sync::Arc;
use tokio::task::block_in_place;

pub(super) fn routes() -> Router {
    Router::new().route("/v1/sql", post(run))
}

/// As the flags of `freshet sql`.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Request {
    sql: String,
    name: Option<String>,
    on: Option<String>,
    from: Option<String>,
    detach: bool,
    /// Has each query run over what its streams hold now, and its rows come in the answer.
    snapshot: bool,
}

async fn run(
    Extension(node): Here,
    via: Came,
    Query(flags): Query<Request>,
    headers: HeaderMap,
    body: String,
) -> Result<Response, Failure> {
    let request = match headers
        .get(header::CONTENT_TYPE)
        .is_some_and(|it| it.as_bytes().starts_with(b"application/json"))
    {
        true => serde_json::from_str(&body)
            .map_err(|why| anyhow::anyhow!("the body: {why}\n  fix: send {{\"sql\": \"…\"}}"))?,
        false => Request { sql: body, ..flags },
    };
    let mut results = Vec::new();
    let Err(why) = run_all(&node, asked_at(&node, &via), &request, &mut results).await else {
        return Ok(Json(Outcomes { results }).into_response());
    };
    let place = why.downcast_ref().map(|it: &SqlError| Place {
        line: it.line,
        column: it.column,
        width: it.width,
        message: it.message.clone(),
    });
    let problem = SqlProblem { error: format!("{why:#}"), place, results };
    let status =
        if problem.place.is_some() { StatusCode::BAD_REQUEST } else { Failure::from(why).status() };
    Ok((status, Json(problem)).into_response())
}

async fn run_all(
    node: &Arc<Node>,
    at: String,
    request: &Request,
    outcomes: &mut Vec<Outcome>,
) -> Result<()> {
    let from = request
        .from
        .as_deref()
        .map_or(Ok(Start::Now), crate::parse_start)
        .map_err(|fix| anyhow::anyhow!("`from` will not do\n  fix: {fix}"))?;
    let mut script = block_in_place(|| Script::parse("sql", &request.sql))?;
    let mut catalog = block_in_place(|| Client::connect(node.home.path()).map(NodeCatalog::new))?;
    catalog.has_queries = request.snapshot;
    while let Some(step) = block_in_place(|| script.next_step(&mut catalog))? {
        let (query, into) = match step {
            Step::Text(text) => {
                outcomes.push(Outcome::Text(text));
                continue;
            }
            Step::Query(query) if request.snapshot => {
                outcomes.push(Outcome::Table(
                    table_of(Snapshot::take(node, query.sql, query.plan).await?).await?,
                ));
                continue;
            }
            Step::Query(query) => (query, None),
            Step::Insert(query, table) => (query, Some(table.name)),
        };
        let (name, on, run_on) =
            (request.name.clone(), request.on.clone(), script.run_on().map(str::to_owned));
        let new = NewQuery {
            name,
            on,
            run_on,
            from,
            detach: request.detach,
            into,
            ..NewQuery::of(query)
        };
        let (query, follower) = queries::ask(node, at.clone(), None, new).await?;
        // Its results wait a while for the caller to come for them.
        drop(Tie::new(node, &query, follower, true));
        outcomes.push(Outcome::Query(Box::new(description(node, &query)?)));
    }
    Ok(())
}

async fn table_of(mut snapshot: Snapshot) -> Result<TableBody> {
    let mut body = TableBody::of(&snapshot.plan);
    loop {
        match snapshot.next().await {
            Event::Rows(rows) => events::add_rows(&mut body, &rows, &snapshot.plan)?,
            Event::Warning(text) => {
                body.warnings.extend((body.warnings.len() < 64).then_some(text))
            }
            Event::Failed(why) => bail!(why),
            _ => return Ok(body),
        }
    }
}
