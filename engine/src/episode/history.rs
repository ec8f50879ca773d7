//! Decides where the episodes of one track end, and whether they have lasted.

use firstfault_anatomy::anatomy;
use firstfault_catalog::{Cause, Depth, Lasts, Recovery, signal};
use firstfault_model::{Form, ResolutionReason, State, Strength};

use super::restarts::Restarts;
use super::successes::{Success, successes};
use super::{Context, End, Progression, SHORTEST_LAPSE, STRAGGLE, until, vouching};
use crate::memory::{Key, Marks, Node, Track};
use crate::time::{FOREVER, Interval, Millis, SECOND, Times, seconds};

/// A component that has run this long since it started is up. Most bad settings kill one sooner.
const STAYS_UP: Millis = 20 * SECOND;
/// An exit this soon after a fault is that fault's doing.
const KILLS_WITHIN: Millis = 3 * SECOND;
/// The least hold time of a symptom on a node that is coming up.
const STARTING_HOLD: Millis = 150 * SECOND;
/// A boot is logged only after the units have begun to log.
const BOOT_IS_LOGGED_WITHIN: Millis = 30 * SECOND;
/// The events of one check's report are this close, once the collector has corrected their times.
const SAME_REPORT: Millis = SECOND / 2;
/// A state that is back within this time of a look that missed it was never over.
const READING_SETTLES: Millis = 4 * SECOND;

/// One track, beside all that happened to its component and all that would end it.
pub(super) struct History<'a> {
    marks: &'a Marks,
    cause: &'a Cause,
    node: &'a Node,
    key: &'a Key,
    track: &'a Track,
    /// Whatever would have shown the fault, or its end, has been seen up to this moment.
    seen_until: Option<Millis>,
    successes: Vec<Success<'a>>,
    restarts: Restarts<'a>,
    starts: Option<&'a Times>,
    stops: Option<&'a Times>,
    exits: Option<&'a Times>,
}

/// An episode as far as it has been followed.
#[derive(Clone, Copy)]
struct Run {
    seen: Interval,
    hold: Millis,
    is_fatal: bool,
    /// The time between its last two sightings.
    gap: Millis,
}

/// A success that no failure contradicts.
#[derive(Clone, Copy)]
struct LastSuccess {
    at: Millis,
    has_settled: bool,
}

impl<'a> History<'a> {
    pub(super) fn new(
        context: Context<'a>,
        cause: &'a Cause,
        node: &'a Node,
        key: &'a Key,
        track: &'a Track,
    ) -> Self {
        let marks = &context.memory.marks;
        let of_component = |name| marks.on_node(name, &key.component, &node.name);
        Self {
            marks,
            cause,
            node,
            key,
            track,
            seen_until: match cause.is_verdict() {
                true => Some(context.memory.node_table.listed_at),
                false => node.seen_until,
            },
            successes: successes(context, cause, node, key),
            restarts: Restarts::of(marks, cause, &node.name, key),
            starts: of_component(signal::STARTED),
            stops: of_component(signal::STOPPED),
            exits: of_component(signal::EXITED),
        }
    }

    /// How each episode went, in order.
    pub(super) fn courses(&self) -> Vec<Progression> {
        let mut courses = Vec::new();
        let is_fatal = self.key.attributes.is_fatal;
        let mut stretches = self.track.times.stretches().iter().copied().peekable();
        while let Some(seen) = stretches.next() {
            let mut run = Run { seen, hold: self.hold(seen.first), is_fatal, gap: 0 };
            let course = loop {
                run.is_fatal |= self.is_followed_by_exit(run.seen.last);
                let course = self.course(run, stretches.peek().copied());
                let Some(next) = stretches.next_if(|_| course.end.is_none()) else { break course };
                // Two short outages that were both meant do not add up to a long one.
                let wait = self.restarts.wait(next.first, run.seen.last);
                if let Some(wait) = wait.filter(|_| !course.has_lasted) {
                    run.hold = run.hold.max(next.first - run.seen.first + wait);
                }
                (run.gap, run.seen) = (next.first - run.seen.last, run.seen.joined(next));
            };
            courses.push(course);
        }
        if self.track.untimed > 0 {
            courses.push(self.unended(Interval::untimed(self.track.untimed), 0, is_fatal));
        }
        for course in &mut courses {
            course.trust =
                vouching::trust_during(self.marks, self.cause, self.node, self.key, course.seen);
        }
        courses
    }

    /// The hold time of an episode that `began` then. A node that is coming up logs most symptoms
    /// for a while, and there is no saying how long its first image pull takes.
    fn hold(&self, began: Millis) -> Millis {
        let hold = seconds(self.cause.hold);
        if self.track.rebuilt_from == Some(State::Open) {
            return 0;
        }
        let hold = hold.max(self.restarts.wait(began, Millis::MIN).unwrap_or(0));
        if self.cause.depth == Depth::Root {
            return hold;
        }
        let last = |name, subject, until| {
            self.marks.on_node(name, subject, &self.node.name)?.last_until(until)
        };
        let booted = last(signal::BOOT, "", began + BOOT_IS_LOGGED_WITHIN);
        let starters = anatomy().components.iter().filter(|(_, component)| component.starts_node);
        let started =
            starters.map(|(name, _)| last(signal::STARTED, name, began)).fold(booted, Ord::max);
        let was_up = signal::NODE_IS_UP.iter().filter_map(|name| last(name, "", began)).max();
        let is_coming_up = started.is_some_and(|at| began < at + STARTING_HOLD)
            && (was_up.is_none() || was_up < booted);
        if is_coming_up { hold.max(STARTING_HOLD) } else { hold }
    }

    fn is_followed_by_exit(&self, moment: Millis) -> bool {
        let exit = self.exits.and_then(|exits| exits.first_from(moment - SECOND));
        self.key.attributes.strength >= Strength::Evidence
            && exit.is_some_and(|exit| exit <= moment + KILLS_WITHIN)
    }

    fn unended(&self, seen: Interval, hold: Millis, is_fatal: bool) -> Progression {
        Progression {
            seen,
            until: FOREVER,
            end: None,
            recovered_at: None,
            watched_since: seen.last,
            hold,
            has_lasted: false,
            is_fatal,
            is_down: false,
            trust: self.key.attributes.trust,
        }
    }

    /// How `run` stands just before the `next` sighting, or now if there is none.
    fn course(&self, run: Run, next: Option<Interval>) -> Progression {
        if let Some(check) = &self.key.attributes.check {
            return self.course_of_reading(check, run, next);
        }
        let Run { seen, hold, is_fatal, .. } = run;
        let is_state = self.key.attributes.form == Form::State;
        let is_sticky = is_fatal || is_state || self.cause.lasts == Lasts::UntilRecovery;
        let horizon = next.map(|next| next.first).or(self.seen_until).unwrap_or(seen.last);
        let worked = self.recovery(run, next, horizon);
        let recovered_at = worked.filter(|worked| worked.has_settled).map(|worked| worked.at);

        let has_lasted_as_logged = seen.last - seen.first >= hold;
        let silence = match is_sticky || has_lasted_as_logged {
            true => seconds(self.cause.quiet),
            false => SHORTEST_LAPSE.max(hold).min(seconds(self.cause.quiet)),
        };
        let has_exited = is_fatal && self.is_followed_by_exit(seen.last);
        let watched_since = self.watched_since(seen.last, has_exited, next.is_none());
        // A blip lapses even if its component is then stopped.
        let lapses = !has_lasted_as_logged && !has_exited;
        let quiet_at =
            silence + if lapses { seen.last.max(self.blind_until(next)) } else { watched_since };
        let is_quiet = self.node.is_whole && !is_state && quiet_at <= horizon;

        let end = match recovered_at {
            Some(at) if !is_quiet || at <= quiet_at => {
                Some(End { at, reason: ResolutionReason::Recovered })
            }
            _ => is_quiet.then_some(End { at: quiet_at, reason: ResolutionReason::Quiet }),
        };
        let failing_until = worked.map_or(horizon, |worked| worked.at);
        Progression {
            until: until(seen, end),
            end,
            recovered_at,
            has_lasted: has_lasted_as_logged || is_sticky && failing_until - seen.first >= hold,
            watched_since,
            is_down: has_exited && watched_since == FOREVER && end.is_none(),
            ..self.unended(seen, hold, is_fatal)
        }
    }

    /// The same for a state that `check` reads. Only that check's reports count: it has lasted
    /// when they have shown it for long enough, and is over at the first that does not.
    fn course_of_reading(&self, check: &str, run: Run, next: Option<Interval>) -> Progression {
        let Run { seen, hold, .. } = run;
        let horizon = next.map(|next| next.first).or(self.seen_until);
        let reports = self.marks.on_node(signal::STATE_READ, check, &self.node.name);
        let gone = reports.and_then(|reports| reports.first_from(seen.last + SAME_REPORT));
        let gone = gone.filter(|at| Some(at + READING_SETTLES) <= horizon);
        let end = gone.map(|at| End { at, reason: ResolutionReason::Recovered });
        Progression {
            until: until(seen, end),
            end,
            recovered_at: gone,
            has_lasted: seen.last - seen.first >= hold,
            is_down: end.is_none(),
            // It is not reported at every look, but held until one did not show it.
            ..self.unended(Interval { last: gone.unwrap_or(seen.last), ..seen }, hold, false)
        }
    }

    /// When silence after a sighting at `moment` began to mean something: not while the component
    /// is dead or stopped, or the agent blind. Only an episode that `is_latest` is still in doubt.
    fn watched_since(&self, moment: Millis, has_exited: bool, is_latest: bool) -> Millis {
        let start_from =
            |moment| self.starts.and_then(|starts| starts.first_from(moment)).unwrap_or(FOREVER);
        let mut since = if has_exited { start_from(moment + 1) } else { moment };
        if !is_latest {
            return since;
        }
        let mut stops = self.stops.into_iter().flat_map(Times::stretches).map(|stop| stop.last);
        while let Some(stop) = stops
            .find(|stop| *stop >= since)
            .filter(|stop| *stop < since + seconds(self.cause.quiet))
        {
            since = start_from(stop);
        }
        since.max(self.node.blind_until)
    }

    /// When the agent was last blind, if there is no `next` sighting to show that it could see.
    fn blind_until(&self, next: Option<Interval>) -> Millis {
        if next.is_none() { self.node.blind_until } else { 0 }
    }

    /// The first success after `run` that `next` does not contradict.
    fn recovery(&self, run: Run, next: Option<Interval>, horizon: Millis) -> Option<LastSuccess> {
        let seen = run.seen;
        // It is contradicted by a failure before `settled_at`, and is sure once `sure_at` has passed.
        let judged = |at: Millis, settled_at: Millis, sure_at: Millis| match next {
            Some(next) => {
                (settled_at <= next.first).then_some(LastSuccess { at, has_settled: true })
            }
            None => Some(LastSuccess { at, has_settled: sure_at <= horizon }),
        };
        let by_success = self.successes.iter().filter_map(|success| {
            // A service that comes back may say so in the very instant of its last complaint.
            let earliest = seen.first + Millis::from(success.straggle == 0);
            let from =
                |straggle: Millis| success.times.first_from((seen.last - straggle).max(earliest));
            let prompt = from(STRAGGLE);
            let at = prompt.or_else(|| from(success.straggle))?.max(seen.last);
            let silent_at = success.silent_at(seen.last, run.gap, self.blind_until(next));
            let settled_at = silent_at.max(at + success.settle);
            judged(
                at,
                settled_at,
                if success.must_wait || prompt.is_none() { settled_at } else { silent_at },
            )
        });
        let restart_cures = run.is_fatal || self.cause.is_ended_by(Recovery::ComponentUp);
        let by_restart = self.lasting_start(seen.last).filter(|_| restart_cures);
        let by_restart =
            by_restart.and_then(|start| judged(start, start + STAYS_UP, start + STAYS_UP));
        by_success.chain(by_restart).min_by_key(|worked| (!worked.has_settled, worked.at))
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
}
