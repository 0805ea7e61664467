//! Membership and the catalog: a set of signed records, and the members and streams that they
//! amount to. Nodes that hold the same records agree on both, in whatever order they got them.

use crate::membership::{self, Member};
use crate::record::Slot;
use crate::{
    Admission, EntityId, EntityKey, Fact, Fingerprint, NodeId, Record, Registration, StreamId,
    Tariff,
};
use freshet_model::{Table, names};
use std::collections::{BTreeMap, HashSet};

/// One exchange carries at most this many bytes of records; the next brings the rest.
const MAX_EXCHANGE_BYTES: usize = 8 << 20;

#[derive(Clone, Debug, PartialEq)]
pub struct Stream {
    pub id: StreamId,
    /// Its name is unique: of two registrations of one name, the later is `entity.name`.
    pub table: Table,
}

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

    /// Why a stream is not in the catalog.
    pub fn fate_of(&self, id: StreamId) -> String {
        let (name, owner) = (self.name_of_stream(id), self.name_of(id.owner));
        match self.records.get(&Slot::of_registration(id)) {
            _ if self.former(id.owner).is_some() => {
                format!("stream `{name}` is gone, since its owner `{owner}` was removed")
            }
            Some((_, Some(Fact::Registration(it)))) if it.restored < self.restored(id.owner) => {
                format!(
                    "stream `{name}` broke off, since its owner `{owner}` was restored from a \
                     backup\n  fix: ask again; rows that came after the backup are gone"
                )
            }
            _ => format!("stream `{name}` was dropped by its owner"),
        }
    }

    /// The name of the engine that an entity last started with, if it is fit to show.
    pub fn engine_of(&self, entity: EntityId) -> Option<&str> {
        let is_plain = |name: &str| name.len() <= 64 && !name.contains(char::is_control);
        match self.records.get(&Slot::of_engine(entity))? {
            (_, Some(Fact::Engine(name))) if is_plain(name) => Some(name),
            _ => None,
        }
    }

    /// In the order in which they were registered.
    pub fn streams(&self) -> &[Stream] {
        &self.streams
    }

    pub fn stream(&self, id: StreamId) -> Option<&Stream> {
        self.streams.iter().find(|stream| stream.id == id)
    }

    /// A stream as its owner declared it, under the name that it asked for.
    pub fn registration(&self, id: StreamId) -> Option<&Registration> {
        match self.records.get(&Slot::of_registration(id))? {
            (_, Some(Fact::Registration(registration))) => self.stream(id).map(|_| &**registration),
            _ => None,
        }
    }

    /// What a stream is called, or was called before it was dropped.
    pub fn name_of_stream(&self, id: StreamId) -> String {
        match (self.stream(id), self.records.get(&Slot::of_registration(id))) {
            (Some(stream), _) => stream.table.name.clone(),
            (_, Some((_, Some(Fact::Registration(dropped))))) => dropped.table.name.clone(),
            _ => id.to_string(),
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

    /// The streams that an entity has dropped.
    pub fn dropped(&self, owner: EntityId) -> Vec<StreamId> {
        self.droppings().filter(|stream| stream.owner == owner).collect()
    }

    fn droppings(&self) -> impl Iterator<Item = StreamId> {
        self.facts().filter_map(|(owner, fact)| match *fact {
            Fact::Dropping(nonce) => Some(StreamId { owner, nonce }),
            _ => None,
        })
    }

    /// Any stream also answers to `entity.name`.
    pub fn stream_named(&self, name: &str) -> Option<&Stream> {
        let index = names::find(name, self.streams.iter().map(|stream| stream.table.name.as_str()));
        index.ok().map(|index| &self.streams[index]).or_else(|| {
            let (entity, name) = name.split_once('.')?;
            let owner = self.member_named(entity)?.id;
            self.streams.iter().find(|stream| stream.id.owner == owner && stream.table.name == name)
        })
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

    /// Equal for directories that hold the same records.
    pub fn digest(&self) -> [u8; 32] {
        self.digest
    }

    pub fn fingerprints(&self) -> Vec<Fingerprint> {
        self.records().map(Record::fingerprint).collect()
    }

    /// What to send a peer that holds the records with these fingerprints. Admissions come first.
    pub fn missing_from(&self, theirs: &[Fingerprint]) -> Vec<Record> {
        let theirs: HashSet<_> = theirs.iter().collect();
        let mut bytes = 0;
        let fits = |record: &&Record| {
            bytes += record.size();
            bytes <= MAX_EXCHANGE_BYTES
        };
        let missing = self.records().filter(|record| !theirs.contains(&record.fingerprint()));
        missing.take_while(fits).cloned().collect()
    }

    /// The records that prove an entity's membership, and that a node is its own, to one who knows
    /// the founder.
    pub fn credentials(&self, entity: EntityId, node: NodeId) -> Vec<Record> {
        let admitting = self.admissions().filter(|(_, admission)| admission.entity == entity);
        let chain: Vec<_> = admitting.map(|(author, _)| author).chain([entity]).collect();
        let head = self.member(entity).and_then(|it| Some(it.presence.as_ref()?.node));
        let proves = |(record, fact): &&(Record, Option<Fact>)| match fact {
            Some(Fact::Admission(admission)) => chain.contains(&admission.entity),
            Some(Fact::Presence(_)) => record.slot.author == entity,
            Some(Fact::Enrolment(it)) => {
                record.slot.author == entity && [Some(node), head].contains(&Some(it.presence.node))
            }
            Some(Fact::Lead(lead)) => lead.entity == entity,
            _ => false,
        };
        self.records.values().filter(proves).map(|(record, _)| record.clone()).collect()
    }

    /// What an entity's client, with this key, needs to find its nodes and tell them from others.
    pub fn introduction(&self, entity: EntityId, client: NodeId) -> Vec<Record> {
        let own = self.records.values().filter(|(record, fact)| match fact {
            _ if record.slot.author != entity => false,
            Some(Fact::Client(it)) => it.presence.node == client,
            other => matches!(other, Some(Fact::Enrolment(_) | Fact::Dismissal(_))),
        });
        own.map(|(record, _)| record.clone()).chain(self.credentials(entity, client)).collect()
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

    fn derive_streams(&self) -> Vec<Stream> {
        let (mut registered, mut restored) = (BTreeMap::new(), BTreeMap::new());
        for (owner, fact) in self.facts() {
            if let Fact::Registration(it) = fact
                && self.former(owner).is_none()
                && it.restored >= *restored.entry(owner).or_insert_with(|| self.restored(owner))
            {
                registered.insert((it.at, StreamId { owner, nonce: it.nonce }), &it.table);
            }
        }
        let dropped: HashSet<_> = self.droppings().collect();
        registered.retain(|(_, id), _| !dropped.contains(id));
        let mut taken = HashSet::new();
        let stream = |((_, id), table): ((i64, StreamId), &Table)| {
            let qualified = format!("{}.{}", self.name_of(id.owner), table.name);
            let choices = [table.name.clone(), qualified.clone(), format!("{qualified}-{id}")];
            Stream { id, table: Table { name: claim(&mut taken, choices), ..table.clone() } }
        };
        registered.into_iter().map(stream).collect()
    }
}

/// The first of the choices that is still free. The last holds an id, so it always is.
pub(crate) fn claim<const N: usize>(taken: &mut HashSet<String>, choices: [String; N]) -> String {
    let free = choices.iter().find(|&name| taken.insert(name.clone()));
    free.unwrap_or(&choices[N - 1]).clone()
}
