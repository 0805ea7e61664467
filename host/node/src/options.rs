//! A node's options: the defaults, then `freshet.toml`, then the command line.

use crate::limits::Limits;
use crate::{Home, Start, allocation, coordinator, ledger, peers, queries, trees, vault};
use anyhow::{Context, Result, anyhow};
use freshet_store::log::Retention;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::Duration;
use toml::Value;

pub(crate) const FILE: &str = "freshet.toml";
const KEYS: &[&str] = &[
    "connectors.linger",
    "engine",
    "http.certificate",
    "http.key",
    "http.listen",
    "log.max-age",
    "log.retention",
    "net.timeout",
    "pg.listen",
    "processor.take-over",
];
/// The options that begin so are about one machine. The others are the entity's.
const OF_ONE_NODE: &[&str] =
    &["engine.folder", "http.", "log.", "net.", "operators.", "pg.", "processor.", "threads"];
const SIZES: &[(&str, u64)] = &[
    ("", 1),
    ("b", 1),
    ("kb", 1_000),
    ("mb", 1_000_000),
    ("gb", 1_000_000_000),
    ("kib", 1 << 10),
    ("mib", 1 << 20),
    ("gib", 1 << 30),
];
const MILLISECONDS: &[(&str, u64)] =
    &[("ms", 1), ("s", 1_000), ("m", 60_000), ("h", 3_600_000), ("d", 86_400_000)];

#[derive(Clone)]
pub struct Options {
    /// `engine`: what runs this entity's queries.
    pub(crate) engine: String,
    /// `http.listen`: where commands reach the node. Off loopback, that takes TLS.
    pub(crate) http: String,
    /// `pg.listen`: where PostgreSQL clients do, if anywhere. The same holds.
    pub(crate) pg: Option<String>,
    /// `http.certificate` and `http.key`: PEM files. With neither, the node signs its own.
    pub(crate) certificate: [Option<PathBuf>; 2],
    /// `processor.take-over`: whether this processor may become head while the first node is down.
    takes_over: bool,
    /// All that have been set, in order.
    given: Vec<(String, String)>,
    /// `connectors.linger`: how long a source that never ends goes on while no query reads it.
    pub(crate) linger: Duration,
    pub(crate) limits: Limits,
    pub(crate) checkpoints: vault::Options,
    /// `net.timeout`: how long a peer may be silent before it is taken to be down. Less
    /// notices a loss sooner, and mistakes more pauses for one.
    pub(crate) patience: Duration,
    /// `log.retention` and `log.max-age`: what is kept of each stream, which is how far a reader
    /// may lag.
    pub(crate) log_retention: Retention,
    pub(crate) queries: queries::Options,
    pub(crate) peers: peers::Options,
    pub(crate) coordinator: coordinator::Options,
    pub(crate) allocation: allocation::Options,
    pub(crate) ledger: ledger::Options,
    pub(crate) trees: trees::Options,
    pub(crate) entity: freshet_entity::Options,
}

impl Default for Options {
    fn default() -> Self {
        let (patience, mut entity) = (Duration::from_secs(10), freshet_entity::Options::default());
        entity.patience = patience;
        Self {
            engine: "builtin".to_owned(),
            http: "127.0.0.1:0".to_owned(),
            pg: None,
            patience,
            log_retention: Retention::of_bytes(1 << 30),
            certificate: [None, None],
            takes_over: true,
            given: Vec::new(),
            linger: Duration::from_secs(60),
            limits: Limits::default(),
            checkpoints: vault::Options::default(),
            queries: queries::Options::default(),
            peers: peers::Options::default(),
            coordinator: coordinator::Options::default(),
            allocation: Default::default(),
            ledger: Default::default(),
            trees: trees::Options::default(),
            entity,
        }
    }
}

impl Options {
    /// The defaults, changed by the folder's `freshet.toml` if it has one.
    pub fn of(home: &Home) -> Result<Self> {
        let (path, mut options) = (home.path().join(FILE), Self::default());
        let applied = match std::fs::read_to_string(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            Err(error) => Err(error.into()),
            Ok(text) => options.apply_file(&text),
        };
        applied.with_context(|| path.display().to_string()).map(|()| options)
    }

    fn apply_file(&mut self, text: &str) -> Result<()> {
        text.parse::<toml::Table>()?.iter().try_for_each(|(key, value)| self.apply(key, value))
    }

    fn apply(&mut self, key: &str, value: &Value) -> Result<()> {
        let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        match value {
            Value::Table(table) => {
                table.iter().try_for_each(|(inner, it)| self.apply(&format!("{key}.{inner}"), it))
            }
            Value::Array(items) => self.set(key, &Vec::from_iter(items.iter().map(text)).join(",")),
            single => self.set(key, &text(single)),
        }
    }

    pub(crate) fn of_the_entity(&self) -> Vec<(String, String)> {
        let is_shared = |key: &str| !OF_ONE_NODE.iter().any(|start| key.starts_with(start));
        self.given.iter().filter(|(key, _)| is_shared(key)).cloned().collect()
    }

    /// A processor's options as the head, where the first node's go before its own.
    pub(crate) fn as_head(&self, home: &Home) -> Result<Self> {
        let (mut options, charter) = (self.clone(), home.charter()?);
        let charter = charter.context("the first node has not told it the entity's options")?;
        charter.options.iter().try_for_each(|(key, value)| options.set(key, value))?;
        Ok(options)
    }

    /// It must have the entity's options, and its adapter if that is a file.
    pub(crate) fn may_take_over(&self, home: &Home) -> bool {
        let has_engine = |it: Self| !it.engine.contains(".wasm") || Path::new(&it.engine).is_file();
        self.takes_over && self.as_head(home).is_ok_and(has_engine)
    }

    pub fn set(&mut self, key: &str, value: &str) -> Result<()> {
        self.given.push((key.to_owned(), value.to_owned()));
        let bad = |like| anyhow!("option `{key}`: `{value}` will not do\n  fix: give {like}");
        let size = || Self::size(value).ok_or_else(|| bad("a size above 0, such as 64MiB"));
        match key {
            "engine" => self.engine = value.to_owned(),
            "http.listen" => self.http = value.to_owned(),
            "pg.listen" => self.pg = Some(value.to_owned()),
            "connectors.linger" => {
                self.linger = Self::duration(value).ok_or_else(|| bad("a time, such as 1m"))?
            }
            "net.timeout" => {
                self.patience = Self::duration(value).ok_or_else(|| bad("a time, such as 10s"))?;
                self.entity.patience = self.patience;
            }
            "http.certificate" => self.certificate[0] = Some(value.into()),
            "http.key" => self.certificate[1] = Some(value.into()),
            "processor.take-over" => {
                self.takes_over = value.parse().map_err(|_| bad("true or false"))?
            }
            "log.retention" => self.log_retention.bytes = size()?,
            "log.max-age" => {
                let age = Self::duration(value).ok_or_else(|| bad("a time, such as 7d"))?;
                self.log_retention.age = age.as_micros().try_into().unwrap_or(i64::MAX);
            }
            _ if self.limits.set(key, value)? || self.checkpoints.set(key, value)? => {}
            _ if self.peers.set(key, value)? || self.queries.set(key, value)? => {}
            _ if self.coordinator.set(key, value)? || self.trees.set(key, value)? => {}
            _ if self.allocation.set(key, value)? || self.ledger.set(key, value)? => {}
            _ if self.entity.set(key, value).map_err(anyhow::Error::msg)? => {}
            _ => {
                let parts = [
                    peers::Options::KEYS,
                    queries::Options::KEYS,
                    coordinator::Options::KEYS,
                    trees::Options::KEYS,
                    allocation::Options::KEYS,
                    ledger::Options::KEYS,
                    Limits::KEYS,
                    vault::Options::KEYS,
                ];
                let known = KEYS.iter().chain(freshet_entity::Options::KEYS).copied();
                let known = known.chain(parts.concat());
                self.entity.offer(key, value, known).map_err(anyhow::Error::msg)?;
            }
        }
        Ok(())
    }

    /// Reads a number of bytes above zero, such as `64MiB`.
    pub(crate) fn size(text: &str) -> Option<u64> {
        amount(text, SIZES)
    }

    /// Reads a length of time above zero, such as `500ms`, `10s`, `5m`, `24h` or `7d`.
    pub fn duration(text: &str) -> Option<Duration> {
        amount(text, MILLISECONDS).map(Duration::from_millis)
    }
}

/// Reads where a query is to begin. The error is the fix.
pub fn parse_start(text: &str) -> Result<Start, &'static str> {
    let in_utc = |_| jiff::tz::Offset::UTC.to_timestamp(text.parse::<jiff::civil::DateTime>()?);
    match (text, text.parse::<jiff::Timestamp>().or_else(in_utc)) {
        ("now", _) => Ok(Start::Now),
        ("start", _) => Ok(Start::Oldest),
        (_, Ok(time)) => Ok(Start::Time(time.as_microsecond())),
        _ => Err("use now, start, or a time such as '2024-06-01 09:15:00'"),
    }
}

/// A whole number above zero, times its unit.
fn amount(text: &str, units: &[(&str, u64)]) -> Option<u64> {
    let (number, unit) =
        text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()));
    let (_, scale) = units.iter().find(|(name, _)| name.eq_ignore_ascii_case(unit.trim()))?;
    number.parse::<u64>().ok()?.checked_mul(*scale).filter(|&amount| amount > 0)
}
