//! The streams that a directory's records amount to.

use super::{Directory, claim};
use crate::access::is_private;
use crate::record::Slot;
use crate::{EntityId, Fact, Registration, StreamId};
use freshet_model::{Table, names};
use std::collections::{BTreeMap, HashSet};

#[derive(Clone, Debug, PartialEq)]
pub struct Stream {
    pub id: StreamId,
    /// Unless it is private, its name is unique: of two registrations of one name, the later is `entity.name`.
    pub table: Table,
}

impl Directory {
    /// In the order in which they were registered.
    pub fn streams(&self) -> &[Stream] {
        &self.streams
    }

    /// Those that are not [private](is_private).
    pub fn shared_streams(&self) -> impl Iterator<Item = &Stream> + Clone {
        self.streams.iter().filter(|stream| !is_private(&stream.table))
    }

    pub fn stream(&self, id: StreamId) -> Option<&Stream> {
        self.streams.iter().find(|stream| stream.id == id)
    }

    /// Any stream also answers to `entity.name`.
    pub fn stream_named(&self, name: &str) -> Option<&Stream> {
        let index =
            names::find(name, self.shared_streams().map(|stream| stream.table.name.as_str()));
        index.ok().and_then(|index| self.shared_streams().nth(index)).or_else(|| {
            let (entity, name) = name.split_once('.')?;
            let owner = self.member_named(entity)?.id;
            self.shared_streams()
                .find(|stream| stream.id.owner == owner && stream.table.name == name)
        })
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

    pub(super) fn derive_streams(&self) -> Vec<Stream> {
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
            if is_private(table) {
                return Stream { id, table: table.clone() };
            }
            let qualified = format!("{}.{}", self.name_of(id.owner), table.name);
            let choices = [table.name.clone(), qualified.clone(), format!("{qualified}-{id}")];
            Stream { id, table: Table { name: claim(&mut taken, choices), ..table.clone() } }
        };
        registered.into_iter().map(stream).collect()
    }
}
