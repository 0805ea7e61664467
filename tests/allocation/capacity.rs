//! Load follows capacity, as queries come and as entities do.

use super::{asked, detach, federation, flags, of_sector, spread};
use crate::nodes::{Member, eventually};
use serde_json::json;

fn rounds(entity: &Member) -> u64 {
    entity.status()["allocation"]["rounds"].as_u64().unwrap()
}

#[test]
fn entities_get_queries_in_proportion_to_their_capacity() {
    let [a, _b, c] =
        federation([&["entity.capacity=1"], &["entity.capacity=2"], &["entity.capacity=3"]]);
    detach(&c, (0..60).map(of_sector));
    let counts = spread(&c, ["a", "b", "c"]);
    assert!(counts.iter().zip([10, 20, 30]).all(|(a, b)| a.abs_diff(b) <= 2), "{counts:?}");

    a.await_status("/allocation/federation/capacity", json!(6.0));
    assert_eq!(c.status()["allocation"]["queries"], counts[2]);
    let text = c.run(&["status"]).success();
    assert!(
        text.contains(" of 3 cores (") && text.contains("federation: 3 entities, load "),
        "{text}"
    );
}

#[test]
fn an_entity_that_joins_gets_load_and_then_nothing_moves() {
    let settings = &["allocation.period=1s"][..];
    let [a, b] = federation([settings; 2]);
    b.sql(&of_sector(0), &["--detach", "--name", "fixed", "--on", "a"]).success();
    let names = detach(&b, vec![of_sector(0); 29]);
    a.publish("trades", "1,s0,1\n", &[]).success();
    let c = a.enrol("c", &flags(settings));
    let is_even = || spread(&b, ["a", "b", "c"]).iter().all(|it| (8..=12).contains(it));
    eventually("the queries are spread", is_even);

    let await_rounds = || {
        let before = rounds(&c);
        eventually("more rounds are held", || rounds(&c) >= before + 3);
        Vec::from_iter(asked(&b).iter().map(|it| it["entity"].clone()))
    };
    let places = await_rounds();
    assert_eq!(await_rounds(), places);
    assert_eq!(places[0], "a");

    let moved = &names[places[1..].iter().position(|it| it == "c").unwrap()];
    let text = b.run(&["explain", "--query", moved]).success();
    assert!(text.contains("runs on entity c: ") && text.contains("to balance the load"), "{text}");
    a.publish("trades", "2,s0,1\n", &["--close"]).success();
    assert_eq!(b.run(&["attach", moved, "--format", "csv"]).success(), "id\n1\n2\n");
}

#[test]
fn a_load_is_estimated_from_the_rate_and_then_measured() {
    let [a] = federation([&[]]);
    let heavy =
        "SELECT COUNT(*) FROM trades x JOIN trades y ON x.sector = y.sector AND x.id + y.id = 7";
    detach(&a, [heavy.to_owned()]);
    let figure = |name: &str| a.status()["allocation"][name].as_f64().unwrap();
    assert!(figure("load") < 1e-4 && figure("measured") == 0.0);
    // Each row meets all before it, which no estimate from the plan foresees.
    let mut publisher = a.spawn(&["publish", "trades", "--rate", "500"]);
    publisher.write(&"1,s,1\n".repeat(10_000));
    eventually("the measurement is gone by", || figure("measured") > 0.02 && figure("load") > 0.02);
}

#[test]
fn explain_says_where_a_query_would_go_and_why_it_went() {
    let [_a, b] = federation([&[]; 2]);
    let explain = |sector| b.run(&["explain", "-e", &of_sector(sector)]).success();
    eventually("the stream's sample has come", || explain(0).contains("it owns all"));
    for _ in 0..2 {
        let text = explain(0);
        assert!(text.contains("It would run on entity a: coordinator `"), "{text}");
        assert!(text.contains("it owns all of the data and had the least load (0% "), "{text}");
    }
    let names = detach(&b, [0, 1, 1].map(of_sector));
    assert_eq!(spread(&b, ["a", "b"]), [1, 2]);
    let why = |name: &str| b.run(&["explain", "--query", name]).success();
    assert!(why(&names[0]).contains("runs on entity a: coordinator `"), "{}", why(&names[0]));
    assert!(why(&names[2]).contains("it already reads all of the data"), "{}", why(&names[2]));
    let text = b.run(&["explain", "-e", "CREATE TABLE t (x INT); SELECT x FROM t"]).success();
    assert!(text.contains("It would run on entity "), "{text}");
}
