//! Lets a client's folder be used like a node's: a port on loopback, for this process alone, from
//! which each request goes to the entity's head over a link.

use crate::home::Home;
use crate::http::{self, problem};
use crate::peers::Removed;
use crate::random;
use crate::visitor::Visitor;
use anyhow::Result;
use axum::Router;
use axum::extract::Request;
use axum::http::StatusCode;
use axum::response::Response;
use freshet_federation::frames;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use tokio::net::TcpListener;
use tokio::runtime::{Builder, Runtime};

pub(super) struct Bridge {
    pub url: String,
    pub token: String,
    _runtime: Runtime,
}

struct Span {
    visitor: Visitor,
    token: String,
    /// Whether the last request got through.
    is_sound: AtomicBool,
}

impl Bridge {
    pub fn open(home: &Home) -> Result<Self> {
        let runtime = Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
        let token = blake3::Hash::from(random::<32>()).to_string();
        let url = runtime.block_on(async {
            let visitor = Visitor::start(home, &home.identity()?.node_seed).await?;
            let span = Arc::new(Span { visitor, token: token.clone(), is_sound: false.into() });
            let listener = TcpListener::bind("127.0.0.1:0").await?;
            let url = format!("http://{}", listener.local_addr()?);
            let app = Router::new().fallback(async move |request| span.cross(request).await);
            tokio::spawn(axum::serve(http::Listener::plain(listener), app).into_future());
            anyhow::Ok(url)
        })?;
        Ok(Self { url, token, _runtime: runtime })
    }
}

impl Span {
    async fn cross(&self, request: Request) -> Response {
        if !http::bears(&request, &self.token) {
            return problem(StatusCode::UNAUTHORIZED, "this port is one command's own".into());
        }
        let crossing = async {
            if !self.is_sound.swap(false, Relaxed) {
                self.visitor.look_around().await?;
            }
            http::exchange(self.visitor.open_to_head().await?, request, frames::Request::Client)
                .await
        };
        let entity = self.visitor.entity_name();
        match crossing.await {
            Ok(response) => {
                self.is_sound.store(true, Relaxed);
                response
            }
            Err(why) if why.is::<Removed>() => {
                problem(StatusCode::FORBIDDEN, format!("entity `{entity}`: {why}"))
            }
            Err(why) => problem(
                StatusCode::BAD_GATEWAY,
                format!("cannot reach entity `{entity}`: {why:#}\n  fix: have its node started"),
            ),
        }
    }
}
