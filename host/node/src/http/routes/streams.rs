//! The routes about streams, tables with connectors, and secrets.

use super::{Answer, Came, Here, Name, client};
use crate::api::*;
use crate::http::{BATCH_TYPE, MAX_BODY_BYTES};
use crate::node::Node;
use crate::{SecretStore, access, catalog, peers, streams, tables};
use anyhow::ensure;
use axum::extract::{Path, Query};
use axum::http::{HeaderMap, header};
use axum::routing::{get, post};
use axum::{Extension, Json, Router};
use bytes::Bytes;
use freshet_federation::Stream;
use freshet_formats::{Input, ReadSettings};
use freshet_model::{Batch, Table, Zone};
use freshet_sql::Grant;
use freshet_store::wire;
use serde::Deserialize;
use std::collections::BTreeMap;
use tokio::task::block_in_place;

pub(super) fn routes() -> Router {
    Router::new()
        .route("/v1/streams", get(list_streams).post(create_stream))
        .route("/v1/streams/{name}", get(find_stream).delete(drop_stream))
        .route("/v1/streams/{name}/columns", post(add_columns))
        .route("/v1/streams/{name}/options", post(set_options))
        .route("/v1/streams/{name}/grants", post(grant))
        .route("/v1/streams/{name}/rows", post(append))
        .route("/v1/streams/{name}/close", post(close))
        .route("/v1/hooks/{name}", post(receive_hook))
        .route("/v1/secrets", get(list_secrets))
        .route("/v1/secrets/{name}", post(set_secret).delete(remove_secret))
}

async fn grant(Extension(node): Here, Path(name): Name, Json(grant): Json<Grant>) -> Answer<()> {
    Ok(Json(access::grant(&node, &name, grant).await?))
}

fn entry(node: &Node, stream: Stream) -> StreamEntry {
    StreamEntry { owner: node.name_of(stream.id.owner), table: stream.table, connector: None }
}

/// Its options are no part of a plan, which may go to another entity.
fn private_entry(node: &Node, table: &Table) -> StreamEntry {
    let connector = table.options.get("connector").map(|it| it.to_lowercase());
    StreamEntry { owner: node.name_of(node.id), table: tables::outline(table), connector }
}

async fn list_streams(Extension(node): Here, via: Came) -> Json<Vec<StreamEntry>> {
    peers::ask_around(&node, |_| None::<()>).await;
    let (directory, private) = (node.directory(), tables::all(&node));
    let private =
        private.iter().filter(|_| client(&via).is_none()).map(|it| private_entry(&node, it));
    Json(directory.shared_streams().map(|it| entry(&node, it.clone())).chain(private).collect())
}

async fn find_stream(Extension(node): Here, via: Came, Path(name): Name) -> Answer<StreamEntry> {
    Ok(Json(match tables::find(&node, &name).filter(|_| client(&via).is_none()) {
        Some(table) => private_entry(&node, &table),
        None => entry(&node, streams::named(&node, &name).await?),
    }))
}

async fn create_stream(Extension(node): Here, Json(new): Json<NewStream>) -> Answer<()> {
    Ok(Json(tables::create(&node, new.table, new.if_not_exists).await?))
}

async fn set_options(
    Extension(node): Here,
    Path(name): Name,
    Json(options): Json<BTreeMap<String, String>>,
) -> Answer<()> {
    Ok(Json(tables::set_options(&node, &name, options).await?))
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
    headers: HeaderMap,
    rows: Bytes,
) -> Answer<Appended> {
    let owner = client(&via).map(|it| it.invitation);
    let numbering = by.key.map(|key| (streams::publisher(owner, &key), by.after));
    let stream = catalog::own(&node, &name).await?;
    block_in_place(|| {
        let batch = rows_in(
            rows,
            headers.get(header::CONTENT_TYPE).and_then(|it| it.to_str().ok()),
            &stream.table,
        )?;
        let (head, before) = (node.head()?, stream.extent().offsets.end);
        let appended = stream.append_all(&head.entity, batch, numbering)?;
        if appended.future_rows > 0
            && let Some(known) = node.directory().stream_named(&name)
        {
            head.hosted.times.note_future(known.id, before..stream.extent().offsets.end);
        }
        Ok(Json(appended))
    })
}

/// A body is a batch, or else anything that `publish` reads. All of it is checked before any is stored.
fn rows_in(body: Bytes, kind: Option<&str>, table: &Table) -> anyhow::Result<Batch> {
    if kind == Some(BATCH_TYPE) {
        // Columns may have been added since the publisher began.
        let (columns, width) = (&table.columns, wire::width(&body)?.max(1));
        return Ok(wire::batch(&body, columns.get(..width).unwrap_or(columns))?);
    }
    let (input, mut rows) = (
        Input::from_reader("the body", Box::new(std::io::Cursor::new(body))),
        Batch::empty(&table.columns),
    );
    let settings = ReadSettings { batch_rows: 16_384, threads: 1, zone: Zone::default() };
    let mut reader = input.read(table, &Vec::from_iter(0..table.columns.len()), &settings)?;
    while let Some(more) = reader.next_batch()? {
        rows.append(&more);
        ensure!(
            rows.byte_size() <= 8 * MAX_BODY_BYTES,
            "the body's rows take more than {} MiB\n  fix: send them in parts",
            8 * (MAX_BODY_BYTES >> 20)
        );
    }
    reader
        .warnings()
        .iter()
        .for_each(|warning| tracing::warn!("stream `{}`: {warning}", table.name));
    Ok(rows)
}

#[derive(Deserialize)]
struct Hook {
    #[serde(default)]
    token: String,
    key: Option<String>,
}

async fn receive_hook(
    Extension(node): Here,
    Path(name): Name,
    Query(by): Query<Hook>,
    body: axum::body::Body,
) -> Answer<Appended> {
    // First, so that a stranger cannot have the node hold a body.
    let table = tables::admit(&node, &name, &by.token)?;
    let body = axum::body::to_bytes(body, MAX_BODY_BYTES).await;
    let body = body.map_err(|why| {
        anyhow::anyhow!(
            "the body: {why}\n  fix: send it whole, in at most {} MiB",
            MAX_BODY_BYTES >> 20
        )
    })?;
    Ok(Json(tables::receive(&node, table, by.key.as_deref(), &body).await?))
}

fn secrets(node: &Node) -> anyhow::Result<SecretStore> {
    node.key().map(|_| SecretStore::of(&node.home))
}

async fn list_secrets(Extension(node): Here) -> Answer<Vec<String>> {
    Ok(Json(secrets(&node)?.names()?))
}

async fn set_secret(
    Extension(node): Here,
    Path(name): Name,
    Json(secret): Json<Secret>,
) -> Answer<()> {
    Ok(Json(block_in_place(|| secrets(&node)?.set(&name, &secret.value))?))
}

async fn remove_secret(Extension(node): Here, Path(name): Name) -> Answer<()> {
    Ok(Json(secrets(&node)?.remove(&name)?))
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
