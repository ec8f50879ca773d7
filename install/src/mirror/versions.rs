//! Tells cheaply that nothing has changed, so that the mirror need not search for files.

use std::collections::BTreeMap;
use std::fs::{self, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

/// A filesystem's times are coarse, so a second change this soon may leave the same one.
const COARSEST_TIME: Duration = Duration::from_secs(2);
/// The target of a dangling link may appear with no change to anything that was seen.
const LIFETIME: Duration = Duration::from_secs(30);

/// A file's inode, size and ctime.
pub(super) type Version = (u64, u64, i64, i64);

pub(super) fn version_of(metadata: &Metadata) -> Version {
    (metadata.ino(), metadata.len(), metadata.ctime(), metadata.ctime_nsec())
}

/// The files and folders that one search saw.
#[derive(Debug)]
pub(super) struct Versions {
    searched: SystemTime,
    seen: BTreeMap<PathBuf, Version>,
}

impl Versions {
    pub(super) fn new(searched: SystemTime) -> Self {
        Self { searched, seen: BTreeMap::new() }
    }

    pub(super) fn add(&mut self, path: PathBuf, metadata: &Metadata) {
        self.seen.entry(path).or_insert_with(|| version_of(metadata));
    }

    /// Whether a search at the time `now` would find the same.
    pub(super) fn are_current(&self, now: SystemTime) -> bool {
        let is_current = |(path, &seen): (&PathBuf, &Version)| {
            let changed = SystemTime::UNIX_EPOCH + Duration::from_secs(seen.2.unsigned_abs());
            let gap = self.searched.duration_since(changed).unwrap_or_else(|it| it.duration());
            gap > COARSEST_TIME && fs::metadata(path).is_ok_and(|it| version_of(&it) == seen)
        };
        now.duration_since(self.searched).is_ok_and(|age| age < LIFETIME)
            && self.seen.iter().all(is_current)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_search_holds_only_while_it_is_recent_and_what_it_saw_is_settled_and_unchanged() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let search = |time| {
            let mut versions = Versions::new(time);
            versions.add(file.path().to_owned(), &file.path().metadata().unwrap());
            versions
        };
        let written = file.path().metadata().unwrap().modified().unwrap();
        assert!(!search(written).are_current(written));
        let later = written + Duration::from_hours(1);
        let versions = search(later);
        assert!(versions.are_current(later));
        assert!(!versions.are_current(later + LIFETIME));
        fs::write(file.path(), "changed").unwrap();
        assert!(!versions.are_current(later));
    }
}
