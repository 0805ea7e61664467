//! Queries whose run is lost, and whose asker is restarted.

use super::plans::{
    ROUNDS, ROWS_A_ROUND, assert_every_plan_is_exact, plans, publish_round, start_every_plan,
};
use super::{ALL, numbers, three, with};
use crate::nodes::{Member, eventually};
use serde_json::json;

fn await_all_running(asker: &Member) {
    eventually("every query runs", || {
        let status = asker.status();
        let mut queries = status["queries"].as_array().unwrap().iter();
        assert!(queries.clone().all(|query| query["state"] != "failed"), "{status:#}");
        queries.all(|query| query["state"] == "running")
    });
}

/// Has something happen in each round, while its rows flow.
fn check(owner: &Member, asker: &mut Member, mut disturb: impl FnMut(&mut Member, u64)) {
    start_every_plan(&plans(), owner, asker, "b");
    for round in 0..ROUNDS {
        let publishers = publish_round(owner, round);
        asker.await_read("filter", round * ROWS_A_ROUND + ROWS_A_ROUND / 4);
        disturb(asker, round);
        publishers.into_iter().for_each(|publisher| drop(publisher.end().success()));
        await_all_running(asker);
    }
    assert_every_plan_is_exact(&plans(), owner, asker);
}

#[test]
fn every_plan_outlives_the_kills_of_its_host_with_no_gap_or_repeat() {
    let [a, mut b, mut c] = three([&[]; 3]);
    check(&a, &mut c, |_, round| {
        b.kill();
        b.start(&with(&[["engine.relay=true", "batch.rows=7", "threads=2"][round as usize % 3]]));
        if round == 1 {
            // From here on its milestones take a hold, so they are few, and its clients far ahead.
            b.employ("b2", &with(&[])).shut_down();
        }
    });
}

#[test]
fn every_plan_outlives_the_restarts_of_its_asker_with_no_gap_or_repeat() {
    let [a, b, mut c] = three([&[]; 3]);
    check(&a, &mut c, |asker, round| {
        asker.shut_down();
        asker.start(&with(&[]));
        if round == 1 {
            b.employ("b2", &with(&[])).shut_down();
        }
    });
}

#[test]
fn a_query_leaves_a_dead_entity_and_equal_rows_come_as_often_as_they_should() {
    const ROWS: u64 = 1_000_000;
    let [a, mut b, c] = three([&["share.queries=false"], &[], &[]]);
    let _b2 = b.employ("b2", &with(&[]));
    c.run(&["drain", "c"]).success();
    let mut query = c.ask("SELECT n % 3 AS r FROM t", &["--name", "q", "--from", "start"]);
    eventually("it runs", || c.query_named("q")["entity"] == "b");
    c.run(&["undrain", "c"]).success();
    a.publish("t", &numbers(0..ROWS - 10), &[]).success();
    let mut counts = [0; 3];
    let mut count = |line: &str| counts[line.parse::<usize>().unwrap()] += 1;
    assert_eq!(query.line(), "r");
    (0..ROWS / 10).for_each(|_| count(&query.line()));
    b.kill();
    a.publish("t", &numbers(ROWS - 10..ROWS), &["--close"]).success();
    query.end().success().lines().for_each(count);
    assert_eq!(counts, [ROWS / 3 + 1, ROWS / 3, ROWS / 3]);
    let recovery = c.await_recovery("q");
    assert_eq!([&recovery["from"], &recovery["to"]], ["b", "c"]);
    assert!(recovery["why"].as_str().unwrap().contains("lost entity `b`"), "{recovery}");
    assert_eq!(c.query_named("q")["results"], ROWS);
}

#[test]
fn a_pinned_query_waits_for_its_entity_until_it_is_moved() {
    let [a, mut b, c] = three([&[]; 3]);
    ["waits", "moves"].iter().for_each(|name| c.detach_on("b", name, ALL));
    a.publish("t", &numbers(0..10), &[]).success();
    c.await_read("moves", 10);
    b.kill();
    c.await_status("/queries/1/state", json!("recovering"));
    assert!(c.run(&["status"]).success().contains("recovering: lost entity `b`"));
    a.publish("t", &numbers(10..20), &[]).success();
    c.send_to("a", "moves");
    c.await_read("moves", 20);
    b.start(&with(&[]));
    assert_eq!(c.await_recovery("waits")["to"], "b");
    eventually("its host knows", || {
        b.query_named("waits")["pinned_because"] == "--on put it there"
    });
    a.publish("t", &numbers(20..30), &["--close"]).success();
    ["waits", "moves"].iter().for_each(|name| c.assert_gave(name, 0..30));
}

#[test]
fn what_cannot_be_replayed_fails_with_the_reason() {
    let [a, mut b, c] =
        three([&["log.retention=16kB"], &[], &["net.timeout=2m", "queries.retry-for=2m"]]);
    c.detach_on("b", "clock", "SELECT MAX(PROCTIME()) AS seen FROM t");
    c.detach_on("b", "total", "SELECT COUNT(*) AS c FROM t");
    c.detach_on("b", "all", ALL);
    b.kill();
    c.changes_of("clock").end().fails("lost entity `b`").says("depends on processing time");
    (0..10).for_each(|n| drop(a.publish("t", &numbers(n * 500..(n + 1) * 500), &[]).success()));
    b.start(&with(&[]));
    for name in ["total", "all"] {
        c.changes_of(name).end().fails("could not be allocated again").says("expired");
    }
}

#[test]
fn an_asker_keeps_its_numbering_over_a_stop_and_a_crash() {
    let [mut a, _b, _c] = three([&[]; 3]);
    a.detach_on("a", "q", ALL);
    a.publish("t", &numbers(0..10), &[]).success();
    a.await_read("q", 10);
    a.shut_down();
    // A start that fails costs nothing.
    a.run(&["node", "--engine", "none"]).fails("no engine `none`");
    a.start(&with(&[]));
    a.publish("t", &numbers(10..20), &[]).success();
    let mut attached = a.spawn(&["attach", "q", "--format", "csv", "--after", "9"]);
    assert_eq!([(); 4].map(|()| attached.line()), ["n", "9", "10", "11"]);
    assert_eq!(a.await_recovery("q")["why"], "recovery: its asker, `a`, was restarted");
    a.kill();
    a.start(&with(&[]));
    a.publish("t", &numbers(20..30), &["--close"]).success();
    a.assert_gave("q", 0..30);
}
