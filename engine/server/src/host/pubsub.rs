//! SUBSCRIBE, PUBLISH and their kin, and PUBSUB.

use holdfast_commands::{Args, CommandError, CommandResult, HostCall, PubSubCommand, TopicKind};
use holdfast_format::glob;
use holdfast_format::resp::ReplyBuffer;

use super::{ServerHost, at_most};
use crate::clients::Peer;
use crate::messaging::{Broker, Subscriptions};

pub fn run(
    host: &mut ServerHost<'_>,
    call: &mut HostCall<'_>,
    command: PubSubCommand,
    mut args: Args<'_>,
) -> CommandResult {
    let broker = &mut host.services.messaging.broker;
    match command {
        PubSubCommand::Publish(kind) => {
            let (channel, message) = (args.bytes()?, args.bytes()?);
            if kind == TopicKind::Channel
                && host.caller.peer != Peer::Primary
                && broker.is_too_long(channel)
            {
                return Err(CommandError::fixed(
                    "ERR the channel is too long to search for the patterns that are subscribed to",
                ));
            }
            let receivers = broker.publish(host.others, kind, channel, message);
            call.reply.count(receivers);
            if host.services.replication.replicas.iter().next().is_some() {
                let name = if kind == TopicKind::Channel {
                    "PUBLISH"
                } else {
                    "SPUBLISH"
                };
                (call.engine.effects).send_aside(&[name.as_bytes(), channel, message]);
            }
        }
        PubSubCommand::Subscribe(kind) => subscribe(host, call, kind, args.rest())?,
        PubSubCommand::Unsubscribe(kind) => unsubscribe(host, call, kind, args.rest()),
        PubSubCommand::ListChannels(kind) => list_channels(broker, call.reply, kind, args)?,
        PubSubCommand::CountPatterns => call.reply.count(broker.pattern_count()),
        PubSubCommand::CountSubscribers(kind) => {
            call.reply.array(2 * args.len());
            for &channel in args.rest() {
                let subscribers = broker.channels(kind).get(channel);
                call.reply.bulk(channel);
                call.reply.count(subscribers.map_or(0, |all| all.len()));
            }
        }
    }
    Ok(())
}

fn subscribe(
    host: &mut ServerHost<'_>,
    call: &mut HostCall<'_>,
    kind: TopicKind,
    names: &[&[u8]],
) -> CommandResult {
    let modes = &mut host.caller.modes;
    let verb = match kind {
        TopicKind::Channel => "subscribe",
        TopicKind::Pattern => {
            let none = Subscriptions::default();
            (modes.subscriptions.as_deref().unwrap_or(&none)).admit_patterns(names)?;
            "psubscribe"
        }
        TopicKind::ShardChannel if call.nested => {
            return Err(CommandError::fixed(
                "ERR SSUBSCRIBE isn't allowed for a DENY BLOCKING client",
            ));
        }
        TopicKind::ShardChannel => "ssubscribe",
    };
    let own = modes.subscriptions.get_or_insert_default();
    for name in names {
        (host.services.messaging.broker).subscribe(modes.slot, own, kind, name);
        confirm(call.reply, verb, Some(name), own, kind);
    }
    (call.session.subscribed, modes.unusual) = (true, true);
    Ok(())
}

fn unsubscribe(
    host: &mut ServerHost<'_>,
    call: &mut HostCall<'_>,
    kind: TopicKind,
    names: &[&[u8]],
) {
    let verb = match kind {
        TopicKind::Channel => "unsubscribe",
        TopicKind::Pattern => "punsubscribe",
        TopicKind::ShardChannel => "sunsubscribe",
    };
    let modes = &mut host.caller.modes;
    let mut own = modes.subscriptions.take().unwrap_or_default();
    let mut leave = |own: &mut Subscriptions, name: &[u8]| {
        (host.services.messaging.broker).unsubscribe(modes.slot, own, kind, name);
        confirm(call.reply, verb, Some(name), own, kind);
    };
    if !names.is_empty() {
        names.iter().for_each(|name| leave(&mut own, name));
    } else if own.of(kind).is_empty() {
        confirm(call.reply, verb, None, &own, kind);
    } else {
        while let Some(name) = own.of(kind).last().cloned() {
            leave(&mut own, &name);
        }
    }
    call.session.subscribed = !own.is_empty();
    modes.subscriptions = call.session.subscribed.then_some(own);
}

/// Shard channels are counted apart from the other two kinds.
fn confirm(
    reply: &mut ReplyBuffer,
    verb: &str,
    name: Option<&[u8]>,
    own: &Subscriptions,
    kind: TopicKind,
) {
    reply.push(3);
    reply.bulk(verb.as_bytes());
    reply.bulk_or_null(name);
    reply.count(match kind {
        TopicKind::ShardChannel => own.of(kind).len(),
        _ => own.of(TopicKind::Channel).len() + own.of(TopicKind::Pattern).len(),
    });
}

/// `PUBSUB <CHANNELS | SHARDCHANNELS> [pattern]`
fn list_channels(
    broker: &Broker,
    reply: &mut ReplyBuffer,
    kind: TopicKind,
    mut args: Args<'_>,
) -> CommandResult {
    let name = match kind {
        TopicKind::ShardChannel => "shardchannels",
        _ => "channels",
    };
    at_most(1, args, "PUBSUB", name)?;
    let pattern: Option<&[u8]> = args.optional()?;
    let channels: Vec<_> = (broker.channels(kind).keys())
        .filter(|channel| pattern.is_none_or(|pattern| glob::matches(pattern, channel)))
        .collect();
    reply.array(channels.len());
    channels.iter().for_each(|channel| reply.bulk(channel));
    Ok(())
}
