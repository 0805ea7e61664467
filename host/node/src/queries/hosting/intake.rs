//! A run's sources: which streams they read, and the gates that can hold them.

use crate::gate::Gate;
use crate::node::Node;
use crate::streams::{self, Locator, Pace};
use crate::{peers, processors};
use anyhow::{Context, Result, ensure};
use freshet_entity::{Feed, Input, StreamRef};
use freshet_federation::interest::Interest;
use freshet_federation::internal::Hold;
use freshet_federation::queries::{Cut, Origin, Point};
use freshet_federation::{Stream, frames};
use freshet_model::plan::Source;
use std::cmp::Ordering;
use std::sync::Arc;

pub(super) struct Intake {
    name: String,
    locator: Locator,
    offset: u64,
}

impl Intake {
    pub async fn open(
        node: &Node,
        (source, interest): (&Source, Interest),
        Origin { stream, offset, since }: Origin,
        gate: &Gate,
        pace: Pace,
    ) -> Result<Self> {
        let name = &source.table.name;
        // Columns may have been added since the query was planned, or since this node last heard.
        let suits = |known: &Stream| known.table.columns.starts_with(&source.table.columns);
        peers::find(node, |directory| directory.stream(stream).filter(|it| suits(it)).map(drop))
            .await;
        let directory = node.directory();
        let known = directory.stream(stream);
        let known = known.with_context(|| format!("stream `{name}` is not in its catalog"))?;
        ensure!(
            suits(known),
            "stream `{name}` has other columns than the query was planned for\n  fix: ask again"
        );
        node.streams.count(stream, |_| {});
        processors::ensure_delegate(node, stream).await?;
        let columns = source.columns.clone();
        let locator = Locator { stream, interest, columns, since, pace, gate: gate.id };
        Ok(Self { name: known.table.name.clone(), locator, offset })
    }

    /// By which any processor can read the stream for the query.
    pub fn reference(&self) -> StreamRef {
        StreamRef { name: self.name.clone(), locator: frames::encode(&self.locator) }
    }

    /// Passes the stream to an engine up to an offset, or a little beyond, and ends it there.
    pub async fn feed_until(self, node: Arc<Node>, input: &Input, end: u64) {
        let (mut offset, mut feeds) = (self.offset, streams::read(node, self.locator, self.offset));
        while offset < end {
            let Some(feed) = feeds.recv().await else { return };
            if let Feed::Segment { segment, .. } = &feed {
                offset = segment.offsets.end;
            }
            drop(input.feed(feed).await);
        }
        drop(input.feed(Feed::End).await);
    }

    /// Passes the stream to an engine that does not read it itself, until either ends.
    pub async fn feed(self, node: Arc<Node>, input: Input) {
        let mut feeds = streams::read(node, self.locator, self.offset);
        while let Some(feed) = feeds.recv().await
            && input.feed(feed).await.is_ok()
        {}
    }
}

/// What an engine's progress says of an input that has ended, once all that came of that is out.
pub(super) const ENDED: u64 = u64::MAX;

/// Whether an engine's progress is short of a cut, at it, or anywhere beyond it. `None` if every
/// source has ended there, since the query is then about to.
pub(super) fn compare(offsets: &[u64], cut: &[Point]) -> Option<Ordering> {
    let goals = || cut.iter().map(|point| if point.ended { ENDED } else { point.offset });
    let is_beyond = goals().zip(offsets).any(|(goal, &at)| at > goal);
    let order = if is_beyond { Ordering::Greater } else { offsets.iter().copied().cmp(goals()) };
    cut.iter().any(|point| !point.ended).then_some(order)
}

/// A gate for each source of a run.
pub(super) struct Sluice {
    node: Arc<Node>,
    pub gates: Vec<Arc<Gate>>,
}

impl Sluice {
    pub fn new(node: &Arc<Node>, from: &[Point]) -> Self {
        let gates = from.iter().map(|point| node.gates.add(*point)).collect();
        Self { node: node.clone(), gates }
    }

    /// Holds the sources at a cut, or else wherever they are, on every processor. Gives the cut.
    pub async fn hold(&self, at: Option<Cut>) -> Result<Cut> {
        let Self { node, gates } = self;
        let cut = match at {
            Some(cut) => cut,
            None => {
                // A source may be moving between processors, so all stop before any is believed.
                gates.iter().for_each(|gate| node.gates.set(gate, Some(Hold::Here)));
                processors::share_holds(node).await?;
                gates.iter().map(|gate| gate.passed()).collect()
            }
        };
        ensure!(cut.len() == gates.len(), "the cut does not have a point for each source");
        gates.iter().zip(&cut).for_each(|(gate, at)| node.gates.set(gate, Some(Hold::At(*at))));
        processors::share_holds(node).await?;
        Ok(cut)
    }

    /// A processor that misses this hears of it in its next brief.
    pub async fn release(&self) {
        self.open();
        drop(processors::share_holds(&self.node).await);
    }

    /// The same, with no waiting.
    pub fn release_soon(&self) {
        self.open();
        let node = self.node.clone();
        tokio::spawn(async move { processors::share_holds(&node).await });
    }

    /// Where the gates are, if an engine with this progress has had all that they let through.
    /// Without a hold, the head knows that only of an entity that has no other processor.
    pub fn standstill(&self, offsets: &[u64]) -> Option<Cut> {
        let cut = Vec::from_iter(self.gates.iter().map(|gate| gate.passed()));
        let is_alone = || {
            self.node.directory().member(self.node.id).is_some_and(|it| it.processors.is_empty())
        };
        (compare(offsets, &cut) == Some(Ordering::Equal) && is_alone()).then_some(cut)
    }

    fn open(&self) {
        self.gates.iter().for_each(|gate| self.node.gates.set(gate, None));
    }
}

impl Drop for Sluice {
    fn drop(&mut self) {
        self.open();
    }
}
