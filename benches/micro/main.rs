//! Criterion benchmarks of the parts that every request or file passes through.

mod codecs;
mod keyspace;
mod log;

use criterion::{criterion_group, criterion_main};

// The server's allocator, since much of the keyspace's time is spent there.
use holdfast_heap as _;

const VALUE: &[u8] = b"value:0123abcd";

fn keys(count: usize) -> Vec<Vec<u8>> {
    (0..count)
        .map(|number| format!("key:{number:010}").into_bytes())
        .collect()
}

criterion_group!(
    all,
    codecs::resp,
    codecs::rdb,
    codecs::listpack,
    codecs::lzf,
    codecs::frames,
    keyspace::strings,
    log::commits,
);
criterion_main!(all);
