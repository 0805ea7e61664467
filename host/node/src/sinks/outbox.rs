//! A query's log of results, as its sink reads it.

use super::Sink;
use crate::lock;
use crate::queries::Follower;
use anyhow::Result;
use async_trait::async_trait;
use freshet_connectors::Outbox;
use freshet_federation::frames::{self, Report};
use freshet_model::{Batch, Schema};
use freshet_store::wire;
use futures::FutureExt;
use std::sync::Arc;

/// Results that are ready together are given as one batch, up to about this size.
const JOINED_BYTES: usize = 1 << 20;

pub(super) struct Results {
    sink: Arc<Sink>,
    schema: Schema,
    follower: Follower,
    /// The numbers of the last result that was read, and of the last that is settled.
    read: u64,
    settled: u64,
}

impl Results {
    pub fn after(settled: u64, sink: Arc<Sink>, schema: Schema) -> Result<Self> {
        let (follower, read) = sink.query.log.follow(Some(settled))?;
        *lock(&sink.anchor) = Some(follower.twin());
        Ok(Self { sink, schema, follower, read, settled })
    }

    /// The rows of a frame that are not settled.
    fn rows_in(&mut self, frame: &[u8]) -> Result<Batch> {
        let (Report::Rows, rows) = frames::decode(frame)? else {
            return Ok(Batch::empty(&self.schema));
        };
        let rows = wire::batch(rows, &self.schema)?;
        let known = self.settled.saturating_sub(self.read).min(rows.rows as u64) as usize;
        self.read += rows.rows as u64;
        Ok(if known > 0 { rows.slice(known..rows.rows) } else { rows })
    }

    fn let_go(&self) {
        if self.settled >= self.read {
            *lock(&self.sink.anchor) = Some(self.follower.twin());
        }
    }
}

#[async_trait(?Send)]
impl Outbox for Results {
    fn settled(&self) -> u64 {
        self.settled
    }

    async fn next(&mut self) -> Result<Option<Batch>> {
        while let Some(frame) = self.follower.next().await {
            let mut rows = self.rows_in(&frame)?;
            if rows.rows == 0 {
                self.let_go();
                continue;
            }
            while rows.byte_size() < JOINED_BYTES
                && let Some(frame) = self.follower.next().now_or_never().flatten()
            {
                rows.append(&self.rows_in(&frame)?);
            }
            return Ok(Some(rows));
        }
        Ok(None)
    }

    fn settle(&mut self, number: u64) -> Result<()> {
        self.sink.save(|record| record.written = number)?;
        self.settled = number;
        self.let_go();
        Ok(())
    }

    fn end(self: Box<Self>, outcome: &Result<(), String>) {
        self.sink.end(outcome.clone());
    }
}
