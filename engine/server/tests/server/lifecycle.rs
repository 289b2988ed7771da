//! Starting, stopping and the files that go with a running server.

use std::fs;
use std::io::{Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixStream;

use holdfast_testkit::{Client, ReplyExt, Server, Signal, wait_for};
use nix::sys::stat::Mode;
use nix::unistd::mkfifo;

use crate::{expect, expect_closed, expect_replies, holdfast};

fn snapshots_only() -> Server {
    let server = holdfast().set("appendonly", "no").start();
    server.client().run_ok("SET k v");
    server
}

#[track_caller]
fn expect_clean_exit_then(mut server: Server, value: &str) {
    assert!(server.wait().status.success());
    server.restart();
    expect(&mut server.client(), &[("GET k", value)]);
}

#[test]
fn a_signal_to_stop_saves_first() {
    for signal in [Signal::SIGTERM, Signal::SIGINT] {
        let mut server = snapshots_only();
        server.signal(Signal::SIGHUP);
        server.signal(signal);
        expect_clean_exit_then(server, r#""v""#);
    }
}

#[test]
fn shutdown_saves_as_asked() {
    for (save_points, command, value) in [
        ("900 1", "SHUTDOWN", r#""v""#),
        ("900 1", "SHUTDOWN NOSAVE NOW", "null"),
        ("", "SHUTDOWN", "null"),
        ("", "SHUTDOWN SAVE", r#""v""#),
    ] {
        let server = snapshots_only();
        let mut client = server.client();
        client.call(&["CONFIG", "SET", "save", save_points]);
        client.send_raw(format!("{command}\r\nSET k late\r\n").as_bytes());
        expect_closed(&mut client);
        expect_clean_exit_then(server, value);
    }
}

#[test]
fn writes_just_before_shutdown_are_answered_and_kept() {
    let server = holdfast().start();
    let mut client = server.client();
    client.send_raw(b"SET k v\r\nSHUTDOWN NOSAVE\r\n");
    expect_replies(&mut client, &["+OK"]);
    expect_closed(&mut client);
    expect_clean_exit_then(server, r#""v""#);
}

#[test]
fn a_server_that_cannot_save_stays_up_unless_forced() {
    let mut server = snapshots_only();
    fs::create_dir_all(server.folder().join("dump.rdb/in-the-way")).unwrap();
    let mut client = server.client();
    expect(
        &mut client,
        &[
            ("SHUTDOWN", "-ERR Errors trying to SHUTDOWN. Check logs."),
            ("GET k", r#""v""#),
        ],
    );
    client.send(&["SHUTDOWN", "FORCE"]);
    assert!(server.wait().status.success());
}

#[test]
fn a_snapshot_asked_for_inside_a_transaction_holds_all_of_it() {
    let mut server = snapshots_only();
    let mut client = server.client();
    expect(
        &mut client,
        &[
            ("MULTI", "+OK"),
            ("BGSAVE", "+QUEUED"),
            ("SET k later", "+QUEUED"),
            ("EXEC", "[+Background saving scheduled, +OK]"),
        ],
    );
    client.wait_for_info("rdb_changes_since_last_save", "0");
    assert_eq!(
        client.run("LASTSAVE").int(),
        client.info_int("rdb_last_save_time")
    );
    server.restart();
    expect(&mut server.client(), &[("GET k", r#""later""#)]);
}

#[test]
fn the_socket_and_pid_file_outlive_a_crash_but_not_a_clean_stop() {
    let launch = holdfast()
        .set("unixsocket", "sock")
        .set("unixsocketperm", "700");
    let mut server = launch.set("pidfile", "pid").set("logfile", "log").start();
    server.restart();
    let [socket, pid, log] = ["sock", "pid", "log"].map(|name| server.folder().join(name));
    assert_eq!(
        fs::read_to_string(&pid).unwrap(),
        format!("{}\n", server.pid())
    );
    assert_eq!(
        fs::metadata(&socket).unwrap().permissions().mode() & 0o777,
        0o700
    );

    let mut stream = UnixStream::connect(&socket).unwrap();
    stream.write_all(b"PING\r\nQUIT\r\n").unwrap();
    let mut replies = String::new();
    stream.read_to_string(&mut replies).unwrap();
    assert_eq!(replies, "+PONG\r\n+OK\r\n");

    assert_eq!(server.terminate().output, "");
    assert!(!socket.exists() && !pid.exists());
    assert_eq!(
        fs::read_to_string(log)
            .unwrap()
            .matches("Ready to accept connections")
            .count(),
        2
    );
}

#[test]
fn a_file_where_the_socket_should_go_is_left_alone() {
    let launch = holdfast().set("unixsocket", "notes");
    let path = launch.folder().join("notes");
    fs::write(&path, "mine").unwrap();
    assert!(
        launch
            .refusal()
            .output
            .contains("cannot listen on \"notes\"")
    );
    assert_eq!(fs::read_to_string(path).unwrap(), "mine");
}

/// The manifest is a named pipe, so the load cannot end until the test has written it.
#[test]
fn while_loading_no_client_sees_part_of_the_data() {
    const COMMANDS: usize = 30_000;
    const MANIFEST: &str = "file appendonly.aof.1.incr.aof seq 1 type i\n";

    let launch = holdfast().set("save", "");
    let folder = launch.folder().join("appendonlydir");
    fs::create_dir(&folder).unwrap();
    let log = b"*2\r\n$4\r\nINCR\r\n$1\r\nn\r\n".repeat(COMMANDS);
    fs::write(folder.join("appendonly.aof.1.incr.aof"), log).unwrap();
    let manifest = folder.join("appendonly.aof.manifest");
    mkfifo(&manifest, Mode::S_IRWXU).unwrap();

    let server = launch.spawn();
    let mut client = wait_for("a listener", || Client::connect(server.port()).ok());
    for line in ["GET n", "SET n 0", "PING"] {
        let reply = client.run(line);
        assert_eq!(
            reply.error(),
            "LOADING Redis is loading the dataset in memory"
        );
    }
    let info = client.run_ok("INFO persistence");
    assert!(info.text().contains("loading:1\r\nloading_start_time:"));

    // Opening waits for the loader to do the same. Any later reader then finds a plain file.
    let mut pipe = fs::File::options().write(true).open(&manifest).unwrap();
    fs::remove_file(&manifest).unwrap();
    fs::write(&manifest, MANIFEST).unwrap();
    pipe.write_all(MANIFEST.as_bytes()).unwrap();
    drop(pipe);
    let value = wait_for("the load to end", || {
        Some(client.run("GET n")).filter(|reply| !reply.is_error())
    });
    assert_eq!(value.text(), COMMANDS.to_string());
    assert_eq!(client.info("loading"), "0");
}

#[test]
fn the_snapshots_place_can_be_changed_when_allowed() {
    let launch = holdfast().set("enable-protected-configs", "local");
    let server = launch.set("appendonly", "no").start();
    fs::create_dir(server.folder().join("backup")).unwrap();
    let mut client = server.client();
    assert!(client.run("CONFIG SET dir absent").is_error());
    client.run_ok("CONFIG SET dir backup dbfilename other.rdb");
    client.run_ok("SAVE");
    assert!(server.folder().join("backup/other.rdb").is_file());
}

#[test]
fn a_port_that_is_let_go_in_a_moment_is_waited_for() {
    let mut server = holdfast().start();
    server.kill();
    let holder = std::net::TcpListener::bind(("127.0.0.1", server.port())).unwrap();
    let mut server = server.launch().spawn();
    holdfast_testkit::wait_until("the wait", || server.log().contains("which is taken"));
    drop(holder);
    server.wait_until_loaded().unwrap();
}
