//! What can be done with the contents of a log: run them, check them, or pass over them.

use std::sync::atomic::AtomicU64;

use holdfast_commands::{CommandError, Engine, table};
use holdfast_format::aof::{Batch, Logged};
use holdfast_format::rdb;
use holdfast_store::prefetch;

use super::LogClient;
use super::read::{RdbPart, Sink};
use crate::snapshot::{LoadError, LoadOptions, load_rdb, verify_rdb_with_progress};

/// Runs a log through the same handlers that clients use.
pub struct Replay<'a> {
    engine: &'a mut Engine,
    client: LogClient,
    threads: usize,
}

impl<'a> Replay<'a> {
    /// Nothing expires during a replay, since a later command may extend a key's life. The
    /// engine is left that way.
    pub fn new(engine: &'a mut Engine, threads: usize) -> Self {
        Self {
            client: LogClient::attach(engine),
            engine,
            threads,
        }
    }

    #[inline]
    pub fn run(&mut self, argv: &[&[u8]]) -> Result<(), CommandError> {
        self.client.run(self.engine, argv)
    }
}

impl Sink for Replay<'_> {
    fn start_file(&mut self) {
        self.client.session.db = 0;
    }

    fn rdb(&mut self, bytes: &[u8], done: &AtomicU64) -> Result<RdbPart, LoadError> {
        let options = LoadOptions {
            drop_expired_before: None,
            threads: self.threads,
        };
        let loaded = load_rdb(bytes, &mut self.engine.store, &options, done)?;
        Ok(RdbPart {
            length: loaded.length,
            aux: loaded.aux,
            checksummed: loaded.checksummed,
        })
    }

    fn commands<'b>(&mut self, batch: &'b Batch<'_>) -> Result<(), (Logged<'b>, CommandError)> {
        let mut rest = batch.iter();
        let mut later = batch.iter().skip(Engine::PREFETCH_BATCH);
        for _ in 0..batch.len().div_ceil(Engine::PREFETCH_BATCH) {
            self.engine.prefetch(
                self.client.session.db,
                rest.clone().map(|command| command.argv),
            );
            for command in rest.by_ref().take(Engine::PREFETCH_BATCH) {
                // Another core has parsed the log, so its bytes are not in this one's cache.
                let words = later.next().map_or(&[][..], |command| command.argv);
                words
                    .iter()
                    .take(3)
                    .for_each(|word| prefetch(word.as_ptr()));
                // The reader has seen each transaction whole, so its commands can simply run in order.
                if !command.is_bracket() {
                    self.run(command.argv).map_err(|error| (command, error))?;
                }
            }
        }
        Ok(())
    }
}

/// Checks an RDB's structure and each command's name and arity, in constant memory.
#[derive(Default)]
pub struct Check {
    pub threads: usize,
    pub rdb_keys: u64,
    pub commands: u64,
}

impl Sink for Check {
    fn rdb(&mut self, bytes: &[u8], done: &AtomicU64) -> Result<RdbPart, LoadError> {
        let summary =
            verify_rdb_with_progress(bytes, self.threads, done).map_err(rdb::Error::widen)?;
        self.rdb_keys += summary.counts.keys();
        Ok(RdbPart {
            length: summary.length,
            aux: summary.aux,
            checksummed: summary.checksummed,
        })
    }

    fn commands<'b>(&mut self, batch: &'b Batch<'_>) -> Result<(), (Logged<'b>, CommandError)> {
        self.commands += batch.len() as u64;
        (batch.iter()).try_for_each(|command| {
            table::resolve(command.argv)
                .map(drop)
                .map_err(|error| (command, error))
        })
    }
}

/// Only finds where things end, so that a log can be measured even if it could not be replayed.
pub(super) struct Skip {
    pub threads: usize,
}

impl Sink for Skip {
    fn rdb(&mut self, bytes: &[u8], done: &AtomicU64) -> Result<RdbPart, LoadError> {
        let threads = self.threads;
        Check {
            threads,
            ..Check::default()
        }
        .rdb(bytes, done)
    }

    fn commands<'b>(&mut self, _: &'b Batch<'_>) -> Result<(), (Logged<'b>, CommandError)> {
        Ok(())
    }
}
