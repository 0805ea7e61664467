//! The log of one stream: stamped segments in checksummed records, over a series of files.
//!
//! There is one writer and any number of readers, which share nothing but the files. A reader
//! keeps below the [`Extent`] that the writer last reported, so it sees only what is durable.

mod publishers;
mod reader;
mod record;
mod snapshot;
mod writer;

pub use publishers::{MOST_PUBLISHERS, PublisherId, Receipt};
pub use reader::{Entry, LogReader};
pub use snapshot::Snapshot;
pub use writer::StreamLog;

use std::ops::Range;

/// Older rows are dropped a file at a time, as soon as either limit says so.
#[derive(Clone, Copy, Debug)]
pub struct Retention {
    pub bytes: u64,
    /// In microseconds.
    pub age: i64,
}

impl Retention {
    pub const fn of_bytes(bytes: u64) -> Self {
        Self { bytes, age: i64::MAX }
    }
}
/// What a log holds.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Extent {
    /// From the oldest row kept to the next one to come.
    pub offsets: Range<u64>,
    pub watermark: i64,
    pub closed: bool,
}

#[cfg(test)]
mod tests;
