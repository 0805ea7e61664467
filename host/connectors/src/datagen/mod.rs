//! Generated rows, at a steady rate.

mod values;

use crate::declaration::{Declaration, Value, refuse};
use crate::settings::Settings;
use crate::source::Intake;
use anyhow::Result;
use freshet_formats::OptionError;
use freshet_model::{Batch, Table, names};
use std::time::{Duration, Instant};
use values::{Generator, Reading};

const TICK: Duration = Duration::from_millis(20);
const BATCH_BYTES: usize = 2 << 20;

pub const DECLARATION: Declaration = Declaration {
    required: &[],
    options: &[&[
        ("rows-per-second", Value::Whole),
        ("number-of-rows", Value::Whole),
        ("seed", Value::Whole),
        ("fields.", Value::Text),
    ]],
    has_format: false,
};

struct Recipe {
    columns: Vec<Generator>,
    /// `None` if it never ends.
    rows: Option<u64>,
}

fn recipe(table: &Table) -> Result<Recipe, OptionError> {
    let settings = Settings::plain(table.options.clone());
    let mut reading = Reading {
        settings: &settings,
        known: Vec::new(),
        rows: settings.whole("number-of-rows").ok().flatten(),
    };
    let columns = table
        .columns
        .iter()
        .map(|it| reading.generator(&format!("fields.{}", it.name), &it.data_type));
    let columns = columns.collect::<Result<_, _>>()?;
    if let Some(key) =
        table.options.keys().find(|key| key.starts_with("fields.") && !reading.known.contains(key))
    {
        let fix = names::suggest(key, reading.known.iter().map(String::as_str));
        return Err(refuse(
            key,
            format_args!("no column of this table has the option `{key}`"),
            fix,
        ));
    }
    Ok(Recipe { columns, rows: reading.rows })
}

pub fn check(table: &Table) -> Result<(), OptionError> {
    if table.options.get("rows-per-second").is_some_and(|rate| rate.trim().parse() == Ok(0)) {
        return Err(refuse("rows-per-second", "no row would ever come", "give 1 or more"));
    }
    recipe(table).map(drop)
}

pub fn is_bounded(table: &Table) -> bool {
    recipe(table).is_ok_and(|recipe| recipe.rows.is_some())
}

pub async fn read(settings: &Settings, intake: &mut Intake<'_>) -> Result<()> {
    let Recipe { columns, rows: end } = recipe(&intake.endpoint.table)?;
    let rate = settings.whole("rows-per-second")?.unwrap_or(10_000) as f64;
    let seed = settings.whole("seed")?.unwrap_or_else(|| fastrand::u64(..));
    let (mut done, mut due, mut most) = (intake.place()?.unwrap_or(0), Instant::now(), 1);
    intake.monitor.running();
    while end.is_none_or(|end| done < end) {
        tokio::time::sleep_until(due.into()).await;
        // A slow write is made up for, but a long halt earns no burst.
        let behind = due.elapsed().min(10 * TICK);
        let rows = (((behind + TICK).as_secs_f64() * rate) as u64)
            .clamp(1, most)
            .min(end.unwrap_or(u64::MAX) - done);
        due = Instant::now() - behind + Duration::from_secs_f64(rows as f64 / rate);
        let mut seeds = fastrand::Rng::with_seed(seed);
        let values = columns
            .iter()
            .map(|it| it.column(done..done + rows, seeds.u64(..), freshet_entity::now()));
        let batch = Batch::new(rows as usize, values.collect());
        (done, most) =
            (done + rows, (BATCH_BYTES / (batch.byte_size() / batch.rows + 8)).max(1) as u64);
        intake.store(batch, &done)?;
        tokio::task::yield_now().await;
    }
    Ok(())
}
