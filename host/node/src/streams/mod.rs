//! The streams that this entity owns, and how any stream reaches the processors that read it.
//!
//! Rows go from the owner's log to its delegate, down the stream's tree from delegate to delegate,
//! and to each entity's other processors. Every step passes on only what is wanted beyond it. The
//! head that holds a log reads it directly.

mod audience;
mod branch;
mod commit;
mod crowd;
mod cursor;
mod feed;
mod owned;
mod pace;
mod reader;
mod reading;
mod ring;
mod since;
mod tap;
mod upstream;

pub(crate) use commit::{NotStored, publisher};
pub(crate) use cursor::{locate, sample};
pub(crate) use feed::feed;
pub(crate) use owned::OwnedStream;
pub(crate) use pace::{Pace, awaits_watermarks};
pub(crate) use reader::{Locator, Readers, read};

use crate::node::Node;
use crate::{Home, Options, lock, now, peers, random};
use anyhow::{Context, Result, bail};
use freshet_federation::internal::{Roster, Traffic};
use freshet_federation::{Directory, EntityId, Fact, Registration, Stream, StreamId};
use freshet_model::{Table, names};
use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use tokio::sync::watch;

#[derive(Default)]
pub(crate) struct Streams {
    /// As the head last said.
    pub roster: watch::Sender<Roster>,
    owned: Mutex<HashMap<StreamId, Arc<OwnedStream>>>,
    hubs: Mutex<HashMap<StreamId, Arc<reading::Hub>>>,
    /// This node's share, since it started.
    traffic: Mutex<BTreeMap<StreamId, Traffic>>,
}

impl Streams {
    /// Opens the log of each stream that `owner` has registered.
    pub fn open_logs(
        &self,
        home: &Home,
        options: &Options,
        directory: &Directory,
        owner: EntityId,
    ) -> Result<()> {
        for stream in directory.streams().iter().filter(|stream| stream.id.owner == owner) {
            let folder = home.log_folder(stream.id);
            if !folder.is_dir() {
                // An empty log would give old offsets to new rows.
                bail!(
                    "{}: the log of stream `{}` is missing\n  fix: restore it from a backup",
                    folder.display(),
                    stream.table.name
                );
            }
            self.adopt(home, options, stream.id, &stream.table)?;
        }
        Ok(())
    }

    fn adopt(&self, home: &Home, options: &Options, id: StreamId, table: &Table) -> Result<()> {
        let stream = OwnedStream::open(home.log_folder(id), table.clone(), options.log_retention)?;
        lock(&self.owned).insert(id, Arc::new(stream));
        Ok(())
    }

    pub fn owned(&self, id: StreamId) -> Option<Arc<OwnedStream>> {
        lock(&self.owned).get(&id).cloned()
    }

    /// Of each stream that was sent or received.
    pub fn traffic(&self) -> BTreeMap<StreamId, Traffic> {
        lock(&self.traffic).clone()
    }

    pub fn count(&self, id: StreamId, change: impl FnOnce(&mut Traffic)) {
        change(lock(&self.traffic).entry(id).or_default());
    }
}

/// At the first node: keeps the logs of quiet streams within their age too.
pub(crate) async fn expire(node: Arc<Node>) {
    let period = Duration::from_micros(node.options.log_retention.age.unsigned_abs() / 8);
    loop {
        tokio::time::sleep(period.clamp(Duration::from_millis(100), Duration::from_secs(60))).await;
        let all = Vec::from_iter(lock(&node.streams.owned).values().cloned());
        for stream in all {
            if let Err(why) = tokio::task::block_in_place(|| stream.expire()) {
                tracing::warn!("could not drop old rows of `{}`: {why:#}", stream.table.name);
            }
        }
    }
}

/// What is asked for is with the entity's first node, for which this one only stands in.
#[derive(Debug, thiserror::Error)]
#[error(
    "that takes node `{0}`, which is down; a processor is head until it is back\n  fix: start it"
)]
pub(crate) struct Absent(pub String);

/// The log of a stream that this entity owns.
pub(crate) fn log_of(node: &Node, stream: StreamId) -> Result<Arc<OwnedStream>> {
    match node.streams.owned(stream) {
        Some(log) => Ok(log),
        None if stream.owner != node.id => bail!("it does not own that stream"),
        None => node.key().and_then(|_| bail!(node.directory().fate_of(stream))),
    }
}

/// Why no row of a stream can come now.
pub(crate) fn outage(node: &Node, stream: StreamId) -> Option<String> {
    let directory = node.directory();
    let (owner, name) = (directory.member(stream.owner)?, &directory.stream(stream)?.table.name);
    if owner.id == node.id
        && directory.stream(stream).is_some_and(|it| freshet_federation::is_private(&it.table))
        && let Some(why) = crate::tables::health(node, name).error
    {
        return Some(format!("table `{name}`: {why}"));
    }
    if owner.id != node.id && node.liveness.is_up(owner.id) == Some(false) {
        return Some(format!("stream `{name}`: its owner, entity `{}`, is down", owner.name));
    }
    let is_away = owner.has_acting_head();
    is_away.then(|| {
        format!(
            "stream `{name}`: the node of its owner, `{}`, that has its log is down",
            owner.name
        )
    })
}
/// The processor that receives a stream for this entity.
pub(crate) fn delegate(node: &Node, stream: StreamId) -> String {
    node.streams.roster.borrow().delegates.get(&stream).unwrap_or(&node.head_name).clone()
}

/// Waits until the stream's delegate passes a test.
async fn await_delegate(node: &Node, stream: StreamId, test: impl Fn(&str) -> bool) {
    let passes = |roster: &Roster| test(roster.delegates.get(&stream).unwrap_or(&node.head_name));
    drop(node.streams.roster.subscribe().wait_for(passes).await);
}

/// At a head, the rows and bytes of a stream that its entity has received.
pub(crate) async fn links(node: &Arc<Node>, stream: StreamId) -> Option<(u64, u64)> {
    let head = node.head().ok()?;
    crate::processors::brief_all(node).await;
    head.delegation.traffic(node).get(&stream).map(|traffic| (traffic.rows_in, traffic.bytes_in))
}

#[derive(Debug, thiserror::Error)]
#[error("unknown {kind} `{name}`\n  fix: {fix}")]
pub(crate) struct Unknown {
    kind: &'static str,
    name: String,
    fix: String,
}

impl Unknown {
    pub fn gone(query: &str) -> Self {
        Self {
            kind: "query",
            name: query.to_owned(),
            fix: "ask again; it has ended meanwhile".into(),
        }
    }
    pub fn among<'a>(
        kind: &'static str,
        name: &str,
        known: impl IntoIterator<Item = &'a str>,
    ) -> Self {
        let known = std::collections::BTreeSet::from_iter(known);
        Self { kind, name: name.to_owned(), fix: names::suggest(name, known) }
    }
}

/// Any stream of the federation.
pub(crate) async fn named(node: &Node, name: &str) -> Result<Stream, Unknown> {
    peers::find(node, |directory| directory.stream_named(name).cloned()).await.ok_or_else(|| {
        let directory = node.directory();
        Unknown::among("stream", name, directory.shared_streams().map(|it| it.table.name.as_str()))
    })
}

/// A stream that this entity may write to.
pub(crate) async fn writable(node: &Node, name: &str) -> Result<Arc<OwnedStream>> {
    if crate::tables::find(node, name).is_some() {
        bail!(
            "table `{name}` has a connector, and is no stream\n  fix: write to it with INSERT INTO, or name a stream"
        );
    }
    let id = named(node, name).await?.id;
    if id.owner == node.id {
        return log_of(node, id);
    }
    node.streams.owned(id).with_context(|| {
        format!(
            "stream `{name}` belongs to entity `{}`, and only its owner writes to it\n  \
             fix: give --dir the owner's folder, or create a stream of your own",
            node.name_of(id.owner)
        )
    })
}

/// Registers a stream that this entity owns, and that has been checked.
pub(crate) async fn create(node: &Node, table: Table, if_not_exists: bool) -> Result<()> {
    let name = table.name.clone();
    peers::find(node, |directory| directory.stream_named(&name).map(drop)).await;
    register(node, table, |directory| match directory.stream_named(&name) {
        Some(other) if !if_not_exists => bail!(
            "stream `{}` exists already, at entity `{}`\n  \
             fix: choose another name, or write CREATE TABLE IF NOT EXISTS",
            other.table.name,
            directory.name_of(other.id.owner)
        ),
        other => Ok(other.is_none()),
    })
    .await
}

/// Does nothing unless the stream `is_wanted` as the directory then stands.
pub(crate) async fn register(
    node: &Node,
    table: Table,
    is_wanted: impl FnOnce(&Directory) -> Result<bool>,
) -> Result<()> {
    node.amend(|directory| {
        if !is_wanted(directory)? {
            return Ok(Vec::new());
        }
        let id = StreamId { owner: node.id, nonce: random() };
        let (grants, restored) = (Default::default(), directory.restored(node.id));
        let registration =
            Registration { nonce: id.nonce, table: table.clone(), at: now(), grants, restored };
        let record = directory.state(node.key()?, &Fact::Registration(registration.into()));
        if record.is_too_large() {
            bail!(
                "the definition of `{}` is above 1 MiB\n  fix: declare fewer columns",
                table.name
            );
        }
        // The log comes first, so a stream that others can see always has one.
        node.streams.adopt(&node.home, &node.options, id, &table)?;
        Ok(vec![record])
    })?;
    crate::processors::review(node).await
}
