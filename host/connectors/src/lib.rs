//! Reads rows from other systems, and writes results to them. `docs/connectors.md` has each
//! connector's options and guarantee.
//!
//! A connector only speaks its protocol. Retrying, secrets, decoding, lateness and the numbering of
//! results are the same for all, and are in `worker`, `source` and `sink`.

mod datagen;
mod declaration;
mod files;
mod health;
mod http;
mod kafka;
mod mqtt;
mod nats;
mod postgres;
mod settings;
mod sink;
mod source;
mod sse;
mod tls;
mod webhook;
mod websocket;
mod worker;

pub use declaration::{Connector, Credentials, check_table, row_options, spells_out_credential};
pub use health::{Health, State};
pub use settings::{Secrets, Settings, check_secret_name};
pub use sink::{Outbox, Sink, check_sink, start_sink, start_writing};
pub use source::{BadMessage, Brake, Destination, check_source, is_bounded, of_rows, start_source};
pub use worker::{Fatal, Worker};

use freshet_model::{Table, Zone};

/// A table with a connector, as one source or sink uses it.
#[derive(Clone)]
pub struct Endpoint {
    pub table: Table,
    /// Tells it from every other, and stays the same across restarts.
    pub id: String,
    pub secrets: Secrets,
    pub zone: Zone,
    /// Whether it lasts only for one command. Then a first connection that fails is its end.
    pub is_passing: bool,
}
