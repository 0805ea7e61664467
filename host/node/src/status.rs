//! Gathers what `freshet status` shows.

use crate::api::{State, *};
use crate::node::{Head, Node};
use crate::queries::{AskedQuery, HostedQuery};
use crate::{access, allocation, coordinator, lock, sinks, streams, tables, trees};
use anyhow::Result;
use freshet_entity::{Overview, QueryId, QueryOverview};
use freshet_federation::frames::Report;
use freshet_federation::internal::Traffic;
use freshet_federation::{ClientId, Member, Stream, is_restricted};
use freshet_model::NO_WATERMARK;
use freshet_model::calendar::show_timestamp;
use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

/// How far a node goes for its answer.
#[derive(Clone, Copy, Default, PartialEq, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Reach {
    /// It asks nobody, and so leaves out both kinds of tree.
    Local,
    /// It catches up with the others first.
    #[default]
    Fresh,
    /// It also has the trees of the streams that this entity does not read.
    Federation,
}

/// `asked_at` is the processor whose port the request came to.
pub(crate) async fn status(node: &Arc<Node>, asked_at: String, reach: Reach) -> Result<Status> {
    let (coordinator, trees) = match reach {
        Reach::Local => Default::default(),
        _ => {
            tokio::join!(coordinator::status(node), trees::status(node, reach == Reach::Federation))
        }
    };
    let (directory, head) = (node.directory(), node.head()?);
    let (overview, traffic) = (head.entity.manager().overview(), head.delegation.traffic(node));
    let streams = directory.streams().iter();
    let mut moves = [overview.moves.clone(), head.moves.latest()].concat();
    moves.sort_by_key(|it| it.at);
    Ok(Status {
        entity: node.name_of(node.id),
        addresses: node.presence_of(&asked_at).map(|it| it.addresses).unwrap_or_default(),
        node: asked_at,
        head: node.name.clone(),
        troubles: troubles(node),
        members: directory.members().iter().map(|it| member(node, it)).collect(),
        drained: head.hosted.is_drained(),
        processors: node
            .processors()
            .into_iter()
            .map(|it| processor(head, &overview, it))
            .collect(),
        coordinator,
        allocation: allocation::status(node),
        catalog: directory.shared_streams().map(|it| catalog_entry(node, it)).collect(),
        connectors: tables::status(node),
        streams: streams.filter_map(|it| stream(node, it, traffic.get(&it.id))).collect(),
        trees,
        clashes: crate::catalog::clashes(node),
        queries: queries(node, head, overview.queries),
        policy: overview.policy,
        moves,
    })
}

/// Takes out the queries that others have asked for, and all moves.
pub(crate) fn keep_to_client(status: &mut Status, head: &Head, client: ClientId) {
    let mut asked = head.asked.all();
    asked.retain(|query| query.client == Some(client));
    let names = BTreeSet::from_iter(asked.iter().map(|query| &query.request.name));
    status.queries.retain(|it| it.asked_by == status.entity && names.contains(&it.name));
    status.moves.clear();
    status.connectors.clear();
}
fn troubles(node: &Node) -> Vec<String> {
    let directory = node.directory();
    let of_logs = directory.streams().iter().filter_map(|stream| {
        let why = node.streams.owned(stream.id)?.trouble()?;
        Some(format!("the last write to stream `{}` failed: {why}", stream.table.name))
    });
    let acting = node.key().err().map(|_| {
        format!(
            "node `{}` is down, and `{}` is head until it is back",
            node.first_name(),
            node.name
        )
    });
    lock(&node.expelled).clone().into_iter().chain(acting).chain(of_logs).collect()
}
/// The manager knows only those that have been up since the head started.
fn processor(head: &Head, overview: &Overview, name: String) -> ProcessorOverview {
    overview.processors.iter().find(|it| it.name == name).cloned().unwrap_or_else(|| {
        let drained = head.delegation.is_drained(&name);
        ProcessorOverview { name, drained, ..ProcessorOverview::default() }
    })
}

fn member(node: &Node, member: &Member) -> MemberStatus {
    let up = member.id == node.id || node.liveness.is_up(member.id) == Some(true);
    let engine = node.directory().engine_of(member.id).map(str::to_owned);
    MemberStatus { name: member.name.clone(), up, administrator: member.administrator, engine }
}

fn catalog_entry(node: &Node, Stream { id, table }: &Stream) -> CatalogStatus {
    let columns = table.columns.iter().map(|it| format!("{} {}", it.name, it.data_type)).collect();
    CatalogStatus {
        name: table.name.clone(),
        owner: node.name_of(id.owner),
        columns,
        restricted: is_restricted(table),
        grants: access::describe(&node.directory(), *id),
    }
}

fn stream(
    node: &Node,
    Stream { id, table }: &Stream,
    traffic: Option<&Traffic>,
) -> Option<StreamStatus> {
    let extent = node.streams.owned(*id).map(|owned| owned.extent());
    let traffic = traffic.cloned().or_else(|| extent.is_some().then(Default::default))?;
    let children: BTreeSet<_> = traffic.children.iter().map(|&it| node.name_of(it)).collect();
    Some(StreamStatus {
        name: table.name.clone(),
        parent: extent.is_none().then(|| node.name_of(traffic.parent.map_or(id.owner, |it| it.1))),
        children: children.into_iter().collect(),
        delegate: streams::delegate(node, *id),
        rows_in: traffic.rows_in,
        bytes_in: traffic.bytes_in,
        rows_out: traffic.rows_out,
        bytes_out: traffic.bytes_out,
        log: extent.map(|extent| LogStatus {
            oldest_offset: extent.offsets.start,
            next_offset: extent.offsets.end,
            watermark: (extent.watermark != NO_WATERMARK).then(|| show_timestamp(extent.watermark)),
            closed: extent.closed,
        }),
    })
}

fn queries(node: &Node, head: &Head, overviews: Vec<QueryOverview>) -> Vec<QueryStatus> {
    let mut all: Vec<_> = head.asked.all().iter().map(|query| asked(node, query)).collect();
    let mut overviews: HashMap<_, _> = overviews.into_iter().map(|it| (it.id, it)).collect();
    let entity = node.name_of(node.id);
    let own = all.iter().enumerate().filter(|(_, it)| {
        it.entity == entity && it.error.is_none() && matches!(&*it.state, "running" | "waiting")
    });
    let own: HashMap<_, _> = own.map(|(index, it)| (it.name.clone(), index)).collect();
    for query in head.hosted.running() {
        if query.asked_by != node.id {
            all.push(placed(&mut overviews, &query, hosted(node, head, &query)));
        } else if let Some(&index) = own.get(&query.name) {
            all[index] = placed(&mut overviews, &query, std::mem::take(&mut all[index]));
        }
    }
    all
}

pub(crate) fn asked(node: &Node, query: &AskedQuery) -> QueryStatus {
    let (summary, place, sink) =
        (query.log.summary(), query.whereabouts(), sinks::status(node, query));
    let (is_running, sink_state) =
        (summary.ending.is_none(), sink.as_ref().map(|it| it.health.state));
    let of_sink = sink.as_ref().and_then(|it| {
        Some(format!("cannot write to `{}`: {}", it.table, it.health.error.as_ref()?))
    });
    let outage = || query.request.origins.iter().find_map(|it| streams::outage(node, it.stream));
    let waiting_for = is_running.then(|| query.log.trouble().or_else(outage)).flatten();
    let waiting_for =
        waiting_for.or(of_sink.clone().filter(|_| sink_state == Some(State::Retrying)));
    let (state, error) = match summary.ending {
        None if waiting_for.is_some() => ("waiting", place.lost),
        None if place.lost.is_some() => ("recovering", place.lost),
        None => ("running", None),
        Some(Report::Failed(why)) => ("failed", Some(why)),
        Some(Report::Cancelled) => ("cancelled", None),
        Some(_) if sink_state == Some(State::Stopped) => ("failed", of_sink),
        Some(_) if sink_state.is_some_and(|it| it != State::Finished) => ("writing", None),
        Some(_) => ("finished", None),
    };
    QueryStatus {
        name: query.request.name.clone(),
        entity: node.name_of(place.entity),
        asked_by: node.name_of(node.id),
        state: state.to_owned(),
        waiting_for,
        engine: place.engine,
        pinned_because: query.past.pinned_because(&place.standing).filter(|_| is_running),
        why: Some(place.standing.why),
        results: Some(summary.results),
        late_rows: Some(summary.late.rows),
        offsets: summary.progress.map(|mark| mark.offsets),
        functions: query.functions.iter().cloned().collect(),
        sink,
        error,
        ..QueryStatus::default()
    }
}

pub(crate) fn hosted(node: &Node, head: &Head, query: &HostedQuery) -> QueryStatus {
    let standing = query.standing();
    let waiting_for = query.reads.iter().find_map(|(stream, _)| streams::outage(node, *stream));
    let settled = if waiting_for.is_some() { "waiting" } else { "running" };
    QueryStatus {
        name: query.name.clone(),
        entity: node.name_of(node.id),
        asked_by: node.name_of(query.asked_by),
        state: if standing.is_some() { settled } else { "arriving" }.to_owned(),
        waiting_for,
        engine: head.entity.engine_name().to_owned(),
        pinned_because: standing.as_ref().and_then(|it| query.past.pinned_because(it)),
        why: standing.map(|it| it.why),
        ..QueryStatus::default()
    }
}

/// Adds what the manager knows.
fn placed(
    overviews: &mut HashMap<QueryId, QueryOverview>,
    query: &HostedQuery,
    status: QueryStatus,
) -> QueryStatus {
    let QueryOverview {
        pr,
        delay_ms,
        evaluation_ms,
        pinned,
        connections,
        filter_order,
        opaque,
        streams,
        fragments,
        ..
    } = overviews.remove(&query.handle.id()).unwrap_or_default();
    QueryStatus {
        pr,
        delay_ms,
        evaluation_ms,
        pinned,
        connections,
        filter_order,
        opaque,
        streams,
        fragments,
        checkpoint: lock(&query.checkpoint).clone(),
        ..status
    }
}
