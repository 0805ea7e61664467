//! A catalog of just the tables that a script declares, for planning with no rows at hand.

use crate::{Catalog, TableError};
use freshet_model::{Table, names};

#[derive(Default)]
pub struct Declared(Vec<Table>);

impl Catalog for Declared {
    fn table(&mut self, name: &str) -> Result<Option<Table>, String> {
        let found = names::find(name, self.0.iter().map(|table| table.name.as_str()));
        Ok(found.ok().map(|index| self.0[index].clone()))
    }

    fn table_names(&mut self) -> Vec<String> {
        self.0.iter().map(|table| table.name.clone()).collect()
    }

    fn create_table(&mut self, table: Table, _: bool) -> Result<(), TableError> {
        self.0.push(table);
        Ok(())
    }
}
