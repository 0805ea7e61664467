//! Grants: who may read a stream, as the catalog has it, and the statements that change that.

use crate::node::Node;
use crate::streams::{self, Unknown};
use crate::{catalog, peers, tables};
use anyhow::{Context, Result, bail, ensure};
use freshet_federation::interest::Interest;
use freshet_federation::{
    Denied, Directory, EntityId, Fact, Registration, StreamId, is_restricted,
};
use freshet_model::{Plan, names};
use freshet_sql::Grant;

/// Each stream, with the stored columns that are sent for the interest in it.
pub(crate) fn reads(interests: &[Interest], streams: &[StreamId]) -> Vec<(StreamId, Vec<usize>)> {
    streams.iter().copied().zip(interests.iter().map(Interest::columns)).collect()
}

fn check(
    known: &Directory,
    entity: EntityId,
    reads: &[(StreamId, Vec<usize>)],
) -> Result<(), Denied> {
    reads.iter().try_for_each(|(stream, columns)| known.check_read(entity, *stream, columns))
}

/// Whether an entity may read so much. A grant that is not known here is asked for first.
pub(crate) async fn await_reads(
    node: &Node,
    entity: EntityId,
    reads: &[(StreamId, Vec<usize>)],
) -> Result<(), Denied> {
    let is_known = |known: &Directory| reads.iter().all(|it| known.stream(it.0).is_some());
    let look = |known: &Directory| check(known, entity, reads).ok().filter(|()| is_known(known));
    Box::pin(peers::find(node, look)).await;
    check(&node.directory(), entity, reads)
}

pub(crate) async fn await_plan(
    node: &Node,
    entity: EntityId,
    plan: &Plan,
    streams: &[StreamId],
) -> Result<(), Denied> {
    let directory = node.directory();
    if streams.iter().all(|&it| directory.stream(it).is_some() && !directory.is_restricted(it)) {
        return Ok(());
    }
    await_reads(node, entity, &reads(&Interest::of_plan(plan), streams)).await
}

/// Waits until this entity or the other may no longer read so much.
pub(crate) async fn until_denied(
    node: &Node,
    other: EntityId,
    reads: &[(StreamId, Vec<usize>)],
) -> Denied {
    let mut changes = node.watch_directory();
    loop {
        let known = changes.borrow_and_update().clone();
        if let Err(denied) = check(&known, node.id, reads).and(check(&known, other, reads)) {
            return denied;
        }
        if !reads.iter().any(|it| known.is_restricted(it.0)) || changes.changed().await.is_err() {
            drop(known);
            return std::future::pending().await;
        }
    }
}

/// Whether a feed's last words were a [`Denied`].
pub(crate) fn is_denial(why: &str) -> bool {
    why.starts_with("entity `") && why.contains("` may not read ")
}

/// Those of the `allowed` entities that may read so much. `None` is all.
pub(crate) fn readers(
    known: &Directory,
    reads: &[(StreamId, Vec<usize>)],
    allowed: Option<Vec<EntityId>>,
) -> Option<Vec<EntityId>> {
    if !reads.iter().any(|it| known.is_restricted(it.0)) {
        return allowed;
    }
    let mut all = allowed.unwrap_or_else(|| known.members().iter().map(|it| it.id).collect());
    all.retain(|&entity| check(known, entity, reads).is_ok());
    Some(all)
}

/// Those that may run a plan.
pub(crate) fn hosts(
    known: &Directory,
    plan: &Plan,
    streams: &[StreamId],
    allowed: Option<Vec<EntityId>>,
) -> Option<Vec<EntityId>> {
    match streams.iter().any(|&stream| known.is_restricted(stream)) {
        true => readers(known, &reads(&Interest::of_plan(plan), streams), allowed),
        false => allowed,
    }
}

/// Carries out a `GRANT` or `REVOKE`, and returns once the members that are up have heard.
pub(crate) async fn grant(node: &Node, name: &str, grant: Grant) -> Result<()> {
    if let Some(id) = tables::find(node, name)
        .and_then(|it| tables::stream_of(node, &it.name))
        .filter(|_| grant.revokes)
    {
        return grant_on(node, id, grant).await;
    }
    catalog::own(node, name).await?;
    grant_on(node, streams::named(node, name).await?.id, grant).await
}

pub(crate) async fn grant_on(node: &Node, id: StreamId, grant: Grant) -> Result<()> {
    let name = node.directory().name_of_stream(id);
    peers::ask_around(node, |_| None::<()>).await;
    node.amend(|directory| {
        let known = directory.registration(id).filter(|_| id.owner == node.id);
        let mut registration = known.context("the stream has been dropped")?.clone();
        for grantee in &grant.grantees {
            if grant.select {
                change_reader(directory, &mut registration, (node.id, grantee), &grant)?;
            }
            if grant.insert || grant.alter {
                change_client(directory, &mut registration, (node.id, grantee), &grant)?;
            }
        }
        let record = directory.state(node.key()?, &Fact::Registration(registration.into()));
        ensure!(!record.is_too_large(), "the definition of `{name}` would be above 1 MiB");
        Ok(vec![record])
    })?;
    peers::ask_around(node, |_| None::<()>).await;
    Ok(())
}

fn change_reader(
    directory: &Directory,
    Registration { table, grants, .. }: &mut Registration,
    (owner, name): (EntityId, &str),
    grant: &Grant,
) -> Result<()> {
    ensure!(
        is_restricted(table),
        "every member may read stream `{}`\n  \
         fix: for one that only some may, add WITH ('access' = 'granted') to its CREATE TABLE",
        table.name
    );
    let members = directory.members().iter().map(|it| it.name.as_str());
    let entity =
        directory.member_named(name).ok_or_else(|| Unknown::among("entity", name, members));
    let entity =
        entity.context("SELECT is for entities, and a client reads what its entity may")?.id;
    ensure!(entity != owner, "`{name}` owns the stream, and may always read it");
    let stored = || table.columns.iter().map(|field| field.name.as_str());
    let place = |column: &String| {
        names::find(column, stored()).map_err(|_| Unknown::among("stored column", column, stored()))
    };
    let named =
        grant.columns.as_ref().map(|all| all.iter().map(place).collect::<Result<Vec<_>, _>>());
    let held = grants.readers.extract_if(.., |it| it.0 == entity).next().map(|it| it.1);
    let columns = match (grant.revokes, held, named.transpose()?) {
        (false, Some(None), _) | (false, _, None) => None,
        (false, held, Some(more)) => Some([held.flatten().unwrap_or_default(), more].concat()),
        (true, None, _) | (true, _, None) => return Ok(()),
        (true, Some(held), Some(less)) => {
            let mut left = held.unwrap_or_else(|| (0..table.columns.len()).collect());
            left.retain(|column| !less.contains(column));
            Some(left)
        }
    };
    let columns = columns.map(|all| Vec::from_iter(std::collections::BTreeSet::from_iter(all)));
    grants.readers.extend(Some((entity, columns)).filter(|it| it.1 != Some(Vec::new())));
    Ok(())
}

fn change_client(
    directory: &Directory,
    Registration { grants, .. }: &mut Registration,
    (owner, name): (EntityId, &str),
    grant: &Grant,
) -> Result<()> {
    let clients = directory.member(owner).map_or(&[][..], |it| &it.clients);
    let known = || clients.iter().map(|client| client.name.as_str());
    let client = match names::find(name, known()) {
        Ok(place) => clients[place].invitation,
        Err(_) if directory.member_named(name).is_some() => bail!(
            "`{name}` is an entity, and only the owner's clients are granted INSERT or ALTER\n  \
             fix: invite one with `freshet invite --as client`"
        ),
        Err(_) => bail!(Unknown::among("client", name, known())),
    };
    let lists = [(grant.insert, &mut grants.publishers), (grant.alter, &mut grants.alterers)];
    for (_, list) in lists.into_iter().filter(|(is_meant, _)| *is_meant) {
        list.retain(|other| *other != client);
        list.extend((!grant.revokes).then_some(client));
    }
    Ok(())
}

/// A stream's grants, in words, as `status` shows them.
pub(crate) fn describe(directory: &Directory, stream: StreamId) -> Vec<String> {
    let Some(Registration { table, grants, .. }) = directory.registration(stream) else {
        return Vec::new();
    };
    let readers = grants.readers.iter().filter(|it| directory.member(it.0).is_some());
    let readers = readers.map(|(entity, columns)| {
        let names = columns.iter().flatten().filter_map(|&at| table.columns.get(at));
        let names = Vec::from_iter(names.map(|field| field.name.as_str())).join(", ");
        let list = columns.as_ref().map(|_| format!(" ({names})")).unwrap_or_default();
        format!("SELECT{list} TO {}", directory.name_of(*entity))
    });
    let clients = directory.member(stream.owner).into_iter().flat_map(|it| &it.clients);
    let clients = clients.flat_map(|client| {
        let lists = [("INSERT", &grants.publishers), ("ALTER", &grants.alterers)];
        let held = lists.into_iter().filter(|(_, list)| list.contains(&client.invitation));
        held.map(|(privilege, _)| format!("{privilege} TO {}", client.name))
    });
    readers.chain(clients).collect()
}
