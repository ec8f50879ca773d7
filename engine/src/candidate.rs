//! Groups the episodes of one fault, however many nodes, images and addresses they come from.

use std::collections::{BTreeMap, BTreeSet};

use firstfault_catalog::{Cause, Lasts, OnePer, UNKNOWN};
use firstfault_model::{ResolutionReason, Severity};

use crate::blame::Blame;
use crate::episode::{Context, End, Episode, STRAGGLE, episodes, is_each_nodes_own};
use crate::memory::Faults;
use crate::nodes::{Directory, Presence, is_loopback};
use crate::time::{FOREVER, Millis, SECOND, Stretch};
use crate::track::{Grade, Need, Peer};

/// Episodes this far apart still belong to one fault: nodes notice at different times.
const SLACK: Millis = 5 * SECOND;

/// A fault that is going on is logged more often than this, at first.
const FADE: Millis = 15 * SECOND;
/// What a single blow to a host breaks shows within this time.
const ONE_OFF_FADE: Millis = 90 * SECOND;

/// One fault, which may be the root of an incident or a symptom in another's.
#[derive(Debug)]
pub(crate) struct Candidate<'m> {
    pub(crate) cause: &'m Cause,
    /// What proves it. Never empty.
    pub(crate) episodes: Vec<Episode<'m>>,
    /// Echoes and weak lines of the same cause at the same time.
    pub(crate) support: Vec<Episode<'m>>,
    /// It has only weak lines, so it can be a symptom and no more.
    pub(crate) is_weak: bool,
    pub(crate) subjects: BTreeSet<&'m str>,
    pub(crate) seen: Stretch,
    pub(crate) end: Option<End>,
    /// The last moment at which it may have been there.
    pub(crate) until: Millis,
    pub(crate) blame: Blame<'m>,
}

/// The candidates of one cause.
pub(crate) fn candidates<'m>(
    context: Context<'m>,
    directory: &Directory<'m>,
    cause: &'m Cause,
    faults: &'m Faults,
) -> Vec<Candidate<'m>> {
    let all = faults.tracks.iter().flat_map(|(key, track)| episodes(context, cause, key, track));
    let all: Vec<_> = all.collect();
    let strong = all.iter().filter(|episode| episode.key.grade == Grade::Strong);
    let originals: BTreeSet<_> = strong.map(|episode| place(cause, episode)).collect();
    let (proof, lesser): (Vec<_>, Vec<_>) =
        all.into_iter().partition(|episode| match episode.key.grade {
            Grade::Strong => true,
            Grade::Echo => !originals.contains(&place(cause, episode)),
            Grade::Weak => false,
        });

    let of = |episodes, is_weak| Candidate::new(directory, cause, episodes, is_weak);
    let mut candidates: Vec<_> =
        group(cause, proof).into_iter().map(|group| of(group, false)).collect();
    let mut unclaimed = Vec::new();
    for episode in lesser {
        match candidates.iter_mut().find(|candidate| candidate.is_supported_by(&episode)) {
            Some(candidate) => candidate.support.push(episode),
            None => unclaimed.push(episode),
        }
    }
    candidates.extend(group(cause, unclaimed).into_iter().map(|group| of(group, true)));
    candidates
}

/// Where an echo's original would have been seen.
fn place<'m>(cause: &Cause, episode: &Episode<'m>) -> (&'m str, &'m str) {
    let is_told_by_subject = cause.one_per == OnePer::Subject || cause.id == UNKNOWN;
    (&episode.key.node, if is_told_by_subject { &episode.key.subject } else { "" })
}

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
fn group<'m>(cause: &Cause, mut episodes: Vec<Episode<'m>>) -> Vec<Vec<Episode<'m>>> {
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

/// Whether two lines may come from one machine. A paste often names none.
pub(crate) fn is_same_node(a: &str, b: &str) -> bool {
    a == b || a.is_empty() || b.is_empty()
}

impl<'m> Candidate<'m> {
    fn new(
        directory: &Directory<'m>,
        cause: &'m Cause,
        episodes: Vec<Episode<'m>>,
        is_weak: bool,
    ) -> Self {
        let seen =
            episodes.iter().map(|episode| episode.seen).fold(Stretch::untimed(0), Stretch::joined);
        let blame = Blame::of(directory, cause, &episodes);
        let is_shared =
            blame.is_on_server || (cause.one_per != OnePer::Place && !is_each_nodes_own(cause));
        let end = end_of(&episodes, seen, is_shared);
        let until = match end {
            None => FOREVER,
            Some(End { at, reason: ResolutionReason::Recovered }) => at.max(seen.last),
            Some(_) => seen.last,
        };
        let subjects = episodes.iter().map(|episode| episode.key.subject.as_str()).collect();
        Self { cause, episodes, subjects, support: Vec::new(), is_weak, seen, end, until, blame }
    }

    fn is_supported_by(&self, episode: &Episode<'_>) -> bool {
        let is_linked = |own: &Episode<'_>| match self.cause.one_per {
            OnePer::Subject => own.key.subject == episode.key.subject,
            OnePer::Place => is_same_node(&own.key.node, &episode.key.node),
            OnePer::Cluster => true,
        };
        episode.seen.overlaps(self.seen.first - SLACK, self.until + SLACK)
            && self.episodes.iter().any(is_linked)
    }

    /// Whether it has outlasted its hold time, on a node that has no history left to send.
    pub(crate) fn has_lasted(&self) -> bool {
        let counts = |episode: &Episode<'_>| {
            episode.has_lasted && episode.node.presence != Presence::CatchingUp
        };
        !self.is_weak && self.episodes.iter().any(counts)
    }

    /// Whether all its lines could be the words of another cause of its family.
    pub(crate) fn is_vague(&self) -> bool {
        self.episodes.iter().all(|episode| episode.key.is_vague)
    }

    pub(crate) fn family(&self) -> &'m str {
        self.cause.id.split('.').next().unwrap_or_default()
    }

    /// The severity that its cause and its own lines state.
    pub(crate) fn stated_severity(&self) -> Severity {
        let each =
            self.episodes.iter().map(|episode| episode.key.severity.unwrap_or(self.cause.severity));
        let stated = each.max().unwrap_or_default();
        if self.blame.has_spare { stated.min(Severity::Warning) } else { stated }
    }

    /// Whether every sighting says that there is another way, as there is past a dead mirror.
    pub(crate) fn has_fallback(&self) -> bool {
        self.episodes.iter().all(|episode| episode.key.severity == Some(Severity::Warning))
    }

    /// Whether it is about one workload or one mirror, and so cannot be what ails the cluster.
    pub(crate) fn is_one_workloads(&self) -> bool {
        match self.need().filter(|_| self.family() == "registry") {
            Some(need) => need == Need::Workload || self.has_fallback(),
            None => self.stated_severity() == Severity::Info,
        }
    }

    /// Whether etcd still serves in spite of it. An excerpt cannot show that.
    pub(crate) fn is_degradation(&self) -> bool {
        self.family() == "etcd"
            && self.stated_severity() == Severity::Warning
            && self.episodes.iter().all(|episode| episode.node.is_whole)
    }

    /// Whether a service takes no connections at all where it is needed.
    pub(crate) fn is_outage(&self) -> bool {
        let is_shut_out = |episode: &Episode<'_>| {
            let is_refused =
                matches!(episode.key.peer, Some(Peer::Server { is_at_fault: true, .. }));
            (episode.has_lasted || episode.end.is_none())
                && (is_refused || self.cause.id == "etcd.unreachable")
        };
        !self.blame.has_spare && self.episodes.iter().any(is_shut_out)
    }

    /// Whether it was a blip that had stopped being logged before `moment`, and is only waiting to lapse.
    pub(crate) fn had_faded_by(&self, moment: Millis) -> bool {
        let is_blip = |episode: &Episode<'_>| {
            episode.node.is_whole && !episode.is_fatal && !episode.has_lasted
        };
        let is_over = |episode: &Episode<'_>| episode.node.is_whole && !episode.is_fatal;
        // One kill or dropped packet opens at once, and is then only waiting for its quiet.
        let was_one_off = self.family() == "host"
            && self.seen.last + ONE_OFF_FADE < moment
            && self.episodes.iter().all(is_over);
        self.cause.lasts == Lasts::WhileLogged
            && (was_one_off || self.seen.last + FADE < moment && self.episodes.iter().all(is_blip))
    }

    pub(crate) fn is_fatal(&self) -> bool {
        self.episodes.iter().any(|episode| episode.is_fatal)
    }

    /// Who needs the images that it is about, at most. None if it names no image.
    pub(crate) fn need(&self) -> Option<Need> {
        let most =
            self.all_episodes().filter_map(|episode| Some(episode.key.pull.as_ref()?.1)).max();
        most.map(|need| if need == Need::NamedWorkload { Need::Workload } else { need })
    }

    pub(crate) fn all_episodes(&self) -> impl Iterator<Item = &Episode<'m>> {
        self.episodes.iter().chain(&self.support)
    }

    pub(crate) fn count(&self) -> u64 {
        self.all_episodes().fold(0, |sum, episode| sum.saturating_add(episode.seen.count))
    }

    /// The nodes that saw it.
    pub(crate) fn witnesses(&self) -> BTreeSet<&'m str> {
        self.episodes.iter().map(|episode| episode.key.node.as_str()).collect()
    }
}

/// How a fault ended: with the last of its episodes.
///
/// A fault of a service that nodes share also ends when it works for one that it failed for,
/// and no other has failed since. They may be backing off for minutes, or have no more need of it.
fn end_of(episodes: &[Episode<'_>], seen: Stretch, is_shared: bool) -> Option<End> {
    let ends = || episodes.iter().filter_map(|episode| episode.end);
    let final_recovery = ends()
        .filter(|end| end.reason == ResolutionReason::Recovered && end.at + STRAGGLE >= seen.last)
        .max_by_key(|end| end.at);
    let mut unended = episodes.iter().filter(|episode| episode.end.is_none()).peekable();
    if unended.peek().is_none() {
        return final_recovery.or_else(|| ends().max_by_key(|end| end.at));
    }
    final_recovery.filter(|end| {
        let has_stopped = |episode: &Episode<'_>| {
            episode.seen.is_timed() && episode.node.seen_until.is_some_and(|until| until >= end.at)
        };
        is_shared && unended.all(has_stopped)
    })
}
