//! Takes a run's checkpoints, which are its milestones, and removes those that its asker is past.

use super::HostedQuery;
use super::line::Controls;
use crate::api::CheckpointStatus;
use crate::node::Node;
use crate::vault::{self, Shelf};
use crate::{lock, now, random};
use anyhow::{Error, Result, ensure};
use freshet_entity::{Resume, Taken};
use freshet_federation::EntityId;
use freshet_federation::queries::{CheckpointId, Milestone, Point};
use freshet_store::checkpoint::{Manifest, Part, Position, Round};
use freshet_store::{seal, unseal};
use std::collections::VecDeque;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep, sleep_until};

/// A checkpoint's cost is so many times as long as lanes copied for it, or a second for each so many
/// bytes. After two costly ones in a row the next waits that long, so that large state which has to
/// be copied whole each time takes no more than a few percent.
const REST_PER_COPYING: u32 = 20;
const BYTES_PER_SECOND: f64 = 16e6;
/// Beyond so many queries, each one's interval grows with their number.
const QUERIES_AT_FULL_RATE: u32 = 16;
/// Between two that the asker has asked for.
const SHORTEST_REST: Duration = Duration::from_millis(100);
/// A run that stands still takes one this often, or its last would be removed for its age.
const REFRESH: Duration = Duration::from_secs(3600);

pub(super) fn point(Position { offset, watermark, ended, first_row }: Position) -> Point {
    Point { offset, watermark, ended, first_row }
}

/// Reads the checkpoint that a run is to go on from.
pub(super) async fn find(
    node: &Node,
    asker: EntityId,
    id: CheckpointId,
    plan: &str,
) -> Result<Resume> {
    let (shelf, name) = (Shelf::of(node, asker, id.run), Part::Manifest(id.round).name());
    let manifest: Manifest = unseal(&shelf.get(node, &name).await?, Path::new(&name))?;
    ensure!(blake3::hash(plan.as_bytes()) == manifest.plan, "it is of another plan");
    vault::fetch_component(node, manifest.component).await?;
    Ok(Resume { shelf: shelf.encode(), manifest })
}

pub(super) struct Checkpointer {
    node: Arc<Node>,
    query: Arc<HostedQuery>,
    run: u64,
    plan: [u8; 32],
    /// The rounds that the asker has been told of and is not past, each with the oldest it needs.
    offered: VecDeque<(Round, Round)>,
}

impl Checkpointer {
    pub fn new(node: &Arc<Node>, query: &Arc<HostedQuery>, plan: [u8; 32]) -> Self {
        let (node, query, run) = (node.clone(), query.clone(), u64::from_le_bytes(random()));
        Self { node, query, run, plan, offered: VecDeque::new() }
    }

    fn shelf(&self) -> Shelf {
        Shelf::of(&self.node, self.query.asked_by, self.run)
    }

    /// Gives each milestone, or `None` for a checkpoint that failed, until the run is over.
    pub async fn run(mut self, controls: Arc<Controls>, taken: mpsc::Sender<Option<Milestone>>) {
        let has_begun = &mut false;
        tokio::select! {
            () = taken.closed() => {}
            _ = self.take_all(&controls, &taken, has_begun) => {}
        }
        if *has_begun && self.offered.is_empty() {
            self.shelf().clear_soon(&self.node);
        }
    }

    async fn take_all(
        &mut self,
        controls: &Controls,
        milestones: &mpsc::Sender<Option<Milestone>>,
        has_begun: &mut bool,
    ) -> Result<()> {
        let (mut retained, mut covered, mut cost) =
            (controls.retained.subscribe(), None, Duration::ZERO);
        let (mut last, mut due) = (Instant::now(), Instant::now() + self.interval()?);
        loop {
            let is_wanted = tokio::select! {
                () = sleep_until(due) => false,
                () = controls.checkpoint_wanted.notified() => true,
                _ = retained.changed() => {
                    let round = *retained.borrow();
                    self.retain(round);
                    continue;
                }
            };
            due = Instant::now() + self.interval()?;
            let progress = Some(lock(&self.query.travelled).mark());
            if !is_wanted && progress == covered && last.elapsed() < REFRESH {
                continue;
            }
            sleep(SHORTEST_REST.saturating_sub(last.elapsed())).await;
            *has_begun = true;
            let taken = Box::pin(self.take()).await;
            last = Instant::now();
            if let Ok(Taken { bytes, copying, .. }) = &taken {
                let copying = Duration::from_micros(copying.unsigned_abs()) * REST_PER_COPYING;
                let latest = copying.max(Duration::from_secs_f64(*bytes as f64 / BYTES_PER_SECOND));
                due = due.max(last + std::mem::replace(&mut cost, latest).min(latest));
                covered = progress;
            }
            milestones.send(self.offer(taken)).await?;
        }
    }

    fn interval(&self) -> Result<Duration> {
        let queries = self.node.head()?.hosted.count() as u32;
        let interval = self.node.options.checkpoints.interval.unwrap_or(REFRESH);
        Ok(interval * queries.max(QUERIES_AT_FULL_RATE) / QUERIES_AT_FULL_RATE)
    }

    async fn take(&self) -> Result<Taken> {
        let (node, shelf) = (&self.node, self.shelf());
        let taking =
            node.head()?.entity.manager().checkpoint(self.query.handle.id(), shelf.encode());
        let mut taken = taking.await.map_err(Error::msg)?;
        taken.manifest.plan = self.plan;
        vault::keep_component(node, &shelf, taken.manifest.component).await?;
        let name = Part::Manifest(taken.manifest.round).name();
        shelf.put(node, &name, seal(&taken.manifest).into()).await?;
        let (round, bytes, kept_on) = (taken.manifest.round, taken.bytes, shelf.places());
        *lock(&self.query.checkpoint) =
            Some(CheckpointStatus { round, at: now(), bytes, kept_on, error: None });
        Ok(taken)
    }

    fn offer(&mut self, taken: Result<Taken>) -> Option<Milestone> {
        let Taken { manifest, results, late_rows, .. } = taken
            .inspect_err(|why| {
                tracing::debug!("no checkpoint of query `{}`: {why:#}", self.query.name);
                lock(&self.query.checkpoint).get_or_insert_default().error =
                    Some(format!("{why:#}"));
            })
            .ok()?;
        self.offered.push_back((manifest.round, manifest.oldest_round()));
        let checkpoint = Some(CheckpointId { run: self.run, round: manifest.round });
        let cut = manifest.sources.into_iter().map(point).collect();
        Some(Milestone { cut, results, late_rows, checkpoint })
    }

    fn retain(&mut self, round: Round) {
        while self.offered.len() > 1 && self.offered.pop_front_if(|it| it.0 < round).is_some() {}
        if let Some(&(round, oldest)) = self.offered.front() {
            let (node, shelf) = (self.node.clone(), self.shelf());
            tokio::spawn(async move { shelf.prune(&node, round, oldest).await });
        }
    }
}
