//! A collector in this process, and an agent that sends what a test tells it to.

#![allow(dead_code, reason = "each test binary uses its own part")]

pub(crate) mod hook;
pub(crate) mod postgres;

use std::path::Path;
use std::time::{Duration, Instant};

use firstfault_catalog::RuleFile;
use firstfault_collector::{Collector, Options};
use firstfault_model::Incident;
use firstfault_proto::client::{Connection, Credentials, Target};
use firstfault_proto::{to_wire_time, v1};
use jiff::Timestamp;
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;
use tonic::{Status, Streaming};

const PATIENCE: Duration = Duration::from_secs(60);

/// A cause that opens at once, so that no test waits out a hold time.
pub(crate) fn rule(name: &str, hold: u32) -> RuleFile {
    let text = format!(
        r#"title = ["{{subject}} is broken on {{nodes}}", "It is broken"]
        explanation = "A test broke it."
        fix = ["Mend it."]
        hold = {hold}
        lasts = "until-recovery"
        recovers = ["image-pulled"]
        one_per = "subject"
        [[rule]]
        printed_by = "a test"
        text = ["{name} says so of {{thing}}"]
        subject = "{{thing}}"
        examples = ["{name} says so of x"]"#
    );
    RuleFile { name: format!("{name}.toml"), text }
}

pub(crate) fn options(dir: &Path) -> Options {
    Options {
        rules: vec![rule("registry.broken", 0), rule("test.slow", 3_600)],
        ..Options::new(dir)
    }
}

pub(crate) async fn start(options: Options) -> (Collector, Connection) {
    let collector = Collector::start(options).await.unwrap();
    let target = Target::new(collector.grpc_url(), Credentials::default()).unwrap();
    (collector, target.connect().await.unwrap())
}

pub(crate) fn event(kind: v1::Kind, name: &str, subject: &str, count: u64) -> v1::Event {
    let now = Some(to_wire_time(Timestamp::now()));
    v1::Event {
        kind: kind.into(),
        name: name.into(),
        subject: subject.into(),
        component: "containerd".into(),
        first: now,
        last: now,
        count,
        text: format!("{name} says so of {subject}"),
        ..Default::default()
    }
}

pub(crate) fn fault(subject: &str, count: u64) -> v1::Event {
    event(v1::Kind::Fault, "registry.broken", subject, count)
}

pub(crate) fn profile(attributes: &[(&str, &str)]) -> v1::Event {
    let facts = attributes.iter().map(|(name, value)| ((*name).into(), (*value).into())).collect();
    v1::Event { facts, component: String::new(), ..event(v1::Kind::Profile, "", "", 1) }
}

pub(crate) fn hello(cluster: &str, node: &str) -> v1::Hello {
    let (cluster, node, agent_id) = (cluster.into(), node.into(), "cloned".into());
    v1::Hello { cluster, node, agent_id, epoch: 7, ..Default::default() }
}

pub(crate) fn report() -> v1::Report {
    let (sent, presence) = (Some(to_wire_time(Timestamp::now())), v1::Presence::Current.into());
    v1::Report { sent, presence, ..Default::default() }
}

#[derive(Debug)]
pub(crate) struct Agent {
    requests: mpsc::Sender<v1::IngestRequest>,
    responses: Streaming<v1::IngestResponse>,
    pub(crate) welcome: v1::IngestResponse,
}

impl Agent {
    pub(crate) async fn connect(connection: &Connection, hello: v1::Hello) -> Result<Self, Status> {
        let (requests, outgoing) = mpsc::channel(8);
        requests
            .send(v1::IngestRequest { hello: Some(hello), ..Default::default() })
            .await
            .unwrap();
        let mut responses =
            connection.ingest().ingest(ReceiverStream::new(outgoing)).await?.into_inner();
        let welcome = responses.message().await?.unwrap();
        Ok(Self { requests, responses, welcome })
    }

    /// Sends a batch, and waits until it is acknowledged.
    pub(crate) async fn send(
        &mut self,
        sequence: u64,
        events: Vec<v1::Event>,
    ) -> Result<(), Status> {
        self.request(report(), Some(v1::Batch { sequence, events, ..Default::default() })).await;
        while self.response().await?.acknowledged < sequence {}
        Ok(())
    }

    pub(crate) async fn request(&self, report: v1::Report, batch: Option<v1::Batch>) {
        // If the stream has ended, the next response says why.
        let _ = self
            .requests
            .send(v1::IngestRequest { hello: None, report: Some(report), batch })
            .await;
    }

    pub(crate) async fn response(&mut self) -> Result<v1::IngestResponse, Status> {
        Ok(soon(self.responses.message()).await?.unwrap())
    }
}

/// Sends one batch as a node, and hangs up.
pub(crate) async fn tell(
    connection: &Connection,
    cluster: &str,
    node: &str,
    events: Vec<v1::Event>,
) {
    let mut agent = Agent::connect(connection, hello(cluster, node)).await.unwrap();
    agent.send(agent.welcome.acknowledged + 1, events).await.unwrap();
}

/// Every incident, resolved or not.
pub(crate) async fn incidents(connection: &Connection) -> Vec<Incident> {
    let states = [v1::State::Pending, v1::State::Open, v1::State::Resolved].map(i32::from).into();
    let filter = Some(v1::IncidentFilter { states, ..Default::default() });
    let request = v1::ListIncidentsRequest { filter, page_size: 1_000, ..Default::default() };
    let response = connection.query().list_incidents(request).await.unwrap().into_inner();
    response.incidents.into_iter().map(Into::into).collect()
}

/// Every incident, once they are as `expected`.
pub(crate) async fn incidents_when(
    connection: &Connection,
    expected: impl Fn(&[Incident]) -> bool,
) -> Vec<Incident> {
    let deadline = Instant::now() + PATIENCE;
    loop {
        let incidents = incidents(connection).await;
        if expected(&incidents) {
            return incidents;
        }
        let gist =
            incidents.iter().map(|it| (&it.cluster, &it.cause, it.state, it.count, &it.nodes));
        assert!(Instant::now() < deadline, "not as expected: {:?}", gist.collect::<Vec<_>>());
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
}

pub(crate) async fn nodes(connection: &Connection) -> Vec<v1::Node> {
    connection.query().list_nodes(v1::ListNodesRequest::default()).await.unwrap().into_inner().nodes
}

/// Whether `/readyz` says yes.
pub(crate) async fn is_ready(collector: &Collector) -> bool {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    let mut socket = tokio::net::TcpStream::connect(collector.http_address()).await.unwrap();
    let request = b"GET /readyz HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n";
    socket.write_all(request).await.unwrap();
    let mut response = String::new();
    socket.read_to_string(&mut response).await.unwrap();
    response.starts_with("HTTP/1.1 200")
}

pub(crate) async fn until(mut condition: impl AsyncFnMut() -> bool) {
    soon(async {
        while !condition().await {
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    })
    .await;
}

pub(crate) async fn soon<T>(future: impl Future<Output = T>) -> T {
    tokio::time::timeout(PATIENCE, future).await.expect("it did not happen in time")
}
