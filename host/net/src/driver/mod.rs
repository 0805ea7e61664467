//! Runs the swarm: carries out commands, and handles its events. Nothing here waits.

mod circuits;
mod connections;
mod discovery;

use crate::behaviour::{BehaviourEvent, DIAL_TIMEOUT, Event, Swarm};
use crate::root_cause;
use crate::shared::{Route, Shared};
use futures::StreamExt;
use libp2p::swarm::dial_opts::{DialOpts, PeerCondition};
use libp2p::swarm::{ConnectionId, DialError, SwarmEvent};
use libp2p::{Multiaddr, PeerId, identify, kad};
use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::{mpsc, oneshot};
use tokio::time::{MissedTickBehavior, interval};

pub(crate) type Reply = oneshot::Sender<Result<(), String>>;

const TICK: Duration = Duration::from_millis(250);
const ANOTHER_NODE: &str = "another node listens there";

pub(crate) enum Command {
    /// Succeeds at once if there is a direct connection already.
    Dial(PeerId, Multiaddr, Reply),
    DialThrough {
        relay: PeerId,
        peer: PeerId,
        reply: Reply,
    },
    /// Answered when the lookup is over, whatever it found.
    LookUp(PeerId, Reply),
    /// Asks a connected relay to pass on calls for this node.
    Reserve(PeerId, Reply),
    ReleaseAllBut(Vec<PeerId>),
    Cut(PeerId, Reply),
    /// Connects to whoever listens there. The sender is dropped if nobody does.
    Probe(Multiaddr, oneshot::Sender<PeerId>),
}

pub(crate) struct Driver {
    swarm: Swarm,
    shared: Arc<Shared>,
    commands: mpsc::WeakSender<Command>,
    patience: Duration,
    /// Each peer's, the oldest first.
    connections: HashMap<PeerId, Vec<connections::Connection>>,
    /// The peers among those that are not members, the oldest first.
    strangers: Vec<PeerId>,
    dials: HashMap<ConnectionId, Reply>,
    probes: HashMap<ConnectionId, oneshot::Sender<PeerId>>,
    lookups: HashMap<kad::QueryId, Reply>,
    reservations: HashMap<PeerId, circuits::Reservation>,
}

impl Driver {
    pub fn new(
        swarm: Swarm,
        shared: Arc<Shared>,
        commands: mpsc::WeakSender<Command>,
        patience: Duration,
    ) -> Self {
        let (connections, strangers, dials, probes, lookups, reservations) = Default::default();
        Self {
            swarm,
            shared,
            commands,
            patience,
            connections,
            strangers,
            dials,
            probes,
            lookups,
            reservations,
        }
    }

    /// Runs until nobody is left to send commands.
    pub async fn run(mut self, backlog: Vec<Event>, mut commands: mpsc::Receiver<Command>) {
        self.update_table();
        backlog.into_iter().for_each(|event| self.handle(event));
        let mut ticks = interval(TICK);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            tokio::select! {
                command = commands.recv() => match command {
                    Some(command) => self.obey(command),
                    None => return,
                },
                event = self.swarm.select_next_some() => self.handle(event),
                _ = ticks.tick() => {
                    self.close_the_silent(TICK);
                    self.update_table();
                }
            }
        }
    }

    fn obey(&mut self, command: Command) {
        match command {
            Command::Dial(peer, address, reply) => self.dial(peer, address, reply),
            Command::DialThrough { relay, peer, reply } => self.dial_through(relay, peer, reply),
            Command::LookUp(peer, reply) => self.look_up(peer, reply),
            Command::Reserve(relay, reply) => self.reserve(relay, reply),
            Command::ReleaseAllBut(relays) => self.release_all_but(&relays),
            Command::Probe(address, reply) => {
                let options =
                    DialOpts::unknown_peer_id().address(address).allocate_new_port().build();
                let connection = options.connection_id();
                if self.swarm.dial(options).is_ok() {
                    self.probes.insert(connection, reply);
                }
            }
            Command::Cut(peer, reply) => {
                self.cut(peer);
                let _ = reply.send(Ok(()));
            }
        }
    }

    fn handle(&mut self, event: Event) {
        match event {
            SwarmEvent::ConnectionEstablished { peer_id, connection_id, endpoint, .. } => {
                self.opened(peer_id, connection_id, endpoint);
                self.probes.remove(&connection_id).map(|reply| reply.send(peer_id));
                self.dialled(connection_id, Ok(()));
            }
            SwarmEvent::OutgoingConnectionError { connection_id, error, .. } => {
                self.probes.remove(&connection_id);
                self.dialled(connection_id, Err(describe(&error)));
            }
            SwarmEvent::ConnectionClosed { peer_id, connection_id, .. } => {
                self.closed(peer_id, connection_id);
            }
            SwarmEvent::NewListenAddr { listener_id, .. } => self.reserved(listener_id),
            SwarmEvent::ListenerClosed { listener_id, .. } => self.unreserved(listener_id),
            SwarmEvent::Behaviour(event) => self.handle_protocol(event),
            _ => {}
        }
    }

    fn handle_protocol(&mut self, event: BehaviourEvent) {
        match event {
            BehaviourEvent::Ping(ping) if ping.result.is_ok() => {
                self.answered(ping.peer, ping.connection);
            }
            BehaviourEvent::Identify(identify::Event::Received { peer_id, info, .. }) => {
                self.identified(peer_id, &info.listen_addrs);
            }
            BehaviourEvent::Mdns(event) => self.seen_nearby(event),
            BehaviourEvent::Kademlia(kad::Event::OutboundQueryProgressed { id, .. }) => {
                if let Some(reply) = self.lookups.remove(&id) {
                    let _ = reply.send(Ok(()));
                }
            }
            _ => {}
        }
    }

    fn dial(&mut self, peer: PeerId, address: Multiaddr, reply: Reply) {
        if self.shared.route(peer) == Some(Route::Direct) {
            return drop(reply.send(Ok(())));
        }
        let options = DialOpts::peer_id(peer).condition(PeerCondition::Always);
        let options = options.addresses(vec![address]).allocate_new_port().build();
        let connection = options.connection_id();
        self.dials.insert(connection, reply);
        if let Err(error) = self.swarm.dial(options) {
            self.dialled(connection, Err(describe(&error)));
        }
    }

    fn dialled(&mut self, connection: ConnectionId, outcome: Result<(), String>) {
        if let Some(reply) = self.dials.remove(&connection) {
            let _ = reply.send(outcome);
        }
    }
}

fn describe(error: &DialError) -> String {
    let cause = match error {
        DialError::Transport(attempts) if !attempts.is_empty() => root_cause(&attempts[0].1),
        // libp2p leaves out an address of this node's own, and then has none.
        DialError::WrongPeerId { .. } | DialError::LocalPeerId { .. } | DialError::NoAddresses => {
            ANOTHER_NODE.to_owned()
        }
        other => root_cause(other),
    };
    if cause.contains("Timeout has been reached") || cause.contains("timed out") {
        return format!("no answer in {DIAL_TIMEOUT:?}");
    }
    cause
}

/// Whether a dial's failure shows that the peer is not at that address. This goes by the text,
/// since libp2p's wrappers hide the kind of the system's error.
pub(crate) fn is_refusal(failure: &str) -> bool {
    failure.ends_with(ANOTHER_NODE) || failure.contains("Connection refused")
}

/// Whether a call through a relay failed only because the peer has no place there.
pub(crate) fn is_absence(failure: &str) -> bool {
    failure.contains("no reservation")
}
