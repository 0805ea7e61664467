//! Works out what a client's statement asks for. Preparing one changes nothing.

use super::rows::{CopyFormat, Rows, Source};
use super::{casts, catalogs};
use crate::api::NewQuery;
use crate::{Client, Home, NodeCatalog, Start};
use anyhow::{Context, Result, bail, ensure};
use freshet_model::{DataType, Field, Zone};
use freshet_sql::{Query, Script, Step, lexemes};

/// A script keeps the text of all its statements, so it is made anew when that is longer.
const SCRIPT_BYTES: usize = 1 << 20;
/// PostgreSQL's settings that drivers send, and that change nothing here.
const IGNORED_SETTINGS: &[&str] = &[
    "APPLICATION_NAME",
    "CLIENT_ENCODING",
    "CLIENT_MIN_MESSAGES",
    "DATESTYLE",
    "EXTRA_FLOAT_DIGITS",
    "INTERVALSTYLE",
    "SEARCH_PATH",
    "STANDARD_CONFORMING_STRINGS",
    "TRANSACTION",
    "CHARACTERISTICS",
];

pub(super) enum Prepared {
    Empty,
    /// It is only answered, with this tag.
    Nothing(&'static str),
    /// A prepared statement, or all.
    Deallocate(Option<String>),
    Change(String),
    Rows(Box<Rows>),
}

pub(super) fn split(text: &str) -> Vec<&str> {
    let all = lexemes(text);
    let statements = all.split(|it| &text[it.clone()] == ";");
    statements.filter_map(|it| Some(&text[it.first()?.start..it.last()?.end])).collect()
}

pub(super) fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}

fn unquoted(word: &str) -> &str {
    word.trim_matches(['"', '`', '\''])
}

pub(super) struct Planner {
    catalog: NodeCatalog,
    script: Script,
    script_bytes: usize,
    /// The statements that made the session's settings and views.
    memory: Vec<String>,
}

impl Planner {
    pub fn new(home: &Home) -> Result<Self> {
        let catalog = NodeCatalog::new(Client::connect(home.path())?);
        Ok(Self { catalog, script: Script::default(), script_bytes: 0, memory: Vec::new() })
    }

    fn step(&mut self, sql: &str) -> Result<Option<Step>> {
        self.script_bytes += sql.len();
        if self.script_bytes > SCRIPT_BYTES {
            (self.script, self.script_bytes) = (Script::default(), 0);
            for earlier in &self.memory {
                // A view of a stream that has been dropped is gone with it.
                drop(
                    self.script
                        .extend("statement", earlier)
                        .and_then(|()| self.script.next_step(&mut self.catalog)),
                );
            }
        }
        self.script.extend("statement", sql)?;
        Ok(self.script.next_step(&mut self.catalog)?)
    }

    pub fn prepare(&mut self, sql: &str) -> Result<Prepared> {
        // The token may have been replaced.
        self.catalog.client.reconnect()?;
        let sql = split(sql).first().copied().unwrap_or_default();
        let words = Vec::from_iter(lexemes(sql).into_iter().map(|it| sql[it].to_uppercase()));
        Ok(match Vec::from_iter(words.iter().map(String::as_str))[..] {
            [] => Prepared::Empty,
            ["BEGIN" | "START", ..] => Prepared::Nothing("BEGIN"),
            ["COMMIT" | "END", ..] => Prepared::Nothing("COMMIT"),
            ["ROLLBACK" | "ABORT", ..] => Prepared::Nothing("ROLLBACK"),
            ["DEALLOCATE" | "DISCARD", .., "ALL"] => Prepared::Deallocate(None),
            ["DEALLOCATE", .., _] => {
                Prepared::Deallocate(lexemes(sql).pop().map(|it| unquoted(&sql[it]).to_owned()))
            }
            ["SET", "TIME", "ZONE", _] | ["SET", "TIMEZONE", "TO" | "=", _] => {
                let zone = lexemes(sql).pop().map_or("", |it| unquoted(&sql[it]));
                Prepared::Change(format!("SET 'table.local-time-zone' = {}", quoted(zone)))
            }
            ["SET", "SESSION" | "LOCAL", name, ..] | ["SET", name, ..]
                if IGNORED_SETTINGS.contains(&name) =>
            {
                Prepared::Nothing("SET")
            }
            ["SET", name, "=" | "TO", "0" | "'0'"] if name.ends_with("_TIMEOUT") => {
                Prepared::Nothing("SET")
            }
            ["SET", name, ..] if !name.starts_with('\'') => bail!(
                "PostgreSQL's setting `{}` is not supported\n  fix: leave it out; Freshet's own are written SET 'key' = 'value'",
                name.to_lowercase()
            ),
            ["CREATE" | "ALTER" | "DROP" | "GRANT" | "REVOKE" | "SET" | "RESET" | "INSERT", ..] => {
                Prepared::Change(casts::spell_out(sql.to_owned()))
            }
            ["COPY", ..] => Prepared::Rows(self.copy(sql, &words)?.into()),
            _ => Prepared::Rows(self.rows(sql)?.into()),
        })
    }

    fn rows(&mut self, sql: &str) -> Result<Rows> {
        let (places, client) = (lexemes(sql), self.catalog.client.clone());
        let words = Vec::from_iter(places.iter().map(|it| sql[it.clone()].to_uppercase()));
        let text = |at: usize| unquoted(&sql[places[at].clone()]);
        if let Some(table) = catalogs::answer(sql, &words, &client)? {
            return Ok(table);
        }
        let (from, first) = match Vec::from_iter(words.iter().map(String::as_str))[..] {
            ["SUBSCRIBE", _] => return self.attach(text(1), None),
            ["SUBSCRIBE", _, "AFTER", number] => {
                return self
                    .attach(text(1), Some(number.parse().context("the number after AFTER")?));
            }
            ["SUBSCRIBE", "FROM", _, _, ..] => {
                let start = crate::parse_start(&text(2).to_lowercase()).map_err(|fix| {
                    anyhow::anyhow!("`{}` will not do after FROM\n  fix: {fix}", text(2))
                });
                (Some(start?), 3)
            }
            ["SUBSCRIBE", _, ..] => (Some(Start::Now), 1),
            _ => (None, 0),
        };
        let kinds =
            ["SELECT", "WITH", "VALUES", "TABLE", "(", "SHOW", "DESCRIBE", "DESC", "EXPLAIN"];
        ensure!(
            words.get(first).is_some_and(|it| kinds.contains(&it.as_str())),
            "`{}` is not supported here\n  fix: use SELECT, SUBSCRIBE, COPY (…) TO STDOUT, or a statement of `freshet sql`",
            words.get(first).map_or("", String::as_str)
        );
        let sql = catalogs::translate(&casts::spell_out(sql[places[first].start..].to_owned()));
        let views = catalogs::views(&words, &client)?;
        views.iter().try_for_each(|(name, query)| {
            self.step(&format!("CREATE OR REPLACE VIEW `{name}` AS {query}")).map(drop)
        })?;
        self.catalog.has_queries = from.is_none();
        let step = self.step(&sql);
        self.catalog.has_queries = false;
        views.iter().try_for_each(|(name, _)| {
            self.step(&format!("DROP VIEW IF EXISTS `{name}`")).map(drop)
        })?;
        Ok(match step?.context("the statement gives no rows")? {
            Step::Text(text) => Rows::of_texts(
                &[&words[first].to_lowercase()],
                text.lines().map(|line| vec![line.to_owned()]),
            ),
            Step::Query(query) | Step::Insert(query, _) => self.asking(query, from),
        })
    }

    fn asking(&self, query: Query, from: Option<Start>) -> Rows {
        let (result, zone) = (query.plan.output().clone(), query.plan.settings.zone.clone());
        let (sign, client) = (sign(from.is_some() && result.updating), self.catalog.client.clone());
        let source = match from {
            None => Source::Snapshot(client, query),
            Some(from) => Source::Subscription(
                client,
                NewQuery {
                    from,
                    run_on: self.script.run_on().map(str::to_owned),
                    ..NewQuery::of(query)
                },
            ),
        };
        Rows::new(sign.chain(result.schema).collect(), zone, source)
    }

    fn attach(&self, name: &str, after: Option<u64>) -> Result<Rows> {
        let client = self.catalog.client.clone();
        let query = client.find_query(name)?;
        let query = query.with_context(|| format!("there is no query `{name}`\n  fix: for a stream, write SUBSCRIBE SELECT * FROM {name}"))?;
        let number = after.map(|_| Field::new("_number", DataType::BigInt));
        Ok(Rows::new(
            sign(query.updating).chain(query.schema).chain(number).collect(),
            Zone::default(),
            Source::Query(client, name.to_owned(), after),
        ))
    }

    fn copy(&mut self, sql: &str, words: &[String]) -> Result<Rows> {
        let (places, to) = (
            lexemes(sql),
            words.windows(2).rposition(|it| it == ["TO", "STDOUT"]).filter(|&at| at > 1),
        );
        let to = to.context("only COPY … TO STDOUT is supported\n  fix: add rows with INSERT INTO, or `freshet publish`")?;
        let options = Vec::from_iter(words[to + 2..].iter().map(|it| unquoted(it)));
        if let Some(other) = options.iter().find(|it| {
            !["WITH", "(", ")", ",", "FORMAT", "TEXT", "CSV", "HEADER", "TRUE"].contains(it)
        }) {
            bail!("the option {other} of COPY is not supported\n  fix: use only CSV and HEADER");
        }
        let mut rows = match words[1] == "(" && to > 3 {
            true => self.rows(&sql[places[2].start..places[to - 1].start])?,
            false => {
                self.rows(&format!("SELECT * FROM {}", &sql[places[1].start..places[to].start]))?
            }
        };
        rows.copy = Some(CopyFormat {
            is_csv: options.contains(&"CSV"),
            has_header: options.contains(&"HEADER"),
        });
        Ok(rows)
    }

    /// Carries out a statement that gives no rows. Gives its tag, and anything else to say.
    pub fn change(&mut self, sql: &str) -> Result<(String, Option<String>)> {
        let words =
            Vec::from_iter(lexemes(sql).into_iter().take(5).map(|it| sql[it].to_uppercase()));
        let kind = words.iter().find(|it| ["TABLE", "VIEW", "FUNCTION"].contains(&it.as_str()));
        let is_of_session =
            ["SET", "RESET"].contains(&words[0].as_str()) || kind.is_some_and(|it| it == "VIEW");
        let remembered: usize = self.memory.iter().map(String::len).sum();
        ensure!(
            !is_of_session || remembered < SCRIPT_BYTES,
            "the session's settings and views take over 1 MiB\n  fix: connect again"
        );
        if let Some(Step::Insert(query, table)) = self.step(sql)? {
            return self.insert(query, table.name);
        }
        self.memory.extend(is_of_session.then(|| sql.to_owned()));
        let is_named = ["CREATE", "ALTER", "DROP"].contains(&words[0].as_str());
        Ok((
            kind.filter(|_| is_named)
                .map_or(words[0].clone(), |kind| format!("{} {kind}", words[0])),
            None,
        ))
    }

    /// One that reads no stream is waited for.
    fn insert(&self, query: Query, table: String) -> Result<(String, Option<String>)> {
        let (client, is_finite) = (&self.catalog.client, query.plan.sources.is_empty());
        let new = NewQuery {
            into: Some(table),
            run_on: self.script.run_on().map(str::to_owned),
            ..NewQuery::of(query)
        };
        let name = client.patient().detach(new)?.name;
        if !is_finite {
            return Ok((
                "INSERT 0 0".to_owned(),
                Some(format!("query `{name}` runs on; `freshet cancel {name}` stops it")),
            ));
        }
        loop {
            let status = client.find_query(&name)?.context("the query is gone")?.status;
            match (status.state.as_str(), status.error, status.waiting_for) {
                ("finished", ..) => {
                    return Ok((format!("INSERT 0 {}", status.results.unwrap_or(0)), None));
                }
                (state @ ("failed" | "cancelled"), why, _) => {
                    bail!(why.unwrap_or(format!("it was {state}")))
                }
                (_, _, Some(why)) => {
                    return Ok((
                        "INSERT 0 0".to_owned(),
                        Some(format!("query `{name}` keeps trying: {why}")),
                    ));
                }
                _ => std::thread::sleep(std::time::Duration::from_millis(5)),
            }
        }
    }
}

fn sign(is_wanted: bool) -> impl Iterator<Item = Field> {
    is_wanted.then(|| Field::new("_op", DataType::String)).into_iter()
}
