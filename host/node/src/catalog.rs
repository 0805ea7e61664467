//! Changes to the streams that this entity owns, and word of the names that it has lost.

use crate::node::Node;
use crate::streams::{self, OwnedStream, Unknown};
use crate::{peers, processors};
use anyhow::{Context, Result, bail, ensure};
use freshet_federation::{Directory, Fact, Registration, Stream, StreamId};
use freshet_model::{Field, names};
use std::collections::HashSet;
use std::sync::Arc;

/// The streams of this entity whose names went to earlier ones, each with the name it was given.
fn renamed<'a>(node: &Node, directory: &'a Directory) -> Vec<(&'a Stream, &'a str)> {
    let own = directory.streams().iter().filter(|stream| stream.id.owner == node.id);
    let named = own.filter_map(|it| Some((it, &*directory.registration(it.id)?.table.name)));
    named.filter(|(stream, given)| stream.table.name != *given).collect()
}

fn describe_clash(directory: &Directory, (stream, given): (&Stream, &str)) -> String {
    let winner = directory.stream_named(given).map(|it| directory.name_of(it.id.owner));
    format!(
        "entity `{}` registered a stream `{given}` first, so this entity's is now `{}`\n  \
         fix: publish to it and read it by that name; it keeps its rows and queries",
        winner.unwrap_or_default(),
        stream.table.name
    )
}

/// What `status` tells the loser of a clash of names.
pub(crate) fn clashes(node: &Node) -> Vec<String> {
    let directory = node.directory();
    renamed(node, &directory).into_iter().map(|lost| describe_clash(&directory, lost)).collect()
}

/// At the head: logs each clash once, and removes the logs that a crash left of dropped streams.
pub(crate) async fn watch(node: Arc<Node>) {
    let dropped = node.directory().dropped(node.id);
    for folder in dropped.into_iter().map(|stream| node.home.log_folder(stream)) {
        if let Err(error) = std::fs::remove_dir_all(&folder)
            && folder.exists()
        {
            tracing::warn!("{}: cannot remove a dropped stream's log: {error}", folder.display());
        }
    }
    let (mut changes, mut told) = (node.watch_directory(), HashSet::new());
    loop {
        for clash in clashes(&node).into_iter().filter(|clash| told.insert(clash.clone())) {
            tracing::warn!("{clash}");
        }
        if changes.changed().await.is_err() {
            return;
        }
    }
}

/// A stream that this entity may write to or change.
pub(crate) async fn own(node: &Node, name: &str) -> Result<Arc<OwnedStream>> {
    let directory = node.directory();
    if let Some(lost) = renamed(node, &directory).into_iter().find(|(_, given)| *given == name) {
        bail!(describe_clash(&directory, lost));
    }
    streams::writable(node, name).await
}

/// Rows stored before have NULL in the new columns.
pub(crate) async fn add_columns(node: &Node, name: &str, columns: Vec<Field>) -> Result<()> {
    own(node, name).await?;
    let id = streams::named(node, name).await?.id;
    node.amend(|directory| {
        let known = directory.registration(id).filter(|_| id.owner == node.id);
        let mut registration: Registration = known.context("the stream has been dropped")?.clone();
        let table = &mut registration.table;
        for column in columns {
            let stored = table.columns.iter().map(|field| field.name.as_str());
            let all = stored.chain(table.computed.iter().map(|it| it.name.as_str()));
            // A name that differs only in case would make running scripts ambiguous.
            ensure!(
                names::find(&column.name, all) == Err(names::NoMatch::Unknown),
                "`{name}` has a column `{}` already\n  fix: choose another name",
                column.name
            );
            table.columns.push(column);
        }
        let table = table.clone();
        let record = directory.state(node.key()?, &Fact::Registration(registration.into()));
        ensure!(!record.is_too_large(), "the definition of `{name}` would be above 1 MiB");
        // Before anyone can plan a query on the new columns.
        node.streams.widen(id, table);
        Ok(vec![record])
    })?;
    peers::ask_around(node, |_| None::<()>).await;
    Ok(())
}

/// Removes a stream from the catalog, and its rows from the disk.
pub(crate) async fn drop_stream(node: &Node, name: &str, if_exists: bool) -> Result<()> {
    if crate::tables::find(node, name).is_some() {
        return Box::pin(crate::tables::drop_table(node, name)).await;
    }
    match own(node, name).await {
        Err(error) if if_exists && error.is::<Unknown>() => return Ok(()),
        found => drop(found?),
    }
    let id = streams::named(node, name).await?.id;
    ensure!(id.owner == node.id, "stream `{name}` has just become another entity's");
    retire(node, id).await
}

/// The same, by its id.
pub(crate) async fn retire(node: &Node, id: StreamId) -> Result<()> {
    node.amend(|directory| Ok(vec![directory.state(node.key()?, &Fact::Dropping(id.nonce))]))?;
    // Readers learn why before their rows are gone.
    peers::ask_around(node, |_| None::<()>).await;
    tokio::task::block_in_place(|| node.streams.discard(id))?;
    processors::review(node).await
}
