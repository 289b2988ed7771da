//! The wrong path, given in a hurry.

use super::*;

const WRITERS: [&str; 4] = ["restore", "repair", "backup", "convert --to rdb"];

#[test]
fn a_file_that_is_no_log_is_not_taken_for_an_empty_one() {
    let folder = Folder::new();
    for (name, bytes) in [
        ("appendonly.aof.gz", &b"\x1f\x8b\x08\0\0\0\0\0\0\x03"[..]),
        ("redis.conf", b"# Settings\nappendonly yes\n"),
    ] {
        fs::write(folder.join(name), bytes).unwrap();
        let readers = ["verify", "info", "log"].map(|command| format!("{command} {name}"));
        let writers = WRITERS.map(|command| format!("{command} {name} -o new"));
        for line in readers.iter().chain(&writers) {
            let (status, text) = aoftool(&folder, line);
            assert!(
                status == 2 && text.contains("no AOF or RDB"),
                "{line}: {text}"
            );
        }
    }
}

#[test]
fn nothing_is_written_into_the_folder_of_the_log() {
    let folder = write_log(&launch());
    let before = folder.files();
    for command in WRITERS {
        let force = if command == "backup" { "" } else { " --force" };
        for output in ["new", "history/new", "history/appendonly.aof.1/new"] {
            let line = format!("{command} . -o appendonlydir/{output}{force}");
            let (status, text) = aoftool(&folder, &line);
            assert!(
                status == 2 && text.contains("never changed"),
                "{line}: {text}"
            );
        }
    }
    let (status, text) = aoftool(&folder, "restore . -o appendonlydir/history --force");
    assert!(status == 2 && text.contains("never changed"), "{text}");
    assert!(folder.files() == before);
}
