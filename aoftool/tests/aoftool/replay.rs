//! `aoftool replay`.

use super::*;

/// The exit status and the report, which a refusal follows with its text.
fn replay(folder: &Folder, server: &Server, options: &str) -> (i32, Value) {
    let line = format!("replay . --json --to {}{options}", server.url());
    let (status, text) = aoftool(folder, &line);
    (
        status,
        serde_json::from_str(text.lines().next().unwrap()).expect(&text),
    )
}

#[test]
fn base_and_commands_arrive_and_conflicts_stop_a_second_run() {
    let (folder, server) = (write_log(&launch()), launch().start());
    let (status, sent) = replay(&folder, &server, "");
    assert_eq!((status, &sent["keys"]), (0, &7.into()), "{sent}");
    assert_eq!(keys(&server), ALL_KEYS);

    server.client().run_ok("SET k1 theirs");
    for (options, status, value) in [
        ("", 2, "theirs"),
        (" --on-conflict skip", 0, "theirs"),
        (" --on-conflict replace", 0, "value-1"),
    ] {
        assert_eq!(replay(&folder, &server, options).0, status, "{options}");
        assert_eq!(server.client().run("GET k1").text(), value, "{options}");
    }
}

#[test]
fn cut_offs_and_filters_choose_what_is_sent() {
    let (folder, server) = (write_log(&launch()), launch().start());
    let (_, first) = replay(&folder, &server, " --match k0");
    assert_eq!(keys(&server), "0:k0");
    let last = first["last_position"].as_str().unwrap();
    for cut_off in ["--before", "--skip"] {
        server.client().run_ok("FLUSHALL");
        replay(&folder, &server, &format!(" --db 2 {cut_off} {last}"));
        assert_eq!(keys(&server), "2:k3 2:k4");
    }
    server.client().run_ok("FLUSHALL");
    let (status, refusal) = replay(&folder, &server, " --until 2001-01-01");
    assert!(
        status == 2 && refusal.to_string().contains("reach"),
        "{refusal}"
    );
    assert_eq!(keys(&server), "");
}

#[test]
fn logged_commands_do_not_reach_the_servers_own_keys() {
    let folder = stock_log("SET old 1; FLUSHALL; DEL theirs; SET new 1; SWAPDB 0 1");
    let server = launch().start();
    server.client().run_ok("SET theirs 1");
    assert_eq!(replay(&folder, &server, "").0, 0);
    assert_eq!(keys(&server), "0:theirs 1:new");
}

#[test]
fn an_expiry_that_has_passed_since_acts_as_it_did_then() {
    let folder =
        stock_log("SET saved 1 PXAT 5; INCR saved; PERSIST saved; SET gone 1 PXAT 5; INCR gone");
    let server = launch().start();
    assert_eq!(replay(&folder, &server, "").1["expired"], 1);
    assert_eq!(keys(&server), "0:saved");
    assert_eq!(server.client().run("GET saved").text(), "2");
}

#[test]
fn nothing_is_sent_of_a_damaged_log() {
    let (folder, server) = (write_log(&launch()), launch().start());
    replace(&folder, "incr.aof", "value-4", "valuE-4");
    assert_eq!(replay(&folder, &server, "").0, 1);
    assert_eq!(keys(&server), "");
}
