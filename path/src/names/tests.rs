use std::net::{Ipv4Addr, UdpSocket};
use std::thread;

use firstfault_model::Severity;
use firstfault_state::Mode;

use super::*;
use crate::addressing::testing::{TestNode, title};
use crate::dns::tests::response;
use crate::namespace::ip;

const NONE: [&str; 0] = [];
const RESOLV_CONF: &str = "/etc/resolv.conf";

/// Gives 192.0.2.1 for every name.
fn serve(socket: UdpSocket) {
    thread::spawn(move || {
        let mut query = [0; 512];
        while let Ok((length, client)) = socket.recv_from(&mut query) {
            _ = socket
                .send_to(&response(&query[..length], 0, &[Ipv4Addr::new(192, 0, 2, 1)]), client);
        }
    });
}

fn node(mode: Mode) -> TestNode {
    let node = TestNode::new(mode);
    node.far(|| ip("address add 192.0.2.2/24 dev far0"));
    serve(node.far(|| UdpSocket::bind("192.0.2.1:53").unwrap()));
    node.write("/etc/passwd", "");
    node.write(RESOLV_CONF, "nameserver 192.0.2.1\n");
    node.write("/etc/hosts", "192.0.2.1 api.example\n");
    node.dials(Role::Apiserver, "api.example:6443");
    node
}

/// The one fault, once queries have had the time to go unanswered.
fn fault(node: &mut TestNode) -> (String, Option<Severity>) {
    node.look();
    let faults: Vec<_> = node.look().into_iter().filter(|it| !it.is_hint).collect();
    let [found] = &faults[..] else { panic!("{faults:?}") };
    (title(found), found.severity)
}

#[test]
#[ignore = "needs root"]
fn no_name_server_is_critical_only_where_names_were_resolved() {
    let empty = "/etc/resolv.conf on node-1 lists no name server, so no name resolves".to_owned();
    let mut node = node(Mode::Watch);
    node.write(RESOLV_CONF, "# nameserver 192.0.2.1\nnameserver example\n");
    assert_eq!(fault(&mut node), (empty.clone(), Some(Severity::Warning)));
    node.write(RESOLV_CONF, "\u{feff}nameserver\t192.0.2.1 ; ours\r\n");
    (0..2).for_each(|_| assert_eq!(node.titles(), NONE));
    node.write(RESOLV_CONF, "");
    assert_eq!(fault(&mut node), (empty, None));

    let _local = UdpSocket::bind("127.0.0.1:53").unwrap();
    assert_eq!(node.titles(), NONE);
}

#[test]
#[ignore = "needs root"]
fn a_missing_file_counts_only_where_all_files_are_seen() {
    let mut node = node(Mode::Once);
    std::fs::remove_file(node.machine.files.outside(RESOLV_CONF)).unwrap();
    assert_eq!(node.titles(), ["/etc/resolv.conf on node-1 is missing, so no name resolves"]);
    std::fs::remove_file(node.machine.files.outside("/etc/passwd")).unwrap();
    assert_eq!(ResolvConf::read(&node.machine.files), None);
}

#[test]
#[ignore = "needs root"]
fn one_dead_server_of_two_is_a_warning_and_the_only_one_is_critical() {
    for mode in [Mode::Once, Mode::Watch] {
        let mut node = node(mode);
        node.write(RESOLV_CONF, "nameserver 192.0.2.2\nnameserver 192.0.2.1\n");
        let one = "The name server 192.0.2.2, one of 2 in resolv.conf, does not answer node-1";
        assert_eq!(fault(&mut node), (one.to_owned(), Some(Severity::Warning)));
        node.write(RESOLV_CONF, "nameserver 192.0.2.2\n");
        let all = "The name server 192.0.2.2 does not answer node-1, and no other does";
        assert_eq!(fault(&mut node), (all.to_owned(), None));
        serve(node.far(|| UdpSocket::bind("192.0.2.2:53").unwrap()));
        node.look();
        assert_eq!(node.titles(), NONE);
    }
}

#[test]
#[ignore = "needs root"]
fn behind_systemd_resolved_only_a_server_that_used_to_answer_is_dead() {
    let mut node = node(Mode::Watch);
    serve(UdpSocket::bind("127.0.0.53:53").unwrap());
    node.write(RESOLV_CONF, "nameserver 127.0.0.53\n");
    node.write(resolv_conf::UPSTREAM_PATH, "nameserver 192.0.2.1\nnameserver 192.0.2.2\n");
    (0..3).for_each(|_| assert_eq!(node.titles(), NONE));
    node.far(|| ip("address flush dev far0\naddress add 192.0.2.3/24 dev far0"));
    node.write("/etc/hosts", "192.0.2.3 api.example\n");
    node.look();
    assert!(node.titles()[0].starts_with("The name server 192.0.2.1, one of 2"));
    let earlier = node.restart_agent();
    (0..3).for_each(|_| assert_eq!(node.look()[0], earlier[0]));
}

#[test]
#[ignore = "needs root"]
fn a_wrong_entry_is_set_beside_what_dns_or_the_past_says() {
    let wrong = "/etc/hosts on node-1 gives 192.0.2.2 for api.example";
    let mut node = node(Mode::Once);
    let _server = node.listen_far("192.0.2.1:6443");
    assert_eq!(node.titles(), NONE);
    node.write("/etc/hosts", "192.0.2.2 other API.example # old\r\n");
    assert_eq!(node.titles(), [format!("{wrong}; DNS gives 192.0.2.1")]);

    let mut node = self::node(Mode::Watch);
    let _server = node.listen_far("192.0.2.1:6443");
    node.write(RESOLV_CONF, "nameserver fe80::1%eth0\n");
    assert_eq!(node.titles(), NONE);
    node.write("/etc/hosts", "192.0.2.2 api.example\n");
    assert_eq!(node.titles(), [format!("{wrong}; the server is still at 192.0.2.1")]);
    let _moved = node.listen_far("192.0.2.2:6443");
    assert_eq!(node.look(), []);
}

#[test]
#[ignore = "needs root"]
fn a_server_that_is_just_down_is_only_a_hint_and_is_not_probed_until_a_connect_fails() {
    let mut node = node(Mode::Watch);
    assert_eq!(node.look(), []);
    node.fails_to_reach("192.0.2.1:6443");
    let [found] = &node.look()[..] else { panic!("not one hint") };
    assert!(found.is_hint && found.cause == "dns.stale-hosts");
}

#[test]
#[ignore = "needs root"]
fn only_an_address_that_the_node_has_is_its_own_though_any_can_be_bound() {
    for (address, is_doubted) in [("192.0.2.11", false), ("192.0.2.2", true)] {
        let mut node = node(Mode::Watch);
        std::fs::write("/proc/sys/net/ipv4/ip_nonlocal_bind", "1").unwrap();
        node.write("/etc/hosts", &format!("{address} api.example\n"));
        assert_eq!(node.look(), []);
        node.fails_to_reach(&format!("{address}:6443"));
        assert_eq!(node.look().iter().any(|it| it.cause == "dns.stale-hosts"), is_doubted);
    }
}
