//! Certificates that a running component has loaded, and that are gone from their files.

use std::collections::{BTreeMap, BTreeSet};

use firstfault_anatomy::Need;

use super::ends::End;
use super::reader::Reader;
use crate::Condition;

/// Each file that held a certificate, and a running component that named it.
#[derive(Default)]
pub(super) struct LoadedFiles(BTreeMap<String, &'static str>);

impl LoadedFiles {
    /// A warning for each that `reader` has just looked for, and that none of `ends` got.
    pub(super) fn lost(&mut self, ends: &[End], reader: &Reader) -> Vec<Condition> {
        let running = || ends.iter().filter(|end| end.owner.process.is_some());
        let mut present = BTreeSet::new();
        for end in running().filter(|end| end.kind.need != Need::People) {
            for bundle in end.own.iter().chain(&end.trusted) {
                present.insert(&bundle.place);
                self.0.insert(bundle.place.clone(), end.component());
            }
        }
        self.0.retain(|path, component| {
            reader.has_looked_for(path) && running().any(|end| end.component() == *component)
        });
        let warning = |(path, component): (&String, &&str)| {
            let problem = "is missing, or holds no certificate";
            let found =
                Condition::new("config.fails-at-restart", path, format!("{path} {problem}"));
            found.of(component).with("problem", problem)
        };
        self.0.iter().filter(|(path, _)| !present.contains(path)).map(warning).collect()
    }
}
