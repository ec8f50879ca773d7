//! Whether a machine is fit: what is wrong on it now, or soon will be.

use std::collections::BTreeSet;
use std::sync::Arc;

use firstfault_catalog::{Catalog, Lasts};
use firstfault_engine::Diagnosis;
use firstfault_model::{Event, Incident, Kind, Severity, State, Strength};
use firstfault_node::Purpose;
use jiff::{SignedDuration, Timestamp};

/// A component that still fails says so again within this time.
const LATELY: SignedDuration = SignedDuration::from_secs(45);

/// What is wrong on a machine.
#[derive(Debug, Default)]
pub struct Fitness {
    /// What is wrong now, the most important first.
    pub incidents: Vec<Incident>,
    /// What was logged in the last minutes and was not seen to end, though nothing shows it now.
    pub earlier: Vec<Incident>,
}

impl Fitness {
    /// Judges the machine `node` by `events`: its latest logs, and its state and probes as of `now`.
    pub fn of(
        node: &str,
        events: &[Event],
        purpose: Option<Purpose>,
        catalog: &Arc<Catalog>,
        now: Timestamp,
    ) -> Self {
        let mut diagnosis = Diagnosis::new(Arc::clone(catalog));
        events.iter().for_each(|event| diagnosis.observe(event));
        diagnosis.log_ends(node, now, true);
        let proofs = events.iter().map(|event| &event.signal).filter(|signal| {
            signal.kind == Kind::Fault && signal.attributes.strength == Strength::Proof
        });
        let proven: BTreeSet<_> = proofs.map(|signal| signal.name.as_str()).collect();

        let is_proven = |incident: &Incident| {
            let symptoms = incident.symptoms.iter().map(|symptom| &symptom.cause);
            symptoms.chain([&incident.cause]).any(|cause| proven.contains(cause.as_str()))
        };
        let is_logged_now = |incident: &Incident| {
            // Such a cause is logged once, and no check reads whether it still holds.
            let is_sticky = catalog.cause(&incident.cause).is_some_and(|cause| {
                cause.lasts == Lasts::UntilRecovery && cause.state_facts.is_empty()
            });
            is_sticky || incident.timeline.iter().any(|span| now.duration_since(span.last) < LATELY)
        };
        // Until it is set up, a machine's logs tell of earlier attempts and of a kubelet that waits.
        let is_new_node = matches!(purpose, Some(Purpose::Init | Purpose::Join));

        let mut fitness = Self::default();
        for incident in diagnosis.incidents() {
            if incident.state == State::Resolved || incident.severity == Severity::Info {
                continue;
            }
            if is_proven(&incident) || !is_new_node && is_logged_now(&incident) {
                fitness.incidents.push(incident);
            } else if !is_new_node {
                fitness.earlier.push(incident);
            }
        }
        fitness
    }
}
