//! Where checkpoints are kept: it takes its time, and at times fails.

use bytes::Bytes;
use freshet_entity::Vault;
use freshet_store::checkpoint::{Manifest, Part, is_obsolete};
use futures::FutureExt;
use futures::channel::oneshot;
use futures::future::BoxFuture;
use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

type Name = (Vec<u8>, String);

#[derive(Default)]
pub struct Store(Mutex<State>);

#[derive(Default)]
struct State {
    parts: BTreeMap<Name, Bytes>,
    /// Each with what is to be put, if it is no `get`.
    requests: Vec<(Name, Option<Bytes>, Reply)>,
}

type Reply = oneshot::Sender<Result<Bytes, String>>;

impl Store {
    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn request(
        &self,
        shelf: &[u8],
        part: Part,
        bytes: Option<Bytes>,
    ) -> BoxFuture<'static, Result<Bytes, String>> {
        let (reply, answer) = oneshot::channel();
        self.state().requests.push(((shelf.to_vec(), part.name()), bytes, reply));
        answer.map(|answer| answer.unwrap_or_else(|_| Err("the store is gone".into()))).boxed()
    }

    /// Answers some request, if there is any. Says whether more wait.
    pub fn serve(&self, is_down: bool, random: &mut fastrand::Rng) -> bool {
        let State { parts, requests } = &mut *self.state();
        if !requests.is_empty() && random.bool() {
            let (name, bytes, reply) = requests.swap_remove(random.usize(..requests.len()));
            parts.extend(bytes.filter(|_| !is_down).map(|bytes| (name.clone(), bytes)));
            let found = parts.get(&name).cloned().ok_or_else(|| format!("{} is missing", name.1));
            drop(reply.send(if is_down { Err("the store is down".into()) } else { found }));
        }
        !requests.is_empty()
    }

    /// Removes all that this checkpoint does not need.
    pub fn keep_only(&self, shelf: &[u8], manifest: &Manifest) {
        let is_needed = |name: &str| !is_obsolete(name, manifest.round, manifest.oldest_round());
        self.state().parts.retain(|(on, name), _| on == shelf && is_needed(name));
    }
}

impl Vault for Store {
    fn put(
        &self,
        shelf: &[u8],
        part: Part,
        bytes: Bytes,
    ) -> BoxFuture<'static, Result<(), String>> {
        self.request(shelf, part, Some(bytes)).map(|stored| stored.map(drop)).boxed()
    }

    fn get(&self, shelf: &[u8], part: Part) -> BoxFuture<'static, Result<Bytes, String>> {
        self.request(shelf, part, None)
    }
}
