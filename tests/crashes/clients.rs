//! What a client sees while nodes come and go.

use super::owner;
use crate::nodes::eventually;
use crate::queries::{ALL, numbers, with};

#[test]
fn clients_see_each_result_once_through_kills_of_the_node_they_asked() {
    let a = owner(&[]);
    let mut b = a.enrol("b", &with(&[]));
    b.detach_on("a", "kept", ALL);
    let attached = b.ask(ALL, &["--from", "start", "--retry-for", "2m"]);
    let mut clients = [attached, b.spawn(&["attach", "kept", "--format=csv", "--retry-for=2m"])];
    for round in 0..3 {
        a.publish("t", &numbers(round * 1000..(round + 1) * 1000), &[]).success();
        for client in &mut clients {
            if round == 0 {
                assert_eq!(client.line(), "n");
            }
            (round * 500..(round + 1) * 500).for_each(|n| assert_eq!(client.line(), n.to_string()));
        }
        b.kill();
        b.start(&with(&[]));
    }
    a.publish("t", "", &["--close"]).success();
    clients.into_iter().for_each(|it| assert!(it.end().success() == numbers(1500..3000)));
}

#[test]
fn a_client_that_waits_in_vain_says_where_to_go_on() {
    let mut a = owner(&[]);
    a.detach_on("a", "q", ALL);
    a.publish("t", &numbers(0..2), &[]).success();
    let mut client = a.spawn(&["attach", "q", "--format=csv", "--retry-for=1s"]);
    assert_eq!([(); 3].map(|()| client.line()), ["n", "0", "1"]);
    a.kill();
    client.end().fails("--after 2");
}

#[test]
fn queries_wait_for_an_owner_that_is_down_and_status_says_so() {
    let hasty = ["net.timeout=1s", "queries.retry-for=1s"];
    let mut a = owner(&hasty);
    let b = a.enrol("b", &with(&hasty));
    ["a", "b"].iter().for_each(|host| b.detach_on(host, &format!("on-{host}"), ALL));
    a.publish("t", &numbers(0..10), &[]).success();
    b.await_read("on-b", 10);
    a.kill();
    std::thread::sleep(std::time::Duration::from_secs(4));
    for name in ["on-a", "on-b"] {
        eventually("it waits", || b.query_named(name)["state"] == "waiting");
    }
    assert!(b.run(&["status"]).success().contains("stream `t`: its owner, entity `a`, is down"));

    a.start(&with(&hasty));
    a.publish("t", &numbers(10..20), &["--close"]).success();
    ["on-a", "on-b"].iter().for_each(|name| b.assert_gave(name, 0..20));
}
