//! Writes results to files in a folder, each named by the number of its first result.
//!
//! Text is appended to the file itself, so after a crash its lines say how far it had come. Parquet
//! and Avro are gathered as hidden JSON Lines, and appear whole.

use crate::Endpoint;
use crate::declaration::row_options;
use crate::settings::Settings;
use crate::sink::{Messages, Sink, written_columns};
use crate::worker::Fatal;
use anyhow::{Context, Result, bail, ensure};
use async_trait::async_trait;
use freshet_formats::{Format, Input, MessageEncoder, ReadSettings, declared_format};
use freshet_model::{Batch, Schema, Table, Zone};
use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

pub struct Writer {
    folder: PathBuf,
    /// With which the names of its files begin.
    stem: String,
    format: Format,
    columns: Schema,
    lines: Messages,
    most_bytes: u64,
    longest_time: Duration,
    part: Option<Part>,
    committed: u64,
}

/// The file that is being appended to.
struct Part {
    file: File,
    first: u64,
    bytes: u64,
    opened: Instant,
}

fn is_text(format: Format) -> bool {
    !matches!(format, Format::Parquet | Format::Avro)
}

/// The table's format, and what writes the lines of its open file.
fn encoding(table: &Table, zone: &Zone) -> Result<(Format, Messages)> {
    match declared_format(&row_options(table)) {
        None | Some(Format::Arrow) => bail!(
            "it has no 'format' that can be written\n  fix: give 'csv', 'json', 'parquet', 'avro' or 'raw'"
        ),
        Some(format) if is_text(format) => Ok((format, Messages::of(table, zone)?)),
        Some(format) => {
            let columns = written_columns(table);
            freshet_formats::write_file(format, &columns, std::iter::empty(), io::sink())?;
            Ok((
                format,
                Messages(
                    MessageEncoder::new(&columns, &BTreeMap::new(), &Zone::default())
                        .map_err(Fatal)?,
                ),
            ))
        }
    }
}

pub fn check_sink(table: &Table) -> Result<()> {
    super::path_in(&Settings::plain(table.options.clone()))?;
    encoding(table, &Zone::default()).map(drop)
}

impl Writer {
    pub fn open(Endpoint { table, id, zone, .. }: &Endpoint, settings: &Settings) -> Result<Self> {
        let (folder, (format, lines)) =
            (PathBuf::from(super::path_in(settings)?), encoding(table, zone)?);
        let usual_time = Duration::from_secs(if is_text(format) { 1800 } else { 60 });
        let mut writer = Self {
            stem: format!("part-{id}-"),
            format,
            columns: written_columns(table),
            lines,
            most_bytes: settings.size("sink.rolling-policy.file-size")?.unwrap_or(128 << 20),
            longest_time: settings
                .time("sink.rolling-policy.rollover-interval")?
                .unwrap_or(usual_time),
            part: None,
            committed: 0,
            folder,
        };
        let place = format!("cannot write to the folder {}", writer.folder.display());
        writer.recover().context(place).map(|()| writer)
    }

    fn final_name(&self, first: u64) -> String {
        let extension = match self.format {
            Format::Json => "jsonl".to_owned(),
            Format::Raw => "txt".to_owned(),
            other => format!("{other:?}").to_lowercase(),
        };
        format!("{}{first:012}.{extension}", self.stem)
    }

    fn open_path(&self, first: u64) -> PathBuf {
        let name = self.final_name(first);
        self.folder.join(if is_text(self.format) { name } else { format!(".{name}.jsonl") })
    }

    /// Takes up its latest file, less a row that was cut short.
    fn recover(&mut self) -> Result<()> {
        fs::create_dir_all(&self.folder)?;
        let first_of = |entry: fs::DirEntry| {
            let name = entry.file_name().into_string().ok()?;
            let first = name
                .trim_start_matches('.')
                .strip_prefix(&self.stem)?
                .split('.')
                .next()?
                .parse()
                .ok()?;
            (entry.path() == self.open_path(first)).then_some(first)
        };
        let Some(first) = self.folder.read_dir()?.flatten().filter_map(first_of).max() else {
            return Ok(());
        };
        let file = File::options().read(true).append(true).open(self.open_path(first))?;
        let (lines, bytes) = whole_rows(&file, self.format == Format::Csv)?;
        file.set_len(bytes)?;
        file.sync_data()?;
        let rows = lines.saturating_sub(u64::from(!self.lines.0.header().is_empty()));
        (self.part, self.committed) =
            (Some(Part { file, first, bytes, opened: Instant::now() }), first + rows - 1);
        Ok(())
    }

    fn append(&mut self, rows: &Batch, first: u64) -> Result<()> {
        let mut text = Vec::new();
        for line in self.lines.encode(rows)?.iter() {
            let is_broken = self.format == Format::Raw && line.contains(&b'\n');
            ensure!(
                !is_broken,
                Fatal(
                    "a value has a line end, which a raw file cannot hold\n  fix: use 'json'"
                        .into()
                )
            );
            text.extend_from_slice(line);
            text.push(b'\n');
        }
        // Its lines must be numbered with no gap, and a later file may have been taken away.
        if first != self.committed + 1 {
            self.roll()?;
        }
        let path = self.open_path(first);
        let part = match &mut self.part {
            Some(part) => part,
            none => {
                let file = File::create(path)?;
                File::open(&self.folder)?.sync_all()?;
                none.insert(Part { file, first, bytes: 0, opened: Instant::now() })
            }
        };
        if part.bytes == 0 {
            text.splice(..0, self.lines.0.header());
        }
        part.file.write_all(&text)?;
        part.file.sync_data()?;
        (part.bytes, self.committed) =
            (part.bytes + text.len() as u64, first + rows.rows as u64 - 1);
        Ok(())
    }

    /// After a crash halfway this is done again, with the same outcome.
    fn roll(&mut self) -> Result<()> {
        let Some(Part { first, .. }) = self.part.take().filter(|_| !is_text(self.format)) else {
            return Ok(());
        };
        let (gathered, name) = (self.open_path(first), self.final_name(first));
        let draft = self.folder.join(format!(".{name}.new"));
        self.convert(&gathered, &draft)?;
        fs::rename(draft, self.folder.join(name))?;
        File::open(&self.folder)?.sync_all()?;
        Ok(fs::remove_file(gathered)?)
    }

    fn convert(&self, from: &Path, to: &Path) -> Result<()> {
        let settings = ReadSettings { batch_rows: 8192, threads: 1, zone: Zone::default() };
        let (table, all) =
            (Table::new("part", self.columns.clone()), Vec::from_iter(0..self.columns.len()));
        let mut reader = Input::open(&from.to_string_lossy())?.read(&table, &all, &settings)?;
        let batches =
            std::iter::from_fn(|| reader.next_batch().map_err(io::Error::other).transpose());
        let mut file = BufWriter::new(File::create(to)?);
        freshet_formats::write_file(self.format, &self.columns, batches, &mut file)?;
        Ok(file.into_inner()?.sync_all()?)
    }
}

/// How many rows of a file have their line end, and where the last of them ends.
fn whole_rows(file: &File, has_quoted_lines: bool) -> Result<(u64, u64)> {
    let (mut reader, mut line, mut is_quoted) = (BufReader::new(file), Vec::new(), false);
    let (mut rows, mut end, mut read) = (0, 0, 0);
    while reader.read_until(b'\n', &mut line)? > 0 {
        read += line.len() as u64;
        is_quoted ^= has_quoted_lines && memchr::memchr_iter(b'"', &line).count() % 2 == 1;
        if line.ends_with(b"\n") && !is_quoted {
            (rows, end) = (rows + 1, read);
        }
        line.clear();
    }
    Ok((rows, end))
}

#[async_trait(?Send)]
impl Sink for Writer {
    fn committed(&self) -> u64 {
        self.committed
    }

    async fn write(&mut self, rows: &Batch, first: u64) -> Result<()> {
        self.append(rows, first).with_context(|| self.folder.display().to_string())
    }

    async fn tend(&mut self, is_last: bool) -> Result<()> {
        let is_full = |part: &Part| {
            part.bytes >= self.most_bytes || part.opened.elapsed() >= self.longest_time
        };
        if is_last || self.part.as_ref().is_some_and(is_full) {
            self.roll().with_context(|| self.folder.display().to_string())?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_row_that_a_crash_cut_short_does_not_count_even_inside_quotes() {
        let mut file = tempfile::NamedTempFile::new().unwrap();
        file.write_all(b"1,a\n2,\"b\n\"\"c\"\"\"\n3,\"d\n").unwrap();
        assert_eq!(whole_rows(&file.reopen().unwrap(), true).unwrap(), (2, 16));
        assert_eq!(whole_rows(&file.reopen().unwrap(), false).unwrap(), (4, 21));
    }
}
