//! Whether a machine is fit: what is wrong on it now, or soon will be.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::sync::Arc;

use firstfault_catalog::{Catalog, Lasts};
use firstfault_engine::Diagnosis;
use firstfault_model::{Event, Incident, Kind, Severity, Source, State, Strength};
use firstfault_node::{Plan, Purpose};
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
        plan: Option<&Plan>,
        catalog: &Arc<Catalog>,
        now: Timestamp,
    ) -> Self {
        let Some(plan) = plan.filter(|plan| plan.purpose != Purpose::Upgrade) else {
            return Self::correlate(node, events.iter(), false, catalog, now);
        };
        // Nothing has started yet, so no other fault explains a prerequisite that is not met.
        let is_prerequisite = |event: &&Event| {
            let check = event.signal.attributes.check.as_deref();
            event.source == Source::Probe || check.is_some_and(|name| plan.has_check(name))
        };
        let unmet: BTreeSet<_> = events.iter().filter(is_prerequisite).filter_map(cause).collect();
        let mut fitness = Self::default();
        for group in [None].into_iter().chain(unmet.iter().copied().map(Some)) {
            let is_in_group = |event: &&Event| {
                cause(event).is_none_or(|cause| unmet.get(cause).copied() == group)
            };
            let found =
                Self::correlate(node, events.iter().filter(is_in_group), true, catalog, now);
            fitness.incidents.extend(found.incidents);
        }
        fitness.incidents.sort_by_key(|incident| Reverse(incident.severity));
        fitness
    }

    /// The logs of a machine that `is_new_node` tell of earlier attempts and of a kubelet that
    /// waits, so they only explain what its state shows.
    fn correlate<'a>(
        node: &str,
        events: impl Iterator<Item = &'a Event> + Clone,
        is_new_node: bool,
        catalog: &Arc<Catalog>,
        now: Timestamp,
    ) -> Self {
        let mut diagnosis = Diagnosis::new(Arc::clone(catalog));
        events.clone().for_each(|event| diagnosis.observe(event));
        diagnosis.log_ends(node, now, true);
        let proofs = events.filter(|event| event.signal.attributes.strength == Strength::Proof);
        let proven: BTreeSet<_> = proofs.filter_map(cause).collect();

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

        let mut fitness = Self::default();
        for incident in diagnosis.incidents() {
            if incident.state == State::Resolved || incident.severity == Severity::Info {
                continue;
            }
            if is_proven(&incident) || !is_new_node && is_logged_now(&incident) {
                fitness.incidents.push(incident);
            } else {
                fitness.earlier.push(incident);
            }
        }
        fitness
    }
}

fn cause(event: &Event) -> Option<&str> {
    (event.signal.kind == Kind::Fault).then_some(&event.signal.name)
}

#[cfg(test)]
mod tests {
    use firstfault_model::{Attributes, Form, Signal};

    use super::*;

    const NOW: Timestamp = Timestamp::constant(1_800_000_000, 0);

    /// A fault that was logged for a minute, until `seconds` ago.
    fn logged(cause: &str, seconds: i64) -> Event {
        let last = NOW - SignedDuration::from_secs(seconds);
        Event {
            node: "a".into(),
            signal: Signal { kind: Kind::Fault, name: cause.into(), ..Signal::default() },
            first: Some(last - SignedDuration::from_mins(1)),
            last: Some(last),
            count: 20,
            ..Event::default()
        }
    }

    fn read(cause: &str, check: &str) -> Event {
        let mut event = logged(cause, 0);
        let (form, strength, check) = (Form::State, Strength::Proof, Some(check.to_owned()));
        event.signal.attributes = Attributes { form, strength, check, ..Attributes::default() };
        event
    }

    /// The causes that count, and those that are only mentioned.
    fn causes(events: &[Event], purpose: Option<Purpose>) -> [Vec<String>; 2] {
        let (plan, catalog) = (purpose.map(Plan::new), Arc::new(Catalog::builtin()));
        let Fitness { incidents, earlier } = Fitness::of("a", events, plan.as_ref(), &catalog, NOW);
        [incidents, earlier].map(|all| all.into_iter().map(|it| it.cause).collect())
    }

    #[test]
    fn a_logged_fault_counts_only_while_it_is_still_logged_and_not_on_a_new_node() {
        let cause = "auth.forbidden";
        assert_eq!(causes(&[logged(cause, 5)], None), [vec![cause], vec![]]);
        assert_eq!(causes(&[logged(cause, 60)], None), [vec![], vec![cause]]);
        assert!(causes(&[logged(cause, 5)], Some(Purpose::Init)).concat().is_empty());
    }

    #[test]
    fn a_new_nodes_prerequisites_explain_nothing_and_are_explained_by_nothing() {
        let expected = ["runtime.unreachable", "etcd.connection-dropped", "host.port-in-use"];
        let checks = ["runtime-api", "etcd's settings", "ports"];
        let events: Vec<_> =
            expected.iter().zip(checks).map(|(it, check)| read(it, check)).collect();
        assert_eq!(causes(&events, Some(Purpose::Init))[0], expected);
    }
}
