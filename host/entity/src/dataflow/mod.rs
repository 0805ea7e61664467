//! The tasks of a query: its sources, the lanes of its fragments, and its outlet. Bounded channels
//! join them, within a processor and between processors alike.
//!
//! A task that fails sends the reason downstream, so the rows before a failure still reach the
//! client. A task outlives its input, and takes part in moves until the whole query has ended.

mod bequest;
pub mod channel;
mod duty;
mod fragment;
mod heir;
mod idle;
mod instance;
mod late;
pub mod message;
mod meter;

mod outlet;
mod pipeline;
mod port;
mod profile;
mod recorder;
mod restore;
mod route;
mod source;

pub use bequest::Heir;
pub use duty::{Duty, Next, Orders, Phase, Stage, Wiring};
pub use idle::Watermarks;
pub use meter::{Gauge, Meter, Reading, Tally};
pub use port::{Inputs, Port};
pub use route::{Outputs, Route, Sharing};

use crate::checkpoint::Resume;
use crate::cut::{Fragment, Shape, TaskId, Work};
use crate::processor::Host;
use crate::processor::protocol::{Control, Reply, Share};
use crate::query::Feed;
use channel::Receiver;
use freshet_model::results::Event;
use freshet_placement::QueryId;
use freshet_store::checkpoint::Round;
use message::Legacy;
use serde::{Deserialize, Serialize};
use std::sync::{Arc, Mutex};
use tokio::sync::mpsc;

/// What a processor must know to run any part of a query.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Job {
    pub shape: Shape,
    /// The hash of the operators' component.
    pub component: [u8; 32],
    /// Where each source begins.
    pub offsets: Vec<u64>,
    /// How a processor finds each source's stream. `None` if rows are pushed in at the query's home.
    pub locators: Option<Vec<Vec<u8>>>,
    pub batch_rows: usize,
    /// Its tasks wait for moves now and then, so that even a short query has some.
    pub churn: bool,
    /// Set if its chains may share instances, to its [`swelling`](crate::small::swelling).
    pub small: Option<usize>,
    /// What its first tasks begin with.
    pub resume: Option<Box<Resume>>,
}

/// The ends of a query that only its home has.
pub struct Ends {
    pub feeds: Mutex<Vec<Option<mpsc::Receiver<Feed>>>>,
    /// Boxed, since a channel sets aside room for dozens, and most are idle.
    pub events: mpsc::Sender<Box<Event>>,
    pub gauge: Arc<Mutex<Gauge>>,
}

/// What the tasks of one query on one processor share.
pub struct Context {
    pub query: QueryId,
    pub job: Job,
    pub host: Arc<Host>,
    pub ends: Option<Arc<Ends>>,
    pub watermarks: Watermarks,
    pub tally: Arc<Tally>,
}

impl Context {
    /// Tells the query's home of a task's part in a checkpoint.
    fn share(&self, round: Round, task: TaskId, share: Share) {
        let (post, reply) = (&self.host.post, Reply::Checkpoint { round, task, share });
        post.send(&post.head, Control::Reply(self.query, reply));
    }
}
/// Why a task cannot go on.
pub enum Stop {
    Failed(String),
    /// A neighbour has stopped, and the reason is on its way to the client.
    Closed,
}

impl From<freshet_sandbox::Error> for Stop {
    fn from(error: freshet_sandbox::Error) -> Self {
        Self::Failed(error.to_string())
    }
}

impl From<crate::Error> for Stop {
    fn from(error: crate::Error) -> Self {
        Self::Failed(error.to_string())
    }
}

/// A task's whole life, from the move that adds it to the one that retires it.
pub async fn run_task(mut duty: Duty, fragment: Fragment, mut legacies: Vec<Receiver<Legacy>>) {
    // Boxed, so that each task takes the memory of its own kind and not that of the largest.
    let started = match &fragment.work {
        Work::Source(index) => Box::pin(source::run(&mut duty, *index, &mut legacies)).await,
        Work::Chain(_) => Box::pin(fragment::run(&mut duty, &fragment, &mut legacies)).await,
        Work::Outlet => Box::pin(outlet::run(&mut duty)).await,
    };
    if let Err(Stop::Failed(reason)) = started {
        duty.refuse(reason);
    }
}
