//! `freshet sql` as people use it: for a quick look, and at its prompt on a terminal.

use crate::nodes::{Member, eventually};
use crate::queries::owner;
use crate::support::freshet;
use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::FromRawFd;
use std::os::unix::process::CommandExt;
use std::process::Child;
use std::ptr::{null, null_mut};
use std::sync::{Arc, Mutex};

struct Terminal {
    keys: File,
    /// What has been shown, and not yet looked at.
    screen: Arc<Mutex<String>>,
    child: Child,
}

impl Terminal {
    fn open(member: &Member) -> Self {
        let (mut ours, mut theirs, mut command) = (0, 0, freshet());
        // SAFETY: `openpty` gives two new descriptors, and the closure makes only system calls.
        let (keys, terminal) = unsafe {
            assert_eq!(libc::openpty(&mut ours, &mut theirs, null_mut(), null(), null()), 0);
            command.pre_exec(move || {
                libc::login_tty(theirs);
                Ok(())
            });
            (File::from_raw_fd(ours), File::from_raw_fd(theirs))
        };
        let child = command
            .args(["sql", "--dir"])
            .arg(member.folder())
            .env("TERM", "xterm")
            .spawn()
            .unwrap();
        drop(terminal);
        let (screen, mut output) = (Arc::<Mutex<String>>::default(), keys.try_clone().unwrap());
        let (shown, mut bytes) = (screen.clone(), [0; 4096]);
        std::thread::spawn(move || {
            while let Ok(count @ 1..) = output.read(&mut bytes) {
                shown.lock().unwrap().push_str(&String::from_utf8_lossy(&bytes[..count]));
            }
        });
        let opened = Self { keys, screen, child };
        opened.shows("freshet> ");
        opened
    }

    #[track_caller]
    fn shows(&self, text: &str) {
        eventually(&format!("it shows {text:?}"), || {
            let mut screen = self.screen.lock().unwrap();
            screen.find(text).map(|at| drop(screen.drain(..at + text.len()))).is_some()
        });
    }

    /// Types whole statements, and waits for their answer and the next prompt.
    #[track_caller]
    fn answers(&mut self, keys: &str, answer: &str) {
        self.keys.write_all(keys.as_bytes()).unwrap();
        self.shows(answer);
        self.shows("freshet> ");
    }

    fn leave(&mut self) {
        self.keys.write_all(b"\x04").unwrap();
        assert!(self.child.wait().unwrap().success());
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        drop((self.child.kill(), self.child.wait()));
    }
}

#[test]
fn a_limit_or_a_snapshot_ends_though_the_stream_is_open() {
    let a = owner(&[]);
    a.detach("sums", "SELECT n % 2 AS odd, SUM(n) AS total FROM t GROUP BY n % 2");
    a.publish("t", "1\n2\n3\n", &[]).success();
    assert_eq!(
        a.sql("SELECT n + 1 AS m FROM t LIMIT 1 OFFSET 1", &["--from", "start"]).success(),
        "m\n3\n"
    );
    eventually("the query has ended", || a.query_named("q1")["state"] != "running");
    assert_eq!(a.sql("SELECT MAX(n) AS n FROM t", &["--snapshot"]).success(), "n\n3\n");
    a.await_read("sums", 3);
    assert_eq!(
        a.sql("SELECT total FROM sums ORDER BY odd", &["--snapshot"]).success(),
        "total\n2\n4\n"
    );
}
#[test]
fn it_completes_names_takes_several_lines_and_remembers() {
    let a = owner(&[]);
    let mut terminal = Terminal::open(&a);
    terminal.answers("CREATE TABLE readings (celsius INT); DESCRIBE readings;\r", "\ncelsius");
    terminal.answers("SELECT nothing;\r", "unknown column");
    terminal.answers("DESCRIBE rea\t;\r", "\ncelsius");
    terminal.answers("SELECT 6 * 7 AS n,\r  UPPE\t(';') AS s;\r", "42");
    terminal.answers("ALTER TABLE t SET ('url' = 'nats://u:hunter2@127.0.0.1');\r", "error");
    terminal.leave();

    let mut terminal = Terminal::open(&a);
    terminal.answers("\x1b[A\r", "42");
    terminal.leave();
}
