//! The prompt of `freshet sql`: editing, history, completion, and statements of several lines.

use crate::outcome::{say, warn};
use anyhow::Result;
use freshet_node::Client;
use freshet_sql::ends_statement;
use rustyline::completion::Completer;
use rustyline::config::{Behavior, CompletionType, Config};
use rustyline::error::ReadlineError;
use rustyline::history::FileHistory;
use rustyline::validate::{ValidationContext, ValidationResult, Validator};
use rustyline::{Editor, Helper};
use std::cell::OnceCell;
use std::path::{Path, PathBuf};

const HISTORY: &str = "history";
const REMEMBERED: usize = 1000;
const KEYWORDS: &str = "ALTER AND AS BETWEEN BY CASE CAST CREATE CUMULATE DESCRIBE DESCRIPTOR DISTINCT DROP ELSE END EXISTS \
    EXPLAIN FROM FUNCTION GRANT GROUP HAVING HOP INSERT INTERVAL INTO JOIN LEFT LIKE LIMIT NOT NULL ON ORDER OVER PARTITION \
    REVOKE SELECT SESSION SET SHOW TABLE TABLES THEN TUMBLE UNION VALUES VIEW WATERMARK WHEN WHERE WITH AVG COUNT MAX MIN SUM";

pub struct Prompt {
    editor: Editor<Sql, FileHistory>,
    history: PathBuf,
}

struct Sql {
    client: Client,
    /// Each stream's name and columns. They are asked for at the first Tab of a statement.
    tables: OnceCell<Vec<(String, Vec<String>)>>,
}

fn is_farewell(text: &str) -> bool {
    ["quit", "exit", "\\q"].contains(&text.trim().trim_end_matches(';'))
}

fn has_credential(text: &str) -> bool {
    let words = Vec::from_iter(
        freshet_sql::lexemes(text).into_iter().map(|it| text[it].trim_matches('\'')),
    );
    words
        .windows(3)
        .any(|it| it[1] == "=" && freshet_connectors::spells_out_credential(it[0], it[2]))
}
impl Prompt {
    /// The history is kept in the node's folder.
    pub fn open(client: Client, folder: &Path) -> Result<Self> {
        let config =
            Config::builder().behavior(Behavior::PreferTerm).completion_type(CompletionType::List);
        let (mut editor, history) = (
            Editor::with_config(config.max_history_size(REMEMBERED)?.build())?,
            folder.join(HISTORY),
        );
        editor.set_helper(Some(Sql { client, tables: OnceCell::new() }));
        if let Some(why) = editor.load_history(&history).err().filter(|_| history.exists()) {
            warn(format_args!("{}: {why}", history.display()));
        }
        say(
            "End each statement with `;`. Tab completes, and SHOW TABLES lists the streams. Ctrl-D leaves.",
        );
        Ok(Self { editor, history })
    }

    /// Whole statements, or `None` when the user leaves. Ctrl-C drops what has been typed.
    pub fn read(&mut self) -> Result<Option<String>> {
        self.editor.helper_mut().map(|sql| sql.tables.take());
        let text = match self.editor.readline("freshet> ") {
            Err(ReadlineError::Interrupted) => String::new(),
            Err(ReadlineError::Eof) => return Ok(None),
            read => read?,
        };
        if !has_credential(&text) && self.editor.add_history_entry(text.trim())? {
            self.editor
                .append_history(&self.history)
                .unwrap_or_else(|why| warn(format_args!("{}: {why}", self.history.display())));
        }
        Ok(Some(text).filter(|text| !is_farewell(text)))
    }
}

impl Validator for Sql {
    fn validate(&self, typed: &mut ValidationContext) -> rustyline::Result<ValidationResult> {
        let text = typed.input();
        let is_whole = text.trim().is_empty() || is_farewell(text) || ends_statement(text);
        Ok(if is_whole { ValidationResult::Valid(None) } else { ValidationResult::Incomplete })
    }
}

impl Completer for Sql {
    type Candidate = String;

    fn complete(
        &self,
        text: &str,
        at: usize,
        _: &rustyline::Context,
    ) -> rustyline::Result<(usize, Vec<String>)> {
        let tables = self.tables.get_or_init(|| {
            let columns = |it: &freshet_model::Table| {
                it.columns
                    .iter()
                    .map(|it| &it.name)
                    .chain(it.computed.iter().map(|it| &it.name))
                    .cloned()
                    .collect()
            };
            self.client
                .streams()
                .unwrap_or_default()
                .iter()
                .map(|it| (it.table.name.clone(), columns(&it.table)))
                .collect()
        });
        let start = text[..at].trim_end_matches(|it: char| it.is_alphanumeric() || it == '_').len();
        let (begun, before) =
            (&text[start..at], text[..start].split_whitespace().next_back().unwrap_or_default());
        let mut words = Vec::from_iter(tables.iter().map(|(name, _)| name.clone()));
        if !["FROM", "JOIN", "INTO", "TABLE", "DESCRIBE"].contains(&before.to_uppercase().as_str())
        {
            let is_named = |name: &str| {
                text.contains(name)
                    || tables.iter().all(|(other, _)| !text.contains(other.as_str()))
            };
            words.extend(
                tables
                    .iter()
                    .filter(|(name, _)| is_named(name))
                    .flat_map(|(_, columns)| columns.clone()),
            );
            let built_in = KEYWORDS.split(' ').chain(freshet_sql::functions::names());
            words.extend(built_in.map(|it| {
                if begun.starts_with(char::is_lowercase) {
                    it.to_lowercase()
                } else {
                    it.to_owned()
                }
            }));
        }
        words.retain(|it| {
            it.to_lowercase().starts_with(&begun.to_lowercase()) && !it.contains(char::is_control)
        });
        words.sort();
        words.dedup();
        Ok((start, words))
    }
}

impl rustyline::hint::Hinter for Sql {
    type Hint = String;
}

impl rustyline::highlight::Highlighter for Sql {}

impl Helper for Sql {}
