//! Health, metrics and logs.

use crate::nodes::{Member, TCP, eventually};
use crate::queries::with;
use crate::support::repository;
use serde_json::Value;

/// The value of the one series that begins so.
fn metric(member: &Member, series: &str) -> Option<f64> {
    let (_, all) = member.request("GET /metrics", &[], "");
    all.lines()
        .find(|it| it.starts_with(&format!("freshet_{series}")))?
        .rsplit(' ')
        .next()?
        .parse()
        .ok()
}

#[test]
fn metrics_follow_rows_lateness_watermarks_links_and_moves() {
    let a = Member::founder("a", &with(&[]));
    let b = a.enrol("b", &with(&[]));
    a.sql("CREATE TABLE `t\"` (ts TIMESTAMP(3), WATERMARK FOR ts AS ts) WITH ('timestamp-unit' = 's')", &[]).success();
    let windows = "TUMBLE(TABLE `t\"`, DESCRIPTOR(ts), INTERVAL '1' MINUTE)";
    b.detach_on(
        "b",
        "q",
        &format!("SELECT COUNT(*) FROM {windows} GROUP BY window_start, window_end"),
    );
    a.publish("t\"", "1\n120\n2\n", &[]).success();
    for (member, series, value) in [
        (&a, r#"stream_rows_total{stream="t\"",owner="a"}"#, 3.0),
        (&a, "stream_watermark_seconds", 120.0),
        (&a, r#"member_up{member="b"}"#, 1.0),
        (&b, "stream_received_rows_total", 3.0),
        (&b, r#"query_results_total{query="q""#, 1.0),
        (&b, "query_late_rows_total", 1.0),
        (&b, "query_watermark_seconds", 120.0),
        (&b, "query_lag_rows", 0.0),
    ] {
        eventually(series, || metric(member, series) == Some(value));
    }
    assert!(metric(&a, r#"link_sent_bytes_total{stream="t\"",owner="a",to="b"}"#) > Some(0.0));
    let mut minutes = 3..;
    eventually("it has a PR", || {
        a.publish("t\"", &format!("{}\n", 60 * minutes.next().unwrap()), &[]).success();
        metric(&b, "query_performance_ratio").is_some()
    });
    b.send_to("a", "q");
    assert_eq!(metric(&b, r#"moves_total{between="entities"}"#), Some(1.0));

    let manual = std::fs::read_to_string(repository().join("docs/monitoring.md")).unwrap();
    let all = a.request("GET /metrics", &[], "").1 + &b.request("GET /metrics", &[], "").1;
    for name in all.lines().filter_map(|it| it.strip_prefix("# TYPE freshet_")?.split(' ').next()) {
        assert!(manual.contains(name), "the manual lacks {name}");
    }
}

#[test]
fn a_processor_is_unhealthy_while_it_has_no_head() {
    let mut a = Member::founder("a", TCP);
    let a2 = a.employ("a2", TCP);
    let health = |member: &Member| member.request("GET /healthz", &[("Authorization", "none")], "");
    assert_eq!(health(&a), (200, "ok\n".to_owned()));
    eventually("it is well", || health(&a2).0 == 200);
    a.kill();
    eventually("it says so", || health(&a2).0 == 503);
}

#[test]
fn every_line_of_the_log_can_be_json() {
    let mut a = Member::founder("a", &[TCP, &["--log", "json"]].concat());
    a.sql(
        "CREATE TABLE f (n INT) WITH ('connector' = 'filesystem', 'path' = '/nonexistent/\"f')",
        &[],
    )
    .success();
    a.detach("q", "SELECT n FROM f");
    a.signal(libc::SIGTERM);
    let log = a.node.take().unwrap().end().stderr;
    let lines = Vec::from_iter(log.lines().map(|it| serde_json::from_str::<Value>(it).expect(it)));
    assert!(
        lines.iter().any(|it| it["level"] == "WARN" && it.to_string().contains("nonexistent")),
        "{log}"
    );
}
