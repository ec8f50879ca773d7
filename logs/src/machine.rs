//! Where this machine keeps the logs that matter to a cluster.

use std::path::{Path, PathBuf};

const JOURNALS: [&str; 2] = ["var/log/journal", "run/log/journal"];

/// These repeat the journal, so they are read only where there is none.
const SYSLOG_FILES: [&str; 2] = ["var/log/syslog", "var/log/messages"];

/// What k3s, RKE2, k0s, kOps, Talos and EKS write outside the journal, below `/`.
pub const DISTRIBUTION_FILES: [&str; 15] = [
    "var/lib/rancher/k3s/agent/containerd/containerd.log",
    "var/lib/rancher/rke2/agent/containerd/containerd.log",
    "var/lib/rancher/rke2/agent/logs/kubelet.log",
    "var/log/k3s.log",
    "var/log/k3s-agent.log",
    "var/log/k0s.log",
    "var/log/kubelet.log",
    "var/log/containerd.log",
    "var/log/cri.log",
    "var/log/kube-apiserver.log",
    "var/log/kube-controller-manager.log",
    "var/log/kube-scheduler.log",
    "var/log/kube-proxy.log",
    "var/log/etcd.log",
    "var/log/aws-routed-eni/ipamd.log",
];

/// Whether pods in `namespace` are parts of the cluster, rather than its workloads.
pub fn is_cluster_namespace(namespace: &str) -> bool {
    let is_network = matches!(namespace, "kube-flannel" | "calico-system" | "cilium");
    let openshift = namespace.strip_prefix("openshift-").unwrap_or("");
    namespace == "kube-system"
        || is_network
        || openshift.starts_with("kube-")
        || matches!(openshift, "etcd" | "dns" | "ovn-kubernetes" | "sdn")
}

/// This machine's journal, the pod logs of its cluster components, and the log files of its
/// Kubernetes distribution. A path that may not be read is included, so that it is reported.
pub fn machine_paths() -> Vec<PathBuf> {
    paths_under(Path::new("/"))
}

fn paths_under(root: &Path) -> Vec<PathBuf> {
    let present = |paths: &[&str]| -> Vec<PathBuf> {
        let paths = paths.iter().map(|path| root.join(path));
        paths.filter(|path| path.try_exists().unwrap_or(true)).collect()
    };
    let mut paths = present(&JOURNALS);
    paths.retain(|folder| folder.read_dir().map_or(true, |mut entries| entries.next().is_some()));
    if paths.is_empty() {
        paths = present(&SYSLOG_FILES);
    }
    for pods in present(&["var/log/pods"]) {
        match pods.read_dir() {
            Ok(entries) => {
                paths.extend(entries.flatten().map(|e| e.path()).filter(|p| is_component(p)))
            }
            Err(_) => paths.push(pods),
        }
    }
    paths.extend(present(&DISTRIBUTION_FILES));
    paths.sort();
    paths
}

fn is_component(pod_folder: &Path) -> bool {
    let name = pod_folder.file_name().unwrap_or_default().to_string_lossy();
    name.split_once('_').is_some_and(|(namespace, _)| is_cluster_namespace(namespace))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found_among(files: &[&str]) -> Vec<String> {
        let root = tempfile::tempdir().unwrap();
        for file in files {
            let path = root.path().join(file);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, "").unwrap();
        }
        let relative = |path: PathBuf| path.strip_prefix(&root).unwrap().display().to_string();
        paths_under(root.path()).into_iter().map(relative).collect()
    }

    #[test]
    fn workloads_and_copies_of_the_journal_are_left_out() {
        let found = found_among(&[
            "var/log/journal/0123/system.journal",
            "var/log/syslog",
            "var/log/k3s.log",
            "var/log/pods/kube-system_etcd-a_1/etcd/0.log",
            "var/log/pods/shop_etcd-a_2/etcd/0.log",
        ]);
        assert_eq!(
            found,
            ["var/log/journal", "var/log/k3s.log", "var/log/pods/kube-system_etcd-a_1"]
        );
    }

    #[test]
    fn syslog_stands_in_for_a_missing_journal() {
        assert_eq!(found_among(&["var/log/messages"]), ["var/log/messages"]);
    }
}
