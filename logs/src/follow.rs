//! Parses a log file a line at a time, as it is written.

use jiff::Timestamp;
use jiff::tz::TimeZone;

use crate::containers::Containers;
use crate::draft::{Draft, Output};
use crate::format::{Entry, envelope};
use crate::paste::colour;
use crate::summary::Tally;
use crate::time::Clock;
use crate::{Origin, Sink, limits};

/// Turns the lines of one followed file into records: CRI, Docker's JSON, syslog, or a program's
/// own lines. A container's line is never believed about its program or node.
///
/// A record is held until the next line shows that it is complete, so call [`flush`](Self::flush)
/// when there is nothing more to read.
#[derive(Debug)]
pub struct LineParser {
    origin: Origin,
    draft: Draft,
    containers: Containers,
    tally: Tally,
    plain: String,
}

impl LineParser {
    /// A parser for a file from `origin`, whose times are in `zone` unless they state their own.
    pub fn new(origin: Origin, zone: TimeZone) -> Self {
        Self {
            origin,
            draft: Draft::new(Clock::new(Timestamp::UNIX_EPOCH, zone)),
            containers: Containers::default(),
            tally: Tally::without_spans(),
            plain: String::new(),
        }
    }

    /// Takes the next line. `now` supplies the year where the line has none.
    pub fn line(&mut self, line: &[u8], now: Timestamp, sink: &mut impl Sink) {
        let out = &mut Output { sink, tally: &mut self.tally };
        let line = String::from_utf8_lossy(&line[..line.len().min(limits::LINE)]);
        let line = line.trim_end_matches(['\n', '\r']);
        let sender = sender(&self.origin);
        self.draft.clock.follow(now);
        if self.containers.take(line, sender, &mut self.draft, out) {
            return;
        }
        let message = colour::plain(line, &mut self.plain);
        let opened = self.origin.pod.is_empty().then(|| envelope::open(message)).flatten();
        let mut entry = opened.unwrap_or(Entry { message, ..sender });
        if entry.node.is_empty() {
            entry.node = sender.node;
        }
        if entry.program.is_empty() {
            entry.program = sender.program;
        }
        self.draft.add(entry, out);
    }

    /// Gives out the record that is held. Part of a container's line is still kept for its end.
    pub fn flush(&mut self, sink: &mut impl Sink) {
        self.draft.finish(&mut Output { sink, tally: &mut self.tally });
    }

    /// Whether every line so far has been given out, so that reading could resume from here.
    pub fn is_idle(&self) -> bool {
        !self.draft.is_started() && !self.containers.is_waiting()
    }
}

fn sender(origin: &Origin) -> Entry<'_> {
    Entry { node: &origin.node, program: &origin.program, ..Entry::default() }
}
