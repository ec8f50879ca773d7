//! The catalog in use: the built-in causes, this collector's own files, and the stored rule set.

use std::sync::Arc;

use firstfault_catalog::{Catalog, RuleFile, RulesError};
use firstfault_proto::v1::RuleSet;

#[derive(Clone)]
pub(crate) struct Rules {
    local: Vec<RuleFile>,
    pub(crate) stored: RuleSet,
    pub(crate) catalog: Arc<Catalog>,
}

impl Rules {
    pub(crate) fn new(local: Vec<RuleFile>) -> Result<Self, RulesError> {
        let catalog = Arc::new(Catalog::with_files(&local)?);
        Ok(Self { local, stored: RuleSet::default(), catalog })
    }

    /// These rules with `stored` in place of the set that they had.
    pub(crate) async fn with_stored(self: Arc<Self>, stored: RuleSet) -> Result<Self, RulesError> {
        crate::blocking(move || {
            let files = stored.files.iter().cloned();
            let files = files.map(|file| RuleFile { name: file.name, text: file.text });
            let files: Vec<_> = self.local.iter().cloned().chain(files).collect();
            let catalog = Arc::new(Catalog::with_files(&files)?);
            Ok(Self { local: self.local.clone(), stored, catalog })
        })
        .await
    }
}
