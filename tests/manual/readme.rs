//! Every command of the README works, and prints what the README shows.

use super::page::{Step, steps};
use super::terminal::Terminal;

/// Stands in for cargo, which has built the binary and is running the tests. It knows no other use.
const CARGO: &str = r#"cargo() {
  case "$*" in
    'run --release -- '*) freshet "${@:4}" ;;
    'test --release') ;;
    *) echo "no test runs: cargo $*" >&2; return 1 ;;
  esac
}"#;

#[test]
fn every_command_runs() {
    let (mut terminal, mut unchecked) = (Terminal::open(), String::new());
    terminal.paste(CARGO);
    for Step { commands, shown } in steps("README.md") {
        match shown {
            Some(shown) => terminal.expect(&commands, &shown),
            None => unchecked += &terminal.paste(&commands),
        }
    }
    assert!(unchecked.contains("desk received"), "the demo has not run: {unchecked}");
}
