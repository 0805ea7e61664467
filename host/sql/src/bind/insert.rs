//! `INSERT INTO`: gives a query's result the columns of a table.

use super::{Binder, Relation};
use crate::error::{Result, Span};
use crate::functions;
use crate::syntax::ast::Name;
use freshet_model::{DataType, Expr, Field, Literal, Table, names};

pub struct Target {
    pub table: Table,
    /// The stored column that each of the query's columns goes to.
    places: Vec<usize>,
}

impl Binder<'_> {
    pub fn target(mut self, name: &Name, columns: &[Name]) -> Result<Target> {
        if self.session.view_names().any(|view| view == name.text) {
            return Err(name.span.error(format_args!("`{}` is a view", name.text), "name a table"));
        }
        let table = self.catalog.table(&name.text).map_err(|why| name.span.report(why))?;
        let table = table.ok_or_else(|| self.unknown_table(name))?;
        let stored = || table.columns.iter().map(|field| field.name.as_str());
        let mut places = Vec::new();
        for Name { text, span } in columns {
            let place = names::find(text, stored()).map_err(|_| {
                let problem = format!("`{}` stores no column `{text}`", table.name);
                span.error(problem, names::suggest(text, stored()))
            })?;
            if places.contains(&place) {
                return Err(span.error(format_args!("`{text}` is given twice"), "remove one"));
            }
            places.push(place);
        }
        if columns.is_empty() {
            places.extend(0..table.columns.len());
        }
        Ok(Target { table, places })
    }

    /// Columns go by position. Those of the table that are left out are NULL.
    pub(super) fn fit(
        &mut self,
        result: Relation,
        target: &Target,
        span: Span,
    ) -> Result<Relation> {
        let Target { table, places } = target;
        if result.names.len() != places.len() {
            let wanted = Vec::from_iter(places.iter().map(|&at| table.columns[at].name.as_str()));
            let (given, name) = (result.names.len(), &table.name);
            let problem =
                format!("the query gives {given} column(s), and `{name}` takes {}", wanted.len());
            return Err(span
                .error(problem, format_args!("select a value for each of {}", wanted.join(", "))));
        }
        let mut values = Vec::new();
        for (place, Field { name, data_type }) in table.columns.iter().enumerate() {
            let Some(given) = places.iter().position(|&at| at == place) else {
                values.push(Expr::literal(Literal::Null, data_type.clone()));
                continue;
            };
            let value = self.graph.column(result.node, given);
            if !is_assignable(&value.data_type, data_type) {
                let problem = format!(
                    "`{}` is {}, and goes to the column `{name}`, which is {data_type}",
                    result.names[given], value.data_type
                );
                return Err(span.error(problem, "put the columns in the table's order, or CAST it"));
            }
            values.push(self.cast(value, data_type, span)?);
        }
        let names = table.columns.iter().map(|field| field.name.clone()).collect();
        Ok(Relation::new(self.graph.project(result.node, values), names))
    }
}

/// Within a family of types there is no need for a `CAST`, unless a fraction would be dropped.
fn is_assignable(from: &DataType, to: &DataType) -> bool {
    let has_fraction = from.is_float() || matches!(from, DataType::Decimal { scale: 1.., .. });
    let is_text_of_other = (*to == DataType::String) != (*from == DataType::String);
    *from == DataType::Null
        || functions::common_type(from, to).is_some()
            && !is_text_of_other
            && !(has_fraction && to.is_integer())
}
