//! How fast a node's Kafka and NATS sources get a backlog of small JSON messages onto its disk,
//! beside the same client library when it only counts them.

use crate::federation::{Federation, PATIENCE, wait_for};
use crate::markdown::{Table, count};
use crate::parts::Parts;
use crate::process::{self, Running};
use crate::statistics::median;
use anyhow::{Context, Result, ensure};
use async_nats::jetstream::consumer::push::OrderedConfig;
use async_nats::jetstream::{self};
use futures::StreamExt;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::mocking::MockCluster;
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};
use rdkafka::{ClientConfig, Offset, TopicPartitionList};
use serde::Serialize;
use std::fmt;
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

const RUNS: usize = 3;
/// The mock keeps only 5 MB of each.
const PARTITIONS: u64 = 64;
const COLUMNS: &str =
    "(id BIGINT, symbol STRING, price DOUBLE, ts TIMESTAMP(3), WATERMARK FOR ts AS ts)";

pub type Args = Parts<Part>;

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum Part {
    /// From librdkafka's mock cluster, in this process
    Kafka,
    /// From JetStream, in a `nats-server` that is on the PATH
    Nats,
}

#[derive(Serialize)]
pub struct Figures {
    messages: u64,
    kafka: Option<Rates>,
    nats: Option<Rates>,
}

/// In messages a second.
#[derive(Serialize)]
struct Rates {
    stored: f64,
    only_received: f64,
}

fn message(id: u64) -> String {
    let (symbol, second) = (["ACME", "BOLT", "CRUX"][id as usize % 3], id / 1000);
    format!(
        r#"{{"id":{id},"symbol":"{symbol}","price":{}.25,"ts":"2024-06-01 {:02}:{:02}:{:02}.{:03}"}}"#,
        id % 977,
        second / 3600,
        second / 60 % 60,
        second % 60,
        id % 1000
    )
}

pub fn measure(args: &Args, freshet: &Path) -> Result<Figures> {
    let messages = if args.smoke { 10_000 } else { 2_000_000 };
    let (kafka, nats) = (
        args.part(Part::Kafka, || kafka(freshet, messages))?,
        args.part(Part::Nats, || nats(freshet, messages))?,
    );
    Ok(Figures { messages, kafka, nats })
}

/// Each run is from the query's start, connecting included, until the last row is synced.
fn compare(
    freshet: &Path,
    options: &str,
    messages: u64,
    receive: impl Fn() -> Result<()>,
) -> Result<Rates> {
    let mut nodes = Federation::new(freshet)?;
    nodes.add_entity("a", &[])?;
    let (mut stored, mut only_received, portal) = (Vec::new(), Vec::new(), nodes.portal("a")?);
    for _ in 0..RUNS {
        nodes.run("a", &["sql", "-e", &format!("CREATE TABLE t {COLUMNS} WITH ({options})")])?;
        let began = Instant::now();
        let query = nodes.run(
            "a",
            &["sql", "--detach", "-e", "SELECT symbol, COUNT(*) FROM t GROUP BY symbol"],
        )?;
        while portal.get("status?reach=local")?["connectors"][0]["source"]["rows"] != messages {
            ensure!(
                began.elapsed() < PATIENCE,
                "the source has stalled: {}",
                portal.get("status")?["connectors"]
            );
            std::thread::sleep(Duration::from_millis(20));
        }
        stored.push(messages as f64 / began.elapsed().as_secs_f64());
        nodes.run("a", &["cancel", &query])?;
        nodes.run("a", &["sql", "-e", "DROP TABLE t"])?;
        let began = Instant::now();
        receive()?;
        only_received.push(messages as f64 / began.elapsed().as_secs_f64());
    }
    Ok(Rates { stored: median(stored), only_received: median(only_received) })
}

fn kafka(freshet: &Path, messages: u64) -> Result<Rates> {
    let cluster = MockCluster::new(1)?;
    cluster.create_topic("t", PARTITIONS as i32, 1)?;
    let (mut config, brokers) = (ClientConfig::new(), cluster.bootstrap_servers());
    let producer: BaseProducer = config.set("bootstrap.servers", &brokers).create()?;
    for id in 0..messages {
        let content = message(id);
        producer
            .send(
                BaseRecord::<(), _>::to("t").partition((id % PARTITIONS) as i32).payload(&content),
            )
            .map_err(|(why, _)| why)?;
        if id % 64_000 == 63_999 || id + 1 == messages {
            producer.flush(PATIENCE)?;
        }
    }
    config
        .set("group.id", "bench")
        .set("enable.auto.commit", "false")
        .set("fetch.queue.backoff.ms", "10")
        .set("fetch.wait.max.ms", "50");
    let options = format!(
        "'connector' = 'kafka', 'topic' = 't', 'properties.bootstrap.servers' = '{brokers}'"
    );
    compare(freshet, &options, messages, || {
        let (consumer, mut all) = (config.create::<BaseConsumer>()?, TopicPartitionList::new());
        (0..PARTITIONS as i32)
            .try_for_each(|id| all.add_partition_offset("t", id, Offset::Offset(0)))?;
        consumer.assign(&all)?;
        (0..messages).try_for_each(|_| {
            Ok(consumer.poll(PATIENCE).context("a message is missing")?.map(drop)?)
        })
    })
}

fn nats(freshet: &Path, messages: u64) -> Result<Rates> {
    let (folder, address) = (tempfile::tempdir()?, TcpListener::bind("127.0.0.1:0")?.local_addr()?);
    let mut server = Command::new("nats-server");
    server
        .args(["-js", "-a", "127.0.0.1", "-p", &address.port().to_string(), "-sd"])
        .arg(folder.path());
    let _server = Running(process::spawn(server.stderr(Stdio::null()))?);
    wait_for("nats-server", || Ok(TcpStream::connect(address).is_ok()))?;
    let (url, runtime) = (
        format!("nats://{address}"),
        tokio::runtime::Builder::new_current_thread().enable_all().build()?,
    );
    runtime.block_on(async {
        let client = async_nats::connect(&url).await?;
        let context = jetstream::new(client.clone());
        context.create_stream("t").await?;
        for id in 0..messages {
            match id % 5000 == 4999 || id + 1 == messages {
                true => drop(context.publish("t", message(id).into()).await?.await?),
                false => client.publish("t", message(id).into()).await?,
            }
        }
        anyhow::Ok(())
    })?;
    compare(
        freshet,
        &format!("'connector' = 'nats', 'url' = '{url}', 'stream' = 't'"),
        messages,
        || {
            runtime.block_on(async {
                let client = async_nats::connect(&url).await?;
                let config = OrderedConfig {
                    deliver_subject: client.new_inbox(),
                    ..OrderedConfig::default()
                };
                let mut all = jetstream::new(client)
                    .create_consumer_on_stream(config, "t")
                    .await?
                    .messages()
                    .await?;
                for _ in 0..messages {
                    all.next().await.context("a message is missing")??;
                }
                Ok(())
            })
        },
    )
}

impl fmt::Display for Figures {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let messages = format!(
            "{} JSON messages of {} bytes",
            count(self.messages),
            message(self.messages).len()
        );
        let mut table = Table::new([&messages, "Stored a second", "Only received"]);
        for (name, rates) in [("Kafka (mock cluster)", &self.kafka), ("NATS JetStream", &self.nats)]
        {
            if let Some(Rates { stored, only_received }) = rates {
                table.push([name.to_owned(), count(*stored as u64), count(*only_received as u64)]);
            }
        }
        write!(f, "{table}")
    }
}
