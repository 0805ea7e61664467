//! What each route does.

use super::clients::Forbidden;
use super::portal::Via;
use super::{Failure, results};
use crate::api::{MemberEntry, MemberRole, *};
use crate::node::Node;
use crate::queries::{self, AskedQuery, Tie};
use crate::streams::Absent;
use crate::{access, catalog, members, now, peers, processors, random, streams};
use anyhow::{anyhow, bail, ensure};
use axum::extract::{Path, Query};
use axum::response::{IntoResponse, Response};
use axum::routing::{delete, get, post};
use axum::{Extension, Json, Router};
use bytes::Bytes;
use freshet_federation::{Enrolment, Invitation, Role, Stream};
use freshet_model::Plan;
use freshet_sql::Grant;
use freshet_store::wire;
use serde::Deserialize;
use std::sync::Arc;
use tokio::task::block_in_place;

type Here = Extension<Arc<Node>>;
type Name = Path<String>;
type Came = Option<Extension<Via>>;
type Answer<T> = Result<Json<T>, Failure>;

pub(super) fn all() -> Router {
    Router::new()
        .route("/v1/status", get(status))
        .route("/v1/invitations", post(invite))
        .route("/v1/members", get(list_members))
        .route("/v1/members/{name}", delete(remove_member))
        .route("/v1/streams/{name}/grants", post(grant))
        .route("/v1/streams", get(list_streams).post(create_stream))
        .route("/v1/streams/{name}", get(find_stream).delete(drop_stream))
        .route("/v1/streams/{name}/columns", post(add_columns))
        .route("/v1/streams/{name}/rows", post(append))
        .route("/v1/streams/{name}/close", post(close))
        .route("/v1/queries", post(ask))
        .route("/v1/queries/{name}", delete(cancel))
        .route("/v1/queries/{name}/results", get(attach))
        .route("/v1/queries/{name}/move", post(move_query))
        .route("/v1/placements", post(preview))
        .route("/v1/entities/{name}/drain", post(drain_entity))
        .route("/v1/processors/{name}/drain", post(drain))
        .route("/v1/processors/{name}/undrain", post(undrain))
        .route("/v1/processors/{name}/cpu", post(set_cpu))
}

/// Catches up first, so that it shows what another command has just done at another node.
async fn status(Extension(node): Here, via: Came) -> Answer<Status> {
    let gossip = peers::ask_around(&node, |_| None::<()>);
    tokio::join!(gossip, processors::brief_all(&node), queries::refresh_horizons(&node));
    let mut status = crate::status::status(&node, asked_at(&node, &via)).await?;
    if let Some(client) = client(&via) {
        crate::status::keep_to_client(&mut status, node.head()?, client.invitation);
    }
    Ok(Json(status))
}

/// The node whose port a request came to.
fn asked_at(node: &Node, via: &Came) -> String {
    if let Some(Extension(Via::Processor(name))) = via { name.clone() } else { node.name.clone() }
}

fn client(via: &Came) -> Option<&Enrolment> {
    if let Some(Extension(Via::Client(client))) = via { Some(client) } else { None }
}

async fn list_members(Extension(node): Here) -> Answer<Vec<MemberEntry>> {
    peers::ask_around(&node, |_| None::<()>).await;
    Ok(Json(members::list(&node)?))
}

#[derive(Deserialize)]
struct As {
    role: Option<MemberRole>,
}

async fn remove_member(Extension(node): Here, Path(name): Name, only: Query<As>) -> Answer<()> {
    Ok(Json(members::remove(&node, &name, only.role).await?))
}

async fn grant(Extension(node): Here, Path(name): Name, Json(grant): Json<Grant>) -> Answer<()> {
    Ok(Json(access::grant(&node, &name, grant).await?))
}

async fn invite(Extension(node): Here, Json(new): Json<NewInvitation>) -> Answer<Token> {
    if node.presence.addresses.is_empty() {
        let problem = "this node only dials out, so nobody could redeem its invitation\n  \
                       fix: start it with --listen";
        return Err(anyhow!(problem).into());
    }
    let role = match (new.processor, new.client, new.administrator) {
        (false, false, false) => Role::Entity,
        (false, false, true) => Role::Administrator,
        (true, false, false) => Role::Processor,
        (false, true, false) => Role::Client,
        (true, true, _) => Err(anyhow!("no member is both a processor and a client"))?,
        (is_processor, _, true) => {
            let who = if is_processor { "processor" } else { "client" };
            Err(anyhow!("a {who} cannot be an administrator\n  fix: leave out --admin"))?
        }
    };
    let directory = node.directory();
    let invitation = Invitation {
        founder: directory.founder(),
        inviter: node.id,
        presence: node.presence.clone(),
        nonce: random(),
        expires: now().saturating_add_unsigned(new.valid_for_ms.saturating_mul(1000)),
        role,
    };
    Ok(Json(Token { token: invitation.to_token(node.key()?, &directory)? }))
}

fn entry(node: &Node, stream: Stream) -> StreamEntry {
    StreamEntry { owner: node.name_of(stream.id.owner), table: stream.table }
}

async fn list_streams(Extension(node): Here) -> Json<Vec<StreamEntry>> {
    peers::ask_around(&node, |_| None::<()>).await;
    Json(node.directory().streams().iter().map(|stream| entry(&node, stream.clone())).collect())
}

async fn find_stream(Extension(node): Here, Path(name): Name) -> Answer<StreamEntry> {
    Ok(Json(entry(&node, streams::named(&node, &name).await?)))
}

async fn create_stream(Extension(node): Here, Json(new): Json<NewStream>) -> Answer<()> {
    Ok(Json(streams::create(&node, new.table, new.if_not_exists).await?))
}

#[derive(Deserialize)]
struct Publisher {
    key: Option<String>,
    /// How many rows under that key come before these.
    #[serde(default)]
    after: u64,
}

async fn append(
    Extension(node): Here,
    via: Came,
    Path(name): Name,
    Query(by): Query<Publisher>,
    rows: Bytes,
) -> Answer<Appended> {
    // Each client has keys of its own, so that none can make another's rows pass for repeated.
    let numbering = by.key.map(|key| {
        let owner = client(&via).map_or([0; 16], |it| it.invitation);
        let hash = blake3::Hasher::new().update(&owner).update(key.as_bytes()).finalize();
        (*hash.as_bytes().first_chunk().expect("a hash is longer"), by.after)
    });
    let stream = catalog::own(&node, &name).await?;
    block_in_place(|| {
        // Columns may have been added since the publisher began.
        let (columns, width) = (&stream.table.columns, wire::width(&rows)?.max(1));
        let batch = wire::batch(&rows, columns.get(..width).unwrap_or(columns))?;
        let (head, before) = (node.head()?, stream.extent().offsets.end);
        let appended = stream.append(&head.entity, batch, numbering)?;
        if appended.future_rows > 0
            && let Some(known) = node.directory().stream_named(&name)
        {
            head.hosted.times.note_future(known.id, before..stream.extent().offsets.end);
        }
        Ok(Json(appended))
    })
}

async fn close(Extension(node): Here, Path(name): Name) -> Answer<()> {
    let stream = catalog::own(&node, &name).await?;
    Ok(Json(block_in_place(|| stream.close())?))
}

async fn add_columns(
    Extension(node): Here,
    Path(name): Name,
    Json(new): Json<NewColumns>,
) -> Answer<()> {
    Ok(Json(catalog::add_columns(&node, &name, new.columns).await?))
}

#[derive(Deserialize)]
struct IfExists {
    #[serde(default)]
    if_exists: bool,
}

async fn drop_stream(Extension(node): Here, Path(name): Name, only: Query<IfExists>) -> Answer<()> {
    Ok(Json(catalog::drop_stream(&node, &name, only.if_exists).await?))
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

async fn attach(
    Extension(node): Here,
    via: Came,
    Path(name): Name,
    Query(Which { id, after }): Query<Which>,
) -> Result<Response, Failure> {
    let query = find_query(&node, &name, id, &via)?;
    if id.is_some() && after > Some(query.log.results()) {
        query.cancel();
        Err(anyhow!(
            "the node lost the latest results of query `{name}` when its machine went down\n  \
                     fix: ask again; a query that is detached outlasts that too"
        ))?;
    }
    let (follower, before) = query.log.follow(after)?;
    let started = started(&node, &query, before, &via);
    Ok(results::body(
        &started,
        match query.is_detached || id.is_some() {
            true => Tie::new(&node, &query, follower, via.is_some()),
            false => Tie::onlooker(&query, follower),
        },
    ))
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
    Ok(Json(()))
}

/// This and a drain go on to their end even if the client leaves.
async fn move_query(Extension(node): Here, Path(name): Name, Json(to): Json<Move>) -> Answer<()> {
    let moving = tokio::spawn(async move { queries::move_query(&node, &name, &to.to).await });
    Ok(Json(moving.await??))
}

async fn drain(Extension(node): Here, Path(name): Name) -> Answer<()> {
    Ok(Json(tokio::spawn(async move { processors::drain(&node, &name).await }).await??))
}

async fn drain_entity(Extension(node): Here, Path(name): Name) -> Answer<()> {
    Ok(Json(tokio::spawn(async move { processors::drain_entity(&node, &name).await }).await??))
}

async fn undrain(Extension(node): Here, Path(name): Name) -> Answer<()> {
    Ok(Json(processors::undrain(&node, &name).await?))
}

async fn set_cpu(Extension(node): Here, Path(name): Name, Json(share): Json<Cpu>) -> Answer<()> {
    Ok(Json(processors::set_cpu(&node, &name, share.cpu).await?))
}

async fn preview(Extension(node): Here, Json(draft): Json<Draft>) -> Answer<Vec<FragmentOverview>> {
    let plan = Plan::from_json(&draft.plan).map_err(anyhow::Error::msg)?;
    plan.check().map_err(anyhow::Error::msg)?;
    Ok(Json(node.head()?.entity.preview(&plan)))
}
