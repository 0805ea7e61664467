//! What an archive's entries come to, for each query.

use crate::queries::Options;
use crate::queries::asking::budget::{self, Budget};
use crate::queries::asking::table::Table;
use anyhow::{Context, Error, Result};
use bytes::Bytes;
use freshet_federation::frames::{self, Report};
use freshet_federation::journal::{Base, Entry, Opening, Place, TableCopy};
use freshet_model::Plan;
use freshet_model::results::LateRows;
use freshet_store::tape::Group;
use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

pub(in crate::queries) struct Saved {
    pub id: u64,
    pub opening: Opening,
    pub place: Option<Place>,
    /// Each with the number of results that it holds.
    pub frames: VecDeque<(Bytes, u64)>,
    pub base: Option<Base>,
    pub late: LateRows,
    /// Of an updating result that has not ended.
    pub table: Option<TableCopy>,
    /// How many of the frames the table includes. Once the fold is finished, that is all.
    tabled: usize,
    pub ending: Option<Report>,
}

#[derive(Default)]
pub(in crate::queries) struct Fold {
    /// Each with its place in the order of arrival.
    queries: HashMap<u64, (u64, Saved)>,
    begun: u64,
}

impl Fold {
    /// What a tape begins with that stands for all before it.
    pub fn reset() -> Group {
        let mut group = Group::default();
        group.add(&[&frames::encode(&(0_u64, Entry::Reset))]);
        group
    }

    pub fn take(&mut self, entry: &[u8]) -> Result<(), String> {
        let ((id, entry), frame) = frames::decode(entry).map_err(|error| error.to_string())?;
        match (entry, self.queries.get_mut(&id).map(|(_, query)| query)) {
            (Entry::Reset, _) => self.queries.clear(),
            (Entry::Forgotten, _) => drop(self.queries.remove(&id)),
            (Entry::Begin(opening), _) => {
                let (place, frames, base, late, table, tabled, ending) = Default::default();
                let opening = *opening;
                self.begun += 1;
                let query = Saved { id, opening, place, frames, base, late, table, tabled, ending };
                self.queries.insert(id, (self.begun, query));
            }
            (_, None) => {}
            (Entry::Frame(rows), Some(it)) => it.frames.push_back((frame.to_vec().into(), rows)),
            (Entry::Place(place), Some(it)) => it.place = Some(place),
            (Entry::Base(base), Some(it)) => it.base = Some(base),
            (Entry::Late(late), Some(it)) => it.late = late,
            (Entry::Table(table), Some(it)) => {
                (it.table, it.tabled) = (Some(table), it.frames.len())
            }
            (Entry::Ended(ending), Some(it)) => it.ending = Some(ending),
        }
        Ok(())
    }

    /// The queries, oldest first, with no more results than a running node would keep.
    pub fn finish(self, options: &Options) -> Result<Vec<Saved>> {
        let mut all = Vec::from_iter(self.queries.into_values());
        all.sort_unstable_by_key(|(place, _)| *place);
        let mut all = Vec::from_iter(all.into_iter().map(|(_, query)| query));
        let sizes = || all.iter().map(Saved::bytes);
        let kept =
            budget::level(sizes().map(|it| it.min(options.retention)).collect(), options.memory);
        let needed = budget::level(sizes().collect(), options.memory / 2);
        let budget = Arc::new(Budget::new(options.memory));
        let mut tables = Vec::new();
        for query in &mut all {
            let name = query.opening.request.name.clone();
            tables
                .push(query.tabulate(options, &budget).with_context(|| format!("query `{name}`"))?);
            query.trim(kept.min(options.retention), needed);
        }
        Ok(all)
    }
}

impl Saved {
    fn bytes(&self) -> usize {
        self.frames.iter().map(|(frame, _)| frame.len()).sum()
    }

    /// How many results came before those that a replay would give again.
    pub fn settled(&self) -> u64 {
        self.base.as_ref().map_or(0, |base| base.results)
    }

    /// Brings its table up to date. While the one that is given lives, it counts in the budget.
    fn tabulate(&mut self, options: &Options, budget: &Arc<Budget>) -> Result<Option<Table>> {
        if self.ending.is_some() || self.tabled == self.frames.len() {
            self.table.take_if(|_| self.ending.is_some());
            return Ok(None);
        }
        let plan = Plan::from_json(&self.opening.request.plan).map_err(Error::msg)?;
        let Some(mut table) = Table::of(&plan, self.opening.is_detached, options.retention, budget)
        else {
            return Ok(None);
        };
        self.table.take().into_iter().for_each(|copy| table.restore(copy));
        for (frame, _) in self.frames.range(self.tabled..).filter(|(_, rows)| *rows > 0) {
            table.apply(frames::decode::<Report>(frame)?.1)?;
        }
        self.table = Some(table.copy());
        Ok(Some(table))
    }

    /// Leaves a frame more than `kept` bytes, or than `needed` while they are from after the base.
    fn trim(&mut self, kept: usize, needed: usize) {
        let (mut bytes, settled) = (self.bytes(), self.settled());
        while let Some((frame, rows)) = self.frames.front() {
            let before = self.opening.before;
            let is_needed = self.ending.is_none() && before <= settled && before + rows > settled;
            bytes -= frame.len();
            if bytes < if is_needed { kept.max(needed) } else { kept } {
                break;
            }
            self.opening.before += rows;
            self.frames.pop_front();
        }
    }

    /// Gives the entries that come to it, each with its frame.
    pub fn entries(&self) -> impl Iterator<Item = (Entry, &[u8])> {
        let frames = self.frames.iter().map(|(frame, rows)| (Entry::Frame(*rows), &frame[..]));
        let rest = [
            self.place.clone().map(Entry::Place),
            self.base.clone().map(Entry::Base),
            Some(Entry::Late(self.late)),
            self.table.clone().map(Entry::Table),
            self.ending.clone().map(Entry::Ended),
        ];
        let first = (Entry::Begin(Box::new(self.opening.clone())), &[][..]);
        [first].into_iter().chain(frames).chain(rest.into_iter().flatten().map(|it| (it, &[][..])))
    }

    /// The same in the parts that a tape takes.
    pub fn write(&self, mut add: impl FnMut(&[&[u8]])) {
        self.entries().for_each(|(entry, frame)| add(&[&frames::encode(&(self.id, entry)), frame]));
    }
}
