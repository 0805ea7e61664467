//! Passes a local query's results on, and tells of its warnings.

use super::connectors::Sink;
use crate::outcome::{pass_on, warn};
use anyhow::{Result, bail};
use freshet_entity::Results;
use freshet_formats::{Emit, Output, OutputFormat, ResultWriter};
use freshet_model::Batch;
use freshet_model::results::{Event, LateRows};
use indicatif::{ProgressBar, ProgressDrawTarget};
use std::io::{self, IsTerminal};
use std::sync::mpsc::Receiver;
use std::time::{Duration, Instant};

/// How often a query that may never end repeats that rows were late.
const LATE_WARNING_PERIOD: Duration = Duration::from_secs(10);

/// Where results go.
pub(super) enum Target {
    Printed { writer: Box<ResultWriter>, shares_terminal: bool },
    Sink(Sink),
}

impl Target {
    pub fn printing(output: Output) -> Self {
        let held = output.updating && matches!(output.emit, Emit::Final);
        let silent = held || matches!(output.format, OutputFormat::None);
        let writer = ResultWriter::new(Box::new(io::stdout()), output).into();
        Self::Printed { writer, shares_terminal: !silent && io::stdout().is_terminal() }
    }

    fn flush(&mut self) -> io::Result<()> {
        if let Self::Printed { writer, .. } = self { writer.flush() } else { Ok(()) }
    }

    /// A table that was cut short is not the final one, so only what was streamed is kept.
    fn finish(self, is_whole: bool) -> Result<u64> {
        match self {
            Self::Printed { writer, .. } if is_whole => Ok(writer.finish()?),
            Self::Printed { mut writer, .. } => Ok(writer.flush().map(|()| 0)?),
            Self::Sink(sink) => sink.finish(),
        }
    }
}

pub(super) struct Printer {
    pub results: Results,
    pub warned: Receiver<String>,
    pub progress: ProgressBar,
    pub live: bool,
    /// After so many rows the query has given all, though its sources go on.
    pub limit: Option<u64>,
}

impl Printer {
    /// Prints until the query ends, and gives the number of rows and those that were late.
    pub fn print(mut self, mut target: Target) -> Result<(u64, LateRows)> {
        let (mut late, mut said_late, mut said_at) = (LateRows::default(), 0, None::<Instant>);
        let mut rows = 0;
        let failure = loop {
            if self.limit.is_some_and(|limit| rows >= limit) {
                break None;
            }
            let event = match self.results.try_next_event() {
                Some(event) => event,
                None => target.flush().map(|()| self.results.next_event())?,
            };
            self.warned.try_iter().for_each(|warning| self.warn(warning));
            match event {
                Event::Rows(batch) => {
                    rows += batch.rows as u64;
                    self.pass_to(&mut target, batch)?;
                }
                Event::Progress(_) => {}
                Event::Warning(text) => self.progress.suspend(|| pass_on(&text)),
                Event::Late(total) => late = total,
                Event::Failed(reason) => break Some(reason),
                Event::Finished => break None,
            }
            let due = said_at.is_none_or(|at| at.elapsed() >= LATE_WARNING_PERIOD);
            if self.live && due && late.rows > said_late {
                late.warning().into_iter().for_each(warn);
                (said_late, said_at) = (late.rows, Some(Instant::now()));
            }
        };
        self.hide_progress();
        let rows = target.finish(failure.is_none())?;
        late.warning().filter(|_| late.rows > said_late).into_iter().for_each(warn);
        match failure {
            Some(reason) => bail!(reason),
            None => Ok((rows, late)),
        }
    }

    fn pass_to(&self, target: &mut Target, batch: Batch) -> Result<()> {
        match target {
            Target::Sink(sink) => sink.write(batch),
            Target::Printed { writer, shares_terminal } => {
                if *shares_terminal && !self.progress.is_hidden() {
                    self.hide_progress();
                }
                writer.write(&batch)?;
            }
        }
        Ok(())
    }
    fn warn(&self, warning: String) {
        self.progress.suspend(|| warn(warning));
    }

    fn hide_progress(&self) {
        self.progress.finish_and_clear();
        self.progress.set_draw_target(ProgressDrawTarget::hidden());
    }
}
