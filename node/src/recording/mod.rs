//! A recording of what a node's sources read, one JSON object to a line.
//!
//! It holds raw readings, from before the trust checks and the rules, so that a replay tests those
//! too. It is not redacted. Recordings are committed as tests: only add fields and kinds.

mod player;
mod recorder;

use std::collections::BTreeMap;
use std::path::PathBuf;

use firstfault_model::{Dial, Role, Source, Terminal};
use jiff::Timestamp;
use jiff::fmt::serde::timestamp::{microsecond, millisecond};
use serde::{Deserialize, Serialize};

pub use self::player::Player;
pub(crate) use self::recorder::Recorder;
pub use crate::buffer::Rules;
pub use crate::changes::Change;
use crate::reader::Presence;

/// One line of a recording.
#[derive(Debug, Serialize, Deserialize)]
pub struct Recorded {
    /// When it was read. All that one turn reads has the same time.
    #[serde(with = "millisecond::required")]
    pub at: Timestamp,
    /// What was read.
    pub reading: Reading,
}

/// What a source read, or what the process said of itself. Bytes that are not UTF-8 are replaced.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reading {
    /// The process started.
    Start,
    /// The node's own IP addresses.
    Addresses(Vec<String>),
    /// Journal fields that later entries share. It replaces any earlier set with this number.
    Fields(usize, BTreeMap<String, String>),
    /// A journal entry.
    Journal {
        /// When journald received it.
        #[serde(with = "microsecond::required")]
        time: Timestamp,
        /// The number of its [`Reading::Fields`].
        fields: usize,
        /// Its `MESSAGE`.
        message: String,
    },
    /// The lines that one turn read from a followed file.
    File {
        /// The name under which they were written.
        path: PathBuf,
        /// When the file was last written.
        #[serde(with = "microsecond::required")]
        written: Timestamp,
        /// Whether they were written since the last look.
        are_new: bool,
        /// The node's time zone, in seconds east of UTC.
        utc_offset: i32,
        /// Each with its end of line.
        lines: Vec<String>,
        /// Which rules they may meet.
        #[serde(default)]
        rules: Rules,
    },
    /// The uid of a pod that was found in one of the cluster's own namespaces.
    ClusterPod(String),
    /// A line that a watched command printed.
    Output {
        /// The command's name.
        program: String,
        /// Which stream it came from.
        is_stderr: bool,
        /// The node's time zone, in seconds east of UTC.
        utc_offset: i32,
        /// The line.
        line: String,
    },
    /// What the kernel or a probe saw.
    Dial(#[serde(with = "RecordedDial")] Dial),
    /// Something that changed on the node.
    Change(Change),
    /// What a check of the node's state found.
    State(firstfault_state::Report),
    /// The node's files showed that a component was waiting to be set up.
    AwaitsSetup {
        /// The component.
        component: String,
        /// The time of the line that this was looked up for.
        time: Timestamp,
    },
    /// A report to a collector, or to the engine of `watch`.
    Report {
        /// How the node stood.
        presence: Presence,
        /// Records lost so far, by reason.
        #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
        losses: BTreeMap<String, u64>,
    },
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Dial")]
struct RecordedDial {
    node: String,
    source: Source,
    component: String,
    role: Role,
    name: Option<String>,
    address: Option<String>,
    failure: Option<Terminal>,
    has_fallback: bool,
    #[serde(with = "microsecond::required")]
    first: Timestamp,
    #[serde(with = "microsecond::required")]
    last: Timestamp,
    count: u64,
    text: String,
    finding: Option<String>,
}

#[cfg(test)]
mod tests;
