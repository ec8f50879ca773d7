use firstfault_model::{
    Attributes, Cut, Entity, Event, Form, Image, ImageUser, Incident, Kind, Monotonic, Role,
    Severity, Signal, Source, State, Strength, Target, Trust,
};
use firstfault_proto::v1;
use prost::Message;

#[test]
fn an_event_survives_the_wire() {
    let event = Event {
        node: "node-1".into(),
        source: Source::Ebpf,
        component: "containerd".into(),
        signal: Signal {
            kind: Kind::Success,
            name: "connect".into(),
            subject: "registry.test".into(),
            attributes: Attributes {
                template: Some(firstfault_model::LineTemplate {
                    id: u64::MAX,
                    grade: firstfault_model::Grade::Error,
                    depth: 3,
                }),
                check: Some("filesystems".into()),
                cuts: vec![Cut::all(), Cut::to("192.0.2.1").on_port(443).in_role(Role::Registry)],
                entity: Entity::Path(Target {
                    role: Role::EtcdPeer,
                    address: "192.0.2.1:443".into(),
                }),
                form: Form::State,
                trust: Trust::Tenant,
                strength: Strength::Echo,
                severity: Some(Severity::Warning),
                is_fatal: true,
                is_vague: true,
                lingers: true,
                image: Some(Image {
                    reference: "registry.test/a:1".into(),
                    user: ImageUser::Lookalike,
                }),
                last_resort: None,
                alias: Some("registry.test:443".into()),
            },
            facts: [("address".into(), "192.0.2.1:443".into())].into(),
        },
        first: Some("1969-12-31T23:59:58.25Z".parse().unwrap()),
        last: Some("2026-01-02T03:04:05.000000006Z".parse().unwrap()),
        monotonic: Some(Monotonic { boot_id: [7; 16], micros: 9 }),
        count: 3,
        text: "connected".into(),
    };
    let bytes = v1::Event::from(event.clone()).encode_to_vec();
    assert_eq!(v1::Event::decode(&*bytes).unwrap().into_model("node-1"), event);
}

#[test]
fn an_incident_survives_the_wire() {
    let json = r#"{
        "id": "a", "revision": 2, "cluster": "b", "cause": "c", "state": "resolved",
        "severity": "critical", "title": "d", "subject": "e", "nodes": ["f"], "confidence": "high",
        "first_seen": "@1Z", "last_seen": "@2Z", "url": "g", "count": 3, "explanation": "h",
        "resolution": {"time": "@3Z", "reason": "merged", "merged_into": "i"},
        "findings": ["j"], "fix": ["k"], "dropped": 4,
        "evidence": [{"time": "@4Z", "node": "l", "source": "probe", "text": "m"}],
        "symptoms": [{"cause": "n", "title": "o", "nodes": ["p"], "count": 5, "explained_by": "q"}],
        "changes": [{"time": "@5Z", "node": "r", "text": "s", "rank": 1}],
        "rollout": {"change": "z", "broken": 6, "remaining": 7},
        "remedy": {"action": "replace", "reason": "aa"},
        "timeline": [{"node": "t", "cause": "u", "first": "@6Z", "last": "@7Z"}],
        "reachability": [{"endpoint": "v", "node": "w", "reachable": true}],
        "path": {"client": "ab", "server": "ac", "address": "ad", "breaks_at": "server-firewall"},
        "acknowledged": {"time": "@8Z", "by": "x", "note": "y"}
    }"#;
    let incident: Incident =
        serde_json::from_str(&json.replace('@', "2026-01-02T03:04:0")).unwrap();
    let bytes = v1::Incident::from(incident.clone()).encode_to_vec();
    assert_eq!(Incident::from(v1::Incident::decode(&*bytes).unwrap()), incident);
}

#[test]
fn values_from_a_later_release_are_harmless() {
    let event = v1::Event {
        kind: 99,
        source: 99,
        first: Some(prost_types::Timestamp { seconds: i64::MAX, nanos: i32::MIN }),
        monotonic: Some(v1::Monotonic { boot_id: vec![1], micros: 1 }),
        ..Default::default()
    };
    let event = event.into_model("node-1");
    assert_eq!((event.signal.kind, event.first, event.monotonic), (Kind::Activity, None, None));

    let incident = Incident::from(v1::Incident { state: 99, severity: 99, ..Default::default() });
    assert_eq!((incident.state, incident.severity), (State::Open, Severity::Warning));
}
