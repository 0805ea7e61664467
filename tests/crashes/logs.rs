//! Publishing, and the owner's log.

use super::owner;
use crate::nodes::eventually;
use crate::queries::{numbers, with};
use std::fs;

#[test]
fn a_publisher_outlives_kills_of_the_owner_and_adds_nothing_twice() {
    let mut a = owner(&[]);
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, numbers(0..30_000)).unwrap();
    let path = file.path().to_str().unwrap();
    let publisher = a.spawn(&["publish", "t", path, "--rate", "10000", "--retry-for", "2m"]);
    for rows in [1, 10_000, 20_000] {
        eventually("rows are stored", || a.log_of_stream()["next_offset"].as_u64() >= Some(rows));
        a.kill();
        a.start(&with(&[]));
    }
    publisher.end().success();
    a.kill();
    a.start(&with(&[]));
    a.assert_stored(0..30_000);
}

#[test]
fn a_key_is_remembered_through_a_kill_and_after_its_rows_have_expired() {
    let flags = ["log.retention=16kB"];
    let mut a = owner(&flags);
    a.publish("t", &numbers(0..100), &["--key", "monday"]).success();
    a.publish("t", &numbers(0..150), &["--key", "monday"]).says("first 100 row(s)").success();
    (0..10).for_each(|_| drop(a.publish("t", &numbers(0..500), &[]).success()));
    a.kill();
    a.start(&with(&flags));
    assert!(a.log_of_stream()["oldest_offset"].as_u64() > Some(150));

    a.publish("t", &numbers(0..150), &["--key", "monday"]).says("0 were new").success();
    assert_eq!(a.log_of_stream()["next_offset"], 5150);
    a.publish("t", &numbers(0..150), &["--key", "tuesday"]).success();
    assert_eq!(a.log_of_stream()["next_offset"], 5300);
}

#[test]
fn publishers_that_share_commits_keep_their_own_order() {
    let a = owner(&[]);
    let publishers = [0, 1, 2, 3].map(|it| {
        let mut publisher = a.spawn(&["publish", "t", "--rate", "4000"]);
        publisher.write(&numbers(it * 2000..(it + 1) * 2000));
        publisher
    });
    publishers.into_iter().for_each(|publisher| drop(publisher.end().success()));
    a.publish("t", "", &["--close"]).success();
    for (from, to) in [0, 2000, 4000, 6000].map(|from| (from, from + 2000)) {
        let script = format!("SELECT n FROM t WHERE n >= {from} AND n < {to}");
        let stored = a.sql(&script, &["--from", "start"]).success();
        assert!(stored == format!("n\n{}", numbers(from..to)), "{stored}");
    }
}

#[test]
fn a_torn_end_is_repaired_and_other_damage_is_placed() {
    let mut a = owner(&[]);
    (0..3).for_each(|n| drop(a.publish("t", &numbers(n * 10..n * 10 + 10), &[]).success()));
    a.kill();
    let file = a.log_files().pop().unwrap();
    let whole = fs::read(&file).unwrap();

    let mut damaged = whole.clone();
    damaged[40] ^= 1;
    fs::write(&file, &damaged).unwrap();
    let node = a.run(&[&["node"][..], &with(&[])].concat());
    node.fails(&format!("{}: damaged at byte 6", file.display()));
    assert_eq!(fs::read(&file).unwrap(), damaged);

    fs::write(&file, &whole[..whole.len() - 5]).unwrap();
    a.start(&with(&[]));
    a.publish("t", &numbers(20..40), &[]).success();
    a.assert_stored(0..40);
}

#[test]
fn rows_expire_by_age_with_no_new_ones_coming() {
    let a = owner(&["log.max-age=1s"]);
    a.publish("t", &numbers(0..10), &[]).success();
    eventually("they expire", || a.log_of_stream()["oldest_offset"] == 10);
    assert_eq!(a.log_of_stream()["next_offset"], 10);
}
