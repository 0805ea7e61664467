//! A checksummed frame, and files that are a series of them. Only the last write to such a file can
//! be torn, so a bad frame with a good one after it is damage, and is never cut off.

use crate::Error;
use crate::folder::{Preamble, checksum};
use std::path::Path;

/// The body's length, that length with its bits inverted, and the body's checksum.
pub const HEADER: usize = 16;

/// Appends a frame, whose body `fill` appends.
pub fn put(out: &mut Vec<u8>, fill: impl FnOnce(&mut Vec<u8>)) {
    let start = out.len();
    out.extend([0; HEADER]);
    fill(out);
    let (header, body) = out[start..].split_at_mut(HEADER);
    let length = body.len() as u32;
    header[..4].copy_from_slice(&length.to_le_bytes());
    header[4..8].copy_from_slice(&(!length).to_le_bytes());
    header[8..].copy_from_slice(&checksum(body));
}

/// The whole length of the frame that `bytes` begin, if its header is sound.
pub fn stated_length(bytes: &[u8]) -> Option<usize> {
    let (length, rest) = bytes.split_first_chunk()?;
    let length = u32::from_le_bytes(*length);
    (!length == u32::from_le_bytes(*rest.first_chunk()?)).then_some(HEADER + length as usize)
}

/// The body of the frame that `bytes` begin, if all of it is there and intact.
pub fn body(bytes: &[u8]) -> Option<&[u8]> {
    let (header, body) = bytes.get(..stated_length(bytes)?)?.split_at(HEADER);
    (header[8..] == checksum(body)).then_some(body)
}

/// Where each intact frame of a file begins, and its body. A torn end is left out.
pub fn scan<'a>(
    bytes: &'a [u8],
    kind: &Preamble,
    path: &Path,
) -> Result<Vec<(u64, &'a [u8])>, Error> {
    if bytes.len() < Preamble::LEN || bytes.iter().all(|&byte| byte == 0) {
        return Ok(Vec::new());
    }
    kind.strip(bytes, path)?;
    let (mut end, mut frames) = (Preamble::LEN, Vec::new());
    while let Some(body) = body(&bytes[end..]) {
        frames.push((end as u64, body));
        end += HEADER + body.len();
    }
    if (end..bytes.len()).any(|start| body(&bytes[start..]).is_some()) {
        return Err(Error::damaged(path, end as u64, "a record does not match its checksum"));
    }
    Ok(frames)
}

/// The length of the part of a file that holds these frames.
pub fn end_of(frames: &[(u64, &[u8])]) -> u64 {
    frames.last().map_or(0, |(at, body)| at + (HEADER + body.len()) as u64)
}
