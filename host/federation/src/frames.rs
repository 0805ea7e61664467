//! What entities say to each other.
//!
//! A frame is one message in postcard, followed for some messages by encoded rows. The side that
//! opens a link sends [`Hello`] and gets an [`Answer`] of [`Terms`]. It then sends one [`Request`],
//! which says what else the link carries. Variants are only ever added at the end of an enum, and
//! are used only where the terms allow.

use crate::interest::Interest;
use crate::internal::{HttpRequest, Internal};
use crate::{
    Application, EntityId, NodeId, Presence, ProcessorApplication, Record, StreamId, to_bytes,
};
use freshet_model::results::{LateRows, Progress};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use std::ops::RangeInclusive;

pub use crate::gossip::Gossip;

/// The versions of the protocol that this program speaks.
pub const VERSIONS: RangeInclusive<u16> = 1..=1;
/// A bit for each optional part of the protocol that this program has. None is defined.
pub const FEATURES: u64 = 0;

/// What was asked for, or why it is refused, in words for the user.
pub type Answer<T> = Result<T, String>;

#[derive(Debug, thiserror::Error)]
#[error("a frame is malformed or unknown: {0}")]
pub struct Malformed(postcard::Error);

/// A frame's first bytes, to which rows may be appended.
pub fn encode(message: &impl Serialize) -> Vec<u8> {
    to_bytes(message)
}

/// A frame's message, and the rows after it.
pub fn decode<T: DeserializeOwned>(frame: &[u8]) -> Result<(T, &[u8]), Malformed> {
    postcard::take_from_bytes(frame).map_err(Malformed)
}

/// The same in every version. Fields may be added at its end, where older readers ignore them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Hello {
    pub versions: RangeInclusive<u16>,
    pub features: u64,
    pub founder: EntityId,
    pub entity: EntityId,
    /// Proof of membership, for a peer that has not heard of this entity yet.
    pub credentials: Vec<Record>,
}

/// What both ends of a link speak.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Terms {
    pub version: u16,
    pub features: u64,
}

impl Hello {
    pub fn new(founder: EntityId, entity: EntityId, credentials: Vec<Record>) -> Self {
        Self { versions: VERSIONS, features: FEATURES, founder, entity, credentials }
    }

    /// The terms on which a member of `founder`'s federation can talk with the sender.
    pub fn agree(&self, founder: EntityId) -> Answer<Terms> {
        let version = *self.versions.end().min(VERSIONS.end());
        if !(self.versions.contains(&version) && VERSIONS.contains(&version)) {
            let [own, other] = [&VERSIONS, &self.versions].map(|it| match (it.start(), it.end()) {
                (only, last) if only == last => format!("version {only}"),
                (first, last) => format!("versions {first} to {last}"),
            });
            return Err(format!(
                "it speaks protocol {own}, and the node that called it {other}\n  \
                 fix: upgrade the older node"
            ));
        }
        if self.founder != founder {
            return Err("it belongs to another federation".to_owned());
        }
        Ok(Terms { version, features: self.features & FEATURES })
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Request {
    /// Open to a stranger. Answered with the directory's records.
    Join(Application),
    /// Answered with `()`. Then come rounds of [`Gossip`], for as long as the link lasts.
    Gossip,
    /// Answered with [`FeedStart`], and then [`Feed`] messages. Open to any node of a member.
    Feed(FeedRequest),
    /// Between heads. Answered with `()`, and then come the messages of [`crate::queries`].
    Queries,
    /// Between first nodes, while they are heads. Then come the ledger's messages.
    Ledger,
    /// Open to a stranger. Answered with the directory's records.
    Enrol(ProcessorApplication),
    /// Open only to the nodes of the receiver's own entity.
    Internal(Internal),
    /// Between heads. Then come the messages of [`crate::coordinator`].
    Coordinate,
    /// Open to any node of a member. Then come the messages of [`crate::dissemination`].
    Tree,
    /// Between heads. Then come the messages by which queries are allocated.
    Allocate,
    /// Between heads. Offers the user's component with this hash, and is answered with whether it is
    /// wanted. If so it follows, packed, and is answered with `()` once it is compiled.
    Function(String),
    /// From a client of the receiver's entity. It goes on as [`Internal::Http`] does.
    Client(HttpRequest),
    /// From a client or a processor of the receiver's entity. Answered with the records that say
    /// which nodes the entity has.
    Introduce,
    /// From the same, to the first node: this key is to replace the sender's. The bytes are its
    /// signature over the sender's. Answered as `Introduce` is.
    Rekey(NodeId, Vec<u8>),
}

/// Where in a stream a reader begins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Start {
    Now,
    Oldest,
    /// The first row whose event time is at or after this. In a stream with no event time, the
    /// first that was stored then or later.
    Time(i64),
    Offset(u64),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Located {
    /// For [`Start::Time`], where the search for the first row begins.
    pub offset: u64,
    /// Something that the query's client should know.
    pub warning: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FeedRequest {
    pub stream: StreamId,
    /// The rows and columns to send: for a relay, those of its whole subtree.
    pub interest: Interest,
    /// Where the first segment begins. Each later one begins where the one before it ended.
    pub offset: u64,
    /// Segments are to be empty until the row that [`Start::Time`] means, which is sent whatever
    /// the interest, and ends the feed. Only the log can tell.
    pub since: Option<i64>,
    /// Only the owner's head will do, so that is not to redirect the sender.
    pub direct: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum FeedStart {
    Here,
    /// Ask the stream's delegate, which is this node of the same entity.
    Redirect(Presence),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Feed {
    /// A segment follows, as [`crate::interest::packing`] writes it.
    Segment,
    /// The stream is closed, and all of it has been sent.
    End,
    Failed(String),
    /// There is nothing to send, and the sender is alive. It passes on the owner's clock, as it
    /// last heard it. That stands still at a relay that is cut off, or in a cycle.
    Pulse(i64),
    /// The stream has a new delegate: ask again, from the next offset.
    HandedOver,
}

/// What a running query says. The last is `Failed`, `Cancelled` or `Finished`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Report {
    /// A batch of results follows.
    Rows,
    Progress(Progress),
    Warning(String),
    Late(LateRows),
    Failed(String),
    Cancelled,
    Finished,
}
