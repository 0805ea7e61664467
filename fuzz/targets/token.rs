//! Invitations. None that is accepted may differ from the one that was signed.
#![no_main]

use freshet_federation::{Directory, EntityKey, Invitation, Presence, Role};
use std::sync::LazyLock;

static SIGNED: LazyLock<(Invitation, String)> = LazyLock::new(|| {
    let key = EntityKey::from_seed(&[1; 32]);
    let presence = Presence { node: [2; 32], addresses: vec!["/ip4/192.0.2.1/tcp/7400".into()] };
    let (founder, role) = (key.id(), Role::Entity);
    let it = Invitation { founder, inviter: founder, presence, nonce: [3; 16], expires: 9, role };
    let token = it.to_token(&key, &Directory::found(&key, "a", 0)).unwrap();
    (it, token)
});

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let (invitation, token) = &*SIGNED;
    drop(Invitation::from_token(&String::from_utf8_lossy(input)));
    let [at, cut, put @ ..] = input else { return };
    let (mut edited, at) = (token.clone().into_bytes(), usize::from(*at).min(token.len()));
    edited.splice(at..token.len().min(at + usize::from(*cut)), put.iter().copied());
    if let Ok(read) = Invitation::from_token(&String::from_utf8_lossy(&edited)) {
        assert_eq!(read, *invitation);
    }
});
