//! Where to find our release build and the servers that we compare it with.

use std::env;
use std::fmt;
use std::path::{Path, PathBuf};

use crate::Launch;

/// The folder that holds the workspace's `Cargo.toml`.
pub fn project_root() -> &'static Path {
    let manifest_dir = Path::new(env!("CARGO_MANIFEST_DIR"));
    manifest_dir
        .parent()
        .expect("the testkit is in the workspace")
}

/// The path of a file in `fixtures/`.
pub fn fixture(name: &str) -> PathBuf {
    project_root().join("fixtures").join(name)
}

/// A server with the programs that come with it.
///
/// Ours are in `target/release`, or in `$HOLDFAST_BIN`. The others are in
/// `$HOLDFAST_PEERS/NAME/bin`, where the names are `redis6`, `redis72`, `redis74`, `redis8` and `valkey9`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Product {
    Holdfast,
    Redis62,
    Redis72,
    Redis74,
    Redis88,
    Valkey91,
}

impl Product {
    /// The path of one of this product's programs. Panics, saying what to do, if it is missing.
    pub fn program(self, name: &str) -> PathBuf {
        let path = self.bin_dir().join(name);
        let advice = match self {
            Self::Holdfast => "run `cargo build --release`, or set HOLDFAST_BIN",
            _ => "install it there, or change HOLDFAST_PEERS",
        };
        assert!(path.is_file(), "{self} has no {}: {advice}", path.display());
        path
    }

    /// The server with its own defaults.
    pub fn launch(self) -> Launch {
        Launch::new(self.program(match self {
            Self::Holdfast => "holdfast",
            _ => "redis-server",
        }))
    }

    /// A relative folder is taken from the project's root, since servers run elsewhere.
    fn bin_dir(self) -> PathBuf {
        let peer = match self {
            Self::Holdfast => {
                let chosen = env::var_os("HOLDFAST_BIN");
                return project_root().join(chosen.unwrap_or("target/release".into()));
            }
            Self::Redis62 => "redis6",
            Self::Redis72 => "redis72",
            Self::Redis74 => "redis74",
            Self::Redis88 => "redis8",
            Self::Valkey91 => "valkey9",
        };
        match env::var_os("HOLDFAST_PEERS") {
            Some(root) => project_root().join(root).join(peer).join("bin"),
            None => panic!("set HOLDFAST_PEERS to a folder with {self} in {peer}/bin"),
        }
    }
}

impl fmt::Display for Product {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Holdfast => "Holdfast",
            Self::Redis62 => "Redis 6.2",
            Self::Redis72 => "Redis 7.2",
            Self::Redis74 => "Redis 7.4",
            Self::Redis88 => "Redis 8.8",
            Self::Valkey91 => "Valkey 9.1",
        })
    }
}
