//! One seed's run. The simulator stands where a node's asker does: it asks for checkpoints, starts
//! the query again when it is lost, and forgets the results that came after the checkpoint.

use super::store::Store;
use crate::moves::checks::{Client, check_owners};
use crate::moves::network::{Network, SECOND};
use crate::moves::workload::{DURATION, Workload};
use anyhow::{Error, Result, bail, ensure};
use freshet_entity::{Options, QueryId, Resume, Taken};
use freshet_model::Batch;
use freshet_model::results::Event;
use futures::FutureExt;
use futures::future::BoxFuture;
use std::collections::VecDeque;
use std::sync::Arc;
use tokio::sync::mpsc;

/// The streams are published so many times as slowly as for moves, to leave time for several faults.
const STRETCH: i64 = 4;
/// Beyond every timeout. A query that is lost, or has not ended, so long after the healing is stuck.
const TIME_TO_SETTLE: i64 = 100 * SECOND;
const MILLISECOND: i64 = SECOND / 1000;

#[derive(Default)]
pub struct Counts {
    pub faults: usize,
    pub checkpoints: usize,
    pub of_changes: usize,
    pub failed_checkpoints: usize,
    pub resumed: usize,
    pub restarted: usize,
}

struct Run {
    query: QueryId,
    events: mpsc::Receiver<Box<Event>>,
    shelf: Vec<u8>,
    client: Client,
    /// The late rows that earlier runs counted.
    late_before: u64,
    /// How many results it had given at its last checkpoint, and those since.
    settled: u64,
    since: VecDeque<Batch>,
    taking: Option<BoxFuture<'static, Result<Taken, String>>>,
    take_at: i64,
}

struct Trial<'a> {
    network: Network,
    workload: Arc<Workload>,
    store: Arc<Store>,
    store_down_until: i64,
    /// The processors that are dead, and when each starts again.
    dead: Vec<(i64, &'static str)>,
    /// When the last fault so far will have healed.
    healed_at: i64,
    run: Option<Run>,
    launch_at: i64,
    /// The last checkpoint, and what the client had there.
    base: (Option<Resume>, Client),
    counts: &'a mut Counts,
}

pub fn run(seed: u64, options: &Options, counts: &mut Counts) -> Result<()> {
    let mut random = fastrand::Rng::with_seed(seed);
    let workload = Arc::new(Workload::new(&mut random)?);
    let reference = crate::moves::reference(seed, options, &workload)?;
    let (policy, mut options) =
        (if random.u8(..3) == 0 { "churn" } else { "random" }, options.clone());
    for (key, value) in [("placement.policy", policy), ("placement.seed", &seed.to_string())] {
        options.set(key, value).map_err(Error::msg)?;
    }
    options.patience = std::time::Duration::from_secs(1);
    let (network, store) = (
        Network::new(seed, Network::NAMES.len(), &options, workload.clone())?,
        Arc::<Store>::default(),
    );
    network.processors().for_each(|processor| processor.keep_checkpoints_in(store.clone()));
    let began = network.now() + SECOND / 10;
    let mut strikes =
        Vec::from_iter((0..random.usize(1..=5)).map(|_| began + random.i64(0..STRETCH * DURATION)));
    strikes.sort_unstable_by(|a, b| b.cmp(a));
    let (store_down_until, dead, run, base) = Default::default();
    let (healed_at, launch_at) = (began + STRETCH * DURATION, began);
    let mut trial = Trial {
        network,
        workload,
        store,
        store_down_until,
        dead,
        healed_at,
        run,
        launch_at,
        base,
        counts,
    };
    loop {
        if strikes.pop_if(|at| *at <= trial.network.now()).is_some() {
            trial.strike();
        }
        if let Some(client) = trial.step(began)? {
            return client.check_against(&reference, trial.workload.is_updating());
        }
    }
}

impl Trial<'_> {
    fn strike(&mut self) {
        let (network, names) = (&mut self.network, Network::NAMES);
        let [victim, other] = [(); 2].map(|()| names[network.random.usize(..names.len())]);
        let (now, time) =
            (network.now(), network.random.i64(MILLISECOND..2 * SECOND) >> network.random.u8(..4));
        match network.random.u8(..7) {
            0..3 => {
                network.kill(victim);
                self.dead.push((now + time, victim));
                self.run.take_if(|_| victim == Network::HEAD);
            }
            3 => network.stall(victim, time),
            4 => network.break_links(time, |a, _| a == victim),
            5 => network.break_links(time, |a, b| a == victim && b == other),
            _ => self.store_down_until = now + time,
        }
        self.healed_at = self.healed_at.max(now + time);
        self.counts.faults += 1;
    }

    /// Gives the client, once the query has finished.
    fn step(&mut self, began: i64) -> Result<Option<Client>> {
        let now = self.network.now();
        ensure!(now < self.healed_at + 2 * TIME_TO_SETTLE, "the query is stuck");
        for (_, name) in self.dead.extract_if(.., |(at, _)| *at <= now) {
            self.network.revive(name)?.inspect(|it| it.keep_checkpoints_in(self.store.clone()));
        }
        if self.run.is_none() && self.network.has_head() && now >= self.launch_at {
            self.launch(now > began + MILLISECOND);
        }
        let more_in = STRETCH * self.workload.publish((now - began).max(0) / STRETCH, now);
        let is_busy = self.store.serve(now < self.store_down_until, &mut self.network.random);
        let launch_at = Some(self.launch_at).filter(|&at| at > now);
        self.network
            .step(Some(launch_at.unwrap_or(now + if is_busy { MILLISECOND } else { more_in })));
        let Some(run) = &mut self.run else { return Ok(None) };
        check_owners(self.network.processors().flat_map(|it| it.owned(run.query)).collect())?;
        while run.client.ending.is_none()
            && let Ok(mut event) = run.events.try_recv()
        {
            match &mut *event {
                Event::Rows(batch) => run.since.push_back(batch.clone()),
                Event::Late(late) => late.rows += run.late_before,
                _ => {}
            }
            run.client.take(*event)?;
        }
        match &run.client.ending {
            None => self.checkpoint().map(|()| None),
            Some(Ok(())) => Ok(self.run.take().map(|run| run.client)),
            Some(Err(why))
                if now > self.healed_at + TIME_TO_SETTLE || why.contains("is missing") =>
            {
                bail!("the query failed: {why}")
            }
            Some(Err(_)) => {
                let pause = 50 * MILLISECOND + (now - self.healed_at).max(0);
                (self.run, self.launch_at) = (None, now + pause);
                Ok(None)
            }
        }
    }

    fn launch(&mut self, is_again: bool) {
        let ((mut spec, streams), (resume, client)) = (self.workload.query(), self.base.clone());
        if let Some(resume) = &resume {
            spec.offsets = resume.manifest.sources.iter().map(|source| source.offset).collect();
        }
        let count =
            if resume.is_some() { &mut self.counts.resumed } else { &mut self.counts.restarted };
        *count += usize::from(is_again);
        let (query, events) = self.network.manager().launch_reading(spec, streams, resume);
        let (shelf, late_before) = (query.to_le_bytes().to_vec(), client.late_rows);
        let (settled, since, taking, take_at) = Default::default();
        self.run = Some(Run {
            query,
            events,
            shelf,
            client,
            late_before,
            settled,
            since,
            taking,
            take_at,
        });
    }

    fn checkpoint(&mut self) -> Result<()> {
        let (Some(run), now) = (&mut self.run, self.network.now()) else { return Ok(()) };
        if run.taking.is_none() && now >= run.take_at {
            run.taking =
                Some(self.network.manager().checkpoint(run.query, run.shelf.clone()).boxed());
        }
        let Some(outcome) = run.taking.as_mut().and_then(FutureExt::now_or_never) else {
            return Ok(());
        };
        (run.taking, run.take_at) = (None, now + self.network.random.i64(0..400 * MILLISECOND));
        let Ok(Taken { manifest, results, late_rows, .. }) = outcome else {
            self.counts.failed_checkpoints += 1;
            return Ok(());
        };
        let (resume, client) = &mut self.base;
        while let Some(batch) = run.since.pop_front_if(|it| run.settled + it.rows as u64 <= results)
        {
            run.settled += batch.rows as u64;
            client.take(Event::Rows(batch))?;
        }
        ensure!(
            run.settled == results,
            "a checkpoint has {results} results, of {} given",
            run.settled
        );
        client.late_rows = run.late_before + late_rows;
        self.counts.checkpoints += 1;
        self.counts.of_changes += usize::from(manifest.oldest_round() < manifest.round);
        self.store.keep_only(&run.shelf, &manifest);
        *resume = Some(Resume { shelf: run.shelf.clone(), manifest });
        Ok(())
    }
}
