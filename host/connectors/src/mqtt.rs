//! MQTT 3.1.1. A source keeps a session at the broker, and acknowledges a message once it is stored.

use crate::declaration::{Declaration, Value};
use crate::settings::{Settings, address};
use crate::sink::{Messages, Sink};
use crate::source::{Intake, MAX_MESSAGE_BYTES};
use crate::worker::{Fatal, Task, in_time};
use crate::{Endpoint, tls};
use anyhow::{Context, Result, anyhow, bail, ensure};
use async_trait::async_trait;
use freshet_model::Batch;
use rumqttc::{
    AsyncClient, ConnectReturnCode, ConnectionError, Event, MqttOptions, Packet, QoS,
    SubscribeReasonCode, TlsConfiguration, Transport,
};
use std::pin::pin;
use std::time::Duration;
use tokio::sync::mpsc;

const SCHEMES: &[&str] = &["mqtt", "mqtts"];
/// A broker cannot have more messages unacknowledged.
const WAITING_REQUESTS: usize = 1 << 16;
const WAITING_PACKETS: usize = 64;
/// That the protocol allows.
const LARGEST_PACKET: usize = 256 << 20;

pub const DECLARATION: Declaration = Declaration {
    required: &["url", "topic"],
    options: &[
        &[
            ("url", Value::Url(SCHEMES)),
            ("topic", Value::Text),
            ("qos", Value::OneOf(&["0", "1"])),
            ("client-id", Value::Text),
        ],
        tls::LOGIN,
        tls::OPTIONS,
    ],
    has_format: true,
};

struct Session {
    client: AsyncClient,
    packets: mpsc::Receiver<Result<Packet>>,
    qos: QoS,
    /// Whether the broker had kept it.
    is_resumed: bool,
    _polling: Task,
}

impl Session {
    async fn open(settings: &Settings, client_id: String, is_kept: bool) -> Result<Self> {
        let url = settings.url("url", SCHEMES)?;
        let (is_secure, host) = (url.scheme() == "mqtts", url.host_str().unwrap_or_default());
        tls::refuse_unused(settings, url.scheme(), "mqtts")?;
        let mut options = MqttOptions::new(
            client_id,
            host,
            url.port().unwrap_or(if is_secure { 8883 } else { 1883 }),
        );
        options
            .set_clean_session(!is_kept)
            .set_manual_acks(true)
            .set_keep_alive(Duration::from_secs(15));
        // One that could not be received would never be acknowledged, and would come again for ever.
        options.set_max_packet_size(LARGEST_PACKET, 4 * MAX_MESSAGE_BYTES);
        if let Some((user, password)) = settings.login(&url) {
            options.set_credentials(user, password);
        }
        if is_secure {
            options.set_transport(Transport::Tls(TlsConfiguration::Rustls(
                tls::config(settings)?.into(),
            )));
        }
        let ((client, mut events), (sender, packets)) =
            (AsyncClient::new(options, WAITING_REQUESTS), mpsc::channel(WAITING_PACKETS));
        events.network_options.set_tcp_nodelay(true);
        let broker = format!("the MQTT broker at {}", address(&url));
        let _polling = Task::spawn(async move {
            loop {
                match events.poll().await {
                    Ok(Event::Incoming(Packet::PingResp) | Event::Outgoing(_)) => {}
                    Ok(Event::Incoming(packet)) => drop(sender.send(Ok(packet)).await),
                    Err(ConnectionError::ConnectionRefused(
                        ConnectReturnCode::NotAuthorized | ConnectReturnCode::BadUserNamePassword,
                    )) => {
                        let why = "it does not take this name and password\n  fix: correct 'username' and 'password'";
                        return drop(sender.send(Err(anyhow!("{broker}: {why}"))).await);
                    }
                    Err(why) => return drop(sender.send(Err(anyhow!("{broker}: {why}"))).await),
                }
            }
        });
        let qos = if settings.get("qos") == Some("0") { QoS::AtMostOnce } else { QoS::AtLeastOnce };
        let mut session = Self { client, packets, qos, is_resumed: false, _polling };
        let Packet::ConnAck(answer) = session.next().await? else {
            bail!("the broker did not accept the connection")
        };
        Ok(Self { is_resumed: answer.session_present, ..session })
    }

    async fn next(&mut self) -> Result<Packet> {
        in_time(async { self.packets.recv().await.context("the connection is closed")? }).await
    }
}

/// Some brokers take no more than 23 characters.
fn client_id(of: &[&str]) -> String {
    format!("freshet-{:.15}", blake3::hash(of.join("\0").as_bytes()).to_hex())
}

pub async fn read(settings: &Settings, intake: &mut Intake<'_>) -> Result<()> {
    let (topic, given) =
        (settings.need("topic")?, settings.get("client-id").filter(|it| !it.is_empty()));
    ensure!(
        rumqttc::valid_filter(topic),
        Fatal(format!("`{topic}` is no MQTT topic filter\n  fix: correct 'topic'"))
    );
    let id = given.map_or_else(|| client_id(&[&intake.endpoint.id, topic]), str::to_owned);
    let Session { client, mut packets, qos, is_resumed, _polling } =
        Session::open(settings, id, given.is_some() || !intake.endpoint.is_passing).await?;
    let mut subscribed = intake.place::<Option<String>>()?.flatten();
    if subscribed.is_some() && !is_resumed {
        intake.note_lapses(
            0,
            "the broker had not kept the session, so messages may have been missed".into(),
        );
    }
    // Subscribing again would bring the retained messages again.
    if is_resumed && subscribed.as_deref() == Some(topic) {
        intake.monitor.running();
    } else {
        if let Some(earlier) = subscribed.as_deref().filter(|_| is_resumed) {
            client.unsubscribe(earlier).await?;
        }
        client.subscribe(topic, qos).await?;
    }
    let mut packets = pin!(futures::stream::poll_fn(|context| packets.poll_recv(context)));
    loop {
        let mut taken = Vec::new();
        let gathered = intake.gather(&mut packets, |intake, packet| match packet {
            Packet::Publish(message) => {
                intake.message(&message.payload, None, || {
                    format!("a message on `{}`", message.topic)
                })?;
                taken.push(message);
                Ok(())
            }
            Packet::SubAck(answer) => {
                ensure!(
                    !answer.return_codes.contains(&SubscribeReasonCode::Failure),
                    "the broker does not let this user read `{topic}`"
                );
                subscribed = Some(topic.to_owned());
                intake.monitor.running();
                Ok(())
            }
            _ => Ok(()),
        });
        let gathered = gathered.await;
        // What was not acknowledged comes again.
        if gathered.is_ok() || qos == QoS::AtMostOnce {
            intake.commit(&subscribed)?;
        }
        gathered?;
        taken.iter().try_for_each(|message| {
            client.try_ack(message).context("the broker closed the connection")
        })?;
    }
}

pub struct Writer {
    session: Session,
    topic: String,
    messages: Messages,
}

impl Writer {
    pub async fn open(
        Endpoint { table, id, zone, .. }: &Endpoint,
        settings: &Settings,
    ) -> Result<Self> {
        let topic = settings.need("topic")?.to_owned();
        ensure!(
            rumqttc::valid_topic(&topic),
            Fatal(format!("`{topic}` has a wildcard\n  fix: write to a table with one topic"))
        );
        // A source on the same table would be thrown out by a second client with its id.
        let id = settings
            .get("client-id")
            .map_or_else(|| client_id(&[id]), |given| format!("{given}-{id}"));
        Ok(Self {
            session: Session::open(settings, id, false).await?,
            topic,
            messages: Messages::of(table, zone)?,
        })
    }
}

#[async_trait(?Send)]
impl Sink for Writer {
    fn most_rows(&self) -> usize {
        1000
    }

    async fn write(&mut self, rows: &Batch, _: u64) -> Result<()> {
        // The last is always acknowledged, so that even at QoS 0 none outruns the connection.
        let (session, mut unacknowledged) = (&mut self.session, 0);
        for (row, message) in self.messages.encode(rows)?.iter().enumerate() {
            let qos = if row + 1 == rows.rows { QoS::AtLeastOnce } else { session.qos };
            unacknowledged += usize::from(qos == QoS::AtLeastOnce);
            // If the connection is lost, the next packet says why.
            drop(session.client.try_publish(&self.topic, qos, false, message));
        }
        while unacknowledged > 0 {
            unacknowledged -= usize::from(matches!(session.next().await?, Packet::PubAck(_)));
        }
        Ok(())
    }

    async fn tend(&mut self, _: bool) -> Result<()> {
        self.session.packets.try_recv().map_or(Ok(()), |packet| packet.map(drop))
    }
}
