//! An entity's engine, reached through its adapter whichever engine it is.

use crate::binding::Acceptance;
use crate::checkpoint::Resume;
use crate::engine::{Driver, Drivers, Instances, Meter, Remote};
use crate::manager::outcome_of;
use crate::query::{Endpoints, Route};
use crate::stamper::EventTimes;
use crate::{
    Error, FragmentOverview, Input, Manager, Options, Processor, Query, QueryHandle, QuerySpec,
    Results, Stamper, StreamRef,
};
use freshet_model::clock::SourceClock;
use freshet_model::{Plan, Table, Zone};
use freshet_placement::Policy;
use freshet_sandbox::Capabilities;
use futures::executor::block_on;
use std::sync::{Arc, Mutex};

#[derive(Clone)]
pub struct Entity(Arc<Engine>);

struct Engine {
    instances: Arc<Instances>,
    drivers: Arc<Drivers>,
    options: Options,
    manager: Manager,
    /// Those of this process, the head first.
    processors: Vec<Processor>,
}

impl Entity {
    /// An entity in one process. `engine` is the name of a prebuilt adapter, or the path of one.
    pub fn start(options: &Options, engine: &str) -> Result<Self, Error> {
        let (count, mut options) = (options.processors.unwrap_or(1), options.clone());
        options.threads = options.processors.map_or(options.threads, |_| 1);
        options.movable = count > 1 || options.placement.policy == Policy::Churn;
        let start = |number| Processor::start(&format!("p{number}"), "p1", &options, None);
        let processors = (1..=count).map(start).collect::<Result<Vec<_>, _>>()?;
        for (index, processor) in processors.iter().enumerate() {
            processors[index + 1..].iter().for_each(|later| processor.link(later));
        }
        Self::over(processors, engine)
    }

    /// An entity whose other processors, if any, come to `head` from other processes.
    pub fn lead(head: &Processor, engine: &str) -> Result<Self, Error> {
        Self::over(vec![head.clone()], engine)
    }

    fn over(processors: Vec<Processor>, engine: &str) -> Result<Self, Error> {
        let not_head = || Error::Invalid("only an entity's head runs its engine".into());
        let manager = processors[0].manager().ok_or_else(not_head)?.clone();
        let options = processors[0].host().options.clone();
        let instances = Arc::new(Instances::open(engine, &options, &manager)?);
        Ok(Self(Arc::new(Engine {
            instances,
            drivers: Arc::default(),
            options,
            manager,
            processors,
        })))
    }

    pub fn manager(&self) -> &Manager {
        &self.0.manager
    }

    pub fn engine_name(&self) -> &str {
        &self.0.instances.capabilities.name
    }

    pub fn engine_version(&self) -> &str {
        &self.0.instances.capabilities.version
    }

    /// The names of the plan operators that the engine declared.
    pub fn operators(&self) -> &[String] {
        &self.0.instances.capabilities.operators
    }

    /// Why the engine cannot run a plan, by what it declared.
    pub fn refusal(&self, plan: &Plan) -> Option<String> {
        beyond(&self.0.instances.capabilities, plan)
    }

    /// How busy the adapter last said its engine is, from 0 to 1. One that cannot say counts as
    /// full, and the dataflow as idle, since its load is measured for each query. It never waits.
    pub fn load(&self) -> f64 {
        if self.0.instances.is_shared { 0.0 } else { self.0.instances.load() }
    }

    /// Where a new query would go.
    pub fn preview(&self, plan: &Plan) -> Vec<FragmentOverview> {
        match self.0.instances.is_shared {
            true => self.0.manager.preview(plan),
            false => vec![self.0.manager.home().opaque_fragment(self.engine_name())],
        }
    }

    /// Cancels the queries that run inside the adapter, and gives it some seconds to stop their
    /// work on other systems. Call it before the process ends.
    pub fn stop(&self) {
        self.0.drivers.stop();
    }

    /// Starts a query whose rows are given to its inputs. Blocks until it runs.
    pub fn submit(&self, spec: QuerySpec) -> Result<Query, Error> {
        self.accept(spec, None, None)
    }

    /// The same, but if the engine is the dataflow its processors read `streams`, and the query has
    /// no inputs. Only such a query has checkpoints, and can `resume` from one.
    pub fn submit_reading(
        &self,
        spec: QuerySpec,
        streams: Vec<StreamRef>,
        resume: Option<Resume>,
    ) -> Result<Query, Error> {
        self.accept(spec, Some(streams), resume.map(Box::new))
    }

    fn accept(
        &self,
        spec: QuerySpec,
        streams: Option<Vec<StreamRef>>,
        resume: Option<Box<Resume>>,
    ) -> Result<Query, Error> {
        spec.plan.check().map_err(Error::Invalid)?;
        let (offsets, sources) = (spec.offsets.len(), spec.plan.sources.len());
        if offsets != sources {
            return Err(Error::Invalid(format!("{offsets} offsets for {sources} sources")));
        }
        let refused = |reason| Error::Refused { engine: self.engine_name().into(), reason };
        if let Some(reason) = self.refusal(&spec.plan) {
            return Err(refused(reason));
        }
        let Engine { instances, drivers, options, manager, processors } = &*self.0;
        let remote = Arc::new(Remote::default());
        let take_seat = || drivers.seat(&remote, options.instances).map_err(refused);
        // Before an instance is made for it, and at the latest before a thread is.
        let seat = (!instances.is_shared).then(take_seat).transpose()?;
        let mut acceptance =
            Acceptance { streams, resume, waker: Some(remote.waker()), ..Acceptance::default() };
        let accepted = instances.accept(&spec, &mut acceptance).map_err(|error| match error {
            freshet_sandbox::Error::Reported(reason) => refused(reason),
            fault => fault.into(),
        })?;
        let (is_opaque, cannot_resume) = (acceptance.job.is_none(), acceptance.resume.is_some());
        let unresumed = || refused("it cannot go on from a checkpoint".into());
        let (id, gauge) = acceptance.job.unwrap_or_else(|| {
            let (name, gauge) = (self.engine_name(), remote.gauge.clone());
            let streams = acceptance.streams.iter().flatten().map(|it| it.name.clone()).collect();
            (manager.home().place_opaque(&spec.name, name, streams, gauge.clone()), gauge)
        });
        let handle = |route| QueryHandle::new(self.clone(), id, gauge, route);
        if let Some(bound) = acceptance.bound {
            let handle = handle(Route::Bound(accepted.0, Mutex::new(Some(accepted.1))));
            block_on(outcome_of(bound.launched)).map_err(refused)?;
            return if cannot_resume {
                Err(unresumed())
            } else {
                Ok(query(bound.endpoints, handle))
            };
        }
        let (endpoints, ends) = Endpoints::new(spec.plan.sources.len(), options.batch_rows);
        let meter =
            Meter::new(processors[0].host(), &remote, is_opaque.then(|| (manager.clone(), id)));
        let handle = handle(Route::Driven(remote.clone()));
        let driver = Driver::new(accepted, instances.component(), &spec, ends, meter);
        let seat = if cannot_resume { Err(unresumed()) } else { seat.map_or_else(take_seat, Ok) };
        let seat = match seat {
            Ok(seat) => seat,
            Err(refusal) => {
                driver.abandon();
                return Err(refusal);
            }
        };
        driver.start(seat).map_err(|error| refused(format!("cannot start a thread: {error}")))?;
        Ok(query(endpoints, handle))
    }

    /// A stamper for batches that hold the stored `columns` of a table, ascending. `clock`
    /// continues a stream that has rows already.
    pub fn stamper(
        &self,
        table: &Table,
        columns: &[usize],
        clock: Option<SourceClock>,
        zone: &Zone,
    ) -> Result<Stamper, Error> {
        Ok(Stamper::new(table, EventTimes::new(table, columns, zone, &self.0.options)?, clock))
    }
}

fn query(Endpoints { inputs, events }: Endpoints, handle: QueryHandle) -> Query {
    let results = Results { events, handle: handle.clone() };
    Query { inputs: inputs.into_iter().map(Input).collect(), results, handle }
}

/// Why an engine cannot run a plan, by what it declared.
fn beyond(engine: &Capabilities, plan: &Plan) -> Option<String> {
    if !engine.plan_versions.contains(&plan.version) {
        let (ours, theirs) = (plan.version, &engine.plan_versions);
        return Some(format!("plans have version {ours}, and its adapter reads {theirs:?}"));
    }
    let mut operators = plan.nodes.iter().map(|node| node.operator.name());
    let lacking = operators.find(|name| !engine.operators.iter().any(|has| has == name))?;
    Some(match plan.functions().first().filter(|_| lacking == "function") {
        Some(function) => format!(
            "it cannot run users' functions, such as `{}`\n  fix: use the built-in engine",
            function.name
        ),
        None => format!("it has no `{lacking}` operator"),
    })
}
