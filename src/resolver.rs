//! A static glibc still loads the plug-ins that `/etc/nsswitch.conf` names, such as `resolve` and
//! `myhostname`. Those are built for the machine's own glibc, and may crash ours.

#![allow(unsafe_code, reason = "glibc offers this only as a C function")]

use std::ffi::{c_char, c_int};

unsafe extern "C" {
    fn __nss_configure_lookup(database: *const c_char, sources: *const c_char) -> c_int;
}

/// Keeps look-ups to files and DNS, which glibc has had built in since 2.34. Call it before any
/// thread starts.
pub(crate) fn use_only_built_in_sources() {
    for (database, sources) in [(c"hosts", c"files dns"), (c"passwd", c"files")] {
        // SAFETY: both are C strings that live for ever, and no other thread is looking a name up.
        unsafe { __nss_configure_lookup(database.as_ptr(), sources.as_ptr()) };
    }
}
