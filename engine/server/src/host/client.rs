//! CLIENT and its subcommands.

use holdfast_commands::{Args, CommandError, CommandResult, HostCall, Keyword, Session, echo};
use holdfast_format::number::parse_i64;

use super::ServerHost;
use super::client_row::Row;
use crate::clients::{Fate, Peer, Profile};

/// A label goes into CLIENT LIST as it is, so it must not be able to forge a field or a line.
fn label(text: &[u8], what: &str) -> CommandResult<Box<str>> {
    if text.iter().all(u8::is_ascii_graphic) {
        return Ok(String::from_utf8_lossy(text).into());
    }
    Err(CommandError::new(format!(
        "ERR {what} cannot contain spaces, newlines or special characters."
    )))
}

pub fn client_name(text: &[u8]) -> CommandResult<Box<str>> {
    label(text, "Client names")
}

pub fn get_name(host: &mut ServerHost<'_>, call: &mut HostCall<'_>) {
    let name = host.caller.name.as_bytes();
    call.reply.bulk_or_null((!name.is_empty()).then_some(name));
}

/// `CLIENT SETNAME name`
pub fn set_name(
    host: &mut ServerHost<'_>,
    call: &mut HostCall<'_>,
    mut args: Args<'_>,
) -> CommandResult {
    host.caller.name = client_name(args.bytes()?)?;
    call.reply.ok();
    Ok(())
}

/// `CLIENT SETINFO <LIB-NAME name | LIB-VER version>`
pub fn set_info(
    host: &mut ServerHost<'_>,
    call: &mut HostCall<'_>,
    mut args: Args<'_>,
) -> CommandResult {
    let option: Keyword<'_> = args.take()?;
    let shown = echo(option.sent);
    let field = match option.name() {
        b"lib-name" => &mut host.caller.library_name,
        b"lib-ver" => &mut host.caller.library_version,
        _ => {
            return Err(CommandError::new(format!(
                "ERR Unrecognized option '{shown}'"
            )));
        }
    };
    *field = label(args.bytes()?, &shown)?;
    call.reply.ok();
    Ok(())
}

pub fn info(host: &mut ServerHost<'_>, call: &mut HostCall<'_>) {
    let row = Row::of_caller(host, call).to_string();
    call.reply.verbatim(&row);
}

/// Which clients a command is about. Every condition must hold.
#[derive(Default)]
struct Filter<'a> {
    /// Sorted.
    ids: Option<Vec<i64>>,
    address: Option<&'a [u8]>,
    local_address: Option<&'a [u8]>,
    user: Option<&'a [u8]>,
    client_type: Option<ClientType>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum ClientType {
    Normal,
    Subscriber,
    Replication(Peer),
}

impl ClientType {
    fn of(profile: &Profile, session: &Session) -> Self {
        if profile.peer != Peer::Client {
            Self::Replication(profile.peer)
        } else if session.subscribed {
            Self::Subscriber
        } else {
            Self::Normal
        }
    }
}

impl Filter<'_> {
    fn set_type(&mut self, name: Keyword<'_>) -> CommandResult {
        self.client_type = match name.name() {
            b"normal" => Some(ClientType::Normal),
            b"pubsub" => Some(ClientType::Subscriber),
            b"master" | b"primary" => Some(ClientType::Replication(Peer::Primary)),
            b"replica" | b"slave" => Some(ClientType::Replication(Peer::Replica)),
            _ => {
                return Err(CommandError::new(format!(
                    "ERR Unknown client type '{}'",
                    echo(name.sent)
                )));
            }
        };
        Ok(())
    }

    fn matches(&self, profile: &Profile, session: &Session) -> bool {
        let connection = &profile.connection;
        (self.client_type).is_none_or(|wanted| wanted == ClientType::of(profile, session))
            && (self.user).is_none_or(|wanted| *wanted == *profile.login.user().name)
            && self
                .ids
                .as_ref()
                .is_none_or(|ids| ids.binary_search(&session.id.cast_signed()).is_ok())
            && self
                .address
                .is_none_or(|wanted| wanted == connection.peer_name().as_bytes())
            && self
                .local_address
                .is_none_or(|wanted| wanted == connection.local_name().as_bytes())
    }
}

/// `CLIENT LIST [TYPE type | ID id ...]`
pub fn list(
    host: &mut ServerHost<'_>,
    call: &mut HostCall<'_>,
    mut args: Args<'_>,
) -> CommandResult {
    let mut filter = Filter::default();
    if args.len() == 2 && args.accept("type") {
        filter.set_type(args.take()?)?;
    } else if args.len() >= 2 && args.accept("id") {
        let ids: Option<Vec<_>> = args.rest().iter().map(|id| parse_i64(id)).collect();
        filter
            .ids
            .insert(ids.ok_or(CommandError::fixed("ERR Invalid client ID"))?)
            .sort_unstable();
    } else {
        args.finish()?;
    }
    let everyone = host
        .others
        .iter()
        .map(Row::of)
        .chain([Row::of_caller(host, call)]);
    let mut rows: Vec<_> = everyone
        .filter(|row| filter.matches(row.profile, row.session))
        .collect();
    rows.sort_unstable_by_key(|row| row.session.id);
    let text: String = rows.iter().map(Row::to_string).collect();
    call.reply.verbatim(&text);
    Ok(())
}

/// `CLIENT KILL address`, or `CLIENT KILL <ID | ADDR | LADDR | TYPE | USER | SKIPME> value ...`
pub fn kill(
    host: &mut ServerHost<'_>,
    call: &mut HostCall<'_>,
    mut args: Args<'_>,
) -> CommandResult {
    let mut filter = Filter::default();
    let by_address_alone = args.len() == 1;
    let mut spare_caller = !by_address_alone;
    if by_address_alone {
        filter.address = Some(args.bytes()?);
    }
    while let Some(option) = args.keyword() {
        let value: Keyword<'_> = args.take()?;
        match (option.name(), value.name()) {
            (b"id", _) => {
                let id = parse_i64(value.sent).filter(|id| *id > 0);
                filter.ids = Some(vec![id.ok_or(CommandError::fixed(
                    "ERR client-id should be greater than 0",
                ))?]);
            }
            (b"addr", _) => filter.address = Some(value.sent),
            (b"laddr", _) => filter.local_address = Some(value.sent),
            (b"type", _) => filter.set_type(value)?,
            (b"user", _) if host.services.users.get(value.sent).is_some() => {
                filter.user = Some(value.sent)
            }
            (b"user", _) => {
                return Err(CommandError::new(format!(
                    "ERR No such user '{}'",
                    echo(value.sent)
                )));
            }
            (b"skipme", answer @ (b"yes" | b"no")) => spare_caller = answer == b"yes",
            _ => return Err(CommandError::SYNTAX),
        }
    }

    let mut killed = host
        .others
        .close_where(|client| filter.matches(&client.profile, &client.session));
    if !spare_caller && filter.matches(host.caller, call.session) {
        host.caller.fate = Fate::Draining;
        killed += 1;
    }
    match (by_address_alone, killed) {
        (true, 0) => return Err(CommandError::fixed("ERR No such client")),
        (true, _) => call.reply.ok(),
        (false, _) => call.reply.count(killed),
    }
    Ok(())
}
