//! `aoftool` on the shared corpus, and against real servers.

mod corpus;
mod replay;

use std::process::Command;

use holdfast_testkit::{Product, Server};

fn aoftool() -> Command {
    let mut command = Command::new(Product::Holdfast.program("aoftool"));
    command.env_remove("REDISCLI_AUTH");
    command
}

fn url(server: &Server) -> String {
    format!("redis://127.0.0.1:{}", server.port())
}
