//! `freshet bench faults`: that nothing is lost in a crash, and what that costs.

mod lab;
mod publishing;
mod readers;
mod state;
mod storm;

use crate::parts::Parts;
use anyhow::Result;
use serde::Serialize;
use std::fmt;
use std::path::Path;

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
enum Part {
    /// Random faults of every role. It needs root and iproute2, for network namespaces
    Storm,
    /// The cost of checkpoints, and the time to recover from one
    State,
    /// Rows stored durably in a second
    Publishing,
}

#[derive(clap::Args, Debug)]
pub struct Args {
    #[command(flatten)]
    parts: Parts<Part>,
    /// How many faults the storm has [default: 200, or 20 with --smoke]
    #[arg(long, value_name = "N")]
    faults: Option<u32>,
    /// Picks the faults, their victims and their times
    #[arg(long, default_value_t = 1, value_name = "N")]
    seed: u64,
}

#[derive(Serialize)]
pub struct Figures {
    storm: Option<storm::Figures>,
    state: Option<state::Figures>,
    publishing: Option<publishing::Figures>,
}

pub fn measure(Args { parts, faults, seed }: &Args, freshet: &Path) -> Result<Figures> {
    let faults = faults.unwrap_or(if parts.smoke { 20 } else { 200 });
    Ok(Figures {
        storm: parts.part(Part::Storm, || storm::measure(freshet, faults, *seed))?,
        state: parts.part(Part::State, || state::measure(freshet, parts.smoke))?,
        publishing: parts.part(Part::Publishing, || publishing::measure(freshet, parts.smoke))?,
    })
}

impl fmt::Display for Figures {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.storm.iter().try_for_each(|it| writeln!(f, "{it}"))?;
        self.state.iter().try_for_each(|it| writeln!(f, "{it}"))?;
        self.publishing.iter().try_for_each(|it| writeln!(f, "{it}"))
    }
}
