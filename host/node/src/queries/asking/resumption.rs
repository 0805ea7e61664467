//! Takes up the queries that this entity was asked for before its head last stopped or died.

use super::account::Account;
use super::archive::{Archive, Fold, Saved};
use super::journal::Journal;
use super::results::ResultLog;
use super::table::Table;
use super::{AskedQuery, Delivery, Tie, Whereabouts};
use crate::node::Node;
use crate::peers::{self, grant};
use anyhow::{Context, Error, Result};
use freshet_federation::frames::Request;
use freshet_federation::internal::Internal;
use freshet_federation::journal::Place;
use freshet_model::Plan;
use freshet_net::Link;
use std::sync::Arc;
use tokio::task::block_in_place;

pub(in crate::queries) fn resume(node: &Arc<Node>) -> Result<()> {
    for query in node.head()?.asked.take_saved() {
        let name = query.opening.request.name.clone();
        take_up(node, query).with_context(|| {
            let folder = node.home.queries().path().display().to_string();
            format!("cannot resume query `{name}`; to give up all queries, remove {folder}")
        })?;
    }
    Ok(())
}

/// It goes on by the recovery of any run that is lost.
fn take_up(node: &Arc<Node>, saved: Saved) -> Result<Arc<AskedQuery>> {
    let (asked, retention) = (&node.head()?.asked, node.options.queries.retention);
    let plan = Plan::from_json(&saved.opening.request.plan).map_err(Error::msg)?;
    let log = ResultLog::new(retention, asked.budget.clone(), asked.pen(saved.id, &saved.opening));
    log.restore(&saved);
    let mut opening = saved.opening.clone();
    saved.base.iter().for_each(|base| opening.request.origins.clone_from(&base.origins));
    let Place { host, engine, standing } = saved.place.clone().unwrap_or_else(|| Place {
        host: node.id,
        engine: String::new(),
        standing: opening.request.standing.clone(),
    });
    let lost = Some(format!("its asker, `{}`, was restarted", node.name_of(node.id)));
    let whereabouts = Whereabouts { entity: host, engine, line: 0, standing, lost };
    let (query, errands) = AskedQuery::new(node, saved.id, opening, &plan, log, whereabouts)?;
    let mut account = Account::new(node, query.clone(), Journal::new(asked.budget.clone()));
    account.restore(&saved);
    account.table =
        Table::of(&plan, query.is_detached, retention, &asked.budget).map(|mut table| {
            saved.table.into_iter().for_each(|copy| table.restore(copy));
            Box::new(table)
        });
    asked.restore(query.clone());
    // For a client that was cut off.
    drop(Tie::new(node, &query, query.log.follow(None)?.0, true));
    let (node, streak) = (node.clone(), Some(Box::default()));
    let delivery = Delivery { node, query: query.clone(), account, run: None, round: 0, streak };
    tokio::spawn(delivery.serve(errands));
    Ok(query)
}

/// At a processor that has been head: gives the first node the queries that it was asked for then.
pub(crate) async fn hand_back(node: &Node) -> Result<()> {
    let folder = node.home.queries();
    if folder.list()?.is_empty() {
        return Ok(());
    }
    let saved = block_in_place(|| Archive::read(&folder, &node.options.queries))?;
    let mut link = peers::open(node, node.id).await?;
    peers::send(&link, &Request::Internal(Internal::Adopt)).await?;
    for query in &saved {
        let mut entries = Vec::new();
        query.write(|parts| entries.push(parts.concat()));
        for entry in entries {
            peers::send_bytes(&link, &entry).await?;
        }
    }
    peers::send_bytes(&link, &[]).await?;
    peers::receive_answer::<()>(&mut link).await?;
    tracing::info!("handed {} queries to `{}`", saved.len(), node.head_name);
    Ok(folder.remove_all()?)
}

/// The first node's side of [`hand_back`].
pub(crate) async fn adopt(node: &Arc<Node>, from: &str, mut link: Link) -> Result<()> {
    let (asked, mut fold) = (&node.head()?.asked, Fold::default());
    loop {
        match peers::receive_bytes(&mut link).await? {
            end if end.is_empty() => break,
            entry => fold.take(&entry).map_err(Error::msg)?,
        }
    }
    let mut adopted = Vec::new();
    for mut saved in block_in_place(|| fold.finish(&node.options.queries))? {
        if asked.with_id(saved.id).is_some() {
            continue;
        }
        let name = &mut saved.opening.request.name;
        if asked.get(name).is_some() {
            let other = format!("{name:.40}-{:04x}", saved.id as u16);
            tracing::warn!("query `{name}`, which `{from}` was asked for, is now `{other}`");
            *name = other;
        }
        let pen = asked.pen(saved.id, &saved.opening);
        saved.entries().for_each(|(entry, frame)| _ = pen.write(&entry, frame));
        adopted.push(take_up(node, saved)?);
    }
    for query in adopted {
        query.log.written().await;
    }
    Ok(grant(&link, ()).await?)
}
