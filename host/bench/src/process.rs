//! Runs a child process and measures the whole of it, from start to exit.

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use std::ffi::OsString;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::Instant;
use std::{fs, io, mem};

/// The unit of `ru_maxrss`.
const RSS_UNIT: u64 = if cfg!(target_os = "macos") { 1 } else { 1024 };

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Usage {
    pub seconds: f64,
    /// User and system time, over all threads.
    pub cpu_seconds: f64,
    pub peak_rss_bytes: u64,
}

/// What the benchmarks use of `freshet run --report`.
#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
pub struct Report {
    pub rows_in: u64,
    pub rows_out: u64,
    pub late_rows: u64,
    pub peak_state_bytes: u64,
}

/// A child process that is killed when dropped.
pub struct Running(pub Child);

impl Running {
    /// It must not have been waited for.
    pub fn signal(&self, signal: i32) {
        // SAFETY: `kill` takes no pointers, and the id is still that of this child.
        unsafe { libc::kill(self.0.id() as libc::pid_t, signal) };
    }
}
impl Drop for Running {
    fn drop(&mut self) {
        // Either fails only if it has been waited for already.
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// What a command prints. It is an error if it fails.
pub fn output(command: &mut Command) -> Result<String> {
    let program = Path::new(command.get_program()).display().to_string();
    let output = command.output().with_context(|| format!("{program}: cannot start it"))?;
    let name = command.get_args().next().unwrap_or_default().display();
    let complaint = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "`{program} {name}` failed: {}", complaint.trim());
    Ok(String::from_utf8(output.stdout)?.trim().into())
}

pub fn spawn(command: &mut Command) -> Result<Child> {
    command.spawn().with_context(|| format!("{}: cannot start it", command.get_program().display()))
}

/// Runs a command with its output discarded. It is an error if the command fails.
pub fn time(command: &mut Command) -> Result<Usage> {
    let start = Instant::now();
    let child = spawn(command.stdin(Stdio::null()).stdout(Stdio::null()))?;
    let (status, usage) = wait_with_usage(child)?;
    let seconds = start.elapsed().as_secs_f64();
    ensure!(status.success(), "{command:?} failed with {status}");
    let in_seconds = |time: libc::timeval| time.tv_sec as f64 + time.tv_usec as f64 / 1e6;
    Ok(Usage {
        seconds,
        cpu_seconds: in_seconds(usage.ru_utime) + in_seconds(usage.ru_stime),
        peak_rss_bytes: usage.ru_maxrss as u64 * RSS_UNIT,
    })
}

fn wait_with_usage(child: Child) -> io::Result<(ExitStatus, libc::rusage)> {
    let mut status = 0;
    // SAFETY: `rusage` holds only integers, for which zero is a value.
    let mut usage: libc::rusage = unsafe { mem::zeroed() };
    // SAFETY: both pointers are to live locals, and nothing else waits for a child that we own.
    while unsafe { libc::wait4(child.id() as libc::pid_t, &mut status, 0, &mut usage) } < 0 {
        let error = io::Error::last_os_error();
        if error.kind() != io::ErrorKind::Interrupted {
            return Err(error);
        }
    }
    Ok((ExitStatus::from_raw(status), usage))
}

/// `freshet run` on a script, whose tables are the JSON Lines files of their names in `data`.
pub fn freshet_run(freshet: &Path, script: &Path, data: &Path, tables: &[&str]) -> Command {
    let mut command = Command::new(freshet);
    command.arg("run").arg(script);
    for table in tables {
        let mut input = OsString::from(format!("{table}="));
        input.push(crate::events::table_file(data, table));
        command.arg("--input").arg(input);
    }
    command
}

/// Times a `freshet run` that computes every change to its result, and discards it.
pub fn time_query(mut run: Command) -> Result<(Usage, Report)> {
    let scratch = tempfile::tempdir()?;
    let report = scratch.path().join("report.json");
    let usage = time(run.args(["--format", "none", "--emit", "changes", "--report"]).arg(&report))?;
    let read = || anyhow::Ok(serde_json::from_slice(&fs::read(&report)?)?);
    Ok((usage, read().with_context(|| format!("{run:?} left no usable report"))?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn memory_is_measured_in_bytes() {
        let usage = time(&mut Command::new("true")).unwrap();
        assert!((100_000..1_000_000_000).contains(&usage.peak_rss_bytes), "{usage:?}");
    }

    #[test]
    fn a_failed_command_gives_no_figures() {
        let error = time(&mut Command::new("false")).unwrap_err();
        assert_eq!(error.to_string(), "\"false\" failed with exit status: 1");
    }
}
