//! `rdbtool`, run as users run it.

mod convert;
mod diff;
mod inspect;
mod json;
mod memory;
mod replay;
mod salvage;
mod verify;

use std::path::Path;
use std::process::{Command, Output};

use holdfast_format::rdb::{self, Encoder, Encoding, Version};
use holdfast_toolkit::json;
use holdfast_toolkit::serde_json::{self, Value};
use tempfile::NamedTempFile;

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

/// An RDB of the records that `fill` writes.
fn file_of(fill: impl FnOnce(&mut Encoder<Vec<u8>>)) -> NamedTempFile {
    let mut encoder = Encoder::new(Vec::new(), true);
    encoder.header(Version::PORTABLE);
    fill(&mut encoder);
    encoder.end();
    let trailer = rdb::checksum(&encoder.sink).to_le_bytes();
    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, [&encoder.sink[..], &trailer].concat()).unwrap();
    file
}

fn put_string(encoder: &mut Encoder<Vec<u8>>, key: impl AsRef<[u8]>, value: impl AsRef<[u8]>) {
    encoder.begin_value(Encoding::String, Some(key.as_ref()));
    encoder.string(value.as_ref());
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
