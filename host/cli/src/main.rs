//! The `freshet` command.

mod arguments;
mod commands;
mod local;
mod outcome;
mod prompt;
mod remote;

use clap::{CommandFactory, Parser, Subcommand};
use commands::node::LogFormat;
use std::io::IsTerminal;
use std::process::ExitCode;
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::prelude::*;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Continuous SQL over live streams, in one process or across organisations.
#[derive(Parser)]
#[command(name = "freshet", version, after_help = "Start with `freshet demo`.")]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Demo(commands::demo::Args),
    Run(commands::run::Args),
    Explain(commands::explain::Args),
    Init(commands::init::Args),
    Invite(commands::invite::Args),
    Join(commands::join::Args),
    Node(commands::node::Args),
    Sql(commands::sql::Args),
    Publish(commands::publish::Args),
    Attach(commands::attach::Args),
    Cancel(commands::cancel::Args),
    Move(commands::move_query::Args),
    Drain(commands::drain::Args),
    Undrain(commands::undrain::Args),
    Status(commands::status::Args),
    Ledger(commands::ledger::Args),
    Token(commands::token::Args),
    Console(commands::console::Args),
    Secret(commands::secret::Args),
    Members(commands::members::Args),
    Remove(commands::remove::Args),
    Rotate(commands::rotate::Args),
    Backup(commands::backup::Args),
    Restore(commands::restore::Args),
    Operator(commands::operator::Args),
    Engine(commands::engine::Args),
    Sim(commands::sim::Args),
    Completions(commands::completions::Args),
    #[command(hide = true)]
    CompileComponent(commands::compile::Args),
    /// Measure speed, delay and memory, beside peers
    #[command(after_help = "Example:\n  freshet bench nexmark --peers flink")]
    Bench(freshet_bench::Args),
}

fn main() -> ExitCode {
    let cli = Cli::parse();
    freshet_entity::compile_in(commands::compile::child);
    match &cli.command {
        Command::Node(args) => start_logging(LevelFilter::INFO, args.log == LogFormat::Json),
        // Its nodes would report each other's going.
        Command::Demo(_) => start_logging(LevelFilter::ERROR, false),
        _ => start_logging(LevelFilter::WARN, false),
    }
    outcome::exit_code(match cli.command {
        Command::Demo(args) => commands::demo::run(args),
        Command::Run(args) => commands::run::run(args),
        Command::Explain(args) => commands::explain::run(args),
        Command::Init(args) => commands::init::run(args),
        Command::Invite(args) => commands::invite::run(args),
        Command::Join(args) => commands::join::run(args),
        Command::Node(args) => commands::node::run(args),
        Command::Sql(args) => commands::sql::run(args),
        Command::Publish(args) => commands::publish::run(args),
        Command::Attach(args) => commands::attach::run(args),
        Command::Cancel(args) => commands::cancel::run(args),
        Command::Move(args) => commands::move_query::run(args),
        Command::Drain(args) => commands::drain::run(args),
        Command::Undrain(args) => commands::undrain::run(args),
        Command::Status(args) => commands::status::run(args),
        Command::Ledger(args) => commands::ledger::run(args),
        Command::Token(args) => commands::token::run(args),
        Command::Console(args) => commands::console::run(args),
        Command::Secret(args) => commands::secret::run(args),
        Command::Completions(args) => commands::completions::run(args, Cli::command()),
        Command::Members(args) => commands::members::run(args),
        Command::Remove(args) => commands::remove::run(args),
        Command::Rotate(args) => commands::rotate::run(args),
        Command::Backup(args) => commands::backup::run(args),
        Command::Restore(args) => commands::restore::run(args),
        Command::CompileComponent(args) => commands::compile::run(args),
        Command::Operator(args) => commands::operator::run(args),
        Command::Engine(args) => commands::engine::run(args),
        Command::Sim(args) => commands::sim::run(args),
        Command::Bench(args) => {
            std::env::current_exe().map_err(Into::into).and_then(|me| freshet_bench::run(args, &me))
        }
    })
}

/// Logs go to standard error. `FRESHET_LOG` sets the level, and then libraries are heard as well.
fn start_logging(usual: LevelFilter, as_json: bool) {
    let levels =
        match std::env::var("FRESHET_LOG").ok().and_then(|it| it.parse::<LevelFilter>().ok()) {
            Some(level) => Targets::new().with_default(level),
            None => Targets::new().with_target("freshet", usual),
        };
    let lines = tracing_subscriber::fmt::layer().with_writer(std::io::stderr).with_target(false);
    let (lines, logs) =
        (lines.log_internal_errors(false), tracing_subscriber::registry().with(levels));
    match as_json {
        true => logs.with(lines.json().flatten_event(true)).init(),
        false => logs.with(lines.with_ansi(std::io::stderr().is_terminal())).init(),
    }
}
