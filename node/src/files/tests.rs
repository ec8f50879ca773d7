use std::collections::BTreeMap;
use std::fs::File;
use std::io::Write;
use std::ops::Range;
use std::sync::Arc;

use firstfault_catalog::{Catalog, RuleFile};
use firstfault_model::Kind;
use tempfile::TempDir;

use super::*;
use crate::NodeReader;

const POD: &str = "var/log/pods/kube-system_etcd-node_1f/etcd/0.log";
const RULE: &str = r#"
title = ["A numbered fault on {nodes}"]
explanation = "It is staged."
fix = ["Nothing."]
[[rule]]
printed_by = "tests"
text = ["numbered fault {number} here"]
subject = "{number}"
examples = ["numbered fault 1 here"]
counterexamples = ["all is well"]
"#;

static CATALOG: std::sync::LazyLock<Arc<Catalog>> = std::sync::LazyLock::new(|| {
    let file = RuleFile { name: "test.numbered.toml".into(), text: RULE.into() };
    Arc::new(Catalog::with_files(&[file]).unwrap())
});

/// A machine, and an agent that follows `named.log` and what it finds by itself.
struct Machine {
    root: TempDir,
    sources: Option<NodeReader>,
    progress: Progress,
    counts: BTreeMap<u32, u64>,
    catalog: Arc<Catalog>,
    /// Every other event, as its name and subject.
    others: Vec<String>,
}

impl Machine {
    fn new() -> Self {
        let root = TempDir::new().unwrap();
        Self {
            root,
            sources: None,
            progress: Progress::default(),
            counts: BTreeMap::new(),
            catalog: CATALOG.clone(),
            others: Vec::new(),
        }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.root.path().join(name)
    }

    fn append(&self, name: &str, text: &str) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        let mut file = File::options().create(true).append(true).open(self.path(name)).unwrap();
        file.write_all(text.as_bytes()).unwrap();
    }

    fn log_at(&self, name: &str, numbers: Range<u32>, time: Timestamp) {
        let line = |number| format!("{time:.9} stderr F numbered fault {number} here\n");
        self.append(name, &numbers.map(line).collect::<String>());
    }

    fn log(&self, name: &str, numbers: Range<u32>) {
        self.log_at(name, numbers, Timestamp::now());
    }

    fn rename(&self, from: &str, to: &str) {
        fs::rename(self.path(from), self.path(to)).unwrap();
    }

    fn kill(&mut self) {
        self.sources = None;
    }

    /// Reads all there is, having started the agent if need be.
    fn read(&mut self) -> &NodeReader {
        let options = SourceOptions {
            log_files: vec![self.path("named.log").display().to_string()],
            ..SourceOptions::logs_only("node".into(), self.root.path().into())
        };
        let open = || NodeReader::open(options, self.catalog.clone(), &self.progress).unwrap();
        let sources = self.sources.get_or_insert_with(open);
        sources.use_catalog(self.catalog.clone());
        sources.expire_timers();
        while sources.has_more() {
            sources.read();
            let events = sources.flush(&mut self.progress);
            for event in events.iter().filter(|event| event.signal.name == "test.numbered") {
                *self.counts.entry(event.signal.subject.parse().unwrap()).or_default() +=
                    event.count;
            }
            let signals = events.iter().map(|event| &event.signal);
            let others = signals.filter(|it| it.name != "test.numbered" && it.kind != Kind::Change);
            self.others.extend(others.map(|it| format!("{} {}", it.name, it.subject)));
        }
        sources
    }

    #[track_caller]
    fn assert_reads_once(&mut self, numbers: Range<u32>) {
        self.read();
        assert_eq!(self.counts, numbers.map(|number| (number, 1)).collect());
    }
}

#[tokio::test]
async fn only_cluster_components_are_read_and_by_their_path() {
    let mut machine = Machine::new();
    machine.log(POD, 0..1);
    machine.log("var/lib/rancher/rke2/agent/logs/kubelet.log", 1..2);
    machine.log("var/log/pods/kube-flannel_flannel-x_2e/kube-flannel/3.log", 2..3);
    machine.log("var/log/pods/shop_kube-apiserver_3d/kube-apiserver/0.log", 100..101);
    machine.log("var/log/pods/shop_kube-system_3d/etcd/0.log", 101..102);
    machine.log("var/log/pods/kube-system_traefik-x_4c/traefik/0.log", 102..103);
    machine.log("var/log/pods/kube-system_firstfault-x_5b/agent/0.log", 103..104);
    machine.assert_reads_once(0..3);
}

#[tokio::test]
async fn a_container_is_known_under_its_distributions_name_for_it() {
    let mut machine = Machine::new();
    machine.log("var/log/pods/openshift-dns_dns-default-x_1a/dns/0.log", 0..1);
    machine.log("var/log/pods/shop_dns-default-x_2b/dns/0.log", 100..101);
    machine.assert_reads_once(0..1);
}

#[tokio::test]
async fn logs_are_found_in_a_data_folder_that_was_moved() {
    let mut machine = Machine::new();
    machine.append("etc/rancher/rke2/config.yaml.d/disk.yaml", "data-dir: /data/rke2");
    machine.log("data/rke2/agent/logs/kubelet.log", 0..1);
    machine.log("var/lib/rancher/rke2/agent/logs/kubelet.log", 100..101);
    machine.assert_reads_once(0..1);
}

#[tokio::test]
async fn pod_logs_that_are_links_into_an_unmounted_folder_are_reported() {
    let mut machine = Machine::new();
    machine.append("named.log", "");
    let (link, containers) = (machine.path(POD), machine.path("docker/containers"));
    fs::create_dir_all(link.parent().unwrap()).unwrap();
    std::os::unix::fs::symlink(containers.join("1f/1f-json.log"), link).unwrap();
    let files = machine.read().health().remove(1);
    assert_eq!(files.health, Health::Degraded);
    assert!(files.detail.contains(containers.to_str().unwrap()), "{}", files.detail);

    fs::create_dir_all(containers).unwrap();
    assert_eq!(machine.read().health()[1].health, Health::Ok);
}

const CSI: &str = "var/log/pods/kube-system_ebs-csi-node-x_6a/ebs-plugin/0.log";

#[tokio::test]
async fn other_containers_of_the_cluster_meet_only_added_rules() {
    let mut machine = Machine::new();
    let full =
        format!("{:.9} stderr F E0102 write /a: no space left on device\n", Timestamp::now());
    machine.log(CSI, 0..1);
    machine.append(CSI, &full);
    machine.log("var/log/pods/kube-system_ingress-nginx-x_7b/controller/0.log", 100..101);
    machine.log("var/log/pods/kube-system_mesh-x_8c/envoy/0.log", 101..102);
    machine.log("var/log/pods/shop_ebs-csi-node-x_9d/ebs-plugin/0.log", 102..103);
    machine.assert_reads_once(0..1);
    let disk_is_full = |machine: &Machine| machine.others.concat().contains("host.disk-full");
    assert!(!disk_is_full(&machine));
    machine.append(POD, &full);
    machine.read();
    assert!(disk_is_full(&machine));
}

#[tokio::test]
async fn a_rule_may_name_a_container_in_another_namespace() {
    let mut machine = Machine::new();
    let text = RULE.replace("[[rule]]", "[[rule]]\nfrom = ['storage/driver']");
    let file = RuleFile { name: "test.numbered.toml".into(), text };
    machine.catalog = Arc::new(Catalog::with_files(&[file]).unwrap());
    machine.log("var/log/pods/storage_disks-x_1a/driver/0.log", 0..1);
    machine.log("var/log/pods/storage_disks-x_1a/sidecar/0.log", 100..101);
    machine.log("var/log/pods/shop_disks-x_2b/driver/0.log", 101..102);
    machine.log("var/log/pods/kube-system_disks-x_3c/driver/0.log", 102..103);
    machine.assert_reads_once(0..1);
}

#[tokio::test]
async fn rules_that_come_later_read_half_an_hour_and_their_files_close_when_they_go() {
    let mut machine = Machine::new();
    let builtin = Arc::new(Catalog::builtin());
    machine.catalog = builtin.clone();
    machine.log_at(CSI, 100..200, Timestamp::now() - HISTORY * 2);
    machine.log(CSI, 0..3);
    assert!(machine.read().paths().is_empty());
    machine.catalog = CATALOG.clone();
    machine.assert_reads_once(0..3);
    machine.catalog = builtin;
    assert!(machine.read().paths().is_empty());
}

#[tokio::test]
async fn a_component_takes_the_place_of_a_file_that_only_added_rules_read() {
    let mut machine = Machine::new();
    for pod in 0..MOST_FILES {
        machine.append(&format!("var/log/pods/kube-system_job-{pod}_{pod}/job/0.log"), "");
    }
    assert_eq!(machine.read().paths().len(), MOST_FILES);
    machine.log(POD, 0..1);
    machine.assert_reads_once(0..1);
    assert_eq!(machine.read().paths().len(), MOST_FILES);
}

#[tokio::test(start_paused = true)]
async fn a_pod_of_the_cluster_is_reported_at_each_start_and_daily() {
    let mut machine = Machine::new();
    machine.append(CSI, "");
    machine.append("var/log/pods/shop_coredns-x_2b/coredns/0.log", "");
    machine.read();
    tokio::time::advance(Duration::from_hours(23)).await;
    machine.read();
    assert_eq!(machine.others, ["cluster-pod 6a"]);
    tokio::time::advance(Duration::from_hours(2)).await;
    machine.read();
    machine.kill();
    machine.read();
    assert_eq!(machine.others, ["cluster-pod 6a"; 3]);
}

#[tokio::test]
async fn a_first_start_reads_half_an_hour_of_what_it_finds_and_all_of_what_is_named() {
    let mut machine = Machine::new();
    let long_ago = Timestamp::now() - HISTORY * 2;
    machine.log_at(POD, 1000..4000, long_ago);
    machine.log_at(POD, 5..900, Timestamp::now() - HISTORY / 2);
    machine.log_at("named.log", 0..5, long_ago);
    machine.assert_reads_once(0..900);
}

#[tokio::test]
async fn a_renamed_file_is_read_to_its_end() {
    let mut machine = Machine::new();
    let rotated = format!("{POD}.20270102-030405");
    machine.log(POD, 0..3);
    machine.read();
    machine.rename(POD, &rotated);
    machine.log(POD, 5..8);
    machine.read();
    machine.log(&rotated, 3..5);
    machine.assert_reads_once(0..8);
}

#[tokio::test]
async fn rotations_while_stopped_lose_nothing() {
    let mut machine = Machine::new();
    machine.log("named.log", 0..3);
    machine.read();
    machine.kill();
    machine.log("named.log", 3..5);
    machine.rename("named.log", "named.log.2");
    machine.log("named.log.1", 5..7);
    machine.log("named.log", 7..9);
    machine.assert_reads_once(0..9);
    assert!(machine.progress.losses.is_empty());
}

#[tokio::test]
async fn copytruncate_loses_nothing_and_repeats_nothing() {
    for (looks_between, is_killed) in [(false, false), (true, false), (false, true), (true, true)] {
        let mut machine = Machine::new();
        machine.log("named.log", 0..3);
        machine.read();
        machine.log("named.log", 3..5);
        fs::copy(machine.path("named.log"), machine.path("named.log.1")).unwrap();
        if looks_between {
            machine.read();
        }
        if is_killed {
            machine.kill();
        }
        File::create(machine.path("named.log")).unwrap();
        machine.log("named.log", 5..50);
        machine.assert_reads_once(0..50);
    }
}

#[tokio::test]
async fn a_file_that_was_compressed_while_stopped_is_a_counted_gap() {
    let mut machine = Machine::new();
    machine.log("named.log", 0..3);
    machine.read();
    machine.kill();
    machine.rename("named.log", "named.log.1.gz");
    machine.log("named.log", 3..5);
    machine.assert_reads_once(0..5);
    assert_eq!(machine.progress.losses["log-gap"], 1);
    assert_eq!(machine.read().health()[1].health, Health::Degraded);
}

#[tokio::test]
async fn half_a_line_waits_for_its_end_even_through_a_restart() {
    let mut machine = Machine::new();
    machine.append("named.log", "numbered fault 0 here\nnumbered fau");
    machine.assert_reads_once(0..1);
    machine.kill();
    machine.append("named.log", "lt 1 here\n");
    machine.assert_reads_once(0..2);
}

#[tokio::test]
async fn a_containers_line_is_joined_from_its_pieces() {
    let (mut machine, now) = (Machine::new(), Timestamp::now());
    machine.append(POD, &format!("{now:.9} stderr P numbered fa\n"));
    machine.read();
    machine.append(POD, &format!("{now:.9} stderr F ult 0 here\n"));
    machine.assert_reads_once(0..1);
}

#[tokio::test]
async fn the_rest_of_a_huge_line_is_passed_over_and_counted() {
    let mut machine = Machine::new();
    machine.append("named.log", &format!("{}numbered fault 9 here\n", "x".repeat(1 << 20)));
    machine.log("named.log", 0..2);
    machine.assert_reads_once(0..2);
    assert_eq!(machine.progress.losses["too-long"], 1);
}

#[tokio::test]
async fn a_seeded_life_of_writes_rotations_and_kills_counts_each_line_once() {
    for seed in 0..20 {
        let (mut random, mut machine) = (fastrand::Rng::with_seed(seed), Machine::new());
        let mut logged = 0;
        machine.append("named.log", "");
        machine.read();
        for step in 0..50 {
            let rotated = format!("named.log.{step}");
            match random.u8(..8) {
                0..3 => {
                    let more = random.u32(..20);
                    machine.log("named.log", logged..logged + more);
                    logged += more;
                }
                3 => machine.rename("named.log", &rotated),
                4 => {
                    fs::copy(machine.path("named.log"), machine.path(&rotated)).unwrap();
                    File::create(machine.path("named.log")).unwrap();
                }
                5 => machine.kill(),
                _ => drop(machine.read()),
            }
            machine.append("named.log", "");
        }
        println!("seed {seed}");
        machine.assert_reads_once(0..logged);
    }
}

#[tokio::test]
async fn an_agent_is_blind_until_its_only_log_appears() {
    let mut machine = Machine::new();
    assert!(machine.read().is_blind());
    machine.log(POD, 0..1);
    assert!(!machine.read().is_blind());
}

#[tokio::test]
async fn an_open_file_that_cannot_be_read_blinds_until_it_is_given_up() {
    let mut machine = Machine::new();
    machine.log(POD, 0..1);
    // Reading this file fails once its process is gone.
    let mut process = std::process::Command::new("sleep").arg("60").spawn().unwrap();
    let file = format!("/proc/{}/limits", process.id());
    std::os::unix::fs::symlink(file, machine.path("named.log")).unwrap();
    let was_blind = machine.read().is_blind();
    process.kill().unwrap();
    process.wait().unwrap();
    assert!(!was_blind && machine.read().is_blind());

    tokio::time::pause();
    tokio::time::advance(LINGER).await;
    assert_eq!(machine.read().paths().len(), 1);
    assert!(!machine.read().is_blind());
}

#[tokio::test]
async fn a_login_in_a_syslog_file_is_no_boot() {
    let mut machine = Machine::new();
    machine.append("named.log", "");
    machine.read();
    let mut boots = |line: &str| {
        machine.append("named.log", &format!("Jan  2 03:04:05 node {line}\n"));
        let sources = machine.sources.as_mut().unwrap();
        sources.expire_timers();
        sources.read();
        let events = sources.flush(&mut machine.progress);
        events.iter().filter(|event| event.signal.name == "boot").count()
    };
    assert_eq!(boots("systemd[1234]: Startup finished in 45ms."), 0);
    assert_eq!(boots("systemd[1]: Startup finished in 1s (kernel) + 4s (userspace) = 5s."), 1);
}
