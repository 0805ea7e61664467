//! One member of a federation: its folder, its running node, and a client for that node.

mod access;
mod allocation;
pub mod api;
mod backup;
mod catalog;
mod client;
mod coordinator;
mod diagnosis;
mod functions;
mod gate;
mod home;
mod http;
mod ledger;
mod limits;
mod members;
mod metrics;
mod node;
mod options;
mod peers;
mod pg;
mod processors;
mod queries;
mod running;
mod secrets;
mod sinks;
mod status;
mod streams;
mod tables;
mod trees;
mod vault;
mod visitor;

pub use backup::{Copied, backup, restore};
pub use client::{Client, Delivery, NodeCatalog, Numbering, Refused, Subscription, is_transient};
pub use freshet_federation::frames::Start;
pub use home::Home;
pub use options::{Options, parse_start};
pub use running::RunningNode;
pub use secrets::SecretStore;
pub use tables::check_table;

use freshet_entity::now;
use std::sync::{Mutex, MutexGuard, PoisonError};

/// A key under which nobody has published.
pub fn fresh_key() -> String {
    format!("{:032x}", u128::from_le_bytes(random()))
}
fn random<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).expect("the system gives random bytes");
    bytes
}

/// A panic while serving one request must not stop the node from serving the others.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
