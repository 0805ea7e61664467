//! Writes each result as a message, with its number in a header.

use super::{TIME_TO_ANSWER, Witness};
use crate::Endpoint;
use crate::declaration::Connector;
use crate::settings::Settings;
use crate::sink::{Messages, Sink, upserts, written_columns};
use crate::worker::Fatal;
use anyhow::{Context, Result, anyhow, ensure};
use async_trait::async_trait;
use freshet_formats::MessageEncoder;
use freshet_model::{Batch, Table, Zone, names};
use rdkafka::message::{Header, OwnedHeaders};
use rdkafka::producer::{FutureProducer, FutureRecord, Producer};
use std::collections::{BTreeMap, HashMap};

const USUAL: &[(&str, &str)] = &[
    ("enable.idempotence", "true"),
    ("message.timeout.ms", "15000"),
    // As in Java, so that a key goes to the partition that other producers give it.
    ("partitioner", "murmur2_random"),
];

struct Key {
    /// Among those that are written.
    columns: Vec<usize>,
    encoder: Messages,
}

pub struct Writer {
    producer: FutureProducer<Witness>,
    witness: Witness,
    topic: String,
    id: String,
    values: Messages,
    key: Option<Key>,
    upserts: bool,
    /// The value of each key in the last write. The row that one replaced may be retracted in the next.
    latest: HashMap<Vec<u8>, Vec<u8>>,
}

fn key_of(table: &Table, zone: &Zone) -> Result<Option<Key>> {
    let (all, listed) = (written_columns(table), table.options.get("key.fields"));
    let wanted = match Connector::of(table) {
        Some(Connector::UpsertKafka) => table.primary_key.iter().map(String::as_str).collect(),
        _ => Vec::from_iter(listed.iter().flat_map(|list| list.split(';').map(str::trim))),
    };
    let stored = || all.iter().map(|field| field.name.as_str());
    let find = |name| {
        names::find(name, stored()).map_err(|_| {
            anyhow!(
                "the key `{name}` is no stored column\n  fix: {}",
                names::suggest(name, stored())
            )
        })
    };
    let columns = wanted.into_iter().map(find).collect::<Result<Vec<_>>>()?;
    if columns.is_empty() {
        return Ok(None);
    }
    let format = BTreeMap::from_iter(
        table.options.get("key.format").map(|it| ("format".to_owned(), it.clone())),
    );
    let schema = Vec::from_iter(columns.iter().map(|&at| all[at].clone()));
    Ok(Some(Key {
        columns,
        encoder: Messages(MessageEncoder::new(&schema, &format, zone).map_err(Fatal)?),
    }))
}

pub fn check_sink(table: &Table) -> Result<()> {
    ensure!(
        !table.options["topic"].contains(';'),
        "it has several topics\n  fix: write to a table with one"
    );
    Messages::of(table, &Zone::default())?;
    key_of(table, &Zone::default()).map(drop)
}

impl Writer {
    pub async fn open(
        Endpoint { table, id, zone, .. }: &Endpoint,
        settings: &Settings,
    ) -> Result<Self> {
        let (witness, topic) = (Witness::default(), settings.need("topic")?.to_owned());
        let producer: FutureProducer<_> =
            super::config(settings, USUAL)?.create_with_context(witness.clone())?;
        let (asking, name) = (producer.clone(), topic.clone());
        let reached = tokio::task::spawn_blocking(move || {
            asking.client().fetch_metadata(Some(&name), TIME_TO_ANSWER).map(drop)
        });
        reached.await?.map_err(|error| witness.explain(error))?;
        let (values, key) = (Messages::of(table, zone)?, key_of(table, zone)?);
        let upserts = Connector::of(table) == Some(Connector::UpsertKafka);
        Ok(Self {
            producer,
            witness,
            topic,
            id: id.clone(),
            values,
            key,
            upserts,
            latest: HashMap::new(),
        })
    }
}

#[async_trait(?Send)]
impl Sink for Writer {
    /// Well within the library's queue.
    fn most_rows(&self) -> usize {
        16_384
    }

    async fn write(&mut self, rows: &Batch, first: u64) -> Result<()> {
        let values = self.values.encode(rows)?;
        let keys = self
            .key
            .as_ref()
            .map(|key| key.encoder.encode(&rows.clone().project(&key.columns)))
            .transpose()?;
        let (written, removed) = match self.key.as_ref().filter(|_| self.upserts) {
            Some(key) => {
                let mut net = upserts::net(rows, &key.columns);
                let pair = |row: &u32| {
                    Some((keys.as_ref()?.get(*row as usize), values.get(*row as usize)))
                };
                let is_replaced = |(key, value)| self.latest.get(key).is_some_and(|it| it != value);
                net.removed.retain(|row| !pair(row).is_some_and(is_replaced));
                self.latest = net
                    .written
                    .iter()
                    .filter_map(pair)
                    .map(|(key, value)| (key.to_vec(), value.to_vec()))
                    .collect();
                (net.written, net.removed)
            }
            None => ((0..rows.rows as u32).collect(), Vec::new()),
        };
        let mut deliveries = Vec::new();
        for (row, has_value) in
            removed.iter().map(|&it| (it, false)).chain(written.iter().map(|&it| (it, true)))
        {
            let number = format!("{}-{}", self.id, first + u64::from(row));
            let headers =
                OwnedHeaders::new().insert(Header { key: "freshet-result", value: Some(&number) });
            let mut record = FutureRecord::to(&self.topic).headers(headers);
            record.key = keys.as_ref().map(|keys| keys.get(row as usize));
            record.payload = has_value.then(|| values.get(row as usize));
            let sent = self.producer.send_result(record);
            deliveries.push(
                sent.map_err(|(error, _)| anyhow!("Kafka did not take result {number}: {error}"))?,
            );
        }
        for delivery in deliveries {
            delivery
                .await
                .context("the producer has stopped")?
                .map_err(|(error, _)| self.witness.explain(error))?;
        }
        Ok(())
    }
}
