//! The federation's streams and this entity's tables, as a script sees them.

use super::Client;
use crate::queries::QUERY_TABLE;
use freshet_model::plan::UserFunction;
use freshet_model::{Field, Table};
use freshet_sql::{Catalog, Grant, TableError};
use std::collections::BTreeMap;

pub struct NodeCatalog {
    pub client: Client,
    /// Whether a query's name stands for its current table. Only a snapshot can read that.
    pub has_queries: bool,
}

impl NodeCatalog {
    pub fn new(client: Client) -> Self {
        Self { client, has_queries: false }
    }
}

fn in_words(error: anyhow::Error) -> String {
    format!("{error:#}")
}

impl Catalog for NodeCatalog {
    fn table(&mut self, name: &str) -> Result<Option<Table>, String> {
        match self.client.find_stream(name).map_err(in_words)? {
            None if self.has_queries => {
                let options = [(QUERY_TABLE.to_owned(), String::new())].into();
                let query = self.client.find_query(name).map_err(in_words)?;
                Ok(query.map(|it| Table { options, ..Table::new(it.status.name, it.schema) }))
            }
            stream => Ok(stream.map(|it| it.table)),
        }
    }

    /// These only serve to list and suggest, so a node that is gone is left to the next call to report.
    fn table_names(&mut self) -> Vec<String> {
        self.client.streams().unwrap_or_default().into_iter().map(|it| it.table.name).collect()
    }

    fn create_table(&mut self, table: Table, if_not_exists: bool) -> Result<(), TableError> {
        crate::check_table(&table)?;
        self.client
            .create_stream(table, if_not_exists)
            .map_err(|error| TableError { option: None, message: in_words(error) })
    }

    fn add_columns(&mut self, table: &str, columns: Vec<Field>) -> Result<(), String> {
        self.client.add_columns(table, columns).map_err(in_words)
    }

    fn set_options(
        &mut self,
        table: &str,
        options: BTreeMap<String, String>,
    ) -> Result<(), String> {
        self.client.set_options(table, options).map_err(in_words)
    }

    fn drop_table(&mut self, table: &str, if_exists: bool) -> Result<(), String> {
        self.client.drop_stream(table, if_exists).map_err(in_words)
    }

    fn grant(&mut self, table: &str, grant: Grant) -> Result<(), String> {
        self.client.grant(table, grant).map_err(in_words)
    }

    fn functions(&mut self) -> Vec<UserFunction> {
        self.client.functions().unwrap_or_default()
    }

    /// A path in a script that comes over a port would be opened on the node's machine.
    fn create_function(&mut self, name: &str, _: &str, _: bool) -> Result<(), String> {
        Err(format!(
            "CREATE FUNCTION reads a file, which cannot be done from here\n  fix: use `freshet sql`, or POST the component to /v1/functions/{name}"
        ))
    }

    fn drop_function(&mut self, name: &str) -> Result<(), String> {
        self.client.drop_function(name).map_err(in_words)
    }
}
