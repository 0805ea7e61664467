//! Who takes a stream in for an entity, and what happens when it goes.

use super::*;

fn delegate(entity: &Member) -> String {
    entity.status()["streams"][0]["delegate"].as_str().unwrap().to_owned()
}

/// Makes `chosen` the delegate, by leaving no other choice for a moment.
fn appoint(entity: &Member, chosen: &str, others: &[&str]) {
    for command in ["drain", "undrain"] {
        others.iter().for_each(|other| drop(entity.run(&[command, other]).success()));
    }
    assert_eq!(delegate(entity), chosen);
}

#[test]
fn delegates_of_both_entities_die_in_mid_stream_and_no_row_is_lost_or_repeated() {
    let a = owner(&[]);
    let b = a.enrol("b", TCP);
    let (mut a2, _a3) = (a.employ("a2", TCP), a.employ("a3", TCP));
    let (mut b2, _b3) = (b.employ("b2", TCP), b.employ("b3", TCP));
    let queries = [a.pin(CENSUS, "q", "a3"), b.pin(CENSUS, "q", "b3"), b.pin(CENSUS, "r", "b")];
    appoint(&a, "a2", &["a", "a3"]);
    appoint(&b, "b2", &["b", "b3"]);
    a.move_to("q", "a3");
    b.move_to("q", "b3");
    b.move_to("r", "b");

    let mut publisher = a.spawn(&["publish", "t", "--rate", "10000", "--close"]);
    for (victim, rows) in [(&mut a2, 0..5000), (&mut b2, 5000..10_000)] {
        publisher.write(&numbers(rows.clone()));
        b.await_offset("q", rows.start + 1);
        assert_eq!(a.status()["streams"][0]["children"], json!(["b"]));
        victim.kill();
    }
    publisher.write(&numbers(10_000..12_000));
    publisher.end().success();
    for query in queries {
        assert_eq!(query.end().success(), census_of(12_000));
    }
    assert!(delegate(&a) != "a2" && delegate(&b) != "b2");
}

#[test]
fn a_frozen_delegate_is_passed_over() {
    let a = owner(&["net.timeout=5s"]);
    let (a2, b) = (a.employ("a2", TCP), a.enrol("b", &with(&["net.timeout=3s"])));
    appoint(&a, "a2", &["a"]);
    let query = b.pin(CENSUS, "q", "b");
    a.publish("t", &numbers(0..100), &[]).success();
    b.await_offset("q", 100);
    a2.signal(libc::SIGSTOP);
    a.publish("t", &numbers(100..200), &["--close"]).success();
    assert_eq!(query.end().success(), census_of(200));
    a.await_status("/streams/0/delegate", json!("a"));
}

#[test]
fn rows_cross_between_entities_once_whoever_reads_them_and_through_a_handover() {
    let a = owner(&[]);
    let b = a.enrol("b", TCP);
    let _others = [a.employ("a2", TCP), b.employ("b2", TCP)];
    let notes = "SELECT COUNT(note) AS notes FROM t";
    let queries = [b.pin(CENSUS, "q", "b2"), b.pin(CENSUS, "r", "b"), b.pin(notes, "s", "b2")];
    let publish = |rows: Range<u64>| {
        a.publish("t", &numbers(rows.clone()), &[]).success();
        ["q", "r", "s"].iter().for_each(|query| b.await_offset(query, rows.end));
        b.status()["streams"][0].clone()
    };
    // The feeds have settled by the time that the first row is through.
    let before = publish(0..1)["rows_in"].as_u64().unwrap();
    assert_eq!(publish(1..1000)["rows_in"], before + 999);
    a.run(&["drain", "a"]).success();
    b.run(&["drain", "b"]).success();
    let before = publish(1000..1001)["rows_in"].as_u64().unwrap();
    let received = publish(1001..2000);
    assert_eq!((&received["delegate"], &received["rows_in"]), (&json!("b2"), &json!(before + 999)));
    let sent = &a.status()["streams"][0];
    assert_eq!((&sent["delegate"], &sent["children"]), (&json!("a2"), &json!(["b"])));
    assert!(sent["rows_out"].as_u64() >= Some(2000), "{sent}");

    a.publish("t", "", &["--close"]).success();
    let results = queries.map(|query| query.end().success());
    assert_eq!(results, [census_of(2000), census_of(2000), "notes\n2000\n".to_owned()]);
}

#[test]
fn busy_streams_are_spread_over_the_processors() {
    let a = owner(&[]);
    let _a2 = a.employ("a2", TCP);
    a.sql(&NUMBERS.replace(" t ", " u "), &[]).success();
    let scratch = tempfile::tempdir().unwrap();
    let file = scratch.path().join("rows.csv");
    std::fs::write(&file, numbers(0..200_000)).unwrap();
    let delegates = |status: &Value| [0, 1].map(|at| status["streams"][at]["delegate"].clone());
    assert_eq!(delegates(&a.status()), ["a", "a"]);
    let _publishers = ["t", "u"]
        .map(|name| a.spawn(&["publish", name, file.to_str().unwrap(), "--rate", "1000"]));
    a.await_that(|status| delegates(status)[0] != delegates(status)[1]);
}

#[test]
fn a_query_from_a_time_moves_before_and_after_its_first_row_and_waits_for_the_owner() {
    let mut a = Member::founder("a", TCP);
    a.sql("CREATE TABLE e (ts TIMESTAMP(0), n INT, WATERMARK FOR ts AS ts)", &[]).success();
    let b = a.enrol("b", TCP);
    let _others = [b.employ("b2", TCP), b.employ("b3", TCP)];
    let flags = ["--on", "b", "--name", "q", "--from", "2024-06-01 09:00:30"];
    let mut query = b.ask("SELECT n + 0 AS n FROM e WHERE n > 0", &flags);
    let mut offset = 0;
    for (seconds, to) in [([10, 20], "b2"), ([25, 35], "b3"), ([15, 40], "b2")] {
        let rows = seconds.map(|n| format!("2024-06-01 09:00:{n},{n}\n")).concat();
        a.publish("e", &rows, &[]).success();
        offset += 2;
        b.await_offset("q", offset);
        b.move_to("q", to);
    }
    a.publish("e", "2024-06-01 09:00:05,5\n", &[]).success();
    assert_eq!([(); 5].map(|()| query.line()), ["n", "35", "15", "40", "5"]);
    a.kill();
    b.await_query("q", |query| query["state"] == "waiting");
    a.start(TCP);
    a.publish("e", "2024-06-01 09:00:06,6\n", &["--close"]).success();
    assert_eq!(query.end().success(), "6\n");
}

#[test]
fn an_engine_that_is_fed_at_the_head_gets_its_rows_through_the_delegate() {
    let a = owner(&[]);
    let b = a.enrol("b", &with(&["engine.relay=true"]));
    let _b2 = b.employ("b2", TCP);
    let query = b.ask(CENSUS, &["--name", "q", "--on", "b", "--from", "start", "--emit", "final"]);
    a.publish("t", &numbers(0..500), &[]).success();
    b.await_offset("q", 500);
    appoint(&b, "b2", &["b"]);
    b.move_to("q", "b2");
    a.publish("t", &numbers(500..1000), &["--close"]).success();
    assert_eq!(query.end().success(), census_of(1000));
}
