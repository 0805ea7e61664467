//! Checkpoints in an object store, under the entity's id. Credentials come from each node's own
//! environment, and never cross a link.

use super::{COMPONENTS, OLD_AGE};
use crate::node::Node;
use crate::peers::within;
use crate::{lock, now};
use anyhow::{Context, Result};
use bytes::Bytes;
use freshet_federation::internal::ShelfRequest;
use freshet_store::checkpoint::is_obsolete;
use futures::TryStreamExt;
use object_store::local::LocalFileSystem;
use object_store::path::Path;
use object_store::{ObjectMeta, ObjectStore, ObjectStoreExt};
use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

/// With the store's own retries.
const TIME_TO_ANSWER: Duration = Duration::from_secs(120);

/// By URL.
#[derive(Default)]
pub(super) struct Buckets(Mutex<HashMap<String, Bucket>>);

#[derive(Clone)]
pub(super) struct Bucket {
    store: Arc<dyn ObjectStore>,
    root: Path,
}

pub(super) fn open(url: &str) -> Result<(Box<dyn ObjectStore>, Path)> {
    let settings = std::env::vars_os().filter_map(|(key, value)| {
        let key = key.to_str().filter(|key| key.starts_with("AWS_"))?;
        Some((key.to_ascii_lowercase(), value.into_string().ok()?))
    });
    let url = url.parse::<url::Url>()?;
    let (store, root) = object_store::parse_url_opts(&url, settings)?;
    // Files are not synced unless that is asked for.
    let synced = || Box::new(LocalFileSystem::new().with_fsync(true));
    Ok((if url.scheme() == "file" { synced() } else { store }, root))
}

pub(super) fn of(node: &Node, url: &str) -> Result<Bucket> {
    let mut known = lock(&node.vault.buckets.0);
    if !known.contains_key(url) {
        let (store, root) = open(url).with_context(|| url.to_owned())?;
        let root = root.join(blake3::Hash::from(node.id.0).to_hex().as_str());
        known.insert(url.to_owned(), Bucket { store: store.into(), root });
    }
    Ok(known[url].clone())
}

impl Bucket {
    fn path(&self, shelf: &str, name: &str) -> Path {
        self.root.clone().join(shelf).join(name)
    }

    pub async fn put(&self, shelf: &str, name: &str, bytes: Bytes) -> Result<()> {
        let put = async { Ok(self.store.put(&self.path(shelf, name), bytes.into()).await?) };
        within(TIME_TO_ANSWER, put).await.map(drop)
    }

    pub async fn get(&self, shelf: &str, name: &str) -> Result<Bytes> {
        let get = async { Ok(self.store.get(&self.path(shelf, name)).await?.bytes().await?) };
        within(TIME_TO_ANSWER, get).await
    }

    async fn list(&self, under: &Path) -> Result<Vec<ObjectMeta>> {
        within(TIME_TO_ANSWER, async { Ok(self.store.list(Some(under)).try_collect().await?) })
            .await
    }

    async fn remove(&self, objects: Vec<ObjectMeta>) -> Result<()> {
        for object in objects {
            within(TIME_TO_ANSWER, async { Ok(self.store.delete(&object.location).await?) })
                .await?;
        }
        Ok(())
    }

    pub async fn tidy(&self, shelf: &str, request: &ShelfRequest) -> Result<()> {
        let mut objects = self.list(&self.root.clone().join(shelf)).await?;
        if let ShelfRequest::Prune { round, oldest } = *request {
            objects.retain(|it| is_obsolete(it.location.filename().unwrap_or(""), round, oldest));
        }
        self.remove(objects).await
    }

    pub async fn sweep(&self) -> Result<()> {
        let mut shelves = HashMap::<String, Vec<ObjectMeta>>::new();
        for object in self.list(&self.root).await? {
            let shelf = object.location.prefix_match(&self.root).and_then(|mut parts| parts.next());
            let shelf = shelf.map(|it| it.as_ref().to_owned()).unwrap_or_default();
            shelves.entry(shelf).or_default().push(object);
        }
        let young_since = now() - OLD_AGE.as_micros() as i64;
        let is_young = |it: &ObjectMeta| it.last_modified.timestamp_micros() > young_since;
        shelves.retain(|name, objects| name != COMPONENTS && !objects.iter().any(is_young));
        self.remove(shelves.into_values().flatten().collect()).await
    }
}
