//! Loading and holding a data set.

use std::time::Instant;

use holdfast_testkit::Product;

use super::{Measure, STOCK_WRITER, ms_since};
use crate::bench::{Bench, Files, Form};
use crate::data::Shape;
use crate::process::resident_mb;
use crate::report::Figure;

pub fn measures(shape: Shape) -> Vec<Measure> {
    let name = |what: &str| format!("{}/{what}", shape.name());
    let mut measures = Vec::new();
    for (form, what) in [
        (Form::Rdb, "rdb"),
        (Form::Hybrid, "hybrid"),
        (Form::Log, "log"),
    ] {
        for (writer, suffix) in [(None, ""), (Some(STOCK_WRITER), "-stock")] {
            measures.push(Measure::new(
                name(&format!("load-{what}{suffix}")),
                [Figure::cost("ms to first answer", 4.0)],
                move |bench, product| {
                    let writer = writer.unwrap_or(product);
                    load(
                        bench,
                        product,
                        Files {
                            shape,
                            form,
                            writer,
                        },
                    )
                },
            ));
        }
    }
    let target = if shape == Shape::Small { 1.25 } else { 1.1 };
    measures.push(Measure::new(
        name("memory"),
        [
            Figure::cost("MB once written", target),
            Figure::cost("MB once loaded", target),
        ],
        move |bench, product| memory(bench, product, shape),
    ));
    measures
}

fn load(bench: &mut Bench, product: Product, files: Files) -> [f64; 1] {
    let launch = bench.launch_on(product, files);
    let start = Instant::now();
    let server = launch.start();
    let mut client = server.client();
    client.run_ok("DBSIZE");
    let elapsed = ms_since(start);
    bench.data(files.shape).check(&mut client);
    [elapsed]
}

fn memory(bench: &mut Bench, product: Product, shape: Shape) -> [f64; 2] {
    let data = bench.data(shape);
    let mut server = bench.launch(product, Form::Rdb).start();
    data.write(&mut server.client(), 0..data.keys);
    data.check(&mut server.client());
    let written = resident_mb(&server);

    server.client().run_ok("SAVE");
    server.restart();
    data.check(&mut server.client());
    [written, resident_mb(&server)]
}
