//! A running query, as its caller holds it. Calls that are not `async` may block.

use crate::dataflow::{Ends, Gauge};
use crate::engine::{Instance, Remote};
use crate::options::credits;
use crate::{Entity, lock, now};
use freshet_model::Segment;
use freshet_model::results::{Event, Usage};
use freshet_placement::QueryId;
use freshet_sandbox::{Adapter, RunningQuery};
use futures::executor::block_on;
use futures::future::BoxFuture;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use tokio::sync::mpsc;

pub(crate) const CANCELLED: &str = "the query was cancelled";
/// Segments that wait for each source. One credit is kept for its end.
const FEED_CREDITS: usize = 3;
/// Events that wait for the client. One credit is kept for the last.
const EVENT_CREDITS: usize = 17;

/// The query runs until it ends or is cancelled, or its results and handles are all dropped.
pub struct Query {
    /// One for each source of the plan, or none if the processors read the streams themselves.
    pub inputs: Vec<Input>,
    pub results: Results,
    pub handle: QueryHandle,
}

/// A stream that a query's processors are to read.
#[derive(Clone, Debug)]
pub struct StreamRef {
    pub name: String,
    /// Means something only to [`Streams`].
    pub locator: Vec<u8>,
}

/// How a processor reads streams.
pub trait Streams: Send + Sync {
    /// A stream's segments from exactly `offset` on. `begun` says that the query has had rows of it.
    /// The future is polled by the processor's own threads.
    fn open(
        &self,
        locator: &[u8],
        offset: u64,
        begun: bool,
    ) -> BoxFuture<'static, Result<mpsc::Receiver<Feed>, String>>;
}

pub enum Feed {
    /// `arrived` is when it reached this processor, in microseconds since 1970.
    Segment {
        /// Boxed, since a channel sets aside room for dozens, and most are idle.
        segment: Box<Segment>,
        arrived: i64,
    },
    /// Something about the stream that the query's client should know.
    Warning(String),
    End,
    Fail(String),
}

impl Feed {
    pub(crate) fn abandoned() -> Self {
        Self::Fail("an input was dropped before its end".into())
    }
}

/// Where a query's rows go in and its events come out.
pub(crate) struct Endpoints {
    pub inputs: Vec<mpsc::Sender<Feed>>,
    pub events: mpsc::Receiver<Box<Event>>,
}

impl Endpoints {
    /// New channels: the client's ends, and the query's.
    pub fn new(sources: usize, batch_rows: usize) -> (Self, Ends) {
        let feed = |_| mpsc::channel(credits(FEED_CREDITS, batch_rows));
        let (inputs, feeds) = (0..sources).map(feed).map(|(to, feed)| (to, Some(feed))).unzip();
        let (sender, events) = mpsc::channel(credits(EVENT_CREDITS, batch_rows));
        let ends = Ends { feeds: Mutex::new(feeds), events: sender, gauge: Arc::default() };
        (Self { inputs, events }, ends)
    }
}

/// The query takes no more rows; its last event says why.
#[derive(Debug, thiserror::Error)]
#[error("the query has stopped")]
pub struct Stopped;

pub struct Input(pub(crate) mpsc::Sender<Feed>);

impl Input {
    /// Waits for credit, as a task.
    pub async fn feed(&self, feed: Feed) -> Result<(), Stopped> {
        self.0.send(feed).await.map_err(|_| Stopped)
    }

    /// Waits for credit. The batch holds the source's columns, and may have any number of rows.
    pub fn send(&self, segment: impl Into<Box<Segment>>) -> Result<(), Stopped> {
        let segment = segment.into();
        block_on(self.0.send(Feed::Segment { segment, arrived: now() })).map_err(|_| Stopped)
    }

    /// Tells the query's client something about the stream.
    pub fn warn(&self, warning: String) {
        block_on(self.0.send(Feed::Warning(warning))).ok();
    }

    pub fn end(self) {
        block_on(self.0.send(Feed::End)).ok();
    }

    /// Fails the query, after the results of the rows already sent.
    pub fn fail(self, reason: String) {
        block_on(self.0.send(Feed::Fail(reason))).ok();
    }
}

pub struct Results {
    pub(crate) events: mpsc::Receiver<Box<Event>>,
    pub(crate) handle: QueryHandle,
}

impl Results {
    /// Waits for the next event. `Failed` or `Finished` is the last.
    pub fn next_event(&mut self) -> Event {
        block_on(self.event())
    }

    /// The same, for a task.
    pub async fn event(&mut self) -> Event {
        self.events.recv().await.map_or_else(|| self.cut_short(), |event| *event)
    }

    pub fn try_next_event(&mut self) -> Option<Event> {
        match self.events.try_recv() {
            Err(mpsc::error::TryRecvError::Disconnected) => Some(self.cut_short()),
            received => received.ok().map(|event| *event),
        }
    }

    fn cut_short(&self) -> Event {
        let reason =
            if self.handle.is_cancelled() { CANCELLED } else { "the engine dropped the query" };
        Event::Failed(reason.into())
    }
}

#[derive(Clone)]
pub struct QueryHandle(Arc<Accepted>);

struct Accepted {
    entity: Entity,
    id: QueryId,
    gauge: Arc<Mutex<Gauge>>,
    route: Route,
    cancelled: AtomicBool,
}

/// How a query's rows and events travel.
pub(crate) enum Route {
    /// Straight to and from the dataflow. The adapter's query is taken only to be released.
    Bound(Instance, Mutex<Option<RunningQuery>>),
    /// Through the adapter, on a thread of their own.
    Driven(Arc<Remote>),
}

fn call<T>(
    instance: &Instance,
    query: &Mutex<Option<RunningQuery>>,
    method: impl FnOnce(&mut Adapter, &RunningQuery) -> freshet_sandbox::Result<T>,
) -> freshet_sandbox::Result<T> {
    let query = lock(query);
    method(&mut lock(instance), query.as_ref().expect("held until dropped"))
}

impl QueryHandle {
    pub(crate) fn new(entity: Entity, id: QueryId, gauge: Arc<Mutex<Gauge>>, route: Route) -> Self {
        Self(Arc::new(Accepted { entity, id, gauge, route, cancelled: AtomicBool::new(false) }))
    }

    pub fn cancel(&self) {
        self.0.cancelled.store(true, Ordering::Relaxed);
        match &self.0.route {
            Route::Driven(remote) => remote.cancel(),
            Route::Bound(instance, query) => {
                if let Err(error) = call(instance, query, Adapter::cancel) {
                    tracing::warn!("the engine failed to cancel a query: {error}");
                }
                // A job outlives the instance that bound it, if that breaks.
                self.0.entity.manager().fail(self.0.id, CANCELLED);
            }
        }
    }

    pub(crate) fn is_cancelled(&self) -> bool {
        self.0.cancelled.load(Ordering::Relaxed)
    }

    /// After [`Event::Failed`]: whether the query was not to blame, and may do well if it is
    /// started again. Its adapter was at fault or out of reach of its engine, or a processor was lost.
    pub fn is_faulted(&self) -> bool {
        let in_adapter = matches!(&self.0.route, Route::Driven(it) if lock(&it.gauge).is_faulted);
        in_adapter || lock(&self.0.gauge).is_faulted
    }

    /// What the manager knows it by.
    pub fn id(&self) -> QueryId {
        self.0.id
    }

    /// How many of its moves have been committed.
    pub fn moves(&self) -> u64 {
        lock(&self.0.gauge).moves
    }

    /// After a fault, the last that is known.
    pub fn usage(&self) -> Usage {
        match &self.0.route {
            Route::Driven(remote) => lock(&remote.gauge).usage,
            Route::Bound(instance, query) => {
                call(instance, query, Adapter::usage).unwrap_or_else(|_| lock(&self.0.gauge).usage)
            }
        }
    }
}

impl Drop for Accepted {
    fn drop(&mut self) {
        match &self.route {
            Route::Driven(remote) => remote.cancel(),
            Route::Bound(instance, query) => {
                if let Some(Err(error)) = lock(query).take().map(|it| lock(instance).release(it)) {
                    tracing::warn!("the engine failed to release a query: {error}");
                }
                self.entity.manager().fail(self.id, CANCELLED);
            }
        }
    }
}
