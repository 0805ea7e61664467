//! Opens the three containers of Arrow batches: Parquet, the IPC file and the IPC stream.

use crate::feed::{Feed, LEAD};
use crate::format::Format;
use arrow_array::RecordBatchReader;
use arrow_ipc::reader::{FileReader, StreamReader};
use arrow_schema::SchemaRef;
use bytes::Bytes;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use parquet::file::reader::ChunkReader;
use std::error::Error;
use std::io::{self, Cursor, Read, Seek};

/// A format with its index at the end is held in memory when it comes as a stream, up to this.
const MAX_HELD_BYTES: usize = 1 << 30;
pub const BATCH_ROWS: usize = 8192;

pub type Outcome<T> = Result<T, Box<dyn Error>>;

pub struct Batches {
    pub reader: Box<dyn RecordBatchReader + Send>,
    /// The number of rows, where the container states it.
    pub rows: Option<u64>,
}

/// Consumes nothing.
pub fn schema(feed: &mut Feed, format: Format) -> Outcome<SchemaRef> {
    if !is_stream(feed, format)? {
        return Ok(open_whole(feed, format, None)?.reader.schema());
    }
    let schema = feed.read_until(|bytes, ended| {
        Some(StreamReader::try_new(bytes, None))
            .filter(|read| ended || read.is_ok())
            .map(|read| Ok(read?.schema()))
    });
    schema?
}

/// The batches of the stored `columns`, which are ascending.
pub fn open(mut feed: Feed, format: Format, columns: Vec<usize>) -> Outcome<Batches> {
    if !is_stream(&mut feed, format)? {
        return open_whole(&mut feed, format, Some(columns));
    }
    let reader = StreamReader::try_new(FeedReader::new(feed), Some(columns))?;
    Ok(Batches { reader: Box::new(reader), rows: None })
}

fn is_stream(feed: &mut Feed, format: Format) -> Outcome<bool> {
    const FILE: &[u8] = b"ARROW1";
    let is_file = feed.read_until(|bytes, ended| {
        (ended || bytes.len() >= FILE.len()).then(|| bytes.starts_with(FILE))
    })?;
    Ok(format == Format::Arrow && !is_file)
}

fn open_whole(feed: &mut Feed, format: Format, columns: Option<Vec<usize>>) -> Outcome<Batches> {
    if let Some((file, _)) = feed.in_place() {
        let file = file.try_clone()?;
        return if format == Format::Parquet {
            parquet(file, columns)
        } else {
            ipc_file(file, columns)
        };
    }
    while !feed.ended() {
        if feed.bytes().len() > MAX_HELD_BYTES {
            let limit = MAX_HELD_BYTES >> 30;
            return Err(format!(
                "over {limit} GiB it must be a file, not piped or compressed whole"
            )
            .into());
        }
        feed.read_more(LEAD)?;
    }
    let bytes = Bytes::copy_from_slice(feed.bytes());
    if format == Format::Parquet {
        parquet(bytes, columns)
    } else {
        ipc_file(Cursor::new(bytes), columns)
    }
}

fn parquet(input: impl ChunkReader + 'static, columns: Option<Vec<usize>>) -> Outcome<Batches> {
    let builder = ParquetRecordBatchReaderBuilder::try_new(input)?;
    let rows = u64::try_from(builder.metadata().file_metadata().num_rows()).ok();
    let mask = columns.map_or_else(ProjectionMask::all, |columns| {
        ProjectionMask::roots(builder.parquet_schema(), columns)
    });
    Ok(Batches {
        reader: Box::new(builder.with_projection(mask).with_batch_size(BATCH_ROWS).build()?),
        rows,
    })
}

fn ipc_file(
    input: impl Read + Seek + Send + 'static,
    columns: Option<Vec<usize>>,
) -> Outcome<Batches> {
    Ok(Batches { reader: Box::new(FileReader::try_new_buffered(input, columns)?), rows: None })
}

pub struct FeedReader {
    feed: Feed,
    /// How much of the feed's buffer has been read.
    used: usize,
}

impl FeedReader {
    pub fn new(feed: Feed) -> Self {
        Self { feed, used: 0 }
    }
}

impl Read for FeedReader {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        if self.used == self.feed.bytes().len() && !out.is_empty() {
            self.feed.consume(std::mem::take(&mut self.used));
            self.feed.fill(LEAD)?;
        }
        (&self.feed.bytes()[self.used..]).read(out).inspect(|len| self.used += len)
    }
}
