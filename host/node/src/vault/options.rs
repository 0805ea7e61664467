//! The options on checkpoints. They matter only at a head.

use anyhow::{Result, anyhow};
use std::time::Duration;

#[derive(Clone)]
pub(crate) struct Options {
    /// `checkpoint.interval`: how often a query with state takes one, or `off`. Shorter leaves less
    /// to read again after a crash, and writes more.
    pub interval: Option<Duration>,
    /// `checkpoint.store`: the URL of an object store, in place of the processors' folders.
    pub store: Option<String>,
}

impl Default for Options {
    fn default() -> Self {
        Self { interval: Some(Duration::from_secs(5)), store: None }
    }
}

impl Options {
    pub const KEYS: &[&str] = &["checkpoint.interval", "checkpoint.store"];

    /// Says whether the key is one of these.
    pub fn set(&mut self, key: &str, value: &str) -> Result<bool> {
        match key {
            "checkpoint.interval" if value == "off" => self.interval = None,
            "checkpoint.interval" => {
                let time = crate::Options::duration(value).filter(|it| it.as_secs() <= 3600);
                let fix = "give a time up to 1h, such as 5s, or off";
                let bad = || anyhow!("option `{key}`: `{value}` will not do\n  fix: {fix}");
                self.interval = Some(time.ok_or_else(bad)?);
            }
            // The value is not repeated, since a password may have been put in it.
            "checkpoint.store" => {
                let is_known = ["s3://", "file:///"].iter().any(|it| value.starts_with(it));
                let opened = match is_known && !value.contains('@') {
                    true => super::bucket::open(value).map(drop),
                    false => Err(anyhow!("it is no such URL as Freshet takes")),
                };
                opened.map_err(|why| {
                    anyhow!(
                        "option `{key}`: {why}\n  fix: give s3://BUCKET/PATH or file:///PATH, with \
                         credentials in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
                    )
                })?;
                self.store = Some(value.to_owned());
            }
            _ => return Ok(false),
        }
        Ok(true)
    }
}
