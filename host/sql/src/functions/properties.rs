//! What the planner must know before it moves an expression.

use super::casts::may_fail;
use freshet_model::decimal::MAX_PRECISION;
use freshet_model::function::{Codec, Collection, Math, Text, Time};
use freshet_model::plan::{Operator, OverCall};
use freshet_model::{DataType, Expr, ExprKind, Function, Literal};

/// What an operator computes from each row.
pub fn expressions(operator: &Operator) -> Vec<&Expr> {
    match operator {
        Operator::Values { rows } => rows.iter().flatten().collect(),
        Operator::Compute { filter, columns } => filter.iter().chain(columns).collect(),
        Operator::Join(join) => join.condition.iter().collect(),
        Operator::Over { calls, .. } => (calls.iter())
            .filter_map(|call| match call {
                OverCall::Lag { default, .. } => default.as_ref(),
                OverCall::Aggregate { .. } => None,
            })
            .collect(),
        _ => Vec::new(),
    }
}

/// Whether a call anywhere in it passes a test of its function, arguments and type.
pub fn any_call(expr: &Expr, test: fn(&Function, &[Expr], &DataType) -> bool) -> bool {
    let mut found = false;
    expr.walk(&mut |inner| {
        if let ExprKind::Call(function, args) = &inner.kind {
            found |= test(function, args, &inner.data_type);
        }
    });
    found
}

/// Whether the same row always gives the same value.
pub fn is_deterministic(expr: &Expr) -> bool {
    !any_call(expr, |function, _, _| *function == Function::ProcessingTime)
}

/// Whether some row of an ordinary size may make it raise an error.
pub fn can_fail(expr: &Expr) -> bool {
    any_call(expr, call_can_fail)
}

fn call_can_fail(function: &Function, args: &[Expr], result: &DataType) -> bool {
    let literal = |index: usize| args.get(index).and_then(Expr::as_literal);
    let has_computed_pattern = || args.iter().skip(1).any(|arg| arg.as_literal().is_none());
    let may_overflow = match *result {
        DataType::Float | DataType::Double => false,
        DataType::Decimal { precision, .. } => precision == MAX_PRECISION,
        DataType::Date | DataType::Time(_) => literal(1).is_none(),
        DataType::Timestamp(..=6) | DataType::TimestampLtz(..=6) => literal(1).is_none(),
        _ => true,
    };
    match function {
        Function::User(_) => true,
        Function::Cast => may_fail(&args[0].data_type, result),
        Function::Add | Function::Subtract | Function::Multiply | Function::Negate => may_overflow,
        Function::Math(Math::Abs | Math::Round) => may_overflow,
        Function::Divide | Function::Modulo => match literal(1) {
            Some(Literal::Int(divisor)) => matches!(divisor, 0 | -1),
            Some(Literal::Decimal(divisor)) => *divisor == 0 || may_overflow,
            _ => !result.is_float(),
        },
        Function::Text(Text::Repeat | Text::Lpad | Text::Rpad)
        | Function::Time(Time::ToTimestampLtz | Time::Timestampdiff(_) | Time::Ceil(_))
        | Function::Collection(Collection::Element | Collection::MapFromArrays)
        | Function::Codec(Codec::FromBase64) => true,
        Function::Text(Text::Like)
        | Function::Time(Time::DateFormat | Time::ToTimestamp)
        | Function::Regexp(_) => has_computed_pattern(),
        _ => false,
    }
}
