//! Sends a stream to another node, as fast as that node takes it.

use super::reading::Reading;
use super::ring::{is_small, join};
use super::{await_delegate, delegate};
use crate::node::Node;
use crate::peers::{Caller, grant, refuse, send};
use crate::{access, trees};
use anyhow::{Result, bail, ensure};
use freshet_federation::frames::{self, Feed, FeedRequest, FeedStart};
use freshet_federation::interest::{Interest, packing};
use freshet_federation::{EntityId, StreamId};
use freshet_model::Segment;
use freshet_net::{Closed, Link};
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;
use tokio::time::{Instant, sleep_until, timeout};

/// After this long with nothing sent, the reader is told that this node is still there.
pub(super) const PULSE: Duration = Duration::from_millis(250);
/// A watermark that no row carries is sent at most this often, and waits no longer.
const WATERMARK_PERIOD: Duration = Duration::from_millis(25);
/// A reader may hear of a new delegate before the delegate does.
const TIME_TO_BE_BRIEFED: Duration = Duration::from_secs(1);

pub(crate) async fn feed(
    node: &Arc<Node>,
    caller: Caller,
    request: FeedRequest,
    mut link: Link,
) -> Result<()> {
    let (stream, is_child) = (request.stream, caller.entity != node.id);
    let (start, delegate) = match decide(node, is_child, &request).await {
        Ok(decided) => decided,
        Err(reason) => return refuse(&link, reason).await,
    };
    grant(&link, &start).await?;
    if start != FeedStart::Here {
        return Ok(());
    }
    let (interest, is_search) = (request.interest.clone(), request.since.is_some());
    let reads = [(stream, interest.columns())];
    let opening = async {
        access::await_reads(node, caller.entity, &reads).await.map_err(|it| it.to_string())?;
        Reading::open(node, request, !is_child).await
    };
    let mut reading = match opening.await {
        Ok(reading) => reading,
        Err(why) => {
            send(&link, &Feed::Failed(why.clone())).await?;
            bail!("cannot feed `{}`: {why}", caller.name);
        }
    };
    // The entity's own processors get the roster, and leave the log when they should.
    let may_hand_over = is_child || node.streams.owned(stream).is_none();
    let mut handed_over = pin!(await_delegate(node, stream, |now| now != delegate));
    let mut dropped = pin!(reading.until_dropped());
    let mut denied = pin!(access::until_denied(node, caller.entity, &reads));
    let child = is_child.then(|| Child::new(node, stream, caller.entity));
    let mut outbox = Outbox::new(interest, child, reading.table.event_time.is_some());
    let last = loop {
        tokio::select! {
                    biased;
                    received = link.receive() => {
                        received?;
                        bail!("`{}` sent a frame on a feed, which carries none that way", caller.name);
                    }
                    () = &mut handed_over, if may_hand_over => break Feed::HandedOver,
                    reason = &mut dropped => break Feed::Failed(reason),
        denied = &mut denied => break Feed::Failed(denied.to_string()),
                    next = reading.next() => match next {
                        Ok(Some((segment, _))) if is_search && segment.batch.rows > 0 => {
                            outbox.add(segment);
                            break Feed::HandedOver;
                        }
                        Ok(Some((segment, _))) => {
                            outbox.add(segment);
                            if outbox.has_room() {
                                continue;
                            }
                        }
                        Ok(None) => break Feed::End,
                        Err(why) => break Feed::Failed(why),
                    },
                    () = until(outbox.due()) => {}
                }
        if !outbox.flush(&link).await? {
            send(&link, &Feed::Pulse(reading.beat())).await?;
        }
    };
    outbox.flush(&link).await?;
    Ok(send(&link, &last).await?)
}

/// A timer would round a moment that has just passed up to its next tick.
async fn until(due: Instant) {
    if Instant::now() < due {
        sleep_until(due).await;
    }
}

/// Whether this node feeds the caller, and the delegate that the answer rests on.
async fn decide(node: &Node, is_child: bool, request: &FeedRequest) -> Result<(FeedStart, String)> {
    let (stream, holds_log) = (request.stream, node.streams.owned(request.stream).is_some());
    ensure!(holds_log || request.since.is_none() && !request.direct, "it does not own that stream");
    ensure!(!is_child || stream.owner == node.id || trees::may_relay(node), "it relays no stream");
    let directory = node.directory();
    let is_away = directory.member(stream.owner).is_some_and(|it| it.has_acting_head());
    ensure!(!(stream.owner == node.id && is_away), "the node that has its log is down");
    if holds_log || is_child && node.is_head() {
        let delegate = delegate(node, stream);
        let redirects = is_child && !request.direct && delegate != node.name;
        let elsewhere = node.presence_of(&delegate).filter(|_| redirects);
        return Ok((elsewhere.map_or(FeedStart::Here, FeedStart::Redirect), delegate));
    }
    let briefed = await_delegate(node, stream, |delegate| delegate == node.name);
    ensure!(timeout(TIME_TO_BE_BRIEFED, briefed).await.is_ok(), "it is not the stream's delegate");
    Ok((FeedStart::Here, node.name.clone()))
}

/// Joins the segments that are ready together, and holds back those that a filter has emptied.
struct Outbox<'a> {
    interest: Interest,
    child: Option<Child<'a>>,
    /// How long a segment with no rows may wait.
    patience: Duration,
    held: Option<Segment>,
    sent_at: Instant,
}

impl<'a> Outbox<'a> {
    fn new(interest: Interest, child: Option<Child<'a>>, has_watermarks: bool) -> Self {
        let patience = if has_watermarks { WATERMARK_PERIOD } else { PULSE };
        Self { interest, child, patience, held: None, sent_at: Instant::now() }
    }

    fn add(&mut self, segment: Segment) {
        match &mut self.held {
            Some(held) => join(held, segment),
            None => self.held = Some(segment),
        }
    }

    fn has_room(&self) -> bool {
        self.held.iter().all(|held| is_small(&held.batch)) && self.sent_at.elapsed() < self.patience
    }

    /// When to send, if nothing more is ready by then. Rows never wait.
    fn due(&self) -> Instant {
        match &self.held {
            Some(held) if held.batch.rows > 0 => self.sent_at,
            Some(_) => self.sent_at + self.patience,
            None => self.sent_at + PULSE,
        }
    }

    /// False if it held nothing.
    async fn flush(&mut self, link: &Link) -> Result<bool, Closed> {
        self.sent_at = Instant::now();
        let Some(segment) = self.held.take() else { return Ok(false) };
        let mut frame = frames::encode(&Feed::Segment);
        packing::pack(&mut frame, &segment, &self.interest);
        self.child.iter().for_each(|child| child.count(segment.batch.rows, frame.len()));
        link.sender().send(frame).await.map(|()| true)
    }
}

/// Another entity's feed, which `status` lists for as long as this lives.
struct Child<'a> {
    node: &'a Node,
    stream: StreamId,
    entity: EntityId,
}

impl<'a> Child<'a> {
    fn new(node: &'a Node, stream: StreamId, entity: EntityId) -> Self {
        node.streams.count(stream, |traffic| traffic.children.push(entity));
        Self { node, stream, entity }
    }

    fn count(&self, rows: usize, bytes: usize) {
        self.node.streams.count(self.stream, |traffic| {
            traffic.rows_out += rows as u64;
            traffic.bytes_out += bytes as u64;
            *traffic.sent.entry(self.entity).or_default() += bytes as u64;
        });
    }
}

impl Drop for Child<'_> {
    fn drop(&mut self) {
        self.node.streams.count(self.stream, |traffic| {
            let place = traffic.children.iter().position(|&child| child == self.entity);
            place.map(|place| traffic.children.remove(place));
        });
    }
}
