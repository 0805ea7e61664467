//! The operators' components that a processor has, by hash. It asks the head for one that it lacks.

use super::Post;
use super::protocol::Control;
use crate::builtin::{self, Prebuilt};
use crate::lock;
use crate::schedule::Clock;
use freshet_sandbox::{Component, SharedInstances, Trust};
use futures::FutureExt;
use futures::channel::oneshot;
use futures::future::{BoxFuture, Shared};
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, OnceLock};

pub type Hash = [u8; 32];
type Loading = Shared<BoxFuture<'static, Result<Component, String>>>;

/// It must fit in a frame.
const MAX_COMPONENT_BYTES: u64 = 48 << 20;

pub struct Components {
    clock: Clock,
    /// `operators.component`.
    own: Option<(Hash, Arc<Vec<u8>>)>,
    /// Those of checkpoints from before an upgrade.
    adopted: Mutex<BTreeMap<Hash, Vec<u8>>>,
    /// A head uses only a few, and they are forgotten with it.
    loading: Mutex<BTreeMap<Hash, Loading>>,
    asked_for: Mutex<BTreeMap<Hash, oneshot::Sender<Vec<u8>>>>,
    shared: OnceLock<Option<SharedInstances>>,
}

impl Components {
    pub fn new(path: Option<&str>, clock: &Clock) -> Result<Self, String> {
        let read = |path: &str| {
            let failure = |problem| format!("`operators.component`: {path}: {problem}");
            if std::fs::metadata(path).is_ok_and(|file| file.len() > MAX_COMPONENT_BYTES) {
                return Err(failure(format!("it is above {} MiB", MAX_COMPONENT_BYTES >> 20)));
            }
            let wasm = std::fs::read(path).map_err(|error| failure(error.to_string()))?;
            Component::load(path, &wasm, Trust::Foreign).map_err(|error| error.to_string())?;
            Ok((blake3::hash(&wasm).into(), Arc::new(wasm)))
        };
        let (adopted, loading, asked_for, shared) = Default::default();
        Ok(Self {
            clock: clock.clone(),
            own: path.map(read).transpose()?,
            adopted,
            loading,
            asked_for,
            shared,
        })
    }

    /// The hash of the component that is to run a query which needs this built-in one.
    pub fn choose(&self, needed: &Prebuilt) -> Hash {
        self.own.as_ref().map_or_else(|| needed.hash(), |&(hash, _)| hash)
    }

    /// For a processor that lacks it.
    pub fn wasm(&self, hash: Hash) -> Option<Vec<u8>> {
        let own = self.own.as_ref().filter(|own| own.0 == hash).map(|own| own.1.to_vec());
        let own = own.or_else(|| lock(&self.adopted).get(&hash).cloned());
        own.or_else(|| Some(builtin::with_hash(hash)?.wasm.to_vec()))
    }

    pub fn adopt(&self, wasm: Vec<u8>) {
        lock(&self.adopted).insert(blake3::hash(&wasm).into(), wasm);
    }

    pub async fn get(&self, hash: Hash, post: &Post) -> Result<Component, String> {
        let loading = {
            let mut all = lock(&self.loading);
            all.retain(|_, loading| !matches!(loading.peek(), Some(Err(_))));
            all.entry(hash).or_insert_with(|| self.load(hash, post).shared()).clone()
        };
        loading.await
    }

    /// The instances that small queries share, if this is the component that has them.
    pub fn shared(&self, hash: Hash, component: &Component) -> Option<&SharedInstances> {
        let instances = || self.shared.get_or_init(|| SharedInstances::of(component)).as_ref();
        (hash == builtin::OPERATORS.hash()).then(instances)?
    }

    fn load(&self, hash: Hash, post: &Post) -> BoxFuture<'static, Result<Component, String>> {
        let clock = self.clock.clone();
        if let Some(prebuilt) = builtin::with_hash(hash) {
            return aside(clock, || prebuilt.component()).boxed();
        }
        let (arrival, arrived) = oneshot::channel();
        if let Some(wasm) = self.wasm(hash) {
            arrival.send(wasm).ok();
        } else {
            lock(&self.asked_for).insert(hash, arrival);
            if !post.send(&post.head, Control::Fetch(hash)) {
                self.take_in(hash, None);
            }
        }
        let name = format!("component {}", &blake3::Hash::from(hash).to_hex()[..12]);
        let compiled = async move {
            let wasm = arrived.await.map_err(|_| format!("it could not fetch {name}"))?;
            aside(clock, move || Component::load(&name, &wasm, Trust::Foreign)).await
        };
        compiled.boxed()
    }

    /// Takes the head's answer. Bytes with another hash count as none.
    pub fn take_in(&self, hash: Hash, wasm: Option<Vec<u8>>) {
        let arrival = lock(&self.asked_for).remove(&hash);
        if let Some((arrival, wasm)) = arrival.zip(wasm.filter(|wasm| blake3::hash(wasm) == hash)) {
            tracing::info!("fetched component {}", &blake3::Hash::from(hash).to_hex()[..12]);
            arrival.send(wasm).ok();
        }
    }

    pub fn forget(&self) {
        lock(&self.asked_for).clear();
        lock(&self.loading).clear();
    }
}

/// Compiles on a thread of its own, so that the processor's fragments run on meanwhile.
pub(super) async fn aside<T: Send + 'static>(
    clock: Clock,
    compile: impl FnOnce() -> freshet_sandbox::Result<T> + Send + 'static,
) -> Result<T, String> {
    if clock.is_simulated() {
        return compile().map_err(|error| error.to_string());
    }
    let (done, outcome) = oneshot::channel();
    let started = std::thread::Builder::new().spawn(move || drop(done.send(compile())));
    started.map_err(|error| format!("cannot start a thread: {error}"))?;
    outcome.await.map_err(|_| "the compiler crashed")?.map_err(|error| error.to_string())
}
