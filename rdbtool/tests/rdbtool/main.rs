//! `rdbtool`, run as users run it.

mod convert;
mod inspect;
mod json;
mod replay;
mod salvage;
mod verify;

use std::path::Path;
use std::process::{Command, Output};

use holdfast_toolkit::json;
use holdfast_toolkit::serde_json::{self, Value};

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../fixtures");

fn rdbtool(arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_rdbtool"));
    command.args(arguments).current_dir(FIXTURES);
    command
}

/// The exit status, standard output and standard error.
fn run(command: &mut Command) -> (i32, String, String) {
    let Output {
        status,
        stdout,
        stderr,
    } = command.output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    (status.code().unwrap(), text(stdout), text(stderr))
}

fn sound_file() -> Vec<u8> {
    std::fs::read(Path::new(FIXTURES).join("redis72-core.rdb")).unwrap()
}

/// Standard output as JSON Lines, from a command that must succeed.
fn json_lines(command: &mut Command) -> Vec<Value> {
    let (status, out, error) = run(command);
    assert_eq!(status, 0, "{out}{error}");
    let parse = |line| serde_json::from_str(line).unwrap();
    out.lines().map(parse).collect()
}
