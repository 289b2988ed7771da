//! What a server with no cluster or modules says of them.

use holdfast_commands::{Args, CommandError, CommandResult, HostCall, StandaloneCommand};

use super::{ServerHost, debug, migrate};

pub fn run(
    command: StandaloneCommand,
    host: &mut ServerHost<'_>,
    call: &mut HostCall<'_>,
    mut args: Args<'_>,
) -> CommandResult {
    match command {
        StandaloneCommand::Debug => debug::run(host, call, args)?,
        StandaloneCommand::Migrate => migrate::run(host, call, args)?,
        StandaloneCommand::Refuse(text) => return Err(CommandError::fixed(text)),
        StandaloneCommand::ModuleList => call.reply.array(0),
        StandaloneCommand::Lolwut => {
            if args.accept("version") {
                args.optional::<i64>()?;
            }
            let banner = concat!("Holdfast ver. ", env!("CARGO_PKG_VERSION"), "\n");
            call.reply.verbatim(banner);
        }
    }
    Ok(())
}
