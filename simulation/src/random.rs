//! One random story: settings, requests, faults and crashes, all from the world's seed.

use std::time::Duration;

use fastrand::Rng;
use holdfast_durable::{Compression, FsyncPolicy, HistorySettings, SavePoint, Settings};
use tracing::debug;

use crate::machine::{ChildFate, Crash, Faults, Landing};
use crate::server::CLIENTS;
use crate::workload;
use crate::world::{Checked, Halt, World};

/// How many times the server is started in a story, besides the last.
const LIVES: usize = 5;

/// What one story has more or less of than the next. A story with few kinds of event goes deeper
/// into each than one with all of them.
struct Temper {
    administration_percent: u8,
    fault_percent: u8,
    longest_pause_ms: u64,
}

fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

fn settings(rng: &mut Rng) -> Settings {
    use FsyncPolicy::{Always, EverySec, No};
    let often = SavePoint {
        seconds: 1,
        changes: 5,
    };
    let appendonly = rng.u8(..5) > 0;
    Settings {
        save: Vec::from_iter(rng.bool().then_some(often)),
        stop_writes_on_bgsave_error: rng.bool(),
        rdbcompression: pick(
            rng,
            &[Compression::None, Compression::Lzf, Compression::Lz4],
        ),
        appendonly,
        appendonly_is_explicit: !appendonly || rng.bool(),
        appendfsync: pick(rng, &[Always, Always, EverySec, EverySec, No]),
        aof_use_rdb_preamble: rng.bool(),
        auto_aof_rewrite_min_size: pick(rng, &[2000, 64 << 20]),
        aof_history: history_settings(rng),
        ..Settings::default()
    }
}

fn history_settings(rng: &mut Rng) -> HistorySettings {
    let mut settings = Settings::default().aof_history;
    match rng.u8(..10) {
        0 => settings.is_on = false,
        1 | 2 => settings.retention = Duration::from_millis(pick(rng, &[0, 300, 2000])),
        3 | 4 => settings.max_bytes = Some(pick(rng, &[1000, 4000])),
        _ => {}
    }
    settings
}

pub fn any_crash(rng: &mut Rng) -> Crash {
    match rng.u8(..10) {
        0..4 => Crash::Process,
        4 => Crash::Power(Landing::Everything),
        5 | 6 => Crash::Power(Landing::Nothing),
        _ => Crash::Power(Landing::Anything),
    }
}

fn change_faults(world: &mut World) {
    let (rng, mut state) = (&mut world.rng, world.machine.state());
    let (soon, used) = (state.calls + rng.u64(..30), state.used_space());
    let faults = &mut state.faults;
    match rng.u8(..15) {
        0..3 => faults.failing = soon..soon + pick(rng, &[1, 1, 2, 10]),
        3 => faults.failure_rate = pick(rng, &[0.02, 0.2]),
        4 | 5 | 8 => {
            faults.capacity = Some(used + pick(rng, &[0, 100, 1000, 6000]));
            faults.voids_reservations = rng.bool();
        }
        9 => faults.sync_failure_rate = 0.3,
        6 => faults.delay = Duration::from_millis(pick(rng, &[50, 700, 3000])),
        7 => {
            use ChildFate::{CannotStart, IsKilled, Sticks};
            faults.child = pick(rng, &[CannotStart, IsKilled, Sticks]);
        }
        _ => *faults = Faults::default(),
    }
    debug!("{faults:?}");
}

/// From a start to the moment of a crash, or to a shutdown.
fn live(world: &mut World, temper: &Temper) -> Checked {
    if world.rng.bool() {
        let calls = pick(&mut world.rng, &[60, 300]);
        let mut state = world.machine.state();
        state.stop_at = Some(state.calls + world.rng.u64(..calls));
    }
    world.start()?;
    for _ in 0..world.rng.usize(..30) {
        if world.rng.u8(..100) < temper.fault_percent {
            change_faults(world);
        }
        for _ in 0..world.rng.usize(..4) {
            let request = workload::request(&mut world.rng, temper.administration_percent);
            let client = world.rng.usize(..CLIENTS);
            world.send(client, &request)?;
        }
        let pause_ms = world.rng.u64(..=temper.longest_pause_ms) * u64::from(world.rng.bool());
        world.idle(Duration::from_millis(pause_ms))?;
    }
    match world.rng.u8(..8) {
        0 => world.check_liveness(),
        1 => {
            let save = pick(&mut world.rng, &[None, Some(true), Some(false)]);
            world.shut_down(save)
        }
        _ => Ok(()),
    }
}

pub fn random_story(world: &mut World) -> Checked {
    let rng = &mut world.rng;
    let temper = Temper {
        administration_percent: pick(rng, &[2, 10, 35]),
        fault_percent: pick(rng, &[0, 10, 40]),
        longest_pause_ms: pick(rng, &[5, 120, 700]),
    };
    world.settings = settings(rng);
    match world.rng.u8(..8) {
        0 => world.put_rdb()?,
        1 => world.put_single_aof(b""),
        2 => world.put_single_aof(b"*3\r\n$3\r\nSE"),
        _ => {}
    }
    world.write_back();
    for _ in 0..LIVES {
        match live(world, &temper) {
            Ok(()) | Err(Halt::MachineStopped) => {}
            broken => return broken,
        }
        let crash = any_crash(&mut world.rng);
        world.crash(crash);
        match world.rng.u8(..6) {
            0 => world.settings = settings(&mut world.rng),
            1 | 2 => world.heal(),
            _ => {}
        }
    }
    world.heal();
    world.start()?;
    world.check_liveness()
}
