//! `export`, `import` and `get`.

use std::fs;

use tempfile::TempDir;

use super::*;

/// A folder for `in.jsonl`, and the `out.rdb` that is made of it.
struct Work(TempDir);

impl Work {
    fn with(input: impl AsRef<[u8]>) -> Self {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("in.jsonl"), input).unwrap();
        Self(folder)
    }

    fn imported(input: impl AsRef<[u8]>) -> Self {
        let work = Self::with(input);
        work.output("import in.jsonl -o out.rdb");
        work.output("verify out.rdb");
        work
    }

    fn command(&self, line: &str) -> Command {
        let mut command = rdbtool(&line.split(' ').collect::<Vec<_>>());
        command.current_dir(&self.0);
        command
    }

    fn output(&self, line: &str) -> String {
        let (status, out, error) = run(&mut self.command(line));
        assert_eq!(status, 0, "{line}: {out}{error}");
        out
    }

    fn refusal(&self, line: &str) -> String {
        let (status, out, error) = run(&mut self.command(line));
        assert_eq!((status, &*out), (2, ""), "{error}");
        error
    }
}

/// Every form that a line can take, each as it is exported.
const EVERY_FORM: &str = r##"{"type":"function","value":"#!lua name=lib\nredis.register_function('f', function() end)"}
{"type":"module_aux","value":{"module":"AAAAAAAAA","data":"AQIBAA=="}}
{"db":0,"key":"é \"\\","type":"string","expires_at":4102444800000,"idle_seconds":7,"value":"\u001b[2J\u007f\u009b\u202e日本"}
{"type":"key_metadata","value":{"key":"tagged","data":"AQEAAAAA"}}
{"db":0,"key":"tagged","type":"string","expires_at":4102444800000,"value":""}
{"db":0,"key":{"base64":"/wA="},"type":"list","frequency":5,"value":["1","01","{\"a\\\":\"0123456789\"}",{"base64":"AA=="}]}
{"db":0,"key":"sorted","type":"set","value":["1","2"]}
{"db":0,"key":"unsorted","type":"set","value":["2","1"]}
{"db":0,"key":"z","type":"zset","value":{"low":"-inf","$base64:/w==":1e-7,"high":"inf"}}
{"db":0,"key":"z2","type":"zset","value":{"b":1.5,"a":-0}}
{"db":3,"key":"z","type":"hash","value":{"$base64:JGJhc2U2NDo=":{"base64":"/w=="},"f":{"value":"v","expires_at":4102444800000}}}
{"db":3,"key":"old","type":"stream","value":{"entries":[],"last_id":"5-0","groups":[]}}
{"db":3,"key":"s","type":"stream","value":{"entries":[{"id":"1-1","fields":{"a":"1"}},{"id":"2-0","fields":["a","1","a","2"]}],"last_id":"3-0","max_deleted_id":"3-0","entries_added":3,"groups":[{"name":{"base64":"/w=="},"last_delivered_id":"2-0","entries_read":2,"pending":[{"id":"1-1","delivered_at":5,"deliveries":2},{"id":"2-0","delivered_at":0,"deliveries":1}],"consumers":[{"name":"c","seen_at":6,"active_at":5,"pending":["1-1"]},{"name":"d","seen_at":6,"active_at":-1,"pending":[]}],"released":["2-0"]},{"name":"idle","last_delivered_id":"0-0","pending":[],"consumers":[]}],"idempotency":{"seconds":60,"max_size":100,"producers":[{"name":"p","messages":[{"name":"m","id":"1-1"}]}],"added":1,"duplicates":0}}}
"##;

#[test]
fn every_form_survives_import_and_export() {
    let work = Work::imported(EVERY_FORM);
    assert_eq!(work.output("export out.rdb"), EVERY_FORM);
    assert!(!work.output("export out.rdb --match z").contains("metadata"));
}

#[test]
fn export_then_import_changes_no_fixture() {
    let files = fs::read_dir(FIXTURES)
        .unwrap()
        .map(|file| file.unwrap().path());
    let files: Vec<_> = files
        .filter(|path| path.extension() == Some("rdb".as_ref()))
        .collect();
    assert!(files.len() >= 10);
    for file in files {
        let (status, first, _) = run(rdbtool(&["export"]).arg(&file));
        assert!(status == 0 && first.lines().all(|line| line.parse::<Value>().is_ok()));
        assert_eq!(
            Work::imported(&first).output("export out.rdb"),
            first,
            "{file:?}"
        );
    }
}

#[test]
fn values_that_are_written_in_pieces_survive() {
    let numbers = || (0..150_000).map(|number| format!("element {number}"));
    let entry = |number: usize| json!({"id": format!("{number}-0"), "fields": {"f": "x".repeat(number % 90)}});
    let entries: Vec<_> = (1..1000).map(entry).collect();
    let values = [
        ("list", json!(numbers().collect::<Vec<_>>())),
        ("string", json!("é\n".repeat(500_000))),
        ("string", json!({"base64": "/wD+".repeat(500_000)})),
        (
            "stream",
            json!({"entries": entries, "last_id": "999-0", "groups": []}),
        ),
    ];
    let lines: Vec<_> = (values.iter().enumerate())
        .map(|(db, (kind, value))| json!({"db": db, "key": "k", "type": kind, "value": value}))
        .collect();
    let work = Work::imported(
        lines
            .iter()
            .map(Value::to_string)
            .collect::<Vec<_>>()
            .join("\n"),
    );
    assert!(json_lines(&mut work.command("export out.rdb")) == lines);
    assert!(work.output("get out.rdb k --db 1") == "é\\n".repeat(500_000) + "\n");
}

#[test]
fn a_file_is_taken_as_users_save_it() {
    let edited = "\u{feff}{\"value\": 1.50, \"key\": 7, \"expires_at\": null}\r\n\r\n  {\r\n \"type\": \"ZSET\",\r\n \
        \"value\": {\"a\": \"2\"}, \"db\": \"1\", \"expires_at\": 4.1e12, \"key\": \"z\"\r\n}\r\n\
        {\"key\":\"s\",\"type\":\"stream\",\"value\":{\"entries\":[{\"id\":5,\"fields\":{\"n\":1}}]}}";
    let expected = r#"{"db":0,"key":"7","type":"string","value":"1.50"}
{"db":1,"key":"z","type":"zset","expires_at":4100000000000,"value":{"a":2}}
{"db":0,"key":"s","type":"stream","value":{"entries":[{"id":"5-0","fields":{"n":"1"}}],"last_id":"5-0","groups":[]}}
"#;
    assert_eq!(Work::imported(edited).output("export out.rdb"), expected);
}

#[test]
fn a_fault_is_named_with_its_line_and_nothing_is_written() {
    let before = r##"{"type":"function","value":"#!lua name=lib\nredis.register_function('f', function() end)"}
{"key":"empty","type":"set","value":[]}

{"key":"first","value":"v"}"##;
    let cases = r##"{"key":"k","value":"v" => not valid JSON
{"key":"first","value":"again"} => key "first": duplicate key
{"key":"k","type":"set","value":[1,"1"]} => duplicate member
{"key":"k","type":"hash","value":{"f":1,"f":2}} => duplicate member or field
{"key":"k","type":"zset","value":{"a":1,"a":2}} => duplicate member
{"key":"k","type":"zset","value":{"a":"nan"}} => expected a score
{"key":"k","value":"v","\u001b":1} => unknown member
{"key":"k","key":"l","value":"v"} => "key" is given twice
{"value":"v"} => "key" is missing
{"key":"k","value":["a"]} => "type" is missing
{"key":"k","type":"tree","value":1} => one of the types
{"key":"k","type":"list","value":[true]} => expected a string or a number, not true
{"key":"k","type":"string","value":{"base64":"*"}} => bad base64
{"key":"\ud800","value":"v"} => not valid JSON
{"key":"k","db":-1,"value":"v"} => "db" to be a whole number
{"key":"k","type":"module","value":{"dump":"AAAA"}} => bad "dump"
{"type":"module_aux","value":{"data":"AQICAP8="}} => bytes after the record
{"type":"key_metadata","value":{"key":"k","data":"AA=="}} => must come next
{"type":"function","value":"#!lua name=lib\nredis.register_function('f', function() end)"} => already exists
{"type":"function","value":"return 1"} => Missing library metadata
{"type":"function","value":"#!lua name=bad\n)"} => Error compiling
[{"key":"k","value":"v"}] => splits an array
STREAM"entries":[{"id":2,"fields":[1,1]},{"id":1,"fields":[1,1]}]}} => 1-0 is not above 2-0
STREAM"entries":[{"id":2,"fields":{}}]}} => one field or more
STREAM"entries":[{"id":2,"fields":[1,1]}],"last_id":1}} => "last_id" is below 2-0
STREAM"entries":[{"id":2,"fields":[1,1]}],"entries_added":0}} => "entries_added" is below 1
STREAM"idempotency":{"seconds":86401}}} => out of range
STREAM"idempotency":{"max_size":0}}} => out of range
STREAM"idempotency":{"producers":[{"name":"p"},{"name":"p"}]}}} => a producer repeats
{"key":"k","value":1,"idle_seconds":18446744073709551615} => in its range
STREAM"groups":[{"name":"g"},{"name":"g"}]}} => a group repeats
STREAM"groups":[{"name":"g","pending":[{"id":1}]}]}} => has no consumer
STREAM"groups":[{"name":"g","consumers":[{"name":"c","pending":[1]}]}]}} => not pending"##;
    let cases = cases.replace("STREAM", r#"{"key":"k","type":"stream","value":{"#);
    for (line, cause) in cases.lines().map(|case| case.split_once(" => ").unwrap()) {
        let work = Work::with(format!(
            "{before}\n{line}\n{{\"key\":\"last\",\"value\":1}}"
        ));
        let error = work.refusal("import in.jsonl -o out.rdb");
        assert!(
            error.contains("in.jsonl: line 5: ") && error.contains(cause),
            "{line}: {error}"
        );
        assert_eq!(fs::read_dir(&work.0).unwrap().count(), 1);
    }
    for (bytes, cause) in [
        (&b"\xff\xfe{\0"[..], "UTF-16"),
        (b"\n\xe9", "line 2: not UTF-8"),
        (&sound_file(), "rdbtool convert"),
    ] {
        assert!(
            Work::with(bytes)
                .refusal("import in.jsonl -o out.rdb")
                .contains(cause)
        );
    }
}

#[test]
fn import_picks_the_most_portable_version_unless_told() {
    let hash = |time: i64| {
        json!({"key": "h", "type": "hash", "value": {"f": {"value": 1, "expires_at": time}}})
            .to_string()
    };
    let stream = r#"{"key":"s","type":"stream","value":{"entries_added":9}}"#;
    for (line, options, start) in [
        (r#"{"key":"k","value":1}"#, "", &b"REDIS0011"[..]),
        (stream, " --target redis-6.2", b"REDIS0009"),
        (&hash(1 << 45), "", b"REDIS0012"),
        (&hash(1 << 50), "", b"VALKEY080"),
        (&hash(1 << 45), " --target valkey-9", b"VALKEY080"),
        (
            &hash(1 << 45),
            " --target redis-7.2 --expiry drop",
            b"REDIS0011",
        ),
        (stream, " --compress lz4", b"\x04\x22\x4d\x18"),
    ] {
        let work = Work::with(line);
        work.output(&format!("import in.jsonl -o out.rdb{options}"));
        assert!(
            fs::read(work.0.path().join("out.rdb"))
                .unwrap()
                .starts_with(start),
            "{line}{options}"
        );
    }
    let error = Work::with(hash(1 << 45)).refusal("import in.jsonl -o out.rdb --target redis-7.2");
    assert!(error.contains("field expiry"), "{error}");
}

#[test]
fn import_filters_and_says_what_it_leaves_out() {
    let work = Work::with(
        r#"{"key":"a","value":1} {"key":"b","value":2} {"key":"c","type":"list","value":[]}"#,
    );
    let report = work.output("import in.jsonl -o out.rdb --not-match a");
    assert!(report.contains("1 that had no elements"), "{report}");
    let expected = "{\"db\":0,\"key\":\"b\",\"type\":\"string\",\"value\":\"2\"}\n";
    assert_eq!(work.output("export out.rdb"), expected);
}

#[test]
fn keys_stay_text_in_csv() {
    let work = Work::imported(
        r#"{"key":"=1+1","value":"abc","expires_at":0}
        {"key":" @a;-b,\"\r\n\u001b","type":"list","value":[1,2]}"#,
    );
    let expected = r#"db,key,type,size,elements,expires_at
0,\x3d1+1,string,3,,1970-01-01T00:00:00.000Z
0," \x40a;\x2db,\""\r\n\x1b",list,14,2,
"#;
    assert_eq!(work.output("export out.rdb --format csv"), expected);
}

#[test]
fn get_prints_one_value_or_says_why_not() {
    let work = Work::imported(EVERY_FORM);
    assert_eq!(
        work.output("get out.rdb z --db 0"),
        "low\t-inf\n\\xff\t1e-7\nhigh\tinf\n"
    );
    assert!(
        work.output("get out.rdb z --db 3")
            .ends_with("f\tv\texpires 2100-01-01T00:00:00.000Z\n")
    );
    assert!(
        work.output("get out.rdb s")
            .starts_with("1-1\ta\t1\n2-0\ta\t1\ta\t2\nlast ID\t3-0\n")
    );
    assert_eq!(
        work.output(r"get out.rdb --escaped \xff\x00"),
        concat!("1\n01\n", r#"{\"a\\\":\"0123456789\"}"#, "\n\\x00\n")
    );
    let line = work.output("get out.rdb s --json");
    assert!(line.ends_with("}\n") && EVERY_FORM.ends_with(&line));
    let raw = work
        .command("get out.rdb --raw")
        .arg("é \"\\")
        .output()
        .unwrap();
    assert_eq!(raw.stdout, "\x1b[2J\x7f\u{9b}\u{202e}日本".as_bytes());
    for (arguments, cause) in [
        ("z", "databases 0, 3"),
        ("absent", "there is no key \"absent\""),
        ("s --db 0", "passes the filters"),
        ("s --raw", "type is stream"),
    ] {
        assert!(
            work.refusal(&format!("get out.rdb {arguments}"))
                .contains(cause)
        );
    }
}
