//! Statements other than queries.

use super::Parser;
use super::ast::{ColumnDefinition, CreateTable, Definition, Name, NamedQuery, Statement};
use super::lexer::Token;
use crate::error::{Problem, Result, Span};
use freshet_model::{Field, names};

const STATEMENTS: &[&str] = &[
    "SELECT", "WITH", "VALUES", "CREATE", "SET", "RESET", "EXPLAIN", "SHOW", "DESCRIBE", "GRANT",
    "REVOKE", "ALTER", "DROP", "INSERT",
];

const ONE_BY_ONE: &str = "run each INSERT by itself; with `freshet sql --detach` they run together";
const ONLY_APPENDS: &str = "streams only grow; filter or deduplicate their rows in a query";
const ONE_CATALOG: &str = "remove the statement: there is one catalog, with no databases";

const UNSUPPORTED: &[(&str, &str)] = &[
    ("INSERT OVERWRITE", "use INSERT INTO, with a new table or 'path'"),
    ("EXECUTE", ONE_BY_ONE),
    ("BEGIN STATEMENT SET", ONE_BY_ONE),
    ("UPDATE", ONLY_APPENDS),
    ("DELETE", ONLY_APPENDS),
    ("MERGE", ONLY_APPENDS),
    ("TRUNCATE", ONLY_APPENDS),
    ("ALTER VIEW", "use CREATE OR REPLACE VIEW"),
    ("USE", ONE_CATALOG),
];

impl Parser<'_> {
    pub(super) fn statements(&mut self) -> Result<Vec<(Statement, Span)>> {
        let mut statements = Vec::new();
        loop {
            while self.eat(";") {}
            if *self.peek() == Token::End {
                return Ok(statements);
            }
            let start = self.span();
            statements.push((self.statement()?, self.since(start)));
            if *self.peek() != Token::End && !self.sees(";") {
                return Err(self.unfinished());
            }
        }
    }

    /// A misspelt keyword is often taken for an alias, so the word before is a suspect too.
    fn unfinished(&self) -> Problem {
        let clauses = ["FROM", "WHERE", "GROUP", "HAVING", "ORDER", "LIMIT", "JOIN", "UNION"];
        let misspelt = [self.at, self.at - 1].into_iter().find_map(|at| {
            let Token::Word(word) = &self.tokens[at].0 else { return None };
            let meant = names::nearest(word, clauses)?;
            let is_typo =
                word.len().abs_diff(meant.len()) <= 1 && !word.eq_ignore_ascii_case(meant);
            is_typo.then(|| format!("if `{word}` is meant to be `{meant}`, correct it"))
        });
        let fix = misspelt.as_deref().unwrap_or("look for a missing `,` or `;` before this");
        self.expected("the end of the statement", fix)
    }

    fn statement(&mut self) -> Result<Statement> {
        self.refuse(UNSUPPORTED)?;
        if ["SELECT", "WITH", "VALUES", "TABLE", "("].iter().any(|first| self.sees(first)) {
            return self.query().map(Statement::Query);
        }
        if self.eat("DESC") {
            return self.table_name().map(Statement::Describe);
        }
        let start = self.at;
        match self.expect_any("a statement", STATEMENTS)? {
            "CREATE" => self.create(),
            "SET" => self.option().map(|(key, value)| Statement::Set { key, value }),
            "RESET" if matches!(self.peek(), Token::Text(_)) => {
                self.string().map(|key| Statement::Reset(Some(key)))
            }
            "RESET" => Ok(Statement::Reset(None)),
            "EXPLAIN" => {
                self.eat("PLAN FOR");
                self.refuse(UNSUPPORTED)?;
                self.refuse(&[("INSERT", "explain its SELECT alone")])?;
                self.query().map(Statement::Explain)
            }
            "INSERT" => self.insert(),
            "SHOW" if self.eat("USER FUNCTIONS") => Ok(Statement::ShowUserFunctions),
            "SHOW" => {
                Ok(match self.expect_any("what to show", &["TABLES", "VIEWS", "FUNCTIONS"])? {
                    "TABLES" => Statement::ShowTables,
                    "VIEWS" => Statement::ShowViews,
                    _ => Statement::ShowFunctions,
                })
            }
            "ALTER" if self.eat("FUNCTION") => self.define_function(Definition::Altered),
            "ALTER" => self.alter_table(),
            "GRANT" => self.grant(false),
            "REVOKE" => self.grant(true),
            "DESCRIBE" => self.table_name().map(Statement::Describe),
            _ => {
                self.eat("TEMPORARY");
                let kind = self.object_kind(start, &["TABLE", "VIEW", "FUNCTION"])?;
                let (if_exists, name) = (self.eat("IF EXISTS"), self.table_name()?);
                Ok(match kind {
                    "TABLE" => Statement::DropTable { name, if_exists },
                    "FUNCTION" => Statement::DropFunction { name, if_exists },
                    _ => Statement::DropView { name, if_exists },
                })
            }
        }
    }

    fn insert(&mut self) -> Result<Statement> {
        self.expect("INTO")?;
        let table = self.table_name()?;
        self.refuse(&[("PARTITION", "remove the clause")])?;
        let is_query = ["SELECT", "WITH", "VALUES", "("].iter().any(|it| self.is_ahead(1, it));
        let columns = match self.sees("(") && !is_query {
            true => self.parenthesized_list(Self::any_name)?,
            false => Vec::new(),
        };
        Ok(Statement::Insert { table, columns, query: self.query()? })
    }

    fn alter_table(&mut self) -> Result<Statement> {
        self.object_kind(self.at - 1, &["TABLE"])?;
        let table = self.table_name()?;
        if self.eat("SET") {
            return Ok(Statement::SetOptions {
                table,
                options: self.parenthesized_list(Self::option)?,
            });
        }
        if !self.eat("ADD") {
            let fix = "only ADD keeps running queries right; for more, create another stream";
            return Err(self.span().unsupported("this change of a table", fix));
        }
        self.eat("COLUMN");
        let columns = match self.sees("(") {
            true => self.parenthesized_list(Self::added_column)?,
            false => vec![self.added_column()?],
        };
        Ok(Statement::AddColumns { table, columns })
    }

    fn added_column(&mut self) -> Result<Field> {
        let only_stored = "only a stored column can be added; put the rest in a view";
        self.refuse(&[("WATERMARK FOR", only_stored), ("PRIMARY KEY", only_stored)])?;
        let name = self.any_name()?;
        self.refuse(&[("AS", only_stored)])?;
        let data_type = self.data_type()?;
        if matches!(&self.tokens[self.at - 2].0, Token::Word(word) if word.eq_ignore_ascii_case("NOT"))
        {
            let problem = "an added column must allow NULL, which is its value in earlier rows";
            return Err(name.span.error(problem, "remove NOT NULL"));
        }
        self.after("COMMENT", Self::string)?;
        let at_end = "remove it: columns are added at the end";
        self.refuse(&[
            ("FIRST", at_end),
            ("AFTER", at_end),
            ("DEFAULT", "use COALESCE in a view"),
        ])?;
        Ok(Field::new(&name.text, data_type))
    }

    /// What the `CREATE`, `ALTER` or `DROP` at token `start` is for.
    fn object_kind(&mut self, start: usize, kinds: &[&'static str]) -> Result<&'static str> {
        let others = ["TABLE", "FUNCTION", "CATALOG", "DATABASE", "MODEL", "MATERIALIZED", "INDEX"];
        self.eat("SYSTEM");
        if let Some(kind) = self.eat_any(kinds) {
            return Ok(kind);
        }
        if self.eat_any(&others).is_some() {
            let span = self.since(self.tokens[start].1);
            let fix = "remove the statement: a script can define only tables, views and functions";
            return Err(span.unsupported(self.text.brief(span).to_uppercase(), fix));
        }
        self.expect_any(&kinds.join(" or "), kinds)
    }

    fn create(&mut self) -> Result<Statement> {
        let start = self.at - 1;
        let replace = self.eat("OR REPLACE");
        self.eat("TEMPORARY");
        let kinds = &["TABLE", "VIEW", "FUNCTION"][usize::from(replace)..];
        let kind = self.object_kind(start, kinds)?;
        if kind == "FUNCTION" {
            return self.define_function(if replace {
                Definition::Replacing
            } else {
                Definition::New
            });
        }
        let if_not_exists = self.eat("IF NOT EXISTS");
        let name = self.table_name()?;
        if kind == "TABLE" {
            return self.create_table(name, if_not_exists).map(Statement::CreateTable);
        }
        let alias = self.with_column_names(name)?;
        self.after("COMMENT", Self::string)?;
        self.expect("AS")?;
        let view = NamedQuery { alias, query: self.query()? };
        Ok(Statement::CreateView { view, if_not_exists, replace })
    }

    fn create_table(&mut self, name: Name, if_not_exists: bool) -> Result<CreateTable> {
        let mut table = CreateTable {
            name,
            if_not_exists,
            columns: Vec::new(),
            watermark: None,
            primary_key: Vec::new(),
            options: Vec::new(),
        };
        if !["WITH", "AS", "LIKE"].iter().any(|next| self.sees(next)) {
            self.parenthesized_list(|parser| parser.table_element(&mut table))?;
        }
        self.after("COMMENT", Self::string)?;
        self.refuse(&[("PARTITIONED BY", "remove it"), ("DISTRIBUTED", "remove the clause")])?;
        if self.eat("WITH") && !self.eat("( )") {
            table.options = self.parenthesized_list(Self::option)?;
        }
        match self.eat_any(&["AS", "LIKE"]) {
            Some("AS") => Err(table.name.span.unsupported(
                "CREATE TABLE AS",
                "use CREATE VIEW, or CREATE TABLE and then INSERT INTO",
            )),
            Some(_) => Err(table.name.span.unsupported("CREATE TABLE LIKE", "list the columns")),
            None => Ok(table),
        }
    }

    fn table_element(&mut self, table: &mut CreateTable) -> Result<()> {
        let start = self.span();
        if self.eat("WATERMARK FOR") {
            let column = self.name()?;
            self.expect("AS")?;
            if table.watermark.replace((column, self.expr()?)).is_some() {
                return Err(start.error("the table has a WATERMARK already", "remove one"));
            }
            return Ok(());
        }
        if self.sees("CONSTRAINT") && self.is_ahead(2, "PRIMARY") {
            self.at += 2;
        }
        self.refuse(&[("UNIQUE (", "use PRIMARY KEY (…) NOT ENFORCED")])?;
        let key = if self.eat("PRIMARY KEY") {
            self.parenthesized_list(Self::name)?
        } else {
            self.column(table)?
        };
        if !key.is_empty() && !std::mem::replace(&mut table.primary_key, key).is_empty() {
            return Err(start.error("the table has a PRIMARY KEY already", "remove one"));
        }
        self.eat("NOT ENFORCED");
        self.after("COMMENT", Self::string).map(drop)
    }

    /// Adds a column to the table, and returns it too if it is declared the primary key.
    fn column(&mut self, table: &mut CreateTable) -> Result<Vec<Name>> {
        let name = self.any_name()?;
        let definition = match self.after("AS", Self::expr)? {
            Some(value) => ColumnDefinition::Computed(value),
            None => ColumnDefinition::Stored(self.data_type()?),
        };
        self.refuse(&[
            ("METADATA", "read the value from a field of the row"),
            ("DEFAULT", "use COALESCE in a computed column"),
        ])?;
        table.columns.push((name.clone(), definition));
        Ok(if self.eat("PRIMARY KEY") { vec![name] } else { Vec::new() })
    }

    fn option(&mut self) -> Result<(Name, Name)> {
        let key = self.string()?;
        self.expect("=")?;
        Ok((key, self.string()?))
    }
}
