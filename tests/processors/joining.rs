//! How a processor gets in, comes and goes, and what it may ask.

use super::*;
use crate::nodes::QUIC;
use freshet_federation::frames::{self, Answer, FeedRequest, Hello, Request, Terms};
use freshet_federation::internal::{Brief, HttpRequest, Internal};
use freshet_federation::{EntityId, Invitation, Record, StreamId};
use freshet_net::Network;
use freshet_store::Folder;

#[test]
fn any_entity_invites_its_own_processors_who_never_get_its_key() {
    let a = Member::founder("a", TCP);
    let b = a.enrol("b", TCP);
    b.run(&["invite", "--as", "processor", "--admin"]).fails("leave out --admin");
    let token = b.invite(&["--as", "processor"]);
    let mut b2 = Member::outsider("b2");
    b2.join(&b.invite(&["--as", "processor", "--expires", "1ms"])).fails("expired");
    Member::outsider("B").join(&token).fails("is taken");
    b2.join(&token).says("entity `b` as a processor").success();
    Member::outsider("b3").join(&token).fails("already used, by `b2`");
    assert!(b2.folder().join("node.key").exists() && !b2.folder().join("entity.key").exists());
    assert_eq!(named(&b.status()["processors"], "b2")["up"], false);

    b2.start(TCP);
    let status = b2.status();
    assert_eq!([&status["entity"], &status["node"]], ["b", "b2"]);
    assert_eq!(named(&status["processors"], "b2")["up"], true);
    assert_ne!(status["addresses"], b.status()["addresses"]);
    assert_eq!(a.status()["members"].as_array().unwrap().len(), 2);
}

#[test]
fn every_command_works_through_a_processor() {
    for transport in [TCP, QUIC] {
        // A client that is killed cannot say that it will not come back.
        let mut a = Member::founder("a", &[transport, &["--set", "queries.retry-for=1s"]].concat());
        let a2 = a.employ("a2", transport);
        let _a3 = a2.employ("a3", transport);
        a2.sql(NUMBERS, &[]).success();
        let query = a2.pin(CENSUS, "q", "a3");
        a2.publish("t", &numbers(0..200_000), &[]).success();
        a2.publish("tt", "", &[]).fails("did you mean `t`?");

        let mut attached = a2.ask("SELECT n FROM t WHERE n = 7", &["--from", "start"]);
        assert_eq!([attached.line(), attached.line()], ["n", "7"]);
        drop(attached);
        a.await_status("/queries/1/state", json!("cancelled"));
        a2.publish("t", "", &["--close"]).success();
        assert_eq!(query.end().success(), census_of(200_000));
        if transport == TCP {
            a.kill();
            a2.run(&["status"]).fails("the entity's head, `a`");
        }
    }
}

#[test]
fn nodes_come_and_go_in_any_order_and_at_new_addresses() {
    let mut a = owner(&[]);
    let (mut a2, mut a3) = (a.employ("a2", TCP), a.employ("a3", TCP));
    let mut rows = 0;
    let mut check = |a: &Member| {
        a.sql(CENSUS, &["--name", "q", "--detach", "--from", "start"]).success();
        for to in ["a2", "a3", "a2"] {
            a.move_to("q", to);
            rows += 10;
            a.publish("t", &numbers(rows - 10..rows), &[]).success();
            a.await_offset("q", rows);
        }
        a.run(&["cancel", "q"]).success();
    };
    // Port 0 would get the earlier port again, so that is taken meanwhile.
    let start_elsewhere = |node: &mut Member| {
        let address = node.status()["addresses"][0].as_str().unwrap().to_owned();
        node.kill();
        let port: u16 = address.rsplit('/').next().unwrap().parse().unwrap();
        let _taken = std::net::TcpListener::bind(("127.0.0.1", port));
        node.start(TCP);
        assert_ne!(node.status()["addresses"][0], address);
    };
    for node in [&mut a2, &mut a3] {
        start_elsewhere(node);
        check(&a);
    }
    start_elsewhere(&mut a);
    check(&a);

    [&mut a, &mut a2, &mut a3].into_iter().for_each(Member::kill);
    [&mut a3, &mut a2, &mut a].into_iter().for_each(|node| node.start(TCP));
    check(&a);
}

#[test]
fn a_request_beyond_the_senders_role_is_refused() {
    let a = Member::founder("a", TCP);
    let b = a.enrol("b", TCP);
    let Invitation { founder, presence, .. } = Invitation::from_token(&a.invite(&[])).unwrap();
    // The test takes the place of processors whose nodes never start.
    let keys_of = |entity: &Member| {
        let processor = Member::outsider("p");
        processor.join(&entity.invite(&["--as", "processor"])).success();
        let folder = Folder::at(processor.folder());
        let (_, records): (EntityId, Vec<Record>) = folder.load("directory").unwrap().unwrap();
        let hello = Hello::new(founder, folder.load("entity.id").unwrap().unwrap(), records);
        (folder.load::<[u8; 32]>("node.key").unwrap().unwrap(), hello)
    };
    let (own, foreign) = (keys_of(&a), keys_of(&b));
    let stranger = ([7; 32], own.1.clone());
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let refusals = |(seed, hello): &([u8; 32], Hello), requests: &[Request], reason: &str| {
        runtime.block_on(async {
            let (network, _incoming) = Network::start(seed, &[], &[]).await.unwrap();
            network.connect(&presence.node, &presence.addresses).await.unwrap();
            for request in requests {
                let mut link = network.open(&presence.node).await.unwrap();
                link.sender().send(frames::encode(hello)).await.unwrap();
                let terms = link.receive().await.unwrap();
                assert!(frames::decode::<Answer<Terms>>(&terms).unwrap().0.is_ok());
                link.sender().send(frames::encode(request)).await.unwrap();
                let answer = link.receive().await.unwrap();
                let refusal = frames::decode::<Answer<()>>(&answer).unwrap().0.unwrap_err();
                assert!(refusal.contains(reason), "{request:?}: {refusal}");
            }
        })
    };
    let http =
        HttpRequest { method: "GET".into(), target: "/v1/status".into(), content_type: None };
    let internal = [
        Internal::Session(Vec::new()),
        Internal::Brief(Brief::default()),
        Internal::Knock(Vec::new()),
        Internal::Leave,
        Internal::Http(http),
    ]
    .map(Request::Internal);
    let query = [Request::Queries];
    let stream = StreamId { owner: foreign.1.entity, nonce: [0; 16] };
    let feed =
        FeedRequest { stream, interest: Default::default(), offset: 0, since: None, direct: true };
    refusals(&stranger, &internal, "not a member");
    refusals(&foreign, &[&internal[..], &query].concat(), "may not ask");
    refusals(&foreign, &[Request::Feed(feed)], "does not own");
    refusals(&own, &[&internal[..2], &query].concat(), "may not ask");
}
