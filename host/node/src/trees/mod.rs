//! Drives the cores of [`freshet_federation::dissemination`]: a keeper for each stream that this
//! entity owns and others read, and a member for each that it reads.

mod keeping;
mod membership;
mod status;

pub(crate) use membership::Membership;
pub use status::TreeStatus;
pub(crate) use status::status;

use crate::node::Node;
use crate::peers::{self, Caller, within};
use crate::{coordinator, lock, random, streams};
use anyhow::{Result, anyhow};
use freshet_federation::dissemination::{Call, Settings};
use freshet_federation::frames::Request;
use freshet_federation::{EntityId, StreamId};
use freshet_net::Link;
use serde::de::DeserializeOwned;
use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Mutex};
use tokio::sync::watch;
use tokio::time::Instant;

#[derive(Clone, Default)]
pub(crate) struct Options(Settings);

impl Options {
    pub const KEYS: &[&str] = Settings::KEYS;

    /// False if the key is not one of [`Self::KEYS`].
    pub fn set(&mut self, key: &str, value: &str) -> Result<bool> {
        self.0.set(key, value).map_err(anyhow::Error::msg)
    }
}

#[derive(Default)]
pub(crate) struct State {
    kept: Mutex<HashMap<StreamId, Arc<Mutex<keeping::Tree>>>>,
    /// The parent of each [`Membership`] on this node, oldest first.
    joined: Mutex<Vec<(StreamId, watch::Receiver<EntityId>)>>,
}

pub(crate) fn may_relay(node: &Node) -> bool {
    node.options.trees.0.relay
}

/// Known only on the stream's delegate.
pub(crate) fn parent(node: &Node, stream: StreamId) -> Option<EntityId> {
    let joined = lock(&node.trees.joined);
    joined.iter().rfind(|it| it.0 == stream).map(|(_, parent)| *parent.borrow())
}

pub(crate) async fn serve(node: &Arc<Node>, caller: Caller, mut link: Link) -> Result<()> {
    let call = within(node.options.patience, peers::receive(&mut link)).await?;
    let is_owned = |stream| node.streams.owned(stream).is_some();
    let may_see = |stream| node.directory().check_read(caller.entity, stream, &[]).is_ok();
    match call {
        Call::Join(stream, join) if is_owned(stream) && caller.entity != node.id => {
            return keeping::serve(node, caller.entity, stream, join, link).await;
        }
        Call::Survey(stream) if is_owned(stream) && may_see(stream) => {
            peers::grant(&link, status::survey(node, stream, caller.entity).await).await?
        }
        Call::Count(stream) if node.is_head() && may_see(stream) => {
            peers::grant(&link, streams::links(node, stream).await).await?
        }
        Call::Position if node.is_head() => {
            peers::grant(&link, coordinator::position(node)).await?
        }
        _ => peers::refuse(&link, anyhow!("this node keeps no such tree for you")).await?,
    }
    Ok(())
}

/// Makes the one call that a link carries, to an entity's head.
async fn call<T: DeserializeOwned>(node: &Node, to: EntityId, call: &Call) -> Result<(T, Link)> {
    let mut link = peers::open(node, to).await?;
    peers::send(&link, &Request::Tree).await?;
    peers::send(&link, call).await?;
    Ok((peers::receive_answer(&mut link).await?, link))
}

/// In microseconds, on a clock that is never set back.
fn now() -> i64 {
    static ORIGIN: LazyLock<Instant> = LazyLock::new(Instant::now);
    ORIGIN.elapsed().as_micros() as i64
}

fn generator() -> fastrand::Rng {
    fastrand::Rng::with_seed(u64::from_le_bytes(random()))
}
