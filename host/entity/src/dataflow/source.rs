//! Takes a source's segments into a query: numbers the rows, cuts batches, and watches for silence.

use super::channel::Receiver;
use super::duty::Verdict;
use super::message::{Legacy, Message};
use super::profile::Profiler;
use super::{Duty, Heir, Inputs, Outputs, Stop};
use crate::lock;
use crate::processor::Step;
use crate::processor::protocol::Share;
use crate::query::Feed;
use crate::schedule::{Alarm, MILLISECOND};
use crate::stamper::EventTimes;
use freshet_model::batch::OFFSET_BITS;
use freshet_model::results::Progress;
use freshet_model::{END_OF_TIME, NO_WATERMARK, Segment};
use freshet_store::checkpoint::{Position, Round};
use std::future::poll_fn;
use std::task::Poll;
use tokio::sync::mpsc;

/// How often an idle source catches up with the others.
const IDLE_PERIOD: i64 = 50 * MILLISECOND;

struct Source<'a> {
    duty: &'a mut Duty,
    index: usize,
    /// Gone once it has ended.
    feed: Option<mpsc::Receiver<Feed>>,
    outputs: Outputs,
    mark: Progress,
    /// The same as its mark, but the end of the stream leaves its offset and watermark.
    position: Position,
    /// The last round whose barrier it has sent.
    barrier: Round,
    /// Whether the plan depends on source order.
    needs_positions: bool,
    /// The idle timeout, and how to find the rows that a watermark raised by it makes late.
    idleness: Option<(i64, EventTimes)>,
    idle_at: Option<i64>,
    alarm: Alarm,
    profiler: Profiler,
    /// The offset at which a move was last settled, if one has been.
    moved_at: Option<u64>,
}

pub async fn run(
    duty: &mut Duty,
    index: usize,
    legacies: &mut [Receiver<Legacy>],
) -> Result<(), Stop> {
    let context = duty.context.clone();
    let (job, plan) = (&context.job, &context.job.shape.plan);
    let (source, options) = (&plan.sources[index], &context.host.options);
    let idleness = match source.table.event_time.as_ref().and_then(|time| time.idle_timeout) {
        Some(timeout) => {
            EventTimes::new(&source.table, &source.columns, &plan.settings.zone, options)?
                .map(|times| (timeout, times))
        }
        None => None,
    };
    let profiler = Profiler::new(&context, index).await?;
    duty.reach(Step::Drain);
    let (offset, watermark) = (job.offsets[index], NO_WATERMARK);
    let first = Position { offset, watermark, ended: false, first_row: None };
    let (inherited, position) = match legacies.first_mut().map(Receiver::receive) {
        Some(legacy) => match legacy.await? {
            Legacy::Reached { mark, position } => (Some(mark), position),
            _ => return Err(Stop::Failed("a source got a chain's state".into())),
        },
        None => {
            let resumed = job.resume.as_ref().and_then(|it| it.manifest.sources.get(index));
            (None, resumed.copied().unwrap_or(first))
        }
    };
    let moved_at = inherited.as_ref().map(|mark| mark.offsets[index]);
    let mut feed = None;
    if let Some(locators) = &job.locators
        && !position.ended
    {
        let streams = context.host.streams.as_ref();
        let streams = streams.ok_or_else(|| Stop::Failed("it can read no stream".into()))?;
        let opened = streams.open(&locators[index], position.offset, position.first_row.is_some());
        feed = Some(opened.await.map_err(Stop::Failed)?);
    }
    let wiring = duty.take_over().await?;
    if let (None, Some(ends)) = (&job.locators, &context.ends) {
        feed = lock(&ends.feeds)[index].take();
    }
    let mut source = Source {
        index,
        feed,
        outputs: wiring.outputs,
        mark: inherited.unwrap_or(Progress { watermark: position.watermark, ..wiring.start }),
        position,
        barrier: 0,
        needs_positions: plan.nodes.iter().any(|node| node.operator.needs_positions()),
        idleness,
        idle_at: None,
        alarm: duty.scheduler.alarm(),
        profiler,
        moved_at,
        duty,
    };
    let ending = source.run().await;
    source.outputs.close(ending).await;
    Ok(())
}

impl Source<'_> {
    async fn run(&mut self) -> Result<(), Stop> {
        self.note_activity();
        self.advance(NO_WATERMARK, None).await?;
        let mut settled = self.duty.settled();
        loop {
            if std::mem::replace(&mut settled, self.duty.settled()) < settled {
                self.moved_at = Some(self.offset());
            }
            if self.feed.is_none() && self.mark.watermark != END_OF_TIME && !self.awaits_churn() {
                // So progress tells that this input has ended, while others go on.
                (self.mark.offsets[self.index], self.position.ended) = (u64::MAX, true);
                self.advance(END_OF_TIME, None).await?;
                self.note_activity();
            }
            if let Some(round) = self.duty.cut().filter(|&round| round > self.barrier) {
                Box::pin(self.send_barrier(round)).await?;
            }
            if let Some(epoch) = self.duty.due(&Inputs::default()) {
                match Box::pin(self.stop_at_marker(epoch, self.duty.take_heirs())).await? {
                    Verdict::Resume => {}
                    Verdict::Retire => return Ok(()),
                    Verdict::Switch(wiring) => {
                        // New tasks learn from this how far the stream has come.
                        self.outputs = wiring.outputs;
                        self.advance(NO_WATERMARK, None).await?;
                    }
                }
                continue;
            }
            match self.receive().await {
                Some(Feed::Segment { segment, arrived }) => self.forward(*segment, arrived).await?,
                Some(Feed::Warning(text)) => {
                    self.outputs.send_notes(Vec::new(), vec![text]).await?
                }
                Some(Feed::Fail(reason)) => return Err(Stop::Failed(reason)),
                Some(Feed::End) => self.feed = None,
                None => self.follow_others().await?,
            }
            self.duty.scheduler.pace().await;
        }
    }

    fn offset(&self) -> u64 {
        self.mark.offsets[self.index]
    }

    /// Under churn it waits for a move each time that its rows have doubled, and before its end.
    fn awaits_churn(&self) -> bool {
        let job = &self.duty.context.job;
        let read = |offset: u64| offset - job.offsets[self.index];
        job.churn
            && match self.feed {
                Some(_) => read(self.offset()) > 2 * self.moved_at.map_or(0, read),
                None => self.moved_at != Some(self.offset()),
            }
    }

    /// `None` for an order, or when the source has been silent.
    async fn receive(&mut self) -> Option<Feed> {
        let waits = self.awaits_churn();
        poll_fn(|cx| {
            if self.duty.poll_orders(cx).is_ready() {
                return Poll::Ready(None);
            }
            let Some(feed) = self.feed.as_mut().filter(|_| !waits) else { return Poll::Pending };
            match feed.poll_recv(cx) {
                Poll::Ready(feed) => Poll::Ready(Some(feed.unwrap_or_else(Feed::abandoned))),
                Poll::Pending => self.alarm.poll(cx, self.idle_at).map(|()| None),
            }
        })
        .await
    }

    fn note_activity(&mut self) {
        let context = &self.duty.context;
        if self.mark.watermark == END_OF_TIME {
            context.watermarks.stand_aside(self.index);
            self.idle_at = None;
        } else {
            context.watermarks.advance(self.index, self.mark.watermark);
            let timeout = self.idleness.as_ref().map(|&(timeout, _)| timeout);
            self.idle_at = timeout.map(|it| context.host.clock.steady().saturating_add(it));
        }
    }

    async fn follow_others(&mut self) -> Result<(), Stop> {
        let now = self.duty.host().clock.steady();
        let is_silent = self.feed.as_ref().is_some_and(mpsc::Receiver::is_empty);
        if is_silent && self.idle_at.is_some_and(|at| at <= now) {
            self.idle_at = Some(now + IDLE_PERIOD);
            let followed = self.duty.context.watermarks.stand_aside(self.index);
            if followed > self.mark.watermark {
                self.advance(followed, None).await?;
            }
        }
        Ok(())
    }

    async fn advance(&mut self, watermark: i64, born: Option<i64>) -> Result<(), Stop> {
        self.mark.watermark = self.mark.watermark.max(watermark);
        if self.mark.watermark != END_OF_TIME {
            (self.position.offset, self.position.watermark) = (self.offset(), self.mark.watermark);
        }
        self.outputs.send_mark(&self.mark, born).await
    }

    async fn forward(&mut self, mut segment: Segment, arrived: i64) -> Result<(), Stop> {
        self.mark_late_after_silence(&mut segment)?;
        let Segment { offsets, mut batch, watermark } = segment;
        if batch.rows > 0 {
            let first = batch.positions.as_ref().map_or(offsets.start, |at| at[0]);
            self.position.first_row.get_or_insert(first);
        }
        let profiles = self.profiler.sample(&batch, &self.duty.context)?;
        self.duty.meter.count(|reading| {
            reading.batches += 1;
            reading.backlog = self.feed.as_ref().map_or(0, |feed| feed.len() as u64);
            let (rows, bytes) = reading.given.pop().unwrap_or_default();
            reading.given.push((rows + batch.rows as u64, bytes + batch.byte_size() as u64));
            if !profiles.is_empty() {
                reading.profiles = profiles;
            }
        });
        let (source, most) = ((self.index as u64) << OFFSET_BITS, self.duty.context.job.batch_rows);
        let given = batch.positions.take();
        let offset_of =
            |row: usize| given.as_ref().map_or(offsets.start + row as u64, |at| at[row]);
        if self.needs_positions || batch.met.is_some() {
            batch.positions = Some((0..batch.rows).map(|row| source | offset_of(row)).collect());
        }
        let mut sent = 0;
        while batch.rows - sent > most {
            self.outputs.send_rows(batch.slice(sent..sent + most)).await?;
            sent += most;
            self.mark.offsets[self.index] = offset_of(sent);
            self.advance(NO_WATERMARK, None).await?;
        }
        if batch.rows > sent {
            let rest = if sent == 0 { batch } else { batch.slice(sent..batch.rows) };
            self.outputs.send_rows(rest).await?;
        }
        self.mark.offsets[self.index] = offsets.end;
        // Only the end of the input may end the stream.
        self.advance(watermark.min(END_OF_TIME - 1), Some(arrived)).await?;
        self.note_activity();
        Ok(())
    }

    /// While idle, the query's watermark for this source may have passed the source's own.
    fn mark_late_after_silence(&mut self, segment: &mut Segment) -> Result<(), Stop> {
        let (Some((_, event_times)), batch) = (&mut self.idleness, &mut segment.batch) else {
            return Ok(());
        };
        let (times, passed) = (event_times.of(batch)?, self.mark.watermark);
        for (row, _) in times.ints().iter().enumerate().filter(|&(_, &time)| time < passed) {
            let met = batch.met.get_or_insert_with(|| vec![NO_WATERMARK; batch.rows]);
            met[row] = met[row].max(passed);
        }
        Ok(())
    }

    async fn send_barrier(&mut self, round: Round) -> Result<(), Stop> {
        self.barrier = round;
        self.duty.share(round, Share::Source(self.index, self.position));
        match self.mark.watermark {
            END_OF_TIME => Ok(()),
            _ => self.outputs.send_to_all(Message::Barrier(round)).await,
        }
    }
    async fn stop_at_marker(&mut self, epoch: u32, heirs: Vec<Heir>) -> Result<Verdict, Stop> {
        for heir in heirs {
            let reached = Legacy::Reached { mark: self.mark.clone(), position: self.position };
            heir.send(self.duty, reached).await;
        }
        if self.mark.watermark != END_OF_TIME {
            self.outputs.send_to_all(Message::Marker(epoch)).await?;
        }
        Ok(self.duty.hold().await)
    }
}
