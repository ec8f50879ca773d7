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

fn event(cluster: &Cluster, node: &str, signal: Signal) -> Event {
    let (node, time) = (node.to_owned(), Some(at(cluster.now)));
    Event {
        node,
        source: Source::State,
        signal,
        first: time,
        last: time,
        count: 1,
        ..Event::default()
    }
}

/// One report of a check on `node`, which has found `cause` since the first second.
fn report(cluster: &mut Cluster, node: &str, cause: &str, attributes: Attributes) {
    let attributes = Attributes { form: Form::State, check: Some(cause.to_owned()), ..attributes };
    let (name, subject) = (cause.to_owned(), format!("on {node}"));
    let fault = event(cluster, node, Signal { name, subject, attributes, ..Signal::default() });
    cluster.engine.observe(&Event { first: Some(at(1)), ..fault });
    all_clear(cluster, node, cause);
}

/// The end of a report: nothing else is wrong.
fn all_clear(cluster: &mut Cluster, node: &str, check: &str) {
    let (name, subject) = (signal::STATE_READ.to_owned(), check.to_owned());
    let read = Signal { kind: Kind::Success, name, subject, ..Signal::default() };
    cluster.engine.observe(&event(cluster, node, read));
}

fn cutting(cut: Cut) -> Attributes {
    Attributes { cuts: vec![cut], strength: Strength::Proof, ..Attributes::default() }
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

fn hinting(cut: Cut) -> Attributes {
    Attributes { strength: Strength::Hint, ..cutting(cut) }
}

fn drops_from(peer: &str) -> Attributes {
    hinting(Cut::to(peer).on_port(6443).in_role(Role::Apiserver))
}

#[test]
fn drops_that_no_component_feels_are_no_incident() {
    let mut cluster = Cluster::new();
    cluster.repeat(90, |cluster| {
        report(cluster, "n1", FIREWALL, drops_from("198.51.100.7"));
        report(cluster, "n1", FIREWALL, drops_from("192.0.2.3"));
        api_fails_on(&["n2"], Terminal::Timeout)(cluster);
    });
    assert_eq!(cluster.live(), ["apiserver.unreachable open critical n2"]);
}

#[test]
fn drops_are_a_fault_for_as_long_as_a_component_at_the_other_end_fails() {
    let mut cluster = Cluster::new();
    cluster.repeat(60, |cluster| {
        report(cluster, "n1", FIREWALL, drops_from("192.0.2.2"));
        api_fails_on(&["n2"], Terminal::Timeout)(cluster);
    });
    assert_eq!(cluster.live(), ["net.firewall open critical n1"]);
    cluster.repeat(60, |cluster| {
        report(cluster, "n1", FIREWALL, drops_from("192.0.2.2"));
        cluster.dial("n2", Role::Apiserver, API, None);
    });
    assert_eq!(cluster.told, ["opened net.firewall", "resolved net.firewall"]);
}

#[test]
fn a_tenants_pull_confirms_no_drops() {
    let mut cluster = Cluster::new();
    cluster.repeat(90, |cluster| {
        report(cluster, "n2", FIREWALL, hinting(Cut::to("192.0.2.50").in_role(Role::Registry)));
        cluster.log("n2", APP_PULL_TIMES_OUT);
    });
    assert_eq!(cluster.live(), ["registry.unreachable open info n2"]);
}

#[test]
fn a_live_node_confirms_a_size_limit_unless_it_was_dialled_as_a_registry() {
    for (role, live) in [(Role::Kubelet, 1), (Role::Registry, 0)] {
        let mut cluster = Cluster::new();
        cluster.repeat(60, |cluster| {
            let entity = Entity::Path(Target { role, address: "192.0.2.1:30500".to_owned() });
            let hint = hinting(Cut::to("192.0.2.1").in_role(role));
            report(cluster, "n2", "net.mtu", Attributes { entity, ..hint });
        });
        assert_eq!(cluster.live().len(), live, "{role:?}");
    }
}

/// What is live after `n2` has got no answer from `n1` for 25 s, while `watching` ran their checks
/// of drops, and `meanwhile` happened.
fn after_silence(watching: &[&str], meanwhile: impl Fn(&mut Cluster)) -> Cluster {
    let mut cluster = Cluster::new();
    cluster.dial("n2", Role::Apiserver, API, None);
    watching.iter().for_each(|node| all_clear(&mut cluster, node, "drops"));
    cluster.repeat(25, |cluster| {
        meanwhile(cluster);
        let entity = Entity::Path(Target { role: Role::Apiserver, address: API.to_owned() });
        report(cluster, "n2", "net.no-answer", Attributes { entity, ..drops_from("192.0.2.1") });
    });
    cluster
}

#[test]
fn a_packet_never_arrived_only_if_the_other_end_is_up_and_would_have_seen_it() {
    let cluster = after_silence(&["n1", "n2"], |_| ());
    assert_eq!(cluster.live(), ["net.no-answer open critical n2"]);
    assert!(cluster.only().title.ends_with("never arrive at n1"), "{}", cluster.only().title);

    assert_eq!(after_silence(&["n2"], |_| ()).live(), [""; 0]);
    assert_eq!(after_silence(&["n1"], |_| ()).live(), [""; 0]);
    assert_eq!(after_silence(&["n1", "n2"], |it| _ = it.agents.remove("n1")).live(), [""; 0]);
    assert_eq!(after_silence(&["n1", "n2"], |it| it.log("n1", BOOTED)).live(), [""; 0]);
}

#[test]
fn a_packet_that_is_dropped_at_the_other_end_is_never_said_not_to_arrive() {
    let drops = |cluster: &mut Cluster| report(cluster, "n1", FIREWALL, drops_from("192.0.2.2"));
    let cluster = after_silence(&["n1", "n2"], drops);
    assert_eq!(cluster.told, ["opened net.firewall"]);
    let symptom = &cluster.only().symptoms[0];
    assert!(symptom.title.ends_with("are stuck, with no answer"), "{symptom:?}");
}

#[test]
fn a_tunnel_that_fails_to_and_from_one_node_lies_on_that_node() {
    const BLOCKED: &str = "net.overlay-blocked";
    let mut cluster = Cluster::new();
    cluster.repeat(30, |cluster| {
        for node in ["n1", "n3"] {
            let target = Target { role: Role::Kubelet, address: "192.0.2.2:8472".to_owned() };
            let entity = Entity::Path(target);
            report(cluster, node, BLOCKED, Attributes { entity, ..Attributes::default() });
        }
    });
    assert_eq!(cluster.live(), [format!("{BLOCKED} open critical n2")]);
}
