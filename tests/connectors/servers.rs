//! Servers on loopback that can be stopped, and started again at the same address.

use crate::nodes::eventually;
use rcgen::{BasicConstraints, CertificateParams, DnType, IsCa, KeyPair};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::os::unix::fs::PermissionsExt;
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::thread::JoinHandle;
use tempfile::TempDir;

/// Below those that the system hands out, so that it stays free while its server is down.
pub fn free_port() -> u16 {
    static TAKEN: AtomicU32 = AtomicU32::new(0);
    let next =
        || 20_000 + (std::process::id() % 50 * 200 + TAKEN.fetch_add(1, Ordering::Relaxed)) as u16;
    std::iter::repeat_with(next)
        .find(|&port| TcpListener::bind(("127.0.0.1", port)).is_ok())
        .unwrap()
}

/// A folder that a server may use under another user's name.
pub fn open_folder() -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    std::fs::set_permissions(folder.path(), std::fs::Permissions::from_mode(0o777)).unwrap();
    folder
}

/// An outside program, which is stopped when dropped.
pub struct Program {
    command: Command,
    port: u16,
    /// The signal that stops it.
    signal: i32,
    child: Option<Child>,
}

impl Program {
    pub fn new(mut command: Command, port: u16, signal: i32) -> Self {
        command.stdout(Stdio::null()).stderr(Stdio::null());
        let mut program = Self { command, port, signal, child: None };
        program.start();
        program
    }

    pub fn start(&mut self) {
        let command = &mut self.command;
        let child =
            command.spawn().unwrap_or_else(|why| panic!("{command:?}: {why}; see .ci/tools"));
        let child = self.child.insert(child);
        eventually("the server listens", || {
            assert_eq!(child.try_wait().unwrap(), None, "{command:?}");
            TcpStream::connect(("127.0.0.1", self.port)).is_ok()
        });
    }

    pub fn stop(&mut self) {
        if let Some(mut child) = self.child.take()
            && child.try_wait().unwrap().is_none()
        {
            // SAFETY: `kill` takes no pointers, and the id is that of a child not yet waited for.
            unsafe { libc::kill(child.id() as i32, self.signal) };
            child.wait().unwrap();
        }
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        self.stop();
    }
}

/// Answers each connection on a thread. Dropping it cuts them all.
pub struct Listener {
    port: u16,
    is_stopped: Arc<AtomicBool>,
    accepting: Option<JoinHandle<()>>,
}

impl Listener {
    pub fn new(
        port: u16,
        answer: impl Fn(TcpStream) -> Option<()> + Clone + Send + 'static,
    ) -> Self {
        let (listener, is_stopped) =
            (TcpListener::bind(("127.0.0.1", port)).unwrap(), Arc::<AtomicBool>::default());
        let stopped = is_stopped.clone();
        let accepting = std::thread::spawn(move || {
            let mut open = Vec::new();
            for socket in
                listener.incoming().flatten().take_while(|_| !stopped.load(Ordering::SeqCst))
            {
                let (answer, own) = (answer.clone(), socket.try_clone().unwrap());
                open.push(socket.try_clone().unwrap());
                std::thread::spawn(move || (answer(socket), own.shutdown(Shutdown::Both)));
            }
            open.iter().for_each(|socket| drop(socket.shutdown(Shutdown::Both)));
        });
        Self { port, is_stopped, accepting: Some(accepting) }
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        self.is_stopped.store(true, Ordering::SeqCst);
        drop(TcpStream::connect(("127.0.0.1", self.port)));
        self.accepting.take().map(JoinHandle::join);
    }
}

/// `ca.pem`, and `cert.pem` and `key.pem`, which it has signed for 127.0.0.1.
pub struct Certificates(TempDir);

impl Certificates {
    pub fn new() -> Self {
        let (ca_key, key) = (KeyPair::generate().unwrap(), KeyPair::generate().unwrap());
        let mut ca = CertificateParams::default();
        ca.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        ca.distinguished_name.push(DnType::CommonName, "test authority");
        let ca = ca.self_signed(&ca_key).unwrap();
        let names = CertificateParams::new(["127.0.0.1".to_owned()]).unwrap();
        let signed = names.signed_by(&key, &ca, &ca_key).unwrap();
        let all = Self(open_folder());
        for (name, text) in [("ca", ca.pem()), ("cert", signed.pem()), ("key", key.serialize_pem())]
        {
            std::fs::write(all.path(name), text).unwrap();
        }
        all
    }

    pub fn path(&self, name: &str) -> String {
        format!("{}/{name}.pem", self.0.path().display())
    }

    /// Takes TLS at the port that it gives, and passes the plain text on to another.
    pub fn shield(&self, plain: u16) -> (Listener, u16) {
        let chain = vec![CertificateDer::from_pem_file(self.path("cert")).unwrap()];
        let key = PrivateKeyDer::from_pem_file(self.path("key")).unwrap();
        let provider = rustls::crypto::aws_lc_rs::default_provider().into();
        let config = rustls::ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions();
        let config = config.unwrap().with_no_client_auth().with_single_cert(chain, key).unwrap();
        let (acceptor, port) = (tokio_rustls::TlsAcceptor::from(Arc::new(config)), free_port());
        let pass_on = move |socket: TcpStream| {
            socket.set_nonblocking(true).ok()?;
            block_on(async {
                let mut outer =
                    acceptor.accept(tokio::net::TcpStream::from_std(socket).ok()?).await.ok()?;
                let mut inner = tokio::net::TcpStream::connect(("127.0.0.1", plain)).await.ok()?;
                tokio::io::copy_bidirectional(&mut outer, &mut inner).await.ok().map(drop)
            })
        };
        (Listener::new(port, pass_on), port)
    }
}

pub fn block_on<T>(work: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(work)
}
