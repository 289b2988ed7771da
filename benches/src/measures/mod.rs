//! The list of measures. Each runs one round on one server, and checks the server's answers.

mod chores;
mod eviction;
mod families;
mod growth;
mod latency;
mod persistence;
mod replication;
mod saving;
mod throughput;
mod tools;
mod wide;

use std::time::Instant;

use holdfast_testkit::{Product, Server};

use crate::bench::Bench;
use crate::data::Shape;
use crate::process::cpu_time;
use crate::report::Figure;

/// The newest release whose files every contender loads.
const STOCK_WRITER: Product = Product::Redis72;

/// Gives one value for each of the measure's figures.
type Round = dyn Fn(&mut Bench, Product) -> Vec<f64>;

pub struct Measure {
    pub name: String,
    pub figures: Vec<Figure>,
    pub round: Box<Round>,
}

impl Measure {
    fn new<const N: usize>(
        name: String,
        figures: [Figure; N],
        round: impl Fn(&mut Bench, Product) -> [f64; N] + 'static,
    ) -> Self {
        let round = Box::new(move |bench: &mut Bench, product| round(bench, product).into());
        Self {
            name,
            figures: figures.into(),
            round,
        }
    }
}

pub fn all() -> Vec<Measure> {
    let by_shape = Shape::ALL.into_iter().flat_map(persistence::measures);
    by_shape
        .chain(saving::measures())
        .chain(Shape::ALL.into_iter().flat_map(tools::measures))
        .chain(chores::measures())
        .chain(throughput::measures())
        .chain(latency::measures())
        .chain(growth::measures())
        .chain(wide::measures())
        .chain(eviction::measures())
        .chain(replication::measures())
        .chain(families::measures())
        .collect()
}

fn ms_since(start: Instant) -> f64 {
    start.elapsed().as_secs_f64() * 1e3
}

fn rate_figures(target: f64) -> [Figure; 2] {
    [
        Figure::rate("thousand a second", target),
        Figure::cost("µs of CPU each", 1.0),
    ]
}

/// The values for [`rate_figures`], where `work` makes `count` requests.
fn rate_and_cpu(server: &Server, count: u64, work: impl FnOnce()) -> [f64; 2] {
    let (cpu_before, start) = (cpu_time(server), Instant::now());
    work();
    let (ms, cpu) = (ms_since(start), cpu_time(server) - cpu_before);
    [count as f64 / ms, cpu.as_secs_f64() * 1e6 / count as f64]
}
