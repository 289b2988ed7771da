//! `aoftool convert`.

use std::io::Write;
use std::process::Stdio;

use super::*;

const FORMS: [&str; 3] = ["rdb", "aof", "hybrid"];

const EVERY_TYPE: &[&str] = &[
    r##"FUNCTION LOAD "#!lua name=lib\nredis.register_function('f', function() return 1 end)""##,
    r#"SET "bin\x00\r\nary" "\xff*1\r\n" PXAT 9999999999999"#,
    "RPUSH list a b 3",
    "SADD set 1 2 x",
    "ZADD zset -inf low 0.1 mid",
    "HSET hash kept 1 timed 2",
    "HPEXPIREAT hash 9999999999999 FIELDS 1 timed",
    "SELECT 2",
    "XADD stream 1-1 a 1",
    "XADD stream 2-1 b 2",
    "XGROUP CREATE stream group 0",
    "XREADGROUP GROUP group ann STREAMS stream >",
    "XDEL stream 1-1",
];

/// Half of the commands are in its base.
fn running(commands: &[&str]) -> Server {
    let server = launch().start();
    let mut client = server.client();
    for (index, command) in commands.iter().enumerate() {
        if index == commands.len() / 2 {
            client.rewrite_aof();
        }
        client.run_ok(command);
    }
    server
}

/// Converts with these arguments, and gives the report and a server that has loaded the output.
fn converted(folder: &Folder, form: &str, arguments: &str) -> (Value, Server) {
    let line = format!("convert {arguments} --to {form} -o out --force");
    let (status, report) = report(folder, &line);
    assert_eq!(status, 0, "{line}: {report}");
    let bytes = fs::read(folder.join("out")).unwrap();
    assert_eq!(bytes.starts_with(b"*"), form == "aof", "{line}");
    let name = match form {
        "rdb" => "dump.rdb",
        _ => "appendonly.aof",
    };
    let launch = launch();
    fs::write(launch.folder().join(name), bytes).unwrap();
    (report, launch.start())
}

#[track_caller]
fn assert_refused(folder: &Folder, line: &str, cause: &str) {
    let before = folder.files();
    let (status, text) = aoftool(folder, line);
    assert!(
        status == 2 && text.contains(cause),
        "{line}: {status} {text}"
    );
    assert!(folder.files() == before, "{line}");
}

#[test]
fn every_form_of_a_live_log_and_of_an_rdb_holds_the_same_data() {
    let source = running(EVERY_TYPE);
    source.client().run_ok("SAVE");
    let expected = source.state();
    // A rename that matches nothing has the log go the way of an RDB.
    for input in [".", ". --rename none=other", "dump.rdb"] {
        for form in FORMS {
            let (report, server) = converted(source.folder(), form, input);
            assert_eq!(report["keys"], 6);
            (server.state()).assert_same(&expected, &format!("{input} to {form}"));
        }
    }
}

#[test]
fn the_report_names_the_header_that_was_written() {
    let source = running(EVERY_TYPE);
    for (options, header) in [
        ("rdb", "REDIS0012"),
        ("rdb --target valkey-9", "VALKEY080"),
        ("rdb --not-type hash", "REDIS0011"),
        ("hybrid", "REDIS0011"),
        ("hybrid --target redis-6.2 --allow-loss", "REDIS0009"),
    ] {
        let (_, report) = report(
            source.folder(),
            &format!("convert . -o out --force --to {options}"),
        );
        assert!(
            report["format"].as_str().unwrap().starts_with(header),
            "{report}"
        );
        assert!(
            fs::read(source.folder().join("out"))
                .unwrap()
                .starts_with(header.as_bytes())
        );
    }
}

#[test]
fn what_the_target_cannot_hold_is_refused_by_key() {
    let source = running(EVERY_TYPE);
    for form in FORMS {
        let line = format!("convert . --to {form} --target redis-7.2 -o refused");
        let (status, text) = aoftool(source.folder(), &line);
        assert!(
            status == 2 && text.contains("field expiry: 1\n    \"hash\""),
            "{text}"
        );
        assert!(!source.folder().join("refused").exists());
        let (report, server) =
            converted(source.folder(), form, ". --target redis-7.2 --allow-loss");
        assert_eq!(report["lost"][0]["what"], "field expiry");
        assert!(!server.state().has_field_expiry());
        assert_eq!(server.client().run("HLEN hash").int(), 2);
    }
}

#[test]
fn cut_offs_filters_and_renames_apply_to_every_form() {
    let folder = write_log(&launch());
    let last = converted(&folder, "rdb", ".").0["last_position"].clone();
    let before = format!(". --before {} --not-match k[01]", last.as_str().unwrap());
    for form in FORMS {
        let (report, server) = converted(&folder, form, &before);
        assert_eq!(keys(&server), "0:in-base 0:k2 2:k3 2:k4");
        assert_eq!(report["filtered_out"], 2);
        let (_, server) = converted(&folder, form, ". --db 2 --map-db 2=1 --rename k=n");
        assert_eq!(keys(&server), "1:n3 1:n4 1:n5");
    }
}

#[test]
fn an_expiry_is_shifted_once_and_an_expired_key_can_be_kept() {
    let folder = stock_log("SET late 1 PXAT 9000000000000; SET gone 1 PXAT 5; APPEND gone 2");
    for form in FORMS {
        for way in ["", " --target redis-6.2"] {
            let (_, server) = converted(&folder, form, &format!(". --expiry +1s{way}"));
            assert_eq!(keys(&server), "0:late");
            assert_eq!(server.client().run("PEXPIRETIME late").int(), 9000000001000);
        }
        let (_, server) = converted(&folder, form, ". --expiry drop");
        assert_eq!(server.client().run("GET gone").text(), "12");
    }
}

#[test]
fn an_output_with_no_keys_loads() {
    let folder = stock_log("SET a 1; FLUSHALL");
    for form in FORMS {
        assert_eq!(keys(&converted(&folder, form, ".").1), "");
    }
}

fn piped(input: &[u8], options: &str) -> Vec<u8> {
    let mut command = Command::new(AOFTOOL);
    command
        .args(["convert", "-", "-o", "-"])
        .args(options.split(' '));
    let command = command.stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut child = command.stderr(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(input).unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(
        output.status.success() && output.stderr.starts_with(b"wrote -"),
        "{output:?}"
    );
    output.stdout
}

#[test]
fn each_form_goes_through_pipes_and_is_known_by_its_bytes() {
    let folder = stock_log("SET a 1");
    let log = fs::read(folder.join("appendonly.aof")).unwrap();
    let mut hybrid = piped(&piped(&log, "--to RDB --compress lz4"), "--to hybrid");
    write_command(&mut hybrid, &["SET", "b", "2"]);
    fs::write(folder.join("misnamed.rdb"), &hybrid).unwrap();
    fs::write(folder.join("piped"), piped(&hybrid, "--to aof")).unwrap();
    for input in ["misnamed.rdb", "piped"] {
        assert_eq!(keys(&converted(&folder, "rdb", input).1), "0:a 0:b");
    }
}

#[test]
fn a_folder_with_only_an_rdb_is_that_rdb() {
    let launch = launch().set("appendonly", "no");
    let mut server = launch.start();
    server.client().run_ok("SET a 1");
    server.client().run_ok("SAVE");
    server.terminate();
    let folder = launch.folder();
    assert_eq!(keys(&converted(folder, "aof", ".").1), "0:a");
    assert_refused(
        folder,
        "convert . --to aof -o new --before 1:0",
        "one moment",
    );
    folder.copy_in(&folder.join("dump.rdb"), "other.rdb");
    assert_refused(folder, "convert . --to aof -o new", "more than one RDB");
}

#[test]
fn nothing_is_overwritten_unasked_and_the_input_never() {
    let folder = write_log(&launch());
    fs::write(folder.join("out"), "precious").unwrap();
    assert_refused(&folder, "convert . --to rdb -o out", "--force");
    for output in [MANIFEST, "appendonlydir/new.rdb"] {
        assert_refused(
            &folder,
            &format!("convert . --to rdb --force -o {output}"),
            "never changed",
        );
    }
    assert_refused(
        &folder,
        "convert . --to aof --compress lz4 -o new",
        "only with --to rdb",
    );
    let single = stock_log("SET a 1");
    assert_refused(
        &single,
        "convert . --to aof --force -o appendonly.aof",
        "never changed",
    );
}

#[test]
fn damage_gives_no_output_but_a_torn_tail_does() {
    let folder = write_log(&launch());
    replace(&folder, "incr.aof", "value-1", "valuE-1");
    let (status, text) = aoftool(&folder, "convert . --to rdb -o out");
    assert!(status == 1 && text.contains("aoftool repair"), "{text}");
    assert!(!folder.join("out").exists());

    let torn = stock_log("SET a 1; SET b 2");
    edit(&torn, "appendonly.aof", |bytes| {
        bytes.truncate(bytes.len() - 3)
    });
    let (report, server) = converted(&torn, "rdb", ".");
    assert_eq!(keys(&server), "0:a");
    assert_eq!(report["torn_bytes"], 24);
}

#[test]
fn some_other_file_is_not_taken_for_an_empty_log() {
    let folder = Folder::new();
    for bytes in [
        &b"port 6379\n"[..],
        b"\x1f\x8b\x08\0gzip",
        b"*3\r\n$3\r\nSE",
    ] {
        fs::write(folder.join("other"), bytes).unwrap();
        assert_refused(&folder, "convert other --to rdb -o out", "no AOF or RDB");
    }
}
