//! The data generator, and what every `WITH` clause is checked for.

use super::options;
use crate::queries::owner;
use crate::support::{Finished, finish, freshet};

fn run(columns: &str, words: &str, query: &str) -> Finished {
    let script = format!("CREATE TABLE g ({columns}) WITH ({}); {query}", options(words));
    finish(freshet().args(["run", "--format", "csv", "-e", &script]))
}

#[test]
fn a_sequence_goes_on_where_it_was_after_a_crash() {
    let mut a = owner(&[]);
    a.read_from("connector=datagen rows-per-second=2000 fields.n.kind=sequence fields.n.start=0 fields.n.end=3999");
    a.await_results("q", 1);
    a.crash_and_restart();
    a.assert_gave("q", 0..4000);
    a.await_source("finished");
}

#[test]
fn a_source_waits_for_a_slow_sink_rather_than_outrun_its_log() {
    let (folder, a) =
        (tempfile::tempdir().unwrap(), owner(&["log.retention=16MiB", "results.retention=1MiB"]));
    let blocked = folder.path().join("out");
    std::fs::write(&blocked, "a file in the folder's place").unwrap();
    a.declare(
        "feed (s STRING)",
        "connector=datagen number-of-rows=600000 rows-per-second=10000000",
    );
    a.declare(
        "sink (s STRING)",
        &format!("connector=filesystem format=raw path={}", blocked.display()),
    );
    a.detach("w", "INSERT INTO sink SELECT s FROM feed");
    a.await_source_error("it waits for query `w`");
    a.await_verdict("w", "sink", "cannot be written");
    std::fs::remove_file(&blocked).unwrap();
    a.await_written(600_000);
}
#[test]
fn a_source_rests_when_no_query_reads_it_and_goes_on_where_it_was() {
    let mut a = owner(&["connectors.linger=100ms"]);
    let file = tempfile::NamedTempFile::with_suffix(".csv").unwrap();
    std::fs::write(&file, "n\n0\n").unwrap();
    a.read_from(&format!(
        "connector=filesystem path={} source.monitor-interval=20ms",
        file.path().display()
    ));
    a.assert_read(0..1);
    a.await_source("idle");
    std::fs::write(&file, "n\n0\n1\n").unwrap();
    a.crash_and_restart();
    assert_eq!(a.source("feed")["state"], "idle");
    a.detach("next", "SELECT n FROM feed");
    assert_eq!(a.take_results("next", 1), ["1"]);
}
#[test]
fn values_keep_to_their_options_and_a_seed_repeats_them() {
    let columns = "n INT, s STRING, kind STRING";
    let words = "connector=datagen number-of-rows=2000 rows-per-second=100000 seed=7 fields.n.min=-2 fields.n.max=2 fields.s.length=3 fields.kind.values=a,b";
    let summary = "SELECT MIN(n) AS a, MAX(n) AS b, MAX(CHAR_LENGTH(s)) AS c, COUNT(DISTINCT kind) AS d, COUNT(*) AS e FROM g";
    assert_eq!(run(columns, words, summary).success(), "a,b,c,d,e\n-2,2,3,2,2000\n");
    let all = |words: &str| run(columns, words, "SELECT * FROM g").success();
    assert!(all(words) == all(words) && all(words) != all(&words.replace("seed=7", "seed=8")));
}

#[test]
fn a_limit_ends_a_run_on_a_table_that_never_does() {
    let twice = "SELECT 1 AS n FROM g LIMIT 2; SELECT 2 AS n FROM g LIMIT 1";
    assert_eq!(
        run("n INT", "connector=datagen", twice).success().replace("\n\n", "\n"),
        "n\n1\n1\nn\n2\n"
    );
}
#[test]
fn a_mistake_in_the_options_is_named_with_its_fix() {
    for (words, problem, fix) in [
        ("connector=kafak", "`kafak`", "did you mean `kafka`"),
        ("connector=kafka topic=t", "properties.bootstrap.servers", "fix: add"),
        ("connector=mqtt url=mqtt://127.0.0.1:1 topic=t qso=1", "`qso`", "`qos`"),
        ("connector=nats url=http://127.0.0.1:1 subject=s", "http://127.0.0.1:1", "nats://"),
        ("connector=datagen rows-per-second=fast", "fast", "whole number"),
        ("connector=datagen fields.m.max=3", "fields.m.max", "fields.n.max"),
        ("connector=datagen fields.n.min=5 fields.n.max=1", "fields.n", "fix:"),
        ("connector=blackhole", "is a sink", "INSERT INTO g"),
    ] {
        run("n INT", words, "SELECT n FROM g").assert_fails(1, &[problem, fix]);
    }
}
