//! An Avro record as a line of JSON.

use super::types::{Resolved, resolved};
use crate::output::value::{write_json_key, write_json_string};
use apache_avro::Schema;
use apache_avro::types::Value;
use base64::prelude::{BASE64_STANDARD, Engine};
use freshet_model::{calendar, decimal};
use std::io::Write;

const MILLISECONDS: i64 = 1_000;
const MICROSECONDS: i64 = 1_000_000;
const NANOSECONDS: i64 = 1_000_000_000;

pub fn write_line(out: &mut Vec<u8>, record: &Value, schema: &Resolved) -> Result<(), String> {
    write(out, record, &schema.root, schema).map(|()| out.push(b'\n'))
}

fn write(out: &mut Vec<u8>, value: &Value, schema: &Schema, all: &Resolved) -> Result<(), String> {
    match (value, resolved(schema, all)) {
        (Value::Union(index, value), Schema::Union(union)) => {
            let variant =
                union.variants().get(*index as usize).ok_or("a union has no such type")?;
            write(out, value, variant, all)
        }
        (Value::Record(values), Schema::Record(record)) => {
            let members = values.iter().zip(&record.fields);
            write_list(
                out,
                b"{}",
                members.map(|((name, it), field)| (Some(name), it, &field.schema)),
                all,
            )
        }
        (Value::Array(items), Schema::Array(array)) => {
            write_list(out, b"[]", items.iter().map(|it| (None, it, &*array.items)), all)
        }
        (Value::Map(entries), Schema::Map(map)) => {
            let mut entries = Vec::from_iter(entries);
            entries.sort_unstable_by_key(|(key, _)| *key);
            write_list(
                out,
                b"{}",
                entries.into_iter().map(|(key, it)| (Some(key), it, &*map.types)),
                all,
            )
        }
        (Value::Decimal(value), Schema::Decimal(declared)) => {
            let bytes = Vec::<u8>::try_from(value).map_err(|error| error.to_string())?;
            let sign = if bytes.first().is_some_and(|&first| first >= 0x80) { -1 } else { 0 };
            let add = |sum: i128, byte: &u8| sum.checked_mul(256).map(|it| it | i128::from(*byte));
            let digits = bytes.iter().try_fold(sign, add).filter(|_| declared.scale <= 38);
            decimal::write(
                out,
                digits.ok_or("a decimal has more than 38 digits")?,
                declared.scale as u8,
            );
            Ok(())
        }
        (value, _) => write_scalar(out, value),
    }
}

fn write_list<'a>(
    out: &mut Vec<u8>,
    brackets: &[u8; 2],
    items: impl Iterator<Item = (Option<&'a String>, &'a Value, &'a Schema)>,
    all: &Resolved,
) -> Result<(), String> {
    out.push(brackets[0]);
    for (index, (key, value, schema)) in items.enumerate() {
        out.extend((index > 0).then_some(b','));
        key.iter().for_each(|key| write_json_key(out, key.as_bytes()));
        write(out, value, schema, all)?;
    }
    out.push(brackets[1]);
    Ok(())
}

fn write_scalar(out: &mut Vec<u8>, value: &Value) -> Result<(), String> {
    let mut text = Vec::new();
    let mut timestamp = |time: i64, units: i64, zone: &str| {
        calendar::write_timestamp(&mut text, time, units, units.ilog10() as u8);
        text.extend(zone.as_bytes());
    };
    match value {
        Value::Null => out.extend(b"null"),
        Value::Boolean(value) => _ = write!(out, "{value}"),
        Value::Int(value) => _ = write!(out, "{value}"),
        Value::Long(value) => _ = write!(out, "{value}"),
        Value::Float(value) if value.is_finite() => _ = write!(out, "{value:?}"),
        Value::Double(value) if value.is_finite() => _ = write!(out, "{value:?}"),
        Value::BigDecimal(value) => _ = write!(out, "{value}"),
        Value::Float(value) => _ = write!(text, "{value}"),
        Value::Double(value) => _ = write!(text, "{value}"),
        Value::String(value) | Value::Enum(_, value) => write_json_string(out, value.as_bytes()),
        Value::Bytes(bytes) | Value::Fixed(_, bytes) => {
            write_json_string(out, BASE64_STANDARD.encode(bytes).as_bytes());
        }
        Value::Uuid(value) => _ = write!(text, "{value}"),
        &Value::Date(days) => calendar::write_date(&mut text, days.into()),
        &Value::TimeMillis(time) => calendar::write_time(&mut text, time.into(), MILLISECONDS, 3),
        &Value::TimeMicros(time) => calendar::write_time(&mut text, time, MICROSECONDS, 6),
        &Value::TimestampMillis(time) => timestamp(time, MILLISECONDS, "Z"),
        &Value::TimestampMicros(time) => timestamp(time, MICROSECONDS, "Z"),
        &Value::TimestampNanos(time) => timestamp(time, NANOSECONDS, "Z"),
        &Value::LocalTimestampMillis(time) => timestamp(time, MILLISECONDS, ""),
        &Value::LocalTimestampMicros(time) => timestamp(time, MICROSECONDS, ""),
        &Value::LocalTimestampNanos(time) => timestamp(time, NANOSECONDS, ""),
        Value::Duration(it) => {
            let parts: [u32; 3] = [it.months().into(), it.days().into(), it.millis().into()];
            _ = write!(
                out,
                r#"{{"months":{},"days":{},"millis":{}}}"#,
                parts[0], parts[1], parts[2]
            );
        }
        _ => return Err("a value is not of its schema's type".into()),
    }
    if !text.is_empty() {
        write_json_string(out, &text);
    }
    Ok(())
}
