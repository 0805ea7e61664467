//! A query on one host, from its start there, as its asker sees it.

use super::line::{Arrival, Line};
use super::table::Table;
use anyhow::{Result, bail};
use bytes::Bytes;
use freshet_federation::frames::{self, Answer, Report};
use freshet_federation::queries::{Cut, Mark, Notice, Order};
use freshet_model::results::LateRows;
use freshet_store::wire;

pub(in crate::queries) struct Run {
    pub line: Line,
    /// How many it has sent.
    pub(super) results: u64,
    pub(super) late: LateRows,
    pub(super) table: Option<Box<Table>>,
    pub(super) has_checkpoints: bool,
}

pub(in crate::queries) enum Step {
    /// A report's frame, and how many results it holds.
    Rows(Bytes, u64),
    Warning(Bytes),
    Late,
    Mark(Mark),
    Reached(u32, Answer<Cut>),
    Ended(Report),
    /// It has ended through no fault of the query, as its host says.
    Lost(String),
}

impl Run {
    pub(super) fn new(line: Line, table: Option<Table>, has_checkpoints: bool) -> Self {
        let (late, table) = (LateRows::default(), table.map(Box::new));
        Self { line, results: 0, late, table, has_checkpoints }
    }

    /// An error means that the host is lost. Dropping the future loses nothing.
    pub async fn next(&mut self) -> Result<Step> {
        let frame = match self.line.receive().await? {
            Arrival::Mark(mark) => return Ok(Step::Mark(mark)),
            Arrival::Notice(Notice::Reached { round, cut }, _) => {
                return Ok(Step::Reached(round, cut));
            }
            Arrival::Notice(Notice::Lost(why), _) => {
                self.line.is_run = false;
                return Ok(Step::Lost(why));
            }
            Arrival::Notice(Notice::Report, frame) => frame,
            Arrival::Notice(..) => bail!("it answered out of turn"),
        };
        Ok(match frames::decode(&frame)? {
            (Report::Rows, rows) => {
                let count = wire::count_rows(rows)? as u64;
                self.table.iter_mut().try_for_each(|table| table.apply(rows))?;
                self.results += count;
                Step::Rows(frame.clone(), count)
            }
            (Report::Warning(_), _) => Step::Warning(frame.clone()),
            (Report::Progress(progress), _) => Step::Mark(Mark { progress, milestone: None }),
            (Report::Late(late), _) => {
                self.late = late;
                Step::Late
            }
            (last @ (Report::Failed(_) | Report::Cancelled | Report::Finished), _) => {
                self.line.is_run = false;
                Step::Ended(last)
            }
        })
    }

    /// Returns when the host no longer has it.
    pub async fn stop(mut self) {
        self.table = None;
        self.line.send(&Order::Stop);
        while !matches!(self.next().await, Ok(Step::Ended(_) | Step::Lost(_)) | Err(_)) {}
    }
}
