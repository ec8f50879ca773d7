//! Faults that cut some of a node's connections, and the symptoms that lie on those.

use firstfault_catalog::signal;
use firstfault_model::{
    Attributes, Cut, Entity, Event, Form, Kind, Role, Severity, Signal, Source, Strength, Target,
    Terminal,
};

use crate::cluster::{Cluster, at};
use crate::lines::*;

const API: &str = "192.0.2.1:6443";
const FIREWALL: &str = "net.firewall";

/// One report of a check on `node`, which has found `cause` since the first second.
fn report(cluster: &mut Cluster, node: &str, cause: &str, attributes: Attributes) {
    let check = Some(cause.to_owned());
    let attributes =
        Attributes { form: Form::State, strength: Strength::Proof, check, ..attributes };
    let event = |signal| Event {
        node: node.to_owned(),
        source: Source::State,
        signal,
        first: Some(at(cluster.now)),
        last: Some(at(cluster.now)),
        count: 1,
        ..Event::default()
    };
    let (name, subject) = (cause.to_owned(), format!("on {node}"));
    let fault = event(Signal { name, subject, attributes, ..Signal::default() });
    let (name, subject) = (signal::STATE_READ.to_owned(), cause.to_owned());
    let read = event(Signal { kind: Kind::Success, name, subject, ..Signal::default() });
    cluster.engine.observe(&Event { first: Some(at(1)), ..fault });
    cluster.engine.observe(&read);
}

fn cutting(cut: Cut) -> Attributes {
    Attributes { cuts: vec![cut], ..Attributes::default() }
}

/// The live incidents after a firewall on `node` has made `cut` for 90 s, beside `symptoms`.
fn live_after(node: &str, cut: Cut, symptoms: impl Fn(&mut Cluster)) -> Vec<String> {
    let mut cluster = Cluster::new();
    cluster.repeat(90, |cluster| {
        report(cluster, node, FIREWALL, cutting(cut.clone()));
        symptoms(cluster);
    });
    cluster.live()
}

fn api_fails_on(nodes: &'static [&str], failure: Terminal) -> impl Fn(&mut Cluster) {
    move |cluster| {
        nodes.iter().for_each(|node| cluster.dial(node, Role::Apiserver, API, Some(failure)));
    }
}

#[test]
fn a_cut_explains_what_its_node_cannot_reach_through_it() {
    let cuts = [
        Cut::all(),
        Cut::to("192.0.2.1"),
        Cut::to("192.0.2.0/24"),
        Cut::to("192.0.2.1").on_port(6443),
    ];
    for cut in cuts {
        for failure in [Terminal::Timeout, Terminal::Refused] {
            let live = live_after("n2", cut.clone(), api_fails_on(&["n2"], failure));
            assert_eq!(live, ["net.firewall open critical n2"], "{cut:?}, {failure:?}");
        }
    }
}

#[test]
fn a_cut_explains_what_others_cannot_reach_on_its_node() {
    for cut in [Cut::all(), Cut::own_port(6443), Cut::to("192.0.2.0/24").on_port(6443)] {
        let live = live_after("n1", cut.clone(), api_fails_on(&["n2", "n3"], Terminal::Timeout));
        assert_eq!(live, ["net.firewall open critical n1"], "{cut:?}");
    }
}

#[test]
fn a_cut_explains_nothing_on_another_path() {
    let cases = [
        ("n2", Cut::to("192.0.2.50").in_role(Role::Registry)),
        ("n2", Cut::to("192.0.2.3").in_role(Role::Apiserver)),
        ("n2", Cut::to("192.0.2.1").on_port(2379)),
        ("n2", Cut::to("192.0.3.0/24")),
        ("n2", Cut::own_port(6443)),
        ("n1", Cut::to("192.0.2.3")),
        ("n3", Cut::all()),
    ];
    for (node, cut) in cases {
        let live = live_after(node, cut.clone(), api_fails_on(&["n2"], Terminal::Timeout));
        assert_eq!(live[0], "apiserver.unreachable open critical n2", "{cut:?} on {node}");
    }
}

#[test]
fn another_nodes_share_of_a_symptom_stays_its_own() {
    let live = live_after("n2", Cut::to("192.0.2.99"), |cluster| {
        ["n2", "n3"].iter().for_each(|node| cluster.log(node, API_TIMES_OUT));
    });
    assert_eq!(live, ["apiserver.unreachable open critical n3", "net.firewall open critical n2"]);
}

#[test]
fn a_role_leads_to_the_symptoms_that_name_no_machine() {
    let through_service = |cluster: &mut Cluster| {
        cluster.dial("n2", Role::Apiserver, "10.96.0.1:443", Some(Terminal::Timeout));
    };
    let to = |role| Cut::to("192.0.2.1").in_role(role);
    assert_eq!(live_after("n2", to(Role::Apiserver), through_service).len(), 1);
    assert_eq!(live_after("n2", to(Role::Registry), through_service).len(), 2);
}

#[test]
fn one_member_that_is_cut_off_is_a_warning_and_explains_its_lack_of_a_leader() {
    let live = live_after("n3", Cut::own_port(2380).in_role(Role::EtcdPeer), |cluster| {
        if cluster.now == 1 {
            ["n1", "n2", "n3"].iter().for_each(|node| cluster.log_at(node, ETCD_STARTED, -600));
        }
        cluster.dial("n1", Role::EtcdPeer, "192.0.2.3:2380", Some(Terminal::Timeout));
        cluster.log("n3", NO_LEADER);
    });
    assert_eq!(live, ["net.firewall open warning n3"]);
}

#[test]
fn loss_between_members_lies_on_the_node_in_every_pair_and_explains_their_slowness() {
    let mut cluster = Cluster::new();
    ["n1", "n2", "n3"].iter().for_each(|node| cluster.log_at(node, ETCD_STARTED, -600));
    cluster.repeat(120, |cluster| {
        for (node, peer) in [("n1", "192.0.2.3"), ("n2", "192.0.2.3"), ("n3", "192.0.2.1")] {
            let target = Target { role: Role::EtcdPeer, address: format!("{peer}:2380") };
            let attributes = Attributes {
                entity: Entity::Path(target),
                severity: Some(Severity::Critical),
                ..cutting(Cut::to(peer).in_role(Role::EtcdPeer))
            };
            report(cluster, node, "net.packet-loss", attributes);
        }
        cluster.log("n1", SLOW_DISK);
        cluster.log("n3", NO_LEADER);
    });
    assert_eq!(cluster.live(), ["net.packet-loss open critical n3"]);
}
