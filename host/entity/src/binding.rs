//! The `dataflow` that an adapter imports: starts queries on the entity's processors.

use crate::checkpoint::Resume;
use crate::dataflow::{Ends, Gauge};
use crate::query::{CANCELLED, Endpoints, Feed};
use crate::{Manager, QuerySpec, StreamRef, lock, now};
use freshet_model::Segment;
use freshet_model::results::{Event, Usage};
use freshet_placement::QueryId;
use freshet_sandbox::{Dataflow, Job};
use futures::channel::oneshot;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Waker};
use tokio::sync::mpsc::error::TrySendError;

/// A job that its adapter has bound, so that rows and events bypass the adapter.
pub struct Bound {
    pub endpoints: Endpoints,
    pub launched: oneshot::Receiver<Result<(), String>>,
}

/// What passes between the entity and the dataflow while an adapter accepts a query.
#[derive(Default)]
pub struct Acceptance {
    /// The streams that processors are to read, if the job is bound.
    pub streams: Option<Vec<StreamRef>>,
    /// The checkpoint that it then goes on from.
    pub resume: Option<Box<Resume>>,
    /// To be woken when the adapter may have an event, if the job is not bound.
    pub waker: Option<Waker>,
    /// The job that the adapter started, bound or not.
    pub job: Option<(QueryId, Arc<Mutex<Gauge>>)>,
    pub bound: Option<Bound>,
}

#[derive(Clone)]
pub struct Runtime {
    pub manager: Manager,
    pub batch_rows: usize,
    pub acceptance: Arc<Mutex<Acceptance>>,
}

impl Dataflow for Runtime {
    fn start(&mut self, spec: QuerySpec) -> Result<Box<dyn Job>, String> {
        let sources = spec.plan.sources.len();
        if spec.offsets.len() != sources {
            return Err(format!("{} offsets for {sources} sources", spec.offsets.len()));
        }
        let (endpoints, ends) = Endpoints::new(sources, self.batch_rows);
        let id = self.manager.new_id();
        let mut acceptance = lock(&self.acceptance);
        acceptance.job = Some((id, ends.gauge.clone()));
        Ok(Box::new(RunningJob {
            waker: acceptance.waker.clone().unwrap_or(Waker::noop().clone()),
            manager: self.manager.clone(),
            acceptance: self.acceptance.clone(),
            gauge: ends.gauge.clone(),
            waiting: Some((spec, ends)),
            endpoints: Some(endpoints),
            id,
        }))
    }

    fn load(&mut self) -> f64 {
        self.manager.load()
    }
}

struct RunningJob {
    waker: Waker,
    manager: Manager,
    acceptance: Arc<Mutex<Acceptance>>,
    gauge: Arc<Mutex<Gauge>>,
    /// Where its rows come from is known only once it is bound or first used.
    waiting: Option<(QuerySpec, Ends)>,
    /// Gone once the job is bound.
    endpoints: Option<Endpoints>,
    id: QueryId,
}

impl RunningJob {
    fn launch(&mut self) {
        if let Some((spec, ends)) = self.waiting.take() {
            // A launch that fails says so in the job's last event.
            drop(self.manager.launch(self.id, spec, None, None, ends));
        }
    }

    fn feed(&mut self, input: usize, feed: Feed) -> Result<(), String> {
        self.launch();
        let endpoints = self.endpoints.as_ref().ok_or("the job is bound, so the host feeds it")?;
        match endpoints.inputs[input].try_send(feed) {
            Err(TrySendError::Full(_)) => Err(format!("input {input} has no room")),
            // A job that has stopped says why in its last event.
            _ => Ok(()),
        }
    }
}

impl Job for RunningJob {
    fn bind(&mut self) {
        let Some((spec, ends)) = self.waiting.take() else { return };
        let Some(mut endpoints) = self.endpoints.take() else { return };
        let mut acceptance = lock(&self.acceptance);
        let streams = acceptance.streams.take().filter(|all| all.len() == spec.offsets.len());
        if streams.is_some() {
            endpoints.inputs.clear();
            lock(&ends.feeds).clear();
        }
        let resume = acceptance.resume.take_if(|_| streams.is_some());
        let launched = self.manager.launch(self.id, spec, streams, resume, ends);
        acceptance.bound = Some(Bound { endpoints, launched });
    }

    fn has_room(&self, input: usize) -> bool {
        self.endpoints.as_ref().is_some_and(|endpoints| endpoints.inputs[input].capacity() > 1)
    }

    fn push(&mut self, input: usize, segment: Segment) -> Result<(), String> {
        self.feed(input, Feed::Segment { segment: segment.into(), arrived: now() })
    }

    fn end(&mut self, input: usize) {
        if self.feed(input, Feed::End).is_err() {
            self.cancel();
        }
    }

    fn poll(&mut self) -> Option<Event> {
        self.launch();
        match self.endpoints.as_mut()?.events.poll_recv(&mut Context::from_waker(&self.waker)) {
            Poll::Ready(event) => Some(event.map_or(Event::Failed(CANCELLED.into()), |it| *it)),
            Poll::Pending => None,
        }
    }

    fn cancel(&mut self) {
        self.waiting = None;
        self.manager.fail(self.id, CANCELLED);
    }

    fn usage(&self) -> Usage {
        lock(&self.gauge).usage
    }
}

impl Drop for RunningJob {
    fn drop(&mut self) {
        self.cancel();
    }
}
