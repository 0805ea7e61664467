//! One line of a session, at the asker: a run of a query, or a question.

use super::session::Session;
use crate::lock;
use anyhow::{Result, bail, ensure};
use bytes::Bytes;
use freshet_federation::queries::{Mark, Notice, Order, Standing, WINDOW_BYTES};
use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use tokio::sync::Notify;

pub(in crate::queries) enum Arrival {
    /// With the bytes that follow it.
    Notice(Notice, Bytes),
    Mark(Mark),
}

/// Takes what comes for a line without ever waiting, so that a slow client stalls no other.
#[derive(Default)]
pub(super) struct Inbox {
    state: Mutex<State>,
    changed: Notify,
}

#[derive(Default)]
struct State {
    /// Each with its cost.
    waiting: VecDeque<(Arrival, u64)>,
    cost: u64,
    /// Whether the one notice that needs no credit has come.
    is_overdrawn: bool,
    /// Why no more will come.
    closed: Option<String>,
}

impl Inbox {
    pub fn put(&self, mut arrival: Arrival, cost: u64) -> Result<()> {
        let mut state = lock(&self.state);
        if let Arrival::Mark(mark) = &mut arrival {
            let last = state.waiting.pop_back_if(|(last, _)| matches!(last, Arrival::Mark(_)));
            if let Some((Arrival::Mark(earlier), _)) = last {
                mark.supersede(earlier);
            }
        } else if state.cost >= WINDOW_BYTES {
            ensure!(!state.is_overdrawn, "it sent results that it had no credit for");
            state.is_overdrawn = true;
        }
        state.cost += cost;
        state.waiting.push_back((arrival, cost));
        self.changed.notify_one();
        Ok(())
    }

    pub fn close(&self, why: &str) {
        lock(&self.state).closed = Some(why.to_owned());
        self.changed.notify_one();
    }

    async fn take(&self) -> Result<(Arrival, u64)> {
        loop {
            {
                let mut state = lock(&self.state);
                if let Some((arrival, cost)) = state.waiting.pop_front() {
                    state.cost -= cost;
                    return Ok((arrival, cost));
                } else if let Some(why) = &state.closed {
                    bail!("{why}");
                }
            }
            self.changed.notified().await;
        }
    }
}

/// Dropping it stops its run, if it has one.
pub(in crate::queries) struct Line {
    pub(super) session: Arc<Session>,
    pub number: u64,
    pub(super) inbox: Arc<Inbox>,
    pub(super) is_run: bool,
    pub(super) uncredited: u64,
}

impl Line {
    pub fn send(&self, order: &Order) {
        self.session.send(self.number, order);
    }

    pub fn send_later(&self, order: Order) -> impl FnOnce() + use<> {
        let (session, number) = (self.session.clone(), self.number);
        move || session.send(number, &order)
    }
    /// Tells the host that its run is the query's, and wants no answer.
    pub fn settle(&self, standing: Standing) {
        self.session.send(0, &Order::Settle { run: self.number, standing });
    }

    /// An error means that the session is over. Dropping the future loses nothing.
    pub async fn receive(&mut self) -> Result<Arrival> {
        let (arrival, cost) = self.inbox.take().await?;
        self.uncredited += cost;
        if self.uncredited >= WINDOW_BYTES / 4 {
            let credit = std::mem::take(&mut self.uncredited);
            self.send(&Order::Credit(credit));
        }
        Ok(arrival)
    }
}

impl Drop for Line {
    fn drop(&mut self) {
        self.session.forget(self.number);
        if self.is_run {
            self.send(&Order::Stop);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use freshet_federation::queries::Milestone;
    use freshet_model::results::Progress;

    #[test]
    fn an_inbox_is_bounded_by_its_window_however_many_marks_come() {
        let (inbox, report) = (Inbox::default(), || Arrival::Notice(Notice::Report, Bytes::new()));
        inbox.put(report(), WINDOW_BYTES - 1).unwrap();
        inbox.put(report(), WINDOW_BYTES).unwrap();
        for watermark in 0..100 {
            let milestone = Milestone { cut: vec![], results: 5, late_rows: 0, checkpoint: None };
            let milestone = Some(milestone).filter(|_| watermark == 50);
            let progress = Progress { offsets: vec![], watermark };
            inbox.put(Arrival::Mark(Mark { progress, milestone }), 0).unwrap();
        }
        inbox.put(report(), 1).unwrap();
        assert!(inbox.put(report(), 1).is_err());
        let waiting = &lock(&inbox.state).waiting;
        assert_eq!(waiting.len(), 4);
        let Arrival::Mark(mark) = &waiting[2].0 else { panic!("the marks are gone") };
        assert_eq!((mark.progress.watermark, mark.milestone.is_some()), (99, true));
    }
}
