//! Which queries are small enough to run in one lane, and to share wasm instances with others.
//!
//! Running out of memory is a trap, which ends all that an instance holds. So an operator shares
//! only if one call can make it take no more than a known multiple of its input. Its lane checks
//! each batch before the call and the state after it, and leaves for an instance of its own in time.

use freshet_model::expr::Literal;
use freshet_model::function::{Text, Time};
use freshet_model::plan::{AggregateFunction, Node, Operator, WindowKind};
use freshet_model::{Batch, DataType, Expr, ExprKind, Function, Plan};
use freshet_sql::functions::expressions;

/// An entity's first queries have all its threads, and instances of their own.
pub const ROOMY_QUERIES: usize = 32;
/// With more state than this, a chain leaves its shared instance.
pub const SHARED_STATE_BYTES: u64 = 1 << 20;
/// What one call may take of a shared instance, at worst.
const SHARED_CALL_BYTES: usize = 256 << 20;
const MOST_SWELLING: usize = 1024;
/// That one row is in. One call may close them all, while its neighbours wait.
const MOST_WINDOWS: i64 = 100;
/// The longest constant. It is also above any scalar, or one written as text.
const VALUE_BYTES: usize = 128;

/// At most how many times the size of its input all that a plan computes from it can be. `None` if
/// there is no such bound, or only a large one.
pub fn swelling(plan: &Plan) -> Option<usize> {
    // Of the widest value so far, as a multiple of an input row.
    let (mut widest, mut total) = (1, 0_usize);
    for node in plan.nodes.iter().filter(|node| !matches!(node.operator, Operator::Scan { .. })) {
        if !is_bounded(node) {
            return None;
        }
        let before = widest;
        for expression in expressions(&node.operator) {
            widest = widest.max(size(expression, before, &mut total)?);
        }
        total += node.schema.len() * widest;
    }
    (total <= MOST_SWELLING).then_some(total.max(1))
}

/// Whether a batch is small enough for a shared instance.
pub fn fits_shared(batch: &Batch, swelling: usize) -> bool {
    (batch.byte_size() + batch.rows * VALUE_BYTES).saturating_mul(swelling) <= SHARED_CALL_BYTES
}

/// Whether it gives and keeps at most about a row for each that it takes.
fn is_bounded(node: &Node) -> bool {
    let calls = match &node.operator {
        Operator::Compute { .. } => return true,
        Operator::Aggregate { calls, .. } => calls,
        Operator::WindowAggregate { window, calls, .. } => match window.kind {
            WindowKind::Tumble { .. } => calls,
            WindowKind::Hop { slide: step, size } | WindowKind::Cumulate { step, size }
                if size <= step.saturating_mul(MOST_WINDOWS) =>
            {
                calls
            }
            _ => return false,
        },
        _ => return false,
    };
    let gathers = |it| matches!(it, &AggregateFunction::ListAgg(_) | AggregateFunction::ArrayAgg);
    !calls.iter().any(|call| gathers(&call.function))
}

/// A bound on a value, given one on each column. Adds those of all its parts to `total`.
fn size(expression: &Expr, column: usize, total: &mut usize) -> Option<usize> {
    let own = match &expression.kind {
        ExprKind::Column(_) => return Some(column),
        ExprKind::Literal(Literal::Text(text)) => return (text.len() <= VALUE_BYTES).then_some(1),
        ExprKind::Literal(Literal::Bytes(data)) => return (data.len() <= VALUE_BYTES).then_some(1),
        ExprKind::Literal(_) => return Some(1),
        ExprKind::Call(function, arguments) => {
            let sizes = arguments.iter().map(|argument| size(argument, column, total));
            let given = sizes.sum::<Option<usize>>()?.max(1);
            let is_text = matches!(expression.data_type, DataType::String | DataType::Bytes);
            let takes_nested = arguments.iter().any(|argument| argument.data_type.is_nested());
            match function {
                _ if function.is_extended() => return None,
                _ if !is_text && !expression.data_type.is_nested() => 1,
                Function::Case | Function::Coalesce | Function::NullIf | Function::Field(_) => {
                    given
                }
                Function::Cast | Function::TryCast if is_text && !takes_nested => 3 * given,
                Function::Text(Text::Upper | Text::Lower | Text::Initcap) => 3 * given,
                Function::Time(Time::DateFormat) => 4 * given,
                Function::Text(
                    Text::Concat
                    | Text::Substring
                    | Text::Right
                    | Text::Btrim
                    | Text::Ltrim
                    | Text::Rtrim
                    | Text::SplitIndex,
                ) => given,
                _ => return None,
            }
        }
    };
    *total += own;
    (*total <= MOST_SWELLING).then_some(own)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tests::plan;

    #[test]
    fn only_what_cannot_swell_is_small() {
        let is_small = |query: &str| swelling(&plan(query)).is_some();
        assert!(is_small("SELECT k, 'high: ' || CAST(v AS STRING) FROM t WHERE k = 1 AND v > 2"));
        assert!(is_small("SELECT k, SUM(v), COUNT(DISTINCT v) FROM t GROUP BY k"));
        assert!(!is_small("SELECT k FROM t WHERE REPEAT('x', CAST(v AS INT)) = 'x'"));
        assert!(!is_small("SELECT k, ARRAY_AGG(v) FROM t GROUP BY k"));
        assert!(!is_small("SELECT k FROM t JOIN u ON k = j"));
        assert!(!is_small(&format!("SELECT k, '{}' FROM t", "x".repeat(200))));
    }
}
