//! The part of following a primary that blocks: greeting it, and fetching and loading its snapshot.

use std::fs::File;
use std::io::{self, BufRead, Write};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use holdfast_durable::disk::OsDisk;
use holdfast_durable::snapshot::{LoadOptions, load_rdb};
use holdfast_durable::{Progress, STREAM_DB_FIELD};
use holdfast_format::number::parse_i64;
use holdfast_format::replication::{ReplicationId, StreamPoint};
use holdfast_store::Store;
use nix::sys::memfd::{MFdFlags, memfd_create};

use super::guard::Guard;
use crate::config::{Address, Config, DisklessLoad};
use crate::net::Connection;
use crate::replication::errand::Interest;
use crate::replication::wire::Wire;

const END_MARK_BYTES: usize = 40;
/// The release of Valkey whose snapshots we load. It sends an older form to any other replica.
const VALKEY_RELEASE: &[u8] = b"9.0.0";

#[derive(Debug, thiserror::Error)]
pub enum Setback {
    #[error(transparent)]
    Unreachable(#[from] io::Error),
    #[error("its snapshot cannot be loaded, so the data here stays as it is: {0}")]
    Unloadable(String),
    #[error(
        "it came back empty, or began so and still has fewer keys, and it shares no known history \
         with this server. Following it would erase the data here. REPLICAOF with its address \
         follows it anyway, and REPLICAOF NO ONE keeps this data"
    )]
    CameBackEmpty { run: Option<String> },
}

/// One attempt to follow a primary.
pub struct Order {
    pub address: Address,
    /// The history and offset that the data is at.
    pub reached: Option<(ReplicationId, u64)>,
    /// The primary is still our replica, and is to promote itself.
    pub hands_over: bool,
    pub guard: Option<Guard>,
    pub config: Config,
    pub progress: Arc<Progress>,
}

pub struct Greeted {
    /// With the first bytes of the stream.
    pub socket: (Connection, Vec<u8>),
    pub id: ReplicationId,
    /// `None` if the stream goes on where we left off.
    pub snapshot: Option<Snapshot>,
}

pub struct Snapshot {
    file: File,
    offset: u64,
}

fn unexpected(command: &str, line: &str) -> io::Error {
    io::Error::other(format!("it answered {command} with {line}"))
}

impl Order {
    pub fn carry_out(self, interest: Interest) -> Result<Greeted, Setback> {
        let (to, config) = ((&self.address.host[..], self.address.port), &self.config);
        let credentials = config.primary_credentials();
        let (tls, timeout) = (config.replication_connector(), config.replication_timeout());
        let mut wire = Wire::connect(to, tls, &credentials, timeout, interest)?;
        let pong = wire.ask(&[b"PING"])?;
        if !pong.starts_with('+') && !pong.starts_with("-NOPERM") {
            return Err(unexpected("PING", &pong).into());
        }
        if let Some(guard) = &self.guard {
            let mut info = wire.info()?;
            if guard.objects_to(&info) {
                let run = info.remove("run_id");
                return Err(Setback::CameBackEmpty { run });
            }
        }
        self.introduce(&mut wire)?;

        let answer = self.ask_for_stream(&mut wire)?;
        let parse_id = |text: &str| ReplicationId::parse(text.as_bytes());
        let (id, snapshot) = match (&answer.split(' ').collect::<Vec<_>>()[..], self.reached) {
            (["+CONTINUE"], Some((id, _))) => (id, None),
            (["+CONTINUE", id], Some(_)) if let Some(id) = parse_id(id) => (id, None),
            (["+FULLRESYNC", id, offset], _)
                if let (Some(id), Some(offset @ 0..)) =
                    (parse_id(id), parse_i64(offset.as_bytes())) =>
            {
                let (file, offset) = (self.receive(&mut wire)?, offset.cast_unsigned());
                (id, Some(Snapshot { file, offset }))
            }
            _ => return Err(unexpected("PSYNC", &answer).into()),
        };
        let socket = wire.into_parts()?;
        Ok(Greeted {
            socket,
            id,
            snapshot,
        })
    }

    /// A primary refuses what it does not know, which does no harm.
    fn introduce(&self, wire: &mut Wire) -> io::Result<()> {
        let config = &self.config;
        let port = match (config.announced_port, config.tls_port) {
            (0, tls_port @ 1..) if config.tls_replication => tls_port,
            (0, _) => config.port,
            (announced, _) => announced,
        };
        let port = port.to_string();
        wire.ask(&[b"REPLCONF", b"listening-port", port.as_bytes()])?;
        if !config.announced_host.is_empty() {
            wire.ask(&[b"REPLCONF", b"ip-address", &config.announced_host])?;
        }
        wire.ask(&[b"REPLCONF", b"capa", b"eof", b"capa", b"psync2"])?;
        wire.ask(&[b"REPLCONF", b"version", VALKEY_RELEASE])
            .map(drop)
    }

    fn ask_for_stream(&self, wire: &mut Wire) -> io::Result<String> {
        let (id, next_byte) = match self.reached {
            Some((id, offset)) => (id.to_string(), (offset + 1).to_string()),
            None => ("?".into(), "-1".into()),
        };
        let words = [b"PSYNC", id.as_bytes(), next_byte.as_bytes(), b"FAILOVER"];
        wire.ask(&words[..3 + usize::from(self.hands_over)])
    }

    /// Copies the snapshot into a file with no name, which a crash cannot leave behind.
    fn receive(&self, wire: &mut Wire) -> io::Result<File> {
        let mut file = match self.config.diskless_load != DisklessLoad::Disabled {
            true => memfd_create("snapshot", MFdFlags::MFD_CLOEXEC)?.into(),
            false => tempfile::tempfile_in(self.config.dir())?,
        };
        let header = wire.line()?;
        let mark = header
            .strip_prefix("$EOF:")
            .filter(|mark| mark.len() == END_MARK_BYTES);
        let length = header.strip_prefix('$').and_then(|n| n.parse::<u64>().ok());
        if mark.is_none() && length.is_none() {
            return Err(unexpected("PSYNC", &header));
        }
        self.progress.total.store(length.unwrap_or(0), Relaxed);
        let (reader, mut copied, mut tail) = (wire.reader(), 0, Vec::new());
        while Some(copied) != length && Some(&tail[..]) != mark.map(str::as_bytes) {
            let ready = reader.fill_buf()?;
            let wanted = length.map_or(usize::MAX, |length| (length - copied) as usize);
            let piece = &ready[..ready.len().min(wanted)];
            file.write_all(piece)?;
            tail.extend(&piece[piece.len().saturating_sub(END_MARK_BYTES)..]);
            tail.drain(..tail.len().saturating_sub(END_MARK_BYTES));
            let count = piece.len();
            reader.consume(count);
            copied += count as u64;
            self.progress.done.store(copied, Relaxed);
        }
        Ok(file)
    }
}

impl Snapshot {
    /// Fills `twin`, and gives the point of the stream that it is at.
    pub fn load(self, mut twin: Store, id: ReplicationId) -> Result<(Store, StreamPoint), Setback> {
        let bytes = OsDisk::map_open(&self.file)?;
        let options = LoadOptions {
            // Keys expire when the primary says so.
            drop_expired_before: None,
            threads: std::thread::available_parallelism().map_or(1, usize::from),
        };
        let loaded = load_rdb(&bytes, &mut twin, &options, &Default::default());
        let aux = loaded
            .map_err(|error| Setback::Unloadable(error.to_string()))?
            .aux;
        let named = aux
            .iter()
            .find(|(name, _)| name == STREAM_DB_FIELD.as_bytes());
        let db = named
            .and_then(|(_, db)| parse_i64(db))
            .unwrap_or(0)
            .max(0)
            .cast_unsigned();
        if db >= twin.dicts().len() as u64 {
            let cause = format!("its stream is in database {db}, beyond the `databases` setting");
            return Err(Setback::Unloadable(cause));
        }
        let offset = self.offset;
        Ok((twin, StreamPoint { id, offset, db }))
    }
}
