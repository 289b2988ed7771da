//! A disk that fills up: reads go on, writes are refused with the cause, and nothing is lost.

use std::fs;
use std::io::Write;

use holdfast_testkit::{Folder, ReplyExt, Server, Writers, wait_until};

use super::mount::Mount;

#[track_caller]
fn assert_read_only(server: &Server) {
    let mut client = server.client();
    let refusal = client.call(&["SET", "refused", &"x".repeat(100_000)]);
    assert!(
        refusal.error().starts_with("MISCONF") && refusal.error().contains("No space left"),
        "{refusal:?}"
    );
    assert_eq!(client.run("EXISTS refused").int(), 0);
    assert_eq!(client.run("GET early").text(), "kept");
    assert_eq!(client.info("aof_last_write_status"), "err");
}

fn fill_kill_and_free(mount: &Mount, policy: &str) {
    let mut server = mount.holdfast(policy).start();
    server.client().run_ok("SET early kept");
    for restart_while_full in [false, true] {
        let writers = Writers::start(&server);
        writers.wait_for_more(100);
        let filler = mount.fill();
        let acknowledged = writers.join();
        assert_read_only(&server);
        if restart_while_full {
            server.restart();
            assert_read_only(&server);
        }
        acknowledged.assert_all_kept(&server, policy);

        fs::remove_file(filler).unwrap();
        let mut client = server.client();
        client.run_ok("INCR resumed");
        assert_eq!(client.info("aof_last_write_status"), "ok");
    }
    let state = server.state();
    server.restart();
    server.state().assert_same(&state, policy);
}

#[test]
fn on_tmpfs() {
    for policy in ["always", "everysec", "no"] {
        fill_kill_and_free(&Mount::tmpfs(16), policy);
    }
}

#[test]
fn on_ext4() {
    let images = Folder::new();
    for policy in ["always", "everysec"] {
        Mount::format_ext4(&images.join(policy), 32);
        fill_kill_and_free(&Mount::ext4(&images.join(policy)), policy);
    }
}

#[test]
fn a_write_whose_effects_outgrow_its_reservation_waits_for_space() {
    let mount = Mount::tmpfs(16);
    let mut server = mount.holdfast("always").start();
    let mut client = server.client();
    client.run_ok("SET early kept");
    for number in 0..20 {
        client.call(&["SADD", "large", &format!("{number}{}", "x".repeat(100_000))]);
    }
    let filler = mount.fill();
    // This is logged with every member that it removes.
    client.send(&["SPOP", "large", "19"]);
    wait_until("the log to stall", || {
        server.log().contains("Refusing writes")
    });
    assert_read_only(&server);
    fs::remove_file(filler).unwrap();
    assert_eq!(client.read().items().len(), 19);
    server.restart();
    assert_eq!(server.client().run("SCARD large").int(), 1);
}

#[test]
fn snapshots_that_do_not_fit_leave_the_old_files_whole() {
    let mount = Mount::tmpfs(16);
    let mut server = mount.holdfast("always").start();
    let mut client = server.client();
    client.fill("key:", 20_000);
    client.bgsave();
    let state = server.state();
    let filler = mount.fill();
    for (job, status) in [
        ("BGREWRITEAOF", "aof_last_bgrewrite_status"),
        ("BGSAVE", "rdb_last_bgsave_status"),
    ] {
        client.run(job);
        client.wait_for_info(status, "err");
    }
    assert!(client.run("SHUTDOWN").is_error());
    fs::remove_file(filler).unwrap();
    wait_until("writes to resume", || !client.run("DEL absent").is_error());
    server.restart();
    server.state().assert_same(&state, "after failed snapshots");
}

#[test]
fn an_aof_switched_off_on_a_full_disk_is_marked_stale_when_there_is_room() {
    let mount = Mount::tmpfs(16);
    let launch = mount.holdfast("always").set("save", "");
    let mut server = launch.start();
    let filler = mount.fill();
    let mut client = server.client();
    client.run_ok("CONFIG SET appendonly no");
    // Closing the log gave back the space that it had reserved.
    let mut more = fs::OpenOptions::new().append(true).open(&filler).unwrap();
    while more.write_all(&[1; 1024]).is_ok() {}
    client.run_ok("SET unlogged 1");
    drop(more);
    fs::remove_file(filler).unwrap();
    server.terminate();
    assert!(launch.refusal().output.contains("switched off"));
}

#[test]
fn history_gives_way_to_writes_and_snapshots() {
    let images = Folder::new();
    Mount::format_ext4(&images.join("disk"), 32);
    for mount in [Mount::tmpfs(16), Mount::ext4(&images.join("disk"))] {
        let mut server = mount.holdfast("always").start();
        let mut client = server.client();
        let mut rng = fastrand::Rng::with_seed(1);
        let noise = String::from_iter((0..200_000).map(|_| rng.alphanumeric()));
        for _ in 0..12 {
            client.call(&["SET", "noise", &noise]);
            client.rewrite_aof();
        }
        client.wait_for_info("aof_history_unpacked_bytes", "0");
        let mut reach_ms = client.info_int("aof_history_reach_ms");
        let mut filler = fs::File::create(mount.path().join("more filler")).unwrap();
        for job in ["SET", "SAVE", "BGREWRITEAOF"] {
            while filler.write_all(&[1; 1024]).is_ok() {}
            match job {
                "SET" => assert!(!client.call(&["SET", "noise", &noise]).is_error()),
                "SAVE" => drop(client.run_ok(job)),
                _ => client.rewrite_aof(),
            }
            let before = std::mem::replace(&mut reach_ms, client.info_int("aof_history_reach_ms"));
            assert!(reach_ms > before, "{job}");
            assert!(client.info_int("aof_history_generations") > 0, "{job}");
        }
        let state = server.state();
        server.restart();
        server.state().assert_same(&state, "after giving way");
    }
}
