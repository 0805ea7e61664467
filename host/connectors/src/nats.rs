//! NATS: a JetStream stream if the table names one, and else a plain subject.

use crate::declaration::{Declaration, Value};
use crate::settings::{Settings, address};
use crate::sink::{Messages, Sink};
use crate::source::Intake;
use crate::worker::{Fatal, in_time};
use crate::{Endpoint, tls};
use anyhow::{Context, Result, anyhow, bail};
use async_nats::jetstream::consumer::DeliverPolicy;
use async_nats::jetstream::consumer::push::OrderedConfig;
use async_nats::jetstream::message::PublishMessage;
use async_nats::jetstream::{self};
use async_nats::{Client, ConnectOptions, Event};
use async_trait::async_trait;
use freshet_model::Batch;
use futures::{Stream, StreamExt, TryStreamExt, stream};
use serde::{Deserialize, Serialize};
use std::pin::pin;
use std::time::Duration;
use tokio::sync::mpsc;

pub const SCHEMES: &[&str] = &["nats", "tls"];
const MODES: &[&str] = &["earliest-offset", "latest-offset"];

pub const DECLARATION: Declaration = Declaration {
    required: &["url"],
    options: &[
        &[
            ("url", Value::Url(SCHEMES)),
            ("subject", Value::Text),
            ("stream", Value::Text),
            ("scan.startup.mode", Value::OneOf(MODES)),
            ("token", Value::Credential),
            ("credentials", Value::Credential),
        ],
        tls::LOGIN,
        tls::OPTIONS,
    ],
    has_format: true,
};

struct Connection {
    client: Client,
    /// The library would mend these in silence, and they are to be shown.
    troubles: mpsc::Receiver<anyhow::Error>,
}

async fn connect(settings: &Settings) -> Result<Connection> {
    let (url, (sender, troubles)) = (settings.url("url", SCHEMES)?, mpsc::channel(1));
    let server = format!("the NATS server at {}", address(&url));
    let mut options = ConnectOptions::new().name("freshet").ping_interval(Duration::from_secs(15));
    options = options.tls_client_config(tls::config(settings)?);
    if url.scheme() != "tls" && !tls::is_asked_for(settings) {
        options = options.tls_optional();
    }
    options = match settings.login(&url) {
        Some((token, none)) if none.is_empty() && !url.username().is_empty() => {
            options.token(token)
        }
        Some((user, password)) => options.user_and_password(user, password),
        None => options,
    };
    if let Some(token) = settings.get("token") {
        options = options.token(token.to_owned());
    }
    if let Some(credentials) = settings.get("credentials") {
        options = options
            .credentials(credentials)
            .context("'credentials' is not the text of a .creds file")?;
    }
    let name = server.clone();
    let options = options.event_callback(move |event| {
        let trouble = match event {
            Event::Disconnected | Event::Closed => Some("the connection was lost".to_owned()),
            Event::SlowConsumer(_) => {
                Some("messages came faster than they were stored, and some were dropped".to_owned())
            }
            Event::ServerError(error) => Some(error.to_string()),
            _ => None,
        };
        drop(trouble.map(|why| sender.try_send(anyhow!("{name}: {why}"))));
        async {}
    });
    let client = in_time(options.connect(format!("{}://{}", url.scheme(), address(&url)))).await;
    Ok(Connection { client: client.context(server)?, troubles })
}

/// Messages, until there is trouble.
fn watched<T>(
    messages: impl Stream<Item = Result<T>>,
    mut troubles: mpsc::Receiver<anyhow::Error>,
) -> impl Stream<Item = Result<T>> {
    stream::select(messages, stream::poll_fn(move |context| troubles.poll_recv(context)).map(Err))
}

#[derive(Serialize, Deserialize)]
struct Place {
    stream: String,
    /// Tells it from a later stream of that name. In seconds since 1970.
    created: i64,
    next: u64,
}

pub async fn read(settings: &Settings, intake: &mut Intake<'_>) -> Result<()> {
    let Some(name) = settings.get("stream") else { return read_subject(settings, intake).await };
    let Connection { client, troubles } = connect(settings).await?;
    let stream = open_stream(&jetstream::new(client.clone()), name).await?;
    let (created, state) =
        (stream.cached_info().created.unix_timestamp(), &stream.cached_info().state);
    let is_from_now = settings.one_of("scan.startup.mode", MODES)? == Some("latest-offset");
    let next = if is_from_now { state.last_sequence + 1 } else { state.first_sequence.max(1) };
    let mut place = intake.place()?.unwrap_or(Place { stream: name.to_owned(), created, next });
    if (place.stream.as_str(), place.created) != (name, created) {
        bail!(Fatal(format!(
            "`{name}` is another stream than the one that the table has read\n  fix: drop the table, and create it again"
        )));
    } else if place.next < state.first_sequence {
        let (first, last) = (place.next, state.first_sequence - 1);
        intake.note_lapses(
            0,
            format!("messages {first} to {last} of `{name}` expired before they were read"),
        );
    }
    let config = OrderedConfig {
        deliver_subject: client.new_inbox(),
        deliver_policy: DeliverPolicy::ByStartSequence { start_sequence: place.next },
        filter_subject: settings.get("subject").unwrap_or_default().to_owned(),
        ..OrderedConfig::default()
    };
    let messages = in_time(in_time(stream.create_consumer(config)).await?.messages()).await?;
    let mut messages = pin!(watched(messages.map_err(Into::into), troubles));
    intake.commit(&place)?;
    intake.monitor.running();
    loop {
        let mut backlog = None;
        let gathered = intake.gather(&mut messages, |intake, message| {
            let info = message.info().map_err(|why| anyhow!(why))?;
            if info.stream_sequence >= place.next {
                intake.message(&message.payload, None, || {
                    format!("message {} of `{name}`", info.stream_sequence)
                })?;
                (place.next, backlog) = (info.stream_sequence + 1, Some(info.pending));
                intake.is_behind = info.pending > 0;
            }
            Ok(())
        });
        let gathered = gathered.await;
        intake.commit(&place)?;
        intake.monitor.update(|health| health.backlog = backlog);
        gathered?;
    }
}

async fn open_stream(
    context: &jetstream::Context,
    name: &str,
) -> Result<jetstream::stream::Stream> {
    let fix = "fix: create it, or correct 'stream'";
    in_time(context.get_stream(name))
        .await
        .map_err(|why| anyhow!("JetStream's stream `{name}`: {why}\n  {fix}"))
}

async fn read_subject(settings: &Settings, intake: &mut Intake<'_>) -> Result<()> {
    let subject = settings
        .get("subject")
        .ok_or(Fatal("the table has no 'subject' or 'stream'\n  fix: add one".into()))?;
    let Connection { client, troubles } = connect(settings).await?;
    let mut messages = pin!(watched(client.subscribe(subject.to_owned()).await?.map(Ok), troubles));
    in_time(client.flush()).await?;
    intake.monitor.running();
    loop {
        let gathered = intake.gather(&mut messages, |intake, message| {
            intake.message(&message.payload, None, || format!("a message on `{}`", message.subject))
        });
        let gathered = gathered.await;
        intake.commit(&()).and(gathered)?;
    }
}

pub struct Writer {
    connection: Connection,
    jetstream: Option<(jetstream::Context, String)>,
    subject: async_nats::Subject,
    id: String,
    messages: Messages,
}

impl Writer {
    pub async fn open(
        Endpoint { table, id, zone, .. }: &Endpoint,
        settings: &Settings,
    ) -> Result<Self> {
        let connection = connect(settings).await?;
        let jetstream = settings
            .get("stream")
            .map(|name| (jetstream::new(connection.client.clone()), name.to_owned()));
        if let Some((context, name)) = &jetstream {
            open_stream(context, name).await?;
        }
        let subject = settings.need("subject")?.into();
        Ok(Self {
            connection,
            jetstream,
            subject,
            id: id.clone(),
            messages: Messages::of(table, zone)?,
        })
    }

    async fn publish(&self, rows: &Batch, first: u64) -> Result<()> {
        let (messages, mut answers) = (self.messages.encode(rows)?, Vec::new());
        for (content, number) in messages.iter().zip(first..) {
            let (subject, content) = (self.subject.clone(), content.to_vec().into());
            let Some((context, stream)) = &self.jetstream else {
                self.connection.client.publish(subject, content).await?;
                continue;
            };
            let message = PublishMessage::build()
                .message_id(format!("{}-{number}", self.id))
                .expected_stream(stream);
            answers.push(context.send_publish(subject, message.payload(content)).await?);
        }
        for answer in answers {
            answer.await.with_context(|| {
                format!("JetStream did not store a message on `{}`", self.subject)
            })?;
        }
        Ok(self.connection.client.flush().await?)
    }
}

#[async_trait(?Send)]
impl Sink for Writer {
    /// Within the library's limit on answers that are awaited.
    fn most_rows(&self) -> usize {
        1000
    }

    async fn write(&mut self, rows: &Batch, first: u64) -> Result<()> {
        self.tend(false).await?;
        in_time(self.publish(rows, first)).await
    }

    async fn tend(&mut self, _: bool) -> Result<()> {
        self.connection.troubles.try_recv().map_or(Ok(()), Err)
    }
}
