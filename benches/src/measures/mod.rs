//! The list of measures. Each runs one round on one server, and checks the server's answers.

mod families;
mod persistence;
mod replication;
mod throughput;
mod tools;

use std::time::Instant;

use holdfast_testkit::Product;

use crate::bench::Bench;
use crate::data::Shape;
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
        .chain(Shape::ALL.into_iter().flat_map(tools::measures))
        .chain(throughput::measures())
        .chain(replication::measures())
        .chain(families::measures())
        .collect()
}

fn ms_since(start: Instant) -> f64 {
    start.elapsed().as_secs_f64() * 1e3
}
