//! A lane's side of a checkpoint: copies its bins, and stores them without waiting for that.
//!
//! Small state is copied at the barrier. Large state is copied ahead of it, a few bins at a time
//! between batches, and what the lane is then given for those bins is written into a script.

use super::instance::Instance;
use super::message::Call;
use super::{Duty, Stop};
use crate::checkpoint::Shelf;
use crate::processor::protocol::Share;
use crate::schedule::{Charge, MILLISECOND};
use freshet_model::Bitmap;
use freshet_model::bins::bins_of;
use freshet_store::checkpoint::{BinCopy, Cue, LaneEntry, Part, Round};
use freshet_store::{seal, wire};
use std::collections::VecDeque;
use std::ops::Range;

/// Less state than this is copied at the barrier. It is also the size of a step ahead of it.
const SMALL_BYTES: usize = 256 << 10;
const MOST_BINS_IN_A_STEP: usize = 32;
/// A script that grows beyond this and the state is dropped, and the bins copied at the barrier.
const LONG_SCRIPT_BYTES: usize = 64 << 20;
/// A checkpoint needs the bins of at most so many rounds, which hold at most twice its state and
/// so many bytes more. Bins that would need older ones are copied whole.
const MOST_ROUNDS: usize = 128;
const SLACK_BYTES: usize = 64 << 10;

pub struct Recorder {
    entry: LaneEntry,
    bins: Range<usize>,
    /// For each input, the columns that give a row's bin.
    keys: Option<Vec<Vec<usize>>>,
    shelf: Shelf,
    /// For each bin, its last whole copy. All are `None` after a round that failed.
    wholes: Vec<Option<Whole>>,
    /// The latest rounds, each with the bytes of its bins.
    stored: VecDeque<(Round, usize)>,
    draft: Option<Draft>,
}

#[derive(Clone, Copy)]
struct Whole {
    round: Round,
    bytes: usize,
    /// `None` once changes have followed it.
    hash: Option<blake3::Hash>,
}

struct Draft {
    round: Round,
    /// A bin whose last whole copy is from before this round needs another.
    floor: Round,
    copies: Vec<(u8, bool, Vec<u8>)>,
    /// The rows of each [`Cue::Push`] are beside it.
    script: Vec<(Cue<'static>, Vec<u8>)>,
    /// The first bin that it does not have.
    next: usize,
    is_ahead: bool,
    script_bytes: usize,
    copied_bytes: usize,
    copy_at: i64,
    copying: i64,
    failure: Option<String>,
}

impl Recorder {
    pub fn new(entry: LaneEntry, bins: Range<usize>, keys: Option<Vec<Vec<usize>>>) -> Self {
        let (shelf, wholes, stored, draft) = Default::default();
        Self { entry, bins, keys, shelf, wholes, stored, draft }
    }

    /// `after` is the last round that succeeded.
    pub fn begin(
        &mut self,
        duty: &Duty,
        round: Round,
        after: Round,
        shelf: Shelf,
        instance: &Instance,
    ) {
        let follows = self.stored.back().is_some_and(|last| last.0 == after && after + 1 == round);
        if !follows || shelf != self.shelf {
            (self.wholes, self.stored, self.shelf) = (vec![None; 256], VecDeque::new(), shelf);
        }
        let state: usize = self.wholes.iter().flatten().map(|whole| whole.bytes).sum();
        while self.stored.len() >= MOST_ROUNDS
            || self.stored.iter().map(|it| it.1).sum::<usize>() > 2 * state + SLACK_BYTES
        {
            self.stored.pop_front();
        }
        // Churn is there to try both ways.
        let is_large = duty.meter.state_bytes() >= SMALL_BYTES as u64
            || duty.context.job.churn && round.is_multiple_of(2);
        let mut draft = Draft {
            round,
            floor: self.stored.front().map_or(round, |oldest| oldest.0),
            copies: Vec::new(),
            script: Vec::new(),
            next: self.bins.start,
            // Rows with no key cannot be told apart by bin.
            is_ahead: is_large && self.keys.is_some(),
            script_bytes: 0,
            copied_bytes: 0,
            copy_at: 0,
            copying: 0,
            failure: None,
        };
        if draft.is_ahead {
            draft.tell_time(instance);
        } else {
            duty.share(round, Share::Ready);
        }
        self.draft = Some(draft);
    }

    pub fn abandon(&mut self) {
        self.draft = None;
    }

    /// When to call [`Self::copy_some`], on the steady clock.
    pub fn next_copy_at(&self) -> Option<i64> {
        let draft = self.draft.as_ref().filter(|it| it.is_ahead && it.next < self.bins.end)?;
        Some(draft.copy_at)
    }

    /// Copies the next few bins if that is due, and then leaves the lane as long for its rows. It
    /// keeps ahead of the script, which so stays smaller than the state.
    pub async fn copy_some(&mut self, duty: &Duty, instance: &mut Instance) -> Result<(), Stop> {
        let (clock, end) = (&duty.host().clock, self.bins.end);
        let began = clock.steady();
        let is_due = self.next_copy_at().is_some_and(|at| at <= began);
        let Some(draft) = self.draft.as_mut().filter(|_| is_due) else { return Ok(()) };
        let (enough, last) = (draft.copied_bytes + SMALL_BYTES, draft.next + MOST_BINS_IN_A_STEP);
        while draft.next < end
            && (draft.copied_bytes < enough && draft.next < last
                || draft.copied_bytes < draft.script_bytes)
        {
            draft.copy_bin(&mut self.wholes, instance).await?;
        }
        let took = clock.steady() - began;
        draft.copying += took;
        draft.copy_at =
            began + (2.0 * took.max(MILLISECOND / 10) as f64 / duty.scheduler.duty()) as i64;
        if draft.next == end {
            duty.share(draft.round, Share::Ready);
        }
        Ok(())
    }

    /// Writes into the script what the chain was given, as far as it concerns the bins copied.
    pub fn note(&mut self, duty: &Duty, call: &Call, now: i64) {
        let Some(draft) = self.draft.as_mut().filter(|it| it.is_ahead) else { return };
        let mut rows = Vec::new();
        let cue = match *call {
            Call::Push(input, ref batch) => {
                match self.keys.as_ref().filter(|_| draft.next < self.bins.end) {
                    None => wire::put_batch(&mut rows, batch),
                    Some(keys) => {
                        let bins = bins_of(&batch.columns_at(&keys[input]), batch.rows);
                        let is_copied = |row: usize| usize::from(bins[row]) < draft.next;
                        let share = batch.clone().filter(&Bitmap::from_fn(batch.rows, is_copied));
                        wire::put_batch(&mut rows, &share);
                    }
                }
                Cue::Push { input, rows: &[], now }
            }
            Call::Watermark(input, watermark) => Cue::Watermark { input, watermark, now },
            Call::Tick => Cue::Tick { now },
            Call::Finish => return,
        };
        draft.script_bytes += rows.len() + size_of::<Cue>();
        draft.script.push((cue, rows));
        if draft.script_bytes > LONG_SCRIPT_BYTES.max(duty.meter.state_bytes() as usize) {
            (draft.is_ahead, draft.script, draft.next) = (false, Vec::new(), self.bins.start);
            duty.share(draft.round, Share::Ready);
        }
    }

    /// At the barrier: copies what is left, and has it stored.
    pub async fn finish(&mut self, duty: &Duty, instance: &mut Instance) -> Result<(), Stop> {
        let Some(mut draft) = self.draft.take() else { return Ok(()) };
        let (round, began) = (draft.round, duty.host().clock.steady());
        if instance.chain.is_none() {
            duty.share(round, Share::Lane { entry: self.entry, bytes: 0, copying: 0 });
            return Ok(());
        }
        if !draft.is_ahead {
            draft.tell_time(instance);
        }
        while draft.next < self.bins.end {
            draft.copy_bin(&mut self.wholes, instance).await?;
        }
        if let Some(reason) = draft.failure {
            duty.share(round, Share::Failed(reason));
            return Ok(());
        }
        self.stored.push_back((round, draft.copied_bytes));
        let since = self.wholes.iter().flatten().map(|whole| whole.round).min();
        let (entry, shelf) = (LaneEntry { since, ..self.entry }, self.shelf.clone());
        let copying = draft.copying + duty.host().clock.steady() - began;
        let (context, task) = (duty.context.clone(), duty.task());
        // On its own, since a move may retire the lane meanwhile.
        let storing = async move {
            let LaneEntry { operator, lane, .. } = entry;
            let (bins, script) = draft.into_parts();
            let bytes = (bins.len() + script.len()) as u64;
            let put = async |part, bytes: Vec<u8>| {
                context.host.vault()?.put(&shelf, part, bytes.into()).await
            };
            let (bins, script) = futures::join!(
                put(Part::Bins { round, operator, lane }, bins),
                put(Part::Script { round, operator, lane }, script)
            );
            let stored = |()| Share::Lane { entry, bytes, copying };
            context.share(round, task, bins.and(script).map_or_else(Share::Failed, stored));
        };
        duty.scheduler.spawn(Charge::default(), storing).detach();
        Ok(())
    }
}

impl Draft {
    /// A new chain is told the time first, as in a move.
    fn tell_time(&mut self, instance: &Instance) {
        let (now, watermarks) = (instance.told_at, instance.input_watermarks.iter().enumerate());
        let cues = watermarks.map(|(input, &watermark)| Cue::Watermark { input, watermark, now });
        self.script.extend(cues.chain([Cue::Tick { now }]).map(|cue| (cue, Vec::new())));
    }

    async fn copy_bin(
        &mut self,
        wholes: &mut [Option<Whole>],
        instance: &mut Instance,
    ) -> Result<(), Stop> {
        let (bin, whole) = (self.next as u8, &mut wholes[self.next]);
        self.next += 1;
        self.script.push((Cue::Load(bin), Vec::new()));
        let Some(chain) = &mut instance.chain else { return Ok(()) };
        whole.take_if(|whole| whole.round < self.floor);
        let (is_change, state) = match chain.copy_changes(bin).await {
            Ok((true, _)) if whole.is_none() => (false, chain.copy_bin(bin).await?.concat()),
            Err(freshet_sandbox::Error::Reported(reason)) => {
                self.failure = Some(reason);
                return Ok(());
            }
            copied => copied?,
        };
        let hash = (!is_change).then(|| blake3::hash(&state));
        match whole {
            _ if is_change && state.is_empty() => return Ok(()),
            Some(whole) if is_change => whole.hash = None,
            Some(whole) if whole.hash == hash => return Ok(()),
            _ => *whole = Some(Whole { round: self.round, bytes: state.len(), hash }),
        }
        self.copied_bytes += state.len();
        self.copies.push((bin, is_change, state));
        Ok(())
    }

    fn into_parts(self) -> (Vec<u8>, Vec<u8>) {
        let copies = self.copies.iter();
        let copies = copies.map(|&(bin, is_change, ref state)| BinCopy { bin, is_change, state });
        let cues = self.script.iter().map(|(cue, rows)| match *cue {
            Cue::Push { input, now, .. } => Cue::Push { input, rows, now },
            ref other => other.clone(),
        });
        (seal(&Vec::from_iter(copies)), seal(&Vec::from_iter(cues)))
    }
}
