//! Receives webhooks. The sender has a token that is good for this one table.

use crate::api::Appended;
use crate::http::{Forbidden, is_token};
use crate::node::Node;
use crate::{SecretStore, lock, streams};
use anyhow::{Error, Result, ensure};
use freshet_connectors::{BadMessage, Connector, Health, Settings, State};
use freshet_formats::MessageDecoder;
use freshet_model::{Table, Zone};
use tokio::task::block_in_place;

/// The table that takes webhooks with this token.
pub(crate) fn admit(node: &Node, name: &str, token: &str) -> Result<Table> {
    let table = super::find(node, name).filter(|it| Connector::of(it) == Some(Connector::Webhook));
    let settings = table
        .as_ref()
        .and_then(|it| Settings::resolve(it, &SecretStore::of(&node.home).for_connectors()).ok());
    let is_allowed = settings.is_some_and(|it| {
        it.get("webhook.token").is_some_and(|expected| is_token(token, expected))
    });
    // A stranger is not told which tables there are.
    let refusal = "no table of that name takes webhooks with this token\n  fix: send its 'webhook.token' as `Authorization: Bearer TOKEN`";
    Ok(table.filter(|_| is_allowed).ok_or(Forbidden(refusal.into()))?)
}

/// Under a `key` that has been used, it adds nothing.
pub(crate) async fn receive(
    node: &Node,
    table: Table,
    key: Option<&str>,
    body: &[u8],
) -> Result<Appended> {
    let rows_of = freshet_connectors::of_rows(&table);
    let mut decoder = MessageDecoder::new(&rows_of, &Zone::default()).map_err(Error::msg)?;
    let tables = &node.head()?.tables;
    let note = |change: &dyn Fn(&mut Health)| {
        let running = Health { state: State::Running, ..Health::default() };
        change(lock(&tables.hooks).entry(table.name.clone()).or_insert(running));
    };
    if let Err(problem) = block_in_place(|| decoder.push(body)) {
        note(&|it| {
            (it.bad_messages, it.last_bad_message) =
                (it.bad_messages + 1, Some(format!("a request: {problem}")))
        });
        ensure!(table.options.contains_key("dead-letter"), "the body: {problem}");
        let bad = BadMessage { place: "a request".into(), problem, content: body.to_vec() };
        return block_in_place(|| super::dead_letters::store(node, &table, &[bad]))
            .map(|()| Appended::default());
    }
    let stream = streams::log_of(node, super::reading::register(node, &table.name).await?)?;
    let numbering = key.map(|key| (streams::publisher(None, key), 0));
    let rows = decoder.finish();
    let count = rows.rows as u64;
    let appended = block_in_place(|| stream.append_all(&node.head()?.entity, rows, numbering))?;
    note(&|it| it.rows += count);
    Ok(appended)
}
