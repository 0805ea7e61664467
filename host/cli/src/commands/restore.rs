use crate::outcome::say;
use crate::remote::Folder;
use anyhow::Result;
use std::path::PathBuf;

/// Make a node's folder from a backup. Queries that read its streams end, and say why
#[derive(clap::Args)]
#[command(after_help = "Example:\n  freshet restore backups/monday --dir a")]
pub struct Args {
    /// A folder that `freshet backup` made
    from: PathBuf,
    #[command(flatten)]
    folder: Folder,
}

pub fn run(Args { from, folder }: Args) -> Result<()> {
    let path = folder.path();
    let copied = super::backup::describe(&freshet_node::restore(&from, &path)?);
    let path = path.display();
    say(format_args!("Restored {copied} to {path}. Start its node: freshet node --dir {path}"));
    Ok(())
}
