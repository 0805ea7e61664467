//! "Why is my query silent?"

use crate::nodes::Member;
use crate::queries::with;
use crate::support::PATIENCE;
use serde_json::{Value, json};
use std::time::{Duration, Instant};

const WINDOWS: &str = "SELECT COUNT(*) FROM TUMBLE(TABLE t, DESCRIPTOR(ts), INTERVAL '1' MINUTE) GROUP BY window_start, window_end";

impl Member {
    /// Also checks that `explain` gives the cause in these words.
    #[track_caller]
    pub fn await_verdict(&self, query: &str, verdict: &str, words: &str) -> Value {
        let deadline = Instant::now() + PATIENCE;
        loop {
            let found = self.call(&format!("GET /v1/queries/{query}/diagnosis"), "");
            if found["verdict"] == verdict
                && self.run(&["explain", query]).success().contains(words)
            {
                return found;
            }
            assert!(Instant::now() < deadline, "{found}");
            std::thread::sleep(Duration::from_millis(50));
        }
    }
}

/// Entity `a`, with stream `t` of these columns, and entity `b`.
fn pair(columns: &str) -> (Member, Member) {
    let a = Member::founder("a", &with(&[]));
    a.sql(&format!("CREATE TABLE t ({columns}) WITH ('timestamp-unit' = 's')"), &[]).success();
    let b = a.enrol("b", &with(&[]));
    (a, b)
}

#[test]
fn it_follows_a_row_from_the_stream_through_the_filters() {
    let (mut a, b) = pair("n INT");
    b.detach_on("b", "q", "SELECT n FROM t WHERE n > 10");
    b.await_verdict("q", "no_rows", "--from start");
    a.publish("t", "1\n2\n", &[]).success();
    let input = &b.await_verdict("q", "no_match", "None of the 2 rows of `t`")["inputs"][0];
    assert_eq!([&input["owner"], &input["rows_matched"]], [&json!("a"), &json!(0)]);
    a.publish("t", "11\n", &[]).success();
    b.await_verdict("q", "quiet", "no row has come lately");
    a.kill();
    let is_blamed = || {
        b.run(&["explain", "q"]).success().contains("`t`")
            && b.call("GET /v1/queries/q/diagnosis", "")["verdict"] != "quiet"
    };
    crate::nodes::eventually("it blames the owner", is_blamed);
    b.run(&["explain", "p"]).fails("`p`");
}

#[test]
fn it_tells_a_watermark_that_stands_still_from_rows_that_are_late() {
    let (a, b) = pair("ts TIMESTAMP(3), WATERMARK FOR ts AS ts");
    b.detach_on("a", "q", WINDOWS);
    a.publish("t", "600\n601\n", &[]).success();
    b.await_verdict("q", "watermark", "stands at 1970-01-01 00:10:01");
    a.publish("t", "1\n2\n3\n", &[]).success();
    assert_eq!(b.await_verdict("q", "late", "longer delay")["inputs"][0]["rows_late"], 3);
}

#[test]
fn it_names_a_stream_with_no_watermark_and_a_query_that_has_failed() {
    let (a, b) = pair("ts TIMESTAMP(3), s STRING");
    b.detach("q", WINDOWS);
    b.detach("bad", "SELECT CAST(s AS INT) FROM t");
    a.publish("t", "1,seven\n", &[]).success();
    b.await_verdict("q", "no_watermark", "WATERMARK FOR");
    b.await_verdict("bad", "failed", "seven");
}
