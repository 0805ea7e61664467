//! Joins the channels from the lanes of a producer into one stream, and lines them up at markers
//! and barriers.

use super::Stop;
use super::channel::Receiver;
use super::message::Message;
use freshet_model::results::Progress;
use freshet_model::{Batch, END_OF_TIME};
use freshet_store::checkpoint::Round;
use std::task::{Context, Poll};

pub enum Arrival {
    Rows(Batch),
    /// The port's mark may have advanced. This is when the rows before it reached the query.
    Mark(Option<i64>),
    Marker,
    Notes(Vec<(u64, i64)>, Vec<String>),
}

struct Channel {
    receiver: Receiver<Message>,
    mark: Progress,
    /// The last marker. Nothing after it is read until its move is settled.
    marker: u32,
    /// The last barrier. Nothing after it is read until every channel has brought it.
    barrier: Round,
    /// A message that was read while looking for a marker, before its turn.
    early: Option<Message>,
}

/// One input of a task.
pub struct Port {
    /// Those that have not ended.
    channels: Vec<Channel>,
    in_turn: bool,
    next: usize,
    /// How far the stream as a whole has come. It never goes back.
    pub mark: Progress,
}

/// The least of each offset and of the watermark.
fn least<'a>(mut marks: impl Iterator<Item = &'a Progress>) -> Option<Progress> {
    let mut least = marks.next()?.clone();
    for mark in marks {
        least.watermark = least.watermark.min(mark.watermark);
        least.offsets.iter_mut().zip(&mark.offsets).for_each(|(a, b)| *a = (*a).min(*b));
    }
    Some(least)
}

fn raise(mark: &mut Progress, to: &Progress) {
    mark.watermark = mark.watermark.max(to.watermark);
    mark.offsets.iter_mut().zip(&to.offsets).for_each(|(a, b)| *a = (*a).max(*b));
}

impl Port {
    pub fn new(receivers: Vec<Receiver<Message>>, in_turn: bool, start: Progress) -> Self {
        let channel = |receiver| Channel {
            receiver,
            mark: start.clone(),
            marker: 0,
            barrier: 0,
            early: None,
        };
        Self {
            channels: receivers.into_iter().map(channel).collect(),
            in_turn,
            next: 0,
            mark: start,
        }
    }

    /// `settled` is the last epoch whose move was committed or rolled back.
    fn poll(
        &mut self,
        cx: &mut Context,
        settled: u32,
        passed: Round,
    ) -> Poll<Result<Arrival, Stop>> {
        let count = self.channels.len();
        for step in 0..count {
            let index = (self.next + step) % count;
            let (channel, out_of_turn) = (&mut self.channels[index], self.in_turn && step > 0);
            if channel.marker > settled || channel.barrier > passed {
                continue;
            }
            let polled = channel.early.take().map(|early| Poll::Ready(Ok(early)));
            match polled.unwrap_or_else(|| channel.receiver.poll(cx))? {
                Poll::Pending if self.in_turn => break,
                Poll::Pending => {}
                Poll::Ready(Message::Marker(epoch)) => {
                    channel.marker = epoch;
                    return Poll::Ready(Ok(Arrival::Marker));
                }
                Poll::Ready(Message::Barrier(round)) => {
                    channel.barrier = round;
                    return Poll::Ready(Ok(Arrival::Marker));
                }
                // Its sender has heard of a rollback that this task soon will.
                Poll::Ready(message) if out_of_turn => channel.early = Some(message),
                Poll::Ready(Message::Rows(batch)) => {
                    self.next = index + usize::from(!self.in_turn);
                    return Poll::Ready(Ok(Arrival::Rows(batch)));
                }
                Poll::Ready(Message::Mark { progress, born }) => {
                    self.take_mark(index, progress);
                    return Poll::Ready(Ok(Arrival::Mark(born)));
                }
                Poll::Ready(Message::Notes { late, warnings }) => {
                    return Poll::Ready(Ok(Arrival::Notes(late, warnings)));
                }
                Poll::Ready(Message::Failed(reason)) => {
                    return Poll::Ready(Err(Stop::Failed(reason)));
                }
            }
        }
        Poll::Pending
    }

    fn take_mark(&mut self, index: usize, mark: Progress) {
        let ended = mark.watermark == END_OF_TIME;
        if ended {
            self.channels.remove(index);
            self.next = index;
        } else {
            self.channels[index].mark = mark.clone();
            self.next = index + 1;
        }
        // Turns come in source order, so each one's mark speaks for all before it.
        if !self.in_turn || !ended || self.channels.is_empty() {
            let others =
                self.channels.iter().map(|channel| &channel.mark).filter(|_| !self.in_turn);
            let reached = least(others).unwrap_or(mark);
            raise(&mut self.mark, &reached);
        }
    }
}

/// All that one task reads.
#[derive(Default)]
pub struct Inputs {
    pub ports: Vec<Port>,
    next: usize,
    /// The last round whose barrier the task has passed.
    passed: Round,
}

impl Inputs {
    /// The next arrival, and its input.
    pub fn poll(&mut self, cx: &mut Context, settled: u32) -> Poll<Result<(usize, Arrival), Stop>> {
        for _ in 0..self.ports.len() {
            let input = self.next;
            self.next = (input + 1) % self.ports.len();
            if let Poll::Ready(arrival) = self.ports[input].poll(cx, settled, self.passed)? {
                return Poll::Ready(Ok((input, arrival)));
            }
        }
        Poll::Pending
    }

    fn channels(&self) -> impl Iterator<Item = &Channel> {
        self.ports.iter().flat_map(|port| &port.channels)
    }

    pub fn have_ended(&self) -> bool {
        self.channels().next().is_none()
    }

    /// Whether every channel has ended, or brought the marker of this epoch.
    pub fn are_at(&self, epoch: u32) -> bool {
        self.channels().all(|channel| channel.marker == epoch)
    }

    /// The round whose barrier every channel has brought, once. A task with no channel left goes
    /// by the round that has been `ordered`.
    pub fn pass_barrier(&mut self, ordered: Option<Round>) -> Option<Round> {
        let round = self.channels().map(|channel| channel.barrier).min().or(ordered)?;
        (round > self.passed).then(|| self.passed = round).map(|()| round)
    }
    /// How far all of them have come.
    pub fn mark(&self) -> Option<Progress> {
        least(self.ports.iter().map(|port| &port.mark))
    }

    pub fn waiting(&self) -> usize {
        self.channels().map(|channel| channel.receiver.waiting()).sum()
    }

    /// Goes on with the channels of a new layout, from where the old ones had come.
    pub fn switch(&mut self, mut ports: Vec<Port>) {
        ports.iter_mut().zip(&self.ports).for_each(|(new, old)| raise(&mut new.mark, &old.mark));
        self.ports = ports;
    }
}
