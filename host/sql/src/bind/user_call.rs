//! Calls of users' functions, checked against their signatures.

use super::Binder;
use super::frame::Frame;
use crate::error::{Problem, Result, Span};
use crate::exprs::{all, is_not_null, null, place_in};
use crate::functions::{can_fail, common_type};
use crate::syntax::ast::Call;
use crate::user_functions;
use freshet_model::plan::{AggregateCall, AggregateFunction, FunctionKind, UserFunction};
use freshet_model::{DataType, Expr, Field, Function, Literal};

/// A bound argument, and where it was written.
pub(super) type Given = (Expr, Span);

pub(super) fn usage(function: &UserFunction) -> String {
    let arguments = Vec::from_iter(function.signature.arguments.iter().map(|it| it.name.as_str()));
    let (name, list) = (&function.name, arguments.join(", "));
    match function.signature.kind {
        FunctionKind::Scalar | FunctionKind::Aggregate => format!("SELECT {name}({list}) FROM t"),
        FunctionKind::Table => format!("FROM t, LATERAL TABLE({name}({list}))"),
        FunctionKind::Keyed => {
            let comma = if list.is_empty() { "" } else { ", " };
            format!("FROM {name}(TABLE t PARTITION BY key ORDER BY time{comma}{list})")
        }
    }
}

pub(super) fn misused(
    function: &UserFunction,
    span: Span,
    problem: impl std::fmt::Display,
) -> Problem {
    let UserFunction { name, signature, .. } = function;
    span.error(
        problem,
        format_args!("write {}; the function is {name}{signature}", usage(function)),
    )
}

pub(super) fn wrong_kind(function: &UserFunction, span: Span) -> Problem {
    let UserFunction { name, signature, .. } = function;
    misused(function, span, format_args!("the {} `{name}` cannot be used here", signature.kind))
}

/// Whether a value may be cast unasked. A cast that does not fit is an error, as any other is.
pub(super) fn converts(value: &Expr, to: &DataType) -> bool {
    let from = &value.data_type;
    common_type(from, to).as_ref() == Some(to)
        || from.is_integer() && to.is_numeric()
        || from.is_timestamp() && to.is_timestamp()
        || value.as_literal().is_some() && from.is_numeric() && to.is_float()
        || matches!(value.as_literal(), Some(Literal::Text(_))) && !to.is_nested()
}

impl Binder<'_> {
    pub(super) fn user_function(&self, name: &str) -> Option<UserFunction> {
        user_functions::find(&self.functions, name).cloned()
    }

    pub(super) fn fitted(
        &self,
        function: &UserFunction,
        to: &Field,
        (value, span): Given,
    ) -> Result<Expr> {
        if converts(&value, &to.data_type) {
            return self.cast(value, &to.data_type, span);
        }
        let (Field { name, data_type }, given) = (to, value.data_type);
        Err(span.error(
            format_args!("`{}` takes {data_type} for `{name}`, but this is {given}", function.name),
            format_args!("CAST it; the function is {}{}", function.name, function.signature),
        ))
    }

    pub(super) fn all_fitted(
        &self,
        function: &UserFunction,
        given: Vec<Given>,
        span: Span,
    ) -> Result<Vec<Expr>> {
        let parameters = &function.signature.arguments;
        if given.len() != parameters.len() {
            let (name, wanted, count) = (&function.name, parameters.len(), given.len());
            let problem = format!("`{name}` takes {wanted} argument(s), not {count}");
            return Err(misused(function, span, problem));
        }
        parameters.iter().zip(given).map(|(to, given)| self.fitted(function, to, given)).collect()
    }

    /// A call in an expression, whose `arguments` have been bound.
    pub(super) fn scalar_call(
        &self,
        function: UserFunction,
        call: &Call,
        arguments: Vec<Expr>,
        span: Span,
    ) -> Result<Expr> {
        if function.signature.kind != FunctionKind::Scalar {
            return Err(wrong_kind(&function, call.name.span));
        }
        let given = arguments.into_iter().zip(call.arguments.iter().map(|it| it.span)).collect();
        let arguments = self.all_fitted(&function, given, span)?;
        let result = function.signature.output[0].data_type.clone();
        self.placed(Ok(Expr::call(Function::User(function.into()), arguments, result)), span)
    }

    /// As [`Self::aggregate_call`].
    pub(super) fn user_aggregate(
        &mut self,
        frame: &mut Frame,
        function: UserFunction,
        (call, span): (&Call, Span),
        reads: &mut Vec<Expr>,
    ) -> Result<AggregateCall> {
        let values = self.values(frame, &call.arguments)?;
        let given = values.into_iter().zip(call.arguments.iter().map(|it| it.span)).collect();
        let arguments = self.all_fitted(&function, given, span)?;
        let filter = call.filter.as_ref().map(|it| self.condition(frame, it)).transpose()?;
        let mut counted = is_not_null(arguments[0].clone());
        let mut row = self.call("ROW", arguments, span)?;
        row.data_type = DataType::Row(function.signature.arguments.clone());
        if let Some(filter) = filter.clone().filter(|_| can_fail(&row)) {
            let (data_type, otherwise) = (row.data_type.clone(), null(row.data_type.clone()));
            row = Expr::call(Function::Case, vec![filter.clone(), row, otherwise], data_type);
            counted = self.call("CASE", vec![filter, counted], span)?;
        }
        let filter = all(filter.into_iter().chain([counted]).collect());
        Ok(AggregateCall {
            data_type: function.signature.output[0].data_type.clone(),
            function: AggregateFunction::User(function.into()),
            argument: Some(place_in(reads, row)),
            distinct: call.distinct,
            filter: filter.map(|condition| place_in(reads, condition)),
            text: self.session.text.brief(span),
        })
    }
}
