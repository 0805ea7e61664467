//! The conditions of a plan that its interests leave to the query.

use super::derive::is_matched_exactly;
use freshet_model::plan::{Join, Operator};
use freshet_model::{Expr, ExprKind, Function, Literal, Plan};
use freshet_sql::functions::{can_fail, is_deterministic, show};
use freshet_sql::{size, substitute};

/// A larger condition is not followed through another operator.
const MAX_TERMS: usize = 10_000;

/// Each condition that may remove rows which its source still sends, with its operator and why.
pub fn not_filtered_upstream(plan: &Plan) -> Vec<String> {
    let mut lines = Vec::new();
    for (id, node) in plan.nodes.iter().enumerate() {
        let (Operator::Compute { filter: Some(filter), .. }
        | Operator::Join(Join { condition: Some(filter), .. })) = &node.operator
        else {
            continue;
        };
        let inputs = node.inputs.iter().flat_map(|&input| &plan.nodes[input].schema);
        let names: Vec<String> = inputs.map(|field| field.name.clone()).collect();
        for condition in conjuncts(filter) {
            if let Some(why) = obstacle(plan, id, condition.clone()) {
                lines.push(format!("#{id} {}: {why}", show(condition, &names)));
            }
        }
    }
    lines
}

fn conjuncts(condition: &Expr) -> Vec<&Expr> {
    match &condition.kind {
        ExprKind::Call(Function::And, parts) => parts.iter().flat_map(conjuncts).collect(),
        // The planner writes this around a guard.
        ExprKind::Call(Function::Coalesce, parts)
            if parts.len() == 2 && parts[1].as_literal() == Some(&Literal::Bool(false)) =>
        {
            conjuncts(&parts[0])
        }
        _ => vec![condition],
    }
}

/// Follows a node's condition down to its source.
fn obstacle(plan: &Plan, mut id: usize, mut condition: Expr) -> Option<String> {
    if matches!(plan.nodes[id].operator, Operator::Join(_)) {
        return Some("it is tested on the pairs of a join".to_owned());
    }
    loop {
        id = plan.nodes[id].inputs[0];
        match &plan.nodes[id].operator {
            _ if can_fail(&condition) => return Some("it can fail".to_owned()),
            _ if !is_deterministic(&condition) => return Some("it reads the clock".to_owned()),
            Operator::Compute { columns, .. } if size(&condition) <= MAX_TERMS => {
                condition = substitute(condition, columns);
            }
            Operator::Scan { .. } if is_matched_exactly(&condition, &plan.settings.zone) => {
                return None;
            }
            Operator::Scan { .. } => {
                return Some("it is more than comparisons of columns with constants".to_owned());
            }
            other => return Some(format!("it comes after #{id} {}", other.name())),
        }
    }
}
