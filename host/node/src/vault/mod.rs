//! Where checkpoints are kept: in the folders of the head and of one more processor, or else in an
//! object store.

mod bucket;
mod keeper;
mod options;

pub(crate) use keeper::serve;
pub(crate) use options::Options;

use crate::lock;
use crate::node::Node;
use anyhow::{Context, Result, anyhow, ensure};
use bytes::Bytes;
use freshet_federation::internal::ShelfRequest;
use freshet_federation::{EntityId, frames};
use freshet_store::checkpoint::{Part, Round};
use futures::FutureExt;
use futures::future::{BoxFuture, join_all};
use serde::{Deserialize, Serialize};
use std::collections::HashSet;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;
use tokio::runtime::Handle;
use tokio::time::sleep;

/// The shelf of the operators' components, by hash. They are few, and never removed.
const COMPONENTS: &str = "components";
/// A shelf that nothing has been put on for this long is one that its asker could not discard.
const OLD_AGE: Duration = Duration::from_secs(24 * 3600);
const SWEEP_PERIOD: Duration = Duration::from_secs(3600);
/// What was on its way to a shelf when its run ended has arrived by then.
const TIME_TO_ARRIVE: Duration = Duration::from_millis(500);

#[derive(Default)]
pub(crate) struct State {
    buckets: bucket::Buckets,
    /// The components that are known to be kept, each with where.
    components: Mutex<HashSet<(Shelf, [u8; 32])>>,
}

/// The checkpoints of one run.
#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Shelf {
    name: String,
    place: Place,
}

#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
enum Place {
    /// These processors each get all. Any of the entity's may have what is looked for.
    Processors(Vec<String>),
    Bucket(String),
}

impl Shelf {
    /// At the head. An asker can only ever name its own runs.
    pub fn of(node: &Node, asker: EntityId, run: u64) -> Self {
        let keepers = || {
            let is_fit =
                |name: &String| node.head().is_ok_and(|it| !it.delegation.is_leaving(name));
            let second = others(node).into_iter().find(is_fit);
            Place::Processors([node.name.clone()].into_iter().chain(second).collect())
        };
        let place = node.options.checkpoints.store.clone().map_or_else(keepers, Place::Bucket);
        Self { name: format!("{asker}-{run:016x}"), place }
    }

    pub fn encode(&self) -> Vec<u8> {
        frames::encode(self)
    }

    pub fn places(&self) -> Vec<String> {
        match &self.place {
            Place::Processors(names) => names.clone(),
            Place::Bucket(url) => vec![url.clone()],
        }
    }

    /// Returns once it is in every place.
    pub async fn put(&self, node: &Node, name: &str, bytes: Bytes) -> Result<()> {
        let keepers = match &self.place {
            Place::Bucket(url) => return bucket::of(node, url)?.put(&self.name, name, bytes).await,
            Place::Processors(keepers) => keepers,
        };
        let request = ShelfRequest::Put(name.to_owned());
        let put = |keeper| keeper::ask(node, keeper, &self.name, &request, bytes.clone());
        join_all(Vec::from_iter(keepers.iter().map(put)))
            .await
            .into_iter()
            .try_for_each(|it| it.map(drop))
    }

    /// The first copy that is found intact.
    pub async fn get(&self, node: &Node, name: &str) -> Result<Bytes> {
        if let Place::Bucket(url) = &self.place {
            return bucket::of(node, url)?.get(&self.name, name).await;
        }
        let (request, mut failure) = (ShelfRequest::Get(name.to_owned()), None);
        for keeper in [node.name.clone()].into_iter().chain(others(node)) {
            match keeper::ask(node, &keeper, &self.name, &request, Bytes::new()).await {
                Ok(bytes) => return Ok(bytes),
                Err(why) => drop(failure.get_or_insert(why)),
            }
        }
        Err(failure.expect("this node was asked").context("no processor that is up has it"))
    }

    /// Removes what no checkpoint from `round` on needs.
    pub async fn prune(&self, node: &Node, round: Round, oldest: Round) {
        self.tidy(node, ShelfRequest::Prune { round, oldest }).await;
    }

    pub fn clear_soon(self, node: &Arc<Node>) {
        let node = node.clone();
        tokio::spawn(async move {
            sleep(TIME_TO_ARRIVE).await;
            self.tidy(&node, ShelfRequest::Clear).await;
        });
    }

    /// What stays if this fails goes with the next, or for its age.
    async fn tidy(&self, node: &Node, request: ShelfRequest) {
        let outcomes = match &self.place {
            Place::Bucket(url) => {
                vec![async { bucket::of(node, url)?.tidy(&self.name, &request).await }.await]
            }
            Place::Processors(_) => {
                let all = Vec::from_iter([node.name.clone()].into_iter().chain(others(node)));
                let ask = |keeper| keeper::ask(node, keeper, &self.name, &request, Bytes::new());
                let outcomes = join_all(Vec::from_iter(all.iter().map(ask))).await;
                outcomes.into_iter().map(|it| it.map(drop)).collect()
            }
        };
        for why in outcomes.into_iter().filter_map(Result::err) {
            tracing::debug!("could not tidy the checkpoints of {}: {why:#}", self.name);
        }
    }

    fn of_components(&self) -> Self {
        Self { name: COMPONENTS.to_owned(), place: self.place.clone() }
    }
}

/// The entity's other nodes that are in touch, in the order in which they would take over.
fn others(node: &Node) -> Vec<String> {
    node.processors().into_iter().filter(|name| node.mesh.is_linked(name)).collect()
}

/// Sees to it that a checkpoint's component is kept where the checkpoint is.
pub(crate) async fn keep_component(node: &Node, beside: &Shelf, hash: [u8; 32]) -> Result<()> {
    let known = (beside.of_components(), hash);
    if !lock(&node.vault.components).contains(&known) {
        let wasm = node.processor.component(hash).context("the operators' component is missing")?;
        known
            .0
            .put(node, &blake3::Hash::from(hash).to_hex(), freshet_store::seal(&wasm).into())
            .await?;
        lock(&node.vault.components).insert(known);
    }
    Ok(())
}

/// Makes sure that this head has the component that a checkpoint was taken with.
pub(crate) async fn fetch_component(node: &Node, hash: [u8; 32]) -> Result<()> {
    if node.processor.component(hash).is_none() {
        let (shelf, name) =
            (Shelf::of(node, node.id, 0).of_components(), blake3::Hash::from(hash).to_hex());
        let wasm: Vec<u8> =
            freshet_store::unseal(&shelf.get(node, &name).await?, name.as_str().as_ref())?;
        ensure!(blake3::hash(&wasm) == hash, "component {name} is not the one that was kept");
        node.processor.adopt_component(wasm);
    }
    Ok(())
}

/// Lets the node's processor keep checkpoints, and begins to remove the old ones.
pub(crate) fn start(node: &Arc<Node>) {
    let vault = Vault { node: Arc::downgrade(node), runtime: Handle::current() };
    node.processor.keep_checkpoints_in(Arc::new(vault));
    tokio::spawn(sweep(node.clone()));
}

async fn sweep(node: Arc<Node>) {
    loop {
        // Not at once: after a long outage, queries are about to resume from the oldest.
        sleep(SWEEP_PERIOD).await;
        let mut swept = tokio::task::block_in_place(|| keeper::sweep(&node));
        if let Some(url) = node.options.checkpoints.store.as_ref().filter(|_| node.is_head()) {
            swept = swept.and(async { bucket::of(&node, url)?.sweep().await }.await);
        }
        swept.unwrap_or_else(|why| tracing::warn!("could not remove old checkpoints: {why:#}"));
    }
}

struct Vault {
    node: Weak<Node>,
    runtime: Handle,
}

impl Vault {
    fn spawn<T: Send + 'static, F: Future<Output = Result<T>> + Send + 'static>(
        &self,
        shelf: &[u8],
        work: impl FnOnce(Arc<Node>, Shelf) -> F,
    ) -> BoxFuture<'static, Result<T, String>> {
        let node = self.node.upgrade().ok_or_else(|| anyhow!("the node is not running"));
        let task =
            node.and_then(|node| Ok(self.runtime.spawn(work(node, frames::decode(shelf)?.0))));
        async { task?.await? }.map(|outcome| outcome.map_err(|why| format!("{why:#}"))).boxed()
    }
}

impl freshet_entity::Vault for Vault {
    fn put(
        &self,
        shelf: &[u8],
        part: Part,
        bytes: Bytes,
    ) -> BoxFuture<'static, Result<(), String>> {
        self.spawn(
            shelf,
            move |node, shelf| async move { shelf.put(&node, &part.name(), bytes).await },
        )
    }

    fn get(&self, shelf: &[u8], part: Part) -> BoxFuture<'static, Result<Bytes, String>> {
        self.spawn(shelf, move |node, shelf| async move { shelf.get(&node, &part.name()).await })
    }
}
