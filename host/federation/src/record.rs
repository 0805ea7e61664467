//! The signed statements that membership and the catalog are made of.

use crate::{EntityId, EntityKey, Grants, NodeId, to_bytes};
use freshet_model::Table;
use serde::{Deserialize, Serialize};

const PURPOSE: &str = "freshet record 1";
/// The most bytes in a record's subject and body together.
const MAX_RECORD_BYTES: usize = 1 << 20;

const ADMISSION: u16 = 1;
const PRESENCE: u16 = 2;
const REGISTRATION: u16 = 3;
const ENROLMENT: u16 = 4;
const DROPPING: u16 = 5;
const TARIFF: u16 = 6;
const ENGINE: u16 = 7;
const REMOVAL: u16 = 8;
const CLIENT: u16 = 9;
const DISMISSAL: u16 = 10;
const LEAD: u16 = 11;
const RESTORATION: u16 = 12;

/// An administrator lets an entity in. The founder admits itself.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Admission {
    pub entity: EntityId,
    pub name: String,
    /// Whether it may invite others. Only the founder's word counts for this.
    pub administrator: bool,
    /// The nonce of the invitation that this used up.
    pub invitation: [u8; 16],
    pub at: i64,
}

/// An entity certifies its node's key, and says where that node listens.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Presence {
    pub node: NodeId,
    pub addresses: Vec<String>,
}

/// An entity certifies a further key, as that of one of its processors or clients.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Enrolment {
    /// Unique within the entity.
    pub name: String,
    pub presence: Presence,
    /// The nonce of the invitation that this used up.
    pub invitation: [u8; 16],
}

/// An entity declares a stream that it owns. A later revision has more columns, or other grants.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Registration {
    pub nonce: [u8; 16],
    pub table: Table,
    pub at: i64,
    #[serde(default, skip_serializing_if = "Grants::is_empty")]
    pub grants: Grants,
    /// The owner's latest [`Fact::Restoration`] when it was made. A later one voids it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub restored: Option<i64>,
}

/// A node makes itself its entity's head. The highest term stands. A processor signs this with its
/// own key, and the first node with the entity's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Lead {
    pub entity: EntityId,
    pub term: u64,
}

/// What an entity charges, in millionths of a credit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Prices {
    /// For a second of execution time.
    pub cpu_second: u64,
    /// For a million bytes sent to a child.
    pub megabyte: u64,
}

/// An entity's prices from a time on, until its next tariff. Earlier ones stay in the directory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tariff {
    pub since: i64,
    pub prices: Prices,
}

/// What a record says.
#[derive(Clone, Debug, PartialEq)]
pub enum Fact {
    Admission(Admission),
    Presence(Presence),
    Registration(Box<Registration>),
    Enrolment(Enrolment),
    /// An entity takes the stream with this nonce out of the catalog, for good.
    Dropping([u8; 16]),
    Tariff(Tariff),
    /// The name of the engine that an entity last started with. It is only shown.
    Engine(String),
    /// An administrator takes an entity out of the federation, for good.
    Removal(EntityId),
    Client(Enrolment),
    /// An entity withdraws the key of a processor or client, for good.
    Dismissal(NodeId),
    Lead(Lead),
    /// An entity was brought back from a backup at this time.
    Restoration(i64),
}

/// A fact as it is stored and spread. The body stays bytes, so a node that cannot read it can
/// still check it and pass it on.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Record {
    pub(crate) slot: Slot,
    pub(crate) revision: u64,
    body: Vec<u8>,
    signature: Vec<u8>,
}

/// Of the records in one slot, the one with the highest revision stands.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Slot {
    pub kind: u16,
    pub author: EntityId,
    pub subject: Vec<u8>,
}

/// Names a record in the exchange that finds what a peer lacks.
pub type Fingerprint = [u8; 16];

impl Slot {
    pub fn of_engine(author: EntityId) -> Self {
        Self { kind: ENGINE, author, subject: Vec::new() }
    }

    pub fn of_registration(stream: crate::StreamId) -> Self {
        Self { kind: REGISTRATION, author: stream.owner, subject: stream.nonce.to_vec() }
    }
}

impl Fact {
    pub(crate) fn slot(&self, author: EntityId) -> Slot {
        let (kind, subject) = match self {
            Self::Admission(admission) => (ADMISSION, admission.entity.0.to_vec()),
            Self::Presence(_) => (PRESENCE, Vec::new()),
            Self::Engine(_) => (ENGINE, Vec::new()),
            Self::Removal(entity) => (REMOVAL, entity.0.to_vec()),
            Self::Client(client) => (CLIENT, client.presence.node.to_vec()),
            Self::Dismissal(node) => (DISMISSAL, node.to_vec()),
            Self::Lead(_) => (LEAD, Vec::new()),
            Self::Restoration(at) => (RESTORATION, at.to_le_bytes().to_vec()),
            Self::Registration(registration) => (REGISTRATION, registration.nonce.to_vec()),
            Self::Dropping(nonce) => (DROPPING, nonce.to_vec()),
            Self::Tariff(tariff) => (TARIFF, tariff.since.to_le_bytes().to_vec()),
            Self::Enrolment(processor) => (ENROLMENT, processor.presence.node.to_vec()),
        };
        Slot { kind, author, subject }
    }

    pub(crate) fn to_bytes(&self) -> Vec<u8> {
        match self {
            Self::Admission(admission) => to_bytes(admission),
            Self::Presence(presence) => to_bytes(presence),
            Self::Enrolment(it) | Self::Client(it) => to_bytes(it),
            Self::Removal(entity) => to_bytes(entity),
            Self::Dismissal(node) => to_bytes(node),
            Self::Lead(lead) => to_bytes(lead),
            Self::Restoration(at) => to_bytes(at),
            Self::Dropping(nonce) => to_bytes(nonce),
            Self::Tariff(tariff) => to_bytes(tariff),
            Self::Engine(name) => to_bytes(name),
            Self::Registration(stream) => {
                serde_json::to_vec(stream).expect("a table is plain data")
            }
        }
    }
}

impl Record {
    pub(crate) fn sign(key: &EntityKey, slot: Slot, revision: u64, body: Vec<u8>) -> Self {
        let mut record = Self { slot, revision, body, signature: Vec::new() };
        record.signature = key.sign(PURPOSE, &record.signed_part());
        record
    }

    fn signed_part(&self) -> Vec<u8> {
        to_bytes(&(&self.slot, self.revision, &self.body))
    }

    /// Whether it is above 1 MiB, so that no directory takes it.
    pub fn is_too_large(&self) -> bool {
        self.size() > MAX_RECORD_BYTES
    }

    pub(crate) fn is_authentic(&self) -> bool {
        !self.is_too_large()
            && self.slot.author.signed(PURPOSE, &self.signed_part(), &self.signature)
    }

    pub fn author(&self) -> EntityId {
        self.slot.author
    }

    /// Whether only an administrator may say it.
    pub(crate) fn is_administrative(&self) -> bool {
        matches!(self.slot.kind, ADMISSION | REMOVAL)
    }

    pub(crate) fn is_lead(&self) -> bool {
        self.slot.kind == LEAD
    }

    pub(crate) fn size(&self) -> usize {
        self.slot.subject.len() + self.body.len()
    }

    pub(crate) fn fingerprint(&self) -> Fingerprint {
        *blake3::hash(&self.signature).as_bytes().first_chunk().expect("a hash has 32 bytes")
    }

    /// `None` for a record that this version cannot read.
    pub(crate) fn fact(&self) -> Option<Fact> {
        let fact = match self.slot.kind {
            ADMISSION => Fact::Admission(postcard::from_bytes(&self.body).ok()?),
            PRESENCE => Fact::Presence(postcard::from_bytes(&self.body).ok()?),
            REGISTRATION => Fact::Registration(serde_json::from_slice(&self.body).ok()?),
            ENROLMENT => Fact::Enrolment(postcard::from_bytes(&self.body).ok()?),
            DROPPING => Fact::Dropping(postcard::from_bytes(&self.body).ok()?),
            TARIFF => Fact::Tariff(postcard::from_bytes(&self.body).ok()?),
            ENGINE => Fact::Engine(postcard::from_bytes(&self.body).ok()?),
            REMOVAL => Fact::Removal(postcard::from_bytes(&self.body).ok()?),
            CLIENT => Fact::Client(postcard::from_bytes(&self.body).ok()?),
            DISMISSAL => Fact::Dismissal(postcard::from_bytes(&self.body).ok()?),
            LEAD => Fact::Lead(postcard::from_bytes(&self.body).ok()?),
            RESTORATION => Fact::Restoration(postcard::from_bytes(&self.body).ok()?),
            _ => return None,
        };
        (fact.slot(self.slot.author) == self.slot).then_some(fact)
    }
}
