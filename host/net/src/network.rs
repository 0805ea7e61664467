//! A node's place on the network: dials peers, and opens and accepts links.

use crate::address::{Address, check_advertised};
use crate::behaviour::build_swarm;
use crate::dial::{Dialler, are_refusals, staggered};
use crate::driver::{Command, Driver};
use crate::keys::{keypair, peer_id, peer_key, public_key};
use crate::link::{Link, MAX_FRAME_BYTES, STRANGER_FRAME_BYTES};
use crate::listen::Listening;
use crate::shared::{Peer, Route, Shared};
use crate::{Config, Error, Listen, Member, PeerKey, root_cause};
use futures::StreamExt;
use libp2p::{Stream, StreamProtocol};
use libp2p_stream::{Control, IncomingStreams};
use std::io::ErrorKind;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::{OwnedSemaphorePermit, mpsc};
use tokio::time::{sleep, timeout};

/// Versions are agreed inside a link, so this name never changes.
const PROTOCOL: StreamProtocol = StreamProtocol::new("/freshet/link");
const QUEUED_COMMANDS: usize = 64;
/// How long a peer that was reached through a relay gets to dial back, so that links avoid the relay.
const TIME_TO_DIAL_BACK: Duration = Duration::from_millis(500);
/// How long a connection that has been replaced still gets to open a link.
const TIME_TO_ANSWER: Duration = Duration::from_millis(250);
/// How long a starting node waits for its places at relays.
const TIME_TO_RESERVE: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub struct Network {
    control: Control,
    dialler: Dialler,
    listening: Vec<String>,
    addresses: Vec<String>,
}

/// The links that peers open. Accept them promptly: libp2p drops those that have to wait.
pub struct Incoming {
    streams: IncomingStreams,
    shared: Arc<Shared>,
    /// Keeps the driver running.
    _commands: mpsc::Sender<Command>,
}

impl Network {
    /// Starts a node that knows no members, and so reaches peers only at the addresses given.
    pub async fn start(
        seed: &[u8; 32],
        wanted: &[String],
        earlier: &[String],
    ) -> Result<(Self, Incoming), Error> {
        let (listen, earlier) = (Listen::On(wanted.to_vec()), earlier.to_vec());
        Self::start_with(seed, &Config { listen, earlier, ..Config::default() }).await
    }

    /// Starts on the current Tokio runtime.
    pub async fn start_with(seed: &[u8; 32], config: &Config) -> Result<(Self, Incoming), Error> {
        check_advertised(&config.advertise)?;
        let shared = Arc::new(Shared::new(peer_id(&public_key(seed))?));
        shared.book().set_members(&config.members);
        let (mut swarm, mut backlog) =
            (build_swarm(keypair(seed).into(), config, &shared)?, vec![]);
        let mut control = swarm.behaviour().links.new_control();
        let streams = control.accept(PROTOCOL).expect("the protocol is registered once");
        let sockets =
            Listening { swarm: &mut swarm, config, backlog: &mut backlog }.begin().await?;
        let listening: Vec<_> = sockets.iter().map(|it| it.multiaddr().to_string()).collect();
        let addresses = if config.advertise.is_empty() { &listening } else { &config.advertise };
        for address in addresses.iter().filter_map(|text| Address::parse(text)) {
            swarm.add_external_address(address.multiaddr());
        }
        let (commands, queue) = mpsc::channel(QUEUED_COMMANDS);
        let driver = Driver::new(swarm, shared.clone(), commands.downgrade(), config.patience);
        tokio::spawn(driver.run(backlog, queue));
        let incoming = Incoming { streams, shared: shared.clone(), _commands: commands.clone() };
        let (dialler, addresses) = (Dialler { commands, shared }, addresses.clone());
        Ok((Self { control, dialler, listening, addresses }, incoming))
    }

    /// Where peers can dial this node. One that only dials out has no address.
    pub fn addresses(&self) -> &[String] {
        &self.addresses
    }

    /// Its own sockets, which are its addresses unless it advertises others.
    pub fn listening(&self) -> &[String] {
        &self.listening
    }

    /// Says who the members are now. Only they are searched for, and relayed for.
    pub fn set_members(&self, members: &[Member]) {
        self.dialler.shared.book().set_members(members);
    }

    /// From now on carries connections between members that cannot dial each other.
    pub fn relay_for_members(&self) {
        self.dialler.shared.book().is_relaying = true;
    }

    /// From now on keeps places at relays, for the members that cannot dial this node.
    pub async fn stay_reachable(&self) {
        let _ = timeout(TIME_TO_RESERVE, self.dialler.reserve()).await;
        tokio::spawn(self.dialler.clone().keep_reserving());
    }

    /// Makes sure of a connection to a peer: one that is open, whoever opened it, or else one to its
    /// addresses, or to where other members say it is, or through a relay.
    pub async fn connect(&self, peer: &PeerKey, addresses: &[String]) -> Result<(), Error> {
        let (peer, dialler, shared) = (peer_id(peer)?, &self.dialler, &self.dialler.shared);
        if shared.route(peer).is_some() {
            return Ok(());
        }
        let trying =
            staggered(dialler.directly(peer, addresses), dialler.by_detour(peer), |_| false);
        tokio::select! {
            () = shared.until_routed(peer, Route::Relayed) => {}
            tried = trying => match tried {
                Ok(()) => {}
                Err(failures) if are_refusals(&failures) => return Err(Error::Gone(failures)),
                Err(failures) => return Err(Error::Unreachable(failures)),
            }
        }
        dialler.found(peer);
        if !self.addresses.is_empty() {
            let _ = timeout(TIME_TO_DIAL_BACK, shared.until_routed(peer, Route::Direct)).await;
        }
        Ok(())
    }

    /// Connects to whoever listens at one of these addresses, and gives the key that it has proved.
    pub async fn probe(&self, addresses: &[String]) -> Option<PeerKey> {
        let probe = async |address: Address| {
            let (reply, found) = tokio::sync::oneshot::channel();
            let _ = self.dialler.commands.send(Command::Probe(address.multiaddr(), reply)).await;
            peer_key(found.await.ok()?)
        };
        let addresses = addresses.iter().filter_map(|text| Address::parse(text));
        let answers = futures::stream::FuturesUnordered::from_iter(addresses.map(probe));
        std::pin::pin!(answers.filter_map(async |key| key)).next().await
    }
    /// Whether new links to a peer would pass through a relay.
    pub fn is_relayed(&self, peer: &PeerKey) -> bool {
        peer_id(peer).is_ok_and(|peer| self.dialler.shared.route(peer) == Some(Route::Relayed))
    }

    /// Whether a peer's process is plainly gone: it has TCP addresses, and each turns a call down.
    /// Silence does not count, since the peer may be alive behind it.
    pub async fn is_refused_by(&self, peer: &PeerKey, addresses: &[String]) -> bool {
        let Ok(peer) = peer_id(peer) else { return false };
        self.dialler.is_refused_by(peer, addresses).await
    }

    /// Opens a link to a connected peer. This waits for the peer, so give it a timeout.
    pub async fn open(&self, peer: &PeerKey) -> Result<Link, Error> {
        let (id, shared, mut control) =
            (peer_id(peer)?, &self.dialler.shared, self.control.clone());
        let closed = || Error::Other("the connection closed".to_owned());
        let (connection, peer) = (shared.connection(id).ok_or_else(closed)?, shared.peer(id));
        let place = peer.room.clone().try_acquire_owned().map_err(|_| Error::TooManyLinks)?;
        // QUIC does not tell when a process dies, but a newer connection from its successor does.
        let replaced = async {
            shared.until_replaced(id, connection).await;
            sleep(TIME_TO_ANSWER).await;
        };
        let stream = tokio::select! {
            stream = control.open_stream(id, PROTOCOL) => stream,
            () = replaced => return Err(closed()),
        };
        let stream = stream.map_err(|error| Error::Other(root_cause(&error)))?;
        Ok(spawn_link(stream, MAX_FRAME_BYTES, peer, Some(place)))
    }

    /// Closes every link and connection to a peer that has stopped answering.
    pub async fn cut(&self, peer: &PeerKey) {
        if let Ok(peer) = peer_id(peer) {
            let _ = self.dialler.ask(|reply| Command::Cut(peer, reply)).await;
        }
    }
}

impl Incoming {
    /// The next link, and the key that its peer has proved to hold.
    pub async fn accept(&mut self) -> Option<(PeerKey, Link)> {
        loop {
            let (id, stream) = self.streams.next().await?;
            if let Some(key) = peer_key(id) {
                let peer = self.shared.peer(id);
                return Some((key, spawn_link(stream, STRANGER_FRAME_BYTES, peer, None)));
            }
        }
    }
}

fn spawn_link(
    stream: Stream,
    limit: usize,
    peer: Arc<Peer>,
    place: Option<OwnedSemaphorePermit>,
) -> Link {
    let (link, pump) = Link::over(stream, limit);
    tokio::spawn(async move {
        let _place = place;
        tokio::select! {
            () = peer.cut.notified() => {}
            ended = pump => if let Err(error) = ended && error.kind() == ErrorKind::FileTooLarge {
                tracing::warn!("closed a link: {error}");
            }
        }
    });
    link
}
