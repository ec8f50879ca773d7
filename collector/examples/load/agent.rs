//! An agent that reads no logs: it sends a profile and heartbeats, and in an outage one batch a second.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use anyhow::{Context, Result};
use firstfault_proto::client::Connection;
use firstfault_proto::{HEARTBEAT_INTERVAL, to_wire_time, v1};
use jiff::Timestamp;
use tokio::sync::mpsc;
use tokio::time::{Instant, MissedTickBehavior, interval_at};
use tokio_stream::wrappers::ReceiverStream;
use tokio_util::sync::CancellationToken;

const REGISTRY: &str = "registry.k8s.io";
/// A real agent's journal cursor is about this long.
const CHECKPOINT_BYTES: usize = 300;

#[derive(Default)]
pub(crate) struct Fleet {
    signals: usize,
    connected: AtomicU64,
    outage: CancellationToken,
    stop: CancellationToken,
}

impl Fleet {
    pub(crate) fn new(signals: usize) -> Self {
        Self { signals, ..Self::default() }
    }

    pub(crate) fn connected(&self) -> u64 {
        self.connected.load(Ordering::Relaxed)
    }

    pub(crate) fn begin_outage(&self) {
        self.outage.cancel();
    }

    pub(crate) fn stop(&self) {
        self.stop.cancel();
    }
}

/// Returns how long each of its batches took to be acknowledged.
pub(crate) async fn run(
    fleet: Arc<Fleet>,
    connection: Connection,
    number: u32,
    cluster: u32,
) -> Result<Vec<Duration>> {
    let hello = v1::Hello {
        cluster: format!("cluster-{cluster}"),
        node: format!("node-{number}"),
        agent_id: "load".into(),
        epoch: fastrand::u64(..),
        addresses: vec![std::net::Ipv4Addr::from((10 << 24) + number).to_string()],
        ..Default::default()
    };
    let (requests, outgoing) = mpsc::channel(1);
    requests.send(v1::IngestRequest { hello: Some(hello), ..request(None) }).await?;
    let mut responses =
        connection.answer(connection.ingest().ingest(ReceiverStream::new(outgoing)).await)?;
    responses.message().await?;
    let batch = v1::Batch { sequence: 1, events: vec![profile(number)], checkpoint: Vec::new() };
    requests.send(request(Some(batch))).await?;
    responses.message().await?.context("the collector ended a stream")?;
    fleet.connected.fetch_add(1, Ordering::Relaxed);

    let every = |period: Duration| {
        let mut ticks = interval_at(Instant::now() + period.mul_f64(fastrand::f64()), period);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Skip);
        ticks
    };
    let mut ticks = every(HEARTBEAT_INTERVAL);
    while fleet.outage.run_until_cancelled(ticks.tick()).await.is_some() {
        requests.send(request(None)).await?;
    }
    let (mut ticks, mut waits) = (every(Duration::from_secs(1)), Vec::new());
    while fleet.stop.run_until_cancelled(ticks.tick()).await.is_some() {
        let (sequence, began) = (waits.len() as u64 + 2, Instant::now());
        let events = (0..fleet.signals).map(failed_pull).collect();
        let batch = v1::Batch { sequence, events, checkpoint: vec![1; CHECKPOINT_BYTES] };
        requests.send(request(Some(batch))).await?;
        responses.message().await?.context("the collector ended a stream")?;
        waits.push(began.elapsed());
    }
    Ok(waits)
}

fn request(batch: Option<v1::Batch>) -> v1::IngestRequest {
    let source = |name: &str| v1::SourceHealth {
        name: name.into(),
        health: v1::Health::Ok.into(),
        ..Default::default()
    };
    let report = v1::Report {
        sent: Some(to_wire_time(Timestamp::now())),
        presence: v1::Presence::Current.into(),
        sources: ["journal", "ebpf", "files", "spool"].map(source).into(),
        ..Default::default()
    };
    v1::IngestRequest { hello: None, report: Some(report), batch }
}

/// As large as a real one. The nodes are of twenty kinds, and one in ten also has a value of its own.
fn profile(number: u32) -> v1::Event {
    let sysctl =
        |index: u32| (format!("sysctl net.ipv4.number_{index}"), (index * 1000).to_string());
    let drift = if number.is_multiple_of(10) { number } else { 0 };
    let own = [
        ("role", "worker".into()),
        ("kernel", format!("6.8.{}", number % 20)),
        ("MTU", drift.to_string()),
    ];
    let now = Some(to_wire_time(Timestamp::now()));
    v1::Event {
        kind: v1::Kind::Profile.into(),
        facts: (0..100).map(sysctl).chain(own.map(|(name, value)| (name.into(), value))).collect(),
        first: now,
        last: now,
        count: 1,
        ..Default::default()
    }
}

/// Each is of another image, so no agent could have folded them.
fn failed_pull(image: usize) -> v1::Event {
    let (image, now) =
        (format!("{REGISTRY}/image-{image}:v1"), Some(to_wire_time(Timestamp::now())));
    let text = format!(
        "failed to pull and unpack image \"{image}\": failed to resolve reference \"{image}\": \
         failed to do request: dial tcp 192.0.2.1:443: i/o timeout"
    );
    let facts = [("role", "registry"), ("address", "192.0.2.1:443"), ("image", &image)];
    v1::Event {
        kind: v1::Kind::Fault.into(),
        name: "registry.unreachable".into(),
        subject: REGISTRY.into(),
        facts: facts.into_iter().map(|(name, value)| (name.into(), value.into())).collect(),
        source: v1::Source::Journal.into(),
        component: "containerd".into(),
        attributes: None,
        first: now,
        last: now,
        monotonic: None,
        count: 1,
        text,
    }
}
