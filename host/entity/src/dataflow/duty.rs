//! A task's side of moves and checkpoints: what its processor orders, and what it reports back.

use super::{Context, Heir, Inputs, Meter, Outputs, Port};
use crate::cut::TaskId;
use crate::lock;
use crate::processor::protocol::{Cueing, Share};
use crate::processor::{Host, News, Step};
use crate::schedule::Scheduler;
use freshet_model::results::Progress;
use freshet_store::checkpoint::Round;
use std::future::poll_fn;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::task::{Poll, Waker};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Prepared,
    Connected,
    Redirected,
    Committed,
    RolledBack,
}

/// How far the latest move has come. Each attempt has the next epoch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Phase {
    pub epoch: u32,
    pub stage: Stage,
}

/// A task's channels in one layout.
pub struct Wiring {
    pub ports: Vec<Port>,
    pub outputs: Outputs,
    /// Its mark before any row.
    pub start: Progress,
}

/// What a move holds for a task.
#[derive(Default)]
pub struct Next {
    /// `None` if the move retires it.
    pub wiring: Option<Wiring>,
    pub heirs: Vec<Heir>,
}

/// Only the latest order is kept, so a task that is held up has no queue of them.
pub struct Orders(Mutex<Latest>);

struct Latest {
    phase: Phase,
    next: Next,
    round: Option<(Round, Cueing)>,
    waker: Option<Waker>,
}

impl Orders {
    pub fn new(epoch: u32) -> Self {
        let phase = Phase { epoch, stage: Stage::Prepared };
        Self(Mutex::new(Latest { phase, next: Next::default(), round: None, waker: None }))
    }

    pub fn give(&self, phase: Phase, next: Option<Next>) {
        let mut orders = lock(&self.0);
        orders.phase = phase;
        let replaced = next.map(|next| std::mem::replace(&mut orders.next, next));
        let waker = orders.waker.take();
        drop((orders, replaced));
        waker.into_iter().for_each(Waker::wake);
    }

    pub fn cue(&self, round: Round, cueing: Cueing) {
        let mut orders = lock(&self.0);
        orders.round = Some((round, cueing));
        let waker = orders.waker.take();
        drop(orders);
        waker.into_iter().for_each(Waker::wake);
    }
}

pub enum Verdict {
    /// The move was rolled back.
    Resume,
    Switch(Wiring),
    Retire,
}

pub struct Duty {
    pub context: Arc<Context>,
    pub meter: Arc<Meter>,
    pub scheduler: Scheduler,
    task: TaskId,
    orders: Arc<Orders>,
    phase: Phase,
    /// The latest order about a checkpoint.
    pub round: Option<(Round, Cueing)>,
}

impl Duty {
    pub fn new(
        context: Arc<Context>,
        task: TaskId,
        orders: Arc<Orders>,
        meter: Arc<Meter>,
        scheduler: Scheduler,
    ) -> Self {
        let phase = lock(&orders.0).phase;
        Self { context, meter, scheduler, task, orders, phase, round: None }
    }

    pub fn task(&self) -> TaskId {
        self.task
    }

    /// The round whose barriers are on their way.
    pub fn cut(&self) -> Option<Round> {
        self.round.as_ref().filter(|(_, cueing)| *cueing == Cueing::Cut).map(|(round, _)| *round)
    }

    pub fn share(&self, round: Round, share: Share) {
        self.context.share(round, self.task, share);
    }

    pub fn host(&self) -> &Host {
        &self.context.host
    }

    /// Ready when there is a new order.
    pub fn poll_orders(&mut self, cx: &mut std::task::Context) -> Poll<()> {
        let mut orders = lock(&self.orders.0);
        if self.phase != orders.phase || self.round != orders.round {
            (self.phase, self.round) = (orders.phase, orders.round.clone());
            return Poll::Ready(());
        }
        orders.waker.get_or_insert_with(|| cx.waker().clone());
        Poll::Pending
    }

    /// The epoch of the move that is under way.
    pub fn moving(&self) -> Option<u32> {
        matches!(self.phase.stage, Stage::Connected | Stage::Redirected).then_some(self.phase.epoch)
    }

    /// The last epoch whose move was committed or rolled back.
    pub fn settled(&self) -> u32 {
        self.phase.epoch - u32::from(self.moving().is_some())
    }

    /// The epoch of the move for which the task must now stop. With no input left to bring it a
    /// marker, it goes by the order alone.
    pub fn due(&self, inputs: &Inputs) -> Option<u32> {
        let may_stop = self.phase.stage == Stage::Redirected || !inputs.have_ended();
        self.moving().filter(|&epoch| may_stop && inputs.are_at(epoch))
    }

    /// The tasks that replace this one in the move under way. They are given out once.
    pub fn take_heirs(&self) -> Vec<Heir> {
        let mut orders = lock(&self.orders.0);
        let is_current = self.moving() == Some(orders.phase.epoch);
        if is_current { std::mem::take(&mut orders.next.heirs) } else { Vec::new() }
    }

    pub fn reach(&self, step: Step) {
        let (epoch, task) = (self.phase.epoch, self.task);
        self.host().post.tell(self.context.query, News::Reached { epoch, task, step });
    }

    /// Has the move under way rolled back.
    pub fn refuse(&self, reason: String) {
        self.host()
            .post
            .tell(self.context.query, News::Refused { epoch: self.phase.epoch, reason });
    }

    /// Gives up the task's bins and waits, touching no row, until the move is settled.
    pub async fn hold(&mut self) -> Verdict {
        let epoch = self.phase.epoch;
        let owned = self.meter.owns.swap(false, Relaxed);
        self.reach(Step::Restore);
        while self.phase.epoch == epoch && self.phase.stage != Stage::RolledBack {
            if self.phase.stage == Stage::Committed {
                let wiring = lock(&self.orders.0).next.wiring.take();
                self.meter.owns.store(wiring.is_some(), Relaxed);
                self.reach(Step::Retire);
                return wiring.map_or(Verdict::Retire, Verdict::Switch);
            }
            poll_fn(|cx| self.poll_orders(cx)).await;
        }
        self.meter.owns.store(owned, Relaxed);
        Verdict::Resume
    }

    /// For a new task that has all that it inherits: its channels, if the move is committed.
    pub async fn take_over(&mut self) -> Result<Wiring, super::Stop> {
        let Verdict::Switch(wiring) = self.hold().await else { return Err(super::Stop::Closed) };
        self.meter.begin(self.host().clock.steady());
        Ok(wiring)
    }
}
