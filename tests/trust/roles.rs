//! Requests and records that no honest node would send.

use super::actor::{Actor, directory_of};
use super::owner;
use crate::nodes::Member;
use freshet_federation::frames::{FeedRequest, Gossip, Request};
use freshet_federation::internal::{HttpRequest, Internal, ShelfRequest};
use freshet_federation::{Admission, Enrolment, EntityId, Fact, Lead, Presence, Registration};

fn status() -> HttpRequest {
    HttpRequest { method: "GET".into(), target: "/v1/status".into(), content_type: None }
}

fn internal() -> [Request; 4] {
    let shelf = Internal::Shelf("components".into(), ShelfRequest::Clear);
    [Internal::Http(status()), Internal::Leave, Internal::Adopt, shelf].map(Request::Internal)
}

#[test]
fn a_client_cannot_act_as_its_entity_or_as_a_processor() {
    let a = owner(&[]);
    let client = Actor::new(&a.client("app"), &a);
    let (stream, interest) = (client.directory.streams()[0].id, Default::default());
    let feed = FeedRequest { stream, interest, offset: 0, since: None, direct: true };
    let between_entities = [
        Request::Gossip,
        Request::Feed(feed),
        Request::Queries,
        Request::Ledger,
        Request::Coordinate,
        Request::Tree,
        Request::Allocate,
        Request::Function(String::new()),
    ];
    for request in between_entities.iter().chain(&internal()) {
        client.assert_refused(request, "client `app` may not ask");
    }
    client.assert_refused(&Request::Rekey([3; 32], vec![0; 64]), "has not signed");
}

#[test]
fn an_entity_is_not_anothers_processor_or_client_whatever_it_says() {
    let a = owner(&[]);
    let mut b = Actor::new(&a.admit("b", &[]), &a);
    let own = [Request::Client(status()), Request::Introduce, Request::Rekey([3; 32], Vec::new())];
    let requests = [&own[..], &internal()].concat();
    requests.iter().for_each(|request| b.assert_refused(request, "may not ask"));
    b.entity = b.directory.founder();
    requests.iter().for_each(|request| b.assert_refused(request, "not a member"));
}

#[test]
fn gossip_beyond_its_authors_rights_changes_nothing() {
    let a = owner(&[]);
    let (b, _c) = (a.admit("b", &[]), a.admit("c", &[]));
    let a2 = a.admit("a2", &["--as", "processor"]);
    let app = Actor::new(&a.client("app"), &a);
    let (b, a2, before) = (Actor::new(&b, &a), Actor::new(&a2, &a), directory_of(&a));
    let (founder, stream) = (before.founder(), before.streams()[0].id);
    let admission = Admission {
        entity: EntityId([5; 32]),
        name: "z".into(),
        administrator: true,
        invitation: [5; 16],
        at: 5,
    };
    let presence = Presence { node: [5; 32], addresses: Vec::new() };
    let common = [
        Fact::Admission(admission),
        Fact::Removal(before.member_named("c").unwrap().id),
        Fact::Dismissal(a2.key.id().0),
        Fact::Dropping(stream.nonce),
    ];
    let takeover = [Fact::Lead(Lead { entity: founder, term: u64::MAX })];
    let registration: Registration = before.registration(stream).unwrap().clone();
    let as_entity = [
        Fact::Client(Enrolment { name: "x".into(), presence, invitation: [6; 16] }),
        Fact::Registration(Registration { at: 0, ..registration }.into()),
    ];
    let cases = [
        (&b, &b.key, [&common[..], &takeover].concat()),
        (&b, &app.key, [&common[..], &takeover, &as_entity].concat()),
        (&a2, &a2.key, [&common[..], &as_entity].concat()),
    ];
    for (sender, author, facts) in cases {
        let mut link = sender.ask(&Request::Gossip).unwrap();
        let records = facts.iter().map(|fact| before.state(author, fact)).collect();
        sender.send(&link, &Gossip::Records(records));
        sender.send(&link, &Gossip::Digest([0; 32]));
        sender.receive::<Gossip>(&mut link).unwrap();
    }
    let after = directory_of(&a);
    assert_eq!((after.members(), after.streams()), (before.members(), before.streams()));
}

#[test]
fn strangers_together_hold_few_links_and_do_not_crowd_out_members() {
    let a = owner(&["net.timeout=2m"]);
    let member = Actor::new(&a.admit("b", &[]), &a);
    let strangers = ["x", "y"].map(|name| {
        let stranger = Member::outsider(name);
        stranger.run(&["init", "--name", name]).success();
        Actor::new(&stranger, &a)
    });
    let mut held = Vec::new();
    for stranger in strangers.iter().cycle().take(400) {
        std::thread::sleep(std::time::Duration::from_millis(5));
        held.extend(stranger.try_greeting());
    }
    assert_eq!(held.len(), 256);
    assert!(member.ask(&Request::Gossip).is_ok());
}
#[test]
fn links_beyond_a_peers_rate_are_dropped_and_others_are_served() {
    let a = owner(&["net.requests=5"]);
    let (eager, calm) = (a.admit("b", &[]), a.admit("c", &[]));
    let (eager, calm) = (Actor::new(&eager, &a), Actor::new(&calm, &a));
    let began = std::time::Instant::now();
    let served = (0..200).filter_map(|_| eager.try_greeting()).count() as f64;
    assert!((5.0..=5.0 * (1.0 + began.elapsed().as_secs_f64())).contains(&served), "{served}");
    assert!(calm.ask(&Request::Gossip).is_ok());
}
