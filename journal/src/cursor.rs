//! A saved reading position.
//!
//! journalctl's cursor names one entry, and takes all that sort before it as read. That skips
//! entries when a clock steps or a restarted journald reuses a sequence number. This one holds
//! a place in each file instead, under the file's id, which survives a rename.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::Id128;
use crate::continuity::{Continuity, LastRead, LastVolatile};

const VERSION: &str = "v1";

/// Where to go on reading. It is stored as one line of text, of about 50 bytes for each file:
/// through `to_string` and `parse`, or through serde.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Cursor {
    /// The first start's time, which also holds for directories that appear later.
    pub(crate) since: u64,
    pub(crate) continuity: Continuity,
    pub(crate) positions: Vec<Position>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Position {
    pub(crate) file_id: Id128,
    /// A hash of the path of the file's directory.
    pub(crate) directory: u32,
    pub(crate) place: Place,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Place {
    /// After this many entries.
    Entries(u64),
    /// At the first entry not before this time, in microseconds.
    Since(u64),
    AfterSeqnum(u64),
}

/// Why a cursor was refused.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum CursorError {
    /// It has a version that this one does not know.
    #[error("the journal cursor was written by a newer version; upgrade, or delete it")]
    Newer,
    /// It is not a cursor.
    #[error("the journal cursor is damaged; delete it")]
    Malformed,
}

impl fmt::Display for Cursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{VERSION} since:{:x}", self.since)?;
        if let Some(LastRead { seqnum_id, seqnum }) = self.continuity.last {
            write!(f, " last:{seqnum_id}:{seqnum:x}")?;
        }
        if let Some(LastVolatile { boot_id, monotonic, copies }) = self.continuity.volatile {
            write!(f, " volatile:{boot_id}:{monotonic:x}:{copies:x}")?;
        }
        for Position { file_id, directory, place } in &self.positions {
            let (kind, value) = match place {
                Place::Entries(count) => ('n', count),
                Place::Since(time) => ('t', time),
                Place::AfterSeqnum(seqnum) => ('s', seqnum),
            };
            write!(f, " {kind}:{file_id}:{directory:x}:{value:x}")?;
        }
        // Shows that no file's place was cut off, which would have it read again.
        f.write_str(" end")
    }
}

impl FromStr for Cursor {
    type Err = CursorError;

    fn from_str(text: &str) -> Result<Self, CursorError> {
        let mut words = text.split_ascii_whitespace();
        let version = words.next().unwrap_or_default();
        if version != VERSION {
            let is_newer = version.strip_prefix('v').is_some_and(|n| n.parse::<u32>().is_ok());
            return Err(if is_newer { CursorError::Newer } else { CursorError::Malformed });
        }
        if words.next_back() != Some("end") {
            return Err(CursorError::Malformed);
        }
        let mut cursor = Self::default();
        words.try_for_each(|word| cursor.add(word)).ok_or(CursorError::Malformed)?;
        Ok(cursor)
    }
}

impl Cursor {
    fn add(&mut self, word: &str) -> Option<()> {
        let number = |text| u64::from_str_radix(text, 16).ok();
        match *word.splitn(5, ':').collect::<Vec<_>>() {
            ["since", time] => self.since = number(time)?,
            ["last", id, seqnum] => {
                self.continuity.last =
                    Some(LastRead { seqnum_id: Id128::parse(id)?, seqnum: number(seqnum)? });
            }
            ["volatile", id, monotonic, copies] => {
                self.continuity.volatile = Some(LastVolatile {
                    boot_id: Id128::parse(id)?,
                    monotonic: number(monotonic)?,
                    copies: number(copies)?,
                });
            }
            [kind, id, directory, value] => self.positions.push(Position {
                file_id: Id128::parse(id)?,
                directory: number(directory)?.try_into().ok()?,
                place: match kind {
                    "n" => Place::Entries(number(value)?),
                    "t" => Place::Since(number(value)?),
                    "s" => Place::AfterSeqnum(number(value)?),
                    _ => return None,
                },
            }),
            _ => return None,
        }
        Some(())
    }
}

impl Serialize for Cursor {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Cursor {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(de::Error::custom)
    }
}
