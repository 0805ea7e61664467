//! The host's end of its session with one asker.

use super::line::Controls;
use super::registry::Seat;
use super::{recall, run};
use crate::node::Node;
use crate::peers::grant;
use crate::vault::Shelf;
use crate::{lock, streams};
use anyhow::{Context, Error, Result, ensure};
use freshet_federation::EntityId;
use freshet_federation::frames::{self, Answer, Located};
use freshet_federation::queries::{Kept, Mark, Notice, Order, Proposal};
use freshet_net::{Closed, Link, LinkSender};
use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::{Arc, Mutex};
use std::time::Duration;
use tokio::runtime::Handle;
use tokio::sync::{Notify, Semaphore, oneshot};
use tokio::time::sleep;

/// Progress is sent at most this often, and less often by so much for each query that had some.
const MARKS_PERIOD: Duration = Duration::from_millis(10);
const MARKS_PERIOD_PER_QUERY: Duration = Duration::from_micros(100);
const MARKS_IN_A_FRAME: usize = 4096;
/// With this many answers unsent, no more orders are read.
const ANSWERED_AT_ONCE: usize = 256;

type Verdict = Answer<Option<EntityId>>;

pub(in crate::queries) struct Session {
    pub(super) asker: EntityId,
    state: Mutex<State>,
    marked: Notify,
}

#[derive(Default)]
struct State {
    /// Gone once the session is over, so that the link closes.
    link: Option<LinkSender>,
    runs: HashMap<u64, Arc<Controls>>,
    /// The latest that have not been sent.
    marks: HashMap<u64, Mark>,
    proposals: HashMap<u64, oneshot::Sender<Verdict>>,
    last_proposal: u64,
}

/// Returns when the session is over, which stops its queries.
pub(crate) async fn serve(node: &Arc<Node>, asker: EntityId, mut link: Link) -> Result<()> {
    grant(&link, ()).await?;
    let state = Mutex::new(State { link: Some(link.sender().clone()), ..State::default() });
    let session = Arc::new(Session { asker, state, marked: Notify::new() });
    let Err(cause) = tokio::select! {
        ending = session.obey(node, &mut link) => ending,
        ending = session.send_marks() => ending,
    };
    let over = std::mem::take(&mut *lock(&session.state));
    over.runs.values().for_each(|run| run.stop());
    Err(cause)
}

impl Session {
    async fn obey(self: &Arc<Self>, node: &Arc<Node>, link: &mut Link) -> Result<Infallible> {
        let answers = Arc::new(Semaphore::new(ANSWERED_AT_ONCE));
        loop {
            let (line, order) = frames::decode(&link.receive().await?)?.0;
            let Some(answer) = self.take_order(node, line, order)? else { continue };
            let (permit, session) = (answers.clone().acquire_owned().await?, self.clone());
            tokio::spawn(async move {
                let answer = answer().unwrap_or_else(|why| match why.is::<streams::Absent>() {
                    true => Notice::Lost(format!("{why:#}")),
                    false => Notice::Refused(format!("{why:#}")),
                });
                drop((session.send(frames::encode(&(line, answer))).await, permit));
            });
        }
    }

    /// Does what needs no waiting, and gives the work of answering if there is any. An order for a
    /// run that has ended means nothing.
    fn take_order(
        self: &Arc<Self>,
        node: &Arc<Node>,
        line: u64,
        order: Order,
    ) -> Result<Option<Reply>> {
        let controls = |line| lock(&self.state).runs.get(&line).cloned();
        let (node, asker) = (node.clone(), self.asker);
        if let Order::Locate(stream, _)
        | Order::Recall { stream, .. }
        | Order::Survey(stream)
        | Order::Measure(stream) = order
            && let Err(denied) = node.directory().check_read(asker, stream, &[])
        {
            return Ok(Some(Box::new(|| Err(denied.into()))));
        }
        match order {
            Order::Retain(round) => {
                controls(line).map(|run| run.retained.send_replace(round));
            }
            Order::Discard(run) => {
                Shelf::of(&node, asker, run).clear_soon(&node);
                return Ok(Some(Box::new(|| Ok(Notice::Done))));
            }
            Order::Start(request) => {
                ensure!(controls(line).is_none(), "two queries were started on one line");
                let seat = match Seat::take(&node, self.asker) {
                    Ok(seat) => seat,
                    Err(refusal) => return Ok(Some(Box::new(|| Err(refusal)))),
                };
                let controls = Arc::new(Controls::default());
                lock(&self.state).runs.insert(line, controls.clone());
                tokio::spawn(run::host(node, self.clone(), line, controls, seat, request));
            }
            Order::Credit(bytes) => controls(line).iter().for_each(|run| run.credit(bytes)),
            Order::Hold { round, at } => {
                controls(line).into_iter().for_each(|run| run.hold(Some((round, at.clone()))))
            }
            Order::Release => controls(line).iter().for_each(|run| run.hold(None)),
            Order::Milestone => controls(line).iter().for_each(|run| run.want_milestone()),
            Order::Stop => controls(line).iter().for_each(|run| run.stop()),
            Order::Settle { run, standing } => {
                if let Some(query) = controls(run).and_then(|run| run.query()) {
                    *lock(&query.standing) = Some(standing.made_plain());
                }
                return Ok(Some(Box::new(|| Ok(Notice::Done))));
            }
            Order::Locate(stream, start) => {
                return Ok(Some(located(move || streams::locate(&node, stream, start))));
            }
            Order::Recall { stream, from, time } => {
                return Ok(Some(located(move || recall::locate(&node, stream, from, time))));
            }
            Order::Survey(stream) => {
                return Ok(Some(Box::new(move || {
                    let extent = streams::log_of(&node, stream)?.extent();
                    Ok(Notice::Kept(Kept { offsets: extent.offsets, closed: extent.closed }))
                })));
            }
            Order::Measure(stream) => {
                return Ok(Some(Box::new(move || {
                    Ok(Notice::Measured(streams::log_of(&node, stream)?.measure()))
                })));
            }
            Order::Inspect(run) => {
                let query = controls(run).and_then(|run| run.query());
                return Ok(Some(Box::new(move || {
                    let gates = query.context("it does not run that query")?.gates.clone();
                    let counting = crate::processors::count_given(&node, &gates);
                    Ok(Notice::Inspected(tokio::task::block_in_place(|| {
                        Handle::current().block_on(counting)
                    })))
                })));
            }
            Order::Verdict(verdict) => {
                let waiting = lock(&self.state).proposals.remove(&line);
                drop(waiting.map(|waiting| waiting.send(verdict)));
            }
        }
        Ok(None)
    }

    /// Waits for room on the link.
    pub(super) async fn send(&self, frame: Vec<u8>) -> Result<(), Closed> {
        let link = lock(&self.state).link.clone();
        link.ok_or(Closed)?.send(frame).await
    }

    /// Has a run's progress sent soon, in place of any that has yet to be.
    pub(super) fn mark(&self, line: u64, mut mark: Mark) {
        let marks = &mut lock(&self.state).marks;
        marks.remove(&line).into_iter().for_each(|earlier| mark.supersede(earlier));
        marks.insert(line, mark);
        self.marked.notify_one();
    }

    pub(super) fn forget(&self, line: u64) {
        lock(&self.state).runs.remove(&line);
    }

    async fn send_marks(&self) -> Result<Infallible> {
        loop {
            self.marked.notified().await;
            let marks = Vec::from_iter(lock(&self.state).marks.drain());
            for some in marks.chunks(MARKS_IN_A_FRAME) {
                self.send(frames::encode(&(0_u64, Notice::Marks(some.to_vec())))).await?;
            }
            sleep(MARKS_PERIOD + MARKS_PERIOD_PER_QUERY * marks.len() as u32).await;
        }
    }

    /// Gives the entity that runs the query after the move, or `None` if the query has ended.
    pub(in crate::queries) async fn propose(&self, proposal: Proposal) -> Result<Option<EntityId>> {
        let (waiting, verdict) = oneshot::channel();
        let number = {
            let mut state = lock(&self.state);
            state.last_proposal += 1;
            let number = state.last_proposal;
            state.proposals.insert(number, waiting);
            number
        };
        let lost = "the entity that asked for it is gone, so it has ended";
        self.send(frames::encode(&(number, Notice::Propose(proposal)))).await.context(lost)?;
        verdict.await.ok().context(lost)?.map_err(Error::msg)
    }
}

type Reply = Box<dyn FnOnce() -> Result<Notice> + Send>;

fn located(find: impl FnOnce() -> Result<Located> + Send + 'static) -> Reply {
    Box::new(|| find().map(Notice::Located))
}
