//! The reader against systemd's own writers, with `journalctl` as the judge.

#![allow(clippy::unwrap_used, reason = "a test's helpers fail by panicking")]

mod agreement;
mod damage;
mod fallback;
mod following;
mod journald;
mod resuming;
mod support;
