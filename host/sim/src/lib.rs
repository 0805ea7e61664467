//! `freshet sim`: the code that nodes run, on a simulated clock and network.
//!
//! One thread takes every step, and a seed picks them all, so a run that fails can be replayed.

pub mod allocation;
mod coordinators;
mod crashes;
mod moves;
mod trees;
mod wide_area;

use anyhow::Result;

#[derive(clap::Args, Debug)]
#[group(skip)]
pub struct Args {
    #[command(subcommand)]
    scenario: Scenario,
}

/// A setting that the scenario does not take.
#[derive(Debug)]
pub struct BadSetting(pub String);

impl std::fmt::Display for BadSetting {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "--set: {}", self.0)
    }
}

impl std::error::Error for BadSetting {}

impl BadSetting {
    fn unknown(key: &str, known: &[&str]) -> Self {
        let fix = freshet_model::names::suggest(key, known.iter().copied());
        Self(format!("there is no option `{key}`\n  fix: {fix}"))
    }
}

#[derive(clap::Subcommand, Debug)]
enum Scenario {
    /// Move queries between processors, with a fault at each step, and check the invariants
    #[command(after_help = "Example:\n  freshet sim moves --seed 7 --runs 48")]
    Moves(moves::Args),
    /// Kill, freeze and cut off processors while checkpoints are taken, and check each result
    #[command(after_help = "Example:\n  freshet sim crashes --runs 300")]
    Crashes(crashes::Args),
    /// Build the coordinator tree under churn, loss and partitions, and check its shape
    #[command(after_help = "Example:\n  freshet sim coordinators --set coordinator.k=4")]
    Coordinators(coordinators::Args),
    /// Build a stream's dissemination tree under churn, and measure its delay and traffic
    #[command(after_help = "Example:\n  freshet sim trees --set tree.fanout=4")]
    Trees(trees::Args),
    /// Allocate a stream of queries, shift the workload, and measure balance, traffic and moves
    #[command(after_help = "Example:\n  freshet sim allocation --seed 7")]
    Allocation(allocation::Args),
}

/// Runs a scenario with the `settings` of `--set`, and prints what came of it.
pub fn run(args: Args, settings: &[(String, String)]) -> Result<()> {
    match args.scenario {
        Scenario::Moves(args) => moves::run(&args, settings),
        Scenario::Crashes(args) => crashes::run(&args, settings),
        Scenario::Coordinators(args) => coordinators::run(&args, settings),
        Scenario::Allocation(args) => allocation::run(&args, settings),
        Scenario::Trees(args) => trees::run(&args, settings),
    }
}
