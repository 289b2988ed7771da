//! `aoftool`, run as users run it, on files that the real server wrote.

mod backup;
mod convert;
mod info;
mod log;
mod moments;
mod paths;
mod refusals;
mod repair;
mod replay;
mod replicas;
mod restore;
mod verify;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use holdfast_format::resp::write_command;
use holdfast_testkit::{
    Folder, Launch, ReplyExt, Server, files_under, fixture, project_root, run, run_merged,
};
use holdfast_toolkit::serde_json::{self, Value};

const AOFTOOL: &str = env!("CARGO_BIN_EXE_aoftool");
const MANIFEST: &str = "appendonlydir/appendonly.aof.manifest";

/// Cargo builds only this package's binary for these tests, so they ask for the other two.
static HOLDFAST: LazyLock<PathBuf> = LazyLock::new(|| {
    let built = Path::new(AOFTOOL).parent().unwrap();
    let status = Command::new(env!("CARGO"))
        .args(["build", "--quiet", "-p", "holdfast", "-p", "rdbtool"])
        .args(built.ends_with("release").then_some("--release"))
        .arg("--target-dir")
        .arg(built.parent().unwrap())
        .current_dir(project_root())
        .status();
    assert!(status.unwrap().success());
    built.join("holdfast")
});

fn launch() -> Launch {
    Launch::new(&*HOLDFAST).set("save", "")
}

fn command(folder: &Folder, line: &str) -> Command {
    let mut command = Command::new(AOFTOOL);
    command.args(line.split(' ')).current_dir(folder.path());
    command
}

/// The exit status, and all that was printed.
fn aoftool(folder: &Folder, line: &str) -> (i32, String) {
    run_merged(&mut command(folder, line))
}

fn report(folder: &Folder, line: &str) -> (i32, Value) {
    let (status, text) = aoftool(folder, &format!("{line} --json"));
    (status, serde_json::from_str(&text).expect(&text))
}

/// Leaves `in-base` in the base, and then `k0` to `k5` in a frame each, the last three in database 2.
fn write_log(launch: &Launch) -> Folder {
    let mut server = launch.start();
    let mut client = server.client();
    client.run_ok("SET in-base base-value");
    client.rewrite_aof();
    for n in 0..6 {
        client.run_ok(if n < 3 { "SELECT 0" } else { "SELECT 2" });
        client.run_ok(&format!("SET k{n} value-{n}"));
    }
    assert!(server.terminate().status.success());
    launch.folder().clone()
}

/// Every key as `DATABASE:KEY`, in order.
fn keys(server: &Server) -> String {
    let (mut client, mut keys) = (server.client(), Vec::new());
    for db in 0..3 {
        client.run_ok(&format!("SELECT {db}"));
        let names = client.run("KEYS *");
        keys.extend(
            names
                .items()
                .iter()
                .map(|key| format!("{db}:{}", key.text())),
        );
    }
    keys.sort();
    keys.join(" ")
}

const ALL_KEYS: &str = "0:in-base 0:k0 0:k1 0:k2 2:k3 2:k4 2:k5";

/// The last file whose path ends so. It is a live one unless `suffix` names the history.
fn file_ending(folder: &Folder, suffix: &str) -> PathBuf {
    (files_under(folder.path()).into_keys())
        .filter(|path| suffix.contains("history/") || !path.iter().any(|part| part == "history"))
        .rfind(|path| path.to_str().unwrap().ends_with(suffix))
        .expect(suffix)
}

fn position(bytes: &[u8], text: &str) -> usize {
    bytes
        .windows(text.len())
        .position(|window| window == text.as_bytes())
        .expect(text)
}

fn edit(folder: &Folder, suffix: &str, change: impl FnOnce(&mut Vec<u8>)) {
    folder.edit(file_ending(folder, suffix), change);
}

fn replace(folder: &Folder, suffix: &str, from: &str, to: &str) {
    edit(folder, suffix, |bytes| {
        let at = position(bytes, from);
        bytes.splice(at..at + from.len(), to.bytes());
    });
}

/// A folder with a stock server's single-file AOF of these commands, which semicolons divide.
fn stock_log(commands: &str) -> Folder {
    let (folder, mut bytes) = (Folder::new(), Vec::new());
    for command in commands.split("; ") {
        write_command(&mut bytes, &command.split(' ').collect::<Vec<_>>());
    }
    fs::write(folder.join("appendonly.aof"), bytes).unwrap();
    folder
}
