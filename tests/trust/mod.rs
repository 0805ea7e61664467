//! Who is refused what, by nodes that each test starts. `membership.rs` has the invitations.

mod actor;
mod clients;
mod grants;
mod ports;
mod removal;
mod roles;
mod secrets;

use crate::nodes::Member;
use crate::queries::{NUMBERS, with};

/// Entity `a`, which owns `t`.
fn owner(options: &[&str]) -> Member {
    let owner = Member::founder("a", &with(options));
    owner.sql(NUMBERS, &[]).success();
    owner
}

impl Member {
    /// Makes the folder of one that it invites with these flags, and starts no node.
    fn admit(&self, name: &'static str, flags: &[&str]) -> Self {
        let member = Self::outsider(name);
        member.join(&self.invite(flags)).success();
        member
    }

    fn client(&self, name: &'static str) -> Self {
        self.admit(name, &["--as", "client"])
    }

    /// Each one's name and role.
    fn members(&self) -> Vec<String> {
        let listed = self.run(&["members", "--json"]).success();
        let all: Vec<serde_json::Value> = serde_json::from_str(&listed).unwrap();
        let entry = |it: &serde_json::Value| format!("{} {}", it["name"], it["role"]);
        all.iter().map(|it| entry(it).replace('"', "")).collect()
    }
}
