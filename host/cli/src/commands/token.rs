use crate::remote::Folder;
use anyhow::Result;
use std::io::Write;

/// Print a node's token: the bearer token for HTTP, and the password for PostgreSQL clients
#[derive(clap::Args)]
#[command(after_help = "Example:\n  PGPASSWORD=$(freshet token --dir a) psql -h 127.0.0.1 -p 5433")]
pub struct Args {
    #[command(flatten)]
    folder: Folder,
}

pub fn run(Args { folder }: Args) -> Result<()> {
    Ok(writeln!(std::io::stdout(), "{}", folder.home()?.token()?)?)
}
