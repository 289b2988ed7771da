//! Runs a client's requests: parse a batch, prefetch its keys, then execute each command.

mod batch;
mod blocking;
mod pause;
mod stream;

use std::ops::ControlFlow;

use holdfast_commands::{Engine, Outcome, table};
use holdfast_format::resp::{Limits, ProtocolError};
use tracing::{debug, warn};

use crate::clients::{Awaited, Client, Clients, Fate, Peer};
use crate::clock::unix_time;
use crate::host::{ServerHost, Services, describe_client};

pub use batch::Batch;
use batch::BatchEnd;
pub use pause::{Pause, Paused};

/// A client's turn ends after about this many commands or bytes of replies, and others get theirs.
const COMMANDS_A_TURN: usize = 2048;
const REPLY_BYTES_A_TURN: usize = 1 << 20;

/// What running a command can touch.
pub struct Executor<'a> {
    pub engine: &'a mut Engine,
    pub services: &'a mut Services,
    pub clients: &'a mut Clients,
}

impl Executor<'_> {
    /// Gives a checked-out client one turn at the requests in its input.
    pub fn run_requests(&mut self, client: &mut Client, storage: &mut Batch<'static>) {
        let mut input = std::mem::take(&mut client.input);
        let (bytes, parser) = input.for_parsing();
        let mut batch: Batch<'_> = std::mem::take(storage);
        let reply_limit = client.output.reply.len() + REPLY_BYTES_A_TURN;
        let (mut offset, mut commands) = (0, 0);

        let (consumed, exhausted) = 'turn: loop {
            let limits = Limits {
                max_bulk_bytes: self.services.config.max_bulk_bytes,
                authenticated: client.profile.login.is_trusted(),
            };
            let end = batch.fill(bytes, &mut offset, parser, limits);
            self.read_clock();
            if batch.len() > 1 {
                self.engine
                    .prefetch(client.session.db, batch.commands().map(|(argv, _)| argv));
            }
            for (argv, end) in batch.commands() {
                if self.run(client, argv).is_break() || client.output.reply.len() > reply_limit {
                    break 'turn (end, false);
                }
            }
            match end {
                BatchEnd::Full => commands += batch.len(),
                BatchEnd::Exhausted => break (offset, true),
                BatchEnd::Inline(words, end) => {
                    commands += batch.len() + 1;
                    if self.run(client, &as_slices(&words)).is_break() {
                        break (end, false);
                    }
                }
                BatchEnd::Invalid(error) => {
                    reject(client, error);
                    break (offset, false);
                }
            }
            if commands >= COMMANDS_A_TURN || client.output.reply.len() > reply_limit {
                break (offset, false);
            }
        };
        *storage = batch.recycle();
        input.consume(consumed, exhausted);
        client.input = input;
        // A script can hide a refusal, so not every one ends as a failed command.
        self.attribute_denials(client);
    }

    /// Commands that arrived together see the same time, which is never before their arrival.
    #[inline]
    pub fn read_clock(&mut self) {
        if !self.engine.scripting.is_busy() {
            self.engine.store.set_now(unix_time().as_millis() as i64);
        }
        self.engine.observers.stopwatch.restart();
    }

    /// Runs one command, and says whether the client's next may follow it.
    #[inline]
    fn run(&mut self, client: &mut Client, argv: &[&[u8]]) -> ControlFlow<()> {
        // In the middle of a script, its changes are not yet there to be served or announced.
        let is_busy = self.engine.scripting.is_busy();
        if self.services.pause.ends_at().is_some() && !is_busy && self.park(client, argv) {
            return ControlFlow::Break(());
        }
        if let Some(limit) = self.services.memory_limit()
            && !is_busy
        {
            self.services.memory.make_room(self.engine, limit);
        }
        if let Outcome::Blocked(mut block) = self.execute(client, argv) {
            let mut command: Vec<_> = argv.iter().map(|arg| arg.to_vec()).collect();
            if let Some(arguments) = block.new_arguments.take() {
                command.splice(1.., arguments);
            }
            let timeout = block.timeout;
            let ticket =
                (self.engine.observers.waiters).join(client.slot as u64, client.session.db, block);
            self.clients
                .begin_wait(client, Awaited::Keys { ticket, command }, timeout.ms);
        }
        if self.services.replication.is_reconfigured && !is_busy {
            (self.services.replicator(self.engine, self.clients)).reconsider();
        }
        if self.engine.observers.waiters.any_ready()
            && !is_busy
            && !self.services.storage.is_shut_down()
        {
            self.serve_ready_keys();
            self.clients.collect_parcels(client);
        }
        if client.profile.fate == Fate::Open && client.wait.is_none() {
            ControlFlow::Continue(())
        } else {
            ControlFlow::Break(())
        }
    }

    /// Executes a command, and holds its reply until the changes that it reveals are in the log.
    #[inline]
    fn execute(&mut self, client: &mut Client, argv: &[&[u8]]) -> Outcome {
        let mut command = self.engine.renames.resolve(argv);
        if command.is_err() && client.profile.peer == Peer::Primary {
            command = table::resolve(argv);
        }
        match &command {
            Ok(command) => client.profile.last_command = Some(command.name),
            Err(_) if looks_like_http(argv[0]) => self.drop_http_client(client),
            Err(_) => {
                let named = self.engine.renames.named_by(argv);
                client.profile.last_command = named.map(|command| command.name);
            }
        }
        let reply_start = client.output.reply.len();
        let mut host = ServerHost {
            services: self.services,
            others: self.clients,
            caller: &mut client.profile,
            ack_wait: None,
        };
        let reply = &mut client.output.reply;
        let outcome =
            (self.engine).execute_resolved(&mut client.session, &mut host, command, argv, reply);
        if let Some((acks, timeout_ms)) = host.ack_wait {
            self.clients
                .begin_wait(client, Awaited::Acks(acks), timeout_ms);
        }
        if let Outcome::Failed(_) = outcome {
            self.attribute_denials(client);
        }
        let observed = self.engine.store.take_observed();
        client.output.hold_from(reply_start, observed);
        if observed > client.profile.observed {
            client.profile.observed = observed;
            if let Ok(persistence) = self.services.storage.persistence() {
                persistence.note_waiter(observed);
            }
        }
        if client.profile.modes.unusual
            || !self.engine.observers.notices.is_empty()
            || !self.clients.post.is_idle()
        {
            self.finish_messaging(client, reply_start, &outcome);
        }
        outcome
    }

    fn finish_messaging(&mut self, client: &mut Client, reply_start: usize, outcome: &Outcome) {
        let is_answered = client.wait.is_none() && !matches!(outcome, Outcome::Blocked(_));
        if client.profile.modes.unusual && is_answered {
            client.settle_modes(reply_start);
        }
        if self.engine.scripting.is_busy() {
            return;
        }
        (self.services.messaging).finish_command(self.engine, self.clients, &client.profile);
        self.clients.collect_parcels(client);
    }

    #[inline]
    fn attribute_denials(&mut self, client: &Client) {
        (self.services.acl_log).attribute(|| describe_client(client));
    }

    /// A web page can make a browser post to this port, with commands in the request's body.
    #[cold]
    fn drop_http_client(&mut self, client: &mut Client) {
        client.profile.fate = Fate::Closed;
        let count = &mut self.services.stats.http_requests;
        *count += 1;
        if count.is_power_of_two() {
            let peer = client.profile.connection.peer_name();
            warn!(
                "Closed {peer}, which sent an HTTP request: possibly a cross-protocol attack ({count} so far)"
            );
        }
    }
}

fn looks_like_http(name: &[u8]) -> bool {
    name.eq_ignore_ascii_case(b"post") || name.eq_ignore_ascii_case(b"host:")
}

/// There is no telling where the next request starts, so the connection ends.
#[cold]
fn reject(client: &mut Client, error: ProtocolError) {
    debug!(
        "Protocol error from {}: {error}",
        client.profile.connection.peer_name()
    );
    client
        .output
        .reply
        .error(format!("ERR Protocol error: {error}"));
    client.profile.fate = Fate::Draining;
}

fn as_slices(words: &[Vec<u8>]) -> Vec<&[u8]> {
    words.iter().map(Vec::as_slice).collect()
}
