//! The commands' calls about the ledger.

use super::Client;
use crate::api::{LedgerScope, Statement};
use crate::{Home, ledger};
use anyhow::{Result, bail};
use freshet_store::Folder;
use std::path::Path;
use ureq::http::Method;

impl Client {
    /// Has the node in a folder settle with its peers, and verify and sum up its records. If it is
    /// stopped, the records are read as they are.
    pub fn ledger(folder: &Path, scope: &LedgerScope) -> Result<Statement> {
        let home = Home::open(folder)?;
        if Folder::at(folder).is_locked()? || home.is_client() {
            return Self::connect(folder)?.patient().json(Method::POST, "ledger", Some(scope));
        }
        if let Some(entity) = home.employer()? {
            bail!(
                "{}: this processor is not running, and its entity's head keeps the ledger\n  \
                 fix: start it, or give --dir the folder of `{entity}`",
                folder.display()
            );
        }
        let mut statement =
            ledger::audit(&home, &home.directory()?, home.identity()?.entity, scope)?;
        let warning = "the node is not running, so nothing was settled with other entities";
        statement.warnings.push(warning.to_owned());
        Ok(statement)
    }
}
