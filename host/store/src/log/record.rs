//! The files of a log, and the records in them.

use super::Receipt;
use crate::error::At;
use crate::folder::Preamble;
use crate::{Error, frame, wire};
use freshet_model::Segment;
use std::fs;
use std::path::{Path, PathBuf};

/// Records of version 1 have no receipts, and those of version 2 no position.
pub const LOG_FILE: Preamble = Preamble { magic: *b"FRLG", version: 3 };
/// A body is the time at which it was stored, a segment, receipts and their number, and a
/// source's position and its length.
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

pub fn put(
    out: &mut Vec<u8>,
    segment: &Segment,
    (receipts, position): (&[Receipt], &[u8]),
    stored_at: i64,
) {
    frame::put(out, |out| {
        out.extend(stored_at.to_le_bytes());
        wire::put_segment(out, segment);
        for receipt in receipts {
            out.extend(receipt.publisher);
            out.extend(receipt.rows.to_le_bytes());
        }
        out.extend((receipts.len() as u32).to_le_bytes());
        out.extend(position);
        out.extend((position.len() as u32).to_le_bytes());
    });
}

pub struct Record<'a> {
    pub stored_at: i64,
    pub segment: &'a [u8],
    receipts: &'a [u8],
    /// Empty unless a connector gave the rows.
    pub position: &'a [u8],
}

impl<'a> Record<'a> {
    /// Takes apart the body of a frame in a file of this version.
    pub fn of(body: &'a [u8], version: u16) -> Option<Self> {
        let (stored_at, rest) = body.split_first_chunk()?;
        let (rest, position) = if version < 3 { (rest, &[][..]) } else { split_counted(rest, 1)? };
        let (segment, receipts) =
            if version < 2 { (rest, &[][..]) } else { split_counted(rest, RECEIPT_BYTES)? };
        Some(Self { stored_at: i64::from_le_bytes(*stored_at), segment, receipts, position })
    }

    pub fn receipts(&self) -> impl Iterator<Item = Receipt> {
        self.receipts.as_chunks::<RECEIPT_BYTES>().0.iter().filter_map(|bytes| {
            let rows = u64::from_le_bytes(*bytes.last_chunk()?);
            Some(Receipt { publisher: *bytes.first_chunk()?, rows })
        })
    }
}

/// Splits off the items at the end, which their number follows.
fn split_counted(bytes: &[u8], item_bytes: usize) -> Option<(&[u8], &[u8])> {
    let (rest, count) = bytes.split_last_chunk()?;
    let length = (u32::from_le_bytes(*count) as usize).checked_mul(item_bytes)?;
    Some(rest.split_at(rest.len().checked_sub(length)?))
}
