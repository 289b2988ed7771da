//! MONITOR, and the subcommands of CLIENT that change how clients are served.

use std::time::Duration;

use holdfast_commands::{
    Args, CommandError, CommandResult, HostCall, Keyword, SteeringCommand, Timeout,
};
use holdfast_format::number::parse_i64;

use super::{ServerHost, at_most};
use crate::clients::Replies;
use crate::execute::{Executor, Paused};

pub fn run(
    host: &mut ServerHost<'_>,
    call: &mut HostCall<'_>,
    command: SteeringCommand,
    mut args: Args<'_>,
) -> CommandResult {
    let (modes, messaging) = (&mut host.caller.modes, &mut host.services.messaging);
    modes.unusual = true;
    match command {
        SteeringCommand::Monitor if call.nested => {
            return Err(CommandError::fixed(
                "ERR MONITOR isn't allowed for DENY BLOCKING client",
            ));
        }
        SteeringCommand::Monitor if modes.monitoring => return Ok(()),
        SteeringCommand::Monitor => {
            modes.monitoring = true;
            messaging.monitors.slots.insert(modes.slot);
        }
        SteeringCommand::NoEvict => modes.no_evict = is_on(args.take()?)?,
        SteeringCommand::NoTouch => messaging.set_no_touch(modes, is_on(args.take()?)?),
        SteeringCommand::Pause => pause(host, args)?,
        SteeringCommand::Unpause => host.services.pause.end(),
        SteeringCommand::Unblock => return unblock(host, call, args),
        // The reply to EXEC has a place for the reply to each command.
        SteeringCommand::Reply if call.nested => {
            return Err(CommandError::INSIDE_TRANSACTION);
        }
        SteeringCommand::Reply => {
            modes.replies = match (args.take::<Keyword<'_>>()?.name(), modes.replies) {
                (b"on", _) => Replies::On,
                (b"off", _) | (b"skip", Replies::Off) => Replies::Off,
                (b"skip", _) => Replies::SkipTwo,
                _ => return Err(CommandError::SYNTAX),
            }
        }
    }
    call.reply.ok();
    Ok(())
}

pub(super) fn is_on(word: Keyword<'_>) -> CommandResult<bool> {
    match word.name() {
        b"on" => Ok(true),
        b"off" => Ok(false),
        _ => Err(CommandError::SYNTAX),
    }
}

/// `CLIENT PAUSE milliseconds [WRITE | ALL]`
fn pause(host: &mut ServerHost<'_>, mut args: Args<'_>) -> CommandResult {
    at_most(2, args, "CLIENT", "pause")?;
    let ms = parse_i64(args.bytes()?);
    let paused = match args.keyword().as_ref().map(Keyword::name) {
        None | Some(b"all") => Paused::Everything,
        Some(b"write") => Paused::Writes,
        Some(_) => {
            return Err(CommandError::fixed(
                "ERR CLIENT PAUSE mode must be WRITE or ALL",
            ));
        }
    };
    let ms = u64::try_from(ms.ok_or(Timeout::NOT_AN_INTEGER)?);
    let duration = Duration::from_millis(ms.map_err(|_| Timeout::NEGATIVE)?);
    host.services.pause.extend(paused, duration)
}

/// `CLIENT UNBLOCK id [TIMEOUT | ERROR]`
fn unblock(
    host: &mut ServerHost<'_>,
    call: &mut HostCall<'_>,
    mut args: Args<'_>,
) -> CommandResult {
    at_most(2, args, "CLIENT", "unblock")?;
    let id = args.take::<i64>();
    let error = match args.keyword().as_ref().map(Keyword::name) {
        None | Some(b"timeout") => None,
        Some(b"error") => Some("UNBLOCKED client unblocked via CLIENT UNBLOCK"),
        Some(_) => {
            return Err(CommandError::fixed(
                "ERR CLIENT UNBLOCK reason should be TIMEOUT or ERROR",
            ));
        }
    };
    let slot = host.others.slot_of(id?);
    let mut executor = Executor {
        engine: call.engine,
        services: host.services,
        clients: host.others,
    };
    (call.reply).flag(slot.is_some_and(|slot| executor.unblock(slot, error)));
    Ok(())
}
