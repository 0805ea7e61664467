//! `freshet sim crashes`.

use crate::support::{finish, freshet};

#[test]
fn a_seed_holds_the_invariants_and_replays_exactly() {
    let simulate = |seed| finish(freshet().args(["sim", "crashes", "--runs=10", seed])).success();
    let [first, again, other] = ["--seed=0", "--seed=0", "--seed=10"].map(simulate);
    assert!(first.contains("every query finished with the right result"), "{first}");
    assert_eq!(first, again);
    assert_ne!(first, other);
}
