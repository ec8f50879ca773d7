//! Whether one fault can explain another: by what each breaks and misses, at that place and time.

use firstfault_anatomy::{Component, Kind, anatomy};
use firstfault_catalog::{Depth, EffectTable, Effects, OnePer, Scope};
use firstfault_model::Severity;

use super::cuts;
use crate::episode::{Context, Episode, STRAGGLE};
use crate::fault::{Fault, SAME_ONSET};
use crate::time::{Millis, SECOND};

/// Symptoms are often logged before their cause: a dial takes 30 s to time out.
pub(super) const LEAD: Millis = 60 * SECOND;
/// Symptoms go on after their cause, while caches fill and backoffs run out.
pub(super) const LINGER: Millis = 90 * SECOND;

/// Whether `one` had been going on for long before `other` began.
pub(super) fn came_long_before(one: &Fault<'_>, other: &Fault<'_>) -> bool {
    [one, other].iter().all(|fault| fault.is_in_whole_logs && fault.seen.is_timed())
        && one.seen.first + SAME_ONSET < other.seen.first
}

pub(super) fn can_explain(context: Context<'_>, cause: &Fault<'_>, effect: &Fault<'_>) -> bool {
    if cause.is_hint || cause.cause.is_verdict() || !times_fit(cause, effect) {
        return false;
    }
    if effect.cause.is_verdict() && explains_verdict(cause, effect) {
        return true;
    }
    if cause.is_novel() {
        return false;
    }
    let is_same_family = cause.cause.family() == effect.cause.family();
    if cause.weight.is_tenants && !effect.weight.is_tenants && effect.is_in_whole_logs {
        return false;
    }
    // A member that is cut off says the worst of the whole service, and that is no news.
    let is_members_own = cause.is_in_service_of(effect) && cause.blame.has_spare;
    let is_late = !effect.is_hint && !is_members_own && came_long_before(cause, effect);
    // The cluster had long got by with the cause, so something worse is news of its own.
    if is_late && cause.weight.severity < effect.weight.severity {
        return false;
    }
    if effect.is_novel() {
        return explains_errors(context, cause, effect);
    }
    if is_same_family && effect.is_slowness() && cause.seen.first < effect.seen.first {
        // Every member is slow while there is no leader, and as it catches up.
        return true;
    }
    if cuts::explains(context, cause, effect) {
        return true;
    }
    if effect.cause.is_generic() && explains_exits(context, cause, effect) {
        return true;
    }
    let is_held_back = |it: &Episode<'_>| cause.stopped.contains(it.key.component.as_str());
    if cause.is_read && effect.is_slowness() && effect.episodes.iter().any(is_held_back) {
        // What keeps a component from working is also why it says that it is slow.
        return covers(cause, effect);
    }
    if let Some(verdict) = excerpt_verdict(context.catalog.effects(), cause, effect) {
        return verdict;
    }
    if is_same_family {
        if let Some(verdict) = family_verdict(context, cause, effect) {
            return verdict;
        }
    } else if cause.weight.is_confined {
        return false;
    }
    match scope(context, cause, effect) {
        Some(Scope::Everywhere) => true,
        // So is the outage of a shared service, after long trouble with one node.
        Some(Scope::SameNode)
            if is_late && effect.is_outage && effect.cause.traits.service.is_some() =>
        {
            false
        }
        Some(Scope::SameNode) => covers(cause, effect),
        None => false,
    }
}

fn times_fit(cause: &Fault<'_>, effect: &Fault<'_>) -> bool {
    let over = cause.until + LINGER;
    // A component that stays down logs nothing more, and must not stay hidden under what is over.
    let goes_on = effect.seen.last > over && effect.seen.is_timed() && !effect.is_hint
        || effect.is_down && effect.episodes.iter().any(|e| e.node.seen_until > Some(over));
    let is_own_story =
        effect.has_lasted && effect.cause.depth > Depth::Symptom && !effect.cause.is_generic();
    effect.seen.first <= over.min(cause.fades_at)
        && (effect.until >= cause.seen.first - LEAD || !cause.seen.is_timed())
        && !(cause.has_exact_onset
            && effect.seen.is_timed()
            && effect.seen.first + STRAGGLE < cause.seen.first)
        && !goes_on
        && !(is_own_story && came_long_before(effect, cause))
}

/// What holds between two causes of one family, before the anatomy is asked.
fn family_verdict(context: Context<'_>, cause: &Fault<'_>, effect: &Fault<'_>) -> Option<bool> {
    let are_apart = [cause, effect].iter().all(|fault| fault.cause.one_per == OnePer::Subject)
        && cause.subjects.is_disjoint(&effect.subjects);
    let is_one_thing = effect.cause.one_per == OnePer::Cluster
        && (effect.cause.traits.service.is_some() || !effect.is_in_whole_logs);
    // A check may find only what the vague fault has led to.
    let is_reversed = || {
        cause.is_read
            && scope(context, effect, cause).is_some()
            && scope(context, cause, effect).is_none()
    };
    let is_clearer = effect.is_vague && !cause.is_vague && !is_reversed();
    match () {
        () if are_apart => Some(false),
        () if is_clearer && (is_one_thing || covers(cause, effect)) => Some(true),
        // A member that is cut off says that there is no leader, though the others have one. So the
        // loss of quorum is why members are unreachable only when too few of them are left.
        () if effect.is_loss_of_quorum() && cause.is_about_members_of(effect) => {
            Some(cause.blame.has_spare)
        }
        () if cause.is_loss_of_quorum() && effect.is_about_members_of(cause) => {
            Some(!effect.blame.has_spare)
        }
        () => None,
    }
}

/// Where `cause` can produce `effect`.
pub(super) fn scope(context: Context<'_>, cause: &Fault<'_>, effect: &Fault<'_>) -> Option<Scope> {
    let id = effect.cause.id.as_str();
    let direct = context.catalog.effects().of_cause(&cause.cause.id).causes.get(id).copied();
    // Where a server does not name the client, that may be any node.
    let is_anyones =
        effect.blame.is_on_unnamed_client || cause.blame.is_on_unnamed_client && !effect.is_outage;
    match direct {
        Some(_) if is_anyones => Some(Scope::Everywhere),
        _ if cause.cause.id == id => direct,
        _ => widest(context, cause, |effects| effects.causes.get(id).copied()),
    }
}

/// How far what `find` looks for is lost: by the fault itself, or with a component that it stops.
fn widest(
    context: Context<'_>,
    fault: &Fault<'_>,
    find: impl Fn(&Effects) -> Option<Scope>,
) -> Option<Scope> {
    let table = context.catalog.effects();
    let is_for_all = fault.blame.is_on_server && !fault.blame.has_spare;
    let direct = find(table.of_cause(&fault.cause.id));
    let direct = direct.map(|scope| if is_for_all { Scope::Everywhere } else { scope });
    let stopped = fault.stopped.iter().filter(|_| fault.cause.depth > Depth::Symptom);
    let of_loss = |component: &&str| {
        let scope = find(table.of_loss(component))?;
        let has_spare = context.memory.has_spare_for(component, &fault.blame.nodes);
        Some(if has_spare { Scope::SameNode } else { scope })
    };
    stopped.map(of_loss).fold(direct, Ord::max)
}

/// Whether `cause` lies on, or is seen by, every node on which `effect` lies. One will do for a hint.
fn covers(cause: &Fault<'_>, effect: &Fault<'_>) -> bool {
    effect.blame.nodes.iter().all(|node| is_at(cause, node))
        || effect.is_hint
            && !effect.is_in_whole_logs
            && !cause.blame.nodes.is_disjoint(&effect.blame.nodes)
}

fn is_at(fault: &Fault<'_>, node: &str) -> bool {
    fault.is_seen_on(node) || fault.blame.nodes.contains(node)
}

/// Whether `cause` accounts for `errors` in unknown words. They could be anything's effect, so it
/// is enough that it harms their nodes, and that they began with it.
fn explains_errors(context: Context<'_>, cause: &Fault<'_>, errors: &Fault<'_>) -> bool {
    let is_wide =
        widest(context, cause, |it| it.services.values().max().copied()) == Some(Scope::Everywhere);
    let is_harmless = cause.weight.is_confined
        || cause.weight.severity < Severity::Critical
            && (cause.is_read || came_long_before(cause, errors));
    !is_harmless
        && !came_long_before(errors, cause)
        && (is_wide || errors.witnesses.iter().all(|node| is_at(cause, node)))
}

/// Whether `cause` accounts for the `verdict` of Kubernetes, whatever the anatomy says: it impairs
/// the same nodes, and began at the same time. Any cause says more than a verdict does.
fn explains_verdict(cause: &Fault<'_>, verdict: &Fault<'_>) -> bool {
    (cause.weight.severity == Severity::Critical || cause.is_novel())
        && !cause.weight.is_confined
        && !came_long_before(cause, verdict)
        && !came_long_before(verdict, cause)
        && verdict.witnesses.iter().all(|node| cause.blame.nodes.contains(node))
}

/// Whether `cause` accounts for all the components' `exits` or other failures that name no reason.
fn explains_exits(context: Context<'_>, cause: &Fault<'_>, exits: &Fault<'_>) -> bool {
    let may_strike = !cause.cause.is_unknown() && !cause.weight.is_confined;
    // Lines show too little of what a component lacked. A reading of either side shows enough.
    let counts_all_needs = (cause.is_read || exits.is_read) && !came_long_before(cause, exits);
    exits.episodes.iter().all(|exit| {
        let victim = anatomy().components.get(exit.key.component.as_str());
        let takes_away =
            |need: &String| match widest(context, cause, |it| it.services.get(&**need).copied()) {
                Some(Scope::Everywhere) => true,
                Some(Scope::SameNode) => {
                    (counts_all_needs || cause.cause.missing.as_ref() == Some(need))
                        && is_at(cause, exit.witness())
                }
                None => false,
            };
        // An installer only waits for the others, so whatever is wrong with them is its reason.
        let is_awaited = || {
            !exit.node.is_whole
                || [exit.witness(), ""].iter().any(|node| is_at(cause, node))
                || widest(context, cause, |it| it.services.values().max().copied())
                    == Some(Scope::Everywhere)
        };
        let lacks_a_need = |victim: &Component| {
            victim.exits_without.iter().any(takes_away)
                || counts_all_needs && victim.needs.iter().any(takes_away)
        };
        victim.is_some_and(|victim| victim.kind == Kind::Installer && is_awaited())
            || may_strike && victim.is_some_and(lacks_a_need)
            || may_strike && has_struck(cause, exit)
    })
}

/// Whether `cause` happened to the component that exited. A paste often names no node or component.
fn has_struck(cause: &Fault<'_>, exit: &Episode<'_>) -> bool {
    let victim = exit.key.component.as_str();
    let is_about_victim = |episode: &Episode<'_>| {
        let component = episode.key.component.as_str();
        if episode.is_read() {
            // A check names the component that it means, and may only warn of what is to come.
            return component == victim && (cause.cause.stops || !cause.cause.breaks.is_empty());
        }
        let reports_on_others =
            matches!(anatomy().kind_of(component), Some(Kind::Host | Kind::Installer));
        // A distribution runs the components inside itself.
        let may_be_victim =
            component.is_empty() || victim.is_empty() || anatomy().is_distribution(victim);
        (component == victim || may_be_victim || reports_on_others)
            && (cause.cause.depth > Depth::Symptom || episode.attributes().is_fatal)
    };
    match exit.witness() {
        "" => cause.episodes.iter().any(is_about_victim),
        node => cause.episodes_on(node).iter().chain(cause.episodes_on("")).any(is_about_victim),
    }
}

/// An excerpt that shows a component dying, and not why, says most by naming what is missing: that
/// fault's fix leads to the right log. The loss of what starts the node shows in too many ways.
fn excerpt_verdict(table: &EffectTable, cause: &Fault<'_>, effect: &Fault<'_>) -> Option<bool> {
    let shows_loss_of = |fault: &Fault<'_>, exit: &Fault<'_>| {
        let is_missed = |episode: &Episode<'_>| {
            let name = episode.key.component.as_str();
            let component = anatomy().components.get(name);
            !episode.node.is_whole
                && component.is_some_and(|it| !it.starts_node && !it.provides.is_empty())
                && table.of_loss(name).causes.contains_key(&*fault.cause.id)
        };
        exit.cause.is_unknown() && !fault.is_hint && exit.episodes.iter().all(is_missed)
    };
    if shows_loss_of(cause, effect) {
        Some(true)
    } else {
        shows_loss_of(effect, cause).then_some(false)
    }
}
