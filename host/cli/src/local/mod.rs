//! Queries over local files, pipes and connectors, with no federation.

mod connectors;
mod feeding;
mod files;
mod functions;
mod printer;
mod runner;

pub use files::{Files, InputArgs};
pub use functions::LocalFunctions;
pub use runner::{Report, Runner};

use crate::arguments::{ScriptArgs, SetArgs};
use crate::outcome::WrongUsage;
use anyhow::Result;
use freshet_entity::Options;
use freshet_sql::{SETTINGS, Script};

/// Reads the script, and gives each `--set` to it, to the entity or to its adapter.
pub fn prepare(script: &ScriptArgs, set: &SetArgs) -> Result<(Script, Options)> {
    let missing = || WrongUsage("there is no script\n  fix: give a FILE.sql, or -e 'SQL'".into());
    let (mut script, mut options) = (script.parse()?.ok_or_else(missing)?, Options::default());
    for (key, value) in &set.options {
        if SETTINGS.contains(&key.as_str()) {
            script.set(key, value).map_err(WrongUsage)?;
        } else if key == "engine" {
            let message =
                format!("`engine` is no option here\n  fix: give `--engine {value}` to `run`");
            return Err(WrongUsage(message).into());
        } else if !options.set(key, value).map_err(WrongUsage)? {
            let known = Options::KEYS.iter().chain(SETTINGS).copied();
            options.offer(key, value, known).map_err(WrongUsage)?;
        }
    }
    Ok((script, options))
}
