//! Writes results to one of this entity's streams, as a publisher whose key is the query's id. The
//! log knows how many rows it has under each key, so none is stored twice.

use crate::node::Node;
use crate::streams::{self, NotStored, OwnedStream};
use anyhow::{Context, Result};
use async_trait::async_trait;
use freshet_connectors::{Endpoint, Fatal, Outbox, Settings, Sink, Worker};
use freshet_entity::Entity;
use freshet_federation::StreamId;
use freshet_model::Batch;
use freshet_store::log::PublisherId;
use std::sync::Arc;

struct Publisher {
    stream: Arc<OwnedStream>,
    entity: Entity,
    key: PublisherId,
}

pub(super) fn start(
    node: &Arc<Node>,
    stream: StreamId,
    endpoint: Endpoint,
    outbox: Box<dyn Outbox>,
) -> Result<Worker> {
    let node = Arc::downgrade(node);
    freshet_connectors::start_writing(
        endpoint,
        outbox,
        async move |endpoint: &Endpoint, _: &Settings| {
            let node = node.upgrade().context("the node has stopped")?;
            let stream = streams::log_of(&node, stream).map_err(|why| Fatal(why.to_string()))?;
            let key = streams::publisher(None, &format!("query {}", endpoint.id));
            Ok(Box::new(Publisher { stream, entity: node.head()?.entity.clone(), key }) as _)
        },
    )
}

#[async_trait(?Send)]
impl Sink for Publisher {
    async fn write(&mut self, rows: &Batch, first: u64) -> Result<()> {
        // A log forgets a key that has long been quiet. All before `first` is stored even so.
        self.stream.remind(self.key, first - 1);
        match self.stream.append_all(&self.entity, rows.clone(), Some((self.key, first - 1))) {
            Err(why) if !why.is::<NotStored>() => Err(Fatal(format!("{why:#}")).into()),
            outcome => outcome.map(drop),
        }
    }
}
