//! Makes faults of the hints that cut connections, where the rest of the cluster bears them out.
//!
//! A node cannot tell a scanner that its firewall rightly drops from another node, nor a peer that
//! is down from a path that is. Seen from both ends, they differ.

use std::collections::BTreeMap;

use firstfault_anatomy::anatomy;
use firstfault_catalog::{Confirmation, signal};
use firstfault_model::{Entity, Role, Severity};

use super::cuts::{on_path_of, shows_lost_path};
use crate::episode::{Context, Episode, STRAGGLE, until};
use crate::fault::{Fault, other_end};
use crate::time::{MINUTE, Millis};

/// A check that others rely on reports more often than this, even when nothing is wrong.
const LONGEST_SILENCE: Millis = 6 * MINUTE;

/// `faults`, with the confirmed part of each hint as a fault of its own.
pub(super) fn confirm<'m>(context: Context<'m>, faults: Vec<Fault<'m>>) -> Vec<Fault<'m>> {
    let confirmed_part = |hint: &Fault<'m>| {
        let is_candidate = hint.is_hint && !hint.cause.confirmed_by.is_empty();
        is_candidate.then(|| confirmed_part(context, hint, &faults)).flatten()
    };
    let parts: Vec<_> = faults.iter().map(confirmed_part).collect();
    let mut all = Vec::new();
    for (fault, part) in faults.into_iter().zip(parts) {
        match part {
            Some((confirmed, rest)) => all.extend([confirmed].into_iter().chain(rest)),
            None => all.push(fault),
        }
    }
    all
}

/// What is confirmed of `hint`, if anything, and what is left of it.
fn confirmed_part<'m>(
    context: Context<'m>,
    hint: &Fault<'m>,
    faults: &[Fault<'m>],
) -> Option<(Fault<'m>, Option<Fault<'m>>)> {
    let symptoms = symptoms(context, hint, faults);
    let (mut confirmed, mut rest, mut severity) = (Vec::new(), Vec::new(), Severity::Info);
    for episode in &hint.episodes {
        if has_live_peer(context, hint, episode) {
            confirmed.push(*episode);
            severity = Severity::Critical;
        } else if let Some(symptoms) = symptoms.get(&identity(episode)) {
            confirmed.push(as_long_as(*episode, symptoms));
            severity = symptoms.iter().map(|it| it.severity).fold(severity, Severity::max);
        } else {
            rest.push(*episode);
        }
    }
    let fault = |episodes: Vec<_>, is_hint| {
        (!episodes.is_empty())
            .then(|| Fault::new(context, hint.cause, episodes, Vec::new(), is_hint))
    };
    let mut confirmed = fault(confirmed, false)?;
    confirmed.weight.severity = confirmed.weight.severity.min(severity);
    Some((confirmed, fault(rest, true)))
}

/// A component's failure on a connection that is cut.
struct Symptom<'a, 'm> {
    episode: &'a Episode<'m>,
    severity: Severity,
}

fn identity(episode: &Episode<'_>) -> (u64, Millis) {
    (episode.track.number, episode.course.seen.first)
}

/// The symptoms of each episode of `hint` that has any.
fn symptoms<'a, 'm>(
    context: Context<'m>,
    hint: &'a Fault<'m>,
    faults: &'a [Fault<'m>],
) -> BTreeMap<(u64, Millis), Vec<Symptom<'a, 'm>>> {
    let counts = |fault: &&Fault<'_>| {
        hint.cause.confirmed_by.contains(&Confirmation::Symptom)
            && shows_lost_path(fault)
            && (fault.is_read || !fault.is_hint)
            && !fault.weight.is_tenants
    };
    let mut symptoms: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for fault in faults.iter().filter(counts) {
        for episode in &fault.episodes {
            let overlaps = |cut: &&Episode<'_>| {
                cut.course.seen.first <= episode.course.until
                    && episode.course.seen.first <= cut.course.until
            };
            for cut in on_path_of(context, hint, episode).filter(overlaps) {
                let symptom = Symptom { episode, severity: fault.weight.severity };
                symptoms.entry(identity(cut)).or_default().push(symptom);
            }
        }
    }
    symptoms
}

/// `episode`, as a fault that lasts no longer than its `symptoms`: the drops may well go on.
fn as_long_as<'m>(mut episode: Episode<'m>, symptoms: &[Symptom<'_, 'm>]) -> Episode<'m> {
    let courses = || symptoms.iter().map(|symptom| symptom.episode.course);
    let ends: Option<Vec<_>> = courses().map(|course| course.end).collect();
    let last_end = ends.into_iter().flatten().max_by_key(|end| end.at);
    let course = &mut episode.course;
    course.has_lasted &= courses().any(|it| it.has_lasted || it.end.is_none());
    course.end = course.end.into_iter().chain(last_end).min_by_key(|end| end.at);
    if let Some(end) = course.end {
        course.seen.last = course.seen.last.min(end.at).max(course.seen.first);
        (course.until, course.is_down) = (until(course.seen, course.end), false);
    }
    episode
}

/// Whether the other end is a node that has been up since `episode` began, and both ends would
/// have seen the fault had it been their own.
fn has_live_peer<'m>(context: Context<'m>, hint: &Fault<'m>, episode: &Episode<'m>) -> bool {
    let (memory, began) = (context.memory, episode.course.seen.first);
    let peer = other_end(memory, episode).and_then(|name| memory.nodes.get(name));
    let Some(peer) = peer.filter(|peer| peer.name != episode.node.name) else { return false };
    let mut boots = memory.marks.by_subject(signal::BOOT);
    let has_rebooted = boots.any(|(_, mark)| {
        mark.by_node.get(&peer.name).is_some_and(|times| times.first_from(began).is_some())
    });
    let was_looking = |node: &str| {
        hint.cause.ruled_out_by.as_deref().is_none_or(|check| {
            let reports = memory.marks.on_node(signal::STATE_READ, check, node);
            reports.is_some_and(|times| times.last() >= Some(began - LONGEST_SILENCE))
        })
    };
    // No check watches a port that no component serves, as when a kubeconfig has a wrong one.
    let is_served = hint.cause.ruled_out_by.is_none()
        || episode
            .key
            .address()
            .is_some_and(|it| memory.marks.get(signal::CONNECTED, it).is_some());
    // A tenant can name a node's address as a registry, and answer there as they please.
    let may_be_tenants = matches!(
        &episode.attributes().entity,
        Entity::Endpoint(target) | Entity::Path(target) if !is_components(target.role)
    );
    hint.cause.confirmed_by.contains(&Confirmation::Peer)
        && !may_be_tenants
        && peer.seen_until > Some(began + STRAGGLE)
        && !has_rebooted
        && is_served
        && [episode.witness(), &peer.name].into_iter().all(was_looking)
}

/// Whether servers in `role` are the cluster's own components.
fn is_components(role: Role) -> bool {
    anatomy().layouts().any(|(_, layout)| layout.serves.contains_key(&role))
}
