//! A machine, the server on it and the model, with the checks that hold them together.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;
use holdfast_commands::Engine;
use holdfast_durable::recovery::Conflict;
use holdfast_durable::{Persistence, Progress, RecoverFrom, Refusal, Settings, Status, recover};
use holdfast_store::{KeyHash, Store};
use tracing::debug;

use crate::history::Expected;
use crate::machine::{Crash, Faults, Machine, MachineRuntime};
use crate::model::{Data, Model};
use crate::server::{Server, promise_of};
use crate::workload::{self, DATABASES};

pub const MANIFEST: &str = "appendonlydir/appendonly.aof.manifest";
const PURGE: &str = "PURGEHISTORY";
pub const DUMP: &str = "dump.rdb";

/// Why a story does not go on.
#[derive(Debug)]
pub enum Halt {
    MachineStopped,
    /// A promise was broken.
    Violation(String),
}

pub type Checked<T = ()> = Result<T, Halt>;

pub fn violation<T>(what: impl Into<String>) -> Checked<T> {
    Err(Halt::Violation(what.into()))
}

pub fn load(machine: &Machine, settings: &Settings) -> Result<(Engine, Persistence), Refusal> {
    let mut engine = Engine::new(Store::new(DATABASES));
    let persistence = recover(
        Arc::new(machine.clone()),
        Box::new(MachineRuntime::new(machine)),
        settings.clone(),
        &mut engine,
        &Progress::default(),
    )?;
    Ok((engine, persistence))
}

pub struct World {
    pub machine: Machine,
    pub rng: Rng,
    /// The configuration file, which CONFIG SET does not change.
    pub settings: Settings,
    pub model: Model,
    pub history: Expected,
    pub server: Option<Server>,
    /// The operator has caused a conflict, and will settle any refusal this way.
    pub choice: Option<RecoverFrom>,
    /// Bytes that some file must always hold, since nobody asked for them to be destroyed.
    pub keepsakes: Vec<Vec<u8>>,
    pub crashes: u64,
}

impl World {
    pub fn new(seed: u64) -> Self {
        KeyHash::fix_seed(0);
        fastrand::seed(seed);
        let mut rng = Rng::with_seed(seed).fork();
        Self {
            machine: Machine::new(rng.fork()),
            rng,
            settings: Settings::default(),
            model: Model::new(Data::default()),
            history: Expected::default(),
            server: None,
            choice: None,
            keepsakes: Vec::new(),
            crashes: 0,
        }
    }

    fn check_running(&self) -> Checked {
        match self.machine.state().is_stopped {
            true => Err(Halt::MachineStopped),
            false => Ok(()),
        }
    }

    pub fn heal(&mut self) {
        debug!("the faults end");
        self.machine.state().faults = Faults::default();
    }

    /// Ends the server, if there is one.
    pub fn crash(&mut self, crash: Crash) {
        debug!("CRASH: {crash:?}");
        self.crashes += u64::from(self.server.is_some() || self.machine.state().is_stopped);

        match self.server.take().map(|old| old.has_had_trouble()) {
            Some(false) => self.model.close_window(self.machine.state().now),
            Some(true) => self.model.note_trouble(),
            None => {}
        }
        self.model.note_crash(crash);
        self.machine.state().restart_after(crash);
    }

    /// Starts the server as an operator would, answering the refusals that are meant to happen.
    pub fn start(&mut self) -> Checked {
        if self.server.is_some() {
            self.crash(Crash::Process);
        }
        self.check_history()?;
        self.history.note_settings(self.settings.aof_history);
        let mut settings = self.settings.clone();
        for attempt in 0..10 {
            if attempt == 3 {
                self.heal();
            }
            let (before, failures, troubles) = {
                let state = self.machine.state();
                (state.files(), state.failures, state.troubles)
            };
            self.check_keepsakes(&before)?;
            debug!("start, on {:?}, with {settings:?}", listing(&before));
            let outcome = load(&self.machine, &settings);
            self.check_running()?;
            let refusal = match outcome {
                Ok(loaded) => return self.serve(loaded, settings, troubles),
                Err(refusal) => refusal,
            };
            debug!("refused: {refusal}");
            if let Refusal::Disk(error) = &refusal {
                // Only turning an AOF into an RDB cannot do without space.
                let converts = settings.recover_from.is_some() && !settings.appendonly;
                if self.machine.state().failures > failures || (converts && error.is_out_of_space())
                {
                    settings.recover_from = None;
                    continue;
                }
            } else if self.machine.state().files() != before {
                return violation(format!("files changed, and yet: {refusal}"));
            }
            settings.recover_from = Some(self.answer(&refusal, &settings)?);
            self.model.switched_off_at = None;
        }
        violation("the server never starts")
    }

    fn answer(&self, refusal: &Refusal, settings: &Settings) -> Checked<RecoverFrom> {
        let is_documented = match refusal {
            Refusal::Conflict(Conflict::AofAbandoned) => self.model.may_have_left_log,
            Refusal::Conflict(Conflict::OnlyAofButOff) => !self.machine.state().has(DUMP),
            _ => false,
        };
        match self.choice.or(is_documented.then_some(RecoverFrom::Aof)) {
            Some(side) if settings.recover_from.is_none() => Ok(side),
            _ => violation(format!("the start was refused: {refusal}")),
        }
    }

    fn serve(&mut self, loaded: (Engine, Persistence), settings: Settings, since: u64) -> Checked {
        let (engine, persistence) = loaded;
        let (data, now_ms) = (Data::of(&engine.store), self.machine.state().unix_ms());
        let first_unlogged = self.model.first_unlogged();
        let resumed = self.model.resume(data, now_ms, promise_of(&settings));
        let version = resumed.map_err(Halt::Violation)?;
        debug!("serving version {version}");
        if settings.appendonly && first_unlogged.is_some_and(|first| version < first) {
            return violation("an AOF that had been switched off was taken for current");
        }
        let server = Server::new(self.machine.clone(), engine, persistence, settings, since);
        let is_untroubled = !server.has_had_trouble();
        (self.server, self.choice) = (Some(server), None);
        self.check_keepsakes(&self.machine.state().files())?;
        if is_untroubled {
            self.check_history()?;
            self.remember_logs()?;
        }
        self.check_leftovers(if is_untroubled { 0 } else { usize::MAX })
    }

    fn check_keepsakes(&self, files: &[(PathBuf, Vec<u8>)]) -> Checked {
        let is_kept = |kept: &Vec<u8>| {
            (files.iter()).any(|(_, bytes)| bytes.windows(kept.len()).any(|part| part == kept))
        };
        match self.keepsakes.iter().position(|kept| !is_kept(kept)) {
            Some(index) => violation(format!("keepsake {index} was destroyed")),
            None => Ok(()),
        }
    }

    /// Counts the drafts, the markers and the data files that the manifest does not use.
    fn check_leftovers(&self, allowed: usize) -> Checked {
        let files = self.machine.state().files();
        let manifest = (files.iter().find(|(path, _)| path.ends_with(MANIFEST)))
            .map_or("".into(), |(_, text)| String::from_utf8_lossy(text));
        let is_used = |name: &str| {
            (manifest.lines()).any(|line| line.contains(name) && !line.contains("type h"))
        };
        let mut left = listing(&files);
        left.retain(|path| match path.strip_prefix("appendonlydir/") {
            _ if path.contains("aside") || path.contains(".torn-") => false,
            Some(name) if name.starts_with("history/") => name.contains(".draft"),
            Some(name) if name.contains(".base.") || name.contains(".incr.") => !is_used(name),
            _ => path.ends_with(".draft") || path.ends_with(".unlisted"),
        });
        match left.len() > allowed {
            true => violation(format!("temporary files are left: {left:?}")),
            false => Ok(()),
        }
    }

    fn running(&mut self) -> (&mut Server, &mut Model) {
        let server = self.server.as_mut().expect("the server has been started");
        (server, &mut self.model)
    }

    /// Runs a request within the current turn of the event loop. False if it failed.
    pub fn send(&mut self, client: usize, request: &str) -> Checked<bool> {
        let (server, model) = self.running();
        let succeeded = server.send(client, request, model);
        let (settings, is_untroubled) = (server.settings.aof_history, !server.has_had_trouble());
        self.history.note_settings(settings);
        if request.contains(PURGE) {
            self.history.note_purge_request();
        }
        self.check_running()?;
        // After trouble, the files in view may not be those that a power cut would leave.
        if request == PURGE && succeeded && is_untroubled {
            self.remember_purge()?;
        }
        Ok(succeeded)
    }

    pub fn status(&self) -> Status {
        (self.server.as_ref())
            .expect("the server has been started")
            .status()
    }

    pub fn end_turn(&mut self) -> Checked {
        let (server, model) = self.running();
        server.end_turn(model);
        self.check_running()
    }

    /// Runs a request in a turn of its own.
    pub fn call(&mut self, request: &str) -> Checked {
        self.send(0, request)?;
        self.end_turn()
    }

    /// Makes writes and transactions, each in a turn of its own and with a moment between them.
    pub fn write(&mut self, count: usize) -> Checked {
        for index in 0..count {
            let request = match index % 3 {
                0 => format!("RPUSH story {}", self.rng.u32(..)),
                1 => workload::write(&mut self.rng),
                _ => format!("MULTI; INCR a; SELECT {}; INCR b; EXEC", count % DATABASES),
            };
            self.send(1, &request)?;
            self.idle(Duration::from_millis(1))?;
        }
        Ok(())
    }

    /// Runs the event loop for a while with no requests.
    pub fn idle(&mut self, time: Duration) -> Checked {
        let until = self.machine.state().now + time;
        loop {
            self.end_turn()?;
            let sleep = self.running().0.time_to_sleep();
            let mut state = self.machine.state();
            if state.now >= until {
                return Ok(());
            }
            state.now = until.min(state.now + sleep.max(Duration::from_micros(50)));
        }
    }

    /// Runs the event loop until `is_done`, or for a minute. Says which.
    fn idle_until(&mut self, is_done: impl Fn(&mut Self) -> Checked<bool>) -> Checked<bool> {
        let mut step = Duration::from_millis(1);
        while !is_done(self)? {
            if step > Duration::from_secs(60) {
                return Ok(false);
            }
            self.idle(step)?;
            step *= 2;
        }
        Ok(true)
    }

    /// Waits for every reply, snapshot and purge. False if some are still to come after a minute.
    pub fn wait(&mut self) -> Checked<bool> {
        self.idle_until(|world| {
            let server = world.running().0;
            let status = server.status();
            let is_busy = [status.saves, status.rewrites]
                .iter()
                .any(|job| job.scheduled || job.running_for.is_some());
            Ok(!is_busy && !status.history.is_purging && !server.holds_replies())
        })
    }

    /// Ends the faults, and checks that the server gets over them by itself.
    pub fn check_liveness(&mut self) -> Checked {
        self.heal();
        self.end_turn()?;
        if !self.wait()? {
            return violation("a reply or a snapshot is held for ever");
        }
        if !self.idle_until(|world| world.send(0, "INCR alive"))? {
            return violation("writes are refused for ever");
        }
        if !self.wait()? {
            return violation("a new write is never answered");
        }
        self.check_history()?;
        // What a failed removal leaves behind stays until the next rewrite or start.
        const AFTER_FAILURES: usize = 16;
        let has_had_trouble = self.running().0.has_had_trouble();
        self.check_leftovers(if has_had_trouble { AFTER_FAILURES } else { 0 })
    }

    /// The server goes on running if this fails, which only a fault may cause.
    pub fn shut_down(&mut self, save: Option<bool>) -> Checked {
        let (server, model) = self.running();
        let (has_stopped, has_had_trouble) =
            (server.shut_down(save, model), server.has_had_trouble());
        self.check_running()?;
        if has_stopped {
            self.server = None;
        } else if !has_had_trouble {
            return violation("the shutdown failed");
        }
        Ok(())
    }
}

fn listing(files: &[(PathBuf, Vec<u8>)]) -> Vec<String> {
    (files.iter().map(|(path, _)| path.display().to_string())).collect()
}
