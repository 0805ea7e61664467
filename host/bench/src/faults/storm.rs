//! Random kills, freezes and partitions of every role, under load. Every result must equal that of
//! `freshet run` on the same rows.

use super::lab::Lab;
use super::readers::{QUERIES, Reader, TABLE, row};
use crate::federation::{Federation, wait_for};
use crate::markdown::{Table, count};
use crate::process::{self, Running};
use anyhow::{Result, ensure};
use serde::Serialize;
use std::collections::BTreeMap;
use std::fmt;
use std::fs::File;
use std::path::Path;
use std::time::{Duration, Instant};

const ROWS_A_SECOND: u64 = 10_000;
/// The mean time between two faults. Each lasts for up to twice `net.timeout`, so they overlap.
const GAP_MS: u64 = 1500;
const LONGEST_MS: u64 = 4000;
const MOST_AT_ONCE: usize = 2;
const SETTINGS: &[&str] = &[
    "net.timeout=2s",
    "net.mdns=off",
    "checkpoint.interval=1s",
    "queries.retry-for=10m",
    "tree.fanout=1",
    "results.retention=64MiB",
];
/// Each node's name, role and entity.
const NODES: [(&str, &str, &str); 6] = [
    ("a", "owner", "a"),
    ("b", "head", "b"),
    ("b2", "processor", "b"),
    ("b3", "processor", "b"),
    ("c", "asker", "c"),
    ("d", "host and relay", "d"),
];

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Kill,
    Freeze,
    Partition,
}

#[derive(Clone, Copy, PartialEq)]
enum Victim {
    Node(&'static str),
    Publisher,
    Reader(usize),
}

#[derive(Serialize)]
pub struct Figures {
    seed: u64,
    seconds: f64,
    rows: u64,
    /// By role: kills, freezes and partitions.
    faults: BTreeMap<&'static str, [u32; 3]>,
    /// How many each query's client got.
    results: BTreeMap<&'static str, u64>,
}

struct Storm {
    readers: Vec<Reader>,
    publisher: Option<Running>,
    nodes: Federation,
    /// After the nodes, so that they have stopped when it is removed.
    lab: Lab,
    input: String,
    /// Each with when it ends.
    faults: Vec<(Instant, Kind, Victim)>,
}

pub fn measure(freshet: &Path, faults: u32, seed: u64) -> Result<Figures> {
    let rows = ROWS_A_SECOND * (u64::from(faults) * GAP_MS / 1000 * 3 / 2 + 10);
    let (mut storm, began) = (Storm::gather(freshet, rows)?, Instant::now());
    let mut weather = || {
        let faults = storm.rage(faults, &mut fastrand::Rng::with_seed(seed))?;
        storm.publish(&["--close"])?;
        wait_for("the queries to finish", || storm.has_finished())?;
        let check = |it: &Reader| Ok((it.name, it.check(freshet, &storm.input)?));
        let seconds = began.elapsed().as_secs_f64();
        let results = storm.readers.iter().map(check).collect::<Result<_>>()?;
        anyhow::Ok(Figures { seed, seconds, rows, faults, results })
    };
    weather().map_err(|why| {
        why.context(format!("the logs are in {}", storm.nodes.keep_folder().display()))
    })
}

impl Storm {
    fn gather(freshet: &Path, rows: u64) -> Result<Self> {
        let (mut lab, mut nodes) = (Lab::new()?, Federation::new(freshet)?);
        for (name, _, entity) in NODES {
            nodes.places.insert(name.into(), lab.add_host(name)?);
            match name == entity {
                true => nodes.add_entity(name, SETTINGS)?,
                false => nodes.add_processor(entity, name, SETTINGS)?,
            }
        }
        nodes.places.insert("user".into(), lab.add_host("user")?);
        nodes.run(
            "user",
            &["join", &nodes.run("c", &["invite", "--as", "client"])?, "--name", "user"],
        )?;
        nodes.run("a", &["sql", "-e", TABLE])?;
        let input = nodes.write("t.csv", (0..rows).map(row))?;
        let readers =
            QUERIES.iter().map(|query| Reader::ask(&nodes, query)).collect::<Result<_>>()?;
        let mut storm = Self { readers, publisher: None, nodes, lab, input, faults: Vec::new() };
        storm.publish(&["--rate", &ROWS_A_SECOND.to_string()])?;
        Ok(storm)
    }

    /// From the first row each time, under the same key.
    fn publish(&mut self, flags: &[&str]) -> Result<()> {
        self.publisher = None;
        let mut command = self.nodes.command("a", &["publish", "t", &self.input, "--key", "storm"]);
        command
            .args(["--retry-for", "10m"])
            .args(flags)
            .stderr(File::create(self.nodes.path("publisher.log"))?);
        self.publisher = Some(Running(process::spawn(&mut command)?));
        Ok(())
    }

    fn has_finished(&mut self) -> Result<bool> {
        let exit = self.publisher.as_mut().map(|it| it.0.try_wait()).transpose()?.flatten();
        ensure!(exit.is_none_or(|exit| exit.success()), "the publisher failed");
        self.readers.iter_mut().try_fold(exit.is_some(), |all, it| Ok(it.has_finished()? && all))
    }

    /// Returns when all have healed.
    fn rage(
        &mut self,
        count: u32,
        random: &mut fastrand::Rng,
    ) -> Result<BTreeMap<&'static str, [u32; 3]>> {
        let (mut struck, mut left) = (BTreeMap::<_, [u32; 3]>::new(), count);
        let mut due = Instant::now() + Duration::from_secs(3);
        while left > 0 || !self.faults.is_empty() {
            std::thread::sleep(Duration::from_millis(20));
            while let Some(place) = self.faults.iter().position(|it| it.0 <= Instant::now()) {
                let (_, kind, victim) = self.faults.remove(place);
                self.set(kind, victim, false)?;
            }
            ensure!(!self.has_finished()?, "the queries ended before their stream");
            for (name, ..) in NODES {
                if !self.faults.iter().any(|it| it.2 == Victim::Node(name)) {
                    self.nodes.check_alive(name)?;
                }
            }
            if left == 0 || Instant::now() < due || self.faults.len() >= MOST_AT_ONCE {
                continue;
            }
            let (role, kind, victim) = self.pick(random);
            if self.faults.iter().all(|it| it.2 != victim) {
                self.set(kind, victim, true)?;
                let [lasts, gap] = [LONGEST_MS, 2 * GAP_MS]
                    .map(|most| Duration::from_millis(random.u64(100..most)));
                self.faults.push((Instant::now() + lasts, kind, victim));
                struck.entry(role).or_default()[kind as usize] += 1;
                (left, due) = (left - 1, Instant::now() + gap);
            }
        }
        Ok(struck)
    }

    fn pick(&self, random: &mut fastrand::Rng) -> (&'static str, Kind, Victim) {
        let kind = [Kind::Kill, Kind::Freeze, Kind::Partition][random.usize(..3)];
        let (choice, reader) =
            (random.usize(..NODES.len() + 2), random.usize(..self.readers.len()));
        match (NODES.get(choice), kind) {
            (Some(&(name, role, _)), _) => (role, kind, Victim::Node(name)),
            (None, Kind::Partition) => ("client", kind, Victim::Node("user")),
            (None, _) if choice == NODES.len() => ("publisher", kind, Victim::Publisher),
            // An attached query ends with its client, as it should.
            (None, _) if !self.readers[reader].is_detached => {
                ("client", Kind::Freeze, Victim::Reader(reader))
            }
            (None, _) => ("client", kind, Victim::Reader(reader)),
        }
    }

    /// Begins a fault, or heals it.
    fn set(&mut self, kind: Kind, victim: Victim, begins: bool) -> Result<()> {
        let signal = if begins { libc::SIGSTOP } else { libc::SIGCONT };
        let pause = |process: &mut Option<Running>| {
            let runs = process.as_mut().is_some_and(|it| matches!(it.0.try_wait(), Ok(None)));
            process.iter().filter(|_| runs).for_each(|it| it.signal(signal));
        };
        match (kind, victim, begins) {
            (Kind::Partition, Victim::Node(name), _) => self.lab.set_apart(name, begins)?,
            (Kind::Kill, Victim::Node(name), true) => self.nodes.signal(name, libc::SIGKILL)?,
            (Kind::Kill, Victim::Node(name), false) => self.nodes.restart(name)?,
            (_, Victim::Node(name), _) => self.nodes.signal(name, signal)?,
            (Kind::Kill, Victim::Publisher, true) => self.publisher = None,
            (Kind::Kill, Victim::Publisher, false) => {
                self.publish(&["--rate", &ROWS_A_SECOND.to_string()])?
            }
            (_, Victim::Publisher, _) => pause(&mut self.publisher),
            (Kind::Kill, Victim::Reader(it), true) => self.readers[it].process = None,
            (Kind::Kill, Victim::Reader(it), false) => self.readers[it].attach(&self.nodes)?,
            (_, Victim::Reader(it), _) => pause(&mut self.readers[it].process),
        }
        Ok(())
    }
}

impl fmt::Display for Figures {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut table = Table::new(["Role", "Kills", "Freezes", "Partitions"]);
        for (role, counts) in &self.faults {
            table.push([role.to_string()].into_iter().chain(counts.map(|it| it.to_string())));
        }
        let (faults, results) =
            (self.faults.values().flatten().sum::<u32>(), self.results.values().sum());
        writeln!(
            f,
            "Through {faults} faults in {:.0} s (seed {}), with {} rows published, the {} results of {} \
             queries came to the same tables as with no fault.\n",
            self.seconds,
            self.seed,
            count(self.rows),
            count(results),
            self.results.len()
        )?;
        write!(f, "{table}")
    }
}
