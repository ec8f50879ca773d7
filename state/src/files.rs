//! What several checks know of a node's files.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;

/// It has a folder `NAMESPACE_NAME_UID` for each pod, until up to a minute after its deletion.
pub(crate) const POD_LOGS: &str = "/var/log/pods";

/// A file's inode, size and ctime, if it exists.
pub(crate) type Version = Option<(u64, u64, i64, i64)>;

pub(crate) fn version_of(metadata: std::io::Result<Metadata>) -> Version {
    metadata.ok().map(|it| (it.ino(), it.len(), it.ctime(), it.ctime_nsec()))
}
