//! Each format, written and read.

use std::hint::black_box;

use criterion::{Criterion, Throughput};
use holdfast_format::aof::{Batch, FileHeader, FileId, FrameHeader, Predecessor, Reader};
use holdfast_format::listpack::{Element, Listpack, ListpackRef};
use holdfast_format::lzf::{Compressor, decompress};
use holdfast_format::rdb::{Decoder, Encoder, Encoding, Record, Validator, Version};
use holdfast_format::resp::{Limits, ReplyBuffer, RequestParser, write_command};

use crate::{VALUE, keys};

const COUNT: usize = 1000;

fn write_sets(out: &mut Vec<u8>, keys: &[Vec<u8>]) {
    out.clear();
    keys.iter()
        .for_each(|key| write_command(out, &[b"SET", &key[..], VALUE]));
}

pub fn resp(criterion: &mut Criterion) {
    let (keys, mut input) = (keys(COUNT), Vec::new());
    write_sets(&mut input, &keys);
    let mut group = criterion.benchmark_group("resp");
    group.throughput(Throughput::Elements(COUNT as u64));
    group.bench_function("write-command", |bencher| {
        let mut out = Vec::new();
        bencher.iter(|| write_sets(black_box(&mut out), &keys));
    });
    group.bench_function("parse-request", |bencher| {
        let limits = Limits {
            max_bulk_bytes: 512 << 20,
            authenticated: true,
        };
        let (mut parser, mut args) = (RequestParser::default(), Vec::new());
        bencher.iter(|| {
            args.clear();
            let mut rest = black_box(&input[..]);
            while let Some((_, used)) = parser.parse(rest, limits, &mut args).expect("RESP") {
                rest = &rest[used..];
            }
            assert_eq!(args.len(), COUNT * 3);
        });
    });
    group.bench_function("write-reply", |bencher| {
        let mut reply = ReplyBuffer::default();
        bencher.iter(|| {
            black_box(&mut reply).clear();
            keys.iter().for_each(|key| reply.bulk(key));
        });
    });
}

pub fn rdb(criterion: &mut Criterion) {
    let keys = keys(COUNT);
    let encode = |file: &mut Vec<u8>| {
        file.clear();
        let mut encoder = Encoder::new(file, true);
        encoder.header(Version::PORTABLE);
        for key in &keys {
            encoder.begin_value(Encoding::String, Some(key));
            encoder.string(black_box(VALUE));
        }
    };
    let mut file = Vec::new();
    encode(&mut file);
    let mut group = criterion.benchmark_group("rdb");
    group.throughput(Throughput::Elements(COUNT as u64));
    group.bench_function("encode", |bencher| {
        bencher.iter(|| encode(black_box(&mut file)))
    });
    group.bench_function("decode-and-validate", |bencher| {
        let mut validator = Validator::default();
        bencher.iter(|| {
            let mut decoder = Decoder::new(black_box(&file)).expect("a header");
            for _ in 0..COUNT {
                let Ok(Record::Key(record)) = decoder.next_record() else {
                    panic!("expected a key");
                };
                black_box(validator.validate(&record.value).expect("a sound value"));
            }
        });
    });
}

pub fn listpack(criterion: &mut Criterion) {
    let keys = keys(128);
    let build = || Listpack::from_iter(black_box(&keys).iter().map(|key| Element::Bytes(key)));
    let (listpack, last) = (build(), Element::Bytes(&keys[keys.len() - 1]));
    let mut group = criterion.benchmark_group("listpack");
    group.throughput(Throughput::Elements(keys.len() as u64));
    group.bench_function("build", |bencher| bencher.iter(build));
    group.bench_function("validate", |bencher| {
        bencher.iter(|| ListpackRef::validate(black_box(listpack.as_bytes())).expect("a listpack"));
    });
    group.bench_function("iterate", |bencher| {
        bencher.iter(|| listpack.iter().map(black_box).count());
    });
    group.bench_function("find-last", |bencher| {
        bencher.iter(|| listpack.find(black_box(last), 1).expect("the last element"));
    });
}

pub fn lzf(criterion: &mut Criterion) {
    let mut rng = fastrand::Rng::with_seed(1);
    let mut group = criterion.benchmark_group("lzf");
    for records in [8, 1000] {
        let record = |_| format!(r#"{{"id":{},"status":"shipped"}},"#, rng.u32(..));
        let text = (0..records).map(record).collect::<String>().into_bytes();
        let (mut compressor, mut buffer) = (Compressor::default(), Vec::new());
        let packed = compressor.compress(&text).to_vec();
        assert_eq!(
            decompress(&packed, text.len(), &mut buffer).expect("LZF"),
            text
        );
        group.throughput(Throughput::Bytes(text.len() as u64));
        group.bench_function(format!("compress/{records}-records"), |bencher| {
            bencher.iter(|| black_box(compressor.compress(black_box(&text))).len());
        });
        group.bench_function(format!("decompress/{records}-records"), |bencher| {
            bencher.iter(|| {
                black_box(decompress(black_box(&packed), text.len(), &mut buffer).expect("LZF"));
            });
        });
    }
}

pub fn frames(criterion: &mut Criterion) {
    const FRAMES: usize = 32;
    const IN_A_FRAME: usize = 32;

    let header = FileHeader {
        id: FileId::from_random(1),
        base: None,
        after: Predecessor::default(),
        created_ms: 1,
    };
    let mut body = Vec::new();
    write_sets(&mut body, &keys(IN_A_FRAME));
    let write = || {
        let mut file = header.opening();
        for _ in 0..FRAMES {
            let offset = file.len() as u64;
            FrameHeader::new(offset, black_box(&body), 1, offset, 0).write(header.id, &mut file);
            file.extend_from_slice(&body);
        }
        file
    };
    let file = write();
    let mut group = criterion.benchmark_group("frames");
    group.throughput(Throughput::Bytes(file.len() as u64));
    group.bench_function("write", |bencher| bencher.iter(write));
    group.bench_function("read", |bencher| {
        let mut batch = Batch::default();
        bencher.iter(|| {
            let (mut reader, mut commands) = (Reader::new(black_box(&file), 0), 0);
            while reader.fill(&mut batch, 32) {
                commands += batch.len();
            }
            // The file's opening is a command too.
            assert_eq!(commands, FRAMES * IN_A_FRAME + 1);
        });
    });
}
