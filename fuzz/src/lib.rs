//! What several targets share.

mod allocator;

use std::sync::atomic::AtomicU64;

use holdfast_commands::{Engine, NoServer, Origin, Outcome, Session};
use holdfast_durable::snapshot::{
    Compression, LoadError, LoadOptions, SaveOptions, load_rdb, write_rdb,
};
use holdfast_format::rdb::{Version, dump};
use holdfast_format::resp::ReplyBuffer;
use holdfast_store::Store;

const DATABASES: usize = 16;

pub fn load(rdb: &[u8]) -> Result<Store, LoadError> {
    let mut store = Store::new(DATABASES);
    let options = LoadOptions {
        drop_expired_before: None,
        threads: 1,
    };
    load_rdb(rdb, &mut store, &options, &AtomicU64::new(0)).map(|_| store)
}

pub fn save(store: &Store, compression: Compression) -> Vec<u8> {
    let options = SaveOptions {
        compression,
        checksum: true,
        aux: Vec::new(),
        now_ms: 0,
        aof_base: false,
        target: None,
        threads: 1,
    };
    let mut rdb = Vec::new();
    write_rdb(store, &mut rdb, &options, &AtomicU64::new(0)).expect("a Vec takes any write");
    rdb
}

/// Whatever was accepted must come back the same from a save.
pub fn assert_reloads(store: &Store) {
    let again = load(&save(store, Compression::Lzf)).expect("our own save loads");
    assert!(again.fingerprint() == store.fingerprint());
}

/// Runs `RESTORE` on a type byte and a value, under a right checksum, in both families' dialects.
pub fn restore(body: &[u8]) {
    for number in [14, 80] {
        let mut payload = body.to_vec();
        dump::seal(
            &mut payload,
            Version::from_number(number).expect("a known version"),
        );
        let mut engine = Engine::new(Store::new(DATABASES));
        let outcome = engine.execute(
            &mut Session::new(1, Origin::Client),
            &mut NoServer,
            &[b"RESTORE", b"key", b"0", &payload],
            &mut ReplyBuffer::default(),
        );
        match outcome {
            Outcome::Replied => assert_reloads(&engine.store),
            _ => assert_eq!(engine.store.key_count(), 0),
        }
    }
}
