//! The protocols between entities. Nothing here touches a socket, a clock or an unseeded source of
//! randomness: times and fresh ids are arguments. `docs/formats.md` describes the bytes.

mod access;
pub mod coordinator;
mod directory;
pub mod dissemination;
pub mod frames;
pub mod gossip;
pub mod interest;
pub mod internal;
mod invitation;
pub mod journal;
mod keys;
mod membership;
pub mod queries;
mod record;

pub use access::{ClientId, Denied, Grants, is_private, is_restricted};
pub use directory::{Directory, Stream};
pub use invitation::{Application, Invitation, ProcessorApplication, Refusal, Role, check_name};
pub use keys::{EntityId, EntityKey, NodeId, StreamId};
pub use membership::Member;
pub use record::{
    Admission, Enrolment, Fact, Fingerprint, Lead, Presence, Prices, Record, Registration, Tariff,
};

fn to_bytes(value: &impl serde::Serialize) -> Vec<u8> {
    postcard::to_stdvec(value).expect("messages are plain data")
}

#[cfg(test)]
mod tests;
