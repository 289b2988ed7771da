//! The pieces of work whose every disk call is visited, by a crash and by a failure.

use std::time::Duration;

use holdfast_durable::{FsyncPolicy, RecoverFrom};

use crate::machine::Crash;
use crate::operator::put;
use crate::world::{Checked, World};

#[derive(Clone, Copy)]
pub struct Scenario {
    pub name: &'static str,
    /// Runs once for each visit, with no faults but its own.
    pub prepare: fn(&mut World) -> Checked,
    pub work: fn(&mut World) -> Checked,
}

fn nothing(_: &mut World) -> Checked {
    Ok(())
}

fn start_and_write(world: &mut World) -> Checked {
    world.start()?;
    world.write(3)?;
    world.wait().map(drop)
}

/// A running server with an RDB, and a log that has gone further.
fn in_use(world: &mut World) -> Checked {
    start_and_write(world)?;
    world.call("SAVE")?;
    world.write(4)?;
    world.wait().map(drop)
}

fn in_use_under_everysec(world: &mut World) -> Checked {
    world.settings.appendfsync = FsyncPolicy::EverySec;
    in_use(world)
}

fn in_use_without_log(world: &mut World) -> Checked {
    world.settings.appendonly = false;
    in_use(world)
}

fn stopped(world: &mut World) -> Checked {
    in_use(world)?;
    world.shut_down(Some(false))
}

fn unfinished_first_start(world: &mut World) -> Checked {
    put(
        &world.machine,
        "appendonlydir/appendonly.aof.1.unlisted",
        b"",
    );
    put(
        &world.machine,
        "appendonlydir/appendonly.aof.1.base.rdb",
        b"REDIS",
    );
    world.write_back();
    Ok(())
}

/// Runs a command amid writes, until all that it has started is over.
fn amid_writes(world: &mut World, request: &str) -> Checked {
    world.write(1)?;
    world.call(request)?;
    world.write(2)?;
    world.wait()?;
    world.write(1)?;
    world.wait().map(drop)
}

fn save(world: &mut World) -> Checked {
    amid_writes(world, "SAVE")
}

fn rewrite(world: &mut World) -> Checked {
    amid_writes(world, "BGREWRITEAOF")
}

fn switch_on(world: &mut World) -> Checked {
    amid_writes(world, "CONFIG SET appendonly yes")
}

/// Long enough for an errand to be started and collected.
const UPKEEP: Duration = Duration::from_millis(250);

fn with_packed_history(world: &mut World) -> Checked {
    in_use(world)?;
    rewrite(world)?;
    rewrite(world)?;
    world.idle(UPKEEP)
}

const fn scenario(
    name: &'static str,
    prepare: fn(&mut World) -> Checked,
    work: fn(&mut World) -> Checked,
) -> Scenario {
    Scenario {
        name,
        prepare,
        work,
    }
}

pub const SCENARIOS: &[Scenario] = &[
    scenario("first start", nothing, start_and_write),
    scenario("writes under always", in_use, |world| world.write(6)),
    scenario("writes under everysec", in_use_under_everysec, |world| {
        for _ in 0..4 {
            world.write(2)?;
            world.idle(Duration::from_millis(450))?;
        }
        amid_writes(world, "CONFIG SET appendfsync always")
    }),
    scenario("save", in_use_under_everysec, save),
    scenario("background save", in_use, |world| {
        amid_writes(world, "BGSAVE")
    }),
    scenario("save without a log", in_use_without_log, save),
    scenario(
        "save over a file that someone put there",
        |world| {
            in_use(world)?;
            world.restore_backup(RecoverFrom::Aof)
        },
        save,
    ),
    scenario("rewrite", in_use, rewrite),
    scenario(
        "packing",
        |world| {
            in_use(world)?;
            world.call("BGREWRITEAOF")?;
            while world.status().history.generations == 0 {
                world.idle(Duration::from_millis(50))?;
            }
            Ok(())
        },
        |world| world.idle(UPKEEP),
    ),
    scenario("pruning", with_packed_history, |world| {
        world.call("CONFIG SET aof-history-retention 0")?;
        world.idle(UPKEEP)
    }),
    scenario("purge", with_packed_history, |world| {
        world.call("PURGEHISTORY")?;
        world.wait().map(drop)
    }),
    scenario(
        "history giving way to a write",
        |world| {
            with_packed_history(world)?;
            world.call("BGREWRITEAOF")?;
            world.wait()?;
            let mut state = world.machine.state();
            state.faults.capacity = Some(state.used_space() + 2500);
            Ok(())
        },
        |world| world.write(1),
    ),
    scenario(
        "recovery of two generations that could not be moved",
        |world| {
            in_use(world)?;
            for _ in 0..2 {
                world.call("BGREWRITEAOF")?;
                while world.status().rewrites.running_for.is_some() {
                    world.machine.state().faults.errno = Some(libc::EIO);
                    world.machine.state().faults.failing_once = Some("aof.draft/appendonly");
                    world.idle(Duration::from_millis(50))?;
                }
            }
            world.crash(Crash::Process);
            world.heal();
            Ok(())
        },
        World::start,
    ),
    scenario(
        "rewrite as commands",
        |world| {
            world.settings.aof_use_rdb_preamble = false;
            in_use_under_everysec(world)
        },
        rewrite,
    ),
    scenario("rewrite with the log off", in_use_without_log, rewrite),
    scenario("switch to the AOF", in_use_without_log, switch_on),
    scenario("switch the AOF off, save, and on", in_use, |world| {
        amid_writes(world, "CONFIG SET appendonly no")?;
        save(world)?;
        switch_on(world)
    }),
    scenario("shutdown", in_use_under_everysec, |world| {
        world.write(2)?;
        world.shut_down(Some(true))
    }),
    scenario(
        "start from an RDB",
        |world| {
            world.put_rdb()?;
            world.write_back();
            Ok(())
        },
        start_and_write,
    ),
    scenario(
        "serve an RDB that was only just copied",
        |world| {
            world.put_rdb()?;
            world.start()
        },
        |world| world.write(1),
    ),
    scenario(
        "upgrade of a torn single-file AOF",
        |world| {
            world.put_single_aof(b"*3\r\n$3\r\nSE");
            world.write_back();
            Ok(())
        },
        start_and_write,
    ),
    scenario(
        "recovery of a torn log",
        |world| {
            in_use(world)?;
            world.crash(Crash::Process);
            let garbage = std::iter::repeat_with(|| world.rng.u8(..));
            let tail = garbage.take(200).collect();
            world.tear_log(tail);
            Ok(())
        },
        start_and_write,
    ),
    scenario(
        "recovery of an unsynced log and an unfinished rewrite",
        |world| {
            in_use_under_everysec(world)?;
            world.call("BGREWRITEAOF")?;
            world.write(3)?;
            world.crash(Crash::Process);
            Ok(())
        },
        start_and_write,
    ),
    scenario(
        "recovery of a save made while a write waited for space",
        |world| {
            in_use_under_everysec(world)?;
            world.send(1, "INCR stalled")?;
            world.machine.state().faults.errno = Some(libc::ENOSPC);
            world.machine.state().fail_next_call();
            world.call("SAVE")?;
            world.machine.state().faults.delay = Duration::from_secs(1);
            world.idle(Duration::from_millis(110))?;
            world.crash(Crash::Process);
            world.heal();
            Ok(())
        },
        start_and_write,
    ),
    scenario(
        "--recover-from aof, from a single file into an RDB",
        |world| {
            world.put_single_aof(b"");
            world.write_back();
            world.settings.appendonly = false;
            Ok(())
        },
        start_and_write,
    ),
    scenario(
        "recovery of an unfinished first start",
        unfinished_first_start,
        World::start,
    ),
    scenario(
        "tidying that follows one which could not sync",
        |world| {
            unfinished_first_start(world)?;
            world.settings.appendonly = false;
            world.machine.state().faults.failing_once = Some("files/aof.rs");
            world.start()
        },
        |world| {
            world.machine.state().faults.failing_once = Some("base.draft");
            world.call("BGREWRITEAOF")
        },
    ),
    scenario(
        "recovery of a save made after a manifest's swap failed",
        |world| {
            in_use_without_log(world)?;
            rewrite(world)?;
            world.machine.state().faults.failing_once = Some("manifest.draft\" to");
            rewrite(world)?;
            world.shut_down(Some(true))?;
            world.settings.appendonly = true;
            Ok(())
        },
        start_and_write,
    ),
    scenario(
        "recovery from an RDB that is ahead",
        |world| {
            in_use(world)?;
            amid_writes(world, "CONFIG SET appendonly no")?;
            world.shut_down(Some(true))
        },
        start_and_write,
    ),
    scenario(
        "--recover-from aof, which was switched off",
        |world| {
            in_use(world)?;
            amid_writes(world, "CONFIG SET appendonly no")?;
            world.shut_down(Some(false))
        },
        start_and_write,
    ),
    scenario(
        "--recover-from aof, into an RDB",
        |world| {
            start_and_write(world)?;
            world.settings.appendonly = false;
            world.shut_down(Some(false))
        },
        start_and_write,
    ),
    scenario(
        "--recover-from aof",
        |world| {
            stopped(world)?;
            world.restore_backup(RecoverFrom::Aof)
        },
        start_and_write,
    ),
    scenario(
        "--recover-from rdb",
        |world| {
            stopped(world)?;
            world.restore_backup(RecoverFrom::Rdb)
        },
        start_and_write,
    ),
    scenario(
        "--recover-from rdb with the log off, beside a neighbour's files",
        |world| {
            stopped(world)?;
            world.put_neighbour();
            world.settings.appendonly = false;
            world.restore_backup(RecoverFrom::Rdb)
        },
        start_and_write,
    ),
    scenario(
        "loss of the manifest",
        |world| {
            world.start()?;
            world.write(3)?;
            world.wait()?;
            world.check_lost_manifest_is_refused()
        },
        nothing,
    ),
];
