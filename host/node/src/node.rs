//! A node in one role: what its parts share, and how it starts.

use crate::gate::Gates;
use crate::peers::{self, Liveness};
use crate::processors::{self, Delegation, Mesh, succession};
use crate::queries::{self, AskedQueries, HostedQueries, Moves};
use crate::streams::{Absent, Readers, Streams};
use crate::{
    Home, Options, allocation, catalog, coordinator, http, ledger, lock, pg, random, sinks,
    streams, tables, trees, vault,
};
use anyhow::{Context, Result};
use freshet_entity::{Entity, Processor};
use freshet_federation::internal::Charter;
use freshet_federation::{Directory, EntityId, EntityKey, Fact, Presence, Record};
use freshet_net::Network;
use futures::future::OptionFuture;
use std::sync::{Arc, Mutex};
use tokio::sync::{SetOnce, watch};
use tokio::task::block_in_place;

/// Room to read the deepest plan.
pub(crate) const THREAD_STACK_BYTES: usize = 8 << 20;

/// What only an entity's head has.
pub(crate) struct Head {
    pub entity: Entity,
    pub asked: Arc<AskedQueries>,
    pub hosted: HostedQueries,
    pub functions: crate::functions::Catalog,
    pub moves: Moves,
    pub delegation: Delegation,
    pub allocation: allocation::State,
    pub ledger: ledger::State,
    pub tables: tables::Tables,
    pub sinks: sinks::Sinks,
}

pub(crate) struct Node {
    /// Its entity.
    pub id: EntityId,
    /// Its name as a processor, and that of its entity's head.
    pub name: String,
    pub head_name: String,
    /// Tells this run of the node from earlier ones.
    pub run: u64,
    pub presence: Presence,
    pub home: Home,
    pub options: Options,
    pub processor: Processor,
    pub network: Network,
    pub liveness: Liveness,
    pub mesh: Mesh,
    pub streams: Streams,
    pub gates: Gates,
    pub coordinator: coordinator::State,
    pub trees: trees::State,
    pub vault: vault::State,
    pub guard: peers::Guard,
    pub quotas: http::Quotas,
    /// At a processor, as it is on its disk.
    pub charter: Mutex<Option<Charter>>,
    /// Who has said that this node was removed.
    pub expelled: Mutex<Option<String>>,
    /// Set once it has taken up its queries. Until then it would call them unknown.
    pub started: SetOnce<()>,
    head: Option<Head>,
    /// The entity's, which only its first node has.
    key: Option<EntityKey>,
    directory: watch::Sender<Arc<Directory>>,
    /// Held while the directory is being changed.
    amending: Mutex<()>,
}

impl Node {
    pub fn is_head(&self) -> bool {
        self.head.is_some()
    }

    pub fn head(&self) -> Result<&Head> {
        self.head.as_ref().context("this node is a processor, and only its entity's head does that")
    }

    /// Whether it is its entity's first node, which holds the key and the logs.
    pub fn is_first(&self) -> bool {
        self.key.is_some()
    }

    pub fn key(&self) -> Result<&EntityKey> {
        self.key.as_ref().ok_or_else(|| Absent(self.first_name()).into())
    }

    pub fn first_name(&self) -> String {
        self.directory().member(self.id).map(|it| it.first.clone()).unwrap_or_default()
    }

    /// Whether it is a processor that began under another head than its entity has now.
    pub fn is_outdated(&self) -> bool {
        let directory = self.directory();
        self.key.is_none() && directory.member(self.id).is_some_and(|it| it.head != self.head_name)
    }

    /// The names of the entity's processors, the head first.
    pub fn processors(&self) -> Vec<String> {
        let directory = self.directory();
        let nodes = directory.member(self.id).into_iter().flat_map(|entity| entity.nodes());
        nodes.map(|(name, _)| name.to_owned()).collect()
    }

    /// Where one of the entity's processors listens.
    pub fn presence_of(&self, processor: &str) -> Option<Presence> {
        let directory = self.directory();
        let found = directory.member(self.id)?.nodes().find(|(name, _)| *name == processor);
        found.map(|(_, presence)| presence.clone())
    }

    pub fn directory(&self) -> Arc<Directory> {
        self.directory.borrow().clone()
    }

    pub fn watch_directory(&self) -> watch::Receiver<Arc<Directory>> {
        self.directory.subscribe()
    }

    pub fn name_of(&self, entity: EntityId) -> String {
        self.directory().name_of(entity)
    }

    /// Adds the records that `decide` gives, with nothing else changing in between. They are on
    /// disk before anyone else sees them.
    pub fn amend(&self, decide: impl FnOnce(&Directory) -> Result<Vec<Record>>) -> Result<()> {
        block_in_place(|| {
            let _amending = lock(&self.amending);
            let mut directory = Directory::clone(&self.directory());
            if directory.merge(decide(&directory)?) {
                self.home.save_directory(&directory)?;
                self.network.set_members(&peers::nodes(&directory));
                self.directory.send_replace(Arc::new(directory));
            }
            Ok(())
        })
    }

    /// Takes in records from a peer.
    pub fn learn(&self, records: Vec<Record>) -> Result<()> {
        let directory = self.directory();
        if records.iter().any(|record| directory.is_news(record)) {
            self.amend(|_| Ok(records))?;
        }
        Ok(())
    }

    pub async fn start(home: Home, mut options: Options) -> Result<(Arc<Self>, http::Port)> {
        let (identity, directory) = (home.identity()?, home.directory()?);
        let (id, node_key) = (identity.entity, freshet_net::public_key(&identity.node_seed));
        let listener = http::bind("--http", &options.http).await?;
        let pg = OptionFuture::from(options.pg.as_deref().map(|it| http::bind("--pg", it)))
            .await
            .transpose()?;
        let stranger = || {
            let folder = home.path().display();
            format!("{folder}: its key is not a member's\n  fix: restore the folder from a backup")
        };
        let member = directory.member(id).with_context(stranger)?;
        let (name, head_name) = match identity.key {
            Some(_) => (member.first.clone(), member.first.clone()),
            None => {
                (member.node_with(node_key).with_context(stranger)?.to_owned(), member.head.clone())
            }
        };
        let has_processors = member.nodes().any(|(other, _)| other != name);
        if identity.key.is_none() && name == head_name {
            options = options.as_head(&home)?;
        }
        let earlier = member.nodes().find(|it| it.0 == name).map(|it| it.1.clone());
        let config = options.peers.config(&directory, earlier.as_ref(), options.patience)?;
        let (network, incoming) = Network::start_with(&identity.node_seed, &config).await?;
        let presence = Presence { node: node_key, addresses: network.addresses().to_vec() };
        let (readers, streams) = (Arc::new(Readers::new()), Streams::default());
        let processor =
            Processor::start(&name, &head_name, &options.entity, Some(readers.clone()))?;
        if identity.key.is_some() {
            streams.open_logs(&home, &options, &directory, id)?;
        }
        let head = match name == head_name {
            true => Some(Head {
                entity: Entity::lead(&processor, &options.engine)?,
                asked: AskedQueries::open(&home.queries(), &options.queries)?,
                hosted: HostedQueries::new(home.is_entity_drained()?),
                functions: crate::functions::Catalog::open(&home)?,
                moves: Moves::default(),
                delegation: Delegation::new(home.drained()?),
                allocation: Default::default(),
                ledger: Default::default(),
                tables: tables::Tables::open(&home)?,
                sinks: Default::default(),
            }),
            false => options.entity.refuse_offered().map(|()| None)?,
        };
        let run = u64::from_le_bytes(random());
        let node = Arc::new(Self {
            run,
            gates: Gates::new(head.is_some(), run),
            directory: watch::Sender::new(Arc::new(directory)),
            liveness: Liveness::new(head.is_some().then_some(id)),
            mesh: Mesh::default(),
            coordinator: coordinator::State::default(),
            trees: trees::State::default(),
            amending: Mutex::default(),
            vault: Default::default(),
            guard: Default::default(),
            quotas: Default::default(),
            charter: Mutex::default(),
            expelled: Mutex::default(),
            started: SetOnce::new(),
            key: identity.key,
            id,
            name,
            head_name,
            presence,
            home,
            options,
            processor,
            network,
            streams,
            head,
        });
        readers.attach(&node);
        vault::start(&node);
        if let (Some(head), Some(key)) = (&node.head, &node.key) {
            let (presence, engine) = (&node.presence, head.entity.engine_name());
            node.amend(|directory| {
                let moved = (earlier.as_ref() != Some(presence)).then(|| presence.clone());
                let engine = (directory.engine_of(id) != Some(engine)).then(|| engine.to_owned());
                let facts = moved.map(Fact::Presence).into_iter().chain(engine.map(Fact::Engine));
                let lead = has_processors.then(|| succession::claim(&node, key, directory));
                Ok(facts.map(|fact| directory.state(key, &fact)).chain(lead).collect())
            })?;
            tokio::spawn(catalog::watch(node.clone()));
            tokio::spawn(streams::expire(node.clone()));
        } else if node.directory().member(id).is_some_and(|it| it.has_acting_head()) {
            // The first node may have come back while this one was down.
            drop(succession::meet(&node, &node.first_name()).await);
        }
        if !node.is_outdated() {
            Self::take_part(&node, incoming).await?;
        }
        let mut port = http::serve(node.clone(), listener).await?;
        port.pg = pg.map(|listener| pg::serve(&node, listener)).transpose()?;
        Ok((node, port))
    }

    async fn take_part(node: &Arc<Self>, incoming: freshet_net::Incoming) -> Result<()> {
        tokio::join!(peers::start(node, incoming), processors::start(node));
        coordinator::start(node).await;
        if node.is_head() {
            queries::start(node);
            if node.key.is_some() {
                ledger::start(node).await?;
            }
            allocation::start(node).await?;
            queries::resume(node)?;
            block_in_place(|| sinks::resume(node).and_then(|()| tables::resume(node)))?;
        }
        drop(node.started.set(()));
        Ok(())
    }
}
