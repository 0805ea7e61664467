//! Files: read once, followed as they grow and are rotated, or written.

mod follow;
mod place;
mod write;

use crate::declaration::{Declaration, Value};
use crate::settings::Settings;
use crate::source::{GATHERED_BYTES, Intake};
use crate::worker::Fatal;
use anyhow::{Result, ensure};
use freshet_formats::{Input, ReadSettings};
use freshet_model::Batch;
use serde::{Deserialize, Serialize};

pub use write::{Writer, check_sink};

pub const MONITOR_INTERVAL: &str = "source.monitor-interval";

pub const DECLARATION: Declaration = Declaration {
    required: &[],
    options: &[&[
        ("path", Value::Text),
        (MONITOR_INTERVAL, Value::Time),
        ("sink.rolling-policy.file-size", Value::Size),
        ("sink.rolling-policy.rollover-interval", Value::Time),
    ]],
    has_format: true,
};

fn path_in(settings: &Settings) -> Result<&str> {
    let path =
        settings.get("path").ok_or(Fatal("the table has no 'path'\n  fix: add one".into()))?;
    let local = path.strip_prefix("file://").unwrap_or(path);
    ensure!(
        !local.contains("://") && local != "-",
        Fatal(format!("`{path}` is not a path on this machine\n  fix: give one"))
    );
    Ok(local)
}

/// Of files that are read once.
#[derive(Serialize, Deserialize)]
struct Place {
    rows: u64,
    /// Of all the files.
    bytes: u64,
}

pub async fn read(settings: &Settings, intake: &mut Intake<'_>) -> Result<()> {
    let path = path_in(settings)?;
    if let Some(interval) = settings.time(MONITOR_INTERVAL)? {
        return follow::follow(path, interval, intake).await;
    }
    let input = Input::open(path)?;
    let bytes = input.size().ok_or(Fatal(format!(
        "{path}: this is a pipe or a device\n  fix: give it to `freshet publish`"
    )))?;
    let place = intake.place()?.unwrap_or(Place { rows: 0, bytes });
    ensure!(
        place.bytes == bytes,
        Fatal(format!(
            "{path}: it has changed since its first {} rows were read\n  fix: drop the table, and create it again",
            place.rows
        ))
    );
    intake.monitor.running();
    read_whole(input, place.rows, intake, |intake, batch, rows| {
        intake.store(batch, &Place { rows, bytes })
    })
    .await
}

/// Gives `store` each batch after the rows that are `done`, and how many are done with it.
async fn read_whole(
    input: Input,
    done: u64,
    intake: &mut Intake<'_>,
    mut store: impl FnMut(&mut Intake<'_>, Batch, u64) -> Result<()>,
) -> Result<()> {
    let settings =
        ReadSettings { batch_rows: 16_384, threads: 1, zone: intake.endpoint.zone.clone() };
    let mut reader =
        input.read(&intake.table, &Vec::from_iter(0..intake.table.columns.len()), &settings)?;
    let mut read = 0;
    while let Some(batch) = reader.next_batch().map_err(|why| Fatal(why.to_string()))? {
        let known = done.saturating_sub(read).min(batch.rows as u64) as usize;
        read += known as u64;
        let mut left = vec![if known > 0 { batch.slice(known..batch.rows) } else { batch }];
        // Each part goes in one write, and so with its own place.
        while let Some(part) = left.pop().filter(|it| it.rows > 0) {
            if part.rows > 1 && part.byte_size() > GATHERED_BYTES {
                left.extend([part.slice(part.rows / 2..part.rows), part.slice(0..part.rows / 2)]);
            } else {
                read += part.rows as u64;
                store(intake, part, read)?;
                tokio::task::yield_now().await;
            }
        }
    }
    reader.warnings().into_iter().for_each(|warning| intake.note_lapses(1, warning));
    Ok(())
}
