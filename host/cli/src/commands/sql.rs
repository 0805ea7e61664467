use crate::arguments::{OutputArgs, RetryArgs, ScriptArgs, SetArgs};
use crate::outcome::{Interrupted, WrongUsage, say};
use crate::prompt::Prompt;
use crate::remote::{Ending, Folder, RemoteCatalog, await_insertion, follow, row_limit};
use anyhow::{Context, Result, bail};
use freshet_node::api::NewQuery;
use freshet_node::{Client, Start, Subscription, parse_start};
use freshet_sql::{Query, Script, Step, ends_statement};
use std::io::{self, IsTerminal, Write};
use std::time::Duration;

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
    /// Run each SELECT once over what its streams hold now; a query's name is its current table
    #[arg(long, conflicts_with_all = ["name", "on", "from", "detach", "emit"])]
    snapshot: bool,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    retry: RetryArgs,
    #[command(flatten)]
    set: SetArgs,
    #[command(flatten)]
    folder: Folder,
}

pub fn run(mut args: Args) -> Result<()> {
    if args.snapshot {
        args.output.emit = Some(freshet_formats::Emit::Final);
    }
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
        let mut catalog = RemoteCatalog::new(self.client.clone()).with_queries(self.args.snapshot);
        while let Some(step) = script.next_step(&mut catalog)? {
            match step {
                Step::Text(text) => io::stdout().write_all(text.as_bytes())?,
                Step::Query(query) if self.args.snapshot => {
                    self.print(self.client.snapshot(query)?)?
                }
                Step::Query(query) => self.ask(query, None, script.run_on())?,
                Step::Insert(query, table) => self.ask(query, Some(table.name), script.run_on())?,
            }
        }
        Ok(())
    }

    fn ask(&self, query: Query, into: Option<String>, run_on: Option<&str>) -> Result<()> {
        let Args { name, on, from, detach, retry, .. } = &self.args;
        let (name, on, run_on) = (name.clone(), on.clone(), run_on.map(str::to_owned));
        let (has_code, reads_streams) =
            (!query.plan.functions().is_empty(), !query.plan.sources.is_empty());
        let query = NewQuery { name, on, run_on, from: *from, into, ..NewQuery::of(query) };
        let client = if has_code { self.client.patient() } else { self.client.clone() };
        if *detach {
            return Ok(writeln!(io::stdout(), "{}", client.detach(query)?.name)?);
        } else if query.into.is_some() {
            let name = client.detach(query)?.name;
            if io::stderr().is_terminal() && reads_streams {
                say(format_args!(
                    "Query `{name}` writes until its streams close. Ctrl-C stops it; --detach would leave it running."
                ));
            }
            return await_insertion(
                self.client.clone(),
                &name,
                retry.retry_for.unwrap_or(Duration::from_secs(30)),
            );
        }
        let results = client.query(query)?;
        if io::stderr().is_terminal() && *from == Start::Now && reads_streams {
            let (name, entity) = (&results.name, &results.entity);
            say(format_args!(
                "Query `{name}` runs on `{entity}`, and reads new rows only. Ctrl-C stops it."
            ));
        }
        self.print(results)
    }

    fn print(&self, mut results: Subscription) -> Result<()> {
        let limit = row_limit(&results.plan);
        match follow(&mut results, &self.args.output, &self.args.retry, limit)? {
            Ending::Cancelled => bail!("query `{}` was cancelled", results.name),
            Ending::Interrupted => bail!(Interrupted),
            Ending::Finished => Ok(()),
        }
    }

    /// Runs each statement when its `;` has been read. At a terminal there is a prompt, and neither
    /// an error nor Ctrl-C during a query ends the session.
    fn run_standard_input(&self, mut script: Script) -> Result<()> {
        let at_terminal = io::stdin().is_terminal();
        let mut prompt = at_terminal
            .then(|| Prompt::open(self.client.clone(), &self.args.folder.path()))
            .transpose()?;
        while let Some(text) = prompt.as_mut().map_or_else(read_statements, Prompt::read)? {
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
fn read_statements() -> Result<Option<String>> {
    let mut text = String::new();
    loop {
        if io::stdin().read_line(&mut text).context("standard input")? == 0 {
            return Ok((!text.trim().is_empty()).then_some(text));
        }
        if ends_statement(&text) {
            return Ok(Some(text));
        }
    }
}
