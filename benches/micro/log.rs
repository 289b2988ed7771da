//! From running a batch of writes until the log releases their replies, on the disk of `target`.

use std::path::Path;
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use criterion::{Criterion, Throughput};
use holdfast_commands::{Engine, NoServer, Origin, Session};
use holdfast_durable::disk::OsDisk;
use holdfast_durable::runtime::OsRuntime;
use holdfast_durable::{FsyncPolicy, Progress, Settings, recover};
use holdfast_format::resp::ReplyBuffer;
use holdfast_store::Store;
use holdfast_testkit::Folder;

use crate::{VALUE, keys};

pub fn commits(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("log");
    // Each sample writes a log of its own, which this keeps to tens of megabytes.
    group
        .warm_up_time(Duration::from_millis(300))
        .measurement_time(Duration::from_secs(1));
    group.sample_size(10);
    for (name, policy) in [
        ("always", FsyncPolicy::Always),
        ("everysec", FsyncPolicy::EverySec),
    ] {
        for writes in [1, 1024] {
            let keys = keys(writes);
            group.throughput(Throughput::Elements(writes as u64));
            group.bench_function(format!("{name}/{writes}-in-a-frame"), |bencher| {
                bencher.iter_custom(|frames| time(policy, &keys, frames));
            });
        }
    }
}

fn time(appendfsync: FsyncPolicy, keys: &[Vec<u8>], frames: u64) -> Duration {
    let folder = Folder::under(Path::new(env!("CARGO_TARGET_TMPDIR")));
    let settings = Settings {
        dir: folder.path().to_owned(),
        appendfsync,
        save: Vec::new(),
        auto_aof_rewrite_percentage: 0,
        ..Settings::default()
    };
    let this_thread = thread::current();
    let runtime = Box::new(OsRuntime::new(move || this_thread.unpark()).expect("threads"));
    let mut engine = Engine::new(Store::new(1));
    let mut log = recover(
        Arc::new(OsDisk),
        runtime,
        settings,
        &mut engine,
        &Progress::default(),
    )
    .expect("an empty folder");
    let (mut session, mut reply) = (Session::new(1, Origin::Client), ReplyBuffer::default());

    let start = Instant::now();
    for _ in 0..frames {
        for key in keys {
            log.admit_write(&mut engine, 64).expect("room on the disk");
            reply.clear();
            engine.execute(
                &mut session,
                &mut NoServer,
                &[b"SET", key, VALUE],
                &mut reply,
            );
            assert_eq!(reply.as_bytes(), b"+OK\r\n");
        }
        let epoch = engine.store.last_change();
        log.commit(&mut engine);
        while log.released() < epoch {
            thread::park_timeout(log.due_in().unwrap_or(Duration::from_millis(100)));
            log.commit(&mut engine);
        }
    }
    start.elapsed()
}
