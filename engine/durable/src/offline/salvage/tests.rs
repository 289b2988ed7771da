use std::collections::BTreeMap;

use holdfast_format::rdb::{self, Attributes, Decoder, Directive, Encoder, Encoding, Record};
use holdfast_store::{Entry, Store};

use super::*;
use crate::snapshot::{Compression, LoadOptions, SaveOptions, load_rdb, verify_rdb, write_rdb};

/// Each database and key, with its expiry and its encoded value.
type Keys = BTreeMap<(u64, Vec<u8>), (Option<i64>, Vec<u8>)>;

fn keys_of(rdb: &[u8]) -> Keys {
    let (mut decoder, mut keys) = (Decoder::new(rdb).unwrap(), Keys::new());
    loop {
        match decoder.next_record().unwrap() {
            Record::Key(record) => drop(keys.insert(
                (record.db, record.key.to_vec().unwrap()),
                (
                    record.attributes.expires_at,
                    record.value.as_bytes().to_vec(),
                ),
            )),
            Record::Other(Directive::End { .. }) => return keys,
            Record::Other(_) => {}
        }
    }
}

/// Whatever the input, the output verifies and loads.
fn run(bytes: &[u8], reach: Reach) -> (Keys, Salvaged, Account) {
    let (mut out, mut account, done) = (Vec::new(), Account::default(), AtomicU64::new(0));
    let salvaged = salvage(Path::new("in"), bytes, reach, &mut out, &mut account, &done).unwrap();
    assert_eq!(verify_rdb(&out, 1).unwrap().counts.keys(), salvaged.keys);
    let options = LoadOptions {
        drop_expired_before: None,
        threads: 1,
    };
    match load_rdb(&out, &mut Store::new(16), &options, &done) {
        Err(error) => assert!(
            matches!(error.cause, LoadCause::NoSuchDatabase { .. }),
            "{error}"
        ),
        Ok(loaded) => assert_eq!(loaded.keys, salvaged.keys),
    }
    (keys_of(&out), salvaged, account)
}

/// How many of `kept` are not in `original`, and how many of `original` are not in `kept`.
fn wrong_and_missing(original: &Keys, kept: &Keys) -> (u64, usize) {
    let wrong = kept
        .iter()
        .filter(|(key, value)| original.get(key) != Some(value))
        .count();
    (wrong as u64, original.len() - (kept.len() - wrong))
}

/// A file without chunk marks, as a stock server writes it.
fn stock_file(keys: usize) -> Vec<u8> {
    let mut encoder = Encoder::new(Vec::new(), false);
    encoder.header(Version::PORTABLE);
    encoder.select(3);
    encoder.size_hint(keys as u64, 0);
    for n in 0..keys {
        let expires_at = (n % 3 == 0).then_some(4_200_000_000_000 + n as i64);
        encoder.attributes(&Attributes {
            expires_at,
            ..Attributes::default()
        });
        encoder.begin_value(Encoding::String, Some(format!("user:{n}").as_bytes()));
        encoder.string(format!("the value of user {n}").as_bytes());
    }
    encoder.end();
    let trailer = rdb::checksum(&encoder.sink).to_le_bytes();
    [&encoder.sink[..], &trailer].concat()
}

/// Two databases of two chunks each, with keys of about a kilobyte.
fn own_file(compression: Compression) -> Vec<u8> {
    let mut store = Store::new(16);
    for n in 0..3000 {
        let (key, value) = (format!("key:{n}"), format!("{n:04} ").repeat(200));
        store.dicts_mut()[n % 2 * 5].insert(Entry::string(key.as_bytes(), value.as_bytes(), None));
    }
    let options = SaveOptions {
        compression,
        checksum: true,
        aux: Vec::new(),
        now_ms: 0,
        aof_base: false,
        target: None,
        threads: 1,
    };
    let mut bytes = Vec::new();
    write_rdb(&store, &mut bytes, &options, &AtomicU64::new(0)).unwrap();
    bytes
}

fn marks_in(file: &[u8]) -> Vec<usize> {
    (0..file.len())
        .filter(|&at| file[at..].starts_with(b"holdfast-chunk"))
        .collect()
}

#[test]
fn a_cut_file_keeps_every_whole_key() {
    let file = stock_file(12);
    let (original, mut before) = (keys_of(&file), 0);
    for len in 0..file.len() {
        let (kept, salvaged, _) = run(&file[..len], Reach::PastDamage);
        assert_eq!(wrong_and_missing(&original, &kept).0, 0, "{len}");
        assert!(
            salvaged.damaged && salvaged.keys >= before && salvaged.unvouched_keys == salvaged.keys,
            "{len}"
        );
        before = salvaged.keys;
    }
    assert_eq!(before, 12);
    let (kept, salvaged, account) = run(&file, Reach::PastDamage);
    assert!(
        kept == original
            && !salvaged.damaged
            && account.losses.is_empty()
            && account.doubts.is_empty()
    );
}

#[test]
fn a_hole_in_a_stock_file_costs_only_the_keys_that_it_touches() {
    const HOLE: usize = 400;
    let file = stock_file(200);
    let (original, mut wrong_in_all) = (keys_of(&file), 0);
    for seed in 0..300 {
        let (mut rng, mut damaged) = (fastrand::Rng::with_seed(seed), file.clone());
        let at = rng.usize(400..file.len() - 2 * HOLE);
        match seed % 3 {
            0 => damaged[at..at + HOLE].fill(0),
            1 => rng.fill(&mut damaged[at..at + HOLE]),
            _ => drop(damaged.drain(at..at + HOLE)),
        }
        let (kept, salvaged, _) = run(&damaged, Reach::PastDamage);
        let (wrong, missing) = wrong_and_missing(&original, &kept);
        assert!(
            salvaged.damaged && wrong <= 2 && missing <= HOLE / 28 + 3,
            "seed {seed}: {wrong} {missing}"
        );
        assert_eq!(salvaged.unvouched_keys, salvaged.keys);
        wrong_in_all += wrong;
    }
    assert!(wrong_in_all < 60, "{wrong_in_all}");
}

#[test]
fn chunk_marks_confine_the_doubt_to_one_chunk() {
    let file = own_file(Compression::None);
    let original = keys_of(&file);
    let marks = marks_in(&file);
    assert_eq!(marks.len(), 4);
    // Within a chunk, over a mark, and over the switch to the second database.
    for at in [500_000, marks[1] - 100, marks[3] + 5000, marks[2] - 100] {
        let mut damaged = file.clone();
        damaged[at..at + 4096].fill(0xaa);
        let (kept, salvaged, account) = run(&damaged, Reach::PastDamage);
        let (wrong, missing) = wrong_and_missing(&original, &kept);
        if at == marks[2] - 100 {
            assert!(
                account
                    .doubts
                    .iter()
                    .any(|doubt| doubt.reason == Reason::Database(0))
            );
            assert!(wrong <= salvaged.unvouched_keys);
        } else {
            assert!(wrong == 0 && missing <= 6, "{at}: {wrong} {missing}");
        }
        assert!((1..1600).contains(&salvaged.unvouched_keys), "{at}");

        let (kept, salvaged, _) = run(&damaged, Reach::FirstDamage);
        assert_eq!(
            (
                wrong_and_missing(&original, &kept).0,
                salvaged.unvouched_keys
            ),
            (0, 0)
        );
        assert!(kept.len() <= at / 1000);
    }
}

#[test]
fn a_damaged_mark_puts_no_vouched_key_in_the_wrong_database() {
    let file = own_file(Compression::None);
    let original = keys_of(&file);
    for mark in marks_in(&file) {
        let length = mark + "holdfast-chunk".len() + 1;
        let db = length
            + file[length..]
                .iter()
                .position(|&byte| byte == b' ')
                .unwrap()
            + 1;
        for at in [length, db] {
            let mut damaged = file.clone();
            damaged[at] = b'9';
            let (kept, salvaged, _) = run(&damaged, Reach::PastDamage);
            let (wrong, missing) = wrong_and_missing(&original, &kept);
            assert!(
                wrong <= salvaged.unvouched_keys && (at == db || missing == 0),
                "{at}: {wrong} {missing}"
            );
        }
    }
}

#[test]
fn reading_goes_on_after_a_damaged_lz4_block() {
    let original = keys_of(&own_file(Compression::None));
    let mut file = own_file(Compression::Lz4);
    file[1000..1100].fill(0xff);
    let (kept, salvaged, _) = run(&file, Reach::PastDamage);
    let (wrong, missing) = wrong_and_missing(&original, &kept);
    assert!(
        salvaged.damaged && wrong <= salvaged.unvouched_keys && missing < 300,
        "{wrong} {missing}"
    );
}

#[test]
fn no_flipped_bit_in_any_kind_of_value_spoils_the_output() {
    for name in [
        "redis6-core",
        "redis72-core",
        "redis8-extras",
        "valkey9-extras",
    ] {
        let file = std::fs::read(format!(
            "{}/../../fixtures/{name}.rdb",
            env!("CARGO_MANIFEST_DIR")
        ))
        .unwrap();
        for seed in 0..40 {
            let (mut rng, mut damaged) = (fastrand::Rng::with_seed(seed), file.clone());
            damaged[rng.usize(..file.len())] ^= 1 << rng.u8(..8);
            assert!(
                run(&damaged, Reach::PastDamage).1.damaged,
                "{name}, seed {seed}"
            );
        }
    }
}
