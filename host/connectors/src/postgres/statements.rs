//! The statements that write to one table. Names come quoted from the server, and rows go as
//! parameters.

use anyhow::{Result, anyhow};
use freshet_model::{DataType, Field, Table, names};
use tokio_postgres::{Client, Statement};

const PROGRESS: &str = "freshet_sink_progress";

const COLUMNS: &str = "\
SELECT a.attname::text, quote_ident(a.attname), c.oid::regclass::text, c.relnamespace::regnamespace::text
FROM pg_class c JOIN pg_attribute a ON a.attrelid = c.oid
WHERE c.oid = to_regclass($1) AND a.attnum > 0 AND NOT a.attisdropped";

pub struct Statements {
    /// The target's name for each of the table's columns.
    pub columns: Vec<String>,
    pub write: Statement,
    /// `None` with no primary key.
    pub remove: Option<Statement>,
    /// These keep the number of a sink's last result.
    pub enter: Statement,
    pub advance: Statement,
    pub leave: Statement,
}

impl Statements {
    pub async fn prepare(
        client: &Client,
        name: &str,
        table: &Table,
        key: &[usize],
    ) -> Result<Self> {
        let found = client.query(COLUMNS, &[&name]).await?;
        let first = found.first().ok_or_else(|| {
            anyhow!("PostgreSQL has no table `{name}`\n  fix: there, run {}", creation(name, table))
        })?;
        let (target, progress): (&str, _) =
            (first.get(2), format!("{}.{PROGRESS}", first.get::<_, &str>(3)));
        let known = || found.iter().map(|row| row.get::<_, &str>(0));
        let find = |Field { name: column, .. }: &Field| {
            let missing = |_| {
                anyhow!(
                    "PostgreSQL's table `{name}` has no column `{column}`\n  fix: {}",
                    names::suggest(column, known())
                )
            };
            Ok(&found[names::find(column, known()).map_err(missing)?])
        };
        let matched = table.columns.iter().map(find).collect::<Result<Vec<_>>>()?;
        let each = |columns: &[usize], between: &str, form: &dyn Fn(&str) -> String| {
            Vec::from_iter(columns.iter().map(|&at| form(matched[at].get(1)))).join(between)
        };
        let all = Vec::from_iter(0..matched.len());
        let (list, given) = (
            each(&all, ", ", &str::to_owned),
            format!("json_populate_recordset(NULL::{target}, $1::text::json)"),
        );
        let (mut write, mut remove) =
            (format!("INSERT INTO {target} ({list}) SELECT {list} FROM {given}"), None);
        if !key.is_empty() {
            let updates = each(&all, ", ", &|it| format!("{it} = excluded.{it}"));
            write += &format!(
                " ON CONFLICT ({}) DO UPDATE SET {updates}",
                each(key, ", ", &str::to_owned)
            );
            // A row that another has replaced already is not the one that is retracted.
            let same_key = each(key, " AND ", &|it| format!("t.{it} = r.{it}"));
            let same_row = each(&all, " AND ", &|it| {
                format!("t.{it}::text IS NOT DISTINCT FROM r.{it}::text")
            });
            remove = Some(
                client
                    .prepare(&format!(
                        "DELETE FROM {target} t USING {given} r WHERE {same_key} AND {same_row}"
                    ))
                    .await?,
            );
        }
        // Asked first, since a user may have been given the table but no right to create one.
        if client.query_one("SELECT to_regclass($1) IS NULL", &[&progress]).await?.get(0) {
            client.batch_execute(&format!("CREATE TABLE IF NOT EXISTS {progress} (sink text PRIMARY KEY, result bigint NOT NULL)")).await?;
        }
        let enter = format!(
            "INSERT INTO {progress} AS p VALUES ($1, 0) ON CONFLICT (sink) DO UPDATE SET result = p.result RETURNING result"
        );
        Ok(Self {
            columns: matched.iter().map(|row| row.get(0)).collect(),
            write: client.prepare(&write).await?,
            remove,
            enter: client.prepare(&enter).await?,
            advance: client
                .prepare(&format!(
                    "UPDATE {progress} SET result = $3 WHERE sink = $1 AND result = $2"
                ))
                .await?,
            leave: client.prepare(&format!("DELETE FROM {progress} WHERE sink = $1")).await?,
        })
    }
}

/// A statement for the user to run.
fn creation(name: &str, table: &Table) -> String {
    let quoted = |name: &String| format!("\"{}\"", name.replace('"', "\"\""));
    let column = |Field { name, data_type }: &Field| {
        let kind = match data_type {
            DataType::TinyInt => "SMALLINT".to_owned(),
            DataType::Float => "REAL".to_owned(),
            DataType::Double => "DOUBLE PRECISION".to_owned(),
            DataType::String | DataType::Null => "TEXT".to_owned(),
            DataType::Bytes => "BYTEA".to_owned(),
            DataType::TimestampLtz(_) => "TIMESTAMPTZ".to_owned(),
            other if other.is_nested() => "JSONB".to_owned(),
            other => other.to_string(),
        };
        format!("{} {kind}", quoted(name))
    };
    let key = Vec::from_iter(table.primary_key.iter().map(quoted)).join(", ");
    let parts = table
        .columns
        .iter()
        .map(column)
        .chain((!key.is_empty()).then(|| format!("PRIMARY KEY ({key})")));
    format!("CREATE TABLE {name} ({})", Vec::from_iter(parts).join(", "))
}
