mod registries;

use firstfault_host::{Files, Invocation, Program};
use tempfile::TempDir;

use super::Settings;
use crate::network::endpoint::{Protocol, Roots, Route};

/// A node's file system that holds only `files`.
pub(in crate::network) fn node(files: &[(&str, &str)]) -> TempDir {
    let root = tempfile::tempdir().unwrap();
    for (path, text) in files {
        let path = root.path().join(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    }
    root
}

pub(in crate::network) fn manifest(program: &str, flags: &str) -> String {
    let flags: String = flags.split(' ').map(|flag| format!("    - {flag}\n")).collect();
    format!("kind: Pod\nspec:\n  containers:\n  - command:\n    - {program}\n{flags}")
}

pub(in crate::network) fn kubeconfig(server: &str) -> String {
    format!(
        "clusters:
- {{name: old, cluster: {{server: 'https://old.test'}}}}
- name: here
  cluster:
    certificate-authority: pki/ca.crt
    server: {server}
contexts:
- {{name: node, context: {{cluster: here}}}}
current-context: node"
    )
}

/// One line for each endpoint that `files` configure.
fn learnt(files: &[(&str, &str)]) -> Vec<String> {
    let settings = Settings::from_files(node(files).path());
    let lines = settings.endpoints().map(|endpoint| {
        let text = |pem: &[u8]| String::from_utf8_lossy(pem).into_owned();
        let roots = match &endpoint.protocol {
            Protocol::Tls(checks) => match &checks.roots {
                Roots::Only { pem, .. } => format!(" trusting {}", text(pem)),
                Roots::System { extra_pem } if extra_pem.is_empty() => String::new(),
                Roots::System { extra_pem } => format!(" also trusting {}", text(extra_pem)),
                other => format!(" {other:?}"),
            },
            _ => String::new(),
        };
        let route = match &endpoint.route {
            Route::Proxy(proxy) => format!(" via {proxy}"),
            Route::Opaque => " by an unknown route".to_owned(),
            Route::Direct => String::new(),
        };
        let role = if endpoint.is_mirror { "mirror" } else { endpoint.role.as_str() };
        format!("{role} {} at {}{roots}{route}", endpoint.name.as_ref().unwrap(), endpoint.url())
    });
    lines.collect()
}

#[test]
fn kubeadm() {
    let apiserver = manifest(
        "kube-apiserver",
        "--etcd-servers=https://10.0.0.1:2379,http://[fd00::2]:2379 --etcd-cafile /ca \
         --etcd-servers-overrides=/events#https://events.test:2379",
    );
    let etcd = manifest("etcd", "--name=a --initial-cluster=a=https://a:2380,b=https://b:2380");
    assert_eq!(
        learnt(&[
            ("etc/kubernetes/manifests/kube-apiserver.yaml", &apiserver),
            ("etc/kubernetes/manifests/etcd.yaml", &etcd),
            ("etc/kubernetes/kubelet.conf", &kubeconfig("https://API.test:6443")),
            ("etc/kubernetes/pki/ca.crt", "CLUSTER"),
            ("ca", "ETCD"),
        ]),
        [
            "etcd-peer b:2380 at https://b:2380 Unreadable",
            "etcd 10.0.0.1:2379 at https://10.0.0.1:2379 trusting ETCD",
            "etcd [fd00::2]:2379 at http://[fd00::2]:2379",
            "etcd events.test:2379 at https://events.test:2379 trusting ETCD",
            "apiserver api.test:6443 at https://api.test:6443 trusting CLUSTER",
        ]
    );
}

#[test]
fn containerd_with_hosts_files_and_a_proxy_in_its_unit() {
    let config = r#"
        version = 3
        imports = ["conf.d/*.toml"]
        plugins."io.containerd.cri.v1.images".registry.config_path = "/etc/containerd/certs.d"
        plugins."io.containerd.cri.v1.images".pinned_images.sandbox = "old.test/pause""#;
    let import =
        r#"plugins."io.containerd.cri.v1.images".pinned_images.sandbox = "k8s.test/pause""#;
    let hub = "[host.'https://mirror.corp.test/v2']\nca = 'ca.pem'";
    let plain = "[host.'http://plain.corp.test:5000']\ncapabilities = ['pull']";
    let unit =
        r#"Environment="HTTPS_PROXY=http://me:secret@proxy.test:3128" 'NO_PROXY=a, .corp.test'"#;
    assert_eq!(
        learnt(&[
            ("etc/containerd/config.toml", config),
            ("etc/containerd/conf.d/pause.toml", import),
            ("etc/containerd/certs.d/docker.io/hosts.toml", hub),
            ("etc/containerd/certs.d/docker.io/ca.pem", "MIRROR"),
            ("etc/containerd/certs.d/own.corp.test/ca.crt", "OWN"),
            ("etc/containerd/certs.d/plain.corp.test_5000_/hosts.toml", plain),
            ("etc/systemd/system/containerd.service.d/proxy.conf", unit),
        ]),
        [
            "mirror mirror.corp.test at https://mirror.corp.test:443 also trusting MIRROR",
            "registry docker.io at https://registry-1.docker.io:443 via proxy.test:3128",
            "registry own.corp.test at https://own.corp.test:443 also trusting OWN",
            "registry plain.corp.test:5000 at http://plain.corp.test:5000",
            "registry k8s.test at https://k8s.test:443 via proxy.test:3128",
            "proxy proxy.test:3128 at proxy.test:3128",
        ]
    );
}

#[test]
fn k3s_with_the_older_tables() {
    let config = r#"
        [plugins.cri.registry]
        mirrors."a.test".endpoint = ["https://m.test"]
        configs."m.test".tls.insecure_skip_verify = true"#;
    assert_eq!(
        learnt(&[
            ("var/lib/rancher/k3s/agent/etc/containerd/config.toml", config),
            ("var/lib/rancher/k3s/agent/kubelet.kubeconfig", &kubeconfig("https://127.0.0.1:6444")),
            ("var/lib/rancher/k3s/agent/server-ca.crt", "K3S"),
            ("etc/systemd/system/k3s-agent.service", "EnvironmentFile=-/etc/default/%N"),
            ("etc/default/k3s-agent", "K3S_URL='https://s.test:6443'\nCONTAINERD_HTTP_PROXY=p:80"),
        ]),
        [
            "mirror m.test at https://m.test:443 Unchecked",
            "registry a.test at https://a.test:443",
            "proxy p:80 at p:80",
            "apiserver s.test:6443 at https://s.test:6443 trusting K3S",
            "apiserver 127.0.0.1:6444 at https://127.0.0.1:6444 Unreadable",
        ]
    );
}

#[test]
fn the_servers_behind_an_agents_balancer_stand_in_its_place() {
    let balancer = r#"{"ServerURL": "https://s.test:6443", "ServerAddresses": ["192.0.2.1:6443"]}"#;
    let local = kubeconfig("https://127.0.0.1:6444");
    let mut files = vec![
        ("var/lib/rancher/k3s/agent/kubelet.kubeconfig", &*local),
        ("var/lib/rancher/k3s/agent/etc/k3s-agent-load-balancer.json", balancer),
        ("etc/rancher/k3s/config.yaml", "server: https://old.test:6443"),
        ("etc/rancher/k3s/config.yaml.d/join.yaml", "server: https://s.test:6443"),
    ];
    let servers = [
        "apiserver s.test:6443 at https://s.test:6443 Unreadable",
        "apiserver 192.0.2.1:6443 at https://192.0.2.1:6443 Unreadable",
    ];
    assert_eq!(learnt(&files), servers);
    files.push(("var/lib/rancher/k3s/server/tls/server-ca.crt", "K3S"));
    assert!(learnt(&files)[2].contains("127.0.0.1:6444"), "a server's own API server is there");
}

#[test]
fn crio() {
    let registries = "[[registry]]\nlocation = 'a.test/team'
        [[registry.mirror]]\nlocation = 'm.test:5000/a'\ninsecure = true";
    assert_eq!(
        learnt(&[
            ("etc/crio/crio.conf.d/10-pause.conf", "crio.image.pause_image = 'k8s.test/pause:3'"),
            ("etc/containers/registries.conf", registries),
            ("etc/containers/certs.d/a.test/ca.crt", "A"),
        ]),
        [
            "mirror m.test:5000 at m.test:5000",
            "registry a.test at https://a.test:443 also trusting A",
            "registry k8s.test at https://k8s.test:443",
        ]
    );
}

/// What is still known of `kubeadm ARGUMENTS` after it has ended, on a node that then has `files`.
fn left_by_kubeadm(arguments: &str, files: &[(&str, &str)]) -> Vec<(String, Option<String>)> {
    let (before, after) = (node(&[]), node(files));
    let kubeadm = Invocation {
        arguments: arguments.split(' ').map(str::to_owned).collect(),
        ..Invocation::new(Program::with_executable("kubeadm").unwrap(), Files::under(after.path()))
    };
    let mut settings = Settings::default();
    settings.learn(vec![kubeadm], &Files::under(before.path()));
    settings.learn(Vec::new(), &Files::under(after.path()));
    settings.endpoints_of("kubeadm").iter().map(|it| (it.url(), it.token_id.clone())).collect()
}

#[test]
fn a_failed_joins_mistakes_are_known_until_the_node_has_joined() {
    let server = || "https://api.test:6443".to_owned();
    let config = kubeconfig(&server());
    let joined = [("etc/kubernetes/kubelet.conf", config.as_str())];
    let wrong_token = "join api.test:6443 --token zzzzzz.secret";
    assert_eq!(left_by_kubeadm(wrong_token, &[]), [(server(), Some("zzzzzz".into()))]);
    assert_eq!(left_by_kubeadm(wrong_token, &joined), [(server(), None)]);
    assert_eq!(left_by_kubeadm("join aip.test:6443 --token abcdef.secret", &joined), []);
}

#[test]
fn the_kubelets_kubeconfig_does_not_show_that_an_init_has_worked() {
    let (shared, local) = (kubeconfig("https://lb.test:6443"), kubeconfig("https://n1.test:6443"));
    let files = [("etc/kubernetes/admin.conf", &*shared), ("etc/kubernetes/kubelet.conf", &*local)];
    assert_eq!(left_by_kubeadm("init", &files), [("https://lb.test:6443".to_owned(), None)]);
}

#[test]
fn broken_files_teach_nothing() {
    let broken = [
        ("etc/kubernetes/kubelet.conf", "clusters: ["),
        ("etc/kubernetes/manifests/a.yaml", "spec: 3"),
        (
            "etc/kubernetes/manifests/b.yaml",
            &manifest("kube-apiserver", "--etcd-servers=unix://s,,"),
        ),
        ("etc/containerd/config.toml", "plugins = = 1"),
        ("etc/docker/daemon.json", r#"{"registry-mirrors": [1, "https://"]}"#),
    ];
    assert_eq!(learnt(&broken), [""; 0]);
}
