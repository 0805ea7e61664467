//! Real nodes on loopback, and commands that run beside them.

use crate::support::{Finished, PATIENCE, freshet};
use serde_json::Value;
use std::io::{BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::mpsc;
use std::time::{Duration, Instant};
use tempfile::TempDir;

pub const TCP: &[&str] = &["--listen", "/ip4/127.0.0.1/tcp/0"];
pub const QUIC: &[&str] = &["--listen", "/ip4/127.0.0.1/udp/0/quic-v1"];

/// A name for one of many members, such as `m07`.
pub fn numbered(prefix: &str, number: usize) -> &'static str {
    format!("{prefix}{number:02}").leak()
}

/// Waits until something is so.
#[track_caller]
pub fn eventually(what: &str, mut is_so: impl FnMut() -> bool) {
    let deadline = Instant::now() + PATIENCE;
    while !is_so() {
        assert!(Instant::now() < deadline, "it never came about that {what}");
        std::thread::sleep(Duration::from_millis(50));
    }
}

/// A running command, which is killed when dropped.
pub struct Process {
    child: Child,
    stdout: Option<BufReader<ChildStdout>>,
    stderr: tempfile::NamedTempFile,
}

impl Process {
    pub fn start(arguments: &[&str], temporary_files: &Path) -> Self {
        Self::start_as(freshet(), arguments, temporary_files)
    }

    fn start_as(mut command: Command, arguments: &[&str], temporary_files: &Path) -> Self {
        let stderr = tempfile::NamedTempFile::new().unwrap();
        command.args(arguments).env("TMPDIR", temporary_files).stdin(Stdio::piped());
        let mut child =
            command.stdout(Stdio::piped()).stderr(stderr.reopen().unwrap()).spawn().unwrap();
        Self { stdout: child.stdout.take().map(BufReader::new), child, stderr }
    }

    /// Kills it unless this is dropped in time, so that a hang fails its test.
    fn watch(&self) -> mpsc::Sender<()> {
        let ((watch, dropped), id) = (mpsc::channel(), self.id() as i32);
        std::thread::spawn(move || {
            if dropped.recv_timeout(2 * PATIENCE) == Err(mpsc::RecvTimeoutError::Timeout) {
                // SAFETY: `kill` takes no pointers, and the child is still being waited for.
                unsafe { libc::kill(id, libc::SIGKILL) };
            }
        });
        watch
    }

    pub fn write(&mut self, text: &str) {
        // A command that fails may do so before it reads.
        let _ = self.child.stdin.as_mut().unwrap().write_all(text.as_bytes());
    }

    pub fn line(&mut self) -> String {
        let (mut line, _watch) = (String::new(), self.watch());
        self.stdout.as_mut().unwrap().read_line(&mut line).unwrap();
        assert!(line.ends_with('\n'), "the output ended: {}", self.stderr());
        line.trim_end().to_owned()
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn stderr(&self) -> String {
        std::fs::read_to_string(self.stderr.path()).unwrap()
    }

    pub fn signal(&self, signal: i32) {
        // SAFETY: `kill` takes no pointers, and the id is that of a child not yet waited for.
        assert_eq!(unsafe { libc::kill(self.child.id() as i32, signal) }, 0);
    }

    pub fn close_stdout(&mut self) {
        self.stdout = None;
    }

    pub fn end(mut self) -> Finished {
        self.child.stdin = None;
        let (mut stdout, _watch) = (String::new(), self.watch());
        if let Some(pipe) = &mut self.stdout {
            pipe.read_to_string(&mut stdout).unwrap();
        }
        Finished { code: self.child.wait().unwrap().code(), stdout, stderr: self.stderr() }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

impl Finished {
    #[track_caller]
    pub fn says(self, words: &str) -> Self {
        assert!(self.stderr.contains(words), "no {words:?} in: {}", self.stderr);
        self
    }

    #[track_caller]
    pub fn fails(self, words: &str) -> Self {
        self.assert_fails(1, &[words]);
        self
    }
}

/// An entity's or processor's folder, and its node if that runs.
pub struct Member {
    pub name: &'static str,
    pub node: Option<Process>,
    /// The network namespace in which its node and commands run.
    pub namespace: Option<String>,
    /// In place of the default `FRESHET_LOG`.
    pub log_level: Option<&'static str>,
    scratch: TempDir,
}

impl Member {
    /// One whose folder has not been made.
    pub fn outsider(name: &'static str) -> Self {
        let scratch = tempfile::tempdir().unwrap();
        Self { name, node: None, namespace: None, log_level: None, scratch }
    }

    pub fn founder(name: &'static str, flags: &[&str]) -> Self {
        let mut founder = Self::outsider(name);
        founder.run(&["init", "--name", name]).success();
        founder.start(flags);
        founder
    }

    /// Makes the folder of one that it invites with these flags, and starts no node.
    pub fn admit(&self, name: &'static str, flags: &[&str]) -> Self {
        let member = Self::outsider(name);
        member.join(&self.invite(flags)).success();
        member
    }

    /// Invites an entity, and starts its node.
    pub fn enrol(&self, name: &'static str, flags: &[&str]) -> Self {
        let mut member = self.admit(name, &[]);
        member.start(flags);
        member
    }

    /// Invites entities named `m01`, `m02` and so on, and starts their nodes.
    pub fn enrol_many(&self, count: usize, flags: &[&str]) -> Vec<Self> {
        (1..=count).map(|number| self.enrol(numbered("m", number), flags)).collect()
    }

    /// Invites a processor of this entity, and starts its node.
    pub fn employ(&self, name: &'static str, flags: &[&str]) -> Self {
        let mut processor = self.admit(name, &["--as", "processor"]);
        processor.start(flags);
        processor
    }

    pub fn invite(&self, flags: &[&str]) -> String {
        self.run(&[&["invite"], flags].concat()).success().trim().to_owned()
    }

    pub fn join(&self, token: &str) -> Finished {
        self.run(&["join", token, "--name", self.name])
    }

    pub fn start(&mut self, flags: &[&str]) {
        let mut node = self.spawn(&[&["node"], flags].concat());
        assert!(node.line().starts_with("ready http://127.0.0.1:"));
        self.node = Some(node);
    }

    pub fn kill(&mut self) {
        self.node = None;
    }

    pub fn signal(&self, signal: i32) {
        self.node.as_ref().unwrap().signal(signal);
    }

    /// What its node has logged.
    pub fn log(&self) -> String {
        self.node.as_ref().unwrap().stderr()
    }

    pub fn folder(&self) -> PathBuf {
        self.scratch.path().join(self.name)
    }

    pub fn spawn(&self, arguments: &[&str]) -> Process {
        let folder = self.folder();
        let mut command = self.namespace.as_ref().map_or_else(freshet, |namespace| {
            let mut command = Command::new("ip");
            command.args(["netns", "exec", namespace]).arg(freshet().get_program());
            command
        });
        command.envs(self.log_level.map(|level| ("FRESHET_LOG", level)));
        Process::start_as(
            command,
            &[arguments, &["--dir", folder.to_str().unwrap()]].concat(),
            self.scratch.path(),
        )
    }

    pub fn run(&self, arguments: &[&str]) -> Finished {
        self.spawn(arguments).end()
    }

    /// Starts a script whose results are CSV.
    pub fn ask(&self, script: &str, flags: &[&str]) -> Process {
        self.spawn(&[&["sql", "--format", "csv", "-e", script], flags].concat())
    }

    pub fn sql(&self, script: &str, flags: &[&str]) -> Finished {
        self.ask(script, flags).end()
    }

    pub fn publish(&self, stream: &str, rows: &str, flags: &[&str]) -> Finished {
        let mut publisher = self.spawn(&[&["publish", stream], flags].concat());
        publisher.write(rows);
        publisher.end()
    }

    pub fn status(&self) -> Value {
        serde_json::from_str(&self.run(&["status", "--json"]).success()).unwrap()
    }

    /// Waits until the part of the status at a JSON pointer has a value.
    #[track_caller]
    pub fn await_status(&self, pointer: &str, expected: Value) {
        let deadline = Instant::now() + PATIENCE;
        while self.status().pointer(pointer) != Some(&expected) {
            assert!(Instant::now() < deadline, "{pointer} is not {expected}: {:#}", self.status());
            std::thread::sleep(Duration::from_millis(50));
        }
    }
}
