//! The test in the place of a member that runs no node, with the keys from its folder.

use crate::nodes::Member;
use freshet_federation::frames::{self, Answer, Hello, Request, Terms};
use freshet_federation::{Directory, EntityId, EntityKey, Presence, Record};
use freshet_net::{Link, Network};
use freshet_store::Folder;
use serde::de::DeserializeOwned;
use tokio::runtime::Runtime;

pub struct Actor {
    /// The entity that it says it belongs to.
    pub entity: EntityId,
    /// The entity's key if it has that, or else its own.
    pub key: EntityKey,
    /// As its callee has it.
    pub directory: Directory,
    to: Presence,
    network: Network,
    runtime: Runtime,
}

pub fn directory_of(member: &Member) -> Directory {
    let stored = Folder::at(member.folder()).load("directory").unwrap();
    let (founder, records): (EntityId, Vec<Record>) = stored.unwrap();
    let mut directory = Directory::new(founder);
    directory.merge(records);
    directory
}

impl Actor {
    pub fn new(member: &Member, callee: &Member) -> Self {
        let load = |name| Folder::at(member.folder()).load::<[u8; 32]>(name).unwrap();
        let seed = load("node.key").unwrap();
        let key = EntityKey::from_seed(&load("entity.key").unwrap_or(seed));
        let entity = load("entity.id").or(load("client.of")).map_or(key.id(), EntityId);
        let (directory, runtime) = (directory_of(callee), Runtime::new().unwrap());
        let to = directory.member_named(callee.name).unwrap().presence.clone().unwrap();
        let (network, _) = runtime.block_on(Network::start(&seed, &[], &[])).unwrap();
        Self { entity, key, directory, to, network, runtime }
    }

    /// `None` if the link is dropped unanswered.
    pub fn try_greeting(&self) -> Option<Answer<Link>> {
        let hello = Hello::new(self.directory.founder(), self.entity, Vec::new());
        self.runtime.block_on(async {
            self.network.connect(&self.to.node, &self.to.addresses).await.ok()?;
            let mut link = self.network.open(&self.to.node).await.ok()?;
            link.sender().send(frames::encode(&hello)).await.ok()?;
            let terms = frames::decode::<Answer<Terms>>(&link.receive().await.ok()?).unwrap().0;
            Some(terms.map(|_| link))
        })
    }

    /// Tries again, as a node does, when libp2p drops a new stream.
    pub fn greet(&self) -> Answer<Link> {
        (0..10).find_map(|_| self.try_greeting()).expect("an answer to the greeting")
    }

    /// The link, if the request is granted.
    pub fn ask(&self, request: &Request) -> Answer<Link> {
        let mut link = self.greet()?;
        self.send(&link, request);
        self.receive::<Answer<()>>(&mut link).expect("an answer").map(|()| link)
    }

    #[track_caller]
    pub fn assert_refused(&self, request: &Request, reason: &str) {
        let refusal = self.ask(request).err().unwrap_or_else(|| panic!("granted: {request:?}"));
        assert!(refusal.contains(reason), "{request:?}: {refusal}");
    }

    pub fn send(&self, link: &Link, message: &impl serde::Serialize) {
        self.runtime.block_on(link.sender().send(frames::encode(message))).unwrap();
    }

    /// `None` once the link is closed.
    pub fn receive<T: DeserializeOwned>(&self, link: &mut Link) -> Option<T> {
        let waiting =
            async { tokio::time::timeout(crate::support::PATIENCE, link.receive()).await };
        let frame = self.runtime.block_on(waiting).expect("a frame, or the link's end").ok()?;
        Some(frames::decode(&frame).unwrap().0)
    }
}
