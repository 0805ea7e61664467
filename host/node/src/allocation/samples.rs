//! Each stream's sample and rate. Its owner tells every change at once to all who use them, so that
//! footprints made at different entities can be compared.

use super::sample::Sample;
use super::sampler::Sampler;
use super::talk::Allocating;
use crate::coordinator::links;
use crate::lock;
use crate::node::Node;
use anyhow::{Context, Result};
use freshet_allocation::protocol::Opening;
use freshet_federation::{StreamId, is_restricted};
use freshet_net::Link;
use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, sleep_until, timeout_at};

const LOOK: Duration = Duration::from_millis(250);
const RETRY: Duration = Duration::from_secs(1);
/// How long a query waits for a first sample, before it makes do with its interests alone.
const FIRST: Duration = Duration::from_secs(1);
/// How long summaries need to follow a sample that was replaced whole.
const SETTLING: Duration = Duration::from_millis(400);
/// A sample that no query has used for this long is forgotten.
const UNUSED: Duration = Duration::from_secs(60);

type Latest = watch::Sender<Option<Arc<Sample>>>;

/// A stream's sample is kept up to date for as long as there is one of these.
#[derive(Clone)]
pub(super) struct Watch {
    latest: watch::Receiver<Option<Arc<Sample>>>,
    first_by: Instant,
}

impl Watch {
    pub fn latest(&self) -> Option<Arc<Sample>> {
        self.latest.borrow().clone()
    }

    /// Waits a little for the first sample.
    pub async fn arrive(&mut self) {
        drop(timeout_at(self.first_by, self.latest.wait_for(Option::is_some)).await);
    }

    /// Waits until other entities will have taken up the latest.
    pub async fn settle(&self) {
        if let Some(at) = self.latest().map(|it| it.settles).filter(|&it| it > Instant::now()) {
            sleep_until(at).await;
        }
    }
}

#[derive(Default)]
pub(super) struct Samples(Mutex<HashMap<StreamId, Kept>>);

struct Kept {
    latest: Latest,
    since: Instant,
    used: Instant,
}

impl Samples {
    pub fn watch(&self, node: &Arc<Node>, stream: StreamId) -> Watch {
        let (mut all, now) = (lock(&self.0), Instant::now());
        // Footprints travel among coordinators, so a stream that is not for all has no sample.
        let is_open = node.directory().stream(stream).is_some_and(|it| !is_restricted(&it.table));
        if !all.contains_key(&stream) && !is_open {
            return Watch { latest: Latest::new(None).subscribe(), first_by: now };
        }
        let kept = all.entry(stream).or_insert_with(|| {
            let latest = Latest::new(None);
            tokio::spawn(keep(node.clone(), stream, latest.clone()));
            Kept { latest, since: now, used: now }
        });
        kept.used = now;
        let is_down = node.liveness.is_up(stream.owner) == Some(false);
        let first_by = if is_down { now } else { kept.since + FIRST };
        Watch { latest: kept.latest.subscribe(), first_by }
    }

    /// Says whether it has forgotten the stream.
    fn forget_unused(&self, stream: StreamId) -> bool {
        let mut all = lock(&self.0);
        let is_used = |it: &Kept| it.latest.receiver_count() > 0 || it.used.elapsed() < UNUSED;
        !all.get(&stream).is_some_and(is_used) && all.remove(&stream).is_some()
    }
}

async fn keep(node: Arc<Node>, stream: StreamId, latest: Latest) -> Result<()> {
    let state = &node.head()?.allocation;
    let publish = |mut sample: Sample| {
        if latest.borrow().as_ref().is_some_and(|old| !old.is_akin(&sample)) {
            sample.settles = Instant::now() + SETTLING;
        }
        latest.send_replace(Some(sample.into()));
        state.resampled.notify_one();
    };
    let updating = async {
        loop {
            let ended = match stream.owner == node.id {
                true => draw(&node, stream, &latest, &publish).await,
                false => follow(&node, stream, &latest, &publish).await,
            };
            if let Err(why) = ended {
                tracing::debug!("no sample of stream {stream} for now: {why:#}");
            }
            sleep(RETRY).await;
        }
    };
    let unused = async {
        while !state.samples.forget_unused(stream) {
            sleep(UNUSED).await;
        }
    };
    tokio::select! {
        () = updating => Ok(()),
        () = unused => Ok(()),
    }
}

async fn draw(
    node: &Node,
    stream: StreamId,
    latest: &Latest,
    publish: impl Fn(Sample),
) -> Result<()> {
    let mut sampler = Sampler::new(stream);
    loop {
        let old = latest.borrow().clone();
        sampler.look(node, old.as_deref())?.into_iter().for_each(&publish);
        sleep(LOOK).await;
    }
}

async fn follow(
    node: &Node,
    stream: StreamId,
    latest: &Latest,
    publish: impl Fn(Sample),
) -> Result<()> {
    let opening = Opening::Sample(stream);
    let mut link = links::open::<Allocating>(node, stream.owner, &opening).await?;
    loop {
        let frame = link.receive().await?;
        let (old, directory) = (latest.borrow().clone(), node.directory());
        let columns = &directory.stream(stream).context("it was dropped")?.table.columns;
        publish(Sample::decode(&frame, columns, old.as_deref())?);
    }
}

/// The owner's side. It ends when the peer closes the link.
pub(super) async fn serve(node: &Arc<Node>, stream: StreamId, mut link: Link) -> Result<()> {
    if node.streams.owned(stream).is_none() || node.directory().is_restricted(stream) {
        return Ok(());
    }
    let (mut watch, mut known) = (node.head()?.allocation.samples.watch(node, stream), None);
    loop {
        let sample = watch.latest.borrow_and_update().clone();
        if let Some(sample) = sample {
            link.sender().send(sample.frame(known.replace(sample.edition))).await?;
        }
        tokio::select! {
            Ok(()) = watch.latest.changed() => {}
            _ = link.receive() => return Ok(()),
        }
    }
}
