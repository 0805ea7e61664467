//! Errors, and the places in a script that they point at.

use std::fmt;

/// A range of bytes in a [`Text`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Span {
    pub start: usize,
    pub end: usize,
}

impl Span {
    /// From the start of this span to the end of `other`.
    pub fn to(self, other: Span) -> Span {
        Span { start: self.start, end: other.end }
    }

    pub fn error(self, problem: impl fmt::Display, fix: impl fmt::Display) -> Problem {
        self.report(format!("{problem}\n  fix: {fix}"))
    }

    /// An error whose message already holds its fix.
    pub fn report(self, message: String) -> Problem {
        Problem { span: self, message }
    }

    pub fn unsupported(self, what: impl fmt::Display, fix: impl fmt::Display) -> Problem {
        self.error(format_args!("{what} is not supported"), fix)
    }
}

/// An error that has not been given its line and column yet.
#[derive(Debug)]
pub struct Problem {
    span: Span,
    message: String,
}

pub type Result<T> = std::result::Result<T, Problem>;

/// What is wrong with a statement: its place, the fix, and the line with a caret under the place.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{origin}:{line}:{column}: {message}\n{excerpt}")]
pub struct SqlError {
    /// From 1.
    pub line: usize,
    /// From 1, in characters.
    pub column: usize,
    /// Of the place, in characters.
    pub width: usize,
    /// The problem and its fix.
    pub message: String,
    origin: String,
    excerpt: String,
}

/// All the SQL of a session, end to end, so that a span is enough to find its origin.
#[derive(Default)]
pub struct Text {
    all: String,
    /// Where each piece starts, and what it is called.
    origins: Vec<(usize, String)>,
}

impl Text {
    pub fn append(&mut self, origin: &str, piece: &str) -> Span {
        let start = self.all.len();
        self.origins.push((start, origin.to_owned()));
        self.all.push_str(piece.trim_start_matches('\u{feff}').trim_end());
        let end = self.all.len();
        self.all.push('\n');
        Span { start, end }
    }

    pub fn get(&self, span: Span) -> &str {
        &self.all[span.start..span.end]
    }

    /// The text of a span on one line, cut short if it is long.
    pub fn brief(&self, span: Span) -> String {
        const LONGEST: usize = 100;
        let text = self.get(span);
        let head: String = text.chars().take(LONGEST).collect();
        let line = head.lines().map(str::trim).collect::<Vec<_>>().join(" ");
        if head.len() < text.len() { line + "…" } else { line }
    }

    pub fn locate(&self, Problem { span, message }: Problem) -> SqlError {
        let piece = self.origins.partition_point(|(start, _)| *start <= span.start) - 1;
        let (start, origin) = &self.origins[piece];
        let earlier = &self.all[*start..span.start];
        let before = earlier.rsplit('\n').next().unwrap_or_default();
        let after = self.all[span.start..].lines().next().unwrap_or_default();
        SqlError {
            line: earlier.matches('\n').count() + 1,
            column: before.chars().count() + 1,
            width: self.get(span).chars().count(),
            origin: origin.clone(),
            message,
            excerpt: excerpt(before, after, self.get(span).chars().count()),
        }
    }
}

/// The part of a line around a place, with carets under `width` characters of it.
fn excerpt(before: &str, after: &str, width: usize) -> String {
    const REACH: usize = 70;
    let printable = |c: char| if c.is_control() { ' ' } else { c };
    let hidden = before.chars().count().saturating_sub(REACH);
    let before: String = before.chars().skip(hidden).map(printable).collect();
    let after: String = after.chars().take(REACH).map(printable).collect();
    let indent = " ".repeat(before.chars().count());
    let carets = "^".repeat(width.min(after.chars().count()).max(1));
    format!("  | {before}{after}\n  | {indent}{carets}")
}
