//! The rows of a statement: where they come from, and the messages that carry them.

use super::values;
use crate::api::NewQuery;
use crate::{Client, Delivery};
use anyhow::{Result, anyhow};
use bytes::{BufMut, BytesMut};
use freshet_formats::{Typed, with_signs};
use freshet_model::results::Event;
use freshet_model::{Batch, Column, DataType, Field, Schema, Values, Zone};
use freshet_sql::Query;
use pgwire::messages::PgWireBackendMessage as Out;
use pgwire::messages::copy::CopyData;
use pgwire::messages::data::{DataRow, FieldDescription, RowDescription};
use tokio::sync::mpsc;

pub(super) enum Source {
    Snapshot(Client, Query),
    Subscription(Client, NewQuery),
    /// A running one's changes. After a given number, each comes with its own.
    Query(Client, String, Option<u64>),
}

pub(super) enum Piece {
    Rows(Batch),
    Notice(String),
}

#[derive(Clone, Copy)]
pub(super) struct CopyFormat {
    pub is_csv: bool,
    pub has_header: bool,
}

/// Dropping it stops what it has started.
pub(super) struct Rows {
    pub columns: Schema,
    pub copy: Option<CopyFormat>,
    zone: Zone,
    /// Until the first rows are wanted.
    source: Option<Source>,
    pieces: Option<mpsc::Receiver<Result<Piece>>>,
    unsent: Batch,
}

pub(super) fn is_binary(formats: &[i16], column: usize) -> bool {
    formats.get(if formats.len() == 1 { 0 } else { column }) == Some(&1)
}

impl Rows {
    pub fn new(columns: Schema, zone: Zone, source: Source) -> Self {
        Self {
            columns,
            copy: None,
            zone,
            source: Some(source),
            pieces: None,
            unsent: Batch::default(),
        }
    }

    pub fn of_texts(names: &[&str], rows: impl Iterator<Item = Vec<String>>) -> Self {
        let rows = Vec::from_iter(rows);
        let column = |at: usize| {
            Values::Bytes(rows.iter().map(|row| row.get(at).map_or("", String::as_str)).collect())
                .into()
        };
        let unsent = Batch::new(rows.len(), (0..names.len()).map(column).collect());
        let columns = names.iter().map(|name| Field::new(*name, DataType::String)).collect();
        Self { columns, copy: None, zone: Zone::default(), source: None, pieces: None, unsent }
    }

    /// At most so many rows. Dropping the future loses none.
    pub async fn next(&mut self, most: u64) -> Result<Option<Piece>> {
        if let Some(source) = self.source.take() {
            let ((sender, pieces), columns) = (mpsc::channel(2), self.columns.clone());
            tokio::task::spawn_blocking(move || {
                source.deliver(&columns, &sender).or_else(|why| sender.blocking_send(Err(why))).ok()
            });
            self.pieces = Some(pieces);
        }
        while self.unsent.rows == 0 {
            let Some(pieces) = &mut self.pieces else { return Ok(None) };
            match pieces.recv().await.transpose()? {
                Some(Piece::Rows(rows)) => self.unsent = rows,
                other => return Ok(other),
            }
        }
        let mut rows = std::mem::take(&mut self.unsent);
        if rows.rows as u64 > most {
            (rows, self.unsent) =
                (rows.slice(0..most as usize), rows.slice(most as usize..rows.rows));
        }
        Ok(Some(Piece::Rows(rows)))
    }

    pub fn description(&self, formats: &[i16]) -> Out {
        let field = |(at, Field { name, data_type }): (usize, &Field)| {
            FieldDescription::new(
                name.replace('\0', " "),
                0,
                0,
                values::type_of(data_type).oid(),
                -1,
                -1,
                is_binary(formats, at).into(),
            )
        };
        Out::RowDescription(RowDescription::new(
            self.columns.iter().enumerate().map(field).collect(),
        ))
    }

    pub fn copy_header(&self) -> Option<Vec<u8>> {
        let format = self.copy.filter(|it| it.has_header)?;
        Some(format.line(self.columns.iter().map(|it| Some(it.name.clone().into_bytes()))))
    }

    pub fn messages(&self, batch: &Batch, formats: &[i16]) -> Vec<Out> {
        let columns = Typed::all(batch, &self.columns, &self.zone);
        let message = |row: usize| {
            let cells = columns
                .iter()
                .enumerate()
                .map(|(at, column)| values::encode(*column, row, is_binary(formats, at)));
            if let Some(format) = self.copy {
                return Out::CopyData(CopyData::new(format.line(cells).into()));
            }
            let mut data = BytesMut::new();
            for cell in cells {
                data.put_i32(cell.as_ref().map_or(-1, |bytes| bytes.len() as i32));
                data.extend_from_slice(&cell.unwrap_or_default());
            }
            Out::DataRow(DataRow::new(data, columns.len() as i16))
        };
        (0..batch.rows).map(message).collect()
    }
}

impl CopyFormat {
    fn line(self, cells: impl Iterator<Item = Option<Vec<u8>>>) -> Vec<u8> {
        let mut line = Vec::new();
        for (at, cell) in cells.enumerate() {
            line.extend((at > 0).then_some(if self.is_csv { b',' } else { b'\t' }));
            match cell {
                None if self.is_csv => {}
                None => line.extend(br"\N"),
                Some(text) if !self.is_csv => text.into_iter().for_each(|byte| match byte {
                    b'\\' | b'\t' | b'\n' | b'\r' => line.extend(byte.escape_ascii()),
                    _ => line.push(byte),
                }),
                Some(text)
                    if text.is_empty() || text.iter().any(|byte| b",\"\\\r\n".contains(byte)) =>
                {
                    let doubled = text
                        .into_iter()
                        .flat_map(|byte| std::iter::repeat_n(byte, 1 + usize::from(byte == b'"')));
                    line.extend([b'"'].into_iter().chain(doubled).chain([b'"']));
                }
                Some(text) => line.extend(text),
            }
        }
        line.push(b'\n');
        line
    }
}

impl Source {
    /// Returns at the end, or soon after nobody listens. The client has been told these columns.
    fn deliver(self, columns: &[Field], to: &mpsc::Sender<Result<Piece>>) -> Result<()> {
        let send = |piece| to.blocking_send(Ok(piece)).map_err(|_| anyhow!("nobody listens"));
        let (is_final, is_numbered) =
            (matches!(self, Self::Snapshot(..)), matches!(self, Self::Query(.., Some(_))));
        let mut results = match self {
            Self::Snapshot(client, query) => client.snapshot(query)?,
            Self::Subscription(client, query) => client.patient().query(query)?,
            Self::Query(client, name, after) => client.attach(&name, after)?,
        };
        if !is_numbered && results.position() > 0 {
            send(Piece::Notice(format!(
                "the first {} results are no longer kept",
                results.position()
            )))?;
        }
        let has_signs = results.plan.output().updating && !is_final;
        let own = columns.get(usize::from(has_signs)..columns.len() - usize::from(is_numbered));
        anyhow::ensure!(
            own == Some(&results.plan.output().schema),
            "the query has been replaced\n  fix: subscribe again"
        );
        let mut has_warned = false;
        while !to.is_closed() {
            match results.receive()? {
                Delivery::Event(Event::Rows(rows)) => {
                    let mut rows = if has_signs { with_signs(&rows) } else { rows };
                    let numbers = (results.position() + 1 - rows.rows as u64..)
                        .take(rows.rows)
                        .map(|it| it as i64);
                    rows.columns.extend(
                        is_numbered.then(|| Column::from(Values::Int(numbers.collect())).into()),
                    );

                    send(Piece::Rows(rows))?;
                }
                Delivery::Event(Event::Warning(text)) => send(Piece::Notice(text))?,
                Delivery::Event(Event::Late(late)) if !std::mem::replace(&mut has_warned, true) => {
                    late.warning().into_iter().try_for_each(|text| send(Piece::Notice(text)))?;
                }
                Delivery::Event(Event::Failed(why)) => return Err(anyhow!(why)),
                Delivery::Cancelled => {
                    return send(Piece::Notice(format!("query `{}` was cancelled", results.name)));
                }
                Delivery::Event(Event::Finished) => break,
                _ => {}
            }
        }
        Ok(())
    }
}
