//! The commands that the server's refusals print, pasted into a shell.

use std::os::unix::fs::PermissionsExt;

use holdfast_format::rdb::{Encoder, Encoding, Target};

use super::*;

/// Runs the first way forward of the refusal: a tool, and then the server. Gives the keys served.
fn follow_advice(launch: &Launch) -> String {
    let refusal = launch.refusal().output;
    let mut commands = refusal.lines().filter_map(|line| line.strip_prefix("    "));
    let tool = commands
        .find(|command| command.contains("tool "))
        .expect(&refusal);
    let mut shell = Command::new("sh");
    let output = shell
        .args(["-c", tool])
        .current_dir(launch.folder().path())
        .output()
        .unwrap();
    let status = i32::from(String::from_utf8_lossy(&output.stdout).contains(": salvaged"));
    assert_eq!(output.status.code(), Some(status), "{refusal}\n{output:?}");

    // A script stands in for the server's binary, so that the harness owns the process. The last
    // port given wins.
    let scripts = Folder::new();
    let (script, start) = (scripts.join("start"), commands.next().unwrap());
    // Were this process to write it, a child forked meanwhile could keep it busy.
    let written = Command::new("sh")
        .args(["-c", r#"printf '#!/bin/sh\nexec %s "$@"\n' "$1" >"$0""#])
        .args([script.as_os_str(), start.as_ref()])
        .status();
    assert!(written.unwrap().success());
    fs::set_permissions(&script, fs::Permissions::from_mode(0o700)).unwrap();
    keys(&Launch::new(script).in_folder(launch.folder()).start())
}

#[test]
fn a_damaged_aof_is_repaired_under_any_names() {
    let odd = launch()
        .set("appenddirname", "it's a log")
        .set("appendfilename", "-$x y");
    for launch in [launch(), odd] {
        replace(&write_log(&launch), "incr.aof", "value-1", "valuE-1");
        assert_eq!(follow_advice(&launch), "0:in-base 0:k0");
    }
}

#[test]
fn a_lost_manifest_is_rebuilt_even_with_the_aof_off() {
    for appendonly in ["yes", "no"] {
        let folder = write_log(&launch());
        fs::remove_file(folder.join(MANIFEST)).unwrap();
        assert_eq!(
            follow_advice(&launch().in_folder(&folder).set("appendonly", appendonly)),
            ALL_KEYS
        );
    }
}

#[test]
fn a_single_file_aof_is_repaired() {
    let folder = stock_log("SET a 1; NOSUCH b; SET c 1");
    fs::rename(folder.join("appendonly.aof"), folder.join("journal")).unwrap();
    assert_eq!(
        follow_advice(&launch().in_folder(&folder).set("appendfilename", "journal")),
        "0:a"
    );
}

#[test]
fn a_damaged_rdb_is_salvaged_alone_or_beside_an_aof() {
    for has_aof in [false, true] {
        let launch = launch().set("dbfilename", "my dump");
        let mut server = launch.in_folder(&write_log(&super::launch())).start();
        let (launch, mut client) = (server.launch(), server.client());
        client.run_ok("SAVE");
        server.terminate();
        edit(launch.folder(), "my dump", |rdb| {
            rdb.truncate(rdb.len() - 5)
        });
        let launch = if has_aof {
            launch.set("recover-from", "rdb")
        } else {
            fs::remove_dir_all(launch.folder().join("appendonlydir")).unwrap();
            launch
        };
        assert_eq!(follow_advice(&launch), ALL_KEYS);
    }
}

#[test]
fn an_rdb_with_what_the_server_cannot_hold_is_converted() {
    let read = |name| fs::read(fixture(name)).unwrap();
    let after = |target: Target, record: &[u8]| {
        let mut encoder = Encoder::new(Vec::new(), false);
        encoder.header(target.version());
        encoder.encoded(record);
        encoder.begin_value(Encoding::String, Some(b"k"));
        encoder.string(b"v");
        encoder.end();
        [&encoder.sink[..], &[0; 8]].concat()
    };
    let [module_value, module_aux, key_metadata, slot_import]: [&[u8]; 4] = [
        b"\x07\x01m\x01\x00",
        b"\xf7\x01\x02\x01\x00",
        b"\xf3\x01\x01\x00\x00\x00\x00",
        b"\xf3\x01j\x01\x00\x05",
    ];
    for (file, kept) in [
        (
            read("redis8-extras.rdb"),
            "0:fields:large 0:fields:small 0:stream",
        ),
        (
            read("redis86-idempotent.rdb"),
            "0:orders 0:payments 0:stream",
        ),
        (after(Target::Redis8, module_value), "0:k"),
        (after(Target::Redis8, module_aux), "0:k"),
        (after(Target::Redis8, key_metadata), "0:k"),
        (after(Target::Valkey9, slot_import), "0:k"),
    ] {
        let launch = launch();
        fs::write(launch.folder().join("dump.rdb"), file).unwrap();
        assert_eq!(follow_advice(&launch), kept);
    }
}
