//! What outlasts a crash, on real processes. `freshet bench faults` mixes these at random.

mod backups;
mod checkpoints;
mod clients;
mod disk;
mod heads;
mod logs;
mod simulated;

use crate::nodes::{Member, eventually};
use crate::processors::{CENSUS, census_of};
use crate::queries::{numbers, owner};
use serde_json::Value;
use std::ops::Range;
use std::path::PathBuf;

/// Checkpoints come often, and the log is too short for a replay from its start.
const NO_REPLAY: &[&str] = &["checkpoint.interval=100ms", "log.retention=64kB"];

impl Member {
    fn log_of_stream(&self) -> Value {
        self.status()["streams"][0]["log"].clone()
    }

    /// The files of its only stream, oldest first.
    fn log_files(&self) -> Vec<PathBuf> {
        let paths = |folder: PathBuf| folder.read_dir().unwrap().map(|it| it.unwrap().path());
        let files = paths(self.folder().join("streams")).flat_map(paths);
        let mut files = Vec::from_iter(files.filter(|it| it.extension() == Some("log".as_ref())));
        files.sort();
        files
    }

    #[track_caller]
    fn assert_stored(&self, rows: Range<u64>) {
        self.publish("t", "", &["--close"]).success();
        let stored = self.sql("SELECT n FROM t", &["--from", "start"]).success();
        assert!(stored == format!("n\n{}", numbers(rows)), "the stream holds:\n{stored}");
    }

    /// Publishes in steps that its `q` keeps up with, and waits for a checkpoint of them at `host`.
    #[track_caller]
    fn feed(&self, host: &Member, rows: Range<u64>) {
        for start in rows.clone().step_by(2000) {
            let end = rows.end.min(start + 2000);
            self.publish("t", &numbers(start..end), &[]).success();
            self.await_read("q", end);
        }
        // One may have been under way, and a run that stands still takes no more.
        let round = || host.query_named("q")["checkpoint"]["round"].as_u64().filter(|&it| it > 0);
        eventually("its checkpoints have caught up", || {
            let before = round();
            std::thread::sleep(std::time::Duration::from_millis(700));
            before.is_some() && round() == before
        });
    }

    /// Checks the table of `q`, a [`CENSUS`], once it has ended.
    #[track_caller]
    fn assert_census(&self, rows: u64) {
        let table = self.run(&["attach", "q", "--format", "csv", "--emit", "final"]).success();
        assert_eq!(table, census_of(rows));
    }
}
