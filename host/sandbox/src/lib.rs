//! Loads, limits and calls wasm components. No other crate knows wasmtime.

mod adapter;
mod bindings;
mod borrowed;
mod cache;
mod chain;
mod component;
#[path = "../../../guest-sdk/rust/src/wasm/convert.rs"]
mod convert;
mod dataflow;
mod guest;
mod instances;
mod interfaces;
#[cfg(target_os = "linux")]
mod memory;
mod user;
mod wait;
mod wasi;

use bindings::types;

pub use adapter::{Adapter, Capabilities, RunningQuery, Setup, Submission};
pub use chain::{Chain, Description, Drained, Output, STATE_CHUNK_BYTES, Stage};
pub use component::{Component, Trust};
pub use dataflow::{Dataflow, Job};
pub use guest::Limits;
pub use instances::SharedInstances;
pub use user::{
    Failure, FunctionLimits, LogLine, Place, Subject, UserCode, UserInstance, compile_in, pack,
    read_component, serve_compilation,
};
pub use wasi::{Grants, Requests};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The guest returned this as a value, and may be called again.
    #[error("{0}")]
    Reported(String),
    /// It reported this after it was denied something, or could not reach an address.
    #[error("{0}")]
    Hindered(String),
    /// The component could not be loaded, trapped, passed a limit or gave something malformed.
    #[error("{component}: {problem}")]
    Broken { component: String, problem: String },
}

pub type Result<T> = std::result::Result<T, Error>;

impl From<types::Error> for Error {
    fn from(error: types::Error) -> Self {
        Self::Reported(match error.position {
            Some(position) => {
                let offset = position & ((1 << freshet_model::batch::OFFSET_BITS) - 1);
                format!("{} (at offset {offset})", error.message)
            }
            None => error.message,
        })
    }
}
