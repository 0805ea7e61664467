//! Tests of the planner through its public API. tests/sql checks the rows that plans give.

mod limits;
mod operators;
mod optimiser;
mod refusals;
mod statements;

use freshet_model::plan::{Join, Operator};
use freshet_model::{Plan, Table, names};
use freshet_sql::{Catalog, Script, SqlError, Step, TableError};

const TABLES: &str = "
    CREATE TABLE bid (item BIGINT, price INT, note STRING, ts TIMESTAMP(3), now AS PROCTIME(),
                      WATERMARK FOR ts AS ts - INTERVAL '4' SECOND);
    CREATE TABLE ask (item BIGINT, price INT, ts TIMESTAMP(3), WATERMARK FOR ts AS ts);
    CREATE TABLE rate (item BIGINT PRIMARY KEY, rate DOUBLE, ts TIMESTAMP(3), WATERMARK FOR ts AS ts);
    CREATE TABLE items (id BIGINT, name STRING, added TIMESTAMP(3), tags ARRAY<STRING>);
    CREATE VIEW bids AS SELECT * FROM TUMBLE(TABLE bid, DESCRIPTOR(ts), INTERVAL '1' MINUTE);
    CREATE VIEW asks AS SELECT * FROM TUMBLE(TABLE ask, DESCRIPTOR(ts), INTERVAL '1' MINUTE);";

#[derive(Default)]
struct Tables(Vec<Table>);

impl Catalog for Tables {
    fn table(&mut self, name: &str) -> Result<Option<Table>, String> {
        let index = names::find(name, self.0.iter().map(|table| table.name.as_str()));
        Ok(index.ok().map(|index| self.0[index].clone()))
    }

    fn table_names(&mut self) -> Vec<String> {
        self.0.iter().map(|table| table.name.clone()).collect()
    }

    fn create_table(&mut self, table: Table, _: bool) -> Result<(), TableError> {
        if let Some(key) = table.options.keys().find(|key| *key != "format") {
            return Err(TableError { option: Some(key.clone()), message: "no such option".into() });
        }
        self.0.push(table);
        Ok(())
    }
}

/// The first step of a script that follows [`TABLES`].
fn step(sql: &str) -> Result<Step, SqlError> {
    let mut script = Script::parse("tables.sql", TABLES)?;
    script.extend("q.sql", sql)?;
    Ok(script.next_step(&mut Tables::default())?.expect("the script has a step"))
}

fn query(sql: &str) -> freshet_sql::Query {
    match step(sql) {
        Ok(Step::Query(query) | Step::Insert(query, _)) => query,
        Ok(Step::Text(text)) => panic!("not a query: {text}"),
        Err(error) => panic!("{error}"),
    }
}

fn plan(sql: &str) -> Plan {
    query(sql).plan
}

fn error(sql: &str) -> String {
    step(sql).expect_err(sql).to_string()
}

/// The names of the operators that have state, inputs first.
fn stateful(plan: &Plan) -> Vec<&'static str> {
    let operators = plan.nodes.iter().map(|node| &node.operator);
    operators.filter(|operator| operator.keys(0).is_some()).map(Operator::name).collect()
}

fn last_join(plan: &Plan) -> &Join {
    let join = plan.nodes.iter().rev().find_map(|node| match &node.operator {
        Operator::Join(join) => Some(join),
        _ => None,
    });
    join.expect("the plan has a join")
}
