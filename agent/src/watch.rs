//! One machine's faults as they happen, with no collector: the agent's sources and an engine.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use firstfault_anatomy::{Kind as ComponentKind, anatomy};
use firstfault_catalog::{Catalog, signal};
use firstfault_engine::{Engine, Heard, Presence, Update};
use firstfault_model::{Confidence, Event, Incident, Severity, State};
use firstfault_node::{
    self as node, CommandOutput, NodeReader, Progress, SourceError, SourceOptions, StateReader,
};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use tokio::time::Instant;

use crate::agent::own_addresses;

/// A person is waiting, so a cause is shown long before it would page anyone.
const SHORT_HOLD: Duration = Duration::from_secs(3);
/// The components that an installer starts fail for a while, until they have found each other.
const UNPROVEN_HOLD: Duration = Duration::from_mins(1);
const LAST_READ: Duration = Duration::from_secs(2);

/// Something to tell the person who is watching.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Notice {
    /// A cause that is new, or that is now known better.
    Found(Incident),
    /// One that was shown has opened or resolved.
    Changed(Incident),
    /// One that was shown, with this title, has cleared within its hold time.
    Cleared(String),
    /// A log cannot be read in full, for this reason.
    Unseen(String),
}

/// How a watch around a command ends.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Ending {
    /// What had not been told yet.
    pub notices: Vec<Notice>,
    /// What was told and is still wrong, the most important first.
    pub faults: Vec<Incident>,
    /// Whether a log could not be read, so that no fault does not mean that all is well.
    pub is_blind: bool,
}

/// Watches this machine.
pub struct Watch {
    sources: NodeReader,
    progress: Progress,
    output: CommandOutput,
    engine: WatchEngine,
    /// For a last look, since a command may fail before the watched state is next read.
    state: Option<StateReader>,
}

impl Watch {
    /// `program` is the command whose output is to be read too, or empty.
    /// It must be called inside a tokio runtime.
    pub fn start(
        options: SourceOptions,
        catalog: Arc<Catalog>,
        program: &str,
    ) -> Result<Self, SourceError> {
        let mut engine = WatchEngine::new(&options.node, own_addresses(), catalog.clone());
        if anatomy().kind_of(program) == Some(ComponentKind::Installer) {
            engine.shown.unproven_hold = UNPROVEN_HOLD;
        }
        let SourceOptions { node, root, probes, .. } = &options;
        let state =
            options.state.then(|| StateReader::new(node, root, catalog.clone(), *probes, None));
        let mut sources = NodeReader::open(options, catalog, &Progress::default())?;
        sources.record_addresses();
        let output = CommandOutput::new(program, TimeZone::system());
        Ok(Self { sources, progress: Progress::default(), output, engine, state })
    }

    /// Takes a line from the command's standard output, or its standard error.
    pub fn read_output(&mut self, is_stderr: bool, line: &[u8]) {
        self.sources.read_output(&mut self.output, is_stderr, line);
    }

    /// Waits until there is something to tell. It may be cancelled and called again.
    pub async fn next(&mut self) -> Vec<Notice> {
        loop {
            self.sources.ready().await;
            self.sources.read();
            if self.sources.should_flush() {
                let notices = self.correlate(false);
                if !notices.is_empty() {
                    return notices;
                }
            }
        }
    }

    /// Reads what is left. If the command `has_failed`, all that is pending is told at once.
    pub fn finish(mut self, has_failed: bool) -> Ending {
        let (start, mut notices) = (Instant::now(), Vec::new());
        self.sources.expire_timers();
        while self.sources.has_more() && start.elapsed() < LAST_READ {
            self.sources.read();
            notices.extend(self.correlate(false));
        }
        if has_failed {
            self.state.iter().for_each(|state| self.engine.observe(&state.read().events));
            notices.extend(self.correlate(true));
        }
        Ending { notices, faults: self.engine.shown.faults(), is_blind: self.sources.is_blind() }
    }

    fn correlate(&mut self, tells_all: bool) -> Vec<Notice> {
        let events = self.sources.flush(&mut self.progress);
        self.engine.observe(&events);
        self.state.iter().for_each(|state| state.notice(&events));
        let news = self.sources.health_changes().into_iter();
        let unseen = news.filter(|source| source.health.is_problem());
        let mut notices: Vec<_> = unseen.map(|source| Notice::Unseen(source.detail)).collect();
        // History may hold the recovery from what it has shown so far.
        if self.sources.is_current() || tells_all {
            let (is_blind, losses) = (self.sources.is_blind(), &self.progress.losses);
            let presence = if is_blind { node::Presence::Blind } else { node::Presence::Current };
            self.sources.record_report(presence, losses);
            if tells_all {
                self.engine.hold = Duration::ZERO;
            }
            notices.extend(self.engine.tick(Timestamp::now(), is_blind, losses.values().sum()));
        }
        notices
    }
}

/// The half of [`Watch`] that turns one node's events into notices. It reads no clock.
pub struct WatchEngine {
    node: String,
    addresses: Vec<String>,
    engine: Engine,
    shown: ShownIncidents,
    /// How long a cause must last before it is shown.
    hold: Duration,
    /// The lost records that the engine has been told of.
    lost: u64,
}

impl WatchEngine {
    /// For the node with this name and these addresses.
    pub fn new(node: &str, addresses: Vec<String>, catalog: Arc<Catalog>) -> Self {
        let (engine, shown) = (Engine::new("default", catalog), ShownIncidents::default());
        Self { node: node.to_owned(), addresses, engine, shown, hold: SHORT_HOLD, lost: 0 }
    }

    /// Takes in events.
    pub fn observe(&mut self, events: &[Event]) {
        events.iter().for_each(|event| self.engine.observe(event));
    }

    /// What there is to tell, once the logs have been read up to `now`. `lost` is a running total.
    pub fn tick(&mut self, now: Timestamp, is_blind: bool, lost: u64) -> Vec<Notice> {
        self.engine.heard(&Heard {
            node: &self.node,
            at: now,
            presence: if is_blind { Presence::Blind } else { Presence::Current },
            dropped: lost.saturating_sub(std::mem::replace(&mut self.lost, lost)),
            addresses: &self.addresses,
        });
        self.shown.update(self.engine.tick(now), now, self.hold)
    }
}

/// The live incidents, and what has been told of each.
#[derive(Default)]
struct ShownIncidents {
    live: BTreeMap<String, (Incident, Option<Incident>)>,
    /// The least time that a cause must last before it is shown, unless its confidence is high.
    unproven_hold: Duration,
}

impl ShownIncidents {
    /// Those that were told, but for a workload's own trouble and for our own blindness.
    fn faults(&self) -> Vec<Incident> {
        let told = self.live.values().filter(|(_, told)| told.is_some()).map(|(it, _)| it);
        let counts =
            |it: &&Incident| it.severity > Severity::Info && it.cause != signal::BLIND.cause;
        let mut faults: Vec<_> = told.filter(counts).cloned().collect();
        faults.sort_by_key(|it| (Reverse((it.severity, it.confidence)), it.first_seen));
        faults
    }

    fn update(&mut self, updates: Vec<Update>, now: Timestamp, hold: Duration) -> Vec<Notice> {
        let mut notices = Vec::new();
        for update in updates {
            match update {
                Update::Changed { incident, .. } => {
                    let incident = Arc::unwrap_or_clone(incident);
                    let told = self.live.remove(&incident.id).and_then(|(_, told)| told);
                    if incident.state != State::Resolved {
                        self.live.insert(incident.id.clone(), (incident, told));
                    } else if told.is_some() {
                        notices.push(Notice::Changed(incident));
                    }
                }
                Update::Withdrawn { id } => {
                    let told = self.live.remove(&id).and_then(|(_, told)| told);
                    notices.extend(told.map(|told| Notice::Cleared(told.title)));
                }
            }
        }
        for (incident, told) in self.live.values_mut() {
            let is_unproven = incident.confidence < Confidence::High && !hold.is_zero();
            let hold = if is_unproven { hold.max(self.unproven_hold) } else { hold };
            let notice = match told {
                None if is_worth_telling(incident, now, hold) => Notice::Found(incident.clone()),
                Some(told) if says_more(incident, told) => Notice::Found(incident.clone()),
                Some(told) if told.state != incident.state => Notice::Changed(incident.clone()),
                _ => continue,
            };
            notices.push(notice);
            *told = Some(incident.clone());
        }
        notices
    }
}

/// Symptoms alone are how every cluster starts, so they wait for their full hold time.
fn is_worth_telling(incident: &Incident, now: Timestamp, hold: Duration) -> bool {
    let has_lasted =
        incident.first_seen.is_none_or(|first| now.duration_since(first).unsigned_abs() >= hold);
    incident.state == State::Open
        || hold.is_zero()
        || has_lasted && incident.confidence > Confidence::Low
}

fn says_more(incident: &Incident, told: &Incident) -> bool {
    (&incident.cause, &incident.subject) != (&told.cause, &told.subject)
        || incident.findings.len() > told.findings.len()
}

#[cfg(test)]
mod tests {
    use super::*;

    const START: Timestamp = Timestamp::constant(1_800_000_000, 0);

    fn incident(state: State, confidence: Confidence) -> Incident {
        let (id, title, first_seen) = ("a".into(), "title".into(), Some(START));
        Incident { id, title, state, confidence, first_seen, ..Incident::default() }
    }

    fn at(shown: &mut ShownIncidents, second: u64, changed: Option<&Incident>) -> Vec<Notice> {
        let update =
            |it: &Incident| Update::Changed { incident: it.clone().into(), notable: false };
        shown.update(
            changed.map(update).into_iter().collect(),
            START + Duration::from_secs(second),
            SHORT_HOLD,
        )
    }

    #[test]
    fn a_pending_cause_is_told_once_after_a_few_seconds_and_so_is_its_end() {
        let (mut shown, pending) =
            (ShownIncidents::default(), incident(State::Pending, Confidence::High));
        assert_eq!(at(&mut shown, 1, Some(&pending)), []);
        assert_eq!(at(&mut shown, 3, None), [Notice::Found(pending.clone())]);
        assert_eq!(at(&mut shown, 4, Some(&Incident { count: 9, ..pending })), []);
        let withdrawn = vec![Update::Withdrawn { id: "a".into() }];
        assert_eq!(shown.update(withdrawn, START, SHORT_HOLD), [Notice::Cleared("title".into())]);
    }

    #[test]
    fn a_symptom_waits_until_it_opens_and_a_deeper_cause_is_told_again() {
        let mut shown = ShownIncidents::default();
        assert_eq!(at(&mut shown, 10, Some(&incident(State::Pending, Confidence::Low))), []);
        let open = incident(State::Open, Confidence::Low);
        assert_eq!(at(&mut shown, 20, Some(&open)), [Notice::Found(open.clone())]);
        let deeper = Incident { cause: "registry.dns".into(), ..open };
        assert_eq!(at(&mut shown, 21, Some(&deeper)), [Notice::Found(deeper)]);
    }

    #[test]
    fn under_an_installer_only_a_sure_cause_is_told_early() {
        for (confidence, second) in [(Confidence::High, 3), (Confidence::Medium, 60)] {
            let mut shown = ShownIncidents { unproven_hold: UNPROVEN_HOLD, ..Default::default() };
            let pending = incident(State::Pending, confidence);
            assert_eq!(at(&mut shown, second - 1, Some(&pending)), []);
            assert_eq!(at(&mut shown, second, None), [Notice::Found(pending)]);
        }
    }

    #[test]
    fn an_old_fault_that_has_healed_is_not_told() {
        let healed = incident(State::Resolved, Confidence::High);
        assert_eq!(at(&mut ShownIncidents::default(), 600, Some(&healed)), []);
    }
}
