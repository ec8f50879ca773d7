//! A file that will keep a component from starting.

use std::path::{Path, PathBuf};

use super::cache::Reader;
use crate::Condition;

/// A program or a settings file that is missing, or a settings file that does not parse.
#[derive(Debug, Clone)]
pub(super) struct BadFile {
    path: PathBuf,
    /// Why it does not parse, unless it is missing.
    pub(super) error: Option<String>,
}

impl BadFile {
    pub(super) fn unparsable(path: &Path, error: impl ToString) -> Self {
        Self { path: path.to_owned(), error: Some(error.to_string()) }
    }

    /// `path`, if it is surely missing and not just hidden from us.
    pub(super) fn missing(reader: &Reader<'_>, path: &Path) -> Option<Self> {
        let error = reader.files.bytes(path).err()?;
        let is_missing = error.kind() == std::io::ErrorKind::NotFound
            && reader.files.is_whole()
            // The agent's unit hides folders, or shows them empty.
            && !reader.files.list(path.parent()?).is_empty();
        is_missing.then(|| Self { path: path.to_owned(), error: None })
    }

    pub(super) fn fails_at_restart(&self, component: &str) -> Condition {
        let path = self.path.display().to_string();
        let problem = self.error.as_ref().map(|error| format!("does not parse: {error}"));
        let problem = problem.as_deref().unwrap_or("is missing");
        let text = format!("{path} {problem}");
        Condition::new("config.fails-at-restart", path, text).of(component).with("problem", problem)
    }

    pub(super) fn invalid(&self, component: &str, error: &str) -> Condition {
        let path = self.path.display().to_string();
        Condition::new("config.invalid", &path, format!("{path} does not parse: {error}"))
            .of(component)
            .with("path", &path)
            .with("reason", error)
    }
}
