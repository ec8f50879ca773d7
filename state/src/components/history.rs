//! How a component's last runs ended.

use firstfault_catalog::signal;
use firstfault_model::Event;
use jiff::Timestamp;

use super::{condition, seconds_between};
use crate::Condition;

/// A run of fewer seconds than this is part of a crash loop.
const SHORT_RUN: i64 = 120;
/// So many short runs in a row are one.
const LOOP: usize = 3;
/// It is over once a run has lasted twice as long as the last, or for this many seconds.
const STABLE: i64 = 25;

/// A run that ended though nobody asked for that.
#[derive(Debug, Clone)]
pub(super) struct Crash {
    pub(super) time: Timestamp,
    /// How many seconds it ran, if that is known.
    pub(super) length: Option<i64>,
    /// Such as `exited with status 1/FAILURE`.
    pub(super) how: Option<String>,
}

#[derive(Debug, Clone, Default)]
pub(super) struct History {
    /// The latest in a row, oldest first.
    crashes: Vec<Crash>,
    started: Option<Timestamp>,
    /// When it was stopped, if that is the last thing that happened to it.
    pub(super) stopped: Option<Timestamp>,
    /// The user who asked for that, since its last start.
    pub(super) stopped_by: Option<String>,
}

impl History {
    /// What systemd said of the unit of `component` since the `boot`.
    pub(super) fn of_unit(changes: &[Event], component: &str, boot: Option<Timestamp>) -> Self {
        let mut history = Self::default();
        for change in changes.iter().filter(|it| it.signal.subject == component) {
            let Some(time) = change.last.filter(|time| Some(*time) >= boot) else { continue };
            match change.signal.name.as_str() {
                signal::STARTED => {
                    history =
                        Self { crashes: history.crashes, started: Some(time), ..Self::default() };
                }
                signal::STOP_REQUESTED => {
                    history.stopped_by = change.text.split(' ').next().map(str::to_owned);
                }
                signal::STOPPED => history.add_stop(time),
                signal::EXITED => {
                    // systemd says "Started" of some units only once they are ready.
                    let length = match history.started.take().or(history.stopped) {
                        Some(started) => Some(seconds_between(started, time)),
                        None => history.crashes.last().map(|_| 0),
                    };
                    history.add_crash(Crash { time, length, how: how(&change.text, component) });
                }
                _ => {}
            }
        }
        history
    }

    /// systemd also says "Stopped" before it restarts a unit that crashed, or gives up on it. And
    /// some programs exit with an error when they are asked to stop.
    fn add_stop(&mut self, time: Timestamp) {
        let is_asked = |crash: &Crash| {
            seconds_between(crash.time, time) < 1 && crash.length.is_none_or(|length| length > 1)
        };
        if self.last_crash().is_none_or(is_asked) {
            self.crashes.clear();
            (self.started, self.stopped) = (None, Some(time));
        }
    }

    pub(super) fn add_crash(&mut self, crash: Crash) {
        if crash.length.is_none_or(|length| length >= SHORT_RUN) {
            self.crashes.clear();
        }
        self.crashes.drain(..self.crashes.len().saturating_sub(LOOP - 1));
        self.crashes.push(crash);
        self.stopped = None;
    }

    /// The crash that is the last thing that happened to it.
    pub(super) fn last_crash(&self) -> Option<&Crash> {
        self.crashes.last().filter(|_| self.started.is_none())
    }

    /// For how many seconds it has been starting or running since its last crash.
    pub(super) fn age(&self, now: Timestamp) -> i64 {
        let since = self.started.or(self.crashes.last().map(|crash| crash.time));
        since.map_or(0, |since| seconds_between(since, now))
    }

    /// Whether systemd started it at least so many `seconds` ago, and has seen no end since.
    pub(super) fn has_run_for(&self, seconds: i64, now: Timestamp) -> bool {
        self.started.is_some_and(|started| seconds_between(started, now) >= seconds)
    }

    /// Its crash loop, unless a present run of `age` seconds shows that to be over.
    pub(super) fn restarting(&self, component: &str, age: i64) -> Option<Condition> {
        let crash = self.crashes.get(LOOP - 1)?;
        let text = format!("{component} has ended several times in a row, soon after each start");
        let restarting = condition("component.restarting", component, text);
        let stable = (2 * crash.length.unwrap_or_default() + 5).min(STABLE);
        (age < stable).then(|| restarting.with_some("how", crash.how.as_ref()))
    }

    pub(super) fn is_empty(&self) -> bool {
        self.crashes.is_empty() && self.started.is_none() && self.stopped.is_none()
    }
}

/// A change's `text`, such as `etcd killed with status 9/KILL`, as words that follow "it".
fn how(text: &str, component: &str) -> Option<String> {
    let (verb, status) = text.strip_prefix(component)?.trim().split_once(" with status ")?;
    Some(match verb {
        "exited" => format!("exited with status {status}"),
        _ => format!("was killed by signal {status}"),
    })
}
