//! How a systemd service is set up, from its files and links alone.

use std::fs;
use std::path::Path;

use crate::Files;
use crate::systemd::{Config, ROOTS};

/// systemd 236 and later keep a link here for each service that is not inactive or failed.
const ACTIVE_UNITS: &str = "/run/systemd/units";

/// A systemd service.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Unit {
    /// Its name, without `.service`.
    pub name: String,
    /// It cannot be started.
    pub is_masked: bool,
    /// A boot starts it.
    pub is_enabled: bool,
    /// It may be enabled and rightly not run: it is a oneshot, has a condition, or has a socket.
    pub may_idle: bool,
    /// systemd starts it again after it fails.
    pub restarts: bool,
}

impl Unit {
    /// The service `name`, if it has a file.
    pub fn read(files: &Files, name: &str) -> Option<Self> {
        let main = format!("system/{name}.service");
        let mut paths = ROOTS.iter().rev().map(|root| files.outside(format!("{root}/{main}")));
        let path = paths.find(|path| path.symlink_metadata().is_ok())?;
        let config = Config::of_service(files, name);
        let last = |key| config.values(key).pop();
        Some(Self {
            name: name.to_owned(),
            is_masked: fs::read_link(&path).is_ok_and(|target| target == Path::new("/dev/null"))
                || fs::metadata(&path).is_ok_and(|file| file.len() == 0),
            is_enabled: is_wanted(files, &format!("{name}.service")),
            may_idle: last("Type") == Some("oneshot")
                || config.has_key_like("Condition")
                || is_wanted(files, &format!("{name}.socket")),
            restarts: last("Restart").is_some_and(|when| !matches!(when, "no" | "on-success")),
        })
    }

    /// Whether the service `name` is starting, running or stopping, if systemd shows that.
    pub fn is_active(files: &Files, name: &str) -> Option<bool> {
        let folder = files.outside(ACTIVE_UNITS);
        if folder.join(format!("invocation:{name}.service")).symlink_metadata().is_ok() {
            return Some(true);
        }
        fs::read_dir(folder).ok()?.next().map(|_| false)
    }
}

/// Whether some target pulls `unit` in.
fn is_wanted(files: &Files, unit: &str) -> bool {
    let mut entries = ROOTS.iter().flat_map(|root| files.list(format!("{root}/system")));
    entries.any(|entry| {
        let name = entry.to_string_lossy();
        (name.ends_with(".target.wants") || name.ends_with(".target.requires"))
            && files.outside(entry.join(unit)).symlink_metadata().is_ok()
    })
}
