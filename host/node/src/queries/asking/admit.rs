//! Takes a client's query in.

use super::account::Account;
use super::delivery::Delivery;
use super::journal::Journal;
use super::place::{Search, start_run};
use super::results::ResultLog;
use super::{AskedQuery, Follower, locate};
use crate::api::NewQuery;
use crate::http::Forbidden;
use crate::node::Node;
use crate::queries::options::entity_names;
use crate::sinks::Target;
use crate::streams::{self, NotStored, Unknown};
use crate::tables::{self, Sources};
use crate::{access, peers, random};
use anyhow::{Context, Error, Result, bail, ensure};
use freshet_federation::frames::{self, Located, Report, Start};
use freshet_federation::journal::{Entry, Opening};
use freshet_federation::queries::{Order, Origin, QueryRequest, Standing};
use freshet_federation::{ClientId, EntityId, is_private};
use freshet_model::Plan;
use futures::future::OptionFuture;
use std::sync::Arc;

/// Starts a query for a client of the node `client`, and returns once an entity reads its streams.
/// The follower is there from before the first result.
pub(crate) async fn ask(
    node: &Arc<Node>,
    client: String,
    asker: Option<ClientId>,
    new: NewQuery,
) -> Result<(Arc<AskedQuery>, Follower)> {
    let asked = &node.head()?.asked;
    new.name.iter().try_for_each(|name| node.head()?.sinks.check_name(name))?;
    let is_detached = new.detach || new.into.is_some();
    let reservation = asked.reserve(new.name, asker.map(|id| (id, node.options.limits.queries)))?;
    let _turn = asked.admissions.acquire().await?;
    let plan = Plan::from_json(&new.plan).map_err(Error::msg)?;
    plan.check().map_err(Error::msg)?;
    let on = match &new.on {
        Some(name) => Some(member_named(node, name).await?),
        // An entity that was once chosen for a private table is not given its rows again unasked.
        None if plan.sources.iter().any(|it| is_private(&it.table)) && new.run_on.is_none() => {
            Some(node.id)
        }
        None => None,
    };
    let why = if new.on.is_some() { "--on put it there" } else { "its connector is there" };
    let allowed = narrow(node, allowed(node)?, new.run_on.as_deref()).await?;
    ensure!(
    asker.is_none() || new.into.is_none(),
    Forbidden("INSERT INTO is only for the entity's administrator\n  fix: pipe the results to `freshet publish`".into())
);
    let target =
        OptionFuture::from(new.into.as_deref().map(|name| Target::find(node, name, &plan)))
            .await
            .transpose()?;
    let sources = Sources::open(node, &plan, asker.is_some()).await?;
    let (origins, mut warnings) = find_origins(node, &plan, &sources, new.from).await?;
    if let Some(entity) = on {
        tables::entrust(node, &plan, entity).await?;
    }
    let mut request = QueryRequest {
        name: reservation.name.clone(),
        client,
        sql: new.sql,
        plan: new.plan,
        origins,
        allowed,
        standing: Standing { why: why.to_owned(), by_hand: true },
        replay: None,
        resume: None,
    };
    let (run, whereabouts) = match on {
        Some(entity) => start_run(node, entity, &request, &plan, is_detached).await?,
        None => {
            let mut search = Search::new(node, &request, &plan).await;
            loop {
                let (entity, why) = search.next(node).await?;
                request.standing = Standing { why, by_hand: false };
                match start_run(node, entity, &request, &plan, is_detached).await {
                    Ok(started) => break started,
                    Err(reason) => search.pass_over(entity, &reason),
                }
            }
        }
    };
    // It is below 2^53, so that JSON carries it.
    let id = u64::from_le_bytes(random()) >> 11;
    warnings.extend(sources.start(node).await?);
    target.iter().try_for_each(|target| target.note(node, id))?;
    let opening = Opening { request, is_detached, client: asker, before: 0 };
    let log = ResultLog::new(
        node.options.queries.retention,
        asked.budget.clone(),
        asked.pen(id, &opening),
    );
    let (follower, _) = log.follow(None)?;
    let (query, errands) =
        AskedQuery::new(node, id, opening.clone(), &plan, log, whereabouts.clone())?;
    query.log.record(&Entry::Begin(Box::new(opening)));
    query.place(whereabouts);
    for warning in warnings {
        query.log.push(frames::encode(&Report::Warning(warning)).into(), 0);
    }
    reservation.fill(query.clone()).inspect_err(|_| query.log.release())?;
    let delivery = Delivery {
        node: node.clone(),
        query: query.clone(),
        account: Account::new(node, query.clone(), Journal::new(asked.budget.clone())),
        run: Some(run),
        round: 0,
        streak: None,
    };
    tokio::spawn(delivery.serve(errands));
    target.into_iter().try_for_each(|target| target.start(node, &query))?;
    drop(_turn);
    if let Err(why) = query.log.try_to_write().await {
        query.cancel();
        bail!(NotStored(why));
    }
    Ok((query, follower))
}

/// Settled here and once, so that `now` means the same rows wherever the query lands. Also gives
/// what the owners have to say to the client.
async fn find_origins(
    node: &Arc<Node>,
    plan: &Plan,
    sources: &Sources,
    start: Start,
) -> Result<(Vec<Origin>, Vec<String>)> {
    let (mut starts, mut origins, mut warnings) = (Vec::new(), Vec::new(), Vec::new());
    for index in 0..plan.sources.len() {
        starts.push(sources.locate(node, plan, index, start).await?);
    }
    access::await_plan(node, node.id, plan, &Vec::from_iter(starts.iter().map(|it| it.0))).await?;
    for (source, (stream, start)) in plan.sources.iter().zip(starts) {
        let located = if stream.owner == node.id {
            streams::locate(node, stream, start)
        } else {
            locate(node, stream.owner, &Order::Locate(stream, start)).await
        };
        let Located { offset, warning } =
            located.with_context(|| format!("stream `{}`", source.table.name))?;
        let since = if let Start::Time(time) = start { Some(time) } else { None };
        origins.push(Origin { stream, offset, since });
        warnings.extend(warning);
    }
    Ok((origins, warnings))
}

/// The entities that the node's `queries.run-on` names, if it is set. It may name some that have
/// yet to join, but not only such.
pub(crate) fn allowed(node: &Node) -> Result<Option<Vec<EntityId>>> {
    let Some(names) = &node.options.queries.run_on else { return Ok(None) };
    let directory = node.directory();
    let members = names.iter().filter_map(|name| Some(directory.member_named(name)?.id));
    let members = Some(Vec::from_iter(members)).filter(|members| !members.is_empty());
    let unknown = || unknown_entity(node, &names[0]);
    Ok(Some(members.ok_or_else(unknown).context("option `queries.run-on`")?))
}

/// A script's `queries.run-on` can only take entities away.
async fn narrow(
    node: &Node,
    allowed: Option<Vec<EntityId>>,
    run_on: Option<&str>,
) -> Result<Option<Vec<EntityId>>> {
    let Some(run_on) = run_on else { return Ok(allowed) };
    let mut named = Vec::new();
    for name in entity_names(run_on)? {
        named.push(member_named(node, &name).await.context("`queries.run-on`")?);
    }
    named.retain(|entity| allowed.as_ref().is_none_or(|allowed| allowed.contains(entity)));
    let none = || {
        format!(
            "the node's `queries.run-on` allows none of `{run_on}`\n  \
             fix: name an entity that it allows, or change the node's option"
        )
    };
    Ok(Some(Some(named).filter(|named| !named.is_empty()).with_context(none)?))
}

async fn member_named(node: &Node, name: &str) -> Result<EntityId, Unknown> {
    let found = peers::find(node, |directory| Some(directory.member_named(name)?.id)).await;
    found.ok_or_else(|| unknown_entity(node, name))
}

fn unknown_entity(node: &Node, name: &str) -> Unknown {
    Unknown::among("entity", name, node.directory().members().iter().map(|it| it.name.as_str()))
}
