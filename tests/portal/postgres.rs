//! The port for PostgreSQL clients, with psql and psycopg.

use crate::nodes::{Member, TCP, eventually};
use crate::support::{Finished, finish, repository};
use std::process::Command;

/// With stream `trades` of three rows, and query `highs` on it.
fn market() -> Member {
    let a = Member::founder("a", &[TCP, &["--pg", "127.0.0.1:0"]].concat());
    a.sql("CREATE TABLE trades (symbol STRING, price DECIMAL(8, 2))", &[]).success();
    a.detach("highs", "SELECT symbol, MAX(price) AS high FROM trades GROUP BY symbol");
    a.publish("trades", "ACME,10.5\nBOLT,3\n", &[]).success();
    a.await_results("highs", 2);
    a.publish("trades", "ACME,11\n", &[]).success();
    a.await_results("highs", 4);
    a
}

fn client(program: &str, node: &Member) -> Command {
    let log = node.log();
    let port = log
        .split_once("PostgreSQL clients at 127.0.0.1:")
        .unwrap()
        .1
        .split_whitespace()
        .next()
        .unwrap();
    let mut client = Command::new(program);
    client.envs([
        ("PGHOST", "127.0.0.1"),
        ("PGPORT", port),
        ("PGUSER", "analyst"),
        ("PGPASSWORD", &node.token()),
    ]);
    client
}

fn psql(node: &Member, sql: &str) -> Finished {
    finish(client("psql", node).args(["-XAt", "-c", sql]))
}

#[test]
#[ignore = "needs psql"]
fn psql_lists_streams_runs_bounded_queries_and_reads_a_running_one() {
    let a = market();
    for (sql, printed) in [
        ("\\d", "public|highs|view|a\npublic|trades|table|a\n"),
        ("\\dt tr*", "public|trades|table|a\n"),
        ("\\d trades", "symbol|text|||\nprice|numeric|||\n"),
        ("SELECT table_name FROM information_schema.tables WHERE table_type = 'VIEW'", "highs\n"),
        (
            "SET statement_timeout = 0; SELECT current_setting('server_version_num')::int/100",
            "SET\n1400\n",
        ),
        ("SELECT COUNT(*), SUM(price) FROM trades", "3|24.50\n"),
        ("SELECT * FROM highs ORDER BY high DESC", "ACME|11.00\nBOLT|3.00\n"),
        ("SELECT COUNT(*) FROM trades JOIN highs ON price = high", "2\n"),
        ("COPY (SELECT symbol FROM trades LIMIT 1) TO STDOUT WITH CSV HEADER", "symbol\nACME\n"),
        ("INSERT INTO trades VALUES ('CRUX', 1); SELECT COUNT(*) FROM trades", "INSERT 0 1\n4\n"),
    ] {
        assert_eq!(psql(&a, sql).success(), printed, "{sql}");
    }
    psql(&a, "SELECT prize FROM trades").fails("did you mean `price`");
    psql(&a, "VACUUM").fails("not supported");
    psql(&a, "SET work_mem = 64").fails("`work_mem` is not supported");
    let rotate = format!(
        "\\! {} rotate token --dir {}",
        env!("CARGO_BIN_EXE_freshet"),
        a.folder().display()
    );
    finish(client("psql", &a).args(["-c", &rotate, "-c", "SELECT 1"]))
        .assert_fails(2, &["has been replaced"]);
    finish(client("psql", &a).env("PGPASSWORD", "mistaken").args(["-c", "SELECT 1"]))
        .assert_fails(2, &["freshet token"]);
}

#[test]
#[ignore = "needs psql"]
fn psql_follows_changes_and_its_query_ends_when_it_leaves() {
    let a = market();
    // Its output to a pipe would otherwise wait in a buffer.
    let follow = |sql: &str| {
        crate::support::Live::start(client("stdbuf", &a).args(["-oL", "psql", "-X", "-c", sql]))
    };
    let changes = follow("COPY (SUBSCRIBE highs AFTER 2) TO STDOUT");
    assert_eq!(
        [changes.next_line(), changes.next_line()],
        ["-U\tACME\t10.50\t3", "+U\tACME\t11.00\t4"]
    );
    a.publish("trades", "CRUX,1\n", &[]).success();
    assert_eq!(changes.next_line(), "+I\tCRUX\t1.00\t5");

    let own =
        follow("COPY (SUBSCRIBE FROM start SELECT symbol FROM trades WHERE price < 2) TO STDOUT");
    assert_eq!(own.next_line(), "CRUX");
    let running = || {
        a.status()["queries"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|it| it["state"] == "running")
            .count()
    };
    assert_eq!(running(), 2);
    drop((own, changes));
    eventually("only the detached query is left", || running() == 1);
}

#[test]
#[ignore = "needs psycopg"]
fn psycopg_works_in_the_extended_protocol() {
    let (a, python) = (market(), repository().join("target/tools/python/bin/python"));
    finish(
        client(python.to_str().unwrap(), &a).arg(repository().join("tests/portal/with_psycopg.py")),
    )
    .success();
}
