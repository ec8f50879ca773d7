//! Decides which candidate explains which. What nothing explains is a root.

use std::cmp::Reverse;

use firstfault_catalog::{Cause, Depth, OnePer, UNKNOWN, is_distribution};

use crate::candidate::{Candidate, candidates};
use crate::edges::{Edges, Scope};
use crate::episode::{Context, Episode};
use crate::nodes::Directory;
use crate::special_cases::{APISERVER_UNREACHABLE, NEED_APISERVER, quorum_verdict};
use crate::time::{Millis, SECOND};

/// Symptoms are often logged before their cause: a dial takes 30 s to time out.
const LEAD: Millis = 60 * SECOND;
/// Symptoms go on after their cause, while caches fill and backoffs run out.
const LINGER: Millis = 90 * SECOND;

/// A root cause and what it explains.
#[derive(Debug)]
pub(crate) struct Tree<'m> {
    pub(crate) root: Candidate<'m>,
    /// Each with the cause that explains it, and after that cause.
    pub(crate) symptoms: Vec<(Candidate<'m>, &'m Cause)>,
}

impl<'m> Tree<'m> {
    pub(crate) fn candidates(&self) -> impl Iterator<Item = &Candidate<'m>> {
        std::iter::once(&self.root).chain(self.symptoms.iter().map(|(symptom, _)| symptom))
    }
}

/// Every fault in memory. `unlisted` stands in for the causes that the catalog lacks.
pub(crate) fn all_candidates<'m>(
    context: Context<'m>,
    unlisted: &'m [Cause],
) -> Vec<Candidate<'m>> {
    let directory = Directory::new(&context.memory.nodes);
    let of_cause = |(id, faults): (&String, _)| {
        let cause =
            context.catalog.cause(id).or_else(|| unlisted.iter().find(|cause| cause.id == *id))?;
        Some(candidates(context, &directory, cause, faults))
    };
    context.memory.faults.iter().filter_map(of_cause).flatten().collect()
}

/// Arranges `candidates` in trees. One that `is_open` is taken over only by a cause that has lasted.
pub(crate) fn trees<'m>(
    edges: &Edges,
    mut candidates: Vec<Candidate<'m>>,
    is_open: impl Fn(&Candidate<'m>) -> bool,
) -> Vec<Tree<'m>> {
    candidates.sort_by_cached_key(|candidate| Reverse(standing(candidate)));
    let lasted: Vec<bool> = candidates.iter().map(Candidate::has_lasted).collect();
    let opened: Vec<bool> = candidates.iter().map(is_open).collect();
    let explains = |a: usize, b: usize| {
        // A blip is no reason to hide a lasting fault, though it may grow into one.
        let is_blip = !lasted[a]
            && (opened[b]
                || candidates[a].end.is_some() && (lasted[b] || candidates[b].end.is_none()));
        a != b && !is_blip && can_explain(edges, &candidates[a], &candidates[b])
    };
    let everyone = || 0..candidates.len();
    let mut effects: Vec<Vec<usize>> =
        everyone().map(|a| everyone().filter(|b| explains(a, *b)).collect()).collect();
    // What is only slow or degraded closes no port, however long it has been going on.
    let is_closed = |index: &usize| candidates[*index].is_outage();
    let is_outage: Vec<bool> =
        everyone().map(|b| is_closed(&b) || effects[b].iter().any(is_closed)).collect();
    for a in everyone().filter(|a| candidates[*a].is_degradation()) {
        let is_passing = candidates[a].is_slowness() && !lasted[a];
        effects[a].retain(|b| !is_outage[*b] && !is_passing);
    }
    let mut is_explained = vec![false; candidates.len()];
    for a in everyone() {
        // Of two that explain each other, the one with the better standing is the cause.
        for &b in effects[a].iter().filter(|&&b| a < b || effects[b].binary_search(&a).is_err()) {
            is_explained[b] = true;
        }
    }

    // What is left after the true roots have taken theirs is a ring, and its best is a root too.
    let (explained, unexplained): (Vec<_>, Vec<_>) =
        everyone().partition(|index| is_explained[*index]);
    let mut untaken: Vec<_> = candidates.into_iter().map(Some).collect();
    let mut trees = Vec::new();
    for index in unexplained.into_iter().chain(explained) {
        let Some(root) = untaken[index].take_if(|candidate| !candidate.is_weak) else { continue };
        let mut symptoms = Vec::new();
        hang_symptoms((index, root.cause), &effects, &mut untaken, &mut symptoms);
        trees.push(Tree { root, symptoms });
    }
    trees
}

/// Takes all that `parent` explains, each under the nearest link of its chain.
fn hang_symptoms<'m>(
    (parent, cause): (usize, &'m Cause),
    effects: &[Vec<usize>],
    untaken: &mut [Option<Candidate<'m>>],
    symptoms: &mut Vec<(Candidate<'m>, &'m Cause)>,
) {
    let mut order = effects[parent].clone();
    order.sort_by_key(|child| Reverse(effects[*child].len()));
    for child in order {
        if let Some(symptom) = untaken[child].take() {
            let link = (child, symptom.cause);
            symptoms.push((symptom, cause));
            hang_symptoms(link, effects, untaken, symptoms);
        }
    }
}

/// How likely a candidate is to be the cause, where edges do not decide.
fn standing(candidate: &Candidate<'_>) -> impl Ord + use<> {
    let is_known = candidate.cause.id != UNKNOWN;
    let is_lasting = candidate.end.is_none() || candidate.has_lasted();
    (
        !candidate.is_weak,
        is_lasting,
        !candidate.is_slowness(),
        !candidate.is_vague(),
        candidate.cause.depth,
        is_known,
        candidate.is_fatal(),
        Reverse(candidate.seen.first),
    )
}

fn can_explain(edges: &Edges, cause: &Candidate<'_>, effect: &Candidate<'_>) -> bool {
    let times_fit = effect.seen.first <= cause.until + LINGER
        && (effect.until >= cause.seen.first - LEAD || !cause.seen.is_timed())
        && (effect.seen.last <= cause.until + LINGER || !effect.seen.is_timed() || effect.is_weak);
    if !times_fit || cause.is_weak || cause.had_faded_by(effect.seen.first) {
        return false;
    }
    if effect.is_slowed_by(cause)
        || effect.cause.id == UNKNOWN && explains_exits(edges, cause, effect)
    {
        return true;
    }
    if let Some(verdict) = excerpt_verdict(edges, cause, effect) {
        return verdict;
    }
    if cause.cause.family() == effect.cause.family() {
        let are_apart = [cause, effect].iter().all(|fault| fault.cause.one_per == OnePer::Subject)
            && cause.subjects.is_disjoint(&effect.subjects);
        if are_apart {
            return false;
        }
        let is_near = effect.cause.one_per == OnePer::Cluster || covers(cause, effect);
        if effect.is_vague() && !cause.is_vague() && is_near {
            return true;
        }
    } else if cause.is_one_workloads() {
        return false;
    }
    if let Some(verdict) = quorum_verdict(cause, effect) {
        return verdict;
    }
    match scope(edges, cause, &effect.cause.id) {
        Some(Scope::Everywhere) => true,
        Some(Scope::SameNode) => {
            effect.is_weak && shares_a_node(cause, effect) || covers(cause, effect)
        }
        None => false,
    }
}

/// Where `fault` can produce `effect`: by its own edges, or by the loss of a component that it stops.
fn scope(edges: &Edges, fault: &Candidate<'_>, effect: &str) -> Option<Scope> {
    let cause = fault.cause;
    let direct = edges.between(&cause.id, effect);
    if cause.id == effect || cause.depth == Depth::Symptom {
        return direct;
    }
    let stopped = fault.episodes.iter().filter(|episode| cause.stops || episode.is_fatal);
    stopped
        .map(|episode| edges.after_loss_of(&episode.key.component, effect))
        .fold(direct, Ord::max)
}

/// Whether `cause` lies on, or is seen by, every node on which `effect` lies.
fn covers(cause: &Candidate<'_>, effect: &Candidate<'_>) -> bool {
    effect.blame.nodes.iter().all(|node| cause.is_seen_on(node) || cause.blame.nodes.contains(node))
}

fn shares_a_node(cause: &Candidate<'_>, effect: &Candidate<'_>) -> bool {
    !cause.blame.nodes.is_disjoint(&effect.blame.nodes)
}

/// Whether `cause` accounts for all the components' `exits`, which are otherwise `unknown`.
fn explains_exits(edges: &Edges, cause: &Candidate<'_>, exits: &Candidate<'_>) -> bool {
    let is_known = cause.cause.id != UNKNOWN;
    let loses_apiserver = cause.cause.id == APISERVER_UNREACHABLE
        || scope(edges, cause, APISERVER_UNREACHABLE) == Some(Scope::Everywhere);
    let may_strike = !cause.is_one_workloads();
    exits.episodes.iter().all(|exit| {
        let victim = exit.key.component.as_str();
        let struck_it = |episode: &Episode<'_>| {
            let component = episode.key.component.as_str();
            may_be_same(&episode.key.node, &exit.key.node)
                && (may_be_same(component, victim) || matches!(component, "kernel" | "kubeadm"))
                && (cause.cause.depth > Depth::Symptom || episode.key.is_fatal)
        };
        // kubeadm only waits for the others, so whatever is wrong with them is its reason.
        victim == "kubeadm"
            || is_known && loses_apiserver && NEED_APISERVER.contains(&victim)
            || is_known && may_strike && cause.episodes.iter().any(struck_it)
    })
}

/// Whether two names may be of one node, or one component. A paste often gives none.
fn may_be_same(a: &str, b: &str) -> bool {
    a == b || a.is_empty() || b.is_empty()
}

/// An excerpt that shows a component dying, and not why, says most by naming what is missing: that
/// fault's fix leads to the right log. The kubelet's absence shows in too many ways to be named so.
fn excerpt_verdict(edges: &Edges, cause: &Candidate<'_>, effect: &Candidate<'_>) -> Option<bool> {
    let shows_loss_of = |fault: &Candidate<'_>, exit: &Candidate<'_>| {
        let is_missed = |episode: &Episode<'_>| {
            let component = episode.key.component.as_str();
            !episode.node.is_whole
                && !matches!(component, "" | "kubelet")
                && !is_distribution(component)
                && edges.after_loss_of(component, &fault.cause.id).is_some()
        };
        exit.cause.id == UNKNOWN && !fault.is_weak && exit.episodes.iter().all(is_missed)
    };
    if shows_loss_of(cause, effect) {
        Some(true)
    } else {
        shows_loss_of(effect, cause).then_some(false)
    }
}
