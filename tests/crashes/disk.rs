//! A node on a small file system of its own.

use crate::nodes::{Member, eventually};
use crate::queries::{ALL, NUMBERS, numbers, with};
use crate::support::finish;
use std::path::PathBuf;
use std::process::Command;

struct SmallDisk(PathBuf);

impl SmallDisk {
    fn at(folder: PathBuf) -> Self {
        std::fs::create_dir(&folder).unwrap();
        let mut mount = Command::new("mount");
        finish(mount.args(["-t", "tmpfs", "-o", "size=4m,mode=700", "tmpfs"]).arg(&folder))
            .success();
        Self(folder)
    }

    fn fill(&self) {
        let error = std::fs::write(self.0.join("ballast"), vec![1; 5 << 20]).unwrap_err();
        assert_eq!(error.kind(), std::io::ErrorKind::StorageFull);
    }

    fn make_room(&self) {
        std::fs::remove_file(self.0.join("ballast")).unwrap();
    }
}

impl Drop for SmallDisk {
    fn drop(&mut self) {
        drop(Command::new("umount").arg("--lazy").arg(&self.0).status());
    }
}

#[test]
#[ignore = "needs root, to mount a file system"]
fn a_full_disk_refuses_writes_and_all_goes_on_when_there_is_room() {
    let mut a = Member::outsider("a");
    let disk = SmallDisk::at(a.folder());
    a.run(&["init", "--name", "a"]).success();
    a.start(&with(&[]));
    a.sql(NUMBERS, &[]).success();
    a.detach_on("a", "q", ALL);
    a.publish("t", &numbers(0..10), &[]).success();

    disk.fill();
    let publish = |a: &Member| a.publish("t", &numbers(10..5000), &["--key", "k"]);
    publish(&a).fails("the disk is full");
    assert!(a.run(&["status"]).success().contains("the disk is full"));
    a.sql("CREATE TABLE u (n INT)", &[]).fails("the disk is full");
    a.kill();
    a.start(&with(&[]));
    publish(&a).fails("the disk is full");

    disk.make_room();
    publish(&a).success();
    eventually("no trouble is left", || a.status()["troubles"] == serde_json::json!([]));
    a.assert_stored(0..5000);
    a.assert_gave("q", 0..5000);
}
