//! The PostgreSQL sink, against a real server.

use super::servers::{Certificates, Program, free_port, open_folder};
use crate::nodes::eventually;
use crate::queries::{numbers, owner};
use crate::support::{Finished, finish};
use std::os::unix::process::CommandExt;
use std::process::Command;
use tempfile::TempDir;

const NOBODY: u32 = 65534;

/// It takes user `u` with the password `right`, with TLS or without.
struct Postgres {
    server: Program,
    port: u16,
    files: Certificates,
    _folder: TempDir,
}

/// The server's programs refuse to run as root.
fn unprivileged(program: &str, folder: &TempDir) -> Command {
    // Debian keeps them off the PATH.
    let versions = std::fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
    let found =
        versions.map(|it| it.path().join("bin").join(program)).filter(|it| it.exists()).max();
    let mut command = Command::new(found.unwrap_or(program.into()));
    // SAFETY: `geteuid` takes nothing and cannot fail.
    if unsafe { libc::geteuid() } == 0 {
        command.uid(NOBODY).gid(NOBODY);
    }
    command.current_dir(folder);
    command
}

impl Postgres {
    fn new() -> Self {
        let (folder, port, files) = (open_folder(), free_port(), Certificates::new());
        std::fs::write(folder.path().join("password"), "right").unwrap();
        let flags = "-D data -U u --pwfile password -A scram-sha-256 -E UTF8 --no-locale --no-sync";
        finish(unprivileged("initdb", &folder).args(flags.split(' '))).success();
        for (from, to) in [("cert", "data/server.crt"), ("key", "data/server.key")] {
            finish(unprivileged("install", &folder).args(["-m", "600", &files.path(from), to]))
                .success();
        }
        let mut command = unprivileged("postgres", &folder);
        command.args(["-D", "data", "-h", "127.0.0.1", "-k", "", "-l", "-p", &port.to_string()]);
        // This signal makes it quit at once, and recover when it next starts.
        let postgres = Self {
            server: Program::new(command, port, libc::SIGQUIT),
            port,
            files,
            _folder: folder,
        };
        eventually("it takes queries", || postgres.run("SELECT 1").code == Some(0));
        postgres
    }

    fn run(&self, sql: &str) -> Finished {
        let url = format!("postgresql://u:right@127.0.0.1:{}/postgres", self.port);
        finish(Command::new("psql").args(["-XAt", &url, "-c", sql]).env("PGTZ", "UTC"))
    }

    fn table(&self) -> String {
        format!(
            "connector=jdbc url=jdbc:postgresql://127.0.0.1:{}/postgres table-name=sink username=u password=${{secret:p}}",
            self.port
        )
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn each_result_is_appended_once_through_a_crash_of_either_side() {
    let (mut postgres, mut a) = (Postgres::new(), owner(&[]));
    a.set_secret("p", "mistaken");
    a.write_to(&(postgres.table() + " sink.buffer-flush.max-rows=20"));
    a.publish("t", &numbers(0..30_000), &["--close"]).success();
    a.await_sink_error("password authentication failed");
    a.set_secret("p", "right");
    a.await_sink_error("CREATE TABLE sink (\"n\" BIGINT)");
    a.await_verdict("w", "sink", "has no table `sink`");
    postgres.run("CREATE TABLE sink (n BIGINT)").success();

    let count = |postgres: &Postgres| {
        postgres.run("SELECT COUNT(*) FROM sink").stdout.trim().parse().unwrap_or(0)
    };
    eventually("it writes", || count(&postgres) > 0);
    postgres.server.stop();
    a.await_sink_error("refused");
    postgres.server.start();
    eventually("it has recovered", || count(&postgres) > 0);
    let before = count(&postgres);
    eventually("it writes again", || count(&postgres) > before.min(29_999));
    a.crash_and_restart();
    a.await_part(|| a.query_named("w"), |it| it["state"] == "finished");
    let all = "SELECT COUNT(*), COUNT(DISTINCT n), MAX(n), (SELECT COUNT(*) FROM freshet_sink_progress) FROM sink";
    assert_eq!(postgres.run(all).success(), "30000|30000|29999|0\n");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn an_updating_result_is_upserted_and_deleted_by_its_key_over_tls() {
    let (postgres, mut a) = (Postgres::new(), owner(&[]));
    postgres.run("CREATE TABLE sink (digit BIGINT PRIMARY KEY, seen BIGINT)").success();
    a.set_secret("p", "right");
    let counts = "SELECT n % 10, COUNT(*) FROM t GROUP BY n % 10 HAVING COUNT(*) < 3";
    a.declare("keyless (digit BIGINT, seen BIGINT)", &postgres.table());
    a.sql(&format!("INSERT INTO keyless {counts}"), &[]).fails("PRIMARY KEY");
    let secure = format!("{} tls.ca={}", postgres.table(), postgres.files.path("ca"));
    a.declare("sink (digit BIGINT, seen BIGINT, PRIMARY KEY (digit) NOT ENFORCED)", &secure);
    a.detach("w", &format!("INSERT INTO sink {counts}"));
    let holds = |rows: &str| {
        eventually(rows, || postgres.run("SELECT * FROM sink ORDER BY 1").success() == rows)
    };
    a.publish("t", "1\n2\n12\n", &[]).success();
    holds("1|1\n2|2\n");
    a.crash_and_restart();
    a.publish("t", "11\n22\n3\n", &[]).success();
    holds("1|2\n3|1\n");
    let encrypted = "SELECT bool_and(ssl) FROM pg_stat_ssl JOIN pg_stat_activity USING (pid) WHERE application_name = 'freshet'";
    assert_eq!(postgres.run(encrypted).success(), "t\n");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn every_type_arrives_whole_and_text_stays_text() {
    let (postgres, a) = (Postgres::new(), owner(&[]));
    let columns = r#"b BOOLEAN, i BIGINT, f FLOAT8, d NUMERIC(30, 2), "x"";--" TEXT, y BYTEA, day DATE, at TIMESTAMP, z TIMESTAMPTZ, l INT[], j JSONB"#;
    postgres.run(&format!("CREATE TABLE sink ({columns})")).success();
    a.set_secret("p", "right");
    let columns = r#"b BOOLEAN, i BIGINT, f DOUBLE, d DECIMAL(30, 2), `x";--` STRING, y BYTES, `day` DATE, `at` TIMESTAMP(6), z TIMESTAMP_LTZ(3), l ARRAY<INT>, j MAP<STRING, INT>"#;
    a.declare(&format!("sink ({columns})"), &postgres.table());
    let row = r"TRUE, 9223372036854775807, CAST('NaN' AS DOUBLE), 1234567890123456789012345678.91, '''); DROP TABLE sink; \é', X'00ff',
        DATE '2024-02-29', TIMESTAMP '2024-06-01 09:15:00.000001', TO_TIMESTAMP_LTZ(1500, 3), ARRAY[1, 2], MAP['k', 1]";
    a.sql(&format!("INSERT INTO sink SELECT {row}"), &[]).success();
    a.sql("INSERT INTO sink (b) VALUES (FALSE)", &[]).success();
    let expected = "t|9223372036854775807|NaN|1234567890123456789012345678.91|'); DROP TABLE sink; \\é|\\x00ff|2024-02-29|\
        2024-06-01 09:15:00.000001|1970-01-01 00:00:01.5+00|{1,2}|{\"k\": 1}\nf||||||||||\n";
    assert_eq!(postgres.run("SELECT * FROM sink ORDER BY b DESC").success(), expected);
}
