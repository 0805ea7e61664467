//! Sources and sinks on real nodes, against servers that the tests start on loopback.

mod files;
mod generator;
mod kafka;
mod mqtt;
mod nats;
mod postgres;
mod privacy;
mod servers;
mod sharing;
mod web;

use crate::nodes::{Member, TCP};
use crate::support::PATIENCE;
use serde_json::Value;
use std::ops::Range;
use std::time::{Duration, Instant};

fn message(n: u64) -> String {
    format!("{{\"n\":{n}}}")
}

fn messages(range: Range<u64>) -> Vec<String> {
    range.map(message).collect()
}

/// What is left when repeats are taken out, for a connector that delivers at least once.
fn firsts(all: impl IntoIterator<Item = String>) -> Vec<String> {
    let mut seen = std::collections::HashSet::new();
    all.into_iter().filter(|it| seen.insert(it.clone())).collect()
}

/// The options of a table, from `key=value` words.
fn options(words: &str) -> String {
    let pairs = words.split_whitespace().map(|word| word.split_once('=').unwrap());
    Vec::from_iter(pairs.map(|(key, value)| format!("'{key}' = '{value}'"))).join(", ")
}

impl Member {
    #[track_caller]
    fn declare(&self, table: &str, words: &str) {
        self.sql(&format!("CREATE TABLE {table} WITH ({})", options(words)), &[]).success();
    }

    #[track_caller]
    pub fn detach(&self, name: &str, script: &str) {
        self.sql(script, &["--detach", "--name", name]).success();
    }

    /// Declares table `feed`, and reads it as query `q`.
    #[track_caller]
    fn read_from(&self, words: &str) {
        self.declare("feed (n BIGINT)", words);
        self.detach("q", "SELECT n FROM feed");
    }

    /// Declares table `sink`, and writes stream `t` to it as query `w`.
    #[track_caller]
    fn write_to(&self, words: &str) {
        self.declare("sink (n BIGINT)", words);
        self.detach("w", "INSERT INTO sink SELECT n FROM t");
    }

    #[track_caller]
    fn set_secret(&self, name: &str, value: &str) {
        let mut setting = self.spawn(&["secret", "set", name]);
        setting.write(value);
        setting.end().success();
    }

    pub fn crash_and_restart(&mut self) {
        self.kill();
        self.start(TCP);
    }

    /// Waits until a part of the status is as wanted, and gives it.
    #[track_caller]
    fn await_part(&self, part: impl Fn() -> Value, is_so: impl Fn(&Value) -> bool) -> Value {
        let deadline = Instant::now() + PATIENCE;
        loop {
            let found = part();
            if is_so(&found) {
                return found;
            }
            assert!(Instant::now() < deadline, "it stays at {found}\n{}", self.log());
            std::thread::sleep(Duration::from_millis(50));
        }
    }

    fn source(&self, table: &str) -> Value {
        let status = self.status();
        let mut all = status["connectors"].as_array().unwrap().iter();
        all.find(|it| it["table"] == table).unwrap()["source"].clone()
    }

    #[track_caller]
    fn await_source(&self, state: &str) -> Value {
        self.await_part(|| self.source("feed"), |it| it["state"] == state)
    }

    /// Waits for an error with these words, and checks that people see it too.
    #[track_caller]
    fn await_source_error(&self, words: &str) {
        self.await_part(|| self.source("feed"), |it| has_error(it, words));
        assert!(self.run(&["status"]).success().contains(words));
    }

    #[track_caller]
    fn await_sink_error(&self, words: &str) {
        self.await_part(|| self.query_named("w")["sink"].clone(), |it| has_error(it, words));
        assert!(self.run(&["status"]).success().contains(words));
    }

    #[track_caller]
    fn await_written(&self, results: u64) {
        self.await_part(|| self.query_named("w"), |it| it["sink"]["written"] == results);
    }

    #[track_caller]
    pub fn await_results(&self, query: &str, results: u64) {
        self.await_part(|| self.query_named(query), |it| it["results"].as_u64() >= Some(results));
    }

    /// Cancels a query once it has so many results, and gives them all as lines of CSV.
    #[track_caller]
    fn take_results(&self, query: &str, results: u64) -> Vec<String> {
        self.await_results(query, results);
        self.run(&["cancel", query]).success();
        self.changes_of(query).end().stdout.lines().skip(1).map(str::to_owned).collect()
    }

    /// Checks that query `q` has given each of these numbers once, in any order, and no other.
    #[track_caller]
    fn assert_read(&self, range: Range<u64>) {
        let lines = self.take_results("q", range.end - range.start);
        let mut read = Vec::from_iter(lines.iter().map(|it| it.parse::<u64>().unwrap()));
        read.sort_unstable();
        assert!(read.iter().copied().eq(range), "{read:?}");
    }
}

fn has_error(health: &Value, words: &str) -> bool {
    health["error"].as_str().is_some_and(|it| it.contains(words))
}
