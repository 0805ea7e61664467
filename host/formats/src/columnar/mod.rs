//! Parquet, Arrow IPC and Avro. Columns are matched by name, and converted to their declared types.

pub mod avro;
mod container;
mod convert;
mod parquet_out;
mod types;

pub use avro::file_as_json as avro_as_json;

use crate::Error;
use crate::error::Problem;
use crate::feed::Feed;
use crate::format::Format;
use crate::notes::Notes;
use crate::reader::{FileReader, Request};
use crate::rows::Rows;
use crate::spelling::Spelling;
use arrow_array::RecordBatch;
use container::{BATCH_ROWS, Batches, Outcome};
use convert::Source;
use freshet_model::{Batch, Field, Schema, names};
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};

/// Writes a whole Parquet or Avro file.
pub fn write_file(
    format: Format,
    schema: &[Field],
    batches: impl Iterator<Item = io::Result<Batch>>,
    to: impl io::Write + Send,
) -> io::Result<()> {
    let written = match format {
        Format::Parquet => parquet_out::write(schema, batches, to),
        Format::Avro => avro::write_file(schema, batches, to),
        _ => Err(format!("{format:?} files cannot be written").into()),
    };
    written.map_err(|error| io::Error::other(error.to_string()))
}

pub fn infer_schema(feed: &mut Feed, format: Format) -> Result<Schema, Error> {
    let name = feed.name().to_owned();
    if format == Format::Avro {
        return guarded(&name, format, || avro::schema_of_file(feed));
    }
    Ok(types::schema_of(guarded(&name, format, || container::schema(feed, format))?.fields()))
}

pub fn open(
    mut feed: Feed,
    format: Format,
    request: &Request,
) -> Result<Box<dyn FileReader>, Error> {
    let name = feed.name().to_owned();
    let schema = guarded(&name, format, || container::schema(&mut feed, format))?;
    let stored_names = || schema.fields().iter().map(|field| field.name().as_str());
    let find = |wanted: &str| {
        names::find(wanted, stored_names()).map_err(|_| {
            Error::new(
                &name,
                format!("there is no single column `{wanted}`"),
                names::suggest(wanted, stored_names()),
            )
        })
    };
    let places: Vec<_> =
        request.schema.iter().map(|field| find(&field.name)).collect::<Result<_, _>>()?;
    let mut stored: Vec<_> = request.columns.iter().map(|&column| places[column]).collect();
    stored.sort_unstable();
    stored.dedup();
    let arrays = request
        .columns
        .iter()
        .map(|&column| stored.partition_point(|&at| at < places[column]))
        .collect();
    let size =
        feed.in_place().and_then(|(file, _)| file.metadata().ok()).map(|metadata| metadata.len());
    Ok(Box::new(ColumnarReader {
        size: size.unwrap_or(feed.stored_bytes_read()),
        batches: guarded(&name, format, || container::open(feed, format, stored))?,
        name,
        format,
        arrays,
        rows: Rows::new(request, Spelling::new(&request.options, false), ""),
        rest: None,
        rows_read: 0,
        ended: false,
    }))
}

/// Calls the library, which on some damaged files panics.
fn guarded<T>(name: &str, format: Format, call: impl FnOnce() -> Outcome<T>) -> Result<T, Error> {
    let outcome =
        catch_unwind(AssertUnwindSafe(call)).unwrap_or_else(|_| Err("it is damaged".into()));
    outcome.map_err(|error| {
        let fix = match format {
            Format::Parquet => "check that it is complete, and not compressed with brotli",
            _ => "check that it is complete",
        };
        Error::new(name, format!("cannot be read as {format:?}: {error}"), fix)
    })
}

struct ColumnarReader {
    name: String,
    format: Format,
    size: u64,
    batches: Batches,
    /// The array, among those of a batch, that each builder reads.
    arrays: Vec<usize>,
    rows: Rows,
    /// What is left of a long batch.
    rest: Option<RecordBatch>,
    rows_read: u64,
    ended: bool,
}

impl ColumnarReader {
    fn next_stored(&mut self) -> Result<Option<RecordBatch>, Error> {
        let read = || Ok(self.batches.reader.next().transpose()?);
        let batch = self
            .rest
            .take()
            .map_or_else(|| guarded(&self.name, self.format, read), |rest| Ok(Some(rest)))?;
        self.ended = batch.is_none();
        Ok(batch.map(|batch| {
            let len = batch.num_rows().min(BATCH_ROWS);
            self.rest = (len < batch.num_rows()).then(|| batch.slice(len, batch.num_rows() - len));
            batch.slice(0, len)
        }))
    }

    fn bind<'a>(&self, batch: &'a RecordBatch) -> Result<Vec<Source<'a>>, Error> {
        let bind = |(&array, builder): (&usize, &crate::builder::Builder)| {
            Source::new(batch.column(array), &builder.data_type).ok_or_else(|| {
                let field = batch.schema_ref().field(array);
                let (name, stored, declared) =
                    (field.name(), field.data_type(), &builder.data_type);
                let fix = types::sql_type(stored)
                    .map_or("leave it out".to_owned(), |sql| format!("declare it as {sql}"));
                Error::new(
                    &self.name,
                    format!("column `{name}` holds {stored}, which is no {declared}"),
                    fix,
                )
            })
        };
        self.arrays.iter().zip(&self.rows.builders).map(bind).collect()
    }
}

impl FileReader for ColumnarReader {
    fn next(&mut self, notes: &mut Notes<Error>) -> Result<Option<(Batch, Option<Error>)>, Error> {
        let Some(batch) = self.next_stored()? else { return Ok(None) };
        let (sources, rows) = (self.bind(&batch)?, &mut self.rows);
        let outcome = (0..batch.num_rows()).try_for_each(|row| {
            for (column, (source, builder)) in sources.iter().zip(&mut rows.builders).enumerate() {
                rows.values.column = column;
                source.push(row, builder, &mut rows.values);
            }
            rows.end_row(row)
        });
        let place = |problem: &Problem| {
            problem.placed(format!("{}, row {}", self.name, self.rows_read + problem.at as u64 + 1))
        };
        notes.absorb(&std::mem::take(&mut rows.notes), place);
        let error = outcome.err().as_ref().map(place);
        self.rows_read += batch.num_rows() as u64;
        Ok(Some((rows.finish(), error)))
    }

    /// An estimate, as columns are not read from front to back.
    fn stored_bytes_read(&self) -> u64 {
        match self.batches.rows {
            _ if self.ended => self.size,
            Some(rows) => (self.size as f64 * self.rows_read as f64 / rows.max(1) as f64) as u64,
            None => 0,
        }
    }
}
