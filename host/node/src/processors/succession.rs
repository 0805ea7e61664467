//! Which of an entity's nodes is its head.
//!
//! The first node is, whenever it is up, since it has the entity's key and logs. While it is down a
//! processor stands in. Whoever takes over signs a higher term into the directory, and from then on
//! no node that has heard of it takes an order or a request from the head before.

use crate::node::Node;
use crate::peers::{self, Removed, within};
use crate::{lock, now, queries};
use anyhow::Result;
use freshet_federation::frames::Request;
use freshet_federation::{Directory, EntityKey, Fact, Lead, Presence, Record};
use futures::StreamExt;
use futures::stream::FuturesUnordered;
use std::sync::Arc;
use std::time::Duration;
use tokio::time::sleep;

/// A head that is lost gets this long to come back, and as long again for each processor that is
/// before this one in line.
const TURN: Duration = Duration::from_secs(1);
/// How many nodes a processor tries, to learn that it is not itself the one that is cut off.
const WITNESSES: usize = 8;

/// The record by which the holder of `key` leads. Going by the clock as well, it outbids the terms
/// that it has not heard of.
pub(crate) fn claim(node: &Node, key: &EntityKey, directory: &Directory) -> Record {
    let term = directory.member(node.id).map_or(0, |own| own.term).saturating_add(1);
    directory
        .state(key, &Fact::Lead(Lead { entity: node.id, term: term.max(now().unsigned_abs()) }))
}

pub(super) fn start(node: &Arc<Node>) {
    if node.is_first() {
        peers::spawn_logged(keep_the_lead(node.clone()));
    } else if !node.is_head() {
        peers::spawn_logged(stand_by(node.clone()));
        tokio::spawn(hand_back(node.clone()));
    }
}

/// At the first node, which may only have been frozen or cut off.
async fn keep_the_lead(node: Arc<Node>) -> Result<()> {
    let mut changes = node.watch_directory();
    let is_deposed =
        |known: &Arc<Directory>| known.member(node.id).is_some_and(|it| it.has_acting_head());
    loop {
        changes.wait_for(is_deposed).await.map(drop)?;
        tracing::warn!("a processor has been head meanwhile; this node takes over again");
        if let Err(why) = node.amend(|known| Ok(vec![claim(&node, node.key()?, known)])) {
            tracing::error!("cannot take over: {why:#}");
            sleep(TURN).await;
        }
    }
}

/// Only one that has had a session with the head takes over from it. So nodes may start in any
/// order, and two that cannot reach each other do not depose each other for ever.
async fn stand_by(node: Arc<Node>) -> Result<()> {
    let head = &node.head_name;
    node.mesh.until_linked(head).await;
    loop {
        node.mesh.until_unlinked(head).await;
        let before = node.processors().into_iter().take_while(|name| *name != node.name);
        sleep(TURN * (1 + before.filter(|name| node.mesh.is_linked(name)).count() as u32)).await;
        if node.mesh.is_linked(head) || !node.options.may_take_over(&node.home) {
            continue;
        }
        if meet(&node, head).await.is_ok() || !has_witness(&node).await {
            continue;
        }
        if node.is_outdated() || lock(&node.expelled).is_some() {
            return Ok(());
        }
        tracing::warn!("the head, `{head}`, is lost; this processor takes over");
        let key = EntityKey::from_seed(&node.home.identity()?.node_seed);
        return node.amend(|known| Ok(vec![claim(&node, &key, known)]));
    }
}

/// Learns from one of the entity's nodes who leads, if it is up.
pub(crate) async fn meet(node: &Node, name: &str) -> Result<()> {
    let asking = async {
        let link = peers::open_processor(node, name).await?;
        peers::ask(link, &Request::Introduce).await
    };
    node.learn(within(TURN, asking).await.inspect_err(|why| note_refusal(node, name, why))?.0)
}

/// A processor believes only its own entity's word that it has been removed.
pub(super) fn note_refusal(node: &Node, by: &str, why: &anyhow::Error) {
    if why.is::<Removed>() && !node.is_first() {
        *lock(&node.expelled) = Some(format!("`{by}` refuses this processor: {why}"));
    }
}

async fn has_witness(node: &Node) -> bool {
    let directory = node.directory();
    let own = directory.member(node.id).into_iter().flat_map(|it| &it.processors);
    let own = own.filter(|it| it.name != node.name).map(|it| &it.presence);
    let others = directory.members().iter().filter(|it| it.id != node.id);
    let mut all: Vec<&Presence> = own.chain(others.filter_map(|it| it.presence.as_ref())).collect();
    fastrand::shuffle(&mut all);
    // One that turns a call down is as good a sign of the network as one that takes it.
    let call = async |it: &Presence| {
        let answer = within(TURN, peers::open_to(node, it)).await;
        answer.map_or_else(
            |why| matches!(why.downcast_ref(), Some(freshet_net::Error::Gone(_))),
            |_| true,
        )
    };
    let calls = FuturesUnordered::new();
    all.iter().take(WITNESSES).for_each(|&it| calls.push(call(it)));
    all.is_empty() || calls.any(std::future::ready).await
}

async fn hand_back(node: Arc<Node>) {
    while node.directory().member(node.id).is_some_and(|it| !it.has_acting_head()) {
        node.mesh.until_linked(&node.head_name).await;
        match queries::hand_back(&node).await {
            Ok(()) => return,
            Err(why) => tracing::warn!("could not hand back this node's queries yet: {why:#}"),
        }
        sleep(TURN).await;
    }
}
