//! The tutorial works from top to bottom in one shell, and prints what it shows.

use super::page::{Step, is_shown, steps};
use super::terminal::Terminal;
use crate::support::PATIENCE;
use std::time::{Duration, Instant};

/// The page's one fixed port gives way to a free one, which the node's log names.
const FREE_PORT: [(&str, &str); 2] = [
    ("--pg 127.0.0.1:5433", "--pg 127.0.0.1:0"),
    ("-p 5433", r#"-p "$(sed -n 's/.*PostgreSQL clients at .*://p' exchange.log)""#),
];

fn follow(steps: impl IntoIterator<Item = Step>) {
    let mut terminal = Terminal::open();
    for Step { commands, shown } in steps {
        let commands = FREE_PORT.iter().fold(commands, |text, (from, to)| text.replace(from, to));
        assert!(!commands.contains("5433"), "a fixed port would clash: {commands}");
        let shown = shown.unwrap_or_default();
        match commands.starts_with("freshet explain") {
            true => ask_until_shown(&mut terminal, &commands, &shown),
            false => terminal.expect(&commands, &shown),
        }
    }
}

/// `explain` changes nothing, and calls a query silent only after a while.
fn ask_until_shown(terminal: &mut Terminal, commands: &str, shown: &str) {
    let deadline = Instant::now() + PATIENCE;
    loop {
        let printed = terminal.paste(commands);
        if is_shown(shown, &printed) {
            return;
        }
        assert!(Instant::now() < deadline, "{commands}\nprinted:\n{printed}\nand not:\n{shown}");
        std::thread::sleep(Duration::from_millis(250));
    }
}

#[test]
fn every_step_works_that_needs_no_other_client() {
    let needs_client = |step: &Step| ["curl ", "psql "].iter().any(|it| step.commands.contains(it));
    follow(steps("docs/tutorial.md").into_iter().filter(|step| !needs_client(step)));
}

#[test]
#[ignore = "needs curl and psql"]
fn every_step_works() {
    follow(steps("docs/tutorial.md"));
}
