//! The checkpoints in a node's own folder, and how the entity's other nodes reach them.

use super::{COMPONENTS, OLD_AGE};
use crate::node::Node;
use crate::peers::{self, Caller, within};
use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use freshet_federation::frames::Request;
use freshet_federation::internal::{Internal, ShelfRequest};
use freshet_net::Link;
use freshet_store::checkpoint::is_obsolete;
use freshet_store::{Folder, unseal};
use std::time::Duration;
use tokio::task::block_in_place;

/// A keeper gets so many times `net.timeout`. One that has frozen loses its link sooner.
const TIME_TO_ANSWER: u32 = 30;

/// Gives the body of a `Get`. `body` is that of a `Put`.
pub(super) async fn ask(
    node: &Node,
    keeper: &String,
    shelf: &str,
    request: &ShelfRequest,
    body: Bytes,
) -> Result<Bytes> {
    if *keeper == node.name {
        return block_in_place(|| obey(node, shelf, request, &body));
    }
    let asking = async {
        let mut link = peers::open_processor(node, keeper).await?;
        peers::send(&link, &Request::Internal(Internal::Shelf(shelf.into(), request.clone())))
            .await?;
        peers::send_bytes(&link, &body).await?;
        peers::receive_answer::<()>(&mut link).await?;
        Ok(peers::receive_bytes(&mut link).await?.into())
    };
    let answer = within(node.options.patience * TIME_TO_ANSWER, asking).await;
    answer.with_context(|| format!("processor `{keeper}`"))
}

/// Any node of the entity stores and reads. Only its head removes.
pub(crate) async fn serve(
    node: &Node,
    caller: &Caller,
    (shelf, request): (String, ShelfRequest),
    mut link: Link,
) -> Result<()> {
    let body = peers::receive_bytes(&mut link).await?;
    let may = caller.is_head || matches!(request, ShelfRequest::Put(_) | ShelfRequest::Get(_));
    let outcome = may.then_some(()).context("only the entity's head removes checkpoints");
    match outcome.and_then(|()| block_in_place(|| obey(node, &shelf, &request, &body))) {
        Ok(body) => {
            peers::grant(&link, ()).await?;
            Ok(peers::send_bytes(&link, &body).await?)
        }
        Err(reason) => peers::refuse(&link, reason).await,
    }
}

/// It cannot lead out of its folder.
fn plain(name: &str) -> Result<&str> {
    let is_plain = name.len() < 100
        && name.starts_with(|it: char| it.is_ascii_alphanumeric())
        && name.chars().all(|it| it.is_ascii_alphanumeric() || "-.".contains(it));
    ensure!(is_plain, "{name:?} is no name of a checkpoint");
    Ok(name)
}

fn obey(node: &Node, shelf: &str, request: &ShelfRequest, body: &[u8]) -> Result<Bytes> {
    let all = node.home.checkpoints();
    let folder = Folder::at(all.path().join(plain(shelf)?));
    match request {
        ShelfRequest::Get(name) => {
            let path = folder.path().join(plain(name)?);
            let bytes =
                folder.read(name)?.with_context(|| format!("{} is missing", path.display()))?;
            // So that the asker goes on to another copy.
            unseal::<()>(&bytes, &path)?;
            return Ok(bytes.into());
        }
        ShelfRequest::Put(name) => {
            folder.create_durably()?;
            folder.write(plain(name)?, body)?;
        }
        &ShelfRequest::Prune { round, oldest } => {
            let names = folder.list()?;
            let mut obsolete = names.iter().filter(|name| is_obsolete(name, round, oldest));
            obsolete.try_for_each(|name| folder.remove(name))?;
        }
        ShelfRequest::Clear => folder.remove_all()?,
    }
    Ok(Bytes::new())
}

pub(super) fn sweep(node: &Node) -> Result<()> {
    let all = node.home.checkpoints();
    for name in all.list()?.into_iter().filter(|name| name != COMPONENTS) {
        let shelf = Folder::at(all.path().join(name));
        let age = shelf.path().metadata().and_then(|it| it.modified()).ok();
        if age.and_then(|at| at.elapsed().ok()).unwrap_or(Duration::ZERO) > OLD_AGE {
            shelf.remove_all()?;
        }
    }
    Ok(())
}
