//! How soon a query must hear of its stream.

use freshet_model::Plan;
use freshet_model::calendar::MINUTE;
use freshet_model::plan::{JoinTiming, Operator, Rank, Window, WindowKind};
use freshet_sql::functions::is_deterministic;
use serde::{Deserialize, Serialize};

/// Every zone's offset is a multiple of this.
const ZONE_STEP: i64 = 15 * MINUTE;

/// What a reader in a crowd is woken for. Whichever it is, it hears of all within a second.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Pace {
    /// Its rows.
    #[default]
    Rows,
    /// Only a watermark that reaches a multiple of this, since no result comes between them.
    Windows(i64),
    /// Every segment.
    Segments,
}

impl Pace {
    pub fn of(plan: &Plan) -> Self {
        let mut times = plan.sources.iter().flat_map(|source| &source.table.event_time);
        // Silence means something to a source with an idle timeout.
        if times.any(|time| time.idle_timeout.is_some()) {
            return Self::Segments;
        }
        let operators = || plan.nodes.iter().map(|node| &node.operator);
        let is_a_chain = plan.nodes.iter().all(|node| node.inputs.len() <= 1);
        match operators().find(|operator| !is_timeless(operator)) {
            Some(Operator::WindowAggregate { window, .. })
                if is_a_chain && let Some(step) = step(window) =>
            {
                Self::Windows(step)
            }
            _ if operators().any(awaits_watermarks) => Self::Segments,
            _ => Self::Rows,
        }
    }

    /// Whether a segment that takes the watermark from one value to another must wake the reader.
    pub(super) fn is_due(self, from: i64, to: i64) -> bool {
        match self {
            Self::Rows => false,
            Self::Windows(step) => from.div_euclid(step) != to.div_euclid(step),
            Self::Segments => true,
        }
    }
}

/// Whether it has no state, and gives the same for a row whenever that comes.
fn is_timeless(operator: &Operator) -> bool {
    match operator {
        Operator::Compute { filter, columns } => filter.iter().chain(columns).all(is_deterministic),
        other => other.keys(0).is_none(),
    }
}

/// A length of which every window's end is a multiple.
fn step(window: &Window) -> Option<i64> {
    let lengths = match window.kind {
        _ if window.processing_time => return None,
        WindowKind::Session { .. } => return None,
        WindowKind::Tumble { size } => [size, size],
        WindowKind::Hop { slide: step, size } | WindowKind::Cumulate { step, size } => [step, size],
    };
    Some(lengths.into_iter().chain([window.offset]).fold(ZONE_STEP, common_divisor))
}

fn common_divisor(a: i64, b: i64) -> i64 {
    if a == 0 { b } else { common_divisor(b.rem_euclid(a), a) }
}

pub(crate) fn awaits_watermarks(operator: &Operator) -> bool {
    match operator {
        Operator::WindowAggregate { window, .. } => !window.processing_time,
        Operator::Windows { window, .. } => window.is_session(),
        Operator::Over { time, .. } | Operator::Rank(Rank { window_time: time, .. }) => {
            time.is_some()
        }
        Operator::Sort { by_watermark, .. } => *by_watermark,
        Operator::Join(join) => join.timing != JoinTiming::Regular,
        _ => false,
    }
}
