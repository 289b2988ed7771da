//! Finds out what a server can do for this user, by trying.
//!
//! Version numbers would mislead: `INFO` may be denied, commands may be renamed away, and other
//! products claim versions of Redis. Invariant: no probe changes anything. Each is malformed,
//! concerns a key that does not exist, or makes one that has already expired.

use holdfast_format::number::parse_i64;
use holdfast_format::rdb::Value;
use holdfast_format::resp::Reply;
use holdfast_store::records::groups_payload;
use holdfast_store::stream::Groups;

use super::Connection;
use crate::rebuild::{Abilities, write_restore};
use crate::{Failure, Target, now_ms, safe_text};

/// What servers have unless it is configured.
const USUAL_LONGEST_ARGUMENT: usize = 512 << 20;
/// A probe's key starts with this much of a real one, so that the same ACL patterns cover it.
const BORROWED_BYTES: usize = 256;

pub(super) struct Prober<'a> {
    connection: &'a mut Connection,
    absent_key: Vec<u8>,
}

impl<'a> Prober<'a> {
    pub fn new(connection: &'a mut Connection, real_key: &[u8]) -> Self {
        let suffix = format!(":probe:{}:{}", std::process::id(), now_ms());
        let prefix = &real_key[..real_key.len().min(BORROWED_BYTES)];
        Self {
            connection,
            absent_key: [prefix, suffix.as_bytes()].concat(),
        }
    }

    /// Runs a command in which `KEY` stands for a key that does not exist.
    fn ask(&mut self, line: &str) -> Result<Reply, Failure> {
        let words = line.split(' ').map(|word| match word {
            "KEY" => &self.absent_key[..],
            _ => word.as_bytes(),
        });
        let reply = self.connection.call(&Vec::from_iter(words))?;
        self.unless_fatal(reply)
    }

    /// Most errors are answers, but some say that the server would take nothing.
    fn unless_fatal(&self, reply: Reply) -> Result<Reply, Failure> {
        let Reply::Error(text) = &reply else {
            return Ok(reply);
        };
        Err(match text.split(' ').next() {
            Some("ERR" | "NOPERM") => return Ok(reply),
            Some("NOAUTH") => (self.connection)
                .failure("the server wants a password: put it in the URL or in REDISCLI_AUTH"),
            Some("CROSSSLOT" | "MOVED" | "CLUSTERDOWN") => (self.connection)
                .failure("the server is a node of a cluster, which is not supported"),
            _ => self.connection.failure(safe_text(text.as_bytes())),
        })
    }

    fn accepts(&mut self, line: &str) -> Result<bool, Failure> {
        Ok(!matches!(self.ask(line)?, Reply::Error(_)))
    }

    /// Whether a command gets far enough to be refused with these words.
    fn objects(&mut self, line: &str, words: &str) -> Result<bool, Failure> {
        Ok(matches!(self.ask(line)?, Reply::Error(text) if text.contains(words)))
    }

    /// It assumes that `RESTORE` takes every form: see [`Self::restores`].
    pub fn abilities(&mut self) -> Result<Abilities, Failure> {
        // These two are in different slots of a cluster.
        self.ask("EXISTS a b")?;
        let longest_argument = match self.ask("CONFIG GET proto-max-bulk-len")? {
            Reply::Array(ref pair) if let [_, Reply::Bulk(value)] = &pair[..] => parse_i64(value),
            _ => None,
        };
        let mut latest_field_expiry = None;
        for at in [Target::LATEST_REDIS_FIELD_EXPIRY, i64::MAX] {
            if self.accepts(&format!("HPEXPIREAT KEY {at} FIELDS 1 f"))? {
                latest_field_expiry = Some(at);
            }
        }
        let mut delete = None;
        for command in ["DEL", "UNLINK"] {
            if self.accepts(&format!("{command} KEY"))? {
                delete = Some(command);
            }
        }
        let set_counters = "XSETID KEY 0-0 ENTRIESADDED 0 MAXDELETEDID 0-0";
        let set_with_expiry = self.accepts("SET KEY x XX PXAT 1")?;
        let empty_stream = groups_payload(&Groups::new());
        let key = &self.absent_key;
        let reply = (self.connection).call(&[b"RESTORE", key, b"1", &empty_stream, b"ABSTTL"])?;
        Ok(Abilities {
            restores_groups: !matches!(self.unless_fatal(reply)?, Reply::Error(_)),
            restores_compact: true,
            refused_forms: Vec::new(),
            set_with_expiry,
            streams: self.objects("XSETID KEY 0-0", "no such key")?,
            stream_counters: self.objects(set_counters, "no such key")?,
            functions: self.libraries()?.is_some(),
            latest_field_expiry,
            delete,
            longest_argument: (longest_argument.and_then(|bytes| bytes.try_into().ok()))
                .unwrap_or(USUAL_LONGEST_ARGUMENT),
            missing_dbs: Vec::new(),
        })
    }

    /// Whether `command`, which is `MSET` or `MSETNX`, may be used.
    pub fn has_multiple_set(&mut self, command: &str) -> Result<bool, Failure> {
        self.objects(&format!("{command} KEY x KEY"), "wrong number")
    }

    /// The names of the function libraries, if the server has such things.
    pub fn libraries(&mut self) -> Result<Option<Vec<Vec<u8>>>, Failure> {
        let Reply::Array(libraries) = self.ask("FUNCTION LIST")? else {
            return Ok(None);
        };
        let names = libraries.into_iter().filter_map(|library| match library {
            Reply::Array(ref facts) if let [_, Reply::Bulk(name), ..] = &facts[..] => {
                Some(name.clone())
            }
            _ => None,
        });
        Ok(Some(names.collect()))
    }

    /// Whether `RESTORE` takes `value`. A server reads it whole before seeing that it has expired.
    pub fn restores(&mut self, value: &Value<'_>) -> Result<bool, Failure> {
        let mut command = Vec::new();
        write_restore(&self.absent_key, value, Some(1), false, &mut command);
        let reply = self.connection.exchange(&command)?;
        Ok(!matches!(self.unless_fatal(reply)?, Reply::Error(_)))
    }

    pub fn has_db(&mut self, db: u64) -> Result<bool, Failure> {
        Ok(self.connection.select(db)?.is_ok())
    }
}
