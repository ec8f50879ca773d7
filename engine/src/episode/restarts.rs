//! The restarts of the control plane that an operator began, and that may be all that is wrong.

use firstfault_anatomy::anatomy;
use firstfault_catalog::{Cause, Depth, signal};

use crate::memory::{Key, Marks};
use crate::time::{Millis, SECOND, Times};

/// After new certificates, all its static pods restart in turn.
const RENEWAL_TAKES: Millis = 150 * SECOND;
/// A static pod has 30 s to stop, and its successor then has to start.
const EDIT_TAKES: Millis = 90 * SECOND;
/// A changed file is noticed at the next look at it, which may be after its first effects.
const CHANGE_IS_SEEN_WITHIN: Millis = 15 * SECOND;

/// When each kind of restart began, and how long one may take.
pub(super) struct Restarts<'a>(Vec<(&'a Times, Millis)>);

impl<'a> Restarts<'a> {
    /// Those that a fault of `cause` on `node` may come from.
    pub(super) fn of(marks: &'a Marks, cause: &Cause, node: &str, key: &Key) -> Self {
        let (is_root, is_of_server) = (cause.depth == Depth::Root, cause.traits.service.is_some());
        let is_absence = cause.stops && key.subject == key.component;
        let renewals = marks.get(signal::PLANNED_RESTART, "").filter(|_| !is_root || is_absence);
        let renewals = renewals
            .and_then(|it| if is_of_server { Some(&it.anywhere) } else { it.by_node.get(node) });
        let mut restarts = Vec::from_iter(renewals.map(|times| (times, RENEWAL_TAKES)));
        // If an edit broke the server, that has a cause of its own.
        if cause.excused_by_restart {
            let folders = anatomy().all(|layout| &layout.manifests);
            let edits = folders.flat_map(|folder| marks.with_prefix(signal::FILE_CHANGED, folder));
            let edits = edits.filter(|(file, _)| is_servers_manifest(file));
            restarts.extend(edits.map(|(_, mark)| (&mark.anywhere, EDIT_TAKES)));
        }
        Self(restarts)
    }

    /// How long to wait at `moment`, for a restart that is under way and that began `after` then.
    pub(super) fn wait(&self, moment: Millis, after: Millis) -> Option<Millis> {
        let is_under_way = |(times, length): &&(&Times, Millis)| {
            let began = times.last_until(moment + CHANGE_IS_SEEN_WITHIN);
            began.is_some_and(|began| after < began && moment < began + length)
        };
        self.0.iter().filter(is_under_way).map(|(_, length)| *length).max()
    }
}

fn is_servers_manifest(file: &str) -> bool {
    let name = file.strip_prefix('/').and_then(|it| it.strip_suffix(".yaml"));
    let component = name.and_then(|name| anatomy().components.get(name));
    component.is_some_and(|it| !it.layout.serves.is_empty())
}
