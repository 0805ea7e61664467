//! The node's HTTP port. Every route needs the bearer token.

mod clients;
mod listener;
mod portal;
mod results;
mod routes;

pub(crate) use clients::Quotas;
pub(crate) use listener::Listener;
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

/// Half a frame, so that rows still fit one when they have been stamped.
pub(crate) const MAX_BODY_BYTES: usize = freshet_net::MAX_FRAME_BYTES / 2;

/// What a head answers. A request brings the node along, as an extension.
static ROUTES: LazyLock<Router> = LazyLock::new(|| {
    routes::all()
        .merge(crate::allocation::routes())
        .merge(crate::functions::routes())
        .merge(crate::ledger::routes())
        .fallback(async || problem(StatusCode::NOT_FOUND, "there is no such route".to_owned()))
        .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
});

pub(crate) async fn bind(address: &str) -> Result<TcpListener> {
    TcpListener::bind(address).await.map_err(|cause| {
        anyhow!(
            "cannot listen on `{address}`: {cause}\n  \
             fix: give --http a free HOST:PORT, such as 127.0.0.1:0, where port 0 picks one"
        )
    })
}

pub(crate) struct Port {
    pub bound: SocketAddr,
    pub url: String,
    /// For commands on this machine: the same, unless that takes TLS.
    pub local_url: String,
}

pub(crate) async fn serve(node: Arc<Node>, port: TcpListener) -> Result<Port> {
    node.home.token()?;
    let app = if node.is_head() { ROUTES.clone() } else { Router::new().fallback(portal::forward) };
    let app = app.layer(middleware::from_fn_with_state(node.home.clone(), authorize));
    let (app, bound) = (app.layer(Extension(node.clone())), port.local_addr()?);
    let (mut shown, mut local) = (bound, port);
    if bound.ip().is_unspecified() {
        shown.set_ip(Ipv4Addr::LOCALHOST.into());
    }
    let is_encrypted = !bound.ip().is_loopback() || node.options.certificate != [None, None];
    if is_encrypted {
        let hosts = node.presence.addresses.iter().filter_map(|address| address.split('/').nth(2));
        let names = hosts.map(str::to_owned).chain(["localhost".into(), shown.ip().to_string()]);
        let tls = listener::tls(&node.home, &node.options.certificate, names.collect())?;
        let port = std::mem::replace(&mut local, bind("127.0.0.1:0").await?);
        tokio::spawn(axum::serve(Listener::encrypted(port, tls), app.clone()).into_future());
    }
    let local_url = format!("http://{}", local.local_addr()?);
    tokio::spawn(axum::serve(Listener::plain(local), app).into_future());
    let url = if is_encrypted { format!("https://{shown}") } else { local_url.clone() };
    Ok(Port { bound, url, local_url })
}

pub(crate) fn bears(request: &Request, token: &str) -> bool {
    let expected = blake3::hash(format!("Bearer {token}").as_bytes());
    let given = request.headers().get(header::AUTHORIZATION);
    // Hashes are compared in constant time.
    given.is_some_and(|given| blake3::hash(given.as_bytes()) == expected)
}

/// The token is read each time, so that a new one counts at once.
async fn authorize(State(home): State<crate::Home>, request: Request, next: Next) -> Response {
    if home.token().is_ok_and(|token| bears(&request, &token)) {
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
        let status = if self.0.is::<Unknown>() {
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
        };
        problem(status, format!("{:#}", self.0))
    }
}
