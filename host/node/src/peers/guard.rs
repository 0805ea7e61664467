//! Keeps peers within their limits, and cuts off those that no longer have their role.

use crate::lock;
use crate::node::Node;
use freshet_federation::{Directory, NodeId};
use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// Of all keys together that the directory lacks: the links a second, and those open at once.
const STRANGERS_RATE: f64 = 200.0;
const STRANGERS_LINKS: usize = 256;
/// Of each key that it has. A node opens at most half as many to a peer.
const MEMBER_LINKS: usize = 480;

/// Lets so much through each second, and as much at once.
pub(crate) struct Bucket {
    level: f64,
    filled_at: Instant,
}

impl Default for Bucket {
    fn default() -> Self {
        Self { level: f64::INFINITY, filled_at: Instant::now() }
    }
}

impl Bucket {
    fn fill(&mut self, rate: f64) {
        let since = std::mem::replace(&mut self.filled_at, Instant::now());
        self.level = rate.min(self.level + (self.filled_at - since).as_secs_f64() * rate);
    }

    /// False if there is not one left.
    pub fn take_one(&mut self, rate: f64) -> bool {
        self.fill(rate);
        (self.level >= 1.0).then(|| self.level -= 1.0).is_some()
    }

    /// Takes an amount in any case, and says how long to wait until it is made up for.
    pub fn borrow(&mut self, amount: f64, rate: f64) -> Duration {
        self.fill(rate);
        self.level -= amount;
        Duration::from_secs_f64((-self.level / rate).max(0.0))
    }
}

/// For new links, and for open ones.
type Allowance = (Bucket, Arc<Semaphore>);
#[derive(Default)]
pub(crate) struct Guard {
    /// `None` stands for all strangers.
    allowances: Mutex<HashMap<Option<NodeId>, Allowance>>,
    known: Mutex<HashSet<NodeId>>,
}

impl Guard {
    /// Room for one more link of a peer, unless it is beyond its limits.
    pub(super) fn admit(&self, peer: NodeId, member_rate: f64) -> Option<OwnedSemaphorePermit> {
        let who = Some(peer).filter(|peer| lock(&self.known).contains(peer));
        let (rate, links) =
            who.map_or((STRANGERS_RATE, STRANGERS_LINKS), |_| (member_rate, MEMBER_LINKS));
        let mut all = lock(&self.allowances);
        let new = || (Bucket::default(), Arc::new(Semaphore::new(links)));
        let (bucket, open) = all.entry(who).or_insert_with(new);
        bucket.take_one(rate).then(|| open.clone().try_acquire_owned().ok())?
    }
}

/// Each key that may open links here, and whether it is a head's.
fn roles(node: &Node, known: &Directory) -> HashMap<NodeId, bool> {
    let nodes = known.members().iter().flat_map(|member| {
        member.nodes().map(|(name, presence)| (presence.node, name == member.head))
    });
    let clients = known.member(node.id).into_iter().flat_map(|own| &own.clients);
    nodes.chain(clients.map(|client| (client.presence.node, false))).collect()
}

/// A role is checked when a link is opened, so the links of one who loses it must go.
pub(super) async fn cut_the_unwanted(node: Arc<Node>) {
    let (mut changes, mut before) = (node.watch_directory(), HashMap::new());
    let mut processors = node.processors();
    loop {
        let known = changes.borrow_and_update().clone();
        let now = roles(&node, &known);
        *lock(&node.guard.known) = now.keys().copied().collect();
        lock(&node.guard.allowances).retain(|who, _| who.is_none_or(|it| now.contains_key(&it)));
        for (key, was_head) in before {
            if now.get(&key).is_none_or(|&is_head| was_head && !is_head)
                && key != node.presence.node
            {
                node.network.cut(&key).await;
            }
        }
        let earlier = std::mem::replace(&mut processors, node.processors());
        earlier.iter().filter(|it| !processors.contains(it)).for_each(|it| node.processor.lose(it));
        before = now;
        if changes.changed().await.is_err() {
            return;
        }
    }
}

#[test]
fn a_bucket_lets_a_seconds_worth_through_and_then_makes_one_wait() {
    let mut bucket = Bucket::default();
    assert_eq!((0..10).filter(|_| bucket.take_one(3.0)).count(), 3);
    assert!(bucket.borrow(30.0, 3.0) > Duration::from_secs(5));
}
