//! Which changes an incident lists.

use firstfault_catalog::signal;
use firstfault_model::{Event, Kind, Signal};

use crate::cluster::{Cluster, at};

const FAULT: (&str, &str) = ("kubelet", "open /var/lib/kubelet/a: no space left on device");

fn change(cluster: &mut Cluster, second: i64, name: &str, subject: &str) {
    let (name, subject, time) = (name.to_owned(), subject.to_owned(), Some(at(second)));
    cluster.engine.observe(&Event {
        node: "n1".into(),
        text: format!("{subject} changed"),
        signal: Signal { kind: Kind::Change, name, subject, ..Signal::default() },
        first: time,
        last: time,
        count: 1,
        ..Event::default()
    });
}

/// The changes of a fault that begins at the time which `prepare` gets.
fn listed(prepare: impl Fn(&mut Cluster, i64)) -> Vec<String> {
    let mut cluster = Cluster::new();
    cluster.wait(300);
    let began = cluster.now;
    cluster.log("n1", FAULT);
    prepare(&mut cluster, began);
    cluster.repeat(60, |cluster| cluster.log("n1", FAULT));
    cluster.only().changes.iter().map(|change| change.text.clone()).collect()
}

#[test]
fn a_file_may_be_noticed_after_its_fault_but_a_start_is_then_an_effect() {
    let changes = listed(|cluster, began| {
        change(cluster, began + 2, signal::STARTED, "containerd");
        change(cluster, began + 5, signal::FILE_CHANGED, "/etc/a.yaml");
        change(cluster, began + 30, signal::FILE_CHANGED, "/etc/b.yaml");
    });
    assert_eq!(changes, ["/etc/a.yaml changed"]);
}

#[test]
fn a_flood_of_one_kind_hides_neither_another_kind_nor_what_the_fault_names() {
    let changes = listed(|cluster, began| {
        change(cluster, began - 200, signal::PACKAGE_CHANGED, "systemd");
        change(cluster, began - 100, signal::FILE_CHANGED, "/var/lib/kubelet/a");
        for number in 0..20 {
            change(cluster, began - number, signal::FILE_CHANGED, &format!("/etc/{number}.crt"));
            change(cluster, began - number, signal::STARTED, &format!("unit-{number}"));
        }
    });
    assert_eq!(changes.len(), 6);
    assert_eq!(changes[..2], ["systemd changed", "/var/lib/kubelet/a changed"]);
}
