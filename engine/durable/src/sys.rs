//! The few system calls that have no safe wrapper.

#![allow(unsafe_code)]

use std::io;
use std::os::fd::{AsRawFd, BorrowedFd};

use nix::errno::Errno;

/// Starts writing a range to disk, and waits for the part of the file before it.
pub fn write_back(file: BorrowedFd<'_>, offset: u64, len: u64) -> io::Result<()> {
    let (fd, offset, len) = (file.as_raw_fd(), offset.cast_signed(), len.cast_signed());
    // SAFETY: the calls take a live descriptor and plain numbers.
    let result = unsafe {
        match libc::sync_file_range(fd, offset, len, libc::SYNC_FILE_RANGE_WRITE) {
            0 if offset > 0 => {
                libc::sync_file_range(fd, 0, offset, libc::SYNC_FILE_RANGE_WAIT_BEFORE)
            }
            other => other,
        }
    };
    match Errno::result(result) {
        // Any other error may be one that the file's sync will now not report.
        Ok(_) | Err(Errno::ENOSYS | Errno::EINVAL | Errno::EOPNOTSUPP) => Ok(()),
        Err(errno) => Err(errno.into()),
    }
}

/// Lets any thread that wakes take the core at once from this one and from those that it starts,
/// which otherwise costs a client up to 3 ms. Their share of the processor stays the same.
///
/// From Linux 6.12 on, a thread preempts one whose time slice is longer than its own.
pub fn give_way() {
    /// A little over the longest default.
    const SLICE_NANOS: u64 = 4_000_000;
    const SIZE: u32 = size_of::<libc::sched_attr>() as u32;

    // SAFETY: zeros are a valid `sched_attr`, which outlives both calls and is as large as they
    // are told. If either is refused, nothing changes.
    unsafe {
        let mut attributes: libc::sched_attr = std::mem::zeroed();
        if libc::syscall(libc::SYS_sched_getattr, 0, &raw mut attributes, SIZE, 0) == 0 {
            attributes.sched_runtime = SLICE_NANOS;
            libc::syscall(libc::SYS_sched_setattr, 0, &raw const attributes, 0);
        }
    }
}
