//! Opens links to other nodes.

use super::{receive_answer, send};
use crate::home::Identity;
use crate::node::Node;
use anyhow::{Context, Result, anyhow, bail, ensure};
use freshet_federation::frames::{Hello, Request, Terms};
use freshet_federation::{
    Application, Directory, EntityId, Fact, Invitation, Member, Presence, ProcessorApplication,
};
use freshet_net::{Closed, Link, Network};
use serde::de::DeserializeOwned;
use std::time::Duration;
use tokio::time::{Instant, sleep, timeout, timeout_at};

/// libp2p drops a new stream when several reach a node at once, so a greeting is tried again.
const GREETINGS: u32 = 10;
const TIME_TO_START: Duration = Duration::from_secs(1);
const JOIN_PATIENCE: Duration = Duration::from_secs(15);
const TIME_TO_HANG_UP: Duration = Duration::from_millis(20);
const NEVER_STARTED: &str = "it has never started";
const NO_ADDRESS: &str =
    "it has never started, or it only dials out and no member that relays is in touch with it";

#[derive(Debug, thiserror::Error)]
#[error("it was silent for {0:?}")]
pub(crate) struct Silent(Duration);

/// What a node answers a key that was a member's.
#[derive(Debug, thiserror::Error)]
#[error("this key has been removed or replaced\n  fix: join again, with a new invitation")]
pub(crate) struct Removed;
/// Gives a peer only so long to do its part.
pub(crate) async fn within<T>(
    patience: Duration,
    work: impl Future<Output = Result<T>>,
) -> Result<T> {
    timeout(patience, work).await.map_err(|_| Silent(patience))?
}

/// Sends a request to an entity's head, and gives its answer with the link.
pub(crate) async fn request<T: DeserializeOwned>(
    node: &Node,
    to: EntityId,
    request: Request,
) -> Result<(T, Link)> {
    let name = node.name_of(to);
    let link = open_soon(node, to).await.map_err(|cause| {
        anyhow!(
            "cannot reach entity `{name}`: {cause:#}\n  \
             fix: have its node started; `freshet status` shows who is up"
        )
    })?;
    ask(link, &request).await.with_context(|| format!("entity `{name}`"))
}

/// Makes the one request that a link carries.
pub(crate) async fn ask<T: DeserializeOwned>(
    mut link: Link,
    request: &Request,
) -> Result<(T, Link)> {
    send(&link, request).await?;
    Ok((receive_answer(&mut link).await?, link))
}

/// Gives a member whose node is only just starting the time to say where it listens.
pub(crate) async fn open_soon(node: &Node, to: EntityId) -> Result<Link> {
    let (mut changes, deadline) = (node.watch_directory(), Instant::now() + TIME_TO_START);
    loop {
        match open(node, to).await {
            Err(_) if Instant::now() < deadline => {
                drop(timeout_at(deadline, changes.changed()).await)
            }
            outcome => return outcome,
        }
    }
}

/// A link to an entity's head, ready for a request.
pub(crate) async fn open(node: &Node, to: EntityId) -> Result<Link> {
    let directory = node.directory();
    let presence = directory.member(to).and_then(|member| member.presence.as_ref());
    open_to(node, presence.context(NEVER_STARTED)?).await
}

/// A link to any node, ready for a request.
pub(crate) async fn open_to(node: &Node, to: &Presence) -> Result<Link> {
    let directory = node.directory();
    let credentials = directory.credentials(node.id, node.presence.node);
    let hello = Hello::new(directory.founder(), node.id, credentials);
    match greet(&node.network, to, &hello, node.options.patience).await {
        Err(error) if to.addresses.is_empty() && is_unreachable(&error) => bail!(NO_ADDRESS),
        outcome => outcome,
    }
}

fn is_unreachable(error: &anyhow::Error) -> bool {
    matches!(error.downcast_ref(), Some(freshet_net::Error::Unreachable(_)))
}

pub(crate) async fn greet(
    network: &Network,
    to: &Presence,
    hello: &Hello,
    patience: Duration,
) -> Result<Link> {
    let mut tries = 0;
    loop {
        network.connect(&to.node, &to.addresses).await?;
        let greeting = within(patience, async {
            let mut link = network.open(&to.node).await?;
            send(&link, hello).await?;
            match receive_answer::<Terms>(&mut link).await {
                Err(why) if why.to_string() == Removed.to_string() => Err(Removed.into()),
                answer => answer.map(|_| link),
            }
        });
        let dropped = |error: &anyhow::Error| {
            error.is::<Closed>()
                || matches!(error.downcast_ref(), Some(freshet_net::Error::Other(_)))
        };
        tries += 1;
        match greeting.await {
            Err(error) if dropped(&error) && tries < GREETINGS => {
                sleep(Duration::from_millis(5) * tries).await;
            }
            outcome => return outcome,
        }
    }
}

/// Trades an invitation for membership, and gives the directory that the inviter holds.
pub(crate) fn apply(
    identity: &Identity,
    invitation: &Invitation,
    token: &str,
    name: &str,
) -> Result<Directory> {
    ensure!(
        !invitation.presence.addresses.is_empty(),
        "the invitation has no address, since the node that gave it only dials out\n  \
         fix: ask for one from a node that listens, which one with `net.listen=none` does not"
    );
    let mut directory = Directory::new(invitation.founder);
    let node = freshet_net::public_key(&identity.node_seed);
    let (token, name) = (token.to_owned(), name.to_owned());
    let application = match &identity.key {
        Some(key) => {
            let presence = Fact::Presence(Presence { node, addresses: Vec::new() });
            Request::Join(Application { token, name, presence: directory.state(key, &presence) })
        }
        None => Request::Enrol(ProcessorApplication { token, name }),
    };
    let hello = Hello::new(invitation.founder, identity.entity, Vec::new());
    let records =
        tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
            let (network, _) = Network::start(&identity.node_seed, &[], &[]).await?;
            let greeted = greet(&network, &invitation.presence, &hello, JOIN_PATIENCE).await;
            let mut link = greeted.map_err(|cause| {
                anyhow!(
                    "cannot reach the node that gave the invitation: {cause:#}\n  \
                     fix: check that it runs, and that this machine can reach one of those addresses; \
                     if it has another, have it set `net.advertise` and invite you again"
                )
            })?;
            send(&link, &application).await?;
            let answer = within(JOIN_PATIENCE, receive_answer(&mut link)).await;
            // The inviter would take a connection left open for one to the new member's node.
            network.cut(&invitation.presence.node).await;
            sleep(TIME_TO_HANG_UP).await;
            answer
        })?;
    directory.merge(records);
    let has_key = |it: &Member| it.node_with(node).is_some() || it.client_with(node).is_some();
    let is_admitted = directory.member(identity.entity).is_some_and(has_key);
    ensure!(is_admitted, "the inviter's answer does not admit this node");
    Ok(directory)
}

/// Opens a link to one of this entity's processors.
pub(crate) async fn open_processor(node: &Node, name: &str) -> Result<Link> {
    open_to(node, &node.presence_of(name).context("it is not enrolled")?).await
}
