//! One line of a session, at the host: what a run is told, and its way to its asker.

use super::HostedQuery;
use super::session::Session;
use crate::lock;
use freshet_federation::frames::{self, Report};
use freshet_federation::queries::{Cut, Notice, WINDOW_BYTES, cost};
use freshet_net::Closed;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, OnceLock, Weak};
use tokio::sync::{Notify, watch};

/// A round, and the cut to hold at if it is given.
type Holding = (u32, Option<Cut>);

/// How the session steers a run, without ever waiting for it.
#[derive(Default)]
pub(super) struct Controls {
    credited: AtomicU64,
    credit_came: Notify,
    /// Only the latest order counts.
    pub holding: Mutex<Option<Holding>>,
    pub holding_changed: Notify,
    pub milestone_wanted: Notify,
    pub checkpoint_wanted: Notify,
    /// The round of the oldest checkpoint that the asker may want.
    pub retained: watch::Sender<u32>,
    pub stopped: Notify,
    pub query: OnceLock<Weak<HostedQuery>>,
}

impl Controls {
    pub fn credit(&self, bytes: u64) {
        self.credited.fetch_add(bytes, Relaxed);
        self.credit_came.notify_one();
    }

    pub fn hold(&self, holding: Option<Holding>) {
        *lock(&self.holding) = holding;
        self.holding_changed.notify_one();
    }

    pub fn want_milestone(&self) {
        self.milestone_wanted.notify_one();
        self.checkpoint_wanted.notify_one();
    }

    pub fn stop(&self) {
        self.stopped.notify_one();
    }

    pub fn query(&self) -> Option<Arc<HostedQuery>> {
        self.query.get()?.upgrade()
    }
}

pub(super) struct Line {
    pub session: Arc<Session>,
    pub number: u64,
    pub controls: Arc<Controls>,
    pub sent: u64,
}

impl Line {
    /// Waits for credit. A slow client so holds up its own query, and no other.
    pub async fn send(&mut self, frame: Vec<u8>) -> Result<(), Closed> {
        while self.sent.saturating_sub(self.controls.credited.load(Relaxed)) >= WINDOW_BYTES {
            self.controls.credit_came.notified().await;
        }
        let cost = cost(&frame);
        self.session.send(frame).await?;
        self.sent += cost;
        Ok(())
    }

    pub async fn tell(&mut self, notice: Notice) -> Result<(), Closed> {
        self.send(frames::encode(&(self.number, notice))).await
    }

    pub fn frame(&self, report: &Report) -> Vec<u8> {
        frames::encode(&(self.number, Notice::Report, report))
    }
}
