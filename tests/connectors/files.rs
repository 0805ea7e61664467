//! Following files, and writing them.

use super::{message, options};
use crate::queries::{numbers, owner};
use crate::support::{finish, freshet};
use std::fs;
use std::io::Write;
use std::path::Path;

fn append(path: &Path, text: &str) {
    fs::File::options()
        .create(true)
        .append(true)
        .open(path)
        .unwrap()
        .write_all(text.as_bytes())
        .unwrap();
}

fn following(path: &Path) -> String {
    format!("connector=filesystem path={} source.monitor-interval=20ms", path.display())
}

fn run(script: &str) -> String {
    finish(freshet().args(["run", "--format", "jsonl", "-e", script])).success()
}

#[test]
fn a_file_is_followed_as_it_grows_and_is_rotated_even_while_the_node_is_down() {
    let (folder, mut a) = (tempfile::tempdir().unwrap(), owner(&[]));
    let (log, rotated) = (folder.path().join("log.csv"), folder.path().join("log.csv.1"));
    append(&log, &format!("n\n{}1", numbers(0..10)));
    a.read_from(&following(&log));
    a.await_results("q", 10);
    let is_told = |it: &serde_json::Value| {
        it["last_bad_message"].to_string().contains("log.csv:12: this row has no end yet")
    };
    a.await_part(|| a.source("feed"), is_told);
    append(&log, "0\n");
    a.await_results("q", 11);

    a.kill();
    append(&log, &numbers(11..20));
    fs::rename(&log, &rotated).unwrap();
    append(&log, &format!("n\n{}", numbers(20..30)));
    a.crash_and_restart();
    a.await_results("q", 30);

    // As `copytruncate` leaves it, and already longer than it was.
    fs::write(&log, format!("n\n{}", numbers(30..100))).unwrap();
    a.assert_read(0..100);
}

#[test]
fn new_files_of_a_folder_are_read_and_a_bad_line_is_named_and_set_aside() {
    let (folder, a) = (tempfile::tempdir().unwrap(), owner(&[]));
    let place = folder.path().join("in");
    a.read_from(&following(&place));
    a.await_source_error("in");
    fs::create_dir(&place).unwrap();
    append(&place.join("a.jsonl"), &format!("{}\n{{\"n\":\"one\"}}\n{}\n", message(0), message(1)));
    a.await_source_error("a.jsonl:2");
    a.sql("ALTER TABLE feed SET ('dead-letter' = 'bad')", &[]).success();
    append(&place.join("b.jsonl"), &format!("{}\n", message(2)));
    a.assert_read(0..3);
}

#[test]
fn a_file_that_goes_and_comes_back_is_not_read_again_and_a_dead_link_stops_nothing() {
    let (folder, away, a) =
        (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap(), owner(&[]));
    let file = |n: u64| folder.path().join(format!("{n}.jsonl"));
    let add = |n: u64| {
        append(&file(n), &format!("{}\n", message(n)));
        a.await_results("q", n + 1);
    };
    std::os::unix::fs::symlink("nowhere", file(9)).unwrap();
    a.read_from(&following(folder.path()));
    add(0);
    fs::rename(file(0), away.path().join("0")).unwrap();
    add(1);
    fs::rename(away.path().join("0"), file(0)).unwrap();
    add(2);
    add(3);
    a.assert_read(0..4);
}

#[test]
fn a_file_that_was_rotated_away_unseen_is_named() {
    let (folder, mut a) = (tempfile::tempdir().unwrap(), owner(&[]));
    let log = folder.path().join("log");
    append(&log, "n\n0\n");
    a.read_from(&following(&log));
    a.await_results("q", 1);
    a.kill();
    for (rotated, next) in [("log.2", "n\n7\n"), ("log.1", "n\n1\n")] {
        fs::rename(&log, folder.path().join(rotated)).unwrap();
        append(&log, next);
    }
    a.crash_and_restart();
    a.assert_read(0..2);
    assert!(a.run(&["status"]).success().contains("log.1 came while the path was not followed"));
}

#[test]
fn catching_up_on_many_files_makes_no_row_late_and_takes_few_writes() {
    let (folder, a) = (tempfile::tempdir().unwrap(), owner(&[]));
    for host in 0..1000 {
        append(
            &folder.path().join(format!("{host}.csv")),
            &format!("ts\n1\n61\n{}", if host == 500 { "121\n" } else { "" }),
        );
    }
    a.declare(
        "feed (ts TIMESTAMP(3), WATERMARK FOR ts AS ts)",
        &(following(folder.path()) + " timestamp-unit=s"),
    );
    let windows = "TUMBLE(TABLE feed, DESCRIPTOR(ts), INTERVAL '1' MINUTE)";
    a.detach("q", &format!("SELECT COUNT(*) FROM {windows} GROUP BY window_start, window_end"));
    assert_eq!(a.take_results("q", 2), ["1000", "1000"]);
    let used = finish(std::process::Command::new("du").arg("-sm").arg(a.folder())).stdout;
    assert!(used.split('\t').next().unwrap().parse::<u64>().unwrap() < 20, "{used}");
}

#[test]
fn wide_rows_are_read_once_after_a_crash() {
    let (folder, mut a) = (tempfile::tempdir().unwrap(), owner(&[]));
    let table = format!("connector=filesystem path={} format=parquet", folder.path().display());
    let counting = options(
        "connector=datagen rows-per-second=1000000 fields.n.kind=sequence fields.n.start=0 fields.n.end=16383",
    );
    let tables = format!(
        "CREATE TABLE g (n BIGINT) WITH ({counting}); CREATE TABLE f (n BIGINT, s STRING) WITH ({})",
        options(&table)
    );
    run(&format!("{tables}; INSERT INTO f SELECT n, REPEAT('x', 4000) FROM g"));
    a.declare("feed (n BIGINT, s STRING)", &table);
    a.detach("q", "SELECT n FROM feed");
    a.await_results("q", 1);
    a.crash_and_restart();
    a.assert_gave("q", 0..16_384);
}
#[test]
fn each_format_holds_each_result_once_after_a_crash() {
    for format in ["csv", "json", "parquet", "avro"] {
        let (folder, mut a) = (tempfile::tempdir().unwrap(), owner(&[]));
        let table =
            format!("connector=filesystem path={} format={format}", folder.path().display());
        a.write_to(&format!("{table} sink.rolling-policy.file-size=20kb"));
        a.publish("t", &numbers(0..20_000), &[]).success();
        a.await_written(20_000);
        a.publish("t", &numbers(20_000..40_000), &[]).success();
        a.crash_and_restart();
        a.publish("t", &numbers(40_000..40_010), &["--close"]).success();
        a.await_part(|| a.query_named("w"), |it| it["state"] == "finished");

        let names = Vec::from_iter(
            folder
                .path()
                .read_dir()
                .unwrap()
                .map(|it| it.unwrap().file_name().into_string().unwrap()),
        );
        assert!(names.len() > 1 && names.iter().all(|it| it.starts_with("part-")), "{names:?}");
        let counts = format!(
            "CREATE TABLE f (n BIGINT) WITH ({}); SELECT COUNT(*) AS a, COUNT(DISTINCT n) AS b FROM f",
            options(&table)
        );
        assert_eq!(run(&counts), "{\"a\":40010,\"b\":40010}\n", "{format}");
    }
}

#[test]
fn every_type_comes_back_as_it_was_written() {
    let columns = "b BOOLEAN, t TINYINT, i BIGINT, r FLOAT, f DOUBLE, d DECIMAL(30, 2), s STRING, y BYTES, `day` DATE, clock TIME(3),
        moment TIMESTAMP(6), z TIMESTAMP_LTZ(3), l ARRAY<INT>, m MAP<STRING, INT>, w ROW<a INT, b STRING>";
    let row = "TRUE, CAST(-7 AS TINYINT), 9223372036854775807, CAST(0.1 AS FLOAT), CAST('NaN' AS DOUBLE), -1234567890123456789012345678.91,
        'a,\"é\"\nb', X'00ff', DATE '1969-12-31', TIME '23:59:59.999', TIMESTAMP '2024-06-01 09:15:00.000001', TO_TIMESTAMP_LTZ(1500, 3),
        ARRAY[1, NULL], MAP['k', 1], ROW(1, 'x')";
    let read_back = |format: &str| {
        let folder = tempfile::tempdir().unwrap();
        let table = options(&format!(
            "connector=filesystem path={} format={format}",
            folder.path().display()
        ));
        let table = format!("CREATE TABLE f ({columns}) WITH ({table})");
        run(&format!("{table}; INSERT INTO f SELECT {row}; INSERT INTO f (b) VALUES (FALSE)"));
        run(&format!("{table}; SELECT * FROM f ORDER BY b DESC"))
    };
    let json = read_back("json");
    let first = r#"{"b":true,"t":-7,"i":9223372036854775807,"r":0.1,"f":"NaN","d":-1234567890123456789012345678.91,"s":"a,\"é\"\nb","#;
    assert!(json.starts_with(first) && json.ends_with("\"m\":null,\"w\":null}\n"), "{json}");
    for format in ["parquet", "avro"] {
        assert_eq!(read_back(format), json, "{format}");
    }
}

#[test]
fn an_updating_result_is_refused_unless_the_file_takes_changes() {
    let (folder, a) = (tempfile::tempdir().unwrap(), owner(&[]));
    a.declare(
        "sink (total BIGINT)",
        &format!("connector=filesystem path={} format=csv", folder.path().display()),
    );
    let totals = "INSERT INTO sink SELECT SUM(n) FROM t GROUP BY n % 2";
    a.sql(totals, &[]).fails("'sink.emit' = 'changes'");
    a.sql("ALTER TABLE sink SET ('sink.emit' = 'changes')", &[]).success();
    a.detach("w", totals);
    for written in [1, 3] {
        a.publish("t", "2\n", &[]).success();
        a.await_written(written);
    }
    a.sql("ALTER TABLE sink SET ('csv.header' = 'true')", &[]).fails("freshet cancel w");
    a.sql("DROP TABLE sink", &[]).fails("freshet cancel w");
    let file = folder.path().read_dir().unwrap().next().unwrap().unwrap().path();
    assert_eq!(fs::read_to_string(file).unwrap(), "+I,2\n-U,2\n+U,4\n");
}
