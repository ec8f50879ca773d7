use super::*;

#[test]
fn a_server_must_have_the_name_by_which_this_node_dials_it() {
    let mut node = Node::with(&[APISERVER, KUBELET]);
    node.serve(&node.ca.issue("kube-apiserver", &["*.TEST"], VALID));
    assert_eq!(node.look(0), []);
    node.serve(&node.ca.issue("kube-apiserver", &["cp-1", "192.0.2.1"], VALID));
    let (cause, _, said) = node.only(0);
    assert!(cause == "cert.san-mismatch" && said.contains("valid for cp-1, 192.0.2.1"), "{said}");

    let client = node.ca.issue("system:node:node-1", &[], VALID);
    for (server, faults) in [("192.0.2.1", 0), ("[::1]", 1), ("192.0.2.2", 0), ("lb.test", 0)] {
        node.kubeconfig("kubelet", server, &client);
        assert_eq!(node.look(0).len(), faults, "{server}");
    }
}

#[test]
fn an_issuer_is_known_by_its_key_and_not_by_its_name() {
    let mut node = Node::with(&[APISERVER, KUBELET]);
    node.serve(&Pair::authority("kubernetes", VALID).issue("kube-apiserver", HOSTS, VALID));
    let (cause, _, said) = node.only(0);
    assert_eq!((&*cause, &*node.look(0)[0].subject), ("cert.unknown-authority", "api.test:6443"));
    assert!(said.contains("/pki/apiserver.crt on node-1 is not signed by a CA in /pki/ca.crt"));

    let intermediate = node.ca.issue("intermediate", &[], VALID);
    let leaf = intermediate.issue("kube-apiserver", HOSTS, VALID);
    node.write(SERVING, &(leaf.pem.clone() + &intermediate.pem));
    assert_eq!(node.look(0), []);
    node.write(SERVING, &leaf.pem);
    assert_eq!(node.only(0).0, "cert.unknown-authority");
}

#[test]
fn a_worker_may_have_a_separate_client_authority_but_not_an_earlier_clusters() {
    let mut node = Node::with(&[KUBELET]);
    for (issuer, faults) in [("client-ca", 0), ("kubernetes", 1)] {
        let client = Pair::authority(issuer, VALID).issue("system:node:node-1", &[], VALID);
        node.kubeconfig("kubelet", "api.test", &client);
        assert_eq!(node.causes(0), vec!["cert.unknown-authority"; faults]);
    }
}

#[test]
fn etcd_must_trust_its_client() {
    let apiserver =
        "kube-apiserver --etcd-servers=https://127.0.0.1:2379 --etcd-certfile=/client.crt";
    let mut node = Node::with(&[apiserver, "etcd --config-file /etcd.yaml"]);
    let config = "listen-client-urls: https://0.0.0.0:2379\n\
        client-transport-security: {trusted-ca-file: /etcd-ca.crt}";
    let authority = Pair::authority("etcd-ca", VALID);
    node.write("/etcd.yaml", config);
    node.write("/etcd-ca.crt", &authority.pem);
    node.write("/client.crt", &authority.issue("apiserver", &[], VALID).pem);
    assert_eq!(node.look(0), []);
    node.write("/client.crt", &node.ca.issue("apiserver", &[], VALID).pem);
    assert_eq!(node.only(0).0, "etcd.tls");
}

#[test]
fn a_kubelets_certificate_must_name_its_node() {
    for (credential, flag, severity) in [
        ("NODE-1", "--v=2", Some(Severity::Critical)),
        ("other", "--v=2", Some(Severity::Warning)),
        ("other", "--hostname-override=Other", None),
        ("other", "--cloud-provider=aws", None),
        ("node-1", "--hostname-override=other", Some(Severity::Critical)),
    ] {
        let mut node = Node::stopped(Mode::Watch);
        node.test.start(1, &format!("{KUBELET} {flag}"));
        let client = node.ca.issue(&format!("system:node:{credential}"), &[], VALID);
        node.kubeconfig("kubelet", "api.test", &client);
        let found: Vec<_> = node.look(0).into_iter().map(|it| (it.cause, it.severity)).collect();
        let expected = severity.map(|it| ("node.name-mismatch".to_owned(), Some(it)));
        assert_eq!(found, Vec::from_iter(expected), "{credential} {flag}");
    }
}

#[test]
fn only_a_single_look_opens_a_key() {
    for (mode, faults) in [(Mode::Once, 1), (Mode::Watch, 0)] {
        let mut node = Node::stopped(mode);
        node.test.start(1, &format!("{APISERVER} --etcd-certfile=/pki/wrong-flag.key"));
        node.write("/pki/wrong-flag.key", &node.ca.issue("expired", &[], (-YEAR, -1)).pem);
        assert_eq!(node.look(0), []);
        node.check = Certificates::default();
        node.write("/pki/apiserver.key", &node.ca.key);
        assert_eq!(node.causes(0), vec!["config.invalid"; faults]);
    }
}

#[test]
fn a_certificate_that_is_lost_under_a_running_server_is_a_warning() {
    let mut node = Node::with(&[APISERVER]);
    node.write(SERVING, "");
    let (cause, _, said) = node.only(0);
    assert_eq!(cause, "config.fails-at-restart");
    assert!(said.contains(SERVING), "{said}");
    node.serve(&node.ca.issue("kube-apiserver", HOSTS, VALID));
    assert_eq!(node.look(0), []);
}

#[test]
fn a_certificate_that_is_removed_after_its_server_has_stopped_is_no_fault() {
    let mut node = Node::with(&[APISERVER]);
    node.test.stop("kube-apiserver");
    node.write(SERVING, "");
    assert_eq!(node.look(0), []);
}

#[test]
fn a_kubelet_that_waits_for_its_serving_certificate_is_named() {
    let kubelet = format!("{KUBELET} --rotate-certificates --rotate-server-certificates");
    // With no client certificate there, it may keep both in another folder.
    let mut node = Node::with(&[&kubelet]);
    node.write(ROTATED, &node.ca.issue("system:node:node-1", &[], VALID).pem);
    assert_eq!(node.causes(0), ["cert.csr-pending"]);
    let serving = node.ca.issue("system:node:node-1", &["node-1"], VALID);
    node.write(&ROTATED.replace("client", "server"), &serving.pem);
    assert_eq!(node.look(0), []);
}
