//! CONFIG GET, SET, REWRITE and RESETSTAT.

use std::error::Error;
use std::fmt::Display;
use std::time::Duration;

use holdfast_commands::{Args, CommandError, CommandResult, Engine, HostCall, echo};
use holdfast_format::glob;
use holdfast_format::resp::ReplyBuffer;
use tracing::info;

use super::{ServerHost, Services};
use crate::config::{self, Change, Config, Known, name_alone};
use crate::process::make_room_for_clients;

/// Hands the engine the settings that it goes by.
pub fn configure_engine(engine: &mut Engine, config: &Config) {
    engine.store.thresholds = config.thresholds();
    engine.store.set_eviction(config.eviction());
    engine.limits.proto_max_bulk_len = config.max_bulk_bytes;
    engine.limits.busy_reply_threshold = Duration::from_millis(config.busy_threshold_ms as u64);
}

/// `CONFIG GET pattern [pattern ...]`
pub fn get(config: &Config, reply: &mut ReplyBuffer, patterns: Args<'_>) {
    let header = reply.defer();
    let mut pairs = 0;
    for (name, known) in Known::all() {
        let matches = |pattern: &&[u8]| glob::matches_ignoring_case(pattern, name.as_bytes());
        if let Some(value) = config.get(known)
            && patterns.rest().iter().any(matches)
        {
            reply.bulk(name.as_bytes());
            reply.bulk(&value);
            pairs += 1;
        }
    }
    reply.finish_map(header, pairs);
}

fn failed(name: &str, reason: impl Display) -> CommandError {
    CommandError::new(format!(
        "ERR CONFIG SET failed (possibly related to argument '{name}') - {reason}"
    ))
}

/// `CONFIG SET name value [name value ...]`, of which all take effect or none does.
pub fn set(host: &mut ServerHost<'_>, call: &mut HostCall<'_>, args: Args<'_>) -> CommandResult {
    let (pairs, []) = args.rest().as_chunks() else {
        return Err(CommandError::SYNTAX);
    };
    let mut config = host.services.config.clone();
    let mut named: Vec<Known> = Vec::new();
    for &[name, value] in pairs {
        let known = Known::find(name).ok_or_else(|| {
            CommandError::new(format!(
                "ERR Unknown option or number of arguments for CONFIG SET - '{}'",
                name_alone(echo(name).as_bytes())
            ))
        })?;
        let checked = match check_change(known, &config, host.caller.connection.is_local()) {
            Ok(()) if named.iter().any(|other| other.name() == known.name()) => {
                Err("duplicate parameter")
            }
            checked => checked,
        };
        checked.map_err(|reason| failed(&echo(name), reason))?;
        config
            .set(known, value)
            .map_err(|reason| failed(&echo(name), reason))?;
        named.push(known);
    }

    // Even for an unchanged name, since that is how a renewed certificate is taken up.
    if let Some(known) = named.iter().find(|known| known.name().starts_with("tls-")) {
        (config.load_tls()).map_err(|error| failed(known.name(), error))?;
    }
    // Raising the limit on open files is harmless if the next step fails; nothing after that can.
    if config.max_clients != host.services.config.max_clients {
        let room = make_room_for_clients(config.max_clients)
            .map_err(|error| failed("maxclients", error))?;
        if room < config.max_clients {
            return Err(failed(
                "maxclients",
                format!("the limit on open files allows only {room} clients"),
            ));
        }
    }
    reconfigure_persistence(host, call.engine, &mut config)
        .map_err(|reason| failed(named[0].name(), reason))?;
    configure_engine(call.engine, &config);
    host.services.memory.reconsider();
    host.services.logger.follow(&config);
    host.services.config = config;
    host.services.replication.is_reconfigured = true;
    if named.iter().any(|known| known.name() == "requirepass") {
        let services = &mut *host.services;
        services.users.require_password(&services.config.password);
        host.users_changed();
    }

    for known in named
        .into_iter()
        .filter(|known| matches!(known, Known::Ignored(_)))
    {
        info!("CONFIG SET {} has no effect in Holdfast", known.name());
    }
    call.reply.ok();
    Ok(())
}

fn reconfigure_persistence(
    host: &mut ServerHost<'_>,
    engine: &mut Engine,
    config: &mut Config,
) -> Result<(), Box<dyn Error>> {
    let current = &host.services.config;
    if config.dir != current.dir {
        config.dir = Some(current.dir().join(config.dir()).canonicalize()?);
    }
    if config.persistence() != current.persistence() {
        let persistence = host.services.storage.persistence();
        persistence
            .map_err(|_| "it can't change while the data is loading")?
            .reconfigure(config.persistence(), engine)?;
    }
    Ok(())
}

fn check_change(known: Known, config: &Config, is_local: bool) -> Result<(), &'static str> {
    let Known::Ours(setting) = known else {
        return Ok(());
    };
    match setting.change {
        Change::Live => Ok(()),
        Change::Protected if config.protected_configs.lets_in(is_local) => Ok(()),
        Change::Protected => Err("can't set protected config"),
        Change::AtStart | Change::CommandLine => Err("can't set immutable config"),
    }
}

pub fn rewrite(services: &Services, reply: &mut ReplyBuffer) -> CommandResult {
    let source = services.instance.config_file.as_ref();
    let source = source.ok_or(CommandError::fixed(
        "ERR The server is running without a config file",
    ))?;
    config::rewrite(source, &services.config, &services.users)
        .map_err(|error| CommandError::new(format!("ERR Rewriting config file: {error}")))?;
    info!("CONFIG REWRITE wrote {:?}", source.path);
    reply.ok();
    Ok(())
}

pub fn reset_stats(host: &mut ServerHost<'_>, call: &mut HostCall<'_>) {
    host.services.stats = Default::default();
    host.services.replication.replicas.counts = Default::default();
    call.engine.stats = Default::default();
    host.services.memory.reset_stats();
    call.engine.store.reset_stats();
    call.reply.ok();
}
