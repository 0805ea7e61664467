//! The options of a table's `WITH` clause that say how its rows are read.

use crate::format::Format;
use crate::spelling::{DateOrder, Mark};
use encoding_rs::Encoding;
use freshet_model::names;
use std::collections::BTreeMap;

/// An option that is unknown or has a bad value. The message ends with the fix.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct OptionError {
    pub option: String,
    pub message: String,
}

/// Checks a `WITH` clause without opening anything.
pub fn check_options(options: &BTreeMap<String, String>) -> Result<(), OptionError> {
    Options::parse(options).map(drop)
}

/// The value of `'format'`, if it is given and good.
pub fn declared_format(options: &BTreeMap<String, String>) -> Option<Format> {
    Options::parse(options).ok()?.format
}

/// The options that are about how rows are written down, wherever they come from.
pub fn option_names() -> impl Iterator<Item = &'static str> {
    let names = OPTIONS.iter().map(|(name, _)| *name);
    names.filter(|name| !["access", "connector", "path"].contains(name))
}

/// `None` leaves a choice to detection.
#[derive(Clone, Debug, Default)]
pub struct Options {
    pub format: Option<Format>,
    pub encoding: Option<&'static Encoding>,
    /// Nanoseconds in the unit of a number that stands for a time.
    pub timestamp_unit: Option<i64>,
    pub date_order: Option<DateOrder>,
    pub decimal_mark: Mark,
    pub ignore_parse_errors: bool,
    pub fail_on_missing_field: bool,
    pub header: Option<bool>,
    pub delimiter: Option<u8>,
    pub element_delimiter: Option<u8>,
    pub quote: Option<u8>,
    pub disable_quotes: bool,
    pub escape: Option<u8>,
    pub allow_comments: bool,
    pub keep_spaces: bool,
    pub null_literal: Option<String>,
    /// Of Avro messages, which carry none.
    pub avro_schema: Option<String>,
}

/// Stores a value, or says which values there are.
type Setter = fn(&mut Options, &str) -> Result<(), String>;

const OPTIONS: &[(&str, Setter)] = &[
    ("access", |_, v| one_of(v, &[("members", ()), ("granted", ())])),
    ("connector", |_, v| one_of(v, &[("filesystem", ())])),
    ("path", |_, _| Ok(())),
    ("scan.watermark.idle-timeout", |_, _| Ok(())),
    ("format", |o, v| one_of(v, Format::NAMES).map(|v| o.format = Some(v))),
    ("encoding", |o, v| encoding(v).map(|v| o.encoding = Some(v))),
    ("timestamp-unit", |o, v| one_of(v, UNITS).map(|v| o.timestamp_unit = Some(v))),
    ("date-order", |o, v| one_of(v, DATE_ORDERS).map(|v| o.date_order = Some(v))),
    ("avro.schema", |o, v| {
        o.avro_schema = Some(v.to_owned());
        Ok(())
    }),
    ("csv.header", |o, v| flag(v).map(|v| o.header = Some(v))),
    ("csv.field-delimiter", |o, v| character(v).map(|v| o.delimiter = Some(v))),
    ("csv.array-element-delimiter", |o, v| character(v).map(|v| o.element_delimiter = Some(v))),
    ("csv.decimal-separator", |o, v| one_of(v, MARKS).map(|v| o.decimal_mark = v)),
    ("csv.quote-character", |o, v| character(v).map(|v| o.quote = Some(v))),
    ("csv.disable-quote-character", |o, v| flag(v).map(|v| o.disable_quotes = v)),
    ("csv.escape-character", |o, v| character(v).map(|v| o.escape = Some(v))),
    ("csv.allow-comments", |o, v| flag(v).map(|v| o.allow_comments = v)),
    ("csv.trim-spaces", |o, v| flag(v).map(|v| o.keep_spaces = !v)),
    ("csv.null-literal", |o, v| {
        o.null_literal = Some(v.to_owned());
        Ok(())
    }),
    ("csv.ignore-parse-errors", |o, v| flag(v).map(|v| o.ignore_parse_errors |= v)),
    ("json.ignore-parse-errors", |o, v| flag(v).map(|v| o.ignore_parse_errors |= v)),
    ("json.fail-on-missing-field", |o, v| flag(v).map(|v| o.fail_on_missing_field = v)),
    // Both spellings are always read.
    ("json.timestamp-format.standard", |_, v| one_of(v, &[("SQL", ()), ("ISO-8601", ())])),
];

const UNITS: &[(&str, i64)] = &[("s", 1_000_000_000), ("ms", 1_000_000), ("us", 1_000), ("ns", 1)];
const DATE_ORDERS: &[(&str, DateOrder)] =
    &[("dmy", DateOrder::Dmy), ("mdy", DateOrder::Mdy), ("ymd", DateOrder::Ymd)];
const MARKS: &[(&str, Mark)] = &[(".", Mark::Point), (",", Mark::Comma)];

impl Options {
    pub fn parse(given: &BTreeMap<String, String>) -> Result<Self, OptionError> {
        let mut options = Self::default();
        let names = || OPTIONS.iter().map(|(name, _)| *name);
        for (key, value) in given {
            let Ok(index) = names::find(key, names()) else {
                let fix = names::suggest(key, names());
                return Err(refuse(key, format!("unknown option `{key}`"), &fix));
            };
            OPTIONS[index].1(&mut options, value).map_err(|allowed| {
                let problem = format!("`{value}` is not supported as '{key}'");
                refuse(key, problem, &format!("use {allowed}"))
            })?;
        }
        let taken = [options.quote_character(), options.escape];
        if options.delimiter.is_some() && taken.contains(&options.delimiter) {
            let problem = "the field delimiter is also the quote or escape character".to_owned();
            return Err(refuse("csv.field-delimiter", problem, "choose different characters"));
        }
        if options.format == Some(Format::Raw) {
            (options.disable_quotes, options.keep_spaces) = (true, true);
        }
        Ok(options)
    }

    pub fn quote_character(&self) -> Option<u8> {
        (!self.disable_quotes).then(|| self.quote.unwrap_or(b'"'))
    }
}

fn refuse(option: &str, problem: String, fix: &str) -> OptionError {
    OptionError { option: option.to_owned(), message: format!("{problem}\n  fix: {fix}") }
}

/// The choice of that name, or else the names that there are.
pub fn one_of<T: Copy>(value: &str, choices: &[(&str, T)]) -> Result<T, String> {
    let found = choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(value));
    found.map(|(_, choice)| *choice).ok_or_else(|| {
        choices.iter().map(|(name, _)| format!("'{name}'")).collect::<Vec<_>>().join(" or ")
    })
}

fn flag(value: &str) -> Result<bool, String> {
    one_of(value, &[("true", true), ("false", false)])
}

fn character(value: &str) -> Result<u8, String> {
    let byte = match value.as_bytes() {
        [byte] => Some(*byte),
        br"\t" => Some(b'\t'),
        _ => value.strip_prefix(r"\u").and_then(|hex| u8::from_str_radix(hex, 16).ok()),
    };
    byte.filter(|byte| byte.is_ascii() && !matches!(byte, b'\n' | b'\r'))
        .ok_or_else(|| r"one ASCII character, such as ';', '\t' or '\u0001'".to_owned())
}

fn encoding(label: &str) -> Result<&'static Encoding, String> {
    Encoding::for_label_no_replacement(label.as_bytes())
        .ok_or_else(|| "a name such as 'utf-8', 'windows-1251', 'shift_jis' or 'gbk'".to_owned())
}
