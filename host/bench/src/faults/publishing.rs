//! How fast `freshet publish` has rows synced to the owner's disk, beside only reading them.

use super::readers::{TABLE, row};
use crate::federation::Federation;
use crate::markdown::{Table, count};
use crate::process;
use crate::statistics::median;
use anyhow::{Result, ensure};
use serde::Serialize;
use std::fmt;
use std::path::Path;
use std::process::Command;

const RUNS: u64 = 3;

#[derive(Serialize)]
pub struct Figures {
    rows: u64,
    /// In rows a second.
    stored: f64,
    only_read: f64,
}

pub fn measure(freshet: &Path, is_smoke: bool) -> Result<Figures> {
    let (rows, mut nodes) = (if is_smoke { 20_000 } else { 5_000_000 }, Federation::new(freshet)?);
    nodes.add_entity("a", &[])?;
    nodes.run("a", &["sql", "-e", TABLE])?;
    let input = nodes.write("t.csv", (0..rows).map(row))?;
    let mut read = Command::new(freshet);
    read.args(["run", "-e", &format!("{TABLE}; SELECT * FROM t"), "--format", "none", "--input"]);
    read.arg(format!("t={input}"));
    let rate = |command: &mut Command| {
        let times = (0..RUNS).map(|_| Ok(process::time(command)?.seconds));
        anyhow::Ok(rows as f64 / median(times.collect::<Result<Vec<_>>>()?))
    };
    let (stored, only_read) =
        (rate(&mut nodes.command("a", &["publish", "t", &input]))?, rate(&mut read)?);
    ensure!(nodes.stream("a", "t")?["log"]["next_offset"] == RUNS * rows, "the log lacks rows");
    Ok(Figures { rows, stored, only_read })
}

impl fmt::Display for Figures {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut table =
            Table::new([format!("{} rows of CSV, 4 columns", count(self.rows)), "M rows/s".into()]);
        for (name, rate) in
            [("`publish`, synced", self.stored), ("`run`, which stores nothing", self.only_read)]
        {
            table.push([name.to_owned(), format!("{:.2}", rate / 1e6)]);
        }
        write!(f, "{table}")
    }
}
