//! Puts the server together, from its settings to its event loop.

use std::env;
use std::mem::ManuallyDrop;
use std::sync::Arc;

use holdfast_commands::Engine;
use holdfast_durable::Refusal;
use holdfast_store::Store;
use mio::{Poll, Waker};
use tracing::{info, warn};

use crate::Fatal;
use crate::acl::{Log, Users};
use crate::clients::Clients;
use crate::config::{Config, Loaded};
use crate::event_loop::{EventLoop, IoThreads, LISTENERS, SIGNALS, Sources, WAKER};
use crate::host::{Instance, Services, configure_engine};
use crate::memory::Memory;
use crate::net::Listeners;
use crate::process::allocator::HeapUsage;
use crate::process::huge_pages::HugePages;
use crate::process::logging::Logger;
use crate::process::oom_score::OomScore;
use crate::process::signals::Signals;
use crate::process::supervisor::Supervisor;
use crate::process::{PidFile, SetupError, cannot, make_room_for_clients};
use crate::replication::Replication;
use crate::stats::Stats;
use crate::storage::Storage;

/// Makes `dir` the current folder, since other relative paths start from it.
pub fn enter_folder(config: &mut Config) -> Result<(), SetupError> {
    let entered = env::set_current_dir(config.dir()).and_then(|()| env::current_dir());
    config.dir = Some(entered.map_err(cannot(format!("use the folder {:?}", config.dir())))?);
    Ok(())
}

/// Runs the server until it has been shut down.
pub fn run(loaded: Loaded, supervisor: Supervisor) -> Result<(), Fatal> {
    let note = loaded.note_on_ignored();
    let Loaded {
        mut config,
        file,
        users,
        renames,
        ..
    } = loaded;
    enter_folder(&mut config)?;
    let logger = Logger::install(&config)?;
    info!(
        "Holdfast {} starting in {:?}, process {}",
        env!("CARGO_PKG_VERSION"),
        config.dir(),
        std::process::id()
    );
    if let Some(note) = note {
        info!("{note}");
    }
    supervisor.review(&config);

    config.load_tls()?;
    let users = Users::load(&config, users)?;
    let room = make_room_for_clients(config.max_clients)
        .map_err(cannot("raise the limit on open files"))?;
    if room < config.max_clients {
        warn!("Lowering maxclients to {room}, which is what the limit on open files allows");
        config.max_clients = room;
    }
    let poll = Poll::new().map_err(cannot("create the event queue"))?;
    let signals = Signals::watch(poll.registry(), SIGNALS).map_err(cannot("watch for signals"))?;
    let waker = Waker::new(poll.registry(), WAKER).map_err(cannot("create the event queue"))?;
    let waker = Arc::new(waker);
    let listeners = Listeners::open(&config, poll.registry(), LISTENERS)?;
    // As in Redis, a pid file that cannot be written is no reason to stay down.
    let _pid_file = config.pid_file.as_deref().and_then(|path| {
        PidFile::write(path)
            .inspect_err(|error| warn!("Cannot write {path:?}: {error}"))
            .ok()
    });

    let mut oom_score = OomScore::inherited();
    oom_score.follow(&config, 0);

    let new_engine = || {
        let mut engine = Engine::new(Store::new(config.databases));
        configure_engine(&mut engine, &config);
        engine.renames = renames.clone();
        engine
    };
    let (mut engine, stand_in) = (new_engine(), new_engine());
    let memory = Memory::starting_at(HeapUsage::measure().allocated);
    let reaper = (memory.meter.start_reaper()).map_err(cannot("start a thread"))?;
    engine.store.set_reaper(reaper);
    let settings = config.persistence();
    let mut services = Services {
        sources: Sources {
            poll,
            listeners,
            signals,
            io_threads: IoThreads::start(config.io_threads).map_err(cannot("start a thread"))?,
            unattended: false,
        },
        huge_pages: HugePages::start().map_err(cannot("start a thread"))?,
        replication: Replication::new(Arc::clone(&waker)).map_err(cannot("start a thread"))?,
        storage: Storage::start_loading(engine, settings.clone(), waker)?,
        instance: Instance::new(file).map_err(cannot("get random bytes"))?,
        stats: Stats::default(),
        safe_key_counts: Default::default(),
        messaging: Default::default(),
        diagnostics: Default::default(),
        pause: Default::default(),
        memory,
        users,
        sweeps_expired: true,
        acl_log: Log::default(),
        logger,
        supervisor,
        oom_score,
        config,
    };
    // The system takes the memory back at once, where freeing each key could take minutes.
    let mut engine = ManuallyDrop::new(stand_in);
    EventLoop::new(&mut engine, &mut services, &mut Clients::default())
        .run()
        .map_err(|error| match error.downcast_ref::<Refusal>() {
            Some(refusal) => {
                let words = env::args_os().map(|word| word.to_string_lossy().into_owned());
                refusal
                    .explain(&settings, &words.collect::<Vec<_>>())
                    .into()
            }
            None => error,
        })
}
