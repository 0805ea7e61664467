//! How a folder's owner calls on its entity while it runs no node: a client, or a processor whose key
//! is being replaced.

use crate::home::Home;
use crate::members::REKEY;
use crate::peers::{self, Removed, within};
use anyhow::{Context, Result, anyhow};
use freshet_federation::frames::{Hello, Request};
use freshet_federation::{Directory, EntityId, EntityKey, Presence, Record};
use freshet_net::{Link, Network};
use futures::StreamExt;
use futures::stream::FuturesUnordered;
use std::sync::Mutex;
use std::time::Duration;

const PATIENCE: Duration = Duration::from_secs(10);

pub(crate) struct Visitor {
    home: Home,
    entity: EntityId,
    network: Network,
    directory: Mutex<Directory>,
}

impl Visitor {
    pub async fn start(home: &Home, seed: &[u8; 32]) -> Result<Self> {
        let (network, _) = Network::start(seed, &[], &[]).await?;
        let (entity, directory) = (home.identity()?.entity, home.directory()?.into());
        Ok(Self { home: home.clone(), entity, network, directory })
    }

    pub fn entity_name(&self) -> String {
        crate::lock(&self.directory).name_of(self.entity)
    }

    /// The head first.
    fn nodes(&self) -> Vec<Presence> {
        let directory = crate::lock(&self.directory);
        let nodes = directory.member(self.entity).into_iter().flat_map(|it| it.nodes());
        nodes.map(|(_, presence)| presence.clone()).collect()
    }

    async fn open(&self, to: &Presence) -> Result<Link> {
        let hello = Hello::new(crate::lock(&self.directory).founder(), self.entity, Vec::new());
        peers::greet(&self.network, to, &hello, PATIENCE).await
    }

    /// A link to the node that was the head when it last looked.
    pub async fn open_to_head(&self) -> Result<Link> {
        self.open(self.nodes().first().context("it has never started")?).await
    }

    /// Learns from any of the entity's nodes which it has now, and which is its head.
    pub async fn look_around(&self) -> Result<()> {
        let introduce = async |to: Presence| {
            let link = match self.open(&to).await {
                Err(why) if !why.is::<Removed>() => {
                    // Its key may have been replaced. Whoever answers, only signed records count.
                    let node = self.network.probe(&to.addresses).await.filter(|it| *it != to.node);
                    let Some(node) = node else { return Err(why) };
                    self.open(&Presence { node, ..to }).await?
                }
                link => link?,
            };
            Ok(within(PATIENCE, peers::ask(link, &Request::Introduce)).await?.0)
        };
        let mut answers = FuturesUnordered::from_iter(self.nodes().into_iter().map(introduce));
        let mut failure = None;
        while let Some(answer) = answers.next().await {
            match answer {
                Ok(records) => return self.learn(records),
                Err(why) if why.is::<Removed>() => return Err(why),
                Err(why) => drop(failure.get_or_insert(why)),
            }
        }
        Err(failure.unwrap_or_else(|| anyhow!("it has never started")))
    }

    fn learn(&self, records: Vec<Record>) -> Result<()> {
        let mut directory = crate::lock(&self.directory);
        if directory.merge(records) { self.home.save_directory(&directory) } else { Ok(()) }
    }
}

/// Has the entity certify a processor's or client's next key in place of its present one.
pub(crate) async fn rekey(home: &Home, old: &[u8; 32], new: &[u8; 32]) -> Result<()> {
    let (visitor, key) = (Visitor::start(home, old).await?, EntityKey::from_seed(new));
    let request = Request::Rekey(key.id().0, key.sign(REKEY, &freshet_net::public_key(old)));
    let asking = async {
        visitor.look_around().await?;
        within(PATIENCE, peers::ask::<Vec<Record>>(visitor.open_to_head().await?, &request)).await
    };
    // The old key is cut off as soon as it is replaced, at times before the answer has gone out.
    let asked = asking.await.map(drop);
    let confirmed = Visitor::start(home, new).await?.look_around().await;
    confirmed.or_else(|why| asked.and(Err(why)))
}
