//! Background syncs and snapshot jobs, whose calls reach the disk as the virtual clock moves on.

use std::collections::VecDeque;
use std::io;
use std::sync::atomic::AtomicU64;
use std::time::Duration;

use holdfast_durable::disk::OpenFile;
use holdfast_durable::runtime::{Chore, Job, Runtime, SyncResult, Work};

use super::disk::Handle;
use super::{ChildFate, Machine, State, SyncSite, os_error};

/// A call that another thread or process will make.
#[derive(Clone)]
pub(super) enum Deferred {
    Write(Handle, usize, Vec<u8>),
    Sync(Handle, SyncSite),
}

impl Deferred {
    fn make(self, state: &mut State) -> io::Result<()> {
        match self {
            Self::Write(file, offset, bytes) => {
                let mut done = 0;
                while done < bytes.len() {
                    done += state.write(&file, offset + done, &bytes[done..])?;
                }
                Ok(())
            }
            Self::Sync(file, site) => {
                let mark = state.bytes(file.node)?.mark();
                state.sync(&file, mark, site)
            }
        }
    }
}

struct BackgroundSync {
    file: OpenFile,
    handle: Handle,
    site: SyncSite,
    mark: u64,
    began: Duration,
    ends: Duration,
}

pub struct MachineRuntime {
    machine: Machine,
    sync: Option<BackgroundSync>,
    errand: Option<Chore>,
}

impl MachineRuntime {
    pub fn new(machine: &Machine) -> Self {
        Self {
            machine: machine.clone(),
            sync: None,
            errand: None,
        }
    }

    fn start_deferring(&self) {
        self.machine.state().deferred = Some(Vec::new());
    }

    fn take_deferred(&self) -> Vec<Deferred> {
        self.machine.state().deferred.take().unwrap_or_default()
    }
}

impl Runtime for MachineRuntime {
    fn uptime(&self) -> Duration {
        self.machine.state().now
    }

    fn unix_ms(&self) -> i64 {
        self.machine.state().unix_ms()
    }

    fn random(&mut self) -> u64 {
        self.machine.state().rng.u64(..)
    }

    fn threads(&self) -> usize {
        1
    }

    fn start_sync(&mut self, file: OpenFile) {
        assert!(self.sync.is_none(), "two syncs are under way");
        self.start_deferring();
        file.sync().expect("a deferred call succeeds");
        let Some(Deferred::Sync(handle, site)) = self.take_deferred().pop() else {
            unreachable!("the sync was deferred");
        };
        let mut state = self.machine.state();
        self.sync = Some(BackgroundSync {
            mark: state.bytes(handle.node).expect("it is a file").mark(),
            began: state.now,
            ends: state.now + state.next_sync_time(),
            file,
            handle,
            site,
        });
    }

    fn finished_sync(&mut self, wait: bool) -> Option<SyncResult> {
        let mut state = self.machine.state();
        let sync = self.sync.take_if(|sync| wait || sync.ends <= state.now)?;
        if !state.is_stopped {
            state.now = state.now.max(sync.ends);
        }
        Some(match state.sync(&sync.handle, sync.mark, sync.site) {
            Ok(()) => Ok(sync.ends - sync.began),
            Err(error) => Err(sync.file.error("sync", error)),
        })
    }

    fn start_job(&mut self, _: &OpenFile, work: Work<'_>) -> io::Result<Box<dyn Job>> {
        self.start_deferring();
        let outcome = work(&AtomicU64::new(0));
        let mut calls = VecDeque::from(self.take_deferred());
        outcome?;
        let mut state = self.machine.state();
        let fate = state.faults.child;
        if fate != ChildFate::Finishes {
            state.troubles += 1;
            calls.truncate(state.rng.usize(..=calls.len()));
        }
        if fate == ChildFate::CannotStart {
            return Err(os_error(libc::ENOMEM));
        }
        Ok(Box::new(Child {
            machine: self.machine.clone(),
            pace: Duration::from_millis([0, 5, 40][state.rng.usize(..3)]),
            began: state.now,
            made: 0,
            calls,
            fate,
        }))
    }

    fn start_errand(&mut self, errand: Chore) {
        assert!(
            self.errand.replace(errand).is_none(),
            "two errands are under way"
        );
    }

    /// The errand runs whole when it is next asked after, and takes none of the executor's time.
    fn errand_has_ended(&mut self, _: bool) -> bool {
        let now = self.uptime();
        self.errand.take().expect("an errand is under way")();
        self.machine.state().now = now;
        true
    }

    fn close_later(&mut self, _: OpenFile) {}
}

struct Child {
    machine: Machine,
    calls: VecDeque<Deferred>,
    made: u32,
    began: Duration,
    /// The time between two calls.
    pace: Duration,
    fate: ChildFate,
}

impl Job for Child {
    fn progress(&self) -> u64 {
        self.made.into()
    }

    fn finished(&mut self) -> Option<io::Result<u64>> {
        let mut state = self.machine.state();
        while self.began + self.pace * self.made <= state.now {
            let Some(call) = self.calls.pop_front() else {
                return match self.fate {
                    ChildFate::Finishes => Some(Ok(0)),
                    ChildFate::Sticks => None,
                    _ => Some(Err(io::Error::other("the child process was killed"))),
                };
            };
            self.made += 1;
            if let Err(error) = call.make(&mut state) {
                return Some(Err(error));
            }
        }
        None
    }
}
