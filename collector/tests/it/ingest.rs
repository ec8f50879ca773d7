use std::time::Duration;

use firstfault_model::State;
use firstfault_proto::client::{Credentials, Target};
use firstfault_proto::{to_wire_time, v1};
use futures_util::FutureExt;
use jiff::{SignedDuration, Timestamp};
use tonic::Code;

use crate::support::*;

#[tokio::test]
async fn nothing_is_lost_or_repeated_across_restarts() {
    let dir = tempfile::tempdir().unwrap();
    let mut id = None;
    for round in 1..=4 {
        let (collector, connection) = start(options(dir.path())).await;
        let mut agent = Agent::connect(&connection, hello("a", "node-1")).await.unwrap();
        assert_eq!(agent.welcome.acknowledged, round - 1);
        for sequence in 1..=round {
            agent
                .request(
                    report(),
                    Some(v1::Batch {
                        sequence,
                        events: vec![fault("x", 10)],
                        ..Default::default()
                    }),
                )
                .await;
        }
        while agent.response().await.unwrap().acknowledged < round {}
        // Odd rounds end abruptly, most likely before the batch is in a snapshot.
        if round % 2 == 0 {
            let found =
                incidents_when(&connection, |all| all.iter().any(|it| it.count >= 10 * round))
                    .await;
            assert_eq!((found.len(), found[0].count), (1, 10 * round));
            assert_eq!(id.get_or_insert(found[0].id.clone()), &found[0].id);
            collector.shutdown().await;
            assert_eq!(agent.response().await.unwrap_err().code(), Code::Unavailable);
        }
    }
}

#[tokio::test]
async fn clones_of_one_machine_are_one_incident_on_three_nodes() {
    let dir = tempfile::tempdir().unwrap();
    let (collector, connection) = start(options(dir.path())).await;
    for node in ["node-1", "node-2", "node-3"] {
        tell(&connection, "a", node, vec![fault("x", 1)]).await;
    }
    let found = incidents_when(&connection, |all| all.iter().any(|it| it.count == 3)).await;
    assert_eq!((found.len(), found[0].nodes.len(), found[0].state), (1, 3, State::Open));
    assert_eq!(found[0].url, Some(format!("{}/incidents/{}", collector.page_url(), found[0].id)));
}

#[tokio::test]
async fn an_agent_from_a_later_release_is_understood_as_far_as_can_be() {
    let dir = tempfile::tempdir().unwrap();
    let (_collector, connection) = start(options(dir.path())).await;
    let strange = v1::Event { kind: 99, ..fault("strange", 1) };
    tell(&connection, "a", "node-1", vec![strange, event(v1::Kind::Fault, "later.cause", "x", 1)])
        .await;
    let found = incidents_when(&connection, |all| !all.is_empty()).await;
    assert_eq!(found.iter().map(|it| &*it.cause).collect::<Vec<_>>(), ["later.cause"]);
}

#[tokio::test]
async fn extreme_values_stop_nothing() {
    let dir = tempfile::tempdir().unwrap();
    let (_collector, connection) = start(options(dir.path())).await;
    let (first, last) = (Some(to_wire_time(Timestamp::MIN)), Some(to_wire_time(Timestamp::MAX)));
    let huge =
        v1::Event {
            first, last, text: "é".repeat(99_999), ..fault(&"\0".repeat(9_999), u64::MAX)
        };
    let mut agent = Agent::connect(&connection, hello("a", "node-1")).await.unwrap();
    for (sequence, sent) in (1..).zip([first, last, None]) {
        let losses = [("x".into(), u64::MAX - sequence)].into();
        let events = vec![huge.clone(), event(v1::Kind::Fault, "\0", "", 0), v1::Event::default()];
        let batch = v1::Batch { sequence, events, ..Default::default() };
        agent.request(v1::Report { sent, losses, presence: 99, ..report() }, Some(batch)).await;
    }
    agent.send(9, vec![fault("sane", 1)]).await.unwrap();
    incidents_when(&connection, |all| all.iter().any(|it| it.subject == "sane")).await;
}

#[tokio::test]
async fn a_wrong_clock_is_corrected_and_reported() {
    let dir = tempfile::tempdir().unwrap();
    let (_collector, connection) = start(options(dir.path())).await;
    let agent = Agent::connect(&connection, hello("a", "node-1")).await.unwrap();
    let its_time = || Some(to_wire_time(Timestamp::now() - SignedDuration::from_hours(3)));
    let events = vec![v1::Event { first: its_time(), last: its_time(), ..fault("x", 1) }];
    let mut batch = Some(v1::Batch { sequence: 1, events, ..Default::default() });
    until(async || {
        agent.request(v1::Report { sent: its_time(), ..report() }, batch.take()).await;
        tokio::time::sleep(Duration::from_millis(400)).await;
        incidents(&connection).await.len() == 2
    })
    .await;
    let found = incidents(&connection).await;
    assert!(found.iter().any(|it| it.cause == "host.clock-skew" && it.title.contains("3 hours")));
    assert!(
        found
            .iter()
            .all(|it| Timestamp::now().duration_since(it.first_seen.unwrap()).as_mins() < 5)
    );
}

#[tokio::test]
async fn losses_add_up_over_restarts_and_blind_shows_as_blind() {
    let dir = tempfile::tempdir().unwrap();
    let (_collector, connection) = start(options(dir.path())).await;
    for (epoch, count) in (1..).zip([5, 5, 8, 2]) {
        let mut agent =
            Agent::connect(&connection, v1::Hello { epoch, ..hello("a", "node-1") }).await.unwrap();
        let (losses, presence) =
            ([("spool-full".into(), count)].into(), v1::Presence::Blind.into());
        let batch = v1::Batch { sequence: 1, ..Default::default() };
        agent.request(v1::Report { losses, presence, ..report() }, Some(batch)).await;
        agent.response().await.unwrap();
    }
    let nodes = nodes(&connection).await;
    assert_eq!((nodes[0].losses["spool-full"], nodes[0].state()), (10, v1::NodeState::Blind));
}

#[tokio::test]
async fn what_is_past_a_limit_is_refused_with_the_reason() {
    let dir = tempfile::tempdir().unwrap();
    let (_collector, connection) = start(options(dir.path())).await;
    for node in ["", "two words", "\x1b[2J", &"n".repeat(254)] {
        let refusal = Agent::connect(&connection, hello("a", node)).await.unwrap_err();
        assert!(refusal.message().contains("the node name must be"), "{refusal}");
    }
    for (sequence, bytes, reason) in
        [(0, 0, "sequence"), (1, 1 << 20, "1 MiB"), (1, 2 << 20, "too large")]
    {
        let mut agent = Agent::connect(&connection, hello("a", "node-1")).await.unwrap();
        let events = vec![v1::Event { text: "x".repeat(bytes), ..fault("x", 1) }];
        let refusal = agent.send(sequence, events).await.unwrap_err();
        assert!(
            refusal.code() == Code::InvalidArgument && refusal.message().contains(reason),
            "{refusal}"
        );
    }
}

#[tokio::test]
async fn a_flooding_agent_waits_alone() {
    let dir = tempfile::tempdir().unwrap();
    let (collector, connection) = start(options(dir.path())).await;
    let target = Target::new(collector.grpc_url(), Credentials::default()).unwrap();
    let its_own = target.connect().await.unwrap();
    let mut flooder = Agent::connect(&its_own, hello("a", "node-1")).await.unwrap();
    // These earn it a wait of 80 s, which is longer than anything below may take.
    let mut events = vec![v1::Event::default(); 450_000];
    events.push(fault("flood", 1));
    flooder.request(report(), Some(v1::Batch { sequence: 1, events, ..Default::default() })).await;
    incidents_when(&connection, |all| all.len() == 1).await;

    tell(&connection, "a", "node-2", vec![fault("calm", 1)]).await;
    incidents_when(&connection, |all| all.len() == 2).await;
    assert!(flooder.response().now_or_never().is_none());
}
