//! The commands that set replication up, that replicas send, and that wait for replicas.

use std::time::{Duration, Instant};

use holdfast_commands::{Args, CommandError, CommandResult, HostCall, ReplicationCommand, echo};
use holdfast_format::number::parse_i64;
use holdfast_format::rdb::{Family, Target};
use holdfast_format::replication::ReplicationId;

use super::ServerHost;
use crate::clients::Peer;
use crate::config::Address;
use crate::replication::{Failover, Link, Upstream, target_of_release};

pub fn run(
    command: ReplicationCommand,
    host: &mut ServerHost<'_>,
    call: &mut HostCall<'_>,
    args: Args<'_>,
) -> CommandResult {
    match command {
        ReplicationCommand::Failover => failover(host, call, args),
        ReplicationCommand::PSync | ReplicationCommand::Sync
            if host.caller.peer != Peer::Client =>
        {
            Ok(())
        }
        ReplicationCommand::PSync => psync(host, call, args),
        ReplicationCommand::Sync => {
            (host.services.replicator(call.engine, host.others)).attach(host.caller, None)
        }
        ReplicationCommand::ReplConf => replconf(host, call, args),
        ReplicationCommand::ReplicaOf => replica_of(host, call, args),
        ReplicationCommand::Role => {
            role(host, call);
            Ok(())
        }
    }
}

/// `REPLICAOF <host port | NO ONE>`
fn replica_of(
    host: &mut ServerHost<'_>,
    call: &mut HostCall<'_>,
    mut args: Args<'_>,
) -> CommandResult {
    let wanted = Address::of_primary(args.bytes()?, args.bytes()?);
    let wanted = wanted.map_err(|reason| CommandError::new(format!("ERR {reason}")))?;
    let (config, replication) = (&mut host.services.config, &mut host.services.replication);
    if replication.failover.is_some() {
        return Err(CommandError::fixed(
            "ERR REPLICAOF not allowed while failing over.",
        ));
    }
    let is_stuck = replication
        .upstream
        .as_ref()
        .is_some_and(Upstream::is_stuck);
    if wanted.is_some() && wanted == config.primary && !is_stuck {
        call.reply
            .simple("OK Already connected to specified master");
        return Ok(());
    }
    config.primary = wanted;
    (replication.is_reconfigured, replication.is_ordered) = (true, true);
    call.reply.ok();
    Ok(())
}

/// `PSYNC id next-byte [FAILOVER]`
fn psync(host: &mut ServerHost<'_>, call: &mut HostCall<'_>, mut args: Args<'_>) -> CommandResult {
    let (id, next_byte) = (ReplicationId::parse(args.bytes()?), args.take::<i64>()?);
    let mut replicator = host.services.replicator(call.engine, host.others);
    if args.accept("failover") {
        if replicator.state.upstream.is_none() {
            return Err(CommandError::fixed(
                "ERR PSYNC FAILOVER can't be sent to a master.",
            ));
        } else if id.is_none() || id != replicator.engine.effects.feed().map(|it| it.point().id) {
            return Err(CommandError::fixed(
                "ERR PSYNC FAILOVER replid must match my replid.",
            ));
        }
        replicator.config.primary = None;
        replicator.reconsider();
    }
    let offset = u64::try_from(next_byte)
        .ok()
        .and_then(|byte| byte.checked_sub(1));
    replicator.attach(host.caller, Some(id.zip(offset)))
}

/// `REPLCONF option value [option value ...]`
fn replconf(
    host: &mut ServerHost<'_>,
    call: &mut HostCall<'_>,
    mut args: Args<'_>,
) -> CommandResult {
    if !args.len().is_multiple_of(2) {
        return Err(CommandError::SYNTAX);
    }
    let (caller, replication) = (&mut *host.caller, &mut host.services.replication);
    let offset_in = |text| parse_i64(text).and_then(|offset| u64::try_from(offset).ok());
    if args.accept("ack") {
        let applied = offset_in(args.bytes()?);
        let synced = args.accept("fack").then(|| args.bytes()).transpose()?;
        if let Some(applied) = applied {
            (replication.replicas).note_ack(caller.modes.slot, applied, synced.and_then(offset_in));
        }
        return Ok(());
    } else if args.accept("getack") {
        if let Some(session) = replication.upstream.as_mut().and_then(Upstream::session) {
            session.is_asked = true;
        }
        return Ok(());
    }
    let greeting = caller.greeting.get_or_insert_default();
    while let Some(option) = args.keyword() {
        let value = args.bytes()?;
        match (option.name(), &value.to_ascii_lowercase()[..]) {
            (b"listening-port", _) => {
                let port = parse_i64(value).and_then(|port| port.try_into().ok());
                greeting.port = port.ok_or(CommandError::NOT_AN_INTEGER)?;
            }
            (b"ip-address", _) => {
                let name = Address::host_name(value);
                greeting.host = Some(name.map_err(|why| CommandError::new(format!("ERR {why}")))?);
            }
            (b"capa", b"eof") => greeting.takes_end_mark = true,
            (b"capa", b"psync2") => greeting.takes_new_id = true,
            (b"capa", _) | (b"rdb-only", b"0") | (b"rdb-no-compress" | b"rdb-no-checksum", _) => {}
            (b"version", _) => {
                greeting.target =
                    target_of_release(Family::Valkey, &String::from_utf8_lossy(value));
            }
            // It only stores the file, so it gets what a save would write.
            (b"rdb-only", b"1") => {
                (greeting.wants_only_snapshot, greeting.target) = (true, Some(Target::Redis8))
            }
            _ => {
                let name = echo(option.sent);
                return Err(CommandError::new(format!(
                    "ERR Unrecognized REPLCONF option: {name}"
                )));
            }
        }
    }
    call.reply.ok();
    Ok(())
}

/// `FAILOVER [TO host port [FORCE]] [ABORT] [TIMEOUT milliseconds]`
fn failover(
    host: &mut ServerHost<'_>,
    call: &mut HostCall<'_>,
    mut args: Args<'_>,
) -> CommandResult {
    let mut replicator = host.services.replicator(call.engine, host.others);
    if call.nested {
        return Err(CommandError::fixed(
            "ERR FAILOVER is not allowed inside a transaction",
        ));
    } else if args.len() == 1 && args.accept("abort") {
        if replicator.state.failover.is_none() {
            return Err(CommandError::fixed("ERR No failover in progress."));
        }
        replicator.abort_failover("FAILOVER ABORT");
        call.reply.ok();
        return Ok(());
    }
    let mut failover = Failover {
        to: None,
        deadline: None,
        is_forced: false,
    };
    while let Some(option) = args.keyword() {
        match option.name() {
            b"to" if failover.to.is_none() => {
                let host = String::from_utf8_lossy(args.bytes()?).into();
                let port = args.take::<i64>()?.try_into().unwrap_or(0);
                failover.to = Some(Address { host, port });
            }
            b"timeout" if failover.deadline.is_none() => {
                let ms = u64::try_from(args.take::<i64>()?).ok().filter(|&ms| ms > 0);
                let deadline =
                    ms.and_then(|ms| Instant::now().checked_add(Duration::from_millis(ms)));
                const NOT_POSITIVE: &str = "ERR FAILOVER timeout must be greater than 0";
                failover.deadline = Some(deadline.ok_or(CommandError::fixed(NOT_POSITIVE))?);
            }
            b"force" if !failover.is_forced => failover.is_forced = true,
            _ => return Err(CommandError::SYNTAX),
        }
    }
    replicator.begin_failover(failover)?;
    call.reply.ok();
    Ok(())
}

fn role(host: &ServerHost<'_>, call: &mut HostCall<'_>) {
    let (replication, reply) = (&host.services.replication, &mut *call.reply);
    let offset = call
        .engine
        .effects
        .stream_point()
        .map(|it| it.offset.cast_signed());
    let Some(upstream) = &replication.upstream else {
        let online = replication.replicas.iter().filter(|it| it.is_online());
        reply.array(3);
        reply.bulk(b"master");
        reply.int(offset.unwrap_or(0));
        reply.array(online.clone().count());
        for replica in online {
            reply.array(3);
            reply.bulk(replica.address.host.as_bytes());
            reply.bulk(replica.address.port.to_string().as_bytes());
            reply.bulk(replica.applied.to_string().as_bytes());
        }
        return;
    };
    reply.array(5);
    reply.bulk(b"slave");
    reply.bulk(upstream.address.host.as_bytes());
    reply.int(upstream.address.port.into());
    reply.bulk(match upstream.link {
        _ if upstream.is_syncing() => b"sync",
        Link::Down { .. } => b"connect",
        Link::Connecting(_) | Link::Loading { .. } => b"connecting",
        Link::Up(_) => b"connected",
    });
    reply.int(offset.filter(|_| upstream.is_up()).unwrap_or(-1));
}
