//! What all sinks share: results are numbered, and each is written until it is known to be taken.

pub(crate) mod upserts;

use crate::declaration::{Connector, row_options};
use crate::settings::Settings;
use crate::worker::{Fatal, Monitor, Worker};
use crate::{Endpoint, files, kafka, mqtt, nats, postgres, webhook, websocket};
use anyhow::{Error, Result, bail, ensure};
use async_trait::async_trait;
use freshet_formats::{MessageEncoder, with_signs};
use freshet_model::{Batch, Bytes, DataType, Field, Schema, Table, Zone};
use futures::FutureExt;
use std::time::{Duration, Instant};

/// In a batch that takes long, progress is made durable this often.
const SETTLE_PERIOD: Duration = Duration::from_millis(200);
const TENDING_PERIOD: Duration = Duration::from_secs(1);

/// A query's results, in order.
#[async_trait(?Send)]
pub trait Outbox: Send {
    /// How many came before the first that it gives.
    fn settled(&self) -> u64;

    /// `None` after the last. Dropping the future loses none.
    async fn next(&mut self) -> Result<Option<Batch>>;

    /// Results up to this number are written, and must not be given again.
    fn settle(&mut self, number: u64) -> Result<()>;

    /// All were written, or no more will be for this reason.
    fn end(self: Box<Self>, outcome: &Result<(), String>);
}

/// One connection to where results go.
#[async_trait(?Send)]
pub trait Sink {
    /// The last result that it had when it was opened, if it can tell.
    fn committed(&self) -> u64 {
        0
    }

    /// The most rows that one write takes.
    fn most_rows(&self) -> usize {
        usize::MAX
    }

    /// Returns once the rows are as safe as this sink can make them. The first has this number.
    async fn write(&mut self, rows: &Batch, first: u64) -> Result<()>;

    /// Called about each second, and after the last result, while all that it has had is settled.
    async fn tend(&mut self, _is_last: bool) -> Result<()> {
        Ok(())
    }
}

fn emits_changes(table: &Table) -> bool {
    table.options.get("sink.emit").is_some_and(|it| it.eq_ignore_ascii_case("changes"))
}

/// The columns that a sink writes.
pub(crate) fn written_columns(table: &Table) -> Schema {
    let sign = emits_changes(table).then(|| Field::new("_op", DataType::String));
    sign.into_iter().chain(table.columns.iter().cloned()).collect()
}

/// Writes a table's rows as messages.
pub(crate) struct Messages(pub MessageEncoder);

impl Messages {
    pub fn of(table: &Table, zone: &Zone) -> Result<Self> {
        Ok(Self(
            MessageEncoder::new(&written_columns(table), &row_options(table), zone)
                .map_err(Fatal)?,
        ))
    }

    pub fn encode(&self, rows: &Batch) -> Result<Bytes> {
        Ok(self.0.encode(rows).map_err(Fatal)?)
    }
}

/// Whether a result can be written to a table.
pub fn check_sink(table: &Table, is_updating: bool) -> Result<()> {
    let (name, connector) = (&table.name, Connector::of(table));
    let of_table = |why: Error| why.context(format!("table `{name}`"));
    match connector {
        Some(Connector::Blackhole | Connector::Print) => return Ok(()),
        None | Some(Connector::Datagen | Connector::Sse) => {
            bail!(
                "table `{name}` is a source, and cannot be written to\n  fix: read it with SELECT"
            )
        }
        Some(Connector::Postgres) => {}
        Some(Connector::Files) => files::check_sink(table).map_err(of_table)?,
        Some(Connector::Kafka | Connector::UpsertKafka) => {
            kafka::check_sink(table).map_err(of_table)?
        }
        Some(Connector::Nats) if !table.options.contains_key("subject") => {
            bail!("table `{name}` has no subject to write to\n  fix: add 'subject' = '…'")
        }
        Some(Connector::Webhook) if !table.options.contains_key("url") => {
            bail!("table `{name}` only receives webhooks\n  fix: to send them, give it a 'url'")
        }
        Some(_) => drop(Messages::of(table, &Zone::default()).map_err(of_table)?),
    }
    let (takes_changes, fix) = match connector {
        Some(Connector::Postgres | Connector::UpsertKafka) => {
            (!table.primary_key.is_empty(), "give the table a PRIMARY KEY")
        }
        _ => (
            emits_changes(table),
            "set 'sink.emit' = 'changes' to write each change with its `_op`",
        ),
    };
    ensure!(
        takes_changes || !is_updating,
        "the query updates its rows, and table `{name}` only appends\n  fix: aggregate by window, or {fix}"
    );
    Ok(())
}

async fn open(endpoint: &Endpoint, settings: &Settings) -> Result<Box<dyn Sink>> {
    Ok(match Connector::of(&endpoint.table) {
        Some(Connector::Blackhole) => Box::new(Blackhole),
        Some(Connector::Files) => Box::new(files::Writer::open(endpoint, settings)?),
        Some(Connector::Kafka | Connector::UpsertKafka) => {
            Box::new(kafka::Writer::open(endpoint, settings).await?)
        }
        Some(Connector::Mqtt) => Box::new(mqtt::Writer::open(endpoint, settings).await?),
        Some(Connector::Nats) => Box::new(nats::Writer::open(endpoint, settings).await?),
        Some(Connector::Postgres) => Box::new(postgres::Writer::open(endpoint, settings).await?),
        Some(Connector::Webhook) => Box::new(webhook::Writer::open(endpoint, settings)?),
        Some(Connector::WebSocket) => Box::new(websocket::Writer::open(endpoint, settings).await?),
        _ => bail!(Fatal("this connector takes no results here".into())),
    })
}

/// Writes results through the table's connector.
pub fn start_sink(endpoint: Endpoint, outbox: Box<dyn Outbox>) -> Result<Worker> {
    start_writing(endpoint, outbox, open)
}

/// The same, to any sink.
pub fn start_writing(
    endpoint: Endpoint,
    outbox: Box<dyn Outbox>,
    open: impl AsyncFn(&Endpoint, &Settings) -> Result<Box<dyn Sink>> + Send + 'static,
) -> Result<Worker> {
    Worker::start(move |monitor| {
        async move {
            let (done, adds_signs) = (outbox.settled(), emits_changes(&endpoint.table));
            let mut writing = Writing {
                outbox,
                adds_signs,
                rows: Batch::default(),
                before: done,
                done,
                settled: done,
            };
            let attempt = async |settings: &Settings| {
                writing.run(&mut *open(&endpoint, settings).await?, &monitor).await
            };
            let outcome = monitor.persist(&endpoint, attempt).await;
            writing.outbox.end(&outcome);
            monitor.end(outcome);
        }
        .boxed_local()
    })
}

/// What outlasts a connection.
struct Writing {
    outbox: Box<dyn Outbox>,
    adds_signs: bool,
    /// The latest that the outbox gave, and how many came before them.
    rows: Batch,
    before: u64,
    /// The last result that is written, and the last of which the outbox knows that.
    done: u64,
    settled: u64,
}

impl Writing {
    async fn run(&mut self, sink: &mut dyn Sink, monitor: &Monitor) -> Result<()> {
        self.done = self.done.max(sink.committed());
        loop {
            let (end, mut settled_at) = (self.before + self.rows.rows as u64, Instant::now());
            while self.done < end {
                let from = (self.done - self.before) as usize;
                let count = sink.most_rows().min(self.rows.rows - from);
                let part = (count < self.rows.rows).then(|| self.rows.slice(from..from + count));
                sink.write(part.as_ref().unwrap_or(&self.rows), self.done + 1).await?;
                self.done += count as u64;
                monitor.update(|health| health.rows += count as u64);
                monitor.running();
                if settled_at.elapsed() > SETTLE_PERIOD {
                    self.settle(self.done)?;
                    settled_at = Instant::now();
                }
            }
            self.settle(end)?;
            let next =
                tokio::time::timeout(TENDING_PERIOD, self.outbox.next()).await.ok().transpose()?;
            if self.done == end {
                sink.tend(matches!(next, Some(None)))
                    .await
                    .inspect_err(|_| self.keep(end, next.clone().flatten()))?;
            }
            match next {
                Some(None) => return Ok(()),
                Some(rows) => self.keep(end, rows),
                None => monitor.running(),
            }
        }
    }

    fn keep(&mut self, before: u64, rows: Option<Batch>) {
        if let Some(rows) = rows {
            (self.before, self.rows) =
                (before, if self.adds_signs { with_signs(&rows) } else { rows });
        }
    }

    fn settle(&mut self, number: u64) -> Result<()> {
        if number > self.settled {
            self.outbox.settle(number)?;
            self.settled = number;
        }
        Ok(())
    }
}

struct Blackhole;

#[async_trait(?Send)]
impl Sink for Blackhole {
    async fn write(&mut self, _: &Batch, _: u64) -> Result<()> {
        Ok(())
    }
}
