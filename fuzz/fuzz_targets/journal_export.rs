//! Any bytes as `journalctl -o export` output: how they arrive never changes what is read.

#![no_main]

use std::io::{BufRead, BufReader};

use firstfault_journal::export::Parser;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    assert_eq!(parse(bytes), parse(BufReader::with_capacity(3, bytes)));
});

fn parse(input: impl BufRead) -> (Vec<Vec<Vec<u8>>>, u64) {
    let mut parser = Parser::new(input);
    let mut entries = Vec::new();
    while let Some(entry) = parser.next_entry().unwrap() {
        let _ = (entry.realtime(), entry.monotonic(), entry.boot_id());
        entries.push(entry.fields().map(|(name, value)| [name, value].join(&b'=')).collect());
    }
    (entries, parser.skipped())
}
