use super::*;

const CONTAINERD_2: &str = "github.com/containerd/containerd/v2/cmd/containerd";
const MISMATCH: &str = "kubelet.cgroup-driver-mismatch";

fn swap_on(node: &Node) {
    node.write("/proc/swaps", format!("{NO_SWAP}/dev/zram0 partition 1024 0 100\n"));
}

#[test]
fn swap_is_a_warning_while_the_kubelet_runs_and_a_fault_once_it_is_down() {
    let mut node = Node::healthy();
    swap_on(&node);
    node.has("kubelet.swap-at-restart", &["/dev/zram0", "restart"]);
    node.stop("kubelet");
    node.has("kubelet.swap-enabled", &["/dev/zram0"]);
    node.kubelet_config("failSwapOn: false");
    node.is_quiet();
}

#[test]
fn a_flag_beats_a_drop_in_which_beats_the_config_file() {
    let mut node = Node::healthy();
    swap_on(&node);
    let command = format!("/usr/bin/kubelet --config {KUBELET_CONFIG} --config-dir=/etc/k.d");
    node.kubelet_config("failSwapOn: true");
    node.write("/etc/k.d/1.conf", r#"{"kind": "KubeletConfiguration", "failSwapOn": false}"#);
    node.stop("kubelet");
    node.run_program(20, &command);
    node.is_quiet();
    node.stop("kubelet");
    node.run_program(21, &format!("{command} --fail-swap-on=true"));
    node.has("kubelet.swap-at-restart", &[]);
}

#[test]
fn the_flags_of_a_kubelet_that_is_down_come_from_its_unit() {
    let mut node = Node::bare(Mode::Once, Some(Purpose::Join));
    swap_on(&node);
    node.write("/etc/default/kubelet", "ARGS=\"--v=2 --fail-swap-on=false\"\r\n");
    node.is_quiet();
}

#[test]
fn a_distributions_kubelet_is_left_to_it() {
    let mut node = Node::healthy();
    swap_on(&node);
    node.stop("kubelet");
    node.write("/var/lib/k0s/kubelet.conf", "");
    node.run_program(20, "/usr/bin/kubelet --config=/var/lib/k0s/kubelet-config.yaml");
    node.is_quiet();
}

#[test]
fn drivers_that_differ_are_a_fault_only_once_they_are_loaded() {
    let mut node = Node::healthy();
    node.is_quiet();
    node.containerd_config(false);
    node.has("kubelet.cgroup-drivers-differ", &["cgroupfs", "next restart"]);
    node.stop("containerd");
    node.run_program(20, "/usr/bin/containerd");
    node.has(MISMATCH, &["driver systemd, but containerd uses cgroupfs"]);
    node.containerd_config(true);
    node.has(MISMATCH, &[]);
    node.stop("containerd");
    node.run_program(21, "/usr/bin/containerd");
    node.is_quiet();
}

#[test]
fn a_file_that_is_newer_than_the_process_does_not_show_what_it_runs_on() {
    let mut node = Node::healthy();
    node.started_long_ago();
    node.containerd_config(false);
    node.has("kubelet.cgroup-drivers-differ", &["next restart"]);
}

#[test]
fn a_new_kubelet_takes_the_driver_of_a_new_runtime() {
    for (release, config, is_fault) in [
        ("v1.31.0", "", false),
        ("v1.30.9", "", true),
        ("v1.31.0", "featureGates: {KubeletCgroupDriverFromCRI: false}", true),
        ("unreadable", "containerRuntimeEndpoint: unix:///run/containerd/containerd.sock", false),
    ] {
        let mut node = Node::healthy();
        node.install("kubelet", release, "");
        node.install("containerd", "", CONTAINERD_2);
        node.kubelet_config(config);
        node.containerd_config(false);
        if is_fault { node.has(MISMATCH, &[]) } else { node.is_quiet() }
    }
}

#[test]
fn containerds_driver_comes_from_its_imports_or_its_default() {
    let mut node = Node::healthy();
    node.write(
        "/etc/containerd/conf.d/1.toml",
        node.machine.files.bytes(CONTAINERD_CONFIG).unwrap(),
    );
    node.write(CONTAINERD_CONFIG, r#"imports = ["conf.d/*.toml"]"#);
    node.is_quiet();

    let mut node = Node::healthy();
    node.remove(CONTAINERD_CONFIG);
    node.has(MISMATCH, &["containerd uses cgroupfs"]);
    node.use_cgroup_v1();
    node.has("kubelet.cgroup-drivers-differ", &["containerd uses cgroupfs"]);
}

#[test]
fn only_the_runtime_that_the_kubelet_uses_counts() {
    let mut node = Node::healthy();
    node.install("kubelet", "v1.30.1", "");
    node.kubelet_config("containerRuntimeEndpoint: unix:///var/run/crio/crio.sock");
    node.containerd_config(false);
    node.start(12, "crio");
    node.is_quiet();
    node.write("/etc/crio/crio.conf.d/1.conf", "[crio.runtime]\ncgroup_manager = 'cgroupfs'");
    node.has("kubelet.cgroup-drivers-differ", &["crio will use cgroupfs"]);
}

#[test]
fn a_config_that_breaks_under_a_running_component_fails_its_next_start() {
    const CAUSE: &str = "config.fails-at-restart";
    let mut node = Node::healthy();
    node.started_long_ago();
    node.kubelet_config("evictionHard: {a: b\nc");
    node.has(CAUSE, &["kubelet", KUBELET_CONFIG, "does not parse", "line"]);
    node.write(KUBELET_CONFIG, "");
    node.has(CAUSE, &["not a valid KubeletConfiguration"]);
    node.remove(KUBELET_CONFIG);
    node.has(CAUSE, &["is missing"]);
    node.kubelet_config("maxPods: 1\nmaxPods: 2");
    node.is_quiet();
    node.write(
        KUBELET_CONFIG,
        "\u{feff}# a\r\nkind: 'KubeletConfiguration'\r\ncgroupDriver: systemd",
    );
    node.is_quiet();
    node.write(CONTAINERD_CONFIG, "version = 2\npassword = hunter2\n");
    node.has(CAUSE, &["containerd", CONTAINERD_CONFIG, "line 2"]);
    assert!(!node.found()[0].contains("hunter2"));
    node.stop("containerd");
    node.is_quiet();
}

#[test]
fn a_file_that_the_running_component_has_read_is_good() {
    let mut node = Node::healthy();
    node.write(CONTAINERD_CONFIG, "what only its own parser takes");
    node.is_quiet();
}

#[test]
fn cgroup_v1_is_refused_from_1_35_unless_the_config_allows_it() {
    let mut node = Node::healthy();
    node.use_cgroup_v1();
    node.is_quiet();
    node.install("kubelet", "v1.35.0-eks-1a2b", "");
    node.has("kubelet.cgroup-at-restart", &["cgroup v1", "1.35", "restart"]);
    node.stop("kubelet");
    node.has("kubelet.cgroup-unsupported", &["cgroup v1", "1.35"]);
    node.kubelet_config("failCgroupV1: false");
    node.is_quiet();

    let mut node = Node::healthy();
    node.use_cgroup_v1();
    node.test.machine.purpose = Some(Purpose::Upgrade);
    node.has("kubelet.cgroup-at-restart", &["1.35", "upgrade"]);
}

#[test]
fn a_controller_that_is_off_is_named_before_the_first_start() {
    let mut node = Node::bare(Mode::Once, Some(Purpose::Init));
    node.write(CONTROLLERS, "cpuset cpu io pids\n");
    node.has("kubelet.cgroup-unsupported", &["memory"]);
}

#[test]
fn no_component_may_be_ahead_of_the_api_server_or_too_far_behind() {
    const CAUSE: &str = "config.version-skew-unsupported";
    let mut node = Node::healthy();
    let pod = |node: &Node, name: &str, tag: &str| {
        let container = format!("{{command: [{name}], image: 'r.test:5000/{name}:{tag}'}}");
        let path = format!("/etc/kubernetes/manifests/{name}.yaml");
        node.write(&path, format!("spec: {{containers: [{container}]}}"));
    };
    for tag in ["v1.34.0", "v1.37.1@sha256:1f", "latest"] {
        pod(&node, "kube-apiserver", tag);
        node.is_quiet();
    }
    pod(&node, "kube-apiserver", "v1.38.0");
    node.has(CAUSE, &["kubelet 1.34 is 4 releases older than kube-apiserver 1.38"]);
    pod(&node, "kube-apiserver", "v1.33.7");
    node.has(CAUSE, &["kubelet 1.34 is newer than kube-apiserver 1.33"]);
    pod(&node, "kube-apiserver", "v1.35.0");
    pod(&node, "kube-scheduler", "v1.33.0");
    node.has(CAUSE, &["kube-scheduler 1.33"]);
}

#[test]
fn a_program_that_is_replaced_under_its_process_matters_if_it_is_far_off_or_gone() {
    let mut node = Node::healthy();
    node.is_quiet();
    node.install("kubelet", "v1.35.0", "");
    node.is_quiet();
    node.install("kubelet", "v1.24.3", "");
    node.has("config.version-skew-unsupported", &["1.34 runs", "starts 1.24"]);
    node.remove("/usr/bin/kubelet");
    node.has("config.fails-at-restart", &["/usr/bin/kubelet is missing"]);
}
