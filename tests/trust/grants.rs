//! `GRANT` and `REVOKE`.

use super::actor::Actor;
use crate::nodes::{Member, eventually};
use crate::queries::with;
use freshet_allocation::protocol::Opening;
use freshet_federation::frames::{Feed, FeedRequest, Request};
use freshet_federation::interest::Interest;
use serde_json::json;

const PAY: &str = "CREATE TABLE pay (who STRING, salary BIGINT) WITH ('access' = 'granted')";

fn owner(options: &[&str]) -> Member {
    let a = Member::founder("a", &with(options));
    a.sql(PAY, &[]).success();
    a
}

impl Member {
    fn rows_received(&self) -> u64 {
        self.status()["streams"][0]["rows_in"].as_u64().unwrap_or(0)
    }
}

#[test]
fn an_entity_reads_the_columns_that_it_is_granted_and_no_others() {
    let a = owner(&[]);
    let b = a.enrol("b", &with(&[]));
    a.publish("pay", "ann,10\n", &["--close"]).success();
    let read = |script: &str, on| b.sql(script, &["--from", "start", "--on", on]);
    for on in ["a", "b"] {
        read("SELECT COUNT(*) FROM pay", on).fails("GRANT SELECT ON pay TO b");
    }
    b.sql("GRANT SELECT ON pay TO b", &[]).fails("`a`");

    a.sql("GRANT SELECT (who) ON pay TO b", &[]).success();
    assert_eq!(b.status()["catalog"][0]["grants"], json!(["SELECT (who) TO b"]));
    for on in ["a", "b"] {
        assert_eq!(read("SELECT who FROM pay", on).success(), "who\nann\n");
        for script in ["SELECT * FROM pay", "SELECT who FROM pay WHERE salary > 5"] {
            read(script, on).fails("may not read the column `salary`");
        }
    }
    a.sql("SELECT salary FROM pay", &["--on", "b"]).fails("may not read the column `salary`");

    a.sql("GRANT SELECT ON pay TO b; REVOKE SELECT (who) ON pay FROM b", &[]).success();
    assert_eq!(read("SELECT salary FROM pay", "b").success(), "salary\n10\n");
    read("SELECT who FROM pay", "b").fails("`who`");

    a.sql("GRANT ALL ON pay TO b", &[]).fails("ALL is not supported");
    a.sql("GRANT SELECT (wage) ON pay TO b", &[]).fails("column `wage`");
    a.sql("GRANT SELECT ON pay TO nobody", &[]).fails("entity `nobody`");
    a.sql("CREATE TABLE open (n INT); REVOKE SELECT ON open FROM b", &[]).fails("'granted'");
}

#[test]
fn a_revocation_ends_the_queries_that_run_before_the_next_row() {
    let a = owner(&[]);
    let b = a.enrol("b", &with(&[]));
    a.sql("GRANT SELECT ON pay TO b", &[]).success();
    ["a", "b"].iter().for_each(|on| b.detach_on(on, on, "SELECT salary FROM pay"));
    b.detach_on("b", "names", "SELECT who FROM pay");
    a.publish("pay", "ann,10\n", &[]).success();
    ["a", "b"].iter().for_each(|name| b.await_read(name, 1));

    a.sql("REVOKE SELECT (salary) ON pay FROM b", &[]).success();
    a.publish("pay", "bob,20\n", &["--close"]).success();
    for name in ["a", "b"] {
        assert_eq!(b.changes_of(name).end().fails("may not read").stdout, "salary\n10\n");
    }
    assert_eq!(b.changes_of("names").end().success(), "who\nann\nbob\n");
}

#[test]
fn neither_a_tree_nor_the_allocator_sends_rows_to_one_that_may_not_read_them() {
    let a = owner(&["tree.fanout=1", "share.queries=false", "entity.capacity=1"]);
    let [b, c, d, e] = ["b", "c", "d", "e"].map(|name| a.enrol(name, &with(&[])));
    a.sql("GRANT SELECT (who) ON pay TO b; GRANT SELECT ON pay TO c, d", &[]).success();
    // First in the tree, so it would be the others' relay.
    b.detach_on("b", "names", "SELECT who FROM pay");
    for asker in [&c, &d] {
        asker.detach_on(asker.name, "pinned", "SELECT salary FROM pay");
        for name in ["one", "two", "three"] {
            asker.sql("SELECT SUM(salary) FROM pay", &["--detach", "--name", name]).success();
            assert!(["c", "d"].contains(&asker.query_named(name)["entity"].as_str().unwrap()));
        }
    }
    c.run(&["move", "one", "--to", "e"]).fails("may not read");
    a.publish("pay", &"ann,10\n".repeat(5000), &[]).success();
    [&c, &d].iter().for_each(|asker| asker.await_read("pinned", 5000));
    eventually("its own rows have come", || b.rows_received() == 5000);
    assert_eq!(b.status()["streams"][0]["children"], json!([]));
    assert_eq!(e.rows_received(), 0);
}

#[test]
fn the_owner_gives_no_sample_of_a_restricted_stream() {
    let a = owner(&[]);
    a.sql("CREATE TABLE open (who STRING, salary BIGINT)", &[]).success();
    ["pay", "open"].iter().for_each(|it| drop(a.publish(it, "ann,10\n", &[]).success()));
    let b = Actor::new(&a.admit("b", &[]), &a);
    let gives_sample = |name| {
        let mut link = b.ask(&Request::Allocate).unwrap();
        b.send(&link, &Opening::Sample(b.directory.stream_named(name).unwrap().id));
        b.receive::<()>(&mut link).is_some()
    };
    assert_eq!(["open", "pay"].map(gives_sample), [true, false]);
}
#[test]
fn the_owner_refuses_a_feed_beyond_a_grant_whatever_the_asker_believes() {
    let a = owner(&[]);
    let b = Actor::new(&a.admit("b", &[]), &a);
    let stream = &b.directory.streams()[0];
    let refusal = |interest| {
        let (offset, since, direct) = (0, None, true);
        let request = FeedRequest { stream: stream.id, interest, offset, since, direct };
        match b.receive(&mut b.ask(&Request::Feed(request)).unwrap()).unwrap() {
            Feed::Failed(why) => why,
            _ => String::new(),
        }
    };
    assert!(refusal(Interest::default()).contains("may not read stream `pay`"));
    a.sql("GRANT SELECT (who) ON pay TO b", &[]).success();
    assert!(refusal(Interest::everything(&stream.table)).contains("`salary`"));
    // A filter on a column tells of its values.
    assert!(refusal(Interest::range(&[0], 1, 0..=5)).contains("`salary`"));
    assert_eq!(refusal(Interest::default()), "");
}
