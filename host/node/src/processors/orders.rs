//! What an administrator, or a processor that is stopping, asks of the manager.

use super::briefs::brief;
use super::delegation::review;
use crate::lock;
use crate::node::{Head, Node};
use crate::peers::{self, grant, refuse};
use crate::queries::{self, HostedQuery};
use crate::streams::Unknown;
use anyhow::{Error, Result, bail};
use freshet_federation::frames::Request;
use freshet_federation::internal::Internal;
use freshet_model::names;
use freshet_net::Link;
use tokio::task::block_in_place;

/// The processor that a user means.
async fn processor_named(node: &Node, name: &str) -> Result<String> {
    let mut own = node.processors();
    if let Ok(index) = names::find(name, own.iter().map(String::as_str)) {
        return Ok(own.swap_remove(index));
    }
    match peers::find(node, |directory| Some(directory.member_named(name)?.id)).await {
        Some(entity) if entity == node.id => Ok(node.name.clone()),
        Some(entity) => bail!(
            "`{}` is another entity, and only it has a say over its own work\n  \
             fix: give --dir a folder of that entity, or name a processor of this one: {}",
            node.name_of(entity),
            own.join(", ")
        ),
        None => Err(Unknown::among("processor", name, own.iter().map(String::as_str)).into()),
    }
}

pub(crate) async fn move_query(node: &Node, query: &HostedQuery, to: &str) -> Result<()> {
    let head = node.head()?;
    if to != node.name && !node.mesh.is_linked(to) {
        bail!("processor `{to}` is down\n  fix: start it with `freshet node`, or choose another");
    }
    head.entity.manager().move_query(query.handle.id(), to).await.map_err(Error::msg)
}

pub(crate) async fn set_cpu(node: &Node, name: &str, cpu: f64) -> Result<()> {
    let name = processor_named(node, name).await?;
    node.head()?.entity.manager().set_cpu(&name, cpu).map_err(Error::msg)
}

pub(super) fn restore_marks(head: &Head) {
    for name in &lock(&head.delegation.marks).drained {
        head.entity.manager().set_drained(name, true);
    }
}

/// The mark is on disk before it has any effect.
fn mark(node: &Node, name: &str, is_drained: bool) -> Result<()> {
    let head = node.head()?;
    block_in_place(|| {
        let mut marks = lock(&head.delegation.marks);
        let mut drained = marks.drained.clone();
        drained.retain(|other| other != name);
        drained.extend(is_drained.then(|| name.to_owned()));
        node.home.save_drained(&drained)?;
        marks.drained = drained;
        head.entity.manager().set_drained(name, is_drained || marks.leaving.contains(name));
        Ok(())
    })
}

/// Hands over the streams and moves the fragments of a processor that has been marked.
async fn empty(node: &Node, name: &str) -> Result<()> {
    review(node).await?;
    node.head()?.entity.manager().drain(name).await.map_err(Error::msg)
}

/// `name` is to be this entity's.
pub(crate) async fn drain_entity(node: &Node, name: &str) -> Result<()> {
    let (name, entity) = (processor_named(node, name).await?, node.name_of(node.id));
    if name != node.name {
        bail!("`{name}` is a processor\n  fix: leave out --entity, or name its entity, `{entity}`");
    }
    queries::drain(node).await
}

/// The head has its entity's name. Where it is the only processor, that means the entity.
pub(crate) async fn drain(node: &Node, name: &str) -> Result<()> {
    let name = processor_named(node, name).await?;
    if node.processors().len() == 1 {
        return queries::drain(node).await;
    }
    let delegation = &node.head()?.delegation;
    let is_up = |other: &String| *other == node.name || node.mesh.is_linked(other);
    let can_take_over =
        |other: &String| *other != name && is_up(other) && !delegation.is_drained(other);
    if is_up(&name) && !node.processors().iter().any(can_take_over) {
        bail!(
            "no other processor could take the work of `{name}`\n  \
             fix: start or undrain one, or send the entity's queries to others with \
             `freshet drain {} --entity`",
            node.name
        );
    }
    mark(node, &name, true)?;
    empty(node, &name).await
}

pub(crate) async fn undrain(node: &Node, name: &str) -> Result<()> {
    let name = processor_named(node, name).await?;
    mark(node, &name, false)?;
    if name == node.name {
        queries::undrain(node)?;
    }
    review(node).await
}

/// Has this processor's work moved away. None comes back while the link is kept.
pub(crate) async fn leave(node: &Node) -> Result<Option<Link>> {
    if node.is_head() || !node.mesh.is_linked(&node.head_name) {
        return Ok(None);
    }
    let asking = async {
        let link = peers::open(node, node.id).await?;
        peers::ask::<()>(link, &Request::Internal(Internal::Leave)).await
    };
    let answer = tokio::select! {
        answer = asking => answer,
        () = node.mesh.until_unlinked(&node.head_name) => return Ok(None),
    };
    match answer {
        Ok(((), link)) => Ok(Some(link)),
        // The head has stopped too, and the queries with it.
        Err(error) if error.is::<freshet_net::Closed>() || error.is::<freshet_net::Error>() => {
            Ok(None)
        }
        Err(error) => Err(error),
    }
}

/// The head's side of [`leave`].
pub(super) async fn see_off(node: &Node, name: &str, mut link: Link) -> Result<()> {
    let head = node.head()?;
    lock(&head.delegation.marks).leaving.insert(name.to_owned());
    let emptied = empty(node, name).await;
    // For its last bytes, and for what passed its gates.
    brief(node, name).await;
    let told = match emptied {
        Ok(()) => grant(&link, ()).await.map_err(Into::into),
        Err(reason) => refuse(&link, reason).await,
    };
    drop(link.receive().await);
    let mut marks = lock(&head.delegation.marks);
    marks.leaving.remove(name);
    head.entity.manager().set_drained(name, marks.drained.contains(name));
    told
}
