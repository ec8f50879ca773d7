//! The facts that have a meaning, which `decode` gives them. Rules may add any others.

/// The `ip:port` or socket that was dialled.
pub(crate) const ADDRESS: &str = "address";
/// The cgroup of the process that the line is about.
pub(crate) const CGROUP: &str = "cgroup";
/// The `ip:port` of the client that a server complains of.
pub(crate) const CLIENT: &str = "client";
/// The distribution whose own program logged the line, where that is about one of its components.
pub(crate) const DISTRIBUTION: &str = "distribution";
/// Present on a line that only repeats an earlier failure, such as a back-off.
pub(crate) const ECHO: &str = "echo";
/// The `host:port` that was asked for.
pub(crate) const ENDPOINT: &str = "endpoint";
/// Present when the component has a working alternative.
pub(crate) const FALLBACK: &str = "fallback";
/// Present when the component exited.
pub(crate) const FATAL: &str = "fatal";
/// What a probe learnt, as a sentence.
pub(crate) const FINDING: &str = "finding";
/// The host that was asked for.
pub(crate) const HOST: &str = "host";
/// What a component keeps doing, in the words of a title.
pub(crate) const HOW: &str = "how";
/// The image being pulled.
pub(crate) const IMAGE: &str = "image";
/// The node on which the cause lies, if not the one that logged it.
pub(crate) const NODE: &str = "node";
/// The endpoint's port.
pub(crate) const PORT: &str = "port";
/// The registry of the image being pulled.
pub(crate) const REGISTRY: &str = "registry";
/// What the destination is to the cluster.
pub(crate) const ROLE: &str = "role";
/// A severity that replaces the cause's.
pub(crate) const SEVERITY: &str = "severity";
/// Present on a line that can support an incident but not make one.
pub(crate) const WEAK: &str = "weak";
/// Present when the error shows the server's own state, such as a closed port, and not the path's.
pub(crate) const SERVER_AT_FAULT: &str = "server_at_fault";
/// Present when a server complains of a client that it does not name.
pub(crate) const CLIENT_AT_FAULT: &str = "client_at_fault";
/// Present when the image has the name of a cluster component's.
pub(crate) const CLUSTER_IMAGE: &str = "cluster_image";
/// Present when the line says that a sandbox, a system pod or kubeadm needs the image.
pub(crate) const CLUSTER_NEEDS_IMAGE: &str = "cluster_needs_image";
/// Present on a line that other causes of its family produce too: its rule has a negative priority.
pub(crate) const VAGUE: &str = "vague";
/// On a weak line: how many different ones make an `unknown`, in an excerpt with no other fault.
pub(crate) const LAST_RESORT: &str = "last_resort";
/// Present when the line repeats text that a pod chose: its command, or a probe's or hook's output.
pub(crate) const QUOTES_POD: &str = "quotes_pod";
/// Present when one pod's own spec may be why it fails.
pub(crate) const ABOUT_POD: &str = "about_pod";
/// Present when the line names a pod in one of the cluster's namespaces, wherever it does so.
pub(crate) const SYSTEM_POD_NAMED: &str = "system_pod_named";
/// Present when the line repeats a registry's answer.
pub(crate) const QUOTES_REGISTRY: &str = "quotes_registry";
/// Present when that pod is one of the cluster's own.
pub(crate) const SYSTEM_POD: &str = "system_pod";
/// With [`LAST_RESORT`]: the lines are then reported as their own cause, not as `unknown`.
pub(crate) const STANDS_ALONE: &str = "stands_alone";
/// Which of its cause's variants the line shows.
pub const VARIANT: &str = "variant";
/// Present when what the line tells of goes on for a while after a check no longer finds its cause.
pub(crate) const LINGERS: &str = "lingers";
/// Present when the line names the pod that wants the image.
pub(crate) const NAMES_POD: &str = "names_pod";
/// Present when the cluster goes on in spite of the failure, which is then only a warning.
pub(crate) const TOLERATED: &str = "tolerated";

/// Those that only qualify a line. Once decoded they are dropped, since no template shows them.
pub(crate) const FLAGS: [&str; 21] = [
    ABOUT_POD,
    SYSTEM_POD_NAMED,
    QUOTES_REGISTRY,
    NODE,
    ECHO,
    FALLBACK,
    FATAL,
    SEVERITY,
    WEAK,
    SERVER_AT_FAULT,
    CLIENT_AT_FAULT,
    CLUSTER_IMAGE,
    CLUSTER_NEEDS_IMAGE,
    VAGUE,
    LINGERS,
    LAST_RESORT,
    QUOTES_POD,
    SYSTEM_POD,
    STANDS_ALONE,
    NAMES_POD,
    TOLERATED,
];
