//! What all sources share.

mod intake;
mod partitions;

use crate::declaration::{Connector, row_options};
use crate::settings::Settings;
use crate::worker::{Monitor, Worker};
use crate::{Endpoint, datagen, files, kafka, mqtt, nats, sse, websocket};
use anyhow::{Result, bail};
use freshet_entity::Entity;
use freshet_formats::MessageDecoder;
use freshet_model::clock::SourceClock;
use freshet_model::{Segment, Table, Zone};
use futures::FutureExt;
use std::pin::pin;
use std::task::Poll;
use std::time::Duration;

pub(crate) use intake::{GATHERED_BYTES, Intake, MAX_MESSAGE_BYTES};

const BRAKING_PERIOD: Duration = Duration::from_millis(50);

/// Says why a source should read no further for now, if it should not.
pub type Brake = Box<dyn FnMut() -> Option<String>>;

/// Where a source's rows go. Its calls may block.
pub trait Destination: Send {
    /// For a source that loses nothing by waiting.
    fn brake(&self) -> Brake {
        Box::new(|| None)
    }
    /// The clock after the rows that it has, and the position that came with the last of them.
    fn standing(&mut self) -> Result<(SourceClock, Vec<u8>)>;

    /// Takes both or neither. With no segment, only the position has changed.
    fn store(&mut self, segment: Option<Segment>, position: &[u8]) -> Result<()>;

    /// For a table with a `'dead-letter'` option.
    fn reject(&mut self, messages: &[BadMessage]) -> Result<()>;

    /// The source has given all that it has, or will give no more for this reason.
    fn end(self: Box<Self>, outcome: &Result<(), String>) -> Result<()>;
}

pub struct BadMessage {
    /// Such as a partition and an offset.
    pub place: String,
    pub problem: String,
    pub content: Vec<u8>,
}

/// The table as its rows' decoder is to see it.
pub fn of_rows(table: &Table) -> Table {
    Table { options: row_options(table), ..table.clone() }
}

/// Whether a table can be read.
pub fn check_source(table: &Table) -> Result<()> {
    let name = &table.name;
    match Connector::of(table) {
        Some(Connector::Files)
            if is_bounded(table) && table.options.contains_key("dead-letter") =>
        {
            bail!(
                "table `{name}` is read once, and then has no 'dead-letter'\n  \
     fix: follow it with '{}', or use the format's 'ignore-parse-errors'",
                files::MONITOR_INTERVAL
            )
        }
        Some(Connector::Datagen | Connector::Files) => Ok(()),
        Some(Connector::Webhook) if !table.options.contains_key("webhook.token") => bail!(
            "table `{name}` only sends webhooks\n  fix: to receive them, give it a 'webhook.token'"
        ),
        None
        | Some(
            Connector::Blackhole | Connector::Postgres | Connector::Print | Connector::UpsertKafka,
        ) => {
            bail!(
                "table `{name}` is a sink, and cannot be read\n  fix: write to it with INSERT INTO {name}"
            )
        }
        Some(_) => match MessageDecoder::new(&of_rows(table), &Zone::default()) {
            Ok(_) => Ok(()),
            Err(why) => bail!("table `{name}`: {why}"),
        },
    }
}

/// Whether it ends by itself.
pub fn is_bounded(table: &Table) -> bool {
    match Connector::of(table) {
        Some(Connector::Datagen) => datagen::is_bounded(table),
        Some(Connector::Files) => !table.options.contains_key(files::MONITOR_INTERVAL),
        Some(Connector::Kafka) => kafka::is_bounded(&Settings::plain(table.options.clone())),
        _ => false,
    }
}

/// `entity` computes event times.
pub fn start_source(
    endpoint: Endpoint,
    entity: Entity,
    mut destination: Box<dyn Destination>,
) -> Result<Worker> {
    Worker::start(move |monitor| {
        async move {
            let attempt = async |settings: &Settings| {
                let can_wait = can_replay(&endpoint.table)
                    || Connector::of(&endpoint.table) == Some(Connector::Datagen);
                let brake = can_wait.then(|| destination.brake());
                let intake = &mut Intake::open(&endpoint, &entity, &mut *destination, &monitor)?;
                held_by(brake, &monitor, read(settings, intake)).await
            };
            let outcome = monitor.persist(&endpoint, attempt).await;
            let ended = destination.end(&outcome).map_err(|why| format!("{why:#}"));
            monitor.end(outcome.and(ended));
        }
        .boxed_local()
    })
}

/// Whether the source can be asked for a message again. If so, a bad one stops it; otherwise
/// stopping would lose all that follow.
fn can_replay(table: &Table) -> bool {
    match Connector::of(table) {
        Some(Connector::Nats) => table.options.contains_key("stream"),
        other => matches!(other, Some(Connector::Files | Connector::Kafka)),
    }
}

/// Leaves `reading` where it is for as long as the brake is on.
async fn held_by(
    brake: Option<Brake>,
    monitor: &Monitor,
    reading: impl Future<Output = Result<()>>,
) -> Result<()> {
    let Some(mut brake) = brake else { return reading.await };
    let mut reading = pin!(reading);
    loop {
        let step = std::future::poll_fn(|context| match brake() {
            Some(why) => Poll::Ready(Err(why)),
            None => reading.as_mut().poll(context).map(Ok),
        });
        match step.await {
            Ok(outcome) => return outcome,
            Err(why) => monitor.update(|health| health.error = Some(why)),
        }
        while brake().is_some() {
            tokio::time::sleep(BRAKING_PERIOD).await;
        }
        monitor.update(|health| health.error = None);
    }
}

async fn read(settings: &Settings, intake: &mut Intake<'_>) -> Result<()> {
    match Connector::of(&intake.endpoint.table) {
        Some(Connector::Datagen) => datagen::read(settings, intake).await,
        Some(Connector::Files) => files::read(settings, intake).await,
        Some(Connector::Kafka) => kafka::read(settings, intake).await,
        Some(Connector::Mqtt) => mqtt::read(settings, intake).await,
        Some(Connector::Nats) => nats::read(settings, intake).await,
        Some(Connector::Sse) => sse::read(settings, intake).await,
        Some(Connector::WebSocket) => websocket::read(settings, intake).await,
        _ => bail!(crate::Fatal(
            "only a node can read this connector\n  fix: use `freshet sql`".into()
        )),
    }
}
