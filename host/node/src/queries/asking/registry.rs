//! The queries that this entity was asked for, by name.

use super::Errands;
use super::archive::{Archive, Kind, Saved};
use super::budget::Budget;
use super::results::{Pen, ResultLog};
use super::session::Sessions;
use crate::lock;
use crate::node::Node;
use crate::queries::Options;
use crate::queries::moving::{Errand, Past};
use crate::streams::Unknown;
use anyhow::{Result, ensure};
use bytes::Bytes;
use freshet_federation::frames::Report;
use freshet_federation::journal::{Entry, Opening, Place};
use freshet_federation::queries::{Cut, Origin, QueryRequest, Standing};
use freshet_federation::{ClientId, EntityId, check_name};
use freshet_model::Plan;
use freshet_store::Folder;
use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::{Arc, Mutex, Weak};
use tokio::sync::{Notify, Semaphore, mpsc, watch};

/// How many queries that ended with their client are remembered. They have no results to keep.
const ENDED_KEPT: usize = 64;
/// How many queries are being given a host at once.
const ADMITTED_AT_ONCE: usize = 128;
/// And how many may be, or wait for their turn.
const MAX_WAITING: usize = 4096;

/// The node has as many queries as it takes. The same request may succeed later.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(crate) struct Busy(pub String);

#[derive(Clone)]
pub(crate) struct Whereabouts {
    pub entity: EntityId,
    pub engine: String,
    /// Of its run, in the session with that entity.
    pub line: u64,
    pub standing: Standing,
    /// Why that run is gone, until another has taken over.
    pub lost: Option<String>,
}

type Looker = tokio::sync::oneshot::Sender<(Option<Vec<freshet_model::Batch>>, u64)>;

pub(crate) struct AskedQuery {
    /// Unlike its name, no other query ever has it.
    pub id: u64,
    /// The client that asked for it, unless an administrator of the entity did.
    pub client: Option<ClientId>,
    /// As its first host got it.
    pub request: QueryRequest,
    pub log: ResultLog,
    pub past: Past,
    /// The name and version of each user's function that it calls.
    pub functions: Vec<(String, u32)>,
    /// Where it began, as far as that is known by now.
    pub(in crate::queries) origins: Mutex<Vec<Origin>>,
    pub(in crate::queries) whereabouts: Mutex<Whereabouts>,
    /// For the task that delivers its results.
    pub(in crate::queries) errands: mpsc::Sender<Box<Errand>>,
    /// Held for the whole of a move.
    pub(in crate::queries) moving: tokio::sync::Mutex<()>,
    /// Ends that task.
    pub(super) interrupted: Notify,
    /// Those who wait for that task to show them the query's table, and its last result's number.
    pub(super) lookers: Mutex<Vec<Looker>>,
    pub(super) looked_at: Notify,
    /// How many times a client has come for its results.
    pub(super) ties: watch::Sender<u64>,
    pub is_detached: bool,
    pub(super) registry: Weak<AskedQueries>,
}

impl AskedQuery {
    pub(super) fn new(
        node: &Node,
        id: u64,
        Opening { request, is_detached, client, .. }: Opening,
        plan: &Plan,
        log: ResultLog,
        whereabouts: Whereabouts,
    ) -> Result<(Arc<Self>, Errands)> {
        let (errands, to_run) = mpsc::channel(1);
        let query = Self {
            id,
            client,
            past: Past::new(node, plan, &request.origins)?,
            functions: plan.functions().iter().map(|it| (it.name.clone(), it.version)).collect(),
            origins: request.origins.clone().into(),
            request,
            log,
            whereabouts: whereabouts.into(),
            errands,
            moving: Default::default(),
            interrupted: Default::default(),
            lookers: Default::default(),
            looked_at: Default::default(),
            ties: Default::default(),
            is_detached,
            registry: Arc::downgrade(&node.head()?.asked),
        };
        Ok((Arc::new(query), to_run))
    }

    pub fn whereabouts(&self) -> Whereabouts {
        lock(&self.whereabouts).clone()
    }

    /// Changes its whereabouts.
    pub(in crate::queries) fn place(&self, whereabouts: Whereabouts) {
        *lock(&self.whereabouts) = whereabouts;
        self.record_place();
    }

    pub(in crate::queries) fn record_place(&self) {
        let Whereabouts { entity: host, engine, standing, .. } = self.whereabouts();
        self.log.record(&Entry::Place(Place { host, engine, standing }));
    }
    pub fn is_running(&self) -> bool {
        !self.log.has_ended()
    }

    /// Does nothing to a query that has ended.
    pub fn cancel(&self) {
        self.end(Report::Cancelled);
        self.interrupted.notify_one();
    }

    /// The same, for a reason that lies outside it.
    pub fn fail(&self, why: String) {
        self.end(Report::Failed(why));
        self.interrupted.notify_one();
    }

    /// Each source's stream, and the offset up to which its results are complete.
    pub fn reached(&self) -> Vec<(freshet_federation::StreamId, u64)> {
        let offsets = self.log.summary().progress.map(|it| it.offsets).unwrap_or_default();
        let origins = self.request.origins.iter().enumerate();
        origins.map(|(at, it)| (it.stream, offsets.get(at).copied().unwrap_or(it.offset))).collect()
    }
    /// Where it began in each of its streams.
    pub fn origins(&self) -> Vec<Origin> {
        lock(&self.origins).clone()
    }

    /// Adds a frame that holds so many results to its log.
    pub(super) fn push(&self, frame: Bytes, rows: u64) {
        self.log.push(frame, rows);
        self.registry.upgrade().inspect(|registry| registry.relieve());
    }

    /// A query `--from TIME` that has found its first row begins at that row from then on.
    pub(in crate::queries) fn end_searches(&self, cut: &Cut) {
        for (origin, point) in lock(&self.origins).iter_mut().zip(cut) {
            if let (Some(_), Some(offset)) = (origin.since, point.first_row) {
                *origin = Origin { offset, since: None, ..*origin };
            }
        }
    }

    pub(in crate::queries) fn end(&self, ending: Report) {
        if let Some(registry) = self.registry.upgrade() {
            registry.retire(self, ending);
        }
    }
}

pub(crate) struct AskedQueries {
    list: Mutex<List>,
    max: usize,
    pub(super) admissions: Semaphore,
    pub(super) budget: Arc<Budget>,
    pub(super) sessions: Sessions,
    /// Of the attached queries, and of the detached.
    archives: [Arc<Archive>; 2],
    /// What those held, until the node has started.
    saved: Mutex<Vec<Saved>>,
}

#[derive(Default)]
struct List {
    /// Each with its place in the order of arrival.
    by_name: HashMap<String, (u64, Arc<AskedQuery>)>,
    /// The names of those that have yet to find a host.
    reserved: HashSet<String>,
    running: usize,
    /// Of each client, those that run or have yet to find a host.
    by_client: HashMap<ClientId, usize>,
    /// The names and places of those that ended with their client, and of the detached.
    ended: [VecDeque<(String, u64)>; 2],
    arrived: u64,
    unnamed: u64,
    /// Whether the node is stopping.
    is_closed: bool,
}

impl AskedQueries {
    pub fn open(folder: &Folder, options: &Options) -> Result<Arc<Self>> {
        let (detached, mut saved) = Archive::open(folder, Kind::Detached, options)?;
        let (attached, more) =
            Archive::open(folder, Kind::Attached, options).inspect_err(|_| detached.close())?;
        saved.extend(more);
        Ok(Arc::new(Self {
            list: Mutex::default(),
            max: options.max,
            admissions: Semaphore::new(ADMITTED_AT_ONCE),
            budget: Arc::new(Budget::new(options.memory)),
            sessions: Sessions::default(),
            archives: [attached, detached],
            saved: saved.into(),
        }))
    }

    pub(super) fn take_saved(&self) -> Vec<Saved> {
        std::mem::take(&mut *lock(&self.saved))
    }

    pub(super) fn pen(&self, query: u64, opening: &Opening) -> Pen {
        Pen { archive: self.archives[usize::from(opening.is_detached)].clone(), query }
    }

    /// From here on nothing that happens to a query is written down, or told to a client.
    pub fn seal(&self) {
        self.archives.iter().for_each(|archive| archive.close());
    }

    pub fn running(&self) -> usize {
        lock(&self.list).running
    }

    pub fn with_id(&self, id: u64) -> Option<Arc<AskedQuery>> {
        lock(&self.list).by_name.values().map(|it| &it.1).find(|query| query.id == id).cloned()
    }

    /// Oldest first.
    pub fn all(&self) -> Vec<Arc<AskedQuery>> {
        let mut all = Vec::from_iter(lock(&self.list).by_name.values().cloned());
        all.sort_unstable_by_key(|(place, _)| *place);
        all.into_iter().map(|(_, query)| query).collect()
    }

    pub fn get(&self, name: &str) -> Option<Arc<AskedQuery>> {
        lock(&self.list).by_name.get(name).map(|(_, query)| query.clone())
    }

    pub fn named(&self, name: &str) -> Result<Arc<AskedQuery>, Unknown> {
        self.get(name).ok_or_else(|| {
            Unknown::among("query", name, self.all().iter().map(|it| it.request.name.as_str()))
        })
    }

    pub(in crate::queries) fn is_being_admitted(&self, name: &str) -> bool {
        lock(&self.list).reserved.contains(name)
    }

    /// Takes a name, or makes one up, and room for one more query. A client comes with its quota.
    pub(super) fn reserve(
        &self,
        name: Option<String>,
        client: Option<(ClientId, usize)>,
    ) -> Result<Reservation<'_>> {
        let (mut list, max) = (lock(&self.list), self.max);
        let name = name.unwrap_or_else(|| list.fresh_name());
        check_name(&name)?;
        let is_running = list.by_name.get(&name).is_some_and(|(_, query)| query.is_running());
        ensure!(
            !is_running && !list.reserved.contains(&name),
            "a query named `{name}` is running already\n  \
             fix: choose another --name, or stop it with `freshet cancel {name}`"
        );
        ensure!(
            list.running + list.reserved.len() < max,
            Busy(format!(
                "this node follows {max} queries, and takes no more\n  \
                 fix: cancel one, or raise `queries.max`"
            ))
        );
        ensure!(
            list.reserved.len() < MAX_WAITING,
            Busy(format!(
                "{MAX_WAITING} queries are waiting to start at this node\n  \
                 fix: ask again shortly, and fewer at once"
            ))
        );
        if let Some((client, quota)) = client {
            let has_results = |it: &AskedQuery| it.client != Some(client) && it.is_detached;
            ensure!(
                !list.by_name.get(&name).is_some_and(|(_, query)| has_results(query)),
                "the results of another's query are kept as `{name}`\n  fix: choose another --name"
            );
            let count = list.by_client.entry(client).or_default();
            ensure!(
                *count < quota,
                Busy(format!(
                    "this client has {quota} queries, which is its quota\n  \
                     fix: cancel one, or have `client.queries` raised"
                ))
            );
            *count += 1;
        }
        list.reserved.insert(name.clone());
        Ok(Reservation { registry: self, name, client: client.map(|it| it.0) })
    }

    /// Adds a query from before a restart, whether there is room or not.
    pub(super) fn restore(&self, query: Arc<AskedQuery>) {
        let mut list = lock(&self.list);
        list.add(query.clone());
        if !query.is_running() {
            list.retire(&query, self.max);
        }
    }

    /// Lets no more in, and stops those that run, each having written down where it stands.
    pub(in crate::queries) async fn suspend(&self) {
        lock(&self.list).is_closed = true;
        let all = self.all();
        all.iter().for_each(|query| query.interrupted.notify_one());
        for query in all {
            query.errands.closed().await;
        }
        tokio::task::block_in_place(|| self.seal());
    }

    fn retire(&self, query: &AskedQuery, ending: Report) {
        let mut list = lock(&self.list);
        if query.log.end(ending) {
            list.retire(query, self.max);
        }
    }

    /// Drops old results, if all logs together hold too many.
    fn relieve(&self) {
        self.budget.relieve(|| self.all(), |it| it.log.bytes(), |it, size| it.log.shrink_to(size));
    }
}

impl List {
    /// It replaces a query of the same name that has ended.
    fn add(&mut self, query: Arc<AskedQuery>) {
        (self.arrived, self.running) = (self.arrived + 1, self.running + 1);
        self.reserved.remove(&query.request.name);
        query.client.inspect(|&client| *self.by_client.entry(client).or_default() += 1);
        let replaced = self.by_name.insert(query.request.name.clone(), (self.arrived, query));
        replaced.inspect(|(_, query)| query.log.record(&Entry::Forgotten));
    }

    fn retire(&mut self, query: &AskedQuery, max: usize) {
        let Self { by_name, ended, running, .. } = self;
        let kept = if query.is_detached { max.max(ENDED_KEPT) } else { ENDED_KEPT };
        let (ended, name) = (&mut ended[usize::from(query.is_detached)], &query.request.name);
        *running -= 1;
        ended.extend(by_name.get(name).map(|(place, _)| (name.clone(), *place)));
        // Its name may have gone to a later query.
        if let Some((oldest, place)) = (ended.len() > kept).then(|| ended.pop_front()).flatten()
            && by_name.get(&oldest).is_some_and(|it| it.0 == place)
        {
            by_name.remove(&oldest).inspect(|(_, query)| query.log.record(&Entry::Forgotten));
        }
        self.uncount(query.client);
    }

    fn uncount(&mut self, client: Option<ClientId>) {
        client
            .and_then(|client| self.by_client.get_mut(&client))
            .into_iter()
            .for_each(|it| *it -= 1);
    }

    fn fresh_name(&mut self) -> String {
        loop {
            self.unnamed += 1;
            let name = format!("q{}", self.unnamed);
            if !self.by_name.contains_key(&name) && !self.reserved.contains(&name) {
                return name;
            }
        }
    }
}

pub(super) struct Reservation<'a> {
    registry: &'a AskedQueries,
    pub name: String,
    client: Option<ClientId>,
}

impl Reservation<'_> {
    pub fn fill(self, query: Arc<AskedQuery>) -> Result<()> {
        let mut list = lock(&self.registry.list);
        ensure!(!list.is_closed, "this node is stopping\n  fix: ask again once it has restarted");
        list.add(query);
        Ok(())
    }
}

impl Drop for Reservation<'_> {
    fn drop(&mut self) {
        let mut list = lock(&self.registry.list);
        list.reserved.remove(&self.name);
        list.uncount(self.client);
    }
}
