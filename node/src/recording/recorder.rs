//! Appends readings to a file.

use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard};

use firstfault_journal::Entry;
use jiff::Timestamp;

use super::{Reading, Recorded};

/// Past this many sets of journal fields, their numbers are used again.
const MOST_FIELD_SETS: usize = 4096;
/// Journal fields that are not recorded. A command line may hold a secret. The others differ from
/// one entry to the next, and say nothing about who logged it.
const OMITTED_FIELDS: [&str; 14] = [
    "_CMDLINE",
    "_SOURCE_MONOTONIC_TIMESTAMP",
    "_SOURCE_REALTIME_TIMESTAMP",
    "_STREAM_ID",
    "_SYSTEMD_INVOCATION_ID",
    "CODE_FILE",
    "CODE_FUNC",
    "CODE_LINE",
    "CPU_USAGE_NSEC",
    "INVOCATION_ID",
    "JOB_ID",
    "SYSLOG_RAW",
    "SYSLOG_TIMESTAMP",
    "TID",
];

/// The default one is off, and costs a branch for each reading. Clones write to the same file.
#[derive(Clone, Default)]
pub(crate) struct Recorder(Option<Arc<Mutex<Writer>>>);

struct Writer {
    /// `None` after an error.
    file: Option<BufWriter<File>>,
    /// When the present turn began.
    turn: Option<Timestamp>,
    field_sets: HashMap<BTreeMap<String, String>, usize>,
}

impl Recorder {
    pub(crate) fn open(path: &Path) -> io::Result<Self> {
        let mut file = File::options().create(true).append(true).mode(0o600).open(path)?;
        // The last process may have been killed in the middle of a line.
        if file.metadata()?.len() > 0 {
            file.write_all(b"\n")?;
        }
        let file = Some(BufWriter::new(file));
        let mut writer = Writer { file, turn: None, field_sets: HashMap::new() };
        writer.write(Reading::Start);
        writer.end_turn();
        Ok(Self(Some(Arc::new(Mutex::new(writer)))))
    }

    pub(crate) fn is_on(&self) -> bool {
        self.0.is_some()
    }

    pub(crate) fn record(&mut self, reading: impl FnOnce() -> Reading) {
        if let Some(mut writer) = self.writer() {
            writer.write(reading());
        }
    }

    pub(crate) fn record_entry(&mut self, entry: &mut Entry<'_>) {
        let (mut message, mut fields) = (None, BTreeMap::new());
        entry.for_each_field(|name, value| {
            let value = || String::from_utf8_lossy(value).into_owned();
            match &*String::from_utf8_lossy(name) {
                "MESSAGE" => _ = message.get_or_insert_with(value),
                name if OMITTED_FIELDS.contains(&name) => {}
                name => _ = fields.entry(name.to_owned()).or_insert_with(value),
            }
        });
        if let (Some(message), Some(mut writer)) = (message, self.writer()) {
            let fields = writer.number_of(fields);
            writer.write(Reading::Journal { time: entry.realtime(), fields, message });
        }
    }

    /// Writes out what the turn recorded, so that a killed process loses one turn at most.
    pub(crate) fn end_turn(&mut self) {
        if let Some(mut writer) = self.writer() {
            writer.end_turn();
        }
    }

    fn writer(&self) -> Option<MutexGuard<'_, Writer>> {
        self.0.as_ref()?.lock().ok()
    }
}

impl Writer {
    fn write(&mut self, reading: Reading) {
        let Some(file) = &mut self.file else { return };
        let line = Recorded { at: *self.turn.get_or_insert_with(Timestamp::now), reading };
        let written = serde_json::to_writer(&mut *file, &line).map_err(io::Error::from);
        let written = written.and_then(|()| file.write_all(b"\n"));
        self.stop_on_error(written);
    }

    fn end_turn(&mut self) {
        if let (Some(_), Some(file)) = (self.turn.take(), &mut self.file) {
            let flushed = file.flush();
            self.stop_on_error(flushed);
        }
    }

    fn number_of(&mut self, fields: BTreeMap<String, String>) -> usize {
        if let Some(&number) = self.field_sets.get(&fields) {
            return number;
        }
        if self.field_sets.len() >= MOST_FIELD_SETS {
            self.field_sets.clear();
        }
        let number = self.field_sets.len();
        self.write(Reading::Fields(number, fields.clone()));
        self.field_sets.insert(fields, number);
        number
    }

    fn stop_on_error(&mut self, result: io::Result<()>) {
        if let Err(error) = result {
            tracing::warn!("the recording ends here, since it cannot be written: {error}");
            self.file = None;
        }
    }
}
