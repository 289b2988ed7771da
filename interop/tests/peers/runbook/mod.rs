//! Stages each symptom of `docs/recovery.md`, runs the page's own commands, and checks the data.

mod operator;
mod page;
mod readme;

use std::fs;
use std::os::unix::fs::symlink;
use std::time::{SystemTime, UNIX_EPOCH};

use holdfast_testkit::{Folder, ReplyExt, wait_until};

use crate::faults::{FailingSyncs, Mount};
use operator::Operator;
use page::sections;

const RUNBOOK: &str = "docs/recovery.md";

/// Makes a test of each function, which is given its section's heading.
macro_rules! sections {
    ($($test:ident: $heading:literal,)*) => {
        #[test]
        fn every_section_with_commands_has_a_test() {
            let headings = Vec::from_iter(sections(RUNBOOK).into_iter().map(|(heading, _)| heading));
            assert_eq!(headings, [$($heading),*]);
        }

        mod section {
            $(#[test] fn $test() { super::$test($heading) })*
        }
    };
}

sections! {
    flush: "A flush or another bad command",
    bad_deploy: "A bad deploy",
    few_keys: "A few keys were overwritten or deleted",
    power_cut: "After a crash or a power cut",
    damaged_log: "The log is damaged",
    lost_file: "The manifest or the base is lost",
    damaged_rdb: "The RDB is damaged",
    both: "There is both an RDB and an AOF",
    full_disk: "The disk is full",
    failed_sync: "A sync failed",
    backup: "Restoring a backup",
    dump: "Restoring a dump",
    erasure: "An erasure request",
}

const FIRST_LOG: &str = "data/appendonlydir/appendonly.aof.1.incr.aof";

impl Operator {
    /// Checks all of database 0, given as `KEY=VALUE` in order.
    #[track_caller]
    fn serves(&self, expected: &str) {
        let mut client = self.client();
        let keys = client.run("KEYS *");
        let mut pairs = Vec::from_iter(keys.items().iter().map(|key| {
            format!(
                "{}={}",
                key.text(),
                client.call(&["GET", key.text()]).text()
            )
        }));
        pairs.sort();
        assert_eq!(pairs.join(" "), expected);
    }

    fn set_position(&mut self, log: &str, command: &str) {
        let line = log.lines().find(|line| line.contains(command)).expect(log);
        self.set("POSITION", line.split_whitespace().next().unwrap());
    }

    fn edit(&self, name: &str, change: impl FnOnce(&mut Vec<u8>)) {
        let mut bytes = fs::read(self.folder().join(name)).unwrap();
        change(&mut bytes);
        fs::write(self.folder().join(name), bytes).unwrap();
    }
}

fn find(bytes: &[u8], text: &str) -> Option<usize> {
    (bytes.windows(text.len())).position(|window| window == text.as_bytes())
}

fn flush(heading: &str) {
    let mut operator = Operator::new(heading);
    operator.write("SET a 1; BGREWRITEAOF; SET b 2; FLUSHALL; SET c 3; BGREWRITEAOF; SET d 4");
    let log = operator.follow().concat();
    operator.set_position(&log, "FLUSHALL");
    operator.follow();
    operator.serves("a=1 b=2 c=3 d=4");
    operator.server.terminate();
    operator.follow();
    operator.serves("a=1 b=2");
}

fn bad_deploy(heading: &str) {
    let now_ms = || {
        SystemTime::now()
            .duration_since(UNIX_EPOCH)
            .unwrap()
            .as_millis()
    };
    let mut operator = Operator::new(heading);
    operator.write("SET a 1; SET b 2");
    let time = now_ms() + 1;
    wait_until("a later millisecond", || now_ms() > time);
    operator.write("SET a wrong; BGREWRITEAOF; DEL b");
    operator.set("TIME", time);
    assert_eq!(operator.follow()[2].lines().count(), 2);
    operator.follow();
    operator.serves("a=1 b=2");
}

fn few_keys(heading: &str) {
    let mut operator = Operator::new(heading);
    operator.write("MSET user:1 ann user:2 bob n 1; DEL user:1; SET user:2 wrong; INCR n");
    let log = operator.follow().concat();
    operator.set_position(&log, "DEL");
    operator.set(
        "URL",
        format!("redis://127.0.0.1:{}", operator.server.port()),
    );
    operator.follow();
    operator.serves("n=2 user:1=ann user:2=bob");
}

fn power_cut(heading: &str) {
    let mut operator = Operator::new(heading);
    operator.write("SET a 1");
    operator.server.kill();
    operator.edit(FIRST_LOG, |log| log.extend([0; 512]));
    let outputs = operator.follow();
    assert!(outputs[0].starts_with("data: torn") && outputs[1].contains(".torn-"));
    operator.serves("a=1");
}

fn damaged_log(heading: &str) {
    let mut operator = Operator::new(heading);
    operator.write("SET a 1; SET b struck; SET c 3");
    operator.server.terminate();
    operator.edit(FIRST_LOG, |log| {
        let at = find(log, "struck").unwrap();
        log[at] ^= 1;
    });
    operator.is_refused("checksum");
    let plans = operator.follow();
    assert!(plans[0].contains("keys: \"b\", \"c\"\n") && plans[1].contains("keys: \"b\"\n"));
    operator.follow();
    operator.serves("a=1 c=3");
}

fn lost_file(heading: &str) {
    for lost in [
        &["manifest"][..],
        &["2.base.rdb"],
        &["manifest", "2.base.rdb"],
    ] {
        let mut operator = Operator::new(heading);
        operator.write("SET a 1; BGREWRITEAOF; SET b 2");
        operator.server.terminate();
        for suffix in lost {
            let name = format!("data/appendonlydir/appendonly.aof.{suffix}");
            fs::remove_file(operator.folder().join(name)).unwrap();
        }
        operator.is_refused("missing");
        operator.follow();
        operator.serves("a=1 b=2");
    }
}

fn damaged_rdb(heading: &str) {
    let mut operator = Operator::new(heading);
    operator.write("SET a 1; SELECT 1; SET cut-off 2");
    operator.server.terminate();
    fs::remove_dir_all(operator.folder().join("data/appendonlydir")).unwrap();
    operator.edit("data/dump.rdb", |rdb| {
        rdb.truncate(find(rdb, "cut-off").unwrap())
    });
    operator.is_refused("rdbtool salvage");
    operator.follow();
    operator.serves("a=1");
}

/// Saves `a=old` as `old.rdb`, and leaves the server with `a=new`.
fn outdate_a_dump(operator: &Operator) {
    operator.write("SET a old; SAVE; SET a new");
    let folder = operator.folder();
    folder.copy_in(&folder.join("data/dump.rdb"), "old.rdb");
}

fn both(heading: &str) {
    let mut operator = Operator::new(heading);
    outdate_a_dump(&operator);
    operator.write("SAVE");
    operator.server.terminate();
    let folder = operator.folder();
    folder.copy_in(&folder.join("old.rdb"), "data/dump.rdb");
    operator.is_refused("--recover-from aof");
    assert!(
        operator
            .follow()
            .iter()
            .all(|output| output.contains("written: "))
    );
    operator.follow();
    operator.serves("a=new");
}

fn full_disk(heading: &str) {
    let (mount, folder) = (Mount::tmpfs(16), Folder::new());
    symlink(mount.path(), folder.join("data")).unwrap();
    let mut operator = Operator::in_folder(heading, &folder);
    operator.write("SET a 1");
    fs::write(folder.join("data/dump.rdb.aside-1"), "").unwrap();
    mount.fill();
    let refusal = operator.client().call(&["SET", "b", &"x".repeat(16 << 20)]);
    assert!(refusal.error().starts_with("MISCONF"), "{refusal:?}");
    assert_eq!(
        operator.follow(),
        ["aof_last_write_status:err\r\n", "data/dump.rdb.aside-1\n"]
    );
    operator.set("NEW_DIR", "roomy");
    operator.follow();
    operator.write("SET c 3");
    operator.serves("a=1 c=3");
}

fn failed_sync(heading: &str) {
    let mut operator = Operator::new(heading);
    operator.write("SET a 1");
    let syncs = FailingSyncs::of(&operator.server, &operator.folder().join(FIRST_LOG));
    wait_until("a sync to fail", || {
        operator.client().try_call(&["SET", "a", "1"]).is_err()
    });
    wait_until("writes to resume", || {
        !operator.client().run("SET b 2").is_error()
    });
    syncs.stop();
    assert!(operator.server.log().contains("Input/output error"));
    assert_eq!(operator.follow(), ["aof_last_write_status:ok\r\n"]);
    operator.set("NEW_DIR", "healthy");
    operator.follow();
    operator.serves("a=1 b=2");
    operator.set("DUMP", "rescued.rdb");
    assert!(operator.follow()[1].contains("2 keys"));
}

fn backup(heading: &str) {
    let mut operator = Operator::new(heading);
    operator.write("SET a 1; BGREWRITEAOF; SET b 2");
    operator.set("BACKUP", "vault");
    operator.follow();
    operator.server.kill();
    fs::remove_dir_all(operator.folder().join("data")).unwrap();
    operator.follow();
    operator.serves("a=1 b=2");
}

fn dump(heading: &str) {
    let mut operator = Operator::new(heading);
    outdate_a_dump(&operator);
    operator.set("DUMP", "old.rdb");
    operator.follow();
    operator.serves("a=old");
}

fn erasure(heading: &str) {
    let mut operator = Operator::new(heading);
    operator.write("SET a 1; SET user:7 private; BGREWRITEAOF; APPEND user:7 private; SAVE");
    operator.follow();
    (operator.client()).wait_for_info("aof_history_purge_in_progress", "0");
    assert_eq!(operator.follow(), ["", ""]);
    for (name, bytes) in operator.folder().files() {
        let has_trace = find(&bytes, "private").or(find(&bytes, "user:7")).is_some();
        assert!(!has_trace && !name.contains("history/"), "{name}");
    }
    operator.serves("a=1");
}
