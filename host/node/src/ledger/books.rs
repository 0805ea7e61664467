//! The entity's copies of its chains, and its tariff.

use crate::node::Node;
use crate::{Home, lock, now};
use anyhow::Result;
use freshet_federation::{EntityId, Fact, Tariff};
use freshet_ledger::{Chain, Parties};
use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use tokio::task::block_in_place;

pub(super) fn folder(home: &Home) -> PathBuf {
    home.path().join("ledger")
}

/// The chains that have been opened. One that has no record yet has no files either.
#[derive(Default)]
pub(super) struct Books(Mutex<BTreeMap<Parties, Arc<Mutex<Chain>>>>);

impl Books {
    /// Nothing else touches the chain meanwhile.
    pub fn with<T>(
        &self,
        node: &Node,
        parties: Parties,
        work: impl FnOnce(&mut Chain) -> Result<T, freshet_ledger::Error>,
    ) -> Result<T> {
        block_in_place(|| {
            let chain = self.open(node, parties)?;
            Ok(work(&mut lock(&chain))?)
        })
    }

    fn open(&self, node: &Node, parties: Parties) -> Result<Arc<Mutex<Chain>>> {
        let mut chains = lock(&self.0);
        let place = match chains.entry(parties) {
            Entry::Occupied(opened) => return Ok(opened.get().clone()),
            Entry::Vacant(place) => place,
        };
        let (chain, torn) = Chain::open(&folder(&node.home), parties)?;
        if torn > 0 {
            let [provider, payer] = [parties.provider, parties.payer].map(|it| node.name_of(it));
            tracing::warn!(
                "cut an unfinished record of {torn} bytes off the ledger of `{provider}` for `{payer}`"
            );
        }
        Ok(place.insert(Arc::new(Mutex::new(chain))).clone())
    }

    /// Opens the chains with every member, and gives the members with whom there are records. One
    /// that cannot be read does not keep the node from starting.
    pub fn open_all(&self, node: &Node) -> Vec<EntityId> {
        let has_records = |provider, payer| {
            let latest = self.with(node, Parties { provider, payer }, |chain| Ok(chain.latest()));
            latest.inspect_err(|error| tracing::error!("{error:#}")).is_ok_and(|at| at > 0)
        };
        let directory = node.directory();
        let members = directory.members().iter().map(|member| member.id);
        members.filter(|&it| has_records(node.id, it) | has_records(it, node.id)).collect()
    }

    fn provided<T>(&self, node: &Node, look: impl Fn(EntityId, &Chain) -> Option<T>) -> Vec<T> {
        block_in_place(|| {
            let chains = lock(&self.0).clone();
            let provided = chains.iter().filter(|(parties, _)| parties.provider == node.id);
            provided.filter_map(|(parties, chain)| look(parties.payer, &lock(chain))).collect()
        })
    }

    /// The other entities that may lack some of this one's records.
    pub fn payers_behind(&self, node: &Node) -> Vec<EntityId> {
        self.provided(node, |payer, chain| (payer != node.id && chain.is_ahead()).then_some(payer))
    }

    /// The tariff in force. If the options have other prices, it first publishes those.
    pub fn tariff(&self, node: &Node) -> Result<Tariff> {
        let (prices, last) = (node.options.ledger.prices, node.directory().tariffs(node.id).pop());
        if let Some(tariff) = last.filter(|tariff| tariff.prices == prices) {
            return Ok(tariff);
        }
        // Even if the clock has stepped back, it must not cover a record that has been made.
        let past = self.provided(node, |_, chain| Some(chain.latest()));
        let past = past.into_iter().chain(last.map(|tariff| tariff.since));
        let tariff =
            Tariff { since: past.map(|at| at.saturating_add(1)).fold(now(), i64::max), prices };
        node.amend(|directory| Ok(vec![directory.state(node.key()?, &Fact::Tariff(tariff))]))?;
        Ok(tariff)
    }
}

/// Returns once the work that the meter has for a payer is on disk.
pub(super) fn record(node: &Node, payer: EntityId) -> Result<()> {
    let (head, key) = (node.head()?, node.key()?);
    let (meter, books) = (&head.ledger.meter, &head.ledger.books);
    let tariff = books.tariff(node)?;
    books.with(node, Parties { provider: node.id, payer }, |chain| {
        let mut work = meter.take(payer);
        let charged = chain.charge(key, tariff, now(), &mut work);
        work.into_iter().for_each(|(unwritten, quantity)| meter.add(payer, unwritten, quantity));
        charged
    })
}
