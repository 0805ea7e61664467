//! Starts a table's source when a query first reads it, and stores what it gives.

use super::{dead_letters, stream_of};
use crate::http::Forbidden;
use crate::node::Node;
use crate::streams::{self, OwnedStream};
use crate::{access, lock};
use anyhow::{Context, Result, ensure};
use freshet_connectors::{BadMessage, Brake, Connector, Destination, Health, State};
use freshet_federation::frames::Start;
use freshet_federation::interest::Interest;
use freshet_federation::queries::Measure;
use freshet_federation::{EntityId, StreamId, is_private};
use freshet_model::clock::SourceClock;
use freshet_model::{Plan, Segment, Table, Zone};
use freshet_sql::Grant;
use std::sync::{Arc, Weak};
use std::time::Duration;
use tokio::task::block_in_place;
use tokio::time::{Instant, timeout_at};

/// How long a query that starts a source waits to hear whether that has connected.
const TIME_TO_CONNECT: Duration = Duration::from_secs(5);

/// The tables with connectors that a plan reads, each in the place of its source.
pub(crate) struct Sources(Vec<Option<Source>>);

struct Source {
    table: Table,
    stream: StreamId,
    /// Whether all its rows are new to this query: it has just been opened, or is read only once.
    is_whole: bool,
    /// Keeps the source going until the query is among the running ones.
    _claim: Arc<()>,
}

impl Sources {
    /// Gives each a stream. Only the entity's administrator may have a connector open anything.
    pub async fn open(node: &Node, plan: &Plan, is_client: bool) -> Result<Self> {
        let mut sources = Vec::new();
        for name in plan.sources.iter().map(|it| is_private(&it.table).then_some(&it.table.name)) {
            let Some(name) = name else {
                sources.push(None);
                continue;
            };
            ensure!(
                !is_client,
                Forbidden(format!(
                    "table `{name}` has a connector, which only the entity's administrator may use"
                ))
            );
            let table = super::named(node, name)?;
            freshet_connectors::check_source(&table)?;
            let is_whole =
                stream_of(node, name).is_none() || freshet_connectors::is_bounded(&table);
            let _claim = node.head()?.tables.demand.claim(&table.name);
            sources.push(Some(Source {
                stream: register(node, name).await?,
                table,
                is_whole,
                _claim,
            }));
        }
        Ok(Self(sources))
    }

    /// The stream of a plan's source, and where in it a query begins.
    pub async fn locate(
        &self,
        node: &Node,
        plan: &Plan,
        index: usize,
        start: Start,
    ) -> Result<(StreamId, Start)> {
        Ok(match &self.0[index] {
            Some(it) => {
                (it.stream, if it.is_whole && start == Start::Now { Start::Oldest } else { start })
            }
            None => (streams::named(node, &plan.sources[index].table.name).await?.id, start),
        })
    }

    pub fn is_bounded(&self, index: usize) -> bool {
        self.0[index].as_ref().is_some_and(|it| freshet_connectors::is_bounded(&it.table))
    }

    /// Returns once each has connected or failed, with a warning for each that is not running.
    pub async fn start(&self, node: &Arc<Node>) -> Result<Vec<String>> {
        let (tables, deadline, mut warnings) =
            (&node.head()?.tables, Instant::now() + TIME_TO_CONNECT, Vec::new());
        for name in self.0.iter().flatten().map(|it| &it.table.name) {
            let changing = tables.changing.lock().await;
            block_in_place(|| start(node, &super::named(node, name)?))?;
            drop(changing);
            let health =
                lock(&tables.sources).as_ref().and_then(|all| Some(all.get(name)?.watch()));
            if let Some(mut health) = health {
                drop(
                    timeout_at(deadline, health.wait_for(|it| it.state != State::Connecting)).await,
                );
            }
            let Health { state, error, .. } = super::health(node, name);
            warnings
                .extend(error.map(|why| format!("the source of table `{name}` is {state}: {why}")));
        }
        Ok(warnings)
    }
}

/// The table's stream, which is made if it has none.
pub(super) async fn register(node: &Node, name: &str) -> Result<StreamId> {
    if let Some(stream) = stream_of(node, name) {
        return Ok(stream);
    }
    let _changing = node.head()?.tables.changing.lock().await;
    if stream_of(node, name).is_none() {
        streams::register(node, super::outline(&super::named(node, name)?), |_| Ok(true)).await?;
    }
    stream_of(node, name).context("the table has been dropped")
}

/// Starts a table's source, if it has a stream that is open and none runs.
pub(super) fn start(node: &Arc<Node>, table: &Table) -> Result<()> {
    let (head, id) = (node.head()?, stream_of(node, &table.name));
    let stream = id.and_then(|id| node.streams.owned(id)).filter(|it| !it.extent().closed);
    let mut sources = lock(&head.tables.sources);
    let (Some(id), Some(stream), Some(sources)) = (id, stream, &mut *sources) else {
        return Ok(());
    };
    if !sources.contains_key(&table.name) && Connector::of(table) != Some(Connector::Webhook) {
        let log = Log { node: Arc::downgrade(node), table: table.clone(), id, stream };
        let endpoint = super::endpoint(node, table.clone(), id.to_string(), Zone::default());
        sources.insert(
            table.name.clone(),
            freshet_connectors::start_source(endpoint, head.entity.clone(), Box::new(log))?,
        );
    }
    Ok(())
}

/// Lets an entity that a user has chosen for a query receive what it reads of these tables.
pub(crate) async fn entrust(node: &Node, plan: &Plan, entity: EntityId) -> Result<()> {
    for (source, interest) in plan.sources.iter().zip(Interest::of_plan(plan)) {
        let (table, mut columns) = (&source.table, interest.columns());
        let Some(stream) = stream_of(node, &table.name).filter(|_| is_private(table)) else {
            continue;
        };
        if node.directory().check_read(entity, stream, &columns).is_err() {
            // A grant is of at least one column.
            columns.resize(columns.len().max(1), 0);
            let columns = Some(
                columns
                    .iter()
                    .filter_map(|&at| Some(table.columns.get(at)?.name.clone()))
                    .collect(),
            );
            let grant = Grant {
                select: true,
                columns,
                grantees: vec![node.name_of(entity)],
                ..Grant::default()
            };
            access::grant_on(node, stream, grant).await?;
        }
    }
    Ok(())
}

struct Log {
    node: Weak<Node>,
    table: Table,
    id: StreamId,
    stream: Arc<OwnedStream>,
}

/// The running query that is furthest behind in a stream, and where it is.
fn slowest_reader(node: &Node, stream: StreamId) -> Option<(u64, String)> {
    let queries = node.head().ok()?.asked.all();
    let places = queries.iter().filter(|it| it.is_running()).filter_map(|query| {
        let own = query.reached().into_iter().filter(|(read, _)| *read == stream);
        Some((own.map(|(_, offset)| offset).min()?, query))
    });
    places
        .min_by_key(|(offset, _)| *offset)
        .map(|(offset, query)| (offset, query.request.name.clone()))
}

impl Destination for Log {
    /// A backlog can be read faster than a query takes it, and would push unread rows out of the log.
    fn brake(&self) -> Brake {
        let (node, id, stream, mut free_until) =
            (self.node.clone(), self.id, self.stream.clone(), 0);
        Box::new(move || {
            let Measure { next_offset, row_bytes, .. } = stream.measure();
            let node = node.upgrade().filter(|_| next_offset >= free_until && row_bytes > 0)?;
            let lead = (node.options.log_retention.bytes / 3 / row_bytes).max(1);
            let (_, query) = slowest_reader(&node, id)
                .filter(|(offset, _)| next_offset > offset + lead)
                .or_else(|| {
                    free_until = next_offset + lead / 16;
                    None
                })?;
            Some(format!(
                "it waits for query `{query}`, which is far behind\n  fix: if that lasts, see `freshet explain {query}`"
            ))
        })
    }
    fn standing(&mut self) -> Result<(SourceClock, Vec<u8>)> {
        Ok(self.stream.standing())
    }

    fn store(&mut self, segment: Option<Segment>, position: &[u8]) -> Result<()> {
        self.stream.take_in(segment, position)
    }

    fn reject(&mut self, messages: &[BadMessage]) -> Result<()> {
        dead_letters::store(
            &*self.node.upgrade().context("the node has stopped")?,
            &self.table,
            messages,
        )
    }

    fn end(self: Box<Self>, outcome: &Result<(), String>) -> Result<()> {
        if outcome.is_ok() { self.stream.close() } else { Ok(()) }
    }
}
