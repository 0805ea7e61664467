//! What an entity needs from outside to keep checkpoints, and what it gives back.
//!
//! Whoever runs a query says when to take one and where to keep it. `docs/checkpoints.md` has the
//! steps.

use bytes::Bytes;
use freshet_placement::Arrangement;
use freshet_store::checkpoint::{LaneEntry, Manifest, Part};
use futures::future::BoxFuture;
use serde::{Deserialize, Serialize};

/// Where a run's checkpoints are. It means something only to a [`Vault`].
pub type Shelf = Vec<u8>;

/// How a processor stores and reads the parts of checkpoints. Its own threads poll the futures,
/// which must end within some time.
pub trait Vault: Send + Sync {
    fn put(&self, shelf: &[u8], part: Part, bytes: Bytes)
    -> BoxFuture<'static, Result<(), String>>;
    fn get(&self, shelf: &[u8], part: Part) -> BoxFuture<'static, Result<Bytes, String>>;
}

/// The checkpoint from which a query is to go on.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Resume {
    pub shelf: Shelf,
    pub manifest: Manifest,
}

impl Resume {
    pub(crate) fn lanes_of(&self, operator: usize) -> impl Iterator<Item = &LaneEntry> {
        self.manifest.lanes.iter().filter(move |lane| lane.operator == operator)
    }

    /// Gives each operator as many lanes as it had, on whichever processors it is to have now.
    pub(crate) fn fit(&self, arrangement: &mut Arrangement) {
        for (operator, lanes) in arrangement.lanes.iter_mut().enumerate() {
            if let count @ 1.. = self.lanes_of(operator).count() {
                *lanes = lanes.iter().cycle().take(count).cloned().collect();
            }
        }
    }
}

/// A checkpoint of which all but the manifest is stored.
#[derive(Clone, Debug)]
pub struct Taken {
    pub manifest: Manifest,
    /// What the run had given and counted at the cut.
    pub results: u64,
    pub late_rows: u64,
    /// What it took: the bytes stored, and the microseconds in which lanes copied.
    pub bytes: u64,
    pub copying: i64,
}
