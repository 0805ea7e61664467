//! Describes a plan to its author.

use crate::functions::{expressions, is_deterministic, show};
use crate::graph::NO_LIMIT;
use crate::user_functions;
use freshet_model::calendar::show_interval;
use freshet_model::plan::{
    CallMode, Frame, Join, JoinTiming, Node, Operator, OverCall, Rank, SortKey, Source, Window,
    WindowKind,
};
use freshet_model::{Expr, Field, Plan};

/// The operators as a tree, each source's interest, the state that has no bound, and what makes
/// the result depend on timing.
pub fn explain(plan: &Plan) -> String {
    let output = plan.output();
    let kind = if output.updating { "updating" } else { "append-only" };
    let columns = list(output.schema.iter().map(|f| format!("{} {}", f.name, f.data_type)));
    let sections = [
        ("Result", vec![format!("{kind}: {columns}")]),
        ("Operators", tree(plan)),
        ("Interests", plan.sources.iter().map(interest).collect()),
        ("State", state_notes(plan)),
        ("Timing", timing_notes(plan)),
    ];
    let mut text = String::new();
    for (title, lines) in sections.iter().filter(|(_, lines)| !lines.is_empty()) {
        text += &format!("{title}\n  {}\n", lines.join("\n  "));
    }
    text
}

fn list(items: impl IntoIterator<Item = String>) -> String {
    let items: Vec<String> = items.into_iter().collect();
    if items.is_empty() { "no columns".to_owned() } else { items.join(", ") }
}

fn names(schema: &[Field]) -> Vec<String> {
    schema.iter().map(|field| field.name.clone()).collect()
}

fn tree(plan: &Plan) -> Vec<String> {
    let (mut lines, mut shown) = (Vec::new(), vec![false; plan.nodes.len()]);
    let mut pending = vec![(plan.nodes.len() - 1, 0)];
    while let Some((id, level)) = pending.pop() {
        let node = &plan.nodes[id];
        let head = format!("{}#{id} {}", "  ".repeat(level), node.operator.name());
        if std::mem::replace(&mut shown[id], true) {
            lines.push(format!("{head} (shared with the above)"));
        } else {
            lines.push(format!("{head} {}", details(plan, node)).trim_end().to_owned());
            pending.extend(node.inputs.iter().rev().map(|&input| (input, level + 1)));
        }
    }
    lines
}

/// Words for an operator's columns.
struct Columns(Vec<String>);

impl Columns {
    fn name(&self, column: usize) -> String {
        self.0[column].clone()
    }

    fn by(&self, keys: &[usize]) -> Option<String> {
        (!keys.is_empty()).then(|| format!("by {}", list(keys.iter().map(|&key| self.name(key)))))
    }

    fn order(&self, order: &[SortKey]) -> String {
        let key = |key: &SortKey| self.name(key.column) + if key.descending { " DESC" } else { "" };
        format!(
            "ordered by {}",
            if order.is_empty() { "arrival".into() } else { list(order.iter().map(key)) }
        )
    }

    fn condition(&self, condition: &Option<Expr>) -> Option<String> {
        condition.as_ref().map(|condition| format!("where {}", show(condition, &self.0)))
    }

    fn window(&self, window: &Window) -> String {
        let (name, mut lengths) = match window.kind {
            WindowKind::Tumble { size } => ("TUMBLE", vec![size]),
            WindowKind::Hop { slide, size } => ("HOP", vec![slide, size]),
            WindowKind::Cumulate { step, size } => ("CUMULATE", vec![step, size]),
            WindowKind::Session { gap } => ("SESSION", vec![gap]),
        };
        lengths.extend((window.offset != 0).then_some(window.offset));
        format!(
            "{name}({}, {})",
            self.name(window.time),
            list(lengths.into_iter().map(show_interval))
        )
    }

    fn rank(&self, rank: &Rank) -> Vec<Option<String>> {
        let kept = match rank.limit {
            NO_LIMIT => format!("ranks from {}", rank.skip + 1),
            limit => format!("ranks {} to {limit}", rank.skip + 1),
        };
        let per_window = rank.window_time.map(|_| "per window".to_owned());
        vec![Some(kept), self.by(&rank.keys), Some(self.order(&rank.order)), per_window]
    }

    fn join(&self, join: &Join, width: usize) -> Vec<Option<String>> {
        let pair = |[left, right]: [usize; 2]| (self.name(left), self.name(width + right));
        let timing = match join.timing {
            JoinTiming::Regular => "regular".to_owned(),
            JoinTiming::Static => "to a static table".to_owned(),
            JoinTiming::Window { .. } => "per window".to_owned(),
            JoinTiming::AsOf { times } => format!("as of {}", pair(times).0),
            JoinTiming::Interval { times, lower, upper } => {
                let ((left, right), [lower, upper]) =
                    (pair(times), [lower, upper].map(show_interval));
                format!("interval: {right} - {left} from {lower} to {upper}")
            }
        };
        let keys =
            join.keys[0].iter().zip(&join.keys[1]).map(|(&left, &right)| pair([left, right]));
        let keys = (!join.keys[0].is_empty())
            .then(|| format!("on {}", list(keys.map(|(a, b)| format!("{a} = {b}")))));
        vec![
            Some(format!("{:?}", join.kind).to_lowercase()),
            Some(timing),
            keys,
            self.condition(&join.condition),
        ]
    }
}

fn details(plan: &Plan, node: &Node) -> String {
    let inputs = || node.inputs.iter().map(|&input| &plan.nodes[input].schema);
    let input = Columns(inputs().take(2).flat_map(|schema| names(schema)).collect());
    let added =
        |from: usize, count: usize| (count > 0).then(|| list(names(&node.schema[from..][..count])));
    let parts = match &node.operator {
        Operator::Scan { source } => vec![Some(plan.sources[*source].table.name.clone())],
        Operator::Values { rows } => vec![Some(format!("{} row(s)", rows.len()))],
        Operator::Compute { filter, columns } => {
            vec![Some(list(columns.iter().map(|c| show(c, &input.0)))), input.condition(filter)]
        }
        Operator::Union => Vec::new(),
        Operator::Unnest { column, .. } => vec![Some(input.name(*column))],
        Operator::Windows { window, keys } => vec![Some(input.window(window)), input.by(keys)],
        Operator::Aggregate { keys, calls } => vec![added(keys.len(), calls.len()), input.by(keys)],
        Operator::WindowAggregate { window, keys, calls } => {
            vec![added(keys.len(), calls.len()), input.by(keys), Some(input.window(window))]
        }
        Operator::Over { keys, time, calls } => {
            let order =
                format!("ordered by {}", time.map_or("arrival".into(), |time| input.name(time)));
            vec![added(input.0.len(), calls.len()), input.by(keys), Some(order)]
        }
        Operator::Function(call) => {
            let reads = Vec::from_iter(call.reads.iter().map(|&column| input.name(column)));
            let called = format!("{}({})", call.function.name, reads.join(", "));
            let how = match call.mode {
                CallMode::Scalar { when } => when.map(|_| "for some rows".to_owned()),
                CallMode::Fold => Some("over all the rows of each group".to_owned()),
                _ => input.by(call.keys().unwrap_or_default()),
            };
            vec![Some(called), how, Some(user_functions::edition(&call.function))]
        }
        Operator::Rank(rank) => input.rank(rank),
        Operator::Sort { order, .. } => vec![Some(input.order(order))],
        Operator::Join(join) => input.join(join, inputs().next().map_or(0, Vec::len)),
    };
    parts.into_iter().flatten().collect::<Vec<_>>().join("; ")
}

fn interest(source: &Source) -> String {
    let columns = Columns(names(&source.schema()));
    let rows = columns.condition(&source.predicate).unwrap_or("all rows".to_owned());
    format!("{}: {}; {rows}", source.table.name, list(columns.0))
}

fn expires(call: &OverCall) -> bool {
    matches!(call, OverCall::Aggregate { frame: Frame::Range(Some(_)), .. })
}

/// What the node keeps for as long as the query runs.
fn growing_state(node: &Node) -> Option<&'static str> {
    match &node.operator {
        Operator::Aggregate { keys, .. } if !keys.is_empty() => Some("every key"),
        Operator::Aggregate { calls, .. } if calls.iter().any(|call| call.distinct) => {
            Some("every distinct value")
        }
        Operator::Over { keys, calls, .. } if !keys.is_empty() && !calls.iter().all(expires) => {
            Some("every key")
        }
        Operator::Rank(rank) if rank.window_time.is_some() => None,
        Operator::Rank(rank) if rank.limit == NO_LIMIT => Some("every row"),
        Operator::Rank(rank) if !rank.keys.is_empty() => Some("the leading rows of every key"),
        Operator::Sort { by_watermark: false, .. } => Some("every row"),
        Operator::Join(join) => match join.timing {
            JoinTiming::Regular => Some("every row of both inputs"),
            JoinTiming::AsOf { .. } => Some("the latest version of every key"),
            JoinTiming::Static => Some("every row of the static table"),
            JoinTiming::Interval { .. } | JoinTiming::Window { .. } => None,
        },
        _ => None,
    }
}

fn state_notes(plan: &Plan) -> Vec<String> {
    let (mut notes, mut watermarked) = (Vec::new(), Vec::new());
    for (id, node) in plan.nodes.iter().enumerate() {
        watermarked.push(match node.operator {
            Operator::Scan { source } => plan.sources[source].table.event_time.is_some(),
            _ => node.inputs.iter().any(|&input| watermarked[input]),
        });
        let name = node.operator.name();
        let waits = match &node.operator {
            Operator::Windows { window, .. } => window.is_session() && !window.processing_time,
            Operator::WindowAggregate { window, .. } => !window.processing_time,
            Operator::Over { time, .. } => time.is_some(),
            Operator::Rank(rank) => rank.window_time.is_some(),
            Operator::Join(join) => {
                !matches!(join.timing, JoinTiming::Regular | JoinTiming::Static)
            }
            _ => false,
        };
        if waits && !watermarked[id] {
            notes
                .push(format!("#{id} {name} has no bound: with no WATERMARK it waits for the end"));
        } else if matches!(&node.operator, Operator::Function(call) if call.keys().is_some()) {
            notes.push(format!("#{id} {name} keeps its own state, up to `function.state-mb`"));
        } else if let Some(kept) = growing_state(node) {
            notes.push(match plan.settings.state_ttl {
                Some(ttl) => format!("#{id} {name} keeps {kept}, until unused for {}", show_interval(ttl)),
                None => format!("#{id} {name} has no bound: it keeps {kept}; SET 'table.exec.state.ttl' to bound it"),
            });
        }
    }
    notes
}

fn timing_notes(plan: &Plan) -> Vec<String> {
    let reads_clock = plan.nodes.iter().any(|node| {
        matches!(node.operator, Operator::Over { time: None, .. })
            || !expressions(&node.operator).into_iter().all(is_deterministic)
    });
    let mut event_times = plan.sources.iter().filter_map(|source| source.table.event_time.as_ref());
    let causes = [
        (reads_clock, "PROCTIME() or the current time"),
        (plan.settings.state_ttl.is_some(), "a state TTL"),
        (event_times.any(|time| time.idle_timeout.is_some()), "an idle timeout"),
    ];
    let causes = causes.into_iter().filter(|(applies, _)| *applies);
    causes
        .map(|(_, cause)| format!("The result depends on timing, since it uses {cause}."))
        .collect()
}
