//! The catalog of a local run: declared tables, and the files behind them.

use super::LocalFunctions;
use crate::arguments::split_pair;
use crate::outcome::WrongUsage;
use anyhow::{Result, anyhow, bail};
use freshet_connectors::{Connector, Credentials, row_options};
use freshet_formats::Input;
use freshet_model::plan::UserFunction;
use freshet_model::{Table, names};
use freshet_sql::{Catalog, TableError};
use std::collections::HashMap;

const STANDARD_INPUT: &str = "-";

#[derive(clap::Args)]
pub struct InputArgs {
    /// The file, folder or glob behind a table, or - for standard input; may be repeated.
    /// With no CREATE TABLE, the columns are inferred
    #[arg(long = "input", value_name = "NAME=PATH", value_parser = split_pair)]
    inputs: Vec<(String, String)>,
}

pub struct Files {
    tables: Vec<Table>,
    inputs: Vec<(String, String)>,
    /// Inputs that were opened to infer a table's columns. A pipe cannot be opened again.
    opened: HashMap<String, Input>,
    read_standard_input: bool,
    pub functions: LocalFunctions,
}

impl Files {
    pub fn new(InputArgs { inputs }: InputArgs) -> Result<Self> {
        for (index, (name, _)) in inputs.iter().enumerate() {
            if inputs[..index].iter().any(|(earlier, _)| earlier == name) {
                bail!(WrongUsage(format!(
                    "`--input {name}` is given twice\n  fix: give it once, with a quoted glob such \
                     as '{name}=data/*.csv' for several files"
                )));
            }
        }
        Ok(Self {
            tables: Vec::new(),
            inputs,
            opened: HashMap::new(),
            read_standard_input: false,
            functions: LocalFunctions::default(),
        })
    }

    fn input_named(&self, name: &str) -> Option<&(String, String)> {
        let found = names::find(name, self.inputs.iter().map(|(name, _)| name.as_str()));
        found.ok().map(|index| &self.inputs[index])
    }

    /// With all its options.
    pub fn table_named(&self, name: &str) -> Option<&Table> {
        let found = names::find(name, self.tables.iter().map(|table| table.name.as_str()));
        found.ok().map(|index| &self.tables[index])
    }

    pub fn unused_inputs(&self) -> impl Iterator<Item = &str> {
        let names = self.inputs.iter().map(|(name, _)| name.as_str());
        names.filter(|name| self.table_named(name).is_none())
    }

    /// The declaration of a table whose rows come through its connector, and not from plain files.
    pub fn connected(&self, name: &str) -> Option<&Table> {
        let is_plain = |table: &Table| match Connector::of(table) {
            Some(Connector::Files) => freshet_connectors::is_bounded(table),
            other => other.is_none(),
        };
        self.table_named(name).filter(|table| !is_plain(table) && self.input_named(name).is_none())
    }

    /// The rows of a table: its `--input`, or else its `'path'` option.
    pub fn open(&mut self, table: &Table) -> Result<Input> {
        if let Some(input) = self.opened.remove(&table.name) {
            return Ok(input);
        }
        let given = self.input_named(&table.name).map(|(_, path)| path.as_str());
        let declared = self
            .table_named(&table.name)
            .unwrap_or(table)
            .options
            .get("path")
            .map(|path| path.trim_start_matches("file://"));
        let path = given.or(declared).ok_or_else(|| self.no_input(&table.name))?.to_owned();
        if path == STANDARD_INPUT && std::mem::replace(&mut self.read_standard_input, true) {
            bail!(
                "standard input was read before `{}` wanted it\n  fix: save it to a file, or read \
                 it in one table and one query",
                table.name
            );
        }
        Ok(Input::open(&path)?)
    }

    fn no_input(&self, table: &str) -> anyhow::Error {
        let fix = match names::nearest(table, self.unused_inputs()) {
            Some(near) => format!("rename `--input {near}` to `--input {table}`"),
            None => format!("add --input {table}=FILE"),
        };
        anyhow!("table `{table}` has no input\n  fix: {fix}")
    }

    fn add(&mut self, mut table: Table) -> Result<()> {
        if table.columns.is_empty() {
            let mut input = self.open(&table)?;
            table.columns = input.infer_schema(&row_options(&table))?;
            self.opened.insert(table.name.clone(), input);
        }
        self.tables.push(table);
        Ok(())
    }
}

impl Catalog for Files {
    fn table(&mut self, name: &str) -> Result<Option<Table>, String> {
        if let (None, Some((input, _))) = (self.table_named(name), self.input_named(name)) {
            self.add(Table::new(input, Vec::new())).map_err(|error| error.to_string())?;
        }
        // A plan may go to another engine, which has no need of addresses and credentials.
        Ok(self.table_named(name).map(freshet_connectors::of_rows))
    }

    fn table_names(&mut self) -> Vec<String> {
        let declared = self.tables.iter().map(|table| table.name.as_str());
        declared.chain(self.unused_inputs()).map(String::from).collect()
    }

    fn create_table(&mut self, table: Table, if_not_exists: bool) -> Result<(), TableError> {
        let checked = match table.options.contains_key("connector") {
            true => freshet_connectors::check_table(&table, Credentials::AsWritten),
            false => freshet_formats::check_options(&table.options),
        };
        checked
            .map_err(|error| TableError { option: Some(error.option), message: error.message })?;
        let added = match self.tables.iter().any(|other| other.name == table.name) {
            true if if_not_exists => Ok(()),
            true => Err(anyhow!("table `{}` exists already\n  fix: use another name", table.name)),
            false => self.add(table),
        };
        added.map_err(|error| TableError { option: None, message: error.to_string() })
    }

    fn functions(&mut self) -> Vec<UserFunction> {
        self.functions.defined.all().to_vec()
    }

    fn create_function(&mut self, name: &str, path: &str, replaces: bool) -> Result<(), String> {
        self.functions.create(name, path, replaces)
    }

    fn drop_function(&mut self, name: &str) -> Result<(), String> {
        self.functions.defined.remove(name);
        Ok(())
    }
}
