//! Writes each row as a message, or as a line of a file.

use crate::columnar::avro;
use crate::format::Format;
use crate::options::Options;
use crate::output::{Typed, lines};
use freshet_model::{Batch, Bytes, Field, Schema, Zone};
use std::collections::BTreeMap;

/// Options that would ask for another spelling than the one that is written.
const FOR_READING_ONLY: &[&str] = &[
    "avro.schema",
    "csv.array-element-delimiter",
    "csv.decimal-separator",
    "csv.disable-quote-character",
    "csv.escape-character",
    "csv.null-literal",
    "csv.quote-character",
    "encoding",
];

pub struct MessageEncoder {
    format: Format,
    schema: Schema,
    zone: Zone,
    delimiter: u8,
    has_header: bool,
}

impl MessageEncoder {
    /// Messages are JSON unless the options say otherwise.
    pub fn new(
        schema: &[Field],
        given: &BTreeMap<String, String>,
        zone: &Zone,
    ) -> Result<Self, String> {
        let options = Options::parse(given).map_err(|error| error.message)?;
        let is_unmet = |(key, value): &(&String, &String)| {
            FOR_READING_ONLY.contains(&&*key.to_lowercase())
                || value.eq_ignore_ascii_case("ISO-8601")
        };
        if let Some((key, value)) = given.iter().find(is_unmet) {
            return Err(format!(
                "'{key}' = '{value}' is only for reading\n  fix: write to a table without it"
            ));
        }
        let delimiter = options.delimiter.unwrap_or(b',');
        if !b",;|\t".contains(&delimiter) {
            return Err(
                "that 'csv.field-delimiter' is only for reading\n  fix: use ',', ';', '|' or '\\t'"
                    .into(),
            );
        }
        let encoder = Self {
            format: options.format.unwrap_or(Format::Json),
            schema: schema.to_vec(),
            zone: zone.clone(),
            delimiter,
            has_header: options.header == Some(true),
        };
        encoder.encode(&Batch::empty(schema)).map(|_| encoder)
    }

    pub fn format(&self) -> Format {
        self.format
    }

    /// The line with which a file begins, if any.
    pub fn header(&self) -> Vec<u8> {
        let mut line = Vec::new();
        if self.format == Format::Csv && self.has_header {
            lines::write_csv_header(&mut line, &self.schema, self.delimiter);
        }
        line
    }

    /// A message for each row, with no line end.
    pub fn encode(&self, batch: &Batch) -> Result<Bytes, String> {
        match self.format {
            Format::Json | Format::Csv => Ok(self.text(batch)),
            Format::Avro => {
                avro::write_messages(&self.schema, batch).map_err(|why| why.to_string())
            }
            Format::Raw => {
                super::check_raw(&self.schema)?;
                let column = &batch.columns[0];
                let value = |row| if column.is_valid(row) { column.bytes().get(row) } else { &[] };
                Ok((0..batch.rows).map(value).collect())
            }
            other => Err(super::no_messages(other)),
        }
    }

    fn text(&self, batch: &Batch) -> Bytes {
        let columns = Typed::all(batch, &self.schema, &self.zone);
        let (keys, mut messages) = (lines::json_keys(&self.schema), Bytes::default());
        for row in 0..batch.rows {
            match self.format {
                Format::Csv => {
                    lines::write_csv_row(&mut messages.data, &columns, row, self.delimiter)
                }
                _ => lines::write_json_row(&mut messages.data, &keys, &columns, row),
            }
            messages.data.pop();
            messages.end_value();
        }
        messages
    }
}
