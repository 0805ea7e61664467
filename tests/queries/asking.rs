//! Many queries through one portal: refusals, floods and bounds.

use super::{ALL, numbers, three, with};
use crate::nodes::{Member, eventually};
use freshet_model::{DataType, Field, Table};
use freshet_sql::{Catalog, Script, Step, TableError};
use serde_json::json;
use std::io::{Read, Write};
use std::net::TcpStream;

struct Numbers;

impl Catalog for Numbers {
    fn table(&mut self, name: &str) -> Result<Option<Table>, String> {
        Ok(Some(Table::new(name, vec![Field::new("n", DataType::BigInt)])))
    }

    fn table_names(&mut self) -> Vec<String> {
        Vec::new()
    }

    fn create_table(&mut self, _: Table, _: bool) -> Result<(), TableError> {
        unreachable!("only a query is planned")
    }
}

/// Asks for [`ALL`] over HTTP, and gives the status code and the whole answer.
fn post(portal: &Member, name: &str) -> (u16, String) {
    let step = Script::parse("test", ALL).unwrap().next_step(&mut Numbers).unwrap();
    let Some(Step::Query(query)) = step else { panic!("it is a query") };
    let plan = query.plan.to_json();
    let body = json!({ "name": name, "sql": ALL, "plan": plan, "from": "now", "detach": true });
    let read = |file| std::fs::read_to_string(portal.folder().join(file)).unwrap();
    let (token, body, mut answer) = (read("http.token"), body.to_string(), String::new());
    let mut socket =
        TcpStream::connect(read("http.url").trim().trim_start_matches("http://")).unwrap();
    let request = format!(
        "POST /v1/queries HTTP/1.1\r\nHost: node\r\nAuthorization: Bearer {token}\r\n\
         Content-Type: application/json\r\nContent-Length: {}\r\nConnection: close\r\n\r\n{body}",
        body.len()
    );
    socket.write_all(request.as_bytes()).unwrap();
    socket.read_to_string(&mut answer).unwrap();
    (answer[9..12].parse().unwrap(), answer)
}

#[test]
fn a_flood_is_refused_clearly_and_every_accepted_query_gives_all_its_rows() {
    let [a, _b, c] = three([&["queries.max=10"], &["queries.max=10"], &["queries.max=300"]]);
    let flood = |thread: usize| {
        let names = (0..20).map(|n| format!("q{thread}-{n}"));
        Vec::from_iter(names.map(|name| (post(&c, &name), name)))
    };
    let answers: Vec<_> = std::thread::scope(|scope| {
        let threads = Vec::from_iter((0..20).map(|thread| scope.spawn(move || flood(thread))));
        threads.into_iter().flat_map(|thread| thread.join().unwrap()).collect()
    });
    let (accepted, refused): (Vec<_>, Vec<_>) = answers.iter().partition(|it| it.0.0 == 200);
    assert_eq!(accepted.len(), 300, "{:?}", refused.first());
    assert!(refused.iter().all(|((code, text), _)| *code == 429 && text.contains("queries.max")));
    a.publish("t", &numbers(0..50), &["--close"]).success();
    accepted.iter().for_each(|(_, name)| c.assert_gave(name, 0..50));
}

#[test]
fn when_no_entity_takes_a_query_the_client_learns_why_of_each() {
    let [a, b, c] = three([&["share.queries=false"], &["queries.max=1"], &[]]);
    c.run(&["drain", "c"]).success();
    assert_eq!(post(&c, "first").0, 200);
    assert_eq!(c.query_named("first")["entity"], "b");
    let (code, text) = post(&c, "second");
    assert_eq!(code, 503, "{text}");
    for words in ["`a`: it runs only its own", "`b`: it runs 1 queries", "`c`: it is drained"] {
        assert!(text.contains(words), "{text}");
    }
    a.sql(ALL, &["--detach", "--name", "own"]).success();
    assert_eq!(a.query_named("own")["entity"], "a");

    drop(b);
    c.run(&["undrain", "c"]).success();
    eventually("it goes around the entity that is down", || post(&c, "third").0 == 200);
    assert_eq!(c.query_named("third")["entity"], "c");
}

#[test]
fn a_client_that_stops_reading_stalls_no_other_in_its_session() {
    const WIDE: &str = "SELECT n, REPEAT('x', 200) AS pad FROM t";
    const ROWS: u64 = 200_000;
    let [a, b, _] = three([&[], &["results.retention=64kB"], &[]]);
    let b2 = b.employ("b2", &with(&[]));
    let stalled = b.ask(WIDE, &["--on", "a", "--name", "stalled", "--from", "start"]);
    b.detach_on("a", "brisk", "SELECT n FROM t WHERE n % 50000 = 0");
    a.publish("t", &numbers(0..ROWS), &["--close"]).success();
    assert_eq!(b2.changes_of("brisk").end().success(), "n\n0\n50000\n100000\n150000\n");
    eventually("it has begun", || b.query_named("stalled")["results"].as_u64() > Some(0));
    assert!(b.query_named("stalled")["results"].as_u64() < Some(ROWS));
    assert_eq!(stalled.end().success().lines().count() as u64, 1 + ROWS);
}

#[test]
fn the_largest_results_give_way_when_all_together_are_too_large() {
    let [a, ..] = three([&["results.memory=1MB"], &[], &[]]);
    a.detach_on("a", "small", "SELECT n FROM t WHERE n < 10");
    a.detach_on("a", "large", ALL);
    a.publish("t", &numbers(0..400_000), &["--close"]).success();
    eventually("it has finished", || a.query_named("large")["state"] == "finished");
    a.assert_gave("small", 0..10);
    let kept = a.changes_of("large").end().says("results are no longer kept").success();
    assert!(kept.ends_with("\n399999\n") && kept.lines().count() < 160_000);
}
