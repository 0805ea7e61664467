//! The asker's end of its one session with each host, which all queries and questions share.

use super::line::{Arrival, Inbox, Line};
use crate::node::Node;
use crate::queries::{hosting, moving};
use crate::{lock, peers};
use anyhow::{Context, Error, Result, anyhow, bail};
use freshet_federation::frames::{self, Located, Request};
use freshet_federation::queries::{Given, Kept, Measure, Notice, Order, cost};
use freshet_federation::{EntityId, StreamId};
use freshet_net::Link;
use futures::FutureExt;
use futures::future::{BoxFuture, Shared};
use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::{Arc, Mutex};
use std::time::Duration;
use tokio::sync::{Semaphore, mpsc};

/// How many times `net.timeout` a host may take to answer. It may have to compile, or to read a
/// whole log. One that has frozen loses its link sooner.
const TIME_TO_ANSWER: u32 = 6;
/// How many proposals of one host may wait for their verdict.
const MAX_PROPOSALS: usize = 1 << 16;

/// An entity answered, and said no. It names the entity.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(in crate::queries) struct Refused(pub String);

/// A stream's log is out of reach, since its owner's first node is down.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(in crate::queries) struct Away(pub String);
type Opening = Shared<BoxFuture<'static, Result<Arc<Session>, String>>>;

#[derive(Default)]
pub(super) struct Sessions(Mutex<HashMap<EntityId, Opening>>);

pub(super) struct Session {
    /// Its lines bound it: each has only a few orders that the host has yet to answer.
    orders: mpsc::UnboundedSender<Vec<u8>>,
    lines: Mutex<Lines>,
}

#[derive(Default)]
struct Lines {
    inboxes: HashMap<u64, Arc<Inbox>>,
    last_number: u64,
    closed: Option<String>,
}

impl Sessions {
    /// All who want a session while it is being opened share the one attempt.
    fn with(&self, node: &Arc<Node>, host: EntityId) -> Opening {
        let is_over = |outcome: &Result<Arc<Session>, String>| match outcome {
            Ok(session) => lock(&session.lines).closed.is_some(),
            Err(_) => true,
        };
        let mut all = lock(&self.0);
        if let Some(opening) = all.get(&host).filter(|it| !it.peek().is_some_and(is_over)) {
            return opening.clone();
        }
        let opening = Session::open(node.clone(), host).map(|it| it.map_err(|e| format!("{e:#}")));
        let opening = opening.boxed().shared();
        tokio::spawn(opening.clone());
        all.insert(host, opening.clone());
        opening
    }
}

impl Session {
    async fn open(node: Arc<Node>, host: EntityId) -> Result<Arc<Self>> {
        let link = if host == node.id {
            let ((mut near, far), node) = (Link::pair(), node.clone());
            peers::spawn_logged(async move { hosting::serve(&node, host, far).await });
            peers::receive_answer::<()>(&mut near).await.map(|()| near)?
        } else {
            peers::request::<()>(&node, host, Request::Queries).await?.1
        };
        let (orders, to_send) = mpsc::unbounded_channel();
        let session = Arc::new(Self { orders, lines: Mutex::default() });
        tokio::spawn(session.clone().carry(node, host, link, to_send));
        Ok(session)
    }

    async fn carry(
        self: Arc<Self>,
        node: Arc<Node>,
        host: EntityId,
        mut link: Link,
        mut orders: mpsc::UnboundedReceiver<Vec<u8>>,
    ) {
        let sender = link.sender().clone();
        // After a failed write there may still be notices to read.
        let sending = async {
            while let Some(order) = orders.recv().await {
                drop(sender.send(order).await);
            }
            std::future::pending().await
        };
        let Err(cause) = tokio::select! {
            ending = self.receive(&node, host, &mut link) => ending,
            ending = sending => ending,
        };
        let (why, mut lines) = (format!("{cause:#}"), lock(&self.lines));
        lines.inboxes.values().for_each(|inbox| inbox.close(&why));
        lines.closed = Some(why);
    }

    async fn receive(
        self: &Arc<Self>,
        node: &Arc<Node>,
        host: EntityId,
        link: &mut Link,
    ) -> Result<Infallible> {
        let proposals = Arc::new(Semaphore::new(MAX_PROPOSALS));
        loop {
            let frame = link.receive().await?;
            match frames::decode::<(u64, Notice)>(&frame)? {
                ((_, Notice::Marks(marks)), _) => {
                    for (number, mark) in marks {
                        self.deliver(number, Arrival::Mark(mark), 0)?;
                    }
                }
                ((number, Notice::Propose(proposal)), _) => {
                    let permit = proposals.clone().try_acquire_owned();
                    let permit = permit.context("it proposed too many moves at once")?;
                    let (node, session) = (node.clone(), self.clone());
                    tokio::spawn(async move {
                        let verdict = moving::consider(&node, host, proposal).await;
                        session
                            .send(number, &Order::Verdict(verdict.map_err(|e| format!("{e:#}"))));
                        drop(permit);
                    });
                }
                ((number, notice), rest) => {
                    let arrival = Arrival::Notice(notice, frame.slice_ref(rest));
                    self.deliver(number, arrival, cost(&frame))?;
                }
            }
        }
    }

    /// A line that has been dropped may still have notices on their way.
    fn deliver(&self, number: u64, arrival: Arrival, cost: u64) -> Result<()> {
        let inbox = lock(&self.lines).inboxes.get(&number).cloned();
        inbox.map_or(Ok(()), |inbox| inbox.put(arrival, cost))
    }

    fn line(self: Arc<Self>, first: &Order) -> Line {
        let (inbox, mut lines) = (Arc::new(Inbox::default()), lock(&self.lines));
        lines.closed.iter().for_each(|why| inbox.close(why));
        lines.last_number += 1;
        let number = lines.last_number;
        lines.inboxes.insert(number, inbox.clone());
        drop(lines);
        self.send(number, first);
        let is_run = matches!(first, Order::Start(_));
        Line { session: self, number, inbox, is_run, uncredited: 0 }
    }

    /// If the session is over, its lines hear of that when they receive.
    pub fn send(&self, number: u64, order: &Order) {
        drop(self.orders.send(frames::encode(&(number, order))));
    }

    pub fn forget(&self, number: u64) {
        lock(&self.lines).inboxes.remove(&number);
    }
}

/// Returns once there is a session with an entity.
pub(in crate::queries) async fn reach(node: &Arc<Node>, entity: EntityId) -> Result<()> {
    node.head()?.asked.sessions.with(node, entity).await.map(drop).map_err(Error::msg)
}

/// Opens a line to an entity, and gives its first notice. A refusal is an error.
pub(in crate::queries) async fn request(
    node: &Arc<Node>,
    to: EntityId,
    order: &Order,
) -> Result<(Notice, Line)> {
    request_patiently(node, to, order, Duration::ZERO).await
}

/// The same, with so much longer for the answer.
pub(super) async fn request_patiently(
    node: &Arc<Node>,
    to: EntityId,
    order: &Order,
    grace: Duration,
) -> Result<(Notice, Line)> {
    let (sessions, mut may_retry) = (&node.head()?.asked.sessions, true);
    let entity = || format!("entity `{}`", node.name_of(to));
    loop {
        let mut line = sessions.with(node, to).await.map_err(Error::msg)?.line(order);
        let answer = async { Ok(line.receive().await) };
        let answer = peers::within(node.options.patience * TIME_TO_ANSWER + grace, answer).await;
        match answer.with_context(entity)? {
            Ok(Arrival::Notice(Notice::Refused(why), _)) => {
                bail!(Refused(format!("{}: {why}", entity())))
            }
            Ok(Arrival::Notice(Notice::Lost(why), _)) => bail!(Away(why)),
            Ok(Arrival::Notice(notice, _)) => return Ok((notice, line)),
            Ok(Arrival::Mark(_)) => bail!("{} answered out of turn", entity()),
            // The session may have been with a node that has restarted since.
            Err(_) if std::mem::take(&mut may_retry) => {}
            Err(cause) => bail!("lost {}: {cause:#}", entity()),
        }
    }
}

/// Asks a stream's owner what its log holds.
pub(in crate::queries) async fn survey(node: &Arc<Node>, stream: StreamId) -> Result<Kept> {
    match request(node, stream.owner, &Order::Survey(stream)).await?.0 {
        Notice::Kept(kept) => Ok(kept),
        _ => Err(anyhow!("entity `{}` answered out of turn", node.name_of(stream.owner))),
    }
}

/// Asks a stream's owner for an offset.
pub(in crate::queries) async fn locate(
    node: &Arc<Node>,
    owner: EntityId,
    question: &Order,
) -> Result<Located> {
    match request(node, owner, question).await?.0 {
        Notice::Located(located) => Ok(located),
        _ => Err(anyhow!("entity `{}` answered out of turn", node.name_of(owner))),
    }
}

/// Asks a stream's owner how far it has come.
pub(crate) async fn measure(node: &Arc<Node>, stream: StreamId) -> Result<Measure> {
    match request(node, stream.owner, &Order::Measure(stream)).await?.0 {
        Notice::Measured(measure) => Ok(measure),
        _ => Err(anyhow!("entity `{}` answered out of turn", node.name_of(stream.owner))),
    }
}

/// Asks a query's host what its run on a line has been given.
pub(crate) async fn inspect(node: &Arc<Node>, host: EntityId, line: u64) -> Result<Vec<Given>> {
    match request(node, host, &Order::Inspect(line)).await?.0 {
        Notice::Inspected(given) => Ok(given),
        _ => Err(anyhow!("entity `{}` answered out of turn", node.name_of(host))),
    }
}
