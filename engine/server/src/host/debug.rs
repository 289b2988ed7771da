//! DEBUG, for those whom `enable-debug-command` lets in.

use std::time::Duration;

use holdfast_commands::{Args, CommandError, CommandResult, Engine, HostCall, Keyword, echo};
use holdfast_durable::{JobError, Persistence};

use super::{ServerHost, manual};

pub fn run(
    host: &mut ServerHost<'_>,
    call: &mut HostCall<'_>,
    mut args: Args<'_>,
) -> CommandResult {
    let allowed = host.services.config.debug_command;
    if !allowed.lets_in(host.caller.connection.is_local()) {
        return Err(CommandError::fixed(
            "ERR DEBUG command not allowed. If the enable-debug-command option is set to \
             \"local\", you can run it from a local connection, otherwise you need to set this \
             option in the configuration file, and then restart the server.",
        ));
    }
    let subcommand: Keyword<'_> = args.take()?;
    match (subcommand.name(), args.rest()) {
        (b"help", []) => {
            manual::help(call.reply, "debug");
            return Ok(());
        }
        (b"reload", []) => reload(host, call, Persistence::reload_rdb)?,
        (b"reload", [option, ..]) => {
            return Err(CommandError::new(format!(
                "ERR Holdfast does not support DEBUG RELOAD {}: a reload never changes the data",
                echo(option)
            )));
        }
        (b"loadaof", []) => reload(host, call, Persistence::reload_aof)?,
        (b"set-active-expire", [_]) => host.services.sweeps_expired = args.take::<i64>()? != 0,
        (b"sleep", [_]) => {
            let time = Duration::try_from_secs_f64(args.take::<f64>()?.max(0.0));
            std::thread::sleep(time.or(Err(CommandError::NOT_A_FLOAT))?);
        }
        _ => {
            return Err(CommandError::subcommand("DEBUG", &echo(subcommand.sent)));
        }
    }
    call.reply.ok();
    Ok(())
}

fn reload(
    host: &mut ServerHost<'_>,
    call: &mut HostCall<'_>,
    from: fn(&mut Persistence, &mut Engine) -> Result<(), JobError>,
) -> CommandResult {
    // Half a transaction would reach the disk.
    if call.nested {
        return Err(CommandError::INSIDE_TRANSACTION);
    }
    from(host.services.storage.persistence()?, call.engine).map_err(|cause| {
        CommandError::new(format!(
            "ERR Cannot reload, so the data in memory stays: {cause}"
        ))
    })
}
