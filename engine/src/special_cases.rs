//! What the engine knows of particular causes and components, which the catalog's keys cannot say.
//! The rest of the engine names no cause, and an operator's own causes get these rules by family.

use firstfault_catalog::{Cause, Depth};
use firstfault_model::Severity;

use crate::candidate::Candidate;
use crate::edges::Scope;
use crate::episode::Episode;
use crate::track::{Need, Peer};

/// The cause that the engine itself raises, for an agent that is not heard.
pub(crate) const NODE_SILENT: &str = "node.silent";
pub(crate) const APISERVER_UNREACHABLE: &str = "apiserver.unreachable";
const ETCD_UNREACHABLE: &str = "etcd.unreachable";
const ETCD_NO_QUORUM: &str = "etcd.no-quorum";

/// What the absence of each component looks like.
pub(crate) const ABSENCES: &[(&[&str], Scope, &[&str])] = &[
    (&["kube-apiserver"], Scope::Everywhere, &[APISERVER_UNREACHABLE]),
    (&["etcd"], Scope::Everywhere, &[ETCD_UNREACHABLE, ETCD_NO_QUORUM, "etcd.connection-dropped"]),
    (
        &["kube-controller-manager"],
        Scope::Everywhere,
        &["cert.csr-pending", "cni.pod-cidr-missing"],
    ),
    (&["coredns"], Scope::Everywhere, &["dns.unavailable"]),
    // The control plane is often static pods, which the kubelet runs.
    (&["kubelet"], Scope::SameNode, &[APISERVER_UNREACHABLE, "node.not-registered"]),
    (&["containerd", "crio", "docker", "cri-dockerd"], Scope::SameNode, &["runtime.unreachable"]),
    (
        &["calico", "cilium", "flannel", "weave", "kube-proxy"],
        Scope::SameNode,
        &["cni.agent-not-ready"],
    ),
];

/// Components that exit when they lose the API server.
pub(crate) const NEED_APISERVER: &[&str] = &[
    "kube-controller-manager",
    "kube-scheduler",
    "kube-proxy",
    "coredns",
    "calico",
    "cilium",
    "flannel",
    "weave",
];

/// Whether one node getting over `cause` says nothing of another: each has its own credentials.
pub(crate) fn is_each_nodes_own(cause: &Cause) -> bool {
    matches!(cause.family(), "cert" | "auth")
}

/// Whether a client is only repeating the API server's own trouble, as it was told it.
pub(crate) fn is_relayed(cause: &Cause, episode: &Episode<'_>) -> bool {
    const CLIENTS: [&str; 4] =
        ["kubelet", "kube-controller-manager", "kube-scheduler", "kube-proxy"];
    CLIENTS.contains(&episode.key.component.as_str())
        && matches!(cause.family(), "etcd" | "apiserver")
        && cause.id != APISERVER_UNREACHABLE
}

impl Candidate<'_> {
    /// Whether it is a failure to pull, which matters as much as the images do.
    pub(crate) fn is_about_images(&self) -> bool {
        self.cause.family() == "registry"
    }

    /// Whether it is about one workload or one mirror, and so cannot be what ails the cluster.
    pub(crate) fn is_one_workloads(&self) -> bool {
        match self.is_about_images().then(|| self.need()).flatten() {
            Some(need) => need == Need::Workload || self.has_fallback(),
            None => self.stated_severity() == Severity::Info,
        }
    }

    /// Whether it may be a single blow, such as one kill or one dropped packet.
    pub(crate) fn may_be_one_off(&self) -> bool {
        self.cause.family() == "host"
    }

    /// Whether etcd still serves in spite of it. An excerpt cannot show that.
    pub(crate) fn is_degradation(&self) -> bool {
        self.cause.family() == "etcd"
            && self.stated_severity() == Severity::Warning
            && self.episodes.iter().all(|episode| episode.node.is_whole)
    }

    /// Any busy etcd is slow now and then, so that explains only what nothing else does.
    pub(crate) fn is_slowness(&self) -> bool {
        self.is_degradation() && !self.blame.has_spare && self.cause.depth == Depth::Root
    }

    /// Every member is slow while there is no leader, and as it catches up.
    pub(crate) fn is_slowed_by(&self, other: &Self) -> bool {
        other.cause.family() == "etcd" && other.seen.first < self.seen.first && self.is_slowness()
    }

    /// Whether a service takes no connections at all where it is needed.
    pub(crate) fn is_outage(&self) -> bool {
        let is_shut_out = |episode: &Episode<'_>| {
            let is_refused =
                matches!(episode.key.peer, Some(Peer::Server { is_at_fault: true, .. }));
            (episode.has_lasted || episode.end.is_none())
                && (is_refused || self.cause.id == ETCD_UNREACHABLE)
        };
        !self.blame.has_spare && self.episodes.iter().any(is_shut_out)
    }

    /// Whether it is told best by who cannot reach whom, which only a symptom of it shows.
    pub(crate) fn is_loss_of_quorum(&self) -> bool {
        self.cause.id == ETCD_NO_QUORUM
    }

    /// Whether `symptom` says where it lies, as it cannot itself: the members that are unreachable
    /// are why there is no quorum, and the node that is refused holds the certificate that is.
    pub(crate) fn is_located_by(&self, symptom: &Self) -> bool {
        match symptom.cause.id.as_str() {
            ETCD_UNREACHABLE => self.is_loss_of_quorum() && symptom.blame.is_on_server,
            "auth.unauthorized" => self.blame.is_on_unnamed_client && !symptom.is_weak,
            _ => false,
        }
    }
}

/// A member that is cut off says that there is no leader, though the others have one. So the loss
/// of quorum is the cause of members being unreachable only when too few of them are left.
pub(crate) fn quorum_verdict(cause: &Candidate<'_>, effect: &Candidate<'_>) -> Option<bool> {
    match (cause.cause.id.as_str(), effect.cause.id.as_str()) {
        (ETCD_UNREACHABLE, ETCD_NO_QUORUM) => Some(cause.blame.has_spare),
        (ETCD_NO_QUORUM, ETCD_UNREACHABLE) => Some(!effect.blame.has_spare),
        _ => None,
    }
}
