//! Gathers the rows of many messages, or of a file that grows, into batches.

use crate::builder::Store;
use crate::columnar::avro::Datums;
use crate::csv::{CsvDecoder, Layout};
use crate::error::{Error, Problem};
use crate::feed::Feed;
use crate::format::Format;
use crate::json::{Counts, JsonDecoder};
use crate::notes::Notes;
use crate::options::Options;
use crate::reader::{ReadSettings, Request};
use crate::rows::Rows;
use crate::spelling::Spelling;
use crate::text::decoder::end_of_line;
use crate::unpack;
use freshet_model::{Batch, Table, Zone};
use std::io::Cursor;
use std::ops::Range;

pub struct MessageDecoder {
    syntax: Syntax,
    rows: Rows,
}

enum Syntax {
    Json(JsonDecoder),
    Csv(CsvDecoder),
    Avro(Box<Datums>, JsonDecoder),
    Raw,
}

/// A line that gives no row.
pub struct BadText {
    pub line: Range<usize>,
    /// With the fix.
    pub problem: String,
}

fn request(table: &Table, zone: &Zone) -> Result<Request, String> {
    Ok(Request {
        options: Options::parse(&table.options).map_err(|error| error.message)?,
        schema: table.columns.clone(),
        columns: (0..table.columns.len()).collect(),
        event_time: table.event_time.as_ref().and_then(|time| time.value.as_column()),
        settings: ReadSettings { batch_rows: usize::MAX, threads: 1, zone: zone.clone() },
    })
}

fn in_words(Problem { what, fix, .. }: Problem) -> String {
    format!("{what}\n  fix: {fix}")
}

impl MessageDecoder {
    /// Messages are JSON unless the table says otherwise.
    pub fn new(table: &Table, zone: &Zone) -> Result<Self, String> {
        let request = request(table, zone)?;
        let syntax = match request.options.format.unwrap_or(Format::Json) {
            Format::Json => Syntax::Json(JsonDecoder::new(&request)),
            Format::Csv => Syntax::Csv(CsvDecoder::new(&Layout::by_position(&request), &request)),
            Format::Raw => super::check_raw(&table.columns).map(|()| Syntax::Raw)?,
            Format::Avro => {
                let datums = Datums::new(request.options.avro_schema.as_deref(), &table.columns);
                let datums = datums.map_err(|why| format!("the Avro schema will not do: {why}"))?;
                Syntax::Avro(Box::new(datums), JsonDecoder::new(&request))
            }
            other => return Err(super::no_messages(other)),
        };
        Ok(Self::with(syntax, &request, false))
    }

    /// For a file that begins with these whole lines, and where its rows start. `None` if it is not
    /// plain text, and so cannot be read a piece at a time.
    pub fn of_file(
        name: &str,
        head: &[u8],
        table: &Table,
        zone: &Zone,
    ) -> Result<Option<(Self, usize)>, String> {
        let request = request(table, zone)?;
        let first = &head[..head.len().min(unpack::HEAD)];
        let Some(mark) = unpack::plain_start(first, request.options.encoding) else {
            return Ok(None);
        };
        let (mark, text) = (mark as usize, Cursor::new(head.to_vec()));
        let detect = || {
            let feed = Feed::of_stream(name, Box::new(|| Ok(Box::new(text))), false, None);
            let mut feed = feed.map_err(|error| Error::io(name, &error))?;
            let layout = match Format::of(&mut feed, &request.options)? {
                Format::Json => {
                    let syntax = Syntax::Json(JsonDecoder::new(&request));
                    return Ok(Some((Self::with(syntax, &request, false), mark)));
                }
                Format::Csv => Layout::detect(&mut feed, &request, &mut Notes::default())?,
                Format::Raw => Layout::by_position(&request),
                Format::Parquet | Format::Arrow | Format::Avro => return Ok(None),
            };
            let syntax = Syntax::Csv(CsvDecoder::new(&layout, &request));
            Ok(Some((Self::with(syntax, &request, layout.has_semicolons()), mark + layout.start)))
        };
        detect().map_err(|error: Error| error.to_string())
    }

    fn with(syntax: Syntax, request: &Request, has_semicolons: bool) -> Self {
        let prefix = match syntax {
            Syntax::Json(_) => "json",
            Syntax::Csv(_) => "csv",
            Syntax::Avro(..) | Syntax::Raw => "",
        };
        let spelling = Spelling::new(&request.options, has_semicolons);
        Self { rows: Rows::new(request, spelling, prefix), syntax }
    }

    /// Adds all rows of a message, or after an error none.
    pub fn push(&mut self, message: &[u8]) -> Result<(), String> {
        let before = self.rows.len;
        self.decode(message, true).map(drop).map_err(|problem| {
            self.rows.len = before;
            self.rows.drop_row();
            in_words(problem)
        })
    }

    /// Adds the whole rows of a text up to the first bad line, and says how many bytes they took.
    pub fn push_text(&mut self, text: &[u8], is_last: bool) -> (usize, Option<BadText>) {
        match self.decode(text, is_last) {
            Ok(used) => (used, None),
            Err(problem) => {
                let end = end_of_line(text, problem.at).map_or(text.len(), |end| end + 1);
                (problem.at, Some(BadText { line: problem.at..end, problem: in_words(problem) }))
            }
        }
    }

    fn decode(&mut self, text: &[u8], is_last: bool) -> Result<usize, Problem> {
        let (rows, mut counts) = (&mut self.rows, Counts::default());
        match &mut self.syntax {
            Syntax::Json(json) => {
                let used = json.decode(text, is_last, rows, &mut counts)?;
                if is_last && counts.arrays_opened > 0 {
                    rows.bad_line(0, "the array of rows is never closed".into(), "send it whole")?;
                }
                Ok(used)
            }
            Syntax::Csv(csv) => csv.decode(text, is_last, rows),
            Syntax::Avro(datums, json) => {
                let mut line = Vec::new();
                datums.to_json(text, &mut line).map_err(|why| {
                    let fix = "give the writer's schema as 'avro.schema'; messages that begin \
                               with a schema registry's id are not supported";
                    Problem::new(
                        0,
                        format!("it is no Avro record of the table's schema: {why}"),
                        fix,
                    )
                })?;
                json.decode(&line, true, rows, &mut counts).map(|_| text.len())
            }
            Syntax::Raw => {
                match &mut rows.builders[0].store {
                    Store::Binary(bytes) => bytes.push(text),
                    _ => rows.values.push_text(&mut rows.builders[0], text),
                }
                rows.end_row(0).map(|()| text.len())
            }
        }
    }

    /// How many it holds.
    pub fn rows(&self) -> usize {
        self.rows.len
    }

    pub fn finish(&mut self) -> Batch {
        self.rows.finish()
    }

    /// How often `ignore-parse-errors` and the like have let something pass since the last call,
    /// and an example.
    pub fn take_lapses(&mut self) -> Option<(u64, String)> {
        std::mem::take(&mut self.rows.notes).in_brief()
    }
}
