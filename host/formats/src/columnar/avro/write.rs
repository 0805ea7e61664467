//! Rows as Avro records.

use super::types;
use crate::columnar::container::Outcome;
use apache_avro::types::Value;
use apache_avro::writer::datum::GenericDatumWriter;
use apache_avro::{Codec, Decimal, Writer};
use freshet_model::column::span;
use freshet_model::{Batch, Bytes, Column, DataType, Field, Values};
use std::io;

pub fn write_file(
    columns: &[Field],
    batches: impl Iterator<Item = io::Result<Batch>>,
    to: impl io::Write,
) -> Outcome<()> {
    let schema = types::record(columns)?;
    let mut writer = Writer::with_codec(&schema, to, Codec::Snappy)?;
    for batch in batches {
        let batch = batch?;
        for row in 0..batch.rows {
            writer.append_value_ref(&record(
                columns,
                batch.columns.iter().map(|it| &**it),
                row,
            )?)?;
        }
    }
    Ok(writer.into_inner()?.flush()?)
}

pub fn write_messages(columns: &[Field], batch: &Batch) -> Outcome<Bytes> {
    let (schema, mut messages) = (types::record(columns)?, Bytes::default());
    let writer = GenericDatumWriter::builder(&schema).build()?;
    for row in 0..batch.rows {
        let record = record(columns, batch.columns.iter().map(|it| &**it), row)?;
        writer.write_value_ref(&mut messages.data, &record)?;
        messages.end_value();
    }
    Ok(messages)
}

fn record<'a>(
    fields: &[Field],
    columns: impl Iterator<Item = &'a Column>,
    row: usize,
) -> Outcome<Value> {
    let values = fields.iter().zip(columns);
    let values =
        values.map(|(it, column)| Ok((it.name.clone(), nullable(column, &it.data_type, row)?)));
    Ok(Value::Record(values.collect::<Outcome<_>>()?))
}

fn nullable(column: &Column, data_type: &DataType, row: usize) -> Outcome<Value> {
    if !column.is_valid(row) {
        return Ok(Value::Union(0, Value::Null.into()));
    }
    let text = |bytes: &Bytes, at| String::from_utf8_lossy(bytes.get(at)).into_owned();
    let value = match (&column.values, data_type) {
        (Values::Bool(bits), _) => Value::Boolean(bits.get(row)),
        (Values::Int(values), _) => integer(values[row], data_type),
        (Values::Float(values), DataType::Float) => Value::Float(values[row] as f32),
        (Values::Float(values), _) => Value::Double(values[row]),
        (Values::Decimal(values), _) => {
            let spare_bits = (values[row] ^ (values[row] >> 127)).leading_zeros() - 1;
            Value::Decimal(Decimal::new(&values[row].to_be_bytes()[spare_bits as usize / 8..])?)
        }
        (Values::Bytes(bytes), DataType::String) => Value::String(text(bytes, row)),
        (Values::Bytes(bytes), _) => Value::Bytes(bytes.get(row).to_vec()),
        (Values::List { offsets, items }, DataType::Array(item)) => Value::Array(
            span(offsets, row).map(|at| nullable(items, item, at)).collect::<Outcome<_>>()?,
        ),
        (Values::List { offsets, items }, DataType::Map(_, value)) => {
            let (keys, values) = (&items.fields()[0], &items.fields()[1]);
            let entry = |at| match keys.is_valid(at) {
                true => Ok((text(keys.bytes(), at), nullable(values, value, at)?)),
                false => Err("a map has NULL for a key, which Avro cannot hold".into()),
            };
            Value::Map(span(offsets, row).map(entry).collect::<Outcome<_>>()?)
        }
        (Values::Struct(columns), DataType::Row(fields)) => record(fields, columns.iter(), row)?,
        _ => return Err(format!("a column is not laid out as {data_type}").into()),
    };
    Ok(Value::Union(1, value.into()))
}

fn integer(value: i64, data_type: &DataType) -> Value {
    match data_type {
        DataType::BigInt => Value::Long(value),
        DataType::Date => Value::Date(value as i32),
        DataType::Time(..=3) => Value::TimeMillis((value / 1000) as i32),
        DataType::Time(_) => Value::TimeMicros(value),
        DataType::Timestamp(..=3) => Value::LocalTimestampMillis(value.div_euclid(1000)),
        DataType::Timestamp(..=6) => Value::LocalTimestampMicros(value),
        DataType::Timestamp(_) => Value::LocalTimestampNanos(value),
        DataType::TimestampLtz(..=3) => Value::TimestampMillis(value.div_euclid(1000)),
        DataType::TimestampLtz(..=6) => Value::TimestampMicros(value),
        DataType::TimestampLtz(_) => Value::TimestampNanos(value),
        _ => Value::Int(value as i32),
    }
}
