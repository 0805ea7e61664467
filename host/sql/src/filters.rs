//! Finds the parts of a filter that may run apart, and in any order.

use crate::exprs::{all, conjuncts};
use crate::functions::{any_call, can_fail, is_deterministic};
use freshet_model::function::Time;
use freshet_model::{Expr, Function};

/// A row's outcome in all the parts fits in a byte.
const MOST_PARTS: usize = 8;

/// A filter, as parts that commute and a rest that must come after them all.
#[derive(Debug)]
pub struct CommutingFilters {
    pub parts: Vec<Expr>,
    pub rest: Option<Expr>,
}

/// Each costly condition is a part, and the cheap ones together are another. The first condition
/// that can fail, and all after it, keep their order: they must see just the rows they did.
/// `None` if there would be fewer than two parts.
pub fn commuting_filters(filter: &Expr) -> Option<CommutingFilters> {
    let mut free = conjuncts([filter.clone()]);
    let fixed = free.iter().position(|part| can_fail(part) || !is_deterministic(part));
    let mut rest = free.split_off(fixed.unwrap_or(free.len()));
    let (costly, cheap): (Vec<_>, Vec<_>) = free.into_iter().partition(is_costly);
    let mut parts: Vec<_> = all(cheap).into_iter().chain(costly).collect();
    rest.splice(..0, parts.split_off(parts.len().min(MOST_PARTS)));
    (parts.len() > 1).then(|| CommutingFilters { parts, rest: all(rest) })
}

/// Whether it costs more than the copy of the rows that running it apart does.
fn is_costly(condition: &Expr) -> bool {
    any_call(condition, |function, _, _| {
        function.is_extended()
            || matches!(function, Function::Text(_) | Function::Time(Time::DateFormat))
    })
}
