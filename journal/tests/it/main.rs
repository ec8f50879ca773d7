//! What needs no systemd: the export format, cursors and opening.

#![allow(clippy::unwrap_used, reason = "a test's helpers fail by panicking")]

mod export;
mod opening;
