//! Each service's names, paths and unit.

use std::fmt;
use std::path::{Path, PathBuf};

/// Where a package puts the program, and so what the files in `units/` say.
const PACKAGED: &str = "/usr/bin/firstfault";
pub(crate) const SETTINGS_DIR: &str = "/etc/firstfault";
pub(crate) const STATE_DIR: &str = "/var/lib/firstfault";

/// What can be installed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Service {
    /// `firstfault agent`.
    Agent,
    /// `firstfault collector`.
    Collector,
}

impl Service {
    /// The unit's name.
    pub fn unit(self) -> String {
        format!("firstfault-{self}.service")
    }

    /// Its TOML file.
    pub fn settings_file(self) -> PathBuf {
        Path::new(SETTINGS_DIR).join(format!("{self}.toml"))
    }

    /// Its own folder.
    pub fn data_dir(self) -> PathBuf {
        Path::new(STATE_DIR).join(self.to_string())
    }

    /// The name of its user, and of that user's group.
    pub(crate) fn user(self) -> String {
        format!("firstfault-{self}")
    }

    pub(crate) fn unit_file(self) -> PathBuf {
        Path::new("/etc/systemd/system").join(self.unit())
    }

    pub(crate) fn unit_text(self, program: &Path) -> String {
        let own = match self {
            Self::Agent => include_str!("../units/firstfault-agent.service"),
            Self::Collector => include_str!("../units/firstfault-collector.service"),
        };
        format!(
            "# An upgrade replaces this file. Make changes with `systemctl edit {}`.\n{}{}",
            self.unit(),
            own.replace(PACKAGED, &program.to_string_lossy()),
            include_str!("../units/common.conf"),
        )
    }
}

impl fmt::Display for Service {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Agent => "agent",
            Self::Collector => "collector",
        })
    }
}
