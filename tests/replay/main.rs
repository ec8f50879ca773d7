//! Replays what the nodes read in each lab scenario, and judges the result as the lab does.
//!
//! `REPLAY='etcd-*,disk-full' cargo test -p firstfault-replay -- --nocapture` picks recordings by
//! name, and prints their timelines even when they pass.

#![allow(clippy::unwrap_used, reason = "all of this is a test")]

mod agent;
mod collector;
mod history;
mod leave_one_out;
mod recording;
mod simulation;
mod verdict;
mod watch;

use std::sync::{Arc, LazyLock, Mutex};
use std::{env, thread};

use firstfault_catalog::Catalog;

use self::recording::Recording;

static CATALOG: LazyLock<Arc<Catalog>> = LazyLock::new(|| Catalog::with_files(&[]).unwrap().into());

/// What is wrong with a replay, and its timeline.
fn replay(recording: &Recording) -> (Vec<String>, String) {
    let history = simulation::run(recording);
    let mut failures = verdict::failures(&recording.scenario, &history);
    failures.extend(watch::failure(recording));
    (failures, history.timeline(&recording.scenario))
}

#[test]
fn every_recording_replays_as_its_scenario_expects() {
    let (mut names, chosen) = (recording::names(), env::var("REPLAY").ok());
    if let Some(chosen) = &chosen {
        let patterns: Vec<_> =
            chosen.split(',').map(|it| glob::Pattern::new(it).unwrap()).collect();
        names.retain(|name| patterns.iter().any(|pattern| pattern.matches(name)));
    }
    assert!(!names.is_empty(), "there is no such recording");
    let failed = in_parallel(names, |name| {
        let (failures, timeline) = replay(&Recording::load(&name));
        if !failures.is_empty() {
            println!("{name} FAILED\n    {}\n{timeline}", failures.join("\n    "));
        } else if chosen.is_some() {
            println!("{name} passed\n{timeline}");
        }
        (!failures.is_empty()).then_some(name)
    });
    let failed: Vec<_> = failed.into_iter().flatten().collect();
    assert!(failed.is_empty(), "{} failed: REPLAY={}", failed.len(), failed.join(","));
}

/// What `work` gives for each of `names`, in no order.
fn in_parallel<T: Send>(names: Vec<String>, work: impl Fn(String) -> T + Sync) -> Vec<T> {
    let queue = Mutex::new(names.into_iter());
    let worker = || std::iter::from_fn(|| next(&queue)).map(&work).collect::<Vec<_>>();
    thread::scope(|scope| {
        let cores = thread::available_parallelism().map_or(1, usize::from);
        let workers: Vec<_> = (0..cores).map(|_| scope.spawn(worker)).collect();
        workers.into_iter().flat_map(|worker| worker.join().unwrap()).collect()
    })
}

/// A function of its own, so that the lock is not held while the item is worked on.
fn next<T>(queue: &Mutex<impl Iterator<Item = T>>) -> Option<T> {
    queue.lock().unwrap().next()
}

#[test]
fn a_replay_fails_when_it_differs_from_its_scenario() {
    type Tamper = fn(&mut recording::Scenario);
    fn seconds(count: i64) -> jiff::SignedDuration {
        jiff::SignedDuration::from_secs(count)
    }
    let cases: [(Tamper, &str); 10] = [
        (|it| it.expect[0].causes = vec!["registry.dns".into()], "no registry.dns is open"),
        (|it| it.expect[0].nodes.truncate(1), "is on"),
        (|it| it.expect[0].severities = vec!["info".into()], "is critical, not info"),
        (|it| it.expect[0].says.push("nonsense".into()), "does not say"),
        (|it| it.expect.clear(), "opened too"),
        (|it| it.expect.clear(), "was notified"),
        (|it| it.opens_within = 1.0, "no registry.unreachable is open"),
        (|it| it.resolves_within = 0.0, "is not resolved"),
        (|it| it.times.healing = it.times.ended, "was resolved before it was healed"),
        (|it| it.expect[0].first_connect = Some(it.times.injecting - seconds(60)), "not within 45"),
    ];
    let recording = Recording::load("registry-black-holed");
    let history = simulation::run(&recording);
    for (tamper, words) in cases {
        let mut scenario = recording.scenario.clone();
        tamper(&mut scenario);
        let failures = verdict::failures(&scenario, &history);
        assert!(failures.iter().any(|it| it.contains(words)), "{words:?} is not in {failures:?}");
    }
}
