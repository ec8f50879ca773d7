//! Each component's last errors, kept as the evidence for an exit that no rule explains.

use std::collections::{BTreeMap, VecDeque};

use firstfault_model::{Event, Record, shorten};
use jiff::{SignedDuration, Timestamp};

use crate::fact;
use crate::meaning::evidence;

const KEPT_PER_COMPONENT: usize = 3;
/// Past this many components on all nodes, the memory starts again.
const MOST_COMPONENTS: usize = 1000;
/// Older errors say nothing of an exit.
const OLDEST: SignedDuration = SignedDuration::from_mins(1);

#[derive(Debug, Default)]
pub(crate) struct LastErrors {
    by_component: BTreeMap<(String, &'static str), VecDeque<LoggedError>>,
}

#[derive(Debug)]
struct LoggedError {
    time: Option<Timestamp>,
    text: String,
}

impl LastErrors {
    pub(crate) fn note(&mut self, record: &Record<'_>, component: &'static str, message: &str) {
        if self.by_component.len() >= MOST_COMPONENTS {
            self.by_component.clear();
        }
        let errors = self.by_component.entry((record.node.to_owned(), component)).or_default();
        if errors.len() == KEPT_PER_COMPONENT {
            errors.pop_front();
        }
        errors.push_back(LoggedError {
            time: record.time,
            text: shorten(message, 2000).into_owned(),
        });
    }

    /// Events that carry the errors before `exit` as its evidence, and add nothing to its count.
    pub(crate) fn as_evidence_for(&mut self, exit: &Event) -> Vec<Event> {
        let component = crate::component_of(&exit.component).unwrap_or_default();
        let errors = self.by_component.remove(&(exit.node.clone(), component)).unwrap_or_default();
        let is_recent = |error: &LoggedError| match (error.time, exit.last) {
            (Some(logged), Some(exited)) => exited.duration_since(logged).abs() <= OLDEST,
            _ => true,
        };
        let as_event = |(place, error): (usize, LoggedError)| {
            let mut event = Event { count: 0, text: evidence(&error.text), ..exit.clone() };
            // Its own fact keeps each from being folded into the others.
            event.signal.facts.insert(fact::LAST_ERROR.to_owned(), place.to_string());
            event
        };
        errors.into_iter().filter(is_recent).enumerate().map(as_event).collect()
    }
}
