//! Appends to a PostgreSQL table, or upserts by primary key. The number of the last result is
//! committed with the rows, so none is applied twice.

mod statements;

use crate::declaration::{Declaration, Value};
use crate::settings::{Settings, address};
use crate::sink::{Messages, Sink, upserts};
use crate::worker::{PATIENCE, Task, in_time};
use crate::{Endpoint, tls};
use anyhow::{Context, Result, anyhow, ensure};
use async_trait::async_trait;
use freshet_formats::MessageEncoder;
use freshet_model::{Batch, Column, DataType, Field, Table, Values, Zone};
use statements::Statements;
use std::collections::BTreeMap;
use std::fmt::Write;
use tokio_postgres::config::SslMode;
use tokio_postgres::{Client, Config};
use tokio_postgres_rustls::MakeRustlsConnect;

const SCHEMES: &[&str] = &["postgresql", "postgres"];

pub const DECLARATION: Declaration = Declaration {
    required: &["url", "table-name"],
    options: &[
        &[
            ("url", Value::Url(SCHEMES)),
            ("table-name", Value::Text),
            ("driver", Value::OneOf(&["org.postgresql.Driver"])),
            ("sink.buffer-flush.max-rows", Value::Whole),
        ],
        tls::LOGIN,
        tls::OPTIONS,
    ],
    has_format: false,
};

pub struct Writer {
    client: Client,
    statements: Statements,
    table: Table,
    key: Vec<usize>,
    /// Under the target's names for the columns.
    as_json: Messages,
    id: String,
    committed: u64,
    most_rows: usize,
    _connection: Task,
}

async fn connect(settings: &Settings) -> Result<(Client, Task)> {
    let mut url = settings.url("url", SCHEMES)?;
    // The library knows neither JDBC's `ssl` nor the modes that verify, and TLS here always does.
    let (modes, others): (Vec<_>, Vec<_>) =
        url.query_pairs().into_owned().partition(|(key, _)| key == "sslmode" || key == "ssl");
    let is_secure = tls::is_asked_for(settings)
        || modes
            .iter()
            .any(|(_, mode)| !["disable", "allow", "prefer", "false"].contains(&mode.as_str()));
    url.set_query(None);
    if !others.is_empty() {
        url.query_pairs_mut().extend_pairs(others);
    }
    let mut config: Config = url.as_str().parse().context("'url'")?;
    if let Some((user, password)) = settings.login(&url) {
        config.user(user).password(password);
    }
    config.application_name("freshet").ssl_mode(if is_secure {
        SslMode::Require
    } else {
        SslMode::Disable
    });
    config.keepalives_idle(PATIENCE).tcp_user_timeout(4 * PATIENCE);
    let connecting = in_time(config.connect(MakeRustlsConnect::new(tls::config(settings)?)));
    let (client, connection) =
        connecting.await.with_context(|| format!("PostgreSQL at {}", address(&url)))?;
    Ok((client, Task::spawn(async { drop(connection.await) })))
}

impl Writer {
    pub async fn open(Endpoint { table, id, .. }: &Endpoint, settings: &Settings) -> Result<Self> {
        let ((client, _connection), key) = (connect(settings).await?, upserts::key_columns(table)?);
        let setup =
            "SET TimeZone = 'UTC'; SET IntervalStyle = 'sql_standard'; SET lock_timeout = '15s'";
        in_time(client.batch_execute(setup)).await?;
        let statements =
            in_time(Statements::prepare(&client, settings.need("table-name")?, table, &key))
                .await?;
        let committed =
            in_time(client.query_one(&statements.enter, &[id])).await?.try_get::<_, i64>(0)?;
        let as_text =
            |it: &DataType| if *it == DataType::Bytes { DataType::String } else { it.clone() };
        let fields = statements
            .columns
            .iter()
            .zip(&table.columns)
            .map(|(name, it)| Field::new(name, as_text(&it.data_type)));
        let as_json =
            MessageEncoder::new(&Vec::from_iter(fields), &BTreeMap::new(), &Zone::default());
        Ok(Self {
            client,
            statements,
            table: table.clone(),
            key,
            as_json: Messages(as_json.map_err(|why| anyhow!(why))?),
            id: id.clone(),
            committed: committed.try_into()?,
            most_rows: settings
                .whole("sink.buffer-flush.max-rows")?
                .map_or(8192, |rows| rows.max(1) as usize),
            _connection,
        })
    }

    /// Some rows as a JSON array, which the server converts to its table's types.
    fn json(&self, mut rows: Batch) -> Result<String> {
        for (column, _) in rows
            .columns
            .iter_mut()
            .zip(&self.table.columns)
            .filter(|(_, it)| it.data_type == DataType::Bytes)
        {
            let hex = |bytes: &[u8]| {
                bytes.iter().fold(String::from("\\x"), |mut text, byte| {
                    (write!(text, "{byte:02x}"), text).1
                })
            };
            *column = Column::new(
                Values::Bytes(column.bytes().iter().map(hex).collect()),
                column.validity.clone(),
            )
            .into();
        }
        let objects = self.as_json.encode(&rows)?;
        Ok(format!("[{}]", String::from_utf8(Vec::from_iter(objects.iter()).join(&b','))?))
    }
}

#[async_trait(?Send)]
impl Sink for Writer {
    fn committed(&self) -> u64 {
        self.committed
    }

    fn most_rows(&self) -> usize {
        self.most_rows
    }

    async fn write(&mut self, rows: &Batch, first: u64) -> Result<()> {
        let (written, removed) = match self.key.is_empty() {
            true => (self.json(rows.clone())?, None),
            false => {
                let net = upserts::net(rows, &self.key);
                let removed = (!net.removed.is_empty()).then(|| self.json(rows.take(&net.removed)));
                (self.json(rows.take(&net.written))?, removed.transpose()?)
            }
        };
        let last = first + rows.rows as u64 - 1;
        let transaction = self.client.transaction().await?;
        // This also locks the row, against an earlier connection whose commit is still under way.
        let advanced = transaction
            .execute(
                &self.statements.advance,
                &[&self.id, &(self.committed as i64), &(last as i64)],
            )
            .await?;
        ensure!(advanced == 1, "another connection has written this query's results meanwhile");
        if let Some((statement, removed)) = self.statements.remove.as_ref().zip(removed) {
            transaction.execute(statement, &[&removed]).await?;
        }
        transaction
            .execute(&self.statements.write, &[&written])
            .await
            .with_context(|| format!("results {first} to {last}"))?;
        transaction.commit().await?;
        self.committed = last;
        Ok(())
    }

    async fn tend(&mut self, is_last: bool) -> Result<()> {
        ensure!(!self.client.is_closed(), "the connection to PostgreSQL was lost");
        if is_last {
            in_time(self.client.execute(&self.statements.leave, &[&self.id])).await?;
        }
        Ok(())
    }
}
