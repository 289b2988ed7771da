//! A link to a primary that a test can hold in the middle of a snapshot.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread;

use holdfast_testkit::{Server, wait_until};

/// Past any greeting, and short of the end of the tests' snapshots.
const HELD_AFTER_BYTES: u64 = 60_000;

#[derive(Default)]
struct Valve {
    is_armed: AtomicBool,
    is_holding: AtomicBool,
}

pub struct Relay {
    port: u16,
    valve: Arc<Valve>,
}

impl Relay {
    pub fn to(primary: &Server) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let relay = Self {
            port: listener.local_addr().unwrap().port(),
            valve: Arc::default(),
        };
        let (port, valve) = (primary.port(), relay.valve.clone());
        thread::spawn(move || {
            for replica in listener.incoming().flatten() {
                if let Ok(primary) = TcpStream::connect(("127.0.0.1", port)) {
                    let ends = [&replica, &primary].map(|end| end.try_clone().unwrap());
                    let valve = valve.clone();
                    thread::spawn(move || carry(&primary, &replica, &valve));
                    thread::spawn(move || carry(&ends[0], &ends[1], &Valve::default()));
                }
            }
        });
        relay
    }

    /// Has `replica` start a full sync, runs `fault` when part of the snapshot has reached it, and
    /// then cuts that connection.
    pub fn interrupt_sync(&self, replica: &mut Server, fault: impl FnOnce(&mut Server)) {
        self.valve.is_armed.store(true, SeqCst);
        self.lead(replica);
        wait_until("part of a snapshot", || self.valve.is_holding.load(SeqCst));
        fault(replica);
        self.valve.is_armed.store(false, SeqCst);
        wait_until("the cut", || !self.valve.is_holding.load(SeqCst));
    }

    pub fn lead(&self, replica: &Server) {
        (replica.client()).run_ok(&format!("REPLICAOF 127.0.0.1 {}", self.port));
    }
}

fn carry(from: &TcpStream, mut to: &TcpStream, valve: &Valve) {
    let _ = to.set_nodelay(true);
    let is_whole = pass(from.take(HELD_AFTER_BYTES), &mut to) == Some(HELD_AFTER_BYTES);
    if is_whole && valve.is_armed.load(SeqCst) {
        valve.is_holding.store(true, SeqCst);
        wait_until("the fault", || !valve.is_armed.load(SeqCst));
        valve.is_holding.store(false, SeqCst);
    } else if is_whole {
        pass(from, &mut to);
    }
    // Either may be closed already.
    let _ = (from.shutdown(Shutdown::Both), to.shutdown(Shutdown::Both));
}

fn pass(mut from: impl Read, to: &mut impl Write) -> Option<u64> {
    io::copy(&mut from, to).ok()
}
