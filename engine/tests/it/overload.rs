//! Who overloads the API server or etcd.

use crate::cluster::{Cluster, events};

const SLOW_WRITE: (&str, &str) = (
    "etcd",
    r#"{"level":"warn","msg":"apply request took too long","took":"1.2s","expected-duration":"100ms","prefix":"","response":"size:16"}"#,
);
const HUGE_LIST: (&str, &str) = (
    "etcd",
    r#"{"level":"warn","msg":"apply request took too long","took":"3.2s","expected-duration":"100ms","prefix":"read-only range ","request":"key:\"/registry/pods/\" range_end:\"/registry/pods0\" ","response":"range_response_count:31000 size:250000000"}"#,
);

fn trace(cluster: &mut Cluster, agent: &str, client: u8) {
    let line = format!(
        r#"Trace[7]: "List" client:10.0.0.{client},url:/api/v1/pods,user-agent:{agent},verb:LIST (02-Jan-2030 03:04:01.000) (total time: 4000ms):"#
    );
    for event in events("n1", ("kube-apiserver", &line), cluster.now) {
        cluster.engine.observe(&event);
    }
}

fn run(lines: &[(&'static str, &'static str)], clients: &[(&str, u8)]) -> Cluster {
    let mut cluster = Cluster::new();
    cluster.repeat(100, |cluster| {
        clients.iter().for_each(|(agent, client)| trace(cluster, agent, *client));
        lines.iter().for_each(|line| cluster.log("n1", *line));
    });
    cluster
}

#[test]
fn a_huge_list_is_not_a_slow_disk_and_its_client_is_named() {
    let cluster = run(&[HUGE_LIST, SLOW_WRITE], &[("sync/1", 5), ("sync/1", 6), ("kubectl/1", 7)]);
    assert_eq!(cluster.only().title, "etcd is overloaded by huge lists of pods");
    let named = r#"Most slow or refused requests (40 of 60) are LIST pods from "sync/1" at 10.0.0.5 and 10.0.0.6."#;
    assert!(cluster.only().findings[0].starts_with(named), "{:?}", cluster.only().findings);
}

#[test]
fn no_client_is_named_if_none_stands_out_or_if_the_disk_is_slow() {
    for cluster in [run(&[HUGE_LIST], &[("a", 5), ("b", 6)]), run(&[SLOW_WRITE], &[("a", 5)])] {
        assert!(cluster.only().findings.iter().all(|it| !it.contains("LIST")));
    }
}

#[test]
fn slow_requests_alone_are_no_incident() {
    assert_eq!(run(&[], &[("sync/1", 5)]).live(), [""; 0]);
}
