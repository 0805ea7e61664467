//! Waits for an `INSERT INTO`, as `follow` does for a `SELECT`.

use crate::outcome::{Interrupt, Interrupted, warn};
use anyhow::{Context, Result, bail};
use freshet_node::{Client, is_transient};
use std::time::{Duration, Instant};

const LOOK: Duration = Duration::from_millis(50);

/// Returns when all its results are written. Ctrl-C cancels it.
pub fn await_insertion(mut client: Client, name: &str, retry_for: Duration) -> Result<()> {
    let (interrupt, mut heard, mut told) = (Interrupt::watch()?, Instant::now(), None);
    while !interrupt.has_come() {
        std::thread::sleep(LOOK);
        let query = match client.find_query(name) {
            Err(why) if is_transient(&why) && heard.elapsed() < retry_for => {
                drop(client.reconnect());
                continue;
            }
            found => found?.with_context(|| format!("query `{name}` is gone"))?.status,
        };
        heard = Instant::now();
        match query.state.as_str() {
            "finished" => {
                query
                    .late_rows
                    .filter(|&rows| rows > 0)
                    .inspect(|rows| warn(format_args!("{rows} late row(s) were left out")));
                return Ok(());
            }
            "cancelled" => bail!("query `{name}` was cancelled"),
            "failed" => bail!(query.error.unwrap_or_default()),
            _ => {}
        }
        if let Some(why) = query.waiting_for.filter(|why| told.as_ref() != Some(why)) {
            warn(format_args!("query `{name}` waits: {}", told.insert(why)));
        }
    }
    client.cancel(name)?;
    bail!(Interrupted)
}
