//! What the command says of itself: `--help`, and the completions for shells.

use crate::support::{finish, freshet};
use std::process::Command;

fn help(command: &[String]) -> String {
    finish(freshet().args(command).arg("--help")).success()
}

/// The commands that `--help` lists below one, at every depth.
fn commands_below(parent: &[String]) -> Vec<Vec<String>> {
    let help = help(parent);
    let list = help.lines().skip_while(|line| *line != "Commands:").skip(1);
    let entries = list.map_while(|line| line.strip_prefix("  "));
    let names = entries.filter_map(|entry| entry.split(' ').next());
    let mut commands = Vec::new();
    for name in names.filter(|name| !["", "help"].contains(name)) {
        let command = [parent, &[name.to_owned()]].concat();
        commands.extend(commands_below(&command));
        commands.push(command);
    }
    commands
}

fn all_commands() -> Vec<Vec<String>> {
    let commands = commands_below(&[]);
    assert!(commands.iter().any(|it| it == &["secret", "set"]), "not all found: {commands:?}");
    commands
}

#[test]
fn every_command_has_an_example_of_itself() {
    let has_example = |command: &[String]| {
        let (help, call) = (help(command), format!("freshet {}", command.join(" ")));
        help.lines().skip_while(|line| !line.starts_with("Example")).any(|it| it.contains(&call))
    };
    let lacking = all_commands().into_iter().filter(|command| !has_example(command));
    let lacking = Vec::from_iter(lacking.map(|command| command.join(" ")));
    assert!(lacking.is_empty(), "no example in the --help of: {}", lacking.join(", "));
}

#[test]
fn the_completions_of_each_shell_know_every_command() {
    let commands = all_commands();
    let shells =
        [("bash", "complete -F"), ("zsh", "#compdef freshet"), ("fish", "complete -c freshet")];
    for (shell, registration) in shells {
        let script = finish(freshet().args(["completions", shell])).success();
        assert!(script.contains(registration), "{shell} is not told to use its script");
        for word in commands.iter().flatten() {
            assert!(script.contains(word), "{shell} does not complete `{word}`");
        }
    }
}

#[test]
fn bash_completes_commands_and_flags() {
    let complete = |words: &[&str]| {
        let script = r#"source <("$0" completions bash)
            COMP_WORDS=(freshet "$@") COMP_CWORD=$#
            _freshet freshet "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
            echo "${COMPREPLY[*]}""#;
        let mut bash = Command::new("bash");
        finish(bash.args(["-c", script]).arg(freshet().get_program()).args(words)).success()
    };
    assert_eq!(complete(&["pub"]), "publish\n");
    assert_eq!(complete(&["secret", "li"]), "list\n");
    assert_eq!(complete(&["sql", "--det"]), "--detach\n");
}
