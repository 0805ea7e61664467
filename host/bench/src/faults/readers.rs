//! The storm's queries, and the clients that print their results into files.

use crate::federation::Federation;
use crate::process::{self, Running};
use anyhow::{Result, bail, ensure};
use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

pub const TABLE: &str = "CREATE TABLE t (n BIGINT, k BIGINT, v BIGINT, ts TIMESTAMP(3), \
     WATERMARK FOR ts AS ts - INTERVAL '1' SECOND) WITH ('timestamp-unit' = 'ms')";

/// A query's name, the folder that asks for it, whether it is detached, and its text.
pub const QUERIES: &[(&str, &str, bool, &str)] = &[
    ("filter", "c", true, "SELECT n, k FROM t WHERE v < 20"),
    (
        "totals",
        "c",
        true,
        "SELECT k / 10 AS g, COUNT(*) AS c, SUM(v) AS s FROM t WHERE v < 50 GROUP BY k / 10",
    ),
    (
        "windows",
        "user",
        true,
        "SELECT window_end, MOD(k, 50) AS g, COUNT(*) AS c, MAX(v) AS m \
         FROM TUMBLE(TABLE t, DESCRIPTOR(ts), INTERVAL '2' SECOND) GROUP BY window_start, window_end, MOD(k, 50)",
    ),
    (
        "pairs",
        "user",
        false,
        "SELECT a.n, b.n AS m FROM t a JOIN t b ON a.k = b.k AND b.ts BETWEEN a.ts AND a.ts + INTERVAL '5' SECOND \
         WHERE a.v < 100 AND b.v >= 900",
    ),
    (
        "spread",
        "b2",
        true,
        "SELECT c, COUNT(*) AS ks FROM (SELECT k, COUNT(*) AS c FROM t GROUP BY k) GROUP BY c",
    ),
    (
        "firsts",
        "d",
        false,
        "SELECT k, n FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY k ORDER BY v DESC, n) AS r FROM t \
         WHERE v > 950) WHERE r = 1",
    ),
];

/// Every thousandth is late.
pub fn row(n: u64) -> String {
    let hash = fastrand::Rng::with_seed(n).u64(..);
    let ms = 1_700_000_000_000 + n / 10 - if n % 1000 == 999 { 4000 } else { 0 };
    format!("{n},{},{},{ms}", hash % 100_000, (hash >> 24) % 1000)
}

pub struct Reader {
    pub name: &'static str,
    pub folder: &'static str,
    pub is_detached: bool,
    sql: &'static str,
    pub process: Option<Running>,
    /// Its results so far, a line each.
    results: PathBuf,
}

impl Reader {
    pub fn ask(
        nodes: &Federation,
        &(name, folder, is_detached, sql): &(&'static str, &'static str, bool, &'static str),
    ) -> Result<Self> {
        let results = nodes.path(&format!("{name}.jsonl"));
        let mut reader = Self { name, folder, is_detached, sql, process: None, results };
        // The queries with much state begin where there are several processors.
        let place = ["totals", "pairs", "spread"].contains(&name).then_some(["--on", "b"]);
        let asking = [
            &["sql", "--name", name, "--from", "start", "-e", sql],
            place.as_slice().as_flattened(),
        ]
        .concat();
        if is_detached {
            nodes.run(folder, &[&asking[..], &["--detach"]].concat())?;
            reader.attach(nodes)?;
        } else {
            reader.follow(nodes, &asking)?;
        }
        Ok(reader)
    }

    /// Goes on after the last whole line that it has, as a service would.
    pub fn attach(&mut self, nodes: &Federation) -> Result<()> {
        self.process = None;
        let mut text = fs::read(&self.results).unwrap_or_default();
        text.truncate(text.iter().rposition(|&byte| byte == b'\n').map_or(0, |end| end + 1));
        File::options().append(true).create(true).open(&self.results)?.set_len(text.len() as u64)?;
        let after = text.iter().filter(|&&byte| byte == b'\n').count().to_string();
        self.follow(nodes, &["attach", self.name, "--after", &after])
    }

    fn follow(&mut self, nodes: &Federation, arguments: &[&str]) -> Result<()> {
        let append = |path: &Path| File::options().append(true).create(true).open(path);
        let mut command = nodes.command(self.folder, arguments);
        command.args(["--format", "jsonl", "--retry-for", "10m"]).stdout(append(&self.results)?);
        command.stderr(append(&self.results.with_extension("log"))?);
        self.process = Some(Running(process::spawn(&mut command)?));
        Ok(())
    }

    /// Whether it has printed all. It is an error if it has failed.
    pub fn has_finished(&mut self) -> Result<bool> {
        let exit = self.process.as_mut().map(|it| it.0.try_wait()).transpose()?.flatten();
        if exit.is_some_and(|exit| !exit.success()) {
            let log = fs::read_to_string(self.results.with_extension("log"))?;
            bail!(
                "the client of `{}`: {}",
                self.name,
                log[log.rfind("error:").unwrap_or(0)..].trim()
            );
        }
        Ok(exit.is_some())
    }

    /// Holds its results against those of `freshet run` on the input. Gives their number.
    pub fn check(&self, freshet: &Path, input: &str) -> Result<u64> {
        let (script, input) = (format!("{TABLE}; {}", self.sql), format!("t={input}"));
        let run =
            ["run", "-e", &script, "--input", &input, "--format", "jsonl", "--emit", "changes"];
        let expected = table(&process::output(Command::new(freshet).args(run))?)?;
        let text = fs::read_to_string(&self.results)?;
        let got = table(&text)?;
        let beyond = |these: &BTreeMap<String, u64>, those: &BTreeMap<String, u64>| -> u64 {
            these
                .iter()
                .map(|(row, n)| n.saturating_sub(those.get(row).copied().unwrap_or(0)))
                .sum()
        };
        let (lost, wrong) = (beyond(&expected, &got), beyond(&got, &expected));
        ensure!(
            lost + wrong == 0,
            "`{}` lost {lost} rows, and has {wrong} repeated or wrong",
            self.name
        );
        ensure!(!got.is_empty(), "`{}` has no results to compare", self.name);
        Ok(text.lines().count() as u64)
    }
}

/// The rows that changes come to, and how often each is there.
fn table(changes: &str) -> Result<BTreeMap<String, u64>> {
    let mut rows = BTreeMap::<String, u64>::new();
    for line in changes.lines() {
        let change = line.strip_prefix("{\"_op\":\"").and_then(|rest| rest.split_once(','));
        let (sign, row) = change.unwrap_or(("+", line));
        let count = rows.entry(row.to_owned()).or_default();
        ensure!(*count > 0 || sign.starts_with('+'), "{line} retracts a row that is not there");
        *count = if sign.starts_with('+') { *count + 1 } else { *count - 1 };
    }
    rows.retain(|_, count| *count > 0);
    Ok(rows)
}
