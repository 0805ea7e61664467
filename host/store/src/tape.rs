//! A file of entries that are written in groups. A crash leaves each group whole or not there.

use crate::error::At;
use crate::folder::{Preamble, sync_folder};
use crate::{Error, frame};
use std::fs::{self, File};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

const TAPE: Preamble = Preamble { magic: *b"FRTP", version: 1 };

/// Entries that are to be written together.
#[derive(Default)]
pub struct Group(Vec<u8>);

impl Group {
    /// Adds an entry that is made of these parts.
    pub fn add(&mut self, parts: &[&[u8]]) {
        self.0.extend((parts.iter().map(|part| part.len()).sum::<usize>() as u32).to_le_bytes());
        parts.iter().for_each(|part| self.0.extend_from_slice(part));
    }

    pub fn bytes(&self) -> usize {
        self.0.len()
    }
}

pub struct Tape {
    path: PathBuf,
    file: File,
    length: u64,
    /// Whether its name is sure to outlast a loss of power.
    is_listed: bool,
}

impl Tape {
    /// Begins an empty one, in place of any file there.
    pub fn create(path: PathBuf) -> Result<Self, Error> {
        let file = File::options().write(true).create(true).truncate(true).mode(0o600).open(&path);
        Ok(Self { file: file.at(&path)?, path, length: 0, is_listed: false })
    }

    pub fn length(&self) -> u64 {
        self.length
    }

    /// The group outlasts the process, and with `sync` the machine. After an error the tape is as
    /// it was.
    pub fn append(&mut self, group: &Group, sync: bool) -> Result<(), Error> {
        let mut bytes = if self.length == 0 { TAPE.bytes() } else { Vec::new() };
        frame::put(&mut bytes, |out| out.extend_from_slice(&group.0));
        let written = self.file.write_all_at(&bytes, self.length).at(&self.path);
        if let Err(error) = written.and_then(|()| if sync { self.sync() } else { Ok(()) }) {
            // If this fails too, the next append overwrites the remains.
            let _ = self.file.set_len(self.length);
            return Err(error);
        }
        self.length += bytes.len() as u64;
        Ok(())
    }

    fn sync(&mut self) -> Result<(), Error> {
        self.file.sync_data().at(&self.path)?;
        self.path.parent().filter(|_| !self.is_listed).map_or(Ok(()), sync_folder)?;
        self.is_listed = true;
        Ok(())
    }

    /// Gives it another name in its folder, in place of any file there.
    pub fn rename(self, to: &Path) -> Result<(), Error> {
        fs::rename(&self.path, to).at(to)?;
        to.parent().map_or(Ok(()), sync_folder)
    }
}

/// Gives each entry of a file to `take`, whose error is what is wrong with it.
pub fn read(path: &Path, mut take: impl FnMut(&[u8]) -> Result<(), String>) -> Result<(), Error> {
    let bytes = fs::read(path).at(path)?;
    for (at, mut group) in frame::scan(&bytes, &TAPE, path)? {
        while let Some((length, rest)) = group.split_first_chunk() {
            let parts = rest.split_at_checked(u32::from_le_bytes(*length) as usize);
            let (entry, rest) = parts.ok_or_else(|| Error::damaged(path, at, "it is cut short"))?;
            take(entry).map_err(|problem| Error::damaged(path, at, problem))?;
            group = rest;
        }
    }
    Ok(())
}

#[test]
fn a_torn_group_is_left_out_whole_and_damage_is_placed() {
    let scratch = tempfile::tempdir().unwrap();
    let path = scratch.path().join("tape");
    let mut tape = Tape::create(path.clone()).unwrap();
    for entries in [&["a", "bc"][..], &["d", ""]] {
        let mut group = Group::default();
        entries.iter().for_each(|entry| group.add(&[entry.as_bytes()]));
        tape.append(&group, true).unwrap();
    }
    let whole = fs::read(&path).unwrap();
    let entries = |bytes: &[u8]| {
        let mut all = Vec::new();
        fs::write(&path, bytes).unwrap();
        let take = |entry: &[u8]| {
            all.push(String::from_utf8_lossy(entry).into_owned());
            Ok(())
        };
        read(&path, take).map(|()| all)
    };
    assert_eq!(entries(&whole).unwrap(), ["a", "bc", "d", ""]);
    assert_eq!(entries(&whole[..whole.len() - 1]).unwrap(), ["a", "bc"]);
    let mut damaged = whole.clone();
    damaged[Preamble::LEN + frame::HEADER] ^= 1;
    assert!(matches!(entries(&damaged), Err(Error::Damaged { at: 6, .. })));
}
