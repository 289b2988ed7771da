//! Concurrent writers that remember what was acknowledged, to hold a restarted server to it.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use crate::{Client, Reply, ReplyExt, Server, wait_until};

const WRITERS: usize = 4;

/// Each writer numbers its transactions, and every transaction puts its number in several keys. So
/// the data shows how many survived, and whether any is partial or missing from the middle.
pub struct Writers {
    threads: Vec<JoinHandle<Written>>,
    acknowledged: Arc<AtomicU64>,
}

/// What one writer was told.
struct Written {
    /// How many transactions it found when it started.
    found: i64,
    /// When each later one was acknowledged.
    acknowledged_at: Vec<Instant>,
}

/// What the writers were told, once they have ended.
pub struct Acknowledged(Vec<Written>);

fn survivors(client: &mut Client, writer: usize) -> i64 {
    client.run_ok(&format!("LLEN history:{writer}")).int()
}

fn transact(client: &mut Client, writer: usize, number: i64) -> Option<()> {
    // Values of many sizes make frames start and end anywhere in a sector.
    let padding = "x".repeat((number as usize * 37) % 700);
    let lines = [
        "MULTI".to_owned(),
        format!("RPUSH history:{writer} {number}"),
        format!("SET padded:{writer} {number}-{padding}"),
        format!("HINCRBY counts {writer} 1"),
        "EXEC".to_owned(),
    ];
    for line in &lines {
        client.try_send(&line.split(' ').collect::<Vec<_>>()).ok()?;
    }
    let last = lines.iter().map(|_| client.try_read().ok()).last()??;
    matches!(last, Reply::Array(_)).then_some(())
}

impl Writers {
    /// Each goes on until it is refused or disconnected.
    pub fn start(server: &Server) -> Self {
        let acknowledged = Arc::new(AtomicU64::new(0));
        let start_one = |writer| {
            let (mut client, total) = (server.client(), acknowledged.clone());
            let found = survivors(&mut client, writer);
            thread::spawn(move || {
                let mut acknowledged_at = Vec::new();
                while transact(
                    &mut client,
                    writer,
                    found + acknowledged_at.len() as i64 + 1,
                )
                .is_some()
                {
                    acknowledged_at.push(Instant::now());
                    total.fetch_add(1, Ordering::Relaxed);
                }
                Written {
                    found,
                    acknowledged_at,
                }
            })
        };
        Self {
            threads: (0..WRITERS).map(start_one).collect(),
            acknowledged,
        }
    }

    /// Waits until `count` more transactions have been acknowledged.
    #[track_caller]
    pub fn wait_for_more(&self, count: u64) {
        let target = self.acknowledged.load(Ordering::Relaxed) + count;
        wait_until("more writes", || {
            self.acknowledged.load(Ordering::Relaxed) >= target
        });
    }

    /// Disconnects the writers, and checks that `server` has all that it acknowledged.
    #[track_caller]
    pub fn stop(self, server: &Server) {
        server.client().run_ok("CLIENT KILL TYPE normal");
        (self.join()).assert_all_kept(server, "once the writers have stopped");
    }

    /// Waits for every writer to be refused or disconnected.
    pub fn join(self) -> Acknowledged {
        Acknowledged(
            self.threads
                .into_iter()
                .map(|thread| thread.join().expect("a writer"))
                .collect(),
        )
    }
}

impl Acknowledged {
    /// Every acknowledged transaction is there, and none is partial.
    #[track_caller]
    pub fn assert_all_kept(&self, server: &Server, context: &str) {
        self.assert_kept_until(Instant::now() + Duration::from_secs(1), server, context);
    }

    /// Every transaction acknowledged before `limit` is there, and none is partial. Returns how
    /// many acknowledged ones are not.
    #[track_caller]
    pub fn assert_kept_until(&self, limit: Instant, server: &Server, context: &str) -> i64 {
        let mut client = server.client();
        let mut lost = 0;
        for (writer, written) in self.0.iter().enumerate() {
            let kept = survivors(&mut client, writer);
            let owed =
                written.found + written.acknowledged_at.partition_point(|&at| at < limit) as i64;
            let acknowledged = written.found + written.acknowledged_at.len() as i64;
            assert!(
                (owed..=acknowledged + 1).contains(&kept),
                "{context}: writer {writer} has {kept} transactions, and is owed {owed} of {acknowledged}"
            );
            lost += (acknowledged - kept).max(0);

            let history = client.run_ok(&format!("LRANGE history:{writer} 0 -1"));
            let numbers = history
                .items()
                .iter()
                .map(|item| item.text().parse::<i64>().ok());
            assert!(
                numbers.eq((1..=kept).map(Some)),
                "{context}: writer {writer} has a gap"
            );
            for line in [
                format!("GET padded:{writer}"),
                format!("HGET counts {writer}"),
            ] {
                let number = match client.run_ok(&line) {
                    Reply::Null => Some(0),
                    reply => reply
                        .text()
                        .split('-')
                        .next()
                        .and_then(|text| text.parse().ok()),
                };
                assert_eq!(
                    number,
                    Some(kept),
                    "{context}: a transaction is partial: {line}"
                );
            }
        }
        lost
    }
}
