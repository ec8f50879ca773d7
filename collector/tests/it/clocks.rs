//! Node clocks that are minutes apart, any order of arrival, and repeats change no diagnosis.

use firstfault_proto::{to_wire_time, v1};
use jiff::{SignedDuration, Timestamp};

use crate::support::*;

/// A node, how many seconds ago, and what it saw. Left uncorrected, a slow clock would make the live
/// faults look over, and a fast one would make the old fault look live.
fn story() -> Vec<(&'static str, i64, v1::Event)> {
    let seen = |name, subject| event(v1::Kind::Fault, name, subject, 1);
    let mut story = Vec::new();
    for node in ["node-1", "node-2", "node-3"] {
        story.extend([1_000, 900].map(|ago| (node, ago, seen("registry.dns", "old.test"))));
        for ago in [90, 60, 30, 5] {
            story.push((node, ago, seen("registry.dns", "registry.k8s.io")));
        }
    }
    story.extend([90, 60, 30, 5].map(|ago| ("node-2", ago, seen("cert.expired", "kubelet"))));
    story
}

/// Tells the story to `cluster`. Seed 0 has right clocks, in order, with no repeat.
async fn tell_story(connection: &firstfault_proto::client::Connection, cluster: &str, seed: u64) {
    let (mut random, began, mut story) =
        (fastrand::Rng::with_seed(seed), Timestamp::now(), story());
    if seed > 0 {
        random.shuffle(&mut story);
    }
    let mut nodes = ["node-1", "node-2", "node-3"];
    random.shuffle(&mut nodes);
    for node in nodes {
        let mut offset =
            || SignedDuration::from_secs(if seed > 0 { random.i64(-1_800..1_800) } else { 0 });
        // With monotonic times, the wall clock may even have been stepped since.
        let has_monotonic = seed.is_multiple_of(2);
        let then = offset();
        let now = if has_monotonic { offset() } else { then };
        let uptime = |time: Timestamp| {
            let micros =
                (time.duration_since(began) + SignedDuration::from_hours(1)).as_micros() as u64;
            has_monotonic.then(|| v1::Monotonic { boot_id: vec![1; 16], micros })
        };
        let own = story.iter().filter(|(whose, ..)| *whose == node).map(|(_, ago, event)| {
            let time = began - SignedDuration::from_secs(*ago);
            let logged = Some(to_wire_time(time + then));
            v1::Event { first: logged, last: logged, monotonic: uptime(time), ..event.clone() }
        });
        let batch = v1::Batch { sequence: 1, events: own.collect(), ..Default::default() };
        for _ in 0..=seed % 3 {
            let mut agent = Agent::connect(connection, hello(cluster, node)).await.unwrap();
            let (sent, monotonic) =
                (Some(to_wire_time(Timestamp::now() + now)), uptime(Timestamp::now()));
            agent.request(v1::Report { sent, monotonic, ..report() }, Some(batch.clone())).await;
            agent.response().await.unwrap();
        }
    }
}

#[tokio::test]
async fn skewed_clocks_leave_the_causes_and_nodes_the_same() {
    let dir = tempfile::tempdir().unwrap();
    let (_collector, connection) = start(options(dir.path())).await;
    let seeds = 0..16;
    let told =
        seeds.clone().map(async |seed| tell_story(&connection, &seed.to_string(), seed).await);
    futures_util::future::join_all(told).await;

    let expected = ["cert.expired open 4 node-2", "registry.dns open 12 node-1,node-2,node-3"];
    let as_expected = |all: &[firstfault_model::Incident], seed: u64| {
        let own = all.iter().filter(|it| it.cluster == seed.to_string() && it.resolution.is_none());
        let mut found: Vec<_> = own
            .map(|it| format!("{} {} {} {}", it.cause, it.state, it.count, it.nodes.join(",")))
            .collect();
        found.sort();
        found == expected
    };
    incidents_when(&connection, |all| seeds.clone().all(|seed| as_expected(all, seed))).await;
}
