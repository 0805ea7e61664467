//! Sessions: settings, views, tables and the text that travels with a query.

use crate::{Tables, error, plan, query, step};
use freshet_model::calendar::{MINUTE, SECOND};
use freshet_sql::{Script, Step};

#[test]
fn a_query_travels_with_the_settings_and_views_that_it_needs() {
    let sent = query(
        "SET 'table.local-time-zone' = 'Asia/Tokyo'; SET 'parallelism.default' = '8';
         CREATE VIEW a AS SELECT item FROM ask; CREATE VIEW unused AS SELECT 1;
         CREATE VIEW b AS SELECT * FROM a; SELECT * FROM b -- the end",
    );
    assert_eq!(
        sent.sql,
        "SET 'table.local-time-zone' = 'Asia/Tokyo';\nCREATE VIEW a AS SELECT item FROM ask;\n\
         CREATE VIEW b AS SELECT * FROM a;\nSELECT * FROM b"
    );
    assert_eq!(plan(&sent.sql), sent.plan);
}

#[test]
fn result_columns_have_flinks_names() {
    let plan = plan("SELECT b.ITEM, a.item, 1 + 1, b.price AS item0, a.* FROM bid b, ask a");
    let names: Vec<&str> = plan.output().schema.iter().map(|field| field.name.as_str()).collect();
    assert_eq!(names, ["item", "item1", "EXPR$2", "item0", "item2", "price", "ts"]);
}

#[test]
fn a_tables_own_idle_timeout_wins_over_the_setting() {
    let plan = plan(
        "SET 'table.exec.source.idle-timeout' = '1 min';
         CREATE TABLE t (n BIGINT, ts AS TO_TIMESTAMP_LTZ(n, 3), WATERMARK FOR ts AS ts - INTERVAL '1.5' SECOND)
         WITH ('scan.watermark.idle-timeout' = '2s');
         SELECT 1 FROM t, ask",
    );
    let times = plan.sources.iter().filter_map(|source| source.table.event_time.as_ref());
    let times: Vec<_> = times.map(|time| (time.delay, time.idle_timeout)).collect();
    assert_eq!(times, [(3 * SECOND / 2, Some(2 * SECOND)), (0, Some(MINUTE))]);
}

#[test]
fn describe_and_show_give_text() {
    let text = |sql| match step(sql) {
        Ok(Step::Text(text)) => text,
        other => panic!("{other:?}"),
    };
    assert_eq!(text("DROP VIEW asks; SHOW TABLES"), "ask\nbid\nbids\nitems\nrate\n");
    assert_eq!(
        text("DESCRIBE rate"),
        "item  BIGINT  PRIMARY KEY\nrate  DOUBLE\nts    TIMESTAMP(3)  WATERMARK ts - INTERVAL '0' SECOND\n"
    );
}

#[test]
fn an_error_shows_its_place_and_its_fix() {
    assert_eq!(
        error("-- é\nSELECT 'é', prise\nFROM bid"),
        "q.sql:2:13: unknown column `prise`\n  fix: did you mean `price`?\n  \
         | SELECT 'é', prise\n  |             ^^^^^"
    );
}

#[test]
fn an_error_drops_the_waiting_statements_but_not_the_session() {
    let (mut script, mut tables) = (Script::default(), Tables::default());
    script.extend("1", "CREATE VIEW v AS SELECT 1 AS x; SELECT y FROM v; SELECT 2").unwrap();
    assert!(script.next_step(&mut tables).is_err());
    assert!(script.next_step(&mut tables).unwrap().is_none());
    script.extend("2", "SELECT x FROM v").unwrap();
    assert!(matches!(script.next_step(&mut tables), Ok(Some(Step::Query(_)))));
}

#[test]
fn a_clock_in_any_expression_makes_the_result_depend_on_timing() {
    let sql = "CREATE TABLE clocked (ts TIMESTAMP(3), WATERMARK FOR ts AS ts);
               EXPLAIN SELECT LAG(ts, 1, LOCALTIMESTAMP) OVER (ORDER BY ts) FROM clocked";
    assert!(matches!(step(sql), Ok(Step::Text(text)) if text.contains("depends on timing")));
}
