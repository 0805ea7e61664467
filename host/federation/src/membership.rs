//! Who the members are, and which node is each one's head, as a directory's facts have it.

use crate::directory::claim;
use crate::{Admission, Enrolment, EntityId, Fact, NodeId, Presence};
use std::collections::{BTreeMap, HashSet};

#[derive(Clone, Debug, PartialEq)]
pub struct Member {
    pub id: EntityId,
    /// Unique: of two entities admitted under one name, the later has its id appended.
    pub name: String,
    pub administrator: bool,
    /// Of its head.
    pub presence: Option<Presence>,
    /// What the head is called as a processor.
    pub head: String,
    /// The same of its first node, which holds its key and its logs: the name under which the
    /// entity was admitted. That is the head, unless a processor has taken over.
    pub first: String,
    /// Of the head's [`Lead`](crate::Lead), or 0.
    pub term: u64,
    /// Its other nodes, by name.
    pub processors: Vec<Enrolment>,
    pub clients: Vec<Enrolment>,
}

impl Member {
    /// The name and presence of each of its nodes, the head first.
    pub fn nodes(&self) -> impl Iterator<Item = (&str, &Presence)> {
        let head = self.presence.iter().map(|presence| (self.head.as_str(), presence));
        head.chain(self.processors.iter().map(|it| (it.name.as_str(), &it.presence)))
    }

    /// The name of the node with this key, if the entity has certified it.
    pub fn node_with(&self, key: NodeId) -> Option<&str> {
        self.nodes().find(|(_, presence)| presence.node == key).map(|(name, _)| name)
    }

    pub fn client_with(&self, key: NodeId) -> Option<&Enrolment> {
        self.clients.iter().find(|client| client.presence.node == key)
    }

    /// Whether a processor is its head, in the absence of its first node.
    pub fn has_acting_head(&self) -> bool {
        self.head != self.first
    }

    /// Makes the node that has signed the highest term its head. The first node wins a tie.
    fn follow(&mut self, leads: &[(u64, EntityId)]) {
        let place = |by: EntityId| self.processors.iter().position(|it| it.presence.node == by.0);
        let valid = leads.iter().filter(|(_, by)| *by == self.id || place(*by).is_some());
        let Some(&(term, by)) = valid.max_by_key(|(term, by)| (*term, *by == self.id, *by)) else {
            return;
        };
        self.term = term;
        let Some(place) = place(by) else { return };
        let acting = self.processors.remove(place);
        let first = self.presence.replace(acting.presence);
        let name = std::mem::replace(&mut self.head, acting.name);
        let first = first.map(|presence| Enrolment { name, presence, invitation: [0; 16] });
        self.processors.splice(..0, first);
    }
}

/// The members in the order in which they were admitted, and those that have been removed.
///
/// What an administrator has said of others counts only while it is a member. So the founder, when
/// it removes one, says that again in its own name.
pub(crate) fn derive(founder: EntityId, facts: &[(EntityId, &Fact)]) -> [Vec<Member>; 2] {
    let by_founder = || facts.iter().filter(|it| it.0 == founder).map(|it| it.1);
    let mut administrators = HashSet::from([founder]);
    administrators.extend(by_founder().filter_map(|fact| match fact {
        Fact::Admission(it) if it.administrator => Some(it.entity),
        _ => None,
    }));
    let mut removed = HashSet::<_>::from_iter(by_founder().filter_map(|fact| match fact {
        Fact::Removal(entity) if *entity != founder => Some(*entity),
        _ => None,
    }));
    administrators.retain(|it| !removed.contains(it));

    let mut admissions = Vec::new();
    let (mut presences, mut dismissed) = (BTreeMap::new(), HashSet::new());
    let (mut enrolled, mut leads) = (BTreeMap::<_, Vec<_>>::new(), BTreeMap::<_, Vec<_>>::new());
    for &(author, fact) in facts {
        let administers = administrators.contains(&author);
        match fact {
            Fact::Admission(it) if administers => admissions.push((author, it)),
            Fact::Removal(it) if administers && !administrators.contains(it) => {
                removed.insert(*it);
            }
            Fact::Presence(presence) => drop(presences.insert(author, presence)),
            Fact::Enrolment(it) => enrolled.entry((author, false)).or_default().push(it),
            Fact::Client(it) => enrolled.entry((author, true)).or_default().push(it),
            Fact::Dismissal(node) => drop(dismissed.insert((author, *node))),
            Fact::Lead(it) => leads.entry(it.entity).or_default().push((it.term, author)),
            _ => {}
        }
    }
    let enrolled = |entity, are_clients| {
        let all = enrolled.get(&(entity, are_clients)).into_iter().flatten().copied();
        let kept = all.filter(|it| !dismissed.contains(&(entity, it.presence.node)));
        let mut kept: Vec<Enrolment> = kept.cloned().collect();
        kept.sort_by(|a, b| a.name.cmp(&b.name));
        kept
    };
    admissions.sort_by_key(|(author, admission)| (admission.at, admission.entity, *author));
    let (mut seen, mut taken) = (HashSet::new(), HashSet::new());
    admissions.retain(|(_, admission)| seen.insert(admission.entity));
    let mut all = [Vec::new(), Vec::new()];
    for (_, &Admission { entity: id, ref name, .. }) in admissions {
        let (is_removed, qualified) = (removed.contains(&id), format!("{name}-{id}"));
        let mut member = Member {
            id,
            name: if is_removed { qualified } else { claim(&mut taken, [name.clone(), qualified]) },
            administrator: administrators.contains(&id),
            presence: presences.get(&id).copied().cloned(),
            head: name.clone(),
            first: name.clone(),
            term: 0,
            processors: enrolled(id, false),
            clients: enrolled(id, true),
        };
        member.follow(leads.get(&id).map_or(&[], Vec::as_slice));
        all[usize::from(is_removed)].push(member);
    }
    all
}
