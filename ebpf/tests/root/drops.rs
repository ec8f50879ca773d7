//! What the program that counts drops sees, and what it leaves out.

use std::net::{SocketAddr, UdpSocket};

use firstfault_ebpf::{DropCount, DropReason, DropTracer, Drops};

use crate::rig::{DROPPED, REJECTED, dial, loopbacks, private_network, shell};

fn tracer() -> DropTracer {
    private_network();
    DropTracer::start().unwrap()
}

fn one_syn(to: SocketAddr, is_own_port: bool, sender: Option<u32>) -> Drops {
    let (reason, count) = (DropReason::Netfilter, DropCount { packets: 1, small: 1, syns: 1 });
    Drops { peer: to.ip(), local: to.ip(), port: to.port(), is_own_port, sender, reason, count }
}

#[test]
#[ignore = "needs root"]
fn a_syn_to_a_watched_port_is_counted_once() {
    let mut tracer = tracer();
    tracer.watch([DROPPED], []).unwrap();
    for to in loopbacks(DROPPED) {
        drop(dial(to));
        assert_eq!(tracer.poll().unwrap(), [one_syn(to, true, None)]);
    }
}

#[test]
#[ignore = "needs root"]
fn an_outgoing_drop_has_the_address_as_it_was_dialled_and_its_sender() {
    let mut tracer = tracer();
    shell(
        "nft 'add chain inet t nat { type nat hook output priority -100; }
         add rule inet t nat tcp dport 443 redirect to 6443
         add chain inet t out { type filter hook output priority 0; }
         add rule inet t out tcp dport 6443 drop'",
    );
    tracer.watch([], loopbacks(443)).unwrap();
    for to in loopbacks(443) {
        drop(dial(to));
        assert_eq!(tracer.poll().unwrap(), [one_syn(to, false, Some(0))]);
    }
}

#[test]
#[ignore = "needs root"]
fn other_ports_protocols_and_namespaces_leave_nothing() {
    let mut tracer = tracer();
    tracer.watch([REJECTED], []).unwrap();
    tracer.watch([DROPPED], []).unwrap();
    shell(&format!("nft add rule inet t in udp dport {DROPPED} drop"));
    let [to, _] = loopbacks(DROPPED);
    UdpSocket::bind("127.0.0.1:0").unwrap().send_to(&[0; 40], to).unwrap();
    drop(loopbacks(REJECTED).map(dial));
    std::thread::spawn(move || (private_network(), drop(dial(to)))).join().unwrap();
    assert_eq!(tracer.poll().unwrap(), []);
}
