//! Which connectors there are, and checks a `WITH` clause without opening anything.

use crate::settings::{self, Settings};
use crate::{datagen, files, kafka, mqtt, nats, postgres, sse, webhook, websocket};
use freshet_formats::OptionError;
use freshet_model::{Table, names};
use std::collections::BTreeMap;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Connector {
    Blackhole,
    Datagen,
    Files,
    Kafka,
    UpsertKafka,
    Mqtt,
    Nats,
    Postgres,
    Print,
    Sse,
    Webhook,
    WebSocket,
}

/// The values of `'connector'`.
const NAMES: &[(&str, Connector)] = &[
    ("blackhole", Connector::Blackhole),
    ("datagen", Connector::Datagen),
    ("filesystem", Connector::Files),
    ("jdbc", Connector::Postgres),
    ("kafka", Connector::Kafka),
    ("mqtt", Connector::Mqtt),
    ("nats", Connector::Nats),
    ("postgres", Connector::Postgres),
    ("print", Connector::Print),
    ("sse", Connector::Sse),
    ("upsert-kafka", Connector::UpsertKafka),
    ("webhook", Connector::Webhook),
    ("websocket", Connector::WebSocket),
];

/// What an option's value must be.
#[derive(Clone, Copy)]
pub(crate) enum Value {
    Text,
    Credential,
    Whole,
    Time,
    Size,
    OneOf(&'static [&'static str]),
    /// With one of these schemes.
    Url(&'static [&'static str]),
}

pub(crate) struct Declaration {
    pub required: &'static [&'static str],
    /// A name that ends in `.` stands for all that begin so.
    pub options: &'static [&'static [(&'static str, Value)]],
    /// Whether its rows are written down in a format.
    pub has_format: bool,
}

const OF_FORMATS: &[(&str, Value)] =
    &[("dead-letter", Value::Text), ("sink.emit", Value::OneOf(&["inserts", "changes"]))];

/// How the names of headers, properties and a URL's parameters end, if they hold a credential.
const SECRET_NAMES: &[&str] = &[
    "password",
    "secret",
    "token",
    "jaas.config",
    "key.pem",
    "authorization",
    "cookie",
    "api-key",
    "api_key",
    "apikey",
];

/// Whether a table may spell out its credentials.
#[derive(Clone, Copy, PartialEq)]
pub enum Credentials {
    AsWritten,
    /// For a table that is stored.
    OnlyAsSecrets,
}

impl Connector {
    /// `None` if the table has none, or one that [`check_table`] refuses.
    pub fn of(table: &Table) -> Option<Self> {
        let name = table.options.get("connector")?;
        NAMES.iter().find(|(known, _)| known.eq_ignore_ascii_case(name)).map(|(_, it)| *it)
    }

    fn declaration(self) -> Declaration {
        match self {
            Self::Blackhole | Self::Print => {
                Declaration { required: &[], options: &[], has_format: false }
            }
            Self::Datagen => datagen::DECLARATION,
            Self::Files => files::DECLARATION,
            Self::Kafka | Self::UpsertKafka => kafka::DECLARATION,
            Self::Mqtt => mqtt::DECLARATION,
            Self::Nats => nats::DECLARATION,
            Self::Postgres => postgres::DECLARATION,
            Self::Sse => sse::DECLARATION,
            Self::Webhook => webhook::DECLARATION,
            Self::WebSocket => websocket::DECLARATION,
        }
    }
}

/// Flink lets the options of a message's value begin with `value.`.
fn as_row_option(key: &str) -> Option<&str> {
    let key = key.strip_prefix("value.").unwrap_or(key);
    freshet_formats::option_names().any(|name| name.eq_ignore_ascii_case(key)).then_some(key)
}

/// Those of a table's options that say how its rows are written down.
pub fn row_options(table: &Table) -> BTreeMap<String, String> {
    let options = table.options.iter();
    options
        .filter_map(|(key, value)| Some((as_row_option(key)?.to_owned(), value.clone())))
        .collect()
}

pub(crate) fn refuse(
    option: &str,
    problem: impl std::fmt::Display,
    fix: impl std::fmt::Display,
) -> OptionError {
    OptionError { option: option.to_owned(), message: format!("{problem}\n  fix: {fix}") }
}

/// Whether the two texts of `'key' = 'value'` seem to spell out a credential, in any connector.
pub fn spells_out_credential(key: &str, value: &str) -> bool {
    let kind = match key {
        "url" => Value::Url(&[]),
        "credentials" => Value::Credential,
        _ => Value::Text,
    };
    filled_in(key, value)
        .is_ok_and(|(filled, has_secret)| is_spelt_out(key, &filled, has_secret, kind))
}
pub fn check_table(table: &Table, credentials: Credentials) -> Result<(), OptionError> {
    let name = table.options.get("connector").map_or("", String::as_str);
    let connector = Connector::of(table).ok_or_else(|| {
        let fix = names::suggest(name, NAMES.iter().map(|(name, _)| *name));
        refuse("connector", format_args!("the connector `{name}` is not supported"), fix)
    })?;
    let Declaration { required, options, has_format } = connector.declaration();
    let own = || options.iter().copied().flatten().chain(OF_FORMATS.iter().filter(|_| has_format));
    for (key, text) in table.options.iter().filter(|(key, _)| *key != "connector") {
        let is_it = |known: &str| key == known || known.ends_with('.') && key.starts_with(known);
        if let Some((_, value)) = own().find(|(known, _)| is_it(known)) {
            check_value(key, text, *value, credentials)?;
        } else if !(has_format && as_row_option(key).is_some()) {
            let of_rows = freshet_formats::option_names().filter(|_| has_format);
            let fix = names::suggest(key, own().map(|(known, _)| *known).chain(of_rows));
            return Err(refuse(
                key,
                format_args!("unknown option `{key}` of the connector `{name}`"),
                fix,
            ));
        }
    }
    if let Some(missing) = required.iter().find(|key| !table.options.contains_key(**key)) {
        let problem = format!("the connector `{name}` needs the option '{missing}'");
        return Err(refuse("connector", problem, format_args!("add '{missing}' = '…'")));
    }
    freshet_formats::check_options(&row_options(table))?;
    if table.columns.is_empty()
        && (connector != Connector::Files || credentials == Credentials::OnlyAsSecrets)
    {
        let fix = format!("declare them, as in `{} (price DOUBLE)`", table.name);
        return Err(refuse("connector", "the table has no columns", fix));
    }
    match connector {
        Connector::Datagen => datagen::check(table),
        Connector::Kafka | Connector::UpsertKafka => kafka::check(table),
        _ => Ok(()),
    }
}

const STAND_IN: &str = "freshet-secret";

/// A value with a stand-in for each secret, and whether it has any.
fn filled_in(key: &str, text: &str) -> Result<(String, bool), OptionError> {
    let mut has_secret = false;
    let filled = settings::fill_in(text, |_| {
        has_secret = true;
        Ok(STAND_IN.to_owned())
    });
    let filled =
        filled.map_err(|why| OptionError { option: key.to_owned(), message: why.to_string() })?;
    Ok((filled, has_secret))
}

fn is_spelt_out(key: &str, filled: &str, has_secret: bool, value: Value) -> bool {
    let is_secret = |name: &str| SECRET_NAMES.iter().any(|end| name.to_lowercase().ends_with(end));
    match value {
        Value::Url(_) => settings::parse_url(filled).is_ok_and(|url| {
            let mut in_query = url.query_pairs().filter(|(name, _)| is_secret(name));
            // NATS takes a token in the name's place.
            let token = Some(url.username())
                .filter(|it| !it.is_empty() && nats::SCHEMES.contains(&url.scheme()));
            url.password().or(token).is_some_and(|it| !it.contains(STAND_IN))
                || in_query.any(|(_, it)| !it.contains(STAND_IN))
        }),
        Value::Credential => !has_secret,
        _ => !has_secret && is_secret(key) && !key.starts_with("fields."),
    }
}

fn check_value(
    key: &str,
    text: &str,
    value: Value,
    credentials: Credentials,
) -> Result<(), OptionError> {
    let (filled, has_secret) = filled_in(key, text)?;
    if credentials == Credentials::OnlyAsSecrets && is_spelt_out(key, &filled, has_secret, value) {
        let fix = "store it with `freshet secret set NAME`, and write ${secret:NAME} in its place";
        return Err(refuse(
            key,
            format_args!("'{key}' holds a credential, which is not to be stored with the table"),
            fix,
        ));
    }
    let one = Settings::plain([(key.to_owned(), filled)].into());
    let checked = match value {
        _ if has_secret => Ok(()),
        Value::Text | Value::Credential => Ok(()),
        Value::Whole => one.whole(key).map(drop),
        Value::Time => one.time(key).map(drop),
        Value::Size => one.size(key).map(drop),
        Value::OneOf(choices) => one.one_of(key, choices).map(drop),
        Value::Url(schemes) => one.url(key, schemes).map(drop),
    };
    checked.map_err(|why| OptionError { option: key.to_owned(), message: why.to_string() })
}
