//! Finds the files or the stream behind a path.

use crate::feed::{Feed, Opener};
use crate::format::Format;
use crate::options::Options;
use crate::reader::Request;
use crate::{Error, ReadSettings, Reader, columnar, csv, json};
use freshet_model::{DataType, Field, Schema, Table};
use std::collections::{BTreeMap, VecDeque};
use std::fs::{self, File};
use std::io::{self, Read, Seek};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// A schema is inferred from this many leading bytes,
const SAMPLE_BYTES: usize = 1 << 20;
/// or on a live stream from those that follow its first this soon.
const SAMPLE_PATIENCE: Duration = Duration::from_millis(100);

/// Files or a stream, not yet read.
pub struct Input {
    sources: VecDeque<Source>,
}

/// One file or stream.
pub(crate) struct Source {
    name: String,
    /// `None` for a stream, which may stay open.
    pub size: Option<u64>,
    origin: Origin,
}

enum Origin {
    Path(PathBuf),
    File(File),
    Stream(Opener),
    /// Opened already, to infer a schema.
    Feed(Feed),
}

impl Input {
    /// Finds a file, the files of a glob or a directory, a named pipe, or for `-` standard input.
    /// It does not wait for a pipe.
    pub fn open(path: &str) -> Result<Self, Error> {
        if path == "-" {
            const NAME: &str = "standard input";
            let source = standard_input(NAME).map_err(|error| Error::io(NAME, &error))?;
            return Ok(Self { sources: [source].into() });
        }
        let mut sources = VecDeque::new();
        for found in expand(path.strip_prefix("file://").unwrap_or(path))? {
            add_sources(found, &mut sources)?;
        }
        if sources.is_empty() {
            return Err(Error::new(path, "no file was found", "check the path"));
        }
        Ok(Self { sources })
    }

    /// The plain files that a path has now, which may be none. Those that have just gone are left out.
    pub fn files_of(path: &str) -> Result<Vec<(PathBuf, fs::Metadata)>, Error> {
        let (mut left, mut files) = (VecDeque::from(expand(path)?), Vec::new());
        while let Some(path) = left.pop_front() {
            let looked = fs::metadata(&path).and_then(|metadata| {
                left.extend(if metadata.is_dir() { visible_entries(&path)? } else { Vec::new() });
                Ok(metadata)
            });
            match looked {
                Ok(metadata) => files.extend(metadata.is_file().then_some((path, metadata))),
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                Err(error) => return Err(Error::io(&path.display().to_string(), &error)),
            }
        }
        Ok(files)
    }
    /// A stream, such as an HTTP body. `name` is for messages, and its extension for the format.
    pub fn from_reader(name: &str, reader: Box<dyn Read + Send>) -> Self {
        Self { sources: [Source::stream(name, Box::new(|| Ok(reader)))].into() }
    }

    /// Whether it is a pipe, terminal or other stream, which may stay open.
    pub fn is_live(&self) -> bool {
        self.size().is_none()
    }

    /// The stored bytes of all its files.
    pub fn size(&self) -> Option<u64> {
        self.sources.iter().map(|source| source.size).sum()
    }

    /// The columns that the leading rows of the first file with any suggest. Consumes nothing.
    pub fn infer_schema(&mut self, options: &BTreeMap<String, String>) -> Result<Schema, Error> {
        let options = self.parse(options)?;
        for index in 0..self.sources.len() {
            let Some(source) = self.sources.remove(index) else { break };
            let (name, size) = (source.name.clone(), source.size);
            let mut feed = source.open(&options)?;
            let schema = infer(&mut feed, &options);
            self.sources.insert(index, Source { name, size, origin: Origin::Feed(feed) });
            if !schema.as_ref().is_ok_and(Vec::is_empty) {
                return schema;
            }
        }
        let fix = "check that it holds rows, or declare the columns with CREATE TABLE";
        Err(Error::new(self.name(), "it is empty, so its columns cannot be inferred", fix))
    }

    /// Reads the stored `columns` of `table`, which are ascending. The others are not checked.
    /// Nothing is opened before the first [`Reader::next_batch`].
    pub fn read(
        self,
        table: &Table,
        columns: &[usize],
        settings: &ReadSettings,
    ) -> Result<Reader, Error> {
        let request = Request {
            options: self.parse(&table.options)?,
            schema: table.columns.clone(),
            columns: columns.to_vec(),
            event_time: table.event_time.as_ref().and_then(|time| time.value.as_column()),
            settings: settings.clone(),
        };
        Ok(Reader::new(self.sources, request))
    }

    fn name(&self) -> &str {
        self.sources.front().map_or("input", |source| &source.name)
    }

    fn parse(&self, options: &BTreeMap<String, String>) -> Result<Options, Error> {
        Options::parse(options).map_err(|error| Error::of_option(self.name(), &error))
    }
}

fn infer(feed: &mut Feed, options: &Options) -> Result<Schema, Error> {
    let format = Format::of(feed, options)?;
    feed.top_up(SAMPLE_BYTES, SAMPLE_PATIENCE)?;
    match format {
        Format::Csv => csv::infer_schema(feed, options),
        Format::Json => json::infer_schema(feed, options),
        Format::Raw => Ok(vec![Field::new("line", DataType::String)]),
        Format::Parquet | Format::Arrow | Format::Avro => columnar::infer_schema(feed, format),
    }
}

impl Source {
    fn stream(name: &str, open: Opener) -> Self {
        Self { name: name.to_owned(), size: None, origin: Origin::Stream(open) }
    }

    pub fn open(self, options: &Options) -> Result<Feed, Error> {
        let of_file = |file| Feed::of_file(&self.name, file, options.encoding);
        let feed = match self.origin {
            Origin::Path(path) => File::open(path).and_then(of_file),
            Origin::File(file) => of_file(file),
            Origin::Stream(open) => Feed::of_stream(&self.name, open, true, options.encoding),
            Origin::Feed(feed) => Ok(feed),
        };
        feed.map_err(|error| Error::io(&self.name, &error))
    }
}

fn standard_input(name: &str) -> io::Result<Source> {
    let mut file = File::from(io::stdin().as_fd().try_clone_to_owned()?);
    let metadata = file.metadata()?;
    Ok(if metadata.is_file() && file.stream_position()? == 0 {
        Source { name: name.to_owned(), size: Some(metadata.len()), origin: Origin::File(file) }
    } else {
        Source::stream(name, Box::new(|| Ok(Box::new(file))))
    })
}

/// The path itself if it exists, else what it matches as a glob, sorted.
fn expand(path: &str) -> Result<Vec<PathBuf>, Error> {
    if Path::new(path).exists() || !path.contains(['*', '?', '[']) {
        return Ok(vec![path.into()]);
    }
    let options =
        glob::MatchOptions { require_literal_leading_dot: true, ..glob::MatchOptions::new() };
    let matches = glob::glob_with(path, options)
        .map_err(|error| Error::new(path, error.msg, "write a glob such as `logs/*.csv`"))?;
    matches.map(|found| found.map_err(|error| Error::io(path, error.error()))).collect()
}

fn add_sources(path: PathBuf, sources: &mut VecDeque<Source>) -> Result<(), Error> {
    let name = path.display().to_string();
    let failed = |error| Error::io(&name, &error);
    let metadata = fs::metadata(&path).map_err(failed)?;
    if metadata.is_dir() {
        for entry in visible_entries(&path).map_err(failed)? {
            add_sources(entry, sources)?;
        }
    } else if metadata.is_file() {
        sources.push_back(Source { name, size: Some(metadata.len()), origin: Origin::Path(path) });
    } else {
        sources.push_back(Source::stream(&name, Box::new(|| Ok(Box::new(File::open(path)?)))));
    }
    Ok(())
}

/// Sorted, without hidden files and markers such as `_SUCCESS`.
fn visible_entries(directory: &Path) -> io::Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for entry in fs::read_dir(directory)? {
        let entry = entry?;
        if !matches!(entry.file_name().as_encoded_bytes(), [b'.' | b'_', ..]) {
            paths.push(entry.path());
        }
    }
    paths.sort();
    Ok(paths)
}
