//! What the head tells managers and users of its entity.

use super::coordinator::Coordinator;
use super::home::Home;
use super::monitor::Monitor;
use super::overview::{self, FragmentOverview, Overview, QueryOverview};
use super::wish::{Aim, Wish};
use crate::cut::{Layout, Shape};
use crate::lock;
use crate::processor::protocol::{Brief, Control};
use crate::schedule::seconds;
use freshet_model::Plan;
use freshet_model::plan::Operator;
use freshet_placement::{DecisionMaker, Kind, Name, Query, QueryId, View};

/// With more queries than this, light ones are reported less often and managers do not see them.
pub const WATCHED_QUERIES: usize = 128;
/// In CPU seconds a second. A query below the first is light, and one above the second is heavy.
const LIGHT_COST: f64 = 0.004;
const HEAVY_COST: f64 = 0.2;
/// So is one with this much state.
const HEAVY_STATE_BYTES: u64 = 64 << 20;
/// In a crowd, a query is placed in view of so many others for each processor beyond the first.
const NEIGHBOURS: usize = 8;

impl Home {
    fn view_of<'a>(&self, queries: impl Iterator<Item = &'a Coordinator>) -> View {
        let placed = |query: &&Coordinator| query.is_running() || query.moving.is_some();
        let queries = queries.filter(placed).map(|query| self.query_view(query));
        View { processors: self.roster.processors().collect(), queries: queries.collect() }
    }

    /// What managers decide on.
    fn view(&self) -> View {
        match self.queries.len() {
            ..=WATCHED_QUERIES => self.view_of(self.queries.values()),
            _ => self.view_of(self.costly.iter().filter_map(|id| self.queries.get(id))),
        }
    }

    /// What one query is placed by. In a crowd that is the queries just before it, since placing
    /// each evenly among those spreads them all.
    pub(super) fn view_around(&self, id: QueryId) -> View {
        let others = self.roster.processors().count().saturating_sub(1);
        if self.queries.len() <= WATCHED_QUERIES && others > 0 {
            return self.view();
        }
        let latest = self.queries.range(..=id).rev().take(1 + NEIGHBOURS * others);
        self.view_of(latest.map(|(_, query)| query))
    }

    /// Takes in a query's latest reports.
    fn weigh(&mut self, id: QueryId, now: i64) {
        let Some(query) = self.queries.get_mut(&id) else { return };
        query.monitor.refresh(&query.job.shape, &query.layout, now);
        let cost: f64 = query.monitor.operators.iter().map(|operator| operator.cost).sum();
        let state_bytes: u64 = query.monitor.operators.iter().map(|it| it.state_bytes).sum();
        if cost >= LIGHT_COST {
            self.costly.insert(id);
        } else if cost < LIGHT_COST / 2.0 {
            self.costly.remove(&id);
        }
        let is_heavy = cost >= HEAVY_COST || state_bytes >= HEAVY_STATE_BYTES;
        let is_free = query.may_move() && query.wishes.is_empty() && now >= query.rests_until;
        if query.is_narrow && is_heavy && is_free {
            self.with(id, |query| query.wishes.push_back(Wish::new(Aim::Widen)));
        }
    }

    /// A query before it has a place or statistics. With no `streams`, its rows enter at the head.
    fn unplaced(&self, shape: &Shape, monitor: &Monitor, streams: &[String]) -> Query {
        let (home, mut operators) = (&self.host.post.name, monitor.operators.clone());
        for (operator, node) in operators.iter_mut().zip(&shape.plan.nodes) {
            if let Operator::Scan { source } = node.operator {
                let delegate = streams.get(source).and_then(|stream| self.delegates.get(stream));
                let delegate = delegate.filter(|name| self.roster.processor(name).is_some());
                operator.kind = Kind::Source { delegate: delegate.unwrap_or(home).clone() };
            }
        }
        Query {
            id: 0,
            operators,
            filter_sets: monitor.filter_sets.clone(),
            arrangement: shape.arranged_on(&[]),
            home: home.clone(),
            pinned: false,
            moving: false,
            measured_for: 0.0,
            batches: monitor.batches,
        }
    }

    pub(super) fn query_view(&self, query: &Coordinator) -> Query {
        let now = self.host.clock.steady();
        Query {
            id: query.id,
            // Where it is going, so that a burst of queries or moves does not all go one way.
            arrangement: query
                .moving
                .as_ref()
                .map_or(&query.arrangement, |it| &it.arrangement)
                .clone(),
            pinned: query.pinned,
            moving: !query.may_move() || now < query.rests_until,
            measured_for: query.monitor.measured_for(now),
            ..self.unplaced(&query.job.shape, &query.monitor, &query.streams)
        }
    }

    /// A query's delay and evaluation time, in seconds.
    fn timing(&self, query: &Coordinator) -> Option<(f64, f64)> {
        let delay = lock(&query.ends.gauge).delay(self.host.clock.steady())?;
        let speed = |name: &Name| self.roster.processor(name).map_or(1.0, |it| it.speed.max(0.001));
        Some((seconds(delay), query.monitor.evaluation(&query.layout, speed)?))
    }

    /// Gives each group's manager its processors and queries, and the entity's manager all.
    pub fn brief_managers(&mut self) {
        let (host, now) = (self.host.clone(), self.host.clock.steady());
        for id in std::mem::take(&mut self.reported) {
            self.weigh(id, now);
        }
        self.roster.name_managers(&host.post);
        if !host.options.movable || self.queries.is_empty() {
            return;
        }
        let (all, managers) = (self.view(), self.roster.managers(&host.post.name));
        let brief = |to: &Name, view: View, between_groups| {
            let epochs = view.queries.iter().map(|query| self.queries[&query.id].epoch).collect();
            let brief =
                Brief { options: host.options.placement.clone(), between_groups, view, epochs };
            host.post.send(to, Control::Brief(Box::new(brief)));
        };
        for (group, manager) in &managers {
            let View { mut processors, mut queries } = all.clone();
            processors.retain(|processor| processor.group == *group);
            let is_in = |name: &Name| processors.iter().any(|processor| processor.name == *name);
            queries.retain(|query| query.arrangement.lanes.iter().flatten().all(is_in));
            brief(manager, View { processors, queries }, false);
        }
        if managers.len() > 1 {
            brief(&host.post.name, all, true);
        }
    }

    pub(super) fn overview(&self) -> Overview {
        let describe = |query: &Coordinator| {
            let (shape, timing) = (&query.job.shape, self.timing(query));
            let filters = query.arrangement.orders.iter().flatten();
            QueryOverview {
                id: query.id,
                opaque: false,
                streams: query.streams.clone(),
                pr: timing.map(|(delay, evaluation)| delay / evaluation),
                delay_ms: timing.map(|(delay, _)| delay * 1e3),
                evaluation_ms: timing.map(|(_, evaluation)| evaluation * 1e3),
                pinned: query.pinned,
                connections: query.layout.connections().count(),
                filter_order: filters.map(|&filter| shape.condition(filter)).collect(),
                fragments: overview::fragments(shape, &query.layout, &query.monitor),
            }
        };
        let opaque = self.opaque.iter().map(|(&id, query)| self.describe_opaque(id, query));
        Overview {
            policy: self.host.options.placement.policy.to_string(),
            processors: self.roster.overview(&self.host.post.name),
            queries: self.queries.values().map(describe).chain(opaque).collect(),
            moves: self.moves.iter().cloned().collect(),
        }
    }

    pub(super) fn preview(&self, plan: &Plan) -> Vec<FragmentOverview> {
        let shape = Shape::of(plan.clone(), true);
        let streams: Vec<_> = plan.sources.iter().map(|source| source.table.name.clone()).collect();
        let (monitor, options) = (Monitor::new(&shape), self.host.options.placement.clone());
        let query = self.unplaced(&shape, &monitor, &streams);
        let arrangement =
            DecisionMaker::new(options).place(&self.view_around(QueryId::MAX), &query);
        overview::fragments(&shape, &Layout::cut(&shape, &arrangement, &query.home), &monitor)
    }
}
