//! Container log files, whose long lines come in parts.

use crate::draft::{Draft, Output};
use crate::format::Entry;
use crate::format::container::{Chunk, Partials};

/// Adds a container's line to `draft`, once all its parts have come.
#[derive(Debug, Default)]
pub(crate) struct Containers {
    partials: Partials,
    decoded: String,
}

impl Containers {
    /// Takes `line` if it is in CRI's or Docker's format. `sender` names the container.
    pub(crate) fn take(
        &mut self,
        line: &str,
        sender: Entry<'_>,
        draft: &mut Draft,
        out: &mut Output<'_>,
    ) -> bool {
        let Some(chunk) = Chunk::cri(line).or_else(|| Chunk::docker(line, &mut self.decoded))
        else {
            return false;
        };
        self.partials.add(chunk, |when, message| {
            draft.add_coloured(Entry { when, message, ..sender }, out);
        });

        true
    }

    /// How many lines were too long to keep whole.
    pub(crate) fn cut(&self) -> u64 {
        self.partials.cut
    }

    pub(crate) fn is_waiting(&self) -> bool {
        !self.partials.is_empty()
    }

    /// Adds the lines whose ends never came.
    pub(crate) fn finish(&mut self, sender: Entry<'_>, draft: &mut Draft, out: &mut Output<'_>) {
        for (when, text) in self.partials.take() {
            draft.add_coloured(Entry { when, message: &text, ..sender }, out);
        }
    }
}
