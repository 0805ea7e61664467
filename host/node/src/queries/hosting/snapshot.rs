//! Runs a query once, here, over what its streams hold now, and gives its final table.

use super::intake::{Intake, Sluice};
use crate::node::Node;
use crate::queries::asking::survey;
use crate::queries::current_table;
use crate::streams::Pace;
use crate::tables::{self, Sources};
use crate::{access, functions};
use anyhow::{Result, bail, ensure};
use freshet_entity::{Feed, Input, Query, QuerySpec, Results, now};
use freshet_federation::frames::Start;
use freshet_federation::interest::Interest;
use freshet_federation::queries::{Origin, Point};
use freshet_formats::Held;
use freshet_model::results::{Event, LateRows};
use freshet_model::{Batch, NO_WATERMARK, Plan, Segment};
use freshet_store::wire;
use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::OwnedSemaphorePermit;
use tokio::task::{JoinSet, block_in_place, spawn_blocking};

/// A table with this option stands for the current table of the query of its name.
pub(crate) const QUERY_TABLE: &str = "query";
/// Of an updating result, which is held until its end.
const MAX_HELD_ROWS: usize = 2_000_000;

/// Dropping it stops the query.
pub(crate) struct Snapshot {
    pub plan: Plan,
    results: Results,
    held: Option<Held>,
    late: LateRows,
    ready: VecDeque<Event>,
    _feeding: JoinSet<()>,
    _sluice: Sluice,
    _turn: OwnedSemaphorePermit,
}

enum Rows {
    Kept(Batch),
    /// Up to an offset.
    Stream(Intake, u64),
    /// Of a connector that ends by itself.
    Bounded(Intake, String),
}

impl Snapshot {
    pub async fn take(node: &Arc<Node>, sql: String, plan: Plan) -> Result<Self> {
        let head = node.head()?;
        let _turn = head.hosted.snapshots.clone().acquire_owned().await?;
        let is_query = |index: &usize| plan.sources[*index].table.options.contains_key(QUERY_TABLE);
        let sources = Sources::open(node, &plan, false).await?;
        let mut warnings = sources.start(node).await?;
        let mut _sluice = Sluice::new(node, &[]);

        let (mut all, mut offsets) = (Vec::new(), Vec::new());
        for (index, (source, interest)) in
            plan.sources.iter().zip(Interest::of_plan(&plan)).enumerate()
        {
            let name = &source.table.name;
            if is_query(&index) {
                let table = current_table(&*head.asked.named(name)?).await?;
                ensure!(
                    table.plan.output().schema == source.table.columns,
                    "query `{name}` has been replaced\n  fix: ask again"
                );
                warnings.extend((table.dropped > 0).then(|| {
                    format!("the first {} results of `{name}` are no longer kept", table.dropped)
                }));
                all.push(Rows::Kept(table.rows.project(&source.columns)));
                offsets.push(0);
                continue;
            }
            let (stream, _) = sources.locate(node, &plan, index, Start::Oldest).await?;
            access::await_reads(node, node.id, &[(stream, interest.columns())]).await?;
            let Range { start: offset, end } = survey(node, stream).await?.offsets;
            warnings.extend(
                (offset > 0).then(|| format!("the first {offset} row(s) of `{name}` have expired")),
            );
            let gate = node.gates.add(Point::at(offset));
            let origin = Origin { stream, offset, since: None };
            let intake =
                Intake::open(node, (source, interest), origin, &gate, Pace::Segments).await?;
            _sluice.gates.push(gate);
            all.push(if sources.is_bounded(index) {
                Rows::Bounded(intake, name.clone())
            } else {
                Rows::Stream(intake, end)
            });
            offsets.push(offset);
        }

        let _lent = functions::send(node, node.id, &plan).await?;
        let (entity, spec) = (
            head.entity.clone(),
            QuerySpec { name: "snapshot".into(), sql, plan: plan.clone(), offsets },
        );
        let Query { inputs, results, .. } = spawn_blocking(move || entity.submit(spec)).await??;
        let _feeding = all
            .into_iter()
            .zip(inputs)
            .map(|(rows, input)| feed(node.clone(), rows, input))
            .collect();
        let (held, ready) = (
            plan.output().updating.then(Held::default),
            warnings.into_iter().map(Event::Warning).collect(),
        );
        Ok(Self { plan, results, held, late: LateRows::default(), ready, _feeding, _sluice, _turn })
    }

    /// Rows and warnings, and then `Finished` or `Failed`. Dropping the future loses none.
    pub async fn next(&mut self) -> Event {
        loop {
            if let Some(event) = self.ready.pop_front() {
                return event;
            }
            let event = self.results.event().await;
            if let Err(why) = self.absorb(event) {
                return Event::Failed(format!("{why:#}"));
            }
        }
    }

    fn absorb(&mut self, event: Event) -> Result<()> {
        match (event, &mut self.held) {
            (Event::Rows(rows), Some(held)) => {
                block_in_place(|| held.apply(&rows));
                ensure!(
                    held.distinct_rows() <= MAX_HELD_ROWS,
                    "the result has more than {MAX_HELD_ROWS} rows\n  fix: add a LIMIT, or use `freshet sql`"
                );
            }
            (Event::Rows(rows), None) => {
                self.ready.extend(wire::pieces(rows).into_iter().map(Event::Rows))
            }
            (Event::Late(late), _) => self.late = late,
            (Event::Progress(_), _) => {}
            (Event::Failed(why), _) => bail!(why),
            (Event::Finished, _) => {
                if let Some(held) = self.held.take() {
                    let (rows, order) = block_in_place(|| {
                        held.into_sorted(&self.plan.output().schema, &self.plan.order)
                    })?;
                    self.absorb(Event::Rows(rows.take(&order)))?;
                }
                self.ready.extend(
                    self.late.warning().map(Event::Warning).into_iter().chain([Event::Finished]),
                );
            }
            (warning, _) => self.ready.push_back(warning),
        }
        Ok(())
    }
}

async fn feed(node: Arc<Node>, rows: Rows, input: Input) {
    match rows {
        Rows::Stream(intake, end) => intake.feed_until(node, &input, end).await,
        Rows::Kept(batch) => {
            let segment =
                Segment { offsets: 0..batch.rows as u64, batch, watermark: NO_WATERMARK }.into();
            drop(input.feed(Feed::Segment { segment, arrived: now() }).await);
            drop(input.feed(Feed::End).await);
        }
        Rows::Bounded(intake, name) => {
            // Nobody could mend its source while the caller waits.
            let failure = async {
                loop {
                    tokio::time::sleep(Duration::from_millis(100)).await;
                    if let Some(why) = tables::health(&node, &name).error {
                        return format!("table `{name}`: {why}");
                    }
                }
            };
            tokio::select! {
                () = intake.feed_until(node.clone(), &input, u64::MAX) => {}
                why = failure => drop(input.feed(Feed::Fail(why)).await),
            }
        }
    }
}
