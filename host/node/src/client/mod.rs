//! How commands reach the node that runs in a folder. Every call blocks.

mod allocation;
mod bridge;
mod catalog;
mod functions;
mod ledger;
mod subscription;

pub use catalog::NodeCatalog;
pub use subscription::{Delivery, Subscription};

use crate::Home;
use crate::api::{MemberEntry, MemberRole, *};
use crate::http::MAX_BODY_BYTES;
use anyhow::{Result, anyhow};
use freshet_model::{Batch, Field, Plan, Table};
use freshet_sql::Grant;
use freshet_store::wire;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;
use ureq::http::{Method, Request, StatusCode, header};
use ureq::{Agent, BodyReader};

/// How long a node may be silent before it is given up on.
const PATIENCE: Duration = Duration::from_secs(60);

/// The node's answer to a request that did not succeed. Unless that [`is_transient`], it had no effect.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Refused {
    status: StatusCode,
    message: String,
}

/// Whether the node or its head was out of reach or busy, so that the same request may succeed later.
pub fn is_transient(error: &anyhow::Error) -> bool {
    error
        .downcast_ref::<Refused>()
        .is_none_or(|it| matches!(it.status.as_u16(), 401 | 429 | 502 | 503))
}

/// Under a key, rows that the stream has had already are left out.
#[derive(Clone, Copy)]
pub struct Numbering<'a> {
    pub key: &'a str,
    /// How many rows come before these.
    pub after: u64,
}

#[derive(Clone)]
pub struct Client {
    agent: Agent,
    folder: PathBuf,
    url: String,
    authorization: String,
    /// For a client's folder.
    bridge: Option<Arc<bridge::Bridge>>,
}

impl Client {
    pub fn connect(folder: &Path) -> Result<Self> {
        let home = Home::open(folder)?;
        let bridge =
            home.is_client().then(|| bridge::Bridge::open(&home)).transpose()?.map(Arc::new);
        let (url, token) = match &bridge {
            Some(bridge) => (bridge.url.clone(), bridge.token.clone()),
            None => (home.url()?, home.token()?),
        };
        let (agent, authorization) = (agent(Some(PATIENCE)), format!("Bearer {token}"));
        Ok(Self { agent, folder: folder.to_owned(), url, authorization, bridge })
    }

    /// Finds a node that has restarted, or has a new token.
    pub fn reconnect(&mut self) -> Result<()> {
        if self.bridge.is_none() {
            *self = Self::connect(&self.folder)?;
        }
        Ok(())
    }

    pub fn members(&self) -> Result<Vec<MemberEntry>> {
        self.json(Method::GET, "members", None::<()>)
    }

    pub fn remove_member(&self, name: &str, role: Option<MemberRole>) -> Result<()> {
        let only = role.map(|role| format!("?role={role:?}").to_lowercase()).unwrap_or_default();
        self.json(Method::DELETE, &route("members", name, &only), None::<()>)
    }

    pub fn grant(&self, stream: &str, grant: Grant) -> Result<()> {
        self.json(Method::POST, &route("streams", stream, "/grants"), Some(grant))
    }

    pub fn status(&self) -> Result<Status> {
        self.json(Method::GET, "status", None::<()>)
    }

    pub fn invite(&self, invitation: &NewInvitation) -> Result<String> {
        Ok(self.json::<Token>(Method::POST, "invitations", Some(invitation))?.token)
    }

    pub fn streams(&self) -> Result<Vec<StreamEntry>> {
        self.json(Method::GET, "streams", None::<()>)
    }

    /// The node asks the other members before it calls a name unknown.
    pub fn stream(&self, name: &str) -> Result<StreamEntry> {
        self.json(Method::GET, &route("streams", name, ""), None::<()>)
    }

    /// The same, with `None` for a name that is unknown.
    pub fn find_stream(&self, name: &str) -> Result<Option<StreamEntry>> {
        if_known(self.stream(name))
    }

    /// One that this entity was asked for.
    pub fn find_query(&self, name: &str) -> Result<Option<QueryDescription>> {
        if_known(self.json(Method::GET, &route("queries", name, ""), None::<()>))
    }

    pub fn diagnose(&self, query: &str) -> Result<Diagnosis> {
        self.json(Method::GET, &route("queries", query, "/diagnosis"), None::<()>)
    }

    /// Runs a query over what its streams hold now. The rows are those of its final table.
    pub fn snapshot(
        &self,
        freshet_sql::Query { sql, plan }: freshet_sql::Query,
    ) -> Result<Subscription> {
        let body = self.patient().send(
            Method::POST,
            "snapshots",
            Some(NewSnapshot { sql, plan: plan.to_json() }),
        )?;
        Subscription::open(self.clone(), body, 0)
    }

    pub fn set_options(
        &self,
        table: &str,
        options: std::collections::BTreeMap<String, String>,
    ) -> Result<()> {
        self.json(Method::POST, &route("streams", table, "/options"), Some(options))
    }

    pub fn secrets(&self) -> Result<Vec<String>> {
        self.json(Method::GET, "secrets", None::<()>)
    }

    pub fn set_secret(&self, name: &str, value: String) -> Result<()> {
        self.json(Method::POST, &route("secrets", name, ""), Some(Secret { value }))
    }

    pub fn remove_secret(&self, name: &str) -> Result<()> {
        self.json(Method::DELETE, &route("secrets", name, ""), None::<()>)
    }

    /// What the node knows with no word from others.
    pub fn local_status(&self) -> Result<Status> {
        self.json(Method::GET, "status?reach=local", None::<()>)
    }

    pub fn create_stream(&self, table: Table, if_not_exists: bool) -> Result<()> {
        self.json(Method::POST, "streams", Some(NewStream { table, if_not_exists }))
    }

    pub fn add_columns(&self, stream: &str, columns: Vec<Field>) -> Result<()> {
        self.json(Method::POST, &route("streams", stream, "/columns"), Some(NewColumns { columns }))
    }

    pub fn drop_stream(&self, stream: &str, if_exists: bool) -> Result<()> {
        let route = route("streams", stream, &format!("?if_exists={if_exists}"));
        self.json(Method::DELETE, &route, None::<()>)
    }

    /// Cuts a batch into parts that [`Self::append`] takes.
    pub fn pieces(batch: Batch) -> Vec<Batch> {
        wire::pieces(batch)
    }

    /// Returns once the rows are on the node's disk.
    pub fn append(&self, stream: &str, batch: &Batch) -> Result<Appended> {
        self.append_once(stream, batch, None)
    }

    /// The same, so that it can be repeated.
    pub fn append_once(
        &self,
        stream: &str,
        batch: &Batch,
        numbering: Option<Numbering>,
    ) -> Result<Appended> {
        let mut rows = Vec::new();
        wire::put_batch(&mut rows, batch);
        if rows.len() > MAX_BODY_BYTES {
            let message = format!("a row is above the limit of {} MiB", MAX_BODY_BYTES >> 20);
            return Err(Refused { status: StatusCode::PAYLOAD_TOO_LARGE, message }.into());
        }
        let by = numbering.map(|Numbering { key, after }| {
            format!("?key={}&after={after}", utf8_percent_encode(key, NON_ALPHANUMERIC))
        });
        let route = route("streams", stream, &format!("/rows{}", by.unwrap_or_default()));
        self.read_json(self.call(Method::POST, &route, crate::http::BATCH_TYPE, &rows)?)
    }

    pub fn close(&self, stream: &str) -> Result<()> {
        self.json(Method::POST, &route("streams", stream, "/close"), None::<()>)
    }

    /// Starts a query that runs on with no client.
    pub fn detach(&self, query: NewQuery) -> Result<QueryStarted> {
        self.json(Method::POST, "queries", Some(NewQuery { detach: true, ..query }))
    }

    /// Starts a query that lasts as long as the subscription.
    pub fn query(&self, query: NewQuery) -> Result<Subscription> {
        let body = self.send(Method::POST, "queries", Some(NewQuery { detach: false, ..query }))?;
        Subscription::open(self.clone(), body, 0)
    }

    /// A query's results after number `after`, or else from the oldest kept.
    pub fn attach(&self, query: &str, after: Option<u64>) -> Result<Subscription> {
        let from = after.map(|number| format!("?after={number}")).unwrap_or_default();
        let route = route("queries", query, &format!("/results{from}"));
        let body = self.send(Method::GET, &route, None::<()>)?;
        Subscription::open(self.clone(), body, after.unwrap_or(0))
    }

    pub fn cancel(&self, query: &str) -> Result<()> {
        self.json(Method::DELETE, &route("queries", query, ""), None::<()>)
    }

    /// Returns when the query runs on that processor or entity.
    pub fn move_query(&self, query: &str, to: &str) -> Result<()> {
        let body = Move { to: to.to_owned() };
        self.patient().json(Method::POST, &route("queries", query, "/move"), Some(body))
    }

    /// Returns when the processor has no work left.
    pub fn drain(&self, processor: &str) -> Result<()> {
        self.patient().json(Method::POST, &route("processors", processor, "/drain"), None::<()>)
    }

    /// Returns when this entity runs no query.
    pub fn drain_entity(&self, entity: &str) -> Result<()> {
        self.patient().json(Method::POST, &route("entities", entity, "/drain"), None::<()>)
    }

    pub fn undrain(&self, processor: &str) -> Result<()> {
        self.json(Method::POST, &route("processors", processor, "/undrain"), None::<()>)
    }

    /// Where a query with this plan would be placed.
    pub fn preview(&self, plan: &Plan) -> Result<Vec<FragmentOverview>> {
        self.json(Method::POST, "placements", Some(Draft { plan: plan.to_json() }))
    }

    /// For requests that take as long as there is state to move, or code to compile.
    pub fn patient(&self) -> Self {
        Self { agent: agent(None), ..self.clone() }
    }

    fn json<T: DeserializeOwned>(
        &self,
        method: Method,
        route: &str,
        body: Option<impl Serialize>,
    ) -> Result<T> {
        self.read_json(self.send(method, route, body)?)
    }

    fn read_json<T: DeserializeOwned>(&self, body: BodyReader<'static>) -> Result<T> {
        let text = std::io::read_to_string(body).map_err(|cause| self.lost(cause))?;
        Ok(serde_json::from_str(&text)?)
    }

    fn send(
        &self,
        method: Method,
        route: &str,
        body: Option<impl Serialize>,
    ) -> Result<BodyReader<'static>> {
        let body = body.as_ref().map(serde_json::to_vec).transpose()?.unwrap_or_default();
        self.call(method, route, "application/json", &body)
    }

    fn call(
        &self,
        method: Method,
        route: &str,
        kind: &str,
        body: &[u8],
    ) -> Result<BodyReader<'static>> {
        let request = Request::builder().method(&method).uri(format!("{}/v1/{route}", self.url));
        let request = request.header(header::AUTHORIZATION, &self.authorization);
        let response = match method {
            Method::POST => self.agent.run(request.header(header::CONTENT_TYPE, kind).body(body)?),
            _ => self.agent.run(request.body(())?),
        };
        let (head, mut body) = response.map_err(|cause| self.lost(cause))?.into_parts();
        if head.status.is_success() {
            return Ok(body.into_reader());
        }
        let text = body.read_to_string().map_err(|cause| self.lost(cause))?;
        let message = serde_json::from_str::<Problem>(&text).map_or(text, |problem| problem.error);
        Err(Refused { status: head.status, message }.into())
    }

    fn lost(&self, cause: impl std::fmt::Display) -> anyhow::Error {
        let folder = self.folder.display();
        anyhow!(
            "{folder}: the node has stopped answering ({cause})\n  \
             fix: if it is not running, start it with `freshet node --dir {folder}`"
        )
    }
}

fn if_known<T>(found: Result<T>) -> Result<Option<T>> {
    match found {
        Err(error)
            if error
                .downcast_ref()
                .is_some_and(|it: &Refused| it.status == StatusCode::NOT_FOUND) =>
        {
            Ok(None)
        }
        found => found.map(Some),
    }
}

fn agent(time_to_answer: Option<Duration>) -> Agent {
    let config = Agent::config_builder().http_status_as_error(false).proxy(None);
    let config = config.timeout_connect(Some(PATIENCE)).timeout_per_read(time_to_answer);
    config.timeout_per_write(Some(PATIENCE)).build().into()
}

fn route(collection: &str, name: &str, rest: &str) -> String {
    format!("{collection}/{}{rest}", utf8_percent_encode(name, NON_ALPHANUMERIC))
}
