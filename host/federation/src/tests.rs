use crate::frames::{Hello, Terms};
use crate::record::Slot;
use crate::*;
use freshet_model::Table;

fn key(number: u8) -> EntityKey {
    EntityKey::from_seed(&[number; 32])
}

fn presence(number: u8) -> Presence {
    Presence { node: [number; 32], addresses: Vec::new() }
}

fn invite(directory: &Directory, by: u8, nonce: u8, role: Role) -> Result<String, Refusal> {
    let (founder, inviter, nonce) = (directory.founder(), key(by).id(), [nonce; 16]);
    Invitation { founder, inviter, presence: presence(by), nonce, expires: 100, role }
        .to_token(&key(by), directory)
}

fn apply(directory: &Directory, token: &str, number: u8, name: &str) -> Application {
    let presence = directory.state(&key(number), &Fact::Presence(presence(number)));
    Application { token: token.to_owned(), name: name.to_owned(), presence }
}

fn enrol(directory: &mut Directory, by: u8, number: u8, name: &str, role: Role) {
    let token = invite(directory, by, number, role).unwrap();
    let application = apply(directory, &token, number, name);
    let records = application.admit([number; 32], &key(by), directory, number.into()).unwrap();
    assert!(directory.merge(records));
}

fn register(directory: &mut Directory, owner: u8, name: &str, at: i64) -> bool {
    let (nonce, table) = ([at as u8; 16], Table::new(name, Vec::new()));
    let stream = Registration { nonce, table, at, grants: Default::default(), restored: None };
    directory.merge(vec![directory.state(&key(owner), &Fact::Registration(stream.into()))])
}

/// The founder `a`, the administrator `b`, and `c`, whom `b` invited.
fn three() -> Directory {
    let mut directory = Directory::found(&key(1), "a", 0);
    enrol(&mut directory, 1, 2, "b", Role::Administrator);
    enrol(&mut directory, 2, 3, "c", Role::Entity);
    directory
}

#[test]
fn clashing_names_are_settled_alike_in_any_order() {
    let (mut left, mut right) = (three(), three());
    enrol(&mut left, 1, 4, "d", Role::Entity);
    enrol(&mut right, 2, 5, "d", Role::Entity);
    register(&mut left, 1, "trades", 20);
    register(&mut right, 3, "trades", 10);
    let mut all: Vec<Record> = left.records().chain(right.records()).cloned().collect();
    left.merge(right.missing_from(&left.fingerprints()));
    let owner = |name| left.name_of(left.stream_named(name).unwrap().id.owner);
    assert_eq!([owner("trades"), owner("a.trades"), owner("c.trades")], ["c", "a", "c"]);
    assert_eq!(left.name_of(key(5).id()), format!("d-{}", key(5).id()));

    let mut random = fastrand::Rng::with_seed(7);
    for _ in 0..3 {
        random.shuffle(&mut all);
        let mut other = Directory::new(left.founder());
        other.merge(all.clone());
        assert_eq!(other.digest(), left.digest());
        assert_eq!((other.members(), other.streams()), (left.members(), left.streams()));
    }
}

#[test]
fn a_removal_undoes_what_its_subject_did_meanwhile_in_any_order() {
    let (mut left, mut right) = (three(), three());
    left.merge(left.removal(&key(1), key(2).id()));
    enrol(&mut right, 2, 4, "d", Role::Entity);
    right.merge(right.removal(&key(2), key(3).id()));
    register(&mut right, 2, "trades", 10);
    let mut all: Vec<Record> = left.records().chain(right.records()).cloned().collect();

    let mut random = fastrand::Rng::with_seed(7);
    for _ in 0..8 {
        random.shuffle(&mut all);
        let mut other = Directory::new(left.founder());
        // As gossip does, it offers each record until it is taken.
        for record in all.iter().cycle().take(4 * all.len()) {
            other.merge(vec![record.clone()]);
        }
        assert_eq!(Vec::from_iter(other.members().iter().map(|it| &it.name)), ["a", "c"]);
        assert!(other.streams().is_empty());
    }
}
#[test]
fn a_record_of_an_unknown_kind_is_passed_on_intact() {
    let slot = Slot { kind: 999, author: key(3).id(), subject: vec![1] };
    let record = Record::sign(&key(3), slot, 0, vec![0xff; 9]);
    let mut relay = three();
    assert!(relay.merge(vec![record.clone()]));
    assert_eq!(relay.missing_from(&three().fingerprints()), [record]);
}

#[test]
fn records_beyond_their_authors_rights_are_dropped() {
    let mut directory = three();
    assert!(!register(&mut directory, 9, "from_a_stranger", 1));
    let (entity, name) = (key(9).id(), "z".to_owned());
    let admission = Admission { entity, name, administrator: true, invitation: [9; 16], at: 9 };
    let admission = Fact::Admission(admission);
    let mut forged = directory.state(&key(3), &admission);
    assert!(!directory.merge(vec![forged.clone()]));
    forged.slot.author = key(1).id();
    assert!(!directory.merge(vec![forged]));
    assert!(directory.merge(vec![directory.state(&key(2), &admission)]));
    assert!(!directory.member(entity).unwrap().administrator);
}

#[test]
fn credentials_convince_one_who_knows_only_the_founder() {
    let mut directory = Directory::new(key(1).id());
    directory.merge(three().credentials(key(3).id(), [3; 32]));
    assert_eq!(directory.member_named("c").unwrap().presence, Some(presence(3)));
}

#[test]
fn invitations_are_refused_for_the_right_reasons() {
    let directory = three();
    assert_eq!(invite(&directory, 3, 9, Role::Entity), Err(Refusal::NotAdministrator("a".into())));
    assert_eq!(invite(&directory, 2, 9, Role::Administrator), Err(Refusal::NotFounder("a".into())));
    let [good, used] = [9, 2].map(|nonce| invite(&directory, 1, nonce, Role::Entity).unwrap());
    let admit = |token: &str, name, sender, at, now| {
        apply(&directory, token, 9, name).admit([sender; 32], &key(at), &directory, now).map(drop)
    };
    assert_eq!(admit(&good, "z", 9, 1, 100), Ok(()));
    assert_eq!(admit(&good, "z", 9, 1, 101), Err(Refusal::Expired(100)));
    assert_eq!(admit(&used, "z", 9, 1, 0), Err(Refusal::Used("b".into())));
    assert_eq!(admit(&good, "B", 9, 1, 0), Err(Refusal::NameTaken("B".into())));
    assert_eq!(admit(&good, "a.b", 9, 1, 0), Err(Refusal::BadName("a.b".into())));
    assert_eq!(admit(&good, "z", 8, 1, 0), Err(Refusal::Uncertified));
    assert_eq!(admit(&good, "z", 9, 2, 0), Err(Refusal::OtherInviter));
    assert_eq!(admit(&good[..good.len() - 4], "z", 9, 1, 0), Err(Refusal::Altered));
    assert_eq!(admit("freshet2-abc", "z", 9, 1, 0), Err(Refusal::OtherVersion));
    assert_eq!(admit("hello", "z", 9, 1, 0), Err(Refusal::NotAToken));
}

#[test]
fn any_entity_enrols_its_own_processors_and_vouches_for_them() {
    let mut directory = three();
    let [first, second] =
        [7, 8].map(|nonce| invite(&directory, 3, nonce, Role::Processor).unwrap());
    let admit = |directory: &Directory, token: &str, name: &str, sender, at, now| {
        let application = ProcessorApplication { token: token.into(), name: name.into() };
        application.admit([sender; 32], &key(at), directory, now)
    };
    assert!(directory.merge(admit(&directory, &first, "p", 7, 3, 0).unwrap()));
    let refusal =
        |token, name, sender, at, now| admit(&directory, token, name, sender, at, now).err();
    assert_eq!(refusal(&second, "a", 8, 3, 0), None);
    assert_eq!(refusal(&first, "q", 8, 3, 0), Some(Refusal::Used("p".into())));
    assert_eq!(refusal(&second, "P", 8, 3, 0), Some(Refusal::NameTaken("P".into())));
    assert_eq!(refusal(&second, "c", 8, 3, 0), Some(Refusal::NameTaken("c".into())));
    assert_eq!(refusal(&second, "q", 7, 3, 0), Some(Refusal::Enrolled("p".into())));
    assert_eq!(refusal(&second, "q", 8, 1, 0), Some(Refusal::OtherInviter));
    assert_eq!(refusal(&second, "q", 8, 3, 101), Some(Refusal::Expired(100)));

    let for_an_entity = invite(&directory, 1, 9, Role::Entity).unwrap();
    assert_eq!(refusal(&for_an_entity, "q", 8, 1, 0), Some(Refusal::OtherRole));
    let as_an_entity = apply(&directory, &second, 9, "z").admit([9; 32], &key(3), &directory, 0);
    assert_eq!(as_an_entity, Err(Refusal::OtherRole));

    let mut other = Directory::new(key(1).id());
    other.merge(directory.credentials(key(3).id(), [7; 32]));
    assert_eq!(other.member_named("c").unwrap().node_with([7; 32]), Some("p"));
    assert_eq!(other.member_named("b").unwrap().node_with([7; 32]), None);
}

#[test]
fn a_link_uses_the_highest_version_and_the_features_that_both_have() {
    let founder = key(1).id();
    let hello = |versions| Hello { versions, features: 6, ..Hello::new(founder, founder, vec![]) };
    assert_eq!(hello(1..=5).agree(founder), Ok(Terms { version: 1, features: 0 }));
    assert!(hello(2..=5).agree(founder).unwrap_err().contains("upgrade"));
    assert!(hello(1..=1).agree(key(2).id()).unwrap_err().contains("another federation"));
}
