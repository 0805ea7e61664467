//! MQTT, against a real mosquitto.

use super::servers::{Certificates, Program, free_port, open_folder};
use super::{firsts, messages};
use crate::nodes::Member;
use crate::queries::{numbers, owner};
use crate::support::{Live, finish};
use std::process::Command;
use tempfile::TempDir;

/// It keeps sessions through a restart.
struct Mosquitto {
    server: Program,
    port: u16,
    _folder: TempDir,
}

impl Mosquitto {
    /// `more` are settings of its listener, given its folder.
    fn new(more: impl Fn(&str) -> String) -> Self {
        let (folder, port, mut command) = (open_folder(), free_port(), Command::new("mosquitto"));
        let (place, file) = (folder.path().to_str().unwrap(), folder.path().join("mosquitto.conf"));
        let usual = format!(
            "persistence true\npersistence_location {place}/\nmax_queued_messages 0\nlistener {port} 127.0.0.1"
        );
        std::fs::write(&file, format!("{usual}\n{}\n", more(place))).unwrap();
        command.arg("-c").arg(file);
        Self { server: Program::new(command, port, libc::SIGTERM), port, _folder: folder }
    }

    fn open() -> Self {
        Self::new(|_| "allow_anonymous true".into())
    }

    fn table(&self, topic: &str) -> String {
        format!("connector=mqtt url=mqtt://127.0.0.1:{} topic={topic}", self.port)
    }

    fn client(&self, program: &str) -> Command {
        let mut client = Command::new(program);
        client.args([
            "-h",
            "127.0.0.1",
            "-p",
            &self.port.to_string(),
            "-q",
            "1",
            "-t",
            "feeds/one",
        ]);
        client
    }

    fn send(&self, all: Vec<String>) {
        let mut publisher = Live::start(self.client("mosquitto_pub").arg("-l"));
        publisher.write(&(all.join("\n") + "\n"));
        assert_eq!(publisher.close().0, Some(0));
    }
}

/// MQTT may repeat what was stored and not yet acknowledged.
#[track_caller]
fn assert_all_read(a: &Member, count: u64) {
    let mut results = a.changes_of("q");
    let expected = format!("n\n{}", numbers(0..count));
    let mut lines = vec![results.line()];
    while lines.last() != Some(&(count - 1).to_string()) {
        lines.push(results.line());
    }
    assert_eq!(firsts(lines), Vec::from_iter(expected.lines()));
}

#[test]
#[ignore = "needs mosquitto"]
fn a_source_misses_nothing_through_a_restart_of_either_side() {
    let (mut broker, mut a) = (Mosquitto::open(), owner(&[]));
    a.read_from(&broker.table("feeds/+"));
    a.await_source("running");
    broker.send(messages(0..300));
    a.kill();
    broker.send(messages(300..600));
    a.crash_and_restart();
    a.await_results("q", 600);

    broker.server.stop();
    a.await_source_error("refused");
    broker.server.start();
    let mut large = Live::start(broker.client("mosquitto_pub").arg("-s"));
    large.write(&"x".repeat(17 << 20));
    assert_eq!(large.close().0, Some(0));
    broker.send([vec!["{".to_owned()], messages(600..700)].concat());
    assert_all_read(&a, 700);
    assert!(a.run(&["status"]).success().contains("a message on `feeds/one`"));
}

#[test]
#[ignore = "needs mosquitto"]
fn a_session_gives_up_the_topic_that_its_table_no_longer_has() {
    let (broker, a) = (Mosquitto::open(), owner(&[]));
    a.read_from(&(broker.table("feeds/one") + " client-id=kept"));
    a.await_source("running");
    a.sql("ALTER TABLE feed SET ('topic' = 'two')", &[]).success();
    a.await_source("running");
    broker.send(messages(7..8));
    a.write_to(&broker.table("two"));
    a.publish("t", "0\n", &[]).success();
    a.assert_read(0..1);
}
#[test]
#[ignore = "needs mosquitto"]
fn a_sink_delivers_every_result_through_a_restart_of_either_side() {
    let (mut broker, mut a) = (Mosquitto::open(), owner(&[]));
    let mut subscriber = broker.client("mosquitto_sub");
    subscriber.args(["-c", "-i", "reader"]);
    finish(broker.client("mosquitto_sub").args(["-c", "-i", "reader", "-E"])).success();
    a.write_to(&broker.table("feeds/one"));
    a.publish("t", &numbers(0..3000), &[]).success();
    a.crash_and_restart();
    a.await_written(3000);
    broker.server.stop();
    a.publish("t", &numbers(3000..3100), &[]).success();
    a.await_sink_error("refused");
    broker.server.start();
    a.await_written(3100);

    let (subscriber, expected) = (Live::start(&mut subscriber), messages(0..3100));
    let earlier =
        std::iter::repeat_with(|| subscriber.next_line()).take_while(|it| *it != expected[3099]);
    assert!(firsts(earlier) == expected[..3099]);
}

#[test]
#[ignore = "needs mosquitto"]
fn tls_is_verified_and_a_wrong_password_is_shown() {
    let (files, a) = (Certificates::new(), owner(&[]));
    let broker = Mosquitto::new(|place| {
        finish(Command::new("mosquitto_passwd").args([
            "-b",
            "-c",
            &format!("{place}/users"),
            "u",
            "right",
        ]))
        .success();
        finish(Command::new("chmod").args(["a+r", &format!("{place}/users")])).success();
        format!(
            "password_file {place}/users\ncertfile {}\nkeyfile {}",
            files.path("cert"),
            files.path("key")
        )
    });
    let table = broker.table("s").replace("mqtt:", "mqtts:") + " username=u password=${secret:p}";
    a.read_from(&table);
    a.await_source_error("freshet secret set p");
    a.set_secret("p", "mistaken");
    a.await_source_error("certificate");
    a.sql(&format!("ALTER TABLE feed SET ('tls.ca' = '{}')", files.path("ca")), &[]).success();
    a.await_source_error("name and password");
    a.set_secret("p", "right");
    a.await_source("running");
    a.write_to(&format!("{table} tls.ca={}", files.path("ca")));
    a.publish("t", &numbers(0..100), &[]).success();
    a.assert_read(0..100);
}
