//! A processor stands in for a head that is lost.

use super::{CENSUS, NO_REPLAY, owner};
use crate::nodes::{Member, eventually};
use crate::queries::{ALL, numbers, with};

#[track_caller]
fn await_head(at: &Member, head: &str) {
    eventually(&format!("`{head}` is head"), || {
        let status = at.run(&["status", "--json"]).stdout;
        serde_json::from_str::<serde_json::Value>(&status).is_ok_and(|it| it["head"] == head)
    });
}

#[test]
fn a_processor_takes_over_with_the_checkpoints_and_gives_way_again() {
    let a = owner(&[NO_REPLAY, &["share.queries=false"]].concat());
    let mut b = a.enrol("b", &with(NO_REPLAY));
    let b2 = b.employ("b2", &with(&[]));
    a.detach_on("b", "q", CENSUS);
    a.feed(&b, 0..16_000);
    assert_eq!(b.query_named("q")["checkpoint"]["kept_on"], serde_json::json!(["b", "b2"]));

    b.kill();
    await_head(&b2, "b2");
    assert!(b2.run(&["status"]).success().contains("`b2` is head until it is back"));
    b2.run(&["invite", "--as", "processor"]).fails("`b`");
    b2.detach_on("b", "meanwhile", ALL);
    a.publish("t", &numbers(16_000..16_010), &[]).success();
    a.await_read("q", 16_010);
    b2.await_read("meanwhile", 16_010);

    b.start(&with(NO_REPLAY));
    await_head(&b2, "b");
    eventually("its query is handed back", || !b.query_named("meanwhile").is_null());
    a.publish("t", &numbers(16_010..16_020), &["--close"]).success();
    a.assert_census(16_020);
    b.assert_gave("meanwhile", 16_000..16_020);
}

#[test]
fn a_head_that_was_only_frozen_adds_no_result_of_its_own() {
    let quick = ["net.timeout=2s"];
    let a = owner(&[quick[0], "share.queries=false"]);
    let b = a.enrol("b", &with(&quick));
    let b2 = b.employ("b2", &with(&quick));
    a.detach_on("b", "all", ALL);
    a.publish("t", &numbers(0..10), &[]).success();
    a.await_read("all", 10);

    b.signal(libc::SIGSTOP);
    a.publish("t", &numbers(10..20), &[]).success();
    eventually("it takes over", || b2.log().contains("this processor takes over"));
    a.await_read("all", 20);
    b.signal(libc::SIGCONT);
    await_head(&b2, "b");
    a.publish("t", &numbers(20..30), &["--close"]).success();
    a.assert_gave("all", 0..30);
}

#[test]
fn a_processor_that_may_not_take_over_waits_for_its_head() {
    let mut a = owner(&[]);
    let shy = with(&["processor.take-over=false"]);
    let (a2, a3) = (a.employ("a2", &shy), a.employ("a3", &with(&[])));
    a.kill();
    await_head(&a2, "a3");
    a3.publish("t", "1\n", &["--retry-for", "0"]).fails("`a`");
}
