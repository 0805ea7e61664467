//! Server-sent events, resumed from the last one's id.

use crate::declaration::{Declaration, Value};
use crate::settings::Settings;
use crate::source::{Intake, MAX_MESSAGE_BYTES};
use crate::{http, tls};
use anyhow::{Result, ensure};
use futures::{TryStreamExt, stream};
use reqwest::StatusCode;
use reqwest::header::{ACCEPT, CONTENT_TYPE};
use sse_stream::{Sse, SseByteStream};
use std::cell::Cell;
use std::io;
use std::pin::pin;
use std::time::Duration;

const KIND: &str = "text/event-stream";
const LONGEST_SILENCE: Duration = Duration::from_secs(120);

pub const DECLARATION: Declaration = Declaration {
    required: &["url"],
    options: &[
        &[("url", Value::Url(http::SCHEMES)), ("events", Value::Text), ("timeout", Value::Time)],
        http::OPTIONS,
        tls::LOGIN,
        tls::OPTIONS,
    ],
    has_format: true,
};

pub async fn read(settings: &Settings, intake: &mut Intake<'_>) -> Result<()> {
    let ((client, url), mut last_id) =
        (http::client(settings)?, intake.place::<Option<String>>()?.flatten());
    let mut request = client.get(url.clone()).header(ACCEPT, KIND);
    if let Some(id) = &last_id {
        request = request.header("Last-Event-ID", id);
    }
    let response = http::send(request, &url).await?;
    // That is how a server says that no more will come.
    if response.status() == StatusCode::NO_CONTENT {
        return Ok(());
    }
    let kind =
        response.headers().get(CONTENT_TYPE).and_then(|it| it.to_str().ok()).unwrap_or("nothing");
    ensure!(
        kind.starts_with(KIND),
        "the server sends {kind}, and not {KIND}\n  fix: correct 'url'"
    );
    intake.monitor.running();

    let silence = settings.time("timeout")?.unwrap_or(LONGEST_SILENCE);
    let unparsed = &Cell::new(0);
    let chunks = stream::try_unfold(response, |mut response| async move {
        let chunk = tokio::time::timeout(silence, response.chunk()).await;
        let chunk = chunk
            .map_err(|_| io::Error::other(format!("the server was silent for {silence:?}")))?;
        let chunk = chunk.map_err(|why| io::Error::other(why.without_url()))?;
        unparsed.set(unparsed.get() + chunk.as_ref().map_or(0, |it| it.len()));
        if unparsed.get() > 4 * MAX_MESSAGE_BYTES {
            return Err(io::Error::other(format!(
                "an event is above {} MiB",
                4 * (MAX_MESSAGE_BYTES >> 20)
            )));
        }
        Ok(chunk.map(|chunk| (chunk, response)))
    });
    let mut events = pin!(SseByteStream::new(chunks).map_err(|why| anyhow::anyhow!("{why}")));
    let is_wanted = |name: &str| {
        settings.get("events").is_none_or(|all| all.split([';', ',']).any(|it| it.trim() == name))
    };
    loop {
        let gathered = intake.gather(&mut events, |intake, Sse { event, data, id, .. }| {
            unparsed.set(0);
            if let Some(data) = data.filter(|_| is_wanted(event.as_deref().unwrap_or("message"))) {
                intake.message(data.as_bytes(), None, || {
                    id.as_ref().map_or("an event".into(), |id| format!("event {id:.80}"))
                })?;
            }
            if let Some(id) = id {
                last_id = Some(id)
                    .filter(|id| (1..=4096).contains(&id.len()) && !id.contains(char::is_control));
            }
            Ok(())
        });
        let gathered = gathered.await;
        intake.commit(&last_id).and(gathered)?;
    }
}
