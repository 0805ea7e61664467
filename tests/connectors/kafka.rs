//! Kafka, against librdkafka's mock cluster.

use super::servers::Certificates;
use super::{firsts, message, messages, options};
use crate::golden::golden;
use crate::queries::{numbers, owner};
use crate::support::{PATIENCE, finish, freshet};
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::message::{Headers, OwnedMessage};
use rdkafka::mocking::MockCluster;
use rdkafka::producer::{BaseProducer, BaseRecord, DefaultProducerContext, Producer};
use rdkafka::{ClientConfig, Message, Offset, TopicPartitionList, bindings};
use std::ops::Range;

/// One broker with topic `t`.
struct Kafka {
    /// It holds the cluster.
    host: BaseProducer,
    partitions: u64,
}

impl Kafka {
    fn new(partitions: u64) -> Self {
        let host = ClientConfig::new().set("test.mock.num.brokers", "1").create().unwrap();
        let kafka = Self { host, partitions };
        kafka.cluster().create_topic("t", partitions as i32, 1).unwrap();
        kafka
    }

    fn cluster(&self) -> MockCluster<'_, DefaultProducerContext> {
        self.host.client().mock_cluster().unwrap()
    }

    fn table(&self) -> String {
        format!(
            "connector=kafka topic=t properties.bootstrap.servers={}",
            self.cluster().bootstrap_servers()
        )
    }

    fn config(&self) -> ClientConfig {
        ClientConfig::from_iter([(
            "bootstrap.servers".to_owned(),
            self.cluster().bootstrap_servers(),
        )])
    }

    fn send(&self, all: impl IntoIterator<Item = (u64, String)>) {
        let producer: BaseProducer = self.config().create().unwrap();
        for (partition, content) in all {
            producer
                .send(BaseRecord::<(), _>::to("t").partition(partition as i32).payload(&content))
                .unwrap();
        }
        producer.flush(PATIENCE).unwrap();
    }

    fn send_numbers(&self, range: Range<u64>) {
        self.send(range.map(|n| (n % self.partitions, message(n))));
    }

    /// All that its first partition holds.
    fn received(&self) -> Vec<OwnedMessage> {
        let consumer: BaseConsumer = self.config().set("group.id", "test").create().unwrap();
        let mut first = TopicPartitionList::new();
        first.add_partition_offset("t", 0, Offset::Offset(0)).unwrap();
        let (_, end) = consumer.fetch_watermarks("t", 0, PATIENCE).unwrap();
        consumer.assign(&first).unwrap();
        (0..end).map(|_| consumer.poll(PATIENCE).unwrap().unwrap().detach()).collect()
    }
}

fn text(bytes: Option<&[u8]>) -> String {
    String::from_utf8(bytes.unwrap_or(b"none").to_vec()).unwrap()
}

#[test]
fn a_source_reads_each_message_once_through_a_restart_of_either_side() {
    let (kafka, mut a) = (Kafka::new(4), owner(&[]));
    kafka.send_numbers(0..20_000);
    a.read_from(&kafka.table());
    a.await_results("q", 1);
    a.kill();
    kafka.send_numbers(20_000..30_000);
    a.crash_and_restart();
    a.await_results("q", 30_000);

    kafka.cluster().broker_down(1).unwrap();
    a.await_source_error("cannot reach Kafka");
    assert!(a.run(&["explain", "q"]).success().contains("The source of `feed` gives no rows"));
    kafka.cluster().broker_up(1).unwrap();
    kafka.send_numbers(30_000..31_000);
    a.assert_read(0..31_000);
}

#[test]
fn catching_up_on_many_partitions_makes_no_row_late() {
    let (kafka, mut a, each) = (Kafka::new(48), owner(&[]), 3000);
    // Every partition spans the same 50 minutes, and a fetch gives much of one at a time.
    let rows = |seconds: Range<u64>| {
        (0..48).flat_map(move |at| seconds.clone().map(move |s| (at, format!("{{\"ts\":{s}}}"))))
    };
    kafka.send(rows(0..each / 2));
    a.declare(
        "feed (ts TIMESTAMP(3), WATERMARK FOR ts AS ts)",
        &format!("{} timestamp-unit=s", kafka.table()),
    );
    let windows = "TUMBLE(TABLE feed, DESCRIPTOR(ts), INTERVAL '1' MINUTE)";
    a.detach("q", &format!("SELECT COUNT(*) FROM {windows} GROUP BY window_start, window_end"));
    a.await_results("q", 1);
    a.kill();
    kafka.send(rows(each / 2..each + 1));
    a.crash_and_restart();
    a.await_results("q", 50);
    assert_eq!(a.query_named("q")["late_rows"].as_u64().unwrap_or(0), 0);
    assert_eq!(a.take_results("q", 50), vec![(48 * 60).to_string(); 50]);
}

#[test]
fn an_empty_partition_holds_the_watermark_back_unless_it_may_be_idle() {
    let (kafka, a) = (Kafka::new(2), owner(&[]));
    kafka.send([0, 61].map(|second| (0, format!("{{\"ts\":{second}}}"))));
    for (name, more) in [("feed", ""), ("idling", "scan.watermark.idle-timeout=200ms")] {
        a.declare(
            &format!("{name} (ts TIMESTAMP(3), WATERMARK FOR ts AS ts)"),
            &format!("{} timestamp-unit=s {more}", kafka.table()),
        );
        let windows = format!("TUMBLE(TABLE {name}, DESCRIPTOR(ts), INTERVAL '1' MINUTE)");
        a.detach(
            &format!("of-{name}"),
            &format!("SELECT COUNT(*) FROM {windows} GROUP BY window_start, window_end"),
        );
    }
    assert_eq!(a.take_results("of-idling", 1), ["1"]);
    a.await_verdict("of-feed", "held_back", "waits for partition 1 of `t`");
    assert_eq!(a.query_named("of-feed")["results"], 0);
}

#[test]
fn a_bad_message_stops_the_source_until_it_has_a_dead_letter_stream() {
    let (kafka, a) = (Kafka::new(1), owner(&[]));
    kafka.send([message(0), "{\"n\":\"<b>one\"}".into(), message(1)].map(|it| (0, it)));
    a.read_from(&kafka.table());
    a.await_source_error("partition 0 of `t`, offset 1");
    assert!(a.await_source("stopped")["error"].as_str().unwrap().contains("<b>one"));
    a.sql("ALTER TABLE feed SET ('dead-letter' = 'bad')", &[]).success();
    a.assert_read(0..2);
    a.sql(
        "SELECT source, place, message FROM bad",
        &["--from", "start", "--detach", "--name", "bad"],
    )
    .success();
    assert_eq!(
        a.take_results("bad", 1),
        [r#"feed,"partition 0 of `t`, offset 1","{""n"":""<b>one""}""#]
    );
}

#[test]
fn a_table_starts_and_ends_where_flinks_options_say() {
    let kafka = Kafka::new(2);
    kafka.send_numbers(0..6);
    let read = |more: &str| {
        let all = options(&format!("{} scan.bounded.mode=latest-offset {more}", kafka.table()));
        let script = format!("CREATE TABLE k (n INT) WITH ({all}); SELECT n FROM k ORDER BY n");
        finish(freshet().args(["run", "--format", "csv", "-e", &script]))
    };
    assert_eq!(read("").success(), format!("n\n{}", numbers(0..6)));
    assert_eq!(read("scan.startup.mode=latest-offset").success(), "n\n");
    let given = "scan.startup.mode=specific-offsets scan.startup.specific-offsets=partition:0,offset:2;partition:1,offset:1";
    assert_eq!(read(given).success(), "n\n3\n4\n5\n");
    read("scan.startup.mode=earliest").fails("`earliest`").says("earliest-offset");
    read("properties.no.such=1").fails("no.such");
}

#[test]
fn a_sink_delivers_every_result_with_its_number_through_a_restart_of_either_side() {
    let (kafka, mut a) = (Kafka::new(1), owner(&[]));
    a.write_to(&kafka.table());
    a.publish("t", &numbers(0..5000), &[]).success();
    a.crash_and_restart();
    a.await_written(5000);
    kafka.cluster().broker_down(1).unwrap();
    a.publish("t", &numbers(5000..5100), &[]).success();
    a.await_sink_error("Kafka");
    kafka.cluster().broker_up(1).unwrap();
    a.await_written(5100);

    let received = kafka.received();
    assert_eq!(firsts(received.iter().map(|it| text(it.payload()))), messages(0..5100));
    let ids = firsts(received.iter().map(|it| text(it.headers().unwrap().get(0).value)));
    assert!(ids.len() == 5100 && ids[5099].ends_with("-5100"), "{}", ids.len());
}

#[test]
fn an_upsert_sink_writes_a_value_or_a_tombstone_for_each_key() {
    let (kafka, a) = (Kafka::new(1), owner(&[]));
    a.declare(
        "sink (n BIGINT, seen BIGINT, PRIMARY KEY (n) NOT ENFORCED)",
        &kafka.table().replace("=kafka", "=upsert-kafka"),
    );
    a.detach("w", "INSERT INTO sink SELECT n, COUNT(*) FROM t GROUP BY n HAVING COUNT(*) < 3");
    for written in [1, 3, 4] {
        a.publish("t", "7\n", &[]).success();
        a.await_written(written);
    }
    let sent =
        Vec::from_iter(kafka.received().iter().map(|it| text(it.key()) + &text(it.payload())));
    assert_eq!(
        sent,
        [r#"{"n":7}{"n":7,"seen":1}"#, r#"{"n":7}{"n":7,"seen":2}"#, r#"{"n":7}none"#]
    );
}

#[test]
fn tables_secrets_sinks_and_positions_are_stored_as_in_the_golden_files() {
    let (kafka, a) = (Kafka::new(2), owner(&[]));
    let table = "connector=kafka topic=t properties.bootstrap.servers=${secret:brokers}";
    a.set_secret("brokers", &kafka.cluster().bootstrap_servers());
    a.set_secret("p", "hunter2");
    a.read_from(table);
    a.await_source("running");
    a.write_to("connector=blackhole");
    a.publish("t", "1\n2\n", &["--close"]).success();
    a.await_part(|| a.query_named("w"), |it| it["state"] == "finished");
    for (name, path) in [
        ("tables", "*/tables"),
        ("secret", "*/secrets/p"),
        ("sink", "*/sinks/*"),
        ("position", "*/position"),
    ] {
        let mut find = std::process::Command::new("find");
        let file = finish(find.arg(a.folder()).args(["-path", path])).success();
        golden(&format!("{name}-1.bin"), &std::fs::read(file.trim()).expect(name));
    }
}
#[test]
fn avro_goes_out_and_comes_back_over_tls() {
    let (kafka, certificates, a) = (Kafka::new(1), Certificates::new(), owner(&[]));
    let plain = kafka.cluster().bootstrap_servers().rsplit(':').next().unwrap().parse().unwrap();
    let (_shield, port) = certificates.shield(plain);
    // SAFETY: the client outlives the call and has a mock cluster, which copies the host's name.
    unsafe {
        let cluster = bindings::rd_kafka_handle_mock_cluster(kafka.host.client().native_ptr());
        bindings::rd_kafka_mock_broker_set_host_port(
            cluster,
            1,
            c"127.0.0.1".as_ptr(),
            port.into(),
        );
    }
    let table = format!(
        "connector=kafka topic=t format=avro properties.bootstrap.servers=127.0.0.1:{port}"
    );
    a.read_from(&format!("{table} properties.security.protocol=ssl"));
    a.await_source_error("certificate");
    a.sql(&format!("ALTER TABLE feed SET ('tls.ca' = '{}')", certificates.path("ca")), &[])
        .success();
    a.write_to(&format!("{table} tls.ca={}", certificates.path("ca")));
    a.publish("t", &numbers(0..100), &[]).success();
    a.assert_read(0..100);
}
