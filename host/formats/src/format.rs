//! Which format an input is in.

use crate::Error;
use crate::feed::Feed;
use crate::options::{Options, one_of};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Csv,
    Json,
    Parquet,
    Arrow,
    Avro,
    /// Each message or line is the value of the table's one column.
    Raw,
}

/// The first bytes of files that people mistake for readable ones, with what they are and the fix.
const UNREADABLE: &[(&[u8], &str, &str)] = &[
    (b"PK\x03\x04", "a workbook or a zip archive", "save the sheet as CSV, or unpack the archive"),
    (b"\xd0\xcf\x11\xe0", "an Excel workbook", "save the sheet as CSV"),
    (b"\xfd7zXZ\0", "compressed with xz", "pipe it in through `xzcat`"),
    (b"BZh91AY", "compressed with bzip2", "pipe it in through `bzcat`"),
    (b"SQLite format 3\0", "a SQLite database", "export the table as CSV"),
    (b"%PDF-", "a PDF document", "export the data as CSV"),
];

impl Format {
    /// Values of `'format'`, which are also the extensions of files.
    pub(crate) const NAMES: &[(&str, Self)] = &[
        ("csv", Self::Csv),
        ("tsv", Self::Csv),
        ("json", Self::Json),
        ("jsonl", Self::Json),
        ("ndjson", Self::Json),
        ("parquet", Self::Parquet),
        ("arrow", Self::Arrow),
        ("arrows", Self::Arrow),
        ("feather", Self::Arrow),
        ("avro", Self::Avro),
        ("raw", Self::Raw),
    ];

    /// Goes by the option, else the name, else the content. Consumes nothing.
    pub(crate) fn of(feed: &mut Feed, options: &Options) -> Result<Self, Error> {
        let named = options.format.or_else(|| Self::of_name(feed.name()));
        let format = feed.read_until(|text, ended| {
            let known = named.or_else(|| Self::of_content(text)).filter(|_| !text.is_empty());
            known.or_else(|| ended.then(|| named.unwrap_or(Self::Csv)))
        })?;
        match UNREADABLE.iter().find(|(magic, ..)| feed.bytes().starts_with(magic)) {
            Some((_, what, fix)) => Err(Error::new(feed.name(), format!("this is {what}"), fix)),
            None => Ok(format),
        }
    }

    fn of_name(name: &str) -> Option<Self> {
        let packed = |part: &&str| ["gz", "zst", "zstd"].contains(&&*part.to_ascii_lowercase());
        let (_, extensions) = name.split_once('.')?;
        one_of(extensions.rsplit('.').find(|part| !packed(part))?, Self::NAMES)
            .ok()
            .filter(|it| *it != Self::Raw)
    }

    /// `None` until enough has arrived to tell.
    fn of_content(text: &[u8]) -> Option<Self> {
        let starts: [(&[u8], Self); 7] = [
            (b"Obj\x01", Self::Avro),
            (b"PAR1\x15", Self::Parquet),
            (b"ARROW1\0", Self::Arrow),
            (b"\xff\xff\xff\xff", Self::Arrow),
            (b"{", Self::Json),
            (b"//", Self::Json),
            (b"```json", Self::Json),
        ];
        let text = text.trim_ascii_start();
        if let Some(items) = text.strip_prefix(b"[") {
            let first = items.trim_ascii_start().first()?;
            return Some(if matches!(first, b'{' | b']') { Self::Json } else { Self::Csv });
        }
        match starts.iter().find(|(start, _)| text.starts_with(start)) {
            Some((_, format)) => Some(*format),
            None if starts.iter().any(|(start, _)| start.starts_with(text)) => None,
            None => Some(Self::Csv),
        }
    }
}
