use std::io::Write;
use std::net::TcpStream;
use std::thread;

use firstfault_model::{Cut, Role};
use firstfault_state::{Condition, Mode};
use socket2::{Domain, Socket, Type};

use super::rig::{OWN, PEER, Rig, address, dial, firewall};
use crate::flows::connections::Connections;
use crate::flows::drops::Drops;
use crate::namespace::ip;

fn summary(found: &[Condition]) -> Vec<String> {
    let line = |it: &Condition| {
        format!("{} {}{}", it.cause, it.subject, if it.is_hint { " (hint)" } else { "" })
    };
    found.iter().map(line).collect()
}

fn listen(backlog: i32) -> Socket {
    let socket = Socket::new(Domain::IPV6, Type::STREAM, None).unwrap();
    socket.bind(&address("[::]:6443").into()).unwrap();
    socket.listen(backlog).unwrap();
    socket
}

#[test]
#[ignore = "needs root"]
fn the_nodes_own_rule_is_found_whether_it_drops_or_rejects_until_the_flow_works() {
    for rule in ["tcp dport 6443 drop", "tcp dport 6443 reject"] {
        let (rig, mut check) = (Rig::new(Mode::Watch), Drops::default());
        firewall("output", rule);
        let found = rig.until(&mut check, || dial(&PEER), |found| found.len() == 2);
        assert_eq!(summary(&found), PEER.map(|server| format!("net.firewall {server}")));
        assert_eq!(found[0].cuts, [Cut::to("192.0.2.2").on_port(6443).in_role(Role::Apiserver)]);
        firewall("output", "accept");
        let _open = PEER.map(|server| TcpStream::connect(server).unwrap());
        assert_eq!(rig.look(&mut check, || ()), []);
    }
}

#[test]
#[ignore = "needs root"]
fn an_open_connection_shows_the_rule_with_no_new_connect() {
    let (rig, mut check) = (Rig::new(Mode::Watch), Drops::default());
    let mut stream = TcpStream::connect(PEER[0]).unwrap();
    firewall("output", "tcp dport 6443 drop");
    let found = rig.until(&mut check, || stream.write_all(b"lease").unwrap(), |it| !it.is_empty());
    assert_eq!(summary(&found), ["net.firewall 192.0.2.2:6443"]);
}

#[test]
#[ignore = "needs root"]
fn one_look_finds_the_rule_with_connects_of_its_own() {
    let rig = Rig::new(Mode::Once);
    assert_eq!(rig.look(&mut Drops::default(), || ()), []);
    firewall("output", "ip daddr 192.0.2.2 drop");
    assert_eq!(summary(&rig.look(&mut Drops::default(), || ())), ["net.firewall 192.0.2.2:6443"]);
}

#[test]
#[ignore = "needs root"]
fn incoming_drops_are_hints_since_the_sender_may_be_anyone() {
    let (rig, mut check) = (Rig::new(Mode::Watch), Drops::default());
    firewall("input", "tcp dport 6443 drop");
    let found = rig.until(&mut check, || rig.on_peer(|| dial(&OWN)), |found| found.len() == 2);
    assert_eq!(summary(&found), ["net.firewall port 6443 (hint)"; 2]);
    assert_eq!([&found[0].facts["peer"], &found[1].facts["peer"]], ["192.0.2.2", "2001:db8::2"]);
}

#[test]
#[ignore = "needs root"]
fn the_reverse_path_filter_is_told_from_a_rule() {
    let (rig, mut check) = (Rig::new(Mode::Watch), Drops::default());
    std::fs::write("/proc/sys/net/ipv4/conf/all/rp_filter", "1").unwrap();
    std::fs::write("/proc/sys/net/ipv4/conf/eth0/rp_filter", "1").unwrap();
    ip("link add other up type veth\nroute add 192.0.2.2/32 dev other");
    let found = rig.until(&mut check, || rig.on_peer(|| dial(&OWN[..1])), |it| !it.is_empty());
    assert_eq!(summary(&found), ["net.reverse-path port 6443 (hint)"]);
}

#[test]
#[ignore = "needs root"]
fn a_lost_route_is_reported_and_a_virtual_address_that_left_is_not() {
    let (rig, mut check) = (Rig::new(Mode::Watch), Drops::default());
    std::fs::write("/proc/sys/net/ipv4/ip_nonlocal_bind", "1").unwrap();
    ip("address add 192.0.2.100/32 dev eth0");
    let orphan = Socket::new(Domain::IPV4, Type::STREAM, None).unwrap();
    orphan.bind(&address("192.0.2.100:0").into()).unwrap();
    orphan.connect(&address(PEER[0]).into()).unwrap();
    let stream = TcpStream::connect(PEER[0]).unwrap();
    let renew = |mut stream: &TcpStream| stream.write_all(b"lease").unwrap();
    let orphan = TcpStream::from(orphan);

    ip("address del 192.0.2.100/32 dev eth0");
    for _ in 0..10 {
        assert_eq!(rig.look(&mut check, || renew(&orphan)), []);
    }
    ip("route add unreachable 192.0.2.2/32");
    let found = rig.until(&mut check, || renew(&stream), |it| !it.is_empty());
    assert_eq!(summary(&found), ["net.unroutable 192.0.2.2:6443 (hint)"]);
}

#[test]
#[ignore = "needs root"]
fn a_user_that_is_denied_and_packets_that_pass_through_show_nothing() {
    let (rig, mut check) = (Rig::new(Mode::Watch), Drops::default());
    rig.on_peer(|| ip("route add default via 192.0.2.1"));
    let as_user = || {
        rustix::thread::set_thread_uid(rustix::process::Uid::from_raw(4321)).unwrap();
        dial(&PEER);
    };
    for _ in 0..5 {
        firewall("output", "meta skuid 4321 drop");
        thread::scope(|scope| drop(scope.spawn(as_user)));
        firewall("prerouting", "ip daddr 198.51.100.1 drop");
        assert_eq!(rig.look(&mut check, || rig.on_peer(|| dial(&["198.51.100.1:6443"]))), []);
    }
    firewall("output", "tcp dport 6443 drop");
    rig.until(&mut check, || dial(&PEER), |found| !found.is_empty());
}

#[test]
#[ignore = "needs root"]
fn a_stuck_connection_leads_to_the_largest_size_that_passes() {
    for (server, limit) in PEER.into_iter().zip([1200, 1399]) {
        let (rig, mut check) = (Rig::new(Mode::Watch), Connections::default());
        let mut stream = TcpStream::connect(server).unwrap();
        rig.on_peer(|| firewall("input", &format!("meta length > {limit} drop")));
        stream.write_all(&[0; 5000]).unwrap();
        let found = rig.until(&mut check, || (), |found| !found.is_empty());
        assert_eq!(summary(&found), [format!("net.mtu {}", address(server).ip())]);
        assert_eq!(found[0].facts["size"].replace(',', ""), limit.to_string());
        assert_eq!(found[0].facts["mtu"], "1,500");
        rig.on_peer(|| firewall("input", "accept"));
        assert_eq!(rig.look(&mut check, || ()), []);
    }
}

#[test]
#[ignore = "needs root"]
fn a_share_of_packets_that_is_lost_is_measured() {
    let (rig, mut check) = (Rig::new(Mode::Watch), Connections::default());
    let mut streams: Vec<_> = (0..20).map(|_| TcpStream::connect(PEER[0]).unwrap()).collect();
    rig.on_peer(|| firewall("input", "numgen inc mod 5 < 2 drop"));
    let send = || streams.iter_mut().for_each(|stream| stream.write_all(b"beat").unwrap());
    let found = rig.until(&mut check, send, |it| it.iter().any(|it| !it.is_hint));
    assert_eq!(summary(&found), ["net.packet-loss 192.0.2.2"]);
    let share: u32 = found[0].facts["share"].trim_end_matches('%').parse().unwrap();
    assert!((15..=60).contains(&share), "{share}%");
}

#[test]
#[ignore = "needs root"]
fn a_peer_that_is_down_is_only_a_hint_that_ends_when_it_answers() {
    let (rig, mut check) = (Rig::new(Mode::Watch), Connections::default());
    let mut stream = TcpStream::connect(PEER[0]).unwrap();
    rig.on_peer(|| firewall("input", "drop"));
    stream.write_all(&[0; 5000]).unwrap();
    let found = rig.until(&mut check, || (), |found| !found.is_empty());
    assert_eq!(summary(&found), ["net.no-answer 192.0.2.2:6443 (hint)"]);
    rig.on_peer(|| firewall("input", "accept"));
    assert_eq!(rig.look(&mut check, || ()), []);
}

#[test]
#[ignore = "needs root"]
fn a_server_sees_that_its_answers_do_not_get_back() {
    let (rig, mut check, _port) = (Rig::new(Mode::Watch), Connections::default(), listen(100));
    rig.on_peer(|| (firewall("input", "tcp sport 6443 drop"), dial(&OWN[..1])));
    let found = rig.until(&mut check, || (), |found| !found.is_empty());
    assert_eq!(summary(&found), ["net.replies-lost 192.0.2.2 (hint)"]);
}

#[test]
#[ignore = "needs root"]
fn a_listen_queue_that_overflows_is_named_with_its_length() {
    let (rig, mut check, _port) = (Rig::new(Mode::Watch), Connections::default(), listen(2));
    let found = rig.until(&mut check, || rig.on_peer(|| dial(&OWN)), |found| !found.is_empty());
    // No component runs here, so the listener may be a balancer, or a tenant's.
    assert_eq!(summary(&found), ["net.listen-overflow 6443 (hint)"]);
    assert_eq!(found[0].facts["backlog"], "2");
}
