//! What clients ask of PostgreSQL's catalogs: psql's `\d` commands, a few settings, and the
//! information schema. Streams are tables, and running queries are views.

use super::rows::Rows;
use super::statement::quoted;
use super::{VERSION, values};
use crate::Client;
use anyhow::{Result, bail};
use freshet_model::{DataType, Schema};
use freshet_sql::lexemes;

const SETTINGS: &[(&str, &str)] = &[
    ("server_version", VERSION),
    ("server_version_num", "140000"),
    ("client_encoding", "UTF8"),
    ("server_encoding", "UTF8"),
    ("datestyle", "ISO, YMD"),
    ("search_path", "public"),
    ("standard_conforming_strings", "on"),
    ("timezone", "UTC"),
    ("transaction_isolation", "read committed"),
];
/// So many queries are listed. The others can still be read by name.
const QUERIES_LISTED: usize = 100;

struct Relation {
    name: String,
    owner: String,
    is_query: bool,
    columns: Schema,
}

impl Relation {
    fn oid(&self) -> String {
        blake3::hash(self.name.as_bytes()).as_bytes()[..4]
            .iter()
            .fold(0_u32, |oid, byte| oid << 8 | u32::from(*byte))
            .to_string()
    }
}

fn relations(client: &Client) -> Result<Vec<Relation>> {
    let stream = |it: crate::api::StreamEntry| {
        let mut columns = it.table.columns;
        for computed in it.table.computed {
            columns.insert(
                computed.position.min(columns.len()),
                freshet_model::Field::new(computed.name, computed.value.data_type),
            );
        }
        Relation { name: it.table.name, owner: it.owner, is_query: false, columns }
    };
    let (mut all, status) =
        (Vec::from_iter(client.streams()?.into_iter().map(stream)), client.local_status()?);
    let own = status.queries.into_iter().filter(|it| {
        it.asked_by == status.entity
            && !["failed", "cancelled", "finished"].contains(&it.state.as_str())
    });
    for query in own.take(QUERIES_LISTED) {
        let found =
            client.find_query(&query.name)?.filter(|_| all.iter().all(|it| it.name != query.name));
        all.extend(found.map(|it| Relation {
            name: query.name,
            owner: query.asked_by,
            is_query: true,
            columns: it.schema,
        }));
    }
    all.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(all)
}

fn type_name(data_type: &DataType) -> String {
    let kind = values::type_of(data_type);
    let long = [
        ("bool", "boolean"),
        ("int2", "smallint"),
        ("int4", "integer"),
        ("int8", "bigint"),
        ("float4", "real"),
        ("float8", "double precision"),
        ("time", "time without time zone"),
        ("timestamp", "timestamp without time zone"),
        ("timestamptz", "timestamp with time zone"),
    ];
    long.iter()
        .find(|(short, _)| *short == kind.name())
        .map_or(kind.name(), |(_, long)| long)
        .to_owned()
}

/// Whether a name fits a pattern as psql writes it, where `.*` is any text and `.` any character.
fn fits(pattern: &str, name: &str) -> bool {
    let (mut ends, mut pattern) = (vec![name], pattern.chars().peekable());
    while let Some(wanted) = pattern.next() {
        ends = match wanted {
            '.' if pattern.next_if_eq(&'*').is_some() => ends
                .first()
                .into_iter()
                .flat_map(|end| (0..=end.len()).filter_map(|at| end.get(at..)))
                .collect(),
            _ => ends
                .iter()
                .filter_map(|end| {
                    end.strip_prefix(|it: char| wanted == '.' || it.eq_ignore_ascii_case(&wanted))
                })
                .collect(),
        };
    }
    ends.contains(&"")
}

fn between<'a>(sql: &'a str, start: &str, end: &str) -> Option<&'a str> {
    Some(sql.split_once(start)?.1.split_once(end)?.0)
}

/// The rows of a statement that is known by its look. `words` are its tokens in upper case.
pub(super) fn answer(sql: &str, words: &[String], client: &Client) -> Result<Option<Rows>> {
    if let [show, name] = words
        && let Some((name, value)) =
            SETTINGS.iter().find(|(known, _)| show == "SHOW" && known.eq_ignore_ascii_case(name))
    {
        return Ok(Some(Rows::of_texts(&[name], [vec![(*value).to_owned()]].into_iter())));
    }
    let is_of_catalog =
        |it: &[String]| it[0] == "FROM" && it[1] == "PG_CATALOG" && it[3] != "PG_TABLES";
    if !words.windows(4).any(is_of_catalog) {
        return Ok(None);
    }
    let pattern = between(sql, "c.relname OPERATOR(pg_catalog.~) '^(", ")$'").unwrap_or(".*");
    let oid = between(sql, "oid = '", "'").or(between(sql, "attrelid = '", "'"));
    let mut found = relations(client)?;
    found.retain(|it| fits(pattern, &it.name) && oid.is_none_or(|oid| oid == it.oid()));
    let row = |cells: &[&str]| Vec::from_iter(cells.iter().map(|it| (*it).to_owned()));
    let found = found.iter();
    Ok(Some(if sql.contains("as \"Owner\"") && sql.contains("pg_catalog.pg_class c") {
        let kinds = between(sql, "c.relkind IN (", ")").unwrap_or_default();
        let listed = found.filter(|it| kinds.contains(if it.is_query { "'v'" } else { "'r'" }));
        Rows::of_texts(
            &["Schema", "Name", "Type", "Owner"],
            listed.map(|it| {
                row(&["public", &it.name, if it.is_query { "view" } else { "table" }, &it.owner])
            }),
        )
    } else if sql.starts_with("SELECT c.oid,\n") {
        Rows::of_texts(
            &["oid", "nspname", "relname"],
            found.map(|it| row(&[&it.oid(), "public", &it.name])),
        )
    } else if sql.starts_with("SELECT c.relchecks") {
        let facts = |it: &Relation| {
            row(&[
                "0",
                if it.is_query { "v" } else { "r" },
                "f",
                "f",
                "f",
                "f",
                "f",
                "f",
                "f",
                "",
                "0",
                "",
                "p",
                "d",
            ])
        };
        Rows::of_texts(&["fact"; 15], found.map(facts))
    } else if sql.starts_with("SELECT a.attname,") {
        Rows::of_texts(
            &["fact"; 12],
            found
                .flat_map(|it| &it.columns)
                .map(|it| row(&[&it.name, &type_name(&it.data_type), "", "f"])),
        )
    } else if ["pg_policy", "pg_statistic_ext", "pg_publication", "pg_inherits", "pg_rewrite"]
        .iter()
        .any(|it| sql.contains(it))
    {
        Rows::of_texts(&["none"], std::iter::empty())
    } else {
        bail!(
            "this query of pg_catalog is not supported\n  fix: use \\d, SHOW TABLES, information_schema.tables or information_schema.columns"
        )
    }))
}

/// The name and query of each view of the catalog that a statement needs.
pub(super) fn views(words: &[String], client: &Client) -> Result<Vec<(&'static str, String)>> {
    if !words.iter().any(|it| it == "INFORMATION_SCHEMA" || it == "PG_TABLES") {
        return Ok(Vec::new());
    }
    let all = relations(client)?;
    // The first row only gives the columns their types, in case there is no other.
    let view = |columns: &str, first: &str, rows: &mut dyn Iterator<Item = String>| {
        let rows: String = rows.map(|row| format!(", ({row}, TRUE)")).collect();
        format!(
            "SELECT {columns} FROM (VALUES ({first}, FALSE){rows}) AS t({columns}, is_real) WHERE is_real"
        )
    };
    let named = |it: &Relation| format!("'freshet', 'public', {}", quoted(&it.name));
    let tables = &mut all
        .iter()
        .map(|it| format!("{}, '{}'", named(it), if it.is_query { "VIEW" } else { "BASE TABLE" }));
    let columns = &mut all.iter().flat_map(|it| {
        it.columns.iter().zip(1..).map(move |(column, at)| {
            format!(
                "{}, {}, {at}, '{}', 'YES'",
                named(it),
                quoted(&column.name),
                type_name(&column.data_type)
            )
        })
    });
    let streams = &mut all
        .iter()
        .filter(|it| !it.is_query)
        .map(|it| format!("'public', {}, {}", quoted(&it.name), quoted(&it.owner)));
    let common = "table_catalog, table_schema, table_name";
    Ok(vec![
        (
            "information_schema.tables",
            view(&format!("{common}, table_type"), "'', '', '', ''", tables),
        ),
        (
            "information_schema.columns",
            view(
                &format!("{common}, column_name, ordinal_position, data_type, is_nullable"),
                "'', '', '', '', 0, '', ''",
                columns,
            ),
        ),
        ("pg_tables", view("schemaname, tablename, tableowner", "'', '', ''", streams)),
    ])
}

/// Takes out the names of schemas, and puts values in place of the functions that tell of the server.
pub(super) fn translate(sql: &str) -> String {
    let places = lexemes(sql);
    let words = Vec::from_iter(places.iter().map(|it| sql[it.clone()].to_lowercase()));
    let words = Vec::from_iter(words.iter().map(String::as_str));
    let (mut translated, mut done, mut at) = (String::new(), 0, 0);
    while at < words.len() {
        let setting = |name: &str| {
            SETTINGS.iter().find(|(known, _)| quoted(known) == name).map(|(_, value)| quoted(value))
        };
        let (taken, value) = match words[at..] {
            ["pg_catalog" | "public" | "\"public\"", ".", ..] => (2, String::new()),
            ["version", "(", ")", ..] => (
                3,
                quoted(&format!("PostgreSQL {VERSION} (Freshet {})", env!("CARGO_PKG_VERSION"))),
            ),
            ["current_schema", "(", ")", ..] => (3, quoted("public")),
            ["current_database", "(", ")", ..] => (3, quoted("freshet")),
            ["current_setting", "(", name, ")", ..] if let Some(value) = setting(name) => {
                (4, value)
            }
            _ => {
                at += 1;
                continue;
            }
        };
        translated.extend([&sql[done..places[at].start], &value]);
        (done, at) = (places[at + taken - 1].end, at + taken);
    }
    translated + &sql[done..]
}
