//! A real fault is told, however it is logged and whatever else is open.

use std::sync::Arc;

use firstfault_catalog::{Recogniser, record_of};
use firstfault_engine::Presence;
use firstfault_model::{Record, Severity, Source, Strength};

use crate::cluster::{CATALOG, Cluster, NODES, at};
use crate::lines::*;
use crate::steps::*;

fn causes_that_never_open(gaps: &[i64]) -> Vec<String> {
    let causes = CATALOG.causes().iter().filter_map(|cause| Some((&cause.id, cause.example()?)));
    // A hint makes no incident alone.
    let causes = causes.filter(|(id, example)| {
        let mut recogniser = Recogniser::new(Arc::clone(&CATALOG));
        let events = recogniser.read(&record_of(&CATALOG, example));
        let mut faults = events.iter().filter(|event| event.signal.name == **id);
        !faults.any(|event| event.signal.attributes.strength == Strength::Hint)
    });
    let missed = causes.filter(|(id, example)| {
        let (record, mut cluster) = (record_of(&CATALOG, example), Cluster::new());
        // In the journal a line with no program is a stranger's.
        let is_its_program = |program: &&str| {
            let record = Record { program, source: Source::Journal, ..record };
            let mut recogniser = Recogniser::new(Arc::clone(&CATALOG));
            recogniser.read(&record).iter().any(|event| event.signal.name == **id)
        };
        let programs = [
            record.program,
            "kubelet",
            "containerd",
            "etcd",
            "kube-apiserver",
            "kubeadm",
            "coredns",
            "systemd",
        ];
        let program =
            programs.into_iter().filter(|it| !it.is_empty()).find(is_its_program).expect(id);
        for gap in gaps.iter().cycle() {
            say(&mut cluster, "n2", program, record.message);
            cluster.wait(*gap);
            if cluster.now > 1800 || !cluster.told.is_empty() {
                break;
            }
        }
        cluster.told.is_empty()
    });
    missed.map(|(id, _)| id.clone()).collect()
}

#[test]
fn every_cause_opens_when_logged_once_a_minute() {
    assert_no_cause(&causes_that_never_open(&[60]));
}

#[test]
fn every_cause_opens_when_logged_every_five_minutes() {
    assert_no_cause(&causes_that_never_open(&[300]));
}

#[test]
fn every_cause_opens_when_logged_at_uneven_intervals() {
    assert_no_cause(&causes_that_never_open(&[70, 200, 130, 310, 95]));
}

#[test]
fn a_slow_fault_is_told_once_and_not_resolved_while_it_goes_on() {
    let flapped =
        [API_REFUSED, RUNTIME_DOWN, NO_CNI, DISK_FULL, NO_LEADER].into_iter().filter_map(|line| {
            let mut cluster = Cluster::new();
            cluster.repeat(60, |cluster| cluster.log("n2", line));
            for gap in [10, 20, 40, 80, 160, 300, 300, 300, 300, 300, 300] {
                cluster.wait(gap);
                cluster.log("n2", line);
            }
            cluster.wait(1);
            (cluster.told.len() > 3 || paging(&cluster).is_empty())
                .then(|| format!("{:?}", pages(&cluster)))
        });
    assert_none(&Vec::from_iter(flapped));
}

#[test]
fn a_fault_lasts_though_it_is_logged_vaguely_and_clearly_in_turn() {
    let vague = r#""StopContainer from runtime service failed" err="rpc error: code = DeadlineExceeded desc = context deadline exceeded""#;
    let clear = r#""Error syncing pod, skipping" err="failed to stop container \"3f1c\": context deadline exceeded" pod="shop/db""#;
    let mut cluster = Cluster::new();
    for line in [vague, clear] {
        say(&mut cluster, "n2", "kubelet", line);
        cluster.wait(121);
    }
    say(&mut cluster, "n2", "kubelet", vague);
    cluster.wait(5);
    assert_eq!(cluster.live(), ["runtime.stop-failed open warning n2"]);
    assert_eq!(cluster.only().count, 3);
    assert_eq!(cluster.only().title, "The container runtime on n2 cannot stop the pod shop/db");
}

#[test]
fn a_full_disk_opens_though_components_take_turns_to_meet_it() {
    let mut cluster = Cluster::new();
    for minute in 0..12 {
        let (program, folder) = [
            ("kubelet", "/var/log/pods"),
            ("containerd", "/var/lib/containerd"),
            ("kubelet", "/var/lib/kubelet/pods"),
        ][minute % 3];
        say(
            &mut cluster,
            "n2",
            program,
            &format!("mkdir {folder}/p{minute}: no space left on device"),
        );
        cluster.wait(60);
    }
    assert_eq!(paging(&cluster), ["host.disk-full open critical n2"]);
}

#[test]
fn an_add_on_that_is_killed_for_memory_pages_in_each_runtimes_words() {
    let cgroup = format!(
        "/kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod{}.slice/cri-containerd-ab.scope",
        UID.replace('-', "_")
    );
    let mut missed = Vec::new();
    for (task, namespace) in [
        ("coredns", "kube-system"),
        ("cilium-agent", "kube-system"),
        ("calico-node", "calico-system"),
        ("kube-proxy", "kube-system"),
        ("flanneld", "kube-flannel"),
        ("kube-controller", "kube-system"),
    ] {
        for (program, line) in [
            (
                "containerd",
                format!(
                    r#"level=info msg="RunPodSandbox for &PodSandboxMetadata{{Name:{task}-5d,Uid:{UID},Namespace:{namespace},Attempt:0,}}""#
                ),
            ),
            (
                "kubelet",
                format!(
                    r#"E0102 03:04:05.000001 900 pod_workers.go:1298] "Error syncing pod, skipping" err="failed to \"StartContainer\" for \"{task}\" with CrashLoopBackOff: \"back-off 10s restarting failed container={task} pod={task}-5d_{namespace}({UID})\"" pod="{namespace}/{task}-5d""#
                ),
            ),
        ] {
            let mut cluster = Cluster::new();
            say(&mut cluster, "n2", program, &line);
            cluster.wait(if program == "containerd" { 3 * 86_400 } else { 1 });
            kill(&mut cluster, "CONSTRAINT_MEMCG", &cgroup, task);
            cluster.wait(30);
            missed.extend(
                pages(&cluster)
                    .is_empty()
                    .then(|| format!("{namespace}/{task} by {program}: {:?}", cluster.live())),
            );
        }
    }
    assert_none(&missed);
}

#[test]
fn a_node_that_keeps_rebooting_does_not_hide_its_fault() {
    let mut cluster = Cluster::new();
    for _ in 0..12 {
        cluster.log("n2", BOOTED);
        cluster.repeat(100, |cluster| cluster.log("n2", RUNTIME_DOWN));
        cluster.agents.remove("n2");
        cluster.wait(40);
        cluster.agents.insert("n2", Presence::Current);
    }
    assert_ne!(pages(&cluster), NOTHING);
}

#[test]
fn a_kubelet_that_crashes_every_half_minute_pages() {
    let mut cluster = Cluster::new();
    cluster.log("n2", POD_STARTED);
    for _ in 0..40 {
        cluster.log("n2", KUBELET_STARTED);
        cluster.wait(35);
        cluster.log("n2", KUBELET_EXITED);
        cluster.wait(10);
    }
    assert_ne!(pages(&cluster), NOTHING);
}

#[test]
fn each_of_many_nodes_that_die_in_turn_is_named() {
    let (mut cluster, nodes) = of_size(30);
    for (number, node) in nodes[1..].iter().enumerate() {
        cluster.agents.remove(node);
        cluster.wait([3, 50, 110, 400][number % 4]);
    }
    cluster.wait(450);
    assert_eq!(named(&cluster), nodes[1..].iter().copied().collect());
}

#[test]
fn an_api_outage_is_a_new_page_beside_any_old_incident() {
    let olds = [
        ("n1", DISK_FULL),
        ("n1", CONNTRACK_FULL),
        ("n1", SLOW_DISK),
        ("n1", NO_CNI),
        ("n1", SANDBOX_PULL_TIMES_OUT),
        ("n2", RUNTIME_DOWN),
        ("n1", RUNTIME_DOWN),
    ];
    let untold = olds.into_iter().filter_map(|(node, old)| {
        let mut cluster = Cluster::new();
        cluster.log("n1", API_READY);
        cluster.repeat(900, |cluster| cluster.log(node, old));
        let (start, known) = (cluster.now, Vec::from_iter(cluster.incidents.keys().cloned()));
        cluster.repeat(120, |cluster| {
            cluster.log(node, old);
            NODES.iter().for_each(|node| cluster.log(node, API_REFUSED));
        });
        let is_told = cluster.notifications.iter().any(|(second, it)| {
            *second > start && it.severity == Severity::Critical && !known.contains(&it.id)
        });
        (!is_told).then(|| format!("{:?}", pages(&cluster)))
    });
    assert_none(&Vec::from_iter(untold));
}

#[test]
fn an_api_outage_is_told_though_its_nodes_agent_died_long_before() {
    let mut cluster = Cluster::new();
    cluster.log("n1", API_READY);
    cluster.agents.remove("n1");
    cluster.wait(3600);
    let before = pages(&cluster).len();
    cluster
        .repeat(120, |cluster| ["n2", "n3"].iter().for_each(|node| cluster.log(node, API_REFUSED)));
    assert!(pages(&cluster).len() > before, "{:?}", pages(&cluster));
}

#[test]
fn a_cause_that_is_resolved_by_hand_does_not_swallow_a_later_outage() {
    let mut cluster = Cluster::new();
    cluster.repeat(60, |cluster| cluster.log("n1", DISK_FULL));
    let id = cluster.only().id.clone();
    cluster.engine.resolve(&id, at(cluster.now));
    cluster.wait(30);
    cluster.repeat(200, |cluster| cluster.log("n2", API_REFUSED));
    assert_eq!(paging(&cluster).len(), 1, "{:?}", pages(&cluster));
}

#[test]
fn a_symptom_that_outlives_its_recovered_cause_is_in_an_open_incident() {
    let mut cluster = Cluster::new();
    cluster.repeat(60, |cluster| {
        [("n1", NO_LEADER), ("n2", API_REFUSED)]
            .into_iter()
            .for_each(|(node, line)| cluster.log(node, line))
    });
    cluster.log("n1", LEADER);
    cluster.repeat(300, |cluster| cluster.log("n2", API_REFUSED));
    assert_eq!(
        paging(&cluster),
        ["apiserver.unreachable open critical n1"],
        "{:?}",
        pages(&cluster)
    );
}

#[test]
fn an_agent_that_goes_blind_and_then_silent_is_never_called_recovered() {
    let mut cluster = Cluster::new();
    cluster.agents.insert("n2", Presence::Blind);
    cluster.wait(200);
    cluster.agents.remove("n2");
    for _ in 0..100 {
        cluster.wait(10);
        assert!(open_on(&cluster, "n2").is_some(), "{:?}", pages(&cluster));
    }
}

#[test]
fn an_agent_that_is_blind_most_of_the_time_is_told() {
    let mut cluster = Cluster::new();
    for _ in 0..20 {
        cluster.agents.insert("n2", Presence::Blind);
        cluster.wait(50);
        cluster.agents.insert("n2", Presence::CatchingUp);
        cluster.wait(5);
    }
    assert_ne!(cluster.told, NOTHING);
}

#[test]
fn a_fault_that_returns_seconds_after_each_recovery_pages() {
    let mut cluster = Cluster::new();
    for _ in 0..40 {
        cluster.repeat(30, |cluster| cluster.log("n2", RUNTIME_DOWN));
        cluster.log("n2", RUNTIME_UP);
        cluster.wait(15);
    }
    assert_ne!(pages(&cluster), NOTHING);
}

#[test]
fn a_node_that_dies_after_a_silence_was_resolved_by_hand_is_told() {
    let mut cluster = Cluster::new();
    cluster.agents.remove("n2");
    cluster.wait(150);
    let id = cluster.only().id.clone();
    cluster.engine.resolve(&id, at(cluster.now));
    cluster.agents.remove("n3");
    cluster.wait(150);
    assert!(open_on(&cluster, "n3").is_some());
}
