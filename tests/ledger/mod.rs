//! The ledger, between real nodes.

mod faults;
mod frames;

use crate::nodes::{Member, TCP, eventually};
use serde_json::{Value, json};

const ROWS: usize = 5000;
const SUM: &str = "SELECT SUM(n) AS total FROM t";

/// A founder with a closed stream `t`.
fn owner(flags: &[&str]) -> Member {
    let owner = Member::founder("owner", &[TCP, flags].concat());
    owner.sql("CREATE TABLE t (n BIGINT)", &[]).success();
    owner.publish("t", &rows(), &["--close"]).success();
    owner
}

fn rows() -> String {
    (0..ROWS).fold("n\n".to_owned(), |rows, n| rows + &format!("{}\n", n * n % 9973))
}

/// Runs a query to its end.
fn work(asker: &Member, name: &str, on: &str) {
    asker.sql(SUM, &["--name", name, "--on", on, "--from", "start"]).success();
}

fn ledger(member: &Member, flags: &[&str]) -> Value {
    let printed = member.run(&[&["ledger", "--json"], flags].concat()).success();
    serde_json::from_str(&printed).unwrap()
}

#[track_caller]
fn account(ledger: &Value, provider: &str, payer: &str) -> Value {
    let mut accounts = ledger["accounts"].as_array().unwrap().iter();
    let found = accounts.find(|it| it["provider"] == provider && it["payer"] == payer);
    found.unwrap_or_else(|| panic!("{provider} did nothing for {payer}: {ledger:#}")).clone()
}

fn column(lines: &Value, field: &str) -> Value {
    lines.as_array().unwrap().iter().map(|line| line[field].clone()).collect()
}

fn millionths(number: &Value) -> u64 {
    (number.as_f64().unwrap() * 1e6).round() as u64
}

fn stop(member: &mut Member) {
    member.signal(libc::SIGTERM);
    member.node.take().unwrap().end().success();
}

fn count(member: &Member, count: &str) -> Value {
    member.status()["streams"][0][count].clone()
}

#[test]
fn both_parties_show_the_same_work_as_soon_as_it_is_done() {
    let owner = owner(&["--set", "price.megabyte=2000000"]);
    let host = owner.enrol("host", &[TCP, &["--set", "price.cpu-second=3"]].concat());
    let desk = owner.enrol("desk", TCP);
    let desk2 = desk.employ("desk2", TCP);
    work(&desk, "one", "host");
    work(&desk2, "two", "host");
    work(&desk, "mine", "desk");

    let (at_desk, at_host) = (ledger(&desk2, &[]), ledger(&host, &[]));
    let computed = account(&at_desk, "host", "desk");
    assert_eq!(computed, account(&at_host, "host", "desk"));
    assert_eq!(column(&computed["queries"], "query"), json!(["one", "two"]));
    assert_eq!(column(&computed["clients"], "client"), json!(["desk", "desk2"]));
    let time = millionths(&computed["execution_seconds"]);
    assert!(time > 0 && millionths(&computed["amount"]) >= 3 * time, "{computed:#}");
    assert_eq!(
        millionths(&computed["queries"][0]["amount"]),
        3 * millionths(&computed["queries"][0]["execution_seconds"])
    );
    let own = &at_desk["own"];
    assert!(own["queries"][0]["query"] == "mine" && own["amount"] == 0, "{own:#}");

    let sent = account(&at_host, "owner", "host");
    assert_eq!(sent, account(&ledger(&owner, &[]), "owner", "host"));
    assert_eq!(sent["amount"], 2 * sent["bytes_relayed"].as_u64().unwrap());
    assert_eq!(column(&at_host["balances"], "debtor"), json!(["host", "desk"]));

    let text = desk.run(&["ledger", "--entity", "host"]).success();
    assert!(text.contains("`desk` owes `host` ") && text.contains("intact"), "{text}");
    assert!(!text.contains("owes `owner`"), "{text}");
    let csv = desk.run(&["ledger", "--csv"]).success();
    assert!(
        csv.starts_with("provider,payer,query,client,stream,")
            && csv.contains("\nhost,desk,two,desk2,,0.")
    );
    assert!(csv.lines().all(|line| line.split(',').count() == 9), "{csv}");
}

#[test]
fn what_an_entity_owes_is_still_shown_after_it_is_removed() {
    let owner = owner(&[]);
    work(&owner.enrol("desk", TCP), "one", "owner");
    let before = ledger(&owner, &[])["balances"].clone();
    assert_eq!(column(&before, "debtor"), json!(["desk"]));
    owner.run(&["remove", "desk"]).success();
    let after = ledger(&owner, &[])["balances"].clone();
    assert_eq!(column(&after, "amount"), column(&before, "amount"));
    assert!(after[0]["debtor"].as_str().unwrap().starts_with("desk-"), "{after}");
}

#[test]
fn a_relay_charges_for_the_bytes_of_all_its_processors() {
    let owner = Member::founder("owner", &[TCP, &["--set", "tree.fanout=1"]].concat());
    owner.sql("CREATE TABLE t (n BIGINT)", &[]).success();
    let (relay, leaf) = (owner.enrol("relay", TCP), owner.enrol("leaf", TCP));
    let mut relay2 = relay.employ("relay2", TCP);
    let detach = |member: &Member| {
        member.sql("SELECT n FROM t", &["--name", "q", "--on", member.name, "--detach"]).success();
    };
    let publish = |times: usize| {
        owner.publish("t", &rows(), &[]).success();
        leaf.await_status("/queries/0/results", json!(times * ROWS));
    };
    detach(&relay);
    owner.await_status("/streams/0/children", json!(["relay"]));
    detach(&leaf);
    relay.await_status("/streams/0/children", json!(["leaf"]));
    publish(1);
    relay.run(&["move", "q", "--to", "relay2"]).success();
    relay.run(&["drain", "relay"]).success();
    assert_eq!(count(&relay, "delegate"), "relay2");
    publish(2);
    relay.run(&["undrain", "relay"]).success();
    stop(&mut relay2);
    publish(3);

    let at_leaf = ledger(&leaf, &[]);
    let relayed = account(&at_leaf, "relay", "leaf");
    assert_eq!(relayed["streams"][0]["stream"], "t");
    assert_eq!(relayed["bytes_relayed"], count(&relay, "bytes_out"));
    let charged = column(&at_leaf["accounts"], "bytes_relayed");
    let charged: u64 = charged.as_array().unwrap().iter().filter_map(Value::as_u64).sum();
    // A frame may be on its way when a feed is handed over.
    assert!(charged >= count(&leaf, "bytes_in").as_u64().unwrap() && charged > 3 * ROWS as u64);
    assert_eq!(relayed, account(&ledger(&relay, &[]), "relay", "leaf"));
    relay2.run(&["ledger"]).fails("give --dir the folder of `relay`");
}

#[test]
fn a_new_price_applies_from_the_restart_on() {
    let mut owner = owner(&[]);
    let desk = owner.enrol("desk", TCP);
    work(&desk, "before", "owner");
    stop(&mut owner);
    owner.start(&[TCP, &["--set", "price.cpu-second=0.25"]].concat());
    work(&desk, "after", "owner");

    let all = ledger(&desk, &[]);
    let queries =
        |flags: &[&str]| account(&ledger(&desk, flags), "owner", "desk")["queries"].clone();
    assert_eq!(column(&queries(&[]), "price"), json!([0.25, 1]));
    assert_eq!(all["prices"][0]["cpu_second"], 0.25);
    let since = all["prices"][0]["since"].as_str().unwrap();
    assert_eq!(column(&queries(&["--from", since]), "query"), json!(["after"]));
    assert_eq!(column(&queries(&["--to", since]), "query"), json!(["before"]));

    stop(&mut owner);
    assert_eq!(ledger(&owner, &[])["accounts"], all["accounts"]);
    owner.run(&["ledger"]).says("the node is not running").success();
}

/// An owner that runs a query on an open stream, and the entity that asked it.
fn working_for_a_desk(period: &str) -> (Member, Member) {
    let owner = Member::founder("owner", &[TCP, &["--set", period]].concat());
    owner.sql("CREATE TABLE t (n BIGINT)", &[]).success();
    let desk = owner.enrol("desk", TCP);
    desk.sql(SUM, &["--on", "owner", "--detach"]).success();
    owner.publish("t", &rows(), &[]).success();
    (owner, desk)
}

#[test]
fn a_running_query_is_recorded_unasked() {
    let (_owner, desk) = working_for_a_desk("ledger.period=10ms");
    eventually("a record reaches the payer", || faults::chain(&desk).is_some());
}

#[test]
fn a_payer_that_was_down_catches_up_unasked() {
    let (owner, mut desk) = working_for_a_desk("ledger.period=1d");
    desk.kill();
    eventually("the query's end is recorded", || faults::chain(&owner).is_some());
    let alone = owner.run(&["ledger", "--json"]).says("not settled with `desk`").success();
    let alone: Value = serde_json::from_str(&alone).unwrap();
    desk.start(TCP);
    let read = |member| std::fs::read(faults::chain(member)?).ok();
    eventually("the payer has caught up", || read(&desk) == read(&owner));
    desk.kill();
    assert_eq!(account(&ledger(&desk, &[]), "owner", "desk"), account(&alone, "owner", "desk"));
}

#[test]
fn bad_options_and_arguments_say_what_would_do() {
    let mut owner = owner(&[]);
    assert!(owner.run(&["ledger"]).success().contains("Nothing is owed"));
    owner.run(&["ledger", "--entity", "ownr"]).fails("unknown entity `ownr`").says("`owner`");
    owner.run(&["ledger", "--from", "June"]).assert_fails(2, &["2024-06-01"]);
    let backwards = ["ledger", "--from", "2024-06-02", "--to", "2024-06-01"];
    owner.run(&backwards).assert_fails(2, &["--from is not before --to"]);
    stop(&mut owner);
    for setting in ["price.megabyte=-1", "price.cpu-second=0.0000001", "ledger.period=2d"] {
        let refused = owner.run(&[&["node", "--set", setting], TCP].concat());
        assert_ne!(refused.says("will not do\n  fix: give").code, Some(0));
    }
}
