use firstfault_state::Mode;
use jiff::Timestamp;

use super::*;
use crate::addressing::testing::{TestNode, title};
use crate::namespace::ip;
use crate::netlink::Mac;

const NONE: [&str; 0] = [];
const HOLD: &str = "address add 192.0.2.100/32 dev eth0";
const RELEASE: &str = "address del 192.0.2.100/32 dev eth0";

fn holder_of_virtual_address() -> TestNode {
    let mut node = TestNode::new(Mode::Watch);
    ip(HOLD);
    node.dials(Role::Apiserver, "192.0.2.100:6443");
    let [claim] = &node.look()[..] else { panic!("not one claim") };
    assert_eq!((claim.subject.as_str(), claim.is_hint), ("192.0.2.100", true));
    node
}

#[test]
#[ignore = "needs root"]
fn a_virtual_address_that_no_one_takes_over_is_named_by_its_last_holder() {
    let mut node = holder_of_virtual_address();
    ip(RELEASE);
    let found = node.eventual_fault();
    assert_eq!(title(&found), "No node holds the API server's virtual address 192.0.2.100");
    assert!(found.facts["change"].starts_with("the address 192.0.2.100/32 was removed from eth0"));
    ip(HOLD);
    assert_eq!(node.titles(), NONE);
}

#[test]
#[ignore = "needs root"]
fn a_new_node_misses_only_an_address_that_has_answered() {
    let mut node = TestNode::new(Mode::Watch);
    node.dials(Role::Apiserver, "192.0.2.100:6443");
    node.fails_to_reach("192.0.2.100:6443");
    node.machine.may_connect = false;
    let silence = "neighbour replace 192.0.2.100 dev eth0 nud failed";
    ip(silence);
    assert_eq!(node.titles(), NONE);
    ip("neighbour replace 192.0.2.100 lladdr 02:00:00:00:00:01 dev eth0 nud reachable");
    assert_eq!(node.titles(), NONE);
    ip(silence);
    assert_eq!(node.titles(), ["No machine holds the API server's address 192.0.2.100"]);
}

#[test]
#[ignore = "needs root"]
fn a_virtual_address_that_moves_is_no_fault() {
    let mut node = holder_of_virtual_address();
    ip(RELEASE);
    node.far(|| ip("address add 192.0.2.100/32 dev far0"));
    (0..3).for_each(|_| assert_eq!(node.look(), []));
}

#[test]
#[ignore = "needs root"]
fn one_look_tells_an_unheld_address_from_a_dead_gateway_and_from_a_closed_port() {
    let cases = [
        ("192.0.2.1:6443", None),
        ("192.0.2.100:6443", Some("No machine holds the API server's address 192.0.2.100")),
        ("198.51.100.1:6443", Some("The gateway 192.0.2.2 does not answer node-1")),
    ];
    for (server, expected) in cases {
        let mut node = TestNode::new(Mode::Once);
        ip("route add default via 192.0.2.2");
        node.dials(Role::Apiserver, server);
        assert_eq!(node.titles(), Vec::from_iter(expected));
    }
}

#[test]
#[ignore = "needs root"]
fn another_machine_with_this_nodes_address_is_named() {
    let mut node = TestNode::new(Mode::Once);
    node.dials(Role::Apiserver, "192.0.2.1:6443");
    node.far(|| ip("address add 192.0.2.11/32 dev lo"));
    let expected = "Two machines answer for 192.0.2.11: node-1 and the one at 02:00:00:00:00:01";
    assert!(node.titles().contains(&expected.to_owned()));
}

#[test]
#[ignore = "needs root"]
fn a_router_that_has_always_answered_for_it_is_no_rival() {
    let mut node = TestNode::new(Mode::Watch);
    ip(
        "route add default via 192.0.2.1\nneighbour add 192.0.2.1 lladdr 02:00:00:00:00:01 dev eth0",
    );
    node.dials(Role::Apiserver, "198.51.100.1:6443");
    node.far(|| ip("address add 192.0.2.11/32 dev lo"));
    assert_eq!(node.look(), []);
}

#[test]
#[ignore = "needs root"]
fn an_address_on_loopback_is_not_claimed() {
    let mut node = TestNode::new(Mode::Watch);
    ip("address add 192.0.2.100/32 dev lo");
    node.dials(Role::Apiserver, "192.0.2.100:6443");
    node.dials(Role::Etcd, "192.0.2.1:2379");
    assert_eq!(node.look(), []);
}

#[test]
fn a_neighbour_is_two_machines_only_while_it_keeps_changing() {
    let titles = |seconds_apart: i64, changes: i64, later: i64| {
        let (mut flaps, at) = (Flaps::default(), |second| Timestamp::from_second(second).unwrap());
        for turn in 0..=changes {
            flaps.note(Some(Mac([2, 0, 0, 0, 0, turn as u8 % 2])), at(turn * seconds_apart));
            flaps.note(None, at(turn * seconds_apart));
        }
        let now = at(changes * seconds_apart + later);
        flaps.condition([192, 0, 2, 9].into(), "eth0", now).as_ref().map(title)
    };
    let expected = "Two machines answer for 192.0.2.9: 02:00:00:00:00:00 and 02:00:00:00:00:01";
    assert_eq!(titles(4, 5, 0).as_deref(), Some(expected));
    assert_eq!([titles(4, 4, 0), titles(40, 9, 0), titles(4, 9, 60)], [None, None, None]);
}
