//! Records the outstanding work between two entities, and brings their copies into step.

use super::books;
use crate::node::Node;
use crate::now;
use crate::peers::{self, Caller, grant, receive, send, within};
use anyhow::{Result, bail, ensure};
use freshet_federation::EntityId;
use freshet_federation::frames::Request;
use freshet_ledger::Parties;
use freshet_ledger::message::{Batches, Holdings, Opening};
use freshet_net::Link;
use futures::{StreamExt, stream};
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::sync::Arc;

/// Each carries about 1 MiB of each chain. What is left waits for the next link.
const MAX_ROUNDS: usize = 256;
const PEERS_AT_ONCE: usize = 16;

/// Gives the entities with which it could not be done, and why. The work is recorded regardless.
pub(super) async fn with_each(
    node: &Node,
    entities: Vec<EntityId>,
    opening: Opening,
) -> Vec<(EntityId, anyhow::Error)> {
    let attempt = |entity| async move {
        let settled = if entity == node.id { Ok(()) } else { call(node, entity, opening).await };
        books::record(node, entity).and(settled).err().map(|error| (entity, error))
    };
    let attempts = stream::iter(entities).map(attempt).buffer_unordered(PEERS_AT_ONCE);
    attempts.collect::<Vec<_>>().await.into_iter().flatten().collect()
}

async fn call(node: &Node, peer: EntityId, opening: Opening) -> Result<()> {
    ensure!(node.liveness.is_up(peer) != Some(false), "it is down");
    let is_away = node.directory().member(peer).is_some_and(|it| it.has_acting_head());
    ensure!(!is_away, "the node that has its ledger is down");
    let asking = async { peers::ask(peers::open(node, peer).await?, &Request::Ledger).await };
    let ((), link) = within(node.options.patience, asking).await?;
    send(&link, &opening).await?;
    let mut conversation = Conversation::new(node, link, node.id, peer);
    // First, so that a copy that has gone back is made up before a record forks it.
    conversation.compare().await?;
    books::record(node, peer)?;
    conversation.compare().await
}

pub(crate) async fn serve(node: &Arc<Node>, caller: Caller, mut link: Link) -> Result<()> {
    ensure!(caller.entity != node.id, "an entity cannot settle with itself");
    grant(&link, ()).await?;
    let opening: Opening = within(node.options.patience, receive(&mut link)).await?;
    let mut conversation = Conversation::new(node, link, caller.entity, node.id);
    conversation.compare().await?;
    if opening.settle {
        node.head()?.ledger.meter.read_to_date(node, Some(caller.entity)).await?;
        books::record(node, caller.entity)?;
    }
    conversation.compare().await
}

struct Conversation<'a> {
    node: &'a Node,
    link: Link,
    chains: [Parties; 2],
    /// Where this end has found each chain to have forked.
    forks: [Option<u64>; 2],
}

impl<'a> Conversation<'a> {
    fn new(node: &'a Node, link: Link, opener: EntityId, other: EntityId) -> Self {
        let chains = [(opener, other), (other, opener)];
        let chains = chains.map(|(provider, payer)| Parties { provider, payer });
        Self { node, link, chains, forks: [None; 2] }
    }

    async fn swap<T: Serialize + DeserializeOwned>(&mut self, mine: &T) -> Result<T> {
        within(self.node.options.patience, async {
            send(&self.link, mine).await?;
            receive(&mut self.link).await
        })
        .await
    }

    /// When it ends, both ends have on disk what they were sent.
    async fn compare(&mut self) -> Result<()> {
        let (node, chains) = (self.node, self.chains);
        let books = &node.head()?.ledger.books;
        for _ in 0..MAX_ROUNDS {
            let (mut held, mut lacked) = (Holdings::default(), Batches::default());
            for side in 0..2 {
                held[side] =
                    books.with(node, chains[side], |it| Ok(it.holding(self.forks[side])))?;
            }
            for (side, theirs) in self.swap(&held).await?.iter().enumerate() {
                let is_provider = chains[side].provider == node.id;
                lacked[side] =
                    books.with(node, chains[side], |it| it.hear(theirs, is_provider, now()))?;
            }
            let received = self.swap(&lacked).await?;
            if lacked.iter().chain(&received).all(Vec::is_empty) {
                return Ok(());
            }
            for (side, batch) in received.into_iter().enumerate() {
                let fork = books.with(node, chains[side], |chain| chain.accept(batch))?;
                self.forks[side] = self.forks[side].or(fork);
            }
        }
        bail!("the copies are still not in step after {MAX_ROUNDS} rounds")
    }
}
