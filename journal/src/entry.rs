//! One entry, whose fields are read on demand.

use std::ops::Range;
use std::path::Path;
use std::time::Duration;

use jiff::Timestamp;

use crate::fields::{FieldReader, name_hash};
use crate::objects::Objects;
use crate::problem::Problems;
use crate::stamp::Stamp;
use crate::{Id128, export};

/// An entry of a [`Journal`](crate::Journal). A field that cannot be read is absent, and is
/// counted among the journal's problems.
pub struct Entry<'a> {
    pub(crate) stamp: Stamp,
    pub(crate) body: Body<'a>,
    /// Holds the values handed out.
    pub(crate) values: &'a mut Vec<u8>,
}

pub(crate) enum Body<'a> {
    InFile {
        objects: &'a Objects,
        reader: &'a mut FieldReader,
        path: &'a Path,
        problems: &'a mut Problems,
    },
    Exported(&'a export::Entry),
}

impl Entry<'_> {
    /// When journald received it, by the wall clock.
    pub fn realtime(&self) -> Timestamp {
        // A valid stamp lies well within a timestamp's range.
        Timestamp::from_microsecond(self.stamp.realtime as i64).unwrap_or(Timestamp::MAX)
    }

    /// When journald received it, since the boot.
    pub fn monotonic(&self) -> Duration {
        Duration::from_micros(self.stamp.monotonic)
    }

    /// The boot that it was logged in.
    pub fn boot_id(&self) -> Id128 {
        self.stamp.boot_id
    }

    /// The `MESSAGE` field.
    pub fn message(&mut self) -> Option<&[u8]> {
        self.field("MESSAGE")
    }

    /// A field's value; one of them, if it has several.
    pub fn field(&mut self, name: &str) -> Option<&[u8]> {
        let [value] = self.fields([name]);
        value
    }

    /// The values of several distinct fields at once.
    pub fn fields<const N: usize>(&mut self, names: [&str; N]) -> [Option<&[u8]>; N] {
        let hashes = names.map(|name| name_hash(name.as_bytes()));
        let mut found: [Option<Range<usize>>; N] = [const { None }; N];
        let values = &mut *self.values;
        values.clear();
        values.shrink_to(64 << 10);
        self.body.scan(
            |hash| hashes.contains(&hash),
            |name, value| {
                if let Some(at) = names.iter().position(|wanted| wanted.as_bytes() == name) {
                    found[at].get_or_insert_with(|| {
                        values.extend_from_slice(value);
                        values.len() - value.len()..values.len()
                    });
                }
                found.iter().any(Option::is_none)
            },
        );
        found.map(|range| range.map(|range| &self.values[range]))
    }

    /// Shows `visit` the name and value of every field, in no set order.
    pub fn for_each_field(&mut self, mut visit: impl FnMut(&[u8], &[u8])) {
        self.body.scan(
            |_| true,
            |name, value| {
                visit(name, value);
                true
            },
        );
    }
}

impl Body<'_> {
    fn scan(&mut self, wants: impl Fn(u32) -> bool, mut visit: impl FnMut(&[u8], &[u8]) -> bool) {
        match self {
            Self::InFile { objects, reader, path, problems } => {
                reader.scan(objects, (path, problems), wants, visit);
            }
            Self::Exported(entry) => {
                // Names such as `__CURSOR` are journalctl's additions.
                for (name, value) in entry.fields().filter(|(name, _)| !name.starts_with(b"__")) {
                    if !visit(name, value) {
                        break;
                    }
                }
            }
        }
    }
}
