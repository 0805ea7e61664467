//! The open connections: which one carries a peer's new links, and which have fallen silent.

use super::Driver;
use crate::shared::Route;
use libp2p::core::ConnectedPoint;
use libp2p::swarm::behaviour::{ConnectionClosed, ConnectionEstablished};
use libp2p::swarm::{ConnectionId, FromSwarm, NetworkBehaviour};
use libp2p::{Multiaddr, PeerId};
use std::time::Duration;

/// Peers that are no member's node. Beyond this, the one that came first is cut off, so that nobody
/// can keep others out by holding connections.
const MAX_STRANGERS: usize = 256;
pub(super) struct Connection {
    id: ConnectionId,
    endpoint: ConnectedPoint,
    /// Counted in ticks, so that a pause of this process is not held against its peers.
    silence: Duration,
}

impl Connection {
    fn route(&self) -> Route {
        if self.endpoint.is_relayed() { Route::Relayed } else { Route::Direct }
    }
}

impl Driver {
    pub(super) fn opened(&mut self, peer: PeerId, id: ConnectionId, endpoint: ConnectedPoint) {
        let connection = Connection { id, endpoint, silence: Duration::ZERO };
        self.connections.entry(peer).or_default().push(connection);
        self.choose_connection(peer);
        let book = self.shared.book();
        self.strangers
            .retain(|it| *it != peer && self.connections.contains_key(it) && !book.is_member(*it));
        self.strangers.extend((!book.is_member(peer)).then_some(peer));
        drop(book);
        if self.strangers.len() > MAX_STRANGERS {
            let oldest = self.strangers.remove(0);
            self.cut(oldest);
        }
    }

    pub(super) fn closed(&mut self, peer: PeerId, id: ConnectionId) {
        if let Some(connections) = self.connections.get_mut(&peer) {
            connections.retain(|connection| connection.id != id);
            self.choose_connection(peer);
        }
    }

    pub(super) fn answered(&mut self, peer: PeerId, id: ConnectionId) {
        let mut connections = self.connections.get_mut(&peer).into_iter().flatten();
        if let Some(connection) = connections.find(|connection| connection.id == id) {
            connection.silence = Duration::ZERO;
        }
    }

    pub(super) fn close_the_silent(&mut self, elapsed: Duration) {
        let mut silent = Vec::new();
        for (&peer, connections) in &mut self.connections {
            for connection in connections {
                connection.silence += elapsed;
                silent
                    .extend((connection.silence > self.patience).then_some((peer, connection.id)));
            }
        }
        for (peer, id) in silent {
            tracing::debug!("a connection to {peer} was silent for {:?}", self.patience);
            if self.connections.get(&peer).is_some_and(|all| all.len() == 1) {
                self.cut(peer);
            } else {
                self.close(peer, id);
            }
        }
    }

    /// The links are told apart from their connections, which cannot close while a write is stuck.
    pub(super) fn cut(&mut self, peer: PeerId) {
        self.shared.peer(peer).cut.notify_waiters();
        while let Some(connection) = self.connections.get(&peer).and_then(|all| all.first()) {
            self.close(peer, connection.id);
        }
    }

    fn close(&mut self, peer: PeerId, id: ConnectionId) {
        let mut connections = self.connections.get(&peer).into_iter().flatten();
        if let Some(connection) = connections.find(|connection| connection.id == id) {
            offer(&mut self.swarm.behaviour_mut().links, peer, connection, false);
        }
        self.swarm.close_connection(id);
        self.closed(peer, id);
    }

    /// The far end of a direct connection.
    pub(super) fn address_of(&self, peer: PeerId) -> Option<Multiaddr> {
        let direct = self.connections.get(&peer)?.iter().rfind(|it| it.route() == Route::Direct)?;
        Some(direct.endpoint.get_remote_address().clone())
    }

    /// Where this node has reached a peer that it is connected to.
    pub(super) fn dialled_address(&self, peer: PeerId) -> Option<Multiaddr> {
        let dialled = self.connections.get(&peer)?.iter().rfind(|it| it.endpoint.is_dialer())?;
        Some(dialled.endpoint.get_remote_address().clone())
    }

    /// New links take the newest direct connection, or else the newest relayed one: an older one
    /// may lead to a process that has since died. The others close once they have no links.
    fn choose_connection(&mut self, peer: PeerId) {
        let connections = &self.connections[&peer];
        let Some(best) = connections.iter().max_by_key(|connection| connection.route()) else {
            self.connections.remove(&peer);
            return self.shared.routes.send_modify(|routes| _ = routes.remove(&peer));
        };
        let links = &mut self.swarm.behaviour_mut().links;
        offer(links, peer, best, true);
        for other in connections.iter().filter(|other| other.id != best.id) {
            offer(links, peer, other, false);
        }
        self.shared.routes.send_modify(|routes| _ = routes.insert(peer, (best.route(), best.id)));
    }
}

/// libp2p-stream picks at random among the connections that it has been told are open.
fn offer(links: &mut libp2p_stream::Behaviour, peer_id: PeerId, it: &Connection, is_open: bool) {
    let (connection_id, endpoint) = (it.id, &it.endpoint);
    links.on_swarm_event(if is_open {
        FromSwarm::ConnectionEstablished(ConnectionEstablished {
            peer_id,
            connection_id,
            endpoint,
            failed_addresses: &[],
            other_established: 0,
        })
    } else {
        FromSwarm::ConnectionClosed(ConnectionClosed {
            peer_id,
            connection_id,
            endpoint,
            cause: None,
            remaining_established: 0,
        })
    });
}
