//! Membership and the catalog: a set of signed records, and the members and streams that they
//! amount to. Nodes that hold the same records agree on both, in whatever order they got them.

mod catalog;
mod exchange;

use crate::membership::{self, Member};
use crate::record::Slot;
use crate::{Admission, EntityId, EntityKey, Fact, NodeId, Record, Tariff};
pub use catalog::Stream;
use freshet_model::names;
use std::collections::{BTreeMap, HashSet};

#[derive(Clone, Debug)]
pub struct Directory {
    founder: EntityId,
    records: BTreeMap<Slot, (Record, Option<Fact>)>,
    members: Vec<Member>,
    /// Those that have been removed. Their records stay, for the ledger.
    former: Vec<Member>,
    streams: Vec<Stream>,
    digest: [u8; 32],
}

impl Directory {
    /// Knows nothing yet but whose signature all membership goes back to.
    pub fn new(founder: EntityId) -> Self {
        let (members, former, streams) = Default::default();
        Self { founder, records: BTreeMap::new(), members, former, streams, digest: [0; 32] }
    }

    /// A new federation, whose only member is the holder of `key`.
    pub fn found(key: &EntityKey, name: &str, now: i64) -> Self {
        let (entity, name) = (key.id(), name.to_owned());
        let admission =
            Admission { entity, name, administrator: true, invitation: [0; 16], at: now };
        let mut directory = Self::new(entity);
        directory.merge(vec![directory.state(key, &Fact::Admission(admission))]);
        directory
    }

    pub fn founder(&self) -> EntityId {
        self.founder
    }

    /// In the order in which they were admitted.
    pub fn members(&self) -> &[Member] {
        &self.members
    }

    pub fn member(&self, id: EntityId) -> Option<&Member> {
        self.members.iter().find(|member| member.id == id)
    }

    pub fn member_named(&self, name: &str) -> Option<&Member> {
        let index = names::find(name, self.members.iter().map(|member| member.name.as_str()));
        index.ok().map(|index| &self.members[index])
    }

    /// One that has been removed. Its name has its id appended.
    pub fn former(&self, id: EntityId) -> Option<&Member> {
        self.former.iter().find(|member| member.id == id)
    }

    /// The members, and then those that have been removed.
    pub fn members_ever(&self) -> impl Iterator<Item = &Member> + Clone {
        self.members.iter().chain(&self.former)
    }

    /// An entity's name, or else its id.
    pub fn name_of(&self, id: EntityId) -> String {
        let member = self.member(id).or_else(|| self.former(id));
        member.map_or_else(|| id.to_string(), |member| member.name.clone())
    }

    /// Whether an entity has withdrawn this key.
    pub fn is_dismissed(&self, entity: EntityId, node: NodeId) -> bool {
        self.records.contains_key(&Fact::Dismissal(node).slot(entity))
    }
    /// Whether the records certify this key for an entity's first node, which has another by now.
    pub fn has_replaced(&self, entity: EntityId, node: NodeId, records: &[Record]) -> bool {
        let names_it =
            |it: &Record| matches!(it.fact(), Some(Fact::Presence(it)) if it.node == node);
        self.member(entity).is_some_and(|it| it.node_with(node).is_none())
            && records.iter().any(|it| it.author() == entity && names_it(it) && !self.is_news(it))
    }
    /// When an entity was last brought back from a backup.
    pub fn restored(&self, entity: EntityId) -> Option<i64> {
        let times = self.facts().filter_map(|(author, fact)| match *fact {
            Fact::Restoration(at) if author == entity => Some(at),
            _ => None,
        });
        times.max()
    }

    /// The name of the engine that an entity last started with, if it is fit to show.
    pub fn engine_of(&self, entity: EntityId) -> Option<&str> {
        let is_plain = |name: &str| name.len() <= 64 && !name.contains(char::is_control);
        match self.records.get(&Slot::of_engine(entity))? {
            (_, Some(Fact::Engine(name))) if is_plain(name) => Some(name),
            _ => None,
        }
    }

    /// All that an entity has published, oldest first.
    pub fn tariffs(&self, entity: EntityId) -> Vec<Tariff> {
        let own = self.facts().filter_map(|(author, fact)| match fact {
            Fact::Tariff(tariff) if author == entity => Some(*tariff),
            _ => None,
        });
        let mut tariffs: Vec<Tariff> = own.collect();
        tariffs.sort_by_key(|tariff| tariff.since);
        tariffs
    }

    /// Signs a fact, so that it replaces what the same entity said of the same subject. After a
    /// restore that includes what it has forgotten saying.
    pub fn state(&self, key: &EntityKey, fact: &Fact) -> Record {
        let slot = fact.slot(key.id());
        let revision = self.records.get(&slot).map_or(0, |(held, _)| held.revision + 1);
        let revision = revision.max(self.restored(key.id()).unwrap_or(0).unsigned_abs());
        Record::sign(key, slot, revision, fact.to_bytes())
    }

    /// The records by which an administrator removes a member.
    pub fn removal(&self, key: &EntityKey, entity: EntityId) -> Vec<Record> {
        let inherited = self.facts().filter_map(|(author, fact)| match fact {
            _ if author != entity => None,
            Fact::Admission(it) if !self.member(it.entity).is_some_and(|it| it.administrator) => {
                Some(Fact::Admission(Admission { administrator: false, ..it.clone() }))
            }
            Fact::Removal(it) if self.former(*it).is_some() => Some(fact.clone()),
            _ => None,
        });
        inherited.chain([Fact::Removal(entity)]).map(|fact| self.state(key, &fact)).collect()
    }

    /// Whether [`Self::merge`] would keep the record, if it is authentic and its author entitled.
    pub fn is_news(&self, record: &Record) -> bool {
        let rank = |record: &Record| (record.revision, record.fingerprint());
        self.records.get(&record.slot).is_none_or(|(held, _)| rank(record) > rank(held))
    }

    /// Takes in the records that are new, authentic and within their authors' rights, and says
    /// whether there were any. One whose author is not known yet comes again in a later exchange.
    pub fn merge(&mut self, mut records: Vec<Record>) -> bool {
        records.retain(|record| self.is_news(record) && record.is_authentic());
        let mut changed = false;
        // The founder admits administrators, who admit members, who say the rest.
        loop {
            let entitled: Vec<_> = records.extract_if(.., |record| self.may_say(record)).collect();
            if entitled.is_empty() {
                return changed;
            }
            for record in entitled {
                if self.is_news(&record) {
                    let fact = record.fact();
                    self.records.insert(record.slot.clone(), (record, fact));
                }
            }
            self.derive();
            changed = true;
        }
    }

    fn may_say(&self, record: &Record) -> bool {
        let author = record.slot.author;
        let has_key = |it: &Member| it.node_with(author.0).is_some();
        match self.member(author).or_else(|| self.former(author)) {
            _ if author == self.founder => true,
            Some(member) => member.administrator || !record.is_administrative(),
            None => record.is_lead() && self.members.iter().any(has_key),
        }
    }

    pub fn records(&self) -> impl Iterator<Item = &Record> {
        self.records.values().map(|(record, _)| record)
    }

    /// The name of whoever has joined by an invitation, even if it has been removed since.
    pub(crate) fn redeemer(&self, invitation: [u8; 16]) -> Option<String> {
        self.facts().find_map(|(_, fact)| match fact {
            Fact::Admission(it) if it.invitation == invitation => Some(self.name_of(it.entity)),
            Fact::Enrolment(it) | Fact::Client(it) if it.invitation == invitation => {
                Some(it.name.clone())
            }
            _ => None,
        })
    }

    fn facts(&self) -> impl Iterator<Item = (EntityId, &Fact)> {
        self.records.iter().filter_map(|(slot, (_, fact))| Some((slot.author, fact.as_ref()?)))
    }

    pub(crate) fn admissions(&self) -> impl Iterator<Item = (EntityId, &Admission)> {
        self.facts().filter_map(|(author, fact)| match fact {
            Fact::Admission(admission) => Some((author, admission)),
            _ => None,
        })
    }

    fn derive(&mut self) {
        [self.members, self.former] =
            membership::derive(self.founder, &Vec::from_iter(self.facts()));
        // What no longer counts is let go, or this node would differ for ever from later ones.
        let void = self.records().filter(|record| !self.may_say(record));
        for slot in Vec::from_iter(void.map(|record| record.slot.clone())) {
            self.records.remove(&slot);
        }
        self.streams = self.derive_streams();
        self.digest = blake3::hash(self.fingerprints().as_flattened()).into();
    }
}

/// The first of the choices that is still free. The last holds an id, so it always is.
pub(crate) fn claim<const N: usize>(taken: &mut HashSet<String>, choices: [String; N]) -> String {
    let free = choices.iter().find(|&name| taken.insert(name.clone()));
    free.unwrap_or(&choices[N - 1]).clone()
}
