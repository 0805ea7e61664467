//! One attempt to give a query a run in place of the one that it lost.

use crate::queries::asking::{Away, Delivery, Refused, Search, reach, survey};
use crate::queries::moving::{Fault, Newcomer};
use crate::{access, lock};
use anyhow::{Error, anyhow};
use freshet_federation::EntityId;
use freshet_federation::queries::{Kept, Order, Replay, Standing};
use freshet_model::Plan;
use std::time::Duration;
use tokio::sync::OwnedSemaphorePermit;
use tokio::time::Instant;

/// Its errors are [`Fault::Target`] where a later attempt might do better.
pub(super) struct Attempt<'a> {
    delivery: &'a mut Delivery,
    plan: Plan,
    /// What the logs hold, after the loss.
    logs: Vec<Kept>,
    /// Once it has been asked for. `Some(None)` is a run from the query's start.
    replay: Option<Option<Replay>>,
    _turn: OwnedSemaphorePermit,
}

/// An owner that answers no has the last word. One that does not answer is waited for.
fn at_owner(error: Error) -> Fault {
    match error.is::<Refused>() {
        true => Fault::Query(error),
        false => Fault::Target(Away(format!("{error:#}")).into()),
    }
}

impl<'a> Attempt<'a> {
    /// Adds the time that it waited for its turn to `queued`.
    pub async fn prepare(
        delivery: &'a mut Delivery,
        target: Option<EntityId>,
        queued: &mut Duration,
    ) -> Result<Self, Fault> {
        let (node, query) = (delivery.node.clone(), delivery.query.clone());
        let plan = Plan::from_json(&query.request.plan).map_err(Error::msg)?;
        let streams = Vec::from_iter(query.request.origins.iter().map(|origin| origin.stream));
        // All queries wait for an entity that is down together, and not turn by turn.
        for &stream in &streams {
            if node.directory().stream(stream).is_none() {
                return Err(anyhow!(node.directory().fate_of(stream)).into());
            }
            reach(&node, stream.owner).await.map_err(at_owner)?;
        }
        access::await_plan(&node, node.id, &plan, &streams).await.map_err(Error::from)?;
        if let Some(target) = target {
            reach(&node, target).await.map_err(Fault::Target)?;
        }
        let (turns, asked) = (node.head()?.moves.recoveries.clone(), Instant::now());
        let _turn = turns.acquire_many_owned(query.past.weight()).await.map_err(Error::from)?;
        *queued += asked.elapsed();
        let mut logs = Vec::new();
        for stream in streams {
            let name = || format!("stream `{}`", node.directory().name_of_stream(stream));
            logs.push(survey(&node, stream).await.map_err(|it| at_owner(it.context(name())))?);
        }
        Ok(Self { delivery, plan, logs, replay: None, _turn })
    }

    /// Goes where the coordinators choose. The `suspects` are left out, if anyone else is up.
    pub async fn anywhere(mut self, suspects: &[EntityId], cause: &str) -> Result<(), Fault> {
        self.replay().await?;
        let node = self.delivery.node.clone();
        let mut search = Search::new(&node, &self.delivery.query.request, &self.plan).await;
        let is_up = |entity| entity == node.id || node.liveness.is_up(entity) != Some(false);
        if node.directory().members().iter().any(|it| !suspects.contains(&it.id) && is_up(it.id)) {
            for &suspect in suspects {
                let name = node.name_of(suspect);
                search.pass_over(suspect, &anyhow!("entity `{name}`: the query was lost there"));
            }
        }
        loop {
            let (to, why) = search.next(&node).await.map_err(|it| Fault::Target(it.into()))?;
            let standing = Standing { why: format!("{cause}; {why}"), by_hand: false };
            match self.on(to, &standing).await {
                Err(Fault::Target(reason)) => search.pass_over(to, &reason),
                outcome => return outcome,
            }
        }
    }

    /// From the base's checkpoint, if that entity has it, or else by a replay.
    pub async fn on(&mut self, to: EntityId, standing: &Standing) -> Result<(), Fault> {
        let mut refusal = None;
        if self.delivery.account.checkpoint().is_some_and(|(host, _)| host == to) {
            match self.resume(standing).await {
                Err(Fault::Target(reason)) if reason.is::<Refused>() => refusal = Some(reason),
                outcome => return outcome,
            }
        }
        let replay = match (self.replay().await, refusal) {
            (Err(Fault::Target(reason)), Some(refusal)) => {
                return Err(Fault::Target(
                    refusal.context(super::first_line(&reason.to_string()).to_owned()),
                ));
            }
            (replay, _) => replay?,
        };
        let (Delivery { node, query, .. }, is_held) = (&*self.delivery, replay.is_some());
        let started = Newcomer::start(node, query, to, standing, replay, None).await;
        let mut new = started.map_err(Fault::Target)?;
        if is_held {
            new.catch_up(node, 0).await.map_err(Fault::Target)?;
        }
        self.take_on(new, standing)
    }

    /// Goes on from the base's checkpoint, at the entity that has it.
    pub async fn resume(&mut self, standing: &Standing) -> Result<(), Fault> {
        let Delivery { node, query, account, .. } = &*self.delivery;
        let (Some(cut), Some((host, checkpoint))) = (account.base(), account.checkpoint()) else {
            return Err(Fault::Target(anyhow!("it has no checkpoint")));
        };
        self.check_reach(cut.iter().map(|at| if at.ended { u64::MAX } else { at.offset }))?;
        let started = Newcomer::start(node, query, host, standing, None, Some(checkpoint)).await;
        let mut new = started.map_err(Fault::Target)?;
        account.rewind(&mut new.run)?;
        self.take_on(new, standing)
    }

    fn take_on(&mut self, new: Newcomer, standing: &Standing) -> Result<(), Fault> {
        let Delivery { node, query, account, run, streak, .. } = &mut *self.delivery;
        account.resume(&new.run, &self.plan, self.logs.clone(), node.options.queries.retention)?;
        streak.get_or_insert_default().resume(Instant::now(), self.logs.clone());
        new.run.line.settle(standing.clone());
        new.run.line.send(&Order::Release);
        query.place(new.whereabouts);
        *run = Some(new.run);
        Ok(())
    }

    /// That none is possible is the end of the query only if it has no checkpoint to wait for.
    async fn replay(&mut self) -> Result<Option<Replay>, Fault> {
        if self.replay.is_none() {
            self.replay = Some(self.find_replay().await.map_err(|fault| match fault {
                Fault::Query(why) if self.delivery.account.checkpoint().is_some() => {
                    Fault::Target(why)
                }
                other => other,
            })?);
        }
        Ok(self.replay.clone().flatten())
    }

    async fn find_replay(&self) -> Result<Option<Replay>, Fault> {
        let Delivery { node, query, account, .. } = &*self.delivery;
        if let Some(obstacle) = query.past.obstacle() {
            return Err(anyhow!("{obstacle}\n  fix: ask again").into());
        }
        let replay = match account.base() {
            Some(cut) => Some(query.replay(node, cut.clone()).await.map_err(at_owner)?),
            None => None,
        };
        let origins = lock(&query.origins).clone();
        let from = replay.as_ref().map_or(&origins, |replay| &replay.from);
        self.check_reach(from.iter().map(|origin| origin.offset))?;
        Ok(replay)
    }

    /// Whether each log still has the rows from an offset on.
    fn check_reach(&self, offsets: impl Iterator<Item = u64>) -> Result<(), Error> {
        let Delivery { node, query, .. } = &*self.delivery;
        for ((offset, log), origin) in offsets.zip(&self.logs).zip(&query.request.origins) {
            anyhow::ensure!(
                log.offsets.start <= offset,
                "it needs the rows of `{}` from offset {offset} on, and those below {} have \
                 expired\n  fix: ask again; a higher `log.retention` outlasts longer outages",
                node.directory().name_of_stream(origin.stream),
                log.offsets.start
            );
        }
        Ok(())
    }
}
