//! Certificates that a running component has loaded, and that are gone from their files.

use std::collections::BTreeMap;

use firstfault_anatomy::{Need, TlsEnd};

use super::ends::{Bundle, End};
use super::reader::Reader;
use crate::Condition;

/// Each file that a running component took a certificate from, with that component and its use for it.
#[derive(Default)]
pub(super) struct LoadedFiles(BTreeMap<String, (&'static str, &'static TlsEnd, Use)>);

#[derive(Clone, Copy)]
enum Use {
    Own,
    Trusted,
}

impl Use {
    fn of(self, end: &End) -> Option<&Bundle> {
        match self {
            Self::Own => end.own.as_ref(),
            Self::Trusted => end.trusted.as_ref(),
        }
    }
}

impl LoadedFiles {
    /// A warning for each that `reader` has just looked for, if `ends` now have nothing in its place.
    pub(super) fn lost(&mut self, ends: &[End], reader: &Reader) -> Vec<Condition> {
        let running = || ends.iter().filter(|end| end.owner.process.is_some());
        for end in running().filter(|end| end.kind.need != Need::People) {
            for usage in [Use::Own, Use::Trusted] {
                let place = usage.of(end).map(|bundle| bundle.place.clone());
                self.0.extend(place.map(|place| (place, (end.component(), end.kind, usage))));
            }
        }
        let of_kind = |kind| running().filter(move |end| std::ptr::eq(end.kind, kind));
        self.0
            .retain(|path, (_, kind, _)| reader.has_looked_for(path) && of_kind(*kind).count() > 0);
        let is_lost = |(_, kind, usage): &(_, &'static TlsEnd, Use)| {
            of_kind(*kind).all(|end| usage.of(end).is_none())
        };
        let warning = |(path, (component, ..)): (&String, &(&str, _, _))| {
            let problem = "is missing, or holds no certificate";
            let found =
                Condition::new("config.fails-at-restart", path, format!("{path} {problem}"));
            found.of(component).with("problem", problem)
        };
        self.0.iter().filter(|(_, loaded)| is_lost(loaded)).map(warning).collect()
    }
}
