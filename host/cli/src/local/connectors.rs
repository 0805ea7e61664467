//! Joins a local query to tables with connectors.

use super::feeding::Feedback;
use crate::outcome::warn;
use crate::remote::Folder;
use anyhow::{Context, Error, Result, anyhow};
use async_trait::async_trait;
use freshet_connectors::{BadMessage, Destination, Endpoint, Health, Outbox, Worker};
use freshet_entity::{Entity, Input, QueryHandle};
use freshet_model::clock::SourceClock;
use freshet_model::{Batch, Segment, Table, Zone};
use freshet_node::{Home, SecretStore};
use std::sync::atomic::Ordering;
use std::sync::{Arc, mpsc};

/// From the environment, or else from the usual node's folder.
fn secret(name: &str) -> Result<String> {
    let variable = format!("FRESHET_SECRET_{}", name.to_uppercase().replace('-', "_"));
    let stored = || SecretStore::of(&Home::open(&Folder::default().path()).ok()?).get(name).ok();
    std::env::var(&variable)
        .ok()
        .or_else(stored)
        .with_context(|| format!("there is no secret `{name}`\n  fix: set {variable}"))
}

fn endpoint(table: &Table, zone: &Zone) -> Endpoint {
    let id = format!("{:014x}", fastrand::u64(..) >> 11);
    Endpoint {
        table: table.clone(),
        id,
        secrets: Arc::new(secret),
        zone: zone.clone(),
        is_passing: true,
    }
}

pub struct Source(String, Worker);

struct Feeding {
    table: String,
    /// The stored columns that the query reads.
    columns: Vec<usize>,
    input: Input,
    standing: (SourceClock, Vec<u8>),
    feedback: Feedback,
}

impl Source {
    pub fn start(
        table: &Table,
        columns: &[usize],
        zone: &Zone,
        (entity, input): (&Entity, Input),
        feedback: &Feedback,
    ) -> Result<Self> {
        let clock = SourceClock::new(table.event_time.as_ref().map_or(0, |time| time.delay));
        let (name, standing) = (table.name.clone(), (clock, Vec::new()));
        let feeding = Feeding {
            table: name.clone(),
            columns: columns.to_vec(),
            input,
            standing,
            feedback: feedback.clone(),
        };
        let worker = freshet_connectors::start_source(
            endpoint(table, zone),
            entity.clone(),
            Box::new(feeding),
        )?;
        let (mut health, table) = (worker.watch(), name.clone());
        // One that never ends says so at the first.
        std::thread::spawn(move || {
            let first = futures::executor::block_on(
                health.wait_for(|it| it.last_bad_message.is_some() && it.rows > 0),
            );
            first
                .ok()
                .and_then(|it| it.last_bad_message.clone())
                .inspect(|why| warn(format_args!("table `{table}`: {why}")));
        });
        Ok(Self(name, worker))
    }

    pub fn tell_of_bad_messages(&self) {
        if let Health { bad_messages: count @ 1.., last_bad_message: Some(why), state, .. } =
            self.1.health()
            && state != freshet_connectors::State::Stopped
        {
            warn(format_args!(
                "table `{}` had {count} bad message(s) or value(s); the last is {why}",
                self.0
            ));
        }
    }
}

impl Destination for Feeding {
    fn standing(&mut self) -> Result<(SourceClock, Vec<u8>)> {
        Ok(self.standing.clone())
    }

    fn store(&mut self, segment: Option<Segment>, position: &[u8]) -> Result<()> {
        let (clock, stored) = &mut self.standing;
        position.clone_into(stored);
        let Some(Segment { offsets, batch, watermark }) = segment else { return Ok(()) };
        (clock.next_offset, clock.watermark) = (offsets.end, watermark);
        self.feedback.rows.fetch_add(batch.rows as u64, Ordering::Relaxed);
        let sent =
            self.input.send(Segment { offsets, batch: batch.project(&self.columns), watermark });
        Ok(sent.map_err(|why| freshet_connectors::Fatal(why.to_string()))?)
    }

    /// There is no stream to keep them in.
    fn reject(&mut self, messages: &[BadMessage]) -> Result<()> {
        for BadMessage { place, content, .. } in messages {
            warn(format_args!(
                "dead letter of `{}`, {place}: {}",
                self.table,
                content.escape_ascii()
            ));
        }
        Ok(())
    }

    fn end(self: Box<Self>, outcome: &Result<(), String>) -> Result<()> {
        match outcome {
            Ok(()) => self.input.end(),
            Err(why) => self.input.fail(format!("table `{}`: {why}", self.table)),
        }
        Ok(())
    }
}

pub struct Sink {
    table: String,
    batches: tokio::sync::mpsc::Sender<Batch>,
    outcome: mpsc::Receiver<Result<(), String>>,
    rows: u64,
    _worker: Worker,
}

struct Results {
    batches: tokio::sync::mpsc::Receiver<Batch>,
    outcome: mpsc::Sender<Result<(), String>>,
    query: QueryHandle,
}

impl Sink {
    pub fn start(table: &Table, zone: &Zone, query: QueryHandle) -> Result<Self> {
        let ((batches, received), (reporter, outcome)) =
            (tokio::sync::mpsc::channel(8), mpsc::channel());
        let results = Box::new(Results { batches: received, outcome: reporter, query });
        let _worker = freshet_connectors::start_sink(endpoint(table, zone), results)?;
        Ok(Self { table: table.name.clone(), batches, outcome, rows: 0, _worker })
    }

    /// If the sink has failed, its query is about to stop, and [`Self::finish`] says why.
    pub fn write(&mut self, rows: Batch) {
        self.rows += rows.rows as u64;
        drop(self.batches.blocking_send(rows));
    }

    /// Waits until all is written, and gives the number of rows.
    pub fn finish(self) -> Result<u64> {
        drop(self.batches);
        let outcome = self
            .outcome
            .recv()
            .map_err(|_| anyhow!("its connector crashed"))
            .and_then(|it| it.map_err(Error::msg));
        outcome.map(|()| self.rows).with_context(|| format!("cannot write to `{}`", self.table))
    }
}

#[async_trait(?Send)]
impl Outbox for Results {
    fn settled(&self) -> u64 {
        0
    }

    async fn next(&mut self) -> Result<Option<Batch>> {
        let Some(mut rows) = self.batches.recv().await else { return Ok(None) };
        (0..self.batches.len())
            .filter_map(|_| self.batches.try_recv().ok())
            .for_each(|more| rows.append(&more));
        Ok(Some(rows))
    }

    fn settle(&mut self, _: u64) -> Result<()> {
        Ok(())
    }

    fn end(self: Box<Self>, outcome: &Result<(), String>) {
        drop(self.outcome.send(outcome.clone()));
        if outcome.is_err() {
            self.query.cancel();
        }
    }
}
