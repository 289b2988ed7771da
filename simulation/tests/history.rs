//! History is kept, packed, pruned and given up when it should be, and no sooner.

use std::time::Duration;

use holdfast_simulation::{Checked, Crash, Explorer, Failure, Landing, World};

type Outcome = Result<(), Failure>;

/// Three packed generations, each of which holds 20 kB that do not compress.
fn with_generations(world: &mut World) -> Checked {
    world.start()?;
    for _ in 0..3 {
        let noise = String::from_iter((0..20_000).map(|_| world.rng.alphanumeric()));
        world.call(&format!("SET noise {noise}"))?;
        world.call("BGREWRITEAOF")?;
        world.wait()?;
    }
    world.idle(Duration::from_secs(1))?;
    assert_eq!(world.check_history()?, 3);
    assert_eq!(world.status().history.unpacked_bytes, 0);
    Ok(())
}

fn fill_disk(world: &mut World) {
    let mut state = world.machine.state();
    state.faults.capacity = Some(state.used_space());
}

#[test]
fn an_idle_server_keeps_a_day_and_no_more() -> Outcome {
    Explorer::default().run(format_args!("a day"), 0, |world| {
        with_generations(world)?;
        let reach_ms = world.status().history.reach_ms;
        world.machine.state().now += Duration::from_secs(24 * 3600 - 60);
        world.idle(Duration::from_secs(1))?;
        assert_eq!(world.check_history()?, 3);
        assert_eq!(world.status().history.reach_ms, reach_ms);
        world.idle(Duration::from_secs(60))?;
        let history = world.status().history;
        assert_eq!((history.generations, history.bytes), (0, 0));
        assert!(history.reach_ms > reach_ms && reach_ms.is_some());
        Ok(())
    })
}

#[test]
fn a_write_on_a_full_disk_takes_the_oldest_generation_and_no_more() -> Outcome {
    Explorer::default().run(format_args!("a write on a full disk"), 0, |world| {
        with_generations(world)?;
        fill_disk(world);
        // A little more than the log has reserved.
        assert!(world.send(0, &format!("SET more {}", "x".repeat(75_000)))?);
        assert_eq!(world.check_history()?, 2);
        assert!(!world.send(0, &format!("SET more {}", "x".repeat(500_000)))?);
        assert_eq!(world.check_history()?, 0);
        Ok(())
    })
}

#[test]
fn a_frame_that_finds_its_reservation_void_does_not_wait() -> Outcome {
    Explorer::default().run(format_args!("a void reservation"), 0, |world| {
        with_generations(world)?;
        world.call("SET reserves 1")?;
        world.machine.state().faults.voids_reservations = true;
        world.machine.state().faults.capacity = Some(world.status().history.bytes as usize);
        world.call("SET stalls 1")?;
        assert!(world.check_history()? < 3);
        Ok(())
    })
}

#[test]
fn no_snapshot_fails_for_space_that_history_has() -> Outcome {
    for request in ["SAVE", "BGSAVE", "BGREWRITEAOF"] {
        Explorer::default().run(format_args!("{request} on a full disk"), 0, |world| {
            with_generations(world)?;
            fill_disk(world);
            if request == "BGREWRITEAOF" {
                // Closing the log gives back what it had reserved, and that is taken too.
                let faults = &mut world.machine.state().faults;
                faults.capacity = faults.capacity.map(|bytes| bytes - 55_000);
            }
            let before = world.status();
            assert!(world.send(0, request)?);
            assert!(world.wait()?);
            let after = world.status();
            assert_eq!(
                after.saves.failures_in_a_row + after.rewrites.failures_in_a_row,
                0
            );
            assert!(
                after.saves.last_success_ms > before.saves.last_success_ms
                    || after.rewrites.last_success_ms > before.rewrites.last_success_ms
            );
            assert!(after.history.reach_ms > before.history.reach_ms);
            assert!(world.check_history()? > 0);
            Ok(())
        })?;
    }
    Ok(())
}

#[test]
fn a_purge_carries_on_after_a_power_cut_and_stays_ended_after_another() -> Outcome {
    Explorer::default().run(format_args!("an interrupted purge"), 0, |world| {
        with_generations(world)?;
        world.send(0, "PURGEHISTORY")?;
        for is_purging in [true, false] {
            world.crash(Crash::Power(Landing::Nothing));
            world.start()?;
            assert_eq!(world.status().history.is_purging, is_purging);
            assert!(world.wait()?);
            assert_eq!(world.check_history()?, 0);
        }
        Ok(())
    })
}
