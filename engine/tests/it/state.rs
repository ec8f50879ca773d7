//! Faults that checks read from a node's state.

use firstfault_catalog::signal;
use firstfault_engine::Presence;
use firstfault_model::{Attributes, Event, Form, Kind, Signal, Source, Strength};

use crate::cluster::{Cluster, at};
use crate::lines::*;
use crate::steps::{open_on, paging, say};

/// A cause, its subject and its component.
pub(crate) type Condition = (&'static str, &'static str, &'static str);

const NO_INODES: Condition = ("host.disk-full", "/var/lib", "");
const NO_DNS_BACKEND: Condition = ("proxy.no-backend", "10.96.0.10", "");

pub(crate) fn event(cluster: &Cluster, node: &str, kind: Kind, name: &str, subject: &str) -> Event {
    let (name, subject, time) = (name.to_owned(), subject.to_owned(), Some(at(cluster.now)));
    Event {
        node: node.to_owned(),
        source: Source::State,
        signal: Signal { kind, name, subject, ..Signal::default() },
        first: time,
        last: time,
        count: 1,
        ..Event::default()
    }
}

/// One report of the check that reads `condition`, which has held `since` then, or does not hold.
pub(crate) fn report(cluster: &mut Cluster, node: &str, condition: Condition, since: Option<i64>) {
    let (cause, subject, component) = condition;
    let mut fault = event(cluster, node, Kind::Fault, cause, subject);
    fault.signal.attributes = Attributes {
        form: Form::State,
        strength: Strength::Proof,
        check: Some(format!("{cause} {subject}")),
        ..Attributes::default()
    };
    let check = fault.signal.attributes.check.clone().unwrap_or_default();
    cluster.engine.observe(&match since.map(at) {
        first @ Some(_) => Event { first, component: component.to_owned(), ..fault },
        None => event(cluster, node, Kind::Success, cause, ""),
    });
    cluster.engine.observe(&event(cluster, node, Kind::Success, signal::STATE_READ, &check));
}

/// Reports `condition` as new, for `seconds`, while `meanwhile` is done at each report.
fn hold_with(
    cluster: &mut Cluster,
    node: &str,
    condition: Condition,
    seconds: i64,
    meanwhile: impl Fn(&mut Cluster),
) {
    let since = Some(cluster.now);
    cluster.repeat(seconds, |cluster| {
        report(cluster, node, condition, since);
        meanwhile(cluster);
    });
}

fn hold(cluster: &mut Cluster, node: &str, condition: Condition, seconds: i64) {
    hold_with(cluster, node, condition, seconds, |_| {});
}

#[test]
fn only_its_check_ends_a_state() {
    let mut cluster = Cluster::new();
    hold_with(&mut cluster, "n2", NO_INODES, 40, |cluster| cluster.log("n2", DISK_FULL));
    cluster.log("n2", POD_STARTED);
    cluster.wait(3600);
    assert_eq!(cluster.live(), ["host.disk-full open critical n2"]);
    report(&mut cluster, "n2", NO_INODES, None);
    cluster.wait(5);
    assert_eq!(cluster.told, ["opened host.disk-full", "resolved host.disk-full"]);
    assert_eq!(cluster.ending("host.disk-full"), "recovered");
}

#[test]
fn the_end_of_a_state_ends_the_lines_about_it() {
    let mut cluster = Cluster::new();
    hold_with(&mut cluster, "n2", NO_INODES, 40, |cluster| cluster.log("n2", DISK_FULL));
    report(&mut cluster, "n2", NO_INODES, None);
    cluster.wait(11);
    assert_eq!(cluster.ending("host.disk-full"), "recovered");
}

#[test]
fn a_full_disk_is_one_incident_until_the_kubelet_admits_pods_again() {
    let evicts = r#""Eviction manager: attempting to reclaim" resourceName="ephemeral-storage""#;
    let rejects = r#""Pod admission denied" message="The node had condition: [DiskPressure]. ""#;
    let mut cluster = Cluster::new();
    hold_with(&mut cluster, "n2", NO_INODES, 40, |cluster| say(cluster, "n2", "kubelet", evicts));
    report(&mut cluster, "n2", NO_INODES, None);
    for gap in [16, 2, 4, 8, 16, 32, 64, 128] {
        cluster.wait(gap);
        assert_eq!(cluster.live(), ["host.disk-full open critical n2"]);
        say(&mut cluster, "n2", "kubelet", rejects);
    }
    cluster.wait(30);
    cluster.log("n2", POD_STARTED);
    cluster.wait(30);
    assert_eq!(cluster.told, ["opened host.disk-full", "resolved host.disk-full"]);
}

#[test]
fn a_state_that_began_just_before_a_reboot_pages_no_one() {
    let mut cluster = Cluster::new();
    hold(&mut cluster, "n2", NO_INODES, 10);
    cluster.agents.insert("n2", Presence::Goodbye);
    cluster.wait(90);
    cluster.agents.insert("n2", Presence::Current);
    cluster.wait(3);
    report(&mut cluster, "n2", NO_INODES, None);
    cluster.wait(60);
    assert_eq!((&cluster.told, cluster.incidents.len()), (&vec![], 0));
}

#[test]
fn a_state_outlives_a_restart_of_its_agent_a_missed_look_and_a_lost_snapshot() {
    let mut cluster = Cluster::new();
    hold(&mut cluster, "n2", NO_INODES, 40);
    cluster.wait(200);
    hold(&mut cluster, "n2", NO_INODES, 10);
    report(&mut cluster, "n2", NO_INODES, None);
    cluster.wait(2);
    hold(&mut cluster, "n2", NO_INODES, 10);
    cluster.lose_snapshot();
    cluster.wait(1000);
    assert_eq!(cluster.told, ["opened host.disk-full"]);
    report(&mut cluster, "n2", NO_INODES, None);
    cluster.wait(20);
    assert_eq!(cluster.ending("host.disk-full"), "recovered");
}

#[test]
fn etcd_is_slow_because_of_its_own_limit_and_not_of_anothers() {
    for (component, incidents) in [("etcd", 1), ("kube-scheduler", 2)] {
        let mut cluster = Cluster::new();
        cluster.repeat(10, |cluster| cluster.log("n1", SLOW_DISK));
        let throttled = ("host.cpu-throttled", component, component);
        hold_with(&mut cluster, "n1", throttled, 90, |cluster| cluster.log("n1", SLOW_DISK));
        assert_eq!(cluster.live().len(), incidents, "{:?}", cluster.live());
    }
}

#[test]
fn a_hint_says_why_etcd_is_slow_but_makes_no_incident() {
    let mut cluster = Cluster::new();
    let hint = |cluster: &mut Cluster| {
        let mut hint = event(cluster, "n1", Kind::Fault, "etcd.slow-disk", "CPU");
        let (form, strength, check) = (Form::State, Strength::Hint, Some("starvation".to_owned()));
        hint.signal.attributes = Attributes { form, strength, check, ..Attributes::default() };
        hint.signal.facts.insert("cpu_wait".to_owned(), "60%".to_owned());
        cluster.engine.observe(&Event { component: "etcd".to_owned(), ..hint });
    };
    cluster.repeat(90, hint);
    assert_eq!(cluster.incidents.len(), 0);
    cluster.repeat(90, |cluster| cluster.log("n1", SLOW_DISK));
    let titles: Vec<_> = cluster.incidents.values().map(|incident| &incident.title).collect();
    assert_eq!(
        titles,
        ["etcd on n1 is slow because it is short of CPU: it waits for a CPU 60% of the time"]
    );
}

const KUBELET_IS_STOPPED: Condition = ("component.stopped", "kubelet", "kubelet");
const KUBELET_HAS_FAILED: Condition = ("component.failed", "kubelet", "kubelet");
const SCHEDULER_IS_FROZEN: Condition = ("component.frozen", "kube-scheduler", "kube-scheduler");

#[test]
fn a_line_with_the_reason_explains_a_failed_component() {
    let mut cluster = Cluster::new();
    hold_with(&mut cluster, "n2", KUBELET_HAS_FAILED, 60, |cluster| {
        [BAD_FLAG, KUBELET_EXITED].into_iter().for_each(|line| cluster.log("n2", line));
    });
    assert_eq!(cluster.told, ["opened config.bad-flag"]);
}

#[test]
fn a_failed_component_shows_the_lines_of_its_exit() {
    let mut cluster = Cluster::new();
    cluster.log("n2", KUBELET_EXITED);
    hold(&mut cluster, "n2", KUBELET_HAS_FAILED, 60);
    assert_eq!(cluster.told, ["opened component.failed"]);
    assert!(cluster.only().evidence.iter().any(|line| line.text == KUBELET_EXITED.1));
}

#[test]
fn what_a_component_needs_explains_its_failure_on_that_node_alone() {
    let (mut cluster, since) = (Cluster::new(), Some(1));
    let has_failed = ("component.failed", "kube-scheduler", "kube-scheduler");
    hold_with(&mut cluster, "n1", KUBELET_IS_STOPPED, 60, |cluster| {
        ["n1", "n3"].into_iter().for_each(|node| report(cluster, node, has_failed, since));
    });
    let expected = ["component.failed open critical n3", "component.stopped open critical n1"];
    assert_eq!(cluster.live(), expected);
}

#[test]
fn a_warning_of_what_is_to_come_explains_no_failure() {
    let (mut cluster, since) = (Cluster::new(), Some(1));
    hold_with(&mut cluster, "n2", KUBELET_HAS_FAILED, 60, |cluster| {
        report(cluster, "n2", ("host.unit-not-enabled", "kubelet.service", "kubelet"), since);
    });
    assert_eq!(paging(&cluster), ["component.failed open critical n2"]);
}

#[test]
fn one_scheduler_of_two_is_a_warning_until_the_other_fails_too() {
    let mut cluster = Cluster::new();
    for node in ["n1", "n2"] {
        let runs = event(&cluster, node, Kind::Success, signal::RUNS, "kube-scheduler");
        cluster.engine.observe(&Event { component: "kube-scheduler".into(), ..runs });
    }
    hold(&mut cluster, "n1", SCHEDULER_IS_FROZEN, 30);
    assert_eq!(cluster.live(), ["component.frozen open warning n1"]);
    cluster.wait(3600);
    hold(&mut cluster, "n2", SCHEDULER_IS_FROZEN, 30);
    assert!(open_on(&cluster, "n2").is_some(), "{:?}", cluster.live());
}

#[test]
fn an_add_on_that_is_refused_explains_the_loss_of_what_it_provides() {
    let refused = r#"failed to list *v1.Service: services is forbidden: User "system:serviceaccount:kube-system:coredns" cannot list resource "services" in API group "" at the cluster scope"#;
    let mut cluster = Cluster::new();
    hold_with(&mut cluster, "n1", NO_DNS_BACKEND, 90, |it| say(it, "n2", "coredns", refused));
    assert_eq!(cluster.told, ["opened auth.forbidden"]);
    assert_eq!(cluster.live(), ["auth.forbidden open critical n2"]);
}

#[test]
fn a_dead_webhook_is_not_blamed_on_the_clusters_dns() {
    let failed = r#"failed calling webhook "check.example.test": failed to call webhook: Post "https://check.policy.svc:443/": no endpoints available for service "check""#;
    let mut cluster = Cluster::new();
    hold_with(&mut cluster, "n1", NO_DNS_BACKEND, 60, |it| say(it, "n1", "kube-apiserver", failed));
    assert!(cluster.told.contains(&"opened apiserver.webhook-unavailable".to_owned()));
}

#[test]
fn an_editors_file_among_the_manifests_tells_no_one() {
    let (empty, cut_short) = ("Object 'Kind' is missing in 'null'", "yaml: line 9: no key");
    for (file, reason) in [("sedAb12Cd", empty), ("etcd.yaml", empty), ("etcd.yaml~", cut_short)] {
        let path = format!("/etc/kubernetes/manifests/{file}");
        let line = format!(
            r#"E0102 03:04:05.000000 7 file.go:108] "Unable to process watch event" err="can't process config file \"{path}\": {path}: couldn't parse as pod({reason}), please check config file""#
        );
        let mut cluster = Cluster::new();
        say(&mut cluster, "n1", "kubelet", &line);
        cluster.wait(120);
        assert!(cluster.told.is_empty(), "{file}: {:?}", cluster.told);
    }
}

#[test]
fn a_quota_explains_the_lack_of_dns_only_in_the_clusters_own_namespace() {
    for (namespace, root) in
        [("kube-system", "apiserver.admission-denied"), ("shop", "proxy.no-backend")]
    {
        let line = format!(
            r#""Unhandled Error" err="sync \"{namespace}/coredns-6f7d\" failed with pods \"coredns-6f7d-x\" is forbidden: failed quota: small: must specify limits.cpu""#
        );
        let mut cluster = Cluster::new();
        hold_with(&mut cluster, "n2", NO_DNS_BACKEND, 90, |cluster| {
            say(cluster, "n1", "kube-controller-manager", &line);
        });
        let [page] = &paging(&cluster)[..] else { panic!("{:?}", cluster.live()) };
        assert!(page.starts_with(root), "{page}");
    }
}
