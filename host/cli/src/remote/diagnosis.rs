//! Why a query is silent, in words.

use super::{printable, write_table};
use freshet_model::calendar::show_timestamp;
use freshet_node::api::{Diagnosis, InputStatus};
use std::io::{self, Write};

pub fn write_diagnosis(out: &mut impl Write, diagnosis: &Diagnosis) -> io::Result<()> {
    let Diagnosis { query, inputs, silent_for_seconds, cause, .. } = diagnosis;
    let results =
        query.results.map(|count| format!(", with {count} result(s)")).unwrap_or_default();
    let last = silent_for_seconds
        .map(|seconds| format!(", the last {seconds:.0} s ago"))
        .unwrap_or_default();
    writeln!(
        out,
        "Query {} is {} on entity {}{results}{last}.",
        query.name, query.state, query.entity
    )?;
    let label = if ["flowing", "finished"].contains(&diagnosis.verdict.as_str()) {
        ""
    } else {
        "Likely cause: "
    };
    writeln!(out, "{label}{}", printable(cause))?;
    let header = ["INPUT", "OWNER", "PUBLISHED", "LAG", "MATCHED", "LATE", "WATERMARK", "LAST ROW"];
    write_table(out, header, inputs.iter().map(row))?;
    if let Some(sink) = &query.sink {
        let (health, waiting) = (&sink.health, sink.health.backlog.unwrap_or(0));
        writeln!(
            out,
            "\nIts sink, {}, is {}: {} written, {waiting} waiting.",
            sink.table, health.state, sink.written
        )?;
        if let Some((why, at)) = health.last_error.as_ref().zip(health.last_error_at) {
            writeln!(
                out,
                "Its last error, at {} UTC: {}",
                show_timestamp(at - at % 1_000_000),
                printable(why)
            )?;
        }
    }
    Ok(())
}

fn row(input: &InputStatus) -> [String; 8] {
    let count = |rows: Option<u64>| rows.map(|it| it.to_string()).unwrap_or_default();
    let last = input.quiet_for_seconds.map(|seconds| format!("{seconds:.0} s ago"));
    [
        printable(&input.stream),
        input.owner.clone(),
        count(input.rows_published),
        count(input.lag_rows),
        count(input.rows_matched),
        count(input.rows_late),
        input.watermark.clone().unwrap_or_default(),
        if input.closed { "closed".to_owned() } else { last.unwrap_or_default() },
    ]
}
