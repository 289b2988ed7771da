//! The one thread that runs commands.
//!
//! A turn reads and runs what clients have sent, commits the changes as one frame of the log, and
//! sends the replies that the log has made true. All the clients of a turn share one sync.

mod accept;
mod busy;
mod client_memory;
mod cron;
mod flush;
mod io_threads;

use std::io;
use std::time::{Duration, Instant};

use holdfast_commands::Engine;
use holdfast_durable::FsyncPolicy;
use holdfast_store::Epoch;
use mio::{Events, Poll, Token};
use nix::sys::signal::Signal;
use tracing::{debug, info, warn};

use crate::Fatal;
use crate::clients::{Client, Clients, Fate, Peer, SharedBuffer, Slot};
use crate::execute::{Batch, Executor};
use crate::host::{Services, configure_engine};
use crate::net::Listeners;
use crate::process::cannot;
use crate::process::signals::Signals;
use crate::replication::Replicator;
use accept::report_failed_handshake;
use cron::Cron;
pub use io_threads::IoThreads;

/// Any other token is a client's slot.
pub const LISTENERS: Token = Token(usize::MAX - 1);
pub const SIGNALS: Token = Token(usize::MAX - 2);
pub const WAKER: Token = Token(usize::MAX - 3);

const EVENTS_A_POLL: usize = 1024;
/// Bounded, so that a stream of readers cannot put a writer's sync off.
const GATHERING_ROUNDS: usize = 2;

/// What the loop waits on, besides clients.
pub struct Sources {
    pub poll: Poll,
    pub listeners: Listeners,
    pub signals: Signals,
    pub io_threads: Option<IoThreads>,
    /// A turn taken during a script may have used up the events of listeners and signals.
    pub unattended: bool,
}

pub struct EventLoop<'a> {
    engine: &'a mut Engine,
    services: &'a mut Services,
    clients: &'a mut Clients,
    cron: Cron,
    /// Connections may be waiting to be accepted.
    accepting: bool,
    /// How far the log had released replies when gated clients were last looked at.
    released: Epoch,
    shared_input: SharedBuffer,
    batch: Batch<'static>,
    round: Vec<Slot>,
}

impl<'a> EventLoop<'a> {
    /// At the start, `engine` is an empty one, which stands in until loading ends.
    pub fn new(
        engine: &'a mut Engine,
        services: &'a mut Services,
        clients: &'a mut Clients,
    ) -> Self {
        Self {
            engine,
            services,
            clients,
            cron: Cron::starting_at(Instant::now()),
            accepting: false,
            released: Epoch::default(),
            shared_input: SharedBuffer::default(),
            batch: Batch::default(),
            round: Vec::new(),
        }
    }

    /// Serves until the server has been shut down.
    pub fn run(mut self) -> Result<(), Fatal> {
        let mut events = Events::with_capacity(EVENTS_A_POLL);
        self.services.tune(self.engine, self.clients);
        while !self.services.storage.is_shut_down() {
            self.turn(&mut events)?;
        }
        self.services.supervisor.stopping();
        self.finish_streaming(&mut events)
    }

    /// Sends replicas the last of the stream, so that a failover after a clean stop loses nothing.
    fn finish_streaming(&mut self, events: &mut Events) -> Result<(), Fatal> {
        const PAUSE: Duration = Duration::from_millis(1);
        let patience = Duration::from_secs(self.services.config.shutdown_timeout_seconds.into());
        let started = Instant::now();
        loop {
            let now = Instant::now();
            let has_more = self.replicator().send_last_of_stream();
            self.flush_clients(now);
            if !has_more || now - started >= patience {
                return Ok(());
            }
            self.poll(events, PAUSE)?;
        }
    }

    fn turn(&mut self, events: &mut Events) -> Result<(), Fatal> {
        if std::mem::take(&mut self.services.sources.unattended) {
            self.accepting = true;
            self.handle_signals();
        }
        let timeout = self.time_to_sleep();
        self.poll(events, timeout)?;
        let now = Instant::now();
        self.services.stats.loop_turns += 1;
        if let Some(loaded) = self.services.storage.finish_loading()? {
            self.start_serving(loaded);
        }
        if self.accepting {
            self.accept();
        }
        self.serve_clients(now);
        self.gather_latecomers(events, now)?;
        self.services.logger.follow(&self.services.config);
        self.executor().resume_if_due();
        self.executor().time_out_waits(now);
        self.run_cron(now);
        (self.services.messaging).finish_turn(self.engine, self.clients);
        self.replicator().before_commit(now);

        // Replies that need nothing from the log leave before it is written and synced.
        self.flush_clients(now);
        self.commit();
        self.replicator().after_commit(now);
        self.release_replies();
        self.flush_clients(now);
        Ok(())
    }

    /// Before a sync, serves whoever has sent commands meanwhile, so that they share it instead of
    /// waiting it out and then needing their own.
    fn gather_latecomers(&mut self, events: &mut Events, now: Instant) -> Result<(), Fatal> {
        for _ in 0..GATHERING_ROUNDS {
            if self.services.config.fsync != FsyncPolicy::Always
                || self.engine.effects.pending().is_empty()
            {
                break;
            }
            self.flush_clients(now);
            self.poll(events, Duration::ZERO)?;
            if events.is_empty() {
                break;
            }
            self.serve_clients(now);
        }
        Ok(())
    }

    fn commit(&mut self) {
        let latency = &mut self.services.diagnostics.latency;
        if let Ok(persistence) = self.services.storage.persistence() {
            let started = latency.is_on().then(Instant::now);
            persistence.commit(self.engine);
            if let Some(started) = started {
                latency.offer("aof-write", started.elapsed());
            }
        }
    }

    /// Swaps the loaded engine in, keeping what clients did to the stand-in.
    fn start_serving(&mut self, loaded: Engine) {
        let stand_in = std::mem::replace(self.engine, loaded);
        self.engine.observers = stand_in.observers;
        self.engine.stats = stand_in.stats;
        configure_engine(self.engine, &self.services.config);
        self.services.tune(self.engine, self.clients);
        // A replica's guard reads these, and must not take a primary that waits for it for empty.
        let released = self.services.released();
        (self.services.safe_key_counts).refresh(&self.engine.store, released);
        self.replicator().start();
        info!("Ready to accept connections");
        self.services.supervisor.ready();
    }

    fn time_to_sleep(&mut self) -> Duration {
        if self.accepting || !self.clients.to_serve.is_empty() || self.services.memory.is_behind() {
            return Duration::ZERO;
        }
        let timeout = self
            .clients
            .deadlines
            .first()
            .map(|(deadline, _)| *deadline);
        let wake_at = (timeout.into_iter().chain(self.services.pause.ends_at()))
            .fold(self.cron.next_due(), Instant::min);
        let log_due = self
            .services
            .storage
            .persistence()
            .ok()
            .and_then(|log| log.due_in());
        let timers_due = wake_at.saturating_duration_since(Instant::now());
        (log_due
            .into_iter()
            .chain(self.services.replication.due_in()))
        .fold(timers_due, Duration::min)
    }

    fn poll(&mut self, events: &mut Events, timeout: Duration) -> Result<(), Fatal> {
        match self.services.sources.poll.poll(events, Some(timeout)) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => return Ok(()),
            polled => polled.map_err(cannot("wait for events"))?,
        }
        for event in &*events {
            match event.token() {
                LISTENERS => self.accepting = true,
                SIGNALS if !self.engine.scripting.is_busy() => self.handle_signals(),
                SIGNALS | WAKER => {}
                Token(slot) => {
                    let Some(client) = self.clients.get_mut(slot) else {
                        continue;
                    };
                    let closed = event.is_read_closed() || event.is_error();
                    if event.is_readable() || closed {
                        client.input.notify(closed);
                    }
                    self.clients.to_serve.push(slot);
                }
            }
        }
        Ok(())
    }

    fn handle_signals(&mut self) {
        while let Some(signal) = self.services.sources.signals.take() {
            match signal {
                Signal::SIGTERM | Signal::SIGINT => {
                    info!("Received {signal}");
                    self.executor().read_clock();
                    let how = match signal {
                        Signal::SIGTERM => self.services.config.on_sigterm,
                        _ => self.services.config.on_sigint,
                    };
                    self.services.shut_down(self.engine, how);
                }
                Signal::SIGCHLD => self.cron.hurry(),
                _ => {}
            }
        }
    }

    fn executor(&mut self) -> Executor<'_> {
        Executor {
            engine: self.engine,
            services: self.services,
            clients: self.clients,
        }
    }

    #[inline]
    fn replicator(&mut self) -> Replicator<'_> {
        self.services.replicator(self.engine, self.clients)
    }

    fn serve_clients(&mut self, now: Instant) {
        let mut round = std::mem::take(&mut self.round);
        self.clients.to_serve.start_round(&mut round);
        if self.is_worth_sharing(&round) {
            self.read_ahead(&round, now);
        }
        for &slot in &round {
            if !self.services.storage.is_shut_down()
                && let Some(mut client) = self.clients.check_out(slot)
            {
                self.serve(&mut client, now);
                self.clients.check_in(client);
                self.clients.to_flush.push(slot);
            }
        }
        self.round = round;
    }

    /// Gives a client one read and one turn at running commands.
    ///
    /// A client that cannot run is still read, both to notice that it has gone and because it may
    /// not look at its replies until it has written its whole pipeline.
    fn serve(&mut self, client: &mut Client, now: Instant) {
        let limit = self.services.config.output_limits.normal;
        let is_primary = client.profile.peer == Peer::Primary;

        if client.should_read() && !client.has_work(&limit) {
            let connection = &mut client.profile.connection;
            let received = client.input.receive(connection, &mut self.shared_input);
            self.note_received(client, received, now);
        }
        if client.has_work(&limit) {
            let mut executor = Executor {
                engine: self.engine,
                services: self.services,
                clients: self.clients,
            };
            match is_primary {
                true => executor.run_stream(client, &mut self.batch),
                false => executor.run_requests(client, &mut self.batch),
            }
        }
        client.input.settle(&mut self.shared_input);

        if client.input_bytes() > self.services.config.max_input_bytes && !is_primary {
            warn!(
                "Closed {}, which exceeded client-query-buffer-limit",
                client.profile.connection.peer_name()
            );
            self.services.stats.input_limit_disconnections += 1;
            client.profile.fate = Fate::Closed;
        } else if client.has_work(&limit) || client.should_read() {
            self.clients.to_serve.push(client.slot);
        } else if client.input.has_ended()
            && client.profile.fate == Fate::Open
            && (client.wait.is_some() || !client.input.has_backlog())
        {
            client.profile.fate = Fate::Draining;
        }
    }

    #[inline]
    fn note_received(&mut self, client: &mut Client, received: io::Result<usize>, now: Instant) {
        match received {
            Ok(0) => {}
            Ok(bytes) => {
                (client.profile.active_at, client.profile.heard_at) = (now, now);
                self.services.stats.reads += 1;
                self.services.stats.input_bytes += bytes as u64;
            }
            Err(error) if client.profile.connection.is_handshaking() => {
                report_failed_handshake(client, &error, &mut self.services.stats);
                client.profile.fate = Fate::Closed;
            }
            Err(error) => {
                debug!(
                    "Reading from {}: {error}",
                    client.profile.connection.peer_name()
                );
                client.profile.fate = Fate::Closed;
            }
        }
    }
}
