//! The options that bound what others may ask of a node.

use anyhow::{Result, anyhow};

#[derive(Clone)]
pub(crate) struct Limits {
    /// `client.queries`: how many each client may have running.
    pub queries: usize,
    /// `client.requests`: how many each may make in a second. More are refused.
    pub requests: f64,
    /// `client.bytes`: how much each may send in a second. More is made to wait.
    pub bytes: f64,
    /// `net.requests`: how many links each member's node or client may open in a second.
    pub links: f64,
}

impl Default for Limits {
    fn default() -> Self {
        Self { queries: 100, requests: 200.0, bytes: (128 << 20).into(), links: 10_000.0 }
    }
}

impl Limits {
    pub const KEYS: &[&str] =
        &["client.bytes", "client.queries", "client.requests", "net.requests"];

    /// Says whether the key is one of these.
    pub fn set(&mut self, key: &str, value: &str) -> Result<bool> {
        let bad = |like| anyhow!("option `{key}`: `{value}` will not do\n  fix: give {like}");
        let rate = || {
            value
                .parse::<u32>()
                .ok()
                .filter(|&it| it > 0)
                .ok_or_else(|| bad("a whole number above 0"))
        };
        match key {
            "client.queries" => self.queries = value.parse().map_err(|_| bad("a whole number"))?,
            "client.requests" => self.requests = rate()?.into(),
            "client.bytes" => {
                self.bytes = crate::Options::size(value)
                    .ok_or_else(|| bad("a size above 0, such as 64MiB"))?
                    as f64;
            }
            "net.requests" => self.links = rate()?.into(),
            _ => return Ok(false),
        }
        Ok(true)
    }
}
