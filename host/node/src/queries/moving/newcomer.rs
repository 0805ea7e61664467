//! A run that replays, and whose results nobody gets yet.

use crate::lock;
use crate::node::Node;
use crate::queries::AskedQuery;
use crate::queries::asking::{Run, Step, Whereabouts, start_run};
use anyhow::{Context, Error, Result, anyhow, bail};
use freshet_federation::EntityId;
use freshet_federation::frames::Report;
use freshet_federation::queries::{CheckpointId, Cut, Order, QueryRequest, Replay, Standing};
use freshet_model::Plan;
use std::sync::Arc;
use tokio::time::timeout;

/// How many times `net.timeout` it may get nowhere. Its engine may have to start a job on a cluster.
const TIME_TO_STALL: u32 = 6;

impl AskedQuery {
    /// What a new run must read to come to a cut.
    pub(in crate::queries) async fn replay(&self, node: &Arc<Node>, until: Cut) -> Result<Replay> {
        let origins = lock(&self.origins).clone();
        Ok(Replay { from: self.past.replay_from(node, &origins, &until).await?, until })
    }
}

pub(in crate::queries) struct Newcomer {
    pub run: Run,
    pub whereabouts: Whereabouts,
}

impl Newcomer {
    /// With neither a replay nor a checkpoint it begins where the query did, and is not held.
    pub async fn start(
        node: &Arc<Node>,
        query: &AskedQuery,
        to: EntityId,
        standing: &Standing,
        replay: Option<Replay>,
        resume: Option<CheckpointId>,
    ) -> Result<Self> {
        let (origins, standing) = (lock(&query.origins).clone(), standing.clone());
        let request = QueryRequest { origins, standing, replay, resume, ..query.request.clone() };
        let plan = Plan::from_json(&request.plan).map_err(Error::msg)?;
        let (run, whereabouts) = start_run(node, to, &request, &plan, query.is_detached).await?;
        Ok(Self { run, whereabouts })
    }

    pub fn aimed_at(self, round: u32, cut: Cut) -> Self {
        self.run.line.send(&Order::Hold { round, at: Some(cut) });
        self
    }

    /// Discards its results, until it has reached the cut of this round.
    pub async fn catch_up(&mut self, node: &Node, round: u32) -> Result<()> {
        let patience = node.options.patience * TIME_TO_STALL;
        let entity = format!("entity `{}`", node.name_of(self.whereabouts.entity));
        loop {
            let step = timeout(patience, self.run.next()).await;
            let step = step.map_err(|_| {
                anyhow!(
                    "{entity} got nowhere with it for {patience:?}: its {} engine is stuck, or \
                     reports no progress for such a query\n  fix: choose another entity",
                    self.whereabouts.engine
                )
            })?;
            match step.with_context(|| format!("lost {entity}"))? {
                Step::Reached(reached, cut) if reached == round => {
                    return cut.map(drop).map_err(|why| anyhow!("{entity}: {why}"));
                }
                Step::Ended(Report::Failed(why)) | Step::Lost(why) => {
                    bail!("it failed on {entity}: {why}")
                }
                Step::Ended(_) => bail!("{entity} ended it before the cut"),
                _ => {}
            }
        }
    }
}
