//! What `explain` and `status` ask.

use super::api::{AllocationStatus, FederationLoad, Prospect};
use super::{Choice, Wish, choose, standing};
use crate::api::Draft;
use crate::http::Failure;
use crate::node::Node;
use crate::{access, lock, peers, queries};
use axum::routing::post;
use axum::{Extension, Json, Router};
use freshet_allocation::protocol::Totals;
use freshet_federation::StreamId;
use freshet_model::Plan;
use std::sync::Arc;

pub(crate) fn routes() -> Router {
    Router::new().route("/v1/allocations", post(prospect))
}

async fn prospect(
    Extension(node): Extension<Arc<Node>>,
    Json(draft): Json<Draft>,
) -> Result<Json<Prospect>, Failure> {
    let plan = Plan::from_json(&draft.plan).map_err(anyhow::Error::msg)?;
    plan.check().map_err(anyhow::Error::msg)?;
    let mut streams = Vec::new();
    for source in &plan.sources {
        let known = match freshet_federation::is_private(&source.table) {
            true => crate::tables::stream_of(&node, &source.table.name),
            false => peers::find(&node, |it| Some(it.stream_named(&source.table.name)?.id)).await,
        };
        // A stream that the script would create would be this entity's.
        streams.push(known.unwrap_or(StreamId { owner: node.id, nonce: [0; 16] }));
    }
    access::await_plan(&node, node.id, &plan, &streams).await?;
    let allowed = access::hosts(&node.directory(), &plan, &streams, queries::allowed(&node)?);
    let is_private = plan.sources.iter().any(|it| freshet_federation::is_private(&it.table));
    let allowed = allowed.or(is_private.then(|| vec![node.id]));
    let wish = Wish::new(&node, &plan, &streams, allowed).await.trial();
    let mut choice = choose(&node, &wish, &[]).await;
    // An entity may choose itself with no search, and so with no look at what its engine declared.
    if choice.as_ref().is_ok_and(|it| it.entity == node.id)
        && let Some(reason) = node.head()?.entity.refusal(&plan)
    {
        let engine = node.head()?.entity.engine_name();
        let own = (node.name_of(node.id), format!("the {engine} engine refuses it: {reason}"));
        choice = choose(&node, &wish, &[node.id]).await.map_err(|mut nobody| {
            nobody.0.insert(0, own);
            nobody
        });
    }
    let (entity, why) = match choice {
        Ok(Choice { entity, why }) => (Some(node.name_of(entity)), why),
        Err(nobody) => (None, nobody.to_string()),
    };
    Ok(Json(Prospect { entity, why, load: wish.load() }))
}

pub(crate) fn status(node: &Node) -> AllocationStatus {
    let Ok(head) = node.head() else { return AllocationStatus::default() };
    let (state, options) = (&head.allocation, &node.options.allocation.core);
    let standing = standing(node, head);
    let whole = lock(&state.core).as_ref().and_then(|it| it.whole());
    let measured = lock(&state.book.pages).measured;
    let rounds = lock(&state.stocks).given;
    AllocationStatus {
        capacity: standing.capacity,
        load: standing.load,
        measured,
        queries: standing.queries,
        closed: standing.closed.map(|it| it.reason),
        policy: options.policy_name().to_owned(),
        repartition: options.repartition_name().to_owned(),
        rounds,
        federation: whole.map(|Totals { entities, capacity, load }| FederationLoad {
            entities,
            capacity,
            load,
        }),
    }
}
