//! Stock clients and tools work against us unchanged.

use std::fs::{self, File};
use std::process::Command;

use holdfast_format::resp::write_command;
use holdfast_testkit::{Folder, Product, ReplyExt, Server};

use crate::{STOCK_SERVERS, output_of, python};

pub fn tool(product: Product, name: &str, server: &Server, args: &str) -> Command {
    let mut command = Command::new(product.program(name));
    command.args(["-h", "127.0.0.1", "-p", &server.port().to_string()]);
    command.args(args.split_whitespace());
    command
}

/// Standard output of `redis-cli`, which must have nothing to warn about.
#[track_caller]
pub fn cli(product: Product, server: &Server, args: &str, input: &[u8]) -> String {
    let scratch = Folder::new();
    fs::write(scratch.join("input"), input).unwrap();
    let input = File::open(scratch.join("input")).unwrap();
    let (stdout, stderr) = output_of(tool(product, "redis-cli", server, args).stdin(input));
    assert_eq!(stderr, "", "{product}: redis-cli {args}");
    stdout
}

#[test]
fn redis_cli_runs_commands_and_scripts_of_them() {
    for product in STOCK_SERVERS {
        let server = Product::Holdfast.launch().start();
        let run = |args, input: &str| cli(product, &server, args, input.as_bytes());
        assert_eq!(run("PING", ""), "PONG\n");
        assert_eq!(run("-x SET note", "two\nlines"), "OK\n");
        assert_eq!(run("--no-raw GET note", ""), "\"two\\nlines\"\n");
        assert_eq!(run("-n 3 -r 3 INCR visits", ""), "1\n2\n3\n");
        assert_eq!(
            run("", "HSET h f \"a b\"\nMULTI\nHLEN h\nEXEC\n"),
            "1\nOK\nQUEUED\n1\n"
        );
        assert_eq!(run("-3 --no-raw HGETALL h", ""), "1# \"f\" => \"a b\"\n");
        assert_eq!(run("--json HGETALL h", ""), "{\"f\":\"a b\"}\n");
        assert!(run("--no-raw LLEN h", "").starts_with("(error) WRONGTYPE"));
        assert!(run("INFO persistence", "").contains("aof_enabled:"));
    }
}

#[test]
fn redis_cli_pipes_scans_and_finds_big_keys() {
    let mut commands = Vec::new();
    for i in 0..5000 {
        write_command(&mut commands, &["SET", &format!("key:{i}"), "value"]);
    }
    commands.extend(b"RPUSH queue a b c\r\n");
    for product in STOCK_SERVERS {
        let server = Product::Holdfast.launch().start();
        assert!(cli(product, &server, "--pipe", &commands).contains("errors: 0, replies: 5001"));
        assert_eq!(
            cli(product, &server, "--scan --pattern key:4??", b"")
                .lines()
                .count(),
            100
        );
        let report = cli(product, &server, "--bigkeys", b"");
        assert!(report.contains("Sampled 5001 keys"), "{report}");
        assert!(report.contains("1 lists with 3 items"), "{report}");
    }
}

#[test]
fn redis_cli_authenticates() {
    let server = Product::Holdfast
        .launch()
        .set("requirepass", "sesame")
        .start();
    let run = |args| cli(Product::Redis72, &server, args, b"");
    assert!(run("GET a").starts_with("NOAUTH"));
    assert_eq!(run("--no-auth-warning -a sesame SET a b"), "OK\n");
    assert_eq!(
        run("--no-auth-warning -3 --user default --pass sesame GET a"),
        "b\n"
    );
}

#[test]
fn redis_benchmark_runs_its_suite() {
    const TESTS: &str =
        "ping,set,get,incr,lpush,rpush,lpop,rpop,sadd,hset,spop,zadd,zpopmin,lrange_100,mset";

    for (product, options) in [
        (Product::Redis72, "-P 1"),
        (Product::Redis88, "-P 16 -3"),
        (Product::Valkey91, "-P 4"),
    ] {
        let server = Product::Holdfast.launch().start();
        let args = format!("--csv -n 1600 -c 10 -t {TESTS} {options}");
        let (table, warnings) = output_of(&mut tool(product, "redis-benchmark", &server, &args));
        assert_eq!(warnings, "", "{product}");
        assert!(table.lines().count() > TESTS.split(',').count(), "{table}");
        assert_eq!(
            server.client().run("GET counter:__rand_int__").text(),
            "1600"
        );
    }
}

#[test]
fn redis_py_works_in_both_protocols() {
    for protocol in ["2", "3"] {
        let server = Product::Holdfast
            .launch()
            .set("requirepass", "sesame")
            .start();
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/peers/redis_py.py");
        let (stdout, _) =
            output_of(python().args([script, &server.port().to_string(), "sesame", protocol]));
        assert_eq!(stdout, "done\n");
    }
}
