//! A gossip link. In each round its ends swap what either lacks, whoever wrote it.

use super::call::{open, within};
use super::{grant, receive, receive_answer, send};
use crate::node::Node;
use anyhow::{Error, Result, anyhow};
use freshet_federation::EntityId;
use freshet_federation::frames::{Gossip, Request};
use freshet_federation::gossip::Verdict;
use freshet_net::Link;

/// The end that opens the link, and starts each round.
pub(super) struct Exchange<'a> {
    node: &'a Node,
    member: EntityId,
    link: Link,
    /// The revision of the liveness table that the peer has been told.
    told: u64,
}

impl<'a> Exchange<'a> {
    pub async fn begin(node: &'a Node, member: EntityId) -> Result<Self> {
        let mut link = open(node, member).await?;
        send(&link, &Request::Gossip).await?;
        within(node.options.patience, receive_answer::<()>(&mut link)).await?;
        Ok(Self { node, member, link, told: 0 })
    }

    /// When it ends, the peer has taken in what it was sent.
    pub async fn round(&mut self) -> Result<()> {
        within(self.node.options.patience, self.swap()).await?;
        self.node.liveness.note(self.node, self.member, Ok(()));
        Ok(())
    }

    async fn swap(&mut self) -> Result<()> {
        let (node, link) = (self.node, &mut self.link);
        send(link, &news(node, &mut self.told)).await?;
        let directory = node.directory();
        send(link, &Gossip::Digest(directory.digest())).await?;
        let verdicts = receive_verdicts(link).await?;
        match receive(link).await? {
            Gossip::Same => {}
            Gossip::Have(theirs) => {
                send(link, &Gossip::Records(directory.missing_from(&theirs))).await?;
                send(link, &Gossip::Have(directory.fingerprints())).await?;
                let Gossip::Records(records) = receive(link).await? else {
                    return Err(out_of_turn());
                };
                node.learn(records)?;
            }
            _ => return Err(out_of_turn()),
        }
        node.liveness.hear(node, &verdicts)
    }

    /// Between rounds, waits for the link to fail.
    pub async fn broken(&mut self) -> Error {
        self.link.receive().await.map_or_else(Error::from, |_| out_of_turn())
    }
}

/// The other end. Records speak for themselves, but only a head's word on who is up counts.
pub(super) async fn serve(node: &Node, mut link: Link, is_head: bool) -> Result<()> {
    grant(&link, ()).await?;
    let (mut told, mut heard) = (0, Vec::new());
    loop {
        let message = receive(&mut link).await?;
        let directory = node.directory();
        let answer = match message {
            Gossip::Verdicts(verdicts) => {
                heard = if is_head { verdicts } else { Vec::new() };
                news(node, &mut told)
            }
            Gossip::Digest(same) if same == directory.digest() => Gossip::Same,
            Gossip::Digest(_) => Gossip::Have(directory.fingerprints()),
            Gossip::Have(held) => Gossip::Records(directory.missing_from(&held)),
            Gossip::Records(records) => {
                node.learn(records)?;
                continue;
            }
            Gossip::Same => return Err(out_of_turn()),
        };
        // Last, so that a member is not tried as up before its new address is known.
        if matches!(answer, Gossip::Same | Gossip::Records(_)) {
            node.liveness.hear(node, &std::mem::take(&mut heard))?;
        }
        send(&link, &answer).await?;
    }
}

fn news(node: &Node, told: &mut u64) -> Gossip {
    Gossip::Verdicts(node.liveness.read(|table| table.news(told)))
}

async fn receive_verdicts(link: &mut Link) -> Result<Vec<Verdict>> {
    let Gossip::Verdicts(verdicts) = receive(link).await? else { return Err(out_of_turn()) };
    Ok(verdicts)
}

fn out_of_turn() -> Error {
    anyhow!("a gossip message came out of turn")
}
