//! The agent against the real kernel and real programs.
#![allow(clippy::unwrap_used)]

mod network;
