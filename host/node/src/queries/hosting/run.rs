//! One run of a query on this entity's engine.

use super::HostedQuery;
use super::checkpoints::{self, Checkpointer};
use super::intake::{ENDED, Intake, Sluice, compare};
use super::line::{Controls, Line};
use super::milestones::Milestones;
use super::registry::Seat;
use super::session::Session;
use crate::node::Node;
use crate::queries::moving::{Past, Travelled};
use crate::streams::Pace;
use crate::{access, allocation, functions, lock, peers};
use anyhow::{Context, Error, Result, ensure};
use freshet_entity::{Query, QuerySpec, Results};
use freshet_federation::check_name;
use freshet_federation::frames::{self, Report};
use freshet_federation::interest::Interest;
use freshet_federation::queries::{Cut, Mark, Milestone, Notice, Origin, Point, QueryRequest};
use freshet_model::Plan;
use freshet_model::results::Event;
use freshet_net::{Closed, MAX_FRAME_BYTES};
use freshet_store::wire;
use std::cmp::Ordering;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex};
use tokio::sync::mpsc;
use tokio::task::{JoinSet, spawn_blocking};
use tokio::time::timeout;

/// With more queries than this, one whose replay reads only the latest rows takes no checkpoints.
const ROOMY_QUERIES: usize = 32;
/// How a run ends.
enum Ending {
    Report(Report),
    /// Through no fault of the query.
    Lost(String),
}

/// Returns when the run has ended or been stopped. Its last report follows its removal.
pub(super) async fn host(
    node: Arc<Node>,
    session: Arc<Session>,
    number: u64,
    controls: Arc<Controls>,
    seat: Seat,
    request: Box<QueryRequest>,
) {
    let mut line = Line { session: session.clone(), number, controls: controls.clone(), sent: 0 };
    let hosting = async {
        // Boxed, so that a running query does not keep the room that starting took.
        let mut run = match Box::pin(Run::begin(&node, &session, seat, *request)).await {
            Ok(run) => run,
            Err(why) => return Ok(frames::encode(&(number, Notice::Refused(format!("{why:#}"))))),
        };
        controls.query.get_or_init(|| Arc::downgrade(&run.query));
        let engine = node.head()?.entity.engine_name().to_owned();
        line.tell(Notice::Accepted { engine, checkpoints: run.checkpoints.is_some() }).await?;
        let last = run.report(&node, &mut line).await?;
        let mark = lock(&run.query.travelled).mark();
        line.send(line.frame(&Report::Progress(mark))).await?;
        anyhow::Ok(match last {
            Ending::Report(last) => line.frame(&last),
            Ending::Lost(why) => frames::encode(&(number, Notice::Lost(why))),
        })
    };
    let last = tokio::select! {
        last = hosting => last.ok(),
        () = controls.stopped.notified() => None,
    };
    drop(session.send(last.unwrap_or_else(|| line.frame(&Report::Cancelled))).await);
    session.forget(number);
}

struct Run {
    /// First, so that the engine has stopped when the gates open.
    _seat: Seat,
    query: Arc<HostedQuery>,
    results: Results,
    sluice: Sluice,
    /// As the engine last gave them.
    offsets: Vec<u64>,
    /// The round and cut that the asker is yet to hear of.
    awaited: Option<(u32, Cut)>,
    /// Whether the asker holds it. A replay then has only a part of the query's state.
    is_held: bool,
    milestones: Milestones,
    checkpoints: Option<Box<Checkpoints>>,
    _feeding: JoinSet<()>,
}

struct Checkpoints {
    /// Until it begins, which in a replay is when that has the query's whole state.
    waiting: Option<(Checkpointer, mpsc::Sender<Option<Milestone>>)>,
    taken: mpsc::Receiver<Option<Milestone>>,
    /// One that has overtaken some of the results before it.
    early: Option<Milestone>,
    /// While they fail, an asker that needs a milestone gets one by a hold.
    is_failing: bool,
}

impl Run {
    async fn begin(
        node: &Arc<Node>,
        session: &Arc<Session>,
        mut seat: Seat,
        request: QueryRequest,
    ) -> Result<Self> {
        let QueryRequest { name, client, sql, plan, origins, allowed, standing, replay, resume } =
            request;
        let (head, text, plan) = (node.head()?, &plan, Plan::from_json(&plan).map_err(Error::msg)?);
        plan.check().map_err(Error::msg)?;
        functions::objection(node, session.asker, &plan)
            .map_or(Ok(()), |why| Err(Error::msg(why)))?;
        check_name(&name).and(check_name(&client))?;
        let mut from = replay.as_ref().map_or(&origins, |replay| &replay.from).clone();
        ensure!(
            plan.sources.len() == from.len() && from.len() == origins.len(),
            "the request does not name each source's stream"
        );
        let streams = Vec::from_iter(from.iter().map(|origin| origin.stream));
        for entity in [node.id, session.asker] {
            access::await_plan(node, entity, &plan, &streams).await?;
        }
        let mut points = Vec::from_iter(from.iter().map(|origin| Point::at(origin.offset)));
        let resume = match resume {
            Some(id) => {
                let found = checkpoints::find(node, session.asker, id, text).await;
                Some(found.context("its checkpoint is of no use")?)
            }
            None => None,
        };
        for (index, at) in resume.iter().flat_map(|it| it.manifest.sources.iter().enumerate()) {
            (points[index], from[index]) =
                (checkpoints::point(*at), Origin { offset: at.offset, ..from[index] });
        }
        let ticket = allocation::admit(node, &plan, &streams).await?;
        let (sluice, mut intakes) = (Sluice::new(node, &points), Vec::new());
        let interests = Interest::of_plan(&plan);
        let reads = access::reads(&interests, &streams);
        for (index, wanted) in plan.sources.iter().zip(interests).enumerate() {
            let (gate, pace) = (&sluice.gates[index], Pace::of(&plan));
            intakes.push(Intake::open(node, wanted, from[index], gate, pace).await?);
        }
        let offsets = Vec::from_iter(from.iter().map(|origin| origin.offset));
        let awaited = match replay {
            Some(replay) => Some((0, sluice.hold(Some(replay.until)).await?)),
            None => None,
        };
        let past = Past::new(node, &plan, &origins)?;

        let awaits_time =
            plan.nodes.iter().any(|it| crate::streams::awaits_watermarks(&it.operator));
        let spec = QuerySpec { name: name.clone(), sql, plan, offsets: offsets.clone() };
        let (entity, streams) =
            (head.entity.clone(), intakes.iter().map(Intake::reference).collect());
        let turn = head.hosted.starts.acquire().await?;
        let Query { inputs, results, handle } =
            spawn_blocking(move || entity.submit_reading(spec, streams, resume)).await??;
        drop(turn);
        let query = Arc::new(HostedQuery {
            serial: seat.serial,
            name,
            asked_by: session.asker,
            client,
            handle,
            ticket,
            charged: AtomicU64::new(0),
            past,
            reads,
            checkpoint: Mutex::default(),
            gates: sluice.gates.iter().map(|gate| gate.id).collect(),
            awaits_time,
            allowed,
            standing: Mutex::new(awaited.is_none().then(|| standing.made_plain())),
            travelled: Mutex::new(Travelled::from(offsets.clone())),
            is_unmarked: AtomicBool::new(false),
            session: session.clone(),
        });
        seat.fill(&query)?;
        let is_worth_it = !query.past.is_bounded()
            || query.past.has_state() && head.hosted.count() <= ROOMY_QUERIES;
        let is_possible = inputs.is_empty() && !from.is_empty();
        let is_wanted = is_worth_it && is_possible && node.options.checkpoints.interval.is_some();
        let checkpoints = is_wanted.then(|| {
            let (sender, taken) = mpsc::channel(1);
            let plan_hash = blake3::hash(text.as_bytes()).into();
            let waiting = Some((Checkpointer::new(node, &query, plan_hash), sender));
            Box::new(Checkpoints { waiting, taken, early: None, is_failing: false })
        });
        let feed = |(intake, input): (Intake, _)| intake.feed(node.clone(), input);
        let _feeding = intakes.into_iter().zip(inputs).map(feed).collect();
        let (is_held, milestones) = (awaited.is_some(), Milestones::new());
        Ok(Self {
            _seat: seat,
            query,
            results,
            sluice,
            offsets,
            awaited,
            is_held,
            milestones,
            checkpoints,
            _feeding,
        })
    }

    /// Sends each event as it comes, and gives the last.
    async fn report(&mut self, node: &Node, line: &mut Line) -> Result<Ending> {
        let (hosted, serial) = (&node.head()?.hosted, self.query.serial);
        let (mut has_marked, query) = (false, self.query.clone());
        let mut denied = Box::pin(access::until_denied(node, query.asked_by, &query.reads));
        loop {
            if let Some(reached) = self.reached() {
                line.tell(reached).await?;
            }
            let mut patience = None;
            if self.tend_checkpoints(line) && !self.is_held && self.query.past.is_repeatable() {
                let place = || hosted.place_of(serial);
                if let Some(it) = self.milestones.seek(&self.sluice, &self.offsets, place).await {
                    self.mark(line, Some(it));
                }
                patience = self.milestones.patience();
            }
            let next = async {
                match patience {
                    Some(time) => Box::pin(timeout(time, self.results.event())).await.ok(),
                    None => Some(self.results.event().await),
                }
            };
            let taken = async {
                match self.checkpoints.as_mut().filter(|it| it.early.is_none()) {
                    Some(it) => (it.taken.recv().await, it),
                    None => std::future::pending().await,
                }
            };
            let event = tokio::select! {
                biased;
                denied = &mut denied => return Ok(Ending::Lost(denied.to_string())),
                (Some(taken), checkpoints) = taken => {
                    (checkpoints.is_failing, checkpoints.early) = (taken.is_none(), taken);
                    continue;
                }
                () = line.controls.holding_changed.notified() => {
                    Box::pin(self.change_hold(line)).await?;
                    continue;
                }
                () = line.controls.milestone_wanted.notified() => {
                    self.milestones.is_wanted = true;
                    continue;
                }
                event = next => event,
            };
            let Some(event) = event else {
                self.milestones.on_silence(&self.sluice);
                continue;
            };
            match event {
                Event::Rows(batch) => {
                    self.query.is_unmarked.store(!has_marked, Relaxed);
                    for piece in wire::pieces(batch) {
                        let mut frame = line.frame(&Report::Rows);
                        wire::put_batch(&mut frame, &piece);
                        if frame.len() > MAX_FRAME_BYTES {
                            let most = MAX_FRAME_BYTES >> 20;
                            let why = format!("a result row is above {most} MiB");
                            return Ok(Ending::Report(Report::Failed(why)));
                        }
                        line.send(frame).await?;
                        self.milestones.results += piece.rows as u64;
                    }
                }
                Event::Progress(progress) => {
                    has_marked = true;
                    self.query.is_unmarked.store(false, Relaxed);
                    let offsets = progress.offsets.iter().map(|&at| (at != ENDED).then_some(at));
                    lock(&self.query.travelled).advance(offsets, progress.watermark);
                    self.offsets = progress.offsets;
                    self.milestones.note_progress();
                    self.mark(line, None);
                }
                Event::Warning(text) => line.send(line.frame(&Report::Warning(text))).await?,
                Event::Late(late) => {
                    line.send(line.frame(&Report::Late(late))).await?;
                    self.milestones.late_rows = late.rows;
                }
                // A node that is stopping may have pulled the ground from under it.
                Event::Failed(why) if self.query.handle.is_faulted() || hosted.is_leaving() => {
                    return Ok(Ending::Lost(why));
                }
                // It may have shared a feed with a query that has lost its grant.
                Event::Failed(why) if access::is_denial(&why) => {
                    Box::pin(peers::ask_around(node, |_| None::<()>)).await;
                    return Ok(Ending::Lost(why));
                }
                Event::Failed(why) => return Ok(Ending::Report(Report::Failed(why))),
                Event::Finished => return Ok(Ending::Report(Report::Finished)),
            }
        }
    }

    /// Says whether milestones are to be sought in the other way.
    fn tend_checkpoints(&mut self, line: &Line) -> bool {
        let Some(checkpoints) = &mut self.checkpoints else { return true };
        if let Some((checkpointer, taken)) = checkpoints.waiting.take_if(|_| !self.is_held) {
            tokio::spawn(checkpointer.run(line.controls.clone(), taken));
        }
        let is_failing = checkpoints.is_failing;
        if let Some(it) = checkpoints.early.take_if(|it| it.results <= self.milestones.results) {
            self.milestones.is_wanted = false;
            self.mark(line, Some(it));
        }
        is_failing && self.milestones.is_wanted || self.milestones.is_holding()
    }

    fn mark(&self, line: &Line, milestone: Option<Milestone>) {
        let progress = lock(&self.query.travelled).mark();
        line.session.mark(line.number, Mark { progress, milestone });
    }

    async fn change_hold(&mut self, line: &mut Line) -> Result<(), Closed> {
        let holding = lock(&line.controls.holding).clone();
        (self.awaited, self.is_held) = (None, holding.is_some());
        self.milestones.forget_hold();
        match holding {
            None => self.sluice.release().await,
            Some((round, at)) => match self.sluice.hold(at).await {
                Ok(cut) => self.awaited = Some((round, cut)),
                Err(why) => {
                    line.tell(Notice::Reached { round, cut: Err(format!("{why:#}")) }).await?
                }
            },
        }
        Ok(())
    }

    /// The answer to a hold, once the engine has come that far. A query whose sources have all
    /// ended is about to, which is answer enough.
    fn reached(&mut self) -> Option<Notice> {
        let order = compare(&self.offsets, &self.awaited.as_ref()?.1)?;
        let (round, cut) = self.awaited.take_if(|_| order != Ordering::Less)?;
        let cut = Some(cut).filter(|_| order == Ordering::Equal);
        Some(Notice::Reached { round, cut: cut.ok_or("its engine went beyond the cut".into()) })
    }
}
