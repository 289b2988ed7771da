//! Strings in a keyspace that fits the processor's cache, and in one that does not.

use criterion::{BatchSize, Criterion, Throughput};
use holdfast_store::{Entry, Store};

use crate::{VALUE, keys};

/// As many keys as the server prefetches together.
const BATCH: usize = 32;

fn filled(keys: &[Vec<u8>]) -> Store {
    let mut store = Store::new(1);
    for key in keys {
        store.db(0).put(Entry::string(key, VALUE, None));
    }
    store
}

pub fn strings(criterion: &mut Criterion) {
    for count in [1 << 10, 1 << 21] {
        let keys = keys(count);
        let mut store = filled(&keys);
        let mut rng = fastrand::Rng::with_seed(1);
        let mut draw = || [(); BATCH].map(|()| keys[rng.usize(..count)].clone());
        let mut group = criterion.benchmark_group(format!("keyspace/{count}"));
        group.throughput(Throughput::Elements(BATCH as u64));
        let mut time = |name: &str, prefetches: bool, act: fn(&mut Store, &[u8]) -> bool| {
            group.bench_function(name, |bencher| {
                let run = |batch: &mut [Vec<u8>; BATCH]| {
                    if prefetches {
                        store.db(0).prefetch(batch.iter().map(Vec::as_slice));
                    }
                    assert!(batch.iter().all(|key| act(&mut store, key)));
                };
                bencher.iter_batched_ref(&mut draw, run, BatchSize::NumIterations(64));
            });
        };
        let read = |store: &mut Store, key: &[u8]| store.db(0).read(key).is_some();
        time("read", false, read);
        time("read-prefetched", true, read);
        time("miss", false, |store, key| {
            store.db(0).read(&key[1..]).is_none()
        });
        time("remove-and-put", true, |store, key| {
            let was_there = store.db(0).remove(key);
            store.db(0).put(Entry::string(key, VALUE, None));
            was_there
        });

        group
            .throughput(Throughput::Elements(count as u64))
            .sample_size(10);
        group.bench_function("grow", |bencher| {
            bencher.iter_batched(|| (), |()| filled(&keys), BatchSize::PerIteration);
        });
    }
}
