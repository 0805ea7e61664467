//! Finds a query a host, and starts a run there.

use super::session::request_patiently;
use super::table::Table;
use super::{Refused, Run, Whereabouts};
use crate::allocation::{self, Wish};
use crate::node::Node;
use crate::{access, functions};
use anyhow::{Error, Result, bail};
use freshet_federation::EntityId;
use freshet_federation::queries::{Notice, Order, QueryRequest};
use freshet_model::Plan;
use std::sync::Arc;

/// No entity takes the query now. It says each one's reason.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(crate) struct Unplaced(String);

/// Asks the coordinators for one entity after another.
pub(in crate::queries) struct Search {
    wish: Wish,
    passed_over: Vec<EntityId>,
    reasons: Vec<String>,
}

impl Search {
    pub async fn new(node: &Arc<Node>, query: &QueryRequest, plan: &Plan) -> Self {
        let streams = Vec::from_iter(query.origins.iter().map(|origin| origin.stream));
        let allowed = access::hosts(&node.directory(), plan, &streams, query.allowed.clone());
        let wish = Wish::new(node, plan, &streams, allowed).await;
        Self { wish, passed_over: Vec::new(), reasons: Vec::new() }
    }

    /// An entity that has not been passed over, and why it was chosen.
    pub async fn next(&mut self, node: &Arc<Node>) -> Result<(EntityId, String), Unplaced> {
        let choice = allocation::choose(node, &self.wish, &self.passed_over).await;
        choice.map(|choice| (choice.entity, choice.why)).map_err(|nobody| {
            let others = nobody.0.iter().map(|(name, reason)| format!("entity `{name}`: {reason}"));
            let reasons = Vec::from_iter(self.reasons.iter().cloned().chain(others));
            Unplaced(format!(
                "no entity can take the query:\n  {}\n  \
                 fix: cancel some queries, or have an entity started, undrained, or given more room \
                 or another engine",
                reasons.join("\n  ")
            ))
        })
    }

    /// `reason` names the entity.
    pub fn pass_over(&mut self, entity: EntityId, reason: &Error) {
        self.passed_over.push(entity);
        self.reasons.extend(format!("{reason:#}").lines().next().map(str::to_owned));
    }
}

/// The only place from which a query's text and plan leave this entity.
pub(in crate::queries) async fn start_run(
    node: &Arc<Node>,
    entity: EntityId,
    query: &QueryRequest,
    plan: &Plan,
    is_detached: bool,
) -> Result<(Run, Whereabouts)> {
    if let Some(allowed) = query.allowed.as_ref().filter(|allowed| !allowed.contains(&entity)) {
        bail!(
            "entity `{}` is not in the query's `queries.run-on`\n  fix: choose one of {}",
            node.name_of(entity),
            Vec::from_iter(allowed.iter().map(|&it| node.name_of(it))).join(", ")
        );
    }
    let streams = Vec::from_iter(query.origins.iter().map(|origin| origin.stream));
    access::await_plan(node, entity, plan, &streams).await.map_err(|it| Refused(it.to_string()))?;
    let order = Order::Start(Box::new(query.clone()));
    let _lent = Box::pin(functions::send(node, entity, plan)).await?;
    // Each of its processors may have yet to compile them.
    let grace = node.options.entity.functions.compile_time * plan.functions().len() as u32;
    let answer = request_patiently(node, entity, &order, grace).await?;
    let (Notice::Accepted { engine, checkpoints }, line) = answer else {
        bail!("entity `{}` answered out of turn", node.name_of(entity));
    };
    let table =
        Table::of(plan, is_detached, node.options.queries.retention, &node.head()?.asked.budget);
    let standing = query.standing.clone();
    let whereabouts = Whereabouts { entity, engine, line: line.number, standing, lost: None };
    Ok((Run::new(line, table, checkpoints), whereabouts))
}
