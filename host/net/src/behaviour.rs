//! Builds the libp2p swarm: its transports, and the protocols that it speaks.

use crate::address::Address;
use crate::shared::Shared;
use crate::{Config, Error, Listen, root_cause};
use libp2p::identity::Keypair;
use libp2p::kad::store::MemoryStore;
use libp2p::swarm::behaviour::toggle::Toggle;
use libp2p::swarm::{NetworkBehaviour, SwarmEvent};
use libp2p::{
    Multiaddr, PeerId, StreamProtocol, SwarmBuilder, connection_limits, identify, kad, mdns, noise,
    relay, tcp, yamux,
};
use std::sync::Arc;
use std::time::{Duration, Instant};

pub(crate) type Swarm = libp2p::Swarm<Behaviour>;
pub(crate) type Event = SwarmEvent<BehaviourEvent>;

pub(crate) const DIAL_TIMEOUT: Duration = Duration::from_secs(5);
const PING: Duration = Duration::from_secs(1);
/// How often peers repeat their addresses, and the local network is asked for its nodes.
const REFRESH: Duration = Duration::from_secs(30);
/// A QUIC connection's window holds those of all its streams, so one that is not being read
/// cannot stall the others.
const QUIC_STREAM_WINDOW: u32 = 4 << 20;
/// How many nodes a relay holds a place for, and how many connections it carries.
const MAX_RELAYED: usize = 4096;
/// Each is a stream of the connection to that node, so it counts toward yamux's 512.
const MAX_RELAYED_PER_PEER: usize = 128;
/// Calls that have yet to prove a key. Each has [`DIAL_TIMEOUT`] to do so.
const MAX_HANDSHAKES: u32 = 256;
const MAX_CONNECTIONS_PER_PEER: u32 = 64;

#[derive(NetworkBehaviour)]
pub(crate) struct Behaviour {
    limits: connection_limits::Behaviour,
    pub links: libp2p_stream::Behaviour,
    pub ping: libp2p_ping::Behaviour,
    pub identify: identify::Behaviour,
    pub kademlia: kad::Behaviour<MemoryStore>,
    pub mdns: Toggle<mdns::tokio::Behaviour>,
    pub relay: relay::Behaviour,
    pub relayed: relay::client::Behaviour,
}

pub(crate) fn build_swarm(
    key: Keypair,
    config: &Config,
    shared: &Arc<Shared>,
) -> Result<Swarm, Error> {
    let failed = |error: noise::Error| Error::Other(root_cause(&error));
    let ping = libp2p_ping::Config::new().with_interval(PING.min(config.patience / 4));
    let Ok(builder) = SwarmBuilder::with_existing_identity(key)
        .with_tokio()
        .with_tcp(tcp::Config::default().nodelay(true), noise::Config::new, yamux::Config::default)
        .map_err(failed)?
        .with_quic_config(|mut quic| {
            quic.max_stream_data = QUIC_STREAM_WINDOW;
            quic.max_connection_data = 2 * quic.max_concurrent_stream_limit * QUIC_STREAM_WINDOW;
            quic.keep_alive_interval = Duration::from_secs(2);
            quic
        })
        .with_relay_client(noise::Config::new, yamux::Config::default)
        .map_err(failed)?
        .with_behaviour(|key, relayed| Behaviour {
            limits: connection_limits::Behaviour::new(
                connection_limits::ConnectionLimits::default()
                    .with_max_pending_incoming(Some(MAX_HANDSHAKES))
                    .with_max_established_per_peer(Some(MAX_CONNECTIONS_PER_PEER)),
            ),
            links: libp2p_stream::Behaviour::new(),
            ping: libp2p_ping::Behaviour::new(ping.with_timeout(config.patience)),
            identify: identify::Behaviour::new(
                identify::Config::new("freshet".to_owned(), key.public())
                    .with_hide_listen_addrs(true)
                    .with_cache_size(0)
                    .with_interval(REFRESH),
            ),
            kademlia: kademlia(shared.me, &config.federation),
            mdns: local_discovery(shared.me, config).into(),
            relay: relay_for_members(shared),
            relayed,
        });
    Ok(builder.with_swarm_config(|config| config).with_connection_timeout(DIAL_TIMEOUT).build())
}

/// It finds peers and stores nothing. Only the driver adds to its table, and adds only members.
fn kademlia(me: PeerId, federation: &[u8; 32]) -> kad::Behaviour<MemoryStore> {
    let scope: String = federation[..16].iter().map(|byte| format!("{byte:02x}")).collect();
    let name = StreamProtocol::try_from_owned(format!("/freshet/{scope}/kad"));
    let mut config = kad::Config::new(name.expect("it starts with a slash"));
    config.set_kbucket_inserts(kad::BucketInserts::Manual);
    config.set_record_filtering(kad::StoreInserts::FilterBoth).set_query_timeout(DIAL_TIMEOUT);
    let mut kademlia = kad::Behaviour::with_config(me, MemoryStore::new(me), config);
    kademlia.set_mode(Some(kad::Mode::Server));
    kademlia
}

fn local_discovery(me: PeerId, config: &Config) -> Option<mdns::tokio::Behaviour> {
    let is_outward = |text: &String| {
        Address::parse(text).and_then(|address| address.ip()).is_some_and(|ip| !ip.is_loopback())
    };
    let is_on_a_network = match &config.listen {
        Listen::Default => true,
        Listen::On(addresses) => addresses.iter().any(is_outward),
    };
    if !(config.mdns && is_on_a_network) {
        return None;
    }
    let settings = mdns::Config { query_interval: REFRESH, ttl: 4 * REFRESH, enable_ipv6: false };
    let started = mdns::tokio::Behaviour::new(settings, me);
    started.inspect_err(|error| tracing::warn!("mDNS is off, as it cannot start: {error}")).ok()
}

/// A stream may run for ever, so a circuit has no limit in bytes, and in effect none in time.
fn relay_for_members(shared: &Arc<Shared>) -> relay::Behaviour {
    let members_only = || -> Vec<Box<dyn relay::RateLimiter>> {
        let shared = shared.clone();
        vec![Box::new(move |peer: PeerId, _: &Multiaddr, _: Instant| {
            shared.book().relays_on_behalf_of(peer)
        })]
    };
    let config = relay::Config {
        max_reservations: MAX_RELAYED,
        reservation_rate_limiters: members_only(),
        max_circuits: MAX_RELAYED,
        max_circuits_per_peer: MAX_RELAYED_PER_PEER,
        max_circuit_duration: Duration::from_secs(u32::MAX.into()),
        max_circuit_bytes: 0,
        circuit_src_rate_limiters: members_only(),
        ..relay::Config::default()
    };
    let mut relay = relay::Behaviour::new(shared.me, config);
    relay.set_status(Some(relay::Status::Enable));
    relay
}
