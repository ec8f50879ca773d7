use std::fs;
use std::os::unix::fs::symlink;
use std::process::Command;

use firstfault_logs::Origin;

use crate::support::*;

#[test]
fn a_path_names_only_what_it_really_names() {
    let id = "0".repeat(64);
    for (path, expected) in [
        ("/var/log/pods/kube-system_etcd-alder_1/etcd/0.log", "alder|kube-system|etcd"),
        ("/var/log/pods/shop_etcd-alder_1/db/3.log.20250304-101501.gz", "|shop|db"),
        (
            &format!("out/kind-worker2/containers/dns-x_kube-system_coredns-{id}.log"),
            "kind-worker2|kube-system|coredns",
        ),
        ("out/dev-control-plane/kubelet.log", "dev-control-plane||kubelet"),
        ("bundle/cluster-resources/pods/logs/shop/cart-0/web-previous.log", "|shop|web"),
        ("gather/namespaces/shop/pods/cart-0/web/web/logs/current.log", "|shop|web"),
        ("dump/kube-system/kube-proxy-x7k2p/logs.txt", "|kube-system|kube-proxy"),
        ("sosreport-db-7-2025-03-04-abcdefg/var/log/messages", "db-7||"),
        ("bundle/nodes/alder/dmesg.txt", "alder||kernel"),
        ("ip-10-0-0-7.ec2.internal/journal.txt", "ip-10-0-0-7.ec2.internal||"),
        ("node2.json.gz", "node2||"),
        ("k8s-master-01-kubelet.log", "k8s-master-01||kubelet"),
        ("/tmp/tmpa8x_node/journal.txt", "||"),
        ("calico-node-x7k2p/docker-info.txt", "||"),
        ("", "||"),
    ] {
        let Origin { node, namespace, program, .. } = Origin::of(path.as_ref());
        assert_eq!(format!("{node}|{namespace}|{program}"), expected, "{path}");
    }
}

#[test]
fn a_folder_is_read_once_whatever_is_in_it() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| folder.path().join(name);
    fs::write(path("log"), JOURNAL).unwrap();
    fs::write(path("core"), b"\x7fELF\x02\x01\x01").unwrap();
    fs::write(path("empty"), "").unwrap();
    symlink(path("log"), path("same")).unwrap();
    symlink(folder.path(), path("up")).unwrap();
    symlink(path("self"), path("self")).unwrap();
    assert!(Command::new("mkfifo").arg(path("pipe")).status().unwrap().success());

    let (found, summary) = read_path(folder.path());
    assert_eq!((found, summary.files), (records(JOURNAL), 1));
    let skipped: Vec<_> =
        summary.skipped.iter().filter_map(|s| s.path.rsplit('/').next()).collect();
    assert_eq!(skipped, ["pipe", "self", "core", "empty"]);
    assert_eq!(summary.skipped[2].reason, "it is a program or a core dump");
}

#[test]
fn a_missing_path_is_named() {
    let (_, summary) = read_path("no/such.log".as_ref());
    assert_eq!(summary.skipped[0].path, "no/such.log");
    assert_eq!(summary.skipped[0].reason, "there is no such file or folder");
}
