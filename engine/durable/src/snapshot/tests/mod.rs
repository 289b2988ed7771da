//! Snapshots against a model of the data, on files from real servers, generated and damaged.

mod model;

use std::io::{self, Write};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use holdfast_format::rdb::{Attributes, Cause, Encoder, Encoding, Kind, checksum};
use holdfast_store::{Entry, Store};

use super::*;
use model::{Model, fixture};

const SERVERS: [&str; 4] = ["redis6", "redis72", "redis8", "valkey9"];

fn load_into(mut store: Store, bytes: &[u8], threads: usize) -> Result<(Store, Loaded), LoadError> {
    let options = LoadOptions {
        drop_expired_before: Some(1000),
        threads,
    };
    let progress = AtomicU64::new(0);
    let loaded = load_rdb(bytes, &mut store, &options, &progress)?;
    assert_eq!(progress.into_inner(), loaded.length as u64);
    Ok((store, loaded))
}

fn load(bytes: &[u8]) -> Result<(Store, Loaded), LoadError> {
    load_into(Store::new(16), bytes, 3)
}

fn options(compression: Compression, threads: usize) -> SaveOptions {
    let aux = vec![("origin".into(), b"test".to_vec())];
    SaveOptions {
        compression,
        checksum: true,
        aux,
        now_ms: 0,
        aof_base: false,
        target: None,
        threads,
    }
}

fn save(store: &Store, options: &SaveOptions) -> Vec<u8> {
    let mut bytes = Vec::new();
    write_rdb(store, &mut bytes, options, &AtomicU64::new(0)).unwrap();
    bytes
}

/// A sound file around some records.
fn file_of(records: impl FnOnce(&mut Encoder<Vec<u8>>)) -> Vec<u8> {
    let mut encoder = Encoder::new(Vec::new(), false);
    encoder.header(Version::PORTABLE);
    records(&mut encoder);
    encoder.end();
    let trailer = checksum(&encoder.sink).to_le_bytes();
    [&encoder.sink[..], &trailer].concat()
}

fn put_string(encoder: &mut Encoder<Vec<u8>>, key: &str, value: &[u8]) {
    encoder.begin_value(Encoding::String, Some(key.as_bytes()));
    encoder.string(value);
}

fn expire_at(encoder: &mut Encoder<Vec<u8>>, time: i64) {
    encoder.attributes(&Attributes {
        expires_at: Some(time),
        ..Attributes::default()
    });
}

fn without_checksum(mut bytes: Vec<u8>) -> Vec<u8> {
    *bytes.last_chunk_mut().unwrap() = [0; 8];
    bytes
}

/// Several chunks' worth of keys.
fn large_store() -> Store {
    let mut store = Store::new(16);
    for number in 0..6000 {
        let value = format!("{number:0>500}");
        store.dicts_mut()[number % 9 / 8].insert(Entry::string(
            format!("key:{number}").as_bytes(),
            value.as_bytes(),
            None,
        ));
    }
    store
}

#[test]
fn real_servers_files_load_to_the_data_that_they_were_given() {
    let expected = Model::of_script(&fixture("core.txt"));
    for server in SERVERS {
        let bytes = fixture(&format!("{server}-core.rdb"));
        let (store, loaded) = load(&bytes).unwrap();
        assert_eq!(Model::of_store(&store), expected, "{server}");
        assert_eq!(
            (loaded.length, loaded.keys, loaded.checksummed),
            (bytes.len(), 21, true)
        );
        assert_eq!(read_aux(&bytes).unwrap(), loaded.aux);
        let counts = verify_rdb(&bytes, 2).unwrap().counts;
        assert_eq!(counts.keys_by_database, [(0, 20), (15, 1)].into());
        assert_eq!((counts.keys_of(Kind::Set), counts.expiring), (3, 2));
    }
}

#[test]
fn streams_load_and_redis_8_types_are_refused_by_name() {
    for server in SERVERS {
        let bytes = fixture(&format!("{server}-extras.rdb"));
        assert_eq!(
            verify_rdb(&bytes, 1).unwrap().counts.keys_of(Kind::Stream),
            1
        );
        match load(&bytes) {
            Ok((store, _)) => {
                let stream = store.dicts()[0].get(b"stream").unwrap().value();
                assert_eq!((stream.type_name(), server == "redis8"), ("stream", false));
            }
            Err(refusal) => {
                let named = refusal.to_string().ends_with("are not supported");
                assert!(named && server == "redis8", "{server}: {refusal}");
            }
        }
    }
}

#[test]
fn a_library_is_compiled_at_the_load_and_a_bad_one_is_named() {
    let good = "#!lua name=good\nredis.register_function('f', function() end)";
    let saved_with = |second: &str| {
        let (mut store, mut libraries) = (Store::new(16), holdfast_store::Libraries::default());
        libraries.insert("good", good.as_bytes());
        libraries.insert("second", format!("#!lua name=second\n{second}").as_bytes());
        store.set_libraries(libraries);
        (save(&store, &options(Compression::None, 1)), store)
    };
    let (bytes, store) = saved_with("redis.register_function('g', function() end)");
    assert_eq!(load(&bytes).unwrap().0.fingerprint(), store.fingerprint());
    for (body, cause) in [
        ("x x", "Error compiling function"),
        (
            "redis.register_function('F', function() end)",
            "Function F already exists",
        ),
    ] {
        let (bytes, _) = saved_with(body);
        let error = load(&bytes).err().unwrap();
        assert!(
            error
                .to_string()
                .contains(&format!("library 'second' cannot be loaded: {cause}")),
            "{error}"
        );
        assert!(bytes[..error.offset].ends_with(good.as_bytes()));
    }
}

#[test]
fn any_data_survives_any_format_and_a_change_of_thresholds() {
    for seed in 0..24 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let model = Model::random(&mut rng);
        let store = model.to_store(model::random_thresholds(&mut rng));
        let compression =
            [Compression::None, Compression::Lzf, Compression::Lz4][seed as usize % 3];
        let mut bytes = save(&store, &options(compression, rng.usize(1..4)));
        let length = bytes.len();
        bytes.extend(b"*1\r\n$4\r\nPING\r\n");

        let mut empty = Store::new(16);
        empty.thresholds = model::random_thresholds(&mut rng);
        let (reloaded, loaded) = load_into(empty, &bytes, 2).unwrap();
        assert!(Model::of_store(&reloaded) == model, "seed {seed}");
        assert_eq!(loaded.length, length);
        assert!(
            is_rdb(&bytes)
                && read_aux(&bytes)
                    .unwrap()
                    .contains(&(b"origin".into(), b"test".into()))
        );
        assert_eq!(verify_rdb(&bytes, 2).unwrap().counts.keys(), loaded.keys);

        let mut replayed = Model::default();
        write_commands(&store, |_, run| {
            replayed.replay(run);
            Ok(())
        })
        .unwrap();
        assert!(replayed == model, "seed {seed}");
    }
}

#[test]
fn chunks_from_several_threads_load_alike() {
    let store = large_store();
    let alone = save(&store, &options(Compression::None, 1));
    assert!(alone == save(&store, &options(Compression::None, 1)));
    for bytes in [
        alone,
        save(&store, &options(Compression::None, 3)),
        save(&store, &options(Compression::Lz4, 3)),
    ] {
        let (reloaded, loaded) = load(&bytes).unwrap();
        assert!(Model::of_store(&reloaded) == Model::of_store(&store));
        assert_eq!(loaded.aux.len(), 6);
    }
}

#[test]
fn a_huge_value_is_streamed() {
    struct Recorder(Vec<u8>, usize);
    impl Write for Recorder {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            self.1 = self.1.max(bytes.len());
            self.0.write(bytes)
        }
        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }
    let mut store = large_store();
    let huge = b"0123456789abcdefg".repeat(1 << 20);
    store.dicts_mut()[0].insert(Entry::string(b"huge", &huge, None));
    for compression in [Compression::None, Compression::Lzf] {
        let (mut out, progress) = (Recorder(Vec::new(), 0), AtomicU64::new(0));
        write_rdb(&store, &mut out, &options(compression, 2), &progress).unwrap();
        assert!(out.1 < huge.len() * 3 / 4 && progress.load(Relaxed) + 9 >= out.0.len() as u64);
        assert!(Model::of_store(&load(&out.0).unwrap().0) == Model::of_store(&store));
    }
}

#[test]
fn a_failed_write_is_reported() {
    let store = large_store();
    for room in [0, 1_500_000] {
        let mut disk = vec![0; room];
        let outcome = write_rdb(
            &store,
            &mut &mut disk[..],
            &options(Compression::None, 2),
            &AtomicU64::new(0),
        );
        assert_eq!(outcome.unwrap_err().kind(), io::ErrorKind::WriteZero);
    }
}

#[test]
fn false_chunk_marks_change_nothing() {
    let filler = vec![b'x'; 300_000];
    let mut hidden = Encoder::new(Vec::new(), false);
    put_string(&mut hidden, "hidden", b"inside a value");
    let build = |mark: Option<ChunkMark>| {
        file_of(|encoder| {
            encoder
                .sink
                .extend(mark.iter().flat_map(|mark| mark.to_record()));
            put_string(encoder, "a", &[&filler[..], &hidden.sink].concat());
            expire_at(encoder, 5000);
            encoder.select(2);
            put_string(encoder, "b", &filler);
            put_string(encoder, "c", &filler);
        })
    };
    let expected = Model::of_store(&load(&build(None)).unwrap().0);
    // These end inside a value, at what looks like a record, between records, and past the end.
    for length in (300_000..300_050).chain([0, 600_000, 900_050, usize::MAX]) {
        for db in [0, 2, 99] {
            let bytes = build(Some(ChunkMark {
                length,
                db,
                checksum: 0,
            }));
            assert!(
                Model::of_store(&load(&bytes).unwrap().0) == expected,
                "{length} {db}"
            );
        }
    }
}

#[test]
fn damage_is_traced_to_its_chunk_unless_the_trailer_is_zero() {
    let mut bytes = save(&large_store(), &options(Compression::None, 1));
    let at = 1_500_000
        + bytes[1_500_000..]
            .windows(99)
            .position(|run| run == [b'0'; 99])
            .unwrap()
        + 50;
    bytes[at] = b'1';
    let error = verify_rdb(&bytes, 2).unwrap_err();
    let Cause::ChunkChecksum { length } = error.cause else {
        panic!("{error}")
    };
    assert!((error.offset..error.offset + length as usize).contains(&at));
    assert_eq!(load(&bytes).err(), Some(error.widen()));
    assert!(!load(&without_checksum(bytes)).unwrap().1.checksummed);
}

#[test]
fn a_key_may_repeat_only_in_another_database() {
    let with_second_in = |db| {
        file_of(|encoder| {
            put_string(encoder, "7", &[0; 300_000]);
            encoder.select(db);
            // The first is stored as an integer and this one as text.
            encoder.sink.extend(b"\x00\x017\x01v");
        })
    };
    assert_eq!(verify_rdb(&with_second_in(1), 2).unwrap().counts.keys(), 2);
    let bytes = with_second_in(0);
    let expected = rdb::Error {
        offset: bytes.len() - 14,
        key: Some(b"7".into()),
        cause: Cause::DuplicateKey,
    };
    assert_eq!(verify_rdb(&bytes, 2), Err(expected.clone()));
    assert_eq!(load(&bytes).err(), Some(expected.widen()));
    assert_eq!(
        load(&with_second_in(16)).err().unwrap().cause,
        LoadCause::NoSuchDatabase { db: 16, count: 16 }
    );
}

#[test]
fn expired_keys_and_empty_collections_are_left_out_and_idle_time_is_kept() {
    let bytes = file_of(|encoder| {
        encoder.size_hint(u64::MAX, u64::MAX);
        expire_at(encoder, 999);
        encoder.aux(b"between", b"an expiry and its key");
        put_string(encoder, "gone", b"v");
        encoder.attributes(&Attributes {
            expires_at: Some(1000),
            idle_seconds: Some(70),
            frequency: Some(3),
        });
        put_string(encoder, "kept", b"v");
        encoder.begin_value(Encoding::Set, Some(b"empty"));
        encoder.length(0);
    });
    let (store, loaded) = load(&bytes).unwrap();
    assert_eq!((loaded.keys, loaded.expired, store.key_count()), (1, 1, 1));
    assert_eq!(
        store.dicts()[0].get(b"kept").unwrap().access(),
        store.usage().restored(Some(70), None)
    );
    assert!(store.dicts()[0].table_bytes() < 1000);
    assert_eq!(verify_rdb(&bytes, 1).unwrap().counts.empty, 1);
}

#[test]
fn every_truncation_is_refused() {
    let packed = save(
        &load(&fixture("redis8-core.rdb")).unwrap().0,
        &options(Compression::Lz4, 1),
    );
    for bytes in [
        fixture("redis6-core.rdb"),
        fixture("redis8-extras.rdb"),
        packed,
    ] {
        for length in 0..bytes.len() {
            assert!(verify_rdb(&bytes[..length], 1).is_err(), "{length}");
            assert!(load(&bytes[..length]).is_err(), "{length}");
        }
    }
}

#[test]
fn the_loader_and_the_verifier_agree_on_mutated_files() {
    let mut rng = fastrand::Rng::with_seed(7);
    for name in SERVERS
        .iter()
        .flat_map(|server| ["core", "extras"].map(|part| format!("{server}-{part}.rdb")))
    {
        let sound = without_checksum(fixture(&name));
        for _ in 0..1500 {
            let mut bytes = sound.clone();
            let at = rng.usize(..bytes.len());
            bytes[at] = if rng.bool() {
                rng.u8(..)
            } else {
                bytes[at] ^ 1 << rng.u8(..8)
            };
            let context = format!("{name} with {} at {at}", bytes[at]);
            let verdict = verify_rdb(&bytes, 1);
            let options = LoadOptions {
                drop_expired_before: None,
                threads: 1,
            };
            let mut store = Store::new(16);
            match load_rdb(&bytes, &mut store, &options, &AtomicU64::new(0))
                .map_err(|error| error.cause)
            {
                Ok(_) => assert!(verdict.is_ok(), "{context}: {verdict:?}"),
                Err(LoadCause::Damaged(cause)) => assert!(verdict.is_err(), "{context}: {cause}"),
                Err(_) => {}
            }
        }
    }
}
