//! Splits text into tokens.

use crate::error::{Result, Span};

#[derive(Clone, Debug, PartialEq)]
pub enum Token {
    /// A keyword or a bare name.
    Word(String),
    /// A name in backticks or double quotes.
    Quoted(String),
    Text(String),
    Number(String),
    Symbol(&'static str),
    End,
}

/// Longer symbols come before those that they start with.
const SYMBOLS: &[&str] = &[
    "<>", "!=", "<=", ">=", "=>", "||", "::", "(", ")", "[", "]", ",", ";", ".", "+", "-", "*",
    "/", "%", "=", "<", ">", "{", "}", "?", "|", ":", "^", "$",
];

/// The tokens of `text`, whose spans count from `base`. The last is [`Token::End`].
pub fn tokenize(text: &str, base: usize) -> Result<Vec<(Token, Span)>> {
    let mut lexer = Lexer { rest: text, at: base };
    let mut tokens = Vec::new();
    loop {
        lexer.skip_blanks()?;
        let start = lexer.at;
        let token = lexer.token()?;
        let ended = token == Token::End;
        tokens.push((token, Span { start, end: lexer.at }));
        if ended {
            return Ok(tokens);
        }
    }
}

/// Whether the text ends with a `;` that is outside quotes and comments.
pub fn ends_statement(text: &str) -> bool {
    let mut lexer = Lexer { rest: text, at: 0 };
    let mut ended = false;
    while lexer.skip_blanks().is_ok() {
        match lexer.token() {
            Ok(Token::End) => return ended,
            Ok(token) => ended = token == Token::Symbol(";"),
            Err(_) if lexer.rest.starts_with(['\'', '"', '`']) => break,
            Err(_) => ended = false,
        }
    }
    false
}

/// Where each token is, for text that need not be well-formed. Comments are left out, and a quote
/// or comment that is never closed takes the rest.
pub fn lexemes(text: &str) -> Vec<std::ops::Range<usize>> {
    let (mut lexer, mut found) = (Lexer { rest: text, at: 0 }, Vec::new());
    loop {
        let (is_whole, start) = (lexer.skip_blanks().is_ok(), lexer.at);
        match is_whole.then(|| lexer.token()) {
            Some(Ok(Token::End)) => return found,
            Some(_) if lexer.at > start => found.push(start..lexer.at),
            _ => {
                found.push(start..text.len());
                return found;
            }
        }
    }
}

struct Lexer<'a> {
    rest: &'a str,
    at: usize,
}

fn is_word_character(c: char) -> bool {
    c.is_alphanumeric() || c == '_' || c == '$'
}

impl<'a> Lexer<'a> {
    fn take(&mut self, bytes: usize) -> &'a str {
        let (taken, rest) = self.rest.split_at(bytes);
        self.rest = rest;
        self.at += bytes;
        taken
    }

    fn take_while(&mut self, wanted: impl Fn(char) -> bool) -> &'a str {
        self.take(self.rest.find(|c| !wanted(c)).unwrap_or(self.rest.len()))
    }

    fn next_bytes(&self, bytes: usize) -> Span {
        Span { start: self.at, end: self.at + bytes }
    }

    fn skip_blanks(&mut self) -> Result<()> {
        loop {
            self.take_while(char::is_whitespace);
            if self.rest.starts_with("--") || self.rest.starts_with("//") {
                self.take_while(|c| c != '\n');
            } else if let Some(comment) = self.rest.strip_prefix("/*") {
                let Some(length) = comment.find("*/") else {
                    return Err(self.next_bytes(2).error("this comment never ends", "add `*/`"));
                };
                self.take(length + 4);
                // Other hints only tune, but this one would change what is read.
                if comment.starts_with('+') && comment[..length].to_uppercase().contains("OPTIONS")
                {
                    let hint = Span { start: self.at - length - 4, end: self.at };
                    let fix = "put the options in the table's WITH clause";
                    return Err(hint.unsupported("the OPTIONS hint", fix));
                }
            } else {
                return Ok(());
            }
        }
    }

    fn token(&mut self) -> Result<Token> {
        let mut characters = self.rest.chars();
        let Some(first) = characters.next() else { return Ok(Token::End) };
        let digit_follows = characters.next().is_some_and(|c| c.is_ascii_digit());
        match first {
            '\'' => self.quoted(first).map(Token::Text),
            '`' | '"' => self.quoted(first).map(Token::Quoted),
            '0'..='9' => self.number(),
            '.' if digit_follows => self.number(),
            _ if first.is_alphabetic() || first == '_' => {
                Ok(Token::Word(self.take_while(is_word_character).to_owned()))
            }
            _ => self.symbol(first),
        }
    }

    fn symbol(&mut self, first: char) -> Result<Token> {
        if let Some(symbol) = SYMBOLS.iter().find(|symbol| self.rest.starts_with(**symbol)) {
            self.take(symbol.len());
            return Ok(Token::Symbol(symbol));
        }
        let span = self.next_bytes(first.len_utf8());
        self.take(first.len_utf8());
        let fix = match first {
            '‘' | '’' | '“' | '”' => "write text in straight single quotes, as in 'text'",
            _ => "remove it, or put the name that holds it in backticks",
        };
        Err(span.error(format_args!("unexpected character `{}`", first.escape_debug()), fix))
    }

    /// Inside quotes, a doubled quote stands for itself.
    fn quoted(&mut self, quote: char) -> Result<String> {
        let (mut value, mut rest) = (String::new(), &self.rest[1..]);
        while let Some((part, after)) = rest.split_once(quote) {
            value.push_str(part);
            let Some(more) = after.strip_prefix(quote) else {
                self.take(self.rest.len() - after.len());
                return Ok(value);
            };
            value.push(quote);
            rest = more;
        }
        let fix = format!("add the closing {quote}; to have one inside, write it twice");
        Err(self.next_bytes(1).error("this quote is never closed", fix))
    }

    fn number(&mut self) -> Result<Token> {
        let (start, text) = (self.at, self.rest);
        let is_digit = |c: char| c.is_ascii_digit();
        self.take_while(is_digit);
        if self.rest.starts_with('.') {
            self.take(1);
            self.take_while(is_digit);
        }
        if let Some(exponent) = self.rest.strip_prefix(['e', 'E']) {
            let digits = exponent.strip_prefix(['+', '-']).unwrap_or(exponent);
            if digits.starts_with(is_digit) {
                self.take(self.rest.len() - digits.len());
                self.take_while(is_digit);
            }
        }
        let is_number = self.take_while(is_word_character).is_empty();
        let text = &text[..self.at - start];
        if is_number {
            return Ok(Token::Number(text.to_owned()));
        }
        Err(Span { start, end: self.at }.error(
            format_args!("`{text}` is neither a number nor a name"),
            "put a name that starts with a digit in backticks",
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::ends_statement;

    #[test]
    fn only_a_semicolon_outside_quotes_and_comments_ends_a_statement() {
        for text in ["SELECT 1;", "SELECT ';' ; -- done", "SELECT #;\n", "a; /* b */"] {
            assert!(ends_statement(text), "{text}");
        }
        for text in ["", "SELECT 1", "SELECT ';", "SELECT 1 -- ;", "a; /* ;", "a; b", "`a;"] {
            assert!(!ends_statement(text), "{text}");
        }
    }
}
