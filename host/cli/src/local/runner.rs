//! Runs one query on local inputs and prints its results.

use super::Files;
use super::connectors::{Sink, Source};
use super::feeding::{Feed, Feedback, feed_in_time_order};
use super::printer::{Printer, Target};
use crate::arguments::OutputArgs;
use crate::outcome::on_interrupt;
use anyhow::{Result, ensure};
use freshet_connectors::Connector;
use freshet_entity::{Entity, Options, Query, QuerySpec};
use freshet_formats::{Emit, Output, ReadSettings};
use indicatif::{ProgressBar, ProgressStyle};
use std::io::{self};
use std::sync::atomic::Ordering;
use std::sync::mpsc::{self};
use std::time::Duration;

/// Smaller inputs are read before a progress bar could be seen.
const PROGRESS_FROM_BYTES: u64 = 50_000_000;

/// What `--report` writes: totals over a script's queries.
#[derive(Default, serde::Serialize)]
pub struct Report {
    pub rows_in: u64,
    pub rows_out: u64,
    pub late_rows: u64,
    pub moves: u64,
    pub seconds: f64,
    pub execution_seconds: f64,
    pub peak_state_bytes: u64,
}

pub struct Runner {
    pub entity: Entity,
    pub options: Options,
    pub output: OutputArgs,
}

impl Runner {
    pub fn run(
        &self,
        query: freshet_sql::Query,
        into: Option<&str>,
        files: &mut Files,
        report: &mut Report,
    ) -> Result<()> {
        let freshet_sql::Query { sql, plan } = query;
        let into = into.and_then(|name| files.table_named(name)).cloned();
        let into = into.filter(|table| Connector::of(table) != Some(Connector::Print));
        if let Some(table) = &into {
            let fix = "give it a 'connector', or write to a stream with `freshet sql`";
            ensure!(
                Connector::of(table).is_some(),
                "table `{}` is only read\n  fix: {fix}",
                table.name
            );
            freshet_connectors::check_sink(table, plan.output().updating)?;
        }
        let open = |source: &freshet_model::plan::Source| match files.connected(&source.table.name)
        {
            Some(table) => freshet_connectors::check_source(table)
                .map(|()| Opened::Connector(table.clone().into())),
            None => files.open(&source.table).map(Opened::Files),
        };
        let opened = plan.sources.iter().map(open).collect::<Result<Vec<_>>>()?;
        let live = opened.iter().any(Opened::is_live);
        let is_endless = opened.iter().any(|it| matches!(it, Opened::Connector(_)) && it.is_live());
        let limit = crate::remote::row_limit(&plan).filter(|_| is_endless);
        let emit = self.output.emit.unwrap_or(if live { Emit::Changes } else { Emit::Final });
        let output = Output::of_plan(&plan, self.output.format, emit);
        let (warnings, warned) = mpsc::channel();
        let progress = progress_bar(opened.iter().map(Opened::size).sum());
        let feedback = Feedback { rows: Default::default(), warnings, progress };

        let (name, offsets) = ("run".to_owned(), vec![0; plan.sources.len()]);
        let Query { inputs, results, handle } =
            self.entity.submit(QuerySpec { name, sql, plan: plan.clone(), offsets })?;
        let interrupted = handle.clone();
        on_interrupt(move || interrupted.cancel())?;

        let (batch_rows, threads) = (self.options.batch_rows, self.options.threads);
        let settings = ReadSettings { batch_rows, threads, zone: plan.settings.zone.clone() };
        // Files share a thread. A pipe has its own, because it may keep it waiting.
        let (mut groups, mut connected) = (vec![Vec::new()], Vec::new());
        for ((source, opened), input) in plan.sources.iter().zip(opened).zip(inputs) {
            let file = match opened {
                Opened::Files(file) => file,
                Opened::Connector(mut table) => {
                    // The script's idle timeout is in the plan.
                    table.event_time.clone_from(&source.table.event_time);
                    connected.push(Source::start(
                        &table,
                        &source.columns,
                        &settings.zone,
                        (&self.entity, input),
                        &feedback,
                    )?);
                    continue;
                }
            };
            let (table, is_live) = (&source.table, file.is_live());
            let reader = file.read(table, &source.columns, &settings)?;
            let stamper = self.entity.stamper(table, &source.columns, None, &settings.zone)?;
            let feed = Feed { table: table.name.clone(), reader, stamper, input, is_live };
            if is_live { groups.push(vec![feed]) } else { groups[0].push(feed) }
        }
        for feeds in groups {
            let feedback = feedback.clone();
            std::thread::Builder::new()
                .name("feed".into())
                .spawn(move || feed_in_time_order(feeds, &feedback))?;
        }

        let printer = Printer { results, warned, progress: feedback.progress, live, limit };
        let target = match &into {
            Some(table) => Sink::start(table, &settings.zone, handle.clone()).map(Target::Sink),
            None => Ok(Target::printing(output)),
        };
        let printed = target.and_then(|target| printer.print(target).map_err(name_the_output));
        // A source may be waiting for the query to take its rows.
        if printed.is_err() || limit.is_some() {
            handle.cancel();
        }
        connected.iter().for_each(Source::tell_of_bad_messages);
        let (rows_out, late) = printed?;
        let usage = handle.usage();
        report.rows_in += feedback.rows.load(Ordering::Relaxed);
        report.rows_out += rows_out;
        report.late_rows += late.rows;
        report.moves += handle.moves();
        report.execution_seconds += Duration::from_micros(usage.execution_time).as_secs_f64();
        report.peak_state_bytes = report.peak_state_bytes.max(usage.peak_state_bytes);
        Ok(())
    }
}

enum Opened {
    Files(freshet_formats::Input),
    Connector(Box<freshet_model::Table>),
}

impl Opened {
    fn is_live(&self) -> bool {
        match self {
            Self::Files(input) => input.is_live(),
            Self::Connector(table) => !freshet_connectors::is_bounded(table),
        }
    }

    fn size(&self) -> Option<u64> {
        if let Self::Files(input) = self { input.size() } else { None }
    }
}

impl Drop for Runner {
    fn drop(&mut self) {
        self.entity.stop();
    }
}

/// A query's own failures are text, so an IO error can only be from writing its results.
fn name_the_output(error: anyhow::Error) -> anyhow::Error {
    if error.is::<io::Error>() { error.context("cannot write to standard output") } else { error }
}

/// A bar on standard error, if that is a terminal and the input is long.
fn progress_bar(bytes: Option<u64>) -> ProgressBar {
    let Some(bytes) = bytes.filter(|&bytes| bytes >= PROGRESS_FROM_BYTES) else {
        return ProgressBar::hidden();
    };
    let style = ProgressStyle::with_template("{wide_bar} {bytes}/{total_bytes}, {eta} left");
    ProgressBar::new(bytes).with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
}
