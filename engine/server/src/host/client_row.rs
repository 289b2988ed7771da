//! A client as one line of text, for CLIENT LIST, CLIENT INFO and ACL LOG.

use std::fmt;

use holdfast_commands::{HostCall, Session, TopicKind};
use holdfast_format::resp::Protocol;

use super::ServerHost;
use crate::clients::{Client, Fate, Peer, Profile};
use crate::messaging::Scope;

/// One line of CLIENT LIST.
pub struct Row<'a> {
    pub profile: &'a Profile,
    pub session: &'a Session,
    protocol: Protocol,
    blocked: bool,
    input_bytes: usize,
    input_capacity: usize,
    output_bytes: usize,
}

impl<'a> Row<'a> {
    pub fn of(client: &'a Client) -> Self {
        Self {
            profile: &client.profile,
            session: &client.session,
            protocol: client.output.reply.protocol(),
            blocked: client.wait.is_some(),
            input_bytes: client.input.unread().len(),
            input_capacity: client.input.capacity(),
            output_bytes: client.output.unsent(),
        }
    }

    /// The caller's input is being run, so it does not count as waiting.
    pub fn of_caller(host: &'a ServerHost<'_>, call: &'a HostCall<'_>) -> Self {
        Self {
            profile: host.caller,
            session: call.session,
            protocol: call.reply.protocol(),
            blocked: false,
            input_bytes: 0,
            input_capacity: 0,
            output_bytes: call.reply.len(),
        }
    }
}

impl fmt::Display for Row<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            profile,
            session,
            input_bytes,
            output_bytes,
            ..
        } = self;
        let connection = &profile.connection;
        let redirect = profile.modes.redirect_id();
        let flags = [
            ('S', profile.peer == Peer::Replica),
            ('M', profile.peer == Peer::Primary),
            ('O', profile.modes.monitoring),
            ('P', session.subscribed),
            ('x', session.queued().is_some()),
            ('b', self.blocked),
            ('t', profile.modes.tracking.is_some()),
            ('B', profile.modes.scope() == Some(Scope::Broadcast)),
            ('c', profile.fate == Fate::Draining),
            ('A', profile.fate == Fate::Closed),
            ('U', connection.is_unix()),
            ('e', profile.modes.no_evict),
            ('T', profile.modes.no_touch),
        ];
        let flags: String = flags
            .iter()
            .filter(|flag| flag.1)
            .map(|flag| flag.0)
            .collect();
        let (queued, queued_bytes) = session
            .queued()
            .map_or((-1, 0), |(n, bytes)| (n as i64, bytes));

        write!(
            f,
            "id={} addr={} laddr={} fd={} name={} ",
            session.id,
            connection.peer_name(),
            connection.local_name(),
            connection.fd(),
            profile.name
        )?;
        write!(
            f,
            "age={} idle={} flags={} db={} sub={} psub={} ssub={} multi={queued} ",
            profile.connected_at.elapsed().as_secs(),
            profile.active_at.elapsed().as_secs(),
            if flags.is_empty() { "N" } else { &flags },
            session.db,
            profile.modes.subscription_count(TopicKind::Channel),
            profile.modes.subscription_count(TopicKind::Pattern),
            profile.modes.subscription_count(TopicKind::ShardChannel),
        )?;
        // Arguments are slices of the input, and replies are one buffer, not a list.
        write!(
            f,
            "qbuf={input_bytes} qbuf-free={} argv-mem=0 multi-mem={queued_bytes} ",
            self.input_capacity - input_bytes
        )?;
        write!(
            f,
            "obl={output_bytes} oll=0 omem={output_bytes} tot-mem={} ",
            size_of::<Client>() + self.input_capacity + queued_bytes + output_bytes
        )?;
        writeln!(
            f,
            "events={} cmd={} user={} redir={redirect} resp={} lib-name={} lib-ver={}",
            if connection.is_watching_writes() {
                "rw"
            } else {
                "r"
            },
            profile.last_command.unwrap_or("NULL"),
            profile.login.user().name.escape_ascii(),
            self.protocol.version(),
            profile.library_name,
            profile.library_version
        )
    }
}

/// A client's line of CLIENT LIST, without its line break.
pub fn describe_client(client: &Client) -> String {
    Row::of(client).to_string().trim_end().into()
}
