//! `members` and `remove`.

use super::actor::Actor;
use super::owner;
use crate::nodes::eventually;
use crate::queries::{ALL, numbers, with};
use freshet_federation::frames::{Gossip, Request};

#[test]
fn an_entity_that_is_removed_gets_no_further_row_and_its_work_goes_elsewhere() {
    let a = owner(&["net.timeout=2s"]);
    let (mut b, c) = (a.enrol("b", &with(&[])), a.enrol("c", &with(&["net.timeout=2s"])));
    b.detach_on("b", "its-own", ALL);
    c.detach_on("b", "hosted", ALL);
    a.publish("t", &numbers(0..10), &[]).success();
    b.await_read("its-own", 10);

    a.run(&["remove", "b"]).success();
    a.publish("t", &numbers(10..20), &["--close"]).success();
    c.assert_gave("hosted", 0..20);
    assert_eq!(c.members(), ["a founder", "c entity"]);
    eventually("it is told", || b.run(&["status"]).success().contains("removed"));
    b.kill();
    b.start(&with(&[]));
    assert_eq!(b.query_named("its-own")["results"], 10);
    b.kill();
    Actor::new(&b, &c).assert_refused(&Request::Gossip, "removed");
    a.enrol("b", &with(&[]));
}

#[test]
fn removal_cuts_the_links_that_are_open() {
    let a = owner(&[]);
    for (name, role) in [("b", "entity"), ("a2", "processor")] {
        let actor = Actor::new(&a.admit(name, &["--as", role]), &a);
        let mut link = actor.ask(&Request::Gossip).unwrap();
        a.run(&["remove", name]).success();
        while actor.receive::<Gossip>(&mut link).is_some() {}
        actor.assert_refused(&Request::Gossip, "removed");
    }
}

#[test]
fn a_processor_that_is_removed_stops_and_a_client_is_cut_off() {
    let a = owner(&[]);
    let (mut a2, app) = (a.employ("a2", &with(&[])), a.client("app"));
    assert_eq!(a.members(), ["a founder", "a2 processor", "app client"]);
    a.detach_on("a", "q", ALL);
    a.run(&["move", "q", "--to", "a2"]).success();
    let mut reading = app.ask(ALL, &["--from", "start"]);
    a.publish("t", "0\n", &[]).success();
    assert_eq!([reading.line(), reading.line()], ["n", "0"]);

    ["a2", "app"].iter().for_each(|name| drop(a.run(&["remove", name]).success()));
    a.publish("t", "1\n", &["--close"]).success();
    assert_eq!(reading.end().fails("removed").stdout, "");
    app.run(&["status"]).fails("removed");
    a2.node.take().unwrap().end().fails("removed");
    a.assert_gave("q", 0..2);
    assert_eq!(a.members(), ["a founder"]);
}

#[test]
fn only_administrators_remove_entities_and_only_the_founder_removes_them() {
    let a = owner(&[]);
    let (mut deputy, _other) = (a.admit("deputy", &["--admin"]), a.admit("other", &["--admin"]));
    deputy.start(&with(&[]));
    let (b, _c) = (deputy.enrol("b", &with(&[])), deputy.admit("c", &[]));
    let _app = b.client("app");

    b.run(&["remove", "c"]).fails("only administrators");
    deputy.run(&["remove", "other"]).fails("only the founder");
    deputy.run(&["remove", "a"]).fails("cannot be removed");
    a.run(&["remove", "app"]).fails("member `app`");
    deputy.run(&["remove", "c"]).success();

    // What a deputy did stands, and what it has yet to do does not.
    let token = deputy.invite(&[]);
    a.run(&["remove", "deputy"]).success();
    drop(crate::nodes::Member::outsider("late").join(&token));
    assert_eq!(b.members(), ["a founder", "other administrator", "b entity", "app client"]);
}
