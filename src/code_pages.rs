//! Most of an idle agent's resident memory is the program's own file. Starting runs code all over
//! it, such as the parsers of arguments, rules and the kernel's types, and the kernel maps 64 KiB
//! around each page that is touched. Little of that runs again.

#![allow(
    unsafe_code,
    reason = "only the linker knows where the code is, and madvise takes an address"
)]

use std::time::Duration;

/// By then the agent has read its history and reached its collector.
const STARTUP: Duration = Duration::from_secs(20);

unsafe extern "C" {
    static __executable_start: u8;
    static etext: u8;
}

/// Unmaps the program's code once it has started. What runs again is mapped again.
pub(crate) async fn release_after_startup() {
    tokio::time::sleep(STARTUP).await;
    let (start, end) = (&raw const __executable_start, &raw const etext);
    let length = (end.addr() - start.addr()) & !(rustix::param::page_size() - 1);
    // The first makes the pages inactive, which takes them out of a cgroup's working set.
    for advice in [libc::MADV_COLD, libc::MADV_DONTNEED] {
        // SAFETY: linkers put all that is written or relocated after `etext`. So these pages are
        // the same as in the file, from which the kernel reads them again.
        unsafe { libc::madvise(start.cast_mut().cast(), length, advice) };
    }
}
