//! Finds the delimiter and the header of a CSV text, and the cell of each declared column.

use super::lead::{LEADING_LINES, Lead, Line};
use super::split::{Dialect, NO_DELIMITER};
use crate::Error;
use crate::builder::{Builder, Store};
use crate::error::{Problem, quoted};
use crate::feed::Feed;
use crate::format::Format;
use crate::notes::{Note, Notes};
use crate::reader::Request;
use crate::spelling::Spelling;
use crate::text::decoder::place_in;
use freshet_model::names::{self, NoMatch};

#[derive(Clone, Debug)]
pub struct Layout {
    pub dialect: Dialect,
    /// Where the rows start.
    pub start: usize,
    /// The cell of each declared column.
    pub cells: Vec<usize>,
    /// How many cells a row must have, and how many it may fill.
    pub widths: (usize, usize),
    /// The header as it is written, line end included, or nothing.
    pub header: Vec<u8>,
}

impl Layout {
    /// Reads no more of a live stream than it takes to decide. Consumes nothing.
    pub fn detect(
        feed: &mut Feed,
        request: &Request,
        notes: &mut Notes<Error>,
    ) -> Result<Self, Error> {
        let live = feed.is_live();
        let mut above = Notes::default();
        let found = feed.read_until(|text, ended| {
            let leads = Lead::candidates(text, ended, &request.options);
            let complete = ended || leads.iter().any(|lead| lead.lines.len() == LEADING_LINES);
            Search { text, leads: &leads, request }.decide(complete, live, &mut above)
        })?;
        let place = |problem: &Problem| place_in(feed.name(), feed.bytes(), problem);
        notes.absorb(&above, place);
        found.map_err(|problem| place(&problem))
    }

    /// For text that has no header, and whose delimiter is not to be detected.
    pub fn by_position(request: &Request) -> Self {
        let (options, columns) = (&request.options, request.schema.len());
        let usual = if options.format == Some(Format::Raw) { NO_DELIMITER } else { b',' };
        let dialect = Dialect::new(options.delimiter.unwrap_or(usual), options);
        let (cells, widths) = ((0..columns).collect(), (columns, columns));
        Self { dialect, start: 0, cells, widths, header: Vec::new() }
    }

    pub fn has_semicolons(&self) -> bool {
        self.dialect.delimiter == b';'
    }
}

struct Search<'a> {
    text: &'a [u8],
    leads: &'a [Lead],
    request: &'a Request,
}

/// A line, under the delimiter that split it.
type Candidate<'a> = (&'a Lead, &'a Line);

impl<'a> Search<'a> {
    /// `None` asks for more lines, unless those here are `complete`.
    fn decide(
        &self,
        complete: bool,
        live: bool,
        notes: &mut Notes<Problem>,
    ) -> Option<Result<Layout, Problem>> {
        let declared = self.request.options.header;
        let named = self.best_header().filter(|_| declared != Some(false));
        let columns = self.request.schema.len();
        if let Some((header, _)) = named.filter(|&(_, matches)| matches == columns) {
            self.note_rows_above(header, notes);
            return Some(self.by_name(header));
        }
        let first_row = self.first_row();
        let starts_with_row = first_row.is_some_and(|(lead, line)| line.span == lead.lines[0].span);
        let has_rows = self.lines().any(|(_, line)| line.width() > 1 && line.width() >= columns);
        let has_data = starts_with_row || first_row.is_some_and(|(_, line)| self.proves_row(line));
        if !(complete || (live && (has_data || (named.is_some() && has_rows)))) {
            return None;
        }
        Some(match named {
            // A value may happen to equal a column's name.
            Some((header, _)) if !(starts_with_row && self.proves_row(header.1)) => {
                self.by_name(header)
            }
            _ => self.by_place(first_row, declared == Some(true)),
        })
    }

    fn lines(&self) -> impl Iterator<Item = Candidate<'a>> + use<'a> {
        self.leads.iter().flat_map(|lead| lead.lines.iter().map(move |line| (lead, line)))
    }

    /// The first line that names the most declared columns, and how many those are.
    fn best_header(&self) -> Option<(Candidate<'a>, usize)> {
        let wanted: Vec<_> = self.request.schema.iter().map(|f| f.name.to_lowercase()).collect();
        let count = |line: &Line| {
            let names: Vec<_> = line.names().iter().map(|name| name.to_lowercase()).collect();
            // The name that an empty cell gets from its place does not make a header.
            let mut written = names.iter().zip(&line.cells).filter(|(_, cell)| !cell.is_empty());
            if !written.any(|(name, _)| wanted.contains(name)) {
                return 0;
            }
            wanted.iter().filter(|name| names.contains(name)).count()
        };
        let counted = self.lines().map(|candidate| (candidate, count(candidate.1)));
        counted.filter(|(_, matches)| *matches > 0).min_by_key(|((_, line), matches)| {
            (usize::MAX - matches, line.span.start, usize::MAX - line.cells.len())
        })
    }

    fn has_declared_width(&self, line: &Line) -> bool {
        (line.width()..=line.cells.len()).contains(&self.request.schema.len())
    }

    /// For each cell that is not text or NULL, whether its column can hold it.
    fn typed_cells(&self, line: &Line) -> impl Iterator<Item = bool> {
        let Request { schema, options, settings, .. } = self.request;
        let null = options.null_literal.as_deref().unwrap_or("").as_bytes();
        schema.iter().zip(&line.cells).filter_map(move |(field, cell)| {
            let mut builder =
                Builder::new(&field.data_type, options.timestamp_unit, &settings.zone);
            let untyped = matches!(builder.store, Store::Text(_) | Store::List(..) | Store::Row(_));
            let read = builder.push_text(cell, &mut Spelling::default());
            (!untyped && !cell.is_empty() && cell != null)
                .then(|| read.err().is_none_or(|f| f.is_doubt()))
        })
    }

    fn may_be_row(&self, line: &Line) -> bool {
        self.has_declared_width(line) && self.typed_cells(line).all(|fits| fits)
    }

    fn proves_row(&self, line: &Line) -> bool {
        self.may_be_row(line) && self.typed_cells(line).next().is_some()
    }

    /// The first line that reads as a row of the declared columns in their order.
    fn first_row(&self) -> Option<Candidate<'a>> {
        let rows = self.lines().filter(|(_, line)| self.may_be_row(line));
        rows.min_by_key(|(lead, line)| (line.span.start, self.is_unlikely(lead, line)))
    }

    /// A line that no delimiter splits is taken to be from a comma-separated file.
    fn is_unlikely(&self, lead: &Lead, line: &Line) -> bool {
        line.cells.len() == 1 && lead.dialect.delimiter != b','
    }

    fn note_rows_above(&self, (lead, header): Candidate, notes: &mut Notes<Problem>) {
        let above = lead.lines.iter().take_while(|line| line.span.start < header.span.start);
        for line in above.filter(|line| line.width() == header.width() && self.may_be_row(line)) {
            let fix = "if the file has no header, set 'csv.header' = 'false'";
            notes.add(Note::AboveHeader, || Problem::new(line.span.start, self.show(line), fix));
        }
    }

    fn show(&self, line: &Line) -> String {
        quoted(self.text[line.span.clone()].trim_ascii_end())
    }

    fn by_name(&self, (lead, header): Candidate) -> Result<Layout, Problem> {
        let mut dialect = lead.dialect;
        if header.cells.len() == 1 && self.leads.len() > 1 {
            dialect.delimiter = NO_DELIMITER;
        }
        let names = header.names();
        let cells =
            self.request.schema.iter().map(|field| self.cell_of(&field.name, header, &names));
        let cells = cells.collect::<Result<Vec<_>, _>>()?;
        let least = cells.iter().map(|cell| cell + 1).fold(header.width(), usize::max);
        let written = self.text[header.span.clone()].to_vec();
        Ok(Layout {
            dialect,
            start: header.span.end,
            cells,
            widths: (least, header.cells.len()),
            header: written,
        })
    }

    fn cell_of(&self, name: &str, header: &Line, names: &[String]) -> Result<usize, Problem> {
        let names = || names.iter().map(String::as_str);
        let problem = |what, fix: &str| Problem::new(header.span.start, what, fix);
        // A repeated name is in doubt, unless the table names the repeat too.
        let is_clear = |cell: usize| {
            header.cells.iter().filter(|other| **other == header.cells[cell]).count() == 1
                || header.cells[cell].len() < name.len()
                || self.request.schema.iter().any(|field| field.name == format!("{name}_2"))
        };
        match names::find(name, names()) {
            Ok(cell) if is_clear(cell) => Ok(cell),
            Err(NoMatch::Unknown) => Err(problem(
                format!("the header {} has no column `{name}`", self.show(header)),
                &names::suggest(name, names()),
            )),
            _ => Err(problem(
                format!("the header has more than one column `{name}`"),
                "rename one of them in the file",
            )),
        }
    }

    fn by_place(
        &self,
        first_row: Option<Candidate<'a>>,
        has_header: bool,
    ) -> Result<Layout, Problem> {
        let columns = self.request.schema.len();
        let firsts = || self.leads.iter().filter_map(|lead| Some((lead, lead.lines.first()?)));
        let widest = firsts().max_by_key(|(_, line)| line.cells.len());
        let chosen =
            first_row.or_else(|| firsts().rfind(|(_, line)| self.has_declared_width(line)));
        // With one column, any line fits under some delimiter that it does not hold.
        let chosen =
            chosen.filter(|(lead, line)| self.leads.len() == 1 || !self.is_unlikely(lead, line));
        let lead = match (chosen, widest) {
            (Some((lead, _)), _) => lead,
            (None, None) => &self.leads[self.leads.len() - 1],
            (None, Some((_, line))) => {
                let what = format!(
                    "{} names no declared column, and as a row it has {} cell(s) for {columns} column(s)",
                    self.show(line),
                    line.cells.len()
                );
                let fix = "name the columns as the header does, declare all of them, or set 'csv.field-delimiter'";
                return Err(Problem::new(line.span.start, what, fix));
            }
        };
        let header = lead.lines.iter().find(|line| has_header && self.has_declared_width(line));
        Ok(Layout {
            dialect: lead.dialect,
            start: header.map_or(lead.start, |line| line.span.end),
            cells: (0..columns).collect(),
            widths: (columns, columns),
            header: header.map_or(Vec::new(), |line| self.text[line.span.clone()].to_vec()),
        })
    }
}
