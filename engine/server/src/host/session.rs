//! AUTH, HELLO, QUIT and RESET.

use holdfast_commands::{Args, CommandError, CommandResult, HostCall, echo};
use holdfast_format::number::parse_i64;
use holdfast_format::resp::Protocol;

use super::client::client_name;
use super::{REDIS_VERSION, ServerHost};
use crate::acl::DEFAULT_USER;
use crate::clients::Fate;

/// `AUTH [username] password`
pub fn auth(host: &mut ServerHost<'_>, call: &mut HostCall<'_>, args: Args<'_>) -> CommandResult {
    match args.rest() {
        [_] if host.services.users.default_user().needs_no_password => {
            return Err(CommandError::fixed(
                "ERR AUTH <password> called without any password configured for the default user. \
                 Are you sure your configuration is correct?",
            ));
        }
        [password] => host.authenticate(DEFAULT_USER, password)?,
        [user, password] => host.authenticate(user, password)?,
        _ => return Err(CommandError::SYNTAX),
    }
    call.reply.ok();
    Ok(())
}

/// `HELLO [protover [AUTH username password] [SETNAME clientname]]`
pub fn hello(
    host: &mut ServerHost<'_>,
    call: &mut HostCall<'_>,
    mut args: Args<'_>,
) -> CommandResult {
    let protocol = match args.optional::<&[u8]>()?.map(parse_i64) {
        None => call.reply.protocol(),
        Some(Some(2)) => Protocol::Resp2,
        Some(Some(3)) => Protocol::Resp3,
        Some(Some(_)) => return Err(CommandError::fixed("NOPROTO unsupported protocol version")),
        Some(None) => {
            return Err(CommandError::fixed(
                "ERR Protocol version is not an integer or out of range",
            ));
        }
    };
    let (mut credentials, mut name) = (None, None);
    while let Some(option) = args.keyword() {
        match (option.name(), args.len()) {
            (b"auth", 2..) => credentials = Some((args.bytes()?, args.bytes()?)),
            (b"setname", 1..) => name = Some(client_name(args.bytes()?)?),
            _ => {
                return Err(CommandError::new(format!(
                    "ERR Syntax error in HELLO option '{}'",
                    echo(option.sent)
                )));
            }
        }
    }
    if let Some((user, password)) = credentials {
        host.authenticate(user, password)?;
    }
    if !host.caller.login.is_trusted() {
        return Err(CommandError::fixed(
            "NOAUTH HELLO must be called with the client already authenticated, otherwise the \
             HELLO <proto> AUTH <user> <pass> option can be used to authenticate the client and \
             select the RESP protocol version at the same time",
        ));
    }
    if let Some(name) = name {
        host.caller.name = name;
    }

    let reply = &mut *call.reply;
    reply.set_protocol(protocol);
    reply.map(7);
    for word in ["server", "redis", "version", REDIS_VERSION, "proto"] {
        reply.bulk(word.as_bytes());
    }
    reply.int(protocol.version().into());
    reply.bulk(b"id");
    reply.int(call.session.id.cast_signed());
    let role = (host.services.config.primary.as_ref()).map_or("master", |_| "replica");
    for word in ["mode", "standalone", "role", role, "modules"] {
        reply.bulk(word.as_bytes());
    }
    reply.array(0);
    Ok(())
}

pub fn quit(host: &mut ServerHost<'_>, call: &mut HostCall<'_>) {
    host.caller.fate = Fate::Draining;
    call.reply.ok();
}

pub fn reset(host: &mut ServerHost<'_>, call: &mut HostCall<'_>) {
    call.engine.reset_session(call.session);
    call.session.db = 0;
    host.services.messaging.forget(host.caller, call.session);
    host.caller.name = Box::default();
    host.caller.login = host.services.users.anonymous();
    call.reply.set_protocol(Protocol::Resp2);
    call.reply.simple("RESET");
}
