//! The files of a log, and the records in them.

use super::Receipt;
use crate::error::At;
use crate::folder::Preamble;
use crate::{Error, frame, wire};
use freshet_model::Segment;
use std::fs;
use std::path::{Path, PathBuf};

/// Records of version 1 have no receipts.
pub const LOG_FILE: Preamble = Preamble { magic: *b"FRLG", version: 2 };
/// A body is the time at which it was stored, a segment, and then receipts and their number.
pub const SEGMENT_AT: usize = frame::HEADER + 8;
const RECEIPT_BYTES: usize = 24;

/// A file is named by the offset of its first row.
pub fn file_path(folder: &Path, first_offset: u64) -> PathBuf {
    folder.join(format!("{first_offset:020}.log"))
}

/// The first offset of each file, ascending.
pub fn list_files(folder: &Path) -> Result<Vec<u64>, Error> {
    let mut firsts = Vec::new();
    for entry in fs::read_dir(folder).at(folder)? {
        let name = entry.at(folder)?.file_name();
        firsts
            .extend(name.to_str().and_then(|name| name.strip_suffix(".log")?.parse::<u64>().ok()));
    }
    firsts.sort_unstable();
    Ok(firsts)
}

pub fn put(out: &mut Vec<u8>, segment: &Segment, receipts: &[Receipt], stored_at: i64) {
    frame::put(out, |out| {
        out.extend(stored_at.to_le_bytes());
        wire::put_segment(out, segment);
        for receipt in receipts {
            out.extend(receipt.publisher);
            out.extend(receipt.rows.to_le_bytes());
        }
        out.extend((receipts.len() as u32).to_le_bytes());
    });
}

pub struct Record<'a> {
    pub stored_at: i64,
    pub segment: &'a [u8],
    receipts: &'a [u8],
}

impl<'a> Record<'a> {
    /// Takes apart the body of a frame in a file of this version.
    pub fn of(body: &'a [u8], version: u16) -> Option<Self> {
        let (stored_at, rest) = body.split_first_chunk()?;
        let (rest, count) = if version < 2 { (rest, &[0; 4]) } else { rest.split_last_chunk()? };
        let receipts = (u32::from_le_bytes(*count) as usize).checked_mul(RECEIPT_BYTES)?;
        let (segment, receipts) = rest.split_at(rest.len().checked_sub(receipts)?);
        Some(Self { stored_at: i64::from_le_bytes(*stored_at), segment, receipts })
    }

    pub fn receipts(&self) -> impl Iterator<Item = Receipt> {
        self.receipts.as_chunks::<RECEIPT_BYTES>().0.iter().filter_map(|bytes| {
            let rows = u64::from_le_bytes(*bytes.last_chunk()?);
            Some(Receipt { publisher: *bytes.first_chunk()?, rows })
        })
    }
}
