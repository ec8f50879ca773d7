//! A made-up notification, for trying out receivers and templates.

use firstfault_model::{
    Confidence, Evidence, Incident, Resolution, ResolutionReason, Severity, Source, State, Symptom,
};
use jiff::Timestamp;

use crate::{Kind, Notification};

impl Notification {
    /// A notification that says it is a test. Those made with the same `now` share an incident.
    pub fn sample(kind: Kind, receiver: &str, now: Timestamp) -> Self {
        let nodes = vec!["node-1".to_owned(), "node-2".to_owned()];
        let resolution = (kind == Kind::Resolved).then_some(Resolution {
            time: Some(now),
            reason: ResolutionReason::Recovered,
            merged_into: None,
        });
        let incident = Incident {
            id: format!("test{:x}", now.as_millisecond()),
            revision: 1,
            cluster: "firstfault-test".to_owned(),
            cause: "registry.unreachable".to_owned(),
            state: if resolution.is_some() { State::Resolved } else { State::Open },
            severity: Severity::Critical,
            title: "Test: 2 nodes cannot reach registry.example.test".to_owned(),
            subject: "registry.example.test".to_owned(),
            confidence: Confidence::High,
            first_seen: Some(now),
            last_seen: Some(now),
            resolution,
            count: 42,
            explanation: "This is a test from `firstfault notify test`. Nothing is wrong.".into(),
            evidence: vec![Evidence {
                time: Some(now),
                node: "node-1".to_owned(),
                source: Source::Journal,
                text: r#"Head "https://registry.example.test/v2/": i/o timeout"#.to_owned(),
            }],
            symptoms: vec![Symptom {
                cause: "apiserver.unreachable".to_owned(),
                title: "The API server cannot be reached".to_owned(),
                nodes: nodes.clone(),
                count: 310,
                explained_by: "registry.unreachable".to_owned(),
            }],
            fix: vec![
                "On node-1, run `curl -v https://registry.example.test/v2/`.".to_owned(),
                "Let the nodes through the firewall, or give them a mirror.".to_owned(),
            ],
            nodes,
            ..Incident::default()
        };
        let id = Self::id_for(&incident, kind, receiver);
        Self { id, kind, time: now, incident, previous: None }
    }
}
