//! Where a query and its fragments are or would be, why, and how they have moved, in words.

use super::{show_bytes, write_table};
use anyhow::Result;
use freshet_model::Plan;
use freshet_model::calendar::show_timestamp;
use freshet_node::Client;
use freshet_node::api::{FragmentOverview, MoveOverview, Prospect, QueryStatus, Status};
use std::io::{self, Write};

/// Empty for one that has not been measured.
pub fn show_ratio(ratio: Option<f64>) -> String {
    ratio.map(|ratio| format!("{ratio:.2}")).unwrap_or_default()
}

/// Sections for `explain`: which entity would get a new query now, and where this one would put it.
pub fn describe_placement(client: &Client, plan: &Plan) -> Result<String> {
    let Prospect { entity, why, load } = client.prospect(plan)?;
    let why = printable(&why);
    let verdict = match entity {
        Some(entity) => format!("It would run on entity {entity}: {why}"),
        None => format!("It would be refused: {}", why.replace('\n', "\n  ")),
    };
    let allocation =
        format!("Allocation, if it were asked now\n  {verdict}\n  Estimated load: {load:.6} cores");
    let line = |fragment: &FragmentOverview| {
        let (id, operators) = (&fragment.id, fragment.operators.join(" > "));
        format!("\n  {id}: {operators}; on {}, {}", fragment.processor, lanes(fragment))
    };
    let lines: String = client.preview(plan)?.iter().map(line).collect();
    let lines = if lines.is_empty() { "\n  none: the rows need no operator" } else { &lines };
    Ok(format!("{allocation}\n\nPlacement, if this entity started it now{lines}"))
}

fn lanes(FragmentOverview { lanes, bins, .. }: &FragmentOverview) -> String {
    let bins = bins.map(|bins| format!(", {bins} bins")).unwrap_or_default();
    format!("{lanes} lane{}{bins}", if *lanes == 1 { "" } else { "s" })
}

/// Why a query is where it is, and its moves. If the entity runs it, also its placement and PR.
pub fn describe_running(
    out: &mut impl Write,
    status: &Status,
    (asker, name): (&str, &str),
) -> Result<()> {
    let is_it = |it: &&QueryStatus| it.asked_by == asker && it.name == name && is_live(it);
    let Some(query) = status.queries.iter().find(is_it) else { return Ok(()) };
    writeln!(out)?;
    let (entity, why) = (&query.entity, query.why.as_deref().unwrap_or("its asker chose so"));
    writeln!(out, "Query {} runs on entity {entity}: {}", query.name, printable(why))?;
    if let Some(reason) = &query.pinned_because {
        writeln!(out, "  Repartitioning leaves it there: {}", printable(reason))?;
    }
    for (function, version) in &query.functions {
        writeln!(out, "  It calls version {version} of function {function}")?;
    }
    let moves = status.moves.iter().filter(|it| it.query == query.name);
    if *entity != status.entity {
        writeln!(out, "  For its fragments and PR, give --dir a folder of `{entity}`")?;
        return Ok(write_moves(out, moves)?);
    }
    describe_inside(out, status, query)?;
    Ok(write_moves(out, moves)?)
}

/// Another entity's words must not steer the terminal.
pub fn printable(text: &str) -> String {
    text.replace(|it: char| it.is_control() && it != '\n', " ")
}

fn describe_inside(out: &mut impl Write, status: &Status, query: &QueryStatus) -> io::Result<()> {
    let how = match (query.opaque, query.pinned) {
        (true, _) => format!("is one opaque fragment in the {} engine's adapter", query.engine),
        (false, true) => "placed by `freshet move`".to_owned(),
        (false, false) => format!("placed by policy {}", status.policy),
    };
    writeln!(out, "Query {}, asked by {}, {how}", query.name, query.asked_by)?;
    for stream in status.streams.iter().filter(|it| query.streams.contains(&it.name)) {
        writeln!(out, "  Stream {} enters at its delegate, {}", stream.name, stream.delegate)?;
    }
    match (query.pr, query.delay_ms, query.evaluation_ms) {
        (Some(pr), Some(delay), Some(evaluation)) => writeln!(
            out,
            "  PR {pr:.2}: a delay of {delay:.2} ms (p95), and {evaluation:.2} ms to evaluate"
        )?,
        _ => writeln!(out, "  PR is not known, since no rows have passed lately")?,
    }
    if !query.opaque {
        writeln!(out, "  Connections between processors: {}", query.connections)?;
    }
    if !query.filter_order.is_empty() {
        writeln!(out, "  Filters, in the order in which they run:")?;
        query.filter_order.iter().try_for_each(|filter| writeln!(out, "    {filter}"))?;
    }
    let header = [
        "FRAGMENT",
        "PROCESSOR",
        "SPREAD",
        "ROWS/S IN",
        "OUT",
        "CPU",
        "BACKLOG",
        "HOLDS",
        "OPERATORS",
    ];
    write_table(out, header, query.fragments.iter().map(fragment_row))
}

fn is_live(query: &QueryStatus) -> bool {
    ["running", "waiting"].contains(&query.state.as_str())
}

fn fragment_row(fragment: &FragmentOverview) -> [String; 9] {
    [
        fragment.id.clone(),
        fragment.processor.clone(),
        lanes(fragment),
        format!("{:.0}", fragment.rows_in),
        format!("{:.0}", fragment.rows_out),
        format!("{:.0}%", fragment.cost * 100.0),
        fragment.backlog.to_string(),
        show_bytes(fragment.state_bytes),
        fragment.operators.join(" > "),
    ]
}

pub fn write_moves<'a>(
    out: &mut impl Write,
    moves: impl IntoIterator<Item = &'a MoveOverview>,
) -> io::Result<()> {
    let row = |it: &MoveOverview| {
        let reason = it.error.as_deref().map(|error| error.lines().next().unwrap_or(error));
        [
            show_timestamp(it.at - it.at % 1000),
            it.query.clone(),
            it.from.clone(),
            it.to.clone(),
            it.why.clone(),
            format!("{:.1} ms", it.pause_ms),
            show_bytes(it.state_bytes),
            reason.map_or("done".to_owned(), |reason| format!("rolled back: {reason}")),
        ]
    };
    let header = ["MOVED AT (UTC)", "QUERY", "FROM", "TO", "WHY", "PAUSE", "STATE", "OUTCOME"];
    write_table(out, header, moves.into_iter().map(row))
}
