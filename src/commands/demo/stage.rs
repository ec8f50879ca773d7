//! The logs of a cluster with two faults: no node can reach its registry, and the API server
//! cannot reach etcd. As in life, most lines are only symptoms.

use std::path::Path;
use std::{fs, io};

use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};

use super::kernel::ETCD;

pub(super) const NODES: [&str; 3] = ["node-1", "node-2", "node-3"];
pub(super) const FAULTS: usize = 2;

const KUBELET: &str = "var/log/kubelet.log";
const CONTAINERD: &str = "var/log/containerd.log";
const APISERVER: &str = "var/log/pods/kube-system_kube-apiserver-node-1_5d3a/kube-apiserver/0.log";

/// How long ago each thing began, in seconds.
const HEALTHY: i64 = 300;
const REGISTRY_LOST: i64 = 240;
const ETCD_LOST: i64 = 120;

/// A line that is logged every so many seconds, between two moments that long ago.
struct Repeat {
    file: &'static str,
    from: i64,
    until: i64,
    every: usize,
    /// `{time}` and `{klog}` are the time in two forms, and `{node}` and `{etcd}` are filled in.
    line: &'static str,
}

const SCRIPT: [Repeat; 9] = [
    Repeat {
        file: CONTAINERD,
        from: HEALTHY,
        until: REGISTRY_LOST + 10,
        every: 25,
        line: r#"time="{time}" level=info msg="PullImage \"registry.example.test/shop/cart:1.7\" returns image reference \"sha256:7d1f3a\"""#,
    },
    Repeat {
        file: KUBELET,
        from: HEALTHY,
        until: 0,
        every: 10,
        line: r#"I{klog}     812 kubelet_getters.go:219] "Pod status updated" pod="kube-system/kube-proxy-{node}" status="Running""#,
    },
    Repeat {
        file: CONTAINERD,
        from: REGISTRY_LOST,
        until: 0,
        every: 30,
        line: r#"time="{time}" level=error msg="PullImage \"registry.example.test/shop/cart:1.8\" failed" error="failed to pull and unpack image \"registry.example.test/shop/cart:1.8\": failed to resolve reference \"registry.example.test/shop/cart:1.8\": failed to do request: Head \"https://registry.example.test/v2/shop/cart/manifests/1.8\": dial tcp 203.0.113.7:443: i/o timeout""#,
    },
    Repeat {
        file: CONTAINERD,
        from: REGISTRY_LOST - 10,
        until: 0,
        every: 30,
        line: r#"time="{time}" level=error msg="PullImage \"registry.example.test/shop/search:4.2\" failed" error="failed to pull and unpack image \"registry.example.test/shop/search:4.2\": failed to resolve reference \"registry.example.test/shop/search:4.2\": failed to do request: Head \"https://registry.example.test/v2/shop/search/manifests/4.2\": dial tcp 203.0.113.7:443: i/o timeout""#,
    },
    Repeat {
        file: KUBELET,
        from: REGISTRY_LOST - 2,
        until: 0,
        every: 12,
        line: r#"E{klog}     812 pod_workers.go:1301] "Error syncing pod, skipping" err="failed to \"StartContainer\" for \"cart\" with ImagePullBackOff: \"Back-off pulling image \\\"registry.example.test/shop/cart:1.8\\\"\"" pod="shop/cart-6b7f9""#,
    },
    Repeat {
        file: APISERVER,
        from: ETCD_LOST,
        until: 0,
        every: 4,
        line: r#"{time} stderr F W{klog}       1 logging.go:55] [core] [Channel #7 SubChannel #8]grpc: addrConn.createTransport failed to connect to {Addr: "{etcd}", ServerName: "{etcd}", }. Err: connection error: desc = "transport: Error while dialing: dial tcp {etcd}: i/o timeout""#,
    },
    Repeat {
        file: APISERVER,
        from: ETCD_LOST + 5,
        until: 0,
        every: 1,
        line: r#"{time} stderr F E{klog}       1 status.go:71] "Unhandled Error" err="apiserver received an error that is not an metav1.Status: &errors.errorString{s:\"http: Handler timeout\"}: http: Handler timeout" logger="UnhandledError""#,
    },
    Repeat {
        file: KUBELET,
        from: ETCD_LOST + 3,
        until: 0,
        every: 7,
        line: r#"E{klog}     812 controller.go:195] "Failed to update lease" err="Put \"https://192.0.2.1:6443/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases/{node}?timeout=10s\": context deadline exceeded""#,
    },
    Repeat {
        file: KUBELET,
        from: ETCD_LOST - 4,
        until: 0,
        every: 10,
        line: r#"E{klog}     812 kubelet_node_status.go:548] "Error updating node status, will retry" err="error getting node \"{node}\": Get \"https://192.0.2.1:6443/api/v1/nodes/{node}?timeout=10s\": net/http: request canceled (Client.Timeout exceeded while awaiting headers)""#,
    },
];

/// Writes each node's logs under `folder/NODE`, and returns how many lines there are.
pub(super) fn write_logs(folder: &Path) -> io::Result<usize> {
    let (now, mut count) = (Timestamp::now(), 0);
    let files = NODES.iter().flat_map(|node| [(*node, KUBELET), (*node, CONTAINERD)]);
    for (node, file) in files.chain([(NODES[0], APISERVER)]) {
        let repeats = SCRIPT.iter().filter(|repeat| repeat.file == file);
        let mut lines: Vec<_> = repeats
            .flat_map(|it| (it.until..=it.from).rev().step_by(it.every).map(|ago| (-ago, it.line)))
            .collect();
        lines.sort_by_key(|(second, _)| *second);
        count += lines.len();
        let fill = |(second, line): (i64, &str)| {
            let time = now + SignedDuration::from_secs(second);
            format!("{line}\n")
                .replace("{time}", &format!("{time:.9}"))
                .replace(
                    "{klog}",
                    &TimeZone::system().to_datetime(time).strftime("%m%d %T%.6f").to_string(),
                )
                .replace("{node}", node)
                .replace("{etcd}", &ETCD.to_string())
        };
        let path = folder.join(node).join(file);
        path.parent().map_or(Ok(()), fs::create_dir_all)?;
        fs::write(path, lines.into_iter().map(fill).collect::<String>())?;
    }
    Ok(count)
}
