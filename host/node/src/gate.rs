//! Holds a query's sources at an exact place, whichever engine runs it and whichever processor reads.
//!
//! Each source of a run has a gate, through which all its segments pass. The head decides which
//! gates are held and tells the processors in its briefs. They answer with what they have let through.

use crate::lock;
use freshet_federation::internal::{Hold, Holds};
use freshet_federation::queries::{Given, Point};
use freshet_model::{NO_WATERMARK, Segment};
use std::collections::HashMap;
use std::pin::pin;
use std::sync::{Arc, Mutex};
use tokio::sync::Notify;

pub(crate) struct Gate {
    pub id: u64,
    state: Mutex<State>,
    changed: Notify,
}

struct State {
    hold: Option<Hold>,
    passed: Point,
    given: Given,
}

impl Gate {
    fn new(id: u64, hold: Option<Hold>, passed: Point) -> Arc<Self> {
        let state = Mutex::new(State { hold, passed, given: Given::default() });
        Arc::new(Self { id, state, changed: Notify::new() })
    }

    /// What has gone through it here, and at the head also what the processors have reported.
    pub fn passed(&self) -> Point {
        lock(&self.state).passed
    }

    fn set(&self, hold: Option<Hold>) {
        if std::mem::replace(&mut lock(&self.state).hold, hold) != hold {
            self.changed.notify_waiters();
        }
    }

    /// Waits until some of the segment may pass. Gives that part, and the rest if there is any.
    pub async fn pass(&self, segment: Segment) -> (Segment, Option<Segment>) {
        let mut waiting = Some(segment);
        self.when(|state| {
            let (part, rest) = match state.hold {
                None => (waiting.take()?, None),
                Some(Hold::Here) => return None,
                Some(Hold::At(point)) => {
                    split(waiting.take_if(|it| it.offsets.start < point.offset)?, &point)
                }
            };
            let Segment { offsets, batch, watermark } = &part;
            let first_row = (batch.rows > 0)
                .then(|| batch.positions.as_ref().map_or(offsets.start, |at| at[0]));
            let passed = Point { watermark: *watermark, first_row, ..Point::at(offsets.end) };
            state.passed.merge(&passed);
            state.given.rows += batch.rows as u64;
            state.given.late +=
                batch.met.iter().flatten().filter(|&&met| met != NO_WATERMARK).count() as u64;
            Some((part, rest))
        })
        .await
    }

    /// Waits until the end of the stream may pass.
    pub async fn pass_end(&self) {
        self.when(|state| {
            let may_end = matches!(state.hold, None | Some(Hold::At(Point { ended: true, .. })));
            may_end.then(|| state.passed.ended = true)
        })
        .await;
    }

    async fn when<T>(&self, mut attempt: impl FnMut(&mut State) -> Option<T>) -> T {
        if let Some(outcome) = attempt(&mut lock(&self.state)) {
            return outcome;
        }
        loop {
            let changed = pin!(self.changed.notified());
            if let Some(outcome) = attempt(&mut lock(&self.state)) {
                return outcome;
            }
            changed.await;
        }
    }
}

/// The part of a segment that lies before a point, and the rest. The point's offset and watermark
/// arrive together, so an engine whose progress shows the one has also acted on the other.
fn split(segment: Segment, point: &Point) -> (Segment, Option<Segment>) {
    let Segment { offsets, batch, watermark } = segment;
    if offsets.end <= point.offset {
        let is_last = offsets.end == point.offset;
        let watermark = if is_last { point.watermark } else { watermark.min(point.watermark) };
        return (Segment { offsets, batch, watermark }, None);
    }
    let rows = match &batch.positions {
        Some(positions) => positions.partition_point(|&at| at < point.offset),
        None => ((point.offset - offsets.start) as usize).min(batch.rows),
    };
    let (before, after) = (batch.slice(0..rows), batch.slice(rows..batch.rows));
    (
        Segment { offsets: offsets.start..point.offset, batch: before, watermark: point.watermark },
        Some(Segment { offsets: point.offset..offsets.end, batch: after, watermark }),
    )
}

pub(crate) struct Gates(Mutex<Table>);

struct Table {
    /// `None` at a processor that has had no brief, and so holds every gate.
    holds: Option<Holds>,
    gates: HashMap<u64, Arc<Gate>>,
    last_id: u64,
}

impl Gates {
    /// `run` is the node's, and keeps ids apart from those that it gave before a restart.
    pub fn new(is_head: bool, run: u64) -> Self {
        let holds = is_head.then(|| Holds { run, ..Holds::default() });
        Self(Mutex::new(Table { holds, gates: HashMap::new(), last_id: run }))
    }

    /// At the head, a new gate for a source that begins at a point.
    pub fn add(&self, from: Point) -> Arc<Gate> {
        let mut table = lock(&self.0);
        table.last_id = table.last_id.wrapping_add(1);
        let gate = Gate::new(table.last_id, None, from);
        table.gates.insert(gate.id, gate.clone());
        gate
    }

    /// The gate for a reader that begins at `offset`.
    pub fn get(&self, id: u64, offset: u64) -> Arc<Gate> {
        let mut table = lock(&self.0);
        let hold = table.holds.as_ref().map_or(Some(Hold::Here), |it| it.gates.get(&id).copied());
        table.gates.entry(id).or_insert_with(|| Gate::new(id, hold, Point::at(offset))).clone()
    }

    /// At the head, holds a gate, or with `None` opens it. Processors learn of it when briefed.
    pub fn set(&self, gate: &Gate, hold: Option<Hold>) {
        let mut table = lock(&self.0);
        if let Some(holds) = &mut table.holds {
            holds.gates.remove(&gate.id);
            holds.gates.extend(hold.map(|hold| (gate.id, hold)));
            holds.revision += 1;
        }
        gate.set(hold);
    }

    /// Rises whenever the head holds or opens a gate.
    pub fn revision(&self) -> u64 {
        lock(&self.0).holds.as_ref().map_or(0, |holds| holds.revision)
    }

    pub fn holds(&self) -> Holds {
        lock(&self.0).holds.clone().unwrap_or_default()
    }

    /// At the head, takes in what a processor has let through.
    pub fn note(&self, passed: &[(u64, Point)]) {
        let table = lock(&self.0);
        for (id, point) in passed {
            table.gates.get(id).inspect(|gate| lock(&gate.state).passed.merge(point));
        }
    }

    /// What has gone through each of some gates on this node.
    pub fn given(&self, ids: &[u64]) -> Vec<Given> {
        let table = lock(&self.0);
        ids.iter()
            .map(|id| table.gates.get(id).map(|it| lock(&it.state).given).unwrap_or_default())
            .collect()
    }

    /// At the head, forgets the gates of runs that have ended.
    pub fn sweep(&self) {
        lock(&self.0).gates.retain(|_, gate| Arc::strong_count(gate) > 1);
    }

    /// At a processor, obeys a brief. Gives what has passed each gate that is held, or that has
    /// lost its reader. One of those is forgotten once the head has `noted` all of that.
    pub fn obey(&self, holds: Holds, noted: &[(u64, Point)]) -> Vec<(u64, Point)> {
        let mut table = lock(&self.0);
        let Table { holds: known, gates, .. } = &mut *table;
        let is_unread = |gate: &Arc<Gate>| Arc::strong_count(gate) == 1;
        for (id, point) in noted {
            if gates.get(id).is_some_and(|gate| is_unread(gate) && gate.passed() == *point) {
                gates.remove(id);
            }
        }
        known.take_if(|known| known.run != holds.run || known.revision < holds.revision);
        let holds = &known.get_or_insert(holds).gates;
        let report = |gate: &Arc<Gate>| {
            let hold = holds.get(&gate.id).copied();
            gate.set(hold);
            (hold.is_some() || is_unread(gate)).then(|| (gate.id, gate.passed()))
        };
        gates.values().filter_map(report).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use freshet_model::{Batch, Values};
    use futures::FutureExt;

    /// Offsets 10 to 19, of which three have a row.
    fn segment() -> Segment {
        let batch = Batch::new(3, vec![Values::Int(vec![12, 15, 18]).into()]);
        let batch = Batch { positions: Some(vec![12, 15, 18]), ..batch };
        Segment { offsets: 10..20, batch, watermark: 200 }
    }

    #[test]
    fn a_gate_lets_through_exactly_what_lies_before_its_point() {
        let gates = Gates::new(true, 7);
        let (gate, point) = (gates.add(Point::at(10)), Point { watermark: 150, ..Point::at(15) });
        gates.set(&gate, Some(Hold::At(point)));
        let (part, rest) = gate.pass(segment()).now_or_never().unwrap();
        assert_eq!((part.offsets, part.watermark), (10..15, 150));
        assert_eq!(part.batch.columns[0].ints(), [12]);
        assert_eq!(gate.passed(), Point { first_row: Some(12), ..point });
        assert!(gate.pass_end().now_or_never().is_none());

        let mut waiting = pin!(gate.pass(rest.unwrap()));
        assert!(waiting.as_mut().now_or_never().is_none());
        gates.set(&gate, None);
        let (part, rest) = waiting.now_or_never().unwrap();
        assert_eq!((part.offsets, part.watermark, rest), (15..20, 200, None));
        assert_eq!(part.batch.columns[0].ints(), [15, 18]);
    }

    #[test]
    fn the_head_learns_what_a_reader_passed_before_it_left_a_processor() {
        let (head, processor) = (Gates::new(true, 7), Gates::new(false, 8));
        let gate = head.add(Point::at(10));
        let reader = processor.get(gate.id, 10);
        assert!(reader.pass(segment()).now_or_never().is_none(), "it has had no brief");
        let stale = head.holds();
        assert_eq!(processor.obey(stale.clone(), &[]), []);
        assert!(reader.pass(segment()).now_or_never().is_some());
        drop(reader);

        let passed = processor.obey(head.holds(), &[]);
        head.note(&passed);
        assert_eq!((gate.passed().offset, gate.passed().watermark), (20, 200));
        head.set(&gate, Some(Hold::Here));
        assert_eq!(processor.obey(head.holds(), &passed), []);
        processor.obey(stale, &[]);
        assert!(processor.get(gate.id, 10).pass(segment()).now_or_never().is_none());
    }
}
