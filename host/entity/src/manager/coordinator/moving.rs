//! Takes a query from one layout to the next.

use super::Coordinator;
use crate::cut::{Change, Layout};
use crate::lock;
use crate::manager::moves::Move;
use crate::manager::overview::MoveOverview;
use crate::manager::wish::{Aim, Wish};
use crate::processor::Step;
use crate::processor::protocol::{Control, Order};
use crate::schedule::{MILLISECOND, SECOND, seconds};
use freshet_placement::{Arrangement, Name};
use std::collections::{BTreeMap, BTreeSet};

/// After a rollback, managers leave a query alone for this long.
const REST_AFTER_FAILURE: i64 = 5 * SECOND;

/// A move under way.
pub struct Moving {
    pub steps: Move,
    wish: Wish,
    pub arrangement: Arrangement,
    layout: Layout,
    /// The processors that lose tasks, and those that gain some.
    pub from: BTreeSet<Name>,
    pub to: BTreeSet<Name>,
    state_bytes: BTreeMap<Name, u64>,
    began: i64,
}

impl Coordinator {
    /// Begins a move, or grants the wish at once if no task would change.
    pub fn begin(&mut self, wish: Wish, mut arrangement: Arrangement) {
        if let Some(resume) = self.job.resume.as_ref().filter(|_| !self.is_running()) {
            resume.fit(&mut arrangement);
        }
        let shape = &self.job.shape;
        let mut layout = Layout::cut(shape, &arrangement, &self.host.post.name);
        if self.job.locators.is_some() {
            let mut times = shape.plan.sources.iter().flat_map(|source| &source.table.event_time);
            layout.bring_sources_to_readers(times.any(|time| time.idle_timeout.is_some()));
        }
        let mut change =
            Change::between(shape, &self.layout, layout.clone(), self.next_task, false);
        if change.layout == self.layout {
            if !wish.must_move() {
                self.pinned = wish.pins().unwrap_or(self.pinned);
                self.is_narrow &= !matches!(wish.aim, Aim::Widen);
                self.arrangement = arrangement;
                return wish.answer(Ok(()));
            }
            change = Change::between(shape, &self.layout, layout, self.next_task, true);
        }
        (self.epoch, self.next_task) = (self.epoch + 1, change.added.end);
        let involved = &self.layout.processors() | &change.layout.processors();
        for name in &involved {
            let job = (!self.usages.contains_key(name)).then(|| Box::new(self.job.clone()));
            self.usages.entry(name.clone()).or_default();
            let order = Order::Prepare { epoch: self.epoch, job, change: Box::new(change.clone()) };
            self.host.post.send(name, Control::Order(self.id, order));
        }
        let (old, layout, began) = (&self.layout, change.layout, self.host.clock.steady());
        let (mut from, mut to) = (only_in(old, &layout), only_in(&layout, old));
        if to.is_empty() {
            // Only the order of the filters changes.
            let lanes = layout.chains().flat_map(|(_, chain)| &chain.lanes);
            to = lanes.map(|lane| lane.processor.clone()).collect();
            from.clone_from(&to);
        }
        let (steps, state_bytes) = (Move::new(self.epoch, involved, began), BTreeMap::new());
        self.moving =
            Some(Moving { steps, wish, arrangement, layout, from, to, state_bytes, began });
    }

    pub(super) fn note_done(&mut self, from: &Name, step: Step, state_bytes: u64) {
        let Some(moving) = &mut self.moving else { return };
        if step == Step::Restore {
            moving.state_bytes.insert(from.clone(), state_bytes);
        }
        if let Some(order) = moving.steps.handle_done(from, step, self.host.clock.steady()) {
            if moving.steps.is_committed() {
                (self.layout, self.arrangement) =
                    (moving.layout.clone(), moving.arrangement.clone());
                self.pinned = moving.wish.pins().unwrap_or(self.pinned);
                self.is_narrow &= !matches!(moving.wish.aim, Aim::Widen);
                self.monitor.begin_again(&self.layout);
            }
            let processors: Vec<_> = moving.steps.processors().cloned().collect();
            self.order(processors.iter(), &order);
        }
        self.conclude_if_done();
    }

    pub(super) fn conclude_if_done(&mut self) {
        if let Some(moving) = self.moving.take_if(|it| it.steps.step().is_none()) {
            self.conclude(moving, None);
        }
    }

    /// Does nothing to a move that has been committed.
    pub(super) fn roll_back(&mut self, reason: String) {
        if let Some(moving) = self.moving.take_if(|it| !it.steps.is_committed()) {
            self.order(moving.steps.processors(), &Order::RollBack(self.epoch));
            self.conclude(moving, Some(reason));
        }
    }

    pub(super) fn conclude(&mut self, moving: Moving, error: Option<String>) {
        let Moving { wish, from, to, state_bytes, began, .. } = moving;
        let (now, names) = (self.host.clock.steady(), |set| Vec::from_iter(set).join(", "));
        if let Some(why) = wish.why() {
            let mut gauge = lock(&self.ends.gauge);
            let pause = if gauge.held_at >= began { now - gauge.held_at } else { 0 };
            if error.is_none() {
                gauge.moves += 1;
                gauge.delays.clear();
            }
            self.past_moves.push(MoveOverview {
                query: self.name.clone(),
                from: names(from),
                to: names(to),
                why,
                pause_ms: pause as f64 / MILLISECOND as f64,
                state_bytes: state_bytes.values().sum(),
                seconds: seconds(now - began),
                at: self.host.clock.wall(),
                error: error.clone(),
            });
        }
        self.moved_at = now;
        let rest = if error.is_some() { REST_AFTER_FAILURE } else { 0 };
        self.rests_until = now + if self.job.churn { (now - began).max(MILLISECOND) } else { rest };
        match error {
            None => wish.answer(Ok(())),
            Some(reason) if wish.why().is_some() || self.has_ended() => wish.answer(Err(reason)),
            Some(reason) => match wish.second_try() {
                Ok(wish) => self.wishes.push_front(wish),
                Err(wish) => {
                    wish.answer(Err(reason.clone()));
                    self.fail(reason);
                }
            },
        }
    }
}

/// The processors of the tasks that one layout has and the other lacks.
fn only_in(layout: &Layout, other: &Layout) -> BTreeSet<Name> {
    let shared: BTreeSet<_> = other.lanes().map(|lane| lane.task).collect();
    let lanes = layout.lanes().filter(|lane| !shared.contains(&lane.task));
    lanes.map(|lane| lane.processor.clone()).collect()
}
