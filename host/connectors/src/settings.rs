//! A table's options with its secrets filled in, for one attempt to connect.

use anyhow::{Context, Result, anyhow, ensure};
use freshet_model::Table;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;
use url::Url;

/// Gives the value of a secret by its name.
pub type Secrets = Arc<dyn Fn(&str) -> Result<String> + Send + Sync>;

const OPENING: &str = "${secret:";

#[derive(Default)]
pub struct Settings {
    values: BTreeMap<String, String>,
    /// The name and value of each that was used.
    secrets: Vec<(String, String)>,
}

pub fn check_secret_name(name: &str) -> Result<()> {
    let is_plain = name.bytes().all(|it| it.is_ascii_alphanumeric() || it == b'_' || it == b'-');
    ensure!(
        is_plain && (1..=63).contains(&name.len()),
        "`{}` will not do as the name of a secret\n  fix: use up to 63 letters, digits, `-` and `_`",
        name.escape_debug()
    );
    Ok(())
}

/// Replaces each `${secret:NAME}`.
pub(crate) fn fill_in(
    mut text: &str,
    mut value: impl FnMut(&str) -> Result<String>,
) -> Result<String> {
    let mut filled = String::new();
    while let Some((before, rest)) = text.split_once(OPENING) {
        let (name, after) = rest
            .split_once('}')
            .context("a secret's name never ends\n  fix: write ${secret:NAME}")?;
        check_secret_name(name)?;
        filled.extend([before, &value(name)?]);
        text = after;
    }
    Ok(filled + text)
}

pub(crate) fn parse_url(text: &str) -> Result<Url, url::ParseError> {
    Url::parse(text.strip_prefix("jdbc:").unwrap_or(text))
}

impl Settings {
    pub(crate) fn plain(values: BTreeMap<String, String>) -> Self {
        Self { values, secrets: Vec::new() }
    }

    pub fn resolve(table: &Table, secrets: &Secrets) -> Result<Self> {
        let mut settings = Self::default();
        for (key, text) in &table.options {
            let look_up = |name: &str| {
                secrets(name)
                    .inspect(|value| settings.secrets.push((name.to_owned(), value.clone())))
            };
            let value = fill_in(text, look_up)?;
            settings.values.insert(key.clone(), value);
        }
        Ok(settings)
    }

    /// For words from a library or a server, which may quote what they were given.
    pub(crate) fn redact(&self, text: String) -> String {
        let hide = |text: String, (name, value): &(String, String)| {
            text.replace(value, &format!("{OPENING}{name}}}"))
        };
        self.secrets.iter().filter(|(_, value)| !value.is_empty()).fold(text, hide)
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.values.get(key).map(String::as_str)
    }

    pub(crate) fn need(&self, key: &str) -> Result<&str> {
        self.get(key).with_context(|| format!("the option '{key}' is missing\n  fix: add it"))
    }

    /// Those whose names begin so, each by the rest of its name.
    pub(crate) fn under<'a>(&'a self, prefix: &'a str) -> impl Iterator<Item = (&'a str, &'a str)> {
        self.values
            .iter()
            .filter_map(move |(key, value)| Some((key.strip_prefix(prefix)?, value.as_str())))
    }

    /// `like` says what a good value is.
    pub(crate) fn read<T>(
        &self,
        key: &str,
        like: &str,
        parse: impl FnOnce(&str) -> Option<T>,
    ) -> Result<Option<T>> {
        let bad = |text| anyhow!("`{text}` will not do as '{key}'\n  fix: give {like}");
        self.get(key).map(|text| parse(text).ok_or_else(|| bad(text))).transpose()
    }

    pub(crate) fn whole(&self, key: &str) -> Result<Option<u64>> {
        self.read(key, "a whole number", |text| text.trim().parse().ok())
    }

    pub(crate) fn time(&self, key: &str) -> Result<Option<Duration>> {
        let parse = |text: &str| {
            freshet_sql::duration(text).ok()?.map(|it| Duration::from_micros(it.unsigned_abs()))
        };
        self.read(key, "a length of time above 0, such as '500 ms' or '10 s'", parse)
    }

    /// As in Flink, a kilobyte is 1024 bytes.
    pub(crate) fn size(&self, key: &str) -> Result<Option<u64>> {
        self.read(key, "a size, such as '128 MB'", |text| {
            let text = text.trim().to_lowercase();
            let unit = text.trim_start_matches(|it: char| it.is_ascii_digit());
            let power = ["", "k", "m", "g"]
                .iter()
                .position(|it| *it == unit.trim().trim_end_matches(['i', 'b']))?;
            text.strip_suffix(unit)?.parse::<u64>().ok()?.checked_mul(1 << (10 * power))
        })
    }

    pub(crate) fn one_of(
        &self,
        key: &str,
        choices: &[&'static str],
    ) -> Result<Option<&'static str>> {
        let find = |text: &str| choices.iter().copied().find(|it| it.eq_ignore_ascii_case(text));
        self.read(key, &format!("'{}'", choices.join("' or '")), find)
    }

    /// The value is not quoted in an error, since it may hold a credential.
    pub(crate) fn url(&self, key: &str, schemes: &[&str]) -> Result<Url> {
        let url = parse_url(self.need(key)?)
            .ok()
            .filter(|url| schemes.contains(&url.scheme()) && url.has_host());
        url.with_context(|| {
            format!(
                "'{key}' is not a URL of the right kind\n  fix: begin it with {}://",
                schemes.join(":// or ")
            )
        })
    }

    /// The options `'username'` and `'password'`, or else those in a URL.
    pub(crate) fn login(&self, url: &Url) -> Option<(String, String)> {
        let decode =
            |text| percent_encoding::percent_decode_str(text).decode_utf8_lossy().into_owned();
        let user = self.get("username").map_or_else(|| decode(url.username()), str::to_owned);
        let password = self.get("password").map(str::to_owned).or(url.password().map(decode));
        (!user.is_empty()).then(|| (user, password.unwrap_or_default()))
    }
}

/// The host and port of a URL, which are safe to show.
pub(crate) fn address(url: &Url) -> &str {
    &url[url::Position::BeforeHost..url::Position::AfterPort]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_is_filled_in_and_never_shown() {
        let mut table = Table::new("t", Vec::new());
        table.options.insert("headers.Authorization".into(), "Key ${secret:a}:${secret:b}".into());
        let secrets: Secrets = Arc::new(|name| Ok(format!("<{name}${{secret:c}}>")));
        let settings = Settings::resolve(&table, &secrets).unwrap();
        let value = settings.get("headers.Authorization").unwrap();
        assert_eq!(value, "Key <a${secret:c}>:<b${secret:c}>");
        assert_eq!(settings.redact(format!("bad: {value}")), "bad: Key ${secret:a}:${secret:b}");
    }

    #[test]
    fn sizes_are_read_as_flink_reads_them() {
        let size = |text: &str| {
            Settings::plain([("s".into(), text.into())].into()).size("s").ok().flatten()
        };
        assert_eq!(
            ["7", "2kb", "128 MB", "1GiB", "MB", "1 tb"].map(size),
            [Some(7), Some(2048), Some(128 << 20), Some(1 << 30), None, None]
        );
    }
}
