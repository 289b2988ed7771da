//! Applies the stream that a replica receives from its primary.
//!
//! Invariant: between turns, the feed ends at the last whole transaction that has been applied.

use holdfast_commands::{Limits as CommandLimits, Outcome, echo};
use holdfast_format::resp::Limits;
use holdfast_store::Expiry;

use super::batch::BatchEnd;
use super::{Batch, Executor};
use crate::clients::{Awaited, Client, Fate};
use crate::replication::Upstream;

/// The primary has admitted these commands, so no limit of ours may refuse them.
const LIMITS: Limits = Limits {
    max_bulk_bytes: CommandLimits::LONGEST_STRING,
    authenticated: true,
};

impl Executor<'_> {
    /// Runs all the whole commands in the input of the primary's connection.
    pub fn run_stream(&mut self, link: &mut Client, storage: &mut Batch<'static>) {
        let (bytes, is_busy) = (link.input.unread().len(), self.engine.scripting.is_busy());
        let persistence = self.services.storage.persistence();
        if is_busy
            || persistence
                .and_then(|it| it.make_room(self.engine, bytes))
                .is_err()
        {
            return self.clients.begin_wait(link, Awaited::Room, None);
        }
        let mut input = std::mem::take(&mut link.input);
        let (bytes, parser) = input.for_parsing();
        let mut batch: Batch<'_> = std::mem::take(storage);
        let (mut parsed, mut applied, mut db) = (0, 0, link.session.db);

        // The primary logs the removal of each key that it finds expired.
        self.engine.store.set_expiry(Expiry::Ignore);
        let outcome = 'stream: loop {
            let end = batch.fill(bytes, &mut parsed, parser, LIMITS);
            self.read_clock();
            (self.engine).prefetch(link.session.db, batch.commands().map(|(argv, _)| argv));
            for (argv, end) in batch.commands() {
                if let Outcome::Failed(error) = self.execute(link, argv) {
                    let (name, error) = (echo(argv[0]), error.text());
                    // What follows the quote would be the command's arguments.
                    let error = error.split(", with args").next().unwrap_or_default();
                    break 'stream Err(format!("its {name} failed here with {error}"));
                }
                if link.session.queued().is_none() {
                    (applied, db) = (end, link.session.db);
                }
            }
            match end {
                BatchEnd::Full => {}
                BatchEnd::Exhausted => break Ok(()),
                BatchEnd::Inline(..) => break Err("it sent text that is not a command".into()),
                BatchEnd::Invalid(error) => break Err(format!("it broke the protocol: {error}")),
            }
        };
        self.engine.store.set_expiry(Expiry::Remove);
        *storage = batch.recycle();

        let session = (self.services.replication.upstream.as_mut()).and_then(Upstream::session);
        if let (Some(session), Some(feed)) = (session, self.engine.effects.feed_mut()) {
            if applied > 0 {
                feed.extend(&std::mem::take(&mut session.unfinished), db as u64);
                feed.extend(&bytes[..applied], db as u64);
            }
            session.unfinished.extend(&bytes[applied..parsed]);
        }
        input.consume(parsed, true);
        link.input = input;
        if let Err(cause) = outcome {
            link.profile.fate = Fate::Closed;
            (self.services.replicator(self.engine, self.clients)).abandon_stream(&cause);
        }
        self.serve_ready_keys();
    }
}
