//! Builds a new lane's state from a checkpoint.

use super::heir::{chain, check_room, repeat};
use super::instance::Instance;
use super::message::Call;
use super::{Duty, Stop};
use crate::checkpoint::Resume;
use crate::cut::Fragment;
use bytes::Bytes;
use freshet_store::checkpoint::{BinCopy, Cue, LaneEntry, Part};
use freshet_store::{unseal, wire};
use futures::{StreamExt, TryStreamExt, stream};
use serde::Deserialize;
use std::path::Path;

const FETCHED_AT_ONCE: usize = 8;

/// Returns when the instance stands where the lane stood at the checkpoint.
pub async fn restore(
    duty: &Duty,
    instance: &mut Instance,
    fragment: &Fragment,
    Resume { shelf, manifest }: &Resume,
    LaneEntry { operator, lane, .. }: LaneEntry,
) -> Result<(), Stop> {
    let mut entries = manifest.lanes.iter();
    let entry = entries.find(|it| (it.operator, it.lane) == (operator, lane));
    let Some(since) = entry.ok_or_else(|| unfit("it lacks a lane"))?.since else {
        instance.chain = None;
        return Ok(());
    };
    let (vault, round) = (duty.host().vault().map_err(Stop::Failed)?, manifest.round);
    let parts = (since..=round).map(|round| Part::Bins { round, operator, lane });
    let parts = parts.chain([Part::Script { round, operator, lane }]);
    let fetch = |part| {
        let bytes = vault.get(shelf, part);
        async move { Ok((part, bytes.await.map_err(unfit)?)) }
    };
    let fetching = stream::iter(parts).map(fetch).buffered(FETCHED_AT_ONCE);
    let mut parts: Vec<_> = fetching.try_collect::<Vec<_>>().await.map_err(|stop: Stop| stop)?;
    let script = parts.pop().expect("the script is the last");

    let mut bins = vec![Vec::new(); 256];
    for part in &parts {
        for copy in open::<Vec<BinCopy>>(part)? {
            let earlier = &mut bins[usize::from(copy.bin)];
            earlier.retain(|_| copy.is_change);
            earlier.push(copy);
        }
    }
    let schemas = fragment.input_schemas(&duty.context.job.shape);
    let schema = |input: usize| schemas.get(input).ok_or_else(|| unfit("it has other inputs"));
    for cue in open::<Vec<Cue>>(&script)? {
        match cue {
            Cue::Load(bin) => {
                for copy in bins[usize::from(bin)].iter().filter(|it| !it.state.is_empty()) {
                    instance.make_room(&duty.context, copy.state.len() as u64)?;
                    chain(instance).load_copy(copy).await?;
                }
                check_room(duty, chain(instance))?;
                instance.make_room(&duty.context, duty.meter.state_bytes())?;
            }
            Cue::Push { input, rows, now } => {
                let rows = wire::batch(rows, schema(input)?).map_err(unfit)?;
                repeat(duty, instance, &Call::Push(input, rows), now).await?;
            }
            Cue::Watermark { input, watermark, now } => {
                schema(input)?;
                repeat(duty, instance, &Call::Watermark(input, watermark), now).await?;
            }
            Cue::Tick { now } => repeat(duty, instance, &Call::Tick, now).await?,
        }
        duty.scheduler.pace().await;
    }
    Ok(())
}

fn open<'a, T: Deserialize<'a>>((part, bytes): &'a (Part, Bytes)) -> Result<T, Stop> {
    unseal(bytes, Path::new(&part.name())).map_err(unfit)
}

fn unfit(problem: impl ToString) -> Stop {
    let problem = problem.to_string();
    Stop::Failed(format!("its checkpoint is of no use: {}", problem.lines().next().unwrap_or("")))
}
