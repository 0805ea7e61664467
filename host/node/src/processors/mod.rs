//! The nodes of one entity, together: their sessions, their delegates, and the orders that move
//! work among them.

mod briefs;
mod delegation;
mod mesh;
mod orders;
mod spread;
pub(crate) mod succession;

pub(crate) use briefs::{brief_all, count_given, share_holds};
pub(crate) use delegation::{Delegation, ensure_delegate, review};
pub(crate) use mesh::Mesh;
pub(crate) use orders::{drain, drain_entity, leave, move_query, set_cpu, undrain};

use crate::node::Node;
use crate::peers::{Caller, grant, refuse};
use crate::{http, queries, vault};
use anyhow::{Result, anyhow, ensure};
use freshet_federation::internal::Internal;
use freshet_federation::{Enrolment, Fact, Presence};
use freshet_net::Link;
use futures::future::join_all;
use std::sync::Arc;
use std::time::Duration;
use tokio::time::{sleep, timeout};

/// The most bytes that a processor's addresses take in the directory.
const MAX_ADDRESS_BYTES: usize = 16 << 10;

/// Returns once there is a session with each processor that is up.
pub(crate) async fn start(node: &Arc<Node>) {
    if let Ok(head) = node.head() {
        orders::restore_marks(head);
        tokio::spawn(delegation::keep(node.clone()));
    }
    mesh::start(node).await;
    succession::start(node);
    let names = node.processors();
    let linked = names.iter().filter(|name| node.is_head() && node.mesh.is_linked(name));
    for failure in join_all(linked.map(|name| put_to_work(node, name))).await {
        failure.unwrap_or_else(|error| tracing::warn!("{error}"));
    }
}

/// Answers a node of this entity.
pub(crate) async fn serve(
    node: &Arc<Node>,
    caller: Caller,
    request: Internal,
    link: Link,
) -> Result<()> {
    let (name, is_head) = (caller.name.clone(), caller.is_head && caller.name == node.head_name);
    match request {
        Internal::Session(greeting) if mesh::dials(node, &name, &node.name) => {
            mesh::accept(node, &name, &greeting, link).await
        }
        Internal::Knock(addresses) if mesh::dials(node, &node.name, &name) => {
            match welcome(node, &name, addresses).await {
                Ok(()) => Ok(grant(&link, ()).await?),
                Err(reason) => refuse(&link, reason).await,
            }
        }
        Internal::Brief(brief) if is_head => briefs::take_brief(node, brief, link).await,
        Internal::Count(gates) if is_head => Ok(grant(&link, node.gates.given(&gates)).await?),
        Internal::Leave if node.is_head() => orders::see_off(node, &name, link).await,
        Internal::Http(request) if node.is_head() => {
            http::answer(node, http::Via::Processor(name), request, link).await
        }
        Internal::Shelf(shelf, request) => {
            vault::serve(node, &caller, (shelf, request), link).await
        }
        Internal::Adopt if node.is_first() => queries::adopt(node, &name, link).await,
        _ => refuse(&link, anyhow!("processor `{name}` may not ask that of this node")).await,
    }
}

/// Answers a knock. When a head has, the processor can be given work.
async fn welcome(node: &Node, name: &str, addresses: Vec<String>) -> Result<()> {
    if !node.is_head() {
        return mesh::open_up(node, name).await;
    }
    if node.is_first() {
        certify(node, name, addresses)?;
    }
    mesh::open_up(node, name).await?;
    put_to_work(node, name).await
}

/// Returns once a processor that has a session knows the delegates, and the manager knows it.
async fn put_to_work(node: &Node, name: &str) -> Result<()> {
    let head = node.head()?;
    briefs::brief(node, name).await;
    let is_known = || {
        let processors = head.entity.manager().overview().processors;
        processors.iter().any(|processor| processor.name == name && processor.up)
    };
    let known = timeout(node.options.patience, async {
        while !is_known() {
            sleep(Duration::from_millis(5)).await;
        }
    });
    known.await.map_err(|_| anyhow!("the manager has not heard from processor `{name}`"))
}

/// Records where a processor listens, if that has changed.
fn certify(node: &Node, name: &str, addresses: Vec<String>) -> Result<()> {
    let bytes: usize = addresses.iter().map(|address| address.len() + 1).sum();
    ensure!(
        bytes <= MAX_ADDRESS_BYTES,
        "it has too many addresses\n  fix: choose some with --listen"
    );
    node.amend(|directory| {
        let mut enrolled = directory.member(node.id).into_iter().flat_map(|it| &it.processors);
        let moved = enrolled.find(|it| it.name == name && it.presence.addresses != addresses);
        let Some(earlier) = moved else { return Ok(Vec::new()) };
        let presence = Presence { node: earlier.presence.node, addresses };
        let enrolment = Fact::Enrolment(Enrolment { presence, ..earlier.clone() });
        Ok(vec![directory.state(node.key()?, &enrolment)])
    })
}
