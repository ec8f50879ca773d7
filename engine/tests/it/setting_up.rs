//! An installer's ordinary work is no fault: a first start, and a restart with new certificates.

use std::sync::Arc;

use firstfault_catalog::signal;
use firstfault_engine::Diagnosis;
use firstfault_model::{Event, Kind, Role, Signal, Terminal};

use crate::cluster::{CATALOG, Cluster, at, events};
use crate::lines::*;
use crate::steps::*;

const NO_CONFIG: Line = (
    "kubelet",
    r#""command failed" err="failed to load kubelet config file, error: open /var/lib/kubelet/config.yaml: no such file or directory""#,
);
const CONFIGURED: Line = ("kubelet", r#""Client rotation is on, will bootstrap in background""#);

/// The causes in a saved log with five minutes of restarts between `before` and `after`.
fn diagnose_restarts(before: &[Line], after: &[Line]) -> Vec<String> {
    let round =
        |round: i64| [KUBELET_STARTED, NO_CONFIG, KUBELET_EXITED].map(|it| (it, round * 10));
    let lines = (before.iter().map(|line| (*line, 0)))
        .chain((1..=30).flat_map(round))
        .chain(after.iter().map(|line| (*line, 305)));
    let mut diagnosis = Diagnosis::new(Arc::clone(&CATALOG));
    lines.flat_map(|(line, at)| events("n1", line, at)).for_each(|it| diagnosis.observe(&it));
    diagnosis.log_ends("n1", at(310), true);
    diagnosis.incidents().into_iter().map(|incident| incident.cause).collect()
}

#[test]
fn restarts_until_the_first_configuration_are_no_fault() {
    assert_eq!(diagnose_restarts(&[], &[KUBELET_STARTED, CONFIGURED]), NOTHING);
}

#[test]
fn restarts_that_go_on_or_that_follow_a_working_start_are_one() {
    assert_eq!(diagnose_restarts(&[], &[]), ["config.file-missing"]);
    for worked in [CONFIGURED, POD_STARTED] {
        let causes = diagnose_restarts(&[worked], &[KUBELET_STARTED, CONFIGURED]);
        assert_eq!(causes, ["config.file-missing"]);
    }
}

fn note_change(cluster: &mut Cluster, name: &str, subject: &str) {
    let (name, subject) = (name.to_owned(), subject.to_owned());
    let signal = Signal { kind: Kind::Change, name, subject, ..Signal::default() };
    let (node, last) = ("n1".to_owned(), Some(at(cluster.now)));
    cluster.engine.observe(&Event { node, signal, last, count: 1, ..Event::default() });
}

/// `change` is the name and the subject of one that comes just before.
fn pages_of_outage(change: Option<(&str, &str)>, seconds: i64) -> usize {
    let mut cluster = Cluster::new();
    if let Some((name, subject)) = change {
        note_change(&mut cluster, name, subject);
    }
    cluster.repeat(seconds, |cluster| cluster.log("n2", API_REFUSED));
    cluster.log("n1", API_READY);
    cluster.wait(300);
    pages(&cluster).len()
}

#[test]
fn a_planned_restart_pages_only_if_the_control_plane_stays_away() {
    let planned = Some((signal::PLANNED_RESTART, ""));
    assert_eq!(pages_of_outage(planned, 80), 0);
    assert_ne!(pages_of_outage(planned, 200), 0);
    assert_ne!(pages_of_outage(None, 80), 0);
}

#[test]
fn an_edit_of_the_api_servers_manifest_pages_only_if_it_stays_away() {
    let edit = |file| Some((signal::FILE_CHANGED, file));
    assert_eq!(pages_of_outage(edit("/etc/kubernetes/manifests/kube-apiserver.yaml"), 70), 0);
    assert_ne!(pages_of_outage(edit("/etc/kubernetes/manifests/kube-apiserver.yaml"), 110), 0);
    assert_ne!(pages_of_outage(edit("/etc/kubernetes/manifests/kube-scheduler.yaml"), 70), 0);
}

#[test]
fn an_edit_of_etcds_manifest_pages_only_if_it_stays_away() {
    let pages_after = |seconds| {
        let mut cluster = Cluster::new();
        note_change(&mut cluster, signal::FILE_CHANGED, "/etc/kubernetes/manifests/etcd.yaml");
        cluster.repeat(seconds, |cluster| {
            cluster.dial("n1", Role::Etcd, "127.0.0.1:2379", Some(Terminal::Refused));
        });
        pages(&cluster).len()
    };
    assert_eq!(pages_after(70), 0);
    assert_ne!(pages_after(110), 0);
}

#[test]
fn the_title_names_the_address_that_stays_dead_and_not_the_server_that_was_starting() {
    let mut cluster = Cluster::new();
    cluster.repeat(15, |cluster| {
        [API_REFUSED, API_REFUSED, API_TIMES_OUT].into_iter().for_each(|it| cluster.log("n1", it));
    });
    cluster.dial("n1", Role::Apiserver, "192.0.2.1:6443", None);
    cluster.repeat(14, |cluster| cluster.log("n1", API_TIMES_OUT));
    assert_eq!(cluster.only().subject, "192.0.2.99:6443");
}

#[test]
fn two_edits_whose_outages_are_each_short_do_not_page() {
    let mut cluster = Cluster::new();
    for _ in 0..2 {
        note_change(&mut cluster, signal::FILE_CHANGED, "/etc/kubernetes/manifests/etcd.yaml");
        cluster.repeat(50, |cluster| cluster.log("n2", API_REFUSED));
        cluster.wait(45);
    }
    cluster.wait(300);
    assert_eq!(pages(&cluster), NOTHING);
}
