use std::fs;

use holdfast_format::rdb::Attributes;

use super::*;

fn report(file: &NamedTempFile, options: &[&str]) -> Value {
    json_lines(
        rdbtool(&["memory", "--json"])
            .arg(file.path())
            .args(options),
    )
    .remove(0)
}

/// Each whole prefix with its count of keys, in order of name.
fn prefixes(report: &Value) -> Vec<String> {
    let (mut found, mut unseen) = (Vec::new(), vec![(String::new(), &report["prefixes"])]);
    while let Some((path, node)) = unseen.pop() {
        for child in node["children"].as_array().into_iter().flatten() {
            let path = format!("{path}{}", child["name"].as_str().unwrap());
            found.push(format!("{path} {}", child["keys"]));
            unseen.push((path, child));
        }
    }
    found.sort();
    found
}

/// A different word for each number, with no digit in it.
fn word(number: u32) -> String {
    number
        .to_string()
        .bytes()
        .map(|digit| char::from(digit - b'0' + b'k'))
        .collect()
}

#[test]
fn ids_and_rare_words_fold_and_counts_stay_exact_in_any_order() {
    let mut names: Vec<_> = (0..12_000)
        .flat_map(|n| {
            let name = word(n);
            [
                format!("user:{n}:cart"),
                format!("user:{n}"),
                format!("login:{name}:seen"),
                format!("{name}:x"),
                name,
            ]
        })
        .collect();
    let report_of = |names: &[String]| {
        report(
            &file_of(|rdb| names.iter().for_each(|name| put_string(rdb, name, "v"))),
            &[],
        )
    };
    let forwards = report_of(&names);
    let expected = [
        "* 12000",
        "*:x 12000",
        "login:*:seen 12000",
        "user: 24000",
        "user:* 12000",
        "user:*:cart 12000",
    ];
    assert_eq!(prefixes(&forwards), expected);
    names.reverse();
    assert_eq!(report_of(&names)["prefixes"], forwards["prefixes"]);
}

#[test]
fn separators_can_be_chosen() {
    let file = file_of(|rdb| {
        ["a/1::x", "a/2::y", "b:c"]
            .into_iter()
            .for_each(|name| put_string(rdb, name, ""))
    });
    let found = report(&file, &["--separator", "/", "--separator", "::"]);
    assert_eq!(
        prefixes(&found),
        ["a/*:: 2", "a/*::x 1", "a/*::y 1", "b:c 1"]
    );
}

#[test]
fn keys_are_ranked_and_banded_by_expiry() {
    const NOW: i64 = 1_800_000_000_000;
    let file = file_of(|rdb| {
        let expiries = [
            Some(NOW - 1),
            Some(NOW),
            Some(NOW + 60_000),
            Some(i64::MAX),
            None,
        ];
        for (number, expires_at) in expiries.into_iter().enumerate() {
            rdb.attributes(&Attributes {
                expires_at,
                ..Attributes::default()
            });
            put_string(rdb, format!("k{number}"), vec![b'x'; 100 << number]);
        }
    });
    let found = report(&file, &["--top", "2", "--as-of", &NOW.to_string()]);
    let column = |table: &str, name: &str| -> Value {
        found[table]
            .as_array()
            .unwrap()
            .iter()
            .map(|row| row[name].clone())
            .collect()
    };
    assert_eq!(column("expiry", "keys"), json!([1, 1, 1, 0, 0, 0, 0, 1, 1]));
    assert_eq!(column("largest", "key"), json!(["k4", "k3"]));
    assert_eq!(column("largest", "length"), json!([1600, 800]));
    assert_eq!(column("types", "bytes"), json!([found["bytes"]]));
    assert_eq!(found["expired_bytes"], found["expiry"][0]["bytes"]);
}

#[test]
fn every_type_and_no_key_at_all_are_reported() {
    let (status, text, _) = run(&mut rdbtool(&["memory", "redis8-extras.rdb"]));
    assert_eq!(status, 0);
    for part in [
        "5 keys",
        "count as stored",
        "module  vectors",
        "stream  stream",
        "fields:",
    ] {
        assert!(text.contains(part), "{text}");
    }
    let (_, text, _) = run(&mut rdbtool(&["memory", "redis8-extras.rdb", "--db", "9"]));
    assert_eq!(
        text,
        "redis8-extras.rdb: 0 keys would take about 0 B in Holdfast\n"
    );
}

#[test]
fn the_page_is_bounded_and_names_stay_text() {
    let hostile = "</script><!--<img src=x>{{script}}";
    let file = file_of(|rdb| {
        put_string(rdb, hostile, vec![0; 1 << 20]);
        for n in 0..5000 {
            let name = format!(
                "{}:{}:{}:{}",
                word(n % 20),
                word(n / 20 % 20),
                word(n / 400),
                "<".repeat(900)
            );
            put_string(rdb, name, "v");
        }
    });
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("report.html");
    let mut command = rdbtool(&["memory", "--top", "10000", "--html"]);
    assert_eq!(run(command.args([&path, file.path()])).0, 0);
    let page = fs::read_to_string(&path).unwrap();
    assert!(page.len() < 2 << 20 && page.contains("default-src 'none'"));
    let (_, data) = page.split_once("id=\"findings\">").unwrap();
    let data: Value = data[..data.find('<').unwrap()].parse().unwrap();
    assert_eq!(data["largest"][0]["key"], hostile);

    assert!(run(&mut command).2.contains("--force"));
    assert_eq!(run(command.arg("--force")).0, 0);
}
