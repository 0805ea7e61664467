//! What the stateful operators share: keys, and the format of a bin's state.

mod agenda;
mod changed;
mod held;
mod idle;
mod index;
mod key_columns;
mod keys;
mod lateness;
mod repeats;

pub use agenda::Agenda;
pub use changed::Changed;
pub use held::{HeldRow, RowCodec};
pub use idle::Idle;
pub(crate) use index::{Index, hash_of};
pub use key_columns::KeyColumns;
pub(crate) use keys::same_bytes;
pub use keys::{KeyBatch, KeyTable};
pub use lateness::{all_in_time, is_passed, skip_behind, skip_if_late, without_rows};

use freshet_sdk::{Error, Result};
use serde::{Deserialize, Serialize};

/// The first byte of every bin's state.
const STATE_VERSION: u8 = 1;

/// The stored form of a bin that holds `entries`; empty if there are none.
pub fn encode_bin<T: Serialize>(entries: &[T]) -> Result<Vec<u8>> {
    if entries.is_empty() {
        return Ok(Vec::new());
    }
    postcard::to_extend(entries, vec![STATE_VERSION]).map_err(not_copied)
}

pub fn decode_bin<'a, T: Deserialize<'a>>(state: &'a [u8]) -> Result<Vec<T>> {
    match state.split_first() {
        None => Ok(Vec::new()),
        Some((&STATE_VERSION, entries)) => postcard::from_bytes(entries).map_err(damaged),
        Some((version, _)) => Err(Error(format!(
            "a bin's state has version {version}, and this operator reads {STATE_VERSION}"
        ))),
    }
}

pub fn not_copied(error: postcard::Error) -> Error {
    Error(format!("state could not be copied: {error}"))
}

pub fn damaged(error: postcard::Error) -> Error {
    Error(format!("a bin's state is damaged: {error}"))
}
