//! Any bytes as a saved log and as a followed one: no panic, and every message is one clean line.

#![no_main]

use firstfault_logs::{LineParser, Options, Origin, Reader, Sink};
use firstfault_model::Record;
use jiff::Timestamp;
use jiff::tz::TimeZone;

const NOW: Timestamp = Timestamp::constant(1_750_000_000, 0);

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let options = Options { now: NOW, zone: TimeZone::UTC, since: None, until: None };
    let mut reader = Reader::new(options);
    reader.stream("input", bytes, &mut Checker);
    let summary = reader.finish();
    assert!(summary.log_lines <= summary.lines);

    let mut parser = LineParser::new(Origin::default(), TimeZone::UTC);
    for line in bytes.split(|byte| *byte == b'\n') {
        parser.line(line, NOW, &mut Checker);
    }
    parser.flush(&mut Checker);
});

struct Checker;

impl Sink for Checker {
    fn wants(&mut self, _: &[u8]) -> bool {
        true
    }

    fn record(&mut self, record: &Record<'_>) {
        assert!(!record.message.is_empty() && !record.message.contains(['\x1b', '\n']));
    }
}
