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
use std::process::Command;

use holdfast_format::rdb::{self, Encoder, Encoding, Version};
use holdfast_testkit::{fixture, run};
use holdfast_toolkit::json;
use holdfast_toolkit::serde_json::{self, Value};
use tempfile::NamedTempFile;

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../fixtures");

fn rdbtool(arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_rdbtool"));
    command.args(arguments).current_dir(FIXTURES);
    command
}

/// An RDB of the records that `fill` writes.
fn rdb_of(version: Version, compress: bool, fill: impl FnOnce(&mut Encoder<Vec<u8>>)) -> Vec<u8> {
    let mut encoder = Encoder::new(Vec::new(), compress);
    encoder.header(version);
    fill(&mut encoder);
    encoder.end();
    let trailer = rdb::checksum(&encoder.sink).to_le_bytes();
    [&encoder.sink[..], &trailer].concat()
}

/// The same in the portable version, as a file.
fn file_of(fill: impl FnOnce(&mut Encoder<Vec<u8>>)) -> NamedTempFile {
    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, rdb_of(Version::PORTABLE, true, fill)).unwrap();
    file
}

fn put_string(encoder: &mut Encoder<Vec<u8>>, key: impl AsRef<[u8]>, value: impl AsRef<[u8]>) {
    encoder.begin_value(Encoding::String, Some(key.as_ref()));
    encoder.string(value.as_ref());
}

fn sound_file() -> Vec<u8> {
    std::fs::read(fixture("redis72-core.rdb")).unwrap()
}

/// Standard output as JSON Lines, from a command that must succeed.
fn json_lines(command: &mut Command) -> Vec<Value> {
    let (status, out, error) = run(command);
    assert_eq!(status, 0, "{out}{error}");
    let parse = |line| serde_json::from_str(line).unwrap();
    out.lines().map(parse).collect()
}
