//! Rows as lines of CSV and of JSON.

use super::value::{Typed, write_json_key};
use freshet_model::{DataType, Field};

pub fn write_csv_header(out: &mut Vec<u8>, schema: &[Field], delimiter: u8) {
    for (index, field) in schema.iter().enumerate() {
        if index > 0 {
            out.push(delimiter);
        }
        let start = out.len();
        out.extend_from_slice(field.name.as_bytes());
        quote_if_needed(out, start);
    }
    out.push(b'\n');
}

pub fn write_csv_row(out: &mut Vec<u8>, columns: &[Typed], row: usize, delimiter: u8) {
    let is_text = |typed: &Typed| matches!(typed.data_type, DataType::String | DataType::Bytes);
    // A row of bare commas would be skipped as empty, but `""` is also NULL where it is no text.
    let all_null = columns.iter().all(|typed| !typed.column.is_valid(row));
    let marked = if all_null { columns.iter().position(|typed| !is_text(typed)) } else { None };
    for (index, typed) in columns.iter().enumerate() {
        if index > 0 {
            out.push(delimiter);
        }
        let start = out.len();
        if typed.column.is_valid(row) {
            typed.write_text(out, row);
            if is_text(typed) || typed.data_type.is_nested() {
                quote_if_needed(out, start);
            }
        } else if marked == Some(index) {
            out.extend(b"\"\"");
        }
    }
    out.push(b'\n');
}

/// Quotes the cell from `start` if it would not read back as it is.
fn quote_if_needed(out: &mut Vec<u8>, start: usize) {
    let cell = &out[start..];
    let special = |byte: u8| matches!(byte, b',' | b'"' | b';' | b'|' | ..0x20);
    let bare_ends = !matches!(cell, [] | [b' ' | b'#' | b'`', ..] | [.., b' ']);
    if bare_ends && !cell.iter().fold(false, |found, &byte| found | special(byte)) {
        return;
    }
    let cell = out.split_off(start);
    out.push(b'"');
    for byte in cell {
        out.extend(std::iter::repeat_n(byte, 1 + usize::from(byte == b'"')));
    }
    out.push(b'"');
}

/// What comes before each value of a JSON object: `"a":`, `,"b":`.
pub fn json_keys(schema: &[Field]) -> Vec<Vec<u8>> {
    let key = |(index, field): (usize, &Field)| {
        let mut key = if index > 0 { vec![b','] } else { Vec::new() };
        write_json_key(&mut key, field.name.as_bytes());
        key
    };
    schema.iter().enumerate().map(key).collect()
}

pub fn write_json_row(out: &mut Vec<u8>, keys: &[Vec<u8>], columns: &[Typed], row: usize) {
    out.push(b'{');
    for (key, typed) in keys.iter().zip(columns) {
        out.extend_from_slice(key);
        typed.write_json(out, row);
    }
    out.extend(b"}\n");
}
