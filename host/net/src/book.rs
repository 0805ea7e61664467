//! Who the members are, and everything known of where to find them.

use crate::Member;
use crate::address::{Address, MAX_ADDRESSES};
use crate::keys::peer_id;
use libp2p::PeerId;
use libp2p::kad::KBucketKey;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use tokio::sync::Mutex;
use tokio::time::Instant;

/// The most nodes remembered from the local network, where anyone may announce one.
const MAX_NEARBY: usize = 1024;

/// How the last search for a member went. It is locked while one is under way.
#[derive(Default)]
pub(crate) struct Search {
    pub failed_at: Option<Instant>,
    /// Since the member was last found.
    pub lookups: u32,
    pub next_lookup: Option<Instant>,
}

#[derive(Default)]
pub(crate) struct Entry {
    /// From the directory.
    certified: Vec<Address>,
    /// From the member itself, over a connection.
    identified: Vec<Address>,
    is_relay: bool,
    /// When it last could not be dialled as a relay.
    pub undialable_at: Option<Instant>,
    pub search: Arc<Mutex<Search>>,
}

#[derive(Default)]
pub(crate) struct Book {
    members: HashMap<PeerId, Entry>,
    /// From mDNS. A node may be seen there before it is known as a member.
    nearby: HashMap<PeerId, Vec<Address>>,
    /// The members whose entries in Kademlia's table are out of date.
    pub changed: HashSet<PeerId>,
    /// Whether this node carries connections between members.
    pub is_relaying: bool,
}

impl Book {
    pub fn relays_on_behalf_of(&self, peer: PeerId) -> bool {
        self.is_relaying && self.members.contains_key(&peer)
    }

    pub fn is_member(&self, peer: PeerId) -> bool {
        self.members.contains_key(&peer)
    }
    pub fn entry(&mut self, peer: PeerId) -> Option<&mut Entry> {
        self.members.get_mut(&peer)
    }

    pub fn set_members(&mut self, members: &[Member]) {
        let mut earlier = std::mem::take(&mut self.members);
        for member in members {
            let Ok(peer) = peer_id(&member.key) else { continue };
            let addresses = member.addresses.iter().filter_map(|text| Address::parse(text));
            let certified: Vec<_> = addresses.collect();
            let same = earlier.remove(&peer).filter(|entry| entry.certified == certified);
            let entry = same.unwrap_or_else(|| {
                self.changed.insert(peer);
                Entry { certified, ..Entry::default() }
            });
            self.members.insert(peer, Entry { is_relay: member.is_relay, ..entry });
        }
        self.changed.extend(earlier.into_keys());
    }

    pub fn identify(&mut self, peer: PeerId, addresses: impl Iterator<Item = Address>) {
        if let Some(entry) = self.members.get_mut(&peer) {
            entry.identified = addresses.take(MAX_ADDRESSES).collect();
            self.changed.insert(peer);
        }
    }

    pub fn see_nearby(&mut self, peer: PeerId, address: Address) {
        if self.nearby.len() < MAX_NEARBY || self.members.contains_key(&peer) {
            let addresses = self.nearby.entry(peer).or_default();
            addresses.insert(0, address);
            addresses.truncate(MAX_ADDRESSES);
        }
    }

    pub fn forget_nearby(&mut self, peer: PeerId, address: &Address) {
        if let Some(addresses) = self.nearby.get_mut(&peer) {
            addresses.retain(|it| it != address);
        }
        self.nearby.retain(|_, addresses| !addresses.is_empty());
    }

    /// Everywhere that a peer may be. Some may be listed twice.
    pub fn addresses(&self, peer: PeerId) -> Vec<Address> {
        let entry = self.members.get(&peer).into_iter();
        let known = entry.flat_map(|entry| entry.certified.iter().chain(&entry.identified));
        known.chain(self.nearby.get(&peer).into_iter().flatten()).cloned().collect()
    }

    /// Where a member last said that it is.
    pub fn latest(&self, peer: PeerId) -> &[Address] {
        match self.members.get(&peer) {
            Some(entry) if entry.identified.is_empty() => &entry.certified,
            Some(entry) => &entry.identified,
            None => &[],
        }
    }

    /// The members that could relay for a node, in an order on which all members agree: those with
    /// a public address first, and then the nearest to it by Kademlia's distance.
    pub fn relays_for(&self, node: PeerId) -> Vec<PeerId> {
        let key = KBucketKey::from(node);
        let can_relay = |entry: &Entry| entry.is_relay && !entry.certified.is_empty();
        let relays = self.members.iter().filter(|&(&peer, it)| peer != node && can_relay(it));
        let mut relays: Vec<_> = relays.collect();
        relays.sort_by_cached_key(|&(&peer, entry)| {
            let is_public = entry.certified.iter().any(Address::is_public);
            (!is_public, key.distance(&KBucketKey::from(peer)))
        });
        relays.into_iter().map(|(&peer, _)| peer).collect()
    }
}
