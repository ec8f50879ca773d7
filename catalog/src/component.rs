//! The programs that make up a cluster, under all the names they go by.

/// Each component, and the names of its programs, units and containers.
const COMPONENTS: &[(&str, &[&str])] = &[
    ("kubelet", &["kubelet", "kubelet-wrapper", "daemon-kubelet"]),
    ("kube-apiserver", &["kube-apiserver", "daemon-apiserver"]),
    ("kube-controller-manager", &["kube-controller-manager", "kube-controller"]),
    ("kube-scheduler", &["kube-scheduler"]),
    ("kube-proxy", &["kube-proxy"]),
    ("etcd", &["etcd", "etcd-member", "daemon-etcd"]),
    ("containerd", &["containerd", "containerd-shim", "daemon-containerd"]),
    ("crio", &["crio", "cri-o"]),
    ("docker", &["docker", "dockerd", "dockerd-current"]),
    ("cri-dockerd", &["cri-dockerd", "cri-docker"]),
    ("coredns", &["coredns", "kube-dns", "kubedns"]),
    ("calico", &["calico", "calico-node", "calico-typha", "calico-kube-controllers"]),
    ("cilium", &["cilium", "cilium-agent", "cilium-operator"]),
    ("flannel", &["flannel", "flanneld", "kube-flannel"]),
    ("weave", &["weave", "weave-net"]),
    ("kubeadm", &["kubeadm"]),
    ("k3s", &["k3s", "k3s-agent", "k3s-server"]),
    ("rke2", &["rke2", "rke2-agent", "rke2-server"]),
    ("k0s", &["k0s", "k0sworker", "k0scontroller"]),
    ("microk8s", &["microk8s", "daemon-kubelite", "daemon-k8s-dqlite"]),
    ("systemd", &["systemd"]),
    ("kernel", &["kernel"]),
];

/// Programs that print what others said, so that their name tells nothing.
const RELAYS: &[&str] = &[
    "",
    "bash",
    "cloud-init",
    "crictl",
    "crun",
    "ctr",
    "env",
    "etcdctl",
    "hyperkube",
    "kubectl",
    "nohup",
    "podman",
    "rkt",
    "root",
    "runc",
    "sh",
    "sudo",
];

/// The component that a program, unit or container of this name is, if it is one.
pub fn component_of(name: &str) -> Option<&'static str> {
    let name = name.strip_suffix(".service").unwrap_or(name);
    let name = name.strip_prefix("snap.").unwrap_or(name);
    let name = name.strip_prefix("microk8s.").unwrap_or(name);
    let is_named = |names: &[&str]| names.iter().any(|known| known.eq_ignore_ascii_case(name));
    COMPONENTS.iter().find(|(_, names)| is_named(names)).map(|(component, _)| *component)
}

/// Whether `component` is a distribution that runs the others inside itself.
pub fn is_distribution(component: &str) -> bool {
    matches!(component, "k3s" | "rke2" | "k0s" | "microk8s")
}

/// Who logged a line.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Speaker {
    Component(&'static str),
    /// The input does not say.
    Unnamed,
    /// A program that is no part of the cluster.
    Other,
}

impl Speaker {
    pub(crate) fn of(program: &str) -> Self {
        match component_of(program) {
            Some(component) => Self::Component(component),
            None if RELAYS.contains(&program) || program.ends_with(".sh") => Self::Unnamed,
            None => Self::Other,
        }
    }

    /// Whether it is known to be one of `components`.
    pub(crate) fn is_among(self, components: &[String]) -> bool {
        let Self::Component(speaker) = self else { return false };
        let runs_inside =
            |other: &str| is_distribution(speaker) && !matches!(other, "systemd" | "kernel");
        components.iter().any(|component| component == speaker || runs_inside(component))
    }

    /// Whether its name says which component spoke.
    pub(crate) fn is_single_program(self) -> bool {
        matches!(self, Self::Component(component) if !is_distribution(component))
    }

    /// Whether it could be one of `components`. An empty list admits anyone.
    pub(crate) fn may_be_among(self, components: &[String]) -> bool {
        components.is_empty() || self == Self::Unnamed || self.is_among(components)
    }
}
