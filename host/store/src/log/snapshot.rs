//! Copies a log while it is being written.

use super::record::{self, file_path};
use super::writer::{CLOSED, POSITION, SUMMARY};
use super::{Extent, Retention, StreamLog};
use crate::error::At;
use crate::{Error, Folder};
use std::fs::{self, File};
use std::io::{self, ErrorKind, Read};
use std::os::unix::fs::OpenOptionsExt;

/// Where a log ended at one moment. Taking it reads no rows.
pub struct Snapshot {
    folder: Folder,
    small_files: Vec<(&'static str, Vec<u8>)>,
    firsts: Vec<u64>,
    last_bytes: u64,
}

impl Snapshot {
    pub fn take(folder: Folder) -> Result<Self, Error> {
        // These come first, since none may tell of rows that the copy lacks.
        let mut small_files = Vec::new();
        for name in [CLOSED, SUMMARY, POSITION] {
            small_files.extend(folder.read(name)?.map(|bytes| (name, bytes)));
        }
        let firsts = record::list_files(folder.path())?;
        let last = firsts.last().map(|&first| file_path(folder.path(), first));
        let last_bytes =
            last.map_or(Ok(0), |path| fs::metadata(&path).at(&path).map(|it| it.len()))?;
        Ok(Self { folder, small_files, firsts, last_bytes })
    }

    /// Makes a log of it in a new folder, less the rows that have expired since. Gives what that
    /// holds.
    pub fn copy_to(&self, target: &Folder) -> Result<Extent, Error> {
        target.create_durably()?;
        for (age, &first) in self.firsts.iter().rev().enumerate() {
            let (from, to) =
                (file_path(self.folder.path(), first), file_path(target.path(), first));
            let source = match File::open(&from) {
                Err(error) if error.kind() == ErrorKind::NotFound && age > 0 => break,
                source => source.at(&from)?,
            };
            let written_at = source.metadata().and_then(|it| it.modified()).at(&from)?;
            let mut copy =
                File::options().write(true).create_new(true).mode(0o600).open(&to).at(&to)?;
            let length = if age == 0 { self.last_bytes } else { u64::MAX };
            io::copy(&mut source.take(length), &mut copy).at(&to)?;
            copy.set_modified(written_at).and_then(|()| copy.sync_all()).at(&to)?;
        }
        self.small_files.iter().try_for_each(|(name, bytes)| target.write(name, bytes))?;
        crate::folder::sync_folder(target.path())?;
        // This cuts off an append that was under way.
        Ok(StreamLog::open(target.path(), Retention::of_bytes(u64::MAX))?.extent().clone())
    }
}
