use Severity::{Critical, Warning};

use super::*;

#[test]
fn a_certificate_warns_in_its_last_month_pages_in_its_last_day_and_then_has_expired() {
    let mut node = Node::with(&[APISERVER, KUBELET]);
    node.serve(&node.ca.issue("kube-apiserver", HOSTS, (-YEAR, 31 * DAY)));
    assert_eq!(node.look(DAY - 1), []);
    let title = "The certificate /pki/apiserver.crt of kube-apiserver on node-1 expires on 2030-02-01 00:00 UTC";
    assert_eq!(node.only(DAY), ("cert.expiring".into(), Some(Warning), title.into()));
    assert_eq!(node.only(30 * DAY - 1).1, Some(Warning));
    assert_eq!(node.only(30 * DAY).1, Some(Critical));
    // What was told does not resolve just as it comes true.
    assert_eq!(node.causes(31 * DAY + 1), ["cert.expired", "cert.expiring"]);
    node.serve(&node.ca.issue("kube-apiserver", HOSTS, VALID));
    assert_eq!(node.look(31 * DAY + 1), []);
}

#[test]
fn one_that_is_found_expired_or_not_yet_valid_is_only_that() {
    let mut node = Node::with(&[APISERVER, KUBELET]);
    node.serve(&node.ca.issue("kube-apiserver", HOSTS, (-YEAR, -1)));
    let (cause, _, said) = node.only(0);
    assert!(cause == "cert.expired" && said.contains("expired on 2029-12-31 23:00 UTC"), "{said}");
    node.serve(&node.ca.issue("kube-apiserver", HOSTS, (2, YEAR)));
    assert_eq!(node.only(0).0, "host.clock-skew");
}

#[test]
fn many_certificates_are_one_condition_named_after_the_first() {
    let mut node =
        Node::with(&[APISERVER, "kube-scheduler --kubeconfig=/etc/kubernetes/scheduler.conf"]);
    node.serve(&node.ca.issue("kube-apiserver", HOSTS, (-YEAR, 9 * DAY)));
    node.kubeconfig("scheduler", "api.test", &node.ca.issue("scheduler", &[], (-YEAR, 2 * DAY)));
    let said = node.only(0).2;
    assert!(
        said.starts_with("The certificate /etc/kubernetes/scheduler.conf of kube-sch"),
        "{said}"
    );
    assert!(said.ends_with("too: /pki/apiserver.crt (2030-01-10)."), "{said}");
}

#[test]
fn what_no_component_uses_is_no_fault_and_what_only_people_use_never_pages() {
    let mut node = Node::with(&[APISERVER, KUBELET]);
    let old = node.ca.issue("old", HOSTS, (-YEAR, -1));
    node.write("/etc/kubernetes/pki/apiserver.crt", &old.pem);
    node.write(ROTATED, &old.pem);
    node.kubeconfig("scheduler", "api.test", &old);
    assert_eq!(node.look(0), []);
    node.kubeconfig("admin", "elsewhere.test", &old);
    let (cause, severity, said) = node.only(0);
    assert_eq!((&*cause, severity), ("cert.expiring", Some(Warning)));
    assert!(said.contains("admin.conf") && said.contains("expired on"), "{said}");
}

#[test]
fn a_kubelets_serving_certificate_counts_as_far_as_anyone_can_verify_it() {
    let mut node = Node::with(&[&format!("{KUBELET} --tls-cert-file=/pki/kubelet.crt")]);
    let own = Pair::authority("node-1-ca@1", (-YEAR, -1));
    node.write("/pki/kubelet.crt", &(own.issue("node-1@1", &[], (-YEAR, -1)).pem + &own.pem));
    assert_eq!(node.look(0), []);
    node.write("/pki/kubelet.crt", &node.ca.issue("node-1", &[], (-YEAR, 1)).pem);
    assert_eq!(node.only(0).1, Some(Warning));
    node.test.start(9, &format!("{APISERVER} --kubelet-certificate-authority=/pki/ca.crt"));
    assert_eq!(node.only(0).1, Some(Critical));
}

#[test]
fn one_that_rotates_is_quiet_until_it_is_overdue() {
    let mut node = Node::with(&[&format!("{KUBELET} --rotate-certificates --v=2")]);
    // The kubelet no longer uses the one that it first had.
    node.kubeconfig("kubelet", "api.test", &node.ca.issue("system:node:node-1", &[], (-YEAR, -1)));
    let current = node.ca.issue("system:node:node-1", &[], (0, 240));
    node.write(ROTATED, &(current.pem + &current.key));
    assert_eq!([node.look(0), node.look(216)], [[], []]);
    let (_, severity, said) = node.only(221);
    assert!(severity == Some(Warning) && said.contains("overdue"), "{said}");
    assert_eq!(node.only(231).1, Some(Critical));
}

#[test]
fn a_short_lived_one_is_quiet_if_it_lasts_a_day_or_was_seen_to_be_renewed() {
    let mut node = Node::with(&[APISERVER]);
    node.serve(&node.ca.issue("kube-apiserver", HOSTS, (0, DAY)));
    assert_eq!(node.look(20), []);
    node.serve(&node.ca.issue("kube-apiserver", HOSTS, (0, 3 * DAY)));
    assert_eq!(node.only(60).1, Some(Warning));
    node.serve(&node.ca.issue("kube-apiserver", HOSTS, (60, 60 + 3 * DAY)));
    assert_eq!(node.look(61), []);
    node.write("/etc/hosts", "");
    assert_eq!(node.look(120), []);
    assert_eq!(node.only(131).1, Some(Critical));
}

#[test]
fn an_old_authority_in_a_bundle_counts_only_while_it_signs_what_is_used() {
    let mut node = Node::with(&[APISERVER, KUBELET]);
    let old = Pair::authority("kubernetes", (-YEAR, 2 * DAY));
    node.write("/pki/ca.crt", &format!("\u{feff}{}# new\r\n{}", old.pem, node.ca.pem));
    assert_eq!([node.look(0), node.look(3 * DAY)], [[], []]);
    node.serve(&old.issue("kube-apiserver", HOSTS, VALID));
    let said = node.only(0).2;
    assert!(said.contains("/pki/ca.crt") && said.contains("It is the CA CN=kubernetes"), "{said}");
}

#[test]
fn a_renewed_kubeconfig_helps_only_after_a_restart() {
    let scheduler = "kube-scheduler --kubeconfig=/etc/kubernetes/scheduler.conf";
    let mut node = Node::with(&[scheduler]);
    for until in [2 * DAY, YEAR, 2 * YEAR] {
        node.kubeconfig("scheduler", "api.test", &node.ca.issue("scheduler", &[], (-YEAR, until)));
        let said = node.only(0).2;
        assert_eq!(said.contains("is renewed, but kube-scheduler"), until >= YEAR, "{said}");
    }
    node.test.stop("kube-scheduler");
    node.test.start(2, scheduler);
    assert_eq!(node.look(0), []);
}

#[test]
fn a_restart_does_not_end_a_warning_but_a_long_stop_does() {
    let mut node = Node::with(&[APISERVER]);
    node.serve(&node.ca.issue("kube-apiserver", HOSTS, (-YEAR, 2 * DAY)));
    let before = node.look(0);
    node.test.stop("kube-apiserver");
    assert_eq!((before.len(), node.look(0)), (1, before));
    assert_eq!(node.look(1), []);
}

#[test]
fn a_distributions_own_files_count_and_those_left_from_another_do_not() {
    let mut node = Node::with(&["k3s agent"]);
    let old = node.ca.issue("old", &[], (-YEAR, -1));
    node.kubeconfig("kubelet", "api.test", &old);
    node.write("/var/lib/rancher/k3s/server/tls/client-scheduler.crt", &old.pem);
    assert_eq!(node.look(0), []);
    node.test.stop("k3s");
    node.test.start(2, "k3s server");
    assert!(node.only(0).2.contains("client-scheduler.crt of k3s"));
}

#[test]
fn a_component_that_cannot_start_is_judged_by_its_files() {
    let mut node = Node::stopped(Mode::Once);
    assert_eq!(node.look(0), []);
    let command: Vec<_> = APISERVER.split(' ').collect();
    let manifest = format!("spec: {{containers: [{{command: {command:?}}}]}}");
    node.write("/etc/kubernetes/manifests/kube-apiserver.yaml", &manifest);
    assert_eq!(node.causes(YEAR + 1), ["cert.expired"; 2]);
}
