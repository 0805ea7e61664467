//! Calls of users' functions in `FROM`.

use super::frame::{Column, Frame};
use super::subquery::has_subquery;
use super::user_call::{misused, wrong_kind};
use super::window::Time;
use super::{Binder, unique};
use crate::error::{Result, Span};
use crate::exprs::constant;
use crate::syntax::ast::{self, Argument, Name, TableArgument, TableCall};
use freshet_model::plan::{CallMode, FunctionKind, Operator, UserCall, UserFunction};
use freshet_model::{Expr, ExprKind, Field, Literal, names};

/// The parameter by which Flink gives a process table function its time.
const ON_TIME: &str = "on_time";

fn literal(value: &Expr) -> Option<Literal> {
    match &value.kind {
        ExprKind::Literal(literal) => Some(literal.clone()),
        _ => constant(value).map(Literal::Int),
    }
}

/// The arguments of a call in `FROM`, sorted out.
#[derive(Default)]
struct Sorted<'q> {
    table: Option<&'q TableArgument>,
    time: Option<&'q ast::Expr>,
    /// One for each parameter.
    values: Vec<&'q ast::Expr>,
}

fn sort<'q>(function: &UserFunction, call: &'q TableCall) -> Result<Sorted<'q>> {
    let parameters = &function.signature.arguments;
    let known = || parameters.iter().map(|parameter| parameter.name.as_str());
    let (mut sorted, mut values) = (Sorted::default(), vec![None; parameters.len()]);
    let (is_keyed, mut position) = (function.signature.kind == FunctionKind::Keyed, 0);
    for (name, argument) in &call.arguments {
        let (is_extra, span) = match argument {
            Argument::Table(table) => {
                (!is_keyed || sorted.table.replace(table).is_some(), table.span)
            }
            Argument::Descriptor(time) => {
                let is_on_time =
                    name.as_ref().is_none_or(|it| it.text.eq_ignore_ascii_case(ON_TIME));
                (!is_keyed || !is_on_time || sorted.time.replace(time).is_some(), time.span)
            }
            Argument::Value(value) => {
                let place = match name {
                    Some(name) => names::find(&name.text, known()).map_err(|_| {
                        let problem =
                            format!("`{}` has no argument `{}`", function.name, name.text);
                        name.span.error(problem, names::suggest(&name.text, known()))
                    })?,
                    None => position,
                };
                position += 1;
                (values.get_mut(place).is_none_or(|slot| slot.replace(value).is_some()), value.span)
            }
        };
        if is_extra {
            let problem = format!("`{}` does not take this argument", function.name);
            return Err(misused(function, span, problem));
        }
    }
    if let Some((_, lacking)) = values.iter().zip(known()).find(|(value, _)| value.is_none()) {
        let problem = format!("`{}` lacks its argument `{lacking}`", function.name);
        return Err(misused(function, call.function.span, problem));
    }
    sorted.values = values.into_iter().flatten().collect();
    Ok(sorted)
}

impl Binder<'_> {
    fn table_function(&self, name: &Name) -> Result<UserFunction> {
        let function = self.user_function(&name.text).ok_or_else(|| {
            let known = self.functions.iter().map(|function| function.name.as_str());
            let built_in = ["TUMBLE", "HOP", "CUMULATE", "SESSION", "UNNEST"];
            let fix = match names::nearest(&name.text, known.chain(built_in)) {
                Some(nearest) => format!("did you mean `{nearest}`?"),
                None => "declare it with CREATE FUNCTION".to_owned(),
            };
            name.span.error(format_args!("unknown table function `{}`", name.text), fix)
        })?;
        match function.signature.kind {
            FunctionKind::Table | FunctionKind::Keyed => Ok(function),
            FunctionKind::Scalar | FunctionKind::Aggregate => Err(wrong_kind(&function, name.span)),
        }
    }

    /// A call that stands alone in `FROM`.
    pub(super) fn called_table<'q>(&mut self, call: &'q TableCall) -> Result<Frame<'q>> {
        let function = self.table_function(&call.function)?;
        if function.signature.kind == FunctionKind::Keyed {
            return self.process_table(function, call);
        }
        let mut frame = Frame::new(self.graph.single_row(), Vec::new());
        frame.columns = self.lateral_call(&mut frame, call, false)?;
        Ok(frame)
    }

    /// Repeats each of the frame's rows for each that the function gives, and gives the new columns.
    pub(super) fn lateral_call(
        &mut self,
        frame: &mut Frame,
        call: &TableCall,
        outer: bool,
    ) -> Result<Vec<Column>> {
        let function = self.table_function(&call.function)?;
        if function.signature.kind != FunctionKind::Table {
            return Err(wrong_kind(&function, call.function.span));
        }
        let values = sort(&function, call)?.values.into_iter();
        let given =
            values.map(|it| Ok((self.value(frame, it)?, it.span))).collect::<Result<_>>()?;
        let arguments = self.all_fitted(&function, given, call.function.span)?;
        let (input, reads) = self.graph.extend(frame.node, arguments);
        let call = UserCall { function, reads, mode: CallMode::Table { outer } };
        frame.node = self.graph.add(Operator::Function(call.into()), vec![input]);
        let names = self.graph[frame.node].schema.iter().map(|field| field.name.clone()).collect();
        let mut columns = Frame::over(&self.graph, frame.node, None, names).columns;
        Ok(columns.split_off(self.graph.width(input)))
    }

    fn process_table<'q>(
        &mut self,
        function: UserFunction,
        call: &'q TableCall,
    ) -> Result<Frame<'q>> {
        let Sorted { table, time, values } = sort(&function, call)?;
        let Some(table) = table else {
            let problem = format!("`{}` needs a table", function.name);
            return Err(misused(&function, call.function.span, problem));
        };
        let constants = self.constant_arguments(&function, &values)?;
        let mut frame = self.table(&table.input)?;
        let keys = self.values(&mut frame, &table.partition)?;
        let key_name = |(place, key): (usize, &Expr)| {
            let column = frame.columns.iter().find(|column| column.value == *key);
            column.map_or(format!("EXPR${place}"), |column| column.name.clone())
        };
        let mut names = Vec::from_iter(keys.iter().enumerate().map(key_name));
        let time = self.process_time(&mut frame, &function, table, time)?;
        if time.is_none() && self.graph[frame.node].updating {
            return Err(table.span.error(
                format_args!("`{}` needs rows that are never retracted", function.name),
                "apply it before the GROUP BY, top-N or outer join, or make that a windowed one",
            ));
        }
        let reads = function.signature.input.iter();
        let reads = reads.map(|field| self.read_column(&frame, &function, field, table.span));
        let reads = reads.collect::<Result<_>>()?;
        let (input, keys) = self.graph.extend(frame.node, keys);
        let (mut input, reads) = self.graph.extend(input, reads);
        if time.is_some() {
            let in_order = Operator::Over { keys: keys.clone(), time, calls: Vec::new() };
            input = self.graph.add(in_order, vec![input]);
        }
        let call = UserCall { function, reads, mode: CallMode::Keyed { keys, time, constants } };
        let node = self.graph.add(Operator::Function(call.into()), vec![input]);
        names.extend(self.graph[node].schema[names.len()..].iter().map(|it| it.name.clone()));
        Ok(Frame::over(&self.graph, node, None, unique(names)))
    }

    fn constant_arguments(
        &mut self,
        function: &UserFunction,
        values: &[&ast::Expr],
    ) -> Result<Vec<Literal>> {
        let mut constants = Vec::new();
        for (parameter, &written) in function.signature.arguments.iter().zip(values) {
            let problem = format!("the argument `{}` must be a literal", parameter.name);
            let not_literal = || misused(function, written.span, &problem);
            if has_subquery(written) || written.any(|it| matches!(it.kind, ast::ExprKind::Path(_)))
            {
                return Err(not_literal());
            }
            let value = self.constant(written)?;
            let value = Expr::literal(literal(&value).ok_or_else(not_literal)?, value.data_type);
            let value = self.fitted(function, parameter, (value, written.span))?;
            constants.push(literal(&value).ok_or_else(not_literal)?);
        }
        Ok(constants)
    }

    /// The column that `on_time` or `ORDER BY` names.
    fn process_time(
        &mut self,
        frame: &mut Frame,
        function: &UserFunction,
        table: &TableArgument,
        on_time: Option<&ast::Expr>,
    ) -> Result<Option<usize>> {
        let order = table.order.as_ref();
        if let Some(item) = order.filter(|item| item.descending) {
            return Err(item.expr.span.unsupported("a descending order of time", "remove DESC"));
        }
        let mut found = None;
        for expr in order.map(|item| &item.expr).into_iter().chain(on_time) {
            let Time::Event(column) = self.time(frame, expr, &format!("`{}`", function.name))?
            else {
                let fix = "name an event time, or none to take rows as they arrive";
                return Err(expr.span.unsupported("a function on processing time", fix));
            };
            if found.replace(column).is_some_and(|other| other != column) {
                return Err(expr.span.error("ORDER BY names another time", "remove one of them"));
            }
        }
        Ok(found)
    }

    fn read_column(
        &self,
        frame: &Frame,
        function: &UserFunction,
        field: &Field,
        span: Span,
    ) -> Result<Expr> {
        let name = [Name { text: field.name.clone(), span }];
        let (column, _) = frame.lookup(&name).map_err(|_| {
            let Field { name, data_type } = field;
            span.error(
                format_args!(
                    "`{}` reads a column `{name}` of type {data_type}, and this table has no such one",
                    function.name
                ),
                format_args!("rename a column, as in TABLE (SELECT *, x AS `{name}` FROM t)"),
            )
        })?;
        self.fitted(function, field, (column.value.clone(), span))
    }
}
