//! How far a followed file has been read, and how it is known again.
//!
//! It is known by its inode, its time of birth and its first bytes, so that it is found under another
//! name, and one that has been written over is not taken for it.

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use std::fs::{DirEntry, File, Metadata};
use std::io::ErrorKind;
use std::os::unix::fs::{DirEntryExt, FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

const FINGERPRINT_BYTES: u64 = 1024;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Place {
    pub path: PathBuf,
    pub inode: u64,
    /// In microseconds since 1970, where the file system keeps it.
    born: Option<u64>,
    /// How many leading bytes, and their hash.
    fingerprint: (u64, u64),
    /// Bytes and lines that are done, or of a file that is read whole, its size once done and rows.
    pub bytes: u64,
    pub lines: u64,
}

pub fn bytes_at(file: &File, offset: u64, length: u64) -> Result<Vec<u8>> {
    let mut bytes = vec![0; length as usize];
    file.read_exact_at(&mut bytes, offset)?;
    Ok(bytes)
}

fn fingerprint(file: &File, length: u64) -> Result<(u64, u64)> {
    let hash = blake3::hash(&bytes_at(file, 0, length)?);
    Ok((length, u64::from_le_bytes(*hash.as_bytes().first_chunk().context("a hash is longer")?)))
}

fn birth(metadata: &Metadata) -> Option<u64> {
    metadata.created().ok()?.duration_since(UNIX_EPOCH).ok()?.as_micros().try_into().ok()
}

impl Place {
    pub fn new(inode: u64) -> Self {
        Self { inode, ..Self::default() }
    }

    fn siblings(&self) -> impl Iterator<Item = DirEntry> {
        let folder = self.path.parent().filter(|it| *it != Path::new("")).unwrap_or(Path::new("."));
        std::iter::once_with(|| folder.read_dir()).flatten().flatten().flatten()
    }

    /// The file with its inode, under its name or another in the same folder.
    pub fn find(&self) -> Result<Option<(File, Metadata)>> {
        let renamed = self.siblings().filter(|it| it.ino() == self.inode).map(|it| it.path());
        for path in std::iter::once(self.path.clone()).chain(renamed) {
            let file = match File::open(path) {
                Err(error) if error.kind() == ErrorKind::NotFound => continue,
                file => file?,
            };
            let metadata = file.metadata()?;
            if metadata.ino() == self.inode {
                return Ok(Some((file, metadata)));
            }
        }
        Ok(None)
    }

    /// Whether a file with its inode holds what has been read.
    pub fn is_in(&self, file: &File, metadata: &Metadata) -> Result<bool> {
        let (known, _) = self.fingerprint;
        Ok(metadata.len() >= self.bytes.max(known)
            && self.born.zip(birth(metadata)).is_none_or(|(then, now)| then == now)
            && (known == 0 || fingerprint(file, known)? == self.fingerprint))
    }

    /// For a file that has been written over.
    pub fn start_over(&mut self) {
        (self.bytes, self.lines, self.fingerprint) = Default::default();
    }

    /// For a file that it [is in](Self::is_in), or after it has started over.
    pub fn recognise(&mut self, file: &File, metadata: &Metadata) -> Result<()> {
        let length = metadata.len().min(FINGERPRINT_BYTES);
        if length != self.fingerprint.0 {
            self.fingerprint = fingerprint(file, length)?;
        }
        self.born = birth(metadata);
        Ok(())
    }

    /// The files that may have had its name after it, such as `log.1` once it is `log.2`.
    pub fn successors(&self) -> impl Iterator<Item = DirEntry> {
        let name = self.path.file_name().unwrap_or_default().as_encoded_bytes();
        self.siblings().filter(move |it| {
            let born = it.metadata().ok().as_ref().and_then(birth);
            it.file_name().as_encoded_bytes().starts_with(name) && born > self.born
        })
    }
}
