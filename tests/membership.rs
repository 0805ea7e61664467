//! Who gets in, and what a node's folder and ports allow.

use crate::nodes::{Member, TCP};
use freshet_federation::Invitation;
use freshet_federation::frames::{self, Answer, Hello, Request, Terms};
use freshet_net::Network;
use serde_json::json;

#[test]
fn a_bad_invitation_is_refused_with_the_reason() {
    let mut a = Member::founder("a", TCP);
    let (token, late) = (a.invite(&[]), a.invite(&["--expires", "1ms"]));
    let b = Member::outsider("b");
    b.join("hello").fails("not an invitation");
    b.join(&token[..token.len() - 8]).fails("cut short");
    b.join(&late).fails("expired");
    Member::outsider("a").join(&token).fails("is taken");
    assert!(!b.folder().exists());

    b.join(&token).success();
    b.join(&token).fails("a node's folder already");
    Member::outsider("c").join(&token).fails("already used, by `b`");

    let unanswered = a.invite(&[]);
    a.kill();
    Member::outsider("c").join(&unanswered).fails("/ip4/127.0.0.1/tcp/");
}

#[test]
fn only_administrators_invite_and_they_need_no_founder_to() {
    let mut a = Member::founder("a", TCP);
    let (b, mut deputy) = (a.enrol("b", TCP), Member::outsider("deputy"));
    deputy.join(&a.invite(&["--admin"])).success();
    deputy.start(TCP);
    a.kill();
    b.run(&["invite"]).fails("only administrators");
    deputy.run(&["invite", "--admin"]).fails("only the founder");

    let c = deputy.enrol("c", TCP);
    c.sql("CREATE TABLE t (n INT)", &[]).success();
    c.publish("t", "7\n", &["--close"]).success();
    assert_eq!(b.sql("SELECT n FROM t", &["--from", "start"]).success(), "n\n7\n");
}

#[test]
fn two_streams_of_one_name_both_survive_their_meeting() {
    let mut a = Member::founder("a", TCP);
    let mut b = a.enrol("b", TCP);
    a.kill();
    b.sql("CREATE TABLE t (first INT)", &[]).success();
    b.kill();
    a.start(TCP);
    a.sql("CREATE TABLE t (second INT)", &[]).success();
    a.publish("t", "2\n", &["--close"]).success();
    b.start(TCP);
    let catalog = json!([
        {"name": "t", "owner": "b", "columns": ["first INT"], "restricted": false, "grants": []},
        {"name": "a.t", "owner": "a", "columns": ["second INT"], "restricted": false, "grants": []},
    ]);
    a.await_status("/catalog", catalog.clone());
    b.await_status("/catalog", catalog);
    assert_eq!(b.sql("SELECT * FROM `a.t`", &["--from", "start"]).success(), "second\n2\n");
}

#[test]
fn a_stranger_is_refused_and_a_bad_frame_closes_only_its_link() {
    let a = Member::founder("a", TCP);
    let Invitation { founder, presence, .. } = Invitation::from_token(&a.invite(&[])).unwrap();
    let runtime = tokio::runtime::Runtime::new().unwrap();
    runtime.block_on(async {
        let (network, _incoming) = Network::start(&[7; 32], &[], &[]).await.unwrap();
        network.connect(&presence.node, &presence.addresses).await.unwrap();
        for bad_frame in [vec![0xff; 9], vec![0; 100_000]] {
            let mut link = network.open(&presence.node).await.unwrap();
            link.sender().send(bad_frame).await.unwrap();
            assert!(link.receive().await.is_err());
        }
        let mut link = network.open(&presence.node).await.unwrap();
        let later = Hello { versions: 7..=9, ..Hello::new(founder, founder, Vec::new()) };
        link.sender().send(frames::encode(&later)).await.unwrap();
        let (answer, _) = frames::decode::<Answer<Terms>>(&link.receive().await.unwrap()).unwrap();
        let refusal = answer.unwrap_err();
        assert!(refusal.contains("version 1") && refusal.contains("versions 7 to 9"), "{refusal}");
        // It names a member, but does not hold the node key that the member certified.
        let mut link = network.open(&presence.node).await.unwrap();
        link.sender()
            .send(frames::encode(&Hello::new(founder, founder, Vec::new())))
            .await
            .unwrap();
        assert!(frames::decode::<Answer<Terms>>(&link.receive().await.unwrap()).unwrap().0.is_ok());
        link.sender().send(frames::encode(&Request::Gossip)).await.unwrap();
        let (answer, _) = frames::decode::<Answer<()>>(&link.receive().await.unwrap()).unwrap();
        assert!(answer.unwrap_err().contains("not a member"));
    });
    let only = json!({"name": "a", "up": true, "administrator": true, "engine": "builtin"});
    assert_eq!(a.status()["members"], json!([only]));
}

#[test]
fn a_node_that_cannot_start_or_be_found_says_what_to_do() {
    let a = Member::founder("a", TCP);
    let mut b = Member::outsider("b");
    let node = |member: &Member, flags: &[&str]| member.run(&[&["node"], TCP, flags].concat());
    node(&a, &[]).fails("another node is running");
    b.run(&["status"]).fails("freshet init --dir");
    b.join(&a.invite(&[])).success();
    b.run(&["status"]).fails("freshet node --dir");
    node(&b, &["--listen", a.status()["addresses"][0].as_str().unwrap()]).fails("in use");
    let misspelt = node(&b, &["--set", "log.retension=1GB"]).says("did you mean `log.retention`?");
    assert_eq!(misspelt.code, Some(2));

    let file = b.folder().join("freshet.toml");
    std::fs::write(&file, "[net]\ntimeout = 'soon'\n").unwrap();
    node(&b, &[]).fails("freshet.toml: option `net.timeout`");
    std::fs::write(&file, "batch.rows = 7\nqueries.max = 0\n").unwrap();
    b.start(TCP);
    a.sql("SELECT 1", &["--on", "b"]).fails("queries.max");

    let stopped = b.node.take().unwrap();
    stopped.signal(libc::SIGTERM);
    stopped.end().success();
    b.run(&["status"]).fails("not running");
}
