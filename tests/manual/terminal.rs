//! One shell in an empty folder, into which a reader pastes block after block.

use super::page::is_shown;
use crate::support::{PATIENCE, freshet};
use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use tempfile::TempDir;

const PROMPT: &str = "the block has ended";

pub struct Terminal {
    shell: Child,
    lines: Receiver<String>,
    scratch: TempDir,
}

impl Terminal {
    /// The command is on its `PATH`, and is also `target/release/freshet`.
    pub fn open() -> Self {
        let scratch = tempfile::tempdir().unwrap();
        let folder = scratch.path().join("reader");
        let programs = folder.join("target/release");
        fs::create_dir_all(&programs).unwrap();
        let binary = fs::canonicalize(freshet().get_program()).unwrap();
        std::os::unix::fs::symlink(binary, programs.join("freshet")).unwrap();

        let mut bash = Command::new("bash");
        bash.args(["-eu", "-o", "pipefail"]).current_dir(folder).process_group(0);
        bash.env("PATH", format!("{}:{}", programs.display(), std::env::var("PATH").unwrap()));
        bash.stderr(File::create(scratch.path().join("stderr")).unwrap());
        let mut shell = bash.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let (stdout, (sender, lines)) = (shell.stdout.take().unwrap(), mpsc::channel());
        std::thread::spawn(move || {
            BufReader::new(stdout).lines().map_while(Result::ok).try_for_each(|it| sender.send(it))
        });
        let mut terminal = Self { shell, lines, scratch };
        // A failed command ends the shell. Its jobs go too, or they would hold its output open.
        terminal.enter("trap 'kill -KILL 0' EXIT");
        terminal
    }

    /// Runs commands, all of which must succeed, and gives what was printed until they ended.
    pub fn paste(&mut self, commands: &str) -> String {
        let block = self.scratch.path().join("block");
        fs::write(&block, commands).unwrap();
        self.enter(&format!("source '{}' < /dev/null; echo '{PROMPT}'", block.display()));
        let mut printed = String::new();
        loop {
            match self.next_line(commands, &printed) {
                line if line.trim_end() == PROMPT => return printed,
                line => printed += &line,
            }
        }
    }

    /// Runs commands, and waits until they and the jobs in the background have printed this.
    pub fn expect(&mut self, commands: &str, shown: &str) {
        let mut printed = self.paste(commands);
        while !is_shown(shown, &printed) {
            assert!(
                printed.lines().count() < shown.lines().count(),
                "{commands}\nprinted:\n{printed}\nbut the page shows:\n{shown}"
            );
            printed += &self.next_line(commands, &printed);
        }
    }

    fn enter(&mut self, line: &str) {
        writeln!(self.shell.stdin.as_mut().unwrap(), "{line}").unwrap();
    }

    fn next_line(&self, commands: &str, printed: &str) -> String {
        let line = self.lines.recv_timeout(PATIENCE).unwrap_or_else(|_| {
            let errors = fs::read_to_string(self.scratch.path().join("stderr")).unwrap();
            panic!("{commands}\nfailed or fell silent after:\n{printed}\n{errors}")
        });
        line + "\n"
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        // SAFETY: `kill` takes no pointers, and the group is that of a child not yet waited for.
        unsafe { libc::kill(-(self.shell.id() as i32), libc::SIGKILL) };
        self.shell.wait().ok();
    }
}
