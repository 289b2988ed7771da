//! A blocking client. Methods panic on I/O errors, except the `try_` ones.

use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, TcpStream};

use holdfast_format::resp::{Reply, parse_reply, write_command};
use holdfast_format::words;
use holdfast_tls::{Connector, Stream};

use crate::{PATIENCE, ReplyExt, wait_until};

/// A connection to a server on loopback.
#[derive(Debug)]
pub struct Client {
    stream: Stream<TcpStream>,
    inbox: Vec<u8>,
    /// How much of `inbox` has been handed out as replies.
    consumed: usize,
}

impl Client {
    pub fn connect(port: u16) -> io::Result<Self> {
        Self::connect_with(port, None)
    }

    pub fn connect_with(port: u16, tls: Option<&Connector>) -> io::Result<Self> {
        let stream = TcpStream::connect((Ipv4Addr::LOCALHOST, port))?;
        stream.set_nodelay(true)?;
        stream.set_read_timeout(Some(PATIENCE))?;
        stream.set_write_timeout(Some(PATIENCE))?;
        Ok(Self {
            stream: Stream::open(stream, "127.0.0.1", tls)?,
            inbox: Vec::new(),
            consumed: 0,
        })
    }

    /// A second handle on the connection, so that one thread can send while another reads.
    pub fn try_clone(&self) -> io::Result<Self> {
        assert!(self.stream.session.is_none(), "TLS state cannot be shared");
        Ok(Self {
            stream: Stream::open(self.stream().try_clone()?, "", None)?,
            inbox: Vec::new(),
            consumed: 0,
        })
    }

    /// Switches to RESP3.
    #[track_caller]
    pub fn resp3(mut self) -> Self {
        self.run_ok("HELLO 3");
        self
    }

    /// The socket, for timeouts and half-closes.
    pub fn stream(&self) -> &TcpStream {
        &self.stream.transport
    }

    /// Runs a command written as in `redis-cli`, quotes and escapes included.
    #[track_caller]
    pub fn run(&mut self, line: &str) -> Reply {
        self.call(&words::split(line.as_bytes()).expect("balanced quotes"))
    }

    /// As [`run`](Self::run), but panics on an error reply.
    #[track_caller]
    pub fn run_ok(&mut self, line: &str) -> Reply {
        let reply = self.run(line);
        assert!(!reply.is_error(), "{line}: {reply:?}");
        reply
    }

    #[track_caller]
    pub fn call(&mut self, args: &[impl AsRef<[u8]>]) -> Reply {
        self.try_call(args).expect("a reply")
    }

    pub fn try_call(&mut self, args: &[impl AsRef<[u8]>]) -> io::Result<Reply> {
        self.try_send(args)?;
        self.try_read()
    }

    /// Sends every command without waiting, and gives the replies in order.
    #[track_caller]
    pub fn pipeline<A: AsRef<[u8]>>(
        &mut self,
        commands: impl IntoIterator<Item = impl AsRef<[A]>>,
    ) -> Vec<Reply> {
        let mut request = Vec::new();
        let mut count = 0;
        for command in commands {
            write_command(&mut request, command.as_ref());
            count += 1;
        }
        // A server may stop reading until its replies are taken, so write and read at once.
        let mut writer = self.try_clone().expect("a second handle").stream;
        let replies: io::Result<_> = std::thread::scope(|scope| {
            // A failed write shows as a missing reply.
            scope.spawn(move || writer.write_all(&request));
            (0..count).map(|_| self.try_read()).collect()
        });
        replies.expect("a reply to each command")
    }

    /// Sends a command without reading its reply.
    #[track_caller]
    pub fn send(&mut self, args: &[impl AsRef<[u8]>]) {
        self.try_send(args).expect("sending a command");
    }

    pub fn try_send(&mut self, args: &[impl AsRef<[u8]>]) -> io::Result<()> {
        let mut request = Vec::new();
        write_command(&mut request, args);
        self.stream.write_all(&request)
    }

    /// Sends bytes as they are.
    #[track_caller]
    pub fn send_raw(&mut self, bytes: &[u8]) {
        self.stream.write_all(bytes).expect("sending bytes");
    }

    #[track_caller]
    pub fn read(&mut self) -> Reply {
        self.try_read().expect("a reply")
    }

    /// The next reply. A closed connection is [`io::ErrorKind::UnexpectedEof`].
    pub fn try_read(&mut self) -> io::Result<Reply> {
        const MIN_READ: usize = 4096;

        loop {
            let parsed = parse_reply(&self.inbox[self.consumed..]);
            if let Some((reply, used)) = parsed.map_err(io::Error::other)? {
                self.consumed += used;
                return Ok(reply);
            }
            self.inbox.drain(..self.consumed);
            self.consumed = 0;
            // Each attempt parses from the start, so ask for as much again as is already held.
            let held = self.inbox.len();
            self.inbox.resize(held + held.max(MIN_READ), 0);
            let outcome = self.stream.read(&mut self.inbox[held..]);
            self.inbox.truncate(held + outcome.as_ref().unwrap_or(&0));
            match outcome {
                Ok(0) => return Err(io::ErrorKind::UnexpectedEof.into()),
                Err(error) if error.kind() != io::ErrorKind::Interrupted => return Err(error),
                _ => {}
            }
        }
    }

    /// One field of `INFO`.
    #[track_caller]
    pub fn info(&mut self, field: &str) -> String {
        let info = self.run_ok("INFO everything");
        let mut lines = info.text().lines();
        match lines.find_map(|line| line.strip_prefix(field)?.strip_prefix(':')) {
            Some(value) => value.to_owned(),
            None => panic!("INFO has no field {field}"),
        }
    }

    /// One field of `INFO` that is a whole number.
    #[track_caller]
    pub fn info_int(&mut self, field: &str) -> i64 {
        self.info(field).parse().expect("a whole number")
    }

    #[track_caller]
    pub fn wait_for_info(&mut self, field: &str, value: &str) {
        wait_until(&format!("{field}:{value}"), || self.info(field) == value);
    }

    /// Sets `count` small keys that start with `prefix`.
    #[track_caller]
    pub fn fill(&mut self, prefix: &str, count: usize) {
        let set = |number| {
            [
                "SET".to_owned(),
                format!("{prefix}{number}"),
                format!("value:{number}"),
            ]
        };
        assert!(
            !self
                .pipeline((0..count).map(set))
                .iter()
                .any(Reply::is_error)
        );
    }

    /// Runs `BGSAVE`, and waits for it to succeed.
    #[track_caller]
    pub fn bgsave(&mut self) {
        self.run_ok("BGSAVE");
        self.wait_for_info("rdb_bgsave_in_progress", "0");
        assert_eq!(self.info("rdb_last_bgsave_status"), "ok");
    }

    /// Runs `BGREWRITEAOF`, and waits for it to succeed.
    #[track_caller]
    pub fn rewrite_aof(&mut self) {
        self.run_ok("BGREWRITEAOF");
        self.wait_for_info("aof_rewrite_scheduled", "0");
        self.wait_for_info("aof_rewrite_in_progress", "0");
        assert_eq!(self.info("aof_last_bgrewrite_status"), "ok");
    }
}
