//! Gives each call of a user's function an operator, since it runs in a component of its own.

mod aggregates;
mod joins;
mod scalars;

use crate::functions::any_call;
use crate::graph::{Graph, NodeId};
use freshet_model::plan::{Operator, Settings, UserCall};
use freshet_model::{Expr, Function};

pub fn calls_user(expr: &Expr) -> bool {
    any_call(expr, |function, _, _| matches!(function, Function::User(_)))
}

/// `root` must have been lowered.
pub fn separate_calls(
    graph: &mut Graph,
    root: NodeId,
    settings: &Settings,
) -> Result<NodeId, String> {
    let mut refusal = None;
    let root = graph.rewrite(root, |graph, id, inputs| match graph[id].operator.clone() {
        Operator::Compute { filter, columns } if filter.iter().chain(&columns).any(calls_user) => {
            scalars::compute(graph, inputs[0], filter, columns)
        }
        Operator::Values { rows } if rows.iter().flatten().any(calls_user) => {
            let row = |columns| {
                let input = graph.single_row();
                scalars::compute(graph, input, None, columns)
            };
            let rows = rows.into_iter().map(row).collect();
            graph.union(rows)
        }
        Operator::Join(join) if join.condition.iter().any(calls_user) => {
            joins::join(graph, join, [inputs[0], inputs[1]]).unwrap_or_else(|why| {
                refusal = Some(why);
                id
            })
        }
        operator @ (Operator::Aggregate { .. } | Operator::WindowAggregate { .. }) => {
            aggregates::grouped(graph, operator, inputs[0], settings)
        }
        Operator::Over { keys, time, calls } => {
            aggregates::over(graph, inputs[0], (keys, time), calls, settings)
        }
        operator => graph.add(operator, inputs),
    });
    refusal.map_or(Ok(root), Err)
}

/// Adds a call that gives one more column, and says which that is.
fn append(graph: &mut Graph, input: NodeId, call: UserCall) -> (NodeId, usize) {
    (graph.add(Operator::Function(call.into()), vec![input]), graph.width(input))
}
