//! `backup` and `restore`.

use crate::nodes::{Member, eventually};
use crate::queries::{ALL, numbers, with};
use crate::support::{finish, freshet};

#[test]
fn a_backup_under_load_comes_back_whole_and_peers_see_the_break() {
    let b = Member::founder("b", &with(&[]));
    let mut a = b.enrol("a", &with(&[]));
    a.sql(crate::queries::NUMBERS, &[]).success();
    b.detach_on("b", "before", ALL);
    let mut publisher = a.spawn(&["publish", "t", "--rate", "4000"]);
    publisher.write(&numbers(0..8000));
    b.await_read("before", 1000);
    let scratch = tempfile::tempdir().unwrap();
    let copy = scratch.path().join("copy").to_str().unwrap().to_owned();
    a.run(&["backup", &copy]).says("in 1 stream(s)").success();
    a.run(&["backup", &copy]).fails("not empty");
    for command in [&["node"][..], &["init", "--name", "x"]] {
        finish(freshet().args(command).args(["--dir", &copy])).fails("freshet restore");
    }
    publisher.end().success();
    a.publish("t", "8000\n", &[]).success();
    b.await_read("before", 8001);
    a.kill();

    let mut restored = Member::outsider("a");
    a.run(&["restore", &copy]).fails("not empty");
    restored.run(&["restore", b.folder().to_str().unwrap()]).fails("not a whole backup");
    restored.run(&["restore", &copy]).success();
    restored.start(&with(&[]));
    b.changes_of("before").end().fails("restored from a backup");
    let rows = restored.log_of_stream()["next_offset"].as_u64().unwrap();
    assert!((1000..=8000).contains(&rows), "{rows}");

    restored.publish("t", &numbers(rows..rows + 5), &["--close"]).success();
    let stored = b.sql(ALL, &["--from", "start", "--on", "b"]).success();
    assert!(stored == format!("n\n{}", numbers(0..rows + 5)), "{stored}");

    // The folder that was given up has the entity's key too, and must not come back to life.
    a.start(&with(&[]));
    eventually("it is told", || a.run(&["status"]).stdout.contains("replaced"));
    assert_eq!(b.sql(ALL, &["--from", "start", "--on", "b"]).success(), stored);
}
