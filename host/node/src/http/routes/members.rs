//! The routes about members, processors and the node's own folder.

use super::{Answer, Here, Name};
use crate::api::{MemberEntry, MemberRole, *};
use crate::{members, now, peers, processors, random};
use anyhow::anyhow;
use axum::extract::{Path, Query};
use axum::routing::{delete, get, post};
use axum::{Extension, Json, Router};
use freshet_federation::{Invitation, Role};
use serde::Deserialize;
use tokio::task::block_in_place;

pub(super) fn routes() -> Router {
    Router::new()
        .route("/v1/invitations", post(invite))
        .route("/v1/members", get(list_members))
        .route("/v1/members/{name}", delete(remove_member))
        .route("/v1/entities/{name}/drain", post(drain_entity))
        .route("/v1/processors/{name}/drain", post(drain))
        .route("/v1/processors/{name}/undrain", post(undrain))
        .route("/v1/processors/{name}/cpu", post(set_cpu))
        .route("/v1/backups", post(back_up))
}

async fn back_up(Extension(node): Here, Json(NewBackup { to }): Json<NewBackup>) -> Answer<()> {
    node.key()?;
    Ok(Json(block_in_place(|| crate::backup(node.home.path(), &to)).map(drop)?))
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
