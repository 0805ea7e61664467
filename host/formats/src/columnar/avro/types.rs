//! The SQL type of each Avro type, and the reverse.

use crate::columnar::container::Outcome;
use crate::output::value::write_json_string;
use apache_avro::Schema as Avro;
use apache_avro::schema::{Name, ResolvedSchema};
use freshet_model::{DataType, Field, Schema};
use std::collections::HashMap;

/// A type that holds itself has no SQL type, and is given up on at this depth.
const MAX_DEPTH: usize = 12;

/// A schema, with the types that it refers to by name.
pub struct Resolved {
    pub root: Avro,
    named: HashMap<Name, Avro>,
}

impl Resolved {
    pub fn new(root: Avro) -> Outcome<Self> {
        let all = ResolvedSchema::new(&root)?;
        let named = all.get_names().iter().map(|(name, &it)| (name.clone(), it.clone())).collect();
        Ok(Self { root, named })
    }
}

pub fn resolved<'a>(schema: &'a Avro, all: &'a Resolved) -> &'a Avro {
    match schema {
        Avro::Ref { name } => all.named.get(name).unwrap_or(schema),
        _ => schema,
    }
}

pub fn columns(schema: &Resolved) -> Outcome<Schema> {
    match sql_type(&schema.root, schema, &mut Vec::new()) {
        DataType::Row(fields) => Ok(fields),
        _ => Err("its schema is not that of a record".into()),
    }
}

/// What has no other SQL type is read as the text of its JSON. `within` are the enclosing records.
fn sql_type<'a>(schema: &'a Avro, all: &'a Resolved, within: &mut Vec<&'a Avro>) -> DataType {
    let schema = resolved(schema, all);
    let is_open = |it: &&Avro| it.name().is_some() && it.name() == schema.name();
    let is_endless = within.len() == MAX_DEPTH || within.iter().any(is_open);
    match schema {
        Avro::Boolean => DataType::Boolean,
        Avro::Int => DataType::Int,
        Avro::Long => DataType::BigInt,
        Avro::Float => DataType::Float,
        Avro::Double => DataType::Double,
        Avro::Bytes | Avro::Fixed(_) => DataType::Bytes,
        Avro::Decimal(it) if it.precision.get() <= 38 => {
            DataType::Decimal { precision: it.precision.get() as u8, scale: it.scale as u8 }
        }
        Avro::Date => DataType::Date,
        Avro::TimeMillis => DataType::Time(3),
        Avro::TimeMicros => DataType::Time(6),
        Avro::TimestampMillis => DataType::TimestampLtz(3),
        Avro::TimestampMicros => DataType::TimestampLtz(6),
        Avro::TimestampNanos => DataType::TimestampLtz(9),
        Avro::LocalTimestampMillis => DataType::Timestamp(3),
        Avro::LocalTimestampMicros => DataType::Timestamp(6),
        Avro::LocalTimestampNanos => DataType::Timestamp(9),
        Avro::Array(it) => DataType::Array(sql_type(&it.items, all, within).into()),
        Avro::Map(it) => {
            DataType::Map(DataType::String.into(), sql_type(&it.types, all, within).into())
        }
        Avro::Union(it) => match it.variants() {
            [only] | [Avro::Null, only] | [only, Avro::Null] => sql_type(only, all, within),
            _ => DataType::String,
        },
        Avro::Record(it) if !it.fields.is_empty() && !is_endless => {
            within.push(schema);
            let fields =
                it.fields.iter().map(|it| Field::new(&it.name, sql_type(&it.schema, all, within)));
            let row = DataType::Row(fields.collect());
            within.pop();
            row
        }
        _ => DataType::String,
    }
}

/// The schema in which columns are written: each a union of null and its type.
pub fn record(columns: &[Field]) -> Outcome<Avro> {
    let text = record_text("record", columns)?;
    Avro::parse_str(&text)
        .map_err(|why| format!("{why}\n  fix: name columns with letters, digits and `_`").into())
}

fn record_text(name: &str, fields: &[Field]) -> Outcome<String> {
    let quoted = |text: &str| {
        let mut out = Vec::new();
        write_json_string(&mut out, text.as_bytes());
        String::from_utf8_lossy(&out).into_owned()
    };
    let field = |it: &Field| {
        let nullable = nullable_text(&format!("{name}_{}", it.name), &it.data_type)?;
        Ok(format!(r#"{{"name":{},"type":{nullable},"default":null}}"#, quoted(&it.name)))
    };
    let fields = fields.iter().map(field).collect::<Outcome<Vec<_>>>()?.join(",");
    Ok(format!(r#"{{"type":"record","name":{},"fields":[{fields}]}}"#, quoted(name)))
}

fn nullable_text(name: &str, data_type: &DataType) -> Outcome<String> {
    let logical = |base: &str, kind: &str| format!(r#"{{"type":"{base}","logicalType":"{kind}"}}"#);
    let unit = |precision: u8| ["millis", "micros", "nanos"][usize::from(precision.max(1) - 1) / 3];
    let text = match data_type {
        DataType::Boolean => r#""boolean""#.to_owned(),
        DataType::TinyInt | DataType::SmallInt | DataType::Int => r#""int""#.to_owned(),
        DataType::BigInt => r#""long""#.to_owned(),
        DataType::Float => r#""float""#.to_owned(),
        DataType::Double => r#""double""#.to_owned(),
        DataType::String => r#""string""#.to_owned(),
        DataType::Bytes => r#""bytes""#.to_owned(),
        DataType::Decimal { precision, scale } => format!(
            r#"{{"type":"bytes","logicalType":"decimal","precision":{precision},"scale":{scale}}}"#
        ),
        DataType::Date => logical("int", "date"),
        DataType::Time(..=3) => logical("int", "time-millis"),
        DataType::Time(_) => logical("long", "time-micros"),
        &DataType::Timestamp(digits) => {
            logical("long", &format!("local-timestamp-{}", unit(digits)))
        }
        &DataType::TimestampLtz(digits) => logical("long", &format!("timestamp-{}", unit(digits))),
        DataType::Array(item) => {
            format!(r#"{{"type":"array","items":{}}}"#, nullable_text(name, item)?)
        }
        DataType::Map(key, value) if **key == DataType::String => {
            format!(r#"{{"type":"map","values":{}}}"#, nullable_text(name, value)?)
        }
        DataType::Row(fields) => record_text(name, fields)?,
        _ => {
            return Err(
                format!("Avro has no type for {data_type}\n  fix: CAST it to STRING").into()
            );
        }
    };
    Ok(format!(r#"["null",{text}]"#))
}
