//! Reads each recording's lines without the rules of its cause, as if that were still to be written.

use std::sync::Arc;

use firstfault_catalog::{Catalog, Recogniser, RuleFile, UNKNOWN};
use firstfault_engine::Diagnosis;
use firstfault_model::{Event, Incident, Record, Severity, Source, State, Strength};
use firstfault_node::recording::Player;

use crate::recording::{self, Command, Expect, Recording};
use crate::{CATALOG, in_parallel, simulation};

const LEAST_PERCENT: usize = 90;

/// The catalog, with no rule for any of `causes`.
fn catalog_without(causes: &[String]) -> Arc<Catalog> {
    let empty = |cause: &String| RuleFile {
        name: format!("{cause}.toml"),
        text: "title = 'x'\nexplanation = 'x'\nfix = ['x']".to_owned(),
    };
    Catalog::with_files(&causes.iter().map(empty).collect::<Vec<_>>()).unwrap().into()
}

/// What the logs alone show, up to the healing. State and connects would give the cause away.
fn logged(recording: &Recording, catalog: &Arc<Catalog>) -> Vec<Event> {
    let mut events = Vec::new();
    for node in recording.nodes.iter().filter(|node| node.command == Command::Agent) {
        let mut player = Player::new(&node.name, Arc::clone(catalog), &node.readings);
        while let Some(at) = player.next_time().filter(|at| *at < recording.scenario.times.healing)
        {
            player.play_turn();
            events.extend(player.flush(at));
        }
    }
    events.retain(|event| matches!(event.source, Source::Journal | Source::File));
    events
}

fn diagnose(recording: &Recording, events: &[Event], catalog: Arc<Catalog>) -> Vec<Incident> {
    let mut diagnosis = Diagnosis::new(catalog);
    events.iter().for_each(|event| diagnosis.observe(event));
    for node in &recording.nodes {
        diagnosis.log_ends(&node.name, recording.scenario.times.healing, true);
    }
    diagnosis.incidents()
}

/// Whether an incident is open on one of the fault's nodes, with one of its `lines` as evidence.
fn is_found(incidents: &[Incident], expect: &Expect, lines: &[&Event]) -> bool {
    let mut recogniser = Recogniser::new(CATALOG.clone());
    let mut is_causes = |message: &str| {
        lines.iter().any(|line| line.text == message)
            || (recogniser.read(&Record { message, ..Record::default() }).iter())
                .any(|event| expect.causes.contains(&event.signal.name))
    };
    incidents.iter().any(|incident| {
        incident.state == State::Open
            && incident.nodes.iter().any(|node| expect.nodes.contains(node))
            && incident.evidence.iter().any(|line| is_causes(&line.text))
    })
}

fn shows(incident: &Incident, causes: &[String]) -> bool {
    causes.contains(&incident.cause)
        || incident.symptoms.iter().any(|it| causes.contains(&it.cause))
}

/// For each fault of the recording `name` that logs something: why it was missed, if it was.
fn misses(name: &str) -> Vec<Option<String>> {
    let recording = Recording::load(name);
    let (scenario, known) = (&recording.scenario, logged(&recording, &CATALOG));
    let with_rules = diagnose(&recording, &known, CATALOG.clone());
    let judge = |expect: &Expect| {
        let lines = known.iter().filter(|event| {
            expect.causes.contains(&event.signal.name)
                && event.signal.attributes.strength > Strength::Hint
                && event.last >= Some(scenario.times.injecting)
        });
        let lines = Some(lines.collect::<Vec<_>>()).filter(|lines| !lines.is_empty())?;
        // Any start logs a few lines of many causes. They are the fault's only if they show it.
        with_rules.iter().find(|it| it.state == State::Open && shows(it, &expect.causes))?;
        let catalog = catalog_without(&expect.causes);
        let incidents = diagnose(&recording, &logged(&recording, &catalog), catalog);
        let found = incidents.iter().map(|it| format!("{} {} {:?}", it.state, it.cause, it.nodes));
        let miss = || format!("{name}: {:?}; {}", found.collect::<Vec<_>>(), lines[0].text);
        Some((!is_found(&incidents, expect, &lines)).then(miss))
    };
    scenario.expect.iter().filter_map(judge).collect()
}

#[test]
fn a_fault_is_found_without_its_causes_rules() {
    let faults: Vec<_> = in_parallel(recording::names(), |name| misses(&name)).concat();
    let missed: Vec<_> = faults.iter().flatten().cloned().collect();
    let (found, all) = (faults.len() - missed.len(), faults.len());
    println!("found {found} of {all}; missed:\n{}", missed.join("\n"));
    assert!(all >= 40 && found * 100 >= all * LEAST_PERCENT);
}

#[test]
fn a_collector_pages_for_a_scheduler_that_fails_in_unknown_words() {
    let recording = Recording::load("scheduler-forbidden");
    let catalog = catalog_without(&recording.scenario.expect[0].causes);
    let history = simulation::run_with(&recording, &catalog);
    let paged = &history.notifications[0].incident;
    assert_eq!((&*paged.cause, paged.severity), (UNKNOWN, Severity::Critical));
    assert!(paged.title.starts_with("kube-scheduler on node1 keeps failing"), "{}", paged.title);
    assert!(paged.evidence[0].text.contains("is forbidden"), "{:?}", paged.evidence);
    assert!(history.notifications.iter().all(|it| it.incident.id == paged.id));
}
