use anyhow::Result;
use clap_complete::Shell;
use std::io::Write;

/// Print a script that makes a shell complete Freshet's commands
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  freshet completions bash > ~/.local/share/bash-completion/completions/freshet"
)]
pub struct Args {
    shell: Shell,
}

pub fn run(Args { shell }: Args, mut command: clap::Command) -> Result<()> {
    // The library panics on a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command, "freshet", &mut script);
    Ok(std::io::stdout().write_all(&script)?)
}
