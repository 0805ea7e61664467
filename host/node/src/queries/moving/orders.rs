//! Who may have a query moved, and where to: a user, its host, or a drain.

use super::cutover::{Errand, Fault, Switched};
use super::past::Horizons;
use crate::api::MoveOverview;
use crate::node::Node;
use crate::queries::asking::{Search, request};
use crate::queries::{AskedQuery, HostedQuery};
use crate::streams::Unknown;
use crate::{lock, now, peers, processors};
use anyhow::{Context, Error, Result, anyhow, bail, ensure};
use freshet_federation::EntityId;
use freshet_federation::queries::{Order, Proposal, Standing};
use freshet_model::{Plan, names};
use futures::future::OptionFuture;
use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::time::Duration;
use tokio::sync::{Semaphore, oneshot};
use tokio::time::{Instant, sleep, timeout};

/// The weight of an asker's queries that move at once. Each runs twice meanwhile.
const MOVED_AT_ONCE: usize = 256;
const MOVES_KEPT: usize = 256;

pub(crate) struct Moves {
    turns: Semaphore,
    /// The same for those whose run was lost. A move may be waiting for one of them.
    pub(in crate::queries) recoveries: Arc<Semaphore>,
    latest: Mutex<VecDeque<MoveOverview>>,
    pub(super) horizons: Horizons,
}

impl Default for Moves {
    fn default() -> Self {
        let (latest, horizons) = Default::default();
        let [turns, recoveries] = [MOVED_AT_ONCE; 2].map(Semaphore::new);
        Self { turns, recoveries: recoveries.into(), latest, horizons }
    }
}

impl Moves {
    /// Between entities: of this entity's queries, and those that it proposed. Oldest first.
    pub fn latest(&self) -> Vec<MoveOverview> {
        lock(&self.latest).iter().cloned().collect()
    }

    pub(in crate::queries) fn record(&self, entry: MoveOverview) {
        let mut latest = lock(&self.latest);
        latest.push_back(entry);
        if latest.len() > MOVES_KEPT {
            latest.pop_front();
        }
    }
}

pub(in crate::queries) fn entry(
    node: &Node,
    query: &str,
    [from, to]: [EntityId; 2],
    why: &str,
    began: Instant,
) -> MoveOverview {
    MoveOverview {
        query: query.to_owned(),
        from: node.name_of(from),
        to: node.name_of(to),
        why: why.to_owned(),
        seconds: began.elapsed().as_secs_f64(),
        at: now(),
        ..MoveOverview::default()
    }
}

/// `freshet move`, at the asker or the host, to an entity or to one of this entity's processors.
pub(crate) async fn move_query(node: &Arc<Node>, name: &str, to: &str) -> Result<()> {
    let (asked, own) = (node.head()?.asked.get(name), node.processors());
    let asked = asked.filter(|query| query.is_running());
    let hosted = if asked.is_none() { Some(hosted_named(node, name)?) } else { None };
    let processor = names::find(to, own.iter().map(String::as_str)).ok().map(|at| &own[at]);
    let entity = match processor {
        Some(_) => node.id,
        None => entity_named(node, to, &own).await?,
    };
    let standing = Standing { why: "`move` put it there".to_owned(), by_hand: true };
    let was_here = asked.as_ref().is_none_or(|query| query.whereabouts().entity == node.id);
    let cannot = || format!("query `{name}` cannot move to `{to}`");
    let runs_on = match (asked, hosted) {
        (Some(query), _) => relocate(node, &query, None, Some(entity), standing).await,
        (_, Some(query)) if entity != node.id => {
            propose(node, &query, Some(entity), standing).await
        }
        _ => Ok(Some(entity)),
    };
    ensure!(
        runs_on.with_context(cannot)?.is_some(),
        "query `{name}` has ended\n  fix: see `freshet status`"
    );
    // The head has the entity's name, and to a query that is elsewhere that means the entity.
    match processor.filter(|&processor| was_here || *processor != node.name) {
        Some(processor) => {
            processors::move_query(node, &*hosted_named(node, name)?, processor).await
        }
        None => Ok(()),
    }
}

async fn entity_named(node: &Node, name: &str, processors: &[String]) -> Result<EntityId, Unknown> {
    let found = peers::find(node, |directory| Some(directory.member_named(name)?.id)).await;
    found.ok_or_else(|| {
        let directory = node.directory();
        let known = processors.iter().chain(directory.members().iter().map(|it| &it.name));
        Unknown::among("processor or entity", name, known.map(String::as_str))
    })
}

/// A query that this entity runs. Its own come first, and any answers to `asker.name`.
fn hosted_named(node: &Node, name: &str) -> Result<Arc<HostedQuery>> {
    let (head, mut found) = (node.head()?, node.head()?.hosted.running());
    let qualified =
        |query: &HostedQuery| format!("{}.{}", node.name_of(query.asked_by), query.name);
    found.retain(|it| (it.name == name || qualified(it) == name) && it.standing().is_some());
    if found.iter().any(|query| query.asked_by == node.id) {
        found.retain(|query| query.asked_by == node.id);
    }
    match &found[..] {
        [query] => Ok(query.clone()),
        [] if head.asked.get(name).is_some() => {
            bail!("query `{name}` has ended\n  fix: see `freshet status`")
        }
        [] => {
            let (hosted, asked) = (head.hosted.running(), head.asked.all());
            let known =
                hosted.iter().map(|it| &it.name).chain(asked.iter().map(|it| &it.request.name));
            Err(Unknown::among("query", name, known.map(String::as_str)).into())
        }
        several => bail!(
            "several entities have asked for a query named `{name}`\n  fix: use one of {}",
            Vec::from_iter(several.iter().map(|query| qualified(query))).join(", ")
        ),
    }
}

/// At the host: has the asker move a query, and returns when it has, or the query has ended.
pub(crate) async fn propose_move(
    node: &Node,
    query: &HostedQuery,
    to: EntityId,
    why: String,
) -> Result<()> {
    propose(node, query, Some(to), Standing { why, by_hand: false }).await.map(drop)
}

/// With no entity given, the asker has one chosen.
pub(super) async fn propose(
    node: &Node,
    query: &HostedQuery,
    to: Option<EntityId>,
    standing: Standing,
) -> Result<Option<EntityId>> {
    let (began, why) = (Instant::now(), standing.why.clone());
    let moved_to =
        query.session.propose(Proposal { query: query.name.clone(), to, standing }).await?;
    if let Some(to) = moved_to.filter(|&to| to != node.id && query.asked_by != node.id) {
        node.head()?.moves.record(entry(node, &query.name, [node.id, to], &why, began));
    }
    Ok(moved_to)
}

/// The asker's side of [`propose`].
pub(in crate::queries) async fn consider(
    node: &Arc<Node>,
    host: EntityId,
    Proposal { query, to, standing }: Proposal,
) -> Result<Option<EntityId>> {
    let head = node.head()?;
    // A host has a query a moment before its asker has heard so.
    while head.asked.is_being_admitted(&query) {
        sleep(Duration::from_millis(10)).await;
    }
    match head.asked.get(&query).filter(|_| !head.hosted.is_leaving()) {
        Some(query) => relocate(node, &query, Some(host), to, standing.made_plain()).await,
        None => Ok(None),
    }
}

/// Gives the entity that runs the query afterwards, or `None` if it has ended. `proposer` has a
/// say only while it is the host.
async fn relocate(
    node: &Arc<Node>,
    query: &AskedQuery,
    proposer: Option<EntityId>,
    to: Option<EntityId>,
    standing: Standing,
) -> Result<Option<EntityId>> {
    let _alone = query.moving.lock().await;
    let present = query.whereabouts();
    if !query.is_running() {
        return Ok(None);
    } else if proposer.is_some_and(|proposer| proposer != present.entity) {
        return Ok(Some(present.entity));
    } else if to == Some(present.entity) {
        if standing.by_hand {
            settle(node, query, standing).await;
        }
        return Ok(to);
    }
    let is_repartitioning = to.is_some() && !standing.by_hand;
    ensure!(
        !(is_repartitioning && present.standing.by_hand),
        "it is pinned: {}",
        present.standing.why
    );
    if let Some(obstacle) = query.past.obstacle() {
        bail!("it is pinned: {obstacle}\n  fix: cancel it, and ask again where it is to run");
    }
    let _turn = node.head()?.moves.turns.acquire_many(query.past.weight()).await?;
    let outcome = match to {
        Some(to) => match attempt(node, query, to, standing).await {
            Ok(()) => Ok(to),
            Err(Fault::Target(error) | Fault::Query(error)) => Err(error),
        },
        None => attempt_anywhere(node, query, &standing.why).await,
    };
    match outcome {
        Err(_) if !query.is_running() => Ok(None),
        outcome => outcome.map(Some),
    }
}

async fn attempt_anywhere(node: &Arc<Node>, query: &AskedQuery, cause: &str) -> Result<EntityId> {
    let plan = Plan::from_json(&query.request.plan).map_err(Error::msg)?;
    let (mut search, from) =
        (Search::new(node, &query.request, &plan).await, query.whereabouts().entity);
    search.pass_over(from, &anyhow!("entity `{}`: the query is to leave it", node.name_of(from)));
    loop {
        let (to, why) = search.next(node).await?;
        let standing = Standing { why: format!("{cause}; {why}"), by_hand: false };
        match attempt(node, query, to, standing).await {
            Ok(()) => return Ok(to),
            Err(Fault::Target(reason)) => search.pass_over(to, &reason),
            Err(Fault::Query(error)) => return Err(error),
        }
    }
}

async fn attempt(
    node: &Arc<Node>,
    query: &AskedQuery,
    to: EntityId,
    standing: Standing,
) -> Result<(), Fault> {
    let (began, from, (outcome, switched)) =
        (Instant::now(), query.whereabouts().entity, oneshot::channel());
    drop(query.errands.send(Box::new(Errand { to, standing: standing.clone(), outcome })).await);
    let switched = switched.await.unwrap_or_else(|_| Err(anyhow!("it has ended").into()));
    let (moves, name) = (&node.head()?.moves, &query.request.name);
    let entry = entry(node, name, [from, to], &standing.why, began);
    match switched {
        Ok(Switched { old, pause }) => {
            moves.record(MoveOverview { pause_ms: pause.as_secs_f64() * 1e3, ..entry });
            let stop =
                OptionFuture::from(old.map(|old| timeout(node.options.patience, old.stop())));
            tokio::join!(stop, settle(node, query, standing));
            Ok(())
        }
        Err(fault) => {
            let (Fault::Target(error) | Fault::Query(error)) = &fault;
            moves.record(MoveOverview { error: Some(format!("{error:#}")), ..entry });
            Err(fault)
        }
    }
}

/// Tells the host how the query stands. If the host is lost, the next one is told.
async fn settle(node: &Arc<Node>, query: &AskedQuery, standing: Standing) {
    lock(&query.whereabouts).standing = standing;
    query.record_place();
    let present = query.whereabouts();
    let order = Order::Settle { run: present.line, standing: present.standing };
    drop(request(node, present.entity, &order).await);
}
