//! One lane of a fragment: gives its chain what arrives, and sends on what comes out.

use super::bequest::Bequest;
use super::channel::Receiver;
use super::duty::Verdict;
use super::heir::inherit;
use super::instance::Instance;
use super::message::{Call, Legacy, Message};
use super::port::Arrival;
use super::recorder::Recorder;
use super::restore::restore;
use super::{Duty, Inputs, Outputs, Stop, Wiring};
use crate::cut::{Fragment, Spread};
use crate::processor::protocol::Cueing;
use crate::schedule::{Alarm, MILLISECOND};
use freshet_model::END_OF_TIME;
use freshet_model::results::Progress;
use freshet_sandbox::Output;
use freshet_store::checkpoint::{LaneEntry, Round};
use std::future::poll_fn;
use std::ops::Range;
use std::task::Poll;

/// How soon after work its meter is brought up to date.
const MEASURE_PERIOD: i64 = 50 * MILLISECOND;
/// Freeing more state than this would keep the processor's other tasks waiting.
const FREED_ASIDE_BYTES: u64 = 16 << 20;

struct Lane<'a> {
    duty: &'a mut Duty,
    instance: Instance,
    inputs: Inputs,
    outputs: Outputs,
    spread: Spread,
    bequest: Option<Bequest>,
    /// If it has state: its place among its operator's lanes, and its bins.
    place: Option<(LaneEntry, Range<usize>)>,
    /// From its first checkpoint on, with the last round that it began.
    recorder: Option<(Round, Box<Recorder>)>,
    /// The offsets of a chain with no input.
    start: Vec<u64>,
    /// The last mark on the present channels.
    sent: Option<Progress>,
    alarm: Alarm,
    /// On the steady clock.
    tick_at: Option<i64>,
    measure_at: Option<i64>,
}

pub async fn run(
    duty: &mut Duty,
    fragment: &Fragment,
    legacies: &mut [Receiver<Legacy>],
) -> Result<(), Stop> {
    // Here and below, what a lane seldom does is boxed, so that it takes no memory meanwhile.
    let mut instance = Box::pin(Instance::open(&duty.context, fragment)).await?;
    let (job, lanes) = (&duty.context.job, &fragment.lanes);
    let index = lanes.iter().position(|lane| lane.task == duty.task());
    let place = fragment
        .keeper(&job.shape)
        .zip(index)
        .map(|(operator, lane)| (LaneEntry { operator, lane, since: None }, fragment.bins(lane)));
    if let (Some(resume), Some((entry, _)), []) = (&job.resume, &place, &*legacies) {
        Box::pin(restore(duty, &mut instance, fragment, resume, *entry)).await?;
    }
    Box::pin(inherit(duty, &mut instance, legacies)).await?;
    let mut lane = Lane {
        instance,
        inputs: Inputs::default(),
        outputs: Outputs::default(),
        spread: fragment.spread.clone(),
        bequest: None,
        place,
        recorder: None,
        start: Vec::new(),
        sent: None,
        alarm: duty.scheduler.alarm(),
        tick_at: None,
        measure_at: None,
        duty,
    };
    lane.measure()?;
    let wiring = lane.duty.take_over().await?;
    lane.switch(wiring);
    lane.set_tick();
    let ending = lane.run().await;
    lane.outputs.close(ending).await;
    lane.free();
    Ok(())
}

impl Lane<'_> {
    async fn run(&mut self) -> Result<(), Stop> {
        loop {
            self.follow_orders().await?;
            if self.inputs.have_ended() && !self.has_sent_end() && !self.awaits_churn() {
                Box::pin(self.finish()).await?;
            }
            self.follow_cues();
            if let Some(round) = self.inputs.pass_barrier(self.duty.cut()) {
                Box::pin(self.pass_barrier(round)).await?;
            }
            if let Some(epoch) = self.duty.due(&self.inputs) {
                match Box::pin(self.stop_at_marker(epoch)).await? {
                    Verdict::Resume => {}
                    Verdict::Switch(wiring) => self.switch(wiring),
                    Verdict::Retire => return Ok(()),
                }
                continue;
            }
            match self.receive().await? {
                Some((input, arrival)) => self.take(input, arrival).await?,
                None => Box::pin(self.do_chores()).await?,
            }
            self.duty.scheduler.pace().await;
        }
    }

    /// An arrival and its input, or `None` for an order or a chore.
    async fn receive(&mut self) -> Result<Option<(usize, Arrival)>, Stop> {
        let copy_at = self.bequest.as_ref().and_then(Bequest::next_copy_at);
        let record_at = self.recorder.as_ref().and_then(|(_, it)| it.next_copy_at());
        let chore_at =
            [self.tick_at, self.measure_at, copy_at, record_at].into_iter().flatten().min();
        poll_fn(|cx| {
            if self.duty.poll_orders(cx).is_ready() || self.alarm.poll(cx, chore_at).is_ready() {
                return Poll::Ready(Ok(None));
            }
            self.inputs.poll(cx, self.duty.settled()).map_ok(Some)
        })
        .await
    }

    async fn take(&mut self, input: usize, arrival: Arrival) -> Result<(), Stop> {
        if !self.instance.is_shared() {
            self.measure_at.get_or_insert_with(|| self.duty.host().clock.steady() + MEASURE_PERIOD);
        }
        match arrival {
            Arrival::Rows(batch) => {
                self.duty.meter.count(|reading| reading.rows_in += batch.rows as u64);
                self.work(Call::Push(input, batch)).await
            }
            Arrival::Mark(born) => {
                let watermark = self.inputs.ports[input].mark.watermark;
                if watermark > self.instance.input_watermarks[input] {
                    if watermark == END_OF_TIME {
                        self.measure()?;
                    }
                    self.work(Call::Watermark(input, watermark)).await?;
                }
                let goes_on = self.instance.chain.is_some() && !self.inputs.have_ended();
                if goes_on { self.send_mark(born).await } else { Ok(()) }
            }
            Arrival::Notes(late, warnings) => self.outputs.send_notes(late, warnings).await,
            Arrival::Marker => Ok(()),
        }
    }

    async fn do_chores(&mut self) -> Result<(), Stop> {
        let now = self.duty.host().clock.steady();
        if self.tick_at.take_if(|at| *at <= now).is_some() {
            self.work(Call::Tick).await?;
            self.set_tick();
            self.send_mark(None).await?;
        }
        if self.measure_at.take_if(|at| *at <= now).is_some() {
            self.measure()?;
        }
        if let Some(bequest) = &mut self.bequest {
            bequest.copy_some(self.duty, &mut self.instance).await?;
        }
        if let Some((_, recorder)) = &mut self.recorder {
            recorder.copy_some(self.duty, &mut self.instance).await?;
        }
        Ok(())
    }

    /// Gives the chain something, and sends on all that comes of it.
    async fn work(&mut self, call: Call) -> Result<(), Stop> {
        let (now, was_shared) = (self.duty.host().clock.wall(), self.instance.is_shared());
        self.instance.apply(&self.duty.context, &call, now)?;
        let Some(chain) = &mut self.instance.chain else { return Ok(()) };
        let mut had_rows = matches!(call, Call::Push(..));
        let is_last = matches!(call, Call::Finish | Call::Watermark(_, END_OF_TIME));
        if let Some((_, recorder)) = &mut self.recorder {
            recorder.note(self.duty, &call, now);
        }
        let call = self.bequest.is_some().then_some(call);
        let drained = loop {
            match chain.pull().await {
                Ok(Output::Rows(batch)) if batch.rows == 0 => {
                    Box::pin(self.outputs.send_notes(Vec::new(), chain.take_log(false))).await?;
                }
                Ok(Output::Rows(batch)) => self.outputs.send_rows(batch).await?,
                Ok(Output::Drained(drained)) => break drained,
                Err(error) => {
                    Box::pin(self.outputs.send_notes(Vec::new(), chain.take_log(true))).await?;
                    return Err(error.into());
                }
            }
            had_rows = true;
            self.duty.scheduler.pace().await;
        };
        self.instance.watermark = self.instance.watermark.max(drained.watermark);
        if std::mem::replace(&mut self.instance.wake_at, drained.wake_at) != drained.wake_at {
            self.set_tick();
        }
        // At once, since the chain may have to leave, and so that it needs no alarm.
        if was_shared && had_rows && !is_last {
            self.measure()?;
            self.instance.make_room(&self.duty.context, self.duty.meter.state_bytes())?;
        }
        if let (Some(bequest), Some(call)) = (&mut self.bequest, call) {
            Box::pin(bequest.repeat(self.duty, call, now)).await;
        }
        self.outputs.send_notes(drained.late, drained.warnings).await
    }

    fn set_tick(&mut self) {
        let clock = &self.duty.host().clock;
        let on_steady = |at: i64| clock.steady().saturating_add(at.saturating_sub(clock.wall()));
        self.tick_at =
            self.instance.wake_at.filter(|_| self.instance.chain.is_some()).map(on_steady);
    }

    async fn send_mark(&mut self, born: Option<i64>) -> Result<(), Stop> {
        let offsets = self.inputs.mark().map_or_else(|| self.start.clone(), |mark| mark.offsets);
        let mark = Progress { offsets, watermark: self.instance.watermark };
        // Those who read lanes in turn count the turns by their marks.
        if self.spread == Spread::InTurn || self.sent.as_ref() != Some(&mark) {
            self.outputs.send_mark(self.sent.insert(mark), born).await?;
        }
        Ok(())
    }

    fn has_sent_end(&self) -> bool {
        self.sent.as_ref().is_some_and(|mark| mark.watermark == END_OF_TIME)
    }

    /// Constant rows would otherwise be given before any move.
    fn awaits_churn(&self) -> bool {
        self.duty.context.job.churn && self.inputs.ports.is_empty() && self.duty.settled() < 2
    }

    async fn finish(&mut self) -> Result<(), Stop> {
        self.work(Call::Finish).await?;
        (self.instance.watermark, self.tick_at) = (END_OF_TIME, None);
        self.send_mark(None).await?;
        self.free();
        Ok(())
    }

    fn free(&mut self) {
        let chain = self.instance.chain.take();
        if self.duty.meter.state_bytes() > FREED_ASIDE_BYTES {
            // If no thread can be had, the chain is dropped here.
            std::thread::Builder::new().spawn(move || drop(chain)).ok();
        }
        self.duty.meter.set_state_bytes(0);
    }

    fn measure(&mut self) -> Result<(), Stop> {
        let Some(chain) = &mut self.instance.chain else { return Ok(()) };
        self.duty.meter.set_state_bytes(chain.state_bytes()?);
        let totals = if self.duty.host().options.statistics { chain.given()? } else { Vec::new() };
        self.duty.meter.count(|reading| {
            reading.backlog = self.inputs.waiting() as u64;
            reading.given.resize(totals.len(), (0, 0));
            for ((period, before), total) in
                reading.given.iter_mut().zip(&mut self.instance.given).zip(totals)
            {
                *period = (period.0 + total.0 - before.0, period.1 + total.1 - before.1);
                *before = total;
            }
        });
        Ok(())
    }

    /// Forgets the heirs of a move that was rolled back, and takes on those of a new one.
    async fn follow_orders(&mut self) -> Result<(), Stop> {
        self.bequest.take_if(|bequest| Some(bequest.epoch) != self.duty.moving());
        let Some(epoch) = self.duty.moving().filter(|_| self.bequest.is_none()) else {
            return Ok(());
        };
        let heirs = self.duty.take_heirs();
        if !heirs.is_empty() {
            self.measure()?;
            let (keys, watermarks) = (self.keys(), &self.instance.input_watermarks);
            self.bequest =
                Some(Box::pin(Bequest::begin(self.duty, epoch, heirs, keys, watermarks)).await);
            // Copies then agree with this chain on the processing time.
            Box::pin(self.work(Call::Tick)).await?;
        }
        Ok(())
    }

    fn keys(&self) -> Option<Vec<Vec<usize>>> {
        if let Spread::ByKey(keys) = &self.spread { Some(keys.clone()) } else { None }
    }

    /// Begins or abandons its part of a checkpoint.
    fn follow_cues(&mut self) {
        let (Some((round, cueing)), Some((entry, bins))) = (&self.duty.round, &self.place) else {
            return;
        };
        match (cueing, &mut self.recorder) {
            (Cueing::Abandon, Some((_, recorder))) => recorder.abandon(),
            (Cueing::Gather { .. }, Some((begun, _))) if begun == round => {}
            (Cueing::Gather { after, shelf }, earlier) => {
                let earlier = earlier.take().map(|(_, recorder)| recorder);
                let new = || Box::new(Recorder::new(*entry, bins.clone(), self.keys()));
                let mut recorder = earlier.unwrap_or_else(new);
                recorder.begin(self.duty, *round, *after, shelf.clone(), &self.instance);
                self.recorder = Some((*round, recorder));
            }
            (Cueing::Abandon | Cueing::Cut, _) => {}
        }
    }

    async fn pass_barrier(&mut self, round: Round) -> Result<(), Stop> {
        if !self.has_sent_end() {
            self.outputs.send_to_all(Message::Barrier(round)).await?;
        }
        match self.recorder.as_mut().filter(|(begun, _)| *begun == round) {
            Some((_, recorder)) => recorder.finish(self.duty, &mut self.instance).await,
            None => Ok(()),
        }
    }

    async fn stop_at_marker(&mut self, epoch: u32) -> Result<Verdict, Stop> {
        if !self.has_sent_end() {
            self.outputs.send_to_all(Message::Marker(epoch)).await?;
        }
        if let Some(bequest) = self.bequest.take() {
            self.measure()?;
            bequest.seal(self.duty, &mut self.instance).await?;
        }
        Ok(self.duty.hold().await)
    }

    fn switch(&mut self, Wiring { ports, outputs, start }: Wiring) {
        self.inputs.switch(ports);
        (self.outputs, self.start, self.sent) = (outputs, start.offsets, None);
    }
}
