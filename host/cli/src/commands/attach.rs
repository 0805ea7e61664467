use crate::arguments::{OutputArgs, RetryArgs};
use crate::outcome::{Interrupted, say, warn};
use crate::remote::{Ending, Folder, follow};
use anyhow::{Result, bail};

/// Print the results of a detached query
#[derive(clap::Args)]
#[command(after_help = "Example:\n  freshet attach q1 --dir a --after 1200")]
pub struct Args {
    /// The query's name, as `freshet status` shows it
    query: String,
    /// Begin after this result; they are numbered from 1 [default: with the oldest kept]
    #[arg(long, value_name = "N")]
    after: Option<u64>,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    retry: RetryArgs,
    #[command(flatten)]
    folder: Folder,
}

pub fn run(Args { query, after, output, retry, folder }: Args) -> Result<()> {
    let mut results = folder.first(retry.retry_for, |client| client.attach(&query, after))?;
    if after.is_none() && results.position() > 0 {
        warn(format_args!("the first {} results are no longer kept", results.position()));
    }
    let ending = follow(&mut results, &output, &retry, None);
    let (path, position) = (folder.path(), results.position());
    let again = format!("freshet attach {query} --dir {} --after {position}", path.display());
    match ending {
        Ok(Ending::Finished) => {}
        Ok(Ending::Cancelled) => say(format_args!("Query `{query}` was cancelled.")),
        Ok(Ending::Interrupted) => {
            say(format_args!("It runs on. To resume: {again}"));
            bail!(Interrupted);
        }
        Err(why) if results.is_cut_off() => bail!("{why:#}\n  to resume: {again}"),
        Err(why) => return Err(why),
    }
    Ok(())
}
