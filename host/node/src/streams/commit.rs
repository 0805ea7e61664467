//! Group commit: the appends that wait while the disk is busy become one record, and one sync.

use super::owned::Writer;
use super::ring::join;
use crate::api::Appended;
use crate::now;
use anyhow::{Result, bail, ensure};
use freshet_entity::Entity;
use freshet_federation::ClientId;
use freshet_model::{Batch, Column, Segment};
use freshet_store::log::{PublisherId, Receipt};
use freshet_store::wire::MAX_ROWS;
use std::collections::VecDeque;
use std::sync::{Arc, mpsc};

/// Appends are joined up to this size.
const GROUP_BYTES: usize = 4 << 20;

/// The disk has refused a write, and the same may succeed later.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(crate) struct NotStored(pub String);

/// A publisher, and how many of its rows came before these.
pub(crate) type Numbering = (PublisherId, u64);

/// Each client has keys of its own, so that none can make another's rows pass for repeated.
pub(crate) fn publisher(client: Option<ClientId>, key: &str) -> PublisherId {
    let hash =
        blake3::Hasher::new().update(&client.unwrap_or_default()).update(key.as_bytes()).finalize();
    *hash.as_bytes().first_chunk().expect("a hash is longer")
}

pub(super) struct Append {
    pub batch: Batch,
    pub numbering: Option<Numbering>,
    pub reply: mpsc::Sender<Result<Appended>>,
}

/// Takes the oldest that wait, at least one.
pub(super) fn next_group(waiting: &mut VecDeque<Append>) -> Vec<Append> {
    let (mut rows, mut bytes) = (0, 0);
    let fitting = waiting.iter().take_while(|it| {
        (rows, bytes) = (rows + it.batch.rows, bytes + it.batch.byte_size());
        rows <= MAX_ROWS && bytes <= GROUP_BYTES
    });
    let count = fitting.count().max(1).min(waiting.len());
    waiting.drain(..count).collect()
}

impl Writer {
    /// Stores a group and has `show` pass it on to readers, before anyone is answered.
    pub fn commit(
        &mut self,
        entity: &Entity,
        group: Vec<Append>,
        show: impl FnOnce(&Self, Segment),
    ) {
        let (mut all, mut receipts, mut answers) = (None::<Segment>, Vec::new(), Vec::new());
        for Append { batch, numbering, reply } in group {
            match self.stamp(entity, batch, numbering, &mut receipts) {
                Ok((segment, appended)) => {
                    match (&mut all, segment) {
                        (Some(all), Some(next)) => join(all, next),
                        (all, next) => *all = all.take().or(next),
                    }
                    answers.push((reply, appended));
                }
                Err(why) => drop(reply.send(Err(why))),
            }
        }
        if let Some(segment) = all {
            self.trouble =
                self.log.append(&segment, &receipts, now()).err().map(|it| it.to_string());
            if let Some(why) = &self.trouble {
                self.stamper = None;
                let refuse =
                    |reply: mpsc::Sender<_>| drop(reply.send(Err(NotStored(why.clone()).into())));
                return answers.into_iter().for_each(|(reply, _)| refuse(reply));
            }
            show(self, segment);
        }
        answers.into_iter().for_each(|(reply, appended)| drop(reply.send(Ok(appended))));
    }

    /// Gives the rows that are new their offsets. A publisher that began before columns were added
    /// leaves them NULL.
    fn stamp(
        &mut self,
        entity: &Entity,
        mut batch: Batch,
        numbering: Option<Numbering>,
        receipts: &mut Vec<Receipt>,
    ) -> Result<(Option<Segment>, Appended)> {
        let name = &self.table.name;
        ensure!(!self.is_dropped, "stream `{name}` was dropped");
        ensure!(batch.changes.is_none(), "a stream takes only inserts");
        let (rows, mut receipt) = (batch.rows as u64, None);
        if let Some((publisher, before)) = numbering {
            let in_group = receipts.iter().rfind(|it| it.publisher == publisher);
            let stored = in_group.map_or_else(|| self.log.rows_of(&publisher), |it| it.rows);
            ensure!(
                before <= stored,
                "stream `{name}` has {stored} rows under this key, and these would follow {before}\n  \
                 fix: publish again from the first row, with the same key"
            );
            batch = batch.slice((stored - before).min(rows) as usize..batch.rows);
            receipt = Some(Receipt { publisher, rows: stored.max(before + rows) });
        }
        let mut appended = Appended { rows: batch.rows as u64, ..Appended::default() };
        appended.repeated_rows = rows - appended.rows;
        appended.key_rows = receipt.map_or(0, |it| it.rows);
        if self.log.extent().closed && (appended.rows > 0 || rows == 0) {
            bail!("stream `{name}` is closed\n  fix: create a new stream for further rows");
        } else if batch.rows == 0 {
            return Ok((None, appended));
        }
        for added in self.table.columns.iter().skip(batch.columns.len()) {
            batch.columns.push(Arc::new(Column::nulls(&added.data_type, batch.rows)));
        }
        let mut stamper = match self.stamper.take() {
            Some(stamper) => stamper,
            None => self.stamper_at(entity, None)?,
        };
        let clock = stamper.clock().clone();
        let stamped = stamper.stamp(Batch { positions: None, met: None, ..batch });
        appended.future_rows = stamper.clock().future_rows - clock.future_rows;
        // After a failure its guest may be broken, and the log lacks the group's earlier rows.
        self.stamper =
            Some(if stamped.is_ok() { stamper } else { self.stamper_at(entity, Some(clock))? });
        let segment = stamped?;
        receipts.extend(receipt);
        Ok((Some(segment), appended))
    }
}
