//! Values as PostgreSQL writes them, in text and in binary.

use freshet_formats::Typed;
use freshet_model::calendar::{DAY, SECOND, write_timestamp};
use freshet_model::{DataType, Values, decimal};
use pgwire::api::Type;

/// PostgreSQL counts from 2000.
pub(super) const EPOCH_DAYS: i64 = 10_957;

pub(super) fn type_of(data_type: &DataType) -> Type {
    match data_type {
        DataType::Boolean => Type::BOOL,
        DataType::TinyInt | DataType::SmallInt => Type::INT2,
        DataType::Int => Type::INT4,
        DataType::BigInt => Type::INT8,
        DataType::Float => Type::FLOAT4,
        DataType::Double => Type::FLOAT8,
        DataType::Decimal { .. } => Type::NUMERIC,
        DataType::Bytes => Type::BYTEA,
        DataType::Date => Type::DATE,
        DataType::Time(_) => Type::TIME,
        DataType::Timestamp(_) => Type::TIMESTAMP,
        DataType::TimestampLtz(_) => Type::TIMESTAMPTZ,
        DataType::Array(_) | DataType::Map(..) | DataType::Row(_) => Type::JSON,
        DataType::Null | DataType::String | DataType::IntervalMonths | DataType::IntervalTime => {
            Type::TEXT
        }
    }
}

/// `None` is NULL.
pub(super) fn encode(typed: Typed, row: usize, is_binary: bool) -> Option<Vec<u8>> {
    typed.column.is_valid(row).then(|| {
        is_binary.then(|| binary(typed, row)).flatten().unwrap_or_else(|| text(typed, row))
    })
}

fn microseconds(time: i64, data_type: &DataType) -> i64 {
    time.div_euclid(data_type.units_per_second() / SECOND)
}

pub(super) fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

fn text(typed: Typed, row: usize) -> Vec<u8> {
    let mut out = Vec::new();
    match (&typed.column.values, typed.data_type) {
        (Values::Bool(bits), _) => out.push(if bits.get(row) { b't' } else { b'f' }),
        (Values::Bytes(bytes), DataType::Bytes) => {
            out.extend(format!("\\x{}", hex(bytes.get(row))).bytes())
        }
        (Values::Int(times), DataType::Timestamp(digits) | DataType::TimestampLtz(digits)) => {
            write_timestamp(
                &mut out,
                microseconds(times[row], typed.data_type),
                SECOND,
                6.min(*digits),
            );
            out.extend(
                if matches!(typed.data_type, DataType::TimestampLtz(_)) { "+00" } else { "" }
                    .bytes(),
            );
        }
        _ => typed.write_text(&mut out, row),
    }
    out
}

/// `None` where it is the same as the text.
fn binary(typed: Typed, row: usize) -> Option<Vec<u8>> {
    Some(match (&typed.column.values, typed.data_type) {
        (Values::Bool(bits), _) => vec![bits.get(row).into()],
        (Values::Bytes(bytes), _) => bytes.get(row).to_vec(),
        (Values::Float(values), DataType::Float) => (values[row] as f32).to_be_bytes().into(),
        (Values::Float(values), _) => values[row].to_be_bytes().into(),
        (Values::Decimal(values), DataType::Decimal { scale, .. }) => numeric(values[row], *scale),
        (Values::Int(values), DataType::TinyInt | DataType::SmallInt) => {
            (values[row] as i16).to_be_bytes().into()
        }
        (Values::Int(values), DataType::Int) => (values[row] as i32).to_be_bytes().into(),
        (Values::Int(values), DataType::BigInt | DataType::Time(_)) => {
            values[row].to_be_bytes().into()
        }
        (Values::Int(days), DataType::Date) => {
            ((days[row] - EPOCH_DAYS) as i32).to_be_bytes().into()
        }
        (Values::Int(times), data_type) if data_type.is_timestamp() => {
            microseconds(times[row], data_type)
                .saturating_sub(EPOCH_DAYS * DAY)
                .to_be_bytes()
                .into()
        }
        _ => return None,
    })
}

/// The number of groups of four digits, the weight of the first, the sign, the scale, and the groups.
fn numeric(value: i128, scale: u8) -> Vec<u8> {
    let text = decimal::show(value.abs(), scale);
    let (whole, fraction) = text.split_once('.').unwrap_or((&text, ""));
    let (before, after) = (whole.len().div_ceil(4), fraction.len().div_ceil(4));
    let digits = format!("{whole:0>0$}{fraction:0<1$}", 4 * before, 4 * after);
    let groups = digits
        .as_bytes()
        .chunks(4)
        .map(|group| group.iter().fold(0, |sum, digit| 10 * sum + i16::from(digit - b'0')));
    let head = [
        (before + after) as i16,
        before as i16 - 1,
        if value < 0 { 0x4000 } else { 0 },
        scale.into(),
    ];
    head.into_iter().chain(groups).flat_map(i16::to_be_bytes).collect()
}
