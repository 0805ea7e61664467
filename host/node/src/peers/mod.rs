//! Talking with other nodes: opening links, answering them, and gossip.

mod answer;
mod call;
mod exchange;
mod gossip;
mod guard;
mod liveness;
mod options;

pub(crate) use answer::{Caller, spawn_logged};
pub(crate) use call::{
    Removed, Silent, apply, ask, greet, open, open_processor, open_soon, open_to, request, within,
};
pub(crate) use gossip::{ask_around, find};
pub(crate) use guard::{Bucket, Guard};
pub(crate) use liveness::Liveness;
pub(crate) use options::{Options, nodes};

use crate::node::Node;
use anyhow::Result;
use freshet_federation::frames::{self, Answer};
use freshet_net::{Closed, Incoming, Link};
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::sync::Arc;

/// The most bytes of a body in one frame.
pub(crate) const CHUNK_BYTES: usize = 1 << 20;
/// Above what one lane can hold.
const MAX_BODY_BYTES: usize = 8 << 30;
/// Begins to answer peers and to keep in step with them, and catches up with those that are up.
pub(crate) async fn start(node: &Arc<Node>, incoming: Incoming) {
    if node.is_head() && crate::trees::may_relay(node) {
        node.network.relay_for_members();
    }
    tokio::spawn(guard::cut_the_unwanted(node.clone()));
    tokio::spawn(answer::accept(node.clone(), incoming));
    ask_around(node, |_| None::<()>).await;
    node.network.stay_reachable().await;
    tokio::spawn(gossip::follow_neighbours(node.clone()));
    if node.is_head() {
        tokio::spawn(gossip::probe_the_lost(node.clone()));
    }
}

pub(crate) async fn send(link: &Link, message: &impl Serialize) -> Result<(), Closed> {
    link.sender().send(frames::encode(message)).await
}

/// The next message, of a kind that no rows follow.
pub(crate) async fn receive<T: DeserializeOwned>(link: &mut Link) -> Result<T> {
    Ok(frames::decode(&link.receive().await?)?.0)
}

pub(crate) async fn receive_answer<T: DeserializeOwned>(link: &mut Link) -> Result<T> {
    receive::<Answer<T>>(link).await?.map_err(anyhow::Error::msg)
}

pub(crate) async fn grant(link: &Link, granted: impl Serialize) -> Result<(), Closed> {
    send(link, &Answer::Ok(granted)).await
}

/// Tells the peer why not. That is all there is to do about it here.
pub(crate) async fn refuse(link: &Link, reason: anyhow::Error) -> Result<()> {
    Ok(send(link, &Answer::<()>::Err(format!("{reason:#}"))).await?)
}

/// Sends a body: frames, and then an empty one.
pub(crate) async fn send_bytes(link: &Link, bytes: &[u8]) -> Result<(), Closed> {
    for chunk in bytes.chunks(CHUNK_BYTES).chain([&[][..]]) {
        link.sender().send(chunk.to_vec()).await?;
    }
    Ok(())
}

/// Only for what a node of this entity sends.
pub(crate) async fn receive_bytes(link: &mut Link) -> Result<Vec<u8>> {
    let mut body = Vec::new();
    loop {
        match link.receive().await? {
            end if end.is_empty() => return Ok(body),
            chunk => body.extend_from_slice(&chunk),
        }
        anyhow::ensure!(
            body.len() <= MAX_BODY_BYTES,
            "a body is above {} GiB",
            MAX_BODY_BYTES >> 30
        );
    }
}
