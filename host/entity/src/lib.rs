//! Runs queries inside one entity: through its engine's adapter, and for the built-in engine as
//! fragments of wasm operators on its processors.

mod binding;
mod builtin;
mod checkpoint;
mod cut;
mod dataflow;
mod engine;
mod entity;
mod function;
mod manager;
mod options;
mod processor;
mod query;
mod schedule;
mod small;
mod stamper;
#[cfg(test)]
mod tests;

pub use builtin::effort;
pub use checkpoint::{Resume, Shelf, Taken, Vault};
pub use cut::describe_fragments;
pub use entity::Entity;
pub use freshet_placement::{QueryId, Sharing};
pub use freshet_sandbox::{
    FunctionLimits, Submission as QuerySpec, UserCode, compile_in, pack, read_component,
    serve_compilation,
};
pub use manager::{
    FragmentOverview, LinkOverview, Manager, MoveInProgress, MoveOverview, Overview,
    ProcessorOverview, QueryOverview,
};
pub use options::Options;
pub use processor::{Connection, Greeting, Owned, Processor, Step};
pub use query::{Feed, Input, Query, QueryHandle, Results, Stopped, StreamRef, Streams};
pub use schedule::Clock;
pub use stamper::Stamper;

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{SystemTime, UNIX_EPOCH};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the {engine} engine refused the query: {reason}")]
    Refused { engine: String, reason: String },
    #[error(transparent)]
    Guest(#[from] freshet_sandbox::Error),
    /// An option that [`Options::offer`] kept has proved not to be the adapter's.
    #[error("{0}")]
    UnknownOption(String),
    #[error("{0}")]
    Invalid(String),
}

impl Error {
    /// Whether the engine is at fault, so that the query may do well on another.
    pub fn is_fault(&self) -> bool {
        matches!(self, Self::Guest(error) if !matches!(error, freshet_sandbox::Error::Reported(_)))
    }
}

/// The wall clock, in microseconds since 1970.
pub fn now() -> i64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_micros() as i64)
}

/// A panic fails its own query, and must not take along the others that share the lock.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
