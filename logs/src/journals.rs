//! Journal files, and the journal's export format.

use std::io::{self, BufReader, Read};
use std::path::Path;

use firstfault_journal::{Journal, export};

use crate::archive::no_temporary_file;
use crate::draft::Draft;
use crate::format::journal::{FIELDS, Fields};
use crate::input::Input;
use crate::time::{Clock, When};

impl Input<'_> {
    pub(crate) fn journal_file(&mut self, name: &str, path: &Path) -> io::Result<()> {
        let opened = Journal::open_file(path);
        let mut journal = opened.map_err(|error| io::Error::other(format!("it {}", error.kind)))?;
        let mut entries = self.entries();
        while let Some(mut entry) = journal.next_entry() {
            let when = When::Exact(entry.realtime());
            entries.add(when, entry.fields(FIELDS), self);
        }
        for problem in journal.take_problems() {
            match problem.lost() {
                0 => self.out.tally.warn(name, format_args!("it {}", problem.kind)),
                lost => self.out.tally.warn(name, format_args!("it {}: {lost} lost", problem.kind)),
            }
        }
        entries.finish(self)
    }

    /// A journal is read by position, so a stream is copied to a temporary file.
    pub(crate) fn journal_stream(&mut self, name: &str, reader: &mut dyn Read) -> io::Result<()> {
        let mut file = tempfile::NamedTempFile::new().map_err(no_temporary_file)?;
        let copied = io::copy(reader, &mut file);
        self.budget.check()?;
        self.journal_file(name, file.path()).and(copied.map(drop))
    }

    pub(crate) fn journal_export(&mut self, name: &str, reader: &mut dyn Read) -> io::Result<()> {
        let mut parser = export::Parser::new(BufReader::new(reader));
        let mut entries = self.entries();
        let read = loop {
            match parser.next_entry() {
                Ok(Some(entry)) => {
                    let when = entry.realtime().map_or(When::Unstated, When::Exact);
                    entries.add(when, FIELDS.map(|name| entry.field(name)), self);
                }
                other => break other.map(drop),
            }
        };
        if let skipped @ 1.. = parser.skipped() {
            let problem =
                format_args!("fields that are damaged or too long were left out: {skipped}");
            self.out.tally.warn(name, problem);
        }
        read.and(entries.finish(self))
    }

    fn entries(&self) -> Entries {
        let draft = Draft::new(Clock::new(self.options.now, self.options.zone.clone()));
        Entries { draft, fields: Fields::default(), count: 0 }
    }
}

/// The entries of one file, on their way to being records.
struct Entries {
    draft: Draft,
    fields: Fields,
    count: u64,
}

impl Entries {
    fn add(&mut self, when: When, values: [Option<&[u8]>; FIELDS.len()], input: &mut Input<'_>) {
        let length = values.iter().flatten().map(|value| value.len()).sum();
        input.budget.add_line(length);
        input.budget.add_text(length);
        self.fields.clear();
        self.fields.when = when;
        for (name, value) in FIELDS.into_iter().zip(values) {
            self.fields.set(name, &String::from_utf8_lossy(value.unwrap_or_default()));
        }
        self.draft.add_coloured(self.fields.entry(), &mut input.out);
        input.out.tally.count(true);
        self.count += 1;
        if self.count.is_multiple_of(4096) {
            input.report_progress();
        }
    }

    fn finish(mut self, input: &mut Input<'_>) -> io::Result<()> {
        self.draft.finish(&mut input.out);
        if self.count == 0 {
            return Err(io::Error::other("it has no entries"));
        }
        input.out.tally.files += 1;
        input.out.tally.end_file();
        Ok(())
    }
}
