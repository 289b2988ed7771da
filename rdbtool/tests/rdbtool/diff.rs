use holdfast_format::rdb::Attributes;

use super::*;

fn diff(a: &NamedTempFile, b: &NamedTempFile, options: &[&str]) -> (i32, String) {
    let (status, out, error) = run(rdbtool(&["diff"]).args([a.path(), b.path()]).args(options));
    (status, out + &error)
}

fn put_members(encoder: &mut Encoder<Vec<u8>>, encoding: Encoding, members: &[&str]) {
    encoder.begin_value(encoding, Some(b"k"));
    let per_row = if encoding == Encoding::Hash { 2 } else { 1 };
    encoder.length(members.len() as u64 / per_row);
    members
        .iter()
        .for_each(|member| encoder.string(member.as_bytes()));
}

#[test]
fn the_same_data_from_each_server_is_equal() {
    for other in ["redis72-core.rdb", "redis8-core.rdb", "valkey9-core.rdb"] {
        let outcome = run(&mut rdbtool(&["diff", "redis6-core.rdb", other]));
        assert_eq!(outcome, (0, "equal: 21 keys\n".into(), String::new()));
    }
    assert_eq!(
        run(&mut rdbtool(&[
            "diff",
            "redis8-extras.rdb",
            "redis8-extras.rdb"
        ]))
        .0,
        0
    );
}

#[test]
fn differences_come_by_database_and_name() {
    let a = file_of(|rdb| {
        rdb.function(b"#!lua name=lib\nold");
        for key in ["timed", "same", "retyped", "gone\x1b[2J", "edited", "moved"] {
            put_string(rdb, key, "1");
        }
    });
    let b = file_of(|rdb| {
        rdb.function(b"#!lua name=lib\nnew");
        rdb.select(3);
        put_string(rdb, "moved", "1");
        rdb.select(0);
        put_string(rdb, "edited", "01");
        put_string(rdb, "same", "1");
        rdb.begin_value(Encoding::List, Some(b"retyped"));
        rdb.length(1);
        rdb.string(b"1");
        rdb.attributes(&Attributes {
            expires_at: Some(5),
            ..Attributes::default()
        });
        put_string(rdb, "timed", "1");
    });
    let expected = r#"~ library "lib"
~ db 0 string "edited": value
- db 0 string "gone\x1b[2J"
- db 0 string "moved"
~ db 0 list "retyped": type
~ db 0 string "timed": expiry
+ db 3 string "moved"
different: 1 key added, 2 removed, 3 changed, 1 equal
  function libraries that differ: 1
"#;
    assert_eq!(diff(&a, &b, &[]), (1, expected.into()));

    let (_, text) = diff(&a, &b, &["--json", "--match", "timed"]);
    let lines: Vec<Value> = text.lines().map(|line| line.parse().unwrap()).collect();
    assert_eq!(lines[1]["aspects"], json!(["expiry"]));
    assert_eq!(lines[1]["b"], json!({ "type": "string", "expires_at": 5 }));
    assert_eq!(
        (&lines[2]["status"], &lines[2]["changed"]),
        (&json!("different"), &json!(1))
    );
    assert!(!diff(&a, &b, &["--expiry", "drop"]).1.contains("timed"));
}

#[test]
fn order_counts_only_in_a_list_and_boundaries_always() {
    use Encoding::{Hash, List, Set};
    for (encoding, a, b, status) in [
        (Set, &["a", "b"][..], &["b", "a"][..], 0),
        (Hash, &["a", "1", "b", "2"], &["b", "2", "a", "1"], 0),
        (List, &["a", "b"], &["b", "a"], 1),
        (List, &["ab", "c"], &["a", "bc"], 1),
        (List, &["a"], &["a", ""], 1),
        (Set, &["0"], &["-0"], 1),
        (Hash, &["a", "1", "b", "2"], &["a", "2", "b", "1"], 1),
        (Hash, &["a", "b"], &["b", "a"], 1),
    ] {
        let [first, second] = [a, b].map(|each| file_of(|rdb| put_members(rdb, encoding, each)));
        assert_eq!(diff(&first, &second, &[]).0, status, "{a:?} {b:?}");
    }
}

#[test]
fn what_no_client_could_tell_apart_is_equal() {
    let scored = |score: f64, idle_seconds| {
        file_of(|rdb| {
            rdb.attributes(&Attributes {
                idle_seconds,
                ..Attributes::default()
            });
            put_members(rdb, Encoding::SortedSet, &["member"]);
            rdb.score(score);
        })
    };
    assert_eq!(diff(&scored(0.0, None), &scored(-0.0, Some(9)), &[]).0, 0);
    assert_eq!(diff(&scored(0.0, None), &scored(5e-324, None), &[]).0, 1);
    let empty_set = file_of(|rdb| put_members(rdb, Encoding::Set, &[]));
    assert_eq!(
        diff(&empty_set, &file_of(|_| ()), &[]),
        (0, "equal: 0 keys\n".into())
    );
}

#[test]
fn a_module_s_values_are_compared() {
    let module = |text: &str| {
        file_of(|rdb| {
            rdb.begin_value(Encoding::Module, Some(b"k"));
            [1 << 40, 5]
                .into_iter()
                .for_each(|number| rdb.length(number));
            rdb.string(text.as_bytes());
            rdb.length(0);
        })
    };
    assert_eq!(diff(&module("a"), &module("a"), &[]).0, 0);
    assert!(
        diff(&module("a"), &module("b"), &[])
            .1
            .starts_with("~ db 0 module \"k\": value\n")
    );
}

#[test]
fn a_few_changes_are_found_among_many_batches() {
    let a = file_of(|rdb| (0..40_000).for_each(|n| put_string(rdb, format!("key:{n}"), "value")));
    let b = file_of(|rdb| {
        for n in (100..40_200).rev() {
            put_string(
                rdb,
                format!("key:{n}"),
                if n % 1000 == 0 { "other" } else { "value" },
            );
        }
    });
    let (_, text) = diff(&a, &b, &[]);
    assert!(
        text.ends_with("200 keys added, 100 removed, 39 changed, 39861 equal\n"),
        "{text}"
    );
    assert!(
        text.lines()
            .filter_map(|line| line.split('"').nth(1))
            .is_sorted()
    );
}

#[test]
fn only_a_difference_exits_with_one() {
    let once = file_of(|rdb| put_string(rdb, "k", "v"));
    let twice = file_of(|rdb| (0..2).for_each(|_| put_string(rdb, "k", "v")));
    for (a, b) in [(&once, &twice), (&twice, &once), (&twice, &twice)] {
        let (status, message) = diff(a, b, &[]);
        assert!(
            status == 2 && message.contains("duplicate key"),
            "{message}"
        );
    }
    assert_eq!(
        run(&mut rdbtool(&["diff", "redis6-core.rdb", "absent.rdb"])).0,
        2
    );
    assert_eq!(run(&mut rdbtool(&["diff", "-", "-"])).0, 2);

    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let (status, _, message) = run(rdbtool(&["diff", "redis6-core.rdb"])
        .arg(once.path())
        .stdout(writer));
    assert_eq!((status, &*message), (1, ""));
}
