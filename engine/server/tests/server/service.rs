//! Running as a daemon, under systemd, and by signals.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixDatagram;

use holdfast_testkit::{Client, PATIENCE, ReplyExt, Signal, kill, process_state, wait_until};
use nix::unistd::{Pid, getgroups, getsid, getuid};

use crate::holdfast;

/// A daemon is no child of the test, so nothing else would end it after a failure.
struct Daemon(Pid);

impl Drop for Daemon {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let _ = kill(self.0, Signal::SIGKILL);
        }
    }
}

#[test]
fn the_parent_of_a_daemon_reports_how_the_start_went() {
    let launch = holdfast().set("daemonize", "yes").set("pidfile", "pid");
    let launch = launch.set("logfile", "log");
    let mut parent = launch.spawn();
    let exit = parent.wait();
    let pid_file = launch.folder().join("pid");
    let read_pid = || fs::read_to_string(&pid_file).unwrap();
    let daemon = Daemon(Pid::from_raw(read_pid().trim().parse().unwrap()));
    assert!(exit.status.success() && exit.output.is_empty(), "{exit}");

    let (pid, mut client) = (daemon.0, Client::connect(parent.port()).unwrap());
    client.run_ok("SET a 1");
    assert_eq!(client.info("process_id"), pid.to_string());
    assert_eq!(getsid(Some(pid)), Ok(pid));
    for stream in 0..3 {
        let target = fs::read_link(format!("/proc/{pid}/fd/{stream}")).unwrap();
        assert_eq!(target.to_str(), Some("/dev/null"));
    }
    let threads = fs::read_dir(format!("/proc/{pid}/task")).unwrap();
    let mut names = threads.flat_map(|it| fs::read_to_string(it.unwrap().path().join("comm")));
    assert!(names.any(|name| name.starts_with("jemalloc")));

    // The first fails before its load, and the second during it.
    let nowhere = launch.clone().set("port", "0");
    let elsewhere = nowhere.clone().set("unixsocket", "sock");
    for (second, cause) in [
        (&nowhere, "cannot listen"),
        (&elsewhere, "Refusing to start"),
    ] {
        let exit = second.spawn().wait();
        assert_eq!(exit.status.code(), Some(1));
        assert!(exit.output.contains(cause), "{exit}");
        assert_eq!(read_pid().trim(), pid.to_string());
    }

    kill(pid, Signal::SIGTERM).unwrap();
    wait_until("the daemon to exit", || {
        matches!(process_state(pid), None | Some('Z'))
    });
    assert!(!pid_file.exists());
}

#[test]
fn systemd_hears_of_readiness_only_after_the_load() {
    let launch = holdfast().set("appendonly", "no");
    let path = launch.folder().join("notify");
    let systemd = UnixDatagram::bind(&path).unwrap();
    systemd.set_read_timeout(Some(PATIENCE)).unwrap();
    let next = || {
        let mut packet = [0; 256];
        let length = systemd.recv(&mut packet).ok()?;
        Some(String::from_utf8_lossy(&packet[..length]).into_owned())
    };
    let unsupervised = launch.env("NOTIFY_SOCKET", &path);
    let launch = unsupervised.clone().set("supervised", "auto");

    let mut server = launch.clone().set("daemonize", "yes").spawn();
    while !next().unwrap().contains("READY=1\n") {}
    let mut client = server.client();
    client.run_ok("SET a 1");
    assert_eq!(client.info("process_supervised"), "systemd");
    assert_eq!(client.info_int("process_id"), i64::from(server.pid()));
    assert!(server.terminate().status.success());
    assert!(next().unwrap().contains("STOPPING=1\n"));

    unsupervised.start().terminate();
    // It listens, and then finds that it cannot load.
    fs::write(launch.folder().join("dump.rdb"), "REDIS0011?").unwrap();
    assert!(launch.spawn().wait().output.contains("Refusing to start"));
    systemd.set_nonblocking(true).unwrap();
    while let Some(packet) = next() {
        assert!(packet.starts_with("STATUS=Loading"), "{packet}");
    }
}

#[test]
fn each_signal_stops_the_server_as_its_setting_says() {
    for (signal, saves) in [(Signal::SIGTERM, false), (Signal::SIGINT, true)] {
        let mut server = holdfast()
            .set("save", if saves { "" } else { "3600 1" })
            .set("shutdown-on-sigterm", "nosave now")
            .set("shutdown-on-sigint", "save")
            .start();
        server.client().run_ok("SET a 1");
        server.signal(signal);
        assert!(server.wait().status.success());
        assert_eq!(server.folder().join("dump.rdb").exists(), saves);
    }
}

#[test]
fn the_unix_socket_is_given_to_its_group() {
    let own = getgroups().unwrap().pop().unwrap_or(nix::unistd::getgid());
    let group = if getuid().is_root() {
        4321
    } else {
        own.as_raw()
    };
    let launch = holdfast().set("unixsocket", "sock");
    let refusal = launch.clone().set("unixsocketgroup", "no such").refusal();
    assert!(refusal.output.contains("there is no group \"no such\""));
    let server = launch.set("unixsocketgroup", group.to_string()).start();
    assert_eq!(
        server.folder().join("sock").metadata().unwrap().gid(),
        group
    );
}

#[test]
fn the_oom_score_follows_the_role_and_reaches_a_child() {
    let has_score = |pid: &dyn std::fmt::Display, score: &str| {
        let file = format!("/proc/{pid}/oom_score_adj");
        wait_until(score, || fs::read_to_string(&file).unwrap().trim() == score);
    };
    let primary = holdfast().start();
    let launch = holdfast().set("oom-score-adj", "absolute");
    let server = launch.set("oom-score-adj-values", "997 998 1500").start();
    has_score(&server.pid(), "997");

    server.client().fill("key", 20_000);
    let child = server.stopped_child("BGSAVE");
    has_score(&child, "1000");
    kill(child, Signal::SIGCONT).unwrap();

    let reply = server
        .client()
        .run(&format!("REPLICAOF {}", primary.address()));
    assert_eq!(reply.text(), "OK");
    has_score(&server.pid(), "998");
}
