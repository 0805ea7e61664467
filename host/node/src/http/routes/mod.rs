//! What each route does. `openapi.json` describes them all.

mod members;
mod queries;
mod sql;
mod streams;

use super::{Failure, Via};
use crate::api::Status;
use crate::node::Node;
use crate::status::Reach;
use crate::{metrics, peers, processors};
use axum::extract::{Path, Query};
use axum::http::header;
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Extension, Json, Router};
use freshet_federation::Enrolment;
use serde::Deserialize;
use std::sync::Arc;

type Here = Extension<Arc<Node>>;
type Name = Path<String>;
type Came = Option<Extension<Via>>;
type Answer<T> = Result<Json<T>, Failure>;

pub(super) fn all() -> Router {
    Router::new()
        .route("/metrics", get(metrics))
        .route("/v1/status", get(status))
        .merge(members::routes())
        .merge(streams::routes())
        .merge(queries::routes())
        .merge(sql::routes())
}

#[derive(Deserialize)]
struct Scope {
    #[serde(default)]
    reach: Reach,
}

async fn status(
    Extension(node): Here,
    via: Came,
    Query(Scope { reach }): Query<Scope>,
) -> Answer<Status> {
    // So that it shows what another command has just done at another node.
    if reach == Reach::Fresh {
        let gossip = peers::ask_around(&node, |_| None::<()>);
        tokio::join!(gossip, processors::brief_all(&node), crate::queries::refresh_horizons(&node));
    }
    let mut status = crate::status::status(&node, asked_at(&node, &via), reach).await?;
    if let Some(client) = client(&via) {
        crate::status::keep_to_client(&mut status, node.head()?, client.invitation);
    }
    Ok(Json(status))
}

async fn metrics(Extension(node): Here) -> Result<Response, Failure> {
    let kind = [(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")];
    Ok((kind, metrics::exposition(&node).await?).into_response())
}

/// The node whose port a request came to.
fn asked_at(node: &Node, via: &Came) -> String {
    if let Some(Extension(Via::Processor(name))) = via { name.clone() } else { node.name.clone() }
}

fn client(via: &Came) -> Option<&Enrolment> {
    if let Some(Extension(Via::Client(client))) = via { Some(client) } else { None }
}
