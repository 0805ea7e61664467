//! Each example prints what its README shows, and leaves nothing behind.

use super::page::blocks;
use crate::support::{PATIENCE, finish, freshet, repository};
use std::fs;
use std::process::{Command, Stdio};

/// The other folders of `examples`. `tests/engines` and `tests/authoring` run the last two.
const OTHERS: [&str; 3] = ["lib", "operators", "three-engines"];

fn check(name: &str) {
    let scratch = tempfile::tempdir().unwrap();
    let mut script = Command::new("timeout");
    script.arg((2 * PATIENCE).as_secs().to_string()).arg(format!("examples/{name}/run.sh"));
    script.current_dir(repository()).stdin(Stdio::null());
    script.env("FRESHET", freshet().get_program()).env("TMPDIR", scratch.path());
    let printed = finish(&mut script).success();

    let mut blocks = blocks(&format!("examples/{name}/README.md")).into_iter();
    assert_eq!(printed, blocks.find(|(language, _)| language == "text").unwrap().1);
    assert_eq!(fs::read_dir(scratch.path()).unwrap().count(), 0);
}

macro_rules! examples {
    ($($test:ident: $name:literal,)*) => {
        const TESTED: &[&str] = &[$($name),*];
        $(#[test]
        fn $test() {
            check($name);
        })*
    };
}

examples! {
    a_fund_writes_candles_of_an_exchanges_trades: "stock-ticker",
    a_paper_follows_the_goals_of_one_match: "sports-ticker",
    attacks_in_a_rotated_log_come_back_as_a_blocklist: "network-monitoring",
}

#[test]
fn every_example_is_tested_and_in_the_index() {
    let folder = repository().join("examples");
    let index = fs::read_to_string(folder.join("README.md")).unwrap();
    for entry in fs::read_dir(folder).unwrap().map(Result::unwrap).filter(|it| it.path().is_dir()) {
        let name = entry.file_name().into_string().unwrap();
        assert!(TESTED.iter().chain(&OTHERS).any(|it| *it == name), "no test runs {name}");
        assert!(index.contains(&format!("]({name}")), "examples/README.md lacks {name}");
    }
}
