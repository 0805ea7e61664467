//! Answers "why is my query silent?": gathers the facts from its host and its streams' owners.

mod cause;

use crate::api::{Diagnosis, InputStatus};
use crate::node::Node;
use crate::peers::within;
use crate::queries::{self, AskedQuery, HostedQuery};
use crate::{now, processors, status, streams, tables};
use anyhow::{Error, Result};
use cause::Facts;
use freshet_federation::queries::Given;
use freshet_federation::{StreamId, is_private};
use freshet_model::calendar::show_timestamp;
use freshet_model::{NO_WATERMARK, Plan};
use futures::future::join_all;
use std::sync::Arc;
use std::time::Duration;

pub(crate) const TIME_TO_ANSWER: Duration = Duration::from_secs(2);

/// One source of a query.
struct Reading {
    stream: StreamId,
    /// Where the query began, which only its asker knows, and how far its results go.
    began: Option<u64>,
    reached: u64,
    given: Option<Given>,
}

pub(crate) async fn of_asked(node: &Arc<Node>, query: &AskedQuery) -> Result<Diagnosis> {
    let (place, plan) =
        (query.whereabouts(), Plan::from_json(&query.request.plan).map_err(Error::msg)?);
    let given = match query.is_running() && place.lost.is_none() {
        true => within(TIME_TO_ANSWER, queries::inspect(node, place.entity, place.line))
            .await
            .unwrap_or_default(),
        false => Vec::new(),
    };
    let (status, summary) = (status::asked(node, query), query.log.summary());
    let readings = query.origins().into_iter().enumerate().map(|(at, origin)| Reading {
        stream: origin.stream,
        began: Some(origin.offset),
        reached: status.offsets.iter().flatten().nth(at).copied().unwrap_or(origin.offset),
        given: given.get(at).copied(),
    });
    let facts = Facts {
        inputs: &join_all(readings.map(|it| input(node, it))).await,
        query: &status,
        silent_for: summary.result_at.map(seconds_since),
        awaits_time: plan.nodes.iter().any(|it| streams::awaits_watermarks(&it.operator)),
        is_blocked: !query.log.has_room(),
        late: summary.late.warning(),
    };
    Ok(facts.conclude())
}

pub(crate) async fn of_hosted(node: &Arc<Node>, query: &HostedQuery) -> Result<Diagnosis> {
    let (given, progress) = (processors::count_given(node, &query.gates).await, query.progress());
    let readings = query.reads.iter().zip(given).zip(progress.offsets).map(
        |(((stream, _), given), reached)| Reading {
            stream: *stream,
            began: None,
            reached,
            given: Some(given),
        },
    );
    let status = status::hosted(node, node.head()?, query);
    let inputs = &join_all(readings.map(|it| input(node, it))).await;
    Ok(Facts {
        inputs,
        query: &status,
        silent_for: None,
        awaits_time: query.awaits_time,
        is_blocked: false,
        late: None,
    }
    .conclude())
}

fn seconds_since(time: i64) -> f64 {
    now().saturating_sub(time).max(0) as f64 / 1e6
}

async fn input(
    node: &Arc<Node>,
    Reading { stream, began, reached, given }: Reading,
) -> InputStatus {
    let (measured, directory) =
        (within(TIME_TO_ANSWER, queries::measure(node, stream)).await, node.directory());
    let (table, measure) = (directory.stream(stream).map(|it| &it.table), measured.as_ref().ok());
    let since = |offset: Option<u64>| Some(measure?.next_offset.saturating_sub(offset?));
    InputStatus {
        stream: directory.name_of_stream(stream),
        owner: directory.name_of(stream.owner),
        rows_published: since(began),
        lag_rows: since(Some(reached)),
        rows_matched: given.map(|it| it.rows),
        rows_late: given.map(|it| it.late),
        has_event_time: table.is_some_and(|it| it.event_time.is_some()),
        watermark: measure
            .filter(|it| it.watermark != NO_WATERMARK)
            .map(|it| show_timestamp(it.watermark)),
        quiet_for_seconds: measure.and_then(|it| it.stored_at).map(seconds_since),
        closed: measure.is_some_and(|it| it.closed),
        source: table
            .filter(|it| is_private(it) && stream.owner == node.id)
            .map(|it| tables::health(node, &it.name)),
        error: measured.as_ref().err().map(|why| format!("{why:#}")),
    }
}
