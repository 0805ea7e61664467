//! Where a table begins to read each partition, the first time.

use crate::settings::Settings;
use anyhow::{Context, Result};
use std::collections::BTreeMap;

pub const MODES: &[&str] =
    &["earliest-offset", "latest-offset", "group-offsets", "timestamp", "specific-offsets"];

pub enum Start {
    Earliest,
    Latest,
    Group,
    /// In milliseconds since 1970.
    Time(i64),
    /// By partition.
    Offsets(BTreeMap<i32, i64>),
}

impl Start {
    pub fn of(settings: &Settings) -> Result<Self> {
        let has_group = settings.get("properties.group.id").is_some();
        let missing = |key| format!("this mode needs the option '{key}'\n  fix: add it");
        Ok(match settings.one_of("scan.startup.mode", MODES)? {
            None if has_group => Self::Group,
            None | Some("earliest-offset") => Self::Earliest,
            Some("latest-offset") => Self::Latest,
            Some("group-offsets") => {
                has_group.then_some(Self::Group).with_context(|| missing("properties.group.id"))?
            }
            Some("timestamp") => {
                let key = "scan.startup.timestamp-millis";
                Self::Time(settings.whole(key)?.with_context(|| missing(key))?.try_into()?)
            }
            Some(_) => {
                let key = "scan.startup.specific-offsets";
                let pair = |text: &str| {
                    let (partition, offset) =
                        text.trim().strip_prefix("partition:")?.split_once(",offset:")?;
                    Some((partition.parse().ok()?, offset.parse().ok().filter(|&it| it >= 0)?))
                };
                let like = "a list such as 'partition:0,offset:42;partition:1,offset:300'";
                let offsets =
                    settings.read(key, like, |text| text.split(';').map(pair).collect())?;
                Self::Offsets(offsets.with_context(|| missing(key))?)
            }
        })
    }
}
