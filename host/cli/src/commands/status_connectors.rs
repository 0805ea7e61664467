//! Shows each source and sink, with what is wrong with it.

use crate::remote::{printable, write_table};
use freshet_node::api::{Health, State, Status};
use std::io::{self, Write};

pub fn show(out: &mut impl Write, status: &Status) -> io::Result<()> {
    let (mut rows, mut troubles) = (Vec::new(), Vec::new());
    let mut add = |table: &str, connector: &str, role: String, health: &Health| {
        let backlog = health.backlog.map(|it| it.to_string()).unwrap_or_default();
        troubles.extend(health.error.iter().map(|why| format!("`{table}`, {role}: {why}")));
        troubles.extend(
            health.last_bad_message.iter().map(|why| format!("`{table}`, last bad message: {why}")),
        );
        let [count, bad] = [health.rows, health.bad_messages].map(|it| it.to_string());
        rows.push([
            table.to_owned(),
            connector.to_owned(),
            role,
            health.state.to_string(),
            count,
            backlog,
            bad,
        ]);
    };
    let sinks = || status.queries.iter().filter_map(|it| Some((&it.name, it.sink.as_ref()?)));
    for table in &status.connectors {
        match table.source.as_ref().filter(|it| it.state != State::Idle) {
            Some(health) => add(&table.table, &table.connector, "source".into(), health),
            None if sinks().any(|(_, sink)| sink.table == table.table) => {}
            None => add(
                &table.table,
                &table.connector,
                String::new(),
                &Health { state: State::Idle, ..Health::default() },
            ),
        }
    }
    for (query, sink) in sinks() {
        let connector = status.connectors.iter().find(|it| it.table == sink.table);
        add(
            &sink.table,
            connector.map_or("stream", |it| &it.connector),
            format!("sink of {query}"),
            &sink.health,
        );
    }
    write_table(
        out,
        ["TABLE", "CONNECTOR", "ROLE", "STATE", "ROWS", "BACKLOG", "BAD"],
        rows.into_iter(),
    )?;
    troubles.iter().try_for_each(|trouble| writeln!(out, "warning: {}", printable(trouble)))
}
