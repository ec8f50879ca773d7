//! Cuts a site's sightings into episodes, each ending where the fault recovered or went quiet.

mod history;
mod recurrence;
mod restarts;
mod successes;
pub(crate) mod vouching;

use firstfault_anatomy::{Kind, anatomy};
use firstfault_catalog::{Catalog, Cause};
use firstfault_model::{Attributes, ResolutionReason, Severity, Trust};

use self::history::History;
pub(crate) use self::recurrence::LONGEST_RECURRENCE;
pub(crate) use self::successes::watched_successes;
use crate::memory::{Absence, Key, Memory, Node, Site, Track};
use crate::time::{FOREVER, Interval, Millis, SECOND};

/// A success counts only if no failure follows within this time.
pub(crate) const SETTLE: Millis = 10 * SECOND;
/// Failures that were under way may be logged this long after a success.
pub(crate) const STRAGGLE: Millis = 2 * SECOND;
/// A connect into a black hole is logged only when it times out, after 30 s.
pub(crate) const LONGEST_DIAL: Millis = 35 * SECOND;
/// The shortest silence after which a fault that has not lasted its hold time is let go.
const SHORTEST_LAPSE: Millis = 45 * SECOND;

/// One unbroken run of a fault, as one component on one node saw it.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Episode<'m> {
    pub(crate) site: &'m Site,
    pub(crate) node: &'m Node,
    pub(crate) key: &'m Key,
    pub(crate) track: &'m Track,
    pub(crate) course: Progression,
}

/// How an episode went. It depends on more than the track: on successes, and on the time.
#[derive(Debug, Clone, Copy, Hash)]
pub(crate) struct Progression {
    pub(crate) seen: Interval,
    /// The last moment at which the fault may have been there.
    pub(crate) until: Millis,
    pub(crate) end: Option<End>,
    /// When what failed was seen to work, even if it had gone quiet by then.
    pub(crate) recovered_at: Option<Millis>,
    /// When silence after it began to mean something.
    pub(crate) watched_since: Millis,
    /// How long it must last to count.
    pub(crate) hold: Millis,
    pub(crate) has_lasted: bool,
    /// It made its component exit.
    pub(crate) is_fatal: bool,
    /// And that component has not started since; or it is a state that still holds.
    pub(crate) is_down: bool,
    /// Its track's trust, or more if the host vouches for it.
    pub(crate) trust: Trust,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct End {
    pub(crate) at: Millis,
    pub(crate) reason: ResolutionReason,
}

/// The last moment at which a fault that was `seen` may have been there.
pub(crate) fn until(seen: Interval, end: Option<End>) -> Millis {
    match end {
        Some(End { at, reason: ResolutionReason::Recovered }) => at.max(seen.last),
        Some(_) => seen.last,
        None => FOREVER,
    }
}

impl<'m> Episode<'m> {
    /// The name of the node that saw it.
    pub(crate) fn witness(&self) -> &'m str {
        &self.node.name
    }

    pub(crate) fn attributes(&self) -> &'m Attributes {
        &self.key.attributes
    }

    /// Its own, or else that of its `cause`.
    pub(crate) fn severity(&self, cause: &Cause) -> Severity {
        self.attributes().severity.unwrap_or(cause.severity)
    }

    /// Whether other causes of its family would produce all of its lines too.
    pub(crate) fn is_vague(&self) -> bool {
        self.track.last_clear.is_none_or(|at| at < self.course.seen.first)
    }

    /// Whether it is a line that kept coming, and that no rule took for proof.
    pub(crate) fn is_of_template(&self) -> bool {
        self.key.attributes.template.is_some()
    }

    /// Why it is expected, if it is the stop of a node that is out of service.
    pub(crate) fn absence(&self, cause: &Cause) -> Option<Absence> {
        let excuse = self.node.excuse.filter(|it| it.covers(self.course.until));
        excuse.filter(|_| cause.excused_by_drain).map(|it| it.absence)
    }

    /// Whether it keeps its component from working. An add-on that says that it lacks what it needs
    /// runs on, but never becomes ready.
    pub(crate) fn stops_component(&self, cause: &Cause) -> bool {
        let lacks_a_need = || {
            let component = anatomy().components.get(self.key.component.as_str());
            let add_on = component.filter(|it| it.kind == Kind::AddOn);
            add_on.zip(cause.missing.as_ref()).is_some_and(|(it, lost)| it.needs.contains(lost))
        };
        cause.stops || self.course.is_fatal || lacks_a_need()
    }

    /// Whether a check read it from its node's state.
    pub(crate) fn is_read(&self) -> bool {
        self.key.attributes.check.is_some()
    }
}

/// What episodes are judged against.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Context<'m> {
    pub(crate) catalog: &'m Catalog,
    pub(crate) memory: &'m Memory,
    /// The input has ended, so nothing more can contradict a success.
    pub(crate) is_final: bool,
}

impl<'m> Context<'m> {
    pub(crate) fn cause(self, id: &str) -> Option<&'m Cause> {
        self.memory.cause(self.catalog, id)
    }

    /// The episodes of all the tracks of `site`.
    pub(crate) fn episodes(self, site: &'m Site) -> Vec<Episode<'m>> {
        let (Some(cause), Some(node)) =
            (self.cause(&site.cause), self.memory.nodes.get(&site.node))
        else {
            return Vec::new();
        };
        let mut episodes = Vec::new();
        for (key, track) in node.faults.get(&site.cause).into_iter().flatten() {
            let courses = History::new(self, cause, node, key, track).courses();
            episodes.extend(courses.into_iter().map(|course| Episode {
                site,
                node,
                key,
                track,
                course,
            }));
        }
        recurrence::join(cause, node, &mut episodes);
        episodes
    }
}
