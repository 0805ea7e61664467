//! Keeps a link under the session with each of the entity's other processors.
//!
//! One of each pair dials. The other knocks when it has no link, so that neither waits for a retry
//! and either can tell that its peer is gone.

use crate::node::Node;
use crate::peers::{self, Silent, grant, within};
use anyhow::{Context, Result, anyhow};
use freshet_entity::Connection;
use freshet_federation::frames::{self, Request};
use freshet_federation::internal::Internal;
use freshet_net::Link;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::watch;
use tokio::time::{Instant, sleep_until, timeout};

/// Between tries to reach a processor whose session may be waiting, and one that is gone.
const SOON: Duration = Duration::from_millis(100);
const RETRY: Duration = Duration::from_secs(1);
/// The least time between two dials, so that links which break at once cannot keep a core busy.
const REDIAL: Duration = Duration::from_millis(10);
/// How long a starting node waits for processors that neither answer nor refuse.
const TIME_TO_MEET: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, Default)]
struct Peer {
    /// A new link may arrive before the old one is seen to be broken.
    links: usize,
    /// Whether it has had a link since it was last found gone.
    may_have_session: bool,
    /// Whether the first try to reach it is over.
    tried: bool,
    knocks: u64,
}

#[derive(Default)]
pub(crate) struct Mesh(watch::Sender<HashMap<String, Peer>>);

impl Mesh {
    pub fn is_linked(&self, name: &str) -> bool {
        self.peer(name).links > 0
    }

    /// Whether it has lost its link, and may come back with its work.
    pub(super) fn is_wavering(&self, name: &str) -> bool {
        let peer = self.peer(name);
        peer.links == 0 && peer.may_have_session
    }

    fn peer(&self, name: &str) -> Peer {
        self.0.borrow().get(name).copied().unwrap_or_default()
    }

    fn update(&self, name: &str, change: impl FnOnce(&mut Peer)) {
        self.0.send_modify(|peers| change(peers.entry(name.to_owned()).or_default()));
    }

    pub(super) async fn until_linked(&self, name: &str) {
        self.until(name, |peer| peer.links > 0).await;
    }
    pub(super) async fn until_unlinked(&self, name: &str) {
        self.until(name, |peer| peer.links == 0).await;
    }

    async fn until(&self, name: &str, test: impl Fn(&Peer) -> bool) {
        drop(self.0.subscribe().wait_for(|peers| peers.get(name).is_some_and(&test)).await);
    }
}

/// Whether `from` is the one of the pair that dials.
pub(super) fn dials(node: &Node, from: &str, to: &str) -> bool {
    (from != node.head_name, from) < (to != node.head_name, to)
}

/// A processor meets its head first, to have its addresses certified and learn the others'.
pub(super) async fn start(node: &Arc<Node>) {
    let mut followed = HashSet::from([node.name.clone()]);
    if followed.insert(node.head_name.clone()) {
        tokio::spawn(follow(node.clone(), node.head_name.clone()));
        drop(timeout(TIME_TO_MEET, node.mesh.until(&node.head_name, |head| head.tried)).await);
        if node.mesh.is_linked(&node.head_name) {
            peers::ask_around(node, |_| None::<()>).await;
        } else {
            tracing::warn!("waiting for the entity's head, `{}`, which is down", node.head_name);
        }
    }
    tokio::spawn(follow_all(node.clone(), followed));
    let meeting = async {
        for name in node.processors().iter().filter(|&it| *it != node.name && *it != node.head_name)
        {
            node.mesh.until(name, |peer| peer.tried).await;
        }
    };
    drop(timeout(TIME_TO_MEET, meeting).await);
}

async fn follow_all(node: Arc<Node>, mut followed: HashSet<String>) {
    let mut changes = node.watch_directory();
    loop {
        for name in node.processors().into_iter().filter(|name| followed.insert(name.clone())) {
            tokio::spawn(follow(node.clone(), name));
        }
        if changes.changed().await.is_err() {
            return;
        }
    }
}

async fn follow(node: Arc<Node>, name: String) {
    let (node, name, mesh) = (&*node, name.as_str(), &node.mesh);
    loop {
        let (began, knocks) = (Instant::now(), mesh.peer(name).knocks);
        match reach(node, name, knocks).await {
            Ok(Some((connection, link))) => carry(node, name, connection, link).await,
            Ok(None) => {
                drop(timeout(SOON, mesh.until(name, |peer| peer.links > 0)).await);
                mesh.until_unlinked(name).await;
            }
            Err(error) => {
                tracing::debug!("cannot reach processor `{name}`: {error:#}");
                super::succession::note_refusal(node, name, &error);
                mesh.update(name, |peer| peer.tried = true);
                if let Some(freshet_net::Error::Gone(_)) = error.downcast_ref() {
                    give_up(node, name);
                }
                // Its other links would wait for ever.
                if let Some(presence) = node.presence_of(name).filter(|_| error.is::<Silent>()) {
                    node.network.cut(&presence.node).await;
                }
                let pause = if mesh.peer(name).may_have_session { SOON } else { RETRY };
                drop(timeout(pause, mesh.until(name, |peer| peer.knocks != knocks)).await);
            }
        }
        sleep_until(began + REDIAL).await;
    }
}

/// Dials, and gives the link, or knocks.
async fn reach(node: &Node, name: &str, knocks: u64) -> Result<Option<(Connection, Link)>> {
    let presence = node.presence_of(name).context("it is not enrolled")?;
    let (patience, is_dialler) = (node.options.patience, dials(node, &node.name, name));
    // A dial to where nobody listens may take seconds, and the peer may come up meanwhile.
    let has_called = |peer: &Peer| peer.knocks != knocks || peer.links > 0;
    tokio::select! {
        connected = node.network.connect(&presence.node, &presence.addresses) => connected?,
        () = node.mesh.until(name, has_called) => {}
    }
    let presence = node.presence_of(name).unwrap_or(presence);
    let link = peers::open_to(node, &presence).await?;
    if !is_dialler {
        let knock = Request::Internal(Internal::Knock(node.presence.addresses.clone()));
        within(patience, peers::ask::<()>(link, &knock)).await?;
        node.mesh.update(name, |peer| peer.tried = true);
        return Ok(None);
    }
    let greeting = Internal::Session(frames::encode(&node.processor.greet(name)));
    let (answer, link) = within(patience, peers::ask(link, &Request::Internal(greeting))).await?;
    Ok(node.processor.resume(name, answer).map(|connection| (connection, link)))
}

/// Spares a session the wait for a peer whose process has plainly ended.
fn give_up(node: &Node, name: &str) {
    node.mesh.update(name, |peer| {
        if peer.links == 0 && std::mem::take(&mut peer.may_have_session) {
            tracing::info!("processor `{name}` is gone");
            node.processor.lose(name);
        }
    });
}

/// Has the peer that knocked dialled, and waits for the session.
pub(super) async fn open_up(node: &Node, name: &str) -> Result<()> {
    node.mesh.update(name, |peer| peer.knocks += 1);
    let linked = timeout(node.options.patience, node.mesh.until(name, |peer| peer.links > 0));
    linked.await.map_err(|_| anyhow!("`{}` could not open a session with it", node.name))
}

/// The listener's side of a dial.
pub(super) async fn accept(node: &Node, name: &str, greeting: &[u8], link: Link) -> Result<()> {
    let (answer, connection) = node.processor.accept(name, frames::decode(greeting)?.0);
    grant(&link, answer).await?;
    if let Some(connection) = connection {
        carry(node, name, connection, link).await;
    }
    Ok(())
}

/// Moves a session's frames until the link or the session is over.
async fn carry(node: &Node, name: &str, connection: Connection, mut link: Link) {
    node.mesh.update(name, |peer| {
        if !std::mem::replace(&mut peer.may_have_session, true) {
            tracing::info!("processor `{name}` is up");
        }
        peer.links += 1;
        peer.tried |= dials(node, &node.name, name);
    });
    super::delegation::poke(node);
    let sender = link.sender().clone();
    let sending = async {
        while let Some(frame) = connection.next().await {
            sender.send(frame).await?;
        }
        anyhow::Ok(())
    };
    let receiving = async {
        // A frozen peer may have `sending` stuck, so the lack of heartbeats is noticed here too.
        while let Ok(Ok(frame)) = timeout(node.options.patience, link.receive()).await {
            if let Err(why) = connection.deliver(frame) {
                return tracing::debug!("closed the link to processor `{name}`: {why}");
            }
        }
    };
    tokio::select! {
        _ = sending => {}
        () = receiving => {}
    }
    node.mesh.update(name, |peer| peer.links -= 1);
    super::delegation::poke(node);
}
