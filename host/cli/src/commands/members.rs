use crate::remote::{Folder, write_table};
use anyhow::Result;
use std::io::{self, Write};

/// List the federation's entities, and this entity's processors and clients
#[derive(clap::Args)]
#[command(after_help = "Example:\n  freshet members --dir a")]
pub struct Args {
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    folder: Folder,
}

pub fn run(args: Args) -> Result<()> {
    let (members, mut out) = (args.folder.client()?.members()?, io::stdout().lock());
    if args.json {
        return Ok(writeln!(out, "{}", serde_json::to_string_pretty(&members)?)?);
    }
    let rows = members.into_iter().map(|member| {
        let state = member.up.map_or("", |up| if up { "up" } else { "down" });
        let role = format!("{:?}", member.role).to_lowercase();
        [member.name, role, state.to_owned(), member.key.unwrap_or_default()]
    });
    Ok(write_table(&mut out, ["MEMBER", "ROLE", "STATE", "KEY"], rows)?)
}
