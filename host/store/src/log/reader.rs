//! Reads a log's records in order, from any offset.

use super::record::{self, LOG_FILE, Record, SEGMENT_AT, file_path};
use crate::error::{At, Error};
use crate::folder::Preamble;
use crate::frame;
use crate::wire::{self, Head};
use freshet_model::{Field, Segment};
use std::fs::File;
use std::io::ErrorKind;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

/// One append, or the rest of it for a reader that began inside it.
#[derive(Debug)]
pub struct Entry {
    pub segment: Segment,
    /// The owner's wall clock when it was appended.
    pub stored_at: i64,
}

pub struct LogReader {
    folder: PathBuf,
    schema: Vec<Field>,
    columns: Vec<usize>,
    next_offset: u64,
    file: Option<OpenFile>,
}

impl LogReader {
    /// Reads the given columns of a log that holds `schema`, from an offset on.
    pub fn new(folder: &Path, schema: &[Field], columns: &[usize], from: u64) -> Self {
        let (schema, columns) = (schema.to_vec(), columns.to_vec());
        Self { folder: folder.to_owned(), schema, columns, next_offset: from, file: None }
    }

    pub fn next_offset(&self) -> u64 {
        self.next_offset
    }

    /// The rows from [`Self::next_offset`], which must lie below the end of the log's extent.
    pub fn read(&mut self) -> Result<Entry, Error> {
        let mut file = match self.file.take() {
            Some(file) if file.bytes_left()? > 0 => file,
            _ => OpenFile::holding(&self.folder, self.next_offset)?,
        };
        let length = file.skip_to(self.next_offset)?;
        if length as u64 > file.bytes_left()? {
            return Err(file.damaged("the file is cut short"));
        }
        let bytes = file.read(length)?;
        let record = frame::body(&bytes).and_then(|body| Record::of(body, file.version));
        let record = record.ok_or_else(|| file.damaged("a record does not match its checksum"))?;
        let mut segment = wire::segment(record.segment, &self.schema, &self.columns)
            .map_err(|problem| file.damaged(problem))?;
        // A watermark that rises with no row takes one offset.
        let covered = segment.offsets.end - segment.offsets.start;
        if (segment.batch.rows as u64).max(1) != covered {
            return Err(file.damaged("a record lacks some of its rows"));
        }
        if segment.offsets.start < self.next_offset {
            let passed = (self.next_offset - segment.offsets.start) as usize;
            segment.batch = segment.batch.slice(passed..segment.batch.rows);
            segment.offsets.start = self.next_offset;
        }
        file.position += length as u64;
        self.file = Some(file);
        self.next_offset = segment.offsets.end;
        Ok(Entry { segment, stored_at: record.stored_at })
    }
}

/// It has no buffer, which could hold bytes of an append that later fails.
struct OpenFile {
    path: PathBuf,
    file: File,
    version: u16,
    position: u64,
}

impl OpenFile {
    fn holding(folder: &Path, offset: u64) -> Result<Self, Error> {
        let firsts = record::list_files(folder)?;
        let Some(&first) = firsts.iter().rfind(|&&first| first <= offset) else {
            return Err(Error::Expired(offset..firsts.first().copied().unwrap_or(offset + 1)));
        };
        let path = file_path(folder, first);
        let file = match File::open(&path) {
            // It expired since it was listed.
            Err(error) if error.kind() == ErrorKind::NotFound && !path.is_symlink() => {
                return Self::holding(folder, offset);
            }
            file => file.at(&path)?,
        };
        let opened = Self { path, file, version: 0, position: 0 };
        let preamble = opened.read(Preamble::LEN)?;
        LOG_FILE.strip(&preamble, &opened.path)?;
        let version = Preamble::version_of(&preamble);
        Ok(Self { position: Preamble::LEN as u64, version, ..opened })
    }

    /// Moves on to the record that holds `offset`, and gives its length.
    fn skip_to(&mut self, offset: u64) -> Result<usize, Error> {
        loop {
            let start = self.read(SEGMENT_AT + Head::LEN)?;
            match (frame::stated_length(&start), Head::of(&start[SEGMENT_AT..])) {
                (Some(length), Ok(head)) if head.offsets.contains(&offset) => return Ok(length),
                (Some(length), Ok(head)) if head.offsets.end <= offset => {
                    self.position += length as u64;
                }
                _ => return Err(self.damaged(format!("no record holds offset {offset}"))),
            }
        }
    }

    fn bytes_left(&self) -> Result<u64, Error> {
        Ok(self.file.metadata().at(&self.path)?.len().saturating_sub(self.position))
    }

    fn read(&self, length: usize) -> Result<Vec<u8>, Error> {
        let mut bytes = vec![0; length];
        match self.file.read_exact_at(&mut bytes, self.position) {
            Err(error) if error.kind() == ErrorKind::UnexpectedEof => {
                Err(self.damaged("the file is cut short"))
            }
            read => read.map(|()| bytes).at(&self.path),
        }
    }

    fn damaged(&self, problem: impl ToString) -> Error {
        Error::damaged(&self.path, self.position, problem)
    }
}
