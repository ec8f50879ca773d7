//! Any bytes as an agent's spool, its records or a collector's checkpoint: no panic, the queue
//! stays within its limit, and what was read survives being written again.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| firstfault_agent::fuzz_spool(bytes));
