//! Reads a query's results from the node, and goes on from the last when the node is lost and back.

use super::{Client, Refused, is_transient, route};
use crate::api::QueryStarted;
use anyhow::{Result, ensure};
use freshet_federation::frames::{self, Report};
use freshet_model::Plan;
use freshet_model::results::Event;
use freshet_net::MAX_FRAME_BYTES;
use freshet_store::wire;
use std::io::Read;
use std::time::{Duration, Instant};
use ureq::BodyReader;
use ureq::http::{Method, StatusCode};

const PAUSE: Duration = Duration::from_millis(100);
/// A processor that was head for a while hands its queries to the first node within this time.
const TIME_TO_BE_HANDED_BACK: Duration = Duration::from_secs(10);
#[derive(Debug)]
pub enum Delivery {
    Event(Event),
    /// Nothing has happened for a fifth of a second.
    Idle,
    /// The node is out of reach, for this reason. Until it is back, deliveries are `Idle`.
    Outage(String),
    /// The last delivery of a query that was stopped.
    Cancelled,
}

pub struct Subscription {
    pub name: String,
    /// Where the query runs.
    pub entity: String,
    pub plan: Plan,
    /// How long it waits for a node that is lost. At first it does not.
    pub retry_for: Duration,
    id: u64,
    /// Whether the query would run on for a while if this were only dropped.
    lingers: bool,
    /// Since when the node is lost, and since when it has not known the query.
    lost: Option<(Instant, Option<Instant>)>,
    /// The warnings since the last result, and how many of those the node is about to repeat.
    warnings: (usize, usize),
    client: Client,
    body: BodyReader<'static>,
    /// The number of the last result that the node has sent.
    received: u64,
    /// Results up to this number are not wanted.
    after: u64,
}

impl Subscription {
    pub(super) fn open(client: Client, mut body: BodyReader<'static>, after: u64) -> Result<Self> {
        let QueryStarted { name, id, lingers, entity, plan, before } =
            serde_json::from_slice(&read_frame(&client, &mut body)?)?;
        let plan = Plan::from_json(&plan).map_err(anyhow::Error::msg)?;
        let (retry_for, lost, warnings) = Default::default();
        Ok(Self {
            name,
            entity,
            plan,
            retry_for,
            id,
            lingers,
            lost,
            warnings,
            client,
            body,
            received: before,
            after,
        })
    }

    fn route(&self, rest: &str) -> String {
        route("queries", &self.name, &format!("{rest}?id={}&after={}", self.id, self.received))
    }

    fn come_back(&mut self) -> Result<()> {
        self.client.reconnect()?;
        self.body = self.client.send(Method::GET, &self.route("/results"), None::<()>)?;
        let started: QueryStarted =
            serde_json::from_slice(&read_frame(&self.client, &mut self.body)?)?;
        ensure!(started.before == self.received, "the node goes on from another result");
        (self.lost, self.warnings.1) = (None, self.warnings.0);
        Ok(())
    }

    /// Tries once more.
    fn wait(&mut self, since: Instant, unknown_since: Option<Instant>) -> Result<Delivery> {
        std::thread::sleep(PAUSE);
        let Err(why) = self.come_back() else { return Ok(Delivery::Idle) };
        let is_unknown =
            why.downcast_ref().is_some_and(|it: &Refused| it.status == StatusCode::NOT_FOUND);
        let unknown_since = is_unknown.then(|| unknown_since.unwrap_or_else(Instant::now));
        let may_come =
            unknown_since.map_or(is_transient(&why), |it| it.elapsed() < TIME_TO_BE_HANDED_BACK);
        if !may_come || since.elapsed() >= self.retry_for {
            return Err(why);
        }
        self.lost = Some((since, unknown_since));
        Ok(Delivery::Idle)
    }

    /// The number of the last result delivered, which is what to attach after next time.
    pub fn position(&self) -> u64 {
        self.received.max(self.after)
    }

    /// Whether it has lost the node, and not found it again.
    pub fn is_cut_off(&self) -> bool {
        self.lost.is_some()
    }
    /// Waits for the next delivery. Nothing follows `Cancelled`, `Failed` or `Finished`.
    pub fn receive(&mut self) -> Result<Delivery> {
        if let Some((since, unknown_since)) = self.lost {
            return self.wait(since, unknown_since);
        }
        let frame = match read_frame(&self.client, &mut self.body) {
            Ok(frame) => frame,
            Err(why) => {
                self.lost = Some((Instant::now(), None));
                if self.retry_for.is_zero() {
                    return Err(why);
                }
                return Ok(Delivery::Outage(why.to_string().lines().take(1).collect()));
            }
        };
        if frame.is_empty() {
            return Ok(Delivery::Idle);
        }
        Ok(Delivery::Event(match frames::decode(&frame)? {
            (Report::Rows, rows) => {
                let batch = wire::batch(rows, &self.plan.output().schema)?;
                let unwanted = self.after.saturating_sub(self.received).min(batch.rows as u64);
                self.received += batch.rows as u64;
                self.warnings = (0, 0);
                Event::Rows(if unwanted > 0 {
                    batch.slice(unwanted as usize..batch.rows)
                } else {
                    batch
                })
            }
            (Report::Progress(mark), _) => Event::Progress(mark),
            (Report::Warning(_), _) if self.warnings.1 > 0 => {
                self.warnings.1 -= 1;
                return Ok(Delivery::Idle);
            }
            (Report::Warning(text), _) => {
                self.warnings.0 += 1;
                Event::Warning(text)
            }
            (Report::Late(late), _) => Event::Late(late),
            (Report::Failed(why), _) => Event::Failed(why),
            (Report::Finished, _) => Event::Finished,
            (Report::Cancelled, _) => return Ok(Delivery::Cancelled),
        }))
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        if self.lingers && self.lost.is_none() {
            drop(self.client.send(Method::DELETE, &self.route(""), None::<()>));
        }
    }
}
fn read_frame(client: &Client, body: &mut impl Read) -> Result<Vec<u8>> {
    let mut length = [0; 4];
    body.read_exact(&mut length).map_err(|cause| client.lost(cause))?;
    let length = u32::from_le_bytes(length) as usize;
    ensure!(length <= MAX_FRAME_BYTES, "the node sent a frame of {length} bytes");
    let mut frame = vec![0; length];
    body.read_exact(&mut frame).map_err(|cause| client.lost(cause))?;
    Ok(frame)
}
