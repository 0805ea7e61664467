//! Folders made with `invite --as client`.

use super::owner;
use crate::queries::{ALL, numbers, with};

#[test]
fn a_client_queries_and_publishes_as_far_as_it_is_named() {
    let a = owner(&[]);
    let (b, app) = (a.enrol("b", &with(&[])), a.client("app"));
    let foreign = b.client("foreign");
    app.detach_on("b", "q", ALL);

    app.publish("t", "0\n", &[]).fails("GRANT INSERT ON t TO app");
    app.publish("t", "", &["--close"]).fails("no INSERT");
    a.sql("GRANT INSERT ON t TO app", &[]).success();
    app.publish("t", &numbers(0..10), &[]).success();
    for script in ["ALTER TABLE t ADD note STRING", "DROP TABLE t"] {
        app.sql(script, &[]).fails("no ALTER");
        for other in [&b, &foreign] {
            other.sql(script, &[]).fails("`a`");
        }
    }
    for other in [&b, &foreign] {
        other.publish("t", "99\n", &[]).fails("`a`");
        other.publish("t", "", &["--close"]).fails("`a`");
    }
    a.sql("GRANT INSERT ON t TO b", &[]).fails("only the owner's clients");
    a.sql("GRANT INSERT ON t TO foreign", &[]).fails("client `foreign`");

    a.sql("GRANT ALTER ON t TO app; REVOKE INSERT ON t FROM app", &[]).success();
    app.sql("ALTER TABLE t ADD note STRING", &[]).success();
    app.publish("t", "99,x\n", &[]).fails("no INSERT");
    a.publish("t", "", &["--close"]).success();
    app.assert_gave("q", 0..10);
}

#[test]
fn a_client_administers_nothing_and_has_only_its_own_queries() {
    let a = owner(&[]);
    let (app, other) = (a.client("app"), a.client("other"));
    other.detach_on("a", "theirs", ALL);
    let commands: [&[&str]; 9] = [
        &["invite"],
        &["invite", "--as", "client"],
        &["members"],
        &["remove", "other"],
        &["drain", "a"],
        &["move", "theirs", "--to", "a"],
        &["ledger"],
        &["sql", "-e", "CREATE TABLE u (n INT)"],
        &["sql", "-e", "GRANT INSERT ON t TO app"],
    ];
    commands.iter().for_each(|command| drop(app.run(command).fails("`app` is a client")));
    ["node", "token"].iter().for_each(|it| drop(app.run(&[it]).fails("a client's folder")));
    ["attach", "cancel"].iter().for_each(|it| drop(app.run(&[it, "theirs"]).fails("`theirs`")));
    assert!(app.query_named("theirs").is_null());
    assert_eq!(other.query_named("theirs")["state"], "running");
}

#[test]
fn each_client_has_quotas_of_its_own() {
    let a = owner(&["client.queries=2"]);
    let (app, other) = (a.client("app"), a.client("other"));
    ["one", "two"].iter().for_each(|name| app.detach_on("a", name, ALL));
    app.sql(ALL, &["--detach"]).fails("`client.queries`");
    other.detach_on("a", "three", ALL);
    app.run(&["cancel", "one"]).success();
    app.detach_on("a", "four", ALL);

    let a = owner(&["client.requests=1"]);
    let app = a.client("app");
    let refusal = (0..50).map(|_| app.run(&["status"])).find(|it| it.code != Some(0));
    refusal.unwrap().fails("`client.requests`");
    a.client("other").run(&["status"]).success();
}

#[test]
fn a_client_that_sends_too_much_is_made_to_wait() {
    let a = owner(&["client.bytes=8kB"]);
    let app = a.client("app");
    a.sql("GRANT INSERT ON t TO app", &[]).success();
    let began = std::time::Instant::now();
    app.publish("t", &numbers(0..3000), &["--close"]).success();
    assert!(began.elapsed().as_secs() >= 2, "24 kB passed in {:?}", began.elapsed());
}
