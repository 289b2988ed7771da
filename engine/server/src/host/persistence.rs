//! The commands that save, rewrite, wait for the disk and stop the server.

use holdfast_commands::{Args, CommandError, CommandResult, HostCall, Timeout};
use holdfast_durable::{JobError, Started, Status, When};
use holdfast_format::number::parse_i64;

use super::ServerHost;
use crate::clients::{AckWait, Fate};
use crate::config::Shutdown;

pub const WAITAOF_NEEDS_LOG: CommandError = CommandError::fixed(
    "ERR WAITAOF cannot be used when numlocal is set but appendonly is disabled.",
);

impl ServerHost<'_> {
    /// While loading, as if nothing had happened yet.
    pub(super) fn persistence_status(&mut self, call: &HostCall<'_>) -> Status {
        match self.services.storage.persistence() {
            Ok(persistence) => persistence.status(call.engine),
            Err(_) => Status {
                aof_enabled: self.services.config.append_only,
                ..Status::default()
            },
        }
    }
}

fn job_error(error: JobError) -> CommandError {
    CommandError::new(match error {
        JobError::SaveRunning => "ERR Background save already in progress".into(),
        JobError::RewriteRunning => {
            "ERR Another child process is active (AOF?): can't BGSAVE right now. Use BGSAVE \
             SCHEDULE in order to schedule a BGSAVE whenever possible."
                .into()
        }
        other => format!("ERR {other}"),
    })
}

pub fn save(host: &mut ServerHost<'_>, call: &mut HostCall<'_>) -> CommandResult {
    host.services
        .storage
        .persistence()?
        .save(call.engine)
        .map_err(job_error)?;
    call.reply.ok();
    Ok(())
}

/// `BGSAVE [SCHEDULE]`
pub fn background_save(
    host: &mut ServerHost<'_>,
    call: &mut HostCall<'_>,
    mut args: Args<'_>,
) -> CommandResult {
    let when = match (args.accept("schedule"), call.nested) {
        (_, true) => When::Later,
        (true, false) => When::Soon,
        (false, false) => When::Now,
    };
    args.finish()?;
    let started = host
        .services
        .storage
        .persistence()?
        .background_save(call.engine, when);
    call.reply.simple(match started.map_err(job_error)? {
        Started::Now => "Background saving started",
        Started::Scheduled => "Background saving scheduled",
    });
    Ok(())
}

pub fn background_rewrite(host: &mut ServerHost<'_>, call: &mut HostCall<'_>) -> CommandResult {
    let when = if call.nested { When::Later } else { When::Soon };
    let text = match host
        .services
        .storage
        .persistence()?
        .background_rewrite(call.engine, when)
    {
        Ok(Started::Now) => "Background append only file rewriting started",
        Ok(Started::Scheduled) => "Background append only file rewriting scheduled",
        Err(JobError::RewriteRunning) => {
            return Err(CommandError::fixed(
                "ERR Background append only file rewriting already in progress",
            ));
        }
        Err(error) => return Err(job_error(error)),
    };
    call.reply.simple(text);
    Ok(())
}

pub fn purge_history(host: &mut ServerHost<'_>, call: &mut HostCall<'_>) -> CommandResult {
    let persistence = host.services.storage.persistence()?;
    persistence.purge_history().map_err(job_error)?;
    call.reply.simple("Background purge of history started");
    Ok(())
}

pub fn last_save(host: &mut ServerHost<'_>, call: &mut HostCall<'_>) {
    let saved_ms = host.persistence_status(call).saves.last_success_ms;
    call.reply.int(saved_ms / 1000);
}

/// `SHUTDOWN [NOSAVE | SAVE] [NOW] [FORCE] [ABORT]`
pub fn shutdown(
    host: &mut ServerHost<'_>,
    call: &mut HostCall<'_>,
    mut args: Args<'_>,
) -> CommandResult {
    if args.len() == 1 && args.accept("abort") {
        // Stopping never waits, so there is never one to call off.
        return Err(CommandError::fixed("ERR No shutdown in progress."));
    }
    let how = Shutdown::from_options(args.rest()).ok_or(CommandError::SYNTAX)?;
    if !call.engine.scripting.is_busy() {
        host.services.shut_down(call.engine, how);
    } else if how.save == Some(false) {
        host.services.storage.abandon();
        call.engine.scripting.abandon();
    } else {
        return Err(call.engine.scripting.busy_refusal());
    }
    if !host.services.storage.is_shut_down() {
        return Err(CommandError::fixed(
            "ERR Errors trying to SHUTDOWN. Check logs.",
        ));
    }
    host.caller.fate = Fate::Draining;
    Ok(())
}

/// `WAIT numreplicas timeout`
pub fn wait(
    host: &mut ServerHost<'_>,
    call: &mut HostCall<'_>,
    mut args: Args<'_>,
) -> CommandResult {
    let replicas: i64 = args.take()?;
    wait_for_acks(host, call, None, replicas, args.bytes()?)
}

/// `WAITAOF numlocal numreplicas timeout`
pub fn wait_aof(
    host: &mut ServerHost<'_>,
    call: &mut HostCall<'_>,
    mut args: Args<'_>,
) -> CommandResult {
    let local = match args.take()? {
        local @ 0..=1_i64 => local == 1,
        _ => {
            return Err(CommandError::fixed(
                "ERR value is out of range, value must between 0 and 1",
            ));
        }
    };
    let replicas = parse_i64(args.bytes()?).filter(|count| *count >= 0);
    wait_for_acks(
        host,
        call,
        Some(local),
        replicas.ok_or(CommandError::NOT_POSITIVE)?,
        args.bytes()?,
    )
}

fn wait_for_acks(
    host: &mut ServerHost<'_>,
    call: &mut HostCall<'_>,
    local: Option<bool>,
    replicas: i64,
    timeout: &[u8],
) -> CommandResult {
    let timeout_ms = match parse_i64(timeout) {
        None => {
            return Err(Timeout::NOT_AN_INTEGER);
        }
        Some(..0) => return Err(Timeout::NEGATIVE),
        Some(ms) => Some(ms).filter(|ms| *ms > 0),
    };
    if host.services.replication.upstream.is_some() {
        let name = if local.is_some() { "WAITAOF" } else { "WAIT" };
        return Err(CommandError::new(format!(
            "ERR {name} cannot be used with replica instances."
        )));
    }
    // A transaction's own changes are not yet among those that the caller has observed.
    let epoch = if call.nested {
        call.engine.store.last_change()
    } else {
        host.caller.observed
    };
    let acks = AckWait {
        epoch,
        local,
        replicas: replicas.try_into().unwrap_or(0),
    };
    let reached = host.services.reached(acks);
    if local == Some(true) && reached.local.is_none() {
        return Err(WAITAOF_NEEDS_LOG);
    } else if call.nested || acks.is_met(reached) {
        acks.reply(reached, call.reply);
    } else {
        if local == Some(true) {
            host.services.storage.persistence()?.want_sync(epoch);
        }
        if reached.replicas < acks.replicas {
            host.services.replication.replicas.want_acks();
        }
        host.ack_wait = Some((acks, timeout_ms));
    }
    Ok(())
}
