//! A new lane's side of a handover: builds its state from what the old lanes send.

use super::channel::Receiver;
use super::instance::Instance;
use super::message::{Call, Legacy};
use super::pipeline::Pipeline;
use super::{Duty, Stop};
use crate::processor::{News, Step};
use freshet_sandbox::Output;

/// Returns when the instance stands where the old lanes stopped.
pub async fn inherit(
    duty: &Duty,
    instance: &mut Instance,
    legacies: &mut [Receiver<Legacy>],
) -> Result<(), Stop> {
    duty.reach(Step::Prepare);
    for legacy in &mut *legacies {
        take_in(duty, instance, legacy).await?;
    }
    // The next two steps are the old tasks' alone.
    duty.reach(Step::Drain);
    let mut finished = false;
    for legacy in legacies {
        finished |= take_in(duty, instance, legacy).await?;
    }
    instance.chain.take_if(|_| finished);
    Ok(())
}

/// Takes in all up to `Copied` or `Sealed`, and says whether the old lane had finished.
async fn take_in(
    duty: &Duty,
    instance: &mut Instance,
    legacy: &mut Receiver<Legacy>,
) -> Result<bool, Stop> {
    let mut chunks = Vec::new();
    loop {
        match legacy.receive().await? {
            Legacy::Chunk { bin, last, bytes } => {
                chunks.push(bytes);
                if last {
                    let bytes = chunks.iter().map(|chunk| chunk.len() as u64).sum();
                    instance.make_room(&duty.context, bytes)?;
                    load_bin(duty, chain(instance), bin, std::mem::take(&mut chunks)).await?;
                    check_room(duty, chain(instance))?;
                    instance.make_room(&duty.context, duty.meter.state_bytes())?;
                }
            }
            Legacy::Call { call, now } => repeat(duty, instance, &call, now).await?,
            Legacy::Copied => return Ok(false),
            Legacy::Sealed { finished } => return Ok(finished),
            Legacy::Reached { .. } => {
                return Err(Stop::Failed("a chain got a source's state".into()));
            }
        }
        duty.scheduler.pace().await;
    }
}

/// Gives the chain what an earlier lane was given, which has sent on all that comes of it.
pub async fn repeat(
    duty: &Duty,
    instance: &mut Instance,
    call: &Call,
    now: i64,
) -> Result<(), Stop> {
    instance.apply(&duty.context, call, now)?;
    let drained = loop {
        if let Output::Drained(drained) = chain(instance).pull().await? {
            break drained;
        }
        chain(instance).take_log(false);
    };
    (instance.watermark, instance.wake_at) = (drained.watermark, drained.wake_at);
    if instance.is_shared() {
        let state_bytes = chain(instance).state_bytes()?;
        instance.make_room(&duty.context, state_bytes)?;
    }
    Ok(())
}

pub fn chain(instance: &mut Instance) -> &mut Pipeline {
    instance.chain.as_mut().expect("it is dropped only after the handover")
}

/// A function that cannot read its own snapshot fails its query, which could never move or recover.
async fn load_bin(
    duty: &Duty,
    chain: &mut Pipeline,
    bin: u8,
    chunks: Vec<Vec<u8>>,
) -> Result<(), Stop> {
    let Err(error) = chain.load_bin(bin, chunks).await else { return Ok(()) };
    if chain.has_corrupt_state() {
        duty.host().post.tell(duty.context.query, News::Ended(Some(error.to_string())));
    }
    Err(error.into())
}

pub fn check_room(duty: &Duty, chain: &mut Pipeline) -> Result<(), Stop> {
    let most = duty.host().options.memory_bytes;
    if duty.meter.set_state_bytes(chain.state_bytes()?) > most {
        return Err(Stop::Failed(format!(
            "it is full, at {} MB of state\n  fix: move other queries off it, or raise \
             `processor.memory-mb` there",
            most >> 20
        )));
    }
    Ok(())
}
