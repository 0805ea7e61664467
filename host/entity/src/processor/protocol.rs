//! What an entity's processors say to each other. A frame is an [`Envelope`] in postcard, followed
//! for `Data` by a channel's message.

use crate::checkpoint::Shelf;
use crate::cut::{Change, TaskId};
use crate::dataflow::channel::ChannelId;
use crate::dataflow::{Job, Reading};
use freshet_model::results::Usage;
use freshet_placement::{self as placement, Name, Proposal, QueryId, View};
use freshet_store::checkpoint::{LaneEntry, Position, Round};
use serde::{Deserialize, Serialize};

/// The steps of a move, in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Step {
    /// Targets fetch and compile the component, and open the new instances.
    Prepare,
    /// Tasks get their new channels, and large state is copied ahead.
    Connect,
    /// Each source sends a marker, and holds its later rows.
    Redirect,
    /// Each task works up to the markers; one that is replaced gives out the rest of its state.
    Drain,
    /// The new tasks take that in. Then the move is committed.
    Restore,
    /// Rows take the new channels, and the replaced tasks end.
    Retire,
}

#[derive(Serialize, Deserialize)]
pub enum Envelope {
    /// How many frames of the other kinds have come in this session. It is also the heartbeat.
    Received(u64),
    Control(Control),
    Data(ChannelId),
    Credit(ChannelId, u16),
}

impl Envelope {
    pub fn encode(&self) -> Vec<u8> {
        postcard::to_stdvec(self).expect("messages are plain data")
    }
}

#[derive(Serialize, Deserialize)]
pub enum Control {
    Order(QueryId, Order),
    Reply(QueryId, Reply),
    /// Asks the head for the component with this hash.
    Fetch([u8; 32]),
    Component([u8; 32], Option<Vec<u8>>),
    /// From a processor to its group's manager, and from there, several together, to the head.
    Reports(Vec<Report>),
    /// Names the processor's group's manager.
    ReportTo(Name),
    Brief(Box<Brief>),
    /// Each with the epoch that its query had in the brief.
    Proposals(Vec<(u32, Proposal)>),
    SetCpu(f64),
    /// Asks the head for the user's component with this hash.
    FetchFunction(String),
    Function(String, Option<Vec<u8>>),
}

/// From a query's home to the processors that have its tasks, or are to.
#[derive(Clone, Serialize, Deserialize)]
pub enum Order {
    /// `job` is left out for a processor that has it.
    Prepare {
        epoch: u32,
        job: Option<Box<Job>>,
        change: Box<Change>,
    },
    Connect(u32),
    Redirect(u32),
    Commit(u32),
    RollBack(u32),
    Stop,
    Checkpoint(Round, Cueing),
}

/// The steps of a checkpoint.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Cueing {
    /// Lanes copy large state ahead. `after` is the last round that succeeded.
    Gather { after: Round, shelf: Shelf },
    /// Each source sends a barrier, and goes on.
    Cut,
    /// In place of `Cut`.
    Abandon,
}

/// A task's part in a checkpoint.
#[derive(Serialize, Deserialize)]
pub enum Share {
    /// From a lane with state: it has little left to copy at the barrier.
    Ready,
    Source(usize, Position),
    /// Its state is stored.
    Lane {
        entry: LaneEntry,
        bytes: u64,
        copying: i64,
    },
    Outlet {
        results: u64,
        late_rows: u64,
    },
    Failed(String),
}

#[derive(Serialize, Deserialize)]
pub enum Reply {
    /// All its tasks have done this step. `state_bytes` is what those that are replaced hold.
    Done {
        epoch: u32,
        step: Step,
        state_bytes: u64,
    },
    Refused {
        epoch: u32,
        reason: String,
    },
    /// The query is over: it has failed for this reason, or else finished.
    Ended(Option<String>),
    /// Its session with this processor is lost, and with it what was on the way.
    Severed(Name),
    Stopped(Usage),
    Checkpoint {
        round: Round,
        task: TaskId,
        share: Share,
    },
}

/// One processor's statistics for one period.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Report {
    pub processor: placement::Processor,
    pub state_bytes: u64,
    /// The bytes sent in each session.
    pub links: Vec<(Name, u64)>,
    pub queries: Vec<QueryReport>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct QueryReport {
    pub query: QueryId,
    pub usage: Usage,
    pub tasks: Vec<(TaskId, Reading)>,
}

/// What a manager is to decide on.
#[derive(Serialize, Deserialize)]
pub struct Brief {
    pub options: placement::Options,
    /// Whether it is for the manager of the entity, rather than of one group.
    pub between_groups: bool,
    pub view: View,
    /// For each query of the view.
    pub epochs: Vec<u32>,
}

/// From a task to its own processor.
pub enum News {
    Reached { epoch: u32, task: TaskId, step: Step },
    Refused { epoch: u32, reason: String },
    Ended(Option<String>),
}

/// All that a processor's control task acts on.
pub enum Input {
    Control(Name, Control),
    Task(QueryId, News),
    Joined(Name),
    Lost(Name),
}
