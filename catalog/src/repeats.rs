//! The meanings of lines that keep coming, so that a storm is matched once and not line by line.

use std::collections::hash_map::Entry;
use std::hash::BuildHasher;
use std::mem;

use firstfault_model::{Level, Record, Source};
use foldhash::HashMap;

use crate::meaning::Meaning;
use crate::plain::around_time;

/// Past this many lines, all are learnt again.
const MOST_LINES: usize = 512;
const LONGEST_LINE: usize = 2048;
/// A line is kept only when it comes again within about this many others.
const RECENT_LINES: usize = 4096;

#[derive(Debug)]
pub(crate) struct Repeats {
    /// By the hash of the message.
    kept: HashMap<u64, Repeat>,
    /// The hashes of lines that came once. A flood of new lines thus displaces no repeat.
    recent: Box<[u64]>,
    /// The meaning of the last line that was not kept.
    passing: Meaning,
}

/// All of a record that its meaning depends on.
#[derive(Debug)]
struct Repeat {
    message: [Box<[u8]>; 2],
    program: Box<str>,
    unit: Box<str>,
    level: Level,
    source: Source,
    meaning: Meaning,
}

impl Default for Repeats {
    fn default() -> Self {
        let recent = vec![0; RECENT_LINES].into();
        Self { kept: HashMap::default(), recent, passing: Meaning::default() }
    }
}

impl Repeats {
    /// Whether `message` is likely one that is kept.
    pub(crate) fn knows(&self, message: &[u8]) -> bool {
        self.kept.contains_key(&self.hash(message))
    }

    /// The meaning of `record`: from memory, or else from `read`.
    pub(crate) fn recall(
        &mut self,
        record: &Record<'_>,
        read: impl FnOnce() -> Meaning,
    ) -> &mut Meaning {
        if self.kept.len() >= MOST_LINES {
            self.kept.clear();
        }
        let hash = self.hash(record.message.as_bytes());
        match self.kept.entry(hash) {
            Entry::Occupied(kept) if kept.get().is(record) => {
                let meaning = &mut kept.into_mut().meaning;
                meaning.repeat(record);
                meaning
            }
            entry => {
                let meaning = read();
                let recent = &mut self.recent[hash as usize % RECENT_LINES];
                let came_before = mem::replace(recent, hash) == hash;
                if came_before && meaning.is_repeatable() && record.message.len() <= LONGEST_LINE {
                    return &mut entry
                        .insert_entry(Repeat::new(record, meaning))
                        .into_mut()
                        .meaning;
                }
                self.passing = meaning;
                &mut self.passing
            }
        }
    }

    fn hash(&self, message: &[u8]) -> u64 {
        self.kept.hasher().hash_one(around_time(message))
    }
}

impl Repeat {
    fn new(record: &Record<'_>, meaning: Meaning) -> Self {
        let Record { program, unit, level, source, message, .. } = *record;
        let message = around_time(message.as_bytes()).map(Box::from);
        Self { message, program: program.into(), unit: unit.into(), level, source, meaning }
    }

    fn is(&self, record: &Record<'_>) -> bool {
        (self.level, self.source, &*self.program, &*self.unit)
            == (record.level, record.source, record.program, record.unit)
            && self.message.each_ref().map(Box::as_ref) == around_time(record.message.as_bytes())
    }
}
