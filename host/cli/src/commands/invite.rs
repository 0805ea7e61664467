use crate::remote::Folder;
use anyhow::Result;
use freshet_node::api::NewInvitation;
use std::io::Write;
use std::time::Duration;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub(super) enum Role {
    /// An organisation with its own streams and engine
    Entity,
    /// Another node of this entity, to share its queries
    Processor,
    /// A user of this entity who runs no node
    Client,
}

/// Print a token that lets one entity, processor or client join
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  freshet invite --dir a --expires 7d\n  freshet invite --dir a --as processor"
)]
pub struct Args {
    /// What the invited member is to be
    #[arg(long = "as", value_enum, default_value = "entity")]
    role: Role,
    /// Let the invited entity invite others; only the founder can
    #[arg(long)]
    admin: bool,
    /// How long the token stays good
    #[arg(long, value_name = "TIME", default_value = "24h", value_parser = crate::arguments::parse_time)]
    expires: Duration,
    #[command(flatten)]
    folder: Folder,
}

pub fn run(args: Args) -> Result<()> {
    let valid_for_ms = args.expires.as_millis() as u64;
    let (processor, client) = (args.role == Role::Processor, args.role == Role::Client);
    let invitation = NewInvitation { valid_for_ms, administrator: args.admin, processor, client };
    let token = args.folder.client()?.invite(&invitation)?;
    Ok(writeln!(std::io::stdout(), "{token}")?)
}
