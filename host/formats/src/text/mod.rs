//! Reads one CSV or JSON text: its leading rows with care, and the rest in bulk.

pub mod decoder;
mod workers;

use crate::Error;
use crate::csv::{CsvDecoder, Layout};
use crate::error::Problem;
use crate::feed::{Feed, LEAD, MAX_ROW_BYTES, row_too_long};
use crate::format::Format;
use crate::json::{self, JsonDecoder};
use crate::notes::Notes;
use crate::reader::{FileReader, Request};
use crate::rows::Rows;
use crate::spelling::Spelling;
use decoder::{Decoded, Decoder, Syntax, count_lines, line_end};
use freshet_model::Batch;
use workers::{CHUNK, Chunk, Workers};

/// How far the reader looks ahead for a value that settles the meaning of a doubtful one.
const MAX_SURVEY: usize = 8 << 20;

pub struct TextReader {
    feed: Feed,
    decoder: Decoder,
    stage: Stage,
    threads: usize,
    /// Whether the feed holds bytes that have not been offered to the decoder.
    fresh: bool,
    lines: usize,
    open_arrays: isize,
}

enum Stage {
    /// The surveyor reads the leading rows first, all their columns, for clues to their spelling.
    Lead {
        surveyor: Box<Decoder>,
        bytes_left: usize,
    },
    Parallel(Workers),
    Serial,
}

impl TextReader {
    pub fn open(
        mut feed: Feed,
        format: Format,
        request: &Request,
        notes: &mut Notes<Error>,
    ) -> Result<Self, Error> {
        let layout = match format {
            Format::Json => {
                json::note_absent_columns(&feed, request, notes);
                None
            }
            Format::Raw => Some(Layout::by_position(request)),
            _ => Some(Layout::detect(&mut feed, request, notes)?),
        };
        let line_end = line_end(feed.bytes());
        let start = layout.as_ref().map_or(0, |layout| layout.start);
        let lines = count_lines(&feed.bytes()[..start], line_end);
        feed.consume(start);
        let decoder_for = |request: &Request| {
            let (syntax, name, semicolons) = match &layout {
                Some(layout) => {
                    (Syntax::Csv(CsvDecoder::new(layout, request)), "csv", layout.has_semicolons())
                }
                None => (Syntax::Json(JsonDecoder::new(request)), "json", false),
            };
            let rows = Rows::new(request, Spelling::new(&request.options, semicolons), name);
            Decoder { syntax, rows, line_end }
        };
        let mut survey =
            Request { columns: (0..request.schema.len()).collect(), ..request.clone() };
        survey.options.ignore_parse_errors = true;
        let mut surveyor = Box::new(decoder_for(&survey));
        surveyor.rows.values.spelling.surveying = true;
        Ok(Self {
            feed,
            decoder: decoder_for(request),
            stage: Stage::Lead { surveyor, bytes_left: LEAD / 2 },
            threads: request.settings.threads,
            fresh: true,
            lines,
            open_arrays: 0,
        })
    }

    /// The place of the line that is `ahead` of those consumed.
    fn place(&self, ahead: usize) -> String {
        format!("{}:{}", self.feed.name(), self.lines + ahead + 1)
    }

    /// Reads on. A long row is read in doubling steps, as each step decodes it from its start.
    fn fill(&mut self, more: usize) -> Result<(), Error> {
        let held = self.feed.bytes().len();
        if held > MAX_ROW_BYTES {
            return Err(row_too_long(&self.place(0)));
        }
        let more = if held > CHUNK { held.min(MAX_ROW_BYTES + 1 - held) } else { more };
        self.feed.fill(more).map_err(|error| Error::io(&self.place(0), &error))
    }

    /// Settles the spelling from the buffered rows, and from later ones if those leave a doubt.
    fn survey(&mut self) {
        let Stage::Lead { surveyor, .. } = &mut self.stage else { return };
        let (feed, spelling) = (&mut self.feed, &mut self.decoder.rows.values.spelling);
        let mut surveyed = 0;
        loop {
            surveyed += surveyor.decode(&feed.bytes()[surveyed..], feed.ended()).consumed;
            let clues = surveyor.rows.values.spelling.clues;
            let can_read = !feed.ended() && feed.bytes().len() < MAX_SURVEY;
            if !(can_read && spelling.wants_more(clues, feed.is_live()) && feed.fill(CHUNK).is_ok())
            {
                return spelling.settle(clues);
            }
        }
    }

    /// Hands a file over to workers once its leading rows are read.
    fn leave_lead(&mut self, consumed: usize) -> Result<(), Error> {
        let Stage::Lead { bytes_left, .. } = &mut self.stage else { return Ok(()) };
        *bytes_left = bytes_left.saturating_sub(consumed);
        if *bytes_left == 0 {
            self.stage = match self.feed.in_place() {
                Some((file, start)) => Workers::start(file, start, &self.decoder, self.threads)
                    .map(Stage::Parallel)
                    .map_err(|error| Error::io(self.feed.name(), &error))?,
                None => Stage::Serial,
            };
        }
        Ok(())
    }

    /// The workers' next chunk, of those that a long row has not taken the reader beyond.
    fn next_chunk(&mut self) -> Result<Option<Chunk>, Error> {
        let Stage::Parallel(workers) = &mut self.stage else { return Ok(None) };
        let read = self.feed.stored_bytes_read();
        let chunk =
            workers.find(|chunk| !chunk.as_ref().is_ok_and(|chunk| chunk.offsets.end <= read));
        chunk.transpose().map_err(|error| Error::io(&self.place(0), &error))
    }

    fn decode_next(&mut self) -> Result<Option<Decoded>, Error> {
        let chunk = self.next_chunk()?;
        match (chunk, self.feed.in_place()) {
            (Some(chunk), Some((_, start))) if chunk.offsets.start == start => {
                return Ok(Some(chunk.decoded));
            }
            (Some(chunk), _) => {
                self.fill(chunk.offsets.end.abs_diff(self.feed.stored_bytes_read()) as usize)?;
            }
            (None, _) if std::mem::take(&mut self.fresh) => {}
            (None, _) if self.feed.ended() => return Ok(None),
            (None, _) => {
                self.fill(if matches!(self.stage, Stage::Lead { .. }) { LEAD } else { CHUNK })?
            }
        }
        self.survey();
        Ok(Some(self.decoder.decode(self.feed.bytes(), self.feed.ended())))
    }
}

impl FileReader for TextReader {
    fn next(&mut self, notes: &mut Notes<Error>) -> Result<Option<(Batch, Option<Error>)>, Error> {
        let Some(decoded) = self.decode_next()? else {
            if self.open_arrays > 0 {
                let fix = "check that the file is complete, and ends with `]`";
                return Err(Error::new(self.place(0), "the array of rows is never closed", fix));
            }
            return Ok(None);
        };
        let place = |problem: &Problem| problem.placed(self.place(problem.at));
        notes.absorb(&decoded.notes, place);
        let error = decoded.problem.as_ref().map(place);
        self.feed.consume(decoded.consumed);
        self.lines += decoded.lines;
        self.open_arrays += decoded.arrays_opened;
        if error.is_none() {
            self.leave_lead(decoded.consumed)?;
        }
        Ok(Some((decoded.batch, error)))
    }

    fn stored_bytes_read(&self) -> u64 {
        self.feed.stored_bytes_read()
    }
}
