//! A full sync: one snapshot, sent in step to all the replicas that wait for the same form of it.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Seek};
use std::os::fd::{AsRawFd, OwnedFd};
use std::time::{Duration, Instant};

use holdfast_store::Epoch;
use mio::Interest;
use mio::unix::SourceFd;
use nix::fcntl::{FcntlArg, OFlag, fcntl};
use tracing::info;

use super::dialect::Needs;
use super::{Replica, Stage, WINDOW_BYTES};
use crate::clients::Fate;
use crate::event_loop::WAKER;
use crate::replication::{Replicator, new_id};

pub(super) struct Transfer {
    /// The child's pipe, or the scratch file that it writes.
    source: File,
    /// Follows a snapshot that is sent while it is written. One from a file has its length first.
    end_mark: Option<String>,
    /// The last change in it, which the log must release before any byte leaves.
    shows: Epoch,
    has_begun: bool,
    buffer: Box<[u8]>,
}

impl Transfer {
    pub fn has_begun(&self) -> bool {
        self.has_begun
    }

    fn header(&mut self) -> io::Result<String> {
        if let Some(mark) = &self.end_mark {
            return Ok(format!("$EOF:{mark}\r\n"));
        }
        self.source.rewind()?;
        Ok(format!("${}\r\n", self.source.metadata()?.len()))
    }
}

pub(super) fn is_waiting(replica: &Replica) -> bool {
    matches!(replica.stage, Stage::AwaitingSnapshot) && replica.inquiry.is_none()
}

fn is_receiving(replica: &Replica) -> bool {
    matches!(replica.stage, Stage::Receiving)
}

impl Replicator<'_> {
    pub(in crate::replication) fn advance_transfer(&mut self, now: Instant) {
        self.state.replicas.is_flowing = false;
        self.identify_replicas();
        if self.state.replicas.iter().all(Replica::is_online) {
            return self.end_transfer();
        }
        let stepped = match self.state.replicas.transfer {
            None => self.start_transfer(now),
            Some(_) => self.send_snapshot(),
        };
        if let Err(error) = stepped {
            let reason = format!("its snapshot failed: {error}");
            self.drop_replicas(|replica, _| is_receiving(replica).then_some(&reason));
            self.end_transfer();
        }
    }

    pub(super) fn end_transfer(&mut self) {
        if self.state.replicas.transfer.take().is_some()
            && let Ok(persistence) = self.storage.persistence()
        {
            persistence.cancel_transfer(self.engine);
        }
    }

    /// Whether the replicas that wait have waited long enough for others to join them.
    fn is_gathered(&self, now: Instant) -> bool {
        let waiting = self.state.replicas.iter().filter(|it| is_waiting(it));
        let delay = Duration::from_secs(self.config.diskless_delay_seconds.into());
        let enough = self.config.diskless_max_replicas as usize;
        let is_overdue = |replica: &Replica| {
            !self.config.diskless_sync
                || now.saturating_duration_since(replica.stage_since) >= delay
        };
        waiting.clone().any(is_overdue) || (enough > 0 && waiting.count() >= enough)
    }

    fn start_transfer(&mut self, now: Instant) -> io::Result<()> {
        if !self.is_gathered(now) || !self.storage.persistence().is_ok_and(|it| it.can_fork()) {
            return Ok(());
        }
        let needs = Needs::of(&self.engine.store);
        self.vet_for_snapshot(needs);
        let diskless = self.config.diskless_sync;
        let kind_for = |replica: &Replica| {
            let target = needs.form_for(replica.greeting.target).ok()?;
            is_waiting(replica).then_some((target, diskless && replica.greeting.takes_end_mark))
        };
        let list = &mut self.state.replicas.list;
        let (Some(kind), Some(point)) = (
            list.iter().find_map(kind_for),
            self.engine.effects.stream_point(),
        ) else {
            return Ok(());
        };
        self.engine.effects.restate_database();
        for replica in list.iter_mut().filter(|it| kind_for(it) == Some(kind)) {
            if !replica.is_mute {
                let line = format!("+FULLRESYNC {} {}\r\n", point.id, point.offset);
                replica.send(self.clients, line.as_bytes());
            }
            replica.next = Some(point.offset);
            replica.enter(Stage::Receiving);
        }

        let (target, is_piped) = kind;
        let (source, out) = if is_piped {
            self.open_pipe()?
        } else {
            let file = tempfile::tempfile_in(self.config.dir())?;
            (file.try_clone()?, file)
        };
        let persistence = self.storage.persistence().map_err(io::Error::other)?;
        (persistence.start_transfer(self.engine, (target, point.db), out))
            .map_err(io::Error::other)?;
        self.state.replicas.transfer = Some(Transfer {
            source,
            end_mark: is_piped.then(|| new_id().to_string()),
            shows: self.engine.store.last_change(),
            has_begun: false,
            buffer: vec![0; WINDOW_BYTES].into(),
        });
        Ok(())
    }

    /// The end to read, which wakes the loop, and the end to write.
    fn open_pipe(&self) -> io::Result<(File, File)> {
        let (reader, writer) = io::pipe()?;
        fcntl(&reader, FcntlArg::F_SETFL(OFlag::O_NONBLOCK))?;
        // A small pipe is only slower.
        let _ = fcntl(&reader, FcntlArg::F_SETPIPE_SZ(WINDOW_BYTES as i32));
        (self.registry).register(
            &mut SourceFd(&reader.as_raw_fd()),
            WAKER,
            Interest::READABLE,
        )?;
        Ok((OwnedFd::from(reader).into(), OwnedFd::from(writer).into()))
    }

    fn send_snapshot(&mut self) -> io::Result<()> {
        let (replicas, clients) = (&mut self.state.replicas, &mut *self.clients);
        let receivers = || replicas.list.iter().filter(|it| is_receiving(it));
        let (Some(transfer), Some(room)) = (
            &mut replicas.transfer,
            receivers().map(|it| it.room(clients)).min(),
        ) else {
            self.end_transfer();
            return Ok(());
        };
        let outcome = (self.storage.persistence().ok()).and_then(|it| it.transfer_outcome());
        if outcome == Some(false) {
            return Err(io::Error::other("the child process did not finish"));
        }
        let is_written = outcome.is_some();
        let is_ready = is_written || transfer.end_mark.is_some();
        if !is_ready || room < WINDOW_BYTES / 2 || self.storage.released() < transfer.shows {
            return Ok(());
        }
        let mut send = |bytes: &[u8]| receivers().for_each(|replica| replica.send(clients, bytes));
        if !std::mem::replace(&mut transfer.has_begun, true) {
            send(transfer.header()?.as_bytes());
        }
        match transfer.source.read(&mut transfer.buffer[..room]) {
            Ok(count @ 1..) => {
                send(&transfer.buffer[..count]);
                replicas.is_flowing = true;
            }
            Ok(0) if is_written => {
                send(transfer.end_mark.as_deref().unwrap_or_default().as_bytes());
                self.finish_snapshot();
            }
            Err(error) if error.kind() != ErrorKind::WouldBlock => return Err(error),
            _ => {}
        }
        Ok(())
    }

    fn finish_snapshot(&mut self) {
        let replicas = &mut self.state.replicas;
        let has_mark = (replicas.transfer.take()).is_some_and(|it| it.end_mark.is_some());
        replicas.is_flowing = true;
        replicas.list.retain_mut(|replica| {
            if !is_receiving(replica) {
                return true;
            }
            info!("Sent the snapshot to replica {}", replica.address);
            replica.enter(if has_mark {
                Stage::Loading
            } else {
                Stage::Online
            });
            if replica.greeting.wants_only_snapshot {
                self.clients.close(replica.slot, Fate::Draining);
            }
            !replica.greeting.wants_only_snapshot
        });
    }
}
