//! Allocates a query again when its run is lost through no fault of its own.
//!
//! The new run is brought to the last milestone, from its checkpoint or as in a move, and the
//! query's account sees to it that the client gets nothing twice from there on.
//! `docs/recovery.md` has the rules.

mod attempt;
mod streak;

pub(super) use streak::Streak;

use super::asking::{Away, Delivery, Errands, Refused, Whereabouts};
use super::moving::{Errand, Fault, Switched, entry};
use crate::api::MoveOverview;
use anyhow::{Result, bail};
use attempt::Attempt;
use freshet_federation::EntityId;
use freshet_federation::frames::Report;
use freshet_federation::queries::Standing;
use std::time::Duration;
use tokio::time::{Instant, sleep};

/// A query that is lost so often in a row is given up.
const MOST_LOSSES: usize = 5;
/// Between attempts. It doubles with each, and with each loss in a row.
const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);
/// How long an entity that has a query's checkpoint, and other processors, gets to find a new head.
const TIME_TO_TAKE_OVER: Duration = Duration::from_secs(4);

/// Returns when the query has a run again, or has failed.
pub(super) async fn recover(delivery: &mut Delivery, errands: &mut Errands) {
    let query = delivery.query.clone();
    let Whereabouts { entity: host, lost, .. } = query.whereabouts();
    let cause = lost.unwrap_or_default();
    let streak = delivery.streak.get_or_insert_with(|| Box::new(Streak::first(host)));
    streak.lose(Instant::now(), host, query.log.summary().progress.as_ref());
    streak.note_base(delivery.account.base());
    let failure = if streak.hosts.len() >= MOST_LOSSES {
        format!("the query was lost {MOST_LOSSES} times in a row; in the end {cause}")
    } else {
        let Err(reason) = find_a_run(delivery, errands, first_line(&cause)).await else { return };
        format!(
            "the query stopped: {}\n  it could not be allocated again: {reason:#}",
            first_line(&cause)
        )
    };
    query.end(Report::Failed(failure));
}

fn first_line(text: &str) -> &str {
    text.lines().next().unwrap_or_default()
}

async fn find_a_run(delivery: &mut Delivery, errands: &mut Errands, cause: &str) -> Result<()> {
    let (node, query, began) = (delivery.node.clone(), delivery.query.clone(), Instant::now());
    let clock = "its latest results hold the processing time, which a replay would not repeat";
    if query.past.reads_clock() && delivery.account.is_ahead() {
        bail!("{clock}\n  fix: ask again");
    }
    if let (Some(obstacle), None) = (query.past.obstacle(), delivery.account.checkpoint()) {
        bail!("{obstacle}\n  fix: ask again");
    }
    let (from, why) = (query.whereabouts().entity, format!("recovery: {cause}"));
    let mut suspects = delivery.streak.as_ref().map(|it| it.hosts.clone()).unwrap_or_default();
    let mut pause = FIRST_PAUSE * (2_u32.pow(suspects.len().max(1) as u32) - 2);
    let (retry_for, mut since, mut queued) =
        (node.options.queries.retry_for, began, Duration::ZERO);
    loop {
        tokio::select! {
            () = sleep(pause.min(LONGEST_PAUSE)) => {}
            Some(errand) = errands.recv() => {
                if obey(delivery, *errand, began).await {
                    return Ok(());
                }
            }
        }
        let waited = since.elapsed().saturating_sub(queued);
        match try_once(delivery, &mut suspects, &why, waited, &mut queued).await {
            Ok(()) => break,
            Err(Fault::Query(reason)) => return Err(reason),
            // Nobody could run it meanwhile, so that time does not count.
            Err(Fault::Target(reason)) if reason.is::<Away>() => {
                (since, queued) = (Instant::now(), Duration::ZERO);
            }
            Err(Fault::Target(reason)) if waited >= retry_for => {
                return Err(reason.context(format!("after {retry_for:?} (`queries.retry-for`)")));
            }
            Err(Fault::Target(_)) => {}
        }
        pause = (2 * pause).clamp(FIRST_PAUSE, LONGEST_PAUSE);
    }
    let entry = entry(&node, &query.request.name, [from, query.whereabouts().entity], &why, began);
    node.head()?.moves.record(MoveOverview { pause_ms: entry.seconds * 1e3, ..entry });
    Ok(())
}

/// Where it was put by hand, or else where its checkpoint is, for as long as those are worth the
/// wait. Then anywhere.
async fn try_once(
    delivery: &mut Delivery,
    suspects: &mut Vec<EntityId>,
    why: &str,
    waited: Duration,
    queued: &mut Duration,
) -> Result<(), Fault> {
    let (node, Whereabouts { entity, standing, .. }) =
        (delivery.node.clone(), delivery.query.whereabouts());
    let is_within = |time: Duration| waited < time.min(node.options.queries.retry_for);
    if standing.by_hand && is_within(node.options.patience) {
        return Attempt::prepare(delivery, Some(entity), queued).await?.on(entity, &standing).await;
    }
    let Some((host, _)) = delivery.account.checkpoint() else {
        let attempt = Attempt::prepare(delivery, None, queued).await?;
        return attempt.anywhere(&std::mem::take(suspects), why).await;
    };
    let why_there = Standing { why: format!("{why}; its checkpoint was there"), by_hand: false };
    let standing = if host == entity { standing } else { why_there };
    let resumed =
        async { Attempt::prepare(delivery, Some(host), queued).await?.resume(&standing).await };
    let may_take_over =
        || node.directory().member(host).is_some_and(|it| !it.processors.is_empty());
    let failure = match resumed.await {
        Err(Fault::Target(failure)) if !failure.is::<Away>() => failure,
        outcome => return outcome,
    };
    if !failure.is::<Refused>() && may_take_over() && is_within(TIME_TO_TAKE_OVER) {
        return Err(Fault::Target(failure));
    }
    let attempt = Attempt::prepare(delivery, None, queued).await?;
    attempt.anywhere(&std::mem::take(suspects), why).await.map_err(|fault| match fault {
        Fault::Target(reason) => {
            Fault::Target(reason.context(first_line(&format!("{failure:#}")).to_owned()))
        }
        other => other,
    })
}

/// A `move` takes a query that has no run straight to its target. Says whether it has one now.
async fn obey(
    delivery: &mut Delivery,
    Errand { to, standing, outcome }: Errand,
    lost: Instant,
) -> bool {
    let moved = match Attempt::prepare(delivery, Some(to), &mut Duration::default()).await {
        Ok(mut attempt) => attempt.on(to, &standing).await,
        Err(fault) => Err(fault),
    };
    drop(outcome.send(moved.map(|()| Switched { old: None, pause: lost.elapsed() })));
    delivery.run.is_some()
}
