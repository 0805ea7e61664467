//! Puts a statement's parameters in its text, each as one literal that no value can break out of.

use super::rows::is_binary;
use super::statement::quoted;
use super::values::{EPOCH_DAYS, hex};
use anyhow::{Context, Result, bail, ensure};
use bytes::Bytes;
use freshet_model::calendar::{self, DAY, SECOND};
use freshet_sql::lexemes;
use pgwire::api::Type;
use std::ops::Range;

/// Where each `$N` is, its index, and whether it is a `LIMIT` or an `OFFSET`.
fn places(sql: &str) -> Result<Vec<(Range<usize>, usize, bool)>> {
    let (all, mut found) = (lexemes(sql), Vec::new());
    for (at, pair) in all
        .windows(2)
        .enumerate()
        .filter(|(_, it)| &sql[it[0].clone()] == "$" && it[0].end == it[1].start)
    {
        let index = sql[pair[1].clone()].parse::<u16>().ok().and_then(|it| it.checked_sub(1));
        let index = index.with_context(|| {
            format!("`${}` is no parameter\n  fix: number them from $1", &sql[pair[1].clone()])
        })?;
        let before = sql[all[at.saturating_sub(1)].clone()].to_uppercase();
        found.push((
            pair[0].start..pair[1].end,
            index.into(),
            before == "LIMIT" || before == "OFFSET",
        ));
    }
    Ok(found)
}

pub(super) fn count(sql: &str) -> Result<usize> {
    Ok(places(sql)?.iter().map(|(_, index, _)| index + 1).max().unwrap_or(0))
}

/// One whose type the client leaves open is text.
pub(super) fn described(oid: u32) -> u32 {
    if oid == 0 { Type::TEXT.oid() } else { oid }
}

fn fill(sql: &str, literal: impl Fn(usize, bool) -> Result<String>) -> Result<String> {
    let (mut filled, mut done) = (String::new(), 0);
    for (place, index, is_count) in places(sql)? {
        let value =
            literal(index, is_count).with_context(|| format!("parameter ${}", index + 1))?;
        filled.extend([&sql[done..place.start], " ", &value, " "]);
        done = place.end;
    }
    Ok(filled + &sql[done..])
}

/// For a statement that is only to be described.
pub(super) fn stand_ins(sql: &str, types: &[u32]) -> Result<String> {
    fill(
        sql,
        |index, is_count| {
            if is_count { Ok("1".into()) } else { literal(&type_at(types, index), None, false) }
        },
    )
}

pub(super) fn bind(
    sql: &str,
    types: &[u32],
    values: &[Option<Bytes>],
    formats: &[i16],
) -> Result<String> {
    ensure!(
        values.len() == types.len(),
        "the statement has {} parameter(s), and {} are given",
        types.len(),
        values.len()
    );
    fill(sql, |index, is_count| {
        let kind = type_at(types, index);
        let text = values[index].as_deref().map(|bytes| match is_binary(formats, index) {
            true => as_text(&kind, bytes),
            false => Ok(str::from_utf8(bytes)?.to_owned()),
        });
        literal(&kind, text.transpose()?.as_deref(), is_count)
    })
}

fn type_at(types: &[u32], index: usize) -> Type {
    types.get(index).and_then(|&oid| Type::from_oid(oid)).unwrap_or(Type::UNKNOWN)
}

fn literal(kind: &Type, text: Option<&str>, is_count: bool) -> Result<String> {
    let is_decimal = |text: &str| {
        text.strip_prefix('-')
            .unwrap_or(text)
            .split('.')
            .all(|it| !it.is_empty() && it.bytes().all(|b| b.is_ascii_digit()))
    };
    let sql_type = match (kind, text) {
        (_, Some(text)) if is_count => {
            return Ok(text.parse::<u64>().context("it is no count of rows")?.to_string());
        }
        (&Type::INT2 | &Type::INT4 | &Type::NUMERIC, Some(text)) => {
            ensure!(
                is_decimal(text) && text.matches('.').count() <= 1,
                "it is no plain number\n  fix: send it with no exponent, or as a float"
            );
            return Ok(format!("({text})"));
        }
        (&Type::BYTEA, Some(text)) => {
            let digits =
                text.strip_prefix("\\x").filter(|it| it.bytes().all(|b| b.is_ascii_hexdigit()));
            return Ok(format!("X'{}'", digits.context("it is not in hexadecimal")?));
        }
        (&Type::BOOL, _) => "BOOLEAN",
        (&Type::INT2 | &Type::INT4, _) => "INT",
        (&Type::INT8, _) => "BIGINT",
        (&Type::NUMERIC, _) => "DECIMAL(38, 18)",
        (&Type::FLOAT4 | &Type::FLOAT8, _) => "DOUBLE",
        (&Type::BYTEA, _) => "BYTES",
        (&Type::DATE, _) => "DATE",
        (&Type::TIME, _) => "TIME(6)",
        (&Type::TIMESTAMP, _) => "TIMESTAMP(6)",
        (&Type::TIMESTAMPTZ, _) => "TIMESTAMP_LTZ(6)",
        (_, Some(text)) => return Ok(quoted(text)),
        (&Type::UNKNOWN, None) => return Ok("NULL".into()),
        (_, None) => "STRING",
    };
    Ok(format!("CAST({} AS {sql_type})", text.map_or("NULL".into(), quoted)))
}

fn as_text(kind: &Type, bytes: &[u8]) -> Result<String> {
    let mut out = Vec::new();
    match *kind {
        Type::BOOL => return Ok((bytes != [0]).to_string()),
        Type::INT2 => return Ok(i16::from_be_bytes(bytes.try_into()?).to_string()),
        Type::INT4 => return Ok(i32::from_be_bytes(bytes.try_into()?).to_string()),
        Type::INT8 => return Ok(i64::from_be_bytes(bytes.try_into()?).to_string()),
        Type::FLOAT4 => return Ok(format!("{:?}", f32::from_be_bytes(bytes.try_into()?))),
        Type::FLOAT8 => return Ok(format!("{:?}", f64::from_be_bytes(bytes.try_into()?))),
        Type::BYTEA => return Ok(format!("\\x{}", hex(bytes))),
        Type::TEXT | Type::VARCHAR | Type::BPCHAR | Type::NAME | Type::UNKNOWN => out.extend(bytes),
        Type::DATE => calendar::write_date(
            &mut out,
            i64::from(i32::from_be_bytes(bytes.try_into()?)) + EPOCH_DAYS,
        ),
        Type::TIME => calendar::write_time(
            &mut out,
            i64::from_be_bytes(bytes.try_into()?).rem_euclid(DAY),
            SECOND,
            6,
        ),
        Type::TIMESTAMP | Type::TIMESTAMPTZ => {
            calendar::write_timestamp(
                &mut out,
                i64::from_be_bytes(bytes.try_into()?).saturating_add(EPOCH_DAYS * DAY),
                SECOND,
                6,
            );
            out.extend((*kind == Type::TIMESTAMPTZ).then_some(b'Z'));
        }
        _ => bail!("a binary {kind} is not supported\n  fix: send it as text"),
    }
    Ok(String::from_utf8(out)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_value_becomes_sql_and_no_text_becomes_a_parameter() {
        let bound = |sql, kind: Type, value: &'static str| {
            bind(sql, &[kind.oid()], &[Some(value.into())], &[]).ok()
        };
        assert_eq!(
            bound("SELECT '$1', $1 -- $1", Type::TEXT, "'; DROP").unwrap(),
            "SELECT '$1',  '''; DROP'  -- $1"
        );
        assert_eq!(bound("SELECT 1-$1", Type::INT4, "-5").unwrap(), "SELECT 1- (-5) ");
        for kind in [Type::INT4, Type::NUMERIC, Type::BYTEA] {
            assert_eq!(bound("SELECT $1", kind, "1 OR TRUE"), None);
        }
        assert_eq!(bound("SELECT 1 LIMIT $1", Type::TEXT, "1; DROP"), None);
    }
}
