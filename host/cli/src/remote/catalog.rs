//! The federation's streams, as the tables of a script.

use crate::local::LocalFunctions;
use crate::outcome::compiling;
use freshet_entity::{FunctionLimits, read_component};
use freshet_model::plan::UserFunction;
use freshet_model::{Field, Table, names};
use freshet_node::Client;
use freshet_sql::{Catalog, TableError};
use std::path::Path;

pub struct NodeCatalog {
    client: Client,
    /// In a dry run, the tables that would have been registered.
    drafts: Option<Vec<Table>>,
    /// And the functions.
    draft_functions: LocalFunctions,
}

impl NodeCatalog {
    pub fn new(client: Client) -> Self {
        Self { client, drafts: None, draft_functions: LocalFunctions::default() }
    }

    /// One that keeps new tables to itself.
    pub fn dry_run(client: Client) -> Self {
        Self { drafts: Some(Vec::new()), ..Self::new(client) }
    }

    fn for_real(&self) -> Result<&Client, String> {
        let refusal =
            "`explain` changes no stream or function\n  fix: run this statement with `freshet sql`";
        if self.drafts.is_some() { Err(refusal.into()) } else { Ok(&self.client) }
    }

    fn drafts(&self) -> &[Table] {
        self.drafts.as_deref().unwrap_or_default()
    }
}

impl Catalog for NodeCatalog {
    fn table(&mut self, name: &str) -> Result<Option<Table>, String> {
        if let Ok(index) = names::find(name, self.drafts().iter().map(|it| it.name.as_str())) {
            return Ok(Some(self.drafts()[index].clone()));
        }
        let found = self.client.find_stream(name).map_err(|error| format!("{error:#}"))?;
        Ok(found.map(|stream| stream.table))
    }

    /// These only serve to suggest a name, so a node that is gone is left to the next call to report.
    fn table_names(&mut self) -> Vec<String> {
        let streams = self.client.streams().unwrap_or_default();
        let tables = streams.iter().map(|stream| &stream.table).chain(self.drafts());
        tables.map(|table| table.name.clone()).collect()
    }

    fn create_table(&mut self, table: Table, if_not_exists: bool) -> Result<(), TableError> {
        freshet_node::check_stream(&table)?;
        match &mut self.drafts {
            Some(drafts) => drafts.push(table),
            None => self
                .client
                .create_stream(table, if_not_exists)
                .map_err(|error| TableError { option: None, message: format!("{error:#}") })?,
        }
        Ok(())
    }

    fn add_columns(&mut self, table: &str, columns: Vec<Field>) -> Result<(), String> {
        self.for_real()?.add_columns(table, columns).map_err(|error| format!("{error:#}"))
    }

    fn drop_table(&mut self, table: &str, if_exists: bool) -> Result<(), String> {
        self.for_real()?.drop_stream(table, if_exists).map_err(|error| format!("{error:#}"))
    }

    fn grant(&mut self, table: &str, grant: freshet_sql::Grant) -> Result<(), String> {
        self.for_real()?.grant(table, grant).map_err(|error| format!("{error:#}"))
    }
    /// A node that is gone is left to the next call to report, as above.
    fn functions(&mut self) -> Vec<UserFunction> {
        let drafts = self.draft_functions.defined.all().iter().cloned();
        drafts.chain(self.client.functions().unwrap_or_default()).collect()
    }

    fn create_function(&mut self, name: &str, path: &str, replaces: bool) -> Result<(), String> {
        if self.drafts.is_some() {
            return self.draft_functions.create(name, path, replaces);
        }
        // The limit that counts is the node's.
        let limits = FunctionLimits { component_bytes: 1 << 30, ..FunctionLimits::default() };
        let file = read_component(Path::new(path), &limits).map_err(|error| error.to_string())?;
        compiling(path, || self.client.create_function(name, file, replaces))
            .map_err(|error| format!("{error:#}"))
    }

    fn drop_function(&mut self, name: &str) -> Result<(), String> {
        self.for_real()?.drop_function(name).map_err(|error| format!("{error:#}"))
    }
}
