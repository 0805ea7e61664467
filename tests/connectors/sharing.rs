//! `INSERT INTO` a stream, by which one entity's results are another's feed.

use crate::nodes::TCP;
use crate::queries::{numbers, owner, with};

#[test]
fn results_become_a_feed_with_each_row_once_through_a_crash_and_a_move() {
    let a = owner(&["net.timeout=2s"]);
    let (mut b, c) = (a.enrol("b", &with(&[])), a.enrol("c", &with(&[])));
    b.sql("CREATE TABLE halves (n BIGINT)", &[]).success();
    b.detach_on("a", "w", "INSERT INTO halves SELECT n / 2 FROM t WHERE n % 2 = 0");
    c.detach_on("c", "q", "SELECT n FROM halves");
    a.publish("t", &numbers(0..40_000), &[]).success();
    b.crash_and_restart();
    a.publish("t", &numbers(40_000..60_000), &[]).success();
    b.await_written(30_000);
    b.send_to("c", "w");
    a.publish("t", &numbers(60_000..80_000), &["--close"]).success();
    b.await_written(40_000);
    b.publish("halves", "", &["--close"]).success();
    c.assert_gave("q", 0..40_000);
}

#[test]
fn an_insert_ends_when_its_rows_are_stored_and_fills_the_columns_that_it_names() {
    let a = owner(&[]);
    a.sql("CREATE TABLE u (n BIGINT, note STRING); INSERT INTO u (note) VALUES ('x'); INSERT INTO u VALUES (1, 'y')", &[]).success();
    a.publish("u", "", &["--close"]).success();
    assert_eq!(a.sql("SELECT * FROM u", &["--from", "start"]).success(), "n,note\n,x\n1,y\n");
    a.sql("INSERT INTO u VALUES (2, 'z')", &[]).fails("closed");
}

#[test]
fn an_insert_that_cannot_work_is_refused_before_it_runs() {
    let a = owner(&[]);
    let b = a.enrol("b", TCP);
    a.sql("CREATE TABLE u (n BIGINT)", &[]).success();
    b.sql("INSERT INTO u SELECT n FROM t", &[]).fails("`a`");
    a.sql("INSERT INTO t SELECT n FROM t", &[]).fails("feed itself");
    a.sql("INSERT INTO u SELECT COUNT(*) FROM t", &[]).fails("only appends");
    a.sql("INSERT INTO u SELECT n, n FROM t", &[]).fails("column");
    a.sql("INSERT INTO u VALUES ('one')", &[]).fails("CAST");
    assert_eq!(a.status()["queries"], serde_json::json!([]));
}
