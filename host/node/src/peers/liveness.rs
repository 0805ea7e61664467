//! The node's table of who is up.

use crate::node::Node;
use crate::{lock, now};
use anyhow::Result;
use freshet_federation::EntityId;
use freshet_federation::gossip::{self, Verdict};
use std::sync::Mutex;
use tokio::sync::watch;

pub(crate) struct Liveness {
    table: Mutex<gossip::Liveness>,
    changed: watch::Sender<()>,
}

impl Liveness {
    /// `me` is the node's entity, if it is the head.
    pub fn new(me: Option<EntityId>) -> Self {
        Self { table: Mutex::new(gossip::Liveness::new(me)), changed: watch::Sender::new(()) }
    }

    /// `None` for a member of which nothing has been seen or heard yet.
    pub fn is_up(&self, member: EntityId) -> Option<bool> {
        lock(&self.table).is_up(member)
    }

    /// Changes when there is news, or a member is believed to have come up or gone down.
    pub fn watch(&self) -> watch::Receiver<()> {
        self.changed.subscribe()
    }

    pub(super) fn read<T>(&self, read: impl FnOnce(&gossip::Liveness) -> T) -> T {
        read(&lock(&self.table))
    }

    /// Records how this node's own dealings with a member went.
    pub(super) fn note(&self, node: &Node, member: EntityId, outcome: Result<(), &anyhow::Error>) {
        let is_administrator =
            || node.directory().member(member).is_some_and(|it| it.administrator);
        if let Some(why) = outcome
            .err()
            .filter(|why| why.is::<super::Removed>() && node.is_first() && is_administrator())
        {
            let by = node.name_of(member);
            *lock(&node.expelled) = Some(format!("entity `{by}` refuses this node: {why}"));
        }
        self.update(node, outcome.err(), |table| table.observe(member, outcome.is_ok(), now()));
    }

    pub(super) fn hear(&self, node: &Node, verdicts: &[Verdict]) -> Result<()> {
        Ok(self.update(node, None, |table| table.hear(verdicts, now()))?)
    }

    pub(super) fn tick(&self, node: &Node) {
        self.update(node, None, |table| table.tick(now()));
    }

    fn update<T>(
        &self,
        node: &Node,
        cause: Option<&anyhow::Error>,
        change: impl FnOnce(&mut gossip::Liveness) -> T,
    ) -> T {
        let mut table = lock(&self.table);
        let (revision, outcome) = (table.revision(), change(&mut table));
        let (is_news, changes) = (table.revision() != revision, table.take_changes());
        drop(table);
        if is_news || !changes.is_empty() {
            self.changed.send_replace(());
        }
        // A processor speaks of its head as one of its entity's processors, and of no other.
        for (member, is_up) in changes.into_iter().filter(|_| node.is_head()) {
            let name = node.name_of(member);
            match cause {
                _ if is_up => tracing::info!("entity `{name}` is up"),
                Some(why) => tracing::warn!("entity `{name}` is down: {why:#}"),
                None => tracing::warn!("entity `{name}` is down: its neighbours have lost it"),
            }
        }
        outcome
    }
}
