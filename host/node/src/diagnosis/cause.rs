//! The likely cause of a query's silence. Faults come first, and then the way that a row takes.

use crate::api::{Diagnosis, InputStatus, QueryStatus};
use freshet_connectors::State;

/// A query with a result, or a stream with a row, within so many seconds is not silent.
const RECENT: f64 = 5.0;
/// Progress is reported with some delay, so a little lag means nothing.
const MUCH_LAG: u64 = 100_000;

pub(super) struct Facts<'a> {
    pub query: &'a QueryStatus,
    pub inputs: &'a [InputStatus],
    pub silent_for: Option<f64>,
    /// Whether some of its results wait for a watermark.
    pub awaits_time: bool,
    /// Whether its results have filled their log.
    pub is_blocked: bool,
    /// The warning about its late rows.
    pub late: Option<String>,
}

type Cause = (&'static str, String);

impl Facts<'_> {
    pub fn conclude(self) -> Diagnosis {
        let (verdict, cause) =
            self.fault().or_else(|| self.starvation()).unwrap_or_else(|| self.in_the_operators());
        let (query, inputs) = (self.query.clone(), self.inputs.to_vec());
        Diagnosis {
            query,
            inputs,
            silent_for_seconds: self.silent_for,
            verdict: verdict.to_owned(),
            cause,
        }
    }

    fn input(
        &self,
        verdict: &'static str,
        words: impl Fn(&InputStatus) -> Option<String>,
    ) -> Option<Cause> {
        self.inputs.iter().find_map(words).map(|words| (verdict, words))
    }

    /// Whether a source that has not failed may be waiting for this very query.
    fn holds_up(&self, input: &InputStatus) -> bool {
        input.source.as_ref().is_some_and(|it| it.state == State::Running)
            && input.lag_rows > Some(0)
    }
    fn fault(&self) -> Option<Cause> {
        let QueryStatus { state, error, waiting_for, sink, .. } = self.query;
        let why = error.as_deref().unwrap_or_default();
        match state.as_str() {
            "failed" => return Some(("failed", format!("It has failed: {why}"))),
            "cancelled" => return Some(("cancelled", "It was cancelled.".into())),
            "recovering" => {
                return Some(("recovering", format!("It is being started again: {why}")));
            }
            "finished"
                if self.query.results == Some(0)
                    && self.inputs.iter().any(|it| it.rows_published == Some(0)) =>
            {
                return Some(("finished", "It has finished, as its streams are closed, and read no row.\n  fix: ask with --from start".into()));
            }
            "finished" => {
                return Some(("finished", "It has finished, since its streams are closed.".into()));
            }
            _ => {}
        }
        let of_sink = sink.as_ref().and_then(|it| {
            Some((
                "sink",
                format!(
                    "Its results cannot be written to `{}`: {}",
                    it.table,
                    it.health.error.as_ref()?
                ),
            ))
        });
        let of_source = || {
            self.input("source", |it| {
                Some(format!(
                    "The source of `{}` gives no rows: {}",
                    it.stream,
                    it.source.as_ref()?.error.as_ref().filter(|_| !self.holds_up(it))?
                ))
            })
        };
        let blocked = || {
            match sink {
            Some(sink) => ("sink", format!("It waits for `{}`, which takes results more slowly than they come.", sink.table)),
            None => ("blocked", "It waits for a client that has stopped reading its results.\n  fix: have that read on, or close it".into()),
        }
        };
        (of_sink.or_else(of_source))
            .or_else(|| Some(("waiting", format!("It waits for {}", waiting_for.as_ref()?))))
            .or_else(|| (self.is_blocked || state == "writing").then(blocked))
            .or_else(|| {
                self.input("unreachable", |it| {
                    Some(format!(
                        "The owner of `{}` does not answer: {}",
                        it.stream,
                        it.error.as_ref()?
                    ))
                })
            })
    }

    /// Whether rows reach its operators.
    fn starvation(&self) -> Option<Cause> {
        let behind = self.input("behind", |it| {
            let lag = it.lag_rows.filter(|&lag| lag > MUCH_LAG)?;
            Some(format!("It is {lag} rows behind `{}`.\n  fix: if that grows, move it to an entity or processor with more room", it.stream))
        });
        if behind.is_some() || self.silent_for.is_some_and(|seconds| seconds < RECENT) {
            return behind.or(Some(("flowing", "It is not silent: results are coming.".into())));
        }
        let empty = self.input("no_rows", |it| {
            let fix = match it
                .source
                .as_ref()
                .map(|source| (source.bad_messages, &source.last_bad_message))
            {
                Some((1.., Some(why))) => format!("see why its messages are bad: {why}"),
                Some(_) => "check that something is sent to its source".to_owned(),
                None => "publish to it, or ask with --from start for its earlier rows".to_owned(),
            };
            (it.rows_published == Some(0)).then(|| {
                format!("No row has come to `{}` since the query began.\n  fix: {fix}", it.stream)
            })
        });
        empty.or_else(|| self.input("no_match", |it| {
            let rows = it.rows_published.map_or(String::new(), |rows| format!(" {rows}"));
            let is_filtered = it.rows_matched == Some(0) && self.query.results.unwrap_or(0) == 0;
            is_filtered.then(|| format!("None of the{rows} rows of `{}` has passed its filters.\n  fix: check its WHERE clause", it.stream))
        }))
    }

    fn in_the_operators(&self) -> Cause {
        let is_mostly_late = self.inputs.iter().any(|it| {
            it.rows_late.zip(it.rows_matched).is_some_and(|(late, all)| late > 0 && late >= all / 2)
        });
        if let Some(late) = self.late.as_ref().filter(|_| is_mostly_late) {
            return (
                "late",
                format!(
                    "Its rows come too late: {late}.\n  fix: declare the stream with a longer delay"
                ),
            );
        }
        if let Some(cause) = self.awaits_time.then(|| self.in_time()).flatten() {
            return cause;
        }
        let quiet = |it: &InputStatus| {
            it.closed || it.quiet_for_seconds.is_none_or(|seconds| seconds > RECENT)
        };
        match self.query.results {
            None => ("keeping_up", format!("It keeps up with its streams. Only `{}` knows of its results.", self.query.asked_by)),
            Some(1..) if self.inputs.iter().all(quiet) => ("quiet", "It has read all that has come, and no row has come lately.".into()),
            Some(_) => ("no_result", "Rows come and are read, but give no result.\n  fix: check its filters, joins and HAVING".into()),
        }
    }

    /// What its watermark waits for.
    fn in_time(&self) -> Option<Cause> {
        let open = || self.inputs.iter().filter(|it| !it.closed);
        let Some(slowest) = open().filter(|it| it.has_event_time).min_by_key(|it| &it.watermark)
        else {
            let fix = "declare it with WATERMARK FOR its time column";
            return Some((
                "no_watermark",
                format!(
                    "`{}` has no watermark, so nothing is final until it is closed.\n  fix: {fix}",
                    open().next()?.stream
                ),
            ));
        };
        let (name, idle) = (&slowest.stream, "'scan.watermark.idle-timeout'");
        if let Some(partition) = slowest.source.as_ref().and_then(|it| it.held_back_by.as_ref()) {
            return Some((
                "held_back",
                format!(
                    "The watermark of `{name}` waits for {partition}, which has no more messages.\n  fix: declare the table with {idle}"
                ),
            ));
        }
        let at = slowest
            .watermark
            .as_ref()
            .map_or("has not begun".to_owned(), |time| format!("stands at {time}"));
        let fix = if open().count() > 1 {
            format!("\n  fix: if that stream is often quiet, declare it with {idle}")
        } else {
            String::new()
        };
        Some((
            "watermark",
            format!(
                "Its next results wait for the watermark of `{name}`, which {at}. Only rows with later times move it.{fix}"
            ),
        ))
    }
}
