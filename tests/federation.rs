//! Streams and queries across nodes.

use crate::nodes::{Member, Process, QUIC, TCP};
use serde_json::json;

const NUMBERS: &str = "CREATE TABLE t (n BIGINT, note STRING)";
const EVENTS: &str =
    "CREATE TABLE e (ts TIMESTAMP(0), n INT, WATERMARK FOR ts AS ts - INTERVAL '1' SECOND)";
const FROM_START: &[&str] = &["--from", "start"];

fn numbers(range: std::ops::Range<u64>) -> String {
    range.fold("n,note\n".to_owned(), |rows, n| rows + &format!("{n},{n:0100}\n"))
}

/// Rows of `e`, at these seconds.
fn events(seconds: &[u32]) -> String {
    seconds
        .iter()
        .fold("ts,n\n".to_owned(), |rows, n| rows + &format!("2024-06-01 09:00:{n:02},{n}\n"))
}

fn owner_of(table: &str, flags: &[&str]) -> Member {
    let owner = Member::founder("a", flags);
    owner.sql(table, &[]).success();
    owner
}

/// A query on the one row of `t`, which is known to be running.
fn running_query(asker: &Member, flags: &[&str]) -> Process {
    let mut query = asker.ask("SELECT n FROM t", &[FROM_START, flags].concat());
    assert_eq!([query.line(), query.line()], ["n", "0"]);
    query
}

#[test]
fn one_entity_stores_another_computes_and_a_third_asks() {
    for transport in [TCP, QUIC] {
        let a = owner_of(NUMBERS, transport);
        let (b, c) = (a.enrol("b", transport), a.enrol("c", transport));
        let flags = ["--on", "b", "--from", "start", "--emit", "final"];
        let query = c.ask("SELECT COUNT(*) AS n, SUM(n) AS total FROM t", &flags);
        a.publish("t", &numbers(0..10_000), &[]).success();
        b.await_status("/streams/0/rows_in", json!(10_000));

        let (owner, runner) = (a.status(), b.status());
        let (sent, received) = (&owner["streams"][0], &runner["streams"][0]);
        assert_eq!((&sent["children"], &received["parent"]), (&json!(["b"]), &json!("a")));
        assert_eq!(sent["bytes_out"], received["bytes_in"]);
        assert!(received["bytes_in"].as_u64().unwrap() < 10_000 * 9, "`note` was sent: {received}");
        assert_eq!(runner["queries"][0]["asked_by"], "c");
        assert_eq!(runner["queries"][0]["fragments"][0]["processor"], "b");
        assert_eq!(c.status()["streams"], json!([]));

        a.publish("t", "", &["--close"]).success();
        assert_eq!(query.end().success(), "n,total\n10000,49995000\n");
        assert_eq!(c.status()["queries"][0]["state"], "finished");
    }
}

#[test]
fn a_killed_owner_resumes_its_log_its_watermark_and_its_members() {
    let mut a = owner_of(EVENTS, TCP);
    let mut b = a.enrol("b", TCP);
    a.publish("e", &events(&[1, 12, 25]), &[]).success();
    a.kill();
    b.kill();
    let stream = std::fs::read_dir(a.folder().join("streams")).unwrap().next().unwrap().unwrap();
    let log = stream.path().join("00000000000000000000.log");
    std::fs::write(&log, [std::fs::read(&log).unwrap(), b"half a record".to_vec()].concat())
        .unwrap();
    b.start(TCP);
    a.start(TCP);
    assert!(a.node.as_ref().unwrap().stderr().contains("cut off 13 bytes"));

    a.publish("e", &events(&[3, 26]), &["--close"]).success();
    let windows = "SELECT SUM(n) AS n FROM TABLE(TUMBLE(TABLE e, DESCRIPTOR(ts), INTERVAL '10' SECOND)) \
                   GROUP BY window_start, window_end";
    let results = b.sql(windows, FROM_START).says("1 late row").success();
    assert_eq!(results, "n\n1\n12\n51\n");
}

#[test]
fn a_query_starts_now_at_the_start_or_at_a_time() {
    let a = owner_of(EVENTS, TCP);
    a.publish("e", &events(&[1, 2]), &[]).success();
    a.publish("e", &events(&[3, 5, 4]), &[]).success();
    let starts = [
        ("now", "n\n6\n9\n"),
        ("start", "n\n1\n2\n3\n5\n4\n6\n9\n"),
        ("2024-06-01 09:00:05", "n\n5\n4\n6\n9\n"),
        ("2024-06-01T11:00:07+02:00", "n\n9\n"),
    ];
    let names =
        starts.map(|(from, _)| a.sql("SELECT n FROM e", &["--detach", "--from", from]).success());
    a.publish("e", &events(&[6, 9]), &["--close"]).success();
    for (name, (from, expected)) in names.iter().zip(starts) {
        assert_eq!(
            a.run(&["attach", name.trim(), "--format", "csv"]).success(),
            expected,
            "{from}"
        );
    }
    a.sql("SELECT n FROM e", &[]).says("--from start").success();
}

#[test]
fn a_detached_query_is_resumed_by_number_and_cancelled_by_name() {
    let a = owner_of(NUMBERS, TCP);
    let b = a.enrol("b", TCP);
    let detach = ["--detach", "--name", "mine", "--on", "a"];
    b.sql("SELECT n FROM t", &detach).success();
    b.sql("SELECT n FROM t", &detach).fails("running already");
    a.publish("t", &numbers(0..4), &[]).success();

    let mut attached = b.spawn(&["attach", "mine", "--after", "2", "--format", "csv"]);
    assert_eq!([attached.line(), attached.line(), attached.line()], ["n", "2", "3"]);
    attached.signal(libc::SIGINT);
    attached.end().says("--after 4");
    assert_eq!(b.status()["queries"][0]["state"], "running");

    a.run(&["cancel", "mine"]).fails("belongs to entity `b`");
    b.run(&["cancel", "mein"]).fails("did you mean `mine`?");
    b.run(&["cancel", "mine"]).success();
    a.await_status("/queries", json!([]));
    let rest = b.run(&["attach", "mine", "--after", "3", "--format", "csv"]);
    assert_eq!(rest.says("cancelled").success(), "n\n3\n");
}

#[test]
fn a_client_that_stops_reading_delays_no_publisher_and_loses_nothing() {
    let a = owner_of(NUMBERS, TCP);
    let b = a.enrol("b", &[TCP, &["--set", "results.retention=1kB"]].concat());
    let stalled = b.ask("SELECT n, note FROM t", &["--on", "a", "--from", "start"]);
    let rows = numbers(0..200_000);
    a.publish("t", &rows, &["--close"]).success();
    assert!(stalled.end().success() == rows);
}

#[test]
fn many_queries_can_be_opened_at_one_node_at_once() {
    let a = owner_of("CREATE TABLE t (n INT)", TCP);
    let askers = [a.enrol("b", TCP), a.enrol("c", TCP)];
    let ask = |n: usize| askers[n % 2].ask(&format!("SELECT n + {n} AS m FROM t"), FROM_START);
    let queries: Vec<_> = (0..24).map(ask).collect();
    a.publish("t", "100\n", &["--close"]).success();
    for (n, query) in queries.into_iter().enumerate() {
        assert_eq!(query.end().success(), format!("m\n{}\n", 100 + n));
    }
}

#[test]
fn ctrl_c_or_a_closed_pipe_cancels_an_attached_query() {
    let a = owner_of(NUMBERS, TCP);
    let b = a.enrol("b", TCP);
    a.publish("t", &numbers(0..1), &[]).success();
    let interrupt: fn(&mut Process) = |query| query.signal(libc::SIGINT);
    for (stop, code) in [(interrupt, 130), (Process::close_stdout, 0)] {
        let mut query = running_query(&b, &["--name", "q", "--on", "b"]);
        stop(&mut query);
        let ended = query.end();
        assert_eq!((ended.code, ended.stderr.as_str()), (Some(code), ""));
        b.await_status("/queries/0/state", json!("cancelled"));
        a.await_status("/streams/0/children", json!([]));
    }
}

#[test]
fn a_query_leaves_a_dead_peer_waits_for_a_frozen_owner_and_ends_with_its_asker() {
    let a = owner_of(NUMBERS, TCP);
    let mut b = a.enrol("b", TCP);
    let mut c = a
        .enrol("c", &[TCP, &["--set", "net.timeout=3s", "--set", "queries.retry-for=2s"]].concat());
    a.publish("t", &numbers(0..1), &[]).success();
    let mut query = running_query(&c, &["--on", "b", "--retry-for", "1s"]);
    b.kill();
    a.publish("t", &numbers(1..2), &[]).success();
    assert_eq!(query.line(), "1");
    c.sql("SELECT n FROM t", &["--on", "b"]).fails("cannot reach entity `b`");
    c.await_status("/members/1/up", json!(false));

    a.signal(libc::SIGSTOP);
    c.await_status("/queries/0/state", json!("waiting"));
    a.signal(libc::SIGCONT);
    a.publish("t", &numbers(2..3), &[]).success();
    assert_eq!(query.line(), "2");

    c.kill();
    query.end().fails("freshet node --dir");
}

#[test]
fn publish_stores_rows_from_an_open_pipe_and_counts_them_when_it_fails() {
    let a = owner_of(NUMBERS, TCP);
    let mut publisher = a.spawn(&["publish", "t", "--close"]);
    publisher.write("n,note\n0,x\n");
    let _query = running_query(&a, &[]);
    publisher.write("oops,y\n");
    publisher.end().fails("oops").says("1 row was stored");

    a.enrol("b", TCP).publish("t", "1,x\n", &[]).fails("belongs to entity `a`");
    a.publish("tt", "1,x\n", &[]).fails("did you mean `t`?");
    a.publish("t", "1,x\n", &["--close"]).success();
    a.publish("t", "2,x\n", &[]).fails("is closed");
    a.sql(EVENTS, &[]).success();
    a.publish("e", "2999-01-01 00:00:00,1\n", &[]).says("future").success();
}

#[test]
fn rows_beyond_the_retention_are_said_to_have_expired() {
    let a = owner_of(NUMBERS, &[TCP, &["--set", "log.retention=100"]].concat());
    for n in 0..4 {
        a.publish("t", &numbers(n..n + 1), if n == 3 { &["--close"] } else { &[] }).success();
    }
    let results = a.sql("SELECT n FROM t", FROM_START).says("first 2 row(s) of `t` have expired");
    assert_eq!(results.success(), "n\n2\n3\n");
}

#[test]
fn mistakes_in_a_script_come_back_through_the_node_that_was_asked() {
    let a = owner_of(NUMBERS, TCP);
    let b = a.enrol("bee", TCP);
    b.sql(NUMBERS, &[]).fails("exists already");
    b.sql(&NUMBERS.replace("TABLE", "TABLE IF NOT EXISTS"), &[]).success();
    b.sql("CREATE TABLE k (n INT) WITH ('connector' = 'kinesis')", &[]).fails("not supported");
    a.sql("SELECT n FROM t", &["--on", "be"]).fails("did you mean `bee`?");
    a.publish("t", "1,seven\n", &[]).success();
    a.sql("SELECT CAST(note AS INT) FROM t", &["--on", "bee", "--from", "start"]).fails("seven");
}

#[test]
fn explain_names_the_owner_and_registers_nothing() {
    let a = owner_of(NUMBERS, TCP);
    let script = "CREATE TABLE u (n BIGINT); SELECT n FROM t UNION ALL SELECT n FROM u";
    let text = a.enrol("b", TCP).run(&["explain", "-e", script]).success();
    assert!(text.contains("t: entity a sends every row, with 1 of 2 columns"), "{text}");
    assert_eq!(a.status()["catalog"].as_array().unwrap().len(), 1);
}

#[test]
fn statements_from_standard_input_run_as_they_arrive() {
    let a = owner_of(NUMBERS, TCP);
    a.publish("t", &numbers(4..6), &["--close"]).success();
    let mut session = a.spawn(&["sql", "--from", "start", "--format", "csv"]);
    session.write("CREATE VIEW v AS\n  SELECT n + 1 AS m FROM t;\nSELECT m FROM v WHERE m > 5;\n");
    assert_eq!([session.line(), session.line()], ["m", "6"]);
    session.write("SELECT nothing FROM v");
    session.end().fails("nothing");
}

#[test]
fn the_demo_shows_results_and_leaves_nothing_behind() {
    let scratch = tempfile::tempdir().unwrap();
    let shown = Process::start(&["demo"], scratch.path()).end().success();
    assert!(shown.contains("ACME") && shown.contains("analytics"), "{shown}");

    let mut kept = Process::start(&["demo", "--keep"], scratch.path());
    while !kept.line().contains("ACME") {}
    kept.signal(libc::SIGINT);
    assert!(kept.end().code.is_some());
    assert_eq!(std::fs::read_dir(scratch.path()).unwrap().count(), 0);
}
