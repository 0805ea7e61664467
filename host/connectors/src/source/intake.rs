//! Turns a source's messages into stamped rows, and stores those with its position.

use super::partitions::Partitions;
use super::{BadMessage, Destination};
use crate::Endpoint;
use crate::worker::{Fatal, Monitor, plain};
use anyhow::{Context, Error, Result, anyhow, bail, ensure};
use freshet_entity::{Entity, Stamper, now};
use freshet_formats::{MessageDecoder, MessageEncoder};
use freshet_model::clock::SourceClock;
use freshet_model::{Batch, Bitmap, Segment, Table};
use futures::{FutureExt, Stream, StreamExt};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::pin::pin;
use std::time::{Duration, Instant};

/// A larger one is a bad message.
pub const MAX_MESSAGE_BYTES: usize = 4 << 20;
/// Messages are gathered for one write up to this size, or for this long while more keep coming.
pub const GATHERED_BYTES: usize = 2 << 20;
const GATHERED_ROWS: usize = 16_384;
const TIME_TO_GATHER: Duration = Duration::from_millis(20);
const TIME_FOR_THE_NEXT: Duration = Duration::from_millis(1);
/// A source that is behind waits so many times as long, since its broker idles during each write.
const PATIENCE_WHEN_BEHIND: u32 = 5;
/// Rows that take more are stored in several writes, so that each fits a link's frame.
const MAX_SEGMENT_BYTES: usize = 6 << 20;
const MAX_SEGMENT_ROWS: usize = 1 << 19;
const POSITION_VERSION: u32 = 1;

/// What is stored with the rows, as JSON.
#[derive(Serialize, Deserialize)]
struct Position<P> {
    version: u32,
    /// In the connector's own terms.
    place: P,
    /// The highest event time of each partition.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    times: BTreeMap<String, i64>,
}

pub struct Intake<'a> {
    pub endpoint: &'a Endpoint,
    pub monitor: &'a Monitor,
    /// With only the options that say how its rows are written down.
    pub table: Table,

    /// Whether more messages are known to wait.
    pub is_behind: bool,
    pub partitions: Partitions,
    entity: &'a Entity,
    destination: &'a mut dyn Destination,
    stamper: Stamper,
    clock: SourceClock,
    /// As last stored.
    position: Vec<u8>,
    decoder: Option<MessageDecoder>,
    /// The rows of a source that decodes them itself.
    decoded: Option<Batch>,
    /// Whether a write has failed. Its rows are gone, so no later place may be stored.
    is_broken: bool,
    /// The partition of each row in the decoder, if the source has any.
    origins: Vec<u32>,
    gathered_bytes: usize,
    rejected: Vec<BadMessage>,
}

impl<'a> Intake<'a> {
    pub(super) fn open(
        endpoint: &'a Endpoint,
        entity: &'a Entity,
        destination: &'a mut dyn Destination,
        monitor: &'a Monitor,
    ) -> Result<Self> {
        let (clock, position) = destination.standing()?;
        let mut intake = Self {
            endpoint,
            monitor,
            table: super::of_rows(&endpoint.table),

            is_behind: false,
            partitions: Partitions::default(),
            entity,
            destination,
            stamper: new_stamper(entity, endpoint)?,
            clock,
            position,
            decoder: None,
            decoded: None,
            is_broken: false,
            origins: Vec::new(),
            gathered_bytes: 0,
            rejected: Vec::new(),
        };
        if let Some(stored) = intake.stored::<serde::de::IgnoredAny>()? {
            intake.partitions = Partitions::resume(stored.times);
        }
        Ok(intake)
    }

    fn stored<P: DeserializeOwned>(&self) -> Result<Option<Position<P>>> {
        if self.position.is_empty() {
            return Ok(None);
        }
        let stored = serde_json::from_slice::<Position<P>>(&self.position).ok();
        let unknown = "its stored position is of another version or another kind of source\n  \
                       fix: undo the change of its options, or drop the table and create it again";
        Ok(Some(stored.filter(|it| it.version == POSITION_VERSION).ok_or(Fatal(unknown.into()))?))
    }

    /// Where the source had come to at its last write.
    pub fn place<P: DeserializeOwned>(&self) -> Result<Option<P>> {
        Ok(self.stored()?.map(|position| position.place))
    }

    /// After an error the source's place must stay before this message.
    pub fn message(
        &mut self,
        content: &[u8],
        partition: Option<usize>,
        place: impl FnOnce() -> String,
    ) -> Result<()> {
        let decoder = match &mut self.decoder {
            Some(decoder) => decoder,
            none => {
                none.insert(MessageDecoder::new(&self.table, &self.endpoint.zone).map_err(Fatal)?)
            }
        };
        self.gathered_bytes += content.len() + 8 * self.table.columns.len();
        let pushed = match content.len() {
            ..=MAX_MESSAGE_BYTES => decoder.push(content),
            _ => Err(format!(
                "it is above {} MiB\n  fix: send smaller ones",
                MAX_MESSAGE_BYTES >> 20
            )),
        };
        if let Some(partition) = partition {
            self.partitions.set_idle(partition, false);
            self.origins.resize(decoder.rows(), partition as u32);
        }
        pushed.or_else(|problem| self.reject(place(), problem, content))
    }

    /// Takes rows for the next commit, and says whether that is due.
    pub fn rows(&mut self, rows: Batch, partition: usize) -> bool {
        self.gathered_bytes += rows.byte_size();
        self.origins.resize(self.origins.len() + rows.rows, partition as u32);
        match &mut self.decoded {
            Some(earlier) => earlier.append(&rows),
            none => *none = Some(rows),
        }
        self.gathered_bytes >= GATHERED_BYTES
    }
    /// Sets a message aside, or says why the source must stop at it.
    pub fn reject(&mut self, place: String, problem: String, content: &[u8]) -> Result<()> {
        let (words, name) = (plain(&format!("{place}: {problem}")), &self.table.name);
        let has_dead_letters = self.endpoint.table.options.contains_key("dead-letter");
        self.note_lapses(1, words.clone());
        if has_dead_letters {
            let content = content[..content.len().min(MAX_MESSAGE_BYTES)].to_vec();
            self.gathered_bytes += content.len() + words.len();
            self.rejected.push(BadMessage { place, problem, content });
        } else if super::can_replay(&self.endpoint.table) {
            bail!(Fatal(match self.endpoint.is_passing {
                true => words,
                false => format!(
                    "{words}\n  or: set bad messages aside with ALTER TABLE {name} SET ('dead-letter' = '{name}_bad')"
                ),
            }));
        }
        Ok(())
    }

    pub fn note_lapses(&self, count: u64, example: String) {
        self.monitor.update(|health| {
            (health.bad_messages, health.last_bad_message) =
                (health.bad_messages + count, Some(example));
        });
    }

    /// Whether a partition has rows that are yet to be stamped.
    pub fn has_rows_of(&self, partition: usize) -> bool {
        self.origins.contains(&(partition as u32))
    }

    /// Whether what it has gathered since then is to be stored without waiting for more.
    pub fn is_due(&self, since: Instant) -> bool {
        let rows = self.decoder.as_ref().map_or(0, MessageDecoder::rows);
        rows >= GATHERED_ROWS
            || self.gathered_bytes >= GATHERED_BYTES
            || since.elapsed() >= self.patient(TIME_TO_GATHER)
    }

    fn patient(&self, time: Duration) -> Duration {
        if self.is_behind { PATIENCE_WHEN_BEHIND * time } else { time }
    }

    /// Waits for an item, and takes those that follow it closely. Even after an error, what was
    /// taken is still to be committed.
    pub async fn gather<T>(
        &mut self,
        items: &mut (impl Stream<Item = Result<T>> + Unpin),
        mut take: impl FnMut(&mut Self, T) -> Result<()>,
    ) -> Result<()> {
        let mut next = items.next().await;
        let began = Instant::now();
        loop {
            take(self, next.context("the other end closed the connection")??)?;
            if self.is_due(began) {
                return Ok(());
            }
            let mut coming = pin!(items.next());
            next = match (&mut coming).now_or_never() {
                Some(next) => next,
                None => match tokio::time::timeout(self.patient(TIME_FOR_THE_NEXT), coming).await {
                    Ok(next) => next,
                    Err(_) => return Ok(()),
                },
            };
        }
    }

    /// Stores the messages that it has taken. `place` is the one after them.
    pub fn commit(&mut self, place: &impl Serialize) -> Result<()> {
        let rows = match &mut self.decoder {
            Some(decoder) => {
                let (rows, lapses) = (decoder.finish(), decoder.take_lapses());
                lapses.into_iter().for_each(|(count, example)| self.note_lapses(count, example));
                rows
            }
            None => self.decoded.take().unwrap_or_else(|| Batch::empty(&self.table.columns)),
        };
        self.store(rows, place)
    }

    /// The same, for these rows alone.
    pub fn store(&mut self, rows: Batch, place: &impl Serialize) -> Result<()> {
        ensure!(!std::mem::replace(&mut self.is_broken, true), "an earlier write has failed");
        let (mut origins, watermark) = (std::mem::take(&mut self.origins), self.clock.watermark);
        let (rows, times) = self.timed(rows, &mut origins)?;
        if !self.rejected.is_empty() {
            self.destination
                .reject(&std::mem::take(&mut self.rejected))
                .context("the dead-letter stream")?;
        }
        let delay = self.table.event_time.as_ref().map_or(0, |time| time.delay);
        let mut segment = match times {
            Some(times) if !self.partitions.is_empty() => {
                self.partitions.stamp(&mut self.clock, rows, times.into_iter().zip(origins), delay)
            }
            times => self.clock.stamp(rows, times.as_deref(), now()),
        };
        if let Some(warning) = self.clock.future_warning(&self.table.name) {
            self.note_lapses(0, warning);
            self.clock.future_rows = 0;
        }
        if segment.offsets.is_empty() && segment.watermark > watermark {
            // A watermark can only travel with an offset.
            self.clock.next_offset += 1;
            segment.offsets.end += 1;
        }
        let (count, times) = (segment.batch.rows as u64, self.partitions.times());
        let position = serde_json::to_vec(&Position { version: POSITION_VERSION, place, times })?;
        if !segment.offsets.is_empty() {
            self.put(segment, watermark, Some(&position))?;
        } else if position != self.position {
            self.destination.store(None, &position)?;
        }
        (self.position, self.gathered_bytes, self.is_broken) = (position, 0, false);
        self.monitor.update(|health| health.rows += count);
        Ok(())
    }

    /// All but the last part of a large segment keep the `earlier` watermark and the old position.
    fn put(&mut self, segment: Segment, earlier: i64, position: Option<&[u8]>) -> Result<()> {
        let Segment { offsets, batch, watermark } = &segment;
        if batch.rows < 2
            || batch.rows <= MAX_SEGMENT_ROWS && batch.byte_size() <= MAX_SEGMENT_BYTES
        {
            return self.destination.store(Some(segment), position.unwrap_or(&self.position));
        }
        let (half, middle) = (batch.rows / 2, offsets.start + batch.rows as u64 / 2);
        let first = Segment {
            offsets: offsets.start..middle,
            batch: batch.slice(0..half),
            watermark: earlier,
        };
        let rest = Segment {
            offsets: middle..offsets.end,
            batch: batch.slice(half..batch.rows),
            watermark: *watermark,
        };
        self.put(first, earlier, None)?;
        self.put(rest, earlier, position)
    }

    /// The rows that have an event time, and those times. The others are bad messages.
    fn timed(&mut self, rows: Batch, origins: &mut Vec<u32>) -> Result<(Batch, Option<Vec<i64>>)> {
        if self.table.event_time.is_none() {
            return Ok((rows, None));
        } else if let Ok(times) = self.times_of(&rows) {
            return Ok((rows, Some(times)));
        }
        let (mut kept, mut times) = (Bitmap::filled(rows.rows, true), Vec::new());
        let as_json =
            MessageEncoder::new(&self.table.columns, &BTreeMap::new(), &self.endpoint.zone)
                .map_err(Error::msg)?;
        for row in 0..rows.rows {
            let one = rows.slice(row..row + 1);
            match self.times_of(&one) {
                Ok(time) => times.extend(time),
                Err(why) => {
                    kept.set(row, false);
                    let content = as_json.encode(&one).map_err(Error::msg)?.data;
                    let place = format!("the row {:.200}", String::from_utf8_lossy(&content));
                    self.reject(place, format!("{why:#}"), &content)?;
                }
            }
        }
        let mut is_kept = (0..rows.rows).map(|row| kept.get(row));
        origins.retain(|_| is_kept.next() == Some(true));
        Ok((rows.filter(&kept), Some(times)))
    }

    fn times_of(&mut self, rows: &Batch) -> Result<Vec<i64>> {
        if rows.rows == 0 {
            return Ok(Vec::new());
        }
        let times = self.stamper.times_of(rows).or_else(|why| {
            // After a failure its guest may be broken.
            self.stamper = new_stamper(self.entity, self.endpoint)?;
            Err(anyhow!(why))
        })?;
        let times = times.context("the table has no event time")?;
        ensure!(
            times.validity.is_none(),
            "its event time is NULL\n  fix: give every row a time, or supply one with COALESCE"
        );
        Ok(times.ints().to_vec())
    }
}

fn new_stamper(entity: &Entity, Endpoint { table, zone, .. }: &Endpoint) -> Result<Stamper> {
    Ok(entity.stamper(table, &Vec::from_iter(0..table.columns.len()), None, zone)?)
}
