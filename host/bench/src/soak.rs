//! `freshet bench soak`: queries come and go on a steady stream, while each node's memory, open
//! files and disk are sampled. It reads `/proc`, and so needs Linux.

use crate::federation::Federation;
use crate::markdown::Table;
use crate::process::{self, Running};
use crate::statistics::median;
use anyhow::{Context, Result, ensure};
use serde::Serialize;
use std::collections::VecDeque;
use std::io::Write;
use std::path::Path;
use std::process::Stdio;
use std::time::{Duration, Instant};
use std::{fmt, fs};

const NODES: [&str; 3] = ["a", "b", "b2"];
/// What a node keeps on purpose is bounded low, so that it is full early in the run.
const SETTINGS: &[&str] =
    &["checkpoint.interval=1s", "log.retention=8MiB", "results.memory=8MiB", "queries.max=64"];
const TABLE: &str = "CREATE TABLE t (k BIGINT, v BIGINT, ts TIMESTAMP(3), WATERMARK FOR ts AS ts) WITH ('timestamp-unit' = 'ms')";
const QUERIES: [&str; 5] = [
    "SELECT k, v FROM t WHERE v < 100",
    "SELECT k, SUM(v) FROM t GROUP BY k",
    "SELECT window_end, COUNT(*) FROM TUMBLE(TABLE t, DESCRIPTOR(ts), INTERVAL '1' SECOND) GROUP BY window_start, window_end",
    "SELECT a.k FROM t a JOIN t b ON a.k = b.k AND b.ts BETWEEN a.ts AND a.ts + INTERVAL '1' SECOND WHERE a.v < 10",
    "SELECT 1 / (v - v) FROM t",
];
/// A query begins, and the oldest of so many ends, this often, with so many rows in between.
const STEP: Duration = Duration::from_millis(500);
const AT_ONCE: usize = 8;
const ROWS_A_STEP: u64 = 2000;
const PERIODS: usize = 6;

#[derive(clap::Args, Debug)]
pub struct Args {
    /// How long to run
    #[arg(long, default_value_t = 1800, value_name = "S")]
    #[arg(value_parser = clap::value_parser!(u32).range(6..))]
    seconds: u32,
}

#[derive(Serialize)]
pub struct Figures {
    seconds: u32,
    queries: u64,
    /// For each node and each sixth of the run, the medians: MB of memory, open files, MB of disk.
    nodes: Vec<(&'static str, Vec<[f64; 3]>)>,
}

enum Asked {
    Attached(Running),
    Detached(&'static str, String),
}

pub fn measure(&Args { seconds }: &Args, freshet: &Path) -> Result<Figures> {
    let mut nodes = Federation::new(freshet)?;
    ["a", "b"].iter().try_for_each(|name| nodes.add_entity(name, SETTINGS))?;
    nodes.add_processor("b", "b2", &[])?;

    nodes.run("a", &["sql", "-e", TABLE])?;
    let mut publisher =
        Running(process::spawn(nodes.command("a", &["publish", "t"]).stdin(Stdio::piped()))?);
    let (began, mut running, mut queries) = (Instant::now(), VecDeque::new(), 0);
    let mut samples = NODES.map(|_| vec![Vec::new(); PERIODS]);
    while let period @ ..PERIODS = began.elapsed().as_secs() as usize * PERIODS / seconds as usize {
        let numbers = queries * ROWS_A_STEP..(queries + 1) * ROWS_A_STEP;
        let rows = String::from_iter(
            numbers.map(|n| format!("{},{},{}\n", n * 7919 % 5000, n % 997, n / 4)),
        );
        publisher.0.stdin.as_mut().context("no pipe")?.write_all(rows.as_bytes())?;
        running.push_back(ask(&nodes, queries as usize)?);
        match running.pop_front_if(|_| queries as usize >= AT_ONCE) {
            Some(Asked::Detached(node, name)) => drop(nodes.run(node, &["cancel", &name])?),
            Some(Asked::Attached(client)) => interrupt(client)?,
            None => {}
        }
        for (node, samples) in NODES.iter().zip(&mut samples) {
            samples[period].push(sample(&nodes, node)?);
        }
        queries += 1;
        std::thread::sleep((STEP * queries as u32).saturating_sub(began.elapsed()));
    }
    ensure!(samples[0].iter().all(|period| !period.is_empty()), "the run was too short to sample");
    let medians = |period: &Vec<[f64; 3]>| {
        [0, 1, 2].map(|at| median(Vec::from_iter(period.iter().map(|it| it[at]))))
    };
    let nodes = NODES
        .into_iter()
        .zip(&samples)
        .map(|(name, all)| (name, all.iter().map(medians).collect()));
    Ok(Figures { seconds, queries, nodes: nodes.collect() })
}

fn interrupt(mut client: Running) -> Result<()> {
    if client.0.try_wait()?.is_none() {
        client.signal(libc::SIGINT);
        client.0.wait()?;
    }
    Ok(())
}
/// The counts of nodes, queries and ways have no common factor, so every combination comes up.
fn ask(nodes: &Federation, number: usize) -> Result<Asked> {
    let (node, name) = (NODES[number % NODES.len()], format!("q{number}"));
    let arguments =
        ["sql", "--name", &name, "--format", "none", "-e", QUERIES[number % QUERIES.len()]];
    let mut command = nodes.command(node, &arguments);
    command.args(["--on", if number % 7 < 2 { "a" } else { "b" }]);
    Ok(match number % 2 {
        0 => Asked::Attached(Running(process::spawn(command.stderr(Stdio::null()))?)),
        _ => Asked::Detached(node, process::output(command.arg("--detach"))?),
    })
}

fn sample(nodes: &Federation, node: &str) -> Result<[f64; 3]> {
    let process = Path::new("/proc").join(nodes.pid(node)?.to_string());
    let status = fs::read_to_string(process.join("status")).context("/proc")?;
    let resident =
        status.lines().find_map(|line| line.strip_prefix("VmRSS:")?.trim().strip_suffix(" kB"));
    let kilobytes: f64 = resident.with_context(|| format!("node `{node}` has ended"))?.parse()?;
    let files = process.join("fd").read_dir()?.count();
    Ok([kilobytes * 1024.0 / 1e6, files as f64, size(&nodes.path(node)) as f64 / 1e6])
}

/// What vanishes meanwhile counts as nothing.
fn size(path: &Path) -> u64 {
    match path.read_dir() {
        Ok(entries) => entries.flatten().map(|entry| size(&entry.path())).sum(),
        Err(_) => path.metadata().map_or(0, |file| file.len()),
    }
}

impl fmt::Display for Figures {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(
            f,
            "{} queries came and went in {} s. Medians, for each sixth of that:\n",
            self.queries, self.seconds
        )?;
        let mut table = Table::new(
            ["Node".to_owned()].into_iter().chain((1..=PERIODS).map(|it| it.to_string())),
        );
        for (at, what) in ["memory, MB", "open files", "disk, MB"].iter().enumerate() {
            for (name, periods) in &self.nodes {
                let cells = periods.iter().map(|period| format!("{:.0}", period[at]));
                table.push([format!("{name}: {what}")].into_iter().chain(cells));
            }
        }
        write!(f, "{table}")
    }
}
