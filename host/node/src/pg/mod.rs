//! The port for PostgreSQL clients. It is itself a client of the node's HTTP port, so it works at
//! any node. `docs/postgres.md` says what it takes.

mod casts;
mod catalogs;
mod parameters;
mod rows;
mod session;
mod statement;
mod values;

use crate::node::Node;
use crate::{Home, http};
use anyhow::{Context, Result, anyhow, bail};
use futures::{SinkExt, StreamExt};
use pgwire::api::auth::{self, DefaultServerParameterProvider};
use pgwire::api::{
    ClientInfo, ConnectionManager, PgWireConnectionState, PidSecretKeyGenerator,
    RandomPidSecretKeyGenerator,
};
use pgwire::error::ErrorInfo;
use pgwire::messages::startup::Authentication;
use pgwire::messages::{PgWireBackendMessage as Out, PgWireFrontendMessage as In};
use pgwire::tokio::TlsAcceptor;
use pgwire::tokio::server::{MaybeTls, PgWireMessageServerCodec, negotiate_tls};
use session::Session;
use std::future::poll_fn;
use std::net::SocketAddr;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio::time::timeout;
use tokio_util::codec::Framed;

const MAX_CONNECTIONS: usize = 256;
const MAX_MESSAGE_BYTES: usize = 16 << 20;
const TIME_TO_LOG_IN: Duration = Duration::from_secs(10);
/// What clients are told, since they choose their own queries by it.
const VERSION: &str = "14.0";

type Socket = Framed<MaybeTls, PgWireMessageServerCodec<()>>;

struct Port {
    home: Home,
    tls: Option<TlsAcceptor>,
    connections: Arc<ConnectionManager>,
    keys: RandomPidSecretKeyGenerator,
    /// A connection that only cancels another needs none.
    seats: Semaphore,
}

pub(crate) fn serve(node: &Node, listener: TcpListener) -> Result<SocketAddr> {
    let (bound, (connections, keys)) = (listener.local_addr()?, Default::default());
    let (home, tls, seats) =
        (node.home.clone(), http::tls_for(node, bound)?, Semaphore::new(MAX_CONNECTIONS));
    let (port, places) = (
        Arc::new(Port { home, tls, connections, keys, seats }),
        Arc::new(Semaphore::new(2 * MAX_CONNECTIONS)),
    );
    tokio::spawn(async move {
        while let Ok(place) = places.clone().acquire_owned().await {
            let Ok((socket, _)) = listener.accept().await else {
                tokio::time::sleep(Duration::from_millis(100)).await;
                continue;
            };
            let port = port.clone();
            tokio::spawn(async move {
                if let Err(why) = port.answer(socket).await {
                    tracing::debug!("closed a PostgreSQL connection: {why:#}");
                }
                drop(place);
            });
        }
    });
    Ok(bound)
}

/// The library would gather a message of a gigabyte.
async fn receive(socket: &mut Socket) -> Result<In> {
    poll_fn(|context| match socket.poll_next_unpin(context) {
        Poll::Pending if socket.read_buffer().len() > MAX_MESSAGE_BYTES => {
            Poll::Ready(Err(anyhow!("a message is too large")))
        }
        polled => polled.map(|message| Ok(message.context("the client has gone")??)),
    })
    .await
}

async fn refuse<T>(socket: &mut Socket, code: &str, why: &str) -> Result<T> {
    socket
        .send(Out::ErrorResponse(ErrorInfo::new("FATAL".into(), code.into(), why.into()).into()))
        .await?;
    bail!("{why}")
}

impl Port {
    async fn answer(&self, socket: TcpStream) -> Result<()> {
        let token = self.home.token()?;
        let Some(mut socket) = timeout(TIME_TO_LOG_IN, self.log_in(socket, &token)).await?? else {
            return Ok(());
        };
        let Ok(_seat) = self.seats.try_acquire() else {
            return refuse(
                &mut socket,
                "53300",
                &format!("the node has {MAX_CONNECTIONS} PostgreSQL connections; close one"),
            )
            .await;
        };
        let (process, key) = self.keys.generate(&socket);
        socket.set_pid_and_secret_key(process, key.clone());
        let (canceller, _registered) = self.connections.register(process, key);
        let mut parameters = DefaultServerParameterProvider::default();
        (parameters.server_version, parameters.time_zone) = (VERSION.to_owned(), "UTC".to_owned());
        (parameters.date_style, parameters.interval_style) =
            ("ISO, YMD".to_owned(), "postgres".to_owned());
        let session = Session::new(&self.home, canceller)?;
        auth::finish_authentication(&mut socket, &parameters).await?;
        session.serve(socket, || self.home.token().is_ok_and(|it| it == token)).await
    }

    /// `None` if the client came only to cancel a query.
    async fn log_in(&self, socket: TcpStream, token: &str) -> Result<Option<Socket>> {
        let mut socket =
            negotiate_tls(socket, self.tls.clone()).await?.context("it asked for TLS")?;
        match receive(&mut socket).await? {
            In::Startup(startup) => auth::protocol_negotiation(&mut socket, &startup).await?,
            In::CancelRequest(request) => {
                self.connections.cancel(request.pid, &request.secret_key).await;
                return Ok(None);
            }
            _ => bail!("it did not begin as PostgreSQL's clients do"),
        }
        if self.tls.is_some() && !socket.is_secure() {
            return refuse(
                &mut socket,
                "28000",
                "this port takes only TLS; connect with sslmode=require",
            )
            .await;
        }
        socket.set_state(PgWireConnectionState::AuthenticationInProgress);
        socket.send(Out::Authentication(Authentication::CleartextPassword)).await?;
        let In::PasswordMessageFamily(given) = receive(&mut socket).await? else {
            bail!("it gave no password")
        };
        if !http::is_token(&given.into_password()?.password, token) {
            return refuse(
                &mut socket,
                "28P01",
                "the password is wrong; give what `freshet token` prints",
            )
            .await;
        }
        Ok(Some(socket))
    }
}
