//! Makes every node a portal: a processor passes each request on to its head, over a link.

use super::{Failure, MAX_BODY_BYTES, ROUTES, clients, problem};
use crate::node::Node;
use crate::peers::{self, CHUNK_BYTES, grant, receive_answer, send};
use anyhow::Result;
use axum::Extension;
use axum::body::Body;
use axum::extract::Request;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use freshet_federation::internal::{HttpAnswer, HttpRequest, Internal};
use freshet_federation::{Enrolment, frames};
use freshet_net::{Closed, Link, LinkSender};
use futures::{StreamExt, stream};
use std::sync::Arc;
use tower_service::Service;

/// How a request came, if not through the head's own port.
#[derive(Clone)]
pub(crate) enum Via {
    Processor(String),
    Client(Enrolment),
}

pub(super) async fn forward(Extension(node): Extension<Arc<Node>>, request: Request) -> Response {
    let (head, name) = (&node.head_name, &node.name);
    let fix = format!("fix: start the node of `{head}`; processor `{name}` passes commands to it");
    let link = match peers::open_soon(&node, node.id).await {
        Ok(link) => link,
        Err(cause) => {
            let error = format!("cannot reach the entity's head, `{head}`: {cause:#}\n  {fix}");
            return problem(StatusCode::SERVICE_UNAVAILABLE, error);
        }
    };
    let wrap = |request| frames::Request::Internal(Internal::Http(request));
    exchange(link, request, wrap).await.unwrap_or_else(|cause| {
        let error = format!("lost the entity's head, `{head}`: {cause:#}\n  {fix}");
        problem(StatusCode::BAD_GATEWAY, error)
    })
}

pub(crate) async fn exchange(
    mut link: Link,
    request: Request,
    wrap: fn(HttpRequest) -> frames::Request,
) -> Result<Response> {
    let (parts, body) = request.into_parts();
    let request = HttpRequest {
        method: parts.method.to_string(),
        target: parts.uri.to_string(),
        content_type: content_type(&parts.headers),
    };
    send(&link, &wrap(request)).await?;
    send_body(link.sender(), body).await?;
    let HttpAnswer { status, content_type } = receive_answer(&mut link).await?;
    let chunks = stream::try_unfold(link, async |mut link| {
        let chunk = link.receive().await?;
        Ok::<_, Closed>((!chunk.is_empty()).then_some((chunk, link)))
    });
    let mut response = Response::builder().status(status);
    if let Some(kind) = content_type {
        response = response.header(header::CONTENT_TYPE, kind);
    }
    Ok(response.body(Body::from_stream(chunks))?)
}

/// The head's side. The link closing is the client going away.
pub(crate) async fn answer(
    node: &Arc<Node>,
    via: Via,
    HttpRequest { method, target, content_type: kind }: HttpRequest,
    mut link: Link,
) -> Result<()> {
    let mut body = Vec::new();
    loop {
        match link.receive().await? {
            chunk if chunk.is_empty() => break,
            // What is above the limit already is enough for the route to refuse it.
            _ if body.len() > MAX_BODY_BYTES => {}
            chunk => {
                body.extend_from_slice(&chunk);
                let wait = if let Via::Client(it) = &via {
                    clients::charge(node, it, chunk.len())
                } else {
                    Default::default()
                };
                if !wait.is_zero() {
                    tokio::time::sleep(wait).await;
                }
            }
        }
    }
    node.started.wait().await;
    let mut request = Request::builder().method(method.as_str()).uri(target);
    if let Some(kind) = kind {
        request = request.header(header::CONTENT_TYPE, kind);
    }
    let request = request.extension(node.clone()).extension(via.clone()).body(Body::from(body))?;
    let (method, path) = (request.method().clone(), request.uri().path().to_owned());
    let answering = async {
        if let Via::Client(client) = &via
            && let Err(why) = clients::permit(node, client, method.as_str(), &path).await
        {
            return Ok(Failure::from(why).into_response());
        }
        ROUTES.clone().call(request).await
    };
    let (parts, body) = tokio::select! {
        response = answering => response?.into_parts(),
        _ = link.receive() => return Ok(()),
    };
    let (status, content_type) = (parts.status.as_u16(), content_type(&parts.headers));
    grant(&link, HttpAnswer { status, content_type }).await?;
    send_body(link.sender(), body).await
}

async fn send_body(to: &LinkSender, body: Body) -> Result<()> {
    let mut chunks = body.into_data_stream();
    while let Some(mut chunk) = chunks.next().await.transpose()? {
        while !chunk.is_empty() {
            to.send(chunk.split_to(chunk.len().min(CHUNK_BYTES))).await?;
        }
    }
    Ok(to.send(Vec::new()).await?)
}

fn content_type(headers: &HeaderMap) -> Option<String> {
    Some(headers.get(header::CONTENT_TYPE)?.to_str().ok()?.to_owned())
}
