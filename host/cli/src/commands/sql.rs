use crate::arguments::{OutputArgs, RetryArgs, ScriptArgs, SetArgs};
use crate::outcome::{Interrupted, WrongUsage, say};
use crate::remote::{Ending, Folder, NodeCatalog, follow};
use anyhow::{Context, Result, bail};
use freshet_node::api::NewQuery;
use freshet_node::{Client, Start};
use freshet_sql::{Query, Script, Step, ends_statement};
use jiff::civil::DateTime;
use jiff::tz::Offset;
use std::io::{self, IsTerminal, Write};

/// Run SQL in a federation; with no script, from standard input or a prompt
#[derive(clap::Args)]
#[command(after_help = "Example:\n  freshet sql --dir a --from start -e 'SELECT * FROM trades'")]
pub struct Args {
    #[command(flatten)]
    script: ScriptArgs,
    /// A name for the query [default: q1, q2, …]
    #[arg(long, value_name = "Q")]
    name: Option<String>,
    /// The entity that is to run it, and keep it [default: the coordinators choose]
    #[arg(long, value_name = "ENTITY")]
    on: Option<String>,
    /// Where it begins to read: at the next row, the oldest kept, or an event time in UTC
    #[arg(long, value_name = "now|start|TIME", default_value = "now", value_parser = parse_start)]
    from: Start,
    /// Print the query's name and leave it running, for `freshet attach`
    #[arg(long)]
    detach: bool,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    retry: RetryArgs,
    #[command(flatten)]
    set: SetArgs,
    #[command(flatten)]
    folder: Folder,
}

fn parse_start(text: &str) -> Result<Start, &'static str> {
    let in_utc = |_| Offset::UTC.to_timestamp(text.parse::<DateTime>()?);
    match (text, text.parse::<jiff::Timestamp>().or_else(in_utc)) {
        ("now", _) => Ok(Start::Now),
        ("start", _) => Ok(Start::Oldest),
        (_, Ok(time)) => Ok(Start::Time(time.as_microsecond())),
        _ => Err("use now, start, or a time such as '2024-06-01 09:15:00'"),
    }
}

pub fn run(args: Args) -> Result<()> {
    let given = args.script.parse()?;
    let (is_given, mut script) = (given.is_some(), given.unwrap_or_default());
    for (key, value) in &args.set.options {
        script.set(key, value).map_err(WrongUsage)?;
    }
    let session = Session { client: args.folder.client()?, args };
    if is_given { session.run(&mut script) } else { session.run_standard_input(script) }
}

struct Session {
    client: Client,
    args: Args,
}

impl Session {
    /// Runs the statements that are pending, up to an error or Ctrl-C.
    fn run(&self, script: &mut Script) -> Result<()> {
        let mut catalog = NodeCatalog::new(self.client.clone());
        while let Some(step) = script.next_step(&mut catalog)? {
            match step {
                Step::Text(text) => io::stdout().write_all(text.as_bytes())?,
                Step::Query(query) => self.ask(query, script.run_on())?,
            }
        }
        Ok(())
    }

    fn ask(&self, Query { sql, plan }: Query, run_on: Option<&str>) -> Result<()> {
        let Args { name, on, from, detach, output, .. } = &self.args;
        let (name, on, run_on) = (name.clone(), on.clone(), run_on.map(str::to_owned));
        let query =
            NewQuery { name, sql, plan: plan.to_json(), on, run_on, from: *from, detach: *detach };
        let has_code = !plan.functions().is_empty();
        let client = if has_code { self.client.patient() } else { self.client.clone() };
        if *detach {
            writeln!(io::stdout(), "{}", client.detach(query)?.name)?;
            return Ok(());
        }
        let mut results = client.query(query)?;
        if io::stderr().is_terminal() && *from == Start::Now && !plan.sources.is_empty() {
            let (name, entity) = (&results.name, &results.entity);
            say(format_args!(
                "Query `{name}` runs on `{entity}`, and reads new rows only. Ctrl-C stops it."
            ));
        }
        match follow(&mut results, output, &self.args.retry)? {
            Ending::Cancelled => bail!("query `{}` was cancelled", results.name),
            Ending::Interrupted => bail!(Interrupted),
            Ending::Finished => Ok(()),
        }
    }

    /// Runs each statement when its `;` has been read. At a terminal there is a prompt, and neither
    /// an error nor Ctrl-C during a query ends the session.
    fn run_standard_input(&self, mut script: Script) -> Result<()> {
        let at_terminal = io::stdin().is_terminal();
        if at_terminal {
            say("End each statement with `;`. SHOW TABLES lists the streams. Ctrl-D leaves.");
        }
        while let Some(text) = read_statements(at_terminal)? {
            let parsed = script.extend("standard input", &text).map_err(Into::into);
            match parsed.and_then(|()| self.run(&mut script)) {
                Err(error) if at_terminal && error.is::<Interrupted>() => say(""),
                Err(error) if at_terminal => say(format_args!("error: {error:#}")),
                outcome => outcome?,
            }
            script.skip_pending();
        }
        Ok(())
    }
}

/// The lines up to one that ends a statement, or `None` when there are no more.
fn read_statements(prompt: bool) -> Result<Option<String>> {
    let mut text = String::new();
    loop {
        let blank = text.trim().is_empty();
        if prompt {
            io::stderr().write_all(if blank { b"freshet> " } else { b"     ... " })?;
        }
        if io::stdin().read_line(&mut text).context("standard input")? == 0 {
            return Ok((!blank).then_some(text));
        }
        if prompt && ["quit", "exit", "\\q"].contains(&text.trim().trim_end_matches(';')) {
            return Ok(None);
        }
        if ends_statement(&text) {
            return Ok(Some(text));
        }
    }
}
