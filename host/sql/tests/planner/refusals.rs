//! What bad or unsupported SQL is told.

use crate::error;

/// A statement with `»` at the place of its error, and words that the message must hold.
#[rustfmt::skip]
const CASES: &[(&str, &str)] = &[
    ("»SELCT 1", "did you mean `SELECT`"),
    ("SELECT item FORM »bid", "meant to be `FROM`"),
    ("SELECT item, »FROM bid", "stray comma"),
    ("SELECT »'open", "never closed"),
    ("SELECT »‘a’", "straight single quotes"),
    ("SELECT (1 + 2 »FROM bid", "expected `)`"),
    ("SELECT »1e999", "out of range"),
    ("SELECT INTERVAL '5 minutes' »FROM bid", "INTERVAL '5' MINUTE"),
    ("SELECT price»::STRING FROM bid", "CAST"),
    ("SELECT * FROM »bdi", "did you mean `bid`"),
    ("SELECT »x.item FROM bid b", "no table here is called `x`"),
    ("SELECT »item FROM bid, ask", "`bid.item` or `ask.item`"),
    ("SELECT 1 FROM bid, »bid", "two tables"),
    ("SELECT * FROM bid WHERE note = »\"a\"", "write 'a'"),
    ("SELECT * FROM bid WHERE »price", "must be BOOLEAN"),
    ("SELECT »COUTN(price) FROM bid", "did you mean `COUNT`"),
    ("SELECT item, »price + 1 FROM bid GROUP BY item", "`price` is neither grouped"),
    ("SELECT 1 FROM bid WHERE »SUM(price) > 1", "HAVING"),
    ("SELECT SUM(»MAX(price)) FROM bid", "is an aggregate"),
    ("SELECT COUNT(*), »NOW() FROM bid", "updating result"),
    ("SELECT SUM(»note) FROM bid", "cannot take STRING"),
    ("SELECT item FROM bid ORDER BY »2", "no column 2"),
    ("SELECT DISTINCT item FROM bid ORDER BY »price", "only by what it selects"),
    ("SELECT 1 »UNION SELECT 1, 2", "1 column(s) with 2"),
    ("SELECT (»SELECT 1, 2)", "gives 2 column(s)"),
    ("SELECT (SELECT 1 FROM UNNEST(»tags)) FROM items", "outer column `tags`"),
    ("SELECT * FROM bid JOIN ask »WHERE TRUE", "CROSS JOIN"),
    ("SELECT * FROM items, UNNEST(»name)", "ARRAY or a MAP"),
    ("SELECT * FROM TUMBLE(TABLE bid, DESCRIPTOR(»price), INTERVAL '1' DAY)", "use `ts`"),
    ("SELECT * FROM TUMBLE(TABLE bid, DESCRIPTOR(ts), »10)", "INTERVAL '10' SECOND"),
    ("SELECT * FROM TUMBLE(TABLE bid, DESCRIPTOR(ts), »INTERVAL '0' DAY)", "positive"),
    ("SELECT * FROM TUMBLE(TABLE bid, DESCRIPTOR(ts), »INTERVAL '1' MONTH)", "months"),
    ("SELECT * FROM »HOP(TABLE bid, DESCRIPTOR(ts), INTERVAL '1' DAY)", "slide, size"),
    ("SELECT * FROM CUMULATE(TABLE bid, DESCRIPTOR(ts), INTERVAL '2' DAY, »INTERVAL '3' DAY)", "multiple"),
    ("SELECT »TUMBLE_END(ts, INTERVAL '2' DAY) FROM bid GROUP BY TUMBLE(ts, INTERVAL '1' DAY)", "does not match"),
    ("SELECT LAG(t) OVER (ORDER BY »t) FROM (SELECT MAX(ts) t FROM bid)", "updating"),
    ("SELECT LAG(1) OVER (ORDER BY »b.ts) FROM bid b JOIN ask USING (item)", "bounds both sides"),
    ("SELECT »LEAD(price) OVER (ORDER BY ts) FROM bid", "`LEAD` with OVER is not supported"),
    ("SELECT SUM(price) OVER (ORDER BY ts ROWS BETWEEN CURRENT ROW AND 1 »FOLLOWING) FROM bid", "FOLLOWING is not"),
    ("SELECT 1 FROM bid b JOIN »ask FOR SYSTEM_TIME AS OF b.ts a ON a.item = b.item", "PRIMARY KEY"),
    ("SELECT 1 FROM bid b JOIN »rate FOR SYSTEM_TIME AS OF b.ts r ON r.rate = b.price", "`item`"),
    ("SELECT * FROM bid »MATCH_RECOGNIZE (PATTERN (A B{2} | C?))", "MATCH_RECOGNIZE is not supported"),
    ("SELECT * FROM bid »/*+ OPTIONS('a' = 'b') */", "OPTIONS hint"),
    ("»WITH RECURSIVE t AS (SELECT 1) SELECT 1", "WITH RECURSIVE is not supported"),
    ("»INSERT OVERWRITE bid SELECT * FROM bid", "INSERT OVERWRITE is not supported"),
("INSERT INTO bid »SELECT price FROM bid", "the query gives 1 column(s), and `bid` takes"),
("INSERT INTO bid (»prize) SELECT price FROM bid", "did you mean `price`?"),
("INSERT INTO bid (price) »SELECT 'high' FROM bid", "goes to the column `price`"),
("INSERT INTO bid (price, »price) VALUES (1, 2)", "`price` is given twice"),
    ("CREATE FUNCTION f AS 'org.F' LANGUAGE »JAVA", "LANGUAGE JAVA is not supported"),
    ("SET »'table.local-timezone' = 'UTC'", "'table.local-time-zone'"),
    ("SET 'table.exec.state.ttl' = »'soon'", "not a length of time"),
    ("CREATE TABLE t (a »STRNG)", "did you mean `STRING`"),
    ("CREATE TABLE t (a DECIMAL(»40, 2))", "1 to 38"),
    ("CREATE TABLE t (a INT, »a INT)", "given twice"),
    ("CREATE TABLE t (a INT »METADATA)", "METADATA is not supported"),
    ("CREATE TABLE t (a INT) WITH ('format' = 'csv', »'odd' = '1')", "no such option"),
    ("CREATE TABLE t (a BIGINT, WATERMARK FOR »a AS a)", "timestamp-unit"),
    ("CREATE TABLE t (a TIMESTAMP(3), WATERMARK FOR a AS »a + INTERVAL '1' DAY)", "constant delay"),
    ("CREATE VIEW »bids AS SELECT 1", "OR REPLACE"),
    ("CREATE OR REPLACE VIEW bids AS SELECT * FROM »bids", "itself"),
];

#[test]
fn each_error_names_its_place_and_a_fix() {
    let is_told = |(marked, words): &(&str, &str)| {
        let column = marked.chars().take_while(|&c| c != '»').count() + 1;
        let message = error(&marked.replace('»', ""));
        let own_words = message.split("\n  |").next().unwrap_or_default();
        let is_right =
            message.starts_with(&format!("q.sql:1:{column}: ")) && own_words.contains(words);
        if is_right { Ok(()) } else { Err(message) }
    };
    let wrong: Vec<String> = CASES.iter().filter_map(|case| is_told(case).err()).collect();
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn no_statement_with_a_word_missing_causes_a_panic() {
    for (marked, _) in CASES {
        let sql = marked.replace('»', "");
        let words: Vec<&str> = sql.split_inclusive([' ', '(', ')', ',']).collect();
        for gap in 0..words.len() {
            for cut in [words[..gap].concat(), [&words[..gap], &words[gap + 1..]].concat().concat()]
            {
                if let Err(error) = crate::step(&format!("{cut}; SELECT 1")) {
                    assert_eq!(error.line, 1, "{error}");
                }
            }
        }
    }
}
