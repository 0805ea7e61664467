//! A node's folder: small files that are replaced whole, and the lock that keeps it to one node.

use crate::error::{At, Error};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::{ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

const STATE_FILE: Preamble = Preamble { magic: *b"FRST", version: 1 };

/// The first bytes of a file, which say what it is.
pub(crate) struct Preamble {
    pub magic: [u8; 4],
    pub version: u16,
}

impl Preamble {
    pub const LEN: usize = 6;

    pub fn bytes(&self) -> Vec<u8> {
        [&self.magic[..], &self.version.to_le_bytes()].concat()
    }

    /// Of a file that [`Self::strip`] has taken.
    pub fn version_of(bytes: &[u8]) -> u16 {
        u16::from_le_bytes([bytes[4], bytes[5]])
    }

    /// What follows the preamble in the file at `path`, which may be of an earlier version.
    pub fn strip<'a>(&self, bytes: &'a [u8], path: &Path) -> Result<&'a [u8], Error> {
        let Some((version, rest)) =
            bytes.strip_prefix(&self.magic).and_then(<[u8]>::split_first_chunk)
        else {
            return Err(Error::damaged(path, 0, "it does not begin as Freshet's files do"));
        };
        match u16::from_le_bytes(*version) {
            found if (1..=self.version).contains(&found) => Ok(rest),
            found => Err(Error::Version { path: path.to_owned(), found, known: self.version }),
        }
    }
}

pub(crate) fn checksum(bytes: &[u8]) -> [u8; 8] {
    *blake3::hash(bytes).as_bytes().first_chunk().expect("a hash has 32 bytes")
}

/// Makes the creation, renaming and removal of a folder's files durable.
pub(crate) fn sync_folder(path: &Path) -> Result<(), Error> {
    File::open(path).and_then(|folder| folder.sync_all()).at(path)
}

/// Every file that it writes is readable by its owner only.
#[derive(Clone, Debug)]
pub struct Folder {
    path: PathBuf,
}

/// Held for as long as a node runs. The system releases it when the process dies.
#[derive(Debug)]
pub struct FolderLock {
    _file: File,
}

impl Folder {
    /// The file that the lock is taken on.
    pub const LOCK: &str = "lock";

    pub fn at(path: impl Into<PathBuf>) -> Self {
        Self { path: path.into() }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Makes the folder if it is missing.
    pub fn create(&self) -> Result<(), Error> {
        DirBuilder::new().recursive(true).mode(0o700).create(&self.path).at(&self.path)
    }

    /// The same, so that it and the folder above it outlast a loss of power.
    pub fn create_durably(&self) -> Result<(), Error> {
        if self.path.is_dir() {
            return Ok(());
        }
        self.create()?;
        let mut above = self.path.ancestors().skip(1).take(2).filter(|above| above.is_dir());
        above.try_for_each(sync_folder)
    }

    /// Removes the folder with all that it holds, if it is there.
    pub fn remove_all(&self) -> Result<(), Error> {
        match fs::remove_dir_all(&self.path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            removed => removed.at(&self.path),
        }
    }
    /// `None` when another holds the lock.
    pub fn lock(&self) -> Result<Option<FolderLock>, Error> {
        let path = self.path.join(Self::LOCK);
        let file = create_private(&path)?;
        Ok(was_free(file.try_lock(), &path)?.then_some(FolderLock { _file: file }))
    }

    /// Whether a node holds the lock. Those who ask do not look like a node to each other.
    pub fn is_locked(&self) -> Result<bool, Error> {
        let path = self.path.join(Self::LOCK);
        match File::open(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(false),
            file => Ok(!was_free(file.at(&path)?.try_lock_shared(), &path)?),
        }
    }

    /// `None` when there is no such file.
    pub fn read(&self, name: &str) -> Result<Option<Vec<u8>>, Error> {
        let path = self.path.join(name);
        match fs::read(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            bytes => bytes.map(Some).at(&path),
        }
    }

    /// Replaces a file. After a crash it holds either the old bytes or the new.
    pub fn write(&self, name: &str, bytes: &[u8]) -> Result<(), Error> {
        let (path, draft) = (self.path.join(name), self.path.join(format!("{name}.new")));
        let mut file = create_private(&draft)?;
        let written = file.write_all(bytes).and_then(|()| file.sync_all());
        // On a full disk, the draft must not keep what little room there is.
        written.inspect_err(|_| drop(fs::remove_file(&draft))).at(&draft)?;
        fs::rename(&draft, &path).at(&path)?;
        sync_folder(&self.path)
    }

    /// Writes over the start of a small file, which then needs no more room than it had.
    pub fn overwrite(&self, name: &str, bytes: &[u8]) -> Result<(), Error> {
        let path = self.path.join(name);
        let file = File::options().write(true).create(true).truncate(false).mode(0o600).open(&path);
        file.and_then(|mut file| file.write_all(bytes)).at(&path)
    }
    /// Removes a file, if it is there.
    pub fn remove(&self, name: &str) -> Result<(), Error> {
        let path = self.path.join(name);
        match fs::remove_file(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            removed => removed.at(&path),
        }
    }

    /// Replaces a file with a value, under a version and a checksum.
    pub fn save(&self, name: &str, value: &impl Serialize) -> Result<(), Error> {
        self.write(name, &seal(value))
    }

    /// Reads what [`Self::save`] wrote; `None` when there is no such file.
    pub fn load<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>, Error> {
        let Some(bytes) = self.read(name)? else { return Ok(None) };
        unseal(&bytes, &self.path.join(name)).map(Some)
    }

    /// The names of what it holds, in order. One that is missing holds nothing.
    pub fn list(&self) -> Result<Vec<String>, Error> {
        let entries = match fs::read_dir(&self.path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
            entries => entries.at(&self.path)?,
        };
        let mut names = Vec::new();
        for entry in entries {
            names.extend(entry.at(&self.path)?.file_name().into_string());
        }
        names.sort();
        Ok(names)
    }
}

/// The bytes of a state file that holds a value.
pub fn seal(value: &impl Serialize) -> Vec<u8> {
    let start = [&STATE_FILE.bytes()[..], &[0; 8]].concat();
    let mut bytes = postcard::to_extend(value, start).expect("state is plain data");
    let (sum, body) = bytes[Preamble::LEN..].split_at_mut(8);
    sum.copy_from_slice(&checksum(body));
    bytes
}

/// The value in the bytes of the state file at `path`.
pub fn unseal<'a, T: Deserialize<'a>>(bytes: &'a [u8], path: &Path) -> Result<T, Error> {
    let damaged = |problem: &str| Error::damaged(path, Preamble::LEN as u64, problem);
    match STATE_FILE.strip(bytes, path)?.split_first_chunk() {
        Some((sum, body)) if *sum == checksum(body) => {
            postcard::from_bytes(body).map_err(|error| damaged(&error.to_string()))
        }
        _ => Err(damaged("the checksum does not match")),
    }
}

fn create_private(path: &Path) -> Result<File, Error> {
    File::options().write(true).create(true).truncate(true).mode(0o600).open(path).at(path)
}

fn was_free(attempt: Result<(), TryLockError>, path: &Path) -> Result<bool, Error> {
    match attempt {
        Ok(()) => Ok(true),
        Err(TryLockError::WouldBlock) => Ok(false),
        Err(TryLockError::Error(error)) => Err(error).at(path),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_changed_byte_in_a_saved_file_is_reported() {
        let scratch = tempfile::tempdir().unwrap();
        let folder = Folder::at(scratch.path());
        folder.save("state", &("a", 7_u32)).unwrap();
        assert_eq!(folder.load("state").unwrap(), Some(("a".to_owned(), 7_u32)));
        let bytes = folder.read("state").unwrap().unwrap();
        for index in 0..bytes.len() {
            let mut changed = bytes.clone();
            changed[index] ^= 1;
            folder.write("state", &changed).unwrap();
            assert!(folder.load::<(String, u32)>("state").is_err(), "byte {index}");
        }
    }

    #[test]
    fn the_lock_has_one_holder_at_a_time() {
        let scratch = tempfile::tempdir().unwrap();
        let folder = Folder::at(scratch.path());
        let held = folder.lock().unwrap();
        assert!(held.is_some() && folder.is_locked().unwrap());
        assert!(folder.lock().unwrap().is_none());
        drop(held);
        assert!(!folder.is_locked().unwrap());
    }
}
