use crate::remote::{Folder, show_bytes, show_ratio, write_moves, write_table};
use anyhow::Result;
use freshet_node::api::{FragmentOverview, ProcessorOverview, QueryStatus, Status, StreamStatus};
use std::collections::BTreeMap;
use std::io::{self, BufWriter, Write};

/// How many moves the text shows; `--json` has all that are kept.
const MOVES_SHOWN: usize = 20;
/// With more queries than this, the text counts them and lists only the latest.
const QUERIES_SHOWN: usize = 40;

/// Show a node's members, processors, streams, moves and queries
#[derive(clap::Args)]
#[command(after_help = "Example:\n  freshet status --dir a --json")]
pub struct Args {
    /// Print JSON, with more detail
    #[arg(long)]
    json: bool,
    /// List every query, however many there are
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    folder: Folder,
}

pub fn run(args: Args) -> Result<()> {
    let (status, mut out) = (args.folder.client()?.status()?, BufWriter::new(io::stdout().lock()));
    if args.json {
        writeln!(out, "{}", serde_json::to_string_pretty(&status)?)?;
    } else {
        write_text(&mut out, &status, args.all)?;
    }
    Ok(out.flush()?)
}

fn write_text(out: &mut impl Write, status: &Status, all: bool) -> io::Result<()> {
    writeln!(out, "Entity {}, node {}, listening on", status.entity, status.node)?;
    status.addresses.iter().try_for_each(|address| writeln!(out, "  {address}"))?;
    status.troubles.iter().try_for_each(|trouble| writeln!(out, "warning: {trouble}"))?;
    if status.drained {
        writeln!(
            out,
            "It is drained, and runs no new query until `freshet undrain {}`.",
            status.entity
        )?;
    }
    let members = status.members.iter().map(|member| {
        let role = if member.administrator { "administrator" } else { "member" };
        let state = if member.up { "up" } else { "down" };
        [&member.name, state, role, member.engine.as_deref().unwrap_or_default()].map(str::to_owned)
    });
    write_table(out, ["MEMBER", "STATE", "ROLE", "ENGINE"], members)?;
    let processors = status.processors.iter().map(processor_row);
    write_table(out, ["PROCESSOR", "STATE", "GROUP", "LOAD", "BACKLOG", "HOLDS"], processors)?;
    let catalog = status.catalog.iter();
    let catalog = catalog.map(|it| [it.name.clone(), it.owner.clone(), it.columns.join(", ")]);
    write_table(out, ["STREAM", "OWNER", "COLUMNS"], catalog)?;
    let guarded = status.catalog.iter().filter(|it| it.restricted || !it.grants.is_empty());
    let grants = guarded.map(|it| {
        let readers = if it.restricted { "granted" } else { "members" };
        [it.name.clone(), readers.to_owned(), it.grants.join("; ")]
    });
    write_table(out, ["STREAM", "ACCESS", "GRANTS"], grants)?;
    status.clashes.iter().try_for_each(|clash| writeln!(out, "warning: {clash}"))?;
    let streams = status.streams.iter().map(stream_row);
    write_table(
        out,
        ["STREAM HERE", "DELEGATE", "FROM", "TO", "STORED", "RECEIVED", "SENT"],
        streams,
    )?;
    super::status_connectors::show(out, status)?;
    super::status_coordinator::draw(out, status)?;
    super::status_trees::draw(out, status)?;
    super::status_allocation::show(out, status)?;
    write_queries(out, &status.queries, if all { usize::MAX } else { QUERIES_SHOWN })?;
    write_moves(out, &status.moves[status.moves.len().saturating_sub(MOVES_SHOWN)..])
}

fn write_queries(out: &mut impl Write, all: &[QueryStatus], most: usize) -> io::Result<()> {
    let shown = &all[all.len().saturating_sub(most)..];
    if shown.len() < all.len() {
        write_counts(out, all)?;
        writeln!(
            out,
            "\nThe latest {most} of {} queries follow; --all lists every one.",
            all.len()
        )?;
    }
    let queries = shown.iter().map(query_row);
    write_table(
        out,
        ["QUERY", "ASKED BY", "RUNS ON", "ENGINE", "PR", "RESULTS", "STATE"],
        queries,
    )?;
    let pinned = shown.iter().filter_map(|it| Some([it.name.clone(), it.pinned_because.clone()?]));
    write_table(out, ["QUERY", "PINNED BECAUSE"], pinned)?;
    let checkpoints = shown.iter().filter_map(|query| {
        let it = query.checkpoint.as_ref()?;
        let age = (freshet_entity::now() - it.at).max(0) / 1_000_000;
        let last = format!("number {}, {age} s ago, {}", it.round, show_bytes(it.bytes));
        let error = it.error.iter().flat_map(|why| why.lines().take(1)).collect();
        Some([
            query.name.clone(),
            if it.round > 0 { last } else { "none".into() },
            it.kept_on.join(", "),
            error,
        ])
    });
    write_table(out, ["QUERY", "CHECKPOINT", "KEPT ON", "THEN FAILED"], checkpoints)?;
    let fragments = shown
        .iter()
        .flat_map(|query| query.fragments.iter().map(|fragment| fragment_row(query, fragment)));
    write_table(out, ["QUERY", "FRAGMENT", "PROCESSOR", "HOLDS", "OPERATORS"], fragments)
}

fn write_counts(out: &mut impl Write, queries: &[QueryStatus]) -> io::Result<()> {
    let mut counts = BTreeMap::<_, [usize; 2]>::new();
    for query in queries {
        let [all, pinned] =
            counts.entry([&query.asked_by, &query.entity, &query.state]).or_default();
        *all += 1;
        *pinned += usize::from(query.pinned_because.is_some());
    }
    let rows = counts.into_iter().map(|([asker, host, state], [all, pinned])| {
        [all.to_string(), asker.clone(), host.clone(), state.clone(), pinned.to_string()]
    });
    write_table(out, ["QUERIES", "ASKED BY", "RUNS ON", "STATE", "PINNED"], rows)
}

fn processor_row(processor: &ProcessorOverview) -> [String; 6] {
    let state = if processor.up { "up" } else { "down" };
    let if_up = |text| if processor.up { text } else { String::new() };
    [
        processor.name.clone(),
        format!("{state}{}", if processor.drained { ", drained" } else { "" }),
        processor.group.clone(),
        if_up(format!("{:.0}%", processor.load * 100.0)),
        if_up(processor.backlog.to_string()),
        if_up(show_bytes(processor.state_bytes)),
    ]
}

fn fragment_row(query: &QueryStatus, fragment: &FragmentOverview) -> [String; 5] {
    [
        query.name.clone(),
        fragment.id.clone(),
        fragment.processor.clone(),
        show_bytes(fragment.state_bytes),
        fragment.operators.join(" > "),
    ]
}

fn stream_row(stream: &StreamStatus) -> [String; 7] {
    let traffic = |rows, bytes| match bytes {
        0 => String::new(),
        _ => format!("{rows} rows, {}", show_bytes(bytes)),
    };
    let stored = stream.log.as_ref().map(|log| {
        let rows = log.next_offset - log.oldest_offset;
        format!("{rows} rows{}", if log.closed { ", closed" } else { "" })
    });
    [
        stream.name.clone(),
        stream.delegate.clone(),
        stream.parent.clone().unwrap_or_default(),
        stream.children.join(", "),
        stored.unwrap_or_default(),
        traffic(stream.rows_in, stream.bytes_in),
        traffic(stream.rows_out, stream.bytes_out),
    ]
}

fn query_row(query: &QueryStatus) -> [String; 7] {
    let reason =
        query.waiting_for.as_ref().or(query.error.as_ref()).and_then(|it| it.lines().next());
    [
        query.name.clone(),
        query.asked_by.clone(),
        query.entity.clone(),
        query.engine.clone(),
        show_ratio(query.pr),
        query.results.map(|results| results.to_string()).unwrap_or_default(),
        reason.map_or(query.state.clone(), |reason| format!("{}: {reason}", query.state)),
    ]
}
