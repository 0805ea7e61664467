//! Where a script finds and declares its tables.

use freshet_model::plan::UserFunction;
use freshet_model::{Field, Table};
use std::collections::BTreeMap;

/// The tables that a script can read: files for `freshet run`, streams in a federation.
pub trait Catalog {
    /// The table that `name` means, by the rule of [`freshet_model::names::find`]. It is asked
    /// only for names that are no view or `WITH` query.
    fn table(&mut self, name: &str) -> Result<Option<Table>, String>;

    fn table_names(&mut self) -> Vec<String>;

    /// Checks the table's options and adds it. A table with no columns is to have them inferred.
    fn create_table(&mut self, table: Table, if_not_exists: bool) -> Result<(), TableError>;

    /// Appends columns, which are NULL in the rows that the table has already.
    fn add_columns(&mut self, _table: &str, _columns: Vec<Field>) -> Result<(), String> {
        Err("ALTER TABLE is not supported outside a federation\n  \
             fix: change the CREATE statement instead"
            .into())
    }

    /// Changes some options of a table that has a connector.
    fn set_options(
        &mut self,
        _table: &str,
        _options: BTreeMap<String, String>,
    ) -> Result<(), String> {
        Err("ALTER TABLE is not supported outside a federation\n  \
         fix: change the CREATE statement instead"
            .into())
    }

    fn drop_table(&mut self, _table: &str, _if_exists: bool) -> Result<(), String> {
        Err("DROP TABLE is not supported outside a federation\n  \
             fix: declare the new table under another name"
            .into())
    }

    fn grant(&mut self, _table: &str, _grant: Grant) -> Result<(), String> {
        Err("GRANT and REVOKE are not supported outside a federation\n  \
             fix: run this statement with `freshet sql`"
            .into())
    }

    /// The current version of each user's function.
    fn functions(&mut self) -> Vec<UserFunction> {
        Vec::new()
    }

    /// Loads the component at `path`, and defines a function by the rules of [`crate::Functions`].
    fn create_function(&mut self, _name: &str, _path: &str, _replaces: bool) -> Result<(), String> {
        Err("CREATE FUNCTION is not supported here\n  fix: use `freshet run` or `freshet sql`"
            .into())
    }

    /// `name` is that of one of [`Self::functions`].
    fn drop_function(&mut self, _name: &str) -> Result<(), String> {
        Ok(())
    }
}

/// Why a catalog refused a table.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TableError {
    /// The key in the `WITH` clause that the error should point at.
    pub option: Option<String>,
    pub message: String,
}

/// A `GRANT` or a `REVOKE`.
#[derive(Clone, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(default)]
pub struct Grant {
    pub revokes: bool,
    pub select: bool,
    /// The only columns that `select` is about.
    pub columns: Option<Vec<String>>,
    pub insert: bool,
    pub alter: bool,
    pub grantees: Vec<String>,
}
