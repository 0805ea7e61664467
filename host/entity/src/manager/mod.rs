//! The distribution manager: a monitor, a decision maker and a connection manager.
//!
//! Processors report to the manager of their group, which passes the reports on to the head. The
//! head briefs each manager, and carries out the moves that they propose. Rows never pass through
//! any of this, and flow on while no manager decides.

mod coordinator;
mod home;
mod monitor;
mod moves;
mod opaque;
mod overview;
mod roster;
mod views;
mod wish;

pub(crate) use home::Home;
pub use overview::{
    FragmentOverview, LinkOverview, MoveOverview, Overview, ProcessorOverview, QueryOverview,
};
pub(crate) use views::WATCHED_QUERIES;

use crate::checkpoint::{Resume, Shelf, Taken};
use crate::cut::Shape;
use crate::dataflow::{Ends, Job};
use crate::processor::protocol::{Brief, Control};
use crate::processor::{Host, Step};
use crate::query::Endpoints;
use crate::schedule::seconds;
use crate::{Input, QuerySpec, StreamRef, builtin, lock, small};
use coordinator::Coordinator;
use freshet_model::Plan;
use freshet_model::results::Event;
use freshet_placement::{DecisionMaker, Name, Policy, Proposal, QueryId};
use futures::channel::oneshot;
use std::sync::{Arc, Mutex, MutexGuard};
use tokio::sync::mpsc;
use wish::{Aim, Outcome, Wish};

/// Moves of one query that may wait for their turn.
const MAX_WISHES: usize = 64;

/// The head's side of the manager. Errors are text for the user.
#[derive(Clone)]
pub struct Manager(Arc<Mutex<Home>>);

/// A move under way.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MoveInProgress {
    pub step: Step,
    pub from: Vec<Name>,
    pub to: Vec<Name>,
}

pub(crate) async fn outcome_of(answer: oneshot::Receiver<Outcome>) -> Outcome {
    answer.await.unwrap_or_else(|_| Err("the query is not running".into()))
}

impl Manager {
    pub(crate) fn new(home: Arc<Mutex<Home>>) -> Self {
        Self(home)
    }

    pub(crate) fn home(&self) -> MutexGuard<'_, Home> {
        lock(&self.0)
    }

    pub(crate) fn new_id(&self) -> QueryId {
        let mut home = self.home();
        home.last_id += 1;
        home.last_id
    }

    /// Starts a query whose processors read `streams`, or else whose rows come through `ends`.
    pub(crate) fn launch(
        &self,
        id: QueryId,
        QuerySpec { name, plan, offsets, .. }: QuerySpec,
        streams: Option<Vec<StreamRef>>,
        resume: Option<Box<Resume>>,
        ends: Ends,
    ) -> oneshot::Receiver<Outcome> {
        let mut home = self.home();
        let host = home.host.clone();
        let needed = builtin::prebuilt_for(plan.nodes.iter().map(|node| &node.operator));
        let named = |stream: StreamRef| (stream.name, stream.locator);
        let (streams, locators) = streams.map(|all| all.into_iter().map(named).unzip()).unzip();
        let is_crowded = host.options.movable && home.queries.len() >= small::ROOMY_QUERIES;
        let job = Job {
            small: is_crowded.then(|| small::swelling(&plan)).flatten(),
            component: resume
                .as_ref()
                .map_or_else(|| host.components.choose(needed), |it| it.manifest.component),
            resume,
            shape: Shape::of(plan, host.options.movable),
            offsets,
            locators,
            batch_rows: host.options.batch_rows,
            churn: host.options.placement.policy == Policy::Churn,
        };
        let mut query = Coordinator::new(host, id, name, job, ends);
        query.streams = streams.unwrap_or_default();
        home.queries.insert(id, query);
        drop(home);
        self.wish(id, Aim::Launch)
    }

    /// For a simulation, which cannot block: starts a query with no adapter, and gives its events.
    pub fn launch_reading(
        &self,
        spec: QuerySpec,
        streams: Vec<StreamRef>,
        resume: Option<Resume>,
    ) -> (QueryId, mpsc::Receiver<Box<Event>>) {
        let (endpoints, ends) = Endpoints::new(0, self.home().host.options.batch_rows);
        let id = self.new_id();
        drop(self.launch(id, spec, Some(streams), resume.map(Box::new), ends));
        (id, endpoints.events)
    }

    /// The same for a query whose rows are given to its inputs: what an adapter's cost is measured
    /// against.
    pub fn launch_fed(&self, spec: QuerySpec) -> (Vec<Input>, mpsc::Receiver<Box<Event>>) {
        let batch_rows = self.home().host.options.batch_rows;
        let (endpoints, ends) = Endpoints::new(spec.plan.sources.len(), batch_rows);
        drop(self.launch(self.new_id(), spec, None, None, ends));
        (endpoints.inputs.into_iter().map(Input).collect(), endpoints.events)
    }

    fn wish(&self, query: QueryId, aim: Aim) -> oneshot::Receiver<Outcome> {
        let (wish, answer) = Wish::awaited(aim);
        self.home().with(query, |query| match query.wishes.len() {
            ..MAX_WISHES => query.wishes.push_back(wish),
            _ => {
                wish.answer(Err(format!("{MAX_WISHES} moves of it are waiting\n  fix: try later")))
            }
        });
        answer
    }

    pub(crate) fn fail(&self, query: QueryId, reason: &str) {
        self.home().with(query, |query| query.fail(reason.into()));
    }

    /// Takes a checkpoint of a query whose processors read its streams, once any move under way has
    /// ended. The manifest's `plan` is for the caller to fill in. Ask for one at a time.
    pub fn checkpoint(
        &self,
        query: QueryId,
        shelf: Shelf,
    ) -> impl Future<Output = Result<Taken, String>> + use<> {
        let (waiter, taken) = oneshot::channel();
        self.home().with(query, |query| query.want_checkpoint(shelf, waiter));
        async { taken.await.unwrap_or_else(|_| Err("the query is not running".into())) }
    }
    pub fn overview(&self) -> Overview {
        self.home().overview()
    }

    /// Where a new query would go.
    pub fn preview(&self, plan: &Plan) -> Vec<FragmentOverview> {
        self.home().preview(plan)
    }

    pub fn move_in_progress(&self, query: QueryId) -> Option<MoveInProgress> {
        let home = self.home();
        let moving = home.queries.get(&query).filter(|it| it.is_running())?.moving.as_ref()?;
        let [from, to] = [&moving.from, &moving.to].map(|names| names.iter().cloned().collect());
        Some(MoveInProgress { step: moving.steps.step()?, from, to })
    }

    /// Puts a whole query on one processor, and keeps it there. Returns when it is done.
    pub async fn move_query(&self, query: QueryId, to: &str) -> Outcome {
        if let Some(outcome) = self.home().keep_opaque(query, to) {
            return outcome;
        }
        outcome_of(self.wish(query, Aim::Onto(to.into()))).await
    }

    /// Gives a processor no more work, and returns when its fragments have moved off.
    pub async fn drain(&self, processor: &str) -> Outcome {
        let (is_last, queries) = {
            let home = self.home();
            let open: Vec<_> = home.roster.processors().filter(|it| !it.drained).collect();
            let is_last = matches!(&open[..], [only] if only.name == processor);
            (is_last, Vec::from_iter(home.queries.keys().copied()))
        };
        if is_last {
            return Err(format!(
                "`{processor}` is the only processor that is up and takes work\n  \
                 fix: start another (`freshet invite --as processor`), or undrain one"
            ));
        }
        self.set_drained(processor, true);
        // One at a time, so that each goes by where the others have gone.
        for id in queries {
            while let Some(name) = self.name_if_on(id, processor) {
                let outcome = outcome_of(self.wish(id, Aim::Evacuate)).await;
                if let (Err(reason), Some(_)) = (outcome, self.name_if_on(id, processor)) {
                    return Err(format!("query `{name}` did not move: {reason}"));
                }
                if !self.home().roster.drained.contains(processor) {
                    return Err(format!("`{processor}` was undrained meanwhile"));
                }
            }
        }
        let home = self.home();
        let stays = home.opaque.values().next().filter(|_| processor == home.host.post.name);
        stays.map_or(Ok(()), |query| Err(query.immobility()))
    }

    /// A query's name, if it has operators on a processor or is moving some there.
    fn name_if_on(&self, query: QueryId, processor: &str) -> Option<String> {
        let home = self.home();
        let query = home.queries.get(&query).filter(|it| it.is_running() || it.moving.is_some())?;
        let next = query.moving.iter().map(|moving| &moving.arrangement);
        let mut lanes = next.chain([&query.arrangement]).flat_map(|it| it.lanes.iter().flatten());
        lanes.any(|name| name == processor).then(|| query.name.clone())
    }

    pub fn set_drained(&self, processor: &str, drained: bool) {
        let marked = &mut self.home().roster.drained;
        if drained {
            marked.insert(processor.into())
        } else {
            marked.remove(processor)
        };
    }

    /// Changes a running processor's `processor.cpu`.
    pub fn set_cpu(&self, processor: &str, cpu: f64) -> Outcome {
        crate::Options::default().set("processor.cpu", &cpu.to_string())?;
        let sent = self.home().host.post.send(processor, Control::SetCpu(cpu));
        if sent {
            Ok(())
        } else {
            Err(format!("processor `{processor}` is not up\n  fix: start it"))
        }
    }

    /// Says where a stream enters the entity, so that placement can count its traffic.
    pub fn set_delegate(&self, stream: &str, processor: &str) {
        self.home().delegates.insert(stream.into(), processor.into());
    }

    /// The mean over the processors that are up.
    pub(crate) fn load(&self) -> f64 {
        let loads: Vec<_> = self.home().roster.processors().map(|it| it.load).collect();
        loads.iter().sum::<f64>() / loads.len().max(1) as f64
    }
}

/// Any processor's decision maker. It has work while the head sends it briefs.
pub(crate) async fn decide(host: Arc<Host>, mut briefs: mpsc::Receiver<Box<Brief>>) {
    let mut makers = [None, None];
    while let Some(brief) = briefs.recv().await {
        let Brief { options, between_groups, view, epochs } = *brief;
        let slot = &mut makers[usize::from(between_groups)];
        slot.take_if(|(known, _)| *known != options);
        let (_, maker) = slot.get_or_insert_with(|| (options.clone(), DecisionMaker::new(options)));
        let now = seconds(host.clock.steady());
        let proposals = match between_groups {
            true => maker.decide_between_groups(&view, now),
            false => maker.decide(&view, now),
        };
        let dated = |proposal: Proposal| {
            let place = view.queries.iter().position(|query| query.id == proposal.query)?;
            Some((*epochs.get(place)?, proposal))
        };
        if !proposals.is_empty() {
            let proposals = proposals.into_iter().filter_map(dated).collect();
            host.post.send(&host.post.head, Control::Proposals(proposals));
        }
    }
}
