//! DUMP and RESTORE.

use std::convert::Infallible;

use holdfast_format::number::IntText;
use holdfast_format::rdb::dump::Payload;
use holdfast_format::rdb::{Encoding, Scratch, Version};
use holdfast_store::records::{self, Refusal};
use holdfast_store::stream::Stream;

use crate::{
    Access, Args, Call, Categories, CommandError, CommandResult, Event, EventClass, KeySpec, Spec,
};

pub const COMMANDS: &[Spec] = &[
    Spec::data("dump", 2, dump)
        .read()
        .keys(&[KeySpec::at(1, Access::READ)])
        .acl(Categories::KEYSPACE),
    Spec::data("restore", -4, restore)
        .grow()
        .keys(&[KeySpec::at(1, Access::REPLACE)])
        .acl(Categories::KEYSPACE.union(Categories::DANGEROUS)),
];

const RESTORED: Event = EventClass::Generic.event("restore");

const BUSY_KEY: CommandError = CommandError::fixed("BUSYKEY Target key name already exists.");
const BAD_TTL: CommandError = CommandError::fixed("ERR Invalid TTL value, must be >= 0");
const TTL_OVERFLOW: CommandError =
    CommandError::fixed("ERR invalid expire time in 'restore' command");
const BAD_IDLE_TIME: CommandError = CommandError::fixed("ERR Invalid IDLETIME value, must be >= 0");
const BAD_FREQUENCY: CommandError =
    CommandError::fixed("ERR Invalid FREQ value, must be >= 0 and <= 255");
const BAD_DATA: CommandError = CommandError::fixed("ERR Bad data format");

/// `DUMP key`
fn dump(call: &mut Call<'_>, mut args: Args<'_>) -> CommandResult {
    let payload = (call.db.read(args.bytes()?)).map(|entry| records::dump_payload(entry.value()));
    call.reply.bulk_or_null(payload.as_deref());
    Ok(())
}

#[derive(Default)]
struct RestoreOptions {
    replace: bool,
    absolute: bool,
    idle_seconds: Option<u64>,
    frequency: Option<u8>,
}

impl RestoreOptions {
    fn parse(mut args: Args<'_>) -> CommandResult<Self> {
        let mut options = Self::default();
        while let Some(keyword) = args.keyword() {
            match keyword.name() {
                b"replace" => options.replace = true,
                b"absttl" => options.absolute = true,
                b"idletime" if options.frequency.is_none() => {
                    options.idle_seconds =
                        Some(args.take::<i64>()?.try_into().or(Err(BAD_IDLE_TIME))?);
                }
                b"freq" if options.idle_seconds.is_none() => {
                    options.frequency =
                        Some(args.take::<i64>()?.try_into().or(Err(BAD_FREQUENCY))?);
                }
                _ => return Err(CommandError::SYNTAX),
            }
        }
        Ok(options)
    }
}

/// `RESTORE key ttl payload [REPLACE] [ABSTTL] [IDLETIME seconds] [FREQ frequency]`
fn restore(call: &mut Call<'_>, mut args: Args<'_>) -> CommandResult {
    let (key, ttl, sent) = (args.bytes()?, args.bytes()?, args.bytes()?);
    let options = RestoreOptions::parse(args)?;
    if !options.replace && call.db.open(key).entry().is_some() {
        return Err(BUSY_KEY);
    }
    let expiry = match Args::new(&[ttl]).take::<i64>()? {
        ..0 => return Err(BAD_TTL),
        0 => None,
        at if options.absolute => Some(at),
        after => Some(after.checked_add(call.db.now_ms()).ok_or(TTL_OVERFLOW)?),
    };
    let payload = Payload::open(sent).or(Err(CommandError::BAD_DUMP_FOOTER))?;
    let value = payload.value().or(Err(BAD_DATA))?;
    let mut entry = match records::read_entry(
        key,
        &value,
        expiry,
        call.thresholds,
        &mut Scratch::default(),
    ) {
        Ok(Some(entry)) => entry,
        Ok(None) | Err(Refusal::Damaged(_)) => return Err(BAD_DATA),
        Err(unsupported) => return Err(CommandError::new(format!("ERR {unsupported}"))),
    };

    call.reply.ok();
    if expiry.is_some_and(|at| call.db.has_come(at)) || !call.db.prune(&mut entry) {
        if call.db.remove(key) {
            call.changed(key, Event::DEL);
            call.record(&[b"DEL", key]);
        }
        return Ok(());
    }
    if call.effects.is_wanted()
        && let Some(stream) = entry.get::<Stream>().filter(|stream| !stream.is_portable())
    {
        record_as_commands(call, key, stream, expiry);
    } else if call.effects.is_wanted() {
        // A stock server that cannot read a logged payload starts without the key, or aborts on
        // its listpack. Only a string of a version that all of them know is safe as it came.
        let portable = value.encoding() == Encoding::String
            && payload.version.number <= Version::PORTABLE.number;
        let rewritten = (!portable).then(|| records::portable_payload(entry.value()));
        let at = IntText::new(expiry.unwrap_or(0));
        let mut argv = vec![
            b"RESTORE",
            key,
            at.as_bytes(),
            rewritten.as_deref().unwrap_or(sent),
        ];
        argv.extend(args.rest());
        argv.extend((!options.absolute).then_some(&b"ABSTTL"[..]));
        call.record(&argv);
        records::for_each_expiry_command(key, entry.value(), |argv| {
            call.record(argv);
            CommandResult::Ok(())
        })?;
    }
    call.db.put_anew(entry);
    let access = (call.db.usage()).restored(options.idle_seconds, options.frequency);
    call.db.open(key).set_access(access);
    call.changed(key, RESTORED);
    Ok(())
}

/// For a stream that no payload carries to every stock server.
fn record_as_commands(call: &mut Call<'_>, key: &[u8], stream: &Stream, expiry: Option<i64>) {
    call.record(&[b"DEL", key]);
    let Ok(()) = records::for_each_stream_command::<Infallible>(key, stream, |argv| {
        call.record(argv);
        Ok(())
    });
    if let Some(at) = expiry {
        call.record(&[b"PEXPIREAT", key, IntText::new(at).as_bytes()]);
    }
}

#[cfg(test)]
mod tests {
    use holdfast_format::listpack::{Element, Listpack};
    use holdfast_format::rdb::{Encoder, dump};
    use holdfast_format::resp::Reply;
    use holdfast_format::words::quote;

    use super::*;
    use crate::harness::{Harness, START_MS};

    /// What Redis 7.2 gives for the string `v`.
    const V: &str = r#""\x00\x01v\x0b\x00\xf8\xd7s\xc1\xe4\xa7cG""#;

    fn payload(body: &[u8], version: u16) -> String {
        let mut bytes = body.to_vec();
        dump::seal(
            &mut bytes,
            Version {
                number: version,
                ..Version::PORTABLE
            },
        );
        quote(&bytes)
    }

    #[test]
    fn a_payload_round_trips_with_its_options() {
        let mut harness = Harness::new();
        harness.check(&format!(
            "DUMP k => nil
             RESTORE k 50 {V} IDLETIME 9 => OK
             RESTORE k 0 {V} => BUSYKEY Target key name already exists."
        ));
        harness.check(&format!("RESTORE k 50 {V} REPLACE IDLETIME 9"));
        let store = &harness.engine.store;
        let entry = store.dicts()[0].get(b"k").unwrap();
        assert_eq!(
            (entry.expiry(), entry.access()),
            (Some(START_MS + 50), store.usage().restored(Some(9), None))
        );
        harness.check(&format!(
            "DUMP k => {V}\n RESTORE k 1 {V} ABSTTL REPLACE => OK\n DUMP k => nil"
        ));
        let (at, v) = (START_MS + 50, payload(b"\x00\x01v", 11));
        assert_eq!(
            harness.logged(),
            [
                format!("RESTORE k {at} {v} IDLETIME 9 ABSTTL"),
                format!("RESTORE k {at} {v} REPLACE IDLETIME 9 ABSTTL"),
                "DEL k".into()
            ]
        );
    }

    #[test]
    fn a_newer_payload_is_logged_as_version_11() {
        for version in [14, 80] {
            let mut harness = Harness::new();
            harness.check(&format!("RESTORE k 0 {}", payload(b"\x00\x01v", version)));
            assert_eq!(
                harness.logged(),
                [format!("RESTORE k 0 {} ABSTTL", payload(b"\x00\x01v", 11))]
            );
        }
    }

    #[test]
    fn a_listpack_that_servers_disagree_on_is_never_written() {
        let mut harness = Harness::new();
        harness.engine.store.thresholds.set_max_listpack_value = 20_000;
        for (length, written) in [(16_377, Encoding::SetListpack), (16_378, Encoding::Set)] {
            let listpack: Listpack = [Element::Bytes(&vec![b'x'; length])].into_iter().collect();
            let mut body = Encoder::new(Vec::new(), true);
            body.begin_value(Encoding::SetListpack, None);
            body.string(listpack.as_bytes());
            harness.check(&format!("RESTORE k 0 {} REPLACE", payload(&body.sink, 11)));
            let Some(Reply::Bulk(dumped)) = harness.call(&[b"DUMP", b"k"]) else {
                panic!()
            };
            assert_eq!(dumped[0], written.byte());
            assert!(harness.logged()[0].contains(&quote(&dumped)));
        }
    }

    #[test]
    fn a_refused_restore_changes_nothing() {
        let mut harness = Harness::new();
        harness.check(&format!("RESTORE k 0 {V}"));
        harness.logged();
        for (arguments, error) in [
            (format!("-1 {V}"), BAD_TTL),
            (format!("{} {V}", i64::MAX), TTL_OVERFLOW),
            (format!("0 {V} IDLETIME -1"), BAD_IDLE_TIME),
            (format!("0 {V} FREQ 256"), BAD_FREQUENCY),
            (format!("0 {V} FREQ 1 IDLETIME 1"), CommandError::SYNTAX),
            ("0 short".into(), CommandError::BAD_DUMP_FOOTER),
            (
                format!("0 {}", payload(b"\x00\x01w", 15)),
                CommandError::BAD_DUMP_FOOTER,
            ),
            (format!("0 {}", payload(b"\x02\x00", 11)), BAD_DATA),
            (
                format!("0 {}", payload(b"\x02\x02\x01a\x01a", 11)),
                BAD_DATA,
            ),
            (
                format!("0 {}", payload(b"\x1c\0\0", 14)),
                CommandError::fixed("ERR values of type array are not supported"),
            ),
        ] {
            assert_eq!(
                harness.run(&format!("RESTORE k {arguments} REPLACE")),
                error.text()
            );
        }
        harness.check(&format!("DUMP k => {V}"));
        assert!(harness.logged().is_empty());
    }
}
