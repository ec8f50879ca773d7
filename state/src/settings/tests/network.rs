use super::*;

fn without_forwarding(config: &str, device: &str) -> Node {
    let node = Node::healthy();
    fs::remove_dir_all(node.machine.files.outside("/proc/sys/net/ipv4/conf")).unwrap();
    node.write(CNI_CONFIG, config);
    node.write(FORWARDING, "0\n");
    node.write(&format!("/proc/sys/net/ipv4/conf/{device}/forwarding"), "0\n");
    node
}

#[test]
fn forwarding_must_be_on_once_the_node_routes_for_a_pod() {
    for (config, device) in [
        (r#"{"type": "bridge", "bridge": "pods", "isDefaultGateway": true}"#, "pods"),
        ("\u{feff}{\r\n\t\"plugins\": [{\"type\": \"flannel\"}]\r\n}", "cni0"),
        (r#"{"type": "multus", "delegates": [{"plugins": [{"type": "calico"}]}]}"#, "cali12ab"),
        (r#"{"plugins": [{"type": "ptp"}]}"#, "veth12ab"),
    ] {
        without_forwarding(config, device).has("host.ip-forward-off", &["net.ipv4.ip_forward"]);
        without_forwarding(config, "eth0").is_quiet();
    }
}

#[test]
fn a_network_that_the_node_does_not_route_needs_no_forwarding() {
    without_forwarding(r#"{"type": "ovn-k8s-cni-overlay"}"#, "veth1").is_quiet();
    without_forwarding(r#"{"type": "bridge"}"#, "cni0").is_quiet();
}

#[test]
fn the_file_that_turned_forwarding_off_is_named() {
    let mut node = without_forwarding(r#"{"type": "flannel"}"#, "cni0");
    node.write("/etc/sysctl.d/zz-cis.conf", "net.ipv4.ip_forward=0\n");
    node.has("host.ip-forward-off", &["/etc/sysctl.d/zz-cis.conf"]);
}

#[test]
fn the_bridges_own_switch_decides_for_it() {
    let mut node = Node::healthy();
    node.write(BRIDGE_FORWARDING, "0\n");
    node.has("host.ip-forward-off", &["bridge cni0", "net.ipv4.conf.cni0.forwarding"]);
    node.write(BRIDGE_FORWARDING, "1\n");
    node.write(FORWARDING, "0\n");
    node.is_quiet();
}

#[test]
fn ipv6_forwarding_counts_only_where_pods_have_ipv6() {
    let mut node = Node::healthy();
    node.write("/proc/sys/net/ipv6/conf/all/forwarding", "0\n");
    node.is_quiet();
    let ipam = r#"{"ranges": [[{"subnet": "10.0.0.0/24"}], [{"subnet": "fd00::/64"}]]}"#;
    node.write(CNI_CONFIG, format!(r#"{{"type": "bridge", "isGateway": true, "ipam": {ipam}}}"#));
    node.has("host.ip-forward-off", &["net.ipv6.conf.all.forwarding"]);
}

#[test]
fn bridge_netfilter_is_needed_only_with_a_bridge_and_a_proxy() {
    let mut node = Node::healthy();
    node.remove(BRIDGE_NETFILTER);
    node.has("host.kernel-feature-missing", &["br_netfilter is not loaded"]);
    node.write(BRIDGE_NETFILTER, "0\n");
    node.has("host.kernel-feature-missing", &["bridge-nf-call-iptables = 0"]);

    node.write("/sys/class/net/cni0/bridge/nf_call_iptables", "1\n");
    node.is_quiet();
    node.remove("/sys/class/net/cni0/bridge/nf_call_iptables");

    node.write("/etc/cni/net.d/05-cilium.conflist", r#"{"type": "cilium-cni"}"#);
    node.is_quiet();
    node.remove("/etc/cni/net.d/05-cilium.conflist");

    fs::remove_dir_all(node.machine.files.outside("/var/log/pods")).unwrap();
    node.write("/var/log/pods/tenant_kube-proxy-1_1f/kube-proxy/0.log", "");
    node.is_quiet();
}
