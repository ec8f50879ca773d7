//! Which change did it, and whether it is spreading.

use std::ops::Range;

use firstfault_catalog::signal::{FILE_CHANGED, PACKAGE_CHANGED};
use firstfault_model::{RemedyAction, Rollout};

use crate::fleet::{CONFIG, Fleet, profile};

/// Changes the config on `nodes` in turn, this many seconds apart. Each then fails.
fn roll(fleet: &mut Fleet, nodes: Range<usize>, seconds: i64) {
    for node in nodes {
        fleet.change(node..node + 1, FILE_CHANGED, CONFIG);
        fleet.wait(10);
        fleet.failing.push(node);
        fleet.wait(seconds);
    }
}

fn rollout(change: &str, broken: u64, remaining: u64) -> Option<Rollout> {
    Some(Rollout { change: change.to_owned(), broken, remaining })
}

#[test]
fn a_rollout_is_told_at_its_second_node_however_slow_it_is() {
    for seconds in [90, 1800] {
        let mut fleet = Fleet::of_workers(10);
        roll(&mut fleet, 0..1, seconds);
        let first =
            format!("The change that fits best: {CONFIG} was changed, 10 s before it began on n0.");
        assert_eq!((&fleet.latest().rollout, &fleet.latest().findings[0]), (&None, &first));
        roll(&mut fleet, 1..2, seconds);
        let incident = fleet.latest();
        assert_eq!(incident.rollout, rollout(&format!("{CONFIG} was changed"), 2, 8));
        assert!(incident.findings[0].ends_with("Stop it: 8 nodes have not had it yet."));
        assert_eq!(incident.remedy.action, RemedyAction::None);
        assert!(fleet.told.iter().any(|it| it.rollout.is_some()));
    }
}

#[test]
fn a_new_kernel_shows_only_in_the_profile() {
    let mut fleet = Fleet::of_workers(10);
    for node in 0..2 {
        let mut new = Fleet::worker("2.0.5");
        new.extend(profile(&[("kernel", "6.8")]));
        fleet.set_profile(node, new);
        fleet.failing.push(node);
        fleet.wait(90);
    }
    assert_eq!(fleet.latest().rollout, rollout("kernel went from 6.1 to 6.8", 2, 8));
}

#[test]
fn a_change_that_other_nodes_have_borne_is_no_rollout() {
    let mut fleet = Fleet::of_workers(10);
    fleet.change(5..8, FILE_CHANGED, CONFIG);
    fleet.wait(3600);
    roll(&mut fleet, 0..2, 90);
    assert_eq!(fleet.latest().rollout, None);
    assert!(fleet.latest().findings[0].ends_with("Other nodes had it too, and do not fail so."));
}

#[test]
fn nor_is_one_that_gives_the_next_node_a_blip() {
    let mut fleet = Fleet::of_workers(10);
    roll(&mut fleet, 0..1, 90);
    roll(&mut fleet, 1..2, 5);
    fleet.failing.pop();
    fleet.wait(300);
    assert!(fleet.told.iter().chain([fleet.latest()]).all(|it| it.rollout.is_none()));
}

#[test]
fn nor_are_the_new_files_of_machines_that_join() {
    let mut fleet = Fleet::of_workers(10);
    for node in 10..12 {
        fleet.set_profile(node, Fleet::worker("2.0.5"));
        roll(&mut fleet, node..node + 1, 90);
    }
    assert_eq!(fleet.latest().rollout, None);
}

#[test]
fn nor_is_a_change_on_every_node_before_an_outage_of_all() {
    let mut fleet = Fleet::of_workers(10);
    fleet.change(0..10, FILE_CHANGED, "/etc/hosts");
    fleet.wait(300);
    fleet.failing.extend(0..10);
    fleet.wait(90);
    assert_eq!(fleet.latest().rollout, None);
}

#[test]
fn changes_are_ranked_by_component_and_by_who_had_them_and_not_by_nearness() {
    let mut fleet = Fleet::of_workers(10);
    fleet.change(0..2, PACKAGE_CHANGED, "containerd.io");
    fleet.wait(30);
    fleet.change(0..2, PACKAGE_CHANGED, "chrony");
    fleet.wait(30);
    fleet.change(0..10, FILE_CHANGED, "/etc/hosts");
    fleet.wait(30);
    fleet.change(0..1, FILE_CHANGED, "/etc/fstab");
    fleet.failing.extend(0..2);
    fleet.wait(150);
    let mut changes: Vec<_> = fleet
        .latest()
        .changes
        .iter()
        .map(|it| (it.rank, it.text.split(' ').next().unwrap()))
        .collect();
    changes.sort();
    changes.dedup();
    assert_eq!(
        changes,
        [(1, "containerd.io"), (2, "chrony"), (3, "/etc/hosts"), (4, "/etc/fstab")]
    );
}
