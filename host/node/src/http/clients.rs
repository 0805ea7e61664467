//! What an entity's clients may ask of it, and how much. What is not listed here is refused.

use crate::node::Node;
use crate::peers::Bucket;
use crate::queries::Busy;
use crate::{lock, streams};
use anyhow::{Result, bail, ensure};
use freshet_federation::{ClientId, Enrolment, Grants};
use percent_encoding::percent_decode_str;
use std::collections::HashMap;
use std::sync::Mutex;
use std::time::Duration;

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(crate) struct Forbidden(pub String);

/// For each client, its requests and its bytes.
#[derive(Default)]
pub(crate) struct Quotas(Mutex<HashMap<ClientId, [Bucket; 2]>>);

/// How long a client must wait, having sent so many bytes.
pub(super) fn charge(node: &Node, client: &Enrolment, bytes: usize) -> Duration {
    let mut all = lock(&node.quotas.0);
    all.entry(client.invitation).or_default()[1].borrow(bytes as f64, node.options.limits.bytes)
}

/// The routes about a query see to it themselves that it is the client's own.
pub(super) async fn permit(
    node: &Node,
    client: &Enrolment,
    method: &str,
    path: &str,
) -> Result<()> {
    let (name, rate) = (&client.name, node.options.limits.requests);
    ensure!(
        lock(&node.quotas.0).entry(client.invitation).or_default()[0].take_one(rate),
        Busy(format!(
            "client `{name}` makes more than {rate} requests a second\n  \
             fix: ask less often, or have `client.requests` raised"
        ))
    );
    type Holders = fn(&Grants) -> &Vec<ClientId>;
    let (stream, privilege, holders): (_, _, Holders) =
        match (method, &Vec::from_iter(path.split('/'))[..]) {
            ("GET", ["", "v1", "status" | "streams" | "functions"] | ["", "v1", "streams", _])
            | ("POST", ["", "v1", "queries" | "placements" | "allocations"])
            | ("GET", ["", "v1", "queries", _, "results" | "diagnosis"])
            | ("GET" | "DELETE", ["", "v1", "queries", _]) => return Ok(()),
            ("POST", ["", "v1", "streams", stream, "rows" | "close"]) => {
                (*stream, "INSERT", |it| &it.publishers)
            }
            ("POST", ["", "v1", "streams", stream, "columns"])
            | ("DELETE", ["", "v1", "streams", stream]) => (*stream, "ALTER", |it| &it.alterers),
            _ => bail!(Forbidden(format!(
                "`{name}` is a client, and only its entity's administrator may do that\n  \
             fix: give --dir the folder of one of the entity's nodes"
            ))),
        };
    let stream = streams::named(node, &percent_decode_str(stream).decode_utf8()?).await?;
    let (directory, table) = (node.directory(), &stream.table.name);
    let grants = directory.registration(stream.id).map(|it| &it.grants);
    // The route refuses another entity's stream, and says whose it is.
    ensure!(
        stream.id.owner != node.id
            || grants.is_some_and(|it| holders(it).contains(&client.invitation)),
        Forbidden(format!(
            "client `{name}` has no {privilege} on stream `{table}`\n  \
             fix: have its entity run GRANT {privilege} ON {table} TO {name}"
        ))
    );
    Ok(())
}
