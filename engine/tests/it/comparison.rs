//! Hints that become faults by what other nodes show.

use std::sync::Arc;

use firstfault_catalog::{Recogniser, signal};
use firstfault_model::{
    Attributes, Cut, Dial, Event, Facts, Form, Kind, Role, Signal, Source, Stage, Strength,
    Terminal,
};

use crate::cluster::{CATALOG, Cluster, at};

const DUPLICATE: &str = "net.duplicate-address";
const STALE: &str = "dns.stale-hosts";
const VIRTUAL: &str = "192.0.2.100";
const NONE: [&str; 0] = [];

/// One report of a check on `node`.
fn report(cluster: &mut Cluster, node: &str, hint: Option<Signal>) {
    let (name, subject) = (signal::STATE_READ.to_owned(), "check".to_owned());
    let read = Signal { kind: Kind::Success, name, subject, ..Signal::default() };
    for signal in hint.into_iter().chain([read]) {
        let (node, time) = (node.to_owned(), Some(at(cluster.now)));
        let event = Event { node, signal, first: time, last: time, count: 1, ..Event::default() };
        cluster.engine.observe(&Event { source: Source::State, ..event });
    }
}

fn hint(cause: &str, subject: &str, cut: Cut) -> Option<Signal> {
    let facts = Facts::from([("ip".to_owned(), cut.peer.clone())]);
    let attributes = Attributes {
        form: Form::State,
        strength: Strength::Hint,
        check: Some("check".to_owned()),
        cuts: vec![cut],
        ..Attributes::default()
    };
    Some(Signal {
        name: cause.into(),
        subject: subject.into(),
        attributes,
        facts,
        ..Signal::default()
    })
}

fn take(cluster: &mut Cluster, node: &'static str, address: &'static str) {
    cluster.virtual_addresses.push((node, address));
    report(cluster, node, hint(DUPLICATE, address, Cut::all()));
}

fn release(cluster: &mut Cluster, node: &str) {
    cluster.virtual_addresses.retain(|(holder, _)| *holder != node);
    report(cluster, node, None);
}

fn connect_by_name(cluster: &mut Cluster, node: &str, ip: &str, failure: Option<Terminal>) {
    let dial = Dial {
        node: node.to_owned(),
        source: Source::Ebpf,
        component: "kubelet".to_owned(),
        role: Role::Apiserver,
        name: Some("api.example:6443".to_owned()),
        address: Some(format!("{ip}:6443")),
        failure,
        has_fallback: false,
        first: at(cluster.now),
        last: at(cluster.now),
        count: 1,
        text: String::new(),
        finding: None,
    };
    let event = Recogniser::new(Arc::clone(&CATALOG)).dial(&dial).expect("a known dial");
    cluster.engine.observe(&event);
}

#[test]
fn an_address_that_two_nodes_hold_is_one_incident_for_as_long_as_both_do() {
    let mut cluster = Cluster::new();
    take(&mut cluster, "n1", VIRTUAL);
    cluster.wait(100);
    for _ in 0..2 {
        take(&mut cluster, "n2", VIRTUAL);
        cluster.wait(20);
        assert_eq!(cluster.live(), ["net.duplicate-address open critical n1,n2"]);
        release(&mut cluster, "n2");
        cluster.wait(1800);
        assert_eq!(cluster.live(), NONE);
    }
    assert_eq!(
        cluster.told,
        ["opened", "resolved"]
            .repeat(2)
            .iter()
            .map(|it| format!("{it} {DUPLICATE}"))
            .collect::<Vec<_>>()
    );
    let title = "Two machines answer for 192.0.2.100: n1 and n2 both hold that address";
    assert_eq!(cluster.notifications[0].1.title, title);
}

#[test]
fn taking_another_nodes_own_address_needs_no_word_from_that_node() {
    let mut cluster = Cluster::new();
    take(&mut cluster, "n3", "192.0.2.2");
    cluster.wait(20);
    cluster.agents.remove("n2");
    cluster.wait(60);
    assert_eq!(cluster.live(), ["net.duplicate-address open critical n2,n3"]);
}

#[test]
fn a_move_a_failover_and_an_address_that_no_one_claims_tell_no_one() {
    let mut cluster = Cluster::new();
    cluster.virtual_addresses.extend([("n3", "172.18.0.1"), ("n2", "172.18.0.1")]);
    take(&mut cluster, "n1", VIRTUAL);
    cluster.wait(60);
    take(&mut cluster, "n2", VIRTUAL);
    cluster.wait(8);
    release(&mut cluster, "n1");
    cluster.wait(60);
    cluster.agents.remove("n2");
    cluster.wait(3);
    take(&mut cluster, "n1", VIRTUAL);
    cluster.wait(60);
    assert_eq!((cluster.live(), cluster.told), (vec![], vec![]));
}

#[test]
fn a_hosts_entry_is_stale_if_others_reach_the_name_elsewhere() {
    let mut cluster = Cluster::new();
    let cut = Cut::to("192.0.2.99").in_role(Role::Apiserver);
    report(&mut cluster, "n3", hint(STALE, "api.example", cut));
    cluster.repeat(60, |cluster| {
        connect_by_name(cluster, "n2", "192.0.2.1", None);
        connect_by_name(cluster, "n3", "192.0.2.99", Some(Terminal::Timeout));
    });
    assert_eq!(cluster.told, ["opened dns.stale-hosts"]);
    let title = "/etc/hosts on n3 gives 192.0.2.99 for api.example; the other nodes get 192.0.2.1";
    assert_eq!(cluster.of(STALE).title, title);
    let path = cluster.of(STALE).path.clone().expect("it lies on a path");
    assert_eq!(
        (&*path.client, &*path.address, path.breaks_at),
        ("n3", "192.0.2.99", Stage::Client)
    );
    report(&mut cluster, "n3", None);
    cluster.repeat(30, |cluster| connect_by_name(cluster, "n3", "192.0.2.1", None));
    assert_eq!(cluster.live(), NONE);
}

#[test]
fn an_outage_at_every_address_of_a_name_is_not_put_down_to_hosts() {
    let mut cluster = Cluster::new();
    connect_by_name(&mut cluster, "n2", "192.0.2.98", None);
    cluster.wait(5);
    report(&mut cluster, "n3", hint(STALE, "api.example", Cut::to("192.0.2.99")));
    cluster.repeat(45, |cluster| {
        connect_by_name(cluster, "n3", "192.0.2.99", Some(Terminal::Timeout))
    });
    assert_eq!(cluster.told, ["opened apiserver.unreachable"]);
}
