//! What an operator implements.

use freshet_model::Batch;
use std::fmt;

/// Fails the query, with a message for its user.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(pub String);

pub type Result<T> = std::result::Result<T, Error>;

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Error {}

/// A row that was left out for being late.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LateRow {
    pub position: u64,
    /// The watermark that it met, less its time.
    pub behind: i64,
}

/// What an operator can see and report during a call.
#[derive(Debug, Default)]
pub struct Context {
    /// The processing time, in microseconds since 1970.
    pub now: i64,
    /// The size to aim at for a piece of output. The chain cuts up a larger one.
    pub max_rows: usize,
    pub late: Vec<LateRow>,
    pub warnings: Vec<String>,
}

impl Context {
    /// Reports that a late row, with the given event time, was left out of something.
    /// The host counts a row once, however often it is reported.
    pub fn skip_late(&mut self, batch: &Batch, row: usize, time: i64) {
        if let (Some(met), Some(positions)) = (batch.late_at(row), &batch.positions) {
            self.late.push(LateRow { position: positions[row], behind: met.saturating_sub(time) });
        }
    }
}

/// One step of a query.
///
/// After each `push`, `watermark`, `tick` and `finish`, [`pull`](Self::pull) is called until it
/// gives `None`, and only then anything else. Work that can yield many rows belongs in `pull`, a
/// piece at a time.
pub trait Operator {
    /// Takes one or more rows.
    fn push(&mut self, input: usize, batch: Batch, cx: &mut Context) -> Result<()>;

    /// The next piece of output.
    fn pull(&mut self, cx: &mut Context) -> Result<Option<Batch>>;

    /// An input's watermark rose. Each input ends with `END_OF_TIME`. After state is loaded, the
    /// watermarks are given again.
    fn watermark(&mut self, _input: usize, _watermark: i64, _cx: &mut Context) -> Result<()> {
        Ok(())
    }

    /// The watermark to pass on, once drained, given those of the inputs.
    fn output_watermark(&self, inputs: &[i64]) -> i64 {
        inputs.iter().copied().min().unwrap_or(freshet_model::NO_WATERMARK)
    }

    /// The processing time at which it wants a tick.
    fn wake_at(&self) -> Option<i64> {
        None
    }

    fn tick(&mut self, _cx: &mut Context) -> Result<()> {
        Ok(())
    }

    /// Every input has ended.
    fn finish(&mut self, _cx: &mut Context) -> Result<()> {
        Ok(())
    }

    /// All the state of one bin, which the operator goes on owning. Empty if there is none.
    fn copy_bin(&self, _bin: u8) -> Result<Vec<u8>> {
        Ok(Vec::new())
    }

    /// Takes in a copy that is not empty, of a bin for which it holds nothing. It may be at work on
    /// other bins, and may have been given the watermarks under which the copy was made.
    fn load_bin(&mut self, _bin: u8, _state: &[u8]) -> Result<()> {
        Err(Error("state was given to an operator that keeps none".into()))
    }

    /// What has changed in a bin since this was last called for it, or `None` if it cannot tell.
    /// Checkpoints then take the whole bin.
    fn copy_changes(&mut self, _bin: u8) -> Result<Option<Vec<u8>>> {
        Ok(None)
    }

    /// Applies changes that are not empty, to the bin as it was before them.
    fn load_changes(&mut self, _bin: u8, _changes: &[u8]) -> Result<()> {
        Err(Error("this operator takes only whole copies of a bin".into()))
    }
    fn drop_bin(&mut self, _bin: u8) {}

    /// Roughly the memory that its state takes.
    fn state_bytes(&self) -> usize {
        0
    }
}
