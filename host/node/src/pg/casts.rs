//! Writes PostgreSQL's `value::type` as a `CAST`.

use freshet_sql::lexemes;

/// The names that differ from Flink's.
const TYPES: &[(&str, &str)] = &[
    ("bool", "BOOLEAN"),
    ("bytea", "BYTES"),
    ("float", "DOUBLE"),
    ("float4", "FLOAT"),
    ("float8", "DOUBLE"),
    ("int2", "SMALLINT"),
    ("int4", "INT"),
    ("int8", "BIGINT"),
    ("numeric", "DECIMAL(38, 18)"),
    ("text", "STRING"),
    ("time", "TIME(6)"),
    ("timestamptz", "TIMESTAMP_LTZ"),
];

/// Words that come before a bracket and are no function's name.
const KEYWORDS: &str =
    "ALL AND AS BETWEEN BY CASE DISTINCT ELSE FROM HAVING IN LIKE NOT ON OR SELECT THEN WHEN WHERE";

/// Each rewrite reads the whole statement. Any beyond so many are left for the parser to refuse.
const MOST: usize = 256;

pub(super) fn spell_out(sql: String) -> String {
    (0..MOST).try_fold(sql, |sql, _| first(&sql).ok_or(sql)).unwrap_or_else(|done| done)
}

/// The statement with its first such cast rewritten, if it has one.
fn first(sql: &str) -> Option<String> {
    let places = lexemes(sql);
    let words = Vec::from_iter(places.iter().map(|it| &sql[it.clone()]));
    let colons = places.iter().position(|it| sql[it.start..].starts_with("::"))?;
    let name = (colons..words.len()).find(|&at| !words[at].starts_with(':'))?;
    let has_size = words.get(name + 1) == Some(&"(");
    let end = if has_size { (name..words.len()).find(|&at| words[at] == ")")? } else { name };
    let known = TYPES.iter().find(|(it, _)| {
        it.eq_ignore_ascii_case(words[name]) && !(has_size && ["numeric", "time"].contains(it))
    });
    let (kind, size) =
        (known.map_or(words[name], |it| it.1), &sql[places[name].end..places[end].end]);
    let (before, value) =
        sql[..places[colons].start].split_at(places[operand(&words[..colons])?].start);
    Some(format!("{before}CAST({value} AS {kind}{size}){}", &sql[places[end].end..]))
}

/// Where the value with which these words end begins.
fn operand(words: &[&str]) -> Option<usize> {
    let (mut start, mut depth) = (words.len().checked_sub(1)?, 0_i32);
    if words[start] == ")" {
        start = words.iter().rposition(|word| {
            depth += i32::from(*word == ")") - i32::from(*word == "(");
            depth == 0
        })?;
        let is_keyword = |word: &str| KEYWORDS.split(' ').any(|it| it.eq_ignore_ascii_case(word));
        let is_function = |word: &&str| word.starts_with(char::is_alphabetic) && !is_keyword(word);
        start -= usize::from(words[..start].last().is_some_and(is_function));
    }
    while start > 1 && words[start - 1] == "." {
        start -= 2;
    }
    Some(start)
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_the_value_before_the_colons_is_cast() {
        for (given, written) in [
            ("SELECT 1 + t.n::text, '::'", "SELECT 1 + CAST(t.n AS STRING), '::'"),
            ("SELECT (a + f(b))::numeric(5, 2)", "SELECT CAST((a + f(b)) AS numeric(5, 2))"),
            (
                "SELECT max(a)::int8::float8/100",
                "SELECT CAST(CAST(max(a) AS BIGINT) AS DOUBLE)/100",
            ),
            (":: a)::", ":: a)::"),
        ] {
            assert_eq!(super::spell_out(given.to_owned()), written);
        }
    }
}
