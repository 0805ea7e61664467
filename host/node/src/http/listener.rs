//! Takes a bounded number of connections, with TLS or without.

use crate::home::Home;
use crate::node::Node;
use anyhow::{Context, Result, bail};
use freshet_store::Folder;
use std::io;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{self, Poll};
use std::time::Duration;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpListener;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::crypto::aws_lc_rs;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};

/// On loopback each attached query may have one. Further ones wait until one closes.
const LOCAL_CONNECTIONS: usize = 32_768;
const TLS_CONNECTIONS: usize = 512;
const TIME_TO_SHAKE_HANDS: Duration = Duration::from_secs(5);
/// After the system has refused a connection, as when the process has no file left.
const REST: Duration = Duration::from_millis(100);
const CERTIFICATE: &str = "http.crt";
const KEY: &str = "http.key";

trait Socket: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Socket for T {}

pub(crate) struct Connection {
    socket: Box<dyn Socket>,
    _room: OwnedSemaphorePermit,
}

pub(crate) struct Listener {
    address: io::Result<SocketAddr>,
    accepted: mpsc::Receiver<(Connection, SocketAddr)>,
}

impl Listener {
    pub fn plain(port: TcpListener) -> Self {
        Self::start(port, None, LOCAL_CONNECTIONS)
    }

    pub(super) fn encrypted(port: TcpListener, tls: TlsAcceptor) -> Self {
        Self::start(port, Some(tls), TLS_CONNECTIONS)
    }

    fn start(port: TcpListener, tls: Option<TlsAcceptor>, most: usize) -> Self {
        let ((ready, accepted), address) = (mpsc::channel(1), port.local_addr());
        let places = Arc::new(Semaphore::new(most));
        tokio::spawn(async move {
            while let Ok(_room) = places.clone().acquire_owned().await {
                let Ok((socket, from)) = port.accept().await else {
                    sleep(REST).await;
                    continue;
                };
                drop(socket.set_nodelay(true));
                let (ready, tls) = (ready.clone(), tls.clone());
                tokio::spawn(async move {
                    let socket: Box<dyn Socket> = match tls {
                        None => Box::new(socket),
                        Some(tls) => Box::new(
                            timeout(TIME_TO_SHAKE_HANDS, tls.accept(socket)).await.ok()?.ok()?,
                        ),
                    };
                    ready.send((Connection { socket, _room }, from)).await.ok()
                });
            }
        });
        Self { address, accepted }
    }
}

impl axum::serve::Listener for Listener {
    type Io = Connection;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (Connection, SocketAddr) {
        match self.accepted.recv().await {
            Some(accepted) => accepted,
            None => std::future::pending().await,
        }
    }

    fn local_addr(&self) -> io::Result<SocketAddr> {
        self.address.as_ref().copied().map_err(|error| error.kind().into())
    }
}

impl AsyncRead for Connection {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut task::Context,
        into: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_read(cx, into)
    }
}

impl AsyncWrite for Connection {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut task::Context,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.socket).poll_write(cx, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut task::Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut task::Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_shutdown(cx)
    }
}

/// What a port at this address is to use, which on loopback may be nothing.
pub(crate) fn tls_for(node: &Node, bound: SocketAddr) -> Result<Option<TlsAcceptor>> {
    let hosts = node.presence.addresses.iter().filter_map(|address| address.split('/').nth(2));
    let names = hosts
        .map(str::to_owned)
        .chain(["localhost".into(), super::reachable(bound).ip().to_string()]);
    let is_encrypted = !bound.ip().is_loopback() || node.options.certificate != [None, None];
    is_encrypted.then(|| tls(&node.home, &node.options.certificate, names.collect())).transpose()
}

/// With the files that are `given`, or else with a certificate for `names` that the node signs
/// itself, once.
fn tls(home: &Home, given: &[Option<PathBuf>; 2], names: Vec<String>) -> Result<TlsAcceptor> {
    let [certificate, key] = match given {
        [Some(certificate), Some(key)] => [certificate.clone(), key.clone()],
        [None, None] => {
            let folder = Folder::at(home.path());
            if folder.read(CERTIFICATE)?.is_none() {
                let made = rcgen::generate_simple_self_signed(names)?;
                folder.write(KEY, made.key_pair.serialize_pem().as_bytes())?;
                folder.write(CERTIFICATE, made.cert.pem().as_bytes())?;
            }
            [CERTIFICATE, KEY].map(|name| home.path().join(name))
        }
        _ => bail!(
            "only one of `http.certificate` and `http.key` is set\n  fix: set both, or neither"
        ),
    };
    let unfit = |path: &PathBuf, what| format!("{}: this is not {what} in PEM", path.display());
    let chain = CertificateDer::pem_file_iter(&certificate)
        .and_then(Iterator::collect::<Result<Vec<_>, _>>);
    let chain = chain.with_context(|| unfit(&certificate, "a certificate"))?;
    // The cause might quote the file.
    let secret = PrivateKeyDer::from_pem_file(&key)
        .ok()
        .with_context(|| unfit(&key, "a readable private key"))?;
    let config = ServerConfig::builder_with_provider(aws_lc_rs::default_provider().into());
    let config = config.with_safe_default_protocol_versions()?.with_no_client_auth();
    let mismatch =
        || format!("{} is no certificate for the key {}", certificate.display(), key.display());
    Ok(Arc::new(config.with_single_cert(chain, secret).with_context(mismatch)?).into())
}
