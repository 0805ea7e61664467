//! An entity of several real processes.

mod delegates;
mod joining;
mod moves;

use crate::nodes::{Member, Process, TCP};
use crate::support::PATIENCE;
use serde_json::{Value, json};
use std::collections::BTreeSet;
use std::ops::Range;
use std::time::{Duration, Instant};

const NUMBERS: &str = "CREATE TABLE t (n BIGINT, note STRING)";
/// It holds state for every row, so any row lost or repeated changes its result.
pub const CENSUS: &str = "SELECT COUNT(*) AS keys, SUM(n) AS total, MAX(seen) AS most \
                      FROM (SELECT n, COUNT(*) AS seen FROM t GROUP BY n)";

/// The flags for a node on TCP, with these options.
fn with<'a>(options: &[&'a str]) -> Vec<&'a str> {
    TCP.iter().copied().chain(options.iter().flat_map(|option| ["--set", option])).collect()
}

fn owner(options: &[&str]) -> Member {
    let owner = Member::founder("a", &with(options));
    owner.sql(NUMBERS, &[]).success();
    owner
}

fn numbers(range: Range<u64>) -> String {
    range.map(|n| format!("{n},x\n")).collect()
}

pub fn census_of(rows: u64) -> String {
    format!("keys,total,most\n{rows},{},1\n", rows * (rows - 1) / 2)
}

impl Member {
    /// Starts a query that runs here, and puts it on a processor.
    fn pin(&self, script: &str, name: &str, on: &str) -> Process {
        let entity = self.status()["entity"].as_str().unwrap().to_owned();
        let query = self
            .ask(script, &["--name", name, "--on", &entity, "--from", "start", "--emit", "final"]);
        self.await_query(name, |query| query["fragments"] != json!([]));
        self.move_to(name, on);
        query
    }

    #[track_caller]
    fn move_to(&self, query: &str, to: &str) {
        self.run(&["move", query, "--to", to]).success();
        assert_eq!(self.places(query), [to]);
    }

    /// The processors that a query has fragments on.
    fn places(&self, query: &str) -> Vec<String> {
        let query = named(&self.status()["queries"], query);
        let fragments = query["fragments"].as_array().unwrap().iter();
        let places = fragments.map(|it| it["processor"].as_str().unwrap().to_owned());
        Vec::from_iter(BTreeSet::from_iter(places))
    }

    #[track_caller]
    fn await_that(&self, test: impl Fn(&Value) -> bool) {
        let deadline = Instant::now() + PATIENCE;
        while !test(&self.status()) {
            assert!(Instant::now() < deadline, "it never came about: {:#}", self.status());
            std::thread::sleep(Duration::from_millis(20));
        }
    }

    #[track_caller]
    fn await_query(&self, name: &str, test: impl Fn(&Value) -> bool) {
        self.await_that(|status| {
            let query = named(&status["queries"], name);
            assert_ne!(query["state"], "failed", "{query:#}");
            !query.is_null() && test(&query)
        });
    }

    /// Waits until a query has dealt with so many rows of its first stream.
    #[track_caller]
    fn await_offset(&self, query: &str, offset: u64) {
        self.await_query(query, |query| query["offsets"][0].as_u64() >= Some(offset));
    }

    #[track_caller]
    fn await_processor(&self, name: &str, up: bool) {
        self.await_that(|status| named(&status["processors"], name)["up"] == up);
    }
}

/// The item of a list that has this name, or null.
fn named(list: &Value, name: &str) -> Value {
    list.as_array().unwrap().iter().find(|it| it["name"] == name).cloned().unwrap_or_default()
}
