//! Parses Flink SQL by recursive descent. This file is the cursor that the rules share.

pub mod ast;
mod call;
mod expr;
mod from;
mod grant;
mod lexer;
mod literal;
mod query;
mod statement;
mod types;
mod user_function;

pub use lexer::{ends_statement, lexemes};

use crate::error::{Problem, Result, Span, Text};
use crate::limits::{MAX_DEPTH, too_deep};
use ast::{Name, Statement};
use freshet_model::names;
use lexer::Token;

/// Words that are a name only in backticks.
const RESERVED: &[&str] = &[
    "AND",
    "AS",
    "BETWEEN",
    "CASE",
    "CREATE",
    "CROSS",
    "DISTINCT",
    "ELSE",
    "EXCEPT",
    "FALSE",
    "FOR",
    "FROM",
    "GROUP",
    "HAVING",
    "IN",
    "INNER",
    "INTERSECT",
    "IS",
    "JOIN",
    "LIKE",
    "NOT",
    "NULL",
    "ON",
    "OR",
    "ORDER",
    "SELECT",
    "TABLE",
    "THEN",
    "TRUE",
    "UNION",
    "USING",
    "WHEN",
    "WHERE",
    "WITH",
];

/// Words that may start the next clause, and so are an alias only after `AS`.
const CLAUSE_WORDS: &[&str] = &[
    "FETCH",
    "FULL",
    "LEFT",
    "LIMIT",
    "MATCH_RECOGNIZE",
    "MINUS",
    "NATURAL",
    "OFFSET",
    "OUTER",
    "PARTITION",
    "PIVOT",
    "QUALIFY",
    "RIGHT",
    "TABLESAMPLE",
    "UNPIVOT",
    "WINDOW",
];

/// The statements in one piece of `text`.
pub fn parse(text: &Text, piece: Span) -> Result<Vec<(Statement, Span)>> {
    let tokens = lexer::tokenize(text.get(piece), piece.start)?;
    Parser { text, tokens, at: 0, depth: 0 }.statements()
}

struct Parser<'a> {
    text: &'a Text,
    tokens: Vec<(Token, Span)>,
    at: usize,
    depth: usize,
}

fn is_among(word: &str, words: &[&str]) -> bool {
    words.iter().any(|other| other.eq_ignore_ascii_case(word))
}

impl Parser<'_> {
    fn ahead(&self, steps: usize) -> &Token {
        self.tokens.get(self.at + steps).map_or(&Token::End, |(token, _)| token)
    }

    fn peek(&self) -> &Token {
        self.ahead(0)
    }

    /// The place of the next token.
    fn span(&self) -> Span {
        self.tokens[self.at].1
    }

    /// From `start` to the last token taken.
    fn since(&self, start: Span) -> Span {
        start.to(self.tokens[self.at - 1].1)
    }

    /// Whether the token so many steps ahead is this keyword or symbol.
    fn is_ahead(&self, steps: usize, wanted: &str) -> bool {
        match self.ahead(steps) {
            Token::Word(word) => word.eq_ignore_ascii_case(wanted),
            Token::Symbol(symbol) => *symbol == wanted,
            _ => false,
        }
    }

    /// Whether a phrase comes next: keywords and symbols with a space between them.
    fn sees(&self, phrase: &str) -> bool {
        phrase.split(' ').enumerate().all(|(steps, wanted)| self.is_ahead(steps, wanted))
    }

    fn eat(&mut self, phrase: &str) -> bool {
        let found = self.sees(phrase);
        if found {
            self.at += phrase.split(' ').count();
        }
        found
    }

    fn eat_any(&mut self, phrases: &[&'static str]) -> Option<&'static str> {
        phrases.iter().copied().find(|phrase| self.eat(phrase))
    }

    fn expect(&mut self, phrase: &str) -> Result<()> {
        for wanted in phrase.split(' ') {
            if !self.eat(wanted) {
                let fix = format!("add `{wanted}` here, or correct what comes before it");
                return Err(self.expected(&format!("`{wanted}`"), &fix));
            }
        }
        Ok(())
    }

    fn expected(&self, what: &str, fix: &str) -> Problem {
        let found = match self.peek() {
            Token::End => "the end of the text".to_owned(),
            _ => format!("`{}`", self.text.brief(self.span())),
        };
        self.span().error(format_args!("expected {what}, found {found}"), fix)
    }

    /// Takes one of `keywords`, or suggests the nearest.
    fn expect_any(&mut self, what: &str, keywords: &[&'static str]) -> Result<&'static str> {
        self.eat_any(keywords).ok_or_else(|| {
            let fix = names::suggest(self.text.get(self.span()), keywords.iter().copied());
            self.expected(what, &fix)
        })
    }

    /// Fails if one of the phrases comes next. Each is paired with what to do instead.
    fn refuse(&self, phrases: &[(&str, &str)]) -> Result<()> {
        match phrases.iter().find(|(phrase, _)| self.sees(phrase)) {
            Some((phrase, fix)) => Err(self.span().unsupported(phrase.trim_end_matches(" ("), fix)),
            None => Ok(()),
        }
    }

    /// Parses with `rule` if `phrase` comes next.
    fn after<T>(
        &mut self,
        phrase: &str,
        rule: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<Option<T>> {
        self.eat(phrase).then(|| rule(self)).transpose()
    }

    /// One or more, separated by commas.
    fn list<T>(&mut self, mut rule: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = vec![rule(self)?];
        while self.eat(",") {
            items.push(rule(self)?);
        }
        Ok(items)
    }

    fn list_after<T>(
        &mut self,
        phrase: &str,
        rule: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        if self.eat(phrase) { self.list(rule) } else { Ok(Vec::new()) }
    }

    fn parenthesized<T>(&mut self, rule: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.expect("(")?;
        let inside = rule(self)?;
        self.expect(")")?;
        Ok(inside)
    }

    fn parenthesized_list<T>(
        &mut self,
        rule: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        self.parenthesized(|parser| parser.list(rule))
    }

    /// Counts a level of nesting, until the enclosing [`Self::nested`] returns.
    fn deepen(&mut self) -> Result<()> {
        self.depth += 1;
        if self.depth > MAX_DEPTH { Err(too_deep(self.span())) } else { Ok(()) }
    }

    fn nested<T>(&mut self, rule: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let depth = self.depth;
        self.deepen()?;
        let result = rule(self);
        self.depth = depth;
        result
    }

    fn take_name(&mut self, text: String) -> Name {
        let span = self.span();
        self.at += 1;
        Name { text, span }
    }

    /// A name in a place where no keyword can stand.
    fn any_name(&mut self) -> Result<Name> {
        match self.peek() {
            Token::Word(text) | Token::Quoted(text) => Ok(self.take_name(text.clone())),
            Token::Text(_) => Err(self.expected("a name", "quote names with backticks")),
            _ => Err(self.expected("a name", "add the name, or remove a stray comma before it")),
        }
    }

    fn name(&mut self) -> Result<Name> {
        match self.peek() {
            Token::Word(word) if is_among(word, RESERVED) => {
                Err(self.expected("a name", "it is a keyword; to use it as a name, add backticks"))
            }
            _ => self.any_name(),
        }
    }

    /// The name of a table or view.
    fn table_name(&mut self) -> Result<Name> {
        let mut name = self.name()?;
        if self.eat(".") {
            // In a federation, a stream whose name was taken is `entity.name`.
            let last = self.any_name()?;
            name =
                Name { text: format!("{}.{}", name.text, last.text), span: self.since(name.span) };
        }
        Ok(name)
    }

    fn alias_name(&mut self) -> Result<Option<Name>> {
        match self.peek() {
            _ if self.sees("AS") => self.after("AS", Self::name),
            Token::Word(word) if is_among(word, RESERVED) || is_among(word, CLAUSE_WORDS) => {
                Ok(None)
            }
            Token::Word(_) | Token::Quoted(_) => self.name().map(Some),
            _ => Ok(None),
        }
    }

    fn string(&mut self) -> Result<Name> {
        match self.peek() {
            Token::Text(text) => Ok(self.take_name(text.clone())),
            _ => Err(self.expected("quoted text", "put it in single quotes")),
        }
    }

    fn whole_number(&mut self) -> Result<u64> {
        let number = match self.peek() {
            Token::Number(digits) => digits.parse().ok(),
            _ => None,
        };
        let number =
            number.ok_or_else(|| self.expected("a whole number", "write one such as 0 or 10"))?;
        self.at += 1;
        Ok(number)
    }
}
