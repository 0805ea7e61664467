//! Reads the files of an input one after another, in batches.

use crate::feed::Feed;
use crate::format::Format;
use crate::input::Source;
use crate::notes::Notes;
use crate::options::Options;
use crate::text::TextReader;
use crate::{Error, columnar};
use freshet_model::{Batch, Schema, Zone};
use std::collections::VecDeque;

#[derive(Clone, Debug)]
pub struct ReadSettings {
    /// The most rows in a batch.
    pub batch_rows: usize,
    /// How many threads decode a large text file.
    pub threads: usize,
    /// The zone of `TIMESTAMP_LTZ` text that has no offset.
    pub zone: Zone,
}

/// What is wanted of every file of an input.
#[derive(Clone)]
pub(crate) struct Request {
    pub schema: Schema,
    /// The columns to decode, ascending.
    pub columns: Vec<usize>,
    /// The column that a row cannot do without.
    pub event_time: Option<usize>,
    pub options: Options,
    pub settings: ReadSettings,
}

/// One open file, in any format.
pub(crate) trait FileReader: Send {
    /// The next rows, perhaps none, and the error that follows them, if one does.
    fn next(&mut self, notes: &mut Notes<Error>) -> Result<Option<(Batch, Option<Error>)>, Error>;

    fn stored_bytes_read(&self) -> u64;
}

/// The rows of an [`Input`](crate::Input). Dropping it ends its threads without waiting for them.
pub struct Reader {
    sources: VecDeque<Source>,
    request: Request,
    file: Option<Box<dyn FileReader>>,
    /// Decoded rows, and how many of them were given out.
    decoded: Batch,
    given: usize,
    failure: Option<Error>,
    earlier_bytes: u64,
    notes: Notes<Error>,
}

impl Reader {
    pub(crate) fn new(sources: VecDeque<Source>, request: Request) -> Self {
        Self {
            sources,
            request,
            file: None,
            decoded: Batch::default(),
            given: 0,
            failure: None,
            earlier_bytes: 0,
            notes: Notes::default(),
        }
    }

    /// Waits for the next rows, in file order. A batch is never empty, and the good rows before a
    /// bad one come before its error.
    pub fn next_batch(&mut self) -> Result<Option<Batch>, Error> {
        while self.given == self.decoded.rows {
            if let Some(error) = &self.failure {
                return Err(error.clone());
            }
            match self.decode_more() {
                Ok(Some(next)) => ((self.decoded, self.failure), self.given) = (next, 0),
                Ok(None) => return Ok(None),
                Err(error) => self.failure = Some(error),
            }
        }
        let (left, most) =
            (self.decoded.rows - self.given, self.request.settings.batch_rows.max(1));
        if self.given == 0 && left <= most {
            return Ok(Some(std::mem::take(&mut self.decoded)));
        }
        // Equal parts, so that no batch is a tiny remainder.
        let start = self.given;
        self.given += left.div_ceil(left.div_ceil(most));
        Ok(Some(self.decoded.slice(start..self.given)))
    }

    /// How much of [`Input::size`](crate::Input::size) has been read.
    pub fn bytes_read(&self) -> u64 {
        self.earlier_bytes + self.file.as_ref().map_or(0, |file| file.stored_bytes_read())
    }

    /// What was let pass so far, such as values that `ignore-parse-errors` made NULL: for each
    /// kind, the count and the first example.
    pub fn warnings(&self) -> Vec<String> {
        self.notes.warnings()
    }

    fn decode_more(&mut self) -> Result<Option<(Batch, Option<Error>)>, Error> {
        loop {
            if let Some(file) = &mut self.file {
                if let Some(next) = file.next(&mut self.notes)? {
                    return Ok(Some(next));
                }
                self.earlier_bytes += file.stored_bytes_read();
                self.file = None;
            }
            let Some(source) = self.sources.pop_front() else { return Ok(None) };
            let feed = source.open(&self.request.options)?;
            self.file = Some(self.open(feed)?);
        }
    }

    fn open(&mut self, mut feed: Feed) -> Result<Box<dyn FileReader>, Error> {
        match Format::of(&mut feed, &self.request.options)? {
            format @ (Format::Parquet | Format::Arrow) => {
                columnar::open(feed, format, &self.request)
            }
            Format::Avro => {
                let lines = columnar::avro_as_json(feed, &self.request)?;
                Ok(Box::new(TextReader::open(lines, Format::Json, &self.request, &mut self.notes)?))
            }
            format => Ok(Box::new(TextReader::open(feed, format, &self.request, &mut self.notes)?)),
        }
    }
}
