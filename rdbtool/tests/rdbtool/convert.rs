use std::fs;

use holdfast_format::listpack::Listpack;
use holdfast_format::rdb::{Decoder, Directive, Encoder, Encoding, Item, Record, Scratch, Target};
use tempfile::TempDir;

use super::*;

const IN_2100: i64 = 4_102_444_800_000;

/// A folder with the fixtures that these tests use, and whatever they add.
struct Bench(TempDir);

impl Bench {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        for name in [
            "redis6-core",
            "redis8-core",
            "redis8-extras",
            "valkey9-extras",
        ] {
            let fixture = Path::new(FIXTURES).join(format!("{name}.rdb"));
            fs::copy(fixture, folder.path().join(name)).unwrap();
        }
        Self(folder)
    }

    fn with(self, name: &str, target: Target, fill: impl FnOnce(&mut Encoder<Vec<u8>>)) -> Self {
        let rdb = rdb_of(target.version(), false, fill);
        fs::write(self.0.path().join(name), rdb).unwrap();
        self
    }

    /// Strings, each written as `DB KEY VALUE`.
    fn with_strings(self, name: &str, strings: &[&str]) -> Self {
        self.with(name, Target::Redis72, |out| {
            for words in strings.iter().map(|line| Vec::from_iter(line.split(' '))) {
                out.select(words[0].parse().unwrap());
                out.begin_value(Encoding::String, Some(words[1].as_bytes()));
                out.string(words[2].as_bytes());
            }
        })
    }

    /// Writes `out`, and gives the exit status and all that was printed.
    fn run(&self, line: &str) -> (i32, String) {
        let _ = fs::remove_file(self.0.path().join("out"));
        let arguments: Vec<_> = line.split(' ').chain(["-o", "out"]).collect();
        let (status, out, error) = run(rdbtool(&arguments).current_dir(&self.0));
        let is_written = self.0.path().join("out").exists();
        assert_eq!(is_written, status == 0, "{out}{error}");
        (status, out + &error)
    }

    #[track_caller]
    fn fails(&self, line: &str, status: i32, words: &[&str]) {
        let (found, text) = self.run(line);
        assert!(
            found == status && words.iter().all(|word| text.contains(word)),
            "{found} {text}"
        );
    }

    #[track_caller]
    fn output(&self, line: &str) -> Vec<u8> {
        let (status, text) = self.run(line);
        assert_eq!(status, 0, "{text}");
        assert_eq!(run(rdbtool(&["verify", "out"]).current_dir(&self.0)).0, 0);
        fs::read(self.0.path().join("out")).unwrap()
    }
}

fn records(file: &[u8]) -> impl Iterator<Item = Record<'_>> {
    let mut decoder = Decoder::new(file).unwrap();
    std::iter::from_fn(move || Some(decoder.next_record().unwrap()))
        .take_while(|record| !matches!(record, Record::Other(Directive::End { .. })))
}

/// A line for each item of each key but a stream, in order.
fn items(file: &[u8]) -> Vec<String> {
    let mut lines = Vec::new();
    for record in records(file) {
        let Record::Key(key) = record else { continue };
        let name = key.key.to_vec().unwrap();
        let _ = key.value.for_each_item(&mut Scratch::default(), |item| {
            let rest = match item {
                Item::Single(_) => String::new(),
                Item::Scored { score, .. } => format!(" {score}"),
                Item::Field {
                    value, expires_at, ..
                } => {
                    format!(" {} {expires_at:?}", value.text().escape_ascii())
                }
            };
            let (name, item) = (name.escape_ascii(), item.name().to_vec());
            lines.push(format!("{} {name} {}{rest}", key.db, item.escape_ascii()));
            Ok::<_, holdfast_format::rdb::Cause>(())
        });
    }
    lines
}

fn aux(file: &[u8]) -> Vec<(String, String)> {
    let text = |bytes| String::from_utf8(bytes).unwrap();
    let fields = holdfast_durable::snapshot::read_aux(file)
        .unwrap()
        .into_iter();
    fields
        .map(|(name, value)| (text(name), text(value)))
        .collect()
}

#[test]
fn every_target_gets_the_same_data_in_encodings_that_it_reads() {
    let bench = Bench::new();
    for name in ["redis6-core", "redis8-core"] {
        let expected = items(&fs::read(bench.0.path().join(name)).unwrap());
        assert!(expected.len() > 40);
        for target in Target::ALL {
            let file = bench.output(&format!("convert {name} --target {target}"));
            assert_eq!(items(&file), expected, "{name} {target}");
            assert!(records(&file).all(|record| match record {
                Record::Key(key) => target.reads(key.value.encoding()),
                Record::Other(_) => true,
            }));
        }
    }
}

#[test]
fn the_version_is_the_oldest_that_holds_everything() {
    let bench = Bench::new();
    for (line, header) in [
        ("redis6-core", "REDIS0009"),
        ("redis8-core", "REDIS0011"),
        ("valkey9-extras --expiry drop", "REDIS0011"),
        ("valkey9-extras", "REDIS0012"),
        ("redis8-extras", "REDIS0014"),
        ("redis8-core --target redis-8", "REDIS0012"),
        ("redis8-extras --target redis-8", "REDIS0014"),
        ("redis8-core --target valkey-9", "VALKEY080"),
    ] {
        let file = bench.output(&format!("convert {line}"));
        assert!(file.starts_with(header.as_bytes()), "{line}");
    }
}

#[test]
fn what_the_target_cannot_hold_is_named_whether_refused_or_lost() {
    let (bench, line) = (Bench::new(), "convert redis8-extras --target redis-6.2");
    let names = [
        "\"lib\"",
        "\"fields:small\"",
        "\"array\"",
        "\"vectors\"",
        "XNACK",
    ];
    bench.fails(line, 2, &names);
    bench.fails(&format!("{line} --allow-loss"), 0, &names);
    let file = bench.output(&format!("{line} --allow-loss"));
    assert!(items(&file).contains(&"0 fields:small timed 2 None".into()));
    assert!(file.windows(14).any(|bytes| bytes == b"xnack-released"));
}

#[test]
fn field_expiry_crosses_families_with_its_edits_and_limits() {
    let bench = Bench::new().with("in", Target::Valkey9, |out| {
        for (key, times) in [("gone", &[5][..]), ("h", &[-1, 5, IN_2100, i64::MAX])] {
            out.begin_value(Encoding::ExpiringHashValkey, Some(key.as_bytes()));
            out.length(times.len() as u64);
            for (field, &time) in (0..).zip(times) {
                out.integer(field);
                out.string(b"v");
                out.time(time);
            }
        }
    });
    bench.fails("convert in --target redis-8", 2, &["4199", "\"h\""]);
    assert!(bench.output("convert in").starts_with(b"VALKEY080"));
    let shifted = |latest: i64| {
        let times = [None, Some(1005), Some(IN_2100 + 1000), Some(latest)];
        Vec::from_iter(
            (0..)
                .zip(times)
                .map(|(field, at)| format!("0 h {field} v {at:?}")),
        )
    };
    let line = "in --match h --expiry +1s";
    let redis = bench.output(&format!("convert {line} --target redis-7.4 --allow-loss"));
    assert_eq!(items(&redis), shifted(Target::LATEST_REDIS_FIELD_EXPIRY));
    assert_eq!(
        items(&bench.output(&format!("salvage {line}"))),
        shifted(i64::MAX)
    );

    let without = bench.output("convert in --target redis-7.2 --allow-loss");
    assert_eq!(
        items(&without),
        ["0 h 0 v None", "0 h 2 v None", "0 h 3 v None"]
    );
}

#[test]
fn a_repeated_key_is_refused_or_settled_and_in_one_file_it_is_damage() {
    let bench = (Bench::new().with_strings("a", &["0 k a", "1 k other"]))
        .with_strings("b", &["0 k b", "0 j b"])
        .with_strings("twice", &["0 k 1", "1 k 2", "0 k 3"]);
    bench.fails(
        "convert a b",
        2,
        &["1 key would", "\"k\" in database 0 of b"],
    );
    let merged = |how| items(&bench.output(&format!("convert a b --on-conflict {how}")));
    assert_eq!(merged("first"), ["0 k a", "1 k other", "0 j b"]);
    assert_eq!(merged("last"), ["1 k other", "0 k b", "0 j b"]);
    bench.fails("convert twice --on-conflict last", 1, &["duplicate key"]);
}

#[test]
fn renames_take_the_longest_prefix_once_and_their_collisions_are_caught() {
    let bench = Bench::new().with_strings("in", &["0 a:1 x", "0 b:1 y", "0 a=b z", "3 a:1 w"]);
    let line = r"convert in --rename a=b --rename b=a --rename a\==c --map-db 3=0,0=3";
    assert_eq!(
        items(&bench.output(line)),
        ["3 b:1 x", "3 a:1 y", "3 cb z", "0 b:1 w"]
    );
    bench.fails("convert in --rename a:=b:", 2, &["\"a:1\"", "\"b:1\""]);
    bench.fails("convert in --map-db 3=0", 2, &["\"a:1\" in database 3"]);
    bench.fails("convert in --map-db 3=0,3=1", 2, &["twice"]);
}

#[test]
fn libraries_merge_unless_they_clash() {
    let mut bench = Bench::new();
    for (file, library, function) in [("a", "x", "f"), ("b", "x", "g"), ("c", "y", "f")] {
        let source =
            format!("#!lua name={library}\nredis.register_function('{function}', function() end)");
        bench = bench.with(file, Target::Redis72, |out| out.function(source.as_bytes()));
    }
    let count = |line| {
        let is_library =
            |record: &Record<'_>| matches!(record, Record::Other(Directive::Function(_)));
        records(&bench.output(line)).filter(is_library).count()
    };
    assert_eq!(count("convert a a"), 1);
    assert_eq!(count("convert a b c --on-conflict last"), 2);
    bench.fails("convert a b", 2, &["\"x\" of a", "\"x\" of b"]);
    bench.fails("convert a c", 2, &["together"]);
}

#[test]
fn only_the_time_of_writing_is_carried_over() {
    let bench = Bench::new().with("in", Target::Redis72, |out| {
        for name in ["ctime", "repl-offset", "aof-base", "holdfast-save"] {
            out.aux(name.as_bytes(), b"1000");
        }
    });
    let (names, values): (Vec<_>, Vec<_>) = aux(&bench.output("convert in")).into_iter().unzip();
    assert_eq!(names, ["redis-ver", "redis-bits", "ctime", "holdfast-ver"]);
    assert_eq!(values[2], "1000");
    for command in ["convert", "salvage"] {
        let file = bench.output(&format!(
            "{command} in --expiry shift --as-of 2100-01-01T00:00:00Z"
        ));
        assert!(aux(&file).contains(&("ctime".into(), (IN_2100 / 1000).to_string())));
    }
}

#[test]
fn key_metadata_goes_wherever_its_key_goes() {
    let bench = Bench::new().with("in", Target::Redis8, |out| {
        for (key, class) in [(b"a", 1), (b"b", 9)] {
            out.key_metadata(&[1, class, 0, 0, 0, 0]);
            out.begin_value(Encoding::String, Some(key));
            out.string(b"v");
        }
    });
    bench.fails("convert in --target valkey-9", 2, &["key metadata: 2"]);
    for command in ["convert", "salvage"] {
        let file = bench.output(&format!("{command} in --match b"));
        let classes = records(&file).filter_map(|record| match record {
            Record::Other(Directive::KeyMetadata(stored)) => Some(stored[1]),
            _ => None,
        });
        assert_eq!(
            (classes.collect(), items(&file)),
            (vec![9], vec!["0 b v".into()])
        );
    }
}

#[test]
fn a_value_too_large_to_buffer_passes_between_small_ones_and_through_lz4() {
    let large = format!("0 large {}", "x".repeat(9 << 20));
    let bench = Bench::new().with_strings("in", &["0 a 1", &large, "0 z 2"]);
    bench.output("convert in --compress lz4");
    fs::rename(bench.0.path().join("out"), bench.0.path().join("packed")).unwrap();
    assert!(fs::metadata(bench.0.path().join("packed")).unwrap().len() < 1 << 20);
    for command in ["convert", "salvage"] {
        let packed = fs::File::open(bench.0.path().join("packed")).unwrap();
        let output = rdbtool(&[command, "-", "-o", "-"])
            .stdin(packed)
            .output()
            .unwrap();
        assert!(output.status.success() && items(&output.stdout) == ["0 a 1", &large, "0 z 2"]);
    }
}

#[test]
fn an_element_at_the_back_length_boundary_leaves_its_listpack() {
    let text = vec![b'x'; 16_378];
    let listpack: Listpack = [&text[..], b"1"].into_iter().collect();
    let bench = Bench::new().with("in", Target::Redis8, |out| {
        for (key, encoding) in [
            (b"h", Encoding::HashListpack),
            (b"s", Encoding::SetListpack),
            (b"z", Encoding::SortedSetListpack),
        ] {
            out.begin_value(encoding, Some(key));
            out.string(listpack.as_bytes());
        }
    });
    let file = bench.output("convert in --target redis-7.2");
    let encodings = records(&file).filter_map(|record| match record {
        Record::Key(key) => Some(key.value.encoding()),
        Record::Other(_) => None,
    });
    assert!(encodings.eq([Encoding::Hash, Encoding::Set, Encoding::SortedSet]));
    assert!(items(&file) == items(&fs::read(bench.0.path().join("in")).unwrap()));
}
