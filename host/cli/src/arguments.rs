//! Arguments that several commands share.

use anyhow::{Context, Result};
use freshet_formats::{Emit, OutputFormat};
use freshet_sql::Script;
use std::io::Read;
use std::path::PathBuf;

/// Far above any real script, and small enough that a data file given by mistake is refused quickly.
const MAX_SCRIPT_BYTES: u64 = 16 << 20;

#[derive(clap::Args)]
pub struct ScriptArgs {
    /// A file of SQL statements
    #[arg(value_name = "FILE.sql")]
    file: Option<PathBuf>,
    /// The statements themselves
    #[arg(short = 'e', value_name = "SQL", conflicts_with = "file", allow_hyphen_values = true)]
    sql: Option<String>,
}

impl ScriptArgs {
    /// What was given for the file, if there is no such file and it could be a query's name.
    pub fn as_name(&self) -> Option<&str> {
        let name = self.file.as_ref().filter(|file| !file.is_file())?.to_str()?;
        (!name.contains('/') && !name.to_lowercase().ends_with(".sql")).then_some(name)
    }
    /// The parsed script, if one was given.
    pub fn parse(&self) -> Result<Option<Script>> {
        let (origin, text) = match (&self.file, &self.sql) {
            (Some(file), _) => {
                let origin = file.display().to_string();
                let text = read_script(file)
                    .with_context(|| format!("{origin}: cannot read the script"))?;
                (origin, text)
            }
            (None, Some(sql)) => ("-e".to_owned(), sql.clone()),
            (None, None) => return Ok(None),
        };
        Ok(Some(Script::parse(&origin, text.trim_start_matches('\u{feff}'))?))
    }
}

fn read_script(file: &PathBuf) -> Result<String> {
    let mut bytes = Vec::new();
    std::fs::File::open(file)?.take(MAX_SCRIPT_BYTES + 1).read_to_end(&mut bytes)?;
    anyhow::ensure!(
        bytes.len() as u64 <= MAX_SCRIPT_BYTES,
        "it is larger than {} MB\n  fix: give data files with --input NAME=PATH",
        MAX_SCRIPT_BYTES >> 20
    );
    String::from_utf8(bytes).ok().context("it is not UTF-8\n  fix: save it as UTF-8")
}

#[derive(clap::Args)]
pub struct OutputArgs {
    /// How to print results: table, csv, jsonl, or none to compute and discard them
    #[arg(long, default_value = "table")]
    pub format: OutputFormat,
    /// final: the table as it stands when the input ends; changes: each change at once
    /// [default: final for files, else changes]
    #[arg(long)]
    pub emit: Option<Emit>,
}

#[derive(clap::Args)]
pub struct SetArgs {
    /// Set an option; may be repeated
    #[arg(long = "set", value_name = "KEY=VALUE", value_parser = split_pair)]
    pub options: Vec<(String, String)>,
}

pub fn split_pair(text: &str) -> Result<(String, String), String> {
    let pair = text.split_once('=').filter(|(name, value)| !name.is_empty() && !value.is_empty());
    let (name, value) = pair.ok_or("write a name, `=` and a value")?;
    Ok((name.to_owned(), value.to_owned()))
}

pub fn parse_time(text: &str) -> Result<std::time::Duration, &'static str> {
    freshet_node::Options::duration(text).ok_or("give a length of time, such as 30s, 24h or 7d")
}

/// The same, or 0.
pub fn parse_patience(text: &str) -> Result<std::time::Duration, &'static str> {
    if matches!(text, "0" | "0s") { Ok(Default::default()) } else { parse_time(text) }
}

#[derive(clap::Args)]
pub struct RetryArgs {
    /// How long to wait for a node that is lost, and then go on with the next result [default: 30s]
    #[arg(long, value_name = "TIME", value_parser = parse_patience)]
    pub retry_for: Option<std::time::Duration>,
}
