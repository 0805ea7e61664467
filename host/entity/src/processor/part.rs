//! One processor's part of a query: its tasks, and how far they have come in a move.

use super::protocol::{Control, News, Order, QueryReport, Reply, Step};
use super::wiring::Wired;
use crate::cut::{Change, Fragment, TaskId, Work};
use crate::dataflow::channel::Receiver;
use crate::dataflow::message::Legacy;
use crate::dataflow::{Context, Duty, Meter, Next, Orders, Phase, Stage, run_task};
use crate::schedule::{Charge, Task};
use futures::FutureExt;
use std::collections::BTreeMap;
use std::ops::Range;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

/// Something of which each bin has one owner.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Owned {
    /// The place in a source's stream.
    Source(usize),
    /// The state of a plan's operator.
    State(usize),
}

struct Running {
    _task: Task<(), Charge>,
    orders: Arc<Orders>,
    meter: Arc<Meter>,
    holds: Option<(Owned, Range<usize>)>,
}

struct Moving {
    epoch: u32,
    /// The last step that has been ordered, and the last that has been reported.
    allowed: Step,
    reported: Option<Step>,
    reached: BTreeMap<TaskId, Option<Step>>,
    added: Range<TaskId>,
    retired: Vec<TaskId>,
    /// Until it is handed to the tasks.
    next: BTreeMap<TaskId, Next>,
}

pub struct Part {
    context: Arc<Context>,
    tasks: BTreeMap<TaskId, Running>,
    moving: Option<Moving>,
}

impl Part {
    pub fn new(context: Context) -> Self {
        Self { context: Arc::new(context), tasks: BTreeMap::new(), moving: None }
    }

    pub fn reply(&self, reply: Reply) {
        let post = &self.context.host.post;
        post.send(&post.head, Control::Reply(self.context.query, reply));
    }

    pub fn obey(&mut self, order: Order) {
        match order {
            Order::Prepare { epoch, change, .. } => {
                if let Err(reason) = self.prepare(epoch, &change) {
                    self.reply(Reply::Refused { epoch, reason });
                }
            }
            Order::Connect(epoch) => self.advance(epoch, Stage::Connected, Step::Connect),
            Order::Redirect(epoch) => self.advance(epoch, Stage::Redirected, Step::Restore),
            Order::Commit(epoch) => self.advance(epoch, Stage::Committed, Step::Retire),
            Order::RollBack(epoch) => self.roll_back(epoch),
            Order::Checkpoint(round, cueing) => {
                self.tasks.values().for_each(|task| task.orders.cue(round, cueing.clone()));
            }
            Order::Stop => {
                self.report();
                self.reply(Reply::Stopped(self.context.tally.usage()));
            }
        }
        self.report_progress();
    }

    pub fn hear(&mut self, news: News) {
        match news {
            News::Reached { epoch, task, step } => {
                if let Some(moving) = self.moving.as_mut().filter(|it| it.epoch == epoch) {
                    moving.reached.insert(task, Some(step));
                    self.report_progress();
                }
            }
            News::Refused { epoch, reason } => self.reply(Reply::Refused { epoch, reason }),
            News::Ended(failure) => self.reply(Reply::Ended(failure)),
        }
    }

    fn prepare(&mut self, epoch: u32, change: &Change) -> Result<(), String> {
        let context = self.context.clone();
        if !change.is_sound(&context.job.shape, &context.job.offsets) {
            return Err("the layout is malformed".into());
        }
        let Wired { next, mut legacies, .. } = Wired::new(&context, epoch, change)?;
        let stays = |task: &TaskId| next.get(task).is_some_and(|next| next.wiring.is_some());
        let retired = self.tasks.keys().copied().filter(|task| !stays(task)).collect();
        // A running task has nothing to do before it meets the markers.
        let mut reached: BTreeMap<_, _> =
            self.tasks.keys().map(|&task| (task, Some(Step::Redirect))).collect();
        for fragment in &change.layout.fragments {
            for (index, lane) in fragment.lanes.iter().enumerate() {
                if stays(&lane.task) && change.added.contains(&lane.task) {
                    self.spawn(epoch, fragment, index, legacies.remove(&lane.task));
                    reached.insert(lane.task, None);
                }
            }
        }
        let (allowed, added) = (Step::Prepare, change.added.clone());
        self.moving =
            Some(Moving { epoch, allowed, reported: None, reached, added, retired, next });
        Ok(())
    }

    fn spawn(
        &mut self,
        epoch: u32,
        fragment: &Fragment,
        lane: usize,
        legacies: Option<Vec<Receiver<Legacy>>>,
    ) {
        let (context, id) = (self.context.clone(), fragment.lanes[lane].task);
        let (host, orders) = (context.host.clone(), Arc::new(Orders::new(epoch)));
        let meter = Arc::new(Meter::new(context.tally.clone(), host.held_bytes.clone()));
        let state = fragment.keeper(&context.job.shape).map(Owned::State);
        let holds =
            state.or(fragment.source().map(Owned::Source)).map(|it| (it, fragment.bins(lane)));
        // A small query starts at once, however many others are ready to run.
        let is_urgent = meter.charge.is_urgent.clone();
        is_urgent.store(epoch == 1 && context.job.small.is_some(), Relaxed);
        // Results are not to wait behind the work of other fragments.
        let (scheduler, charge) = match fragment.work {
            Work::Outlet => (&host.control, Charge { is_urgent, ..Charge::default() }),
            _ => (&host.workers, meter.charge.clone()),
        };
        let duty = Duty::new(context.clone(), id, orders.clone(), meter.clone(), scheduler.clone());
        let life = AssertUnwindSafe(run_task(duty, fragment.clone(), legacies.unwrap_or_default()));
        let task = scheduler.spawn(charge, async move {
            if life.catch_unwind().await.is_err() {
                let reason = "a fragment crashed; this is a fault in Freshet".into();
                context.host.post.tell(context.query, News::Ended(Some(reason)));
            }
        });
        self.tasks.insert(id, Running { _task: task, orders, meter, holds });
    }

    fn advance(&mut self, epoch: u32, stage: Stage, allowed: Step) {
        let Some(moving) = self.moving.as_mut().filter(|it| it.epoch == epoch) else { return };
        moving.allowed = allowed;
        for (id, task) in &self.tasks {
            task.orders.give(Phase { epoch, stage }, moving.next.remove(id));
        }
    }

    fn roll_back(&mut self, epoch: u32) {
        if let Some(moving) = self.moving.take_if(|it| it.epoch == epoch) {
            self.tasks.retain(|id, _| !moving.added.contains(id));
        }
        for task in self.tasks.values() {
            task.orders.give(Phase { epoch, stage: Stage::RolledBack }, Some(Next::default()));
        }
        self.context.host.post.close(self.context.query, |channel| channel.epoch == epoch);
    }

    fn report_progress(&mut self) {
        let Some(moving) = &mut self.moving else { return };
        let level = moving.reached.values().copied().fold(Some(moving.allowed), Option::min);
        let Some(step) = level.filter(|_| level > moving.reported) else { return };
        moving.reported = level;
        let retired = moving.retired.iter().filter_map(|task| self.tasks.get(task));
        let (epoch, state_bytes) = (moving.epoch, retired.map(|it| it.meter.state_bytes()).sum());
        if let Some(done) = self.moving.take_if(|_| step == Step::Retire) {
            self.tasks.retain(|id, _| !done.retired.contains(id));
            let post = &self.context.host.post;
            post.close(self.context.query, |channel| {
                channel.epoch < epoch || channel.input.is_none()
            });
        }
        self.reply(Reply::Done { epoch, step, state_bytes });
    }

    /// What its tasks have done since the last report, but for those that have yet to take over.
    pub fn report(&self) -> QueryReport {
        let now = self.context.host.clock.steady();
        let is_new = |id: &TaskId| self.moving.as_ref().is_some_and(|it| it.added.contains(id));
        let tasks = self.tasks.iter().map(|(&id, task)| (id, task.meter.take(now)));
        let tasks = tasks.filter(|(id, _)| !is_new(id)).collect();
        QueryReport { query: self.context.query, tasks, usage: self.context.tally.usage() }
    }

    /// The nanoseconds of work that its next report will have.
    pub fn unreported_time(&self) -> u64 {
        self.tasks.values().map(|task| task.meter.charge.spent.load(Relaxed)).sum()
    }

    pub fn owned(&self) -> impl Iterator<Item = (Owned, Range<usize>)> {
        let owners = self.tasks.values().filter(|task| task.meter.owns.load(Relaxed));
        owners.filter_map(|task| task.holds.clone())
    }
}

impl Drop for Part {
    fn drop(&mut self) {
        self.context.host.post.close(self.context.query, |_| true);
    }
}
