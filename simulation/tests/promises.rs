//! The promises of `docs/durability.md`, held against crashes, failures and damage.

use std::time::Duration;

use holdfast_durable::{Compression, FsyncPolicy};
use holdfast_simulation::{Crash, Explorer, Failure, Landing, SCENARIOS, World, trace_of_seed};

type Outcome = Result<(), Failure>;

#[test]
fn random_stories_break_no_promise() -> Outcome {
    let mut explorer = Explorer::default();
    (0..2000).try_for_each(|seed| explorer.random(seed))
}

#[test]
fn a_rewrite_that_ends_as_the_log_is_switched_on_leaves_no_stale_aof() -> Outcome {
    Explorer::default().random(190_913)
}

#[test]
fn a_story_repeats_from_its_seed() {
    let [first, again, other] = [1, 1, 2].map(trace_of_seed);
    assert!(first == again && first != other);
}

#[test]
fn a_crash_at_any_disk_call_breaks_no_promise() -> Outcome {
    let mut explorer = Explorer::default();
    (SCENARIOS.iter()).try_for_each(|scenario| explorer.crash_at_every_call(scenario, 0))
}

#[test]
fn the_failure_of_any_disk_call_breaks_no_promise() -> Outcome {
    let mut explorer = Explorer::default();
    (SCENARIOS.iter()).try_for_each(|scenario| explorer.fail_every_call(scenario, 0))
}

#[test]
fn a_flipped_bit_is_refused_or_harmless() -> Outcome {
    for (seed, as_rdb, log_is_current) in [(0, true, true), (1, false, true), (2, true, false)] {
        let story = |world: &mut World| {
            world.settings.aof_use_rdb_preamble = as_rdb;
            world.start()?;
            for request in ["BGREWRITEAOF", "SAVE"] {
                world.write(2)?;
                world.call(request)?;
                world.wait()?;
            }
            // A rewrite that is given up leaves a second incremental file.
            world.call("BGREWRITEAOF")?;
            if !log_is_current {
                world.call("CONFIG SET appendonly no")?;
            }
            world.write(2)?;
            world.shut_down(Some(!log_is_current))?;
            world.check_bit_flips(1)
        };
        let flips = Explorer::default().run(format_args!("bit flips"), seed, story)?;
        assert!(flips > 8000);
    }
    Ok(())
}

#[test]
fn an_aof_switched_off_on_a_full_disk_is_marked_stale_when_space_returns() -> Outcome {
    Explorer::default().run(format_args!("off on a full disk"), 0, |world| {
        world.start()?;
        world.call("CONFIG SET appendonly no")?;
        world.machine.state().faults.capacity = Some(0);
        world.write(1)?;
        world.heal();
        world.idle(Duration::from_secs(1))?;
        world.check_refused(&world.machine.duplicate(), "a stale AOF")
    })
}

/// Past a few megabytes, a rotation waits for a background sync and a first base is written by a
/// child.
#[test]
fn large_data_takes_the_background_paths() -> Outcome {
    Explorer::default().run(format_args!("large data"), 0, |world| {
        world.settings.appendonly = false;
        world.settings.appendfsync = FsyncPolicy::No;
        world.settings.rdbcompression = Compression::None;
        world.start()?;
        world.call("SETRANGE large 5000000 end")?;
        world.shut_down(Some(true))?;
        world.settings.appendonly = true;
        world.start()?;
        world.write(3)?;
        world.check_liveness()?;
        world.call(&format!("SET k0 {}", "x".repeat(2 << 20)))?;
        world.call("MULTI; BGREWRITEAOF; EXEC")?;
        world.check_liveness()?;
        world.crash(Crash::Power(Landing::Nothing));
        world.start()
    })
}
