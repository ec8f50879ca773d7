//! A streaming parser of the format that `journalctl -o export` writes.
//!
//! A field is a line `NAME=value`, or a line `NAME` followed by a 64-bit length, that many
//! bytes and a newline. An empty line ends an entry.

use std::io::{self, BufRead, Read};
use std::str::FromStr;
use std::time::Duration;

use jiff::Timestamp;

use crate::{Id128, MAX_ENTRY_LEN, MAX_FIELD_LEN, MAX_FIELDS};

const MAX_NAME_LEN: usize = 64;

/// Reads entries one at a time, in bounded memory whatever the input.
pub struct Parser<R> {
    input: R,
    entry: Entry,
    skipped: u64,
}

/// An exported entry.
#[derive(Debug, Default)]
pub struct Entry {
    /// Each field as `NAME=value`, one after another.
    bytes: Vec<u8>,
    fields: Vec<Field>,
    is_complete: bool,
}

#[derive(Clone, Copy, Debug)]
struct Field {
    start: usize,
    equals: usize,
    end: usize,
}

impl<R: BufRead> Parser<R> {
    /// Parses `input`.
    pub fn new(input: R) -> Self {
        Self { input, entry: Entry::default(), skipped: 0 }
    }

    /// How many fields were left out so far for being malformed, cut short or too long.
    pub fn skipped(&self) -> u64 {
        self.skipped
    }

    /// The next entry, or `None` at the end. The only errors are the input's own.
    pub fn next_entry(&mut self) -> io::Result<Option<&Entry>> {
        self.entry.bytes.clear();
        self.entry.fields.clear();
        self.entry.is_complete = false;
        while let Some(&first) = self.input.fill_buf()?.first() {
            if first == b'\n' {
                self.input.consume(1);
                if !self.entry.fields.is_empty() {
                    self.entry.is_complete = true;
                    break;
                }
                continue;
            }
            let start = self.entry.bytes.len();
            match self.read_field(start)? {
                Some(field) if self.entry.fields.len() < MAX_FIELDS => {
                    self.entry.fields.push(field)
                }
                _ => {
                    self.entry.bytes.truncate(start);
                    self.skipped += 1;
                }
            }
        }
        Ok((!self.entry.fields.is_empty()).then_some(&self.entry))
    }

    /// The entry that [`Self::next_entry`] last gave.
    pub(crate) fn entry(&self) -> &Entry {
        &self.entry
    }

    fn read_field(&mut self, start: usize) -> io::Result<Option<Field>> {
        let Self { input, entry: Entry { bytes, .. }, .. } = self;
        let room = MAX_FIELD_LEN.min(MAX_ENTRY_LEN.saturating_sub(start));
        // Even with no room a name must be read: a binary value, if not stepped over as one,
        // could pose as fields.
        let limit = room.max(MAX_NAME_LEN) + 1;
        let read = input.take(limit as u64).read_until(b'\n', bytes)?;
        if bytes.pop_if(|last| *last == b'\n').is_none() && read == limit {
            input.skip_until(b'\n')?;
            return Ok(None);
        }
        let line = &bytes[start..];
        let name_len = line.iter().take_while(|&&byte| is_name_byte(byte)).count();
        if !(1..=MAX_NAME_LEN).contains(&name_len) {
            return Ok(None);
        }
        let is_whole = match line.get(name_len) {
            Some(&byte) => byte == b'=' && line.len() <= room,
            None => {
                bytes.push(b'=');
                read_binary_value(input, bytes, room.saturating_sub(name_len + 1))?
            }
        };
        Ok(is_whole.then_some(Field { start, equals: start + name_len, end: bytes.len() }))
    }
}

/// Appends a value that comes with its length. False if it is cut short or longer than `room`.
fn read_binary_value(
    input: &mut impl BufRead,
    bytes: &mut Vec<u8>,
    room: usize,
) -> io::Result<bool> {
    let mut len = [0; 8];
    match input.read_exact(&mut len) {
        Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => return Ok(false),
        other => other?,
    }
    let len = u64::from_le_bytes(len);
    let is_whole = if len <= room as u64 {
        input.take(len).read_to_end(bytes)? as u64 == len
    } else {
        io::copy(&mut input.take(len), &mut io::sink())?;
        false
    };
    input.skip_until(b'\n')?;
    Ok(is_whole)
}

fn is_name_byte(byte: u8) -> bool {
    byte.is_ascii_uppercase() || byte.is_ascii_digit() || byte == b'_'
}

impl Entry {
    /// Every name and value, in order, including those such as `__CURSOR`.
    pub fn fields(&self) -> impl Iterator<Item = (&[u8], &[u8])> {
        self.fields.iter().map(|field| {
            (&self.bytes[field.start..field.equals], &self.bytes[field.equals + 1..field.end])
        })
    }

    /// A field's first value.
    pub fn field(&self, name: &str) -> Option<&[u8]> {
        self.fields().find_map(|(known, value)| (known == name.as_bytes()).then_some(value))
    }

    /// The `MESSAGE` field.
    pub fn message(&self) -> Option<&[u8]> {
        self.field("MESSAGE")
    }

    /// When journald received it, by the wall clock.
    pub fn realtime(&self) -> Option<Timestamp> {
        Timestamp::from_microsecond(self.number("__REALTIME_TIMESTAMP")?).ok()
    }

    /// When journald received it, since the boot.
    pub fn monotonic(&self) -> Option<Duration> {
        self.number("__MONOTONIC_TIMESTAMP").map(Duration::from_micros)
    }

    /// The boot that it was logged in.
    pub fn boot_id(&self) -> Option<Id128> {
        Id128::parse(self.text("_BOOT_ID")?)
    }

    /// Whether an empty line ended it, and not the end of the input.
    pub(crate) fn is_complete(&self) -> bool {
        self.is_complete
    }

    pub(crate) fn text(&self, name: &str) -> Option<&str> {
        str::from_utf8(self.field(name)?).ok()
    }

    fn number<T: FromStr>(&self, name: &str) -> Option<T> {
        self.text(name)?.parse().ok()
    }
}
