use crate::outcome::say;
use crate::remote::Folder;
use anyhow::Result;

#[derive(Clone, Copy, clap::ValueEnum)]
enum Secret {
    /// The key on a node's or client's links. A running node restarts itself to take it
    Key,
    /// The bearer token for a node's HTTP port
    Token,
}

/// Replace a key or a token, with no need to join again
#[derive(clap::Args)]
#[command(after_help = "Example:\n  freshet rotate key --dir a")]
pub struct Args {
    #[arg(value_enum)]
    secret: Secret,
    #[command(flatten)]
    folder: Folder,
}

pub fn run(Args { secret, folder }: Args) -> Result<()> {
    let home = folder.home()?;
    say(match secret {
        Secret::Key => home.replace_key().map(|()| "The key is replaced.")?,
        Secret::Token => {
            home.replace_token().map(|()| "The token is replaced; `freshet token` prints it.")?
        }
    });
    Ok(())
}
