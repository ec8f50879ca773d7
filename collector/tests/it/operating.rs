//! Queries, watches and operators' actions.

use std::collections::BTreeSet;
use std::sync::Arc;

use firstfault_collector::Options;
use firstfault_model::{Incident, ResolutionReason, State};
use firstfault_proto::client::{Connection, Credentials, Target};
use firstfault_proto::v1;
use firstfault_proto::v1::query_service_client::QueryServiceClient;
use firstfault_proto::v1::watch_incidents_response::Update;
use tonic::transport::Endpoint;
use tonic::{Code, Streaming};

use crate::support::*;

type Watch = Streaming<v1::WatchIncidentsResponse>;

async fn watch(connection: &Connection) -> tonic::Result<Watch> {
    Ok(connection.query().watch_incidents(v1::WatchIncidentsRequest::default()).await?.into_inner())
}

async fn next(watch: &mut Watch) -> Update {
    soon(watch.message()).await.unwrap().unwrap().update.unwrap()
}

async fn next_incident(watch: &mut Watch, wanted: impl Fn(&Incident) -> bool) -> Incident {
    loop {
        if let Update::Incident(incident) = next(watch).await
            && let Some(incident) = Some(Incident::from(*incident)).filter(&wanted)
        {
            return incident;
        }
    }
}

#[tokio::test]
async fn a_watcher_sees_an_incident_acknowledged_resolved_or_withdrawn() {
    let dir = tempfile::tempdir().unwrap();
    let (_collector, connection) = start(options(dir.path())).await;
    tell(&connection, "a", "node-1", vec![fault("x", 1)]).await;
    let id = incidents_when(&connection, |all| !all.is_empty()).await[0].id.clone();
    let mut watch = watch(&connection).await.unwrap();
    assert!(matches!(next(&mut watch).await, Update::Incident(incident) if incident.id == id));
    assert_eq!(next(&mut watch).await, Update::Synced(true));

    let request =
        v1::AcknowledgeIncidentRequest { id: id.clone(), by: "me".into(), note: "on it".into() };
    connection.operator().acknowledge_incident(request).await.unwrap();
    let acknowledged = next_incident(&mut watch, |it| it.acknowledged.is_some()).await;
    tell(&connection, "a", "node-1", vec![fault("x", 1)]).await;
    let grown = next_incident(&mut watch, |it| it.count == 2).await;
    assert!(grown.revision > acknowledged.revision && grown.acknowledged.unwrap().note == "on it");

    let response = connection.operator().resolve_incident(v1::ResolveIncidentRequest { id }).await;
    let resolved = Incident::from(response.unwrap().into_inner().incident.unwrap());
    assert_eq!(resolved.resolution.as_ref().unwrap().reason, ResolutionReason::Manual);
    assert_eq!(next_incident(&mut watch, |it| it.state == State::Resolved).await, resolved);

    tell(&connection, "a", "node-2", vec![event(v1::Kind::Fault, "test.slow", "y", 1)]).await;
    let pending = next_incident(&mut watch, |it| it.state == State::Pending).await;
    let request = v1::ForgetNodeRequest { cluster: "a".into(), node: "node-2".into() };
    connection.operator().forget_node(request.clone()).await.unwrap();
    assert_eq!(next(&mut watch).await, Update::Withdrawn(pending.id));
    assert_eq!(nodes(&connection).await.len(), 1);
    assert_eq!(
        connection.operator().forget_node(request).await.unwrap_err().code(),
        Code::NotFound
    );
}

#[tokio::test]
async fn watchers_that_never_read_delay_no_one_and_are_limited() {
    let dir = tempfile::tempdir().unwrap();
    let (collector, connection) = start(options(dir.path())).await;
    let target = Target::new(collector.grpc_url(), Credentials::default()).unwrap();
    let (mut live, mut stuck) = (watch(&connection).await.unwrap(), Vec::new());
    let refusal = loop {
        match watch(&target.connect().await.unwrap()).await {
            Ok(watch) => stuck.push(watch),
            Err(refusal) => break refusal,
        }
    };
    assert_eq!((stuck.len(), refusal.code()), (255, Code::ResourceExhausted));
    tell(&connection, "a", "node-1", vec![fault("x", 1)]).await;
    next_incident(&mut live, |it| it.subject == "x").await;
    drop(stuck);
    until(async || watch(&connection).await.is_ok()).await;
}

#[tokio::test]
async fn a_watcher_whose_buffers_are_full_delays_no_one_and_misses_no_last_state() {
    let dir = tempfile::tempdir().unwrap();
    let (collector, connection) = start(options(dir.path())).await;
    let narrow = Endpoint::from_shared(collector.grpc_url().to_owned()).unwrap();
    let narrow = narrow.initial_stream_window_size(1_024).connect().await.unwrap();
    let request = v1::WatchIncidentsRequest::default();
    let slow = QueryServiceClient::new(narrow).watch_incidents(request).await;
    let (mut slow, mut live) = (slow.unwrap().into_inner(), watch(&connection).await.unwrap());

    // Over a megabyte in each round, which is more than the server buffers for a stream.
    let subjects = || (0..100).map(|number| format!("{number}-{}", "x".repeat(4_000)));
    let see_all = async |watch: &mut Watch, count| {
        let mut missing: BTreeSet<_> = subjects().collect();
        while !missing.is_empty() {
            missing.remove(&next_incident(watch, |it| it.count == count).await.subject);
        }
    };
    for round in 1..=2 {
        tell(&connection, "a", "node-1", subjects().map(|it| fault(&it, 1)).collect()).await;
        see_all(&mut live, round).await;
    }
    see_all(&mut slow, 2).await;
}

#[tokio::test]
async fn one_registry_in_three_clusters_is_one_group_and_pages_are_whole() {
    let dir = tempfile::tempdir().unwrap();
    let (_collector, connection) = start(options(dir.path())).await;
    for cluster in ["a", "b", "c"] {
        tell(&connection, cluster, "node-1", vec![fault("registry.test", 1)]).await;
    }
    incidents_when(&connection, |all| all.len() == 3).await;
    let groups =
        connection.query().list_incident_groups(v1::ListIncidentGroupsRequest::default()).await;
    let groups = groups.unwrap().into_inner().groups;
    assert_eq!((groups.len(), groups[0].clusters.join(" ")), (1, "a b c".into()));

    let page = async |page_token: &str| {
        let request = v1::ListNodesRequest {
            page_size: 2,
            page_token: page_token.into(),
            ..Default::default()
        };
        connection.query().list_nodes(request).await.map(tonic::Response::into_inner)
    };
    let second = page(&page("").await.unwrap().next_page_token).await.unwrap();
    assert_eq!(
        (second.nodes.len(), &*second.nodes[0].cluster, &*second.next_page_token),
        (1, "c", "")
    );
    assert_eq!(page("made up").await.unwrap_err().code(), Code::InvalidArgument);
}

#[tokio::test]
async fn a_silence_holds_a_notification_back_until_it_ends() {
    let dir = tempfile::tempdir().unwrap();
    let receiver = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let mut config = firstfault_notify::Config::default();
    config.add_webhook(&format!("http://{}/", receiver.local_addr().unwrap())).unwrap();
    let notify = tokio::sync::watch::channel(Arc::new(config)).1;
    let (_collector, connection) = start(Options { notify, ..options(dir.path()) }).await;
    let queued = async || {
        let response =
            connection.operator().list_deliveries(v1::ListDeliveriesRequest::default()).await;
        response.unwrap().into_inner().deliveries
    };

    let duration = Some(prost_types::Duration { seconds: 3_600, nanos: 0 });
    let mut request =
        v1::CreateSilenceRequest { cause: "registry.*".into(), duration, ..Default::default() };
    let refusal = connection.operator().create_silence(request.clone()).await.unwrap_err();
    assert_eq!(refusal.message(), "a silence needs a reason");
    request.reason = "maintenance".into();
    let silence = connection.operator().create_silence(request).await.unwrap().into_inner().silence;
    tell(&connection, "a", "node-1", vec![fault("x", 1)]).await;
    incidents_when(&connection, |all| all.iter().any(|it| it.state == State::Open)).await;
    assert_eq!(queued().await, []);

    connection
        .operator()
        .delete_silence(v1::DeleteSilenceRequest { id: silence.unwrap().id })
        .await
        .unwrap();
    until(async || !queued().await.is_empty()).await;
    tell(&connection, "a", "node-1", vec![fault("x", 1)]).await;
    incidents_when(&connection, |all| all[0].count == 2).await;
    assert_eq!(
        queued().await.iter().map(|it| &*it.r#type).collect::<Vec<_>>(),
        ["incident.opened"]
    );
}

#[tokio::test]
async fn stored_rules_reach_the_engine_and_only_the_agents_that_opt_in() {
    let dir = tempfile::tempdir().unwrap();
    let (_collector, connection) = start(options(dir.path())).await;
    let set = async |name: String, text: String| {
        connection
            .operator()
            .set_rules(v1::SetRulesRequest { files: vec![v1::RuleFile { name, text }] })
            .await
    };
    let willing = v1::Hello { accepts_rules: true, ..hello("a", "node-1") };
    let mut willing = Agent::connect(&connection, willing).await.unwrap();
    assert_eq!(willing.welcome.rules, Some(v1::RuleSet::default()));

    let refusal = set("own.bad.toml".into(), "title = 1".into()).await.unwrap_err();
    assert!(refusal.message().contains("own.bad.toml"), "{refusal}");
    let own = rule("own.cause", 0);
    let version = set(own.name, own.text).await.unwrap().into_inner().version;
    let mut sequence = 0;
    until(async || {
        sequence += 1;
        willing.request(report(), Some(v1::Batch { sequence, ..Default::default() })).await;
        willing.response().await.unwrap().rules.is_some_and(|rules| rules.version == version)
    })
    .await;
    assert_eq!(
        Agent::connect(&connection, hello("a", "node-2")).await.unwrap().welcome.rules,
        None
    );

    tell(&connection, "a", "node-2", vec![event(v1::Kind::Fault, "own.cause", "x", 1)]).await;
    incidents_when(&connection, |all| all.iter().any(|it| it.title == "x is broken on node-2"))
        .await;
}
