//! Keys and tokens.

use super::actor::Actor;
use super::owner;
use super::ports::status_code;
use crate::nodes::Member;
use crate::queries::{ALL, numbers, with};
use freshet_federation::frames::Request;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

#[test]
fn a_token_is_replaced_at_once() {
    let a = owner(&[]);
    let old = a.run(&["token"]).success();
    assert_eq!(status_code(&a, old.trim()), "200");
    a.run(&["rotate", "token"]).success();
    assert_eq!(status_code(&a, old.trim()), "401");
    assert_eq!(status_code(&a, a.run(&["token"]).success().trim()), "200");
}

#[test]
fn every_role_replaces_its_key_while_queries_run_and_the_old_one_is_refused() {
    let a = owner(&[]);
    let b = a.enrol("b", &with(&[]));
    let (a2, app) = (a.employ("a2", &with(&[])), a.client("app"));
    a.sql("GRANT INSERT ON t TO app", &[]).success();
    b.detach_on("a", "q", ALL);

    let callers = [(&app, &a), (&a2, &a), (&b, &a), (&a, &b)];
    for (round, (member, callee)) in (0..).zip(callers) {
        let thief = Actor::new(member, callee);
        member.run(&["rotate", "key"]).success();
        app.publish("t", &numbers(round * 10..round * 10 + 10), &[]).success();
        b.await_read("q", round * 10 + 10);
        let refusal = thief.ask(&Request::Gossip).err().unwrap();
        assert!(refusal.contains("replaced") || refusal.contains("not a member"), "{refusal}");
    }
    app.publish("t", "", &["--close"]).success();
    b.assert_gave("q", 0..40);
    assert_eq!(a2.status()["processors"][1]["up"], true);
}

fn assert_private(path: &Path) {
    let mode = path.metadata().unwrap().permissions().mode();
    assert_eq!(mode & 0o077, 0, "{}", path.display());
    path.read_dir().into_iter().flatten().for_each(|it| assert_private(&it.unwrap().path()));
}

#[test]
fn secrets_are_their_owners_alone_and_in_no_log() {
    let mut a = Member::outsider("a");
    a.run(&["init", "--name", "a"]).success();
    a.log_level = Some("trace");
    a.start(&with(&[]));
    let (app, invitation) = (Member::outsider("app"), a.invite(&["--as", "client"]));
    app.join(&invitation).success();
    Member::outsider("again").join(&invitation).fails("already used");
    app.sql("SELECT 1", &[]).success();
    assert_eq!(status_code(&a, "a-near-miss"), "401");

    let mut secrets = vec![invitation, a.run(&["token"]).success(), "a-near-miss".to_owned()];
    for name in ["entity.key", "node.key"] {
        let seed: [u8; 32] = freshet_store::Folder::at(a.folder()).load(name).unwrap().unwrap();
        secrets.extend([format!("{seed:?}"), blake3::Hash::from(seed).to_string()]);
    }
    let told = a.log() + &a.run(&["status", "--json"]).success();
    assert!(told.contains("admitted"), "{told}");
    secrets.iter().for_each(|secret| assert!(!told.contains(secret.trim()), "{secret}"));
    [&a, &app].iter().for_each(|member| assert_private(&member.folder()));
}
