//! The facts whose meaning the engine relies on. Rules may add any others.

/// The `ip:port` or socket that was dialled.
pub const ADDRESS: &str = "address";
/// The `ip:port` of the client that a server complains of.
pub const CLIENT: &str = "client";
/// Present on a line that only repeats an earlier failure, such as a back-off.
pub const ECHO: &str = "echo";
/// The `host:port` that was asked for.
pub const ENDPOINT: &str = "endpoint";
/// Present when the component has a working alternative.
pub const FALLBACK: &str = "fallback";
/// Present when the component exited.
pub const FATAL: &str = "fatal";
/// What a probe learnt, as a sentence.
pub const FINDING: &str = "finding";
/// The host that was asked for.
pub const HOST: &str = "host";
/// The image being pulled.
pub const IMAGE: &str = "image";
/// Present on an error that a component logged before an exit that nothing explains.
pub const LAST_ERROR: &str = "last_error";
/// The node on which the cause lies, if not the one that logged it.
pub const NODE: &str = "node";
/// The endpoint's port.
pub const PORT: &str = "port";
/// The registry of the image being pulled.
pub const REGISTRY: &str = "registry";
/// What the destination is to the cluster.
pub const ROLE: &str = "role";
/// A severity that replaces the cause's.
pub const SEVERITY: &str = "severity";
/// Present on a line that can support an incident but not make one.
pub const WEAK: &str = "weak";
/// Present when the error shows the server's own state, such as a closed port, and not the path's.
pub const SERVER_AT_FAULT: &str = "server_at_fault";
/// Present when a server complains of a client that it does not name.
pub const CLIENT_AT_FAULT: &str = "client_at_fault";
/// Present when the image has the name of a cluster component's.
pub const CLUSTER_IMAGE: &str = "cluster_image";
/// Present when the line says that a sandbox, a system pod or kubeadm needs the image.
pub const CLUSTER_NEEDS_IMAGE: &str = "cluster_needs_image";
/// Present on a line that other causes of its family produce too: its rule has a negative priority.
pub const VAGUE: &str = "vague";
/// On a weak line: how many different ones make an `unknown`, in an excerpt with no other fault.
pub const LAST_RESORT: &str = "last_resort";
/// Present when the line repeats text that a pod chose: its command, or a probe's or hook's output.
pub const QUOTES_POD: &str = "quotes_pod";
/// Present when that pod is one of the cluster's own.
pub const SYSTEM_POD: &str = "system_pod";
/// With [`LAST_RESORT`]: the lines are then reported as their own cause, not as `unknown`.
pub const STANDS_ALONE: &str = "stands_alone";
/// Present when the line names the pod that wants the image.
pub const NAMES_POD: &str = "names_pod";
/// Present when the cluster goes on in spite of the failure, which is then only a warning.
pub const TOLERATED: &str = "tolerated";
