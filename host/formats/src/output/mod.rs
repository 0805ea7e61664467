//! Writes a query's result as a table, CSV or JSON Lines.

mod held;
pub(crate) mod lines;
mod table;
pub(crate) mod value;

use crate::options::one_of;
use freshet_model::plan::SortKey;
use freshet_model::{Batch, Column, DataType, Field, Plan, Schema, Values, Zone};
pub use held::Held;
use std::io::{self, Write};
use std::str::FromStr;
use table::Table;
pub use value::Typed;

/// Output is passed on in pieces of about this size.
const BUFFER_BYTES: usize = 64 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OutputFormat {
    Table,
    Csv,
    Jsonl,
    /// Rows are counted and dropped.
    None,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Emit {
    /// The table as it stands at the end. Only an updating result is held until then.
    Final,
    /// Every change, at once. An updating result gains a first column `_op`.
    Changes,
}

impl FromStr for OutputFormat {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let names = [
            ("table", Self::Table),
            ("csv", Self::Csv),
            ("jsonl", Self::Jsonl),
            ("none", Self::None),
        ];
        one_of(name, &names).map_err(|allowed| format!("use {allowed}"))
    }
}

impl FromStr for Emit {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        one_of(name, &[("final", Self::Final), ("changes", Self::Changes)])
            .map_err(|allowed| format!("use {allowed}"))
    }
}

/// What a result is, and how it is to be shown.
#[derive(Clone, Debug)]
pub struct Output {
    pub format: OutputFormat,
    pub emit: Emit,
    pub schema: Schema,
    /// Whether rows may be retracted.
    pub updating: bool,
    /// The order of a table that is held until the end.
    pub order: Vec<SortKey>,
    /// The zone in which `TIMESTAMP_LTZ` is shown.
    pub zone: Zone,
}

impl Output {
    pub fn of_plan(plan: &Plan, format: OutputFormat, emit: Emit) -> Self {
        let result = plan.nodes.last().expect("a plan has a node");
        Self {
            format,
            emit,
            schema: result.schema.clone(),
            updating: result.updating,
            order: plan.order.clone(),
            zone: plan.settings.zone.clone(),
        }
    }
}

/// The same rows after a first column, `_op`, that says what each does to an updating result.
pub fn with_signs(batch: &Batch) -> Batch {
    let signs = Values::Bytes((0..batch.rows).map(|row| batch.change(row).symbol()).collect());
    let columns = [Column::from(signs).into()].into_iter().chain(batch.columns.iter().cloned());
    Batch { rows: batch.rows, columns: columns.collect(), ..Batch::default() }
}

enum Style {
    Table(Table),
    Csv,
    Jsonl(Vec<Vec<u8>>),
    None,
}

pub struct ResultWriter {
    out: Box<dyn Write + Send>,
    buffer: Vec<u8>,
    /// Its schema includes any `_op`.
    output: Output,
    style: Style,
    held: Option<Held>,
    rows: u64,
}

impl ResultWriter {
    pub fn new(out: Box<dyn Write + Send>, mut output: Output) -> Self {
        if output.updating && output.emit == Emit::Changes {
            output.schema.insert(0, Field::new("_op", DataType::String));
        }
        let mut buffer = Vec::new();
        let style = match output.format {
            OutputFormat::Table => Style::Table(Table::new(&output.schema)),
            OutputFormat::Jsonl => Style::Jsonl(lines::json_keys(&output.schema)),
            OutputFormat::None => Style::None,
            OutputFormat::Csv => {
                lines::write_csv_header(&mut buffer, &output.schema, b',');
                Style::Csv
            }
        };
        let held = (output.updating && output.emit == Emit::Final).then(Held::default);
        Self { out, buffer, output, style, held, rows: 0 }
    }

    /// Takes rows of the result. They may stay in a buffer until [`Self::flush`].
    pub fn write(&mut self, batch: &Batch) -> io::Result<()> {
        if let Some(held) = &mut self.held {
            held.apply(batch);
            return Ok(());
        }
        self.write_rows(batch, 0..batch.rows)
    }

    /// Passes on all that can be shown yet. Call it before waiting for more rows.
    pub fn flush(&mut self) -> io::Result<()> {
        if let Style::Table(table) = &mut self.style {
            table.release(&mut self.buffer, false);
        }
        if self.rows > 0 {
            self.drain()?;
        }
        self.out.flush()
    }

    /// Writes what was held, and gives the number of rows in the output.
    pub fn finish(mut self) -> io::Result<u64> {
        if let Some(held) = self.held.take() {
            let (batch, order) = held.into_sorted(&self.output.schema, &self.output.order)?;
            self.write_rows(&batch, order.into_iter().map(|row| row as usize))?;
        }
        if let Style::Table(table) = &mut self.style {
            table.release(&mut self.buffer, true);
        }
        self.drain()?;
        self.out.flush().map(|()| self.rows)
    }

    fn write_rows(
        &mut self,
        batch: &Batch,
        rows: impl ExactSizeIterator<Item = usize>,
    ) -> io::Result<()> {
        self.rows += rows.len() as u64;
        if matches!(self.style, Style::None) {
            return Ok(());
        }
        let Self { out, buffer, output, style, .. } = self;
        let signed = (output.updating && output.emit == Emit::Changes).then(|| with_signs(batch));
        let columns = Typed::all(signed.as_ref().unwrap_or(batch), &output.schema, &output.zone);
        for row in rows {
            match style {
                Style::Table(table) => table.write_row(buffer, &columns, row),
                Style::Csv => lines::write_csv_row(buffer, &columns, row, b','),
                Style::Jsonl(keys) => lines::write_json_row(buffer, keys, &columns, row),
                Style::None => {}
            }
            if buffer.len() >= BUFFER_BYTES {
                out.write_all(buffer)?;
                buffer.clear();
            }
        }
        Ok(())
    }

    fn drain(&mut self) -> io::Result<()> {
        let written = self.out.write_all(&self.buffer);
        self.buffer.clear();
        written
    }
}
