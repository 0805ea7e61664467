//! Turns the last fragment's output into the events of a query.

use super::duty::Verdict;
use super::late::LateCount;
use super::port::Arrival;
use super::{Duty, Ends, Inputs, Stop};
use crate::lock;
use crate::processor::News;
use crate::processor::protocol::Share;
use freshet_model::results::{Event, LateRows, Progress};
use std::future::poll_fn;
use std::sync::Arc;
use std::task::Poll;

struct Outlet<'a> {
    duty: &'a mut Duty,
    ends: Arc<Ends>,
    inputs: Inputs,
    late: LateCount,
    results: u64,
    said: (LateRows, Option<Progress>),
}

pub async fn run(duty: &mut Duty) -> Result<(), Stop> {
    let away = || Stop::Failed("a query's outlet must be at its home".into());
    let ends = duty.context.ends.clone().ok_or_else(away)?;
    let (mut inputs, late) = (Inputs::default(), LateCount::new(&duty.context.job.shape.plan));
    inputs.switch(duty.take_over().await?.ports);
    let said = (late.total, inputs.mark());
    let failure = match (Outlet { duty, ends, inputs, late, results: 0, said }).run().await {
        Ok(()) => None,
        Err(Stop::Failed(reason)) => Some(reason),
        Err(Stop::Closed) => Some("a fragment stopped without a reason".into()),
    };
    duty.host().post.tell(duty.context.query, News::Ended(failure));
    Ok(())
}

impl Outlet<'_> {
    async fn run(mut self) -> Result<(), Stop> {
        while !self.inputs.have_ended() {
            if let Some(round) = self.inputs.pass_barrier(None) {
                let (results, late_rows) = (self.results, self.late.total.rows);
                self.duty.share(round, Share::Outlet { results, late_rows });
            }
            if self.duty.due(&self.inputs).is_some() {
                lock(&self.ends.gauge).held_at = self.duty.host().clock.steady();
                if let Verdict::Switch(wiring) = self.duty.hold().await {
                    self.inputs.switch(wiring.ports);
                }
                continue;
            }
            let arrival = poll_fn(|cx| match self.duty.poll_orders(cx) {
                Poll::Ready(()) => Poll::Ready(Ok(None)),
                Poll::Pending => self.inputs.poll(cx, self.duty.settled()).map_ok(Some),
            });
            if let Some((_, arrival)) = arrival.await? {
                lock(&self.ends.gauge).active_at = self.duty.host().clock.steady();
                for event in self.events(arrival) {
                    self.ends.events.send(event.into()).await.map_err(|_| Stop::Closed)?;
                }
            }
            self.duty.scheduler.pace().await;
        }
        Ok(())
    }

    fn events(&mut self, arrival: Arrival) -> Vec<Event> {
        match arrival {
            Arrival::Rows(batch) => {
                self.results += batch.rows as u64;
                vec![Event::Rows(batch)]
            }
            Arrival::Marker => Vec::new(),
            Arrival::Notes(late, warnings) => {
                late.into_iter().for_each(|(position, behind)| self.late.count(position, behind));
                warnings.into_iter().map(Event::Warning).collect()
            }
            Arrival::Mark(born) => {
                let now = (self.late.total, self.inputs.mark());
                let (late, progress) = std::mem::replace(&mut self.said, now);
                let late = Some(self.said.0).filter(|&total| total != late);
                let progress = self.said.1.clone().filter(|_| self.said.1 != progress);
                if let (Some(born), Some(_)) = (born, &progress) {
                    let clock = &self.duty.host().clock;
                    lock(&self.ends.gauge).note_delay(clock.steady(), clock.wall() - born);
                }
                late.map(Event::Late).into_iter().chain(progress.map(Event::Progress)).collect()
            }
        }
    }
}
