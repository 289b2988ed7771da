//! The offline tools beside what the peers offer for the same job.

use std::process::{Command, Stdio};
use std::time::Instant;

use holdfast_testkit::Product;

use super::{Measure, STOCK_WRITER, ms_since};
use crate::bench::{Bench, Files, Form};
use crate::data::Shape;
use crate::report::Figure;

const MANIFEST: &str = "appendonlydir/appendonly.aof.manifest";

pub fn measures(shape: Shape) -> Vec<Measure> {
    let measure = |name: &str, target, form, writer: Option<Product>, job: Job| {
        Measure::new(
            format!("{}/{name}", shape.name()),
            [Figure::cost("ms", target)],
            move |bench, product| {
                let writer = writer.unwrap_or(product);
                let files = Files {
                    shape,
                    form,
                    writer,
                };
                [job(bench, product, files)]
            },
        )
    };
    let stock = Some(STOCK_WRITER);
    let mut measures = vec![
        measure("rdbtool-verify", 5.0, Form::Rdb, stock, verify),
        measure("rdbtool-export", 1.0, Form::Rdb, stock, export),
    ];
    for (command, target, job) in [("verify", 5.0, verify as Job), ("convert", 4.0, convert)] {
        for (form, what) in [(Form::Hybrid, "hybrid"), (Form::Log, "log")] {
            for (writer, suffix) in [(None, ""), (stock, "-stock")] {
                // Valkey 9.1's checker refuses the RDB base that its own server writes.
                if (command, form, writer) == ("verify", Form::Hybrid, None) {
                    continue;
                }
                let name = format!("aoftool-{command}-{what}{suffix}");
                measures.push(measure(&name, target, form, writer, job));
            }
        }
    }
    measures
}

/// Gives the milliseconds that a product takes.
type Job = fn(&mut Bench, Product, Files) -> f64;

fn verify(bench: &mut Bench, product: Product, mut files: Files) -> f64 {
    // Valkey 9.1's checker rejects an AOF whose base Valkey wrote.
    if files.writer == Product::Valkey91 {
        files.writer = STOCK_WRITER;
    }
    let (program, verb, file) = match (product, files.form) {
        (Product::Holdfast, Form::Rdb) => ("rdbtool", Some("verify"), "dump.rdb"),
        (Product::Holdfast, _) => ("aoftool", Some("verify"), MANIFEST),
        (_, Form::Rdb) => ("redis-check-rdb", None, "dump.rdb"),
        _ => ("redis-check-aof", None, MANIFEST),
    };
    let mut command = Command::new(product.program(program));
    time(command.args(verb).arg(bench.written(files).join(file)))
}

/// The peers have no such command, so their checker stands for merely reading the file.
fn export(bench: &mut Bench, product: Product, files: Files) -> f64 {
    if product != Product::Holdfast {
        return verify(bench, product, files);
    }
    let mut command = Command::new(product.program("rdbtool"));
    command.args(["export", "--format", "json"]);
    time(command.arg(bench.written(files).join("dump.rdb")))
}

/// From an AOF to a synced RDB, which is then loaded to check it.
fn convert(bench: &mut Bench, product: Product, files: Files) -> f64 {
    let (source, loader) = (
        bench.launch_on(product, files),
        bench.launch(product, Form::Rdb),
    );
    let dump = source.folder().join("dump.rdb");
    let elapsed = if product == Product::Holdfast {
        let mut command = Command::new(product.program("aoftool"));
        command.arg("convert").arg(source.folder().join(MANIFEST));
        time(command.args(["--to", "rdb", "-o"]).arg(&dump))
    } else {
        let start = Instant::now();
        let server = source.start();
        server.client().run_ok("SAVE");
        ms_since(start)
    };
    loader.folder().copy_in(&dump, "dump.rdb");
    bench.data(files.shape).check(&mut loader.start().client());
    elapsed
}

fn time(command: &mut Command) -> f64 {
    let start = Instant::now();
    let mut child = (command.stdout(Stdio::piped()).spawn()).expect("starting a tool");
    let mut output = child.stdout.take().expect("a pipe");
    let printed = std::io::copy(&mut output, &mut std::io::sink()).expect("reading a pipe");
    let status = child.wait().expect("waiting for a tool");
    assert!(status.success() && printed > 0, "{command:?}: {status}");
    ms_since(start)
}
