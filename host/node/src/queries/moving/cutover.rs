//! One attempt to move a query to one entity, made by the task that delivers its results.
//!
//! The old run is held, and the new one is brought to the same cut. If that takes long the old run
//! goes on meanwhile, and they meet again at a later cut. Until they stand at one cut together the
//! client gets only the old run's results, so any failure leaves the query as it was.

use super::newcomer::Newcomer;
use crate::queries::asking::{Delivery, Run};
use anyhow::{Context, Error, Result, anyhow, bail, ensure};
use freshet_federation::EntityId;
use freshet_federation::queries::{Cut, Order, Standing};
use std::pin::pin;
use std::time::Duration;
use tokio::sync::oneshot;
use tokio::time::{Instant, sleep, timeout};

/// How long results pause for the new run in the first round. It doubles with each round, as a new
/// run that is only a little faster than its streams needs.
const FIRST_PAUSE: Duration = Duration::from_millis(50);
const ROUNDS: u32 = 8;
/// How many times `net.timeout` the old run may be silent on its way to a halt.
const TIME_TO_HALT: u32 = 2;

pub(in crate::queries) struct Errand {
    pub to: EntityId,
    pub standing: Standing,
    pub outcome: oneshot::Sender<Result<Switched, Fault>>,
}

pub(in crate::queries) struct Switched {
    /// Still held, and yet to be stopped, unless it was lost.
    pub old: Option<Run>,
    pub pause: Duration,
}

pub(in crate::queries) enum Fault {
    /// Another entity might do.
    Target(Error),
    Query(Error),
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self::Query(error)
    }
}

pub(in crate::queries) async fn run(
    delivery: &mut Delivery,
    Errand { to, standing, outcome }: Errand,
) {
    let switched = cut_over(delivery, to, standing).await;
    // Whichever run is now the query's.
    delivery.order(&Order::Release);
    drop(outcome.send(switched));
}

async fn cut_over(old: &mut Delivery, to: EntityId, standing: Standing) -> Result<Switched, Fault> {
    let (node, query, mut new) = (old.node.clone(), old.query.clone(), None::<Newcomer>);
    for round in 0..ROUNDS {
        let (cut, mut is_held) = (hold(old).await?, true);
        let (paused, earlier) = (Instant::now(), new.take());
        let mut arrival = pin!(async {
            let mut new = match earlier {
                Some(new) => new.aimed_at(round, cut.clone()),
                None => {
                    let replay = Some(query.replay(&node, cut.clone()).await?);
                    let started = Newcomer::start(&node, &query, to, &standing, replay, None).await;
                    started.map_err(Fault::Target)?
                }
            };
            new.catch_up(&node, round).await.map(|()| new).map_err(Fault::Target)
        });
        let mut patience = pin!(sleep(FIRST_PAUSE * 2_u32.pow(round)));
        let arrived = loop {
            tokio::select! {
                arrived = &mut arrival => break arrived?,
                () = &mut patience, if is_held => {
                    old.order(&Order::Release);
                    is_held = false;
                }
                // A run that is held says nothing more, unless it fails.
                step = old.step() => drop(step?),
            }
        };
        if is_held {
            let present = old.run.as_ref().context("it has no run")?;
            old.account.switch(present, &arrived.run, cut.clone())?;
            let retired = old.run.replace(arrived.run);
            query.place(arrived.whereabouts);
            return Ok(Switched { old: retired, pause: paused.elapsed() });
        }
        new = Some(arrived);
    }
    Err(Fault::Target(anyhow!(
        "entity `{}` could not catch up with the query's streams\n  \
         fix: choose an entity with more room, or try again when fewer rows come",
        node.name_of(to)
    )))
}

/// Holds the query's run where it is, and delivers all its results up to there.
async fn hold(old: &mut Delivery) -> Result<Cut> {
    old.round += 1;
    old.order(&Order::Hold { round: old.round, at: None });
    let (patience, host) =
        (old.node.options.patience * TIME_TO_HALT, old.query.whereabouts().entity);
    let host = old.node.name_of(host);
    loop {
        let Ok(step) = timeout(patience, old.step()).await else {
            bail!(
                "its results did not come to a halt on entity `{host}` in {patience:?}\n  \
                 fix: check that its client reads them and that its engine reports progress for it"
            );
        };
        if let Some(cut) = step? {
            let cut = cut.map_err(|why| anyhow!("entity `{host}` could not hold it: {why}"))?;
            ensure!(cut.len() == old.query.request.origins.len(), "entity `{host}` gave a bad cut");
            old.query.end_searches(&cut);
            return Ok(cut);
        }
    }
}
