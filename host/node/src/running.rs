//! A node on threads of its own, from its start to its end, through any change of its role.

use crate::home::Home;
use crate::node::{Node, THREAD_STACK_BYTES};
use crate::{Options, coordinator, http, ledger, lock, processors, queries};
use anyhow::{Result, bail};
use freshet_store::FolderLock;
use std::sync::Arc;
use std::time::{Duration, SystemTime};
use tokio::runtime::{Builder, Runtime};

/// A query at times blocks a thread for each of its inputs.
const MAX_BLOCKING_THREADS: usize = 8192;

/// Dropping it stops the node.
pub struct RunningNode {
    life: Life,
    options: Options,
    /// When the new key was asked for that it has failed to take.
    failed_key: Option<SystemTime>,
    lock: FolderLock,
}

/// A node in one role, with one key.
struct Life {
    runtime: Option<Runtime>,
    node: Arc<Node>,
    port: http::Port,
}

impl Life {
    fn begin(home: &Home, options: &Options) -> Result<Self> {
        let mut builder = Builder::new_multi_thread();
        builder.enable_all().max_blocking_threads(MAX_BLOCKING_THREADS);
        let runtime = builder.thread_stack_size(THREAD_STACK_BYTES).build()?;
        let (node, port) = runtime.block_on(Node::start(home.clone(), options.clone()))?;
        Ok(Self { runtime: Some(runtime), node, port })
    }

    /// A processor that has been removed ends. A first node goes on, and says so in `status`.
    fn check_membership(&self) -> Result<()> {
        match lock(&self.node.expelled).clone() {
            Some(why) if !self.node.is_first() => bail!(why),
            _ => Ok(()),
        }
    }

    fn leave(&self) -> Result<()> {
        let Some(runtime) = &self.runtime else { return Ok(()) };
        let handed_over = runtime.block_on(queries::leave(&self.node));
        runtime.block_on(ledger::stop(&self.node));
        runtime.block_on(coordinator::stop(&self.node));
        let link = runtime.block_on(processors::leave(&self.node))?;
        // Kept open to the end, so that no work comes back.
        runtime.spawn(async move {
            let _link = link;
            std::future::pending::<()>().await;
        });
        handed_over
    }
}

impl Drop for Life {
    fn drop(&mut self) {
        let head = self.node.head().ok();
        // First, since they write to logs and files that the node's next life opens.
        head.iter().for_each(|head| head.tables.stop());
        head.iter().for_each(|head| head.sinks.stop());
        head.iter().for_each(|head| head.asked.seal());
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_timeout(Duration::from_secs(2));
        }
        head.iter().for_each(|head| head.entity.stop());
        self.node.processor.stop();
    }
}

impl RunningNode {
    /// Returns once the node takes commands, and has told the members that are up where it is, and
    /// has a session with each of its entity's processors that is up.
    pub fn start(home: &Home, options: Options) -> Result<Self> {
        home.refuse_client()?;
        Self::start_locked(home, options, home.lock()?)
    }

    fn start_locked(home: &Home, mut options: Options, lock: FolderLock) -> Result<Self> {
        let failed_key = home.take_next_key().err().and_then(|why| {
            tracing::warn!("goes on with its old key: {why:#}");
            home.next_key_since()
        });
        loop {
            let life = Life::begin(home, &options)?;
            options.http = life.port.bound.to_string();
            options.pg = life.port.pg.map(|bound| bound.to_string());
            life.check_membership()?;
            if !life.node.is_outdated() {
                home.announce(&life.port.local_url)?;
                return Ok(Self { life, options, failed_key, lock });
            }
        }
    }

    /// Starts it anew, on the same ports, if its entity has another head or it has a new key. Call
    /// this several times a second. An error is the end of the node.
    pub fn keep_current(self) -> Result<Self> {
        let (node, home) = (&self.life.node, self.life.node.home.clone());
        self.life.check_membership()?;
        let has_new_key = home.next_key_since().is_some_and(|it| Some(it) != self.failed_key);
        if !has_new_key && !node.is_outdated() {
            return Ok(self);
        }
        home.withdraw()?;
        if has_new_key && let Err(why) = self.life.leave() {
            tracing::warn!("not all work was handed over: {why:#}");
        }
        let Self { life, options, lock, .. } = self;
        drop(life);
        let renewed = Self::start_locked(&home, options, lock)?;
        tracing::info!("has started anew; the entity's head is `{}`", renewed.life.node.head_name);
        Ok(renewed)
    }

    /// The name of its entity.
    pub fn entity(&self) -> String {
        self.life.node.name_of(self.life.node.id)
    }

    /// Its own name, unless it is its entity's first node.
    pub fn processor(&self) -> Option<&str> {
        (!self.life.node.is_first()).then_some(&self.life.node.name)
    }

    /// Its HTTP port, as `http://HOST:PORT`, or with `https`.
    pub fn url(&self) -> &str {
        &self.life.port.url
    }

    /// Where PostgreSQL clients reach it.
    pub fn pg_address(&self) -> Option<std::net::SocketAddr> {
        self.life.port.pg
    }

    /// Where its peers dial it.
    pub fn addresses(&self) -> &[String] {
        &self.life.node.presence.addresses
    }

    /// Its own sockets, which are its addresses unless it advertises others.
    pub fn listening(&self) -> &[String] {
        self.life.node.network.listening()
    }

    /// Stops the node. A processor first has its fragments and streams moved to the others, and a
    /// head other entities' queries; its own it keeps for its next start. The error says what could
    /// not be done.
    pub fn leave(self) -> Result<()> {
        self.life.leave()
    }
}
