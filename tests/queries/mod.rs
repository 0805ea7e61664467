//! Asking for queries, moving them between entities and recovering them, on real processes.

mod asking;
mod draining;
mod faults;
mod plans;
mod recovery;

pub use plans::check_on_engine;

use crate::nodes::{Member, Process, TCP, eventually};
use serde_json::Value;
use std::ops::Range;

pub const NUMBERS: &str = "CREATE TABLE t (n BIGINT)";
pub const ALL: &str = "SELECT n FROM t";

/// The flags for a node on TCP with these options, whose queries move only when a test says so.
pub fn with<'a>(options: &[&'a str]) -> Vec<&'a str> {
    let options = ["allocation.repartition=off"].iter().chain(options);
    TCP.iter().copied().chain(options.flat_map(|option| ["--set", option])).collect()
}

/// Entity `a`, which owns `t`.
pub fn owner(options: &[&str]) -> Member {
    let owner = Member::founder("a", &with(options));
    owner.sql(NUMBERS, &[]).success();
    owner
}

/// Entities `a`, `b` and `c` with these options, of which `a` owns `t`.
fn three(options: [&[&str]; 3]) -> [Member; 3] {
    let a = owner(options[0]);
    let (b, c) = (a.enrol("b", &with(options[1])), a.enrol("c", &with(options[2])));
    [a, b, c]
}

pub fn numbers(range: Range<u64>) -> String {
    range.map(|n| format!("{n}\n")).collect()
}

impl Member {
    #[track_caller]
    pub fn detach_on(&self, entity: &str, name: &str, script: &str) {
        self.sql(script, &["--detach", "--name", name, "--on", entity]).success();
    }

    #[track_caller]
    pub fn send_to(&self, entity: &str, query: &str) {
        self.run(&["move", query, "--to", entity]).success();
        assert_eq!(self.query_named(query)["entity"], entity);
    }

    /// What `status` says of it, or null.
    pub fn query_named(&self, name: &str) -> Value {
        let status = self.status();
        let mut queries = status["queries"].as_array().unwrap().iter();
        queries.find(|query| query["name"] == name).cloned().unwrap_or_default()
    }

    #[track_caller]
    pub fn await_read(&self, query: &str, offset: u64) {
        let has_read = || self.query_named(query)["offsets"][0].as_u64() >= Some(offset);
        eventually("the query has read its rows", has_read);
    }

    /// Every change that a detached query has given, once it has ended.
    pub fn changes_of(&self, query: &str) -> Process {
        self.spawn(&["attach", query, "--format", "csv"])
    }

    /// Checks that a query of [`ALL`] gave just these rows, in order.
    #[track_caller]
    pub fn assert_gave(&self, query: &str, rows: Range<u64>) {
        let given = self.changes_of(query).end().success();
        assert!(given == format!("n\n{}", numbers(rows)), "`{query}` gave:\n{given}");
    }

    /// Stops its node as an administrator would.
    #[track_caller]
    pub fn shut_down(&mut self) {
        self.signal(libc::SIGTERM);
        self.node.take().unwrap().end().success();
    }

    /// Its latest recovery of a query, once there has been one.
    #[track_caller]
    pub fn await_recovery(&self, query: &str) -> Value {
        let is_it = |it: &&Value| {
            it["query"] == query && it["why"].as_str().unwrap().starts_with("recovery: ")
        };
        let latest = || self.status()["moves"].as_array().unwrap().iter().rfind(is_it).cloned();
        eventually("the query is allocated again", || latest().is_some());
        latest().unwrap()
    }

    /// Publishes in the background, for about a second.
    fn trickle(&self, stream: &str, rows: &str) -> Process {
        let rate = rows.lines().count().to_string();
        let mut publisher = self.spawn(&["publish", stream, "--rate", &rate]);
        publisher.write(rows);
        publisher
    }
}
