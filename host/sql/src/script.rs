//! Runs a script's statements in order.

use crate::bind::{Binder, Session, Target, View};
use crate::error::{Result, Span};
use crate::limits::with_deep_stack;
use crate::settings::{self, Settings};
use crate::syntax::ast::{self, Name, NamedQuery, Statement};
use crate::{Catalog, SqlError, explain, functions, syntax, user_functions};
use freshet_model::calendar::show_interval;
use freshet_model::{Field, Plan, Table, names};
use std::collections::VecDeque;

/// Statements that wait to be run, and the settings and views of those that have been.
#[derive(Default)]
pub struct Script {
    session: Session,
    pending: VecDeque<(Statement, Span)>,
}

/// A statement that has something to show.
#[derive(Clone, Debug)]
pub enum Step {
    Query(Query),
    /// A query whose results go to the table. They have its stored columns.
    Insert(Query, Box<Table>),
    /// The answer to `EXPLAIN`, `SHOW` or `DESCRIBE`, in whole lines.
    Text(String),
}

#[derive(Clone, Debug)]
pub struct Query {
    /// A script that holds the query, with the settings and views that it needs.
    pub sql: String,
    pub plan: Plan,
}

impl Script {
    /// Parses every statement, so that a syntax error comes before any effect. Errors name
    /// `origin` as the file.
    pub fn parse(origin: &str, text: &str) -> std::result::Result<Script, SqlError> {
        let mut script = Script::default();
        script.extend(origin, text).map(|()| script)
    }

    /// Adds statements to the same session, as a prompt does.
    pub fn extend(&mut self, origin: &str, text: &str) -> std::result::Result<(), SqlError> {
        let piece = self.session.text.append(origin, text);
        let statements = with_deep_stack(|| syntax::parse(&self.session.text, piece));
        self.pending.extend(statements.map_err(|problem| self.session.text.locate(problem))?);
        Ok(())
    }

    /// Drops the statements that have not been run.
    pub fn skip_pending(&mut self) {
        self.pending.clear();
    }

    /// Does what `SET 'key' = 'value'` does.
    pub fn set(&mut self, key: &str, value: &str) -> std::result::Result<(), String> {
        self.session.settings.set(key, value)
    }

    /// The value of `queries.run-on`, for the query that the last step gave.
    pub fn run_on(&self) -> Option<&str> {
        self.session.settings.run_on.as_deref()
    }

    /// Runs statements up to the next that has something to show. An error drops those that remain.
    pub fn next_step(
        &mut self,
        catalog: &mut dyn Catalog,
    ) -> std::result::Result<Option<Step>, SqlError> {
        let step = with_deep_stack(|| {
            while let Some((statement, span)) = self.pending.pop_front() {
                if let Some(step) = self.run(statement, span, catalog)? {
                    return Ok(Some(step));
                }
            }
            Ok(None)
        });
        step.map_err(|problem| {
            self.pending.clear();
            self.session.text.locate(problem)
        })
    }

    fn run(
        &mut self,
        statement: Statement,
        span: Span,
        catalog: &mut dyn Catalog,
    ) -> Result<Option<Step>> {
        let session = &mut self.session;
        let text = match statement {
            Statement::Query(query) => {
                return self.query(&query, None, catalog).map(|query| Some(Step::Query(query)));
            }
            Statement::Insert { table, columns, query } => {
                let target = Binder::new(session, catalog).target(&table, &columns)?;
                let query = self.query(&query, Some(&target), catalog)?;
                return Ok(Some(Step::Insert(query, Box::new(target.table))));
            }
            Statement::SetOptions { table, options } => {
                let options = options.into_iter().map(|(key, value)| (key.text, value.text));
                let changed = catalog.set_options(&table.text, options.collect());
                return changed.map(|()| None).map_err(|why| table.span.report(why));
            }
            Statement::Explain(query) => explain(&self.query(&query, None, catalog)?.plan),
            Statement::ShowTables => {
                let tables = catalog.table_names();
                listing(session.view_names().chain(tables.iter().map(String::as_str)))
            }
            Statement::ShowViews => listing(session.view_names()),
            Statement::ShowFunctions => {
                let users = catalog.functions();
                listing(
                    users
                        .iter()
                        .map(|it| it.name.as_str())
                        .chain(functions::names().iter().copied()),
                )
            }
            Statement::ShowUserFunctions => user_functions::listing(catalog.functions()),
            Statement::CreateFunction { name, path, definition } => {
                return user_functions::create(catalog, &name, &path, definition).map(|()| None);
            }
            Statement::DropFunction { name, if_exists } => {
                return user_functions::drop(catalog, &name, if_exists).map(|()| None);
            }
            Statement::Describe(name) => self.describe(&name, catalog)?,
            Statement::CreateTable(table) => {
                if session.view_names().any(|view| view == table.name.text) {
                    return Err(name_taken(&table.name, "a view", "choose another name"));
                }
                return Binder::new(session, catalog).create_table(&table).map(|()| None);
            }
            Statement::AddColumns { table, columns } => {
                let added = catalog.add_columns(&table.text, columns);
                return added.map(|()| None).map_err(|why| table.span.report(why));
            }
            Statement::Grant { table, grant } => {
                let granted = catalog.grant(&table.text, grant);
                return granted.map(|()| None).map_err(|why| table.span.report(why));
            }
            Statement::DropTable { name, if_exists } => {
                let dropped = catalog.drop_table(&name.text, if_exists);
                return dropped.map(|()| None).map_err(|why| name.span.report(why));
            }
            Statement::CreateView { view, if_not_exists, replace } => {
                return self
                    .create_view(view, span, [if_not_exists, replace], catalog)
                    .map(|()| None);
            }
            Statement::DropView { name, if_exists } => {
                return self.drop_view(&name, if_exists).map(|()| None);
            }
            Statement::Set { key, value } => {
                settings::check_key(&key.text).map_err(|why| key.span.report(why))?;
                session
                    .settings
                    .set(&key.text, &value.text)
                    .map_err(|why| value.span.report(why))?;
                return Ok(None);
            }
            Statement::Reset(Some(key)) => {
                session.settings.reset(&key.text).map_err(|why| key.span.report(why))?;
                return Ok(None);
            }
            Statement::Reset(None) => {
                session.settings = Settings::default();
                return Ok(None);
            }
        };
        Ok(Some(Step::Text(text)))
    }

    fn query(
        &self,
        query: &ast::Query,
        target: Option<&Target>,
        catalog: &mut dyn Catalog,
    ) -> Result<Query> {
        let (plan, views) = Binder::new(&self.session, catalog).plan(query, target)?;
        let statements = views
            .into_iter()
            .chain([query.span])
            .map(|span| self.session.text.get(span).to_owned());
        let statements: Vec<String> =
            self.session.settings.statements().chain(statements).collect();
        Ok(Query { sql: statements.join(";\n"), plan })
    }

    fn create_view(
        &mut self,
        definition: NamedQuery,
        statement: Span,
        [if_not_exists, replace]: [bool; 2],
        catalog: &mut dyn Catalog,
    ) -> Result<()> {
        let name = &definition.alias.name;
        let old = self.session.view_names().position(|view| view == name.text);
        let is_table = catalog.table_names().contains(&name.text);
        if if_not_exists && (is_table || old.is_some()) {
            return Ok(());
        } else if is_table {
            return Err(name_taken(name, "a table", "choose another name"));
        } else if old.is_some() && !replace {
            return Err(name_taken(name, "a view", "write CREATE OR REPLACE VIEW"));
        }
        Binder::new(&self.session, catalog).check_view(&definition, old)?;
        let view = View { definition, statement };
        match old {
            Some(old) => self.session.views[old] = view,
            None => self.session.views.push(view),
        }
        Ok(())
    }

    fn drop_view(&mut self, name: &Name, if_exists: bool) -> Result<()> {
        match names::find(&name.text, self.session.view_names()) {
            Ok(index) => drop(self.session.views.remove(index)),
            Err(_) if if_exists => {}
            Err(_) => {
                let fix = names::suggest(&name.text, self.session.view_names());
                return Err(name.span.error(format_args!("unknown view `{}`", name.text), fix));
            }
        }
        Ok(())
    }

    fn describe(&self, name: &Name, catalog: &mut dyn Catalog) -> Result<String> {
        let (schema, table) = Binder::new(&self.session, catalog).describe(name)?;
        let width = schema.iter().map(|field| field.name.chars().count()).max().unwrap_or(0);
        let line = |Field { name, data_type }: &Field| {
            let mut line = format!("{name:width$}  {data_type}");
            if table.as_ref().is_some_and(|table| table.primary_key.contains(name)) {
                line += "  PRIMARY KEY";
            }
            let time = table.as_ref().and_then(|table| table.event_time.as_ref());
            if let Some(time) = time.filter(|time| time.column == *name) {
                line += &format!("  WATERMARK {name} - {}", show_interval(time.delay));
            }
            line + "\n"
        };
        Ok(schema.iter().map(line).collect())
    }
}

fn name_taken(name: &Name, by: &str, fix: &str) -> crate::error::Problem {
    name.span.error(format_args!("there is {by} called `{}` already", name.text), fix)
}

fn listing<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    let mut names: Vec<&str> = names.into_iter().collect();
    names.sort_unstable();
    names.into_iter().flat_map(|name| [name, "\n"]).collect()
}
