//! The routes that every node answers itself, head or not.

use super::Failure;
use crate::api::Token;
use crate::lock;
use crate::node::Node;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Extension, Json, Router};
use std::sync::Arc;

macro_rules! console {
    ($($name:literal),* $(,)?) => { &[$((concat!("/console/", $name), include_str!(concat!("../../console/", $name)))),*] };
}

const PAGE: &str = include_str!("../../console/index.html");
const FILES: &[(&str, &str)] = console![
    "api.js",
    "chart.js",
    "dom.js",
    "editor.js",
    "format.js",
    "icon.svg",
    "main.js",
    "results.js",
    "style.css",
    "tree.js",
    "pages/connectors.js",
    "pages/ledger.js",
    "pages/map.js",
    "pages/members.js",
    "pages/queries.js",
    "pages/query.js",
    "pages/sql.js",
];
/// The console loads nothing from elsewhere, and no text can become markup or script in it.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
                      base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'";

/// Those that need no token. They tell nothing of the federation.
pub(super) fn open() -> Router {
    let description = async || file("openapi.json", include_str!("openapi.json"));
    let routes = Router::new()
        .route("/", get(async || file("index.html", PAGE)))
        .route("/healthz", get(health))
        .route("/openapi.json", get(description));
    FILES.iter().fold(routes, |routes, &(path, text)| {
        routes.route(path, get(async move || file(path, text)))
    })
}

pub(super) fn guarded() -> Router {
    Router::new()
        .route("/v1/rotate/token", post(rotate_token))
        .route("/v1/rotate/key", post(rotate_key))
}

fn file(name: &str, text: &'static str) -> Response {
    let kind = match name.rsplit('.').next() {
        Some("html") => "text/html; charset=utf-8",
        Some("js") => "text/javascript; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "application/json",
    };
    let headers = [
        (header::CONTENT_TYPE, kind),
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::CACHE_CONTROL, "no-cache"),
    ];
    (headers, text).into_response()
}

async fn health(Extension(node): Extension<Arc<Node>>) -> (StatusCode, &'static str) {
    if lock(&node.expelled).is_some() {
        (StatusCode::SERVICE_UNAVAILABLE, "removed from the federation\n")
    } else if !node.is_head() && !node.mesh.is_linked(&node.head_name) {
        (StatusCode::SERVICE_UNAVAILABLE, "cannot reach its entity's head\n")
    } else {
        (StatusCode::OK, "ok\n")
    }
}

async fn rotate_token(Extension(node): Extension<Arc<Node>>) -> Result<Json<Token>, Failure> {
    node.home.replace_token()?;
    Ok(Json(Token { token: node.home.token()? }))
}

/// The node then starts anew, on the same ports.
async fn rotate_key(
    Extension(node): Extension<Arc<Node>>,
) -> Result<(StatusCode, Json<()>), Failure> {
    Ok(node.home.ask_for_key().map(|()| (StatusCode::ACCEPTED, Json(())))?)
}
