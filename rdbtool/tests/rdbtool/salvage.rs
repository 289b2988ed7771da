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
    assert_eq!((status, &found["status"]), (1, &"salvaged".into()));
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
fn what_the_server_cannot_hold_is_kept_too() {
    for name in ["redis8-extras.rdb", "redis86-idempotent.rdb"] {
        let file = fs::read(Path::new(FIXTURES).join(name)).unwrap();
        let whole = report(&folder_with(&file), "verify in").1;
        let folder = folder_with(&file[..file.len() - 9]);
        assert_eq!(report(&folder, "salvage in -o out").0, 1);
        assert_eq!(report(&folder, "verify out").1["types"], whole["types"]);
    }
}

#[test]
fn an_output_replaces_nothing_unasked_and_never_its_input() {
    let folder = folder_with(&sound_file());
    let path = |name| folder.path().join(name);
    fs::write(path("taken"), "precious").unwrap();
    symlink("in", path("link")).unwrap();
    fs::create_dir(path("folder")).unwrap();
    for (output, message) in [
        ("taken", "--force"),
        ("in --force", "the input"),
        ("link --force", "the input"),
        ("folder --force", "a folder"),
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
