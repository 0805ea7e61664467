//! A table with a connector, and its credentials, stay with the entity that declares it.

use super::servers::{Listener, free_port};
use super::{message, options};
use crate::nodes::TCP;
use crate::queries::owner;
use crate::support::finish;
use std::io::Write;
use std::path::Path;
use std::process::Command;

/// The names of the files below a folder that hold some text.
fn holding(folder: &Path, text: &str) -> Vec<String> {
    let found = finish(Command::new("grep").args(["-rlF", text, "."]).current_dir(folder)).stdout;
    found.lines().map(str::to_owned).collect()
}

#[test]
fn another_member_cannot_make_an_entity_open_a_file() {
    let (folder, a) = (tempfile::tempdir().unwrap(), owner(&[]));
    let (b, client) = (a.enrol("b", TCP), a.admit("c", &["--as", "client"]));
    let file = folder.path().join("private-name.jsonl");
    std::fs::write(&file, message(1)).unwrap();
    let table = format!("connector=filesystem path={} format=json", file.display());
    a.declare("feed (n BIGINT)", &table);
    for other in [&b, &client] {
        other.sql("SELECT n FROM feed", &[]).fails("unknown");
        other.sql("INSERT INTO feed VALUES (2)", &[]).fails("unknown");
    }
    client
        .sql(&format!("CREATE TABLE own (n BIGINT) WITH ({})", options(&table)), &[])
        .fails("client");
    assert_eq!(a.source("feed")["state"], "idle");

    // The connector stays where it is declared, even when the query is sent elsewhere.
    assert_eq!(a.sql("SELECT n FROM feed", &["--on", "b"]).success(), "n\n1\n");
    assert_eq!(b.status()["connectors"], serde_json::json!([]));
    a.detach("later", "SELECT n FROM feed");
    assert_eq!(a.query_named("later")["why"], "its connector is there");
    b.sql("SELECT n FROM feed", &["--from", "start"]).fails("unknown");
    assert!(!b.sql("SHOW TABLES", &[]).success().contains("feed"));
    assert_eq!(holding(&b.folder(), "private-name"), [""; 0]);
    assert_eq!(holding(&a.folder(), "private-name"), ["./tables"]);
}

#[test]
fn a_credential_is_refused_in_a_table_and_a_secret_is_never_shown() {
    let (port, a) = (free_port(), owner(&[]));
    let table = format!("connector=sse url=http://127.0.0.1:{port}/");
    for spelt_out in [" password=hunter2", " headers.Authorization=hunter2", "?api_key=hunter2"] {
        let create =
            format!("CREATE TABLE feed (n INT) WITH ({})", options(&format!("{table}{spelt_out}")));
        a.sql(&create, &[]).fails("freshet secret set");
    }
    let _echoing = Listener::new(port, |mut socket| {
        std::io::Read::read(&mut socket, &mut [0; 4096]).ok()?;
        write!(socket, "HTTP/1.1 403 Forbidden\r\ncontent-length: 15\r\n\r\nno such hunter2").ok()
    });
    a.set_secret("p", "hunter2\n");
    a.read_from(&format!("{table} token=${{secret:p}}"));
    a.await_source_error("no such");
    let shown =
        [&["status"][..], &["explain", "q"], &["secret", "list"]].map(|it| a.run(it).success());
    assert!(!(shown.concat() + &a.log()).contains("hunter2"));
    assert_eq!(holding(&a.folder(), "hunter2"), ["./secrets/p"]);

    a.run(&["secret", "remove", "p"]).success();
    a.await_source_error("freshet secret set p");
    a.run(&["secret", "set", "../p"]).fails("../p");
}

#[test]
fn a_backup_brings_back_tables_and_secrets() {
    let (folder, mut a) = (tempfile::tempdir().unwrap(), owner(&[]));
    a.set_secret("rows", "3");
    a.declare("feed (n BIGINT)", "connector=datagen number-of-rows=3");
    let backup = folder.path().join("backup").display().to_string();
    a.run(&["backup", &backup]).success();
    a.kill();
    std::fs::remove_dir_all(a.folder()).unwrap();
    a.run(&["restore", &backup]).success();
    a.start(TCP);
    assert_eq!(a.run(&["secret", "list"]).success(), "rows\n");
    assert_eq!(a.sql("SELECT n FROM feed", &[]).success().lines().count(), 4);
}
