use crate::arguments::{OutputArgs, ScriptArgs, SetArgs};
use crate::local::{Files, InputArgs, Report, Runner, prepare};
use crate::outcome::warn;
use anyhow::{Context, Result};
use freshet_entity::Entity;
use freshet_sql::Step;
use std::io::{self, Write};
use std::path::PathBuf;
use std::time::Instant;

/// Run a SQL script on files, pipes or connectors, in this process
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  freshet run -e 'SELECT id, MAX(price) FROM trades GROUP BY id' \
                        --input trades=trades.csv"
)]
pub struct Args {
    #[command(flatten)]
    script: ScriptArgs,
    #[command(flatten)]
    inputs: InputArgs,
    #[command(flatten)]
    output: OutputArgs,
    /// Run on N processors of one thread each, between which fragments move [default: one
    /// processor, with a thread for each core]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=64))]
    processors: Option<u16>,
    /// The engine: builtin, sqlite, flink, or an adapter's .wasm file
    #[arg(long, default_value = "builtin")]
    engine: String,
    /// Write the run's figures to this file, as JSON
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
    #[command(flatten)]
    set: SetArgs,
}

pub fn run(args: Args) -> Result<()> {
    let started = Instant::now();
    let (mut script, mut options) = prepare(&args.script, &args.set)?;
    options.processors = args.processors.map(usize::from);
    let mut files = Files::new(args.inputs)?;
    files.functions.limits = options.functions;
    let runner =
        Runner { entity: Entity::start(&options, &args.engine)?, options, output: args.output };
    let mut report = Report::default();
    let mut printed = false;
    while let Some(step) = script.next_step(&mut files)? {
        match step {
            Step::Query(query) => runner.run(query, None, &mut files, &mut report)?,
            Step::Insert(query, table) => {
                runner.run(query, Some(&table.name), &mut files, &mut report)?
            }
            Step::Text(text) => writeln!(io::stdout(), "{}", text.trim_end())?,
        }
        printed = true;
    }
    if !printed {
        warn("the script has no query; add a SELECT");
    }
    files.unused_inputs().for_each(|name| warn(format_args!("no statement uses `--input {name}`")));
    let Some(path) = args.report else { return Ok(()) };
    report.seconds = started.elapsed().as_secs_f64();
    std::fs::write(&path, serde_json::to_string_pretty(&report)? + "\n")
        .with_context(|| format!("{}: cannot write the report", path.display()))
}
