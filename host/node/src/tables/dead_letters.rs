//! The stream to which a table's bad messages go.

use crate::node::Node;
use crate::streams;
use anyhow::{Context, Result, ensure};
use freshet_connectors::BadMessage;
use freshet_entity::now;
use freshet_model::{Batch, Bitmap, Column, DataType, Field, Schema, Table, Values};
use freshet_store::wire;

const OPTION: &str = "dead-letter";

fn columns() -> Schema {
    let texts =
        ["source", "place", "problem", "message"].map(|name| Field::new(name, DataType::String));
    let rest =
        [Field::new("bytes", DataType::Bytes), Field::new("failed_at", DataType::TimestampLtz(3))];
    texts.into_iter().chain(rest).collect()
}

/// Makes the stream that a table names, unless it is there. Others need a grant to read it.
pub(super) async fn prepare(node: &Node, table: &Table) -> Result<()> {
    let Some(name) = table.options.get(OPTION) else { return Ok(()) };
    ensure!(
        super::find(node, name).is_none()
            && !name.eq_ignore_ascii_case(&table.name)
            && !name.is_empty(),
        "`{name}` will not do as '{OPTION}'\n  fix: give the name of a stream, which is made if it is new"
    );
    let options = [("access".to_owned(), "granted".to_owned())].into();
    streams::create(node, Table { options, ..Table::new(name, columns()) }, true).await?;
    ensure!(
        streams::writable(node, name).await?.table.columns.starts_with(&columns()),
        "stream `{name}` has other columns than a dead-letter stream\n  fix: give '{OPTION}' a new name"
    );
    Ok(())
}

pub(super) fn store(node: &Node, table: &Table, messages: &[BadMessage]) -> Result<()> {
    let name = table.options.get(OPTION).context("the table has none")?;
    let stream = node.directory().stream_named(name).and_then(|it| node.streams.owned(it.id));
    let stream = stream.filter(|it| it.table.columns.starts_with(&columns()));
    let stream = stream.with_context(|| {
        format!("`{name}` is gone\n  fix: ALTER TABLE {} SET ('{OPTION}' = '{name}')", table.name)
    })?;
    let texts = |text: &dyn Fn(&BadMessage) -> String| {
        Values::Bytes(messages.iter().map(text).collect()).into()
    };
    // The bytes are kept beside the text only where that cannot hold them.
    let is_binary =
        Bitmap::from_fn(messages.len(), |row| str::from_utf8(&messages[row].content).is_err());
    let bytes = messages
        .iter()
        .enumerate()
        .map(|(row, it)| if is_binary.get(row) { &it.content[..] } else { &[] });
    let values = vec![
        texts(&|_| table.name.clone()),
        texts(&|it| it.place.clone()),
        texts(&|it| it.problem.clone()),
        texts(&|it| {
            String::from_utf8_lossy(&it.content[..it.content.len().min(1 << 20)]).into_owned()
        }),
        Column::new(Values::Bytes(bytes.collect()), Some(is_binary.clone())),
        Values::Int(vec![now() / 1000 * 1000; messages.len()]).into(),
    ];
    let entity = &node.head()?.entity;
    wire::pieces(Batch::new(messages.len(), values))
        .into_iter()
        .try_for_each(|piece| stream.append(entity, piece, None).map(drop))
}
