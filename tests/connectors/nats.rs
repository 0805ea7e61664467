//! NATS and JetStream, against a real `nats-server`.

use super::servers::{Certificates, Program, block_on, free_port, open_folder};
use super::{message, messages};
use crate::queries::{numbers, owner};
use async_nats::jetstream::consumer::push::OrderedConfig;
use async_nats::jetstream::{self};
use futures::{StreamExt, TryStreamExt};
use std::process::Command;
use tempfile::TempDir;

struct Nats {
    server: Program,
    url: String,
    _folder: TempDir,
}

impl Nats {
    fn new(flags: &[&str]) -> Self {
        let (folder, port, mut command) = (open_folder(), free_port(), Command::new("nats-server"));
        command
            .args(["-js", "-a", "127.0.0.1", "-p", &port.to_string(), "-sd"])
            .arg(folder.path())
            .args(flags);
        Self {
            server: Program::new(command, port, libc::SIGINT),
            url: format!("nats://127.0.0.1:{port}"),
            _folder: folder,
        }
    }

    /// To stream `t`, which is made if it is new.
    fn send(&self, all: Vec<String>) {
        block_on(async {
            let context = jetstream::new(async_nats::connect(&self.url).await.unwrap());
            context.get_or_create_stream("t").await.unwrap();
            for content in all {
                context.publish("t", content.into()).await.unwrap().await.unwrap();
            }
        });
    }

    fn received(&self) -> Vec<String> {
        block_on(async {
            let client = async_nats::connect(&self.url).await.unwrap();
            let config =
                OrderedConfig { deliver_subject: client.new_inbox(), ..OrderedConfig::default() };
            let stream = jetstream::new(client).get_stream("t").await.unwrap();
            let all = stream.create_consumer(config).await.unwrap().messages().await.unwrap();
            let all = all.take(stream.cached_info().state.messages as usize);
            all.map_ok(|it| String::from_utf8(it.payload.to_vec()).unwrap())
                .try_collect()
                .await
                .unwrap()
        })
    }
}

#[test]
#[ignore = "needs nats-server"]
fn jetstream_is_read_once_through_a_restart_of_either_side() {
    let (mut nats, mut a) = (Nats::new(&[]), owner(&[]));
    nats.send(messages(0..3000));
    a.read_from(&format!("connector=nats url={} stream=t dead-letter=bad", nats.url));
    a.await_results("q", 1);
    a.kill();
    nats.send(messages(3000..4000));
    a.crash_and_restart();
    a.await_results("q", 4000);

    nats.server.stop();
    a.await_source_error("refused");
    nats.server.start();
    nats.send(vec!["not JSON".into(), message(4000)]);
    a.assert_read(0..4001);
    assert!(
        a.source("feed")["last_bad_message"].as_str().unwrap().starts_with("message 4001 of `t`")
    );
}

#[test]
#[ignore = "needs nats-server"]
fn jetstream_stores_each_result_once_through_a_restart_of_either_side() {
    let (mut nats, mut a) = (Nats::new(&[]), owner(&[]));
    a.write_to(&format!("connector=nats url={} stream=t subject=t", nats.url));
    a.publish("t", &numbers(0..20_000), &[]).success();
    a.await_sink_error("create it");
    nats.send(Vec::new());
    a.await_part(|| a.query_named("w"), |it| it["sink"]["rows"].as_u64() > Some(0));
    a.crash_and_restart();
    a.await_written(20_000);
    nats.server.stop();
    a.publish("t", &numbers(20_000..20_100), &[]).success();
    a.await_sink_error("refused");
    nats.server.start();
    a.await_written(20_100);
    assert!(nats.received() == messages(0..20_100));
}

#[test]
#[ignore = "needs nats-server"]
fn a_plain_subject_works_with_a_password_and_certificates_on_both_sides() {
    let (files, mut a) = (Certificates::new(), owner(&[]));
    let [ca, certificate, key] = ["ca", "cert", "key"].map(|name| files.path(name));
    let tls = ["--tlsverify", "--tlscacert", &ca, "--tlscert", &certificate, "--tlskey", &key];
    let mut nats = Nats::new(&[&tls[..], &["--user", "u", "--pass", "right"]].concat());
    let table = format!(
        "connector=nats url={} subject=s username=u password=${{secret:p}} tls.ca={ca} tls.certificate={certificate} tls.key={key}",
        nats.url
    );
    a.set_secret("p", "mistaken");
    a.read_from(&table);
    a.await_source_error("authorization violation");
    a.set_secret("p", "right");
    a.await_source("running");
    a.write_to(&table);
    a.publish("t", &numbers(0..100), &[]).success();
    a.await_results("q", 100);
    a.await_written(100);

    nats.server.stop();
    a.await_source_error("refused");
    nats.server.start();
    a.crash_and_restart();
    a.await_source("running");
    a.publish("t", &numbers(100..200), &[]).success();
    a.assert_read(0..200);
}
