//! The session in which one entity, the asker, has its queries run by another, the host.
//!
//! Every frame is a line's number and a message: an [`Order`] from the asker, or a [`Notice`] from
//! the host. A line is one run of a query, or one question. The asker numbers them, except that
//! the host numbers its proposals. When the session ends, so does every run.

use crate::frames::{Answer, Located, Start};
use crate::{EntityId, StreamId};
use freshet_model::NO_WATERMARK;
use freshet_model::results::Progress;
use serde::{Deserialize, Serialize};
use std::ops::Range;

/// A host sends a notice on a line only while less than this many bytes of earlier ones are
/// uncredited. A line's last notice needs no credit, nor does [`Notice::Marks`].
pub const WINDOW_BYTES: u64 = 1 << 20;

/// What a frame takes of its line's window.
pub fn cost(frame: &[u8]) -> u64 {
    frame.len() as u64 + 128
}

/// Where reading begins in one stream.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Origin {
    pub stream: StreamId,
    pub offset: u64,
    /// The time of [`Start::Time`], whose first row is searched for from `offset` on.
    pub since: Option<i64>,
}

/// All that an engine has been given of one source.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Point {
    /// The first that it has not been given.
    pub offset: u64,
    pub watermark: i64,
    pub ended: bool,
    /// The offset of the first row in this run, which is where a search by time ended.
    pub first_row: Option<u64>,
}

impl Point {
    /// Of a source that begins at `offset`, and has given nothing.
    pub fn at(offset: u64) -> Self {
        Self { offset, watermark: NO_WATERMARK, ended: false, first_row: None }
    }

    /// Takes in what another reader of the same source has given.
    pub fn merge(&mut self, other: &Self) {
        self.offset = self.offset.max(other.offset);
        self.watermark = self.watermark.max(other.watermark);
        self.ended |= other.ended;
        self.first_row = self.first_row.into_iter().chain(other.first_row).min();
    }
}

/// A point for each source of a plan. Two runs that are held at one cut have given the same results.
pub type Cut = Vec<Point>;

/// A cut that a run has passed, having given all results up to it and none from beyond. Progress
/// promises only the first, so only a milestone tells which results a replay will give again.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Milestone {
    pub cut: Cut,
    /// How many results the run had sent by then, and how many late rows it had counted.
    pub results: u64,
    pub late_rows: u64,
    /// Where its host has the run's state at the cut.
    pub checkpoint: Option<CheckpointId>,
}

/// It means something only to the host that took the checkpoint, and only for the same asker.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CheckpointId {
    pub run: u64,
    pub round: u32,
}

/// How far a run has come.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mark {
    pub progress: Progress,
    /// The latest, if the asker has not been sent it.
    pub milestone: Option<Milestone>,
}

impl Mark {
    /// Takes the place of an earlier mark that nobody has seen.
    pub fn supersede(&mut self, earlier: Self) {
        self.milestone = self.milestone.take().or(earlier.milestone);
    }
}

/// What a stream's log holds.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Kept {
    pub offsets: Range<u64>,
    pub closed: bool,
}

/// How far a stream has come.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Measure {
    pub next_offset: u64,
    pub watermark: i64,
    pub closed: bool,
    /// The size of a recent row with all its columns. 0 if none has come since the owner started.
    pub row_bytes: u64,
    /// When its latest rows were stored, if that was since the owner started.
    pub stored_at: Option<i64>,
}

/// The rows of one source that have passed a query's filters at the source.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Given {
    pub rows: u64,
    /// Those of them that the stream's owner found late.
    pub late: u64,
}

/// Why a query is where it is.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Standing {
    pub why: String,
    /// A user put it there, so repartitioning leaves it alone.
    pub by_hand: bool,
}

impl Standing {
    /// As another entity's words may be kept and shown: one line, of bounded length.
    pub fn made_plain(self) -> Self {
        let plain = |it: char| if it.is_control() { ' ' } else { it };
        Self { why: self.why.chars().take(1024).map(plain).collect(), ..self }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct QueryRequest {
    /// Unique among the running queries of the asker.
    pub name: String,
    /// The node at which it was asked.
    pub client: String,
    pub sql: String,
    /// In its versioned JSON form.
    pub plan: String,
    /// For each source, where the query began.
    pub origins: Vec<Origin>,
    /// The only entities that may run it, if there is a limit.
    pub allowed: Option<Vec<EntityId>>,
    pub standing: Standing,
    /// For a query that has run elsewhere.
    pub replay: Option<Replay>,
    /// In place of a replay, for one that has a checkpoint at this host.
    pub resume: Option<CheckpointId>,
}

/// A run that begins in the past, and is held as by [`Order::Hold`] of round 0.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Replay {
    pub from: Vec<Origin>,
    pub until: Cut,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Order {
    /// Opens a line. Answered with `Accepted` or `Refused`, and then with the run's notices.
    Start(Box<QueryRequest>),
    /// The asker has dealt with notices of this [`cost`].
    Credit(u64),
    /// Gives the engine nothing beyond a cut, or with `None` beyond what it has been given.
    /// Answered with `Reached`, unless another `Hold` or a `Release` comes first.
    Hold {
        round: u32,
        at: Option<Cut>,
    },
    Release,
    /// Answered with a report of `Cancelled`, once the run is gone.
    Stop,
    /// The run on line `run` is the query's, and stands so. Answered with `Done`.
    Settle {
        run: u64,
        standing: Standing,
    },
    /// To a stream's owner. Answered with `Located` or `Refused`.
    Locate(StreamId, Start),
    /// The same, for an offset from `from` on, before which no row from there on has an event time
    /// of `time` or later. It is refused if such a row may have expired.
    Recall {
        stream: StreamId,
        from: u64,
        time: i64,
    },
    /// How a proposal ended: with the entity that runs the query now, or `None` if it is over.
    Verdict(Answer<Option<EntityId>>),
    /// Asks for a mark with a [`Milestone`] soon, for which the host may pause the run.
    Milestone,
    /// To a stream's owner. Answered with `Kept` or `Refused`.
    Survey(StreamId),
    /// The asker has written down the milestone of this round, and needs no earlier checkpoint.
    Retain(u32),
    /// It needs no checkpoint of this run any more. Answered with `Done`.
    Discard(u64),
    /// To a stream's owner, for people. Answered with `Measured` or `Refused`.
    Measure(StreamId),
    /// What the run on this line has been given. Answered with `Inspected` or `Refused`.
    Inspect(u64),
}

/// A host's wish that the asker move a query away from it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Proposal {
    pub query: String,
    /// With `None` the asker has an entity chosen.
    pub to: Option<EntityId>,
    pub standing: Standing,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Notice {
    Accepted {
        engine: String,
        /// Whether its milestones are checkpoints, which come unasked.
        checkpoints: bool,
    },
    Refused(String),
    /// A frame of [`crate::frames::Report`] follows.
    Report,
    /// The latest progress of some lines. Its own line means nothing.
    Marks(Vec<(u64, Mark)>),
    /// All results up to the cut have been sent, and none from beyond it.
    Reached {
        round: u32,
        cut: Answer<Cut>,
    },
    Located(Located),
    Done,
    /// Answered with `Verdict`.
    Propose(Proposal),
    /// A run's last notice, if it ended through no fault of the query. Another run may do better.
    /// Also the answer about a stream whose log is out of reach for now.
    Lost(String),
    Kept(Kept),
    Measured(Measure),
    /// For each source.
    Inspected(Vec<Given>),
}
