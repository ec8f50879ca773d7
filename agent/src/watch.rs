//! One machine's faults as they happen, with no collector: the agent's sources and an engine.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use firstfault_catalog::Catalog;
use firstfault_engine::{Engine, Heard, Presence, Update};
use firstfault_logs::LineParser;
use firstfault_model::{Confidence, Incident, State};
use firstfault_proto::v1::Health;
use jiff::Timestamp;
use tokio::time::Instant;

use crate::network;
use crate::progress::Progress;
use crate::sources::{self, SourceError, SourceOptions, Sources};

/// A person is waiting, so a cause is shown long before it would page anyone.
const SHORT_HOLD: Duration = Duration::from_secs(3);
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

/// Watches this machine.
pub struct Watch {
    node: String,
    addresses: Vec<String>,
    sources: Sources,
    progress: Progress,
    engine: Engine,
    /// A parser for each of a command's two streams.
    outputs: [LineParser; 2],
    board: Board,
}

impl Watch {
    /// `program` is the command whose output is to be read too, or empty.
    /// It must be called inside a tokio runtime.
    pub fn start(
        options: SourceOptions,
        catalog: Arc<Catalog>,
        program: &str,
    ) -> Result<Self, SourceError> {
        Ok(Self {
            node: options.node.clone(),
            addresses: network::own_addresses().iter().map(ToString::to_string).collect(),
            sources: Sources::open(options, catalog.clone(), &Progress::default())?,
            progress: Progress::default(),
            engine: Engine::new("default", catalog),
            outputs: [(); 2].map(|()| sources::output_parser(program)),
            board: Board::default(),
        })
    }

    /// Takes a line from the command's standard output, or its standard error.
    pub fn read_output(&mut self, is_stderr: bool, line: &[u8]) {
        self.sources.read_output(&mut self.outputs[usize::from(is_stderr)], line);
    }

    /// Waits until there is something to tell. It may be cancelled and called again.
    pub async fn next(&mut self) -> Vec<Notice> {
        loop {
            self.sources.ready().await;
            self.sources.read();
            if self.sources.is_ripe() {
                let notices = self.correlate(SHORT_HOLD);
                if !notices.is_empty() {
                    return notices;
                }
            }
        }
    }

    /// Reads what is left. If the command `has_failed`, all that is pending is told at once.
    pub fn finish(mut self, has_failed: bool) -> Vec<Notice> {
        let (start, mut notices) = (Instant::now(), Vec::new());
        self.sources.hurry();
        while self.sources.has_more() && start.elapsed() < LAST_READ {
            self.sources.read();
            notices.extend(self.correlate(SHORT_HOLD));
        }
        if has_failed {
            notices.extend(self.correlate(Duration::ZERO));
        }
        notices
    }

    fn correlate(&mut self, hold: Duration) -> Vec<Notice> {
        self.sources
            .collect(&mut self.progress)
            .iter()
            .for_each(|event| self.engine.observe(event));
        let news = self.sources.health_news().into_iter();
        let unseen =
            news.filter(|source| matches!(source.health(), Health::Degraded | Health::Failed));
        let mut notices: Vec<_> = unseen.map(|source| Notice::Unseen(source.detail)).collect();
        // History may hold the recovery from what it has shown so far.
        if self.sources.is_current() || hold.is_zero() {
            let now = Timestamp::now();
            self.engine.heard(&Heard {
                node: &self.node,
                at: now,
                presence: if self.sources.is_blind() { Presence::Blind } else { Presence::Current },
                dropped: std::mem::take(&mut self.progress.losses).values().sum(),
                addresses: &self.addresses,
            });
            notices.extend(self.board.update(self.engine.tick(now), now, hold));
        }
        notices
    }
}

/// The live incidents, and what has been told of each.
#[derive(Default)]
struct Board(BTreeMap<String, (Incident, Option<Incident>)>);

impl Board {
    fn update(&mut self, updates: Vec<Update>, now: Timestamp, hold: Duration) -> Vec<Notice> {
        let mut notices = Vec::new();
        for update in updates {
            match update {
                Update::Changed { incident, .. } => {
                    let told = self.0.remove(&incident.id).and_then(|(_, told)| told);
                    if incident.state != State::Resolved {
                        self.0.insert(incident.id.clone(), (*incident, told));
                    } else if told.is_some() {
                        notices.push(Notice::Changed(*incident));
                    }
                }
                Update::Withdrawn { id } => {
                    let told = self.0.remove(&id).and_then(|(_, told)| told);
                    notices.extend(told.map(|told| Notice::Cleared(told.title)));
                }
            }
        }
        for (incident, told) in self.0.values_mut() {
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

    fn at(board: &mut Board, second: u64, changed: Option<&Incident>) -> Vec<Notice> {
        let update =
            |it: &Incident| Update::Changed { incident: it.clone().into(), notable: false };
        board.update(
            changed.map(update).into_iter().collect(),
            START + Duration::from_secs(second),
            SHORT_HOLD,
        )
    }

    #[test]
    fn a_pending_cause_is_told_once_after_a_few_seconds_and_so_is_its_end() {
        let (mut board, pending) = (Board::default(), incident(State::Pending, Confidence::High));
        assert_eq!(at(&mut board, 1, Some(&pending)), []);
        assert_eq!(at(&mut board, 3, None), [Notice::Found(pending.clone())]);
        assert_eq!(at(&mut board, 4, Some(&Incident { count: 9, ..pending })), []);
        let withdrawn = vec![Update::Withdrawn { id: "a".into() }];
        assert_eq!(board.update(withdrawn, START, SHORT_HOLD), [Notice::Cleared("title".into())]);
    }

    #[test]
    fn a_symptom_waits_until_it_opens_and_a_deeper_cause_is_told_again() {
        let mut board = Board::default();
        assert_eq!(at(&mut board, 10, Some(&incident(State::Pending, Confidence::Low))), []);
        let open = incident(State::Open, Confidence::Low);
        assert_eq!(at(&mut board, 20, Some(&open)), [Notice::Found(open.clone())]);
        let deeper = Incident { cause: "registry.dns".into(), ..open };
        assert_eq!(at(&mut board, 21, Some(&deeper)), [Notice::Found(deeper)]);
    }

    #[test]
    fn an_old_fault_that_has_healed_is_not_told() {
        let healed = incident(State::Resolved, Confidence::High);
        assert_eq!(at(&mut Board::default(), 600, Some(&healed)), []);
    }
}
