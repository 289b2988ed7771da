//! A load generator for requests whose replies are known beforehand.
//!
//! It compares bytes and parses nothing, so it checks every reply and still costs little CPU.

use std::io::Read;
use std::ops::Range;

use holdfast_format::resp::write_command;
use holdfast_testkit::{Client, Server};

pub const OK: &[u8] = b"+OK\r\n";

/// Commands that are sent together, and the bytes that must come back.
#[derive(Default)]
pub struct Batch {
    request: Vec<u8>,
    replies: Vec<u8>,
}

impl Batch {
    pub fn add(&mut self, command: &[impl AsRef<[u8]>], reply: impl AsRef<[u8]>) {
        write_command(&mut self.request, command);
        self.replies.extend_from_slice(reply.as_ref());
    }
}

/// Connections that each keep one batch in flight.
pub struct Pump(Vec<Client>);

impl Pump {
    pub fn new(server: &Server, connections: usize) -> Self {
        let accepted = |_| {
            let mut client = server.client();
            client.run_ok("PING");
            client
        };
        Self((0..connections).map(accepted).collect())
    }

    /// Sends what `add` makes of each number, `depth` numbers to a batch.
    pub fn run(&mut self, numbers: Range<u64>, depth: u64, mut add: impl FnMut(&mut Batch, u64)) {
        let mut awaited = vec![Vec::new(); self.0.len()];
        let starts = numbers.clone().step_by(depth as usize);
        for (start, turn) in starts.zip((0..self.0.len()).cycle()) {
            let mut batch = Batch::default();
            (start..numbers.end.min(start + depth)).for_each(|number| add(&mut batch, number));
            expect(&self.0[turn], &awaited[turn]);
            self.0[turn].send_raw(&batch.request);
            awaited[turn] = batch.replies;
        }
        for (client, replies) in self.0.iter().zip(awaited) {
            expect(client, &replies);
        }
    }
}

/// Reads exactly these bytes, and panics at the first read that brings others.
pub fn expect(client: &Client, mut expected: &[u8]) {
    let mut buffer = vec![0; expected.len().min(256 << 10)];
    while !expected.is_empty() {
        let room = buffer.len().min(expected.len());
        let count = (client.stream().read(&mut buffer[..room])).expect("a reply");
        assert!(count > 0, "the server closed the connection");
        let (wanted, rest) = expected.split_at(count);
        assert!(
            &buffer[..count] == wanted,
            "expected {:.200}, got {:.200}",
            wanted.escape_ascii().to_string(),
            buffer[..count].escape_ascii().to_string(),
        );
        expected = rest;
    }
}
