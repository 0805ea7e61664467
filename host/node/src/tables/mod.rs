//! This entity's tables with connectors.
//!
//! Their options stay in the first node's folder. Once a query reads one, its rows go to a private
//! stream, and the directory learns only that stream's name and columns.

mod dead_letters;
mod hooks;
mod reading;
mod resting;

use crate::api::ConnectorStatus;
use crate::node::Node;
use crate::streams::Unknown;
use crate::{Home, SecretStore, catalog, lock, peers, sinks, streams};
use anyhow::{Error, Result, anyhow, bail, ensure};
use freshet_connectors::{Connector, Credentials, Endpoint, Health, State, Worker};
use freshet_federation::{StreamId, is_private};
use freshet_model::{Table, Zone, names};
use freshet_sql::TableError;
use freshet_store::Folder;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use tokio::task::block_in_place;

pub(crate) use hooks::{admit, receive};
pub(crate) use reading::{Sources, entrust};
pub(crate) use resting::resume;

pub(crate) const FILE: &str = "tables";
/// Each that is read has a thread.
const MAX_TABLES: usize = 1024;

pub(crate) struct Tables {
    folder: Folder,
    declared: Mutex<Vec<Table>>,
    /// By the table's name. `None` once the node is stopping.
    sources: Mutex<Option<BTreeMap<String, Worker>>>,
    /// Of the tables that receive webhooks, which have no worker.
    hooks: Mutex<BTreeMap<String, Health>>,
    demand: resting::Demand,
    /// Held while a table, its stream or its source is changed.
    changing: tokio::sync::Mutex<()>,
}

impl Tables {
    pub fn open(home: &Home) -> Result<Self> {
        let folder = Folder::at(home.path());
        let stored: Vec<String> = folder.load(FILE)?.unwrap_or_default();
        let declared = stored
            .iter()
            .map(|json| Table::from_json(json))
            .collect::<Result<_, _>>()
            .map_err(Error::msg)?;
        let (sources, (hooks, demand, changing)) =
            (Mutex::new(Some(BTreeMap::new())), Default::default());
        Ok(Self { folder, declared: Mutex::new(declared), sources, hooks, demand, changing })
    }

    pub fn stop(&self) {
        let sources = lock(&self.sources).take();
        drop(sources);
    }

    fn change(&self, change: impl FnOnce(&mut Vec<Table>)) -> Result<()> {
        let mut changed = lock(&self.declared).clone();
        change(&mut changed);
        block_in_place(|| {
            self.folder.save(FILE, &Vec::from_iter(changed.iter().map(Table::to_json)))
        })?;
        *lock(&self.declared) = changed;
        Ok(())
    }

    fn stop_source(&self, name: &str) {
        let source = lock(&self.sources).as_mut().and_then(|all| all.remove(name));
        block_in_place(|| drop(source));
    }
}

pub(crate) fn all(node: &Node) -> Vec<Table> {
    node.head().map(|head| lock(&head.tables.declared).clone()).unwrap_or_default()
}

pub(crate) fn find(node: &Node, name: &str) -> Option<Table> {
    let declared = lock(&node.head().ok()?.tables.declared);
    names::find(name, declared.iter().map(|it| it.name.as_str()))
        .ok()
        .map(|at| declared[at].clone())
}

pub(crate) fn named(node: &Node, name: &str) -> Result<Table, Unknown> {
    find(node, name).ok_or_else(|| {
        Unknown::among("table with a connector", name, all(node).iter().map(|it| it.name.as_str()))
    })
}

/// A table as plans and the directory have it.
pub(crate) fn outline(table: &Table) -> Table {
    Table { options: [("access".to_owned(), "private".to_owned())].into(), ..table.clone() }
}

/// The stream that has a table's rows, once it has been read.
pub(crate) fn stream_of(node: &Node, name: &str) -> Option<StreamId> {
    let directory = node.directory();
    let mut own = directory.streams().iter().filter(|it| it.id.owner == node.id);
    own.find(|it| is_private(&it.table) && it.table.name == name).map(|it| it.id)
}

pub(crate) fn endpoint(node: &Node, table: Table, id: String, zone: Zone) -> Endpoint {
    Endpoint {
        table,
        id,
        secrets: SecretStore::of(&node.home).for_connectors(),
        zone,
        is_passing: false,
    }
}

/// Checks that a table can be declared in a federation.
pub fn check_table(table: &Table) -> Result<(), TableError> {
    if let Some(column) = table.computed.iter().find(|it| freshet_sql::calls_user(&it.value)) {
        let message = format!(
            "the column `{}` calls a user's function, which a stream's other readers do not have\n  \
             fix: compute it in a view",
            column.name
        );
        return Err(TableError { option: None, message });
    }
    let refuse = |option: Option<&str>, message: String| {
        Err(TableError { option: option.map(str::to_owned), message })
    };
    let name = &table.name;
    let checked = match Connector::of(table) {
        Some(Connector::Print) => {
            return refuse(
                Some("connector"),
                "the connector `print` is only for `freshet run`\n  fix: run the SELECT alone"
                    .into(),
            );
        }
        Some(Connector::Files) if !table.options.contains_key("path") => {
            return refuse(
                Some("connector"),
                "the connector `filesystem` needs the option 'path'\n  fix: add 'path' = '…'"
                    .into(),
            );
        }
        _ if table.options.contains_key("connector") => {
            freshet_connectors::check_table(table, Credentials::OnlyAsSecrets)
        }
        _ if table.columns.is_empty() => {
            return refuse(
                None,
                format!(
                    "stream `{name}` has no columns\n  fix: declare them, as in `{name} (price DOUBLE)`"
                ),
            );
        }
        _ => freshet_formats::check_options(&table.options),
    };
    checked.or_else(|error| refuse(Some(&error.option), error.message))
}

/// Declares a table with a connector, or else registers a stream. Nothing is opened.
pub(crate) async fn create(node: &Node, table: Table, if_not_exists: bool) -> Result<()> {
    check_table(&table).map_err(|error| anyhow!(error.message))?;
    let (tables, name) = (&node.head()?.tables, table.name.clone());
    let taken = |what: String| match if_not_exists {
        true => Ok(()),
        false => bail!("{what}\n  fix: choose another name, or write CREATE TABLE IF NOT EXISTS"),
    };
    if Connector::of(&table).is_none() && find(node, &name).is_none() {
        return streams::create(node, table, if_not_exists).await;
    }
    node.key()?;
    let _changing = tables.changing.lock().await;
    if let Some(other) = find(node, &name) {
        return taken(format!("table `{}` exists already, with a connector", other.name));
    } else if let Some(owner) =
        peers::find(node, |known| Some(known.stream_named(&name)?.id.owner)).await
    {
        return taken(format!(
            "stream `{name}` exists already, at entity `{}`",
            node.name_of(owner)
        ));
    }
    ensure!(
        lock(&tables.declared).len() < MAX_TABLES,
        "an entity has at most {MAX_TABLES} tables with a connector\n  fix: drop one"
    );
    dead_letters::prepare(node, &table).await?;
    tables.change(|all| all.push(table))
}

/// An empty value takes an option away. The table's source and sinks go on with the new ones.
pub(crate) async fn set_options(
    node: &Arc<Node>,
    name: &str,
    options: BTreeMap<String, String>,
) -> Result<()> {
    let tables = &node.head()?.tables;
    let _changing = tables.changing.lock().await;
    if node.directory().stream_named(name).is_some() && find(node, name).is_none() {
        bail!("changing the options of a stream is not supported\n  fix: create another stream");
    }
    let mut table = named(node, name)?;
    ensure!(
        !options.contains_key("connector"),
        "a table keeps its connector\n  fix: drop it, and create it again"
    );
    // A file's sink learns from its open file how far it has come.
    let is_of_files = |key: &&String| {
        Connector::of(&table) == Some(Connector::Files) && !key.contains("rolling-policy")
    };
    if let Some((key, query)) =
        options.keys().find(is_of_files).zip(sinks::writing_to(node, &table.name))
    {
        bail!(
            "'{key}' cannot change while query `{query}` writes the table's files\n  fix: stop it with `freshet cancel {query}`"
        );
    }
    for (key, value) in options {
        match value.is_empty() && table.options.contains_key(&key) {
            true => table.options.remove(&key),
            false => table.options.insert(key, value),
        };
    }
    check_table(&table).map_err(|error| anyhow!(error.message))?;
    dead_letters::prepare(node, &table).await?;
    tables.change(|all| {
        all.iter_mut().filter(|it| it.name == table.name).for_each(|it| *it = table.clone())
    })?;
    tables.stop_source(&table.name);
    block_in_place(|| reading::start(node, &table).and_then(|()| sinks::restart(node, &table.name)))
}

pub(crate) async fn drop_table(node: &Node, name: &str) -> Result<()> {
    let tables = &node.head()?.tables;
    let _changing = tables.changing.lock().await;
    let name = named(node, name)?.name;
    if let Some(query) = sinks::writing_to(node, &name) {
        bail!(
            "query `{query}` writes to table `{name}`\n  fix: stop it with `freshet cancel {query}`"
        );
    }
    tables.stop_source(&name);
    if let Some(stream) = stream_of(node, &name) {
        catalog::retire(node, stream).await?;
    }
    lock(&tables.hooks).remove(&name);
    tables.change(|all| all.retain(|it| it.name != name))
}

/// Of a table as a source.
pub(crate) fn health(node: &Node, name: &str) -> Health {
    let running = node.head().ok().and_then(|head| {
        let source = lock(&head.tables.sources).as_ref()?.get(name).map(Worker::health);
        source.or_else(|| lock(&head.tables.hooks).get(name).cloned())
    });
    running.unwrap_or_else(|| {
        let state = match stream_of(node, name).and_then(|it| node.streams.owned(it)) {
            Some(stream) if stream.extent().closed => State::Finished,
            Some(_)
                if find(node, name)
                    .is_some_and(|it| Connector::of(&it) == Some(Connector::Webhook)) =>
            {
                State::Running
            }
            _ => State::Idle,
        };
        Health { state, ..Health::default() }
    })
}

pub(crate) fn status(node: &Node) -> Vec<ConnectorStatus> {
    let entry = |table: Table| ConnectorStatus {
        connector: table.options["connector"].to_lowercase(),
        columns: table.columns.iter().map(|it| format!("{} {}", it.name, it.data_type)).collect(),
        source: freshet_connectors::check_source(&table).is_ok().then(|| health(node, &table.name)),
        table: table.name,
    };
    all(node).into_iter().map(entry).collect()
}
