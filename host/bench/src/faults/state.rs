//! One aggregate with much state, on two entities that differ only in that one takes checkpoints.
//!
//! Both are frozen while rows are published, and then work off the backlog in turn. A row with a
//! negative key is the only kind that gives a result, which tells when a query has come to it.

use crate::federation::{Federation, PATIENCE, wait_for};
use crate::markdown::{Table, megabytes};
use crate::process::{self, Running};
use crate::statistics::median;
use anyhow::{Context, Result, ensure};
use serde::Serialize;
use serde_json::Value;
use std::fmt;
use std::io::{BufRead, BufReader, BufWriter, Write};
use std::path::Path;
use std::process::Stdio;
use std::sync::mpsc::{self, Receiver};
use std::time::Instant;

const SQL: &str = "SELECT k FROM t GROUP BY k HAVING SUM(k) < 0 AND COUNT(*) > 0";
/// Each entity, its other processor, and its `checkpoint.interval`.
const ARMS: [(&str, &str, &str); 2] = [("with", "with2", "1s"), ("without", "without2", "off")];

#[derive(Serialize)]
pub struct Figures {
    state_bytes: u64,
    /// With checkpoints, and without.
    rows_a_second: [f64; 2],
    recovery_seconds: [f64; 2],
    /// Of throughput, in each round.
    costs: Vec<f64>,
    checkpoints_a_second: f64,
    changed_keys_a_second: f64,
    rows_in_the_log: u64,
}

struct Rig {
    /// Each arm's client, and the lines that it prints.
    clients: Vec<(Running, Receiver<String>)>,
    nodes: Federation,
    signals: i64,
}

pub fn measure(freshet: &Path, is_smoke: bool) -> Result<Figures> {
    let (keys, rows, rounds) =
        if is_smoke { (20_000, 200_000, 1) } else { (1_200_000, 50_000_000, 5) };
    let mut rig = Rig::start(freshet)?;
    rig.publish(0..keys)?;
    (0..2).try_for_each(|arm| rig.await_signal(arm))?;
    wait_for("a checkpoint", || Ok(rig.query(0)?["checkpoint"]["round"].as_u64() > Some(0)))?;

    // A hundredth of the keys gets all rows, and after a second's worth of rows the next does.
    let (hundredth, mut rows_a_second, mut turns) = (keys / 100, rows / 5, 0);
    let (mut seconds, mut checkpoints) = ([Vec::new(), Vec::new()], 0);
    for round in 0..rounds {
        let taken =
            |rig: &Rig| anyhow::Ok(rig.query(0)?["checkpoint"]["round"].as_u64().unwrap_or(0));
        let before = taken(&rig)?;
        (0..2).try_for_each(|arm| rig.signal(arm, libc::SIGSTOP))?;
        let key = |n: u64| {
            (turns + n / rows_a_second) % 100 * hundredth
                + n.wrapping_mul(2_654_435_761) % hundredth
        };
        rig.publish((0..rows).map(key))?;
        turns += rows.div_ceil(rows_a_second);
        for arm in [round % 2, 1 - round % 2] {
            let began = Instant::now();
            rig.signal(arm, libc::SIGCONT)?;
            rig.await_signal(arm)?;
            seconds[arm].push(began.elapsed().as_secs_f64());
            rig.signal(arm, libc::SIGSTOP)?;
        }
        (0..2).try_for_each(|arm| rig.signal(arm, libc::SIGCONT))?;
        checkpoints += taken(&rig)?.saturating_sub(before);
        rows_a_second = (rows as f64 / seconds[0][round]) as u64 + 1;
    }
    let fragments = rig.query(0)?["fragments"].as_array().cloned().unwrap_or_default();
    let state_bytes = fragments.iter().filter_map(|it| it["state_bytes"].as_u64()).sum();
    let busy: f64 = seconds[0].iter().sum();
    Ok(Figures {
        state_bytes,
        costs: seconds[0]
            .iter()
            .zip(&seconds[1])
            .map(|(with, without)| 1.0 - without / with)
            .collect(),
        rows_a_second: seconds.map(|all| rows as f64 / median(all)),
        recovery_seconds: [rig.recover(0)?, rig.recover(1)?],
        checkpoints_a_second: checkpoints as f64 / busy,
        changed_keys_a_second: turns as f64 / 100.0 / busy,
        rows_in_the_log: keys + rows * rounds as u64,
    })
}

impl Rig {
    fn start(freshet: &Path) -> Result<Self> {
        let (mut nodes, mut clients) = (Federation::new(freshet)?, Vec::new());
        let common =
            ["net.timeout=10m", "log.retention=8GiB", "share.relay=false", "placement.policy=bna"];
        nodes.add_entity("owner", &common)?;
        nodes.run("owner", &["sql", "-e", "CREATE TABLE t (k BIGINT)"])?;
        for (entity, processor, interval) in ARMS {
            let (interval, only) =
                (format!("checkpoint.interval={interval}"), format!("queries.run-on={entity}"));
            nodes.add_entity(entity, &[&common[..], &[&interval, &only]].concat())?;
            nodes.add_processor(entity, processor, &common)?;
            nodes.run(entity, &["sql", "--name", "q", "--on", entity, "--detach", "-e", SQL])?;
            nodes.run(entity, &["move", "q", "--to", processor])?;
            let mut attach = nodes.command(entity, &["attach", "q", "--format", "jsonl"]);
            let mut client =
                Running(process::spawn(attach.stdout(Stdio::piped()).stderr(Stdio::null()))?);
            let (output, (sender, lines)) =
                (client.0.stdout.take().context("no pipe")?, mpsc::channel());
            let mut printed = BufReader::new(output).lines().map_while(Result::ok);
            std::thread::spawn(move || printed.try_for_each(|line| sender.send(line)));
            clients.push((client, lines));
        }
        Ok(Self { clients, nodes, signals: 0 })
    }

    fn signal(&self, arm: usize, signal: i32) -> Result<()> {
        [ARMS[arm].0, ARMS[arm].1].iter().try_for_each(|node| self.nodes.signal(node, signal))
    }

    fn query(&self, arm: usize) -> Result<Value> {
        Ok(self.nodes.status(ARMS[arm].0)?["queries"][0].clone())
    }

    /// The keys, and then one that gives a result.
    fn publish(&mut self, keys: impl Iterator<Item = u64>) -> Result<()> {
        let mut command = self.nodes.command("owner", &["publish", "t"]);
        let mut publisher = Running(process::spawn(command.stdin(Stdio::piped()))?);
        let mut input =
            BufWriter::with_capacity(1 << 16, publisher.0.stdin.take().context("no pipe")?);
        self.signals += 1;
        keys.map(|key| key as i64)
            .chain([-self.signals])
            .try_for_each(|key| writeln!(input, "{key}"))?;
        drop(input.into_inner()?);
        ensure!(publisher.0.wait()?.success(), "`freshet publish` failed");
        Ok(())
    }

    fn await_signal(&self, arm: usize) -> Result<()> {
        let result = format!("\"k\":-{}}}", self.signals);
        while !self.clients[arm]
            .1
            .recv_timeout(PATIENCE)
            .context("no result came")?
            .ends_with(&result)
        {}
        Ok(())
    }

    /// From the death of the processor that holds all the state, to the result of the next row.
    fn recover(&mut self, arm: usize) -> Result<f64> {
        let began = Instant::now();
        self.nodes.signal(ARMS[arm].1, libc::SIGKILL)?;
        self.publish(std::iter::empty())?;
        self.await_signal(arm).map(|()| began.elapsed().as_secs_f64())
    }
}

impl fmt::Display for Figures {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut table =
            Table::new(["", "M rows/s", "From a processor's death to the next result, s"]);
        for (arm, name) in ["A checkpoint each second", "None, and a replay"].iter().enumerate() {
            let rate = format!("{:.1}", self.rows_a_second[arm] / 1e6);
            table.push([name.to_string(), rate, format!("{:.2}", self.recovery_seconds[arm])]);
        }
        let each = Vec::from_iter(self.costs.iter().map(|cost| format!("{:.1}%", 100.0 * cost)));
        writeln!(
            f,
            "With {} MB of state, {:.1}% of whose keys changed each second, {:.1} checkpoints a second \
             cost {:.1}% of throughput (the median of {}). The log held {} M rows.\n",
            megabytes(self.state_bytes),
            100.0 * self.changed_keys_a_second,
            self.checkpoints_a_second,
            100.0 * median(self.costs.clone()),
            each.join(", "),
            self.rows_in_the_log / 1_000_000
        )?;
        write!(f, "{table}")
    }
}
