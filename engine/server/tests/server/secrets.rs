//! Passwords stay out of everything that is shown.

use std::fs;

use holdfast_testkit::{Launch, ReplyExt, wait_until};

use crate::holdfast;

const PASSWORD: &str = "sesame";

fn with_passwords(launch: Launch) -> Launch {
    (launch.set("requirepass", PASSWORD))
        .set("masterauth", "--sesame")
        .arg("--primaryauth 'open sesame'")
        .arg("--user ann on \">open sesame\"")
        .set("user", "bob")
        .arg(">sesame")
}

#[track_caller]
fn assert_clean(text: &str) {
    assert!(!text.contains(PASSWORD), "{text}");
}

#[test]
fn no_command_shows_a_password_to_anyone() {
    let other = holdfast().arg("--rename-command auth ''").start();
    let server = with_passwords(holdfast())
        .set("loglevel", "debug")
        .set("slowlog-log-slower-than", "0")
        .start();
    let [mut monitor, mut client] = [(); 2].map(|()| server.client());
    monitor.run_ok("AUTH sesame");
    monitor.run_ok("MONITOR");
    let migrate = format!("MIGRATE {} key 0 5000", other.address());
    for command in [
        "AUTH sesame",
        "AUTH nobody sesame",
        "AUTH a b sesame",
        "HELLO 2 AUTH default sesame SETNAME x",
        "HELLO 2 SETNAME auth AUTH nobody sesame",
        "SET key value",
        &format!("{migrate} COPY AUTH sesame"),
        &format!("{migrate} AUTH2 ann sesame"),
        "ACL SETUSER cy on >sesame",
        "ACL SETUSER cy <sesame2",
        "ACL SETUSER cy #sesame",
        "ACL SETUSER cy (>sesame",
        "CONFIG SET hz 10 REQUIREPASS sesame",
        "CONFIG SET primaryauth sesame",
        "CONFIG SET tls-client-key-file-pass sesame",
        "CONFIG SET requirepas sesame",
        "CONFIG SET requirepass=sesame hz",
        "CONFIG SET hz requirepass sesame",
        &format!("REPLICAOF {}", other.address()),
    ] {
        assert_clean(&format!("{:?}", client.run(command)));
    }
    wait_until("the login to fail", || server.log().contains("masterauth"));
    for report in [
        "SLOWLOG GET -1",
        "CLIENT LIST",
        "ACL LOG",
        "ACL LIST",
        "INFO all",
    ] {
        let shown = format!("{:?}", client.run_ok(report));
        assert_clean(&shown);
        assert_eq!(shown.contains("(redacted)"), report.starts_with("SLOWLOG"));
    }
    client.run_ok("ECHO end");
    let lines = std::iter::repeat_with(|| monitor.read().text().to_owned());
    let lines: String = lines.take_while(|line| !line.contains("ECHO")).collect();
    assert!(lines.contains("\"AUTH\" \"(redacted)\""), "{lines}");
    assert_clean(&lines);
    assert_clean(&server.log());
}

#[test]
fn the_command_line_is_shown_without_its_passwords() {
    let server = with_passwords(holdfast()).start();
    let title = fs::read_to_string(format!("/proc/{}/cmdline", server.pid())).unwrap();
    assert!(title.contains("--requirepass\0******\0"), "{title}");
    assert_clean(&title);
    server.client().call(&["AUTH", "ann", "open sesame"]).text();

    let second = with_passwords(holdfast().in_folder(server.folder()));
    let refusal = second.spawn().wait().output;
    assert!(refusal.contains("--requirepass \"${PASSWORD"), "{refusal}");
    assert_clean(&refusal);
}
