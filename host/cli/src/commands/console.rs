use crate::remote::Folder;
use anyhow::Result;
use std::io::Write;

/// Print an address that opens a node's web console; it holds the node's token
#[derive(clap::Args)]
#[command(after_help = "Example:\n  xdg-open \"$(freshet console --dir a)\"")]
pub struct Args {
    #[command(flatten)]
    folder: Folder,
}

pub fn run(Args { folder }: Args) -> Result<()> {
    Ok(writeln!(std::io::stdout(), "{}", folder.home()?.console_url()?)?)
}
