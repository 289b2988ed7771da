//! Tests that need real servers, real clients or the shared corpus. See `README.md`.

mod access;
mod aoftool;
mod back_lengths;
mod backup;
mod clients;
mod corpus;
mod differential;
mod faults;
mod handover;
mod monitors;
mod peer;
mod rdbtool;
mod replication;
mod runbook;
mod settings;
mod surface;
mod tls;

use std::path::PathBuf;
use std::process::Command;

use holdfast_testkit::{Product, project_root};

/// The servers that must load whatever we write.
const STOCK_SERVERS: [Product; 3] = [Product::Redis72, Product::Redis88, Product::Valkey91];

/// A path in the shared material beside the project.
fn shared(relative: &str) -> PathBuf {
    let path = project_root().join("../shared").join(relative);
    assert!(path.exists(), "{} is missing", path.display());
    path
}

/// A file of one of Debian's packages, which `.ci/run` unpacks without installing.
fn debian(relative: &str) -> PathBuf {
    let peers = std::env::var_os("HOLDFAST_PEERS").expect("HOLDFAST_PEERS is set");
    let path = project_root().join(peers).join("debian").join(relative);
    assert!(
        path.exists(),
        "{} is missing; see README.md",
        path.display()
    );
    path
}

fn python() -> Command {
    let mut python = Command::new(std::env::var_os("HOLDFAST_PYTHON").unwrap_or("python3".into()));
    python.current_dir(project_root());
    python
}

/// Runs a program that must succeed, and gives its standard output and standard error.
#[track_caller]
fn output_of(command: &mut Command) -> (String, String) {
    let output = command
        .output()
        .unwrap_or_else(|error| panic!("{command:?}: {error}"));
    let [stdout, stderr] =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    assert!(
        output.status.success(),
        "{command:?}: {}\n{stdout}\n{stderr}",
        output.status
    );
    (stdout, stderr)
}
