//! The `firstfault` binary: arguments, wiring and terminal output. The crates do the work.

fn main() {}
