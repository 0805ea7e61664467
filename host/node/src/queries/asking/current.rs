//! The table that a query's results have come to so far.

use super::AskedQuery;
use super::bag::rows_in;
use crate::lock;
use anyhow::{Context, Error, Result, ensure};
use freshet_formats::Held;
use freshet_model::{Batch, Plan};
use std::time::Duration;
use tokio::sync::oneshot;
use tokio::task::block_in_place;

/// Its delivery may be busy with a move or a recovery.
const TIME_TO_LOOK: Duration = Duration::from_secs(10);

pub(crate) struct CurrentTable {
    pub plan: Plan,
    pub rows: Batch,
    /// The number of the last result that it includes.
    pub position: u64,
    /// Of an append-only result, the first rows that are no longer kept.
    pub dropped: u64,
}

pub(crate) async fn current_table(query: &AskedQuery) -> Result<CurrentTable> {
    let plan = Plan::from_json(&query.request.plan).map_err(Error::msg)?;
    let (schema, is_updating) = (&plan.output().schema, plan.output().updating);
    let (frames, mut numbers) = query.log.kept();
    let parts = if is_updating && numbers.start > 0 {
        let name = &query.request.name;
        ensure!(
            query.is_running(),
            "query `{name}` has ended, and its first changes are no longer kept\n  fix: ask it again"
        );
        let (looker, seen) = oneshot::channel();
        lock(&query.lookers).push(looker);
        query.looked_at.notify_one();
        let seen = tokio::time::timeout(TIME_TO_LOOK, seen).await.ok().and_then(Result::ok);
        let (rows, position) = seen
            .with_context(|| format!("query `{name}` is moving or recovering\n  fix: try again"))?;
        numbers = 0..position;
        rows.with_context(|| format!("the table of query `{name}` is not kept\n  fix: detach the query, and raise `results.retention`"))?
    } else {
        block_in_place(|| frames.iter().map(|frame| rows_in(frame, schema)).collect::<Result<_>>())?
    };
    // No client sees a result before it is written.
    query.log.written().await;
    let rows = block_in_place(|| {
        let (mut all, mut held) = (Batch::empty(schema), Held::default());
        parts.iter().for_each(|part| if is_updating { held.apply(part) } else { all.append(part) });
        if is_updating {
            held.into_sorted(schema, &plan.order).map(|(rows, order)| rows.take(&order))
        } else {
            Ok(all)
        }
    })?;
    Ok(CurrentTable { rows, position: numbers.end, dropped: numbers.start, plan })
}
