use std::time::Duration;

use holdfast_testkit::{Client, State, wait_until};
use holdfast_toolkit::now_ms;

use super::log::{append, entries, place_of, timed_log};
use super::*;

/// A server with default settings on the result, and the report.
fn restore(folder: &Folder, options: &str) -> (Server, Value) {
    let out = Folder::new();
    let line = format!("restore . {options} -o {}", out.join("new").display());
    let (status, found) = report(folder, &line);
    assert_eq!(
        (status, &found["status"]),
        (0, &"done".into()),
        "{line}: {found}"
    );
    let served = Folder::new();
    served.copy_in(&out.join("new/appendonlydir"), "appendonlydir");
    (Launch::new(&*HOLDFAST).in_folder(&served).start(), found)
}

pub fn restored_state(folder: &Folder, options: &str) -> State {
    restore(folder, options).0.state()
}

fn restored_keys(folder: &Folder, options: &str) -> String {
    keys(&restore(folder, options).0)
}

#[track_caller]
fn refused(folder: &Folder, options: &str, status: i32, cause: &str) -> String {
    let (found, text) = aoftool(folder, &format!("restore {options} -o new"));
    assert!(
        found == status && text.contains(cause),
        "{options}: {found}, {text}"
    );
    let mut names = fs::read_dir(folder.path()).unwrap().flatten();
    assert!(!names.any(|entry| entry.file_name().to_string_lossy().contains("new")));
    text
}

fn run_all(client: &mut Client, commands: &str) {
    commands
        .split("; ")
        .for_each(|line| drop(client.run_ok(line)));
}

fn is_packed(folder: &Folder) -> bool {
    let inside = |path: PathBuf| fs::read_dir(path).into_iter().flatten().flatten();
    let mut files = inside(folder.join("appendonlydir/history")).flat_map(|it| inside(it.path()));
    files.any(|file| file.file_name().to_string_lossy().ends_with("incr.aof.lz4"))
}

/// A time that no write shares.
fn quiet_moment() -> i64 {
    let pause = || std::thread::sleep(Duration::from_millis(3));
    (pause(), now_ms(), pause()).1
}

#[test]
fn a_flushall_between_rewrites_is_undone_beside_the_running_server() {
    let (server, twin) = (Launch::new(&*HOLDFAST).start(), launch().start());
    let (mut client, mut unharmed) = (server.client(), twin.client());
    let mut both = |client: &mut Client, commands| {
        run_all(client, commands);
        run_all(&mut unharmed, commands);
    };
    both(
        &mut client,
        "SET a 1; RPUSH queue x y; HSET h f v; SELECT 3; SADD s 1 2",
    );
    client.rewrite_aof();
    both(&mut client, "SELECT 0; INCR a; PEXPIREAT h 4102444800000");
    let (before, moment) = (server.state(), quiet_moment());
    client.run_ok("FLUSHALL");
    both(&mut client, "SET later 1; RPUSH queue z");
    client.rewrite_aof();
    both(&mut client, "SET last 1");

    let (folder, now) = (server.folder(), server.state());
    let flush = place_of(folder, "--command flushall");
    restored_state(folder, &format!("--before {flush}")).assert_same(&before, "--before");
    restored_state(folder, &format!("--until {moment}")).assert_same(&before, "--until");
    restored_state(folder, "--until now").assert_same(&now, "--until now");
    let (skipped, found) = restore(folder, &format!("--skip {flush}"));
    skipped.state().assert_same(&twin.state(), "--skip");
    let conflicts = &found["conflicts"];
    assert!(
        conflicts["affected"] == 1 && conflicts["keys"][0]["key"] == "queue",
        "{found}"
    );
    server.state().assert_same(&now, "the original");

    wait_until("the history is packed", || is_packed(folder));
    assert_eq!(place_of(folder, "--command flushall"), flush);
    restored_state(folder, &format!("--before {flush}")).assert_same(&before, "packed");
}

#[test]
fn a_skip_reports_what_then_fails_and_undoes_the_expiry_that_it_caused() {
    let server = launch().start();
    let (mut client, folder) = (server.client(), server.folder());
    run_all(
        &mut client,
        "SET k text; SET brief 1; DEL k; RPUSH k a; SET other 1; PEXPIRE brief 1",
    );
    wait_until("it expires", || client.run("EXISTS brief").int() == 0);
    let skips = ["del", "pexpireat"].map(|name| place_of(folder, &format!("--command {name}")));
    let (restored, found) = restore(folder, &format!("--skip {} --skip {}", skips[1], skips[0]));
    assert_eq!(keys(&restored), "0:brief 0:k 0:other");
    assert_eq!(restored.client().run("GET k").text(), "text");
    let conflicts = &found["conflicts"];
    assert_eq!(
        (&conflicts["failed"], &conflicts["expiries_undone"]),
        (&1.into(), &1.into())
    );
    assert_eq!(
        conflicts["failures"][0]["position"],
        place_of(folder, "--command rpush")
    );
}

#[test]
fn a_transaction_is_kept_or_left_out_whole() {
    let folder = stock_log("SET a 1; MULTI; SET b 1; SELECT 2; SET c 1; EXEC; SET d 1");
    let inner = &entries(&folder, "log . --key c")[0];
    for position in [&inner["position"], &inner["transaction"]] {
        let position = position.as_str().unwrap();
        assert_eq!(
            restored_keys(&folder, &format!("--before {position}")),
            "0:a"
        );
        assert_eq!(
            restored_keys(&folder, &format!("--skip {position}")),
            "0:a 2:d"
        );
    }
}

#[test]
fn filters_apply_to_the_result_and_expiries_can_be_shifted() {
    let folder = timed_log(
        "#1000; SET tmp 1; RENAME tmp user:1; SADD user:2 a; SET other 1; SET brief 1; \
         PEXPIREAT brief 4600000; HSET h f v; HPEXPIREAT h 4600000 FIELDS 1 f; SELECT 1; \
         SET user:3 a-longer-value",
    );
    for (options, expected) in [
        ("--match user:*", "0:user:1 0:user:2 1:user:3"),
        ("--match user:* --not-type set --db 0", "0:user:1"),
        ("--type string --min-size 5", "1:user:3"),
    ] {
        assert_eq!(restored_keys(&folder, options), expected, "{options}");
    }
    assert_eq!(restore(&folder, "--db 0").1["expired"], 2);
    let (shifted, _) = restore(&folder, "--expiry shift");
    let mut client = shifted.client();
    let left = [
        client.run("TTL brief").int(),
        client.run("HTTL h FIELDS 1 f").items()[0].int(),
    ];
    assert!(
        left.iter().all(|left| (3500..=3600).contains(left)),
        "{left:?}"
    );
    refused(&folder, ". --match nothing", 2, "none passes the filters");
}

#[test]
fn a_stock_log_is_cut_by_its_timestamps() {
    let folder = timed_log(
        "#1700000000; SET a 1; #1700000005; MULTI; SET b 1; #1700000006; SET c 1; EXEC; SET d 1",
    );
    for (time, expected) in [
        ("1700000004", "0:a"),
        ("1700000005000", "0:a 0:b 0:c"),
        ("2023-11-14T23:13:26+01:00", "0:a 0:b 0:c 0:d"),
    ] {
        assert_eq!(restored_keys(&folder, &format!("--until {time}")), expected);
    }
    let (_, text) = aoftool(&folder, "restore appendonly.aof --until 1700000004 -o told");
    assert!(
        text.contains("--until was read as 2023-11-14T22:13:24.000Z"),
        "{text}"
    );
    fs::remove_dir_all(folder.join("told")).unwrap();
    let reach = "reach: 2023-11-14T22:13:20.000Z to 2023-11-14T22:13:26.000Z";
    for (time, cause) in [
        ("1699999999", "before the oldest"),
        ("4102444800", "in the future"),
    ] {
        let text = refused(&folder, &format!(". --until {time}"), 2, cause);
        assert!(
            text.contains(reach) && text.contains("was read as"),
            "{text}"
        );
    }
    refused(
        &stock_log("SET a 1"),
        ". --until now",
        2,
        "aof-timestamp-enabled",
    );
    let late_start = timed_log("SET a 1; #1700000005; SET b 1");
    refused(
        &late_start,
        ". --until 1700000001",
        2,
        "the commands from b1:0 have none",
    );
    assert_eq!(restored_keys(&late_start, "--until 1700000005"), "0:a 0:b");
}

#[test]
fn a_stock_stamp_holds_into_the_next_file() {
    let folder = Folder::new();
    let mut manifest = String::new();
    for (name, role, commands) in [
        ("2.base.aof", "b", "#100; SET in-base 1"),
        ("2.incr.aof", "i", "SET a 1; #200; SET b 1"),
        ("3.incr.aof", "i", "SET c 1; #300; SET d 1"),
    ] {
        append(&folder.join(format!("x.{name}")), commands);
        manifest += &format!("file x.{name} seq {} type {role}\n", &name[..1]);
    }
    fs::write(folder.join("x.manifest"), manifest).unwrap();
    let times: Vec<_> = (entries(&folder, "log .").iter())
        .map(|entry| entry["time_ms"].as_i64().unwrap() / 1000)
        .collect();
    assert_eq!(times, [100, 200, 200, 300]);
    for (time, expected) in [(150, "0:a 0:in-base"), (250, "0:a 0:b 0:c 0:in-base")] {
        let options = format!("--until {time} --appendfilename appendonly.aof");
        assert_eq!(restored_keys(&folder, &options), expected);
    }
    let options = format!("{} --until 99", folder.path().display());
    refused(&Folder::new(), &options, 2, "before the oldest");
}

#[test]
fn an_untimed_stock_log_is_in_reach_from_when_it_was_taken_over() {
    let folder = stock_log("SET old 1");
    let server = launch().in_folder(&folder).start();
    let (mut client, moment) = (server.client(), quiet_moment());
    client.run_ok("FLUSHALL");
    client.rewrite_aof();
    let flush = place_of(&folder, "--command flushall");
    for option in [format!("--until {moment}"), format!("--skip {flush}")] {
        assert_eq!(restored_keys(&folder, &option), "0:old", "{option}");
    }
}

#[test]
fn what_names_no_moment_is_refused() {
    let folder = write_log(&launch().set("aof-history", "no"));
    let [k1, k4] = ["k1", "k4"].map(|key| place_of(&folder, &format!("--key {key}")));
    for (options, cause) in [
        (". --before 1:100", "reach: "),
        (". --until 1000", "before the oldest"),
        (". --before 2:7", "no command"),
        (". --skip 2:99999999", "no command"),
        (". --before soon", "such as 7:1234"),
        (". --until soon", "expected a time"),
        (
            &format!(". --until now --before {k1}"),
            "cannot be used with",
        ),
        (
            &format!(". --before {k1} --skip {k4}"),
            "not before the cut-off",
        ),
        ("appendonlydir/appendonly.aof.2.incr.aof", "name its folder"),
        ("nowhere", "nowhere"),
    ] {
        refused(&folder, options, 2, cause);
    }
    for output in [".", "appendonlydir"] {
        assert_eq!(
            aoftool(&folder, &format!("restore . -o {output} --force")).0,
            2
        );
    }

    replace(&folder, "incr.aof", "value-3", "VALUE-3");
    refused(&folder, ".", 1, "do not match its checksum");
    assert_eq!(
        restored_keys(&folder, &format!("--before {k1}")),
        "0:in-base 0:k0"
    );
}

#[test]
fn no_replay_crosses_a_break() {
    let server = launch().start();
    let (mut client, folder) = (server.client(), server.folder());
    run_all(&mut client, "SET a 1; SET b 1; CONFIG SET appendonly no");
    let unlogged = (client.run_ok("SET unlogged 1"), quiet_moment()).1;
    client.run_ok("CONFIG SET appendonly yes");
    client.wait_for_info("aof_rewrite_scheduled", "0");
    client.wait_for_info("aof_rewrite_in_progress", "0");
    client.run_ok("SET c 1");

    let b = place_of(folder, "--key b");
    assert!(aoftool(folder, "log .").1.contains("has a break before"));
    assert_eq!(restored_keys(folder, &format!("--before {b}")), "0:a");
    refused(folder, &format!(". --skip {b}"), 2, "a break after");
    let text = refused(folder, &format!(". --until {unlogged}"), 2, "in a break");
    assert_eq!(text.matches("reach: ").count(), 2, "{text}");
}

#[test]
fn the_result_has_no_replication_id_of_the_original() {
    let mut primary = launch().start();
    let replica = launch().start();
    let mut client = primary.client();
    (replica.client()).run_ok(&format!("REPLICAOF 127.0.0.1 {}", primary.port()));
    replica.client().wait_for_info("master_link_status", "up");
    client.rewrite_aof();
    run_all(&mut client, "SET a 1; SET b 1");
    let id = client.info("master_replid");
    let has_id = |folder: &Folder| {
        let holds = |bytes: &Vec<u8>| bytes.windows(id.len()).any(|text| text == id.as_bytes());
        folder.files().values().any(holds)
    };
    primary.terminate();
    assert!(has_id(primary.folder()));

    let (restored, _) = restore(primary.folder(), "--until now");
    assert_eq!(keys(&restored), "0:a 0:b");
    assert!(!has_id(restored.folder()));
    assert!(
        !restored
            .client()
            .run("INFO replication")
            .text()
            .contains(&id)
    );
}
