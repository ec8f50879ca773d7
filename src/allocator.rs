//! glibc gives each thread one of eight heaps for each core, and every heap keeps the most that it
//! has held. Correlation's bursts move from thread to thread, and would swell them all.

#![allow(unsafe_code, reason = "glibc offers this only as a C function")]

use std::ffi::c_int;
use std::thread;

/// Call it before any thread starts.
pub(crate) fn keep_one_heap_for_each_core() {
    let cores = thread::available_parallelism().map_or(1, usize::from);
    // SAFETY: it takes no pointer, and no other thread is allocating.
    unsafe { libc::mallopt(libc::M_ARENA_MAX, cores.try_into().unwrap_or(c_int::MAX)) };
}
