//! Decides which episodes of a cause are one fault.

use std::collections::BTreeMap;

use firstfault_catalog::{Cause, OnePer, UNKNOWN};

use crate::episode::Episode;
use crate::nodes::is_loopback;
use crate::time::{FOREVER, Millis, SECOND};

/// Episodes this far apart still belong to one fault: nodes notice at different times.
pub(crate) const SLACK: Millis = 5 * SECOND;

/// What two episodes of `cause` can share that makes them one fault.
fn links<'m>(cause: &Cause, episode: &Episode<'m>) -> impl Iterator<Item = (u8, &'m str)> {
    let key = episode.key;
    let address = key.address().filter(|address| !is_loopback(address));
    let (subject, node, everything) = match cause.one_per {
        OnePer::Subject => (Some(key.subject.as_str()), None, None),
        // Each component's exit may have its own explanation.
        _ if cause.id == UNKNOWN && episode.node.is_whole => {
            (Some(key.subject.as_str()), None, None)
        }
        OnePer::Place => (Some(key.subject.as_str()), Some(key.node.as_str()), None),
        OnePer::Cluster => (None, None, Some("")),
    };
    // The kernel may know a registry only by its address, and a log line gives both.
    let kinds = (0..).zip([subject, node, everything, address]);
    kinds.filter_map(|(kind, value)| Some((kind, value?)))
}

/// Splits `episodes` into the sets that are linked and overlap in time.
pub(crate) fn group<'m>(cause: &Cause, mut episodes: Vec<Episode<'m>>) -> Vec<Vec<Episode<'m>>> {
    episodes.sort_by_key(|episode| episode.seen.first);
    let mut leaders: Vec<usize> = (0..episodes.len()).collect();
    let mut latest: BTreeMap<_, (usize, Millis)> = BTreeMap::new();
    let mut join = |a: usize, b: usize| {
        let (a, b) = (leader(&mut leaders, a), leader(&mut leaders, b));
        leaders[a.max(b)] = a.min(b);
    };
    for (index, episode) in episodes.iter().enumerate() {
        for link in links(cause, episode) {
            let (other, until) = latest.entry(link).or_insert((index, -FOREVER));
            if episode.seen.first <= *until + SLACK {
                join(index, *other);
            }
            (*other, *until) = (index, episode.until().max(*until));
        }
    }
    // A line that names no node or no subject may be about any.
    let is_unplaced = |e: &Episode<'_>| {
        e.key.subject.is_empty() || (e.key.node.is_empty() && cause.one_per == OnePer::Place)
    };
    let mut definite: BTreeMap<&str, Vec<usize>> = BTreeMap::new();
    for (index, episode) in episodes.iter().enumerate().filter(|(_, episode)| !is_unplaced(episode))
    {
        definite.entry(&episode.key.node).or_default().push(index);
    }
    for (index, episode) in episodes.iter().enumerate().filter(|(_, episode)| is_unplaced(episode))
    {
        let overlaps = |other: &&usize| {
            let other = &episodes[**other];
            other.seen.first <= episode.until() && episode.seen.first <= other.until()
        };
        let partner = match episode.key.node.as_str() {
            "" => definite.values().flatten().find(overlaps),
            node => {
                [node, ""].iter().filter_map(|node| definite.get(node)).flatten().find(overlaps)
            }
        };
        if let Some(partner) = partner {
            join(index, *partner);
        }
    }
    let mut groups: BTreeMap<usize, Vec<_>> = BTreeMap::new();
    for (index, episode) in episodes.into_iter().enumerate() {
        groups.entry(leader(&mut leaders, index)).or_default().push(episode);
    }
    groups.into_values().collect()
}

fn leader(leaders: &mut [usize], mut index: usize) -> usize {
    while leaders[index] != index {
        leaders[index] = leaders[leaders[index]];
        index = leaders[index];
    }
    index
}
