//! MIGRATE.
//!
//! The target is shown only what our log has made durable, and a key is removed here only once the
//! target has confirmed it. So a crash or a timeout can leave a key on both sides, but not on none.

use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::net::{TcpStream, ToSocketAddrs};
use std::time::{Duration, Instant};

use holdfast_commands::{Args, CommandError, CommandResult, HostCall};
use holdfast_format::number::IntText;
use holdfast_format::resp::write_command;
use holdfast_store::{Db, records};
use holdfast_tls::{Connector, Stream};
use tracing::warn;

use super::ServerHost;

/// The target must take this much within each timeout, so that it cannot stall us by sipping.
const PIECE_BYTES: usize = 64 << 10;
const LONGEST_REPLY: u64 = 8192;

const CANNOT_CONNECT: CommandError =
    CommandError::fixed("IOERR error or timeout connecting to the client");
const CANNOT_WRITE: CommandError =
    CommandError::fixed("IOERR error or timeout writing to target instance");
const CANNOT_READ: CommandError =
    CommandError::fixed("IOERR error or timeout reading to target instance");

struct Order<'a> {
    host: &'a [u8],
    port: &'a [u8],
    db: i64,
    timeout: Duration,
    copy: bool,
    replace: bool,
    /// The arguments for AUTH, if any.
    credentials: &'a [&'a [u8]],
    keys: &'a [&'a [u8]],
}

impl<'a> Order<'a> {
    fn parse(mut args: Args<'a>) -> CommandResult<Self> {
        let (host, port) = (args.bytes()?, args.bytes()?);
        let key = args.several(1).ok_or(CommandError::SYNTAX)?;
        let mut order = Self {
            host,
            port,
            db: args.take()?,
            timeout: match args.take::<i64>()? {
                ..=0 => Duration::from_secs(1),
                ms => Duration::from_millis(ms.min(i32::MAX.into()).unsigned_abs()),
            },
            copy: false,
            replace: false,
            credentials: &[],
            keys: key,
        };
        while let Some(option) = args.keyword() {
            match option.name() {
                b"copy" => order.copy = true,
                b"replace" => order.replace = true,
                b"auth" => order.credentials = args.several(1).ok_or(CommandError::SYNTAX)?,
                b"auth2" => order.credentials = args.several(2).ok_or(CommandError::SYNTAX)?,
                b"keys" if key[0].is_empty() => {
                    order.keys = args.rest();
                    break;
                }
                b"keys" => {
                    return Err(CommandError::fixed(
                        "ERR When using MIGRATE KEYS option, the key argument must be set to the \
                         empty string",
                    ));
                }
                _ => return Err(CommandError::SYNTAX),
            }
        }
        Ok(order)
    }
}

/// `MIGRATE host port <key | ""> db timeout [COPY] [REPLACE] [AUTH ... | AUTH2 ...] [KEYS key ...]`
pub fn run(host: &mut ServerHost<'_>, call: &mut HostCall<'_>, args: Args<'_>) -> CommandResult {
    let order = Order::parse(args)?;
    let keys = durable_keys(host, call, order.keys)?;
    if keys.is_empty() {
        call.reply.simple("NOKEY");
        return Ok(());
    }
    let mut target = Target::open(&order, host.services.config.migration_connector())?;
    target.send_keys(&call.engine.store.db(call.session.db), &keys, order.replace)?;

    let (mut confirmed, mut outcome) = (Vec::new(), Ok(()));
    for key in keys {
        match target.read_verdict() {
            Ok(()) => confirmed.push(key),
            Err(error) if error == CANNOT_READ => {
                outcome = outcome.and(Err(error));
                break;
            }
            Err(refusal) => outcome = outcome.and(Err(refusal)),
        }
    }
    if !order.copy {
        call.engine.give_up_keys(call.session.db, &confirmed);
    }
    outcome.map(|()| call.reply.ok())
}

/// Those of `keys` that exist, once a power cut could no longer undo any change to them.
fn durable_keys<'a>(
    host: &mut ServerHost<'_>,
    call: &mut HostCall<'_>,
    keys: &[&'a [u8]],
) -> CommandResult<Vec<&'a [u8]>> {
    let engine = &mut *call.engine;
    // What a transaction saw earlier is set aside to measure these keys alone, and then restored.
    engine.store.take_observed();
    let mut db = engine.store.db(call.session.db);
    let present: Vec<_> = (keys
        .iter()
        .copied()
        .filter(|key| db.open(key).entry().is_some()))
    .collect();
    let shown = engine.store.take_observed();
    engine.store.observe_everything();
    engine.report_expired();

    let persistence = host.services.storage.persistence()?;
    let Some(synced) = persistence.synced().filter(|_| !present.is_empty()) else {
        return Ok(present);
    };
    let needs_sync = synced < shown;
    if engine.effects.is_mid_transaction() {
        if needs_sync {
            return Err(CommandError::fixed(
                "ERR MIGRATE cannot send a key whose change is not yet on disk once its \
                 transaction or script has written; run it first, or on its own",
            ));
        }
    } else if needs_sync || call.nested {
        // In a transaction, this is the last chance to sync for any MIGRATE that follows.
        (persistence.sync_log(engine)).map_err(|cause| {
            CommandError::new(format!("ERR Cannot sync the AOF for MIGRATE: {cause}"))
        })?;
    }
    Ok(present)
}

struct Target {
    stream: BufReader<Stream<Timed>>,
    timeout: Duration,
}

/// A socket on which no wait goes past the deadline.
struct Timed {
    socket: TcpStream,
    deadline: Instant,
}

impl Read for Timed {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        (self.socket).set_read_timeout(Some(time_until(self.deadline)?))?;
        self.socket.read(buffer)
    }
}

impl Write for Timed {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        (self.socket).set_write_timeout(Some(time_until(self.deadline)?))?;
        self.socket.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn time_until(deadline: Instant) -> io::Result<Duration> {
    let left = deadline.saturating_duration_since(Instant::now());
    (Some(left).filter(|left| !left.is_zero())).ok_or(ErrorKind::TimedOut.into())
}

impl Target {
    /// Returns only once the target has let us in and selected the database, so that no key can
    /// land in another one.
    fn open(order: &Order<'_>, tls: Option<&Connector>) -> CommandResult<Self> {
        let mut target = Self {
            stream: BufReader::new(Self::connect(order, tls).ok_or(CANNOT_CONNECT)?),
            timeout: order.timeout,
        };
        if !order.credentials.is_empty() {
            target.ask(&[&[&b"AUTH"[..]], order.credentials].concat())?;
        }
        target.ask(&[b"SELECT", IntText::new(order.db).as_bytes()])?;
        Ok(target)
    }

    fn connect(order: &Order<'_>, tls: Option<&Connector>) -> Option<Stream<Timed>> {
        let deadline = Instant::now() + order.timeout;
        let host = str::from_utf8(order.host).ok()?;
        let port: u16 = str::from_utf8(order.port).ok()?.parse().ok()?;
        let socket = (host, port).to_socket_addrs().ok()?.find_map(|address| {
            TcpStream::connect_timeout(&address, time_until(deadline).ok()?).ok()
        })?;
        socket.set_nodelay(true).ok()?;
        Stream::open(Timed { socket, deadline }, host, tls)
            .inspect_err(|error| warn!("MIGRATE to {host:?} port {port}: {error}"))
            .ok()
    }

    fn restart_clock(&mut self) {
        self.stream.get_mut().transport.deadline = Instant::now() + self.timeout;
    }

    fn ask(&mut self, command: &[&[u8]]) -> CommandResult {
        let mut bytes = Vec::new();
        write_command(&mut bytes, command);
        self.send(&bytes).or(Err(CANNOT_WRITE))?;
        self.read_verdict()
    }

    fn send_keys(&mut self, db: &Db<'_>, keys: &[&[u8]], replace: bool) -> CommandResult {
        let mut bytes = Vec::new();
        for &key in keys {
            let entry = db.again(key).ok_or(CommandError::NO_SUCH_KEY)?;
            let ttl = entry.expiry().map_or(0, |at| (at - db.now_ms()).max(1));
            let (ttl, payload) = (IntText::new(ttl), records::dump_payload(entry.value()));
            let words = [b"RESTORE", key, ttl.as_bytes(), &payload, b"REPLACE"];
            write_command(&mut bytes, &words[..4 + usize::from(replace)]);
            if bytes.len() >= PIECE_BYTES {
                self.send(&bytes).or(Err(CANNOT_WRITE))?;
                bytes.clear();
            }
        }
        self.send(&bytes).or(Err(CANNOT_WRITE))
    }

    fn send(&mut self, bytes: &[u8]) -> io::Result<()> {
        for piece in bytes.chunks(PIECE_BYTES) {
            self.restart_clock();
            self.stream.get_mut().write_all(piece)?;
        }
        Ok(())
    }

    /// Only `+OK` confirms: whatever else listens on that port has not taken the key.
    fn read_verdict(&mut self) -> CommandResult {
        match self.read_line().or(Err(CANNOT_READ))?.trim_ascii_end() {
            b"+OK" => Ok(()),
            [b'-', error @ ..] => {
                // A target that has renamed AUTH repeats its arguments.
                let error = String::from_utf8_lossy(error);
                let error = error.split(", with args").next().unwrap_or_default();
                Err(CommandError::new(format!(
                    "ERR Target instance replied with error: {error}"
                )))
            }
            _ => Err(CANNOT_READ),
        }
    }

    fn read_line(&mut self) -> io::Result<Vec<u8>> {
        self.restart_clock();
        let mut line = Vec::new();
        (self.stream.by_ref().take(LONGEST_REPLY)).read_until(b'\n', &mut line)?;
        (line.ends_with(b"\n").then_some(line)).ok_or(ErrorKind::InvalidData.into())
    }
}
