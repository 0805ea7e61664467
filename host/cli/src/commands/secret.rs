use crate::outcome::say;
use crate::remote::Folder;
use anyhow::{Context, Result};
use freshet_node::SecretStore;
use std::io::{self, IsTerminal, Read, Write};

/// Enough to be refused as too long.
const MOST_READ: u64 = 1 << 20;

/// Keep the credentials that tables refer to as ${secret:NAME}
#[derive(clap::Args)]
#[command(mut_arg("dir", |dir| dir.global(true)))]
#[command(after_help = "Example:\n  freshet secret set kafka --dir a < password.txt")]
pub struct Args {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    folder: Folder,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Store or replace a secret. Connectors use it from their next attempt to connect
    #[command(after_help = "Example:\n  freshet secret set kafka --dir a < password.txt")]
    Set {
        name: String,
        /// Other users of this machine can see it here [default: read from standard input]
        value: Option<String>,
    },
    /// Print the names of the secrets
    #[command(after_help = "Example:\n  freshet secret list --dir a")]
    List,
    /// Delete a secret
    #[command(after_help = "Example:\n  freshet secret remove kafka --dir a")]
    Remove { name: String },
}

pub fn run(Args { action, folder }: Args) -> Result<()> {
    // The first node's folder has them, whether that node runs or not.
    let home = folder.home()?;
    let (store, client) =
        (SecretStore::of(&home), home.employer()?.map(|_| folder.client()).transpose()?);
    match action {
        Action::Set { name, value } => {
            let value = value.map_or_else(|| read_value(&name), Ok)?;
            match client {
                Some(client) => client.set_secret(&name, value),
                None => store.set(&name, &value),
            }
        }
        Action::List => {
            let names = client.map_or_else(|| store.names(), |client| client.secrets())?;
            Ok(names.iter().try_for_each(|name| writeln!(io::stdout(), "{name}"))?)
        }
        Action::Remove { name } => {
            client.map_or_else(|| store.remove(&name), |client| client.remove_secret(&name))
        }
    }
}

/// Less its last line end.
fn read_value(name: &str) -> Result<String> {
    let mut value = String::new();
    if io::stdin().is_terminal() {
        say(format_args!("Type the value of `{name}`, which is not shown:"));
        value = console::Term::stderr().read_secure_line()?;
    } else {
        io::stdin().take(MOST_READ).read_to_string(&mut value).context("standard input")?;
    }
    let line = value.strip_suffix('\n').unwrap_or(&value);
    Ok(line.strip_suffix('\r').unwrap_or(line).to_owned())
}
