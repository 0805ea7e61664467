//! Writes Parquet.

use super::container::Outcome;
use arrow_array::types::{self as arrow, ArrowPrimitiveType, ArrowTimestampType};
use arrow_array::{
    Array, ArrayRef, BinaryArray, BooleanArray, ListArray, MapArray, PrimitiveArray, RecordBatch,
    StringArray, StructArray,
};
use arrow_buffer::{NullBuffer, OffsetBuffer};
use freshet_model::{Batch, Column, DataType, Field, Values};
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;
use std::io;
use std::sync::Arc;

/// A row group is held in memory until it is this large.
const ROW_GROUP_BYTES: usize = 64 << 20;

pub fn write(
    schema: &[Field],
    batches: impl Iterator<Item = io::Result<Batch>>,
    to: impl io::Write + Send,
) -> Outcome<()> {
    let properties = WriterProperties::builder().set_compression(Compression::SNAPPY).build();
    let arrow_schema = record_batch(schema, &Batch::empty(schema))?.schema();
    let mut writer = ArrowWriter::try_new(to, arrow_schema, Some(properties))?;
    for batch in batches {
        writer.write(&record_batch(schema, &batch?)?)?;
        if writer.memory_size() > ROW_GROUP_BYTES {
            writer.flush()?;
        }
    }
    Ok(writer.close().map(drop)?)
}

fn record_batch(schema: &[Field], batch: &Batch) -> Outcome<RecordBatch> {
    Ok(structure(schema, batch.columns.iter().map(|column| &**column), None)?.into())
}

fn field(name: &str, array: &dyn Array, is_nullable: bool) -> arrow_schema::FieldRef {
    Arc::new(arrow_schema::Field::new(name, array.data_type().clone(), is_nullable))
}

fn structure<'a>(
    schema: &[Field],
    columns: impl Iterator<Item = &'a Column>,
    nulls: Option<NullBuffer>,
) -> Outcome<StructArray> {
    let arrays = columns.zip(schema).map(|(column, it)| array(column, &it.data_type));
    let arrays = arrays.collect::<Outcome<Vec<_>>>()?;
    let fields = schema.iter().zip(&arrays).map(|(it, array)| field(&it.name, array, true));
    Ok(StructArray::try_new(fields.collect(), arrays, nulls)?)
}

fn array(column: &Column, data_type: &DataType) -> Outcome<ArrayRef> {
    let rows = || (0..column.len()).map(|row| column.is_valid(row).then_some(row));
    let nulls = column.validity.as_ref().map(|_| rows().map(|row| row.is_some()).collect());
    let ends = |offsets: &[u32]| OffsetBuffer::new(offsets.iter().map(|&at| at as i32).collect());
    Ok(match (&column.values, data_type) {
        (Values::Bool(bits), _) => {
            Arc::new(BooleanArray::from_iter(rows().map(|row| row.map(|row| bits.get(row)))))
        }
        (Values::Int(values), _) => integers(values, data_type, nulls)?,
        (Values::Float(values), DataType::Float) => {
            Arc::new(primitive::<arrow::Float32Type, _>(values, nulls, |it| it as f32))
        }
        (Values::Float(values), _) => {
            Arc::new(primitive::<arrow::Float64Type, _>(values, nulls, |it| it))
        }
        (Values::Decimal(values), &DataType::Decimal { precision, scale }) => Arc::new(
            primitive::<arrow::Decimal128Type, _>(values, nulls, |it| it)
                .with_precision_and_scale(precision, scale as i8)?,
        ),
        (Values::Bytes(bytes), _) => {
            let binary = BinaryArray::from_iter(rows().map(|row| row.map(|row| bytes.get(row))));
            match data_type {
                DataType::String => Arc::new(StringArray::try_from_binary(binary)?),
                _ => Arc::new(binary),
            }
        }
        (Values::List { offsets, items }, DataType::Array(item)) => {
            let items = array(items, item)?;
            Arc::new(ListArray::try_new(
                field("element", &items, true),
                ends(offsets),
                items,
                nulls,
            )?)
        }
        (Values::List { offsets, items }, DataType::Map(key, value)) => {
            let (keys, values) =
                (array(&items.fields()[0], key)?, array(&items.fields()[1], value)?);
            let parts = vec![field("key", &keys, false), field("value", &values, true)];
            let entries = StructArray::try_new(parts.into(), vec![keys, values], None)?;
            let entry = field("key_value", &entries, false);
            Arc::new(MapArray::try_new(entry, ends(offsets), entries, nulls, false)?)
        }
        (Values::Struct(columns), DataType::Row(fields)) => {
            Arc::new(structure(fields, columns.iter(), nulls)?)
        }
        _ => return Err(format!("a column is not laid out as {data_type}").into()),
    })
}

fn primitive<T: ArrowPrimitiveType, V: Copy>(
    values: &[V],
    nulls: Option<NullBuffer>,
    convert: impl Fn(V) -> T::Native,
) -> PrimitiveArray<T> {
    PrimitiveArray::new(values.iter().copied().map(convert).collect(), nulls)
}

fn integers(values: &[i64], data_type: &DataType, nulls: Option<NullBuffer>) -> Outcome<ArrayRef> {
    fn times<T: ArrowTimestampType>(array: PrimitiveArray<T>, data_type: &DataType) -> ArrayRef {
        let is_instant = matches!(data_type, DataType::TimestampLtz(_));
        Arc::new(array.with_timezone_opt(is_instant.then_some("+00:00")))
    }
    Ok(match data_type {
        DataType::TinyInt => {
            Arc::new(primitive::<arrow::Int8Type, _>(values, nulls, |it| it as i8))
        }
        DataType::SmallInt => {
            Arc::new(primitive::<arrow::Int16Type, _>(values, nulls, |it| it as i16))
        }
        DataType::Int => Arc::new(primitive::<arrow::Int32Type, _>(values, nulls, |it| it as i32)),
        DataType::BigInt => Arc::new(primitive::<arrow::Int64Type, _>(values, nulls, |it| it)),
        DataType::Date => {
            Arc::new(primitive::<arrow::Date32Type, _>(values, nulls, |it| it as i32))
        }
        DataType::Time(_) => {
            Arc::new(primitive::<arrow::Time64MicrosecondType, _>(values, nulls, |it| it))
        }
        DataType::Timestamp(..=3) | DataType::TimestampLtz(..=3) => {
            times::<arrow::TimestampMillisecondType>(
                primitive(values, nulls, |it| it.div_euclid(1000)),
                data_type,
            )
        }
        DataType::Timestamp(..=6) | DataType::TimestampLtz(..=6) => {
            times::<arrow::TimestampMicrosecondType>(primitive(values, nulls, |it| it), data_type)
        }
        DataType::Timestamp(_) | DataType::TimestampLtz(_) => {
            times::<arrow::TimestampNanosecondType>(primitive(values, nulls, |it| it), data_type)
        }
        _ => {
            return Err(
                format!("Parquet has no type for {data_type}\n  fix: CAST it to STRING").into()
            );
        }
    })
}
