//! Finds, in one pass, the few entries whose literals a line holds.

use aho_corasick::{AhoCorasick, AhoCorasickKind, BuildError};

use crate::pattern::Pattern;

/// Literals, each leading to an entry of type `T`.
#[derive(Debug)]
pub(crate) struct Index<T> {
    automaton: AhoCorasick,
    entries: Vec<T>,
}

impl<T: Copy + Ord> Index<T> {
    pub(crate) fn new<'p>(
        patterns: impl Iterator<Item = (&'p Pattern, T)>,
    ) -> Result<Self, BuildError> {
        let anchored = |(pattern, entry): (&Pattern, T)| {
            pattern.anchors().into_iter().map(move |anchor| (anchor, entry))
        };
        let (literals, entries): (Vec<_>, Vec<_>) = patterns.flat_map(anchored).unzip();
        let automaton = AhoCorasick::builder()
            .kind(Some(AhoCorasickKind::ContiguousNFA))
            .prefilter(false)
            .build(literals)?;
        Ok(Self { automaton, entries })
    }

    /// Whether the lower-case `text` leads to any entry.
    pub(crate) fn holds_any(&self, text: &[u8]) -> bool {
        self.automaton.is_match(text)
    }

    /// The entries that the lower-case `text` leads to, in order.
    pub(crate) fn candidates(&self, text: &[u8]) -> Vec<T> {
        let hits = self.automaton.find_overlapping_iter(text);
        let mut entries: Vec<T> = hits.map(|hit| self.entries[hit.pattern()]).collect();
        entries.sort_unstable();
        entries.dedup();
        entries
    }
}
