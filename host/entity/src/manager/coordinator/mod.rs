//! The connection manager of one query: keeps its layout, carries out its moves and
//! checkpoints, and ends it.

mod moving;
mod round;

use super::monitor::Monitor;
use super::overview::MoveOverview;
use super::wish::{Aim, Wish};
use crate::cut::{Layout, TaskId};
use crate::dataflow::{Ends, Job};
use crate::lock;
use crate::processor::Host;
use crate::processor::protocol::{Control, Order, Reply};
use crate::schedule::{MILLISECOND, SECOND};
use freshet_model::results::{Event, Usage};
use freshet_placement::{Arrangement, Name, QueryId};
use freshet_sandbox::UserCode;
use moving::Moving;
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;
use tokio::sync::mpsc::OwnedPermit;

/// How long a query that has finished waits to hear what it cost.
const TIME_TO_STOP: i64 = SECOND;
/// By then every processor has reported on a query, however light.
const TIME_TO_REPORT: i64 = 3 * SECOND;
pub struct Coordinator {
    pub id: QueryId,
    pub name: String,
    pub job: Job,
    pub ends: Arc<Ends>,
    /// The name of each source's stream, if processors read them.
    pub streams: Vec<String>,
    pub arrangement: Arrangement,
    /// The one last committed; empty before the query runs.
    pub layout: Layout,
    pub epoch: u32,
    pub moving: Option<Moving>,
    pub wishes: VecDeque<Wish>,
    rounds: round::Rounds,
    pub pinned: bool,
    /// It has one lane for each operator, until it proves heavy.
    pub is_narrow: bool,
    /// Its entry among the home's deadlines.
    pub due_at: Option<i64>,
    pub monitor: Monitor,
    /// No manager's move begins before this.
    pub rests_until: i64,
    moved_at: i64,
    /// Moves that have ended, until the home takes them.
    pub past_moves: Vec<MoveOverview>,
    /// Held, so that any processor that it moves to can be given them.
    functions: Vec<UserCode>,
    host: Arc<Host>,
    next_task: TaskId,
    /// The processors that have the job, and what it has cost each.
    usages: BTreeMap<Name, Usage>,
    /// Room for the last event. Gone once that is sent.
    last_word: Option<OwnedPermit<Box<Event>>>,
    /// Once it has finished: who has yet to stop, and how long to wait for them.
    stopping: Option<(BTreeSet<Name>, i64)>,
}

impl Coordinator {
    pub fn new(host: Arc<Host>, id: QueryId, name: String, job: Job, ends: Ends) -> Self {
        Self {
            id,
            name,
            streams: Vec::new(),
            arrangement: job.shape.arranged_on(&[]),
            layout: Layout::default(),
            epoch: 0,
            moving: None,
            wishes: VecDeque::new(),
            rounds: round::Rounds::default(),
            pinned: false,
            is_narrow: job.small.is_some(),
            due_at: None,
            monitor: Monitor::new(&job.shape),
            rests_until: 0,
            moved_at: 0,
            past_moves: Vec::new(),
            functions: (job.shape.plan.functions().into_iter())
                .filter_map(|function| UserCode::find(&function.hash))
                .collect(),
            host,
            next_task: 0,
            usages: BTreeMap::new(),
            last_word: ends.events.clone().try_reserve_owned().ok(),
            stopping: None,
            ends: Arc::new(ends),
            job,
        }
    }

    pub fn has_ended(&self) -> bool {
        self.last_word.is_none()
    }

    /// Whether it has been launched, and has not come to its end.
    pub fn is_running(&self) -> bool {
        !self.layout.fragments.is_empty() && self.stopping.is_none() && !self.has_ended()
    }

    pub fn may_move(&self) -> bool {
        self.moving.is_none() && self.stopping.is_none() && !self.has_ended()
    }

    /// The move to begin now.
    pub fn next_wish(&mut self) -> Option<Wish> {
        let is_free = self.may_move() && !self.rounds.is_gathering();
        self.wishes.pop_front_if(|_| is_free)
    }

    fn order<'a>(&self, processors: impl Iterator<Item = &'a Name>, order: &Order) {
        for name in processors {
            self.host.post.send(name, Control::Order(self.id, order.clone()));
        }
    }

    pub fn hear(&mut self, from: &Name, reply: Reply) {
        match reply {
            Reply::Done { epoch, step, state_bytes } if epoch == self.epoch => {
                self.note_done(from, step, state_bytes);
            }
            Reply::Refused { epoch, reason } if epoch == self.epoch => {
                let is_alone = !self.is_running() && *from == self.host.post.name;
                self.roll_back(if is_alone {
                    reason
                } else {
                    format!("processor `{from}`: {reason}")
                });
            }
            Reply::Done { .. } | Reply::Refused { .. } => {}
            Reply::Checkpoint { round, task, share } => self.note_share(round, task, share),
            Reply::Ended(Some(reason)) => self.fail(reason),
            Reply::Ended(None) => {
                let deadline = self.host.clock.steady() + TIME_TO_STOP;
                self.stop("the query finished first");
                self.stopping = Some((self.usages.keys().cloned().collect(), deadline));
            }
            Reply::Stopped(usage) => {
                self.note_usage(from, usage);
                self.note_stopped(from);
            }
            Reply::Severed(peer) => {
                let reason = format!("processor `{from}` lost its link to `{peer}`");
                let joins = |pair: (&Name, &Name)| pair == (from, &peer) || pair == (&peer, from);
                if self.is_running() && self.layout.connections().any(joins) {
                    self.suffer(format!("{reason}, and the rows on it"));
                } else if self.moving.as_ref().is_some_and(|it| it.steps.involves(&peer)) {
                    self.roll_back(reason);
                }
            }
        }
    }

    pub fn lose(&mut self, processor: &Name) {
        // It may have been storing the state of a lane that has left it since.
        if self.usages.remove(processor).is_some() {
            self.abandon_round("a processor was lost");
        }
        if self.is_running() && self.layout.processors().contains(processor) {
            self.suffer(format!("processor `{processor}` was lost, with fragments of this query"));
        }
        match self.moving.as_mut().filter(|it| it.steps.involves(processor)) {
            Some(moving) if moving.steps.is_committed() => {
                moving.steps.excuse(processor);
                self.conclude_if_done();
            }
            Some(_) => self.roll_back(format!("processor `{processor}` was lost")),
            None => self.note_stopped(processor),
        }
    }

    pub fn note_usage(&mut self, from: &Name, usage: Usage) {
        let Some(known) = self.usages.get_mut(from) else { return };
        let spent = usage.execution_time.saturating_sub(known.execution_time);
        *known = usage;
        let total = &mut lock(&self.ends.gauge).usage;
        total.execution_time += spent;
        total.state_bytes = self.usages.values().map(|usage| usage.state_bytes).sum();
        total.peak_state_bytes =
            total.peak_state_bytes.max(total.state_bytes.max(usage.peak_state_bytes));
    }

    /// Fails it if it holds more state than any query may. A move makes a second copy.
    pub fn check_budget(&mut self) {
        let (held, most) =
            (lock(&self.ends.gauge).usage.state_bytes, self.host.options.query_bytes);
        if held > most.saturating_mul(1 + u64::from(self.epoch > 1 && self.is_unsettled())) {
            self.fail(format!(
                "the query holds {} MB of state, above its budget of {} MB\n  \
                 fix: bound its state with a window or `table.exec.state.ttl`, or raise \
                 `query.memory-mb` where it runs",
                held.div_ceil(1 << 20),
                most >> 20
            ));
        }
    }

    /// Whether a move is under way, or so recent that not every processor has reported since.
    fn is_unsettled(&self) -> bool {
        self.moving.is_some() || self.host.clock.steady() < self.moved_at + TIME_TO_REPORT
    }

    fn note_stopped(&mut self, processor: &Name) {
        if self.stopping.as_mut().is_some_and(|(left, _)| left.remove(processor) && left.is_empty())
        {
            self.say_last(Event::Finished);
        }
    }

    /// Ends its tasks everywhere, and with them a move under way.
    fn stop(&mut self, reason: &str) {
        self.order(self.usages.keys(), &Order::Stop);
        self.rounds = round::Rounds::default();
        if let Some(moving) = self.moving.take() {
            let error = (!moving.steps.is_committed()).then(|| reason.to_owned());
            self.conclude(moving, error);
        }
        self.wishes.drain(..).for_each(|wish| wish.answer(Err(reason.into())));
    }

    pub fn fail(&mut self, reason: String) {
        if self.stopping.is_none() && !self.has_ended() {
            self.say_last(Event::Failed(reason.clone()));
            self.stop(&reason);
        }
    }

    /// Fails it for something that is no fault of its own.
    fn suffer(&mut self, reason: String) {
        lock(&self.ends.gauge).is_faulted = true;
        self.fail(reason);
    }

    fn say_last(&mut self, event: Event) {
        self.last_word.take().map(|room| room.send(event.into()));
    }

    /// When [`Self::keep_time`] will next have something to do, unless results put that off.
    pub fn deadline(&self) -> Option<i64> {
        match (&self.moving, &self.stopping) {
            (Some(Moving { steps, .. }), _) => {
                let gauge = lock(&self.ends.gauge);
                let compiling = self.host.options.functions.compile_time.as_micros() as u64;
                let grace = gauge.usage.state_bytes + compiling * self.functions.len() as u64;
                steps.deadline(grace, self.is_running().then_some(gauge.active_at))
            }
            (None, Some((_, deadline))) => Some(*deadline),
            (None, None) if !self.wishes.is_empty() => self.rounds.yields_at(),
            (None, None) => self.job.churn.then_some(self.rests_until),
        }
    }

    /// Does what is overdue.
    pub fn keep_time(&mut self, now: i64) {
        match (&self.moving, &self.stopping) {
            _ if self.deadline().is_none_or(|deadline| deadline > now) => {}
            (Some(Moving { steps, .. }), _) => self.roll_back(steps.lateness()),
            (None, Some(_)) => self.say_last(Event::Finished),
            (None, None) if !self.wishes.is_empty() => self.abandon_round("a move went first"),
            (None, None) => {
                self.rests_until = now + MILLISECOND;
                self.wishes.push_back(Wish::new(Aim::Churn));
            }
        }
    }
}
