//! Queries that go on from a checkpoint, where the log no longer reaches their start.

use super::{CENSUS, NO_REPLAY, owner};
use crate::nodes::{Member, eventually};
use crate::queries::{ALL, numbers, with};
use crate::support::repository;
use serde_json::json;

/// Has `q` lose the processor that holds its state, twice. Gives where its checkpoints were kept.
fn outlive_processors(options: &[&str]) -> serde_json::Value {
    let a = owner(&[NO_REPLAY, options].concat());
    let mut processors = ["a2", "a3"].map(|name| a.employ(name, &with(&[])));
    a.detach_on("a", "q", CENSUS);
    let mut kept_on = json!(null);
    for (round, processor) in (0..).zip(&mut processors) {
        let moved = || a.run(&["move", "q", "--to", processor.name]).code == Some(0);
        eventually("it has moved", moved);
        a.feed(&a, round * 16_000..(round + 1) * 16_000);
        assert!(a.log_of_stream()["oldest_offset"].as_u64() > Some(0));
        kept_on = a.query_named("q")["checkpoint"]["kept_on"].clone();
        processor.kill();
    }
    a.publish("t", &numbers(32_000..32_010), &["--close"]).success();
    a.assert_census(32_010);
    kept_on
}

#[test]
fn fragments_resume_on_the_processors_that_are_left() {
    outlive_processors(&[]);
}

#[test]
fn an_object_store_holds_them_in_place_of_the_processors() {
    let bucket = tempfile::tempdir().unwrap();
    let url = format!("file://{}", bucket.path().display());
    assert_eq!(outlive_processors(&[&format!("checkpoint.store={url}")]), json!([url]));

    let refused = Member::founder("b", &with(&[])).run(&[
        "node",
        "--set",
        "checkpoint.store=s3://me:hunter2@bucket",
    ]);
    refused.assert_fails(2, &["AWS_ACCESS_KEY_ID"]);
    assert!(!refused.stderr.contains("hunter2"));
}

#[test]
fn a_node_that_was_killed_resumes_its_queries_and_then_frees_their_checkpoints() {
    let mut a = owner(NO_REPLAY);
    a.detach_on("a", "q", CENSUS);
    for round in 0..2 {
        a.feed(&a, round * 16_000..(round + 1) * 16_000);
        a.kill();
        a.start(&with(NO_REPLAY));
    }
    a.publish("t", &numbers(32_000..32_010), &["--close"]).success();
    a.assert_census(32_010);
    let shelves = || a.folder().join("checkpoints").read_dir().unwrap().count();
    eventually("only the components are left", || shelves() == 1);
}

#[test]
fn a_query_resumes_on_its_own_operators_after_an_upgrade() {
    let mut wasm = std::fs::read(repository().join("operators/prebuilt/operators.wasm")).unwrap();
    wasm.extend(b"\x00\x05\x04ours");
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, wasm).unwrap();
    let earlier = format!("operators.component={}", file.path().display());
    let mut a = owner(&[NO_REPLAY, &[&earlier]].concat());
    a.detach_on("a", "q", CENSUS);
    a.feed(&a, 0..16_000);
    a.shut_down();
    drop(file);
    a.start(&with(NO_REPLAY));
    a.publish("t", &numbers(16_000..16_010), &["--close"]).success();
    a.assert_census(16_010);
}
#[test]
fn a_checkpoint_holds_only_what_has_changed() {
    let mut a = owner(&["checkpoint.interval=100ms", "results.retention=64MiB"]);
    a.detach_on("a", "q", CENSUS);
    a.publish("t", &numbers(0..200_000), &[]).success();
    // The first rounds copy all, and are followed by a rest.
    let mut rows = 200_000;
    eventually("a checkpoint is a sliver of the state", || {
        rows += 100;
        a.feed(&a, rows - 100..rows);
        a.query_named("q")["checkpoint"]["bytes"].as_u64().unwrap() < 50_000
    });
    a.kill();
    a.start(&with(&[]));
    a.publish("t", "", &["--close"]).success();
    a.assert_census(rows);
}

#[test]
fn a_damaged_checkpoint_gives_way_to_a_replay() {
    let mut a = owner(&["checkpoint.interval=100ms"]);
    a.detach_on("a", "q", CENSUS);
    a.feed(&a, 0..4000);
    a.kill();
    let paths =
        |folder: std::path::PathBuf| folder.read_dir().unwrap().map(|it| it.unwrap().path());
    let files = paths(a.folder().join("checkpoints")).flat_map(paths);
    let bins = Vec::from_iter(files.filter(|it| it.extension() == Some("bins".as_ref())));
    assert!(!bins.is_empty());
    for path in bins {
        let mut bytes = std::fs::read(&path).unwrap();
        *bytes.last_mut().unwrap() ^= 1;
        std::fs::write(path, bytes).unwrap();
    }
    a.start(&with(&[]));
    a.publish("t", &numbers(4000..4010), &["--close"]).success();
    a.assert_census(4010);
}

#[test]
fn a_query_over_its_memory_budget_fails_alone() {
    let a = owner(&["query.memory-mb=1"]);
    a.detach_on("a", "q", CENSUS);
    a.detach_on("a", "all", ALL);
    a.publish("t", &numbers(0..100_000), &[]).success();
    a.changes_of("q").end().fails("above its budget of 1 MB").says("query.memory-mb");
    a.publish("t", "", &["--close"]).success();
    a.assert_gave("all", 0..100_000);
}

#[test]
fn processors_are_restarted_one_at_a_time_under_load() {
    let a = owner(&[]);
    let mut b = a.enrol("b", &with(&[]));
    let mut processors = ["b2", "b3"].map(|name| b.employ(name, &with(&[])));
    a.detach_on("b", "q", CENSUS);
    let mut publisher = a.spawn(&["publish", "t", "--rate", "2000"]);
    publisher.write(&numbers(0..10_000));
    for processor in &mut processors {
        b.run(&["move", "q", "--to", processor.name]).success();
        processor.shut_down();
        processor.start(&with(&[]));
    }
    let moves = a.status()["moves"].to_string();
    assert!(!moves.contains("recovery"), "work was lost, not handed over: {moves}");
    b.shut_down();
    b.start(&with(&[]));
    publisher.end().success();
    a.publish("t", "", &["--close"]).success();
    a.assert_census(10_000);
}
