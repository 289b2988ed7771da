//! TLS between Holdfast's own parts. Stock clients and servers are in `interop`.

use std::fs;
use std::io::{Read, Write};
use std::net::TcpStream;

use holdfast_testkit::{Certificates, Client, Launch, ReplyExt, Server, wait_for, wait_until};
use holdfast_tls::Protocols::{Both, Only12, Only13};

use crate::io_threads::{at_once, threaded_work};
use crate::{expect_closed, holdfast};

fn secured() -> (Certificates, Launch) {
    let certificates = Certificates::generate();
    let launch = holdfast().with_tls(&certificates);
    (certificates, launch)
}

#[track_caller]
fn wait_for_log(server: &Server, text: &str) {
    wait_until(text, || server.log().contains(text));
}

#[test]
fn clients_need_the_certificate_that_tls_auth_clients_asks_for() {
    let (ours, launch) = secured();
    let server = launch.start();
    let [good, expired] = ["client", "expired"].map(|name| ours.identity(name));
    // Its authority has the same name as ours.
    let foreign = Certificates::generate().identity("client");
    for (setting, expected) in [
        (None, [true, false, false, false]),
        (Some("optional"), [true, true, false, false]),
        (Some("no"), [true; 4]),
    ] {
        if let Some(value) = setting {
            (server.client()).run_ok(&format!("CONFIG SET tls-auth-clients {value}"));
        }
        for protocols in [Only12, Only13] {
            let shown = [Some(&good), None, Some(&expired), Some(&foreign)];
            let served = shown.map(|identity| ours.ping(&server, identity, protocols).is_ok());
            assert_eq!(served, expected, "{setting:?} {protocols:?}");
        }
    }
    assert_eq!(server.client().info_int("tls_handshake_failures"), 10);
}

#[test]
fn tls_protocols_limits_the_versions() {
    let (ours, launch) = secured();
    let server = launch.set("tls-auth-clients", "no").start();
    for (value, expected) in [
        ("tlsv1.3", [false, true]),
        ("TLSv1.2", [true, false]),
        ("", [true, true]),
    ] {
        (server.client()).run_ok(&format!("CONFIG SET tls-protocols '{value}'"));
        let served = [Only12, Only13].map(|only| ours.ping(&server, None, only).is_ok());
        assert_eq!(served, expected, "{value}");
    }
}

#[test]
fn the_plain_port_can_be_off() {
    let (ours, launch) = secured();
    let server = launch.set("port", "0").spawn();
    wait_for_log(&server, "Ready to accept");
    let mut client = ours.client(&server);
    assert_eq!(client.info_int("tcp_port"), i64::from(server.tls_port()));
    assert!(Client::connect(server.port()).is_err());
    client.run_ok("QUIT");
    expect_closed(&mut client);
}

#[test]
fn large_values_reach_slow_readers_whole_with_and_without_io_threads() {
    for threads in ["1", "4"] {
        let (ours, launch) = secured();
        let mut server = (launch.set("io-threads", threads).set("appendonly", "no")).start();
        let mut clients: Vec<_> = (0..8).map(|_| ours.client(&server)).collect();
        let value = |number: usize| format!("{number:07}").repeat(12_000 + number);
        for (number, client) in clients.iter_mut().enumerate() {
            client.call(&["SET", &number.to_string(), &value(number)]);
        }
        at_once(&mut server, &mut clients, |number, client| {
            // QUIT must not cut off what is still to be encrypted or sent.
            client.send_raw((format!("GET {number}\r\n").repeat(80) + "QUIT\r\n").as_bytes());
        });
        for (number, client) in clients.iter_mut().enumerate() {
            let value = value(number);
            assert!((0..80).all(|_| client.read().bytes() == value.as_bytes()));
            assert_eq!(client.read().text(), "OK");
            expect_closed(client);
        }
        let shared = threaded_work(&mut server.client()).map(|count| count > 0);
        assert_eq!(shared, [threads == "4"; 2]);
    }
}

#[test]
fn commands_from_a_client_that_then_vanishes_still_run() {
    let (ours, launch) = secured();
    let server = launch.start();
    let mut client = ours.client(&server);
    client.run_ok("PING");
    client.send(&["SET", "last", "words"]);
    drop(client);
    let mut observer = server.client();
    observer.wait_for_info("connected_clients", "1");
    assert_eq!(observer.run("GET last").text(), "words");
}

#[test]
fn a_stalled_or_garbled_handshake_is_closed_and_holds_nobody_up() {
    let (ours, launch) = secured();
    let server = launch.set("tls-handshake-timeout", "1").start();
    let starts: [&[u8]; 3] = [b"", b"\x16\x03\x01\x02\x00\x01", b"PING\r\n"];
    let sockets = starts.map(|start| {
        let client = Client::connect(server.tls_port()).unwrap();
        let mut socket: TcpStream = client.stream().try_clone().unwrap();
        socket.write_all(start).map(|()| socket).unwrap()
    });
    let mut client = ours.client(&server);
    client.run_ok("PING");
    for mut socket in sockets {
        socket
            .read_to_end(&mut Vec::new())
            .expect("a closed connection");
    }
    wait_for_log(&server, "it took too long");
    wait_for_log(&server, "what it sent is not TLS");
    client.run_ok("PING");
}

#[test]
fn a_client_beyond_maxclients_is_told_so_and_runs_nothing() {
    let (ours, launch) = secured();
    let server = launch.set("maxclients", "1").start();
    let mut first = wait_for("the only place", || {
        let mut client = server.client();
        (!client.try_call(&["PING"]).ok()?.is_error()).then_some(client)
    });
    for _ in 0..20 {
        let mut late = ours.client(&server);
        let _ = late.try_send(&["SET", "intruder", "1"]);
        assert_eq!(late.read().error(), "ERR max number of clients reached");
        expect_closed(&mut late);
    }
    assert_eq!(first.run("EXISTS intruder").int(), 0);
}

#[test]
fn config_set_renews_certificates_whole_or_not_at_all_and_keeps_clients() {
    let ((old, launch), new) = (secured(), Certificates::generate());
    let server = launch.start();
    let mut client = old.client(&server);
    let serves = |it: &Certificates| it.ping(&server, Some(&it.identity("client")), Both).is_ok();
    let [certificate, key, ca] =
        ["server.crt", "server.key", "ca.crt"].map(|name| new.path(name).display().to_string());

    let half = format!("CONFIG SET hz 20 tls-cert-file {certificate} tls-ca-cert-file {ca}");
    let refusal = client.run(&half);
    assert!(
        refusal
            .error()
            .contains("server.key\": it is not the key of"),
        "{refusal:?}"
    );
    assert_eq!(client.info_int("hz"), 10);
    assert!(serves(&old) && !serves(&new));

    client.run_ok(&format!("{half} tls-key-file {key}"));
    assert!(serves(&new) && !serves(&old));

    for name in ["server.crt", "server.key", "ca.crt"] {
        new.0.copy_in(&old.path(name), name);
    }
    client.run_ok(&format!("CONFIG SET tls-cert-file {certificate}"));
    assert!(serves(&old));
}

#[test]
fn only_hashed_names_in_the_folder_of_authorities_are_trusted() {
    let ((ours, launch), other) = (secured(), Certificates::generate());
    let launch = (launch.set("tls-ca-cert-file", "")).set("tls-ca-cert-dir", other.0.path());
    assert!(launch.refusal().output.contains("openssl rehash"));
    other.0.copy_in(&ours.path("ca.crt"), "0123abcd.0");
    let server = launch.start();
    assert!(
        ours.ping(&server, Some(&ours.identity("client")), Both)
            .is_ok()
    );
    assert!(
        ours.ping(&server, Some(&other.identity("client")), Both)
            .is_err()
    );
}

#[test]
fn a_bad_setting_is_refused_with_its_file_and_cause() {
    let (ours, launch) = secured();
    let locked =
        "-----BEGIN ENCRYPTED PRIVATE KEY-----\nAAAA\n-----END ENCRYPTED PRIVATE KEY-----\n";
    fs::write(ours.path("locked.key"), locked).unwrap();
    let hollow = locked.replace("ENCRYPTED PRIVATE KEY", "CERTIFICATE");
    fs::write(ours.path("hollow.crt"), hollow).unwrap();
    for (name, file, cause) in [
        ("tls-cert-file", "absent", "No such file"),
        ("tls-cert-file", "server.key", "it holds no PEM certificate"),
        (
            "tls-cert-file",
            "hollow.crt",
            "its first certificate is malformed",
        ),
        ("tls-key-file", "server.crt", "it holds no PEM private key"),
        ("tls-key-file", "client.key", "it is not the key of"),
        ("tls-key-file", "locked.key", "the key has a passphrase"),
        (
            "tls-ca-cert-file",
            "hollow.crt",
            "one of its certificates is malformed",
        ),
        ("tls-ca-cert-file", ".", "it is not a regular file"),
    ] {
        let output = launch.clone().set(name, ours.path(file)).refusal().output;
        assert!(output.contains(&format!("{file}\": {cause}")), "{output}");
    }
    for (name, value) in [
        ("tls-key-file", ""),
        ("tls-ca-cert-file", ""),
        ("tls-client-cert-file", "alone.crt"),
        ("tls-protocols", "TLSv1.1 TLSv1.2"),
        ("tls-ciphers", "HIGH"),
        ("tls-ciphersuites", "TLS_AES_256_GCM_SHA384"),
        ("tls-key-file-pass", "sesame"),
        ("tls-auth-clients-user", "CN"),
    ] {
        let output = launch.clone().set(name, value).refusal().output;
        assert!(
            output.contains(name) && !output.contains("sesame"),
            "{output}"
        );
    }
}

#[test]
fn a_replica_syncs_streams_and_resumes_over_tls() {
    let (ours, launch) = secured();
    let primary = launch.set("repl-backlog-size", "16mb").start();
    let replica = (holdfast().with_tls(&ours))
        .set("tls-client-cert-file", ours.path("client.crt"))
        .set("tls-client-key-file", ours.path("client.key"))
        .start();
    let mut client = primary.client();
    client.fill("before:", 2000);
    // Such data has the primary look at the replica's version.
    client.run_ok("HSETEX h EX 9000 FIELDS 1 a 1");
    replica.follow_over_tls(&primary);
    replica.assert_mirrors_over_tls(&primary, "after the full sync");
    client.run_ok("CLIENT KILL TYPE replica");
    client.call(&["SET", "large", &"0123456".repeat(500_000)]);
    client.fill("after:", 2000);
    assert_eq!(client.run("WAIT 1 20000").int(), 1);
    replica.assert_mirrors_over_tls(&primary, "after resuming");
    assert_eq!(primary.syncs(), (1, 1));
}

#[test]
fn a_replica_says_why_it_cannot_reach_its_primary() {
    let (ours, launch) = secured();
    let primary = launch.start();
    let plain = holdfast().start();
    (plain.client()).run_ok(&format!("REPLICAOF 127.0.0.1 {}", primary.tls_port()));
    wait_for_log(&plain, "it expects TLS: set tls-replication");

    let other = Certificates::generate();
    let replica = holdfast().with_tls(&other).start();
    replica.follow_over_tls(&primary);
    wait_for_log(&replica, "the TLS handshake failed");
    let ca = ours.path("ca.crt");
    (replica.client()).run_ok(&format!("CONFIG SET tls-ca-cert-file {}", ca.display()));
    wait_for_log(&replica, "it refused our certificate");
    assert_eq!(primary.syncs(), (0, 0));
}
