//! What several checks know of a node's files.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;

pub(crate) use firstfault_host::POD_LOGS;

/// A file's inode, size and ctime, if it exists.
pub(crate) type Version = Option<(u64, u64, i64, i64)>;

pub(crate) fn version_of(metadata: std::io::Result<Metadata>) -> Version {
    metadata.ok().map(|it| (it.ino(), it.len(), it.ctime(), it.ctime_nsec()))
}
