//! `aoftool` on the shared corpus, and against real servers.

mod corpus;
mod replay;

use std::process::Command;

use holdfast_testkit::Product;

fn aoftool() -> Command {
    let mut command = Command::new(Product::Holdfast.program("aoftool"));
    command.env_remove("REDISCLI_AUTH");
    command
}
