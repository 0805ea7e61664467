//! Who may have a query moved, and where to: a user, its host, or a drain.

use super::entry;
use super::relocate::relocate;
use crate::node::Node;
use crate::queries::HostedQuery;
use crate::streams::Unknown;
use crate::{peers, processors, tables};
use anyhow::{Context, Error, Result, bail, ensure};
use freshet_federation::EntityId;
use freshet_federation::queries::{Proposal, Standing};
use freshet_model::{Plan, names};
use std::sync::Arc;
use std::time::Duration;
use tokio::time::{Instant, sleep};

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
        (Some(query), _) => {
            tables::entrust(
                node,
                &Plan::from_json(&query.request.plan).map_err(Error::msg)?,
                entity,
            )
            .await?;
            relocate(node, &query, None, Some(entity), standing).await
        }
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
pub(crate) fn hosted_named(node: &Node, name: &str) -> Result<Arc<HostedQuery>> {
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
