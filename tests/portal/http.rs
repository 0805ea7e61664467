//! The HTTP API, as a program with no planner of its own uses it.

use crate::nodes::TCP;
use crate::queries::{numbers, owner};
use crate::support::{finish, repository};
use serde_json::{Value, json};
use std::collections::BTreeSet;
use std::io::{BufRead, BufReader, Read};

/// The lines of an event stream that say something.
fn lines(events: impl Read) -> impl Iterator<Item = String> {
    BufReader::new(events).lines().map(Result::unwrap).filter(|it| it.len() > 1)
}

#[test]
fn a_stream_is_made_filled_and_read_with_text_alone() {
    let a = owner(&[]);
    let a2 = a.employ("a2", TCP);
    a2.call("POST /v1/sql", "CREATE TABLE u (s STRING, n BIGINT)");
    for _ in 0..2 {
        assert_eq!(
            a2.request("POST /v1/streams/u/rows", &[("Idempotency-Key", "k")], "n,s\n1,x\n2,x\n").0,
            200
        );
    }
    a2.call("POST /v1/streams/u/rows", r#"{"s": "y", "n": 9007199254740993}"#);
    let (status, why) = a2.request("POST /v1/streams/u/rows", &[], "s,n\nz,1\nz,two\n");
    assert!(status == 400 && why.contains(":3") && why.contains("two"), "{why}");

    let sums =
        a2.call("POST /v1/sql?snapshot=true", "SELECT s, SUM(n) AS n FROM u GROUP BY s ORDER BY s");
    assert_eq!(
        sums["results"][0]["table"]["rows"],
        json!([{"s": "x", "n": 3}, {"s": "y", "n": 9007199254740993_u64}])
    );
}

#[test]
fn an_error_in_sql_comes_with_its_place_and_what_was_done_before_it() {
    let (status, answer) =
        owner(&[]).request("POST /v1/sql", &[], "SHOW TABLES;\nSELECT é, m FROM t");
    let answer: Value = serde_json::from_str(&answer).unwrap();
    assert_eq!((status, answer["results"].as_array().unwrap().len()), (400, 1));
    assert_eq!(["line", "column", "width"].map(|it| answer["place"][it].clone()), [2, 8, 1]);
}

#[test]
fn events_resume_after_the_last_id_even_across_a_crash() {
    let mut a = owner(&[]);
    let started =
        a.call("POST /v1/sql", r#"{"sql": "SELECT n FROM t", "name": "q", "detach": true}"#);
    let events = format!("GET {}", started["results"][0]["query"]["events"].as_str().unwrap());
    a.publish("t", &numbers(0..3), &[]).success();
    let first = Vec::from_iter(lines(a.open_request(&events, &[], "").1).take(6));
    assert!(
        first[0] == "event: start" && first[1].contains(r#"{"name":"n","type":"BIGINT"}"#),
        "{first:?}"
    );
    assert_eq!(first[2..], ["id: 1", r#"data: {"n":0}"#, "id: 2", r#"data: {"n":1}"#]);

    a.crash_and_restart();
    a.publish("t", "3\n", &["--close"]).success();
    let rest =
        Vec::from_iter(lines(a.open_request(&events, &[("Last-Event-ID", "2")], "").1).skip(2));
    assert_eq!(
        rest,
        [
            "id: 3",
            r#"data: {"n":2}"#,
            "id: 4",
            r#"data: {"n":3}"#,
            "event: end",
            r#"data: {"state":"finished"}"#
        ]
    );
    assert_eq!(a.request(&events, &[("Last-Event-ID", "4")], "").0, 204);
}

#[test]
fn a_running_query_has_a_current_table() {
    let a = owner(&[]);
    a.detach("q", "SELECT COUNT(*) AS seen FROM t GROUP BY n");
    for results in [1, 3] {
        a.publish("t", "5\n", &[]).success();
        a.await_results("q", results);
    }
    let table = a.call("GET /v1/queries/q/table", "");
    assert_eq!((&table["rows"], &table["position"]), (&json!([{"seen": 2}]), &json!(3)));
    a.call("DELETE /v1/queries/q", "");
    assert_eq!(a.call("GET /v1/queries/q", "")["state"], "cancelled");
    assert_eq!(
        a.request("GET /v1/queries/q/events?after=3", &[], ""),
        (410, r#"{"error":"query `q` was cancelled"}"#.to_owned())
    );
    let (status, why) = a.request("GET /v1/queries/q/events?after=three", &[], "");
    assert!(status == 400 && why.starts_with("{\"error\":") && why.contains("after"), "{why}");
    assert_eq!(a.request("GET /v1/queries/p/table", &[], "").0, 404);
}

#[test]
fn the_description_has_every_route_and_says_which_need_the_token() {
    let (a, stranger) = (owner(&[]), [("Authorization", "Bearer none")]);
    let description: Value =
        serde_json::from_str(&a.request("GET /openapi.json", &stranger, "").1).unwrap();
    let paths = description["paths"].as_object().unwrap();
    let mut search = std::process::Command::new("grep");
    search
        .args(["-rhoP", r#"(?<!self)\.route\(\s*"\K[^"]+"#])
        .arg(repository().join("host/node/src"));
    let served = finish(&mut search).success();
    assert_eq!(BTreeSet::from_iter(served.lines()), paths.keys().map(String::as_str).collect());

    for (path, methods) in paths.iter().filter(|(path, _)| !path.starts_with("/v1/hooks")) {
        for (method, operation) in
            methods.as_object().unwrap().iter().filter(|(it, _)| *it != "parameters")
        {
            let line = format!("{} {}", method.to_uppercase(), path.replace("{name}", "x"));
            let expected = if operation["security"] == json!([]) { 200 } else { 401 };
            assert_eq!(a.request(&line, &stranger, "").0, expected, "{line}");
        }
    }
}
