//! Spells values, as plain text and as JSON.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use freshet_model::calendar::{self, DAY, SECOND};
use freshet_model::column::span;
use freshet_model::{Batch, Column, DataType, Field, Values, Zone, decimal};
use std::io::Write;

/// One column of a batch, ready to be written.
#[derive(Clone, Copy)]
pub struct Typed<'a> {
    pub column: &'a Column,
    pub data_type: &'a DataType,
    pub zone: &'a Zone,
}

impl<'a> Typed<'a> {
    pub fn all(batch: &'a Batch, schema: &'a [Field], zone: &'a Zone) -> Vec<Self> {
        let columns = batch.columns.iter().zip(schema);
        columns.map(|(column, field)| Self { column, data_type: &field.data_type, zone }).collect()
    }
    /// Appends a value that is not NULL. A nested one is written as JSON.
    pub fn write_text(self, out: &mut Vec<u8>, row: usize) {
        match (&self.column.values, self.data_type) {
            (Values::Bool(bits), _) => {
                out.extend(if bits.get(row) { &b"true"[..] } else { b"false" })
            }
            (Values::Int(values), _) => self.write_int(out, values[row]),
            (Values::Float(values), _) => write_float(out, values[row], self.data_type),
            (Values::Decimal(values), DataType::Decimal { scale, .. }) => {
                decimal::write(out, values[row], *scale);
            }
            (Values::Bytes(bytes), DataType::Bytes) => {
                out.extend(BASE64_STANDARD.encode(bytes.get(row)).as_bytes());
            }
            (Values::Bytes(bytes), _) => out.extend_from_slice(bytes.get(row)),
            _ => self.write_nested(out, row),
        }
    }

    pub fn write_json(self, out: &mut Vec<u8>, row: usize) {
        let bare = match (&self.column.values, self.data_type) {
            _ if !self.column.is_valid(row) => return out.extend(b"null"),
            (Values::Bytes(bytes), DataType::String) => {
                return write_json_string(out, bytes.get(row));
            }
            (Values::Bytes(_), _) => false,
            (Values::Int(_), data_type) => data_type.is_integer(),
            (Values::Float(values), _) => values[row].is_finite(),
            _ => true,
        };
        if bare {
            return self.write_text(out, row);
        }
        out.push(b'"');
        self.write_text(out, row);
        out.push(b'"');
    }

    fn write_int(self, out: &mut Vec<u8>, value: i64) {
        let units = self.data_type.units_per_second();
        let sign = if value < 0 { '-' } else { '+' };
        match *self.data_type {
            DataType::Date => calendar::write_date(out, value),
            DataType::Time(precision) => calendar::write_time(out, value, units, precision),
            DataType::Timestamp(precision) => {
                calendar::write_timestamp(out, value, units, precision)
            }
            DataType::TimestampLtz(precision) => {
                calendar::write_timestamp(out, self.zone.to_local(value, units), units, precision);
            }
            DataType::IntervalMonths => {
                _ = write!(out, "{sign}{}-{:02}", (value / 12).abs(), (value % 12).abs());
            }
            DataType::IntervalTime => {
                _ = write!(out, "{sign}{} ", (value / DAY).abs());
                let precision = if value % 1000 == 0 { 3 } else { 6 };
                calendar::write_time(out, (value % DAY).abs(), SECOND, precision);
            }
            _ => out.extend_from_slice(itoa::Buffer::new().format(value).as_bytes()),
        }
    }

    fn write_nested(self, out: &mut Vec<u8>, row: usize) {
        let part = |column: &'a Column, data_type: &'a DataType| Self { column, data_type, ..self };
        match (&self.column.values, self.data_type) {
            (Values::List { offsets, items }, DataType::Array(item)) => {
                write_list(out, b"[]", span(offsets, row), |out, at| {
                    part(items, item).write_json(out, at)
                });
            }
            (Values::List { offsets, items }, DataType::Map(key, value)) => {
                let (keys, values) =
                    (part(&items.fields()[0], key), part(&items.fields()[1], value));
                write_list(out, b"{}", span(offsets, row), |out, at| {
                    let mut name = Vec::new();
                    if keys.column.is_valid(at) {
                        keys.write_text(&mut name, at)
                    } else {
                        name.extend(b"null")
                    }
                    write_json_key(out, &name);
                    values.write_json(out, at);
                });
            }
            (Values::Struct(columns), DataType::Row(fields)) => {
                write_list(out, b"{}", fields.iter().zip(columns), |out, (field, column)| {
                    write_json_key(out, field.name.as_bytes());
                    part(column, &field.data_type).write_json(out, row);
                });
            }
            _ => panic!("a column is not laid out as {}", self.data_type),
        }
    }
}

fn write_float(out: &mut Vec<u8>, value: f64, data_type: &DataType) {
    _ = match value {
        f64::INFINITY => write!(out, "Infinity"),
        f64::NEG_INFINITY => write!(out, "-Infinity"),
        _ if *data_type == DataType::Float => write!(out, "{:?}", value as f32),
        _ => write!(out, "{value:?}"),
    };
}

fn write_list<T>(
    out: &mut Vec<u8>,
    brackets: &[u8; 2],
    items: impl Iterator<Item = T>,
    mut write: impl FnMut(&mut Vec<u8>, T),
) {
    out.push(brackets[0]);
    for (index, item) in items.enumerate() {
        if index > 0 {
            out.push(b',');
        }
        write(out, item);
    }
    out.push(brackets[1]);
}

pub fn write_json_key(out: &mut Vec<u8>, name: &[u8]) {
    write_json_string(out, name);
    out.push(b':');
}

pub fn write_json_string(out: &mut Vec<u8>, text: &[u8]) {
    out.push(b'"');
    // No early exit, so that the common case is checked with vectors.
    if !text.iter().fold(false, |found, &byte| found | matches!(byte, b'"' | b'\\' | ..0x20)) {
        out.extend_from_slice(text);
    } else {
        for &byte in text {
            match byte {
                b'"' | b'\\' | b'\n' | b'\r' | b'\t' => out.extend(byte.escape_ascii()),
                ..0x20 => _ = write!(out, "\\u{byte:04x}"),
                _ => out.push(byte),
            }
        }
    }
    out.push(b'"');
}
