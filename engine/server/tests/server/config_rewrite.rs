//! CONFIG REWRITE.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use holdfast_testkit::{ReplyExt, Server};

use crate::config::with_file;
use crate::{expect, holdfast};

fn contents(server: &Server) -> String {
    fs::read_to_string(server.folder().join("redis.conf")).unwrap()
}

#[test]
fn only_the_lines_that_no_longer_hold_are_changed() {
    let server = with_file(
        "# tuned\r\nHZ 20\r\n\r\nauto-aof-rewrite-min-size 2MB\r\nsave 1 1\r\nsave 2 2\r\n\
         rename-command KEYS ''\r\nactivedefrag yes\r\n# end",
    )
    .start();
    let mut client = server.client();
    client.run_ok("CONFIG SET hz 30 save '900 1' timeout 5");
    client.pipeline([vec!["MULTI"], vec!["CONFIG", "REWRITE"]]);
    expect(&mut client, &[("EXEC", "[+OK]")]);
    let text = contents(&server);
    assert!(
        text.starts_with(
            "# tuned\r\nhz 30\r\n\r\nauto-aof-rewrite-min-size 2MB\r\nsave 900 1\r\n\
             rename-command KEYS ''\r\nactivedefrag yes\r\n# end\r\n# Generated"
        ) && text.contains("\r\ntimeout 5\r\n"),
        "{text}"
    );
    client.run_ok("CONFIG REWRITE");
    assert_eq!(contents(&server), text);
}

#[test]
fn settings_and_users_come_back_after_a_restart_whatever_they_hold() {
    let launch = with_file("hz 11\ninclude more.conf\nuser old on\n");
    fs::write(launch.folder().join("more.conf"), "hz 12\nsave 5 5\n").unwrap();
    let mut server = launch.start();
    let mut client = server.client();
    let password = "a\"b' \\\nport 1\n#é";
    client.call(&["CONFIG", "SET", "requirepass", password, "hz", "13"]);
    client.run_ok("CONFIG SET save '7 7' client-output-buffer-limit 'pubsub 1 2 3'");
    client.run_ok("ACL DELUSER old");
    client.call(&["ACL", "SETUSER", "o'neil", ">p", "~\"q\\", "(+get ~é)"]);
    let settings = "CONFIG GET requirepass hz save client-output-buffer-limit";
    let before = [client.run(settings), client.run("ACL LIST")];
    client.run_ok("CONFIG REWRITE");
    assert!(!contents(&server).contains("user default"));

    server.restart();
    let mut client = server.client();
    assert!(!client.call(&["AUTH", password]).is_error());
    assert_eq!([client.run(settings), client.run("ACL LIST")], before);
}

#[test]
fn a_link_is_followed_and_the_mode_is_kept() {
    let launch = holdfast().config_file("redis.conf");
    let real = launch.folder().join("real.conf");
    fs::write(&real, "hz 11\n").unwrap();
    fs::set_permissions(&real, fs::Permissions::from_mode(0o640)).unwrap();
    symlink("real.conf", launch.folder().join("redis.conf")).unwrap();
    let server = launch.start();
    server.client().run_ok("CONFIG SET hz 12");
    server.client().run_ok("CONFIG REWRITE");
    assert!(fs::read_to_string(&real).unwrap().starts_with("hz 12\n"));
    assert_eq!(real.metadata().unwrap().permissions().mode() & 0o777, 0o640);
}

#[test]
fn a_file_that_has_been_spoiled_is_left_alone() {
    let server = with_file("hz 11\n").start();
    fs::write(server.folder().join("redis.conf"), "hzz 11\n").unwrap();
    let reply = server.client().run("CONFIG REWRITE");
    assert!(reply.error().contains("line 1"), "{reply:?}");
    assert_eq!(contents(&server), "hzz 11\n");
}

#[test]
fn spaces_at_the_ends_of_other_lines_stay() {
    let kept = "# note \r\ntimeout 5\t\r\n";
    let server = with_file(kept).start();
    server.client().run_ok("CONFIG REWRITE");
    let text = fs::read_to_string(server.folder().join("redis.conf")).unwrap();
    assert!(text.starts_with(kept), "{text}");
}
