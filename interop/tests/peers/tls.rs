//! TLS with stock clients and servers, and with certificates that OpenSSL makes.

use std::process::{Command, Output};

use holdfast_testkit::{Certificates, Folder, Product, ReplyExt, Server};

use crate::replication::launch;
use crate::{STOCK_SERVERS, output_of, python};

/// Runs in the folder of the certificates.
fn command(product: Product, program: &str, at: &Certificates, args: &str) -> Command {
    let mut command = Command::new(product.program(program));
    (command.current_dir(at.0.path())).args(args.split_whitespace());
    command.env_remove("REDISCLI_AUTH");
    command
}

fn ping(product: Product, at: &Certificates, server: &Server, name: &str) -> bool {
    let port = server.tls_port();
    let args = format!("--tls -p {port} --cacert ca.crt --cert {name}.crt --key {name}.key PING");
    let output = command(product, "redis-cli", at, &args).output().unwrap();
    output.stdout == b"PONG\n"
}

#[test]
fn stock_clients_connect() {
    let ours = Certificates::generate();
    let server = Product::Holdfast.launch().with_tls(&ours).start();
    for product in STOCK_SERVERS {
        assert!(ping(product, &ours, &server, "client"), "{product}");
        assert!(!ping(product, &ours, &server, "expired"), "{product}");
    }
    let script = "
import redis, sys
r = redis.Redis('127.0.0.1', int(sys.argv[1]), ssl=True, ssl_check_hostname=False,
    ssl_ca_certs=sys.argv[2], ssl_certfile=sys.argv[3], ssl_keyfile=sys.argv[4])
value = bytes(range(256)) * 20000
print(r.pipeline().set('k', value).get('k').execute() == [True, value])";
    let files = ["ca.crt", "client.crt", "client.key"].map(|name| ours.path(name));
    let port = server.tls_port().to_string();
    assert_eq!(
        output_of(python().args(["-c", script, &port]).args(files)).0,
        "True\n"
    );
}

#[test]
fn replication_works_both_ways_and_the_probe_learns_a_replicas_version() {
    let ours = Certificates::generate();
    std::thread::scope(|scope| {
        for stock in [Product::Redis74, Product::Redis88, Product::Valkey91] {
            for pair in [[stock, Product::Holdfast], [Product::Holdfast, stock]] {
                let ours = &ours;
                scope.spawn(move || {
                    let [primary, replica] = pair.map(|it| launch(it).with_tls(ours).start());
                    let mut client = primary.client();
                    client.run_ok("HSET h a 1 b 2");
                    client.run_ok("HEXPIRE h 9000 FIELDS 1 a");
                    replica.follow_over_tls(&primary);
                    replica.assert_mirrors_over_tls(&primary, &format!("{pair:?}"));
                    client.call(&["SET", "large", &"0123456".repeat(200_000)]);
                    replica.assert_mirrors_over_tls(&primary, &format!("{pair:?}"));
                });
            }
        }
    });
}

#[test]
fn migrate_uses_tls_under_tls_cluster_as_in_redis() {
    let ours = Certificates::generate();
    for pair in [
        [Product::Holdfast, Product::Redis88],
        [Product::Redis88, Product::Holdfast],
    ] {
        let [source, target] = pair.map(|it| it.launch().with_tls(&ours).start());
        let (mut client, value) = (source.client(), format!("{:?}", Vec::from_iter(0..50_000)));
        client.call(&["SET", "k", &value]);
        client.run_ok("CONFIG SET tls-replication yes");
        client.run_ok(&format!(
            "MIGRATE 127.0.0.1 {} k 1 9000 COPY",
            target.port()
        ));
        client.run_ok("CONFIG SET tls-cluster yes");
        client.run_ok(&format!("MIGRATE 127.0.0.1 {} k 0 9000", target.tls_port()));
        assert_eq!(target.client().run("GET k").text(), value);
    }
}

/// An RSA authority, and certificates of version 1 from it.
fn old_style() -> Certificates {
    let at = Certificates(Folder::new());
    let issued = "-x509v1 -CA ca.crt -CAkey ca.key -newkey ec -pkeyopt ec_paramgen_curve:P-256";
    let past = "-not_before 20000101000000Z -not_after 20010101000000Z";
    for (name, how) in [
        (
            "ca",
            "-x509 -newkey rsa:2048 -addext basicConstraints=critical,CA:TRUE",
        ),
        ("server", issued),
        ("client", issued),
        ("expired", &format!("{issued} {past}")),
    ] {
        let args = format!(
            "req -config /dev/null -nodes -subj /CN={name} -keyout {name}.key -out {name}.crt {how}"
        );
        output_of(&mut command(Product::Redis88, "openssl", &at, &args));
    }
    let show = "x509 -in client.crt -text";
    let (text, _) = output_of(&mut command(Product::Redis88, "openssl", &at, show));
    assert!(text.contains("Version: 1"), "{text}");
    at
}

#[test]
fn version_1_and_self_signed_certificates_are_judged_as_redis_judges_them() {
    let (ours, namesake) = (old_style(), old_style());
    ours.0.copy_in(&namesake.path("client.crt"), "forged.crt");
    ours.0.copy_in(&namesake.path("client.key"), "forged.key");
    ours.0.copy_in(&namesake.path("ca.crt"), "other-ca.crt");
    ours.0.copy_in(&namesake.path("ca.key"), "other-ca.key");
    for version in ["TLSv1.2", "TLSv1.3"] {
        let start = |it| {
            launch(it)
                .with_tls(&ours)
                .set("tls-protocols", version)
                .start()
        };
        let [stock, holdfast] = [Product::Redis88, Product::Holdfast].map(start);
        for server in [&stock, &holdfast] {
            let names = ["client", "ca", "expired", "forged", "other-ca"];
            let served = names.map(|name| ping(Product::Redis88, &ours, server, name));
            assert_eq!(served, [true, true, false, false, false], "{version}");
        }
        stock.client().fill("key:", 10);
        holdfast.follow_over_tls(&stock);
        holdfast.assert_mirrors_over_tls(&stock, version);
    }
}

#[test]
fn the_tools_replay_over_tls() {
    let ours = Certificates::generate();
    let source = Product::Holdfast.launch().start();
    source.client().fill("key:", 20_000);
    source.client().run_ok("SAVE");
    let dump = source.folder().join("dump.rdb");
    for (tool, input, product) in [
        ("rdbtool", &*dump, Product::Redis88),
        ("aoftool", source.dir(), Product::Holdfast),
    ] {
        let target = product.launch().with_tls(&ours).start();
        let replay = |scheme: &str, options: &str| -> Output {
            let args = format!(
                "replay --to {scheme}://127.0.0.1:{} {options}",
                target.tls_port()
            );
            let mut command = command(Product::Holdfast, tool, &ours, &args);
            command
                .env("SSL_CERT_FILE", "ca.crt")
                .env_remove("SSL_CERT_DIR");
            command.arg(input).output().unwrap()
        };
        let own = "--cacert ca.crt --cert client.crt --cert-key client.key";
        for (scheme, options, cause) in [
            ("redis", own, "need a URL that starts with rediss://"),
            ("rediss", "", "not valid for name"),
            (
                "rediss",
                "--cacert client.crt",
                "not from a trusted authority",
            ),
            ("rediss", "--cacert absent.crt", "absent.crt"),
            (
                "rediss",
                &format!("{own} --sni other.test"),
                "not valid for name",
            ),
        ] {
            let output = replay(scheme, options);
            let error = String::from_utf8_lossy(&output.stderr);
            assert!(
                output.status.code() == Some(2) && error.contains(cause),
                "{error}"
            );
        }
        for more in ["", "--sni server.test --on-conflict replace"] {
            let output = replay("rediss", &format!("{own} {more}"));
            assert!(output.status.success(), "{output:?}");
        }
        target.state().assert_same(&source.state(), tool);
    }
}
