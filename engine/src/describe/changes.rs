//! Picks the few changes that may tell why a fault began.

use std::collections::{BTreeMap, BTreeSet};

use firstfault_catalog::signal;
use firstfault_model::Change;

use super::JUST_BEFORE;
use crate::memory::Memory;
use crate::time::{Millis, SECOND, Times, timestamp};

const MOST_CHANGES: usize = 6;
/// A unit's stop is logged once it is over, which is after its clients notice.
const STOP_LAG: Millis = 3 * SECOND;
/// Files and packages are polled, and a change may have no better date than that of the poll.
const POLL_LAG: Millis = 6 * SECOND;

/// The kernel's notifications are read once a second, at worst.
const LISTEN_LAG: Millis = 2 * SECOND;

/// The kinds of change, the most telling first. Starts and exits are often only effects.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    File,
    Network,
    Package,
    Stop,
    /// Such as a boot, or a step of the clock.
    Other,
    Restart,
}

const KINDS: [(&str, Kind); 5] = [
    (signal::FILE_CHANGED, Kind::File),
    (signal::PACKAGE_CHANGED, Kind::Package),
    (signal::STOPPED, Kind::Stop),
    (signal::STARTED, Kind::Restart),
    (signal::EXITED, Kind::Restart),
];

struct Candidate<'m> {
    time: Millis,
    node: &'m str,
    text: &'m str,
    kind: Kind,
    /// The incident's own words name what changed.
    is_named: bool,
}

/// The changes on `nodes` around the time that a fault `began`, in order. `words` describe it.
pub(super) fn changes(
    memory: &Memory,
    began: Millis,
    nodes: &BTreeSet<&str>,
    words: &[&str],
) -> Vec<Change> {
    let mut candidates = Vec::new();
    for (name, node) in nodes.iter().filter_map(|name| memory.nodes.get_key_value(*name)) {
        for (text, times) in &node.changes {
            let latest = times.last_until(began.saturating_add(POLL_LAG));
            let Some(latest) = latest.filter(|time| *time >= began - JUST_BEFORE) else { continue };
            let (kind, subject) = identify(memory, name, text, latest);
            let lag = match kind {
                Kind::File | Kind::Package => POLL_LAG,
                Kind::Network => LISTEN_LAG,
                Kind::Stop => STOP_LAG,
                Kind::Other | Kind::Restart => 0,
            };
            let time = times.last_until(began + lag).filter(|time| *time >= began - JUST_BEFORE);
            let is_named = kind <= Kind::Stop && words.iter().any(|it| it.contains(subject));
            candidates.extend(time.map(|time| Candidate {
                time,
                node: name,
                text,
                kind,
                is_named,
            }));
        }
    }
    let mut changes: Vec<_> = (most_telling(candidates, began).zip(1..))
        .map(|(it, rank)| Change {
            time: timestamp(it.time),
            node: it.node.into(),
            text: it.text.into(),
            rank,
        })
        .collect();
    changes.sort();
    changes
}

/// The kind and the subject of the change that `text` tells of.
fn identify<'t>(memory: &Memory, node: &str, text: &'t str, time: Millis) -> (Kind, &'t str) {
    let of_kind = |(name, kind): (&str, Kind)| {
        // Its subject is one of its words.
        let subject = text.split(' ').find(|word| {
            let times = memory.marks.on_node(name, word, node);
            times.is_some_and(|times| times.last_until(time) == Some(time))
        });
        Some((kind, subject?))
    };
    let is_then = |times: &Times| times.last_until(time) == Some(time);
    let mut of_network = memory.marks.by_subject(signal::NETWORK_CHANGED);
    match KINDS.into_iter().find_map(of_kind) {
        Some(found) => found,
        None if of_network.any(|(_, mark)| mark.by_node.get(node).is_some_and(is_then)) => {
            (Kind::Network, "")
        }
        None => (Kind::Other, ""),
    }
}

/// The kinds take turns, each with its nearest change, so that a flood of one hides no other.
fn most_telling(mut all: Vec<Candidate<'_>>, began: Millis) -> impl Iterator<Item = Candidate<'_>> {
    all.sort_by_key(|it| (!it.is_named, it.time.abs_diff(began)));
    let (mut texts, mut turns) = (BTreeSet::new(), BTreeMap::new());
    all.sort_by_cached_key(|it| {
        // The same change on another node adds the least.
        let is_repeat = !texts.insert(it.text);
        let turn = turns.entry((is_repeat, it.kind)).and_modify(|turn| *turn += 1).or_insert(0);
        (is_repeat, *turn, it.kind)
    });
    all.into_iter().take(MOST_CHANGES)
}
