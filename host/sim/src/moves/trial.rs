//! One seed's run.

use super::checks::{Client, check_owners};
use super::faults::Fault;
use super::network::{Network, SECOND};
use super::workload::Workload;
use anyhow::{Error, Result, bail, ensure};
use freshet_entity::{Manager, MoveInProgress, Options, QueryId, Step};
use freshet_model::results::Event;
use futures::FutureExt;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;
use tokio::sync::mpsc;

/// Far beyond every timeout. A query that has not ended by then is stuck.
const TIME_LIMIT: i64 = 300 * SECOND;
/// Between the moves that an administrator orders.
const MOVE_PERIOD: i64 = SECOND / 20;

pub struct Outcome {
    pub struck: bool,
    pub failed: bool,
    pub committed: usize,
    pub rolled_back: usize,
    /// Differs if anything reached the client at another time.
    pub trace: u64,
}

struct Trial {
    network: Network,
    manager: Manager,
    workload: Arc<Workload>,
    query: QueryId,
    events: mpsc::Receiver<Box<Event>>,
    client: Client,
    began: i64,
    trace: DefaultHasher,
}

impl Trial {
    fn start(
        seed: u64,
        processors: usize,
        options: &Options,
        workload: &Arc<Workload>,
    ) -> Result<Self> {
        let mut network = Network::new(seed, processors, options, workload.clone())?;
        let (manager, settled) = (network.manager(), network.now() + SECOND / 10);
        while network.now() < settled {
            network.step(Some(settled));
        }
        let (spec, streams) = workload.query();
        let ((query, events), began) = (manager.launch_reading(spec, streams, None), network.now());
        let (client, trace) = Default::default();
        Ok(Self {
            network,
            manager,
            workload: workload.clone(),
            query,
            events,
            client,
            began,
            trace,
        })
    }

    /// False once the query has ended.
    fn step(&mut self) -> Result<bool> {
        let (now, elapsed) = (self.network.now(), self.network.now() - self.began);
        ensure!(elapsed < TIME_LIMIT, "the query is stuck, at {:?}", self.moving());
        let more_at = now + self.workload.publish(elapsed, now);
        self.network.step(Some(more_at));
        check_owners(self.network.processors().flat_map(|it| it.owned(self.query)).collect())?;
        while self.client.ending.is_none()
            && let Ok(event) = self.events.try_recv()
        {
            (now, std::mem::discriminant(&*event)).hash(&mut self.trace);
            self.client.take(*event)?;
        }
        Ok(self.client.ending.is_none())
    }

    fn moving(&self) -> Option<MoveInProgress> {
        self.manager.move_in_progress(self.query)
    }

    fn has_fragments_on(&self, processors: &[String]) -> bool {
        let mut fragments = self.manager.overview().queries.into_iter().flat_map(|it| it.fragments);
        fragments.any(|fragment| processors.contains(&fragment.processor))
    }
}

/// What the client of the workload's query gets on one processor, with no move and no fault.
pub fn reference(seed: u64, options: &Options, workload: &Arc<Workload>) -> Result<Client> {
    let mut trial = Trial::start(seed, 1, options, workload)?;
    while trial.step()? {}
    ensure!(trial.client.ending == Some(Ok(())), "with no move: {:?}", trial.client.ending);
    Ok(trial.client)
}
pub fn run(seed: u64, fault: Fault, step: Step, options: &Options) -> Result<Outcome> {
    let mut random = fastrand::Rng::with_seed(seed);
    let workload = Arc::new(Workload::new(&mut random)?);
    let reference = reference(seed, options, &workload)?;

    // Churn moves, splits and reorders parts of the query; otherwise it is moved whole.
    let (churns, mut options) = (random.bool(), options.clone());
    let policy = if churns { "churn" } else { "random" };
    for (key, value) in [("placement.policy", policy), ("placement.seed", &seed.to_string())] {
        options.set(key, value).map_err(Error::msg)?;
    }
    let mut trial = Trial::start(seed, Network::NAMES.len(), &options, &workload)?;
    let strikes_at = trial.began + random.i64(0..super::workload::DURATION / 2);
    let (mut move_at, mut victims, mut may_fail, mut seen) = (0, None, false, None);
    while trial.step()? {
        let (now, moving) = (trial.network.now(), trial.moving());
        if !churns && moving.is_none() && now >= move_at {
            let to = Network::NAMES[random.usize(..Network::NAMES.len())];
            // The order stands, although nobody waits for it.
            trial.manager.move_query(trial.query, to).now_or_never();
            move_at = now + MOVE_PERIOD;
        }
        if let (None, Some(moving), true) = (&victims, &moving, now >= strikes_at && random.bool())
            && moving.step == step
        {
            (victims, seen) = (fault.strike(moving, &mut trial.network), None);
        }
        if let Some(victims) = victims.as_ref().filter(|_| seen.as_ref() != Some(&moving)) {
            may_fail |= trial.has_fragments_on(victims);
            seen = Some(moving);
        }
    }
    trial.client.check_against(&reference, workload.is_updating())?;
    let failed = match &trial.client.ending {
        Some(Err(reason)) if !may_fail || !reason.contains("lost") => {
            bail!("the query failed: {reason}")
        }
        ending => ending != &Some(Ok(())),
    };
    let moves = trial.manager.overview().moves;
    let committed = moves.iter().filter(|it| it.error.is_none()).count();
    let (struck, rolled_back) = (victims.is_some(), moves.len() - committed);
    Ok(Outcome { struck, failed, committed, rolled_back, trace: trial.trace.finish() })
}
