//! `--check-config`, and settings on standard input.

use std::fs;
use std::io::Write;
use std::process::{Command, Stdio};

use holdfast_testkit::Folder;

use crate::{PROGRAM, holdfast};

/// Whether the check passes, and what it prints.
fn check(folder: &Folder, arguments: &str, input: &str) -> (bool, String) {
    let mut child = Command::new(PROGRAM)
        .arg("--check-config")
        .args(arguments.split(' '))
        .current_dir(folder.path())
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    (child.stdin.take().unwrap().write_all(input.as_bytes())).unwrap();
    let output = child.wait_with_output().unwrap();
    let text = String::from_utf8([output.stdout, output.stderr].concat());
    (output.status.success(), text.unwrap())
}

#[test]
fn a_check_runs_beside_the_server_and_changes_nothing() {
    let mut server = holdfast().start();
    server.client().run_ok("SET a 1");
    server.freeze();
    let before = server.folder().files();
    let settings = "daemonize yes\nlogfile log\npidfile absent/pid\nunixsocket sock\nlookahead 1";
    let arguments = format!("--port {} -", server.port());
    let (is_sound, text) = check(server.folder(), &arguments, settings);
    assert!(is_sound, "{text}");
    assert!(text.contains("no effect in Holdfast: lookahead"), "{text}");
    assert!(text.contains("Cannot write \"absent/pid\""), "{text}");
    assert_eq!(server.folder().files(), before);
}

#[test]
fn a_check_names_what_would_stop_a_start() {
    let folder = Folder::new();
    fs::write(folder.join("users.acl"), "user ann on +nonsense\n").unwrap();
    fs::write(folder.join("redis.conf"), "port 0\n").unwrap();
    for (settings, cause) in [
        ("", "cannot listen anywhere"),
        ("\nprot 1", "standard input, line 2: unknown setting 'prot'"),
        ("dir absent", "cannot use the folder \"absent\""),
        ("aclfile users.acl", "users.acl, line 1: rule 2"),
        ("aclfile \"\\x1b[2J\"", "the ACL file \\u{1b}[2J"),
        ("port 1\nlogfile users.acl/log", "cannot open the log file"),
        ("port 1\nlogfile .", "cannot open the log file"),
        ("unixsocket absent/sock", "cannot listen on \"absent/sock\""),
        ("unixsocket s\nunixsocketgroup 'a b'", "there is no group"),
        (
            "tls-port 1\ntls-cert-file users.acl\ntls-key-file users.acl",
            "users.acl",
        ),
    ] {
        let (is_sound, text) = check(&folder, "redis.conf -", settings);
        assert!(!is_sound && text.contains(cause), "{settings}: {text}");
    }
    assert!(check(&folder, "- --port 1", "port 0").0, "arguments win");
}
