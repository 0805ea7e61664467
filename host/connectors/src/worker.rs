//! Runs a source or sink on a thread of its own, and tries it again when it fails.
//!
//! Decoding, files and some client libraries block, and here they hold up nothing else.

use crate::Endpoint;
use crate::health::{Health, State};
use crate::settings::Settings;
use anyhow::{Context, Result};
use futures::future::LocalBoxFuture;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};
use tokio::sync::{oneshot, watch};

const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);
/// How long another system may take to answer.
pub(crate) const PATIENCE: Duration = Duration::from_secs(15);
/// Of another system's words.
const LONGEST_ERROR: usize = 2000;

/// An error that trying again would not mend.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Fatal(pub String);

/// Dropping it stops the work, and waits for that.
pub struct Worker {
    health: watch::Receiver<Health>,
    running: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
}

impl Worker {
    pub(crate) fn start(
        work: impl FnOnce(Monitor) -> LocalBoxFuture<'static, ()> + Send + 'static,
    ) -> Result<Self> {
        let ((monitor, health), (stop, stopped)) =
            (watch::channel(Health::default()), oneshot::channel());
        let (ready, started) = std::sync::mpsc::channel();
        let thread = thread::Builder::new().name("connector".into()).stack_size(8 << 20).spawn(
            move || match tokio::runtime::Builder::new_current_thread().enable_all().build() {
                Ok(runtime) => {
                    drop(ready);
                    drop(
                        runtime.block_on(futures::future::select(stopped, work(Monitor(monitor)))),
                    );
                    runtime.shutdown_background();
                }
                Err(error) => drop(ready.send(error)),
            },
        )?;
        started
            .recv()
            .map_or(Ok(Self { health, running: Some((stop, thread)) }), |error| Err(error.into()))
    }

    pub fn health(&self) -> Health {
        let (is_over, mut health) =
            (self.health.has_changed().is_err(), self.health.borrow().clone());
        if is_over && !matches!(health.state, State::Stopped | State::Finished) {
            let error = "the connector crashed\n  fix: see the node's log, and restart the node";
            (health.state, health.error) = (State::Stopped, Some(error.to_owned()));
        }
        health
    }

    pub fn watch(&self) -> watch::Receiver<Health> {
        self.health.clone()
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.running.take() {
            drop(stop);
            if thread.thread().id() != thread::current().id() {
                drop(thread.join());
            }
        }
    }
}

#[derive(Clone)]
pub(crate) struct Monitor(watch::Sender<Health>);

impl Monitor {
    pub fn update(&self, change: impl FnOnce(&mut Health)) {
        self.0.send_modify(change);
    }

    pub fn running(&self) {
        self.update(|health| (health.state, health.error) = (State::Running, None));
    }

    /// Makes attempts until one ends well or fatally. Secrets are read anew for each.
    pub async fn persist(
        &self,
        endpoint: &Endpoint,
        mut attempt: impl AsyncFnMut(&Settings) -> Result<()>,
    ) -> Result<(), String> {
        let mut pause = FIRST_PAUSE;
        loop {
            let (began, rows) = (Instant::now(), self.0.borrow().rows);
            let (error, settings) = match Settings::resolve(&endpoint.table, &endpoint.secrets) {
                Err(error) => (error, Settings::default()),
                Ok(settings) => match attempt(&settings).await {
                    Ok(()) => return Ok(()),
                    Err(error) => (error, settings),
                },
            };
            let why = plain(&settings.redact(in_words(&error)));
            let is_first = self.0.borrow().state == State::Connecting;
            let is_final = error.is::<Fatal>() || endpoint.is_passing && is_first;
            if self.0.borrow().error.as_ref() != Some(&why) && !(is_final && endpoint.is_passing) {
                tracing::warn!("table `{}`: {why}", endpoint.table.name);
            }
            self.update(|health| {
                (health.state, health.error) = (State::Retrying, Some(why.clone()));
                (health.last_error, health.last_error_at) =
                    (Some(why.clone()), Some(freshet_entity::now()));
                health.failures += 1;
            });
            if is_final {
                return Err(why);
            }
            if self.0.borrow().rows > rows || began.elapsed() > 2 * PATIENCE {
                pause = FIRST_PAUSE;
            }
            // The spread keeps many connectors from coming back to one broker at once.
            tokio::time::sleep(pause.mul_f64(0.5 + fastrand::f64() / 2.0)).await;
            pause = LONGEST_PAUSE.min(2 * pause);
        }
    }

    pub fn end(&self, outcome: Result<(), String>) {
        let state = if outcome.is_ok() { State::Finished } else { State::Stopped };
        self.update(|health| (health.state, health.error) = (state, outcome.err()));
    }
}

/// Many libraries repeat an error's cause in its own text.
fn in_words(error: &anyhow::Error) -> String {
    let mut words = error.to_string();
    for cause in error.chain().skip(1).map(ToString::to_string) {
        if !words.contains(&cause) {
            words = format!("{words}: {cause}");
        }
    }
    words
}

/// Another system's words, as they may be kept and shown.
pub(crate) fn plain(text: &str) -> String {
    let printable = |it: char| if it.is_control() && it != '\n' { ' ' } else { it };
    text.chars().take(LONGEST_ERROR).map(printable).collect()
}

/// Waits for another system, but not for ever.
pub(crate) async fn in_time<T, E: Into<anyhow::Error>>(
    answer: impl IntoFuture<Output = Result<T, E>>,
) -> Result<T> {
    let answer = tokio::time::timeout(PATIENCE, answer).await.ok();
    answer.with_context(|| format!("no answer came in {PATIENCE:?}"))?.map_err(Into::into)
}

/// A task that ends when this is dropped.
pub(crate) struct Task(tokio::task::JoinHandle<()>);

impl Task {
    pub fn spawn(work: impl Future<Output = ()> + Send + 'static) -> Self {
        Self(tokio::spawn(work))
    }
}

impl Drop for Task {
    fn drop(&mut self) {
        self.0.abort();
    }
}
