//! Resolves names and types, and builds a query's operators.

mod aggregate;
mod as_of;
mod expr;
mod frame;
mod from;
mod group;
mod insert;
mod over;
mod query;
mod select;
mod subquery;
mod table;
mod user_call;
mod user_table;
mod window;

pub use insert::Target;

use crate::error::{Problem, Result, Span, Text};
use crate::graph::{Graph, NodeId};
use crate::limits::{MAX_DEPTH, MAX_OPERATORS, too_deep};
use crate::settings::Settings;
use crate::syntax::ast::{Alias, Name, NamedQuery, Query};
use crate::{Catalog, optimize};
use freshet_model::plan::{MAX_SOURCES, UserFunction};
use freshet_model::{Expr, Plan, Schema, Table, names};
use std::collections::HashSet;

/// What earlier statements have left for a query to use.
#[derive(Default)]
pub struct Session {
    pub text: Text,
    pub settings: Settings,
    pub views: Vec<View>,
}

pub struct View {
    pub definition: NamedQuery,
    /// The whole `CREATE VIEW`.
    pub statement: Span,
}

impl Session {
    pub fn view_names(&self) -> impl Iterator<Item = &str> {
        self.views.iter().map(|view| view.definition.alias.name.text.as_str())
    }
}

/// The result of a query. Its node may have more columns than it has names.
#[derive(Clone)]
struct Relation {
    node: NodeId,
    names: Vec<String>,
    /// What ties a row of a correlated subquery to a row of the outer query.
    links: Vec<Expr>,
    /// Whether there is at most one row for each row of the outer query.
    is_single: bool,
}

impl Relation {
    fn new(node: NodeId, names: Vec<String>) -> Self {
        Self { node, names, links: Vec::new(), is_single: false }
    }
}

/// A view or `WITH` query that has been bound.
struct Definition {
    name: Name,
    relation: Relation,
}

pub struct Binder<'a> {
    session: &'a Session,
    catalog: &'a mut dyn Catalog,
    functions: Vec<UserFunction>,
    graph: Graph,
    /// The `WITH` queries in scope, innermost last.
    with: Vec<Definition>,
    /// The views used so far, each after those that it uses.
    views: Vec<(&'a View, Relation)>,
    /// The columns of the queries that the one being bound is inside, for errors.
    enclosing: Vec<Vec<frame::Column>>,
    /// The views that are being bound.
    open_views: Vec<usize>,
    /// The definitions that have been read, and those that have been read again.
    read: HashSet<Span>,
    reread: HashSet<Span>,
    depth: usize,
}

impl<'a> Binder<'a> {
    pub fn new(session: &'a Session, catalog: &'a mut dyn Catalog) -> Self {
        Self {
            session,
            functions: catalog.functions(),
            catalog,
            graph: Graph::default(),
            with: Vec::new(),
            views: Vec::new(),
            enclosing: Vec::new(),
            open_views: Vec::new(),
            read: HashSet::new(),
            reread: HashSet::new(),
            depth: 0,
        }
    }

    /// The plan of a query, and the statements of the views that it uses.
    pub fn plan(mut self, query: &Query, target: Option<&Target>) -> Result<(Plan, Vec<Span>)> {
        let mut result = self.result(query)?;
        if !self.reread.is_empty() {
            // Only now is it known which definitions are shared, and must keep filters out.
            let reread = self.reread;
            self = Self { reread, ..Self::new(self.session, self.catalog) };
            result = self.result(query)?;
        }
        if let Some(target) = target {
            result = (self.fit(result.0, target, query.span)?, Vec::new());
        }
        let (Relation { node, names, .. }, order) = result;
        let settings = &self.session.settings;
        let plan = optimize::plan(self.graph, node, unique(names), order, settings.plan.clone());
        let mut plan = plan.map_err(|why| query.span.report(why))?;
        for time in plan.sources.iter_mut().filter_map(|source| source.table.event_time.as_mut()) {
            time.idle_timeout = time.idle_timeout.or(settings.idle_timeout);
        }
        Ok((plan, self.views.iter().map(|(view, _)| view.statement).collect()))
    }

    /// Checks a view that is about to be given the place `replaced` among the session's views.
    pub fn check_view(mut self, view: &NamedQuery, replaced: Option<usize>) -> Result<()> {
        self.open_views.extend(replaced);
        self.definition(view).map(drop)
    }

    /// The columns of a table or view.
    pub fn describe(mut self, name: &Name) -> Result<(Schema, Option<Table>)> {
        let Relation { node, names, .. } = self.named(name)?;
        let mut schema = self.graph[node].schema.clone();
        schema.iter_mut().zip(names).for_each(|(field, name)| field.name = name);
        let table = self.graph.sources.pop().filter(|_| self.views.is_empty());
        Ok((schema, table.map(|source| source.table)))
    }

    fn nested<T>(&mut self, span: Span, bind: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return Err(too_deep(span));
        }
        let bound = bind(self)?;
        self.depth -= 1;
        self.check_size(span)?;
        Ok(bound)
    }

    fn check_size(&self, span: Span) -> Result<()> {
        if self.graph.node_count() <= MAX_OPERATORS {
            return Ok(());
        }
        let problem = format!("this query is too large: the limit is {MAX_OPERATORS} operators");
        Err(span.error(problem, "split it into several queries"))
    }

    fn definition(&mut self, named: &NamedQuery) -> Result<Relation> {
        let mut relation = self.query(&named.query, None)?;
        relation.names = unique(renamed(relation.names, &named.alias)?);
        if self.reread.contains(&named.alias.name.span) {
            self.graph.share(relation.node);
        }
        Ok(relation)
    }

    fn note_read(&mut self, definition: Span) {
        if !self.read.insert(definition) {
            self.reread.insert(definition);
        }
    }

    /// A `WITH` query, a view or a table, in that order.
    fn named(&mut self, name: &Name) -> Result<Relation> {
        let innermost =
            |test: &dyn Fn(&str) -> bool| self.with.iter().rfind(|d| test(&d.name.text));
        let alike = |other: &str| other.to_lowercase() == name.text.to_lowercase();
        let with = innermost(&|other| other == name.text).or_else(|| innermost(&alike));
        let with = with.map(|found| (found.name.clone(), found.relation.clone()));
        if let Some((defined, relation)) =
            with.filter(|(found, _)| self.is_meant(name, &found.text))
        {
            self.note_read(defined.span);
            return Ok(relation);
        }
        let session = self.session;
        match names::find(&name.text, session.view_names()) {
            Ok(index) if self.is_meant(name, &session.views[index].definition.alias.name.text) => {
                self.view(name, index)
            }
            _ => self.stored_table(name),
        }
    }

    /// A name that matches only by ignoring case gives way to a table with the exact name.
    fn is_meant(&mut self, name: &Name, candidate: &str) -> bool {
        candidate == name.text || !self.catalog.table_names().contains(&name.text)
    }

    fn view(&mut self, name: &Name, index: usize) -> Result<Relation> {
        let view = &self.session.views[index];
        self.note_read(view.definition.alias.name.span);
        if let Some((_, known)) = self.views.iter().find(|(v, _)| v.statement == view.statement) {
            return Ok(known.clone());
        }
        if self.open_views.contains(&index) {
            let problem = format!("the view `{}` would depend on itself", name.text);
            return Err(name.span.error(problem, "give the new view another name"));
        }
        self.open_views.push(index);
        let with = std::mem::take(&mut self.with);
        let relation = self.definition(&view.definition)?;
        self.with = with;
        self.open_views.pop();
        self.views.push((view, relation.clone()));
        Ok(relation)
    }

    fn stored_table(&mut self, name: &Name) -> Result<Relation> {
        let table = self.catalog.table(&name.text).map_err(|why| name.span.report(why))?;
        let table = table.ok_or_else(|| self.unknown_table(name))?;
        let (node, names) = self.graph.table(table);
        if self.graph.sources.len() > MAX_SOURCES {
            let problem = format!("a query may read at most {MAX_SOURCES} tables");
            return Err(name.span.error(problem, "read several files as one table, with a glob"));
        }
        Ok(Relation::new(node, names))
    }

    fn unknown_table(&mut self, name: &Name) -> Problem {
        let tables = self.catalog.table_names();
        let with = self.with.iter().map(|definition| definition.name.text.as_str());
        let known: Vec<&str> = with
            .chain(self.session.view_names())
            .chain(tables.iter().map(String::as_str))
            .collect();
        let fix = match known[..] {
            [] => format!(
                "declare it with CREATE TABLE, or give `run` its file: --input {}=PATH",
                name.text
            ),
            _ => names::suggest(&name.text, known),
        };
        name.span.error(format_args!("unknown table `{}`", name.text), fix)
    }
}

/// Whether a name in upper case means something before `(`, and is no scalar function's.
pub fn is_special(name: &str) -> bool {
    aggregate::is_aggregate(name, &[])
        || over::NAMES.contains(&name)
        || window::group_function(name).is_some()
        || ["UNNEST", "DESCRIPTOR", "EXISTS", "CAST", "TRY_CAST", "TABLE"].contains(&name)
}

/// The column names that an alias gives.
fn renamed(names: Vec<String>, alias: &Alias) -> Result<Vec<String>> {
    if alias.columns.is_empty() {
        return Ok(names);
    }
    if alias.columns.len() != names.len() {
        let (name, given, wanted) = (&alias.name.text, alias.columns.len(), names.len());
        let problem = format!("`{name}` has {wanted} column(s), but {given} name(s) are given");
        return Err(alias
            .name
            .span
            .error(problem, format_args!("name each of {}", names.join(", "))));
    }
    Ok(alias.columns.iter().map(|column| column.text.clone()).collect())
}

/// Numbers the repeats of a name, as Flink does: `id`, `id0`, `id1`.
fn unique(mut names: Vec<String>) -> Vec<String> {
    let mut taken: HashSet<String> = names.iter().cloned().collect();
    let mut seen = HashSet::new();
    for name in &mut names {
        if !seen.insert(name.clone()) {
            let free = (0..).map(|n| format!("{name}{n}")).find(|new| taken.insert(new.clone()));
            *name = free.unwrap_or_default();
        }
    }
    names
}
