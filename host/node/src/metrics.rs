//! An entity's figures in Prometheus's text format. `docs/monitoring.md` lists them.

use crate::api::{Health, State, Status};
use crate::diagnosis::TIME_TO_ANSWER;
use crate::node::Node;
use crate::peers::within;
use crate::queries;
use crate::status::{Reach, status};
use anyhow::Result;
use freshet_model::NO_WATERMARK;
use futures::future::join_all;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::sync::Arc;

/// Only the oldest queries have series of their own.
const MAX_QUERIES: usize = 1000;

/// The lines of each metric, by its name.
#[derive(Default)]
struct Families(BTreeMap<&'static str, String>);

impl Families {
    /// A name that ends in `_total` is a counter's.
    fn add(
        &mut self,
        (name, help): (&'static str, &str),
        labels: &[(&str, &str)],
        value: impl Into<Option<f64>>,
    ) {
        let Some(value) = value.into().filter(|it| it.is_finite()) else { return };
        let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
        let lines = self.0.entry(name).or_insert_with(|| {
            format!("# HELP freshet_{name} {help}\n# TYPE freshet_{name} {kind}\n")
        });
        let escaped =
            |text: &str| text.replace('\\', r"\\").replace('"', r#"\""#).replace('\n', r"\n");
        let labels = Vec::from_iter(
            labels.iter().map(|(label, text)| format!("{label}=\"{}\"", escaped(text))),
        );
        let labels =
            if labels.is_empty() { String::new() } else { format!("{{{}}}", labels.join(",")) };
        _ = writeln!(lines, "freshet_{name}{labels} {value}");
    }
}

fn seconds(watermark: i64) -> Option<f64> {
    (watermark != NO_WATERMARK && watermark != freshet_model::END_OF_TIME)
        .then_some(watermark as f64 / 1e6)
}

pub(crate) async fn exposition(node: &Arc<Node>) -> Result<String> {
    let (status, mut all) =
        (status(node, node.name.clone(), Reach::Local).await?, Families::default());
    all.of_entity(node, &status)?;
    all.of_streams(node)?;
    all.of_queries(&status);
    all.of_progress(node).await?;
    Ok(all.0.into_values().collect())
}

impl Families {
    fn of_entity(&mut self, node: &Node, status: &Status) -> Result<()> {
        for it in &status.members {
            self.add(
                ("member_up", "Whether an entity is up."),
                &[("member", &it.name)],
                f64::from(it.up),
            );
        }
        for it in &status.processors {
            let labels = &[("processor", it.name.as_str())];
            self.add(("processor_up", "Whether a processor is up."), labels, f64::from(it.up));
            self.add(
                ("processor_load_ratio", "The share of its threads' time that is taken."),
                labels,
                it.load,
            );
            self.add(
                ("processor_backlog_messages", "Messages that wait for its fragments."),
                labels,
                it.backlog as f64,
            );
            self.add(
                ("processor_state_bytes", "The state of its operators."),
                labels,
                it.state_bytes as f64,
            );
            for link in &it.links {
                let labels = &[("from", it.name.as_str()), ("to", &link.to)];
                self.add(
                    ("processor_link_bytes_total", "Bytes sent between two processors."),
                    labels,
                    link.bytes_out as f64,
                );
            }
        }
        let head = node.head()?;
        let counts = [("processors", head.hosted.moves_made()), ("entities", head.moves.made())];
        for (between, count) in counts {
            self.add(
                ("moves_total", "Moves and recoveries that were completed."),
                &[("between", between)],
                count as f64,
            );
        }
        self.add(
            ("move_pause_seconds", "The pause in the results at the latest move."),
            &[],
            status.moves.last().map(|it| it.pause_ms / 1e3),
        );
        for (table, health) in
            status.connectors.iter().filter_map(|it| Some((&it.table, it.source.as_ref()?)))
        {
            if health.state != State::Idle {
                self.of_connector(&[("table", table), ("role", "source"), ("query", "")], health);
            }
        }
        Ok(())
    }

    fn of_connector(&mut self, labels: &[(&str, &str)], health: &Health) {
        let is_up = matches!(health.state, State::Running | State::Finished);
        self.add(
            ("connector_up", "Whether a source or sink is running, or has finished."),
            labels,
            f64::from(is_up),
        );
        self.add(
            ("connector_rows_total", "Rows that it has read or written."),
            labels,
            health.rows as f64,
        );
        self.add(
            ("connector_failures_total", "Attempts that failed."),
            labels,
            health.failures as f64,
        );
        self.add(
            ("connector_bad_messages_total", "Messages or values that could not be read."),
            labels,
            health.bad_messages as f64,
        );
        self.add(
            ("connector_backlog_messages", "What waits at the broker, or for the sink."),
            labels,
            health.backlog.map(|it| it as f64),
        );
    }

    fn of_streams(&mut self, node: &Node) -> Result<()> {
        let (directory, traffic) = (node.directory(), node.head()?.delegation.traffic(node));
        for stream in directory.streams() {
            let owner = directory.name_of(stream.id.owner);
            let labels = [("stream", stream.table.name.as_str()), ("owner", &owner)];
            if let Some(extent) = node.streams.owned(stream.id).map(|it| it.extent()) {
                self.add(
                    ("stream_rows_total", "Rows stored in a stream that this entity owns."),
                    &labels,
                    extent.offsets.end as f64,
                );
                self.add(
                    ("stream_watermark_seconds", "Its watermark, since 1970."),
                    &labels,
                    seconds(extent.watermark),
                );
            }
            let Some(traffic) = traffic.get(&stream.id) else { continue };
            self.add(
                ("stream_received_rows_total", "Rows received from other entities."),
                &labels,
                traffic.rows_in as f64,
            );
            self.add(
                ("stream_received_bytes_total", "Bytes received from other entities."),
                &labels,
                traffic.bytes_in as f64,
            );
            for (child, bytes) in &traffic.sent {
                let labels = [labels[0], labels[1], ("to", &directory.name_of(*child))];
                self.add(
                    ("link_sent_bytes_total", "Bytes of a stream sent to another entity."),
                    &labels,
                    *bytes as f64,
                );
            }
        }
        Ok(())
    }

    fn of_queries(&mut self, status: &Status) {
        let mut counts = BTreeMap::from([("running", 0.0), ("failed", 0.0)]);
        status.queries.iter().for_each(|it| *counts.entry(&it.state).or_default() += 1.0);
        counts.into_iter().for_each(|(state, count)| {
            self.add(
                ("queries", "Queries that this entity runs or asked for."),
                &[("state", state)],
                count,
            )
        });
        let is_live =
            |state: &str| !["finished", "failed", "cancelled", "arriving"].contains(&state);
        for it in status.queries.iter().filter(|it| is_live(&it.state)).take(MAX_QUERIES) {
            let labels = &[("query", it.name.as_str()), ("asked_by", &it.asked_by)];
            self.add(
                ("query_results_total", "Results that it has given."),
                labels,
                it.results.map(|rows| rows as f64),
            );
            self.add(
                ("query_late_rows_total", "Rows that it left out for being late."),
                labels,
                it.late_rows.map(|rows| rows as f64),
            );
            self.add(
                ("query_performance_ratio", "Its delay over its evaluation time."),
                labels,
                it.pr,
            );
            self.add(
                ("query_delay_seconds", "The 95th percentile of its delay."),
                labels,
                it.delay_ms.map(|ms| ms / 1e3),
            );
            if let Some(sink) = &it.sink {
                self.of_connector(
                    &[("table", &sink.table), ("role", "sink"), ("query", &it.name)],
                    &sink.health,
                );
            }
        }
    }

    /// Each stream's owner is asked once how far it has come.
    async fn of_progress(&mut self, node: &Arc<Node>) -> Result<()> {
        let running = Vec::from_iter(
            node.head()?.asked.all().into_iter().filter(|it| it.is_running()).take(MAX_QUERIES),
        );
        let streams = BTreeSet::from_iter(
            running.iter().flat_map(|it| &it.request.origins).map(|it| it.stream),
        );
        let measure = async |stream| {
            Some((
                stream,
                within(TIME_TO_ANSWER, queries::measure(node, stream)).await.ok()?.next_offset,
            ))
        };
        let ends = BTreeMap::from_iter(
            join_all(Vec::from_iter(streams.into_iter().map(measure))).await.into_iter().flatten(),
        );
        let (directory, own) = (node.directory(), node.name_of(node.id));
        for query in running {
            let labels = [("query", query.request.name.as_str()), ("asked_by", &own)];
            self.add(
                ("query_watermark_seconds", "How far its results are complete, since 1970."),
                &labels,
                query.log.summary().progress.and_then(|it| seconds(it.watermark)),
            );
            // A query may read one stream twice.
            let mut lags = BTreeMap::<_, u64>::new();
            for (stream, reached) in query.reached() {
                if let Some(end) = ends.get(&stream) {
                    let lag = lags.entry(directory.name_of_stream(stream)).or_default();
                    *lag = end.saturating_sub(reached).max(*lag);
                }
            }
            for (stream, lag) in lags {
                self.add(
                    ("query_lag_rows", "Rows of a stream that its results do not reflect."),
                    &[labels[0], labels[1], ("stream", &stream)],
                    lag as f64,
                );
            }
        }
        Ok(())
    }
}
