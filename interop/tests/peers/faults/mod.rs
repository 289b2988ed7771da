//! Faults that take root or patience to stage, on the real binary and a real kernel.

mod children;
mod failed_sync;
mod full_disk;
mod mount;
mod power_cut;

pub use failed_sync::FailingSyncs;
pub use mount::Mount;
