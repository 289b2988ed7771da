//! `rdbtool` on the shared corpus, and against real servers.

mod convert;
mod diff;
mod json;
mod memory;
mod replay;

use std::process::Command;

use holdfast_testkit::Product;

use crate::corpus::{Sample, samples};

fn rdbtool() -> Command {
    Command::new(Product::Holdfast.program("rdbtool"))
}

/// The corpus files that are one RDB.
fn rdb_samples() -> Vec<Sample> {
    let mut samples = samples();
    samples.retain(|sample| sample.name.ends_with(".rdb"));
    samples
}
