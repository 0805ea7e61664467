//! The node's catalog, with what only a command can do: read a component from a file, or try a
//! script without effect.

use crate::local::LocalFunctions;
use crate::outcome::compiling;
use freshet_entity::{FunctionLimits, read_component};
use freshet_model::plan::UserFunction;
use freshet_model::{Field, Table, names};
use freshet_node::{Client, NodeCatalog};
use freshet_sql::{Catalog, Grant, TableError};
use std::collections::BTreeMap;
use std::path::Path;

pub struct RemoteCatalog {
    node: NodeCatalog,
    /// In a dry run, the tables that would have been registered.
    drafts: Option<Vec<Table>>,
    /// And the functions.
    draft_functions: LocalFunctions,
}

impl RemoteCatalog {
    pub fn new(client: Client) -> Self {
        Self {
            node: NodeCatalog::new(client),
            drafts: None,
            draft_functions: LocalFunctions::default(),
        }
    }

    /// Lets a query's name stand for its current table, as it does in a snapshot.
    pub fn with_queries(mut self, has_queries: bool) -> Self {
        self.node.has_queries = has_queries;
        self
    }
    /// One that keeps new tables to itself.
    pub fn dry_run(client: Client) -> Self {
        Self { drafts: Some(Vec::new()), ..Self::new(client) }
    }

    fn for_real(&mut self) -> Result<&mut NodeCatalog, String> {
        let refusal =
            "`explain` changes no stream or function\n  fix: run this statement with `freshet sql`";
        if self.drafts.is_some() { Err(refusal.into()) } else { Ok(&mut self.node) }
    }

    fn drafts(&self) -> &[Table] {
        self.drafts.as_deref().unwrap_or_default()
    }
}

impl Catalog for RemoteCatalog {
    fn table(&mut self, name: &str) -> Result<Option<Table>, String> {
        match names::find(name, self.drafts().iter().map(|it| it.name.as_str())) {
            Ok(index) => Ok(Some(self.drafts()[index].clone())),
            Err(_) => self.node.table(name),
        }
    }

    fn table_names(&mut self) -> Vec<String> {
        self.node
            .table_names()
            .into_iter()
            .chain(self.drafts().iter().map(|it| it.name.clone()))
            .collect()
    }

    fn create_table(&mut self, table: Table, if_not_exists: bool) -> Result<(), TableError> {
        match &mut self.drafts {
            Some(drafts) => freshet_node::check_table(&table).map(|()| drafts.push(table)),
            None => self.node.create_table(table, if_not_exists),
        }
    }

    fn add_columns(&mut self, table: &str, columns: Vec<Field>) -> Result<(), String> {
        self.for_real()?.add_columns(table, columns)
    }

    fn set_options(
        &mut self,
        table: &str,
        options: BTreeMap<String, String>,
    ) -> Result<(), String> {
        self.for_real()?.set_options(table, options)
    }

    fn drop_table(&mut self, table: &str, if_exists: bool) -> Result<(), String> {
        self.for_real()?.drop_table(table, if_exists)
    }

    fn grant(&mut self, table: &str, grant: Grant) -> Result<(), String> {
        self.for_real()?.grant(table, grant)
    }

    fn functions(&mut self) -> Vec<UserFunction> {
        self.draft_functions.defined.all().iter().cloned().chain(self.node.functions()).collect()
    }

    fn create_function(&mut self, name: &str, path: &str, replaces: bool) -> Result<(), String> {
        if self.drafts.is_some() {
            return self.draft_functions.create(name, path, replaces);
        }
        // The limit that counts is the node's.
        let limits = FunctionLimits { component_bytes: 1 << 30, ..FunctionLimits::default() };
        let file = read_component(Path::new(path), &limits).map_err(|error| error.to_string())?;
        compiling(path, || self.node.client.create_function(name, file, replaces))
            .map_err(|error| format!("{error:#}"))
    }

    fn drop_function(&mut self, name: &str) -> Result<(), String> {
        self.for_real()?.drop_function(name)
    }
}
