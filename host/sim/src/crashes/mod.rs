//! Checkpoints under faults. A seed picks the query, its rows, several faults, and the order of all
//! that happens. After the last fault has healed, the query must finish.

mod store;
mod trial;

use anyhow::{Context, Result};
use std::io::{self, Write};
use trial::Counts;

#[derive(clap::Args, Debug)]
pub struct Args {
    /// The first seed
    #[arg(long, default_value_t = 0, value_name = "N")]
    seed: u32,
    /// How many seeds to run
    #[arg(long, default_value_t = 300, value_name = "N")]
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    runs: u32,
}

pub fn run(args: &Args, settings: &[(String, String)]) -> Result<()> {
    let (options, mut counts) = (crate::moves::options(settings)?, Counts::default());
    for seed in u64::from(args.seed)..u64::from(args.seed) + u64::from(args.runs) {
        trial::run(seed, &options, &mut counts).with_context(|| {
            format!("seed {seed}, which `freshet sim crashes --seed {seed} --runs 1` replays")
        })?;
    }
    let Counts { faults, checkpoints, of_changes, failed_checkpoints, resumed, restarted } = counts;
    Ok(writeln!(
        io::stdout(),
        "Simulated. In {} runs with {faults} faults, every query finished with the right result, and \
         no bin had two owners.\n\
         Checkpoints: {checkpoints} taken, {of_changes} of them on top of earlier ones; \
         {failed_checkpoints} failed.\n\
         Runs that were lost: {resumed} went on from a checkpoint, and {restarted} from the start.",
        args.runs
    )?)
}
