//! Who is refused what, by nodes that each test starts. `membership.rs` has the invitations.

mod actor;
mod clients;
mod grants;
mod ports;
mod removal;
mod roles;
mod secrets;

use crate::nodes::Member;
use crate::queries::owner;

impl Member {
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
