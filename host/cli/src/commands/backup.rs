use crate::outcome::say;
use crate::remote::Folder;
use anyhow::Result;
use freshet_node::Copied;
use std::path::PathBuf;

/// Copy an entity's key, catalog, streams, functions and ledger, while its node runs or not
#[derive(clap::Args)]
#[command(after_help = "Example:\n  freshet backup backups/monday --dir a")]
pub struct Args {
    /// A new folder for the copy
    to: PathBuf,
    #[command(flatten)]
    folder: Folder,
}

pub fn run(Args { to, folder }: Args) -> Result<()> {
    let copied = freshet_node::backup(&folder.path(), &to)?;
    say(format_args!(
        "Copied {} to {}. It holds the entity's secret key, and its connectors' secrets.",
        describe(&copied),
        to.display()
    ));
    Ok(())
}

pub(super) fn describe(Copied { entity, streams }: &Copied) -> String {
    let rows: u64 = streams.iter().map(|(_, rows)| rows).sum();
    format!("entity `{entity}`, with {rows} row(s) in {} stream(s),", streams.len())
}
