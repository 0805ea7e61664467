//! `INSERT INTO`: a detached query whose numbered results a sink follows, as a client would.
//!
//! The sink runs at the node that was asked, wherever the query does.

mod outbox;
mod stream;

use crate::api::SinkStatus;
use crate::node::Node;
use crate::queries::{AskedQuery, Busy, Follower};
use crate::{catalog, lock, streams, tables};
use anyhow::{Context, Error, Result, bail, ensure};
use freshet_connectors::{Health, State, Worker};
use freshet_federation::{StreamId, is_private};
use freshet_model::{Plan, Table};
use freshet_store::Folder;
use outbox::Results;
use serde::{Deserialize, Serialize};
use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;
use tokio::task::block_in_place;

const FOLDER: &str = "sinks";
/// Each has a thread.
const MAX_WRITING: usize = 1024;
/// How long the sink of a query that is cancelled has to write what is left.
const TIME_TO_FINISH: Duration = Duration::from_secs(5);

/// By the query's id.
#[derive(Default)]
pub(crate) struct Sinks(Mutex<HashMap<u64, Arc<Sink>>>);

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Target {
    name: String,
    /// `None` for a table with a connector.
    stream: Option<StreamId>,
}

/// In a state file named by the query's id.
#[derive(Clone, Serialize, Deserialize)]
struct Record {
    target: Target,
    /// The number of the last result that is written.
    written: u64,
    ending: Option<Result<(), String>>,
}

struct Sink {
    query: Arc<AskedQuery>,
    folder: Folder,
    record: Mutex<Record>,
    /// Keeps the results that are yet to be written, and makes the query wait if those are many.
    anchor: Mutex<Option<Follower>>,
    worker: Mutex<Option<Worker>>,
}

fn folder(node: &Node) -> Folder {
    Folder::at(node.home.path().join(FOLDER))
}

fn file_name(query: u64) -> String {
    format!("{query:014x}")
}

impl Sinks {
    fn all(&self) -> Vec<Arc<Sink>> {
        lock(&self.0).values().cloned().collect()
    }

    fn writing(&self) -> impl Iterator<Item = Arc<Sink>> {
        self.all().into_iter().filter(|it| lock(&it.record).ending.is_none())
    }

    pub fn stop(&self) {
        self.all().iter().for_each(|sink| sink.stop());
    }

    /// A query that has finished keeps its name until its results are written.
    pub fn check_name(&self, name: &str) -> Result<()> {
        ensure!(
            !self.writing().any(|it| it.query.request.name == name && !it.query.is_running()),
            "the results of query `{name}` are still being written\n  fix: choose another --name, or `freshet cancel {name}`"
        );
        Ok(())
    }
}

impl Target {
    /// What a plan's results are to be written to, if they can be.
    pub async fn find(node: &Node, name: &str, plan: &Plan) -> Result<Self> {
        node.key()?;
        let busy = format!(
            "this node writes the results of {MAX_WRITING} queries, and takes no more\n  fix: cancel one"
        );
        ensure!(node.head()?.sinks.writing().count() < MAX_WRITING, Busy(busy));
        let (table, stream) = match tables::find(node, name) {
            Some(table) => freshet_connectors::check_sink(&table, plan.output().updating)
                .map(|()| (table, None))?,
            None => {
                catalog::own(node, name).await?;
                let stream = streams::named(node, name).await?;
                check_stream(node, &stream.table, stream.id, plan)
                    .map(|()| (stream.table, Some(stream.id)))?
            }
        };
        let types = |fields: &[freshet_model::Field]| {
            Vec::from_iter(fields.iter().map(|it| it.data_type.clone()))
        };
        ensure!(
            types(&table.columns) == types(&plan.output().schema),
            "`{name}` has other columns than the query gives\n  fix: ask again"
        );
        Ok(Self { name: table.name, stream })
    }

    /// Before the query is written down, so that no crash leaves it without its sink.
    pub fn note(&self, node: &Node, query: u64) -> Result<()> {
        let (folder, record) =
            (folder(node), Record { target: self.clone(), written: 0, ending: None });
        block_in_place(|| {
            folder.create_durably().and_then(|()| folder.save(&file_name(query), &record))
        })?;
        Ok(())
    }

    pub fn start(self, node: &Arc<Node>, query: &Arc<AskedQuery>) -> Result<()> {
        block_in_place(|| {
            forget_replaced(node)?;
            take_up(node, query.clone(), Record { target: self, written: 0, ending: None })
        })
    }
}

fn check_stream(node: &Node, Table { name, .. }: &Table, id: StreamId, plan: &Plan) -> Result<()> {
    ensure!(
        !streams::log_of(node, id)?.extent().closed,
        "stream `{name}` is closed\n  fix: create a new stream for further rows"
    );
    ensure!(
        !plan.output().updating,
        "the query updates its rows, and stream `{name}` only appends\n  fix: aggregate by window"
    );
    if plan.sources.iter().any(|it| it.table.name == *name && !is_private(&it.table)) {
        bail!(
            "the query reads stream `{name}`, and so would feed itself\n  fix: write to another stream"
        );
    }
    Ok(())
}

fn take_up(node: &Arc<Node>, query: Arc<AskedQuery>, record: Record) -> Result<()> {
    let (anchor, worker) = Default::default();
    let sink =
        Arc::new(Sink { query, folder: folder(node), record: record.into(), anchor, worker });
    lock(&node.head()?.sinks.0).insert(sink.query.id, sink.clone());
    if let Err(why) = sink.start(node) {
        sink.end(Err(format!("{why:#}")));
    }
    Ok(())
}

/// Lets go of the sinks whose queries the node no longer remembers.
fn forget_replaced(node: &Node) -> Result<()> {
    let head = node.head()?;
    for sink in head.sinks.all().into_iter().filter(|it| lock(&it.record).ending.is_some()) {
        if head.asked.get(&sink.query.request.name).is_none_or(|it| it.id != sink.query.id) {
            sink.stop();
            lock(&head.sinks.0).remove(&sink.query.id);
            sink.folder.remove(&file_name(sink.query.id))?;
        }
    }
    Ok(())
}

/// Goes on with the sinks of the queries that the node has taken up again.
pub(crate) fn resume(node: &Arc<Node>) -> Result<()> {
    let folder = folder(node);
    let mut queries = HashMap::<_, _>::from_iter(
        node.head()?.asked.all().into_iter().map(|it| (file_name(it.id), it)),
    );
    for name in folder.list()? {
        match queries.remove(&name) {
            Some(query) => {
                take_up(node, query, folder.load(&name)?.context("a sink's file is gone")?)?
            }
            None => folder.remove(&name)?,
        }
    }
    Ok(())
}

/// Has the sinks of a table use its new options.
pub(crate) fn restart(node: &Arc<Node>, table: &str) -> Result<()> {
    let mut sinks = node.head()?.sinks.writing().filter(|it| it.writes_to(table));
    sinks.try_for_each(|sink| {
        sink.stop();
        sink.start(node)
    })
}

/// The name of a query that writes to a table with a connector.
pub(crate) fn writing_to(node: &Node, table: &str) -> Option<String> {
    node.head()
        .ok()?
        .sinks
        .writing()
        .find(|it| it.writes_to(table))
        .map(|it| it.query.request.name.clone())
}

/// Once its query is cancelled: returns when the sink has written what is left, or been stopped.
pub(crate) async fn wind_up(node: &Node, query: u64) -> Result<()> {
    let Some(sink) = lock(&node.head()?.sinks.0).get(&query).cloned() else { return Ok(()) };
    let health = lock(&sink.worker).as_ref().map(Worker::watch);
    if let Some(mut health) = health {
        let is_over = |it: &Health| !matches!(it.state, State::Connecting | State::Running);
        drop(tokio::time::timeout(TIME_TO_FINISH, health.wait_for(is_over)).await);
    }
    block_in_place(|| {
        sink.stop();
        let left = sink.query.log.results().saturating_sub(lock(&sink.record).written);
        sink.end(if left == 0 {
            Ok(())
        } else {
            Err(format!("it was cancelled with {left} result(s) unwritten"))
        });
    });
    Ok(())
}

pub(crate) fn status(node: &Node, query: &AskedQuery) -> Option<SinkStatus> {
    let sink = lock(&node.head().ok()?.sinks.0).get(&query.id).cloned()?;
    let Record { target, written, ending } = lock(&sink.record).clone();
    let mut health = lock(&sink.worker).as_ref().map(Worker::health).unwrap_or_default();
    health.backlog = Some(query.log.results().saturating_sub(written));
    if let Some(ending) = ending {
        (health.state, health.error) =
            (if ending.is_ok() { State::Finished } else { State::Stopped }, ending.err());
    }
    Some(SinkStatus { table: target.name, written, health })
}

impl Sink {
    fn writes_to(&self, table: &str) -> bool {
        let target = &lock(&self.record).target;
        target.stream.is_none() && target.name == table
    }

    fn start(self: &Arc<Self>, node: &Arc<Node>) -> Result<()> {
        let Record { target, written, ending: None } = lock(&self.record).clone() else {
            return Ok(());
        };
        let plan = Plan::from_json(&self.query.request.plan).map_err(Error::msg)?;
        let outbox = Box::new(Results::after(written, self.clone(), plan.output().schema.clone())?);
        let endpoint = |table| {
            tables::endpoint(node, table, file_name(self.query.id), plan.settings.zone.clone())
        };
        *lock(&self.worker) = Some(match target.stream {
            Some(id) => {
                stream::start(node, id, endpoint(Table::new(target.name, Vec::new())), outbox)?
            }
            None => freshet_connectors::start_sink(
                endpoint(tables::named(node, &target.name)?),
                outbox,
            )?,
        });
        Ok(())
    }

    fn stop(&self) {
        let worker = lock(&self.worker).take();
        drop(worker);
    }

    fn save(&self, change: impl FnOnce(&mut Record)) -> Result<()> {
        let mut record = lock(&self.record).clone();
        change(&mut record);
        self.folder.save(&file_name(self.query.id), &record)?;
        *lock(&self.record) = record;
        Ok(())
    }

    /// Only the first ending counts. A sink that fails takes its query with it.
    fn end(&self, outcome: Result<(), String>) {
        let Record { target, ending: None, .. } = lock(&self.record).clone() else { return };

        if let Err(why) = &outcome {
            self.query.fail(format!("cannot write to `{}`: {why}", target.name));
        }
        if let Err(why) = self.save(|record| record.ending = Some(outcome.clone())) {
            tracing::warn!(
                "could not note the end of query `{}`: {why:#}",
                self.query.request.name
            );
            lock(&self.record).ending = Some(outcome);
        }
        lock(&self.anchor).take();
    }
}
