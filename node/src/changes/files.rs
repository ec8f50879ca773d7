//! The cluster's configuration files, certificates and programs, by their metadata alone.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::Duration;

use firstfault_anatomy::anatomy;
use firstfault_catalog::signal;
use jiff::Timestamp;

use super::Change;
use super::packages::is_relevant;
use super::renewal::Renewal;

/// In these folders, whatever is named like a package that a cluster stands on.
const SHARED_FOLDERS: [&str; 4] =
    ["etc/default", "etc/sysconfig", "etc/systemd/system", "usr/local/bin"];

/// The kernel stamps files by a clock that lags by up to one tick.
const COARSE_CLOCK: Duration = Duration::from_millis(20);
/// An editor removes its own scratch file within this time of the last save.
const LONGEST_EDIT: Duration = Duration::from_secs(10);
const DEEPEST: usize = 3;
pub(super) const MOST_FILES: usize = 1024;

#[derive(Default)]
pub(super) struct Files {
    versions: BTreeMap<String, Version>,
    renewal: Renewal,
}

#[derive(PartialEq, Eq)]
struct Version {
    modified: Timestamp,
    inode: u64,
    size: u64,
}

impl Files {
    /// What differs from the last poll. With no last poll, every file, dated by its last change.
    pub(super) fn poll(
        &mut self,
        root: &Path,
        last_poll: Option<Timestamp>,
        now: Timestamp,
    ) -> Vec<Change> {
        let before = std::mem::take(&mut self.versions);
        for path in anatomy().all(|layout| &layout.settings) {
            self.add(root, path, DEEPEST);
        }
        for folder in SHARED_FOLDERS {
            for name in names(&root.join(folder)).filter(|name| is_relevant(name)) {
                self.add(root, &format!("/{folder}/{name}"), 1);
            }
        }

        let replaced = before.iter().filter(|(path, old)| self.versions.get(*path) != Some(old));
        let replaced: Vec<_> = replaced.map(|(path, _)| path.as_str()).collect();
        let restart = self.renewal.restart(&replaced, now);

        let changed =
            self.versions.iter().filter(|(path, version)| before.get(*path) != Some(version));
        // It happened since the last look. A file that is moved into place keeps its old time, and
        // one that is gone has none, but their folder's time tells.
        let date = |path: &str, own: Option<Timestamp>, last_poll: Timestamp| {
            let folders = Path::new(path).ancestors().skip(1);
            let folder = || folders.filter_map(|folder| modified(root, folder)).next();
            let is_new = |time: &Timestamp| *time >= last_poll - COARSE_CLOCK && *time <= now;
            own.filter(is_new).or_else(|| folder().filter(is_new)).unwrap_or(now)
        };
        let Some(last_poll) = last_poll else {
            let all = changed.map(|(path, version)| change(path, "modified", version.modified));
            return all.chain(moved_manifests(root)).collect();
        };
        let changed = changed.map(|(path, version)| {
            let verb = if before.contains_key(path) { "modified" } else { "created" };
            change(path, verb, date(path, Some(version.modified), last_poll))
        });
        let removed = before.keys().filter(|path| !self.versions.contains_key(*path));
        let removed = removed.map(|path| change(path, "removed", date(path, None, last_poll)));
        changed.chain(removed).chain(restart).collect()
    }

    pub(super) fn is_full(&self) -> bool {
        self.versions.len() >= MOST_FILES
    }

    fn add(&mut self, root: &Path, path: &str, depth: usize) {
        let outside = root.join(path.trim_start_matches('/'));
        let Ok(metadata) = fs::metadata(&outside) else { return };
        if metadata.is_dir() && depth > 0 {
            // kubeadm keeps its backups in `tmp`.
            let is_scratch =
                |name: &String| name.starts_with('.') || name.ends_with('~') || name == "tmp";
            for name in names(&outside).filter(|name| !is_scratch(name)) {
                self.add(root, &format!("{path}/{name}"), depth - 1);
            }
        } else if metadata.is_file()
            // systemd covers a file that it hides from us with one of its own, of mode 0.
            && metadata.mode() & 0o777 != 0
            && !self.is_full()
            && let Some(modified) = metadata.modified().ok().and_then(|time| time.try_into().ok())
        {
            let version = Version { modified, inode: metadata.ino(), size: metadata.len() };
            self.versions.insert(path.to_owned(), version);
        }
    }
}

/// A first look cannot know what was there. It sees a folder that changed, though nothing in it did.
fn moved_manifests(root: &Path) -> impl Iterator<Item = Change> {
    anatomy().all(|layout| &layout.manifests).filter_map(move |folder| {
        let outside = root.join(folder.trim_start_matches('/'));
        let metadata = fs::metadata(&outside).ok()?;
        let time = metadata.modified().ok()?;
        let entries = fs::read_dir(&outside).ok()?.flatten().take(MOST_FILES);
        let latest = entries.filter_map(|entry| entry.metadata().ok()?.modified().ok()).max();
        let is_explained = latest.or(metadata.created().ok())? >= time.checked_sub(LONGEST_EDIT)?;
        let text = format!("a file was moved into or out of {folder}");
        (!is_explained).then_some(Change { text, ..change(folder, "", time.try_into().ok()?) })
    })
}

fn modified(root: &Path, path: &Path) -> Option<Timestamp> {
    let outside = root.join(path.strip_prefix("/").unwrap_or(path));
    fs::metadata(outside).ok()?.modified().ok()?.try_into().ok()
}

fn names(folder: &Path) -> impl Iterator<Item = String> + use<> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten().take(MOST_FILES);
    entries.filter_map(|entry| entry.file_name().into_string().ok())
}

fn change(path: &str, verb: &str, time: Timestamp) -> Change {
    let path = firstfault_model::printable(path);
    Change {
        name: signal::FILE_CHANGED.into(),
        text: format!("{path} was {verb}"),
        subject: path.into(),
        time,
    }
}
