//! Kafka, through librdkafka.

mod read;
mod start;
mod write;

use crate::declaration::{Connector, Declaration, Value, refuse};
use crate::settings::Settings;
use crate::tls;
use anyhow::{Context, Result, anyhow};
use freshet_formats::OptionError;
use freshet_model::Table;
use rdkafka::consumer::ConsumerContext;
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::{ClientConfig, ClientContext};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

pub use read::read;
pub use write::{Writer, check_sink};

const BROKERS: &str = "properties.bootstrap.servers";
const TIME_TO_ANSWER: Duration = Duration::from_secs(4);

pub const DECLARATION: Declaration = Declaration {
    required: &["topic", BROKERS],
    options: &[
        &[
            ("topic", Value::Text),
            (BROKERS, Value::Text),
            ("properties.", Value::Text),
            ("scan.startup.mode", Value::OneOf(start::MODES)),
            ("scan.startup.specific-offsets", Value::Text),
            ("scan.startup.timestamp-millis", Value::Whole),
            ("scan.bounded.mode", Value::OneOf(&["unbounded", "latest-offset"])),
            ("scan.topic-partition-discovery.interval", Value::Time),
            ("key.fields", Value::Text),
            ("key.format", Value::OneOf(&["json", "csv", "avro", "raw"])),
            ("sink.delivery-guarantee", Value::OneOf(&["at-least-once"])),
        ],
        tls::OPTIONS,
    ],
    has_format: true,
};

pub fn is_bounded(settings: &Settings) -> bool {
    settings.get("scan.bounded.mode").is_some_and(|mode| mode.eq_ignore_ascii_case("latest-offset"))
}

pub fn check(table: &Table) -> Result<(), OptionError> {
    if Connector::of(table) == Some(Connector::UpsertKafka) && table.primary_key.is_empty() {
        return Err(refuse(
            "connector",
            "the table has no key to upsert by",
            "give it a PRIMARY KEY",
        ));
    }
    let settings = Settings::plain(table.options.clone());
    for (key, value) in settings
        .under("properties.")
        .filter(|(key, value)| *key != JAAS && !value.contains("${secret:"))
    {
        if let Err(KafkaError::ClientConfig(_, why, ..)) =
            ClientConfig::new().set(key, value).create_native_config()
        {
            let fix = "use librdkafka's name and value, as its CONFIGURATION.md lists them";
            return Err(refuse(&format!("properties.{key}"), why, fix));
        }
    }
    start::Start::of(&settings)
        .map(drop)
        .map_err(|why| OptionError { option: "scan.startup.mode".into(), message: why.to_string() })
}

/// How Java's clients, and so Flink's scripts, give a name and password.
const JAAS: &str = "sasl.jaas.config";

/// The table's properties go after the `usual` ones.
fn config(settings: &Settings, usual: &[(&str, &str)]) -> Result<ClientConfig> {
    let mut config = ClientConfig::new();
    let tls = [
        ("tls.ca", "ssl.ca.location"),
        ("tls.certificate", "ssl.certificate.location"),
        ("tls.key", "ssl.key.location"),
    ];
    let tls =
        tls.into_iter().filter_map(|(option, property)| Some((property, settings.get(option)?)));
    let secure = tls::is_asked_for(settings).then_some(("security.protocol", "ssl"));
    let own = [("client.id", "freshet")]
        .into_iter()
        .chain(usual.iter().copied())
        .chain(secure)
        .chain(tls);
    for (key, value) in own.chain(settings.under("properties.")) {
        if key != JAAS {
            config.set(key, value);
            continue;
        }
        for part in ["username", "password"] {
            let given =
                value.split_once(&format!("{part}=\"")).and_then(|(_, rest)| rest.split_once('"'));
            let (given, _) =
                given.with_context(|| format!("'properties.{JAAS}' has no {part}=\"…\""))?;
            config.set(format!("sasl.{part}"), given);
        }
    }
    Ok(config)
}

/// Keeps what the library last said of a connection. Its calls only say that they timed out.
#[derive(Clone, Default)]
struct Witness(Arc<Mutex<Option<String>>>);

impl ClientContext for Witness {
    fn error(&self, error: KafkaError, reason: &str) {
        if error.rdkafka_error_code() != Some(RDKafkaErrorCode::AllBrokersDown) {
            // It ends with how long the attempt took, which would make each repeat look new.
            let reason = reason.split(" (after ").next().unwrap_or(reason);
            *self.0.lock().unwrap_or_else(PoisonError::into_inner) = Some(reason.to_owned());
        }
    }
}

impl ConsumerContext for Witness {}

impl Witness {
    fn explain(&self, error: KafkaError) -> anyhow::Error {
        match self.0.lock().unwrap_or_else(PoisonError::into_inner).take() {
            Some(reason) => anyhow!("cannot reach Kafka: {reason}"),
            None => anyhow!("Kafka: {error}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn flinks_login_and_the_shared_tls_options_become_the_librarys_properties() {
        let jaas = r#"org.apache.kafka.common.security.scram.ScramLoginModule required username="ann" password="s3;x";"#;
        let options = [
            ("properties.sasl.jaas.config", jaas),
            ("properties.security.protocol", "SASL_SSL"),
            ("tls.ca", "ca.pem"),
        ];
        let config = config(
            &Settings::plain(options.map(|(k, v)| (k.to_owned(), v.to_owned())).into()),
            &[],
        )
        .unwrap();
        let keys = ["sasl.username", "sasl.password", "security.protocol", "ssl.ca.location"];
        assert_eq!(keys.map(|key| config.get(key).unwrap()), ["ann", "s3;x", "SASL_SSL", "ca.pem"]);
    }
}
