//! What sets the failing nodes apart.

use std::sync::Arc;

use fastrand::Rng;
use firstfault_engine::Engine;
use firstfault_model::{Profile, State};

use crate::cluster::CATALOG;
use crate::fleet::{Fleet, profile};

fn contrast(fleet: &Fleet) -> Option<&str> {
    fleet.latest().findings.iter().map(String::as_str).find(|it| it.contains(" failing node"))
}

fn found(profiles: Vec<Profile>, failing: impl IntoIterator<Item = usize>) -> Option<String> {
    let mut fleet = Fleet::new(profiles);
    failing.into_iter().for_each(|node| fleet.fail_once(node));
    fleet.tick();
    contrast(&fleet).map(str::to_owned)
}

/// Workers, of which the first few have a new containerd.
fn workers(new: usize, all: usize) -> Vec<Profile> {
    (0..all).map(|node| Fleet::worker(if node < new { "2.1.0" } else { "2.0.5" })).collect()
}

const SENTENCE: &str = "All 4 failing nodes have containerd 2.1.0; none of the 36 other worker nodes does. \
    Most have containerd 2.0.5.";

#[test]
fn a_difference_is_named_unless_there_are_too_few_nodes_to_tell() {
    assert_eq!(found(workers(4, 40), 0..4).unwrap(), SENTENCE);
    assert_eq!(found(workers(1, 40), 0..1), None);
    assert_eq!(found(workers(2, 3), 0..2), None);
    assert_eq!(found(workers(4, 40), 1..5), None);
}

#[test]
fn one_failing_node_in_ten_may_be_an_exception() {
    let sentence = found(workers(20, 100), 1..21).unwrap();
    assert!(
        sentence.starts_with("19 of the 20 failing nodes have containerd 2.1.0; only 1 of the 80"),
        "{sentence}"
    );
}

#[test]
fn attributes_that_go_together_are_one_try_and_are_all_named() {
    let mut profiles = workers(3, 10);
    for (node, profile) in profiles.iter_mut().enumerate() {
        profile
            .extend((0..20).map(|number| (format!("package p{number}"), (node < 3).to_string())));
    }
    let sentence = found(profiles, 0..3).unwrap();
    assert!(
        sentence.contains("have containerd 2.1.0, package p0 true,")
            && sentence.contains("go together"),
        "{sentence}"
    );
}

#[test]
fn the_control_plane_is_not_compared_with_workers() {
    let mut profiles = workers(3, 200);
    profiles[..3].iter_mut().for_each(|it| it.extend(profile(&[("role", "control-plane")])));
    assert_eq!(found(profiles.clone(), 0..3), None);
    // One worker in twenty is like them, so one that fails with them may well be.
    profiles[3..13].iter_mut().for_each(|it| *it = Fleet::worker("2.1.0"));
    assert_eq!(found(profiles, 0..4), None);
}

#[test]
fn what_the_other_agents_cannot_see_is_no_difference() {
    let mut profiles = workers(4, 40);
    profiles[4..].iter_mut().for_each(|it| drop(it.remove("containerd")));
    assert_eq!(found(profiles, 0..4), None);
}

#[test]
fn it_outlasts_a_restore_and_the_repair() {
    let mut fleet = Fleet::new(workers(4, 40));
    fleet.failing.extend(0..4);
    fleet.wait(90);
    fleet.failing.clear();
    (0..4).for_each(|node| fleet.set_profile(node, Fleet::worker("2.0.5")));
    fleet.engine = Engine::restore(&fleet.engine.save(), Arc::clone(&CATALOG)).unwrap();
    fleet.wait(600);
    assert_eq!((fleet.latest().state, contrast(&fleet)), (State::Resolved, Some(SENTENCE)));
}

#[test]
fn nodes_that_are_alike_are_saved_as_one_profile() {
    let large = (0..100).map(|number| (format!("sysctl number.{number}"), "1".to_owned()));
    let saved = |profile: Profile| Fleet::new(vec![profile; 1000]).engine.save().len();
    assert!(saved(large.collect()) < saved(Fleet::worker("1")) + 5000);
}

const NODES: usize = 500;
const CONTROL_PLANE: usize = 5;

/// Pools from a few images, whose attributes go together, with drift on top.
fn mixed(rng: &mut Rng) -> Vec<Profile> {
    let pools = rng.usize(2..12);
    let pool_values: Vec<Vec<_>> =
        (0..=pools).map(|_| (0..12).map(|_| rng.usize(..3)).collect()).collect();
    let drift: Vec<_> = (0..24).map(|_| rng.f64().powi(4) / 2.0).collect();
    let node = |node: usize| {
        let (role, pool) = match node {
            ..CONTROL_PLANE => ("control-plane", pools),
            _ => ("worker", rng.usize(..pools).min(rng.usize(..pools))),
        };
        let mut profile = profile(&[("role", role)]);
        for (index, chance) in drift.iter().enumerate() {
            let usual = pool_values[pool].get(index).copied().unwrap_or(0);
            let value = if rng.f64() < *chance { rng.usize(3..6) } else { usual };
            profile.insert(format!("a{index}"), value.to_string());
        }
        profile
    };
    (0..NODES).map(node).collect()
}

fn shuffled_workers(rng: &mut Rng) -> Vec<usize> {
    let mut workers: Vec<_> = (CONTROL_PLANE..NODES).collect();
    rng.shuffle(&mut workers);
    workers
}

#[test]
fn among_500_mixed_nodes_a_planted_difference_is_found_when_five_fail() {
    let is_found = |seed: &u64| {
        let rng = &mut Rng::with_seed(*seed);
        let (mut profiles, workers) = (mixed(rng), shuffled_workers(rng));
        // It need not break every node that has it.
        for node in &workers[..rng.usize(5..=NODES / 10)] {
            profiles[*node].insert("a7".into(), "planted".into());
        }
        found(profiles, workers[..5].iter().copied()).is_some_and(|it| it.contains("a7 planted"))
    };
    let named = (0..100).filter(is_found).count();
    println!("found in {named} of 100 fleets");
    assert!(named >= 95);
}

#[test]
fn among_500_mixed_nodes_none_is_claimed_where_none_is_planted() {
    let mut claims = [1, 2, 3, 5, 12].map(|failing| (failing, 0));
    for seed in 0..50 {
        let rng = &mut Rng::with_seed(seed);
        let mut fleet = Fleet::new(mixed(rng));
        for (failing, claims) in &mut claims {
            for _ in 0..20 {
                shuffled_workers(rng)[..*failing].iter().for_each(|node| fleet.fail_once(*node));
                fleet.tick();
                *claims += usize::from(contrast(&fleet).is_some());
                fleet.start_again();
            }
        }
    }
    println!("by the number of failing nodes, the claims in 1,000 faults: {claims:?}");
    assert!(claims.iter().all(|(_, claims)| *claims < 20));
}
