//! The owner's side: a keeper, its clock, and its links to the members.

use super::{generator, now};
use crate::node::Node;
use crate::{coordinator, lock, peers, streams};
use anyhow::{Context, Result, ensure};
use freshet_federation::coordinator::Coordinates;
use freshet_federation::dissemination::{
    Join, Keeper, KeeperAction, Order, RESAMPLE, Report, TICK,
};
use freshet_federation::interest::Interest;
use freshet_federation::{Directory, EntityId, StreamId};
use freshet_net::Link;
use futures::FutureExt;
use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;
use tokio::sync::mpsc;
use tokio::task::block_in_place;

/// A link with more orders than this waiting is closed.
const QUEUED_ORDERS: usize = 32;
/// An entity has two links while its delegate is handed over. Above this, the oldest is closed.
const MOST_LINKS: usize = 4;
/// How soon a sample is taken again while it has fewer rows than [`ENOUGH_ROWS`].
const RESAMPLE_SOON: i64 = 2_000_000;
const ENOUGH_ROWS: usize = 500;

pub(super) struct Tree {
    pub keeper: Keeper,
    /// Each entity's links, oldest first. The newest speaks for its interest.
    sessions: HashMap<EntityId, Vec<Session>>,
    opened: u64,
}

struct Session {
    number: u64,
    interest: Interest,
    /// Dropping it closes the link.
    orders: mpsc::Sender<Order>,
}

impl Tree {
    fn open(&mut self, entity: EntityId, join: Join) -> (u64, mpsc::Receiver<Order>) {
        let (orders, queue) = mpsc::channel(QUEUED_ORDERS);
        self.opened += 1;
        let sessions = self.sessions.entry(entity).or_default();
        sessions.drain(..sessions.len().saturating_sub(MOST_LINKS - 1));
        sessions.push(Session { number: self.opened, interest: join.interest.clone(), orders });
        self.keeper.join(now(), entity, join);
        self.dispatch();
        (self.opened, queue)
    }

    fn report(&mut self, entity: EntityId, number: u64, mut report: Report) {
        let sessions = self.sessions.get_mut(&entity).map_or(&mut [][..], Vec::as_mut_slice);
        let Some(index) = sessions.iter().position(|it| it.number == number) else { return };
        if let Report::Want(interest) = report {
            sessions[index].interest = interest;
            report = Report::Want(sessions[sessions.len() - 1].interest.clone());
        }
        self.keeper.handle(now(), entity, report);
        self.dispatch();
    }

    fn close(&mut self, entity: EntityId, number: u64) {
        let Some(sessions) = self.sessions.get_mut(&entity) else { return };
        sessions.retain(|it| it.number != number);
        if let Some(newest) = sessions.last() {
            self.keeper.handle(now(), entity, Report::Want(newest.interest.clone()));
        } else {
            self.sessions.remove(&entity);
            self.keeper.leave(now(), entity);
        }
        self.dispatch();
    }

    fn dispatch(&mut self) {
        while let Some(action) = self.keeper.poll() {
            match action {
                KeeperAction::Evict(entity) => drop(self.sessions.remove(&entity)),
                KeeperAction::Send(entity, order) => {
                    let Some(sessions) = self.sessions.get_mut(&entity) else { continue };
                    sessions.retain(|it| it.orders.try_send(order).is_ok());
                }
            }
        }
    }
}

/// Keeps an entity in a stream's tree for as long as its link lasts.
pub(super) async fn serve(
    node: &Arc<Node>,
    entity: EntityId,
    stream: StreamId,
    mut join: Join,
    link: Link,
) -> Result<()> {
    // Its children may want any column.
    let (mut changes, reads_all) =
        (node.watch_directory(), node.directory().may_read_all(entity, stream));
    join.settings.relay &= reads_all;
    if let Err(reason) =
        check_interest(node, entity, stream, &join.interest).and(check(&join.position))
    {
        tracing::warn!("refused entity `{}` a place in a tree: {reason:#}", node.name_of(entity));
        return peers::refuse(&link, reason).await;
    }
    peers::grant(&link, ()).await?;
    let tree = tree_of(node, stream);
    let (number, orders) = block_in_place(|| lock(&tree).open(entity, join));
    let report = |report| block_in_place(|| lock(&tree).report(entity, number, report));
    // It joins anew, if it may, when its grant has changed.
    let has_changed = |known: &Arc<Directory>| {
        known.may_read_all(entity, stream) != reads_all
            || known.check_read(entity, stream, &[]).is_err()
    };
    let ended = tokio::select! {
        ended = converse(node, entity, stream, link, orders, report) => ended,
        _ = changes.wait_for(has_changed).map(drop) => Ok(()),
    };
    block_in_place(|| lock(&tree).close(entity, number));
    ended
}

async fn converse(
    node: &Node,
    entity: EntityId,
    stream: StreamId,
    mut link: Link,
    mut orders: mpsc::Receiver<Order>,
    deliver: impl Fn(Report),
) -> Result<()> {
    loop {
        tokio::select! {
            order = orders.recv() => {
                let Some(order) = order else { return Ok(()) };
                let sending = async { Ok(peers::send(&link, &order).await?) };
                peers::within(node.options.patience, sending).await?;
            }
            report = peers::receive(&mut link) => {
                let report = report?;
                match &report {
                    Report::Want(interest) => check_interest(node, entity, stream, interest)?,
                    Report::Moved(position) => check(position)?,
                    Report::Done(_) | Report::Lost(_) => {}
                }
                deliver(report);
            }
        }
    }
}

fn check_interest(
    node: &Node,
    entity: EntityId,
    stream: StreamId,
    interest: &Interest,
) -> Result<()> {
    let directory = node.directory();
    let table = &directory.stream(stream).context("the stream was dropped")?.table;
    interest.check(table).map_err(anyhow::Error::msg)?;
    Ok(directory.check_read(entity, stream, &interest.columns())?)
}

fn check(position: &Coordinates) -> Result<()> {
    ensure!(position.is_sound(), "its coordinates are out of range");
    Ok(())
}

fn tree_of(node: &Arc<Node>, stream: StreamId) -> Arc<Mutex<Tree>> {
    let mut kept = lock(&node.trees.kept);
    let tree = kept.entry(stream).or_insert_with(|| {
        let mut keeper = Keeper::new(now(), node.id, node.options.trees.0, generator());
        keeper.tick(now(), coordinator::position(node));
        let tree = Arc::new(Mutex::new(Tree { keeper, sessions: HashMap::new(), opened: 0 }));
        tokio::spawn(keep(node.clone(), stream, tree.clone()));
        tree
    });
    tree.clone()
}

/// Runs the keeper's clock, until the stream is dropped or nobody reads it.
async fn keep(node: Arc<Node>, stream: StreamId, tree: Arc<Mutex<Tree>>) {
    let mut sample_at = now();
    while node.directory().stream(stream).is_some() {
        block_in_place(|| {
            if sample_at <= now() {
                let sample = streams::sample(&node, stream);
                let is_small = sample.as_ref().is_none_or(|it| it.rows < ENOUGH_ROWS);
                sample_at = now() + if is_small { RESAMPLE_SOON } else { RESAMPLE };
                lock(&tree).keeper.resample(sample.as_ref());
            }
            let (position, mut tree) = (coordinator::position(&node), lock(&tree));
            tree.keeper.tick(now(), position);
            tree.dispatch();
        });
        tokio::time::sleep(Duration::from_micros(TICK as u64)).await;
        let mut kept = lock(&node.trees.kept);
        // Each link holds the tree, besides this task and the map.
        if Arc::strong_count(&tree) == 2 {
            kept.remove(&stream);
            return;
        }
    }
    lock(&node.trees.kept).remove(&stream);
    lock(&tree).sessions.clear();
}
