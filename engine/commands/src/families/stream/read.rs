//! `XREAD` and `XREADGROUP`: entries after a given ID, at once or by waiting for some.

use std::ops::{Bound, Range};

use holdfast_format::number::parse_i64;
use holdfast_format::resp::{Protocol, ReplyBuffer};
use holdfast_store::stream::{Id, Message, Messages, Stream};

use super::member::{Member, Visit};
use super::no_key_or_group;
use super::range::{reply_each, reply_message};
use crate::{Args, Call, CommandError, CommandResult, FromArg, Keyword, Timeout};

const NO_GROUP_OPTION: &str = "ERR Missing GROUP option for XREADGROUP";
const NEW_WITHOUT_GROUP: &str = "ERR The > ID can be specified only when calling XREADGROUP \
    using the GROUP <group> <consumer> option.";
const LAST_WITH_GROUP: &str = "ERR The $ ID is meaningless in the context of XREADGROUP: you \
    want to read the history of this consumer by specifying a proper ID, or use the > ID to get \
    new messages. The $ ID would just return an empty result set.";

/// Where the keys are. A group or a consumer may itself be called `streams`.
pub fn key_positions(argv: &[&[u8]]) -> Range<usize> {
    let mut at = 1;
    while let Some(word) = argv.get(at) {
        at += match Keyword::new(word).name() {
            b"streams" => return at + 1..at + 1 + (argv.len() - at - 1) / 2,
            b"group" => 3,
            b"block" | b"count" => 2,
            _ => 1,
        };
    }
    0..0
}

struct Request<'a> {
    count: usize,
    wait: Option<Timeout>,
    /// The group's name and the consumer's.
    reader: Option<[&'a [u8]; 2]>,
    no_ack: bool,
    keys: &'a [&'a [u8]],
    ids: &'a [&'a [u8]],
}

impl<'a> Request<'a> {
    fn parse(call: &Call<'_>, mut args: Args<'a>, grouped: bool) -> CommandResult<Self> {
        let for_groups = |option: &str| {
            grouped.then_some(()).ok_or_else(|| {
                CommandError::new(format!(
                    "ERR The {option} option is only supported by XREADGROUP. \
                     You called XREAD instead."
                ))
            })
        };
        let (mut count, mut wait, mut reader, mut no_ack) = (0, None, None, false);
        loop {
            match args.take::<Keyword<'_>>()?.name() {
                b"block" => wait = Some(parse_timeout(args.bytes()?, call.db.now_ms())?),
                b"count" => count = args.take::<i64>()?,
                b"group" => {
                    reader = Some([args.bytes()?, args.bytes()?]);
                    for_groups("GROUP")?;
                }
                b"noack" => no_ack = for_groups("NOACK").map(|()| true)?,
                b"streams" if !args.is_empty() => break,
                _ => return Err(CommandError::SYNTAX),
            }
        }
        let (keys, ids) = args.rest().split_at(args.len() / 2);
        if keys.len() != ids.len() {
            let (name, special) = (call.name, if grouped { '>' } else { '$' });
            return Err(CommandError::new(format!(
                "ERR Unbalanced '{name}' list of streams: \
                 for each stream key an ID or '{special}' must be specified."
            )));
        }
        Ok(Self {
            count: if count > 0 {
                count as usize
            } else {
                usize::MAX
            },
            wait,
            reader,
            no_ack,
            keys,
            ids,
        })
    }

    /// Gives `serve` each key with its start. What it replies is dropped unless it returns true.
    /// Says whether any reply is left.
    fn answer<T: Copy>(
        &self,
        call: &mut Call<'_>,
        starts: &[T],
        mut serve: impl FnMut(&mut Call<'_>, &[u8], T) -> CommandResult<bool>,
    ) -> CommandResult<bool> {
        let as_map = call.reply.protocol() == Protocol::Resp3;
        let (whole_start, header) = (call.reply.len(), call.reply.defer());
        let mut served = 0;
        for (key, &start) in self.keys.iter().zip(starts) {
            let part_start = call.reply.len();
            if !as_map {
                call.reply.array(2);
            }
            call.reply.bulk(key);
            if serve(call, key, start)? {
                served += 1;
            } else {
                call.reply.truncate(part_start);
            }
        }
        match served {
            0 => call.reply.truncate(whole_start),
            _ if as_map => call.reply.finish_map(header, served),
            _ => call.reply.finish_array(header, served),
        }
        Ok(served > 0)
    }

    /// Blocks, or else replies that there is nothing. Says whether it blocked.
    fn wait_or_give_up(&self, call: &mut Call<'_>) -> bool {
        let blocked = (self.wait).is_some_and(|timeout| call.block(self.keys, "stream", timeout));
        if !blocked {
            call.reply.null_array();
        }
        blocked
    }
}

fn parse_timeout(arg: &[u8], now_ms: i64) -> CommandResult<Timeout> {
    match parse_i64(arg).ok_or(Timeout::NOT_AN_INTEGER)? {
        ..0 => Err(Timeout::NEGATIVE),
        0 => Ok(Timeout { ms: None }),
        ms if ms.checked_add(now_ms).is_none() => Err(Timeout::OUT_OF_RANGE),
        ms => Ok(Timeout { ms: Some(ms) }),
    }
}

/// Replies with up to `count` entries above `after`, showing each ID to `sent`. Says whether there
/// were any.
#[inline]
fn reply_newer(
    reply: &mut ReplyBuffer,
    messages: &Messages,
    after: Id,
    count: usize,
    mut sent: impl FnMut(Id),
) -> bool {
    let mut any = false;
    if let Some(start) = after.successor()
        && start <= messages.counters().last_id
    {
        let newer = messages.range(start, Id::MAX).take(count);
        reply_each(reply, newer, |reply, message: Message<'_>| {
            any = true;
            sent(message.id);
            reply_message(reply, message);
        });
    }
    any
}

/// `XREAD [COUNT count] [BLOCK milliseconds] STREAMS key [key ...] id [id ...]`
pub fn xread(call: &mut Call<'_>, args: Args<'_>) -> CommandResult {
    let request = Request::parse(call, args, false)?;
    let mut starts = Vec::with_capacity(request.keys.len());
    for (key, &id) in request.keys.iter().zip(request.ids) {
        let stream = call.db.get::<Stream>(key)?;
        starts.push(match id {
            b"$" => stream.map_or(Id::ZERO, |stream| stream.messages().counters().last_id),
            b">" => return Err(CommandError::fixed(NEW_WITHOUT_GROUP)),
            _ => Id::from_arg(id)?,
        });
    }
    let served = request.answer(call, &starts, |call, key, after| {
        let stream = call.db.again(key).and_then(|entry| entry.get::<Stream>());
        Ok(stream
            .is_some_and(|s| reply_newer(call.reply, s.messages(), after, request.count, drop)))
    })?;
    if !served
        && request.wait_or_give_up(call)
        && let Some(block) = call.block
    {
        // `$` means the last ID as of now, not as of the retry.
        let unchanged = args.rest()[..args.len() - starts.len()].iter();
        let ids = starts.iter().map(|id| id.text().to_vec());
        block.new_arguments = Some(unchanged.map(|word| word.to_vec()).chain(ids).collect());
    }
    Ok(())
}

/// `XREADGROUP GROUP group consumer [COUNT count] [BLOCK milliseconds] [NOACK] STREAMS key ... id ...`
pub fn xreadgroup(call: &mut Call<'_>, args: Args<'_>) -> CommandResult {
    let request = Request::parse(call, args, true)?;
    let [group, consumer] = (request.reader).ok_or(CommandError::fixed(NO_GROUP_OPTION))?;
    let mut starts = Vec::with_capacity(request.keys.len());
    for (key, &id) in request.keys.iter().zip(request.ids) {
        if !(call.db.get::<Stream>(key)?).is_some_and(|s| s.groups().contains_key(group)) {
            return Err(no_key_or_group(
                key,
                group,
                " in XREADGROUP with GROUP option",
            ));
        }
        starts.push(match id {
            b"$" => return Err(CommandError::fixed(LAST_WITH_GROUP)),
            b">" => None,
            _ => Some(Id::from_arg(id)?),
        });
    }
    let served = request.answer(call, &starts, |call, key, start| {
        Member {
            key,
            group,
            consumer,
        }
        .visit(call, |visit, reply| match start {
            None => deliver_new(visit, reply, &request),
            Some(after) => {
                deliver_again(visit, reply, after, request.count);
                true
            }
        })
    })?;
    if !served
        && request.wait_or_give_up(call)
        && let Some(block) = call.block
    {
        // If the key or the group goes, the retry says so.
        block.type_name = None;
    }
    Ok(())
}

fn deliver_new(visit: &mut Visit<'_>, reply: &mut ReplyBuffer, request: &Request<'_>) -> bool {
    let (messages, after) = (visit.messages, visit.group.last_delivered);
    let any = reply_newer(reply, messages, after, request.count, |id| {
        visit.group.advance(id, messages);
        if !request.no_ack {
            visit.deliver(id, 1);
        }
    });
    visit.note_activity();
    any
}

/// Replies with the consumer's own pending entries. One that was deleted has no fields.
fn deliver_again(visit: &mut Visit<'_>, reply: &mut ReplyBuffer, after: Id, count: usize) {
    let owned = visit.group.consumer(visit.consumer).owned();
    let later = owned.range((Bound::Excluded(after), Bound::Unbounded));
    let ids: Vec<Id> = later.take(count).copied().collect();
    reply.array(ids.len());
    for id in ids {
        if let Some(message) = visit.messages.get(id) {
            reply_message(reply, message);
            visit.deliver(id, visit.group.pending()[&id].deliveries + 1);
        } else {
            reply.array(2);
            reply.bulk(&id.text());
            reply.null_array();
        }
    }
}
