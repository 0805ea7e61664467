//! Takes a stream from whichever node is to feed this one, and resumes when that changes.
//!
//! A new feeder is asked while the old one still sends, and offsets remove the overlap. One that
//! fails is passed over for a while in favour of the owner, which is waited for however long it is down.

mod connect;
mod receive;

use super::branch::{Branch, Place};
use super::delegate;
use super::feed::PULSE;
use crate::node::Node;
use crate::now;
use anyhow::{Result, anyhow};
use connect::{Feeder, Line, connect};
use freshet_federation::frames::FeedRequest;
use freshet_federation::internal::Roster;
use freshet_model::{Segment, Table};
use std::future::pending;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::AtomicI64;
use std::time::Duration;
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::{Instant, Interval, MissedTickBehavior, interval_at};

/// A feeder that sends nothing for so long is taken for lost.
const SILENT: Duration = Duration::from_millis(2500);
/// One that has no news from the owner for so long is cut off, or in a cycle.
const UNFED: Duration = Duration::from_millis(3500);
/// How long a feeder that failed is passed over.
const SHUNNED: Duration = Duration::from_secs(5);
/// How long a place in the tree is waited for, before the owner is asked meanwhile.
const TIME_TO_JOIN: Duration = Duration::from_secs(2);

pub(super) struct Upstream {
    node: Arc<Node>,
    branch: Arc<Branch>,
    table: Table,
    /// Kept up to date, so that it asks for what comes next.
    request: FeedRequest,
    /// The owner's clock at the latest pulse heard of.
    pub beat: Arc<AtomicI64>,
    roster: watch::Receiver<Roster>,
    place: watch::Receiver<Place>,
    line: Option<Line>,
    /// The feeder that is being asked, by the one task in `asking`.
    asked: Option<Feeder>,
    asking: JoinSet<Result<Line>>,
    shunned: Vec<(Feeder, Instant)>,
    /// Time is counted in ticks, so none passes while this node is frozen or its readers are slow.
    ticks: Interval,
    /// How long it has been since any sign of the owner.
    quiet: Duration,
    /// The owner's head is not asked again before the next tick.
    is_resting: bool,
    has_warned: bool,
}

impl Upstream {
    pub fn new(node: &Arc<Node>, branch: &Arc<Branch>, table: Table, request: FeedRequest) -> Self {
        let mut ticks = interval_at(Instant::now() + PULSE, PULSE);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        Self {
            roster: node.streams.roster.subscribe(),
            place: branch.place.subscribe(),
            node: node.clone(),
            branch: branch.clone(),
            beat: Arc::default(),
            line: None,
            asked: None,
            asking: JoinSet::new(),
            shunned: Vec::new(),
            quiet: Duration::ZERO,
            is_resting: false,
            has_warned: false,
            table,
            request,
            ticks,
        }
    }

    pub fn request(&self) -> &FeedRequest {
        &self.request
    }

    /// The next segment, or `None` at the end of the stream. Dropping the future loses no rows.
    pub async fn next(&mut self) -> Result<Option<Segment>, String> {
        loop {
            self.steer();
            let received = async {
                let Some(line) = &mut self.line else { return pending().await };
                line.link.receive().await
            };
            tokio::select! {
                biased;
                Some(answer) = self.asking.join_next() => {
                    self.settle(answer.unwrap_or_else(|error| Err(error.into())));
                }
                received = received => match received {
                    Ok(frame) => {
                        if let ControlFlow::Break(next) = self.take(&frame)? {
                            return Ok(next);
                        }
                    }
                    Err(closed) => self.hang_up(closed.into(), true),
                },
                Ok(()) = self.roster.changed() => {}
                Ok(()) = self.place.changed() => {}
                _ = self.ticks.tick() => self.tick(),
            }
        }
    }

    /// Who ought to feed this node, if that is known yet.
    fn intended(&self) -> Option<Feeder> {
        let (node, owner) = (&self.node, self.request.stream.owner);
        let (delegate, place) = (delegate(node, self.request.stream), *self.place.borrow());
        let is_at_the_source =
            owner == node.id && [&node.name, &node.head_name].contains(&&delegate);
        match (place, self.line.as_ref().map(|line| &line.feeder)) {
            _ if is_at_the_source || self.request.since.is_some() => Some(Feeder::Log),
            _ if delegate != node.name => Some(Feeder::Delegate(delegate)),
            (Place::Under(parent), _) => Some(Feeder::Entity(parent)),
            (Place::Joining, _) if self.quiet < TIME_TO_JOIN => None,
            // Its children are about to be given another parent.
            (_, Some(Feeder::Entity(_))) => None,
            _ => Some(Feeder::Entity(owner)),
        }
    }

    /// Begins to ask the best feeder that has not just failed, unless that one feeds it already.
    fn steer(&mut self) {
        let Some(intended) = self.intended() else { return };
        self.shunned.retain(|(_, since)| since.elapsed() < SHUNNED);
        let is_fit = |feeder: &Feeder| self.shunned.iter().all(|(failed, _)| failed != feeder);
        let choices = [intended, Feeder::Entity(self.request.stream.owner)];
        let best = choices.into_iter().find(is_fit).unwrap_or(Feeder::Log);
        let is_fed = self.line.as_ref().is_some_and(|line| line.feeder == best);
        let due = (!is_fed && !self.is_resting).then_some(best);
        if due != self.asked {
            (self.asked, self.asking) = (due.clone(), JoinSet::new());
            if let Some(feeder) = due {
                self.asking.spawn(connect(self.node.clone(), feeder, self.request.clone()));
            }
        }
    }

    fn settle(&mut self, answer: Result<Line>) {
        let Some(feeder) = self.asked.take() else { return };
        let stream = self.request.stream;
        let parent = if let Feeder::Entity(parent) = feeder { parent } else { stream.owner };
        match answer {
            Ok(line) => self.line = Some(line),
            Err(why) => return self.pass_over(feeder, why, true),
        }
        if self.crosses_entities() && self.request.since.is_none() {
            self.node.streams.count(stream, |traffic| traffic.parent = Some((now(), parent)));
        }
    }

    fn crosses_entities(&self) -> bool {
        self.request.stream.owner != self.node.id
            && self.line.as_ref().is_some_and(|line| !matches!(line.feeder, Feeder::Delegate(_)))
    }

    fn hang_up(&mut self, why: anyhow::Error, is_to_blame: bool) {
        if let Some(line) = self.line.take() {
            self.pass_over(line.feeder, why, is_to_blame);
        }
    }

    fn pass_over(&mut self, feeder: Feeder, why: anyhow::Error, is_to_blame: bool) {
        tracing::debug!("passed over a feeder of `{}`, {feeder:?}: {why:#}", self.table.name);
        if feeder == Feeder::Log {
            self.is_resting = true;
            let is_long = self.quiet >= self.node.options.patience;
            if is_long && !std::mem::replace(&mut self.has_warned, true) {
                tracing::warn!("waiting for the owner of stream `{}`: {why:#}", self.table.name);
            }
        } else {
            self.shunned.push((feeder.clone(), Instant::now()));
        }
        if let (Feeder::Entity(parent), true) = (feeder, is_to_blame) {
            self.branch.lost(parent);
        }
    }

    fn tick(&mut self) {
        let patience = self.node.options.patience;
        self.has_warned &= !self.quiet.is_zero();
        (self.quiet, self.is_resting) = (self.quiet + PULSE, false);
        let Some(line) = &mut self.line else { return };
        (line.silent, line.unfed) = (line.silent + PULSE, line.unfed + PULSE);
        let is_last = line.feeder == Feeder::Log;
        if line.silent > if is_last { patience } else { SILENT.min(patience) } {
            self.hang_up(anyhow!("it is silent"), true);
        } else if line.unfed > UNFED && !is_last {
            self.hang_up(anyhow!("it has no news from the owner"), false);
        }
    }
}
