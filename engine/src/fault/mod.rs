//! One fault, however many nodes, images and addresses its episodes come from.

mod blame;
mod grouping;
mod severity;

use std::collections::{BTreeMap, BTreeSet};

use firstfault_anatomy::{Quorum, anatomy};
use firstfault_catalog::{Cause, Depth, Lasts, OnePer, Recovery};
use firstfault_model::{Cut, Entity, Form, ResolutionReason, Severity, Strength, Trust};

pub(crate) use self::blame::{Blame, is_relayed, other_end};
pub(crate) use self::grouping::{Link, links};
use self::grouping::{Supported, group};
use self::severity::Weight;
use crate::address::is_loopback;
use crate::episode::{Context, End, Episode, LONGEST_DIAL, STRAGGLE, until};
use crate::memory::{Absence, Presence, Site};
use crate::time::{FOREVER, Interval, MINUTE, Millis, SECOND};

/// Two lasting failures that begin further apart than this may well be unrelated.
pub(crate) const SAME_ONSET: Millis = 2 * MINUTE;
/// A fault that is going on is logged more often than this, at first.
const FADE: Millis = 15 * SECOND;
/// What a single blow to a host breaks shows within this time.
const ONE_OFF_FADE: Millis = 90 * SECOND;

/// One fault, which may be the root of an incident or a symptom in another's.
///
/// What the graph asks of every pair is worked out once, since a fault may have thousands of episodes.
#[derive(Debug)]
pub(crate) struct Fault<'m> {
    pub(crate) cause: &'m Cause,
    /// What proves it, by node. Never empty.
    pub(crate) episodes: Vec<Episode<'m>>,
    /// Echoes and hints of the same cause at the same time.
    pub(crate) support: Vec<Episode<'m>>,
    /// It has only hints, so it can be a symptom and no more.
    pub(crate) is_hint: bool,
    pub(crate) subjects: BTreeSet<&'m str>,
    /// The nodes that saw it.
    pub(crate) witnesses: BTreeSet<&'m str>,
    /// The components that it keeps from working.
    pub(crate) stopped: BTreeSet<&'m str>,
    pub(crate) seen: Interval,
    pub(crate) end: Option<End>,
    /// The last moment at which it may have been there.
    pub(crate) until: Millis,
    /// After this it is only waiting to lapse, and starts nothing new.
    pub(crate) fades_at: Millis,
    pub(crate) blame: Blame<'m>,
    pub(crate) weight: Weight,
    /// It has outlasted its hold time, on a node that has no history left to send.
    pub(crate) has_lasted: bool,
    /// It made a component exit.
    pub(crate) is_fatal: bool,
    /// And that component is still down; or a check still reads it.
    pub(crate) is_down: bool,
    /// Its first moment is when it began, and not just when it was noticed.
    pub(crate) has_exact_onset: bool,
    /// A check read it from a node's state.
    pub(crate) is_read: bool,
    /// All its lines could be the words of another cause of its family.
    pub(crate) is_vague: bool,
    /// All its witnesses' logs are whole, and none is an excerpt.
    pub(crate) is_in_whole_logs: bool,
    /// No witness's agent is there to say how it goes on.
    pub(crate) is_unwatched: bool,
    /// A service takes no connections at all where it is needed.
    pub(crate) is_outage: bool,
    /// Why it is expected, if it is the stop of one node that is out of service.
    pub(crate) absence: Option<Absence>,
}

/// The faults at `sites`, which are in order of cause.
pub(crate) fn faults<'m>(context: Context<'m>, sites: &'m [Site]) -> Vec<Fault<'m>> {
    let of_cause = |sites: &'m [Site]| {
        let episodes = sites.iter().flat_map(|site| context.episodes(site)).collect();
        Some(of_cause(context, context.cause(&sites[0].cause)?, episodes))
    };
    sites.chunk_by(|a, b| a.cause == b.cause).filter_map(of_cause).flatten().collect()
}

fn of_cause<'m>(
    context: Context<'m>,
    cause: &'m Cause,
    episodes: Vec<Episode<'m>>,
) -> Vec<Fault<'m>> {
    // A failed pull is about its registry, whoever chose the image. A tenant's other words must
    // not be mixed with the host's.
    let is_tenants = |episode: &Episode<'_>| {
        episode.course.trust == Trust::Tenant && episode.node.is_whole && !cause.traits.about_images
    };
    let (mut tenants, hosts): (Vec<_>, Vec<_>) = episodes.into_iter().partition(is_tenants);
    // An expected stop is each node's own, and no part of what people are paged for.
    let (expected, hosts): (Vec<_>, Vec<_>) =
        hosts.into_iter().partition(|episode| episode.absence(cause).is_some());
    let mut faults = of_one_trust(context, cause, hosts);
    for on_node in expected.chunk_by(|a, b| a.site == b.site) {
        faults.extend(of_one_trust(context, cause, on_node.to_vec()));
    }
    if !tenants.is_empty() {
        // Where the host sees the same fault, a tenant's lines about it are no second one.
        let groups = faults.iter().filter(|fault| !fault.is_hint).map(|fault| &fault.episodes[..]);
        let known = Supported::new(cause, groups);
        tenants.retain(|episode| known.by(episode).is_none());
    }
    faults.extend(of_one_trust(context, cause, tenants));
    faults
}

fn of_one_trust<'m>(
    context: Context<'m>,
    cause: &'m Cause,
    episodes: Vec<Episode<'m>>,
) -> Vec<Fault<'m>> {
    // Where an echo's original would have been seen.
    let place = |episode: &Episode<'m>| {
        let is_told_by_subject = cause.one_per == OnePer::Subject || cause.is_generic();
        (episode.witness(), if is_told_by_subject { episode.key.subject.as_str() } else { "" })
    };
    let evidence =
        episodes.iter().filter(|episode| episode.attributes().strength >= Strength::Evidence);
    let originals: BTreeSet<_> = evidence.map(place).collect();
    let (proof, lesser): (Vec<_>, Vec<_>) =
        episodes.into_iter().partition(|episode| match episode.attributes().strength {
            Strength::Proof | Strength::Evidence => true,
            Strength::Echo => !originals.contains(&place(episode)),
            Strength::Hint => false,
        });

    let groups = group(cause, proof);
    let (mut support, mut unclaimed) = (vec![Vec::new(); groups.len()], Vec::new());
    if !lesser.is_empty() {
        let supported = Supported::new(cause, groups.iter().map(Vec::as_slice));
        for episode in lesser {
            supported
                .by(&episode)
                .map_or(&mut unclaimed, |index| &mut support[index])
                .push(episode);
        }
    }
    let proven =
        groups.into_iter().zip(support).map(|(episodes, support)| (episodes, support, false));
    let hints = group(cause, unclaimed).into_iter().map(|episodes| (episodes, Vec::new(), true));
    let fault =
        |(episodes, support, is_hint)| Fault::new(context, cause, episodes, support, is_hint);
    proven.chain(hints).map(fault).collect()
}

impl<'m> Fault<'m> {
    pub(crate) fn new(
        context: Context<'m>,
        cause: &'m Cause,
        mut episodes: Vec<Episode<'m>>,
        support: Vec<Episode<'m>>,
        is_hint: bool,
    ) -> Self {
        episodes.sort_by_key(Episode::witness);
        let any = |holds: &dyn Fn(&Episode<'m>) -> bool| episodes.iter().any(holds);
        let all = |holds: &dyn Fn(&Episode<'m>) -> bool| episodes.iter().all(holds);
        let seen =
            episodes.iter().map(|e| e.course.seen).fold(Interval::untimed(0), Interval::joined);
        let blame = Blame::of(context.memory, cause, &episodes);
        let end = end_of(cause, &episodes, seen, &blame);
        let stopping = episodes.iter().filter(|episode| episode.stops_component(cause));

        let (is_fatal, is_in_whole_logs) = (any(&|e| e.course.is_fatal), all(&|e| e.node.is_whole));
        let is_read = any(&Episode::is_read);
        let fade = match () {
            () if is_read => FOREVER,
            () if cause.lasts != Lasts::WhileLogged || is_fatal || !is_in_whole_logs => FOREVER,
            () if all(&|episode| !episode.course.has_lasted) => FADE,
            // A single blow opens at once, and is then only waiting for its quiet.
            () if cause.traits.one_off => ONE_OFF_FADE,
            () => FOREVER,
        };
        // A member of a quorum that cannot be reached is as good as down.
        let is_any_failure_closed =
            is_about_reach(cause) && quorum_of(cause) == Some(Quorum::Majority);
        let is_shut_out = |episode: &Episode<'_>| {
            (episode.course.has_lasted || episode.course.end.is_none())
                && (is_any_failure_closed
                    || matches!(episode.attributes().entity, Entity::Endpoint(_)))
        };
        Self {
            cause,
            is_hint,
            subjects: episodes.iter().map(|episode| episode.key.subject.as_str()).collect(),
            witnesses: episodes.iter().map(Episode::witness).collect(),
            stopped: stopping.map(|episode| episode.key.component.as_str()).collect(),
            seen,
            end,
            until: until(seen, end),
            fades_at: seen.last + fade,
            weight: Weight::of(cause, &episodes, &support, &blame),
            has_lasted: !is_hint
                && any(&|e| e.course.has_lasted && e.node.presence != Presence::CatchingUp),
            is_fatal,
            is_down: any(&|episode| episode.course.is_down),
            has_exact_onset: all(&|e| {
                e.attributes().form == Form::State && !e.is_read() && e.track.rebuilt_from.is_none()
            }),
            is_read,
            is_vague: all(&|episode| episode.is_vague()),
            is_in_whole_logs,
            is_unwatched: all(&|episode| !episode.node.is_present()),
            is_outage: !blame.has_spare && any(&is_shut_out),
            absence: episodes[0].absence(cause),
            blame,
            episodes,
            support,
        }
    }

    /// Whether `node` may be one of its witnesses. A paste often names none.
    pub(crate) fn is_seen_on(&self, node: &str) -> bool {
        node.is_empty() || self.witnesses.contains("") || self.witnesses.contains(node)
    }

    /// The episodes that `node` saw.
    pub(crate) fn episodes_on(&self, node: &str) -> &[Episode<'m>] {
        let from = self.episodes.partition_point(|episode| episode.witness() < node);
        let rest = &self.episodes[from..];
        &rest[..rest.partition_point(|episode| episode.witness() == node)]
    }

    pub(crate) fn all_episodes(&self) -> impl Iterator<Item = &Episode<'m>> {
        self.episodes.iter().chain(&self.support)
    }

    pub(crate) fn count(&self) -> u64 {
        self.all_episodes().fold(0, |sum, episode| sum.saturating_add(episode.course.seen.count))
    }

    /// The connections that it breaks, on any of its nodes.
    pub(crate) fn cuts(&self) -> impl Iterator<Item = &'m Cut> {
        self.episodes.iter().flat_map(|episode| &episode.attributes().cuts)
    }

    /// Whether it is of the family of `other`, or cuts the way to the service that that is about.
    pub(crate) fn is_in_service_of(&self, other: &Self) -> bool {
        let mut services = self.cuts().filter_map(|cut| anatomy().service_in(cut.role?));
        self.cause.family() == other.cause.family()
            || services.any(|(name, _)| other.cause.traits.service.as_deref() == Some(name))
    }

    /// Whether all that is known is that a component keeps logging errors.
    pub(crate) fn is_novel(&self) -> bool {
        self.cause.is_unknown() && self.episodes.iter().all(Episode::is_of_template)
    }

    /// Whether a shared service still serves in spite of it. An excerpt cannot show that.
    pub(crate) fn is_degradation(&self) -> bool {
        self.cause.traits.service.is_some()
            && self.weight.stated == Severity::Warning
            && self.is_in_whole_logs
    }

    /// Any busy service is slow now and then, so that explains only what nothing else does.
    pub(crate) fn is_slowness(&self) -> bool {
        self.is_degradation() && !self.blame.has_spare && self.cause.depth == Depth::Root
    }

    /// Whether it is that too few of a service's members are left.
    pub(crate) fn is_loss_of_quorum(&self) -> bool {
        let missing = self.cause.missing.as_deref();
        missing.and_then(|service| anatomy().quorum_of(service)) == Some(Quorum::Majority)
    }

    /// Whether it is that members of the service in which `other` is a fault cannot be reached.
    pub(crate) fn is_about_members_of(&self, other: &Self) -> bool {
        is_about_reach(self.cause) && self.cause.family() == other.cause.family()
    }
}

/// Whether `cause` is that something cannot be reached.
pub(crate) fn is_about_reach(cause: &Cause) -> bool {
    cause.is_ended_by(Recovery::Reachable)
}

fn quorum_of(cause: &Cause) -> Option<Quorum> {
    anatomy().quorum_of(cause.traits.service.as_deref()?)
}

/// Whether `cause` is a state of a service that all nodes share, and not of the node that logs it.
pub(crate) fn is_about_shared_service(cause: &Cause) -> bool {
    let is_shared = |service: &String| anatomy().quorum_of(service).is_some();
    cause.breaks.iter().any(is_shared) || cause.missing.as_ref().is_some_and(is_shared)
}

/// How a fault ended: when each of its nodes has recovered, or gone quiet.
///
/// An episode may wait long for a success of its own, since clients back off for minutes or have no
/// more need of what failed. So it ends too when the same thing works again for its own node, or
/// when the server that was at fault works again for any node.
fn end_of(
    cause: &Cause,
    episodes: &[Episode<'_>],
    seen: Interval,
    blame: &Blame<'_>,
) -> Option<End> {
    let is_recovery = |end: &End| end.reason == ResolutionReason::Recovered;
    let ends = || episodes.iter().filter_map(|episode| episode.course.end);
    let final_recovery = ends()
        .filter(|end| is_recovery(end) && end.at + STRAGGLE >= seen.last)
        .max_by_key(|end| end.at);
    let mut unended = episodes.iter().filter(|episode| episode.course.end.is_none()).peekable();
    if unended.peek().is_none() {
        return final_recovery.or_else(|| ends().max_by_key(|end| end.at));
    }
    let end = final_recovery?;
    let (mut by_node, mut servers) = (BTreeMap::new(), BTreeSet::new());
    for episode in episodes {
        if let Some(End { at, .. }) = episode.course.end.filter(is_recovery) {
            let latest = by_node.entry(episode.witness()).or_insert(at);
            *latest = at.max(*latest);
            servers.insert(episode.key.address());
        }
    }
    let is_one_thing = cause.one_per != OnePer::Place && !cause.traits.per_node;
    let is_over = |episode: &Episode<'_>| {
        let (seen, address) = (episode.course.seen, episode.key.address());
        let works_there =
            by_node.get(episode.witness()).is_some_and(|at| at + STRAGGLE >= seen.last);
        // A node that could not reach the server may be cut off still, and only slow to say so.
        let is_path = matches!(episode.attributes().entity, Entity::Path(_));
        let may_be_cut_off = is_path && episode.node.seen_until < Some(seen.last + LONGEST_DIAL);
        let server_works =
            (servers.contains(&address) || address.is_none_or(is_loopback)) && !may_be_cut_off;
        (is_one_thing && works_there || blame.is_on_server && server_works)
            && seen.is_timed()
            && !episode.is_read()
            && episode.node.seen_until >= Some(end.at)
    };
    unended.all(is_over).then_some(end)
}
