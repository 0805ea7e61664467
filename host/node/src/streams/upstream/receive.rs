//! What each frame of a feed means to its reader.

use super::Upstream;
use crate::streams::ring::from_offset;
use anyhow::{Result, anyhow, ensure};
use freshet_federation::frames::{self, Feed};
use freshet_federation::interest::packing;
use freshet_model::Segment;
use std::ops::ControlFlow;
use std::sync::atomic::Ordering;
use std::time::Duration;

/// `Break` has the next segment, or `None` at the end of the stream.
type Step = Result<ControlFlow<Option<Segment>>, String>;

impl Upstream {
    pub(super) fn take(&mut self, frame: &[u8]) -> Step {
        let Some(line) = &mut self.line else { return Ok(ControlFlow::Continue(())) };
        let is_log = line.is_log;
        line.silent = Duration::ZERO;
        let accepted = match frames::decode(frame) {
            Ok((Feed::Segment, rows)) => self.accept(rows, frame.len()),
            Ok((Feed::Pulse(beat), _)) if is_log || beat > self.beat.load(Ordering::Relaxed) => {
                self.beat.store(beat, Ordering::Relaxed);
                Ok(None)
            }
            Ok((Feed::Pulse(_), _)) => return Ok(ControlFlow::Continue(())),
            Ok((Feed::End, _)) => return Ok(ControlFlow::Break(None)),
            Ok((Feed::Failed(why), _)) if is_log => return Err(why),
            Ok((Feed::Failed(why), _)) => {
                self.hang_up(anyhow!(why), false);
                return Ok(ControlFlow::Continue(()));
            }
            Ok((Feed::HandedOver, _)) => {
                self.line = None;
                return Ok(ControlFlow::Continue(()));
            }
            Err(malformed) => Err(malformed.into()),
        };
        match accepted {
            Ok(segment) => {
                self.line.iter_mut().for_each(|line| line.unfed = Duration::ZERO);
                self.quiet = Duration::ZERO;
                Ok(segment.map_or(ControlFlow::Continue(()), |it| ControlFlow::Break(Some(it))))
            }
            Err(why) => {
                tracing::warn!("closed a feed of `{}`: {why:#}", self.table.name);
                self.hang_up(why, true);
                Ok(ControlFlow::Continue(()))
            }
        }
    }

    /// What is new in a segment.
    fn accept(&mut self, rows: &[u8], bytes: usize) -> Result<Option<Segment>> {
        let segment = packing::unpack(rows, &self.request.interest, &self.table)?;
        let (due, sent) = (self.request.offset, segment.offsets.clone());
        ensure!(sent.start <= due && !sent.is_empty(), "offsets {sent:?} came where {due} was due");
        if self.crosses_entities() {
            self.node.streams.count(self.request.stream, |traffic| {
                traffic.rows_in += segment.batch.rows as u64;
                traffic.bytes_in += bytes as u64;
            });
        }
        self.request.offset = due.max(sent.end);
        self.request.since.take_if(|_| segment.batch.rows > 0);
        Ok((sent.end > due).then(|| from_offset(segment, due)))
    }
}
