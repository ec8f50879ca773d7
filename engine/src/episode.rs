//! Cuts a track's sightings into episodes, each ending where the fault recovered or went quiet.

use std::cmp::Reverse;

use firstfault_catalog::{
    COMPONENT_UP, Catalog, Cause, Depth, Lasts, REACHABLE, SAME_IMAGE_PULLED,
};
use firstfault_model::ResolutionReason;

use crate::memory::{ByNode, MANY_IMAGES, Memory};
use crate::nodes::Node;
use crate::special_cases::is_each_nodes_own;
use crate::time::{FOREVER, Millis, SECOND, Stretch, Times, seconds};
use crate::track::{Grade, Key, Peer, Track};

/// A success counts only if no failure follows within this time.
pub(crate) const SETTLE: Millis = 10 * SECOND;
/// A component that has run this long since it started is up. Most bad settings kill one sooner.
const STAYS_UP: Millis = 20 * SECOND;
/// Failures that were under way may be logged this long after a success.
pub(crate) const STRAGGLE: Millis = 2 * SECOND;
/// An exit this soon after a fault is that fault's doing.
const KILLS_WITHIN: Millis = 3 * SECOND;
/// The shortest silence after which a fault that has not lasted its hold time is let go.
const SHORTEST_LAPSE: Millis = 45 * SECOND;

/// The least hold time of a symptom on a node that is coming up.
const STARTING_HOLD: Millis = 150 * SECOND;
/// systemd says that start-up has finished only after the units have begun to log.
const BOOT_IS_LOGGED_WITHIN: Millis = 30 * SECOND;

/// A success that counts anywhere is looked for on the track's own node, and on this many that
/// saw it last.
const MOST_OTHER_NODES: usize = 32;

const BOOT: &str = "boot";
const SIGNS_OF_LIFE: [&str; 2] = ["pod-started", "node-ready"];
pub(crate) const IMAGE_PULLED: &str = "image-pulled";
pub(crate) const DIAL_SUCCESSES: [&str; 2] = ["connect", "probe"];
const UNIT_STARTED: &str = "unit-started";
const UNIT_STOPPED: &str = "unit-stopped";
const UNIT_EXITED: &str = "unit-exited";

/// One unbroken run of a fault, as one component on one node saw it.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Episode<'m> {
    pub(crate) key: &'m Key,
    pub(crate) track: &'m Track,
    pub(crate) node: &'m Node,
    pub(crate) seen: Stretch,
    /// It made its component exit.
    pub(crate) is_fatal: bool,
    /// It has outlasted its cause's hold time.
    pub(crate) has_lasted: bool,
    pub(crate) end: Option<End>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct End {
    pub(crate) at: Millis,
    pub(crate) reason: ResolutionReason,
}

/// The last moment at which a fault that was `seen` may have been there.
pub(crate) fn until(seen: Stretch, end: Option<End>) -> Millis {
    match end {
        Some(End { at, reason: ResolutionReason::Recovered }) => at.max(seen.last),
        Some(_) => seen.last,
        None => FOREVER,
    }
}

impl Episode<'_> {
    pub(crate) fn until(&self) -> Millis {
        until(self.seen, self.end)
    }
}

/// What the episodes of every track are judged against.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Context<'m> {
    pub(crate) catalog: &'m Catalog,
    pub(crate) memory: &'m Memory,
    /// The input has ended, so nothing more can contradict a success.
    pub(crate) is_final: bool,
}

/// The episodes of one track, in order.
pub(crate) fn episodes<'m>(
    context: Context<'m>,
    cause: &Cause,
    key: &'m Key,
    track: &'m Track,
) -> Vec<Episode<'m>> {
    let Some(node) = context.memory.nodes.get(&key.node) else { return Vec::new() };
    let judge = Judge::new(context, cause, key, node);
    let episode = |seen, is_fatal, has_lasted, end| Episode {
        key,
        track,
        node,
        seen,
        is_fatal,
        has_lasted,
        end,
    };
    let mut episodes = Vec::new();
    let mut stretches = track.times.stretches().iter().copied().peekable();
    while let Some(mut seen) = stretches.next() {
        let (hold, mut is_fatal) = (judge.hold(seen.first), key.is_fatal);
        loop {
            is_fatal |= judge.is_followed_by_exit(seen.last);
            let next = stretches.peek().copied();
            let (end, has_lasted) = judge.outcome(seen, hold, is_fatal, next);
            match next.filter(|_| end.is_none()) {
                Some(next) => seen = seen.joined(next),
                None => break episodes.push(episode(seen, is_fatal, has_lasted, end)),
            }
            stretches.next();
        }
    }
    if track.untimed > 0 {
        episodes.push(episode(Stretch::untimed(track.untimed), key.is_fatal, false, None));
    }
    episodes
}

/// Decides when the episodes of one track end.
struct Judge<'a> {
    memory: &'a Memory,
    cause: &'a Cause,
    key: &'a Key,
    node: &'a Node,
    successes: Vec<Success<'a>>,
    starts: Option<&'a Times>,
    stops: Option<&'a Times>,
    exits: Option<&'a Times>,
}

/// When one kind of success was seen, and how long it must then go uncontradicted.
struct Success<'a> {
    times: &'a Times,
    settle: Millis,
    /// Whether that much must be seen to pass, or the end of the input is as good.
    must_wait: bool,
    /// The silence since the last failure that it needs in any case.
    silence: Millis,
    /// How long clients may go on failing after it, before they try again.
    straggle: Millis,
}

impl<'a> Judge<'a> {
    fn new(context: Context<'a>, cause: &'a Cause, key: &'a Key, node: &'a Node) -> Self {
        let of_component = |name| context.memory.marks(name, &key.component)?.get(&key.node);
        let successes = cause.recovers.iter().flat_map(|name| successes(context, cause, name, key));
        Self {
            memory: context.memory,
            cause,
            key,
            node,
            successes: successes.collect(),
            starts: of_component(UNIT_STARTED),
            stops: of_component(UNIT_STOPPED),
            exits: of_component(UNIT_EXITED),
        }
    }

    /// The hold time of an episode that `began` then. A node that is coming up logs most symptoms
    /// for a while, and there is no saying how long its first image pull takes.
    fn hold(&self, began: Millis) -> Millis {
        let hold = seconds(self.cause.hold);
        let last = |name, subject, until| {
            self.memory.marks(name, subject)?.get(&self.key.node)?.last_until(until)
        };
        let booted = last(BOOT, "", began + BOOT_IS_LOGGED_WITHIN);
        let started = booted.max(last(UNIT_STARTED, "kubelet", began));
        let was_up = SIGNS_OF_LIFE.iter().filter_map(|name| last(name, "", began)).max();
        let is_coming_up = started.is_some_and(|at| began < at + STARTING_HOLD)
            && (was_up.is_none() || was_up < booted);
        if is_coming_up && self.cause.depth < Depth::Root { hold.max(STARTING_HOLD) } else { hold }
    }

    fn is_followed_by_exit(&self, moment: Millis) -> bool {
        let exit = self.exits.and_then(|exits| exits.first_from(moment - SECOND));
        self.key.grade == Grade::Strong && exit.is_some_and(|exit| exit <= moment + KILLS_WITHIN)
    }

    /// How the episode that has been `seen` so far ends before `next`, and whether it has lasted.
    fn outcome(
        &self,
        seen: Stretch,
        hold: Millis,
        is_fatal: bool,
        next: Option<Stretch>,
    ) -> (Option<End>, bool) {
        let is_sticky = is_fatal || self.cause.lasts == Lasts::UntilRecovery;
        let horizon = next.map(|next| next.first).or(self.node.seen_until).unwrap_or(seen.last);
        let recovery = self.recovery(seen, is_fatal, next, horizon);

        let has_lasted_as_logged = seen.last - seen.first >= hold;
        let silence = match is_sticky || has_lasted_as_logged {
            true => seconds(self.cause.quiet),
            false => SHORTEST_LAPSE.max(hold).min(seconds(self.cause.quiet)),
        };
        let quiet_at = self.silent_since(seen, is_fatal, next.is_none()) + silence;
        let is_quiet = self.node.is_whole && quiet_at <= horizon;

        let end = match recovery {
            Some((at, true)) if !is_quiet || at <= quiet_at => {
                Some(End { at, reason: ResolutionReason::Recovered })
            }
            _ => is_quiet.then_some(End { at: quiet_at, reason: ResolutionReason::Quiet }),
        };
        let failing_until = recovery.map_or(horizon, |(at, _)| at);
        (end, has_lasted_as_logged || (is_sticky && failing_until - seen.first >= hold))
    }

    /// The first success after `seen` that `next` does not contradict, and whether it has settled.
    fn recovery(
        &self,
        seen: Stretch,
        is_fatal: bool,
        next: Option<Stretch>,
        horizon: Millis,
    ) -> Option<(Millis, bool)> {
        let judged = |at: Millis, settle: Millis, sure_at: Millis| match next {
            Some(next) => (at + settle <= next.first).then_some((at, true)),
            None => Some((at, sure_at <= horizon)),
        };
        let by_success = self.successes.iter().filter_map(|success| {
            // A service that comes back may say so in the very instant of its last complaint.
            let earliest = seen.first + Millis::from(success.straggle == 0);
            let from = |straggle: Millis| (seen.last - straggle).max(earliest);
            let prompt = success.times.first_from(from(STRAGGLE));
            let at =
                prompt.or_else(|| success.times.first_from(from(success.straggle)))?.max(seen.last);
            let settled =
                if success.must_wait || prompt.is_none() { at + success.settle } else { -FOREVER };
            judged(at, success.settle, settled.max(seen.last + success.silence))
        });
        let restart_cures = is_fatal || self.cause.recovers.iter().any(|name| name == COMPONENT_UP);
        let by_restart = self.lasting_start(seen.last).filter(|_| restart_cures);
        let by_restart = by_restart.and_then(|start| judged(start, STAYS_UP, start + STAYS_UP));
        by_success.chain(by_restart).min_by_key(|(at, has_settled)| (!has_settled, *at))
    }

    /// The component's first start after `moment` that no stop or exit soon follows.
    fn lasting_start(&self, moment: Millis) -> Option<Millis> {
        let stays_up = |start: Millis| {
            let downs = [self.exits, self.stops].into_iter().flatten();
            downs
                .filter_map(|times| times.first_from(start + 1))
                .all(|down| down > start + STAYS_UP)
        };
        let starts = self.starts?.stretches();
        let later = &starts[starts.partition_point(|start| start.last <= moment)..];
        later.iter().map(|start| start.last).find(|start| stays_up(*start))
    }

    /// When silence began to mean something: not while the component is dead or the agent blind.
    fn silent_since(&self, seen: Stretch, is_fatal: bool, is_latest: bool) -> Millis {
        let has_exited = is_fatal && self.is_followed_by_exit(seen.last);
        let restarted = self.starts.and_then(|starts| starts.first_from(seen.last + 1));
        let running_since = if has_exited { restarted.unwrap_or(FOREVER) } else { seen.last };
        running_since.max(if is_latest { self.node.blind_until } else { 0 })
    }
}

/// The sightings that the name `name` in a cause's `recovers` stands for, for one track.
fn successes<'a>(context: Context<'a>, cause: &Cause, name: &str, key: &Key) -> Vec<Success<'a>> {
    let memory = context.memory;
    let dialled = key.address().unwrap_or(&key.subject);
    let found: Vec<&ByNode> = match name {
        COMPONENT_UP => Vec::new(),
        REACHABLE => DIAL_SUCCESSES.iter().filter_map(|name| memory.marks(name, dialled)).collect(),
        SAME_IMAGE_PULLED => {
            let image = key.pull.as_ref().map_or(&key.subject, |(image, _)| image);
            // Where images were folded together, a pull of any from their registry must do.
            let subject = image.strip_suffix(MANY_IMAGES).unwrap_or(image);
            memory.marks(IMAGE_PULLED, subject).into_iter().collect()
        }
        IMAGE_PULLED => {
            let image = key.pull.as_ref().map(|(image, _)| image.as_str());
            let registry =
                image.map_or(key.subject.as_str(), firstfault_catalog::registry_of_image);
            memory.marks(name, registry).into_iter().collect()
        }
        _ => ["", &key.subject].iter().filter_map(|subject| memory.marks(name, subject)).collect(),
    };
    let meaning = context.catalog.success(name);
    let stated = meaning.and_then(|meaning| meaning.settle).map(seconds);
    let settle = stated.unwrap_or(SETTLE);
    let straggle = meaning.map_or(0, |meaning| seconds(meaning.straggle));
    let (must_wait, silence) = (!context.is_final, stated.unwrap_or(0));
    // The client that a server complains of recovers on its own node.
    let counts_anywhere = meaning.is_some_and(|meaning| meaning.anywhere)
        && (key.peer.is_some() || !is_each_nodes_own(cause))
        || matches!(key.peer, Some(Peer::Client(_)));
    let on_nodes = |nodes: &'a ByNode| {
        let others = if counts_anywhere { latest(nodes) } else { Vec::new() };
        others.into_iter().chain(nodes.get(&key.node))
    };
    found
        .into_iter()
        .flat_map(on_nodes)
        .map(|times| Success { times, settle, must_wait, silence, straggle })
        .collect()
}

/// The sightings of the nodes that saw something last.
fn latest(nodes: &ByNode) -> Vec<&Times> {
    let mut all: Vec<_> = nodes.values().collect();
    if all.len() > MOST_OTHER_NODES {
        all.select_nth_unstable_by_key(MOST_OTHER_NODES, |times| Reverse(times.last()));
        all.truncate(MOST_OTHER_NODES);
    }
    all
}
