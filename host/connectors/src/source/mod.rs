//! What all sources share.

mod intake;
mod partitions;

use crate::declaration::{Connector, row_options};
use crate::settings::Settings;
use crate::worker::Worker;
use crate::{Endpoint, datagen, files, kafka, mqtt, nats, sse, websocket};
use anyhow::{Result, bail};
use freshet_entity::Entity;
use freshet_formats::MessageDecoder;
use freshet_model::clock::SourceClock;
use freshet_model::{Segment, Table, Zone};
use futures::FutureExt;

pub(crate) use intake::{Intake, MAX_MESSAGE_BYTES};

/// Where a source's rows go. Its calls may block.
pub trait Destination: Send {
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
fn of_rows(table: &Table) -> Table {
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
                let intake = &mut Intake::open(&endpoint, &entity, &mut *destination, &monitor)?;
                match Connector::of(&endpoint.table) {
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
            };
            let outcome = monitor.persist(&endpoint, attempt).await;
            let ended = destination.end(&outcome).map_err(|why| format!("{why:#}"));
            monitor.end(outcome.and(ended));
        }
        .boxed_local()
    })
}
