//! Which records one node gives another.

use super::Directory;
use crate::{EntityId, Fact, Fingerprint, NodeId, Record};
use std::collections::HashSet;

/// One exchange carries at most this many bytes of records; the next brings the rest.
const MAX_EXCHANGE_BYTES: usize = 8 << 20;

impl Directory {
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
}
