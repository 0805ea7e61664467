//! What the nodes of one entity say to each other, apart from what their sessions carry.

use crate::queries::Point;
use crate::{EntityId, StreamId};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Internal {
    /// The dialler's greeting, answered with the listener's. Then come the session's frames.
    Session(Vec<u8>),
    /// Asks the one of a pair that dials to do so, and says where the sender listens, which a head
    /// certifies. Answered with `()` once there is a session.
    Knock(Vec<String>),
    /// From the head. Answered with a [`Tally`].
    Brief(Brief),
    /// To the head: the sender is about to stop. Answered with `()` once it has no work, and it
    /// gets none while the link lasts.
    Leave,
    /// To the head: a request that came to the sender's HTTP port. Its body follows, and then the
    /// answer: an [`HttpAnswer`] and its body. A body is frames, up to an empty one.
    Http(HttpRequest),
    /// About the checkpoints of the run with this name, in the receiver's folder.
    Shelf(String, ShelfRequest),
    /// To the first node, from one that was head in its absence: the queries that it was asked for
    /// meanwhile. Their journal follows as a body, and is answered with `()` once it is on disk.
    Adopt,
    /// From the head. Answered with a [`Given`](crate::queries::Given) for each of these gates.
    Count(Vec<u64>),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ShelfRequest {
    /// A body follows, and is answered with `()` once it is on disk under this name.
    Put(String),
    /// Answered with `()` and a body.
    Get(String),
    /// Removes what no checkpoint from `round` on needs. These two are answered with `()`.
    Prune {
        round: u32,
        oldest: u32,
    },
    Clear,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Brief {
    pub roster: Roster,
    pub holds: Holds,
    /// [`Tally::passed`], as the head last heard it.
    pub noted: Vec<(u64, Point)>,
    /// From the first node only.
    pub charter: Option<Charter>,
}

/// What a processor must keep to, if it becomes the head.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Charter {
    /// The first node's options, but for those about its own machine.
    pub options: Vec<(String, String)>,
    pub is_drained: bool,
}

/// The gates that are not open. Each source of a query's run has a gate, known by a number.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Holds {
    /// As in a [`Roster`].
    pub run: u64,
    pub revision: u64,
    pub gates: BTreeMap<u64, Hold>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Hold {
    /// Nothing more passes.
    Here,
    /// Nothing beyond the point does.
    At(Point),
}

/// Which processor is each stream's delegate.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Roster {
    /// New each time that the head starts.
    pub run: u64,
    /// Rises with each change within a run.
    pub revision: u64,
    pub delegates: BTreeMap<StreamId, String>,
}

/// A processor's traffic since it started.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tally {
    /// New each time that it starts.
    pub run: u64,
    pub streams: BTreeMap<StreamId, Traffic>,
    /// What has passed each gate that is held, or whose reader has left.
    pub passed: Vec<(u64, Point)>,
}

/// What of a stream has crossed the links between entities.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Traffic {
    pub rows_in: u64,
    pub bytes_in: u64,
    pub rows_out: u64,
    pub bytes_out: u64,
    /// Of `bytes_out`, what went to each entity.
    pub sent: BTreeMap<EntityId, u64>,
    /// The entities being fed now, once for each feed.
    pub children: Vec<EntityId>,
    /// When the latest feed from another entity began, and from which.
    pub parent: Option<(i64, EntityId)>,
}

impl Traffic {
    /// Adds the other's rows and bytes, but not its children. The later parent stays.
    pub fn add_counts(&mut self, other: &Self) {
        self.parent = self.parent.max(other.parent);
        self.rows_in = self.rows_in.saturating_add(other.rows_in);
        self.bytes_in = self.bytes_in.saturating_add(other.bytes_in);
        self.rows_out = self.rows_out.saturating_add(other.rows_out);
        self.bytes_out = self.bytes_out.saturating_add(other.bytes_out);
        for (entity, bytes) in &other.sent {
            let sum = self.sent.entry(*entity).or_default();
            *sum = sum.saturating_add(*bytes);
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct HttpRequest {
    pub method: String,
    /// The path and query.
    pub target: String,
    pub content_type: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct HttpAnswer {
    pub status: u16,
    pub content_type: Option<String>,
}
