//! The causes that an agent knows: the built-in ones, its own files, and perhaps its collector's.

use std::sync::Arc;

use firstfault_catalog::{Catalog, RuleFile, RulesError};
use firstfault_proto::v1::RuleSet;

pub(crate) struct Rules {
    own: Vec<RuleFile>,
    pub(crate) catalog: Arc<Catalog>,
    /// The version of the collector's set that is in use.
    pub(crate) version: String,
    /// Why its latest set is not.
    pub(crate) error: String,
}

impl Rules {
    pub(crate) fn new(own: Vec<RuleFile>) -> Result<Self, RulesError> {
        let catalog = Arc::new(Catalog::with_files(&own)?);
        Ok(Self { own, catalog, version: String::new(), error: String::new() })
    }

    /// Takes the collector's `set` if it is new and valid, and says whether it did.
    /// A file of the node's own wins over its namesake.
    pub(crate) fn offer(&mut self, set: &RuleSet) -> bool {
        if set.version == self.version {
            self.error.clear();
            return false;
        }
        let theirs =
            set.files.iter().filter(|file| self.own.iter().all(|own| own.name != file.name));
        let theirs =
            theirs.map(|file| RuleFile { name: file.name.clone(), text: file.text.clone() });
        match Catalog::with_files(&theirs.chain(self.own.iter().cloned()).collect::<Vec<_>>()) {
            Ok(catalog) => {
                tracing::info!("using {} rule files from the collector", set.files.len());
                (self.catalog, self.version) = (Arc::new(catalog), set.version.clone());
                self.error.clear();
                true
            }
            Err(error) => {
                self.error = error.to_string();
                tracing::warn!("keeping the last good rules, as the collector's are not: {error}");
                false
            }
        }
    }
}
