//! Tells hosts which of a query's checkpoints its asker can do without.

use super::request;
use crate::node::Node;
use freshet_federation::EntityId;
use freshet_federation::queries::{CheckpointId, Order};
use std::sync::Arc;

/// The runs of a query that have taken checkpoints, each with its host.
#[derive(Default)]
pub(super) struct Shelves {
    earlier: Vec<(EntityId, u64)>,
    present: Option<(EntityId, u64)>,
}

impl Shelves {
    pub fn note(&mut self, (host, checkpoint): (EntityId, CheckpointId)) {
        self.present = Some((host, checkpoint.run));
    }

    /// The present run is no longer the query's.
    pub fn retire(&mut self) {
        self.earlier.extend(self.present.take());
    }

    pub fn has_earlier(&self) -> bool {
        !self.earlier.is_empty()
    }

    /// To be awaited once a later base, or the query's end, is on disk. A host that is down
    /// removes them when they have grown old.
    pub fn discard_earlier(&mut self, node: &Arc<Node>) -> impl Future<Output = ()> + use<> {
        let (node, earlier) = (node.clone(), std::mem::take(&mut self.earlier));
        async move {
            for (host, run) in earlier {
                drop(request(&node, host, &Order::Discard(run)).await);
            }
        }
    }
}
