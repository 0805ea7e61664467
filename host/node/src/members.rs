//! Lists and removes members: the federation's entities, and this entity's processors and clients.

use crate::api::{MemberEntry, MemberRole};
use crate::node::Node;
use crate::peers;
use crate::streams::Unknown;
use anyhow::{Context, Result, bail, ensure};
use freshet_federation::{Directory, Enrolment, EntityId, Fact, Member, NodeId, Presence, Record};
use freshet_model::names;

/// What a new key signs, to show that whoever holds the old one holds it too.
pub(crate) const REKEY: &str = "freshet rekey 1";

fn own<'a>(node: &Node, directory: &'a Directory) -> Result<&'a Member> {
    directory.member(node.id).context("this entity has been removed")
}

pub(crate) fn list(node: &Node) -> Result<Vec<MemberEntry>> {
    let directory = node.directory();
    let entry = |name: &str, role, key: Option<&Presence>, up| MemberEntry {
        name: name.to_owned(),
        role,
        key: key.map(|it| EntityId(it.node).to_string()),
        up,
    };
    let entities = directory.members().iter().map(|member| {
        let role = match member.administrator {
            _ if member.id == directory.founder() => MemberRole::Founder,
            true => MemberRole::Administrator,
            false => MemberRole::Entity,
        };
        let up = member.id == node.id || node.liveness.is_up(member.id) == Some(true);
        entry(&member.name, role, member.presence.as_ref(), Some(up))
    });
    let own = own(node, &directory)?;
    let processors = own.nodes().filter(|(name, _)| *name != own.first).map(|(name, presence)| {
        let up = name == node.name || node.mesh.is_linked(name);
        entry(name, MemberRole::Processor, Some(presence), Some(up))
    });
    let clients =
        own.clients.iter().map(|it| entry(&it.name, MemberRole::Client, Some(&it.presence), None));
    Ok(entities.chain(processors).chain(clients).collect())
}

/// Returns once the members that are up have heard. `role` settles a name that two have.
pub(crate) async fn remove(node: &Node, name: &str, role: Option<MemberRole>) -> Result<()> {
    let key = node.key()?;
    peers::ask_around(node, |_| None::<()>).await;
    node.amend(|directory| {
        let own = own(node, directory)?;
        let allows = |kind| role.is_none_or(|role| role == kind);
        let processors = own.processors.iter().filter(|_| allows(MemberRole::Processor));
        let parts = Vec::from_iter(
            processors.chain(own.clients.iter().filter(|_| allows(MemberRole::Client))),
        );
        let part =
            names::find(name, parts.iter().map(|it| it.name.as_str())).ok().map(|at| parts[at]);
        match (part, directory.member_named(name).filter(|_| allows(MemberRole::Entity))) {
            (Some(part), None) => {
                Ok(vec![directory.state(key, &Fact::Dismissal(part.presence.node))])
            }
            (None, Some(entity)) => removal(node, directory, entity),
            (Some(_), Some(_)) => bail!(
                "`{name}` is both an entity and a part of this one\n  \
                 fix: say which with --as entity, --as processor or --as client"
            ),
            (None, None) => {
                let known = parts
                    .iter()
                    .map(|it| &it.name)
                    .chain(directory.members().iter().map(|it| &it.name));
                bail!(Unknown::among("member", name, known.map(String::as_str)))
            }
        }
    })?;
    tracing::info!("removed `{name}`");
    peers::ask_around(node, |_| None::<()>).await;
    Ok(())
}

fn removal(node: &Node, directory: &Directory, entity: &Member) -> Result<Vec<Record>> {
    let (founder, name) = (directory.name_of(directory.founder()), &entity.name);
    ensure!(entity.id != directory.founder(), "`{name}` is the founder, and cannot be removed");
    ensure!(
        own(node, directory)?.administrator,
        "only administrators remove entities, and this entity is not one\n  fix: ask the founder, `{founder}`"
    );
    ensure!(
        !entity.administrator || node.id == directory.founder(),
        "`{name}` is an administrator, and only the founder removes one\n  fix: ask `{founder}`"
    );
    Ok(directory.removal(node.key()?, entity.id))
}

/// Puts a new key in the place of a processor's or client's.
pub(crate) fn rekey(node: &Node, old: NodeId, new: NodeId, proof: &[u8]) -> Result<()> {
    ensure!(EntityId(new).signed(REKEY, &old, proof), "the new key has not signed for the old");
    let key = node.key()?;
    node.amend(|directory| {
        let own = own(node, directory)?;
        let is_used = own.node_with(new).is_some() || own.client_with(new).is_some();
        ensure!(!is_used && !directory.is_dismissed(node.id, new), "that key is not a new one");
        let renewed = |it: &Enrolment| Enrolment {
            presence: Presence { node: new, ..it.presence.clone() },
            ..it.clone()
        };
        let processor = own.processors.iter().find(|it| it.presence.node == old);
        let fact = processor.map(renewed).map(Fact::Enrolment);
        let fact = fact.or(own.client_with(old).map(renewed).map(Fact::Client));
        let facts =
            [fact.context("the old key is no processor's or client's")?, Fact::Dismissal(old)];
        Ok(facts.iter().map(|fact| directory.state(key, fact)).collect())
    })
}
