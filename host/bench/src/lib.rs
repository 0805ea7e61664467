//! The benchmarks of `freshet bench`. Most time the command from outside, as a child process.
//! Interests, allocation, the engine's wrapper and users' functions are also timed in this one.

mod allocation;
mod connectors;
mod engines;
mod entity;
mod events;
mod faults;
mod federation;
mod latency;
mod markdown;
mod memory;
mod nexmark;
mod operators;
mod overlay;
mod parts;
mod portal;
mod process;
mod soak;
mod startup;
pub mod statistics;

pub use markdown::Table;

use anyhow::{Context, Result};
use serde::Serialize;
use std::fmt::Display;
use std::io::Write;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::{env, fs, io, thread};

/// The memory that a query may take, besides twice its live state.
const BASE_MEMORY_BYTES: u64 = 200_000_000;

#[derive(clap::Args, Debug)]
pub struct Args {
    #[command(subcommand)]
    benchmark: Benchmark,
    /// Also write the figures to this file, as JSON
    #[arg(long, global = true, value_name = "FILE")]
    json: Option<PathBuf>,
}

#[derive(clap::Subcommand, Debug)]
enum Benchmark {
    /// Time the Nexmark queries on generated events, beside Flink and DuckDB if asked
    #[command(after_help = "Example:\n  freshet bench nexmark --queries 2,5 --peers flink")]
    Nexmark(nexmark::Args),
    /// Measure the delay of a filter on a steady stream of rows
    #[command(after_help = "Example:\n  freshet bench latency --json latency.json")]
    Latency(latency::Args),
    /// Time the first and second run of a small query
    #[command(after_help = "Example:\n  freshet bench startup")]
    Startup(startup::Args),
    /// Measure the peak memory of a filter over a large file
    #[command(after_help = "Example:\n  freshet bench memory")]
    Memory(memory::Args),
    /// Measure placement, moves and filter ordering on an entity of several processes
    #[command(after_help = "Example:\n  freshet bench entity --smoke")]
    Entity(entity::Args),
    /// Measure relaying, the matching of interests, and the bytes that reach a leaf
    #[command(after_help = "Example:\n  freshet bench overlay --smoke")]
    Overlay(overlay::Args),
    /// Measure how queries are given to entities, and what many of them cost
    #[command(after_help = "Example:\n  freshet bench allocation --only alerts")]
    Allocation(allocation::Args),
    /// Time six queries on each engine, and measure what an engine's adapter costs
    #[command(after_help = "Example:\n  freshet bench engines --smoke")]
    Engines(engines::Args),
    /// Time users' functions in each language, beside the same code built natively
    #[command(after_help = "Example:\n  freshet bench operators --smoke")]
    Operators(operators::Args),
    /// Kill, freeze and cut off real nodes under load, and measure checkpoints and recovery
    #[command(after_help = "Example:\n  freshet bench faults --only state")]
    Faults(faults::Args),
    /// Time the Kafka and NATS sources, beside clients that only receive the messages
    #[command(after_help = "Example:\n  freshet bench connectors --only kafka")]
    Connectors(connectors::Args),
    /// Start and stop queries for a long time, and watch the nodes' memory and open files
    #[command(after_help = "Example:\n  freshet bench soak --seconds 60")]
    Soak(soak::Args),
}

/// Runs one benchmark on the given `freshet` binary, and prints its figures as Markdown.
pub fn run(args: Args, freshet: &Path) -> Result<()> {
    let json = args.json.as_deref();
    match args.benchmark {
        Benchmark::Nexmark(args) => publish(&nexmark::measure(&args, freshet)?, json),
        Benchmark::Latency(args) => publish(&latency::measure(&args, freshet)?, json),
        Benchmark::Startup(args) => publish(&startup::measure(&args, freshet)?, json),
        Benchmark::Memory(args) => publish(&memory::measure(&args, freshet)?, json),
        Benchmark::Entity(args) => publish(&entity::measure(&args, freshet)?, json),
        Benchmark::Allocation(args) => publish(&allocation::measure(&args, freshet)?, json),
        Benchmark::Engines(args) => publish(&engines::measure(&args, freshet)?, json),
        Benchmark::Operators(args) => {
            operators::measure(&args, freshet)?.map_or(Ok(()), |figures| publish(&figures, json))
        }
        Benchmark::Faults(args) => publish(&faults::measure(&args, freshet)?, json),
        Benchmark::Connectors(args) => publish(&connectors::measure(&args, freshet)?, json),
        Benchmark::Soak(args) => publish(&soak::measure(&args, freshet)?, json),
        Benchmark::Overlay(args) => publish(&overlay::measure(&args, freshet)?, json),
    }
}

fn publish(figures: &(impl Display + Serialize), json: Option<&Path>) -> Result<()> {
    write!(io::stdout(), "{figures}")?;
    let Some(path) = json else { return Ok(()) };
    write_file(path, &(serde_json::to_string_pretty(figures)? + "\n"))
}

fn write_file(path: &Path, text: &str) -> Result<()> {
    fs::write(path, text).with_context(|| format!("{}: cannot write this file", path.display()))
}

/// Makes a folder inside `parent` that is removed when dropped.
fn scratch_in(parent: &Path) -> Result<tempfile::TempDir> {
    fs::create_dir_all(parent).and_then(|()| tempfile::tempdir_in(parent)).map_err(|error| {
        let fix = "name a folder that you can write to with --data";
        anyhow::anyhow!("{}: {error}\n  fix: {fix}", parent.display())
    })
}

/// Where generated events and installed peers are kept between runs.
fn cache() -> PathBuf {
    let of_user = env::var_os("XDG_CACHE_HOME").map(PathBuf::from);
    let of_user = of_user.or_else(|| Some(env::home_dir()?.join(".cache")));
    of_user.unwrap_or_else(env::temp_dir).join("freshet-bench")
}

fn cores() -> usize {
    thread::available_parallelism().map_or(1, NonZeroUsize::get)
}
