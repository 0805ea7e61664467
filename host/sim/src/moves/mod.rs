//! Moves under faults. A seed picks the query, its rows, the fault, the step that it strikes at,
//! and the order of all that happens.

pub(crate) mod checks;
mod faults;
pub(crate) mod network;
mod trial;
pub(crate) mod workload;

pub(crate) use trial::reference;

use crate::BadSetting;
use anyhow::{Context, Result};
use faults::{FAULTS, STEPS};
use freshet_entity::Options;
use std::collections::BTreeMap;
use std::io::{self, Write};
use trial::Outcome;

#[derive(clap::Args, Debug)]
pub struct Args {
    /// The first seed
    #[arg(long, default_value_t = 0, value_name = "N")]
    seed: u32,
    /// How many seeds to run; 48 in a row meet each fault at each step
    #[arg(long, default_value_t = 480, value_name = "N")]
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    runs: u32,
}

#[derive(Default)]
struct Totals {
    runs: usize,
    struck: usize,
    failed: usize,
    committed: usize,
    rolled_back: usize,
}

pub(crate) fn options(settings: &[(String, String)]) -> Result<Options> {
    let mut options = Options::default();
    for (key, value) in settings {
        if !options.set(key, value).map_err(BadSetting)? {
            return Err(BadSetting::unknown(key, Options::KEYS).into());
        }
    }
    Ok(options)
}

pub fn run(args: &Args, settings: &[(String, String)]) -> Result<()> {
    let options = options(settings)?;
    let (mut by_fault, mut digest) = (BTreeMap::<usize, Totals>::new(), 0u64);
    for seed in u64::from(args.seed)..u64::from(args.seed) + u64::from(args.runs) {
        let (fault, step) =
            (seed as usize % FAULTS.len(), seed as usize / FAULTS.len() % STEPS.len());
        let (what, when) = (FAULTS[fault], STEPS[step]);
        let outcome = trial::run(seed, what, when, &options).with_context(|| {
            format!("seed {seed} ({what} at {when:?}), which `freshet sim moves --seed {seed} --runs 1` replays")
        })?;
        let Outcome { struck, failed, committed, rolled_back, trace } = outcome;
        let totals = by_fault.entry(fault).or_default();
        totals.runs += 1;
        totals.struck += usize::from(struck);
        totals.failed += usize::from(failed);
        totals.committed += committed;
        totals.rolled_back += rolled_back;
        digest = digest.rotate_left(1) ^ trace;
    }
    let mut out = io::stdout().lock();
    writeln!(out, "Simulated. No row was lost or repeated, and no bin had two owners.\n")?;
    let mut row = |fault: &str, cells: [String; 6]| {
        writeln!(out, "| {fault:26} |{}", cells.map(|cell| format!(" {cell:>13} |")).concat())
    };
    let heading = ["Runs", "Struck", "Finished", "Failed loudly", "Moves", "Rolled back"];
    row("Fault", heading.map(String::from))?;
    row(&"-".repeat(26), heading.map(|_| "-".repeat(12) + ":"))?;
    for (fault, it) in by_fault {
        let cells =
            [it.runs, it.struck, it.runs - it.failed, it.failed, it.committed, it.rolled_back];
        row(&FAULTS[fault].to_string(), cells.map(|count| count.to_string()))?;
    }
    Ok(writeln!(
        out,
        "\nA query may fail only if a processor that held its fragments is lost.\nTrace: {digest:016x}"
    )?)
}
