use super::invite::Role;
use crate::outcome::say;
use crate::remote::Folder;
use anyhow::Result;
use freshet_node::api::MemberRole;

/// Remove an entity, or a processor or client of this one, for good, and cut its connections
#[derive(clap::Args)]
#[command(after_help = "Example:\n  freshet remove analytics --dir a")]
pub struct Args {
    /// As `freshet members` shows it
    name: String,
    /// Which it is, if an entity and a part of this one have the name
    #[arg(long = "as", value_enum)]
    role: Option<Role>,
    #[command(flatten)]
    folder: Folder,
}

pub fn run(Args { name, role, folder }: Args) -> Result<()> {
    let role = role.map(|role| match role {
        Role::Entity => MemberRole::Entity,
        Role::Processor => MemberRole::Processor,
        Role::Client => MemberRole::Client,
    });
    folder.client()?.remove_member(&name, role)?;
    say(format_args!("`{name}` is removed."));
    Ok(())
}
