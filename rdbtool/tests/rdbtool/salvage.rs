use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use tempfile::TempDir;

use super::*;

fn folder_with(bytes: &[u8]) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("in"), bytes).unwrap();
    folder
}

fn report(folder: &TempDir, line: &str) -> (i32, Value) {
    let arguments: Vec<_> = line.split(' ').chain(["--json"]).collect();
    let (status, text, _) = run(rdbtool(&arguments).current_dir(folder));
    (status, serde_json::from_str(&text).unwrap())
}

#[test]
fn the_keys_on_both_sides_of_the_damage_are_kept() {
    let mut file = sound_file();
    let mut decoder = holdfast_format::rdb::Decoder::new(&file).unwrap();
    let mut records =
        std::iter::from_fn(|| decoder.next_record().ok()).filter_map(|record| match record {
            holdfast_format::rdb::Record::Key(key) => Some((key.offset, key.key.to_vec().unwrap())),
            _ => None,
        });
    let (offset, key) = records
        .by_ref()
        .skip(8)
        .find(|(_, key)| key.iter().all(u8::is_ascii_alphabetic))
        .unwrap();
    file[offset] = 99;

    let folder = folder_with(&file);
    let (status, found) = report(&folder, "salvage in -o out");
    assert_eq!((status, &found["status"]), (0, &"repaired".into()));
    assert_eq!(
        (&found["keys"], &found["unvouched_keys"]),
        (&20.into(), &20.into()),
        "{found}"
    );
    assert_eq!(
        found["lost"][0]["keys"],
        json!([String::from_utf8(key).unwrap()])
    );
    let (status, checked) = report(&folder, "verify out");
    assert_eq!((status, &checked["keys"]), (0, &20.into()));
    let mode = fs::metadata(folder.path().join("out"))
        .unwrap()
        .permissions()
        .mode();
    assert!(mode & 0o777 == 0o600 && fs::read(folder.path().join("in")).unwrap() == file);
}

#[test]
fn what_the_server_cannot_hold_is_named() {
    let folder = folder_with(&fs::read(Path::new(FIXTURES).join("redis8-extras.rdb")).unwrap());
    let (_, found) = report(&folder, "salvage in -o out");
    let lost = found["lost"].as_array().unwrap();
    let module = lost
        .iter()
        .find(|loss| loss["cause"].as_str().unwrap().contains("vectorset"));
    assert_eq!(module.unwrap()["keys"].as_array().unwrap().len(), 1);
    assert_eq!(found["unvouched_keys"], 0);
    assert!(report(&folder, "verify out").1["types"]["module"].is_null());
}

#[test]
fn every_stream_with_idempotency_records_is_named_and_the_other_is_kept() {
    let file = fs::read(Path::new(FIXTURES).join("redis86-idempotent.rdb")).unwrap();
    let folder = folder_with(&file);
    let (_, found) = report(&folder, "salvage in -o out");
    let lost = found["lost"].as_array().unwrap().iter();
    let keys: Vec<_> = lost
        .flat_map(|loss| loss["keys"].as_array().unwrap())
        .collect();
    assert_eq!(keys, ["payments", "orders"]);
    assert_eq!(report(&folder, "verify out").1["keys"], 1);
}

#[test]
fn an_output_replaces_nothing_unasked_and_never_its_input() {
    let folder = folder_with(&sound_file());
    let path = |name| folder.path().join(name);
    fs::write(path("taken"), "precious").unwrap();
    symlink("in", path("link")).unwrap();
    std::os::unix::net::UnixListener::bind(path("socket")).unwrap();
    for (output, message) in [
        ("taken", "--force"),
        ("in --force", "the input"),
        ("link --force", "the input"),
        ("socket --force", "neither a file nor a folder"),
    ] {
        let (status, found) = report(&folder, &format!("salvage in -o {output}"));
        assert!(
            status == 2 && found["error"].as_str().unwrap().contains(message),
            "{found}"
        );
    }
    assert_eq!(fs::read(path("taken")).unwrap(), b"precious");
    assert_eq!(
        report(&folder, "salvage in -o taken --force").1["status"],
        "sound"
    );
    assert_eq!(report(&folder, "verify taken").1["keys"], 21);
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 4);
}
