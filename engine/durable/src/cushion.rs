//! Has the system supply memory before a replay needs it.
//!
//! The first touch of a huge page clears all of it, and in a virtual machine may wait a millisecond
//! for the host. A thread with time to spare can pay that for the one that runs the commands.

use std::hint::black_box;

const CUSHION_BYTES: usize = 4 << 20;
const STRIDE_BYTES: usize = 1 << 20;

/// Touches a block and frees it, so that the allocator hands it out next. While the last one is
/// unused, this gets it again and costs nothing.
pub fn refill() {
    let mut block = Vec::<u8>::with_capacity(CUSHION_BYTES + 1);
    for byte in block.spare_capacity_mut().iter_mut().step_by(STRIDE_BYTES) {
        byte.write(0);
    }
    black_box(&block);
}
