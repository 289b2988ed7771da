//! The server's own commands, as far as they concern persistence.

use std::time::Duration;

use holdfast_commands::{
    Args, Command, CommandError, CommandResult, Engine, Flags, Host, HostCall, HostCommand, Stage,
};
use holdfast_durable::{FsyncPolicy, JobError, Persistence, Settings, When};

pub struct SimulatedHost<'a> {
    pub persistence: &'a mut Persistence,
    pub settings: &'a mut Settings,
}

impl SimulatedHost<'_> {
    fn configure(&mut self, args: &[&[u8]], engine: &mut Engine) -> Result<(), JobError> {
        let mut settings = self.settings.clone();
        match *args {
            [b"appendonly", value] => settings.appendonly = value == b"yes",
            [b"aof-use-rdb-preamble", value] => settings.aof_use_rdb_preamble = value == b"yes",
            [b"appendfsync", b"always"] => settings.appendfsync = FsyncPolicy::Always,
            [b"appendfsync", b"everysec"] => settings.appendfsync = FsyncPolicy::EverySec,
            [b"appendfsync", b"no"] => settings.appendfsync = FsyncPolicy::No,
            [b"aof-history", value] => settings.aof_history.is_on = value == b"yes",
            [b"aof-history-retention", b"0"] => settings.aof_history.retention = Duration::ZERO,
            _ => unreachable!("no client sets this"),
        }
        self.persistence.reconfigure(settings.clone(), engine)?;
        *self.settings = settings;
        Ok(())
    }
}

impl Host for SimulatedHost<'_> {
    fn admit(
        &mut self,
        engine: &mut Engine,
        command: &'static Command,
        argv: &[&[u8]],
        _: Stage,
    ) -> CommandResult {
        if !command.flags.contains(Flags::WRITE) {
            return Ok(());
        }
        let bytes = argv.iter().map(|arg| arg.len() + 16).sum();
        self.persistence.admit_write(engine, bytes)
    }

    fn run(&mut self, command: HostCommand, call: HostCall<'_>, args: Args<'_>) -> CommandResult {
        let when = if call.nested { When::Later } else { When::Soon };
        let (persistence, engine) = (&mut *self.persistence, call.engine);
        let outcome = match command {
            HostCommand::Save => persistence.save(engine),
            HostCommand::BgSave => persistence.background_save(engine, when).map(drop),
            HostCommand::BgRewriteAof => persistence.background_rewrite(engine, when).map(drop),
            HostCommand::PurgeHistory => persistence.purge_history(),
            HostCommand::ConfigSet => self.configure(args.rest(), engine),
            // The event loop does the waiting.
            HostCommand::WaitAof => Ok(()),
            _ => unreachable!("no client sends this"),
        };
        outcome.map_err(|error| CommandError::new(format!("ERR {error}")))?;
        call.reply.ok();
        Ok(())
    }
}
