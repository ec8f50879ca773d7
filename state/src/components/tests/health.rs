use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::thread;

use firstfault_model::PROBE_PORTS;
use rustls::pki_types::PrivateKeyDer;
use rustls::{ServerConfig, ServerConnection, StreamOwned};

use super::*;
use crate::components::endpoint::Endpoint;
use crate::components::health::Health;
use crate::components::liveness;

const UNHEALTHY: &str = "500 Error\r\n\r\n[+]ping ok\n[-]syncloop failed: reason withheld\n";
const HEALTHY: &str = "200 OK\r\nContent-Length: 2\r\n\r\nok";

/// A node that runs `command`, to which a port is added; and what listens there.
fn serving(command: &str) -> (Node, TcpListener) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let mut node = Node::bare(Mode::Once, 1000);
    node.check = Box::<Health>::default();
    node.start(&format!("{command}={}", listener.local_addr().unwrap().port()));
    (node, listener)
}

fn answer(stream: impl Read + Write, answers: &[&str]) {
    let mut stream = BufReader::new(stream);
    for answer in answers {
        stream.by_ref().lines().map(Result::unwrap).find(String::is_empty).unwrap();
        stream.get_mut().write_all(format!("HTTP/1.0 {answer}").as_bytes()).unwrap();
    }
}

#[test]
fn one_connection_serves_until_the_component_names_a_failing_check() {
    let (mut node, listener) = serving("kubelet --healthz-port");
    let server = thread::spawn(move || {
        let (stream, client) = listener.accept().unwrap();
        answer(stream, &[HEALTHY, "401 No\r\nContent-Length: 0\r\n\r\n", UNHEALTHY]);
        client.port()
    });
    assert_eq!([node.titles(), node.titles()], [NOTHING; 2]);
    assert_eq!(
        node.titles(),
        ["kubelet on node-1 says that it is unhealthy: its check syncloop fails"]
    );
    assert!(PROBE_PORTS.contains(&server.join().unwrap()));
}

#[test]
fn a_component_that_is_starting_may_be_unhealthy_and_tls_needs_no_trust() {
    let (mut node, listener) = serving("kube-apiserver --secure-port");
    let made = rcgen::generate_simple_self_signed(["other".to_owned()]).unwrap();
    let key = PrivateKeyDer::try_from(made.signing_key.serialize_der()).unwrap();
    let config = ServerConfig::builder_with_provider(firstfault_host::tls::provider());
    let config = config.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
    let config = Arc::new(config.with_single_cert(vec![made.cert.der().clone()], key).unwrap());
    thread::spawn(move || {
        for stream in listener.incoming().take(2) {
            let connection = ServerConnection::new(Arc::clone(&config)).unwrap();
            answer(StreamOwned::new(connection, stream.unwrap()), &[UNHEALTHY]);
        }
    });
    assert_eq!(node.causes(), NOTHING);
    node.pass(90);
    assert_eq!(node.causes(), ["component.unresponsive kube-apiserver"]);
}

#[test]
fn asking_for_credentials_is_a_fault_only_if_the_kubelet_probes_that_port_without_any() {
    for (probe, is_fault) in [
        ("httpGet: {port: PORT}", true),
        ("httpGet: {port: probe-port}", true),
        ("httpGet: {port: 1}", false),
        ("httpGet: {port: PORT, httpHeaders: [{name: Authorization, value: a}]}", false),
        ("tcpSocket: {port: PORT}", false),
    ] {
        let host = TestMachine::new(Mode::Once);
        let pod = format!(
            "kind: Pod
spec:
  containers:
  - command: [kube-apiserver]
    ports: [{{name: probe-port, containerPort: PORT}}]
    livenessProbe: {{{probe}}}"
        );
        host.write("/etc/kubernetes/manifests/kube-apiserver.yaml", pod.replace("PORT", "6443"));
        let inventory = crate::Inventory::installed(&host.machine.files);
        let endpoint = Endpoint::of(&inventory.installed[0]).unwrap();
        let found = liveness::refused(&inventory, "kube-apiserver", &endpoint);
        assert_eq!(found.is_some(), is_fault, "{probe}");
    }
}

#[test]
fn silence_is_a_fault_and_a_closed_port_is_none() {
    let (mut node, listener) = serving("kubelet --healthz-port");
    node.pass(90);
    node.host.machine.may_connect = false;
    assert_eq!(node.titles(), NOTHING);
    node.host.machine.may_connect = true;
    let address = listener.local_addr().unwrap();
    let title = format!("kubelet on node-1 accepts connections at {address} but does not answer");
    assert_eq!(node.titles(), [title]);
    drop(listener);
    assert_eq!(node.titles(), NOTHING);
}

#[test]
fn the_endpoint_comes_from_flags_and_settings() {
    for (command, url) in [
        ("kubelet", "http://127.0.0.1:10248/healthz"),
        ("kubelet --config=/k.yaml", "http://[::1]:99/healthz"),
        ("kubelet --config=/k.yaml --healthz-port 98", "http://[::1]:98/healthz"),
        ("kubelet --config=/unreadable.yaml", ""),
        ("kube-scheduler --secure-port=0", ""),
        ("kube-scheduler --config=/s.yaml --bind-address=::", "https://127.0.0.1:10259/healthz"),
        ("etcd --listen-client-urls=https://127.0.0.1:2379", ""),
        (
            "etcd --listen-metrics-urls=https://[::1]:1,http://0.0.0.0:2381",
            "http://127.0.0.1:2381/livez",
        ),
        ("containerd", ""),
    ] {
        let host = TestMachine::new(Mode::Once);
        host.write("/k.yaml", "healthzPort: 99\nhealthzBindAddress: '::1'\n");
        host.start(2, command);
        let found = Endpoint::of(&host.machine.inventory().running[0]);
        assert_eq!(found.map(|it| it.to_string()).unwrap_or_default(), url, "{command}");
    }
}
