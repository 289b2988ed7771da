//! Going into the background.
//!
//! Invariant: the fork comes before the server starts any thread, so the child inherits no held
//! lock and may run any code. The allocator's one thread is covered by its own fork handlers.
//!
//! The parent stays until the child is serving or has failed, and until then the child keeps the
//! standard streams. So the exit status tells how the start went, and errors reach the user.

#![allow(unsafe_code)]

use std::fs::File;
use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::process::ExitCode;

use nix::sys::wait::{WaitStatus, waitpid};
use nix::unistd::{ForkResult, Pid, dup2_stderr, dup2_stdin, dup2_stdout, fork, setsid};

pub enum Side {
    Parent(Parent),
    Daemon(Daemon),
}

pub struct Parent {
    child: Pid,
    ready: PipeReader,
}

pub struct Daemon {
    ready: PipeWriter,
    nowhere: File,
}

/// Call this before starting any thread.
pub fn split() -> io::Result<Side> {
    let nowhere = File::options().read(true).write(true).open("/dev/null")?;
    let (reader, ready) = io::pipe()?;
    // SAFETY: see the module's invariant.
    match unsafe { fork()? } {
        ForkResult::Parent { child } => Ok(Side::Parent(Parent {
            child,
            ready: reader,
        })),
        ForkResult::Child => {
            setsid()?;
            // The thread that returns freed memory to the system stayed with the parent.
            tikv_jemalloc_ctl::background_thread::write(true)
                .map_err(|error| io::Error::other(error.to_string()))?;
            Ok(Side::Daemon(Daemon { ready, nowhere }))
        }
    }
}

impl Parent {
    /// Waits for the start to end. A daemon that exits with a failure has said why itself.
    pub fn wait(mut self) -> io::Result<ExitCode> {
        if self.ready.read_exact(&mut [0]).is_ok() {
            return Ok(ExitCode::SUCCESS);
        }
        let ending = match waitpid(self.child, None)? {
            WaitStatus::Exited(_, 1..) => return Ok(ExitCode::FAILURE),
            WaitStatus::Signaled(_, signal, _) => format!("was ended by {signal}"),
            _ => "was shut down".into(),
        };
        Err(io::Error::other(format!(
            "the server {ending} before it was ready"
        )))
    }
}

impl Daemon {
    /// Lets go of the standard streams, and lets the parent exit.
    pub fn detach(mut self) -> io::Result<()> {
        dup2_stdin(&self.nowhere)?;
        dup2_stdout(&self.nowhere)?;
        dup2_stderr(&self.nowhere)?;
        match self.ready.write_all(&[0]) {
            // The user did not wait for a long load.
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
            written => written,
        }
    }
}
