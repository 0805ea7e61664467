//! The values of `${secret:NAME}`, each in a file of the first node's folder that only its owner
//! may read. They are looked up whenever a connector connects.

use crate::Home;
use crate::streams::Unknown;
use anyhow::{Context, Result, ensure};
use freshet_connectors::{Secrets, check_secret_name};
use freshet_store::Folder;
use std::sync::Arc;

pub(crate) const FOLDER: &str = "secrets";
const MAX_BYTES: usize = 64 << 10;

#[derive(Clone)]
pub struct SecretStore(Folder);

impl SecretStore {
    pub fn of(home: &Home) -> Self {
        Self(Folder::at(home.path().join(FOLDER)))
    }

    pub fn names(&self) -> Result<Vec<String>> {
        Ok(self.0.list()?.into_iter().filter(|name| check_secret_name(name).is_ok()).collect())
    }

    pub fn set(&self, name: &str, value: &str) -> Result<()> {
        check_secret_name(name)?;
        ensure!(
            (1..=MAX_BYTES).contains(&value.len()),
            "the secret `{name}` has {} bytes\n  fix: give it from 1 to {MAX_BYTES}",
            value.len()
        );
        self.0.create_durably()?;
        Ok(self.0.save(name, &value)?)
    }

    pub fn remove(&self, name: &str) -> Result<()> {
        let known = self.names()?;
        ensure!(
            known.iter().any(|it| it == name),
            Unknown::among("secret", name, known.iter().map(String::as_str))
        );
        Ok(self.0.remove(name)?)
    }

    pub fn get(&self, name: &str) -> Result<String> {
        check_secret_name(name)?;
        self.0.load(name)?.with_context(|| {
            format!("there is no secret `{name}`\n  fix: run `freshet secret set {name}`")
        })
    }

    pub(crate) fn for_connectors(self) -> Secrets {
        Arc::new(move |name| self.get(name))
    }
}
