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

#[cfg(test)]
mod tests {
    use firstfault_proto::v1;

    use super::*;

    const GOOD: &str = r#"
        title = ["A fault on {nodes}"]
        explanation = "It is staged."
        fix = ["Nothing."]
        [[rule]]
        printed_by = "tests"
        text = ["a staged fault"]
        examples = ["a staged fault"]
        counterexamples = ["all is well"]
    "#;

    fn set(version: &str, text: &str) -> RuleSet {
        let file = v1::RuleFile { name: "test.staged.toml".into(), text: text.into() };
        RuleSet { version: version.into(), files: vec![file] }
    }

    #[test]
    fn a_bad_set_leaves_the_last_good_one_and_an_empty_set_removes_it() {
        let mut rules = Rules::new(Vec::new()).unwrap();
        assert!(rules.offer(&set("1", GOOD)), "{}", rules.error);
        assert!(!rules.offer(&set("2", &format!("key_of_a_newer_release = 1\n{GOOD}"))));
        assert!(rules.error.contains("test.staged.toml"), "{}", rules.error);
        assert!(rules.version == "1" && rules.catalog.cause("test.staged").is_some());

        assert!(rules.offer(&RuleSet::default()));
        assert!(rules.error.is_empty() && rules.catalog.cause("test.staged").is_none());
    }
}
