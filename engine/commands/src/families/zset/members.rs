//! The commands that name members one by one, pick them at random, or scan them.

use holdfast_format::listpack::Element;
use holdfast_format::resp::ReplyBuffer;
use holdfast_store::zset::{End, Pair, SortedSet};
use holdfast_store::{Collection, with_prefetch};

use super::output::{BATCH, reply_score};
use crate::families::collection::remove_from;
use crate::sample::Population;
use crate::scan::{Scanning, scan_collection};
use crate::{Args, Call, CommandError, CommandResult, EventClass};

/// `ZREM key member [member ...]`
pub fn zrem(call: &mut Call<'_>, mut args: Args<'_>) -> CommandResult {
    let (key, event) = (args.bytes()?, EventClass::SortedSet.event("zrem"));
    remove_from(call, key, event, |set: &mut SortedSet, _| {
        let remove_batch = |batch: &[&[u8]]| {
            set.prefetch(batch.iter());
            batch.iter().filter(|member| set.remove(member)).count()
        };
        args.rest().chunks(BATCH).map(remove_batch).sum()
    })
}

/// `ZSCORE key member`
pub fn zscore(call: &mut Call<'_>, mut args: Args<'_>) -> CommandResult {
    let (key, member) = (args.bytes()?, args.bytes()?);
    let set = call.db.get::<SortedSet>(key)?;
    reply_score(call.reply, set.and_then(|set| set.score(member)));
    Ok(())
}

/// `ZMSCORE key member [member ...]`
pub fn zmscore(call: &mut Call<'_>, mut args: Args<'_>) -> CommandResult {
    let set = call.db.get::<SortedSet>(args.bytes()?)?;
    call.reply.array(args.len());
    for member in with_prefetch(set.and_then(SortedSet::as_table), args.rest()) {
        reply_score(call.reply, set.and_then(|set| set.score(member)));
    }
    Ok(())
}

/// `ZRANK key member [WITHSCORE]` and `ZREVRANK`
pub fn rank(call: &mut Call<'_>, mut args: Args<'_>, from: End) -> CommandResult {
    let (key, member) = (args.bytes()?, args.bytes()?);
    if args.len() > 1 {
        return Err(CommandError::arity(call.name));
    }
    let with_score = args.accept("withscore");
    args.finish()?;
    let found = call.db.get::<SortedSet>(key)?.and_then(|set| {
        set.rank(member).map(|(rank, score)| match from {
            End::Min => (rank, score),
            End::Max => (set.len() - 1 - rank, score),
        })
    });
    match (found, with_score) {
        (None, false) => call.reply.null(),
        (None, true) => call.reply.null_array(),
        (Some((rank, _)), false) => call.reply.count(rank),
        (Some((rank, score)), true) => {
            call.reply.array(2);
            call.reply.count(rank);
            call.reply.double(score);
        }
    }
    Ok(())
}

/// `ZSCAN key cursor [MATCH pattern] [COUNT count]`
pub fn zscan(call: &mut Call<'_>, args: Args<'_>) -> CommandResult {
    scan_collection(
        call,
        args,
        Scanning::Members,
        |set: &SortedSet, cursor, count, page| {
            set.scan(cursor, count, |pair| {
                page.offer_pair(&pair.member.text(), || pair.score_text());
            })
        },
    )
}

impl Population for SortedSet {
    const WITH_VALUES: Option<&'static str> = Some("withscores");
    type Pick<'a> = Pair<'a>;

    fn picks(&self) -> impl Iterator<Item = Pair<'_>> {
        self.iter()
    }

    fn quick_pick(&self) -> Option<Pair<'_>> {
        self.quick_random()
    }

    fn name(pair: Self::Pick<'_>) -> Element<'_> {
        pair.member
    }

    fn write_value(pair: Pair<'_>, reply: &mut ReplyBuffer) {
        reply.double(pair.score());
    }
}
