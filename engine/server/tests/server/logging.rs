//! The forms of the log, and where it goes.

use std::os::unix::net::UnixDatagram;

use holdfast_testkit::PATIENCE;
use serde_json::Value;

use crate::holdfast;

const HOSTILE: &str = r#"EVAL "redis.log(redis.LOG_WARNING, ARGV[1])" 0 "say \"hi\"\n\x1b[2J\xff""#;

#[test]
fn every_line_of_a_json_log_is_one_object_whatever_a_user_writes() {
    let mut server = holdfast().set("log-format", "JSON").start();
    server.client().run_ok(HOSTILE);
    let log = server.terminate().output;
    let parse = |line| serde_json::from_str::<Value>(line).unwrap();
    let lines: Vec<_> = log.lines().map(parse).collect();
    assert!(lines.iter().all(|line| line["pid"] == server.pid()));
    let message = |line: &Value| line["message"].as_str().unwrap().to_owned();
    let scripts = lines.iter().find(|line| message(line).contains("hi"));
    assert_eq!(scripts.unwrap()["level"], "warning");
    assert!(
        !lines
            .iter()
            .any(|it| message(it).contains(char::is_control))
    );
}

#[test]
fn the_format_the_level_and_the_role_change_while_it_runs() {
    let (primary, server) = (holdfast().start(), holdfast().start());
    let mut client = server.client();
    let mut line_after = |command: &str, level: &str| {
        client.run_ok(command);
        let before = server.log().len();
        client.run_ok(&format!("EVAL \"redis.log(redis.{level}, 'mark')\" 0"));
        let log = server.log().split_off(before);
        log.lines().find(|it| it.contains("mark")).map(String::from)
    };
    assert_eq!(line_after("PING", "LOG_VERBOSE"), None);
    let line = line_after("CONFIG SET loglevel verbose", "LOG_VERBOSE").unwrap();
    assert!(line.starts_with(&format!("{}:M ", server.pid())), "{line}");
    assert!(line.ends_with(" - Script: mark"), "{line}");

    server.follow(&primary);
    let line = line_after("CONFIG SET log-format logfmt", "LOG_NOTICE").unwrap();
    assert!(line.contains(" role=replica timestamp="), "{line}");
    assert_eq!(
        line_after("CONFIG SET loglevel nothing", "LOG_WARNING"),
        None
    );
}

#[test]
fn syslog_gets_each_message_and_cannot_hold_the_server_up() {
    let launch = holdfast().set("syslog-socket", "syslog");
    let syslog = UnixDatagram::bind(launch.folder().join("syslog")).unwrap();
    syslog.set_read_timeout(Some(PATIENCE)).unwrap();
    let server = (launch.set("syslog-enabled", "yes"))
        .set("syslog-ident", "cache")
        .set("syslog-facility", "local3")
        .start();
    let flood = "EVAL \"for i = 1, 2000 do redis.log(redis.LOG_NOTICE, i) end\" 0";
    server.client().run_ok(flood);

    let mut packet = [0; 512];
    let length = syslog.recv(&mut packet).unwrap();
    let packet = String::from_utf8_lossy(&packet[..length]);
    let start = format!("<157>cache[{}]: Holdfast ", server.pid());
    assert!(packet.starts_with(&start), "{packet}");
}
