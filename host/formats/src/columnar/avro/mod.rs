//! Avro files and messages. Records are read by way of JSON, so that they convert to a table's
//! types, and fail to, just as JSON does.

mod read;
mod types;
mod write;

use super::container::{FeedReader, Outcome};
use crate::error::Error;
use crate::feed::{Feed, MAX_ROW_BYTES};
use crate::format::Format;
use crate::reader::Request;
use apache_avro::Reader;
use apache_avro::reader::datum::GenericDatumReader;
use freshet_model::{Field, Schema, names};
use std::io::{self, Cursor, Read};
use types::Resolved;

pub use write::{write_file, write_messages};

/// Lengths in damaged input must not make the library set aside more than a large block takes.
fn bound_allocations() {
    apache_avro::util::max_allocation_bytes(4 * MAX_ROW_BYTES);
}

/// Consumes nothing.
pub fn schema_of_file(feed: &mut Feed) -> Outcome<Schema> {
    bound_allocations();
    let schema = feed.read_until(|bytes, ended| {
        let header = Reader::new(bytes).map(|reader| reader.writer_schema().clone());
        Some(header).filter(|header| ended || header.is_ok())
    })??;
    types::columns(&Resolved::new(schema)?)
}

/// A line for each record of a file.
pub fn file_as_json(mut feed: Feed, request: &Request) -> Result<Feed, Error> {
    let name = feed.name().to_owned();
    let stored = super::guarded(&name, Format::Avro, || schema_of_file(&mut feed))?;
    let stored = || stored.iter().map(|field| field.name.as_str());
    for Field { name: wanted, .. } in &request.schema {
        names::find(wanted, stored()).map_err(|_| {
            let problem = format!("there is no single column `{wanted}`");
            Error::new(&name, problem, names::suggest(wanted, stored()))
        })?;
    }
    let open = move || {
        let records = Reader::new(FeedReader::new(feed)).map_err(io::Error::other)?;
        let schema = Resolved::new(records.writer_schema().clone())
            .map_err(|why| io::Error::other(why.to_string()))?;
        Ok(Box::new(Lines { records, schema, line: Cursor::default(), failure: None }) as _)
    };
    Feed::of_stream(&name, Box::new(open), false, None).map_err(|error| Error::io(&name, &error))
}

struct Lines {
    records: Reader<'static, FeedReader>,
    schema: Resolved,
    line: Cursor<Vec<u8>>,
    /// Held back until the records before it have been read.
    failure: Option<String>,
}

impl Read for Lines {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        if self.line.position() == self.line.get_ref().len() as u64 {
            let mut text = Vec::new();
            while self.failure.is_none() && text.len() < out.len() {
                let (Some(record), whole) = (self.records.next(), text.len()) else { break };
                let record = record.map_err(|error| error.to_string());
                self.failure =
                    record.and_then(|it| read::write_line(&mut text, &it, &self.schema)).err();
                self.failure.iter().for_each(|_| text.truncate(whole));
            }
            if let Some(why) = self.failure.as_ref().filter(|_| text.is_empty()) {
                return Err(io::Error::other(why.clone()));
            }
            self.line = Cursor::new(text);
        }
        self.line.read(out)
    }
}

/// Reads messages that are each one record, with no header.
pub struct Datums(Resolved);

impl Datums {
    /// With no schema given, it is the one that Freshet and Flink write the columns in.
    pub fn new(given: Option<&str>, columns: &[Field]) -> Outcome<Self> {
        bound_allocations();
        let schema = match given {
            Some(text) => apache_avro::Schema::parse_str(text)?,
            None => types::record(columns)?,
        };
        let schema = Resolved::new(schema)?;
        types::columns(&schema).map(|_| Self(schema))
    }

    pub fn to_json(&self, message: &[u8], out: &mut Vec<u8>) -> Result<(), String> {
        let (reader, mut rest) = (GenericDatumReader::builder(&self.0.root), Whole(message));
        let record = reader.build().and_then(|reader| reader.read_value(&mut rest));
        let record = record.map_err(|error| error.to_string())?;
        match rest.0.len() {
            0 => read::write_line(out, &record, &self.0),
            left => Err(format!("{left} byte(s) follow the record")),
        }
    }
}

/// At the usual end of input the library takes a value that is missing for NULL.
struct Whole<'a>(&'a [u8]);

impl Read for Whole<'_> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        match self.0.is_empty() && !out.is_empty() {
            true => Err(io::Error::other("the record is cut short")),
            false => self.0.read(out),
        }
    }
}
