//! Answers the links that others open, once it is clear who they are.

use super::call::within;
use super::{Removed, exchange, grant, receive, refuse};
use crate::node::Node;
use crate::{
    allocation, coordinator, functions, http, ledger, members, now, processors, queries, streams,
    trees,
};
use anyhow::{Result, anyhow};
use freshet_federation::frames::{Hello, Request};
use freshet_federation::{Directory, EntityId, EntityKey, NodeId, Record, Refusal};
use freshet_net::{Closed, Incoming, Link};
use std::sync::Arc;
use tokio::sync::OwnedSemaphorePermit;

/// A node that its entity has certified.
pub(crate) struct Caller {
    pub entity: EntityId,
    /// Its name as a processor.
    pub name: String,
    pub is_head: bool,
    /// Whether it is its entity's first node, which holds the entity's key.
    pub is_first: bool,
}

pub(super) async fn accept(node: Arc<Node>, mut incoming: Incoming) {
    while let Some((peer, link)) = incoming.accept().await {
        let Some(room) = node.guard.admit(peer, node.options.limits.links) else {
            tracing::debug!("dropped a link of a peer that is beyond its limits");
            continue;
        };
        spawn_logged(answer(node.clone(), peer, link, room));
    }
}

/// Whatever goes wrong on a link closes that link, and nothing else.
pub(crate) fn spawn_logged(work: impl Future<Output = Result<()>> + Send + 'static) {
    tokio::spawn(async move {
        if let Err(error) = work.await
            && !error.is::<Closed>()
        {
            tracing::warn!("closed a link: {error:#}");
        }
    });
}

async fn answer(
    node: Arc<Node>,
    peer: NodeId,
    mut link: Link,
    room: OwnedSemaphorePermit,
) -> Result<()> {
    let patience = node.options.patience;
    let mut hello: Hello = within(patience, receive(&mut link)).await?;
    let directory = node.directory();
    let terms = match hello.agree(directory.founder()) {
        Ok(_)
            if directory.former(hello.entity).is_some()
                || directory.is_dismissed(hello.entity, peer)
                || directory.has_replaced(hello.entity, peer, &hello.credentials) =>
        {
            return refuse(&link, Removed.into()).await;
        }
        Ok(terms) => terms,
        Err(reason) => return refuse(&link, anyhow!(reason)).await,
    };
    let was_known = directory.member(hello.entity).is_some_and(|it| it.node_with(peer).is_some());
    hello.credentials.retain(|record| directory.former(record.author()).is_none());
    node.learn(hello.credentials)?;
    let directory = node.directory();
    let member = directory.member(hello.entity);
    let caller = member.and_then(|member| {
        let name = member.node_with(peer)?.to_owned();
        Some(Caller {
            entity: member.id,
            is_head: name == member.head,
            is_first: name == member.first,
            name,
        })
    });
    let client = member.filter(|it| it.id == node.id).and_then(|it| it.client_with(peer)).cloned();
    drop(directory);
    if caller.is_some() || client.is_some() {
        link.trust();
    }
    if let Some(caller) = caller.as_ref().filter(|it| it.is_head)
        && (node.is_head() || caller.entity == node.id)
    {
        node.liveness.note(&node, caller.entity, Ok(()));
    }
    grant(&link, terms).await?;
    let is_own = client.is_some() || caller.as_ref().is_some_and(|it| it.entity == node.id);
    let request = within(patience, receive(&mut link)).await?;
    // One whose credentials have only just proved it must not keep a stranger's place.
    let _room = Some(room).filter(|_| was_known || caller.is_none());
    match (request, caller) {
        (Request::Introduce, _) if is_own => {
            Ok(grant(&link, node.directory().introduction(node.id, peer)).await?)
        }
        (Request::Rekey(key, proof), _) if is_own => match members::rekey(&node, peer, key, &proof)
        {
            Ok(()) => Ok(grant(&link, node.directory().introduction(node.id, key)).await?),
            Err(reason) => refuse(&link, reason).await,
        },
        (Request::Client(request), _)
            if let Some(client) = client.clone().filter(|_| node.is_head()) =>
        {
            http::answer(&node, http::Via::Client(client), request, link).await
        }
        (request, None) if let Some(client) = client => {
            let why = match request {
                Request::Client(_) => anyhow!("`{}` is not the entity's head", node.name),
                _ => anyhow!("client `{}` may not ask that of this node", client.name),
            };
            refuse(&link, why).await
        }
        (Request::Join(application), _) => {
            let who = format!("entity `{}`", application.name);
            admit(&node, who, (peer, link), |key, known| application.admit(peer, key, known, now()))
                .await
        }
        (Request::Enrol(application), _) => {
            let who = format!("`{}` to this entity", application.name);
            admit(&node, who, (peer, link), |key, known| application.admit(peer, key, known, now()))
                .await
        }
        (request, Some(caller)) => serve(&node, caller, request, link).await,
        (_, None) => {
            tracing::warn!("refused a request from a node that is not a member");
            refuse(&link, anyhow!("this node is not a member of the federation")).await
        }
    }
}

/// Any node of a member may read streams. The rest is between heads, or within one entity.
async fn serve(node: &Arc<Node>, caller: Caller, request: Request, link: Link) -> Result<()> {
    let (is_own, between_heads) = (caller.entity == node.id, caller.is_head && node.is_head());
    match request {
        Request::Feed(request) => streams::feed(node, caller, request, link).await,
        // A first node that a processor has stood in for may have to learn of that here.
        Request::Gossip if is_own || node.is_head() && (caller.is_head || caller.is_first) => {
            exchange::serve(node, link, caller.is_head).await
        }
        Request::Queries if between_heads => queries::serve(node, caller.entity, link).await,
        Request::Coordinate if between_heads => coordinator::serve(node, caller, link).await,
        Request::Allocate if between_heads => allocation::serve(node, caller, link).await,
        Request::Ledger if between_heads && caller.is_first && node.is_first() => {
            ledger::serve(node, caller, link).await
        }
        Request::Function(hash) if between_heads => {
            functions::receive(node, caller, hash, link).await
        }
        Request::Tree => trees::serve(node, caller, link).await,
        Request::Internal(request) if is_own => {
            processors::serve(node, caller, request, link).await
        }
        _ => {
            let (name, entity) = (caller.name, node.name_of(caller.entity));
            let reason =
                anyhow!("node `{name}` of entity `{entity}` may not ask that of this node");
            tracing::warn!("refused a request: {reason}");
            refuse(&link, reason).await
        }
    }
}

async fn admit(
    node: &Node,
    who: String,
    (peer, link): (NodeId, Link),
    decide: impl FnOnce(&EntityKey, &Directory) -> Result<Vec<Record>, Refusal>,
) -> Result<()> {
    match node.amend(|directory| Ok(decide(node.key()?, directory)?)) {
        Ok(()) => {
            tracing::info!("admitted {who}");
            let known = node.directory();
            let records = match known.member(node.id).and_then(|own| own.client_with(peer)) {
                Some(_) => known.introduction(node.id, peer),
                None => known.missing_from(&[]),
            };
            Ok(grant(&link, records).await?)
        }
        Err(reason) => refuse(&link, reason).await,
    }
}
