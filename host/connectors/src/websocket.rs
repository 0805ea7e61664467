//! A WebSocket client. The protocol has no way to resume.

use crate::declaration::{Declaration, Value};
use crate::settings::{Settings, address};
use crate::sink::{Messages, Sink};
use crate::source::{Intake, MAX_MESSAGE_BYTES};
use crate::worker::in_time;
use crate::{Endpoint, http, tls};
use anyhow::{Context, Result, bail, ensure};
use async_trait::async_trait;
use freshet_model::Batch;
use futures::{FutureExt, SinkExt, StreamExt, stream};
use std::pin::pin;
use std::time::Duration;
use tokio::net::TcpStream;
use tokio_tungstenite::tungstenite::client::IntoClientRequest;
use tokio_tungstenite::tungstenite::protocol::WebSocketConfig;
use tokio_tungstenite::tungstenite::{Bytes, Message};
use tokio_tungstenite::{Connector, MaybeTlsStream, WebSocketStream};

const SCHEMES: &[&str] = &["ws", "wss"];
/// After this long with nothing from the server it is pinged, and after as long again it is lost.
const SILENCE: Duration = Duration::from_secs(15);

pub const DECLARATION: Declaration = Declaration {
    required: &["url"],
    options: &[
        &[("url", Value::Url(SCHEMES)), ("subscribe", Value::Text)],
        http::OPTIONS,
        tls::LOGIN,
        tls::OPTIONS,
    ],
    has_format: true,
};

type Socket = WebSocketStream<MaybeTlsStream<TcpStream>>;

async fn connect(settings: &Settings) -> Result<Socket> {
    let url = settings.url("url", SCHEMES)?;
    tls::refuse_unused(settings, url.scheme(), "wss")?;
    let mut request = url.as_str().into_client_request()?;
    request.headers_mut().extend(http::headers(settings, &url)?);
    let limits = WebSocketConfig::default().max_message_size(Some(4 * MAX_MESSAGE_BYTES));
    let connector = Connector::Rustls(tls::config(settings)?.into());
    let connecting = tokio_tungstenite::connect_async_tls_with_config(
        request,
        Some(limits),
        true,
        Some(connector),
    );
    let (mut socket, _) = in_time(connecting)
        .await
        .with_context(|| format!("the WebSocket server at {}", address(&url)))?;
    if let Some(greeting) = settings.get("subscribe") {
        in_time(socket.send(Message::text(greeting))).await?;
    }
    Ok(socket)
}

/// Takes what the server sent, unless that is the end.
fn received(
    next: Option<Result<Message, tokio_tungstenite::tungstenite::Error>>,
) -> Result<Message> {
    match next.transpose().context("the connection was lost")? {
        Some(Message::Close(Some(frame))) => bail!("the server closed the connection: {frame}"),
        None | Some(Message::Close(None)) => bail!("the server closed the connection"),
        Some(message) => Ok(message),
    }
}

async fn next_data(socket: &mut Socket) -> Result<Bytes> {
    let mut is_pinged = false;
    loop {
        match tokio::time::timeout(SILENCE, socket.next()).await.map(received) {
            Ok(Ok(message @ (Message::Text(_) | Message::Binary(_)))) => {
                return Ok(message.into_data());
            }
            Ok(other) => is_pinged = other.map(|_| false)?,
            Err(_) => {
                ensure!(
                    !std::mem::replace(&mut is_pinged, true),
                    "the server has stopped answering"
                );
                in_time(socket.send(Message::Ping(Bytes::new()))).await?;
            }
        }
    }
}

pub async fn read(settings: &Settings, intake: &mut Intake<'_>) -> Result<()> {
    let socket = connect(settings).await?;
    intake.monitor.running();
    let mut messages = pin!(stream::unfold(socket, async |mut socket| Some((
        next_data(&mut socket).await,
        socket
    ))));
    loop {
        let gathered = intake
            .gather(&mut messages, |intake, data| {
                intake.message(&data, None, || "a message".into())
            })
            .await;
        intake.commit(&()).and(gathered)?;
    }
}

pub struct Writer {
    socket: Socket,
    messages: Messages,
}

impl Writer {
    pub async fn open(
        Endpoint { table, zone, .. }: &Endpoint,
        settings: &Settings,
    ) -> Result<Self> {
        Ok(Self { socket: connect(settings).await?, messages: Messages::of(table, zone)? })
    }

    /// A server answers a ping only when it has read all that came before.
    async fn send(&mut self, rows: &Batch, first: u64) -> Result<()> {
        let is_binary = self.messages.0.format() == freshet_formats::Format::Avro;
        for content in self.messages.encode(rows)?.iter() {
            let text = std::str::from_utf8(content).ok().filter(|_| !is_binary);
            self.socket
                .feed(text.map_or_else(|| Message::binary(content.to_vec()), Message::text))
                .await?;
        }
        let mark = Bytes::from(first.to_string());
        self.socket.send(Message::Ping(mark.clone())).await?;
        while received(self.socket.next().await)? != Message::Pong(mark.clone()) {}
        Ok(())
    }
}

#[async_trait(?Send)]
impl Sink for Writer {
    fn most_rows(&self) -> usize {
        1000
    }

    async fn write(&mut self, rows: &Batch, first: u64) -> Result<()> {
        in_time(self.send(rows, first)).await
    }

    async fn tend(&mut self, is_last: bool) -> Result<()> {
        if is_last {
            drop(in_time(self.socket.close(None)).await);
            return Ok(());
        }
        // Reading is what answers the server's pings.
        std::iter::from_fn(|| self.socket.next().now_or_never())
            .try_for_each(|next| received(next).map(drop))
    }
}
