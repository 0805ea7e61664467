//! A place that runs fragments: a node of an entity, or some threads of `freshet run`.
//!
//! It never touches a socket. Whoever starts it carries the frames of its [`Connection`]s.

mod components;
mod control;
mod functions;
#[cfg(test)]
mod golden;
mod part;
mod post;
pub(crate) mod protocol;
mod session;
mod statistics;
mod wiring;

pub use part::Owned;
pub use post::Connection;
pub(crate) use post::Post;
pub use protocol::Step;
pub(crate) use protocol::{Envelope, News};
pub use session::Greeting;
pub(crate) use session::Session;

use crate::checkpoint::Vault;
use crate::manager::{self, Home, Manager};
use crate::schedule::{Charge, Clock, Scheduler, Task};
use crate::{Error, Options, Streams, lock};
use components::Components;
use control::Controller;
use freshet_placement::QueryId;
use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, Mutex, OnceLock};
use tokio::sync::mpsc;

/// What all of a processor's tasks share.
pub(crate) struct Host {
    pub options: Options,
    pub clock: Clock,
    pub workers: Scheduler,
    /// For what must not wait behind a guest: orders, managers and outlets.
    pub control: Scheduler,
    pub post: Arc<Post>,
    pub components: Components,
    pub functions: functions::Functions,
    pub streams: Option<Arc<dyn Streams>>,
    vault: OnceLock<Arc<dyn Vault>>,
    /// The state of all its fragments.
    pub held_bytes: Arc<AtomicU64>,
    /// The CPU nanoseconds of the threads that drive an adapter, since its last report.
    pub adapter_time: AtomicU64,
}

impl Host {
    pub fn vault(&self) -> Result<&dyn Vault, String> {
        self.vault.get().map(|vault| &**vault).ok_or_else(|| "it keeps no checkpoints".into())
    }
}
/// It stops when the last clone is dropped.
#[derive(Clone)]
pub struct Processor(Arc<Running>);

struct Running {
    host: Arc<Host>,
    controller: Arc<Mutex<Controller>>,
    manager: Option<Manager>,
    deciding: Mutex<Option<Task<(), Charge>>>,
    others: Mutex<Vec<Task<(), Charge>>>,
}

impl Running {
    fn stop(&self) {
        self.host.workers.stop();
        self.host.control.stop();
        self.host.post.end_sessions();
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.stop();
    }
}

impl Processor {
    /// `head` names the processor at which the entity's queries have their home.
    pub fn start(
        name: &str,
        head: &str,
        options: &Options,
        streams: Option<Arc<dyn Streams>>,
    ) -> Result<Self, Error> {
        Self::on_clock(name, head, options, streams, Clock::System)
    }

    /// On a simulated clock it has no threads, and does nothing but in [`Self::step`].
    pub fn on_clock(
        name: &str,
        head: &str,
        options: &Options,
        streams: Option<Arc<dyn Streams>>,
        clock: Clock,
    ) -> Result<Self, Error> {
        let components = Components::new(options.component.as_deref(), &clock);
        let components = components.map_err(Error::Invalid)?;
        let no_threads = |error| Error::Invalid(format!("cannot start threads: {error}"));
        let workers = Scheduler::start("fragments", options.threads, options.statistics, &clock);
        let workers = workers.map_err(no_threads)?;
        // At the head, results must not wait while the manager thinks.
        let threads = if name == head && options.movable { 2 } else { 1 };
        let control = Scheduler::start("control", threads, false, &clock);
        let control = control.inspect_err(|_| workers.stop()).map_err(no_threads)?;
        workers.set_duty(options.cpu);
        let ((post, inbox), options) = (Post::new(name, head, &clock), options.clone());
        let held_bytes = Arc::default();
        let host = Arc::new(Host {
            options,
            clock,
            workers,
            control,
            post,
            components,
            functions: Default::default(),
            streams,
            vault: OnceLock::new(),
            held_bytes,
            adapter_time: AtomicU64::new(0),
        });

        let home = (name == head).then(|| Arc::new(Mutex::new(Home::new(host.clone()))));
        let (briefs, briefed) = mpsc::channel(2);
        let controller = Arc::new(Mutex::new(Controller::new(host.clone(), home.clone(), briefs)));
        let controlling = control::run(controller.clone(), inbox);
        let processor = Self(Arc::new(Running {
            manager: home.map(Manager::new),
            controller,
            deciding: Mutex::new(Some(
                host.control.spawn(Charge::default(), manager::decide(host.clone(), briefed)),
            )),
            others: Mutex::new(vec![host.control.spawn(Charge::urgent(), controlling)]),
            host,
        }));
        processor.introduce(&processor);
        Ok(processor)
    }

    /// At the head, takes in a processor of the same process without waiting for its first report.
    fn introduce(&self, other: &Self) {
        if let Some(manager) = self.manager() {
            let report = lock(&other.0.controller).report();
            let mut home = manager.home();
            home.roster.join(&report.processor.name);
            home.take_reports(vec![report]);
        }
    }

    pub(crate) fn host(&self) -> &Arc<Host> {
        &self.0.host
    }

    /// Ends its threads and frees its fragments now, whoever still holds it.
    pub fn stop(&self) {
        self.0.stop();
        let parts = std::mem::take(&mut lock(&self.0.controller).parts);
        drop(parts);
    }
    /// Only the first call counts.
    pub fn keep_checkpoints_in(&self, vault: Arc<dyn Vault>) {
        self.0.host.vault.get_or_init(|| vault);
    }

    /// The operators' component with this hash, if it has it.
    pub fn component(&self, hash: [u8; 32]) -> Option<Vec<u8>> {
        self.0.host.components.wasm(hash)
    }

    /// At the head, takes in the component that an earlier version took a checkpoint with.
    pub fn adopt_component(&self, wasm: Vec<u8>) {
        self.0.host.components.adopt(wasm);
    }
    /// `None` but at the head.
    pub fn manager(&self) -> Option<&Manager> {
        self.0.manager.as_ref()
    }

    /// What the processor that dials says first. Of each pair, always the same one must dial.
    pub fn greet(&self, peer: &str) -> Greeting {
        self.0.host.post.greet(peer)
    }

    /// The answer to a greeting, and the link if it is to be used.
    pub fn accept(&self, peer: &str, greeting: Greeting) -> (Greeting, Option<Connection>) {
        self.0.host.post.accept(peer, greeting)
    }

    /// The link, given the answer. `None` if the peer no longer has the session: dial again.
    pub fn resume(&self, peer: &str, answer: Greeting) -> Option<Connection> {
        self.0.host.post.resume(peer, answer)
    }

    /// Gives up a peer that is known to be gone, without waiting for its silence to last.
    pub fn lose(&self, peer: &str) {
        self.0.host.post.lose_if(peer, |_| true);
    }

    /// Links it, in memory, with another processor of this process.
    pub(crate) fn link(&self, other: &Self) {
        let (name, peer) = (&self.host().post.name, &other.host().post.name);
        let (answer, theirs) = other.accept(name, self.greet(peer));
        let (ours, theirs) = self.resume(peer, answer).zip(theirs).expect("both ends are new");
        for (sender, from, to) in [(self, ours.clone(), theirs.clone()), (other, theirs, ours)] {
            let carry = async move {
                while from.next().await.is_some_and(|frame| to.deliver(frame).is_ok()) {}
            };
            lock(&sender.0.others).push(sender.host().control.spawn(Charge::default(), carry));
        }
        self.introduce(other);
    }

    /// For a simulation: runs one slice of the task that `choice` picks. False if none is ready.
    pub fn step(&self, choice: usize) -> bool {
        let schedulers = [&self.0.host.workers, &self.0.host.control];
        (0..2).any(|turn| schedulers[(choice % 2 + turn) % 2].step(choice / 2))
    }

    /// For a simulation: when a task next wants to be woken.
    pub fn next_alarm(&self) -> Option<i64> {
        self.0.host.workers.next_alarm().into_iter().chain(self.0.host.control.next_alarm()).min()
    }

    /// For a simulation: ends its manager's deciding, and nothing else.
    pub fn stop_deciding(&self) {
        lock(&self.0.deciding).take();
    }

    /// The bins on which a query's tasks here may now act.
    pub fn owned(&self, query: QueryId) -> Vec<(Owned, Range<usize>)> {
        lock(&self.0.controller).parts.get(&query).into_iter().flat_map(part::Part::owned).collect()
    }
}
