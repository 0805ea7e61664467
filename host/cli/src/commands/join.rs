use crate::outcome::say;
use crate::remote::Folder;
use anyhow::Result;
use freshet_node::Home;

/// Join a federation, or an entity as its processor or client, with an invitation
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  freshet join \"$(freshet invite --dir a)\" --dir b --name analytics"
)]
pub struct Args {
    /// The line that `freshet invite` printed
    token: String,
    /// The new member's name, by which the others know it
    #[arg(long)]
    name: String,
    #[command(flatten)]
    folder: Folder,
}

pub fn run(Args { token, name, folder }: Args) -> Result<()> {
    let home = Home::join(&folder.path(), &name, &token)?;
    let path = home.path().display();
    let joined = match home.employer()? {
        Some(entity) if home.is_client() => {
            say(format_args!(
                "`{name}` is a client of entity `{entity}`. Try: freshet sql --dir {path}"
            ));
            return Ok(());
        }
        Some(entity) => format!("entity `{entity}` as a processor"),
        None => "the federation".to_owned(),
    };
    say(format_args!("`{name}` has joined {joined}. Start its node: freshet node --dir {path}"));
    Ok(())
}
