//! One fault, however many nodes, images and addresses its episodes come from.

use std::collections::BTreeSet;

use firstfault_catalog::{Cause, Lasts, OnePer, UNKNOWN};
use firstfault_model::{ResolutionReason, Severity};

use crate::blame::Blame;
use crate::episode::{Context, End, Episode, STRAGGLE, episodes, until};
use crate::grouping::{SLACK, group};
use crate::memory::Faults;
use crate::nodes::{Directory, Presence};
use crate::special_cases::is_each_nodes_own;
use crate::time::{Millis, SECOND, Stretch};
use crate::track::{Grade, Key, Need};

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
    /// The nodes that saw it.
    pub(crate) witnesses: BTreeSet<&'m str>,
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
        Self {
            cause,
            support: Vec::new(),
            is_weak,
            subjects: episodes.iter().map(|episode| episode.key.subject.as_str()).collect(),
            witnesses: episodes.iter().map(|episode| episode.key.node.as_str()).collect(),
            episodes,
            seen,
            end,
            until: until(seen, end),
            blame,
        }
    }

    fn is_supported_by(&self, episode: &Episode<'_>) -> bool {
        let Key { subject, node, .. } = episode.key;
        episode.seen.overlaps(self.seen.first - SLACK, self.until + SLACK)
            && match self.cause.one_per {
                OnePer::Subject => self.subjects.contains(subject.as_str()),
                OnePer::Place => self.is_seen_on(node),
                OnePer::Cluster => true,
            }
    }

    /// Whether `node` may be one of its witnesses. A paste often names none.
    pub(crate) fn is_seen_on(&self, node: &str) -> bool {
        node.is_empty() || self.witnesses.contains("") || self.witnesses.contains(node)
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

    /// Whether it was a blip that had stopped being logged before `moment`, and is only waiting to lapse.
    pub(crate) fn had_faded_by(&self, moment: Millis) -> bool {
        let is_blip = |episode: &Episode<'_>| {
            episode.node.is_whole && !episode.is_fatal && !episode.has_lasted
        };
        let is_over = |episode: &Episode<'_>| episode.node.is_whole && !episode.is_fatal;
        // A single blow opens at once, and is then only waiting for its quiet.
        let was_one_off = self.may_be_one_off()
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
