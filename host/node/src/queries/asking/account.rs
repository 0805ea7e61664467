//! Keeps account of what a query's client has been told, so that no run tells it anything twice.

use super::archive::Saved;
use super::journal::{Journal, Need};
use super::lead::Lead;
use super::shelves::Shelves;
use super::table::Table;
use super::{AskedQuery, Run};
use crate::lock;
use crate::node::Node;
use anyhow::{Result, ensure};
use bytes::Bytes;
use freshet_federation::EntityId;
use freshet_federation::frames::{self, Report};
use freshet_federation::journal::{Base, Entry};
use freshet_federation::queries::{CheckpointId, Cut, Kept, Mark, Milestone, Order};
use freshet_model::bins::hash_bytes;
use freshet_model::{Batch, Plan};
use freshet_store::wire;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// How many warnings are remembered, so that a later run does not give them again.
const WARNINGS_KEPT: usize = 64;
/// A base with no checkpoint is written down at most this often. An older one does as well.
const BASE_PERIOD: Duration = Duration::from_secs(1);
/// And so much less often for each query that the node follows.
const BASE_PERIOD_PER_QUERY: Duration = Duration::from_millis(1);

pub(in crate::queries) struct Account {
    node: Arc<Node>,
    query: Arc<AskedQuery>,
    shelves: Shelves,
    /// When the next base is to be written down.
    base_due: Instant,
    journal: Journal,
    /// While the run has yet to catch up with one that was lost.
    lead: Option<Box<Lead>>,
    /// While it has no run, the table that the client of an updating result has.
    pub(super) table: Option<Box<Table>>,
    /// At the cut where the run took over: the query's count of late rows, and the run's own.
    late_before: (u64, u64),
    /// Hashes of the warnings given, and how many of them earlier runs gave.
    warned: (Vec<u64>, usize),
    awaits_milestone: bool,
}

fn frame_of(rows: &Batch) -> Bytes {
    let mut frame = frames::encode(&Report::Rows);
    wire::put_batch(&mut frame, rows);
    frame.into()
}

impl Account {
    pub(super) fn new(node: &Arc<Node>, query: Arc<AskedQuery>, journal: Journal) -> Self {
        let (shelves, lead, table, late_before, warned, awaits_milestone) = Default::default();
        let (node, base_due) = (node.clone(), Instant::now());
        Self {
            node,
            query,
            shelves,
            base_due,
            journal,
            lead,
            table,
            late_before,
            warned,
            awaits_milestone,
        }
    }

    /// Fills a new account, but for its table.
    pub(super) fn restore(&mut self, saved: &Saved) {
        self.journal.restore(saved);
        let warnings = saved.frames.iter().filter(|(_, rows)| *rows == 0).take(WARNINGS_KEPT);
        self.warned.0 = warnings.map(|(frame, _)| hash_bytes(0, frame)).collect();
        if let Some(checkpoint) = self.checkpoint().filter(|_| saved.ending.is_none()) {
            self.shelves.note(checkpoint);
        }
    }

    /// Where the query's state at the base is.
    pub fn checkpoint(&self) -> Option<(EntityId, CheckpointId)> {
        self.journal.base()?.checkpoint
    }

    /// Once the query has ended, has its checkpoints removed.
    pub(super) async fn close(mut self) {
        self.shelves.retire();
        self.query.log.written().await;
        self.shelves.discard_earlier(&self.node).await;
    }

    /// Before the node stops, writes down the latest base.
    pub(super) fn suspend(&self) {
        self.journal.base().inspect(|&base| self.query.log.record(&Entry::Base(base.clone())));
    }

    /// The cut that a replay must reach to take over, or `None` for the query's start.
    pub fn base(&self) -> Option<&Cut> {
        self.journal.base().map(|base| &base.cut)
    }

    /// The table that the client of an updating result has, unless that is too large to keep.
    pub(super) fn told(&self, run: &Run) -> Option<Vec<Batch>> {
        run.table.as_ref()?.rows_with(self.lead.as_ref().map(|lead| lead.rows()))
    }

    /// Whether the client has had results from beyond the base.
    pub fn is_ahead(&self) -> bool {
        self.journal.since_base().is_none_or(|mut frames| frames.next().is_some())
    }

    pub(super) fn rows(&mut self, run: &Run, frame: Bytes, rows: u64) -> Result<()> {
        let Some(lead) = &mut self.lead else {
            self.give(run, frame, rows);
            return Ok(());
        };
        let (new, is_spent) = (lead.absorb(&frame)?, lead.is_spent());
        if new.rows > 0 {
            self.give(run, frame_of(&new), new.rows as u64);
        }
        if is_spent {
            self.draw_level(run);
        }
        Ok(())
    }

    fn give(&mut self, run: &Run, frame: Bytes, rows: u64) {
        let enough = if run.has_checkpoints { Need::Urgent } else { Need::Some };
        if (self.query.past.is_repeatable() || run.has_checkpoints || self.checkpoint().is_some())
            && self.journal.note(frame.clone(), run.results) >= enough
        {
            self.ask_for_milestone(run);
        }
        self.query.push(frame, rows);
    }

    fn ask_for_milestone(&mut self, run: &Run) {
        if !std::mem::replace(&mut self.awaits_milestone, true) {
            run.line.send(&Order::Milestone);
        }
    }

    /// From here on the client has just what the run has given.
    pub(super) fn draw_level(&mut self, run: &Run) {
        let Some(lead) = self.lead.take() else { return };
        for changes in lead.difference() {
            self.give(run, frame_of(&changes), changes.rows as u64);
        }
        if let Some(warning) = lead.warning() {
            self.query.push(frames::encode(&Report::Warning(warning)).into(), 0);
        }
        lead.progress.into_iter().for_each(|progress| self.query.log.advance(progress));
        self.journal.level_at(run.results);
        self.ask_for_milestone(run);
    }

    pub(super) fn warning(&mut self, frame: Bytes) {
        let (hash, (given, earlier)) = (hash_bytes(0, &frame), &mut self.warned);
        if !given[..*earlier].contains(&hash) {
            given.extend((given.len() < WARNINGS_KEPT).then_some(hash));
            self.query.push(frame, 0);
        }
    }

    /// The query's count of late rows, when the run's own is this.
    fn late_rows(&self, counted: u64) -> u64 {
        self.late_before.0.saturating_add(counted.saturating_sub(self.late_before.1))
    }

    pub(super) fn late(&self, run: &Run) {
        let rows = self.late_rows(run.late.rows);
        let mut risen = None;
        self.query.log.update(|summary| {
            if rows > summary.late.rows {
                summary.late.rows = rows;
                summary.late.delay_to_keep = summary.late.delay_to_keep.max(run.late.delay_to_keep);
                risen = Some(Entry::Late(summary.late));
            }
        });
        risen.inspect(|entry| self.query.log.record(entry));
    }

    pub(super) fn mark(&mut self, run: &Run, Mark { progress, milestone }: Mark) -> Result<()> {
        if let Some(Milestone { cut, results, late_rows, checkpoint }) = milestone {
            let checkpoint = checkpoint.map(|it| (lock(&self.query.whereabouts).entity, it));
            checkpoint.into_iter().for_each(|it| self.shelves.note(it));
            let is_sound = cut.len() == self.query.request.origins.len() && results <= run.results;
            ensure!(is_sound, "it gave a bad milestone");
            self.awaits_milestone = false;
            if self.lead.as_ref().is_some_and(|lead| lead.is_passed_at(&cut)) {
                self.draw_level(run);
            }
            self.pass(run, cut, [results, late_rows], checkpoint);
        }
        if self.lead.as_ref().is_some_and(|lead| lead.is_read_by(&progress)) {
            self.ask_for_milestone(run);
        }
        match self.lead.as_mut().filter(|lead| lead.is_updating()) {
            Some(lead) => lead.progress = Some(progress),
            None => self.query.log.advance(progress),
        }
        Ok(())
    }

    /// Makes a cut the base, given the run's counts of results and late rows there.
    fn pass(
        &mut self,
        run: &Run,
        cut: Cut,
        [sent, late_rows]: [u64; 2],
        checkpoint: Option<(EntityId, CheckpointId)>,
    ) {
        if self.lead.is_some() {
            return;
        }
        self.query.end_searches(&cut);
        let (origins, results) = (lock(&self.query.origins).clone(), self.query.log.results());
        let base = Base { cut, origins, results, late_rows: self.late_rows(late_rows), checkpoint };
        let is_news = checkpoint.is_some() || self.shelves.has_earlier();
        let Some(base) = self.journal.pass(base, sent) else { return };
        if is_news || self.base_due <= Instant::now() {
            let queries = self.node.head().map_or(0, |head| head.asked.running()) as u32;
            self.base_due = Instant::now() + BASE_PERIOD + BASE_PERIOD_PER_QUERY * queries;
            self.query.log.record(&Entry::Base(base.clone()));
        }
        if is_news {
            let retain = checkpoint.map(|(_, it)| run.line.send_later(Order::Retain(it.round)));
            let (written, discard) =
                (self.query.log.written(), self.shelves.discard_earlier(&self.node));
            tokio::spawn(async move {
                written.await;
                retain.into_iter().for_each(|send| send());
                discard.await;
            });
        }
    }

    /// Goes on with another run, which is held at the same cut as the old one.
    pub fn switch(&mut self, old: &Run, new: &Run, cut: Cut) -> Result<()> {
        if let Some((old, new_table)) = old.table.as_ref().zip(new.table.as_ref()) {
            for changes in old.changes_to(new_table)? {
                match &mut self.lead {
                    Some(lead) => drop(lead.absorb(&frame_of(&changes))?),
                    None => self.query.push(frame_of(&changes), changes.rows as u64),
                }
            }
        }
        self.take_on(new, self.late_rows(old.late.rows));
        self.pass(new, cut, [new.results, new.late.rows], None);
        Ok(())
    }

    /// Goes on with no run.
    pub(super) fn lose(&mut self, run: Run) {
        self.table = run.table;
        if let (Some(lead), Some(table)) = (self.lead.take(), &mut self.table) {
            table.add_all(lead.rows().iter());
        }
    }

    /// Gives a run that begins at the base's checkpoint the table that its predecessor had there.
    pub fn rewind(&self, new: &mut Run) -> Result<()> {
        if let Some((told, table)) = self.table.as_ref().zip(new.table.as_mut()) {
            table.restore(told.copy());
            self.journal.since_base().into_iter().flatten().try_for_each(|it| table.undo(it))?;
        }
        Ok(())
    }
    /// Goes on with a run that stands at the base. `logs` are from after the loss.
    pub fn resume(&mut self, new: &Run, plan: &Plan, logs: Vec<Kept>, room: usize) -> Result<()> {
        let tables = self.table.as_deref().zip(new.table.as_deref());
        let lead = Lead::new(plan, &self.journal, tables, logs, room)?;
        (self.lead, self.table) = ((!lead.is_spent()).then(|| Box::new(lead)), None);
        self.take_on(new, self.journal.base().map_or(0, |base| base.late_rows));
        Ok(())
    }

    fn take_on(&mut self, new: &Run, late_rows: u64) {
        self.late_before = (late_rows, new.late.rows);
        self.shelves.retire();
        self.warned.1 = self.warned.0.len();
        self.journal.level_at(new.results);
        self.awaits_milestone = false;
        if self.lead.is_some() {
            self.ask_for_milestone(new);
        }
    }
}
