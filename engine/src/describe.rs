//! Writes a root and its symptoms up as an incident.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::hash::Hasher;

use firstfault_catalog::{Depth, Names, REACHABLE, UNKNOWN, fact, list};
use firstfault_model::{Change, Confidence, Evidence, Incident, Resolution, Span, State, Symptom};

use crate::candidate::Candidate;
use crate::episode::Episode;
use crate::graph::Tree;
use crate::memory::Memory;
use crate::nodes::{ip_of, is_loopback};
use crate::reach::Comparison;
use crate::severity;
use crate::time::{MINUTE, Millis, SECOND, Stretch, timestamp};

const MOST_EVIDENCE: usize = 8;
const MOST_SPANS: usize = 200;
const MOST_CHANGES: usize = 6;
const MOST_VALUES: usize = 200;
/// How long before a fault a change is worth a mention.
pub(crate) const JUST_BEFORE: Millis = 10 * MINUTE;

/// The incident that `tree` is, less its id, revision and cluster.
pub(crate) fn incident(memory: &Memory, tree: &Tree<'_>) -> Incident {
    let root = &tree.root;
    let nodes = nodes_at_fault(tree);
    let names = names(root, &nodes);
    let advice = root.cause.advise(&names);
    let about_reach = tree.candidates().take(2).find(|fault| {
        fault.cause.recovers.iter().any(|name| name == REACHABLE)
            && (fault.cause.id == root.cause.id || root.is_loss_of_quorum())
    });
    let comparison = about_reach.map(|fault| Comparison::of(memory, fault)).unwrap_or_default();
    let mut findings: Vec<_> =
        names.get(fact::FINDING).into_iter().flatten().take(3).cloned().collect();
    findings.extend(comparison.sentences());
    findings.extend(advice.findings);
    Incident {
        cause: root.cause.id.clone(),
        state: match root.end {
            Some(_) => State::Resolved,
            None if root.has_lasted() => State::Open,
            None => State::Pending,
        },
        severity: severity::of_tree(memory, tree),
        title: capitalised(advice.title),
        subject: names.get("subject").and_then(|all| all.first()).cloned().unwrap_or_default(),
        nodes: named(&nodes),
        confidence: confidence(root, &names),
        first_seen: timestamp(root.seen.first),
        last_seen: timestamp(root.seen.last),
        resolution: root.end.map(|end| Resolution {
            time: timestamp(end.at),
            reason: end.reason,
            merged_into: None,
        }),
        count: root.count(),
        explanation: root.cause.explanation.trim().to_owned(),
        findings,
        evidence: evidence(root),
        symptoms: symptoms(tree),
        fix: advice.fix,
        changes: changes(memory, root, &nodes),
        timeline: timeline(tree),
        reachability: comparison.pairs(),
        dropped: dropped(memory, root),
        ..Incident::default()
    }
}

/// An id that the same events always give, and that no other incident has.
pub(crate) fn id(cluster: &str, incident: &Incident, serial: u64) -> String {
    let first = incident.first_seen.map(|time| time.as_millisecond());
    let mut hasher = fnv::FnvHasher::default();
    hasher.write(
        format!("{serial}|{first:?}|{}|{}|{cluster}", incident.cause, incident.subject).as_bytes(),
    );
    format!("{:014x}", hasher.finish() >> 8)
}

/// Where the root lies. When it cannot say, a symptom may.
fn nodes_at_fault<'m>(tree: &Tree<'m>) -> BTreeSet<&'m str> {
    let symptoms = tree.candidates().skip(1);
    let mut telling = symptoms.filter(|symptom| tree.root.is_located_by(symptom)).peekable();
    match telling.peek() {
        Some(_) => telling.flat_map(|symptom| &symptom.blame.nodes).copied().collect(),
        None => still_at_fault(&tree.root),
    }
}

/// While a fault goes on, the nodes that are over it are no longer named.
fn still_at_fault<'m>(fault: &Candidate<'m>) -> BTreeSet<&'m str> {
    let unended = fault.episodes.iter().filter(|episode| episode.end.is_none());
    let failing: BTreeSet<_> = unended.map(|episode| episode.key.node.as_str()).collect();
    let still = &fault.blame.nodes & &failing;
    let is_all = fault.end.is_some() || fault.blame.is_on_server || still.is_empty();
    if is_all { fault.blame.nodes.clone() } else { still }
}

/// The values for a cause's templates, the most telling first.
fn names(fault: &Candidate<'_>, nodes: &BTreeSet<&str>) -> Names {
    let mut weights: BTreeMap<&str, u64> = BTreeMap::new();
    for episode in &fault.episodes {
        let weight = weights.entry(&episode.key.subject).or_default();
        *weight = weight.saturating_add(episode.seen.count);
    }
    let mut episodes: Vec<_> = fault.episodes.iter().collect();
    episodes.sort_by_cached_key(|episode| {
        let subject = episode.key.subject.as_str();
        // What the others cannot reach says more than what the node at fault cannot.
        let is_inside_view = fault.blame.is_on_server && nodes.contains(episode.key.node.as_str());
        let is_milder =
            episode.key.severity.is_some_and(|severity| severity < fault.cause.severity);
        let vagueness = (
            subject.is_empty(),
            is_loopback(subject) && !subject.starts_with('/'),
            ip_of(subject).is_some(),
        );
        (
            vagueness,
            is_inside_view,
            is_milder && !fault.blame.has_spare,
            Reverse(weights[subject]),
            subject,
        )
    });

    let mut names = Names::new();
    let mut add = |name: &str, value: &str| {
        let values = names.entry(name.to_owned()).or_default();
        if !value.is_empty()
            && values.len() < MOST_VALUES
            && !values.iter().any(|known| known == value)
        {
            values.push(value.to_owned());
        }
    };
    add("cause", &fault.cause.id);
    add("nodes", &phrase(nodes));
    add("node", nodes.iter().find(|node| !node.is_empty()).unwrap_or(&"the node"));
    add("witnesses", &phrase(&fault.witnesses));
    if fault.blame.is_on_server && nodes.iter().any(|node| !node.is_empty()) {
        add("servers", &phrase(nodes));
    }
    for episode in episodes {
        add("subject", &episode.key.subject);
        add("component", &episode.key.component);
        for (name, values) in episode.track.facts.iter().filter(|(name, _)| *name != fact::NODE) {
            values.iter().for_each(|value| add(name, value));
        }
    }
    names
}

/// "node-1", "node-1 and node-2", "7 nodes".
fn phrase(nodes: &BTreeSet<&str>) -> String {
    match named(nodes) {
        nodes if nodes.is_empty() => "this node".to_owned(),
        nodes if nodes.len() <= 2 => list(&nodes, 2),
        nodes => format!("{} nodes", nodes.len()),
    }
}

fn named(nodes: &BTreeSet<&str>) -> Vec<String> {
    nodes.iter().filter(|node| !node.is_empty()).map(|node| (*node).to_owned()).collect()
}

/// A name keeps its case, even at the start of a title.
fn capitalised(title: String) -> String {
    match title.strip_prefix("this node") {
        Some(rest) => format!("This node{rest}"),
        None => title,
    }
}

fn confidence(root: &Candidate<'_>, names: &Names) -> Confidence {
    match root.cause.depth {
        _ if root.cause.id == UNKNOWN => Confidence::Low,
        _ if names.contains_key(fact::FINDING) => Confidence::High,
        Depth::Root => Confidence::High,
        Depth::Middle => Confidence::Medium,
        Depth::Symptom => Confidence::Low,
    }
}

/// A sample that shows every source and as many nodes as fit, the most telling first.
fn evidence(root: &Candidate<'_>) -> Vec<Evidence> {
    let mut turns: BTreeMap<_, usize> = BTreeMap::new();
    let mut ranked: Vec<_> = Vec::new();
    for episode in root.all_episodes() {
        let is_its = |sample: &&Evidence| match sample.time.map(|time| time.as_millisecond()) {
            Some(time) => {
                episode.seen.overlaps(time, time)
                    || episode.end.is_none() && time >= episode.seen.first
            }
            None => true,
        };
        // A line that came again in a later episode has moved there, and still stands for this one.
        let samples = &episode.track.samples;
        let own: Vec<_> = samples.iter().filter(is_its).collect();
        let own = if own.is_empty() { samples.iter().take(1).collect() } else { own };
        ranked.extend(own.into_iter().map(|sample| (episode.key.grade, sample)));
    }
    ranked.sort();
    ranked.dedup_by_key(|(_, sample)| (&sample.node, &sample.text));
    ranked.sort_by_cached_key(|(grade, sample)| {
        let mut turn = |key| {
            let turn = turns.entry(key).or_default();
            *turn += 1;
            *turn
        };
        (*grade, turn((sample.source, Some(&sample.node))), turn((sample.source, None)))
    });
    ranked.into_iter().take(MOST_EVIDENCE).map(|(_, sample)| sample.clone()).collect()
}

/// One entry for each cause, however many candidates it has.
fn symptoms(tree: &Tree<'_>) -> Vec<Symptom> {
    let mut symptoms: Vec<Symptom> = Vec::new();
    for (fault, parent) in
        tree.symptoms.iter().filter(|(fault, _)| fault.cause.id != tree.root.cause.id)
    {
        let nodes = named(&fault.witnesses);
        if let Some(known) = symptoms.iter_mut().find(|known| known.cause == fault.cause.id) {
            known.count = known.count.saturating_add(fault.count());
            known.nodes.extend(nodes);
            known.nodes.sort();
            known.nodes.dedup();
            continue;
        }
        let names = names(fault, &fault.blame.nodes);
        let title = match names.get("component").filter(|_| fault.cause.id == UNKNOWN) {
            Some(components) if !components.is_empty() => format!("{} exited", list(components, 4)),
            _ => capitalised(fault.cause.advise(&names).title),
        };
        let (cause, explained_by) = (fault.cause.id.clone(), parent.id.clone());
        symptoms.push(Symptom { cause, title, nodes, count: fault.count(), explained_by });
    }
    symptoms
}

fn changes(memory: &Memory, root: &Candidate<'_>, nodes: &BTreeSet<&str>) -> Vec<Change> {
    let began = root.seen.first;
    let mut changes = Vec::new();
    for (name, node) in nodes.iter().filter_map(|name| memory.nodes.get_key_value(*name)) {
        for (text, times) in &node.changes {
            // A unit's stop is logged once it is over, which is after its clients notice.
            let lag = if text.ends_with("stopped") { 3 * SECOND } else { 0 };
            if let Some(time) =
                times.last_until(began + lag).filter(|time| *time >= began - JUST_BEFORE)
            {
                changes.push(Change {
                    time: timestamp(time),
                    node: name.clone(),
                    text: text.clone(),
                });
            }
        }
    }
    changes.sort();
    changes.split_off(changes.len().saturating_sub(MOST_CHANGES))
}

fn timeline(tree: &Tree<'_>) -> Vec<Span> {
    let of_fault = |fault: &Candidate<'_>| {
        let mut by_node: BTreeMap<&str, Stretch> = BTreeMap::new();
        for Episode { key, seen, .. } in &fault.episodes {
            by_node.entry(&key.node).and_modify(|all| *all = all.joined(*seen)).or_insert(*seen);
        }
        let span = |(node, seen): (&str, Stretch)| {
            let (first, last) = (timestamp(seen.first)?, timestamp(seen.last)?);
            Some(Span { node: node.to_owned(), cause: fault.cause.id.clone(), first, last })
        };
        by_node
            .into_iter()
            .filter_map(span)
            .take(MOST_SPANS / (1 + tree.symptoms.len().min(3)))
            .collect::<Vec<_>>()
    };
    tree.candidates().flat_map(of_fault).take(MOST_SPANS).collect()
}

fn dropped(memory: &Memory, root: &Candidate<'_>) -> u64 {
    let nodes = root.witnesses.iter().filter_map(|node| memory.nodes.get(*node));
    let losses = nodes.flat_map(|node| node.losses.stretches());
    let meanwhile = losses.filter(|loss| loss.overlaps(root.seen.first, root.until + MINUTE));
    meanwhile.fold(0, |sum, loss| sum.saturating_add(loss.count))
}
