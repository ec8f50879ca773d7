//! Leads recorded readings through the code that live ones go through.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use firstfault_catalog::Catalog;
use firstfault_logs::LineParser;
use firstfault_model::Event;
use jiff::Timestamp;
use jiff::tz::{Offset, TimeZone};

use super::{Reading, Recorded};
use crate::buffer::{EventBuffer, LineSink};
use crate::files::origin_of;
use crate::journal;
use crate::output::CommandOutput;
use crate::reader::Presence;
use crate::source::{Health, Source, SourceHealth};

/// Plays a node's recording by the recorded clock. It reads no file, and waits for nothing.
pub struct Player<'a> {
    node: &'a str,
    catalog: Arc<Catalog>,
    replay: Replay<'a>,
    events: EventBuffer,
    /// The start of the process by both clocks, to turn recorded times into instants.
    start: (Timestamp, Instant),
}

impl<'a> Player<'a> {
    /// A player of what was recorded on `node`.
    pub fn new(node: &'a str, catalog: Arc<Catalog>, readings: &'a [Recorded]) -> Self {
        Self {
            node,
            events: EventBuffer::new(node.to_owned(), catalog.clone()),
            catalog,
            replay: Replay { readings, ..Replay::default() },
            start: (readings.first().map(|first| first.at).unwrap_or_default(), Instant::now()),
        }
    }

    /// When the next turn was read.
    pub fn next_time(&self) -> Option<Timestamp> {
        self.replay.readings.first().map(|next| next.at)
    }

    /// Plays the next turn, and gives its readings.
    ///
    /// # Panics
    ///
    /// If a journal entry comes before its fields.
    pub fn play_turn(&mut self) -> &'a [Recorded] {
        // What a process had not flushed when it ended, the next one reads again.
        if let readings @ [Recorded { reading: Reading::Start, .. }, ..] = self.replay.readings {
            *self = Self::new(self.node, self.catalog.clone(), readings);
        }
        let turn = self.replay.next_turn();
        self.replay.read(&mut self.events);
        turn
    }

    /// Whether the node could not read a log when it last reported.
    pub fn is_blind(&self) -> bool {
        self.replay.health(true).health == Health::Failed
    }

    /// Whether a live process would send its events at the time `now`.
    pub fn should_flush(&self, now: Timestamp) -> bool {
        self.events.should_flush(self.instant(now))
    }

    /// Takes the events so far, with repeats folded.
    pub fn flush(&mut self, now: Timestamp) -> Vec<Event> {
        self.events.flush(self.instant(now)).0
    }

    fn instant(&self, time: Timestamp) -> Instant {
        let (start, instant) = self.start;
        instant + Duration::try_from(time.duration_since(start)).unwrap_or_default()
    }
}

/// A recording as a source. It stands for all the sources that made it.
#[derive(Default)]
struct Replay<'a> {
    /// Those still to be played.
    readings: &'a [Recorded],
    field_sets: HashMap<usize, &'a BTreeMap<String, String>>,
    parsers: HashMap<&'a Path, LineParser>,
    output: Option<CommandOutput>,
    is_blind: bool,
}

impl<'a> Replay<'a> {
    fn next_turn(&self) -> &'a [Recorded] {
        self.readings.chunk_by(|one, next| one.at == next.at).next().unwrap_or_default()
    }

    fn play(&mut self, Recorded { at, reading }: &'a Recorded, events: &mut EventBuffer) {
        match reading {
            Reading::Fields(number, fields) => _ = self.field_sets.insert(*number, fields),
            Reading::Journal { time, fields, message } => {
                journal::replay(*time, self.field_sets[fields], message, events);
            }
            Reading::File { path, written, are_new, utc_offset, lines, rules } => {
                let parser = (self.parsers.entry(path))
                    .or_insert_with(|| LineParser::new(origin_of(path, *rules), zone(*utc_offset)));
                let sink =
                    &mut LineSink { events, written: *written, are_new: *are_new, rules: *rules };
                lines.iter().for_each(|line| parser.line(line.as_bytes(), *at, sink));
                parser.flush(sink);
            }
            Reading::Output { program, is_stderr, utc_offset, line } => {
                let new = || CommandOutput::new(program, zone(*utc_offset));
                self.output.get_or_insert_with(new).read(*is_stderr, line.as_bytes(), *at, events);
            }
            Reading::ClusterPod(uid) => events.cluster_pod(uid, *at),
            Reading::Dial(dial) => events.dial(dial),
            Reading::Change(change) => events.change(change),
            Reading::State(report) => events.state(report),
            Reading::Report { presence, .. } => self.is_blind = *presence == Presence::Blind,
            Reading::Start | Reading::Addresses(_) | Reading::AwaitsSetup { .. } => {}
        }
    }
}

impl Source for Replay<'_> {
    fn read(&mut self, events: &mut EventBuffer) -> bool {
        let turn = self.next_turn();
        // These were recorded after the lines that they are about.
        for recorded in turn {
            if let Reading::AwaitsSetup { component, time } = &recorded.reading {
                events.setup.replay(component, *time);
            }
        }
        turn.iter().for_each(|recorded| self.play(recorded, events));
        self.readings = &self.readings[turn.len()..];
        !self.readings.is_empty()
    }

    fn health(&self, _: bool) -> SourceHealth {
        SourceHealth::new("replay", if self.is_blind { Health::Failed } else { Health::Ok }, "")
    }
}

fn zone(utc_offset: i32) -> TimeZone {
    Offset::from_seconds(utc_offset).map_or(TimeZone::UTC, TimeZone::fixed)
}
