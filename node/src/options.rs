//! What to read on a node, and how far back.

use std::io;
use std::path::{Path, PathBuf};

use jiff::{SignedDuration, Timestamp};

/// How far back [`LookBack::Recent`] reads.
pub(crate) const HISTORY: SignedDuration = SignedDuration::from_mins(30);

/// What to watch.
#[derive(Debug, Clone)]
pub struct SourceOptions {
    /// This node's name.
    pub node: String,
    /// Where the node's own `/` is.
    pub root: PathBuf,
    /// A journal to read in place of the machine's own logs.
    pub journal_dir: Option<PathBuf>,
    /// More files to follow, as paths or glob patterns.
    pub log_files: Vec<String>,
    /// Whether to trace connects in the kernel.
    pub ebpf: bool,
    /// Whether to probe the endpoints that fail.
    pub probes: bool,
    /// Whether to read the node's state.
    pub state: bool,
    /// A folder in which the faults of that state are kept across a restart.
    pub reports_dir: Option<PathBuf>,
    /// A file to append a [recording](crate::recording) to.
    pub record: Option<PathBuf>,
}

impl SourceOptions {
    /// The node's own logs, with no tracing, probes or state.
    pub(crate) fn logs_only(node: String, root: PathBuf) -> Self {
        Self {
            node,
            root,
            journal_dir: None,
            log_files: Vec::new(),
            ebpf: false,
            probes: false,
            state: false,
            reports_dir: None,
            record: None,
        }
    }
}

/// Why something that was asked for cannot be watched.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "the messages are the documentation")]
pub enum SourceError {
    #[error("cannot read the journal folder {}: {reason}; check --journal-dir", path.display())]
    JournalDir { path: PathBuf, reason: io::Error },
    #[error(transparent)]
    Journal(#[from] firstfault_journal::OpenError),
    #[error("cannot follow {pattern}: {reason}; check --log-file")]
    LogFile { pattern: String, reason: String },
    #[error("{} is not a folder; check --host-root", path.display())]
    Root { path: PathBuf },
    #[error("cannot write to {}: {reason}; check --record", path.display())]
    Record { path: PathBuf, reason: io::Error },
    #[error("cannot start a thread: {0}")]
    Thread(io::Error),
}

/// Where a log is read from when it has no cursor.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum LookBack {
    /// Enough to find what is wrong now.
    Recent,
    /// All that the node has kept. A log may pass over what is older than `since`.
    All { since: Option<Timestamp> },
}

/// This machine's name as the kubelet would register it.
pub fn host_name() -> String {
    rustix::system::uname().nodename().to_string_lossy().to_lowercase()
}

/// The node's absolute `path`, as this process must spell it.
pub(crate) fn under(root: &Path, path: &str) -> PathBuf {
    root.join(path.trim_start_matches('/'))
}
