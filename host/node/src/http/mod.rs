//! The node's HTTP port. Every route needs the bearer token, but for those of `local::open` and webhooks.

mod clients;
mod events;
mod listener;
mod local;
mod portal;
mod results;
mod routes;

pub(crate) use clients::{Forbidden, Quotas};
pub(crate) use listener::{Listener, tls_for};
pub(crate) use portal::{Via, answer, exchange};

use crate::api::Problem;
use crate::node::Node;
use crate::queries::{Busy, Unplaced};
use crate::streams::{Absent, NotStored, Unknown};
use anyhow::{Result, anyhow};
use axum::extract::{DefaultBodyLimit, Request, State};
use axum::http::{StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::{Extension, Router};
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::{Arc, LazyLock};
use tokio::net::TcpListener;
use url::form_urlencoded;

/// Half a frame, so that rows still fit one when they have been stamped.
pub(crate) const MAX_BODY_BYTES: usize = freshet_net::MAX_FRAME_BYTES / 2;

pub(crate) const BATCH_TYPE: &str = "application/vnd.freshet.batch.v1";

/// What a head answers. A request brings the node along, as an extension.
static ROUTES: LazyLock<Router> = LazyLock::new(|| {
    routes::all()
        .merge(crate::allocation::routes())
        .merge(crate::functions::routes())
        .merge(crate::ledger::routes())
        .fallback(async || problem(StatusCode::NOT_FOUND, "there is no such route".to_owned()))
        .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
        .layer(middleware::map_response(as_problem))
});

/// The library refuses a malformed request in plain text.
async fn as_problem(answer: Response) -> Response {
    let (status, kind) = (answer.status(), answer.headers().get(header::CONTENT_TYPE));
    if !status.is_client_error() || !kind.is_some_and(|it| it.as_bytes().starts_with(b"text/plain"))
    {
        return answer;
    }
    let why = axum::body::to_bytes(answer.into_body(), MAX_BODY_BYTES).await.unwrap_or_default();
    problem(
        status,
        format!("{}\n  fix: send it as /openapi.json describes", String::from_utf8_lossy(&why)),
    )
}

pub(crate) async fn bind(flag: &str, address: &str) -> Result<TcpListener> {
    TcpListener::bind(address).await.map_err(|cause| {
        anyhow!(
            "cannot listen on `{address}`: {cause}\n  \
             fix: give {flag} a free HOST:PORT, such as 127.0.0.1:0, where port 0 picks one"
        )
    })
}

pub(crate) struct Port {
    pub bound: SocketAddr,
    pub url: String,
    /// For commands on this machine: the same, unless that takes TLS.
    pub local_url: String,
    /// The port for PostgreSQL clients.
    pub pg: Option<SocketAddr>,
}

pub(crate) async fn serve(node: Arc<Node>, port: TcpListener) -> Result<Port> {
    node.home.token()?;
    let app = if node.is_head() {
        ROUTES.clone()
    } else {
        // It could check a webhook's token only after it had taken in the body.
        let refusal = "a processor takes no webhooks\n  fix: send them to the entity's first node";
        let refuse = async move || problem(StatusCode::FORBIDDEN, refusal.to_owned());
        Router::new()
            .route("/v1/hooks/{name}", axum::routing::any(refuse))
            .fallback(portal::forward)
    };
    let app = app
        .merge(local::guarded())
        .layer(middleware::from_fn_with_state(node.home.clone(), authorize));
    let (app, bound) =
        (app.merge(local::open()).layer(Extension(node.clone())), port.local_addr()?);
    let (shown, mut local, tls) = (reachable(bound), port, tls_for(&node, bound)?);
    let is_encrypted = tls.is_some();
    if let Some(tls) = tls {
        let port = std::mem::replace(&mut local, bind("--http", "127.0.0.1:0").await?);
        tokio::spawn(axum::serve(Listener::encrypted(port, tls), app.clone()).into_future());
    }
    let local_url = format!("http://{}", local.local_addr()?);
    tokio::spawn(axum::serve(Listener::plain(local), app).into_future());
    let url = if is_encrypted { format!("https://{shown}") } else { local_url.clone() };
    Ok(Port { bound, url, local_url, pg: None })
}

/// Where this machine finds a port.
fn reachable(mut bound: SocketAddr) -> SocketAddr {
    if bound.ip().is_unspecified() {
        bound.set_ip(Ipv4Addr::LOCALHOST.into());
    }
    bound
}

/// Hashes are compared in constant time.
pub(crate) fn is_token(given: &str, expected: &str) -> bool {
    blake3::hash(given.as_bytes()) == blake3::hash(expected.as_bytes())
}

fn bearer(request: &Request) -> Option<&str> {
    request.headers().get(header::AUTHORIZATION)?.to_str().ok()?.strip_prefix("Bearer ")
}

pub(crate) fn bears(request: &Request, token: &str) -> bool {
    bearer(request).is_some_and(|given| is_token(given, token))
}

/// A processor passes no header on to its head, so those that routes go by become parameters.
fn fold_headers(request: &mut Request, is_hook: bool) -> Option<()> {
    let header = |name| request.headers().get(name)?.to_str().ok();
    let (path, query) = (request.uri().path(), request.uri().query().unwrap_or_default());
    let is_resumed = path.ends_with("/events");
    let folded = [
        ("after", header("last-event-id").filter(|_| is_resumed)),
        ("key", header("idempotency-key").filter(|_| is_hook || path.ends_with("/rows"))),
        ("token", bearer(request).filter(|_| is_hook)),
    ];
    let folded =
        Vec::from_iter(folded.into_iter().filter_map(|(name, value)| Some((name, value?))));
    folded.first()?;
    let others = form_urlencoded::parse(query.as_bytes())
        .filter(|(name, _)| folded.iter().all(|it| it.0 != name));
    let query = form_urlencoded::Serializer::new(String::new())
        .extend_pairs(others)
        .extend_pairs(&folded)
        .finish();
    *request.uri_mut() = format!("{path}?{query}").parse().ok()?;
    Some(())
}

/// The token is read each time, so that a new one counts at once.
async fn authorize(State(home): State<crate::Home>, mut request: Request, next: Next) -> Response {
    // That route checks its table's own token.
    let is_hook =
        request.uri().path().strip_prefix("/v1/hooks/").is_some_and(|table| !table.contains('/'));
    if is_hook || home.token().is_ok_and(|token| bears(&request, &token)) {
        fold_headers(&mut request, is_hook);
        return next.run(request).await;
    }
    let error = "the token is missing or wrong\n  \
                 fix: send `Authorization: Bearer TOKEN`, with what `freshet token` prints";
    let refusal = problem(StatusCode::UNAUTHORIZED, error.to_owned());
    ([(header::WWW_AUTHENTICATE, "Bearer")], refusal).into_response()
}

pub(crate) fn problem(status: StatusCode, error: String) -> Response {
    (status, axum::Json(Problem { error })).into_response()
}

/// Any error of a route, as an answer.
pub(crate) struct Failure(anyhow::Error);

impl<E: Into<anyhow::Error>> From<E> for Failure {
    fn from(error: E) -> Self {
        Self(error.into())
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        problem(self.status(), format!("{:#}", self.0))
    }
}

impl Failure {
    fn status(&self) -> StatusCode {
        if self.0.is::<Unknown>() {
            StatusCode::NOT_FOUND
        } else if self.0.is::<Busy>() {
            StatusCode::TOO_MANY_REQUESTS
        } else if self.0.is::<clients::Forbidden>() || self.0.is::<freshet_federation::Denied>() {
            StatusCode::FORBIDDEN
        } else if self.0.is::<NotStored>()
            || matches!(self.0.downcast_ref(), Some(freshet_store::Error::Full { .. }))
        {
            StatusCode::INSUFFICIENT_STORAGE
        } else if self.0.is::<Unplaced>() || self.0.is::<Absent>() {
            StatusCode::SERVICE_UNAVAILABLE
        } else if self.0.is::<freshet_store::Error>() {
            StatusCode::INTERNAL_SERVER_ERROR
        } else {
            StatusCode::BAD_REQUEST
        }
    }
}
