//! What a node keeps on disk: its folder, the logs of the streams that it owns, checkpoints, and
//! the journals of its queries and its ledger. `docs/formats.md` describes the bytes.

pub mod checkpoint;
mod error;
mod folder;
mod frame;
pub mod journal;
pub mod log;
pub mod tape;
pub mod wire;

pub use error::Error;
pub use folder::{Folder, FolderLock, seal, unseal};
