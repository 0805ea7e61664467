//! `GRANT` and `REVOKE`.

use super::Parser;
use super::ast::Statement;
use crate::catalog::Grant;
use crate::error::Result;

impl Parser<'_> {
    pub(super) fn grant(&mut self, revokes: bool) -> Result<Statement> {
        let mut grant = Grant { revokes, ..Grant::default() };
        self.refuse(&[("ALL", "name SELECT for an entity, or INSERT and ALTER for a client")])?;
        self.list(|parser| {
            match parser.expect_any("a privilege", &["SELECT", "INSERT", "ALTER"])? {
                "SELECT" if parser.sees("(") => {
                    let columns = parser.parenthesized_list(Self::any_name)?;
                    grant.select = true;
                    grant.columns = Some(columns.into_iter().map(|name| name.text).collect());
                }
                "SELECT" => (grant.select, grant.columns) = (true, None),
                "INSERT" => grant.insert = true,
                _ => grant.alter = true,
            }
            Ok(())
        })?;
        self.expect("ON")?;
        self.eat("TABLE");
        let table = self.table_name()?;
        self.expect(if revokes { "FROM" } else { "TO" })?;
        grant.grantees = self.list(Self::any_name)?.into_iter().map(|name| name.text).collect();
        Ok(Statement::Grant { table, grant })
    }
}
