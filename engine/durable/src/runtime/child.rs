//! A forked child that writes one file from its copy-on-write view of memory.
//!
//! The child publishes nothing, dies with its parent, holds no lock and no socket, and leaves by
//! `_exit`. It reports through one page that both processes share.
//!
//! Invariant: the child takes no lock that another thread could have held at the fork. It does not
//! log; jemalloc and the C library release theirs in fork handlers; and no thread of the parent
//! starts or ends once the server is running, which is when std takes its own.

#![allow(unsafe_code)]

use std::io;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicI32, AtomicU64};
use std::sync::mpsc::Sender;

use nix::sys::mman::{MapFlags, ProtFlags, mmap_anonymous, munmap};
use nix::sys::prctl;
use nix::sys::signal::{SigSet, Signal, kill};
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use nix::unistd::{ForkResult, Pid, fork, getpid, getppid};

use super::{Chore, Job, Work};

const RUNNING: i32 = 0;
const SUCCEEDED: i32 = -1;

#[repr(C)]
struct Report {
    progress: AtomicU64,
    copied_bytes: AtomicU64,
    /// `RUNNING`, `SUCCEEDED`, or an errno.
    state: AtomicI32,
}

/// A `Report` in memory that a fork shares instead of copying.
struct SharedReport(std::ptr::NonNull<libc::c_void>);

// SAFETY: the mapping holds only atomics, and is not tied to a thread.
unsafe impl Send for SharedReport {}

impl SharedReport {
    fn new() -> io::Result<Self> {
        let len = size_of::<Report>()
            .try_into()
            .expect("a report is not empty");
        let access = ProtFlags::PROT_READ | ProtFlags::PROT_WRITE;
        // SAFETY: a new anonymous mapping overlaps nothing.
        Ok(Self(unsafe {
            mmap_anonymous(None, len, access, MapFlags::MAP_SHARED)?
        }))
    }

    fn get(&self) -> &Report {
        // SAFETY: the mapping is page-aligned, lives as long as `self`, and starts as zeros, which
        // are valid atomics.
        unsafe { self.0.cast().as_ref() }
    }
}

impl Drop for SharedReport {
    fn drop(&mut self) {
        // SAFETY: no reference from `get` outlives `self`.
        let _ = unsafe { munmap(self.0, size_of::<Report>()) };
    }
}

pub(super) struct Child {
    /// `None` once it has been reaped, after which the number may be another process's.
    pid: Option<Pid>,
    report: SharedReport,
    chores: Sender<Chore>,
}

impl Child {
    /// Must be called on a thread that lives as long as the process, since the child is killed
    /// when that thread ends.
    pub fn fork(
        keep: Option<BorrowedFd<'_>>,
        work: Work<'_>,
        chores: Sender<Chore>,
    ) -> io::Result<Self> {
        let report = SharedReport::new()?;
        let parent = getpid();
        // SAFETY: see the module's invariant. The child never returns from this arm.
        match unsafe { fork()? } {
            ForkResult::Parent { child } => Ok(Self {
                pid: Some(child),
                report,
                chores,
            }),
            ForkResult::Child => {
                let run = || {
                    detach(parent, keep)?;
                    work(&report.get().progress)
                };
                let state = match catch_unwind(AssertUnwindSafe(run)) {
                    Ok(Ok(())) => SUCCEEDED,
                    Ok(Err(error)) => error.raw_os_error().unwrap_or(libc::EIO),
                    Err(_) => libc::ECANCELED,
                };
                (report.get().copied_bytes).store(copied_bytes().unwrap_or(0), Relaxed);
                report.get().state.store(state, Release);
                // Releasing a large address space takes a while, and the parent need not wait.
                let _ = kill(parent, Signal::SIGCHLD);
                // SAFETY: skips the destructors and exit handlers, which belong to the parent.
                unsafe { libc::_exit(0) }
            }
        }
    }
}

/// Ties the child's life to its parent's, and lets go of everything but its own file.
fn detach(parent: Pid, keep: Option<BorrowedFd<'_>>) -> io::Result<()> {
    crate::sys::give_way();
    prctl::set_pdeathsig(Signal::SIGKILL)?;
    if getppid() != parent {
        return Err(io::Error::from_raw_os_error(libc::ESRCH));
    }
    let keep = keep.map(|fd| fd.as_raw_fd());
    let listed = std::fs::read_dir("/proc/self/fd")?.flatten();
    let open: Vec<i32> = listed
        .filter_map(|fd| fd.file_name().to_str()?.parse().ok())
        .collect();
    for fd in open
        .into_iter()
        .filter(|&fd| fd > libc::STDERR_FILENO && Some(fd) != keep)
    {
        // SAFETY: the descriptors' owners never run again in this process.
        unsafe { libc::close(fd) };
    }
    SigSet::from_iter([Signal::SIGTERM, Signal::SIGINT]).thread_unblock()?;
    // If memory runs out, the kernel should kill the child and not the server.
    let _ = std::fs::write("/proc/self/oom_score_adj", "1000");
    Ok(())
}

/// The memory that this process no longer shares with its parent.
fn copied_bytes() -> Option<u64> {
    let usage = std::fs::read_to_string("/proc/self/smaps_rollup").ok()?;
    let line = usage
        .lines()
        .find_map(|line| line.strip_prefix("Private_Dirty:"))?;
    Some(line.trim().strip_suffix(" kB")?.parse::<u64>().ok()? * 1024)
}

impl Job for Child {
    fn progress(&self) -> u64 {
        self.report.get().progress.load(Relaxed)
    }

    fn finished(&mut self) -> Option<io::Result<u64>> {
        let status = self.pid.map(|pid| waitpid(pid, Some(WaitPidFlag::WNOHANG)));
        if status != Some(Ok(WaitStatus::StillAlive)) {
            self.pid = None;
        }
        let report = self.report.get();
        Some(match (report.state.load(Acquire), status) {
            (SUCCEEDED, _) => Ok(report.copied_bytes.load(Relaxed)),
            (RUNNING, _) if self.pid.is_some() => return None,
            (RUNNING, Some(Ok(WaitStatus::Signaled(_, signal, _)))) => Err(io::Error::other(
                format!("the child process was ended by {signal}"),
            )),
            (RUNNING, _) => Err(io::Error::other("the child process ended early")),
            (errno, _) => Err(io::Error::from_raw_os_error(errno)),
        })
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        if let Some(pid) = self.pid {
            let _ = kill(pid, Signal::SIGKILL);
            let _ = self.chores.send(Box::new(move || {
                let _ = waitpid(pid, None);
            }));
        }
    }
}
