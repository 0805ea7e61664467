//! Gives a source's rows their offsets and lateness.

use crate::{Error, Options, builtin, now};
use freshet_model::clock::SourceClock;
use freshet_model::plan::{Operator, OperatorConfig, Settings};
use freshet_model::{Batch, Column, Field, Segment, Table, Zone};
use freshet_sandbox::{Chain, Output};
use std::sync::Arc;

/// Finds the event time of each row. A computed one is computed in wasm, like any expression.
pub(crate) enum EventTimes {
    Stored(usize),
    Computed(Box<Chain>),
}

impl EventTimes {
    /// For batches that hold the stored `columns`. `None` if the table has no watermark.
    pub fn new(
        table: &Table,
        columns: &[usize],
        zone: &Zone,
        options: &Options,
    ) -> Result<Option<Self>, Error> {
        let Some(event_time) = &table.event_time else { return Ok(None) };
        let is_read = |column: &usize| columns.contains(column) && *column < table.columns.len();
        let mut value = event_time.value.clone();
        if !value.columns().iter().all(is_read) || !value.data_type.is_timestamp() {
            return Err(Error::Invalid(format!("the event time of `{}` is not read", table.name)));
        }
        value.map_columns(&|stored| columns.partition_point(|&column| column < stored));
        if let Some(column) = value.as_column() {
            return Ok(Some(Self::Stored(column)));
        }
        let config = OperatorConfig {
            output: vec![Field::new(&event_time.column, value.data_type.clone())],
            operator: Operator::Compute { filter: None, columns: vec![value] },
            updating_inputs: vec![false],
            bin_key: Vec::new(),
            settings: Settings { zone: zone.clone(), state_ttl: None },
        };
        let component = builtin::prebuilt_for(std::iter::once(&config.operator)).component()?;
        let input = columns.iter().map(|&column| table.columns[column].clone()).collect();
        let step = [(config, vec![input])];
        let chain = builtin::open_chain(&component, &step, options.batch_rows, options.limits)?;
        Ok(Some(Self::Computed(Box::new(chain))))
    }

    pub fn of(&mut self, batch: &Batch) -> Result<Arc<Column>, Error> {
        let chain = match self {
            Self::Stored(column) => return Ok(batch.columns[*column].clone()),
            Self::Computed(chain) => chain,
        };
        chain.push(0, batch, now())?;
        let mut times = Batch::empty(&chain.descriptions()[0].output);
        while let Output::Rows(piece) = chain.pull()? {
            times.append(&piece);
        }
        Ok(times.columns.remove(0))
    }
}

/// Turns the batches of one source, in order, into segments.
pub struct Stamper {
    table: String,
    times: Option<EventTimes>,
    clock: SourceClock,
}

impl Stamper {
    pub(crate) fn new(
        table: &Table,
        times: Option<EventTimes>,
        clock: Option<SourceClock>,
    ) -> Self {
        let delay = table.event_time.as_ref().map_or(0, |time| time.delay);
        Self { table: table.name.clone(), times, clock: clock.unwrap_or(SourceClock::new(delay)) }
    }

    /// The event time of each row, which may be NULL. `None` if the table has no watermark.
    pub fn times_of(&mut self, batch: &Batch) -> Result<Option<Arc<Column>>, Error> {
        self.times.as_mut().map(|times| times.of(batch)).transpose()
    }

    pub fn stamp(&mut self, batch: Batch) -> Result<Segment, Error> {
        let times = self.times_of(&batch)?;
        let missing = times.as_ref().and_then(|times| times.validity.as_ref());
        if let Some(&row) = missing.map(|valid| valid.inverted().ones()).unwrap_or_default().first()
        {
            return Err(Error::Invalid(format!(
                "row {} of `{}` has NULL for its event time\n  fix: give every row a time, or \
                 supply one with COALESCE in a computed column",
                self.clock.next_offset + u64::from(row) + 1,
                self.table
            )));
        }
        Ok(self.clock.stamp(batch, times.as_deref().map(Column::ints), now()))
    }

    pub fn clock(&self) -> &SourceClock {
        &self.clock
    }
}
