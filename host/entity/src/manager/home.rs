//! The head's record of its entity: the processors, and each query's coordinator.

use super::coordinator::Coordinator;
use super::opaque::Opaque;
use super::overview::MoveOverview;
use super::roster::Roster;
use super::wish::{Aim, Wish};
use crate::dataflow::Ends;
use crate::processor::Host;
use crate::processor::protocol::{Reply, Report};
use freshet_placement::{Arrangement, DecisionMaker, Name, Proposal, QueryId, all_on};
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

const MOVES_KEPT: usize = 256;

pub struct Home {
    pub(super) host: Arc<Host>,
    pub roster: Roster,
    pub(super) queries: BTreeMap<QueryId, Coordinator>,
    pub(super) opaque: BTreeMap<QueryId, Opaque>,
    deadlines: BTreeSet<(i64, QueryId)>,
    /// The queries that have had a report since the managers were last briefed.
    pub(super) reported: BTreeSet<QueryId>,
    /// Those that cost enough to be worth a manager's time, however many there are.
    pub(super) costly: BTreeSet<QueryId>,
    /// By stream.
    pub(super) delegates: BTreeMap<String, Name>,
    pub(super) moves: VecDeque<MoveOverview>,
    /// Ids start from the time, so that a head that restarts uses none again.
    pub(super) last_id: QueryId,
    placer: DecisionMaker,
}

impl Home {
    pub fn new(host: Arc<Host>) -> Self {
        Self {
            roster: Roster::default(),
            queries: BTreeMap::new(),
            opaque: BTreeMap::new(),
            deadlines: BTreeSet::new(),
            reported: BTreeSet::new(),
            costly: BTreeSet::new(),
            delegates: BTreeMap::new(),
            moves: VecDeque::new(),
            last_id: host.clock.wall() as u64,
            placer: DecisionMaker::new(host.options.placement.clone()),
            host,
        }
    }

    pub fn ends(&self, query: QueryId) -> Option<Arc<Ends>> {
        Some(self.queries.get(&query)?.ends.clone())
    }

    /// Acts on a query that has not ended, and then on what follows from that.
    pub(super) fn with(&mut self, id: QueryId, act: impl FnOnce(&mut Coordinator)) {
        let Some(query) = self.queries.get_mut(&id) else { return };
        act(query);
        while let Some(wish) = self.queries.get_mut(&id).and_then(Coordinator::next_wish) {
            let arrangement = self.arrange(id, &wish.aim);
            match (self.queries.get_mut(&id), arrangement) {
                (Some(query), Ok(arrangement)) => query.begin(wish, arrangement),
                (_, outcome) => wish.answer(outcome.map(drop)),
            }
        }
        let Some(query) = self.queries.get_mut(&id) else { return };
        query.begin_round();
        self.moves.extend(query.past_moves.drain(..));
        self.moves.drain(..self.moves.len().saturating_sub(MOVES_KEPT));
        let due_at = query.deadline().filter(|_| !query.has_ended());
        if let Some(earlier) = std::mem::replace(&mut query.due_at, due_at) {
            self.deadlines.remove(&(earlier, id));
        }
        self.deadlines.extend(due_at.map(|at| (at, id)));
        if query.has_ended() {
            self.queries.remove(&id);
            self.costly.remove(&id);
        }
    }

    fn arrange(&mut self, id: QueryId, aim: &Aim) -> Result<Arrangement, String> {
        let (coordinator, host) = (&self.queries[&id], &self.host);
        let at_home =
            |lanes| coordinator.job.shape.arranged_on(&vec![host.post.name.clone(); lanes]);
        if !coordinator.job.shape.movable {
            return Ok(at_home(host.options.threads));
        }
        let (view, query) = (self.view_around(id), self.query_view(coordinator));
        let mut arrangement = match aim {
            Aim::Launch => self.placer.place(&view, &query),
            Aim::LaunchAtHome => at_home(host.options.threads.next_power_of_two()),
            Aim::Proposed(proposal) => proposal.arrangement.clone(),
            Aim::Churn if query.pinned => query.arrangement.clone(),
            Aim::Churn => self.placer.churn(&view, &query),
            Aim::Widen => {
                let site = query.arrangement.lanes.iter().flatten().next();
                let site = site.and_then(|name| self.roster.processor(name));
                all_on(&query, &site.ok_or("its processor is not up")?)
            }
            Aim::Evacuate => self.placer.evacuate(&view, &query).ok_or(
                "no other processor is up and has room for it\n  fix: start one, or undrain one",
            )?,
            Aim::Onto(name) => {
                let down = || format!("processor `{name}` is not up\n  fix: start its node");
                let target = self.roster.processor(name).ok_or_else(down)?;
                if target.drained {
                    return Err(format!(
                        "processor `{name}` is drained\n  fix: `freshet undrain {name}` first"
                    ));
                }
                all_on(&query, &target)
            }
        };
        if coordinator.is_narrow && !matches!(aim, Aim::Widen | Aim::Churn) {
            arrangement.lanes.iter_mut().for_each(|lanes| lanes.truncate(1));
        }
        let is_up = |name: &Name| view.processors.iter().any(|processor| processor.name == *name);
        let is_possible = coordinator.job.shape.fits(&arrangement)
            && arrangement.lanes.iter().flatten().all(is_up);
        match aim {
            _ if is_possible => Ok(arrangement),
            Aim::Launch => Ok(at_home(1)),
            _ => {
                Err("the arrangement does not fit the query and the processors that are up".into())
            }
        }
    }

    pub fn hear(&mut self, from: &Name, query: QueryId, reply: Reply) {
        self.with(query, |query| query.hear(from, reply));
    }

    pub fn lose(&mut self, processor: &Name) {
        self.roster.leave(processor);
        for id in Vec::from_iter(self.queries.keys().copied()) {
            self.with(id, |query| query.lose(processor));
        }
    }

    pub fn take_reports(&mut self, reports: Vec<Report>) {
        let mut reported = Vec::new();
        for mut report in reports {
            for part in report.queries.drain(..) {
                let Some(query) = self.queries.get_mut(&part.query) else { continue };
                self.reported.insert(part.query);
                reported.push(part.query);
                query.note_usage(&report.processor.name, part.usage);
                part.tasks
                    .into_iter()
                    .for_each(|(task, reading)| query.monitor.note(task, reading));
            }
            self.roster.note(report);
        }
        reported.into_iter().for_each(|id| self.with(id, Coordinator::check_budget));
    }

    /// Carries out the proposals that still apply.
    pub fn consider(&mut self, proposals: Vec<(u32, Proposal)>) {
        for (epoch, proposal) in proposals {
            let mut lanes = proposal.arrangement.lanes.iter().flatten();
            let is_allowed = !lanes.any(|name| self.roster.drained.contains(name));
            self.with(proposal.query, |query| {
                if is_allowed && query.epoch == epoch && query.may_move() {
                    query.wishes.push_back(Wish::new(Aim::Proposed(proposal)));
                }
            });
        }
    }

    /// Does what is overdue, and says when something next will be.
    pub fn keep_time(&mut self) -> Option<i64> {
        let now = self.host.clock.steady();
        let due = self.deadlines.iter().take_while(|&&(at, _)| at <= now);
        for id in Vec::from_iter(due.map(|&(_, id)| id)) {
            self.with(id, |query| query.keep_time(now));
        }
        self.deadlines.first().map(|&(at, _)| at)
    }
}
