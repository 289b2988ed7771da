//! The offline tools beside the peers' checkers, on files that Redis 7.2 wrote.

use std::process::{Command, Stdio};
use std::time::Instant;

use holdfast_testkit::Product;

use super::{Measure, STOCK_WRITER, ms_since};
use crate::bench::{Bench, Files, Form};
use crate::data::Shape;
use crate::report::Figure;

/// One of our commands, which is timed against the peers' checker of the same file.
struct Job {
    name: &'static str,
    form: Form,
    ours: &'static [&'static str],
    target: f64,
}

const JOBS: &[Job] = &[
    Job {
        name: "rdbtool-verify",
        form: Form::Rdb,
        ours: &["rdbtool", "verify"],
        target: 5.0,
    },
    Job {
        name: "rdbtool-export",
        form: Form::Rdb,
        ours: &["rdbtool", "export", "--format", "json"],
        target: 1.0,
    },
];

pub fn measures(shape: Shape) -> impl Iterator<Item = Measure> {
    JOBS.iter().map(move |job| {
        Measure::new(
            format!("{}/{}", shape.name(), job.name),
            [Figure::cost("ms", job.target)],
            move |bench, product| [time(bench, product, shape, job)],
        )
    })
}

fn time(bench: &mut Bench, product: Product, shape: Shape, job: &Job) -> f64 {
    let (form, writer) = (job.form, STOCK_WRITER);
    let folder = bench.written(Files {
        shape,
        form,
        writer,
    });
    let (checker, file) = match form {
        Form::Rdb => ("redis-check-rdb", "dump.rdb"),
        _ => ("redis-check-aof", "appendonlydir/appendonly.aof.manifest"),
    };
    let words = match product {
        Product::Holdfast => job.ours,
        _ => &[checker],
    };
    let mut command = Command::new(product.program(words[0]));
    command.args(&words[1..]).arg(folder.join(file));
    let start = Instant::now();
    let mut child = (command.stdout(Stdio::piped()).spawn()).expect("starting a tool");
    let mut output = child.stdout.take().expect("a pipe");
    let printed = std::io::copy(&mut output, &mut std::io::sink()).expect("reading a pipe");
    let status = child.wait().expect("waiting for a tool");
    assert!(status.success() && printed > 0, "{command:?}: {status}");
    ms_since(start)
}
