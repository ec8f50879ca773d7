//! The collector beside real programs, and on a real full disk.

#![allow(clippy::unwrap_used, reason = "helpers fail as tests do")]

mod disk;
mod outbox;
mod postgres;
#[path = "../support/mod.rs"]
mod support;
mod tools;
